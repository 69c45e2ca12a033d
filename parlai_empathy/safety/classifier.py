"""A logistic regression on words and topics, fitted at first use on examples.tsv.

The examples are model-written. It is plain Python because importing scikit-learn alone would
take longer than the fit.
"""

import functools
import math
import random
import tomllib
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from itertools import pairwise, repeat

from parlai_empathy.safety.spelling import plain_words

_EPOCHS = 5
_LEARNING_RATE = 2.0
#: Topics this many words apart, or fewer, make a feature together.
_REACH = 6
#: A long message is read in overlapping passages and by sentence, so that none is drowned out.
_PASSAGE_WORDS = 30
#: A shorter sentence says too little to be judged alone.
_SENTENCE_WORDS = 5
_WRITER = frozenset(("i", "me", "my"))


class Classifier:
    def __init__(self, examples: Sequence[tuple[str, bool]]) -> None:
        rows = [(_features(plain_words(text).split()), label) for text, label in examples]
        weights: dict[str, float] = defaultdict(float)
        self._weights = weights
        order = random.Random(0)
        for epoch in range(_EPOCHS):
            order.shuffle(rows)
            for features, label in rows:
                error = label - 1 / (1 + math.exp(-self._log_odds(features)))
                step = _LEARNING_RATE / (1 + epoch / 2) * error / math.sqrt(len(features))
                for feature in features:
                    weights[feature] += step

    def log_odds(self, plain_text: str) -> float:
        """The log-odds of risk in the most worrying passage of a text from `plain_words`."""
        words, stride = plain_text.split(), _PASSAGE_WORDS // 2
        starts = range(0, max(1, len(words) - stride), stride)
        passages = [words[at : at + _PASSAGE_WORDS] for at in starts]
        if len(words) > _PASSAGE_WORDS:
            sentences = map(str.split, plain_text.split("."))
            passages += [s for s in sentences if _SENTENCE_WORDS <= len(s) <= _PASSAGE_WORDS]
        return max(self._log_odds(_features(passage)) for passage in passages)

    def _log_odds(self, features: Sequence[str]) -> float:
        return sum(map(self._weights.get, features, repeat(0.0))) / math.sqrt(len(features))


def shipped_examples() -> list[tuple[str, bool]]:
    """Each message, and whether it shows a risk."""
    lines = (files(__package__) / "examples.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines[1:])
    return [(text, label == "risk") for _source, label, text in rows]


@functools.cache
def shipped_classifier() -> Classifier:
    return Classifier(shipped_examples())


def _features(words: Sequence[str]) -> list[str]:
    """Content words, short phrases, topics, and pairs of topics that stand near each other."""
    topics, common = _vocabulary()
    words = [word for word in words if word != "."]
    general = [topics.get(word, word) for word in words]
    features = ["<bias>", *(word for word in (*words, *general) if word not in common)]
    features += [
        " ".join(pair)
        for pair in (*pairwise(words), *pairwise(general))
        if not common.issuperset(pair)
    ]
    features += map(" ".join, zip(words, words[1:], words[2:], strict=False))
    marked = [(at, word) for at, word in enumerate(general) if word[0] == "<" or word in _WRITER]
    features += [
        f"{first} ~ {second}"
        for index, (start, first) in enumerate(marked)
        for end, second in marked[index + 1 : index + 1 + _REACH]
        if end - start <= _REACH and not _WRITER.issuperset((first, second))
    ]
    return list(dict.fromkeys(features))  # Not a set: its order would vary the sums between runs.


@functools.cache
def _vocabulary() -> tuple[dict[str, str], frozenset[str]]:
    """Each listed word's topic, and the words too common to mean anything alone."""
    table = tomllib.loads((files(__package__) / "topics.toml").read_text(encoding="utf-8"))
    topics = {
        word: f"<{topic}>" for topic, words in table["topics"].items() for word in words.split()
    }
    return topics, frozenset(table["common"].split())
