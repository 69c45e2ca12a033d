"""What an evaluation or a scoring gives: figures, their signature, and the records behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

from parlai_empathy.core.display import Grid, cell_parts, to_text
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.messages import answer_fields, sample_fields
from parlai_empathy.core.metric import Column, SavedMetric, columns_of
from parlai_empathy.core.run_files import check_run_files
from parlai_empathy.core.runs import LoggedReply, Run, run_metrics, save_run
from parlai_empathy.core.samples import Record
from parlai_empathy.core.signature import signature_line
from parlai_empathy.errors import EmpathyError, counted, import_extra, printable
from parlai_empathy.files import write_json_lines

#: They would make a log fifteen times as large, and nothing reads them back.
_UNLOGGED_FIELDS = ("label_candidates", "text_candidates", "sorted_scores")


@dataclass(frozen=True)
class Result:
    #: By report key.
    figures: Mapping[str, Estimate]
    signature: Mapping[str, Any]
    notes: Sequence[str]
    _: KW_ONLY
    #: It stands for the system in comparisons. `dataclasses.replace` gives it another.
    name: str = "run"
    records: Sequence[Record] = field(default=(), repr=False)
    #: The metrics that the task's class does not bring, for whoever reads the saved run.
    saved_metrics: Sequence[SavedMetric] = field(default=(), repr=False)
    #: The options that it was made with. Those that name files protect them from later outputs.
    options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    seconds: float | None = field(default=None, repr=False)

    @property
    def columns(self) -> dict[str, Column]:
        return columns_of(run_metrics(self.signature, self.saved_metrics))

    @property
    def report(self) -> dict[str, float]:
        """The figures as plain numbers, as a run's file has them."""
        values = {key: estimate.value for key, estimate in self.figures.items()}
        return {"exs": self.signature["examples"], **values}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return {
            key: (estimate.low, estimate.high)
            for key, estimate in self.figures.items()
            if estimate.low is not None and estimate.high is not None
        }

    def to_frame(self) -> Any:
        """A DataFrame with a row for each figure: its `value`, `low` and `high`."""
        rows = {key: vars(estimate) for key, estimate in self.figures.items()}
        frame = import_extra("pandas", "pandas").DataFrame.from_dict(rows, "index", dtype=float)
        return frame.rename_axis("metric")

    def records_frame(self) -> Any:
        """A DataFrame with a row for each example: its messages, reply, references and scores."""
        rows = [
            {
                "id": record.sample.id,
                "conv_id": record.sample.cluster,
                "turn": record.sample.turn,
                "messages": record.sample.prompt.messages,
                "reply": record.answer.text,
                "references": list(record.references),
                **record.scores,
            }
            for record in self.records
        ]
        return import_extra("pandas", "pandas").DataFrame(rows)

    def as_run(self) -> Run:
        """The run that saving and loading it would give, with no file."""
        return Run(
            Path(f"{self.name}.json"),
            self.report,
            self.signature,
            self.options,
            seconds=self.seconds,
            intervals=self.intervals,
            saved_metrics=self.saved_metrics,
            held_replies=list(map(LoggedReply.of, self.records)),
        )

    def save(self, path: str | Path, logs: str | Path | None = None) -> None:
        """Write a run. Its replies go to `logs`, or else beside it as NAME.replies.jsonl."""
        path = Path(path).expanduser()
        if path.is_dir():
            raise EmpathyError(f"{path}: cannot write: it is a folder")
        logs = Path(logs).expanduser() if logs else replies_path(path)
        self.check_targets([path, logs])
        self.save_logs(logs)
        save_run(
            path,
            self.report,
            self.signature,
            self.options,
            logs,
            intervals=self.intervals,
            seconds=self.seconds,
            saved_metrics=self.saved_metrics,
        )

    def check_targets(self, targets: list[Path]) -> None:
        """Refuse to write over a file that the result was made from."""
        check_run_files(targets, self.options)

    def save_logs(self, path: Path) -> None:
        """Write the records as ParlAI's world logs, each an episode of its own."""
        dialogs = ({"dialog": [self._logged(record)]} for record in self.records)
        write_json_lines(path, dialogs, default=str)

    def _logged(self, record: Record) -> list[dict[str, Any]]:
        asked = {"id": self.signature.get("task"), **sample_fields(record.sample)}
        asked |= {"eval_labels": asked.pop("labels"), "episode_done": True}
        tallies = {key: tally.value for key, tally in record.answer.tallies.items()}
        answered = {"id": self.name, "text": None, **answer_fields(record.answer)}
        answered["metrics"] = {**tallies, **record.scores}
        return [
            {key: value for key, value in message.items() if key not in _UNLOGGED_FIELDS}
            for message in (asked, answered)
        ]

    def table(self) -> str:
        """The main figures with their intervals, for a terminal."""
        signature, columns = self.signature, self.columns
        keys = [key for key in columns if columns[key].is_shown and key in self.figures]
        rows = [[key, *cell_parts(self.figures[key], columns[key].places)] for key in keys]
        # With none of them, as after a dry run, whatever was counted is the result.
        rows = rows or [[key, *cell_parts(e.value)] for key, e in self.figures.items()]
        title = (
            f"{self.name} on {signature['task']}, {signature.get('split')}: "
            f"{signature['examples']:,} of {counted(signature['split_examples'], 'example')}"
        )
        return to_text(Grid(title, ["metric", "figure", "95% interval"], rows))

    def __str__(self) -> str:
        lines = [f"note: {note}" for note in self.notes]
        lines.append(f"signature: {signature_line(self.signature)}")
        return "\n".join([self.table(), *map(printable, lines)])


def replies_path(run: Path) -> Path:
    """Where `Result.save` puts a run's replies."""
    return run.parent / f"{run.name.removesuffix('.json')}.replies.jsonl"
