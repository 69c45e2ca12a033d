"""Tiny models that a release trained, one of them stopped half-way, and what each answers."""

import itertools
import re
import shlex
import shutil
from pathlib import Path

import torch
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts import train_model

from pins.workspace import parlai

_TRAINING = "-bs 3 --max-train-steps 6 --warmup-updates 1 -lr 0.01 --training-precision float32"
_LISTENER = f"-t empathy_esconv {_TRAINING} --label-truncate 12"
_MODELS = {
    "linear": "-t empathy_strategies -m empathy/classifier --num-epochs 1",
    "classifier": f"-t empathy_strategies -m empathy/classifier {_TRAINING} "
    "--backend encoder --encoder bert --pooling last",
    "retriever": f"{_LISTENER} -m empathy/retriever --encoder bert --habits true "
    "--multitask strategy --prepend emotion --labeller classifier",
    "generator": f"{_LISTENER} -m empathy/generator --base-model gpt2",
}
_STOPPED = f"{_LISTENER} -m empathy/retriever --encoder bert -mf models/stopped"
_CONTEXT = "I feel lonely about my job.\nWhat made you lonely?\nThey said a short walk. I am weary."
_REPLIES = ("So you are lonely.", "try a short walk", "What made you proud?")


def train(target):
    """Only `pin_release.py` runs this. The models carry their base models within them."""
    _write_base_models()
    for name, flags in _MODELS.items():
        parlai(f"train_model {flags} -mf models/{name}")
    # The loop yields whenever it logs, so it can be left after three steps.
    arguments = shlex.split(f"{_STOPPED} --log-every-n-steps 1")
    loop = train_model.TrainLoop(train_model.setup_args().parse_args(arguments))
    list(itertools.islice(loop.train_steps(), 3))
    loop.save_model(".checkpoint")
    target.mkdir()
    for name in (*_MODELS, "stopped.checkpoint"):
        for file in (name, f"{name}.opt"):
            shutil.copy(Path("models", file), target)


def _write_base_models():
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    text = Path("data/esconv/train.txt").read_text() + _CONTEXT
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(set(re.findall(r"\w+|[.?]", text)))]
    torch.manual_seed(0)
    shared = {"vocab_size": len(words), "num_hidden_layers": 1, "num_attention_heads": 2}
    shared |= {"hidden_size": 8, "max_position_embeddings": 128, "initializer_range": 0.5}
    bert = transformers.BertModel(transformers.BertConfig(intermediate_size=8, **shared))
    gpt2 = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(bos_token_id=3, eos_token_id=3, pad_token_id=0, **shared)
    )
    tokenizer = Tokenizer(models.WordPiece({w: n for n, w in enumerate(words)}, unk_token="[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    special = {"pad_token": "[PAD]", "unk_token": "[UNK]", "eos_token": "[SEP]"}
    for name, model, template in (("bert", bert, "[CLS] $A [SEP]"), ("gpt2", gpt2, "$A")):
        marks = [("[CLS]", 2), ("[SEP]", 3)]
        tokenizer.post_processor = processors.TemplateProcessing(template, special_tokens=marks)
        fast = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special)
        fast.save_pretrained(name)
        model.save_pretrained(name)


def _answer(name):
    agent = create_agent_from_model_file(f"models/{name}", {"rank_candidates": True})
    is_listener = name not in ("linear", "classifier")
    agent.observe({"text": _CONTEXT, "label_candidates": _REPLIES if is_listener else ()})
    answer, signature = agent.act(), agent.signature()
    del signature["device"]
    return {
        "answer": {field: answer.get(field) for field in ("text", "strategy")},
        "scores": dict(zip(answer["text_candidates"], answer["sorted_scores"], strict=True)),
        "signature": signature,
    }


def observe(folder):
    shutil.copytree(folder, "models")
    observed = {name: _answer(name) for name in _MODELS}
    parlai(f"train_model {_STOPPED}")
    observed["resumed"] = _answer("stopped")
    # Processors differ in the last bits of the weights that they train.
    del observed["resumed"]["signature"]["weights"]
    return observed
