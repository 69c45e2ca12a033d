"""A run on disk: ParlAI's report with a signature beside it, and ParlAI's world logs."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.messages import ROLES
from parlai_empathy.core.metric import Column, Metric, SavedMetric, columns_of
from parlai_empathy.core.review import CONCERNS
from parlai_empathy.core.run_sources import source_files
from parlai_empathy.core.samples import ASSISTANT, Answer, Prompt, Record, Sample, Turn
from parlai_empathy.core.signature import SIGNATURE_FORMAT
from parlai_empathy.corpora.files.cells import as_whole_number, identifier
from parlai_empathy.corpora.files.textfiles import read_json, read_json_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256, write_json
from parlai_empathy.outputs import Paths, refuse_inputs

#: For --log-keep-fields: all that is read back. The candidates make logs 15 times as large.
LOG_FIELDS = (
    "id,text,labels,eval_labels,episode_done,conv_id,turn,emotion,strategy,raw_answer,metrics"
)
#: Among a logged turn's metrics, it marks an example that got no answer and is in no figure.
SKIPPED_KEY = "skipped_exs"

#: Figures that no protocol changes, and that are not computed from a run's replies.
_CARRIED_KEYS = ("ppl", "ppl_word", "gold_on_offer", SKIPPED_KEY)
_CARRIED_PREFIXES = ("llm_", "source_")
_LLM_TROUBLES = {
    "llm_refused": "of prompts were refused",
    "llm_shortened": "of prompts were shortened",
    "llm_cut_off": "of answers were cut off",
    "llm_unparsed": "of answers could not be read",
}


@dataclass(frozen=True)
class LoggedReply:
    #: Empty, with `turn` counted from the log, where the teacher gave no ids.
    conv_id: str
    turn: int
    context: tuple[str, ...]
    #: None where the agent only ranked candidates.
    reply: str | None
    references: tuple[str, ...]
    emotion: str = ""
    #: This example's own figures, such as `p@1,100`.
    metrics: Mapping[str, float] = field(default_factory=dict)
    #: The role of each line of `context`. Empty where the source does not say.
    speakers: tuple[str, ...] = ()
    #: Why a judge flagged the conversation, by what it rated.
    concerns: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Record) -> "LoggedReply":
        """What a log keeps of the record."""
        sample = record.sample
        lines = [(t.role, line) for t in sample.prompt.turns for line in t.text.split("\n")]
        return cls(
            sample.cluster,
            sample.turn,
            tuple(line for _, line in lines),
            record.answer.text,
            tuple(sample.references),
            str(sample.gold.get("emotion") or ""),
            record.scores,
            tuple(role for role, _ in lines),
            _concerns(record.answer.fields),
        )

    @classmethod
    def unanswered(cls, sample: Sample) -> "LoggedReply":
        return cls.of(Record(sample, Answer()))

    @functools.cached_property
    def record(self) -> Record:
        """For metrics. Lines whose speakers are unknown are taken to alternate."""
        prompt = Prompt.of(*self.context)
        if len(self.speakers) == len(self.context):
            prompt = Prompt(tuple(map(Turn, self.speakers, self.context)))
        gold = {"emotion": self.emotion}
        sample = Sample(prompt, self.references, self.conv_id, self.turn, gold)
        fields = {CONCERNS: self.concerns} if self.concerns else {}
        return Record(sample, Answer(self.reply, fields=fields), self.metrics)


def _concerns(answered: Mapping[str, Any]) -> Mapping[str, Any]:
    """Another agent may log anything under this name."""
    concerns = answered.get(CONCERNS)
    is_ours = isinstance(concerns, dict) and all(isinstance(c, dict) for c in concerns.values())
    return answered[CONCERNS] if is_ours else {}


@dataclass(frozen=True)
class Table:
    """Results that are no single figure, such as ratings by system. Reports show it as it is."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | float | None]]
    note: str = ""


@dataclass(frozen=True)
class Run:
    path: Path
    report: Mapping[str, float]
    signature: Mapping[str, Any]
    opt: Mapping[str, Any]
    logs: Path | None = None
    logs_sha256: str | None = None
    tables: Sequence[Table] = ()
    #: The evaluation's wall time.
    seconds: float | None = None
    #: The saved 95% intervals, as (low, high) by report key.
    intervals: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    #: The columns of metrics from other packages.
    saved_metrics: Sequence[SavedMetric] = ()
    #: The replies of a run that is in memory only, and so has no `logs`.
    held_replies: Sequence[LoggedReply] | None = None

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def metrics(self) -> list[Metric]:
        """Those of its task, and stand-ins for any that were added to them."""
        return run_metrics(self.signature, self.saved_metrics)

    def estimate(self, key: str) -> Estimate:
        """Give a saved figure, with its saved interval if it has one."""
        return Estimate(self.report[key], *self.intervals.get(key, ()))

    def replies(self) -> list[LoggedReply]:
        """In the order of the log, which batching shuffles: join on `conv_id` and `turn`."""
        if self.held_replies is not None:
            return list(self.held_replies)
        if self.logs is None:
            raise EmpathyError(
                f"{self.path}: has no replies; evaluate one task with --world-logs FILE.jsonl"
            )
        replies = list(read_world_logs(self.logs))
        if self.logs_sha256 and file_sha256(self.logs) != self.logs_sha256:
            raise EmpathyError(f"{self.logs}: changed or overwritten since {self.path} was saved")
        return replies


def run_metrics(signature: Mapping[str, Any], saved: Sequence[SavedMetric] = ()) -> list[Metric]:
    """The metrics of a run's task, and stand-ins for those that the task's class does not bring."""
    saved_keys = columns_of(saved).keys()
    # A key that another metric saved is that metric's, though one of ours has it too.
    metrics: list[Metric] = [
        metric
        for metric in registry.task_of(signature).metrics_for(signature)
        if metric.signature_field in signature or saved_keys.isdisjoint(columns_of([metric]))
    ]
    known = columns_of(metrics)
    return metrics + [metric for metric in saved if known.keys().isdisjoint(columns_of([metric]))]


def save_run(
    path: Path,
    report: Mapping[str, float],
    signature: Mapping[str, Any],
    opt: Mapping[str, Any],
    logs: Path | None = None,
    tables: Sequence[Table] = (),
    intervals: Mapping[str, Sequence[float]] | None = None,
    seconds: float | None = None,
    saved_metrics: Sequence[SavedMetric] = (),
) -> None:
    """Write the report. `logs`, already written, is named relative to it so both can move."""
    content: dict[str, Any] = {"opt": opt, "report": report, "signature": signature}
    if logs:
        relative = os.path.relpath(logs.resolve(), path.resolve().parent)
        content["logs"] = {"path": Path(relative).as_posix(), "sha256": file_sha256(logs)}
    if tables:
        content["tables"] = [asdict(table) for table in tables]
    if intervals:
        content["intervals"] = intervals
    if seconds is not None:
        content["seconds"] = seconds
    if saved_metrics:
        content["metrics"] = [
            {"columns": list(map(asdict, metric.columns)), "mean_keys": metric.mean_keys}
            for metric in saved_metrics
        ]
    write_json(path, content)


def load_run(path: Path) -> Run:
    content = read_json(path)
    if not isinstance(content, dict) or not all(
        isinstance(content.get(key), dict) for key in ("report", "signature")
    ):
        raise EmpathyError(
            f'{path}: not a run: it needs "report" and "signature", as --report-filename saves'
        )
    if (version := content["signature"].get("format")) != SIGNATURE_FORMAT:
        raise EmpathyError(f"{path}: run format {version!r} is unknown; upgrade parlai_empathy")
    logs = content.get("logs") or {}
    try:
        run = Run(
            path=path,
            report=content["report"],
            signature=content["signature"],
            opt=content.get("opt", {}),
            logs=path.resolve().parent / logs["path"] if logs else None,
            logs_sha256=logs.get("sha256"),
            tables=[Table(**table) for table in content.get("tables", ())],
            seconds=content.get("seconds", content["signature"].get("seconds")),
            intervals=_intervals(path, content.get("intervals") or {}),
            saved_metrics=[
                SavedMetric([Column(**column) for column in saved["columns"]], saved["mean_keys"])
                for saved in content.get("metrics", ())
            ],
        )
        ragged = [t.title for t in run.tables if any(len(r) != len(t.columns) for r in t.rows)]
    except (KeyError, TypeError, AttributeError) as error:
        raise EmpathyError(f'{path}: not a run: its "logs" or "tables" are damaged') from error
    if ragged:
        raise EmpathyError(f"{path}: a row of the table {ragged[0]!r} does not fit its columns")
    return run


def _intervals(path: Path, saved: Any) -> dict[str, tuple[float, float]]:
    try:
        return {key: (float(low), float(high)) for key, (low, high) in saved.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise EmpathyError(f'{path}: not a run: its "intervals" are damaged') from error


def carried_figures(run: Run) -> dict[str, float]:
    """The saved figures that scoring the run again must keep, as its replies cannot give them."""
    return {
        key: value
        for key, value in run.report.items()
        if key in _CARRIED_KEYS or key.startswith(_CARRIED_PREFIXES)
        if isinstance(value, int | float)
    }


def llm_trouble_note(run: Run, name: str) -> str:
    """Say how often the run's LLM refused, was cut off, and so on; "" if it never did."""
    shares = [
        f"{_percent(share)} {trouble} ({key})"
        for key, trouble in _LLM_TROUBLES.items()
        if isinstance(share := run.report.get(key), int | float) and share > 0
    ]
    return f"{name}: {', '.join(shares)}." if shares else ""


def _percent(share: float) -> str:
    return "under 0.1%" if share < 0.001 else f"{share:.1%}"


def refuse_run_sources(outputs: Paths, runs: Iterable[Run]) -> None:
    """Refuse an output that one of the runs was made from: its data, model, ratings or replies."""
    existing = [Path(name) for name in outputs if name and os.path.isfile(name)]
    if not existing:
        return
    for run in runs:
        sources = source_files(run.path, run.opt, run.signature, existing)
        refuse_inputs(existing, sources, f"the run {run.path} was made from it")


def read_world_logs(path: Path) -> Iterator[LoggedReply]:
    """Read `--world-logs`, in ParlAI's default `conversations` format."""
    return (logged for _, logged in numbered_world_logs(path))


def numbered_world_logs(path: Path) -> Iterator[tuple[int, LoggedReply]]:
    """Each logged turn with its line's number. Skipped examples are left out."""
    for number, episode in read_json_lines(path):
        history: list[str] = []
        speakers: list[str] = []
        try:
            for asked, answered in episode["dialog"]:
                has_no_turn = asked.get(ROLES) == []
                lines = [] if has_no_turn else asked.get("text", "").split("\n")
                history += lines
                speakers += _speakers(asked, len(lines))
                logged = _logged_reply(asked, answered, tuple(history), f"{path}, line {number}")
                if not logged.metrics.get(SKIPPED_KEY):
                    yield number, replace(logged, speakers=tuple(speakers) if all(speakers) else ())
                history.append(logged.references[0] if logged.references else logged.reply or "")
                speakers.append(ASSISTANT)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise EmpathyError(
                f'{path}, line {number}: not a world log: expected "dialog", a list of pairs'
            ) from error


def _speakers(asked: Any, line_count: int) -> list[str]:
    """The role of each line of a logged message; "" where an older log does not say."""
    roles = asked.get(ROLES)
    if not isinstance(roles, list) or len(roles) != line_count:
        return [""] * line_count
    return list(itertools.accumulate(roles, lambda before, role: role or before))


def _logged_reply(asked: Any, answered: Any, context: tuple[str, ...], place: str) -> LoggedReply:
    labels = asked.get("eval_labels") or asked.get("labels") or ()
    # A lone text would otherwise become one reference for each of its letters.
    references = (labels,) if isinstance(labels, str) else tuple(labels)
    reply, metrics = answered.get("text"), answered.get("metrics") or {}
    if not all(isinstance(text, str) for text in (*references, "" if reply is None else reply)):
        raise EmpathyError(f"{place}: a reply or a label is not text")
    if not isinstance(metrics, dict):
        raise EmpathyError(f'{place}: "metrics" is not an object')
    if (turn := as_whole_number(str(asked.get("turn", len(context) + 1)))) is None:
        raise EmpathyError(f"{place}: the turn {str(asked['turn'])[:20]!r} is not a whole number")
    conv_id, emotion = identifier(asked.get("conv_id"), place), str(asked.get("emotion") or "")
    return LoggedReply(
        conv_id, turn, context, reply, references, emotion, metrics, concerns=_concerns(answered)
    )
