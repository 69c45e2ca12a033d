"""The constant baseline: one answer to every item, made from what references have in common."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from parlai_empathy.metrics.languages import spaced
from parlai_empathy.tasks.robot.actions import parse_actions

UTTERANCE = "I am here for you."


def constant_answer(stage: str, references: Sequence[str], legal: Collection[str]) -> str:
    return _actions(references, legal) if stage == "actions" else _prose(references)


def constant_name(signature: Mapping[str, Any]) -> str:
    return f"constant (chosen on the {signature.get('constant_chosen_on')} items)"


def _actions(references: Sequence[str], legal: Collection[str]) -> str:
    """The commonest actions, as many as the median reference has."""
    lists = [parse_actions(reference) for reference in references]
    counts = Counter(name for names in lists for name in names if name in legal)
    size = statistics.median_low(map(len, lists))
    names = sorted(counts, key=lambda name: (-counts[name], name))[:size] or ["None"]
    return "".join(f"<{name}>, " for name in names) + f'<dialogue>:"{UTTERANCE}"'


def _prose(references: Sequence[str]) -> str:
    """Each word is the one that most often follows the last, up to the median length.

    A typical reference would not do: it would score in full on its own item.
    """
    texts = [spaced(reference).split() for reference in references]
    following: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for text in texts:
        for word, after in zip(["", *text], text, strict=False):
            following[word][after] += 1
    chain = [""]
    while len(chain) <= statistics.median_low(map(len, texts)) and (counts := following[chain[-1]]):
        chain.append(min(counts, key=lambda word: (-counts[word], word)))
        del counts[chain[-1]]  # Or the chain would loop.
    return " ".join(chain[1:])
