"""The rater that needs no ratings from the user: it is fitted on public ones, on first use."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from parlai_empathy.core.samples import ASSISTANT, USER, Prompt, Turn
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.profile import DEFAULT_ENCODER
from parlai_empathy.metrics.profiled import ASPECTS, Reply
from parlai_empathy.metrics.sentences import plain, sentences
from parlai_empathy.models.profile import lessons, quality
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.fluency import fit_fluency
from parlai_empathy.models.profile.profiler import PartMissing, Profiler, Recipe, profiler_for
from parlai_empathy.ratings.files.public_ratings import public_set
from parlai_empathy.ratings.files.public_sources import PUBLIC_SETS
from parlai_empathy.ratings.judge.base import Verdicts, conversation_key, family
from parlai_empathy.ratings.rating_set import RatedText, RatingSet
from parlai_empathy.ratings.rubric import Question, Rubric
from parlai_empathy.ratings.stats.agreement import scores_by_unit

#: The public sets that can be downloaded against a checksum, but for the experts', which is a test.
FITTED_ON = ("ieval", "grade", "esconv_failed")

#: A handful of weights needs no more of one set, and each costs time on first use.
_MOST_CONVERSATIONS = 120
_SOUND_CONVERSATIONS, _TRICKED_REPLIES = 500, 300
_TEXTS_AT_ONCE = 512


class RaterRecipe(Recipe):
    model_type = quality.QualityModel
    needs = ("behaviours", "context_fit")
    sets: Sequence[str] = FITTED_ON

    def files(self) -> list[Path]:
        location = self.profiler.location
        return [path for name in self.sets for path in PUBLIC_SETS[name].locate(location)]

    def fit(self) -> tuple[quality.QualityModel, str]:
        profiler = self.profiler
        assert profiler.encoder
        rated: dict[str, list[quality.RatedRows]] = {"empathy": [], "relevance": []}
        seen: set[str] = set()
        content: list[Any] = [profiler.part(name).signature for name in self.needs]
        for ratings in (public_set(name, profiler.location) for name in self.sets):
            keys = {u: fingerprint(conversation_key(u[0], t)) for u, t in ratings.texts.items()}
            ordered = sorted(set(keys.values()))
            # Half is left, on which `empathy judge --validate` can still check the rater.
            chosen = set(ordered[: min(_MOST_CONVERSATIONS, len(ordered) // 2)])
            units = [unit for unit, key in keys.items() if key in chosen]
            rows = measures_of([ratings.texts[unit] for unit in units], profiler)
            for aspect in (a for a in ratings.aspects if family(a) in rated):
                shares = _mean_shares(ratings, aspect, units)
                rated[family(aspect)].append(quality.RatedRows(rows, shares))
                content.append(shares.tolist())
            seen |= chosen
        conversations = lessons.unrated_conversations(profiler.location)
        # From the end: the fit to the speaker encoded the first, and knows them too well.
        true = [
            lessons.reply_at(conversation, turn)
            for conversation in conversations[-_SOUND_CONVERSATIONS:]
            for turn in conversation.listener_turns
        ]
        limits = _limits(true[:_TRICKED_REPLIES], profiler)
        heads = [quality.fit_head(aspect, sets, *limits) for aspect, sets in rated.items()]
        sound = [sentence for reply in true for sentence in sentences(reply.text)]
        sound += [sentence.text for sentence in lessons.written_sentences()[::12]]
        soundness = fit_fluency(list(map(plain, sound)), profiler.encoder)
        model = quality.QualityModel(heads[0], heads[1], soundness, np.array(sorted(seen)))
        return model, fingerprint(content)


def _mean_shares(ratings: RatingSet, aspect: str, units: Sequence[Any]) -> np.ndarray:
    scores, (low, high) = scores_by_unit(ratings.ratings, aspect), ratings.scales[aspect]
    return np.array([(statistics.fmean(scores[unit]) - low) / (high - low) for unit in units])


def _limits(true: Sequence[Reply], profiler: Profiler) -> tuple[np.ndarray, np.ndarray]:
    def mean_row(replies: Sequence[Reply]) -> np.ndarray:
        batch = Batch(replies, profiler.encoder)
        return np.asarray(quality.measures(batch, profiler.models()).mean(axis=0))

    tricks = quality.tricks(true)
    losses = mean_row(true) - np.stack([mean_row(replies) for replies, _ in tricks])
    return losses, np.array([gap for _, gap in tricks])


def replies_in(text: RatedText) -> list[Reply]:
    """The rated reply; or, of a whole conversation, each of the listener's."""
    if len(text.speakers) == len(text.context) and all(text.speakers):
        turns = list(map(Turn, text.speakers, text.context))
    elif text.reply is not None:
        turns = list(Prompt.of(*text.context).turns)
    else:
        turns = [Turn((USER, ASSISTANT)[n % 2], line) for n, line in enumerate(text.context)]
    if text.reply is not None:
        return [Reply.of(turns, text.reply)]
    places = [n for n, turn in enumerate(turns) if n and turn.role == ASSISTANT]
    return [Reply.of(turns[:n], turns[n].text) for n in places] or [Reply.of(turns, "")]


def measures_of(texts: Sequence[RatedText], profiler: Profiler) -> np.ndarray:
    """(texts, measures). A whole conversation gets the mean of its listener's turns."""
    means = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        replies = list(map(replies_in, texts[start : start + _TEXTS_AT_ONCE]))
        batch = Batch([reply for of_text in replies for reply in of_text], profiler.encoder)
        rows = quality.measures(batch, profiler.models())
        ends = np.cumsum(list(map(len, replies)))
        means += [of_text.mean(axis=0) for of_text in np.split(rows, ends[:-1])]
    return np.stack(means)


class ReadyRater:
    """The profile's rater as a judge. It gives no score to a text that is not in English."""

    def __init__(self, profiler: Profiler) -> None:
        self.profiler, self._part = profiler, profiler.part("rater")
        if not self._part.signature:
            raise PartMissing(" ".join(self._part.notes))
        self.seen = frozenset(self._part.model.seen.tolist())
        self.version: str = self._part.signature

    def knows(self, aspect: str) -> bool:
        return family(aspect) in ASPECTS

    def has_seen(self, conversation: str) -> bool:
        return fingerprint(conversation) in self.seen

    def shares(self, texts: Sequence[RatedText], aspect: str) -> list[float | None]:
        """From 0 to 1. They are the profile's `rated_` scores, averaged over a conversation."""
        replies = list(map(replies_in, texts))
        scored = iter(self.profiler.scores("rater", [r for of_text in replies for r in of_text]))
        key, (low, high) = f"rated_{family(aspect)}", quality.SCALE
        shares = []
        for of_text in replies:
            scores = [of_reply[key] for _ in of_text if (of_reply := next(scored))]
            shares.append((statistics.fmean(scores) - low) / (high - low) if scores else None)
        return shares

    def log_odds(self, texts: Sequence[RatedText]) -> np.ndarray:
        """(texts, ASPECTS), for a rater that adapts this one. A text with no score gets 0."""
        shares = np.array([self.shares(texts, aspect) for aspect in ASPECTS], dtype=float).T
        return np.asarray(np.nan_to_num(logit(np.clip(shares, 0.05, 0.95))))

    def rate(
        self, texts: Sequence[RatedText], question: Question, rubric: Rubric
    ) -> list[float | None]:
        low, high = rubric.scale
        shares = self.shares(texts, question.name)
        return [None if share is None else low + (high - low) * share for share in shares]

    def compare(
        self, pairs: Sequence[tuple[RatedText, RatedText]], question: Question, rubric: Rubric
    ) -> list[Verdicts]:
        shares = self.shares([text for pair in pairs for text in pair], question.name)
        signs = [
            None if first is None or second is None else int(np.sign(first - second))
            for first, second in zip(shares[::2], shares[1::2], strict=True)
        ]
        return [(sign, sign) for sign in signs]

    def signature(self) -> dict[str, Any]:
        return {"judge": "learned", "fitted_on": ",".join(FITTED_ON), "weights": self.version}


def ready_rater(location: DataLocation | None = None, encoder: str | None = None) -> ReadyRater:
    """Raises PartMissing where its corpora or its encoder cannot be had."""
    return ReadyRater(
        profiler_for(location or DataLocation.of(), "auto", encoder or DEFAULT_ENCODER)
    )
