"""The figures that a comparison tests unasked, which their columns now say."""

from parlai_empathy.scoring.comparing.logs import agrees

__all__ = ["HEADLINE_KEYS", "agrees"]

HEADLINE_KEYS = (
    *("p@1,100", "avg_bleu", "corpus_bleu_4", "sent_bleu", "rouge_l_f", "bertscore_f"),
    *("dist_1", "dist_2", "accuracy", "f1_weighted", "f1_micro", "f1_macro"),
    *("overlap", "lcs", "tfidf", "cider", "spice"),
)
