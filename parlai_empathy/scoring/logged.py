"""Logged conversations as a system's answers: they are their own test set."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.runs import LoggedReply, Run, load_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.corpora.user_data.user_files import UnknownColumns
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_fingerprint, file_sha256, fingerprint
from parlai_empathy.scoring.reading import kinds
from parlai_empathy.scoring.reading.records import collection_records, first_object
from parlai_empathy.scoring.scheme import Scheme
from parlai_empathy.scoring.sources import Source

#: What messages call logs that are in memory.
_IN_MEMORY = "logs"


class LogScheme(Scheme):
    def read(self) -> Source:
        """Read the logs. Beside `--file`, the replies are instead another system's to its turns."""
        request, path = self.request, self.request.path
        logs = request.settings.get("file")
        are_own = not logs or (path and Path(logs).resolve() == path.resolve())
        if not are_own or (path and kinds.run_behind(path)):
            return super().read()
        unused = {
            "--references": request.references is not None,
            "--by-order": request.matching.by_order,
            "--first": request.matching.first,
            "--strip-markers": request.strip_markers,
        }
        if given := [flag for flag, is_given in unused.items() if is_given]:
            raise EmpathyError(f"{given[0]} is not for logged conversations")
        columns = {"context_column": request.columns.context, "reply_column": request.columns.reply}
        settings = {**request.settings, **columns, "id_column": request.columns.id}
        return _source(path, settings) if path else _source_in_memory(request.replies, settings)


def _task_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: settings[name] for name in kinds.logs_task().option_names({}) if settings.get(name)
    }


def _source_in_memory(logs: Any, settings: Mapping[str, Any]) -> Source:
    if isinstance(logs, Mapping) and all(map(kinds.is_chat, logs.values())):
        logs = [{"id": conv_id, "messages": chat} for conv_id, chat in logs.items()]
    rows = [
        {name: cell.tolist() if hasattr(cell, "tolist") else cell for name, cell in fields.items()}
        for _, fields in collection_records(logs, ["messages"], _IN_MEMORY)
    ]
    try:
        task = kinds.logs_task().of_rows(_IN_MEMORY, rows, **_task_settings(settings))
    except EmpathyError as error:
        error.args = (str(error).replace(f"{_IN_MEMORY}, line ", f"{_IN_MEMORY}, item "),)
        raise
    model = {"replies_hash": fingerprint([record.reply for record in task.logged()])}
    return _of_task(settings.get("reply_column") or _IN_MEMORY, task, model, [])


def _source(path: Path, settings: Mapping[str, Any]) -> Source:
    if kinds.holds_gold_replies(first_object(path)):
        raise EmpathyError(
            f"{path}: holds the world logs of an evaluation, with its gold replies; give its run, "
            "from --report-filename"
        )
    task = kinds.logs_task()("test", **{**_task_settings(settings), "file": str(path)})
    model = {"file": path.name, "file_hash": file_fingerprint(path)}
    if column := settings.get("reply_column"):
        model["system"] = column  # One table may hold several systems' replies.
    return _of_task(path.name.split(".")[0], task, model, [path])


def _of_task(name: str, task: Any, model: Mapping[str, Any], files: list[Path]) -> Source:
    records = list(task.logged())
    fields = {**task.split_signature(), "split_examples": len(records)}
    return Source(
        name,
        list(map(LoggedReply.of, records)),
        fields | {"coverage": f"{len(records)}/{len(records)}"},
        model,
        files=files,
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
    if run := kinds.run_behind(path):
        return run
    return _logs_as_run(path, file_sha256(path))


@functools.lru_cache(maxsize=8)
def _logs_as_run(path: Path, _content: str) -> Run:
    """A command asks for a file several times. It is read, and warned of, once."""
    try:
        source = _source(path, {})
    except UnknownColumns as error:
        raise EmpathyError(
            f"{path}: not a run, nor conversations in a known layout; to name a table's columns, "
            f"first run empathy score {path} -t {kinds.logs_task().name} --context-column NAME "
            "--reply-column NAME -rf RUN.json; to have messages answered, run empathy eval "
            f"-t {registry.FILE_TASK} --file {path}{error.advice}"
        ) from error
    signature = make_signature({**source.fields, "examples": len(source.examples)}, source.model)
    return Run(path, {}, signature, {}, held_replies=source.examples)
