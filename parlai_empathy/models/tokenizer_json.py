"""Spell a tokenizer so that tokenizers 0.15, which ParlAI's pins allow, reads it too."""

import json
from typing import Any

import tokenizers

from parlai_empathy.errors import EmpathyError, first_line


def portable(text: str) -> str:
    """The same tokenizer.json, with what later releases respelt in the form that all read."""
    content = json.loads(text)
    model = content["model"]
    pairs = [merge for merge in model.get("merges", ()) if not isinstance(merge, str)]
    # The old form parts a pair with a space, so it cannot hold a token that has one.
    if pairs and not any(" " in token for pair in pairs for token in pair):
        model["merges"] = [" ".join(pair) for pair in pairs]
    for part in ("pre_tokenizer", "decoder"):
        for metaspace in _metaspaces(content.get(part) or {}):
            metaspace.setdefault("add_prefix_space", metaspace.get("prepend_scheme") != "never")
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))


def read_tokenizer(text: str, name: str) -> tokenizers.Tokenizer:
    """`name` is the model that it came with."""
    advice = (
        f"the tokenizer of {name} needs a later release of tokenizers than "
        f"{tokenizers.__version__}; install with make install"
    )
    try:
        tokenizer = tokenizers.Tokenizer.from_str(portable(text))
    except Exception as error:  # tokenizers raises nothing narrower.
        raise EmpathyError(f"{advice} ({first_line(error)})") from error
    # An old release passes over these settings, and would split the text otherwise.
    if _late_settings(text) != _late_settings(tokenizer.to_str()):
        raise EmpathyError(advice)
    return tokenizer


def _late_settings(text: str) -> tuple[bool, list[bool]]:
    content = json.loads(text)
    metaspaces = _metaspaces(content.get("pre_tokenizer") or {})
    splits = [metaspace.get("split", True) for metaspace in metaspaces]
    return bool(content["model"].get("ignore_merges")), splits


def _metaspaces(step: dict[str, Any]) -> list[dict[str, Any]]:
    """SentencePiece's step, alone or anywhere in a sequence of steps."""
    if step.get("type") == "Metaspace":
        return [step]
    inner_steps = step.get("pretokenizers") or step.get("decoders") or ()
    return [metaspace for inner in inner_steps for metaspace in _metaspaces(inner)]
