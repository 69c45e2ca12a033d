"""The metric of a stage: its answers' figures, and the constant baseline's on the same items."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy.core.intervals import Figure, Fixed, Resampler
from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.samples import Answer, Record, any_reply
from parlai_empathy.core.settings import Settings
from parlai_empathy.tasks.robot.figures import (
    ACTION_KEYS,
    CONSTANT,
    DIVERSITY_HEADINGS,
    FAULT_KEYS,
    HEADINGS,
    MATCHED_KEYS,
    MATCHES,
    ItemScorer,
    constant_part,
    diversity,
    metric_settings,
    robot_figures,
)

#: In a signature's `references`, where each item has just the one.
PREFERRED = "preferred"

#: By figure, the field of a signature that names the tool behind it.
_TOOL_FIELDS = {"spice": ("spice",), "bertscore_f": ("bertscore",)}
_MATCH_HEADINGS = dict(zip(MATCHES, ("", ", mean", ", best"), strict=True))


class StageSettings(Settings):
    """The task gives these, or a run's signature does."""

    stage: str = "actions"
    references: str = PREFERRED
    #: The baseline's one answer, and the split that it was chosen on.
    constant: str = ""
    constant_chosen_on: str = ""
    legal_actions: Sequence[str] = ()

    @property
    def has_several(self) -> bool:
        return self.references != PREFERRED


class StageMetric(Metric):
    """SPICE and BERTScore have columns here, but `tools` gives their scores."""

    name = "stage"
    Settings = StageSettings
    settings: StageSettings

    def __init__(self, settings: Any = None, **keywords: Any) -> None:
        super().__init__(settings, **keywords)
        columns = [*self._matched_columns(), *self._answer_columns()]
        baseline = [of_baseline(column) for column in columns if column.key not in FAULT_KEYS]
        self.columns = [*columns, *baseline]

    def _matched_columns(self) -> Iterator[Column]:
        is_actions = self.settings.stage == "actions"
        keys = [key for key in MATCHED_KEYS if (key in ACTION_KEYS) == is_actions]
        for key in keys:
            yield Column(
                key,
                HEADINGS[key],
                barred_by=_TOOL_FIELDS.get(key, ()),
                is_tested=key != "corpus_bleu_1",
                ranks=key in ("overlap", "rouge_l_f"),
                direction=1,
            )
        for match in MATCHES[1:] if self.settings.has_several else ():
            for key in keys:
                heading = HEADINGS[key] + _MATCH_HEADINGS[match]
                yield minor_column(
                    key + match, heading, barred_by=_TOOL_FIELDS.get(key, ()), direction=1
                )

    def _answer_columns(self) -> Iterator[Column]:
        """Those that need no reference."""
        key = "legality" if self.settings.stage == "actions" else "mean_length"
        yield minor_column(key, HEADINGS[key], is_shown=True, direction=int(key == "legality"))
        for key in FAULT_KEYS:
            fault = key.removeprefix("fault_").replace("_", " ")
            yield minor_column(key, fault.capitalize(), whole=100, direction=-1)
        for key, heading in DIVERSITY_HEADINGS.items():
            yield minor_column(key, heading)

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        settings, preferred = self.settings, [texts[0] for texts in references]
        self._scorer = ItemScorer(
            settings.stage, preferred, settings.legal_actions, settings.has_several
        )

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        return [self.score_answer(record.reply, record.references) for record in records]

    def score_answer(self, answer: str, references: Sequence[str]) -> dict[str, float]:
        """Score one answer, and the constant baseline on the same item."""
        baseline = self._scorer.score(self.settings.constant, references)
        return self._scorer.score(answer, references) | {
            CONSTANT + key: score for key, score in baseline.items() if key not in FAULT_KEYS
        }

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        """A missing answer scores 0, unless all are missing, as in a dry run."""
        if not any_reply(records):
            return {}
        baseline = self._figures(constant_records(records, self.settings.constant), resampler)
        baseline = {CONSTANT + key: figure for key, figure in baseline.items()}
        return self._figures(records, resampler) | baseline

    def _figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        stage = self.settings.stage
        pairs = [(record.reply, record.references) for record in records]
        scores = [record.scores for record in records]
        figures = robot_figures(stage, pairs, scores, self.settings.has_several, resampler)
        spread = diversity(stage, [record.reply for record in records])
        return figures | {key: Fixed(value) for key, value in spread.items()}

    def signature(self) -> dict[str, Any]:
        return {
            "references": self.settings.references,
            "metrics": metric_settings(self.settings.stage),
            "constant": self.settings.constant,
            "constant_chosen_on": self.settings.constant_chosen_on,
        }


def of_baseline(column: Column) -> Column:
    """Give the column of the same figure for the constant baseline."""
    return minor_column(
        CONSTANT + column.key,
        f"{column.heading} of the constant",
        barred_by=column.barred_by,
        is_shown=column.is_shown,
        is_baseline=True,
        whole=column.whole,
        is_partial=column.is_partial,
    )


def constant_records(records: Sequence[Record], constant: str) -> list[Record]:
    """Give the same items with the baseline's answer, and the scores that were logged for it."""
    return [
        replace(record, answer=Answer(constant), scores=constant_part(record.scores))
        for record in records
    ]
