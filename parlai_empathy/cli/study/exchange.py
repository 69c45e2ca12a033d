"""The actions that write a study to files, and read answers from files."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.study.options import Flags, needed, open_study, open_to_write, port_of, say
from parlai_empathy.core.options import SWITCH
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError

if TYPE_CHECKING:
    from parlai_empathy.ratings.study.store import Study

_EXCHANGE = ("mturk", "acute_eval", "turn_annotations_static", "model_chat")
FLAGS: Flags = {
    "format": (
        "export import",
        "What to write (default: csv), or what to read.",
        {"choices": ("csv", "ed", "sheets", *_EXCHANGE)},
    ),
    "out": ("export", "The folder to write to.", {"metavar": "DIR"}),
    "input": ("import", "The results file or folder.", {"metavar": "PATH"}),
    "raters": (
        "export",
        "For --format sheets: the raters, who get a workbook each.",
        {"nargs": "+", "metavar": "NAME"},
    ),
    "divide": (
        "export",
        "For --format sheets: give each item only to the study's --raters-per-item, not to all.",
        SWITCH,
    ),
    "replace": (
        "import",
        "For --format sheets: let a sheet's answers replace the rater's stored ones.",
        SWITCH,
    ),
}


def export(opt: Options) -> None:
    from parlai_empathy.ratings.study import csv_tables
    from parlai_empathy.ratings.study.conversation_export import export_conversations
    from parlai_empathy.ratings.study.crowds import crowdsourcing_export, mturk_website

    writers: dict[str, Callable[[Study, Path], list[str]]] = {
        "csv": csv_tables.export_tables,
        "ed": export_conversations,
        "mturk": mturk_website.export_batch,
        "acute_eval": crowdsourcing_export.export_acute_eval,
        "turn_annotations_static": crowdsourcing_export.export_turn_annotations,
        "model_chat": partial(crowdsourcing_export.export_model_chat, port=port_of(opt)),
        "sheets": partial(_export_sheets, opt),
    }
    _check_format_flags(opt)
    folder = Path(needed(opt, "out"))
    with open_study(opt) as study, study.transaction(writes=False):
        say(*writers[opt["format"] or "csv"](study, folder))


def _check_format_flags(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds.closure import warn_of_closure

    for name in ("raters", "divide", "replace"):
        if opt.get(name) is not None and opt["format"] != "sheets":
            raise EmpathyError(f"{flag_of(name)}: is for --format sheets")
    if opt["format"] == "mturk":
        warn_of_closure()


def _export_sheets(opt: Options, study: "Study", folder: Path) -> list[str]:
    from parlai_empathy.ratings.study.sheets.writing import export_sheets

    return export_sheets(study, folder, needed(opt, "raters"), bool(opt["divide"]))


def _import_sheets(opt: Options) -> None:
    from parlai_empathy.ratings.study.sheets.reading import read_sheet, sheet_files
    from parlai_empathy.ratings.study.sheets.storing import store_sheets

    with open_to_write(opt) as study:
        sheets = [read_sheet(study, path) for path in sheet_files(Path(needed(opt, "input")))]
        say(*store_sheets(study, sheets, bool(opt["replace"])))


def import_results(opt: Options) -> None:
    from parlai_empathy.ratings.study.crowds import crowdsourcing_import, mturk_website
    from parlai_empathy.ratings.study.crowds.imports import Submission, store_submissions

    readers: dict[str, Callable[[Study, Path], Iterable[Submission]]] = {
        "mturk": partial(mturk_website.read_results, is_sandbox=not opt["live"]),
        "acute_eval": crowdsourcing_import.read_acute_eval,
        "turn_annotations_static": crowdsourcing_import.read_turn_annotations,
        "model_chat": crowdsourcing_import.read_model_chat,
    }
    _check_format_flags(opt)
    if (name := needed(opt, "format")) == "sheets" and opt["live"] is None:
        return _import_sheets(opt)
    if name not in (*readers, "sheets"):
        raise EmpathyError(f"--format {name}: import takes sheets, {', '.join(readers)}")
    if name != "mturk" and opt["live"] is not None:
        raise EmpathyError(
            f"--live: is for --format mturk; {name}'s results say where they are from"
        )
    if name == "mturk" and opt["live"] is None:
        raise EmpathyError(
            "a results file does not say where it is from: add --live, or for the sandbox "
            "--live false"
        )
    with open_to_write(opt) as study:
        print(store_submissions(study, readers[name](study, Path(needed(opt, "input")))))


ACTIONS: dict[str, Callable[[Options], None]] = {"export": export, "import": import_results}
