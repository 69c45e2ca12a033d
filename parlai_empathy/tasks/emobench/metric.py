"""EmoBench's accuracy, beside that of the best constant answer."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from parlai_empathy.core.intervals import Figure, Resampler, mean_figure, pooled_figure
from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Answer, Record, any_reply
from parlai_empathy.core.settings import Settings
from parlai_empathy.tasks.emobench.corpus import TOPICS
from parlai_empathy.tasks.emobench.parser import parse_choice
from parlai_empathy.tasks.emobench.prompts import choices_in, order_and_index

_DESCRIBED: dict[str, Any] = {"is_tested": False, "is_headline": False, "whole": 100}
#: The places among the records of one item's questions, in one order of their choices.
_Attempt = list[int]


class AccuracySettings(Settings):
    part: str = "ea"


class ChoiceAccuracy(Metric):
    """Its figures come from the replies alone, so a run's logs give them again."""

    name = "emobench"
    Settings = AccuracySettings
    columns = (
        Column("emobench", "EmoBench (%)", whole=100, ranks=True),
        Column("constant", "Best constant (%)", is_baseline=True, **_DESCRIBED),
        Column("parsed", "Parsed (%)", whole=100, direction=1),
        Column("file_order", "In the file's order (%)", **_DESCRIBED),
        Column("constant_file_order", "Best constant there (%)", is_baseline=True, **_DESCRIBED),
        # Under this key ParlAI would otherwise report exact matches of the unparsed text.
        minor_column("accuracy", "Accuracy (%)", scale=100, whole=1),
    )

    def score(self, records: Sequence[Record]) -> list[Mapping[str, float]]:
        return [
            {"parsed": 100 * (_letter(record) is not None), "right": _is_right(record)}
            for record in records
        ]

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        if not any_reply(records):
            return {}
        parsed = [100.0 * (_letter(record) is not None) for record in records]
        figures = {"parsed": mean_figure(parsed, resampler, whole=100)}
        attempts = self._attempts(records)
        in_file_order = [attempt for attempt in attempts if records[attempt[0]].sample.turn == 1]
        for key, constant_key, counted in (
            ("emobench", "constant", attempts),
            ("file_order", "constant_file_order", in_file_order),
        ):
            if counted:
                constant = _best_constant(records, counted)
                right = [all(_is_right(records[place]) for place in each) for each in counted]
                lucky = [_gold(records, each) == constant for each in counted]
                figures[key] = _share(counted, right, resampler, 100)
                figures[constant_key] = _share(counted, lucky, resampler, 100)
                if key == "emobench":
                    figures["accuracy"] = _share(counted, right, resampler, 1)
        return {column.key: figures[column.key] for column in self.columns if column.key in figures}

    def notes(self, records: Sequence[Record]) -> list[str]:
        if not any_reply(records):
            return []
        attempts, notes = self._attempts(records), []
        if attempts:
            constant = " and ".join(_best_constant(records, attempts))
            notes.append(f"The best constant answer to these questions is {constant}.")
        if unclear := [record for record in records if _letter(record) is None]:
            first = min(unclear, key=lambda record: record.sample.id)
            notes.append(
                f"Answers that pick no one choice count as wrong. There are {len(unclear):,}, such "
                f"as {first.reply[:60]!r} to item {first.sample.cluster}."
            )
        if alone := len(records) - sum(map(len, attempts)):
            notes.append(f"Questions left out, as their item's other one is missing: {alone:,}.")
        return notes

    def signature(self) -> dict[str, Any]:
        return {"metrics": f"emobench:{self.version}"}

    def constant(self, records: Sequence[Record]) -> tuple[str, list[Record]] | None:
        """Name the best constant answer, and give the records as it would have answered."""
        if not (attempts := self._attempts(records)):
            return None
        letters = _best_constant(records, attempts)
        answers = [letters[order_and_index(r.sample.turn, len(letters))[1]] for r in records]
        return f"always {' and '.join(letters)}", [
            replace(record, answer=Answer(answer), scores={})
            for record, answer in zip(records, answers, strict=True)
        ]

    def _attempts(self, records: Sequence[Record]) -> list[_Attempt]:
        """Group the records. An emotion without its cause is no attempt."""
        questions = len(TOPICS[self.settings.part])
        grouped: defaultdict[tuple[str, int], dict[int, int]] = defaultdict(dict)
        for place, record in enumerate(records):
            order, index = order_and_index(record.sample.turn, questions)
            grouped[record.sample.cluster, order][index] = place
        whole = (places for places in grouped.values() if len(places) == questions)
        return [[places[index] for index in range(questions)] for places in whole]


def _letter(record: Record) -> str | None:
    return record.memo(
        "emobench", lambda: parse_choice(record.reply, choices_in(record.sample.prompt))
    )


def _is_right(record: Record) -> bool:
    return _letter(record) == record.references[0]


def _gold(records: Sequence[Record], attempt: _Attempt) -> tuple[str, ...]:
    return tuple(records[place].references[0] for place in attempt)


def _best_constant(records: Sequence[Record], attempts: Sequence[_Attempt]) -> tuple[str, ...]:
    counts = Counter(_gold(records, attempt) for attempt in attempts)
    return min(counts, key=lambda letters: (-counts[letters], letters))


def _share(
    attempts: Sequence[_Attempt], hits: Sequence[bool], resampler: Resampler, whole: float
) -> Figure:
    """The share of attempts that hit. A resample draws an item with all its orders."""
    columns = np.zeros((len(resampler.conversation), 2))
    for attempt, is_hit in zip(attempts, hits, strict=True):
        columns[attempt[0]] = whole * is_hit, 1
    figure = pooled_figure(columns.tolist(), lambda share: share, resampler, whole)
    assert figure, "there is an attempt"
    return figure
