"""A row of results, with all that its table needs and nothing that may not be published."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.benchmark.recipe import Row, model_path
from parlai_empathy.benchmark.runner import finished_steps
from parlai_empathy.core.runs import Run
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError

# All that says how an evaluation ran and is not in its signature. The rest may name folders.
_PUBLIC_OPTIONS = ("model", "datatype", "batchsize", "num_examples")


@dataclass(frozen=True)
class Entry:
    name: str
    #: The table that it stands in.
    group: str
    signature: Mapping[str, Any]
    report: Mapping[str, float] = field(default_factory=dict)
    intervals: Mapping[str, Sequence[float]] = field(default_factory=dict)
    #: Other people's figures, by report key.
    published: Mapping[str, float] = field(default_factory=dict)
    #: For `train` and `eval`: `seconds` by the clock and, where it is known, `cpu_seconds`.
    steps: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    #: The evaluation's own wall time, without its start-up.
    seconds: float | None = None
    #: The number of training examples.
    trained_on: int | None = None
    conversations: int | None = None
    #: The share of replies that were empty.
    empty_share: float | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    #: The run's own tables, such as a judge's.
    tables: Sequence[Mapping[str, Any]] = ()


def public_options(run: Run) -> dict[str, Any]:
    return {key: run.opt[key] for key in _PUBLIC_OPTIONS if key in run.opt}


def run_entry(run: Run, group: str = "Results", with_tables: bool = False) -> Entry:
    """Make the entry of any run. Its own tables are left out by default: some quote replies."""
    stages = (run.signature.get("model", {}).get("training") or {}).values()
    return Entry(
        run.name,
        group,
        _without_folders(run.signature),
        run.report,
        run.intervals,
        seconds=run.seconds,
        trained_on=sum(stage["examples"] for stage in stages) or None,
        options=_without_folders(public_options(run)),
        tables=[asdict(table) for table in run.tables] if with_tables else (),
    )


def row_entry(row: Row, run: Run, out: Path) -> Entry:
    """Make the entry of a recipe's finished row, with the times of its steps."""
    entry = run_entry(run, row.group)
    steps = {
        step: {key: done[key] for key in ("seconds", "cpu_seconds") if key in done}
        for step, done in finished_steps(row, out).items()
    }
    trained_on = entry.trained_on
    stats_path = Path(f"{model_path(out, row.name)}.trainstats")
    if steps.get("train", {}).get("seconds") and stats_path.exists():
        stats = read_json(stats_path)
        # A resumed run took more than its last part.
        steps["train"]["seconds"] = max(steps["train"]["seconds"], stats["train_time"])
        reported = (report["total_exs"] for report in stats["train_reports"])
        trained_on = trained_on or max(reported, default=None)
    return replace(entry, published=row.published, steps=steps, trained_on=trained_on)


def with_reply_counts(entry: Entry, run: Run) -> Entry:
    """Add what only the replies can tell, since they are not kept."""
    try:
        replies = run.replies()
    except EmpathyError:  # A run without its logs still has its figures.
        return entry
    if not replies:
        return entry
    conversations = {logged.conv_id for logged in replies if logged.conv_id}
    empty = sum(logged.reply == "" for logged in replies)
    return replace(
        entry, conversations=len(conversations) or None, empty_share=empty / len(replies)
    )


def _without_folders(value: Any) -> Any:
    """Cut each absolute path, such as a task's own file, down to its last name."""
    if isinstance(value, Mapping):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    is_path = isinstance(value, str) and value.startswith(("/", "~/")) and value.count("/") > 1
    return Path(value).name if is_path else value
