"""What scoring gives: a result that also has its figures by group."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.display import Grid, cell_parts, to_text
from parlai_empathy.core.messages import ROLES
from parlai_empathy.core.metric import Column
from parlai_empathy.core.results import Result
from parlai_empathy.core.runs import Run
from parlai_empathy.core.samples import Record
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.scoring import diagnostics
from parlai_empathy.scoring.answers import AnswerSet


@dataclass(frozen=True)
class Scores(Result):
    _answers: AnswerSet = field(repr=False)
    #: The files that were read.
    _files: Sequence[Path] = field(repr=False)
    name: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        """Take from the answers whatever the caller left out."""
        defaults = {
            "name": self._answers.name,
            "records": self._answers.records,
            "saved_metrics": self._answers.saved_metrics,
            # Later commands must not write over these either.
            "options": {"scored_files": [str(file.resolve()) for file in self._files]},
        }
        for name, default in defaults.items():
            object.__setattr__(self, name, getattr(self, name) or default)

    @property
    def columns(self) -> dict[str, Column]:
        return self._answers.columns

    def breakdown(self, by: str) -> diagnostics.Breakdown:
        """Give the number of examples and their figures for each `emotion`, `valence` or `turn`."""
        if by not in diagnostics.GROUPINGS:
            raise EmpathyError(f"no breakdown by {by!r}; use {', '.join(diagnostics.GROUPINGS)}")
        resamples, seed = self.signature["resamples"], self.signature["resample_seed"]
        return diagnostics.breakdown(self._answers, by, resamples, seed)

    def check_targets(self, targets: list[Path]) -> None:
        for target in targets:
            if target.resolve() in [file.resolve() for file in self._files]:
                raise EmpathyError(f"{target}: is being scored; save the run under another name")
        super().check_targets(targets)

    def as_run(self) -> Run:
        return replace(super().as_run(), held_replies=list(self._answers.examples.values()))

    def _logged(self, record: Record) -> list[dict[str, Any]]:
        asked, answered = super()._logged(record)
        # Metrics take unknown speakers to alternate. A log must not state that as a fact.
        if not next(iter(self._answers.examples.values())).speakers:
            del asked[ROLES]
        return [asked, answered]

    def table(self) -> str:
        """All the figures with their intervals, for a terminal."""
        count, total = self.signature["examples"], self.signature["split_examples"]
        title = (
            f"{self.name}: {count:,} of {counted(total, 'example')} (coverage {count / total:.2%})"
        )
        if protocol := self.signature.get("protocol"):
            title += f", protocol {protocol}"
        columns = self.columns
        rows = [
            [key, *cell_parts(estimate, columns.get(key, Column(key, key)).places)]
            for key, estimate in self.figures.items()
        ]
        return to_text(Grid(title, ["metric", "figure", "95% interval"], rows))
