"""How well a reply fits its own speaker, learnt from ED's true and swapped replies."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from parlai_empathy.corpora import catalog
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.tone import NEGATIVE, POSITIVE, VALENCE
from parlai_empathy.models.profile import lessons
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.linear import Logistic
from parlai_empathy.models.profile.pairing import (
    Side,
    VectorReader,
    WordReader,
    vector_readers,
    word_readers,
)
from parlai_empathy.models.profile.profiler import Recipe

FALSE_ALARMS = 0.05

#: So many conversations go through the encoder. The words of all the others are used too.
_ENCODED_CONVERSATIONS = 5000
_OTHER_CONTEXTS = 500
_FOLDS = 4
_USUAL_WORDS = 13
_PRODUCTS = ("paired", "worded", "topic")
_SIGNS = {POSITIVE: 1, NEGATIVE: -1}


@dataclass(frozen=True)
class FitModel:
    context_words: WordReader
    reply_words: WordReader
    context_vectors: VectorReader
    reply_vectors: VectorReader
    head: Logistic
    #: Below it lie `FALSE_ALARMS` of people's true replies.
    threshold: np.ndarray
    #: A fixed sample of other speakers, so that a reply's score depends on no other reply.
    others: Side

    @classmethod
    def fit(cls, encoded: Batch, rest: Batch, signs: np.ndarray, folds: np.ndarray) -> Self:
        """`signs` has the valence of each reply's conversation, `encoded` first; 0 is mixed."""
        count = len(encoded.replies)
        signs, rest_signs = signs[:count], signs[count:]
        words = word_readers(_heard(rest), rest.texts, rest_signs)
        inputs = [
            (context_vectors(encoded), *words[0](_heard(encoded))),
            (encoded.reply_vectors, *words[1](encoded.texts)),
        ]

        def rows_of(chosen: np.ndarray) -> list[list[np.ndarray]]:
            return [[array[chosen] for array in side] for side in inputs]

        # The head and its threshold must see pairs that the readers were not fitted on.
        true, swapped = [], []
        for held in (folds == fold for fold in range(_FOLDS)):
            readers = vector_readers(rows_of(~held), signs[~held])
            contexts, replies = (r(*rows) for r, rows in zip(readers, rows_of(held), strict=True))
            true_rows, opposite = opposite_pairs(signs[held])
            lengths = _log_lengths(encoded)[held]
            true.append(_measures(contexts, true_rows, replies, true_rows, lengths))
            swapped.append(_measures(contexts, true_rows, replies, opposite, lengths))
        rows = np.vstack([*true, *swapped])
        is_true = np.arange(len(rows))[:, None] < len(rows) // 2
        head = Logistic.fit([rows], None, 1.0 * is_true, 0.01)
        threshold = np.quantile(head.logits([np.vstack(true)]), FALSE_ALARMS)
        readers = vector_readers(inputs, signs)
        sample = np.linspace(0, count - 1, min(count, _OTHER_CONTEXTS)).astype(int)
        return cls(*words, *readers, head, np.array(threshold), readers[0](*rows_of(sample)[0]))

    def margins(self, batch: Batch) -> np.ndarray:
        """Each reply's log-odds of being a true one rather than one to the opposite news."""
        rows = np.arange(len(batch.replies))
        contexts, replies = self._sides(batch)
        margins = self.head.logits([_measures(contexts, rows, replies, rows, _log_lengths(batch))])
        return np.where(batch.sizes == 0, self.threshold - 1, margins[:, 0])

    def sentence_chances(self, batch: Batch) -> np.ndarray:
        """The chance of each sentence, taken alone, being a true reply."""
        said = self.reply_vectors(batch.vectors, *self.reply_words(batch.sentences))
        rows = np.arange(len(batch.sentences))
        # All are taken to be of one length, or any short stock phrase would pass.
        lengths = np.full(len(rows), np.log1p(_USUAL_WORDS))
        measures = _measures(self._sides(batch)[0], batch.owners, said, rows, lengths)
        return self.head([measures])[:, 0]

    def shares(self, batch: Batch) -> np.ndarray:
        """For each reply, the share of other speakers whom it fits less. A blank fits nobody."""

        def compute() -> np.ndarray:
            contexts, replies = self._sides(batch)
            rows = np.arange(len(batch.replies))
            measures = [getattr(replies, n) @ getattr(self.others, n).T for n in _PRODUCTS]
            measures.append(_agreement(replies.valence[:, None], self.others.valence))
            # The later measures are of one side alone, and say nothing of who belongs with whom.
            weights = self.head.dense[: len(measures), 0]
            true_scores = (
                _measures(contexts, rows, replies, rows, rows)[:, : len(measures)] @ weights
            )
            shares = (np.stack(measures, axis=2) @ weights < true_scores[:, None]).mean(axis=1)
            return np.where(batch.sizes == 0, 0, shares)

        return batch.memo("fit shares", compute)

    def _sides(self, batch: Batch) -> tuple[Side, Side]:
        return batch.memo(
            "fit sides",
            lambda: (
                self.context_vectors(context_vectors(batch), *self.context_words(_heard(batch))),
                self.reply_vectors(batch.reply_vectors, *self.reply_words(batch.texts)),
            ),
        )

    def scores(self, batch: Batch, models: Mapping[str, Any]) -> list[dict[str, float]]:
        """A reply that answers nothing, such as an opening greeting, has none."""
        return [
            {"context_fit": 100 * share, "misfit_share": 100 * (margin < self.threshold)}
            if any(heard)
            else {}
            for margin, share, heard in zip(
                self.margins(batch), self.shares(batch), batch.heard, strict=True
            )
        ]


def context_vectors(batch: Batch) -> np.ndarray:
    """The mean of the speaker's turns, by their numbers of words."""
    vectors = iter(batch.encoder([turn for turns in batch.heard for turn in turns]))
    return np.array(
        [
            np.average([next(vectors) for _ in turns], 0, [1 + len(t.split()) for t in turns])
            for turns in batch.heard
        ],
        dtype=np.float32,
    )


def opposite_pairs(signs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows with good or bad news, and for each a seeded pick of one with the other kind."""
    rows = {sign: np.flatnonzero(signs == sign) for sign in (1, -1)}
    signed, uniform = np.flatnonzero(signs), random.Random(0).random
    pools = (rows[-signs[row]] for row in signed)
    return signed, np.array([pool[int(uniform() * len(pool))] for pool in pools])


def _heard(batch: Batch) -> list[str]:
    return [" ".join(turns) for turns in batch.heard]


def _log_lengths(batch: Batch) -> np.ndarray:
    """Capped at what ED has, so that an LLM's long answer is no misfit for its length."""
    return np.asarray(np.log1p(np.minimum(batch.total(batch.lengths), 2 * _USUAL_WORDS)))


def _agreement(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.asarray(np.log(1.02 + first * second))


def _measures(
    contexts: Side, heard: np.ndarray, replies: Side, said: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    products = [
        (getattr(contexts, name)[heard] * getattr(replies, name)[said]).sum(axis=1)
        for name in _PRODUCTS
    ]
    agreement = _agreement(contexts.valence[heard], replies.valence[said])
    return np.column_stack(
        [*products, agreement, contexts.clarity[heard], replies.clarity[said], lengths[said]]
    )


def sign_of(emotion: str) -> int:
    return _SIGNS.get(VALENCE.get(emotion, ""), 0)


class FitRecipe(Recipe):
    model_type = FitModel

    def files(self) -> list[Path]:
        return [lessons.RATED_FILE, *catalog.CORPORA["ed"].files("train", self.profiler.location)]

    def fit(self) -> tuple[FitModel, str]:
        conversations = lessons.unrated_conversations(self.profiler.location)
        size = min(_ENCODED_CONVERSATIONS, len(conversations) // 2)
        turns = [(c, turn) for c in conversations for turn in c.listener_turns]
        count = sum(len(c.listener_turns) for c in conversations[:size])
        replies = [lessons.reply_at(conversation, turn) for conversation, turn in turns]
        encoded, rest = Batch(replies[:count], self.profiler.encoder), Batch(replies[count:], None)
        signs = np.array([sign_of(conversation.emotion) for conversation, _ in turns])
        folds = np.array([int(fingerprint(c.id), 16) % _FOLDS for c, _ in turns[:count]])
        content = [encoded.texts, encoded.heard, rest.texts, rest.heard, signs.tolist()]
        return FitModel.fit(encoded, rest, signs, folds), fingerprint(content)
