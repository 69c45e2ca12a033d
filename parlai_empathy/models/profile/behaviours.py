"""What a listener does in each sentence: asks, validates, restates, advises or self-discloses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.profiled import BEHAVIOURS, EVIDENCE_SUFFIX
from parlai_empathy.metrics.sentences import plain
from parlai_empathy.models.profile import lessons
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.lessons import LabelledSentence, Lesson
from parlai_empathy.models.profile.linear import Logistic, Ngrams
from parlai_empathy.models.profile.profiler import Recipe
from parlai_empathy.models.profile.vectors import Encoder, unit

_PENALTY, _LESSON_PENALTY = 0.3, 0.3
#: Beside people's sentences, a model-written one counts for this much: they are too well turned.
_WRITTEN_WEIGHT = 0.4
#: Lesser chances count as none. They would add up to a behaviour in any long reply.
_NOISE = 0.1
#: Even a sure sentence leaves room for a second one to add to the reply's score.
_SUREST = 0.9


@dataclass(frozen=True)
class BehaviourModel:
    """The corpora each label something else, so what their words teach is one more input."""

    ngrams: Ngrams
    #: A column for each label of each corpus.
    lessons: Logistic
    head: Logistic

    @classmethod
    def fit(
        cls,
        labelled: Sequence[LabelledSentence],
        corpora: Sequence[Lesson],
        encoder: Encoder | None,
    ) -> Self:
        texts = [plain(sentence.text) for sentence in labelled]
        ngrams = Ngrams.of(texts)
        taught = [
            Logistic.fit([], ngrams(lesson.texts), lesson.labels, _LESSON_PENALTY)
            for lesson in corpora
        ]
        joined = Logistic(
            np.empty((0, 0)),
            np.hstack([np.empty((len(ngrams.idf), 0)), *(model.sparse for model in taught)]),
            np.concatenate([[], *(model.intercepts for model in taught)]),
        )
        counts = ngrams(texts)
        heard = [plain(sentence.heard) for sentence in labelled]
        blocks = _blocks(texts, heard, encoder, joined.logits([], counts))
        targets = np.array([sentence.labels for sentence in labelled])
        weights = np.array([_WRITTEN_WEIGHT if s.is_written else 1 for s in labelled])
        head = Logistic.fit(blocks, counts, targets, _PENALTY, weights / weights.max())
        return cls(ngrams, joined, head)

    def chances(self, batch: Batch) -> np.ndarray:
        """(sentences, behaviours)."""

        def compute() -> np.ndarray:
            counts = self.ngrams(batch.sentences)
            heard = [batch.heard[owner][-1] for owner in batch.owners]
            encoder = batch.encoder if batch.has_encoder else None
            taught = self.lessons.logits([], counts)
            return self.head(_blocks(batch.sentences, heard, encoder, taught), counts)

        return batch.memo("behaviours", compute)

    def shares(self, batch: Batch) -> np.ndarray:
        """(replies, behaviours), from 0 to 1: the chance that any of its sentences does it."""
        counted = _SUREST * np.maximum(self.chances(batch) - _NOISE, 0) / (1 - _NOISE)
        return np.asarray(np.abs(np.expm1(batch.total(np.log1p(-counted)))))

    def scores(self, batch: Batch, models: Mapping[str, Any]) -> list[dict[str, float]]:
        """Each reply's scores, and for each the number of the sentence that does most for it."""
        all_scores = []
        by_reply = batch.by_reply(self.chances(batch))
        for shares, rows in zip(self.shares(batch), by_reply, strict=True):
            scores = dict(zip(BEHAVIOURS, 100 * shares, strict=True))
            for column, key in enumerate(BEHAVIOURS):
                if scores[key]:
                    scores[key + EVIDENCE_SUFFIX] = 1 + rows[:, column].argmax()
            all_scores.append(scores)
        return all_scores


class FromExamples(Recipe):
    model_type = BehaviourModel
    corpora: Sequence[str] = ()

    def files(self) -> list[Path]:
        return lessons.files(self.profiler.location, self.corpora)

    def fit(self) -> tuple[BehaviourModel, str]:
        labelled, taught = lessons.from_corpora(self.profiler.location, self.corpora)
        labelled += lessons.written_sentences()
        content = [
            [
                (plain(sentence.text), plain(sentence.heard), sentence.labels)
                for sentence in labelled
            ],
            [(lesson.texts, lesson.labels.tolist()) for lesson in taught],
        ]
        return BehaviourModel.fit(labelled, taught, self.profiler.encoder), fingerprint(content)


class FromCorpora(FromExamples):
    corpora = lessons.CORPORA


def _blocks(
    texts: Sequence[str], heard: Sequence[str], encoder: Encoder | None, taught: np.ndarray
) -> list[np.ndarray]:
    blocks = [echoes(texts, heard, encoder), taught, *([encoder(texts)] if encoder else [])]
    return [block for block in blocks if block.shape[1]]


def echoes(texts: Sequence[str], heard: Sequence[str], encoder: Encoder | None) -> np.ndarray:
    """How long each text is, and how much of what it answers comes back in it."""
    rows = np.zeros((len(texts), 6))
    for row, text, message in zip(rows, texts, heard, strict=True):
        said, told = _content_words(text), _content_words(message)
        row[:3] = np.log1p([len(text.split()), len(said), len(set(said) & set(told))])
        if encoder and said and told:
            ours, theirs = (encoder.token_vectors[encoder.ids(" ".join(w))] for w in (said, told))
            if len(ours) and len(theirs):
                nearest = (unit(ours) @ unit(theirs).T).max(axis=1)
                overall = unit(ours.sum(axis=0)) @ unit(theirs.sum(axis=0))
                row[3:] = overall, nearest.mean(), np.log1p(np.maximum(nearest - 0.3, 0).sum())
    return rows


def _content_words(text: str) -> list[str]:
    return [word for word in text.split() if word not in ENGLISH_STOP_WORDS]
