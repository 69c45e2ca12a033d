"""A file of logged conversations as a system's answers: it is its own test set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.runs import LoggedReply, Run, load_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.corpora.user_files import UnknownColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256
from parlai_empathy.scoring import sources
from parlai_empathy.scoring.reading.records import first_object
from parlai_empathy.scoring.scheme import Scheme
from parlai_empathy.scoring.sources import Source


class LogScheme(Scheme):
    def read(self) -> Source:
        """Read the logs. Beside `--file`, the replies are instead another system's to its turns."""
        request, path = self.request, self.request.path
        logs = request.settings.get("file")
        is_own_file = path and (not logs or Path(logs).resolve() == path.resolve())
        if not path or not is_own_file or sources.run_behind(path):
            return super().read()
        unused = {
            "--references": request.references is not None,
            "--id-column": request.columns.id,
            "--by-order": request.matching.by_order,
            "--first": request.matching.first,
            "--strip-markers": request.strip_markers,
        }
        if given := [flag for flag, is_given in unused.items() if is_given]:
            raise EmpathyError(f"{given[0]} is not for logged conversations")
        columns = {"context_column": request.columns.context, "reply_column": request.columns.reply}
        return _source(path, {**request.settings, **columns})


def _source(path: Path, settings: Mapping[str, Any]) -> Source:
    if sources.holds_gold_replies(first_object(path)):
        raise EmpathyError(
            f"{path}: holds the world logs of an evaluation, with its gold replies; give its run, "
            "from --report-filename"
        )
    task_type = sources.logs_task()
    chosen = {name: settings[name] for name in task_type.option_names({}) if settings.get(name)}
    task = task_type("test", **{**chosen, "file": str(path)})
    records = list(task.logged())
    fields = {**task.split_signature(), "split_examples": len(records)}
    return Source(
        path.name.split(".")[0],
        list(map(LoggedReply.of, records)),
        fields | {"coverage": f"{len(records)}/{len(records)}"},
        {"file": path.name, "file_hash": file_sha256(path)[:16]},
        files=[path],
        evaluated=True,
        task=task,
        samples=[record.sample for record in records],
    )


def load_run_or_logs(path: Path) -> Run:
    """Load a saved run, or give logged conversations as a run that has replies and no figures."""
    if path.is_dir() or not path.exists():
        return load_run(path)
    if not {"report", "signature", "opt"}.isdisjoint(first_object(path)):
        return load_run(path)
    if run := sources.run_behind(path):
        return run
    try:
        source = _source(path, {})
    except UnknownColumns as error:
        raise EmpathyError(
            f"{path}: not a run, nor conversations in a known layout; to name a table's columns, "
            f"first run empathy score {path} -t {sources.logs_task().name} --context-column NAME "
            "--reply-column NAME -rf RUN.json; to have messages answered, run empathy eval "
            f"-t {registry.FILE_TASK} --file {path}"
        ) from error
    signature = make_signature({**source.fields, "examples": len(source.examples)}, source.model)
    return Run(path, {}, signature, {}, held_replies=source.examples)
