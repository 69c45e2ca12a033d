"""Fit or load the profile's parts, and score replies with all that are loaded."""

import functools
import itertools
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from parlai_empathy import progress
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256
from parlai_empathy.metrics.profile import DEFAULT_ENCODER, NO_ENCODER
from parlai_empathy.metrics.profiled import Reply
from parlai_empathy.models.pretrained import ModelUnavailable
from parlai_empathy.models.profile import store
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.vectors import FLAG, Encoder

#: By name, as the rater's is in a higher layer: it reads people's ratings.
_RECIPES = {
    "behaviours": "models.profile.behaviours:FromCorpora",
    "examples": "models.profile.behaviours:FromExamples",
    "epitome": "models.profile.epitome:EpitomeRecipe",
    "context_fit": "models.profile.context_fit:FitRecipe",
    "rater": "ratings.judge.ready_rater:RaterRecipe",
}
_REPLIES_AT_ONCE = 1024
_REMEMBERED = 250_000


class PartMissing(EmpathyError):
    """A part cannot be had, which leaves the others standing."""


class Recipe:
    """How one part is fitted. Its model has `scores(batch, models)`, with a dict for each reply."""

    model_type: ClassVar[type]
    #: Raise it with any change that can change a score.
    version: ClassVar[int] = 1
    #: The parts whose scores it builds on.
    needs: ClassVar[Sequence[str]] = ()

    def __init__(self, profiler: "Profiler") -> None:
        self.profiler = profiler

    def files(self) -> list[Path]:
        """All that it is fitted on, downloaded if need be."""
        raise NotImplementedError

    def fit(self) -> tuple[Any, str]:
        """Give the model, and a hash of what was read: two copies of a corpus then sign alike."""
        raise NotImplementedError


@dataclass(frozen=True)
class Part:
    #: Empty if there is no model. The notes then say why.
    signature: str = ""
    #: "corpora", "examples" or "words": whose measured figures hold. Empty with another encoder.
    version: str = ""
    notes: Sequence[str] = ()
    model: Any = None


class Profiler:
    def __init__(self, location: DataLocation, fit: str, encoder: str) -> None:
        self.location, self._fit, self._encoder_name = location, fit, encoder
        self._parts: dict[str, Part] = {}
        self._known: dict[tuple[str, Reply], dict[str, float]] = {}
        self._no_encoder = f"{FLAG} is {NO_ENCODER}"

    @functools.cached_property
    def encoder(self) -> Encoder | None:
        if self._encoder_name == NO_ENCODER:
            return None
        try:
            return Encoder(self._encoder_name)
        except ModelUnavailable:
            if self._encoder_name != DEFAULT_ENCODER or self._fit != "auto":
                raise
            self._no_encoder = f"{DEFAULT_ENCODER} cannot be fetched"
            return None

    def part(self, name: str) -> Part:
        if name not in self._parts:
            try:
                self._parts[name] = self._from_corpora(name)
            except (CorpusMissing, PartMissing) as missing:
                if self._fit == "corpora":
                    raise EmpathyError(f"--profile-fit corpora: {missing}") from missing
                self._parts[name] = self._without_corpora(name, str(missing))
        return self._parts[name]

    def _from_corpora(self, name: str) -> Part:
        if self._fit == "examples":
            raise PartMissing("--profile-fit is examples")
        if not self.encoder:
            raise PartMissing(self._no_encoder)
        return self._load(name, name, "corpora")

    def _without_corpora(self, name: str, cause: str) -> Part:
        if name != "behaviours":
            return Part(notes=[f"The profile has no {name}: {cause}."])
        by_words = "" if self.encoder else ", and go by words alone"
        note = (
            "The behaviours are the weaker version: they were fitted on model-written, "
            f"model-labelled examples only{by_words}. The cause: {cause}."
        )
        return self._load(name, "examples", "examples" if self.encoder else "words", note)

    def _load(self, name: str, recipe_name: str, version: str, *notes: str) -> Part:
        recipe: Recipe = pkgutil.resolve_name(f"parlai_empathy.{_RECIPES[recipe_name]}")(self)
        needed = [self.part(other) for other in recipe.needs]
        if not all(part.signature and not part.notes for part in needed):
            raise PartMissing(f"it needs {' and '.join(recipe.needs)} as fitted on the corpora")
        encoder = self.encoder.signature if self.encoder else NO_ENCODER
        signature = f"version:{recipe.version}|fit:{version}|encoder:{encoder}"
        bases = [part.signature for part in needed]
        key = [signature, bases, [file_sha256(path) for path in recipe.files()]]
        model, data = store.fitted(recipe.model_type, name, key, recipe.fit)
        is_measured = not self.encoder or self._encoder_name == DEFAULT_ENCODER
        return Part(f"{signature}|data:{data}", version if is_measured else "", notes, model)

    def models(self) -> dict[str, Any]:
        return {name: part.model for name, part in self._parts.items() if part.signature}

    def scores(self, name: str, replies: Sequence[Reply]) -> list[dict[str, float]]:
        """One part's scores for each reply; none for a reply that is not in English."""
        if not self.part(name).signature:
            raise EmpathyError(" ".join(self.part(name).notes))
        if len(self._known) > max(_REMEMBERED, 5 * len(replies)):
            self._known.clear()
        new = [reply for reply in dict.fromkeys(replies) if (name, reply) not in self._known]
        with progress.step("Profiling", len(new), "replies") as step:
            for start in range(0, len(new), _REPLIES_AT_ONCE):
                self._score(chunk := new[start : start + _REPLIES_AT_ONCE])
                step.advance(len(chunk))
        return [dict(self._known[name, reply]) for reply in replies]

    def _score(self, replies: Sequence[Reply]) -> None:
        """Every loaded part scores at once, as they share most of the work."""
        models = self.models()
        known: dict[tuple[str, Reply], Any] = dict.fromkeys(itertools.product(models, replies), {})
        if english := [reply for reply in replies if reply.is_english]:
            batch = Batch(english, self.encoder)
            if "context_fit" in models:
                # In one call: a pass of the encoder costs a lone reply more than its tokens do.
                batch.encoder([*batch.sentences, *itertools.chain.from_iterable(batch.heard)])
            for name, model in models.items():
                for reply, scores in zip(english, model.scores(batch, models), strict=True):
                    # Rounded, so that the last bits, which follow the batch, make no difference.
                    known[name, reply] = {k: round(float(v), 2) for k, v in scores.items()}
        self._known |= known


@functools.lru_cache(maxsize=4)
def profiler_for(location: DataLocation, fit: str, encoder: str) -> Profiler:
    """One for all the metrics and systems of a process, which then share contexts and gold."""
    return Profiler(location, fit, encoder)
