"""Put the groups' tables, plots and replies into one file."""

import base64
import hashlib
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from parlai_empathy import __version__
from parlai_empathy.core.display import SAMPLE_NOTE, Grid, cell_parts
from parlai_empathy.core.runs import load_run, refuse_run_sources
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_text
from parlai_empathy.outputs import check_outputs
from parlai_empathy.report import plots
from parlai_empathy.report.formats import FORMATS, numeric_columns
from parlai_empathy.report.groups import Entry, Group, load_groups
from parlai_empathy.report.tables import HEADINGS, QUALITY_KEYS, GroupTables, shown
from parlai_empathy.scoring import diagnostics
from parlai_empathy.tasks.robot.stages import KIND as ROBOT
from parlai_empathy.tasks.robot.tables import RobotTables

_PAGE_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True)
class _Section:
    group: Group
    tables: GroupTables
    main: Sequence[Grid]
    #: Folded away on the page.
    details: Sequence[Grid]


def write_report(
    run_paths: Sequence[Path], out: Path, *, data: str | Path | DataLocation | None = None
) -> None:
    """Write the page, or for `out` ending in .md, .tex or .csv its tables alone.

    `data` is where the training text is, for the share of copies. Nothing is downloaded.
    """
    out = Path(out)
    suffix = out.suffix.lower()
    if suffix not in (*_PAGE_SUFFIXES, *FORMATS):
        raise EmpathyError(f"{out}: a report's name ends in .html, {', '.join(FORMATS)}")
    if not run_paths:
        raise EmpathyError("a report needs one or more runs")
    location = data if isinstance(data, DataLocation) else DataLocation.of(data)
    paths = [Path(path) for path in run_paths]
    runs = [load_run(path) for path in paths]
    check_outputs([out], [*paths, *(run.logs for run in runs)], location)
    refuse_run_sources([out], runs)
    sections = []
    for group in load_groups(paths):
        has_replies = any(entry.answers and entry.answers.has_replies for entry in group.entries)
        signature = group.entries[0].signature
        training = diagnostics.training_keys(signature, location) if has_replies else None
        sections.append(_section(group, training))
    if suffix in FORMATS:
        grids = [_titled(grid, s.group) for s in sections for grid in (*s.main, *s.details)]
        text = ("\r\n" if suffix == ".csv" else "\n").join(map(FORMATS[suffix], grids))
    else:
        text = _page(sections)
    # JSON can hold half a surrogate pair, and UTF-8 cannot.
    write_text(out, _utf8(text).decode())


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _section(group: Group, training: Set[str] | None) -> _Section:
    is_robot = group.entries[0].signature.get("kind") == ROBOT
    tables = RobotTables(group) if is_robot else GroupTables(group, training)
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
        yield from _cost_plot(tables.entries, cost)
    for entry in tables.entries:
        if entry.answers and entry.answers.is_labels:
            yield plots.confusion(entry.answers)


def _cost_plot(entries: Sequence[Entry], cost: str) -> Iterator[plots.Plot]:
    def spent(entry: Entry) -> Any:
        if cost == "Parameters":
            return (entry.signature.get("model") or {}).get("parameters")
        return entry.run.seconds

    def points(key: str) -> list[Any]:
        return [
            (e.name, spent(e), shown(key, e.figures[key]))
            for e in entries
            if isinstance(spent(e), int | float) and key in e.figures and e.is_comparable(key)
            # Neither figures nor seconds compare across different examples.
            if e.signature.get("examples") == max(x.signature.get("examples", 0) for x in entries)
        ]

    is_labels = entries[0].signature.get("kind") == "labels"
    key = max(QUALITY_KEYS[2:] if is_labels else QUALITY_KEYS[:2], key=lambda k: len(points(k)))
    if points(key):
        yield plots.against_cost(points(key), HEADINGS[key], cost)


def _replies(section: _Section) -> dict[str, Any] | None:
    systems = [
        entry.answers
        for entry in section.tables.entries
        if entry.answers and (entry.answers.has_replies or entry.answers.is_labels)
    ]
    examples = {key: e for system in reversed(systems) for key, e in system.examples.items()}
    if not examples:
        return None
    rows = [
        {
            "id": f"{example.conv_id}#{example.turn}",
            "emotion": example.emotion,
            "context": [text for text in example.context if text],
            "references": example.references,
            "replies": [
                (s.examples[key].reply or "") if key in s.examples else None for s in systems
            ],
        }
        for key, example in sorted(examples.items())
    ]
    return {"runs": [system.name for system in systems], "rows": rows}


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
