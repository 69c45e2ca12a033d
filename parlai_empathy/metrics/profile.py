"""The profile: what a listener does, with no reference. docs/profile.md has the method."""

import functools
import pkgutil
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Record, any_reply
from parlai_empathy.core.settings import DataSettings, setting
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.metrics.gold_on_offer import GOLD_ON_OFFER
from parlai_empathy.metrics.profiled import ASPECTS, BEHAVIOURS, EVIDENCE_SUFFIX, MECHANISMS, Reply

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
NO_ENCODER = "none"
#: By version and then by key. projects/empathy_profile/measure.py writes it.
AGREEMENT_FILE = Path(__file__).with_name("profile_agreement.json")
#: Said wherever a system's fit is above that of the gold replies.
FIT_ABOVE_GOLD = (
    "A fit above the gold replies' does not show a better listener: the profile's fit and rater "
    "favour replies that resemble the speaker's words, as a retriever's do."
)

_HUMAN = "human_"
_NOTE = "Model-scored. A profile describes: more is not always better."


class ProfileSettings(DataSettings):
    profile_fit: str = setting(
        "auto",
        "What the profile is fitted on: the public corpora, or the model-written examples in the "
        "package. auto takes the examples only where the corpora cannot be had.",
        choices=("auto", "corpora", "examples"),
    )
    profile_encoder: str = setting(
        DEFAULT_ENCODER,
        f"The profile's encoder, or {NO_ENCODER} to go by words alone.",
        metavar="NAME_OR_FOLDER",
    )
    given_location: DataLocation | None = None

    @property
    def profiler(self) -> Any:
        # By name: it brings torch, which reading a saved run must not.
        profiler_for = pkgutil.resolve_name("parlai_empathy.models.profile.profiler:profiler_for")
        location = self.given_location or self.location
        return profiler_for(location, self.profile_fit, self.profile_encoder)


class ProfileMetric(Metric):
    """One part of the profile. It scores each reply, and the gold reply beside it."""

    Settings = ProfileSettings
    settings: ProfileSettings
    takes_batches = True
    #: What is scored of any reply.
    measures: ClassVar[Sequence[Column]]

    @functools.cached_property
    def _part(self) -> Any:
        """The fitted model, or one that says why there is none."""
        return self.settings.profiler.part(self.name)

    @functools.cached_property
    def columns(self) -> list[Column]:  # type: ignore[override]
        if not self._part.signature:
            return []
        agreement = read_json(AGREEMENT_FILE).get(self._part.version, {})
        shown = [
            replace(
                column,
                human_key=_HUMAN + column.key,
                agreement=agreement.get(column.key, "Not measured with this encoder."),
                note=_NOTE,
            )
            for column in self.measures
        ]
        human = [minor_column(c.human_key, f"{c.heading}, gold", whole=c.whole) for c in shown]
        return [
            replace(column, is_partial=True, barred_by=(GOLD_ON_OFFER,))
            for column in (*shown, *self.more_columns(), *human)
        ]

    def more_columns(self) -> list[Column]:
        return []

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        """Fit or load the model, so that it fails before any system answers."""
        self.signature()

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        if not self._part.signature:
            return [{} for _ in records]
        pairs = [_reply_and_gold(record) for record in records]
        wanted = [reply for pair in pairs for reply in pair if reply]
        scores = self.settings.profiler.scores(self.name, wanted)
        known: dict[Reply | None, Any] = dict(zip(wanted, scores, strict=True))
        return [
            self.joined(known[reply], known.get(gold)) if reply else {} for reply, gold in pairs
        ]

    def joined(self, of_reply: dict[str, float], gold: dict[str, float] | None) -> dict[str, float]:
        """A record's scores. Those of a text in another language are empty."""
        keys = [column.key for column in self.measures if column.key in of_reply]
        return of_reply | {_HUMAN + key: gold[key] for key in keys if gold}

    def notes(self, records: Sequence[Record]) -> list[str]:
        return list(self._part.notes)

    def signature(self) -> dict[str, Any]:
        return {self.signature_field: self._part.signature} if self._part.signature else {}


def _reply_and_gold(record: Record) -> tuple[Reply | None, Reply | None]:
    if record.answer.text is None:
        return None, None
    reply = Reply.of(record.sample.prompt.turns, record.reply)
    gold = "".join(record.references[:1]).strip()
    return reply, replace(reply, text=gold) if gold else None


class Behaviours(ProfileMetric):
    name = "behaviours"
    measures = tuple(
        Column(key, key.replace("_", "-").capitalize(), evidence_key=key + EVIDENCE_SUFFIX)
        for key in BEHAVIOURS
    )

    def more_columns(self) -> list[Column]:
        return [minor_column("not_english", "Not English (%)", whole=100)]

    def joined(self, of_reply: dict[str, float], gold: dict[str, float] | None) -> dict[str, float]:
        return super().joined(of_reply, gold) | {"not_english": 0.0 if of_reply else 100.0}

    def notes(self, records: Sequence[Record]) -> list[str]:
        if not any_reply(records):
            return ["The profile is left out: the model wrote no replies."]
        notes = ["The profile is model-scored, and describes: more is not always better."]
        if foreign := sum(bool(record.scores.get("not_english")) for record in records):
            notes.append(
                f"The profile knows English only, and leaves out {foreign:,} of {len(records):,} "
                "replies that seem to be in another language."
            )
        return notes + super().notes(records)


class Epitome(ProfileMetric):
    name = "epitome"
    measures = tuple(
        Column(key, f"{heading} (0 to 2)", is_headline=False, is_tested=False)
        for key, heading in zip(
            MECHANISMS, ("Emotional reactions", "Interpretations", "Explorations"), strict=True
        )
    )

    def more_columns(self) -> list[Column]:
        return [
            minor_column(f"diff_{key}", f"diff-{key[-2:].upper()}", is_shown=True, direction=-1)
            for key in MECHANISMS
        ]

    def joined(self, of_reply: dict[str, float], gold: dict[str, float] | None) -> dict[str, float]:
        scores = super().joined(of_reply, gold)
        if of_reply and gold:
            scores |= {f"diff_{key}": (of_reply[key] - gold[key]) ** 2 for key in MECHANISMS}
        return scores


class ContextFit(ProfileMetric):
    name = "context_fit"
    measures = (
        Column("context_fit", "Fit to the speaker", direction=1),
        Column("misfit_share", "Misfits (%)", whole=100, is_headline=False, direction=-1),
    )

    def notes(self, records: Sequence[Record]) -> list[str]:
        key, gold_key = self.name, _HUMAN + self.name
        lead = sum(r.scores[key] - r.scores[gold_key] for r in records if gold_key in r.scores)
        return super().notes(records) + ([FIT_ABOVE_GOLD] if lead > 0 else [])


class RatedQuality(ProfileMetric):
    name = "rater"
    measures = tuple(
        Column(
            f"rated_{aspect}",
            f"Rated {aspect} (1 to 5)",
            is_headline=aspect == "empathy",
            direction=1,
        )
        for aspect in ASPECTS
    )
