"""The layer at which BERTScore reads each encoder, as its authors tuned it.

The numbers are those of bert-score 0.3.13. Its encoder-decoders are left out: we refuse them.
"""

from pathlib import Path

_MODELS_BY_LAYER = {
    0: "bort",
    1: "bert_uncased_L-2_H-128_A-2 bert_uncased_L-2_H-256_A-4 bert_uncased_L-2_H-512_A-8",
    2: "bert_uncased_L-2_H-768_A-12",
    3: """
        bert_uncased_L-4_H-128_A-2 bert_uncased_L-4_H-256_A-4 bert_uncased_L-4_H-512_A-8
        bert_uncased_L-4_H-768_A-12
    """,
    4: """
        bert-base-uncased-embedding-relative-key deberta-v3-small distilbert-base-turkish-cased
        distilbert-base-uncased-distilled-squad
    """,
    5: """
        bert_uncased_L-6_H-128_A-2 bert_uncased_L-6_H-256_A-4 bert_uncased_L-6_H-512_A-8
        bert_uncased_L-6_H-768_A-12 distilbert-base-multilingual-cased distilbert-base-uncased
        distilroberta-base xlnet-base-cased
    """,
    6: "bert_uncased_L-8_H-512_A-8 xlm-mlm-en-2048",
    7: """
        bert-base-uncased-embedding-relative-key-query bert_uncased_L-8_H-128_A-2
        bert_uncased_L-8_H-256_A-4 bert_uncased_L-8_H-768_A-12 longformer-base-4096
        roberta-base-openai-detector xlnet-large-cased
    """,
    8: """
        albert-xxlarge-v1 albert-xxlarge-v2 bert-base-chinese bert_uncased_L-10_H-128_A-2
        bert_uncased_L-10_H-256_A-4 bert_uncased_L-10_H-768_A-12 bigbird-base-trivia-itc mpnet-base
        scibert_scivocab_uncased spanbert-base-cased unsup-simcse-roberta-base
    """,
    9: """
        albert-base-v2 bert-base-cased-finetuned-mrpc bert-base-multilingual-cased bert-base-uncased
        bert_uncased_L-10_H-512_A-8 bert_uncased_L-12_H-768_A-12 bertweet-base
        conv-bert-medium-small deberta-base deberta-base-mnli deberta-v3-base
        electra-base-discriminator electra-small-generator scibert_basevocab_uncased
        scibert_scivocab_cased squeezebert-mnli squeezebert-mnli-headless squeezebert-uncased
        xlm-roberta-base
    """,
    10: """
        albert-base-v1 bert-base-turkish-cased bert_uncased_L-12_H-128_A-2
        bert_uncased_L-12_H-512_A-8 bigbird-roberta-base conv-bert-base conv-bert-small
        deberta-v2-xlarge deberta-v3-xsmall electra-base-generator finbert mdeberta-v3-base
        roberta-base sup-simcse-bert-base-uncased sup-simcse-roberta-base
        unsup-simcse-bert-base-uncased xlm-mlm-100-1280
    """,
    11: "bert_uncased_L-12_H-256_A-4 electra-small-discriminator",
    12: "deberta-v3-large",
    13: "albert-xlarge-v2 unsup-simcse-roberta-large",
    14: """
        albert-large-v2 bigbird-roberta-large electra-large-discriminator longformer-large-4096
        longformer-large-4096-finetuned-triviaqa
    """,
    15: "roberta-large-openai-detector",
    16: "albert-xlarge-v1 deberta-large sup-simcse-roberta-large",
    17: """
        albert-large-v1 deberta-v2-xlarge-mnli roberta-large spanbert-large-cased xlm-roberta-large
    """,
    18: """
        DeBERTa-v3-large-mnli bert-large-uncased deberta-large-mnli deberta-xlarge
        electra-large-generator sup-simcse-bert-large-uncased unsup-simcse-bert-large-uncased
    """,
    19: "bert-large-uncased-whole-word-masking-embedding-relative-key-query roberta-large-mnli",
    21: "deberta-v2-xxlarge",
    22: "deberta-v2-xxlarge-mnli",
    40: "deberta-xlarge-mnli",
}
_LAYERS = {
    model.lower(): layer for layer, models in _MODELS_BY_LAYER.items() for model in models.split()
}


def tuned_layer(name: str) -> int | None:
    """By the last part of a hub name or folder: the hub has since given old models an owner."""
    return _LAYERS.get(Path(name).name.lower())
