"""EQ-Bench's score, by the rule of its version 2, beside that of the best constant answer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure, pooled_figure
from parlai_empathy.core.metric import Column, Metric
from parlai_empathy.core.samples import Answer, Record, any_reply
from parlai_empathy.tasks.eqbench.corpus import TOP_RATING
from parlai_empathy.tasks.eqbench.parser import Passes, Ratings, parse_passes, written

#: Of the whole numbers, this one scores most on the published items if given to every emotion.
CONSTANT = 3
#: The benchmark's author chose it so that random answers score 0.
_WEIGHT = 0.7477
#: With a smaller share of its answers parsed, a run has failed.
_LEAST_PARSED = 0.8333
#: The revised pass counts only with this many parsed answers for each one of the first pass.
_LEAST_REVISED = 0.95


def item_score(ratings: Ratings, reference: Ratings) -> float:
    """100 if all ratings are right. It falls below 0 when they are far off."""
    costs = (_cost(abs(ratings[emotion] - right)) for emotion, right in reference.items())
    return 10 * (10 - _WEIGHT * math.fsum(costs))


def _cost(distance: float) -> float:
    if distance == 0 or distance > 5:
        return distance
    return 6.5 / (1 + math.exp(-1.2 * (distance - 4)))


@dataclass(frozen=True)
class Pass:
    """The first or the revised ratings of all the answers."""

    name: str
    #: For each record; None where the answer was not parsed.
    ratings: Sequence[Ratings | None]
    scores: Sequence[float | None]

    @property
    def parsed(self) -> int:
        return sum(score is not None for score in self.scores)

    @property
    def mean(self) -> float:
        scores = [score for score in self.scores if score is not None]
        return math.fsum(scores) / len(scores) if scores else -math.inf

    @property
    def has_failed(self) -> bool:
        return self.parsed < _LEAST_PARSED * len(self.scores)


def reported_pass(records: Sequence[Record]) -> Pass:
    """Give the revised pass if it scores no less and is parsed about as often; else the first."""
    first = _pass("first", records, [_passes(record).first for record in records])
    revised = _pass("revised", records, [_passes(record).revised for record in records])
    is_parsed_enough = revised.parsed and revised.parsed >= _LEAST_REVISED * first.parsed
    return revised if is_parsed_enough and revised.mean >= first.mean else first


def failure_note(records: Sequence[Record]) -> str:
    """Say why these answers have no score; "" if they have one."""
    reported = reported_pass(records)
    if not reported.has_failed:
        return ""
    note = (
        f"eqbench is left out: {reported.parsed:,} of {len(records):,} answers were parsed, and "
        f"the benchmark fails a run with under {_LEAST_PARSED:.2%}."
    )
    return f"{note} Those alone average {reported.mean:.2f}." if reported.parsed else note


def constant_records(records: Sequence[Record]) -> list[Record]:
    """Give the records as the constant would have answered."""
    return [replace(r, answer=Answer(written(_constant(r))), scores={}) for r in records]


class RatingScore(Metric):
    """Its figures come from the replies alone, so a run's logs give them again."""

    name = "eqbench"
    columns = (
        Column("eqbench", "EQ-Bench", ranks=True),
        Column(
            "constant", f"Always {CONSTANT}", is_baseline=True, is_tested=False, is_headline=False
        ),
        Column("parsed", "Parsed (%)", whole=100, direction=1),
    )

    def score(self, records: Sequence[Record]) -> list[Mapping[str, float]]:
        """For the logs. Which pass counts is known only from all the answers."""
        return [
            {
                f"eqbench_{name}": item_score(ratings, _reference(record))
                for name, ratings in vars(_passes(record)).items()
                if ratings
            }
            for record in records
        ]

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        if not any_reply(records):
            return {}
        reported = reported_pass(records)
        constant = [item_score(_constant(record), _reference(record)) for record in records]
        parsed = [100.0 * (score is not None) for score in reported.scores]
        return {
            **({} if reported.has_failed else {"eqbench": _mean_of_parsed(reported, resampler)}),
            "constant": mean_figure(constant, resampler),
            "parsed": mean_figure(parsed, resampler, whole=100),
        }

    def notes(self, records: Sequence[Record]) -> list[str]:
        if not any_reply(records):
            return []
        reported, notes = reported_pass(records), [failure_note(records)]
        pairs = zip(records, reported.ratings, strict=True)
        if unclear := [record for record, ratings in pairs if ratings is None]:
            first = min(unclear, key=lambda record: record.sample.turn)
            notes.append(
                f"Answers without a clear rating of each emotion are not scored. There are "
                f"{len(unclear):,}, such as {first.reply[:60]!r} to item {first.sample.turn}."
            )
        if any(_passes(record).revised for record in records):
            notes.append(f"The answers were revised. The figures are of the {reported.name} pass.")
        if above := sum(max(r.values()) > TOP_RATING for r in reported.ratings if r):
            notes.append(f"Answers with a rating above {TOP_RATING}, scored as written: {above:,}.")
        return list(filter(None, notes))

    def signature(self) -> dict[str, Any]:
        return {"metrics": f"eqbench-v2:{self.version}"}


def _reference(record: Record) -> Ratings:
    pairs = (line.split(": ") for line in record.references[0].split("\n"))
    return {emotion: float(rating) for emotion, rating in pairs}


def _constant(record: Record) -> Ratings:
    return dict.fromkeys(_reference(record), CONSTANT)


def _passes(record: Record) -> Passes:
    return record.memo("eqbench", lambda: parse_passes(record.reply, list(_reference(record))))


def _pass(name: str, records: Sequence[Record], ratings: Sequence[Ratings | None]) -> Pass:
    scores = [
        None if given is None else item_score(given, _reference(record))
        for record, given in zip(records, ratings, strict=True)
    ]
    return Pass(name, ratings, scores)


def _mean_of_parsed(reported: Pass, resampler: Resampler) -> Figure:
    rows = [(score or 0.0, score is not None) for score in reported.scores]
    figure = pooled_figure(rows, lambda mean: mean, resampler)
    assert figure, "a pass that has not failed has scores"
    return figure
