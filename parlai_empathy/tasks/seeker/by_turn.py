"""When in a conversation a bot does what: the profile of its behaviours, turn by turn."""

from collections.abc import Mapping, Sequence

from parlai_empathy.core.intervals import Figure, Resampler, pooled_figure
from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Record
from parlai_empathy.metrics.profiled import BEHAVIOURS
from parlai_empathy.tasks.seeker.settings import REPEAT_STRIDE

#: The end of each stage's keys, and its heading.
STAGES = {"turn_1": "1st", "turn_2": "2nd", "turn_3": "3rd", "turn_4": "4th", "later": "later"}
_BARS = ("metric_behaviours",)


def stage_of(record: Record) -> str:
    number = record.sample.turn % REPEAT_STRIDE // 2
    return f"turn_{number}" if f"turn_{number}" in STAGES else "later"


class ByTurn(Metric):
    """It reads the scores that the metric `behaviours` gave each reply."""

    name = "by_turn"
    needs_model = True
    columns = (
        Column(
            "early_advice",
            "Advice before any question (%)",
            barred_by=_BARS,
            direction=-1,
            is_partial=True,
        ),
        *(
            minor_column(f"{behaviour}_{stage}", f"{behaviour}, {heading} reply", barred_by=_BARS)
            for behaviour in BEHAVIOURS
            for stage, heading in STAGES.items()
        ),
    )

    @staticmethod
    def of(replies: Sequence[Mapping[str, float]]) -> dict[str, float]:
        """The chance that advice comes first, as each reply's scores are chances.

        Advice in the same reply as the first question is early too: no answer had come.
        """
        early, neither_yet = 0.0, 1.0
        for scores in replies:
            if "advising" not in scores:
                return {}  # No profile was asked for, or the reply is not in English.
            early += neither_yet * scores["advising"]
            neither_yet *= (1 - scores["advising"] / 100) * (1 - scores["asking"] / 100)
        return {"early_advice": early}

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        figures = super().figures(records, resampler)
        stages = list(map(stage_of, records))
        for behaviour in BEHAVIOURS:
            for stage in STAGES:
                rows = [
                    (r.scores[behaviour], 1) if at == stage and behaviour in r.scores else (0, 0)
                    for r, at in zip(records, stages, strict=True)
                ]
                if figure := pooled_figure(rows, lambda mean: mean, resampler):
                    figures[f"{behaviour}_{stage}"] = figure
        return figures

    def notes(self, records: Sequence[Record]) -> list[str]:
        """A terminal's table has no room for a figure for each behaviour and turn."""
        notes = []
        for behaviour in BEHAVIOURS:
            means = []
            for stage, heading in STAGES.items():
                at_stage = [r.scores for r in records if stage_of(r) == stage]
                if scores := [s[behaviour] for s in at_stage if behaviour in s]:
                    means.append(f"{heading} {sum(scores) / len(scores):.0f}")
            if means:
                notes.append(f"{behaviour} by reply: {', '.join(means)}.")
        return notes
