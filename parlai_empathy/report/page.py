"""Put the groups' tables, plots and replies into one file."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from parlai_empathy import __version__, progress
from parlai_empathy.core.display import SAMPLE_NOTE, Grid, cell_parts, scaled
from parlai_empathy.core.metric import Column
from parlai_empathy.core.runs import LoggedReply, refuse_run_sources
from parlai_empathy.core.samples import ASSISTANT
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_text
from parlai_empathy.outputs import check_outputs
from parlai_empathy.report import plots
from parlai_empathy.report.formats import FORMATS, numeric_columns
from parlai_empathy.report.groups import Entry, Group, groups_of
from parlai_empathy.report.tables import Tables, tables_of
from parlai_empathy.scoring import diagnostics
from parlai_empathy.scoring.comparing.named_runs import Runs, named_runs

_PAGE_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class _Section:
    group: Group
    tables: Tables
    main: Sequence[Grid]
    #: Folded away on the page.
    details: Sequence[Grid]


def write_report(
    run_paths: Runs, out: str | Path, *, data: str | Path | DataLocation | None = None
) -> None:
    """Write the page, or for `out` ending in .md, .tex or .csv its tables alone.

    `run_paths` are saved runs or results, in a list or in a dict by name.
    `data` is where the training text is, for the share of copies. Nothing is downloaded.
    """
    out = Path(out)
    suffix = out.suffix.lower()
    if suffix not in (*_PAGE_SUFFIXES, *FORMATS):
        raise EmpathyError(f"{out}: a report's name ends in .html, {', '.join(FORMATS)}")
    if not (runs := named_runs(run_paths, once=True)):
        raise EmpathyError("a report needs one or more runs")
    location = data if isinstance(data, DataLocation) else DataLocation.of(data)
    files = [path for given in runs if given.is_file for path in (given.run.path, given.run.logs)]
    check_outputs([out], files, location)
    refuse_run_sources([out], [given.run for given in runs])
    groups = progress.track(groups_of(runs), "Making the tables", unit="groups of runs")
    sections = [_section(group, location) for group in groups]
    if suffix in FORMATS:
        grids = [_titled(grid, s.group) for s in sections for grid in (*s.main, *s.details)]
        text = ("\r\n" if suffix == ".csv" else "\n").join(map(FORMATS[suffix], grids))
    else:
        with progress.step("Drawing the page"):
            text = _page(sections)
    # JSON can hold half a surrogate pair, and UTF-8 cannot.
    write_text(out, _utf8(text).decode())


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _section(group: Group, location: DataLocation) -> _Section:
    has_prose = any(entry.answers and entry.answers.is_prose for entry in group.entries)
    signature = group.entries[0].signature
    training = diagnostics.training_keys(signature, location) if has_prose else None
    tables = tables_of(group, training)
    main = [*tables.leaderboards(), *tables.own_tables(), *tables.diagnostics()]
    details = [
        *tables.differences(),
        *(grid for by in diagnostics.GROUPINGS for grid, _ in tables.by_group(by)),
        *tables.commonest(),
        tables.signatures(),
    ]
    if group.is_sample:
        main = [replace(grid, title=f"{grid.title} ({SAMPLE_NOTE})") for grid in main]
        details = [replace(grid, title=f"{grid.title} (sample data)") for grid in details]
    return _Section(group, tables, main, details)


def _titled(grid: Grid, group: Group) -> Grid:
    """Away from the page, a table must say what it was measured on."""
    return replace(grid, title=f"{group.title}: {grid.title}")


def _plots(section: _Section) -> Iterator[plots.Plot]:
    tables = section.tables
    for grid, metric in tables.by_group("emotion"):
        yield plots.by_emotion(grid, metric)
    for cost in ("Parameters", "Seconds to evaluate"):
        yield from _cost_plot(tables, cost)
    for entry in tables.entries:
        if entry.answers and entry.answers.is_labels:
            yield plots.confusion(entry.answers)


def _cost_plot(tables: Tables, cost: str) -> Iterator[plots.Plot]:
    """Plot the ranking column that most runs have against what those runs spent."""
    # Neither figures nor seconds compare across different examples.
    most = max(entry.signature.get("examples", 0) for entry in tables.entries)
    entries = [entry for entry in tables.entries if entry.signature.get("examples") == most]

    def spent(entry: Entry) -> Any:
        if cost == "Parameters":
            return (entry.signature.get("model") or {}).get("parameters")
        return entry.run.seconds

    def points(column: Column) -> list[Any]:
        return [
            (entry.name, spent(entry), scaled(entry.figures[column.key], column.scale))
            for entry in entries
            if isinstance(spent(entry), int | float)
            if column.key in entry.figures and entry.is_comparable(column.key)
        ]

    column = max(tables.ranking_columns, key=lambda column: len(points(column)), default=None)
    if column and points(column):
        yield plots.against_cost(points(column), column.heading, cost)


def _replies(section: _Section) -> dict[str, Any] | None:
    """The data of the page's viewer: each example, with each run's answer."""
    systems = [
        entry.answers
        for entry in section.tables.entries
        if entry.answers and (entry.answers.has_replies or entry.answers.is_labels)
    ]
    # An example is shown as the first run has it, unless only a later one knows its speakers.
    candidates = [pair for system in reversed(systems) for pair in system.examples.items()]
    examples = dict(sorted(candidates, key=lambda pair: bool(pair[1].speakers)))
    if not examples:
        return None
    is_dialogue = any(system.is_prose for system in systems)
    rows = [
        {
            "id": f"{example.conv_id}#{example.turn}",
            "emotion": example.emotion,
            "context": [text for text in example.context if text],
            "speakers": _speakers(example) if is_dialogue else [],
            "references": example.references,
            "replies": [
                (s.examples[key].reply or "") if key in s.examples else None for s in systems
            ],
        }
        for key, example in sorted(examples.items())
    ]
    return {"runs": [system.name for system in systems], "rows": rows}


def _speakers(example: LoggedReply) -> list[str]:
    """Who said each line that is not blank. Empty where the logs do not say."""
    lines = zip(example.speakers, example.context, strict=False)
    return ["Listener" if role == ASSISTANT else "Speaker" for role, text in lines if text]


def _data_uri(text: str, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(_utf8(text)).decode()}"


def _downloads(grid: Grid, group: Group) -> Iterator[tuple[str, str, str]]:
    for (suffix, render), name in zip(FORMATS.items(), ("Markdown", "LaTeX", "CSV"), strict=True):
        text = render(_titled(grid, group))
        yield name, f"table{suffix}", _data_uri(text, "text/plain;charset=utf-8")


def _page(sections: Sequence[_Section]) -> str:
    files = resources.files(__package__)
    script = (files / "static/report.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string((files / "templates/report.html").read_text("utf-8"))
    return template.render(
        sections=sections,
        version=__version__,
        style=(files / "static/report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        cell_parts=cell_parts,
        numeric_columns=numeric_columns,
        downloads=_downloads,
        plots=_plots,
        replies=_replies,
        data_uri=_data_uri,
    )
