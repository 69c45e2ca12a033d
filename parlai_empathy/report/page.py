"""Put the groups' tables, plots and replies into one file."""

import base64
import functools
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from parlai_empathy import __version__, progress
from parlai_empathy.core.display import SAMPLE_NOTE, Grid, cell_parts, scaled
from parlai_empathy.core.metric import Column
from parlai_empathy.core.runs import refuse_run_sources
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_text
from parlai_empathy.outputs import check_outputs
from parlai_empathy.report import plots
from parlai_empathy.report.formats import FORMATS, numeric_columns, prose_columns
from parlai_empathy.report.groups import Entry, Group, groups_of
from parlai_empathy.report.leads import summary
from parlai_empathy.report.leads.of_ratings import summary_of_ratings
from parlai_empathy.report.leads.of_runs import summary_of_runs
from parlai_empathy.report.profile.cards import cards_of
from parlai_empathy.report.profile.columns import SHOWS
from parlai_empathy.report.profile.tables import ProfileTables, profiles_of
from parlai_empathy.report.tables import Tables, tables_of
from parlai_empathy.report.verdict import Opening, listed
from parlai_empathy.report.viewer import viewer_data
from parlai_empathy.scoring import diagnostics
from parlai_empathy.scoring.comparing.named_runs import Runs, named_runs

_PAGE_SUFFIXES = (".html", ".htm")
#: Of a download's name, in characters.
_LONGEST_NAME = 120


@dataclass(frozen=True)
class _Section:
    group: Group
    tables: Tables
    main: Sequence[Grid]
    #: Folded away on the page.
    details: Sequence[Grid]
    #: Each version's profile, with its tables.
    profiles: Sequence[tuple[ProfileTables, Sequence[Grid]]]

    @property
    def grids(self) -> list[Grid]:
        return [*(grid for _, grids in self.profiles for grid in grids), *self.main, *self.details]


def write_report(
    run_paths: Runs,
    out: str | Path,
    *,
    data: str | Path | DataLocation | None = None,
    baseline: str | Path | None = None,
    metrics: Sequence[str] | None = None,
) -> None:
    """Write the page, or for `out` ending in .md, .tex or .csv its tables alone.

    `run_paths` are saved runs or results, in a list or in a dict by name.
    `data` is where the training text is, for the share of copies, and whatever a task needs for
    its pictures. Nothing is downloaded.
    The page opens with which system leads on what, and whether that is significant. With
    `baseline`, a run's name or file, it opens with the verdict on the other runs instead:
    on the keys in `metrics`, or else on those that a comparison tests.
    """
    out = Path(out)
    suffix = out.suffix.lower()
    if suffix not in (*_PAGE_SUFFIXES, *FORMATS):
        raise EmpathyError(f"{out}: a report's name ends in .html, {', '.join(FORMATS)}")
    if metrics and baseline is None:
        raise EmpathyError("--metrics chooses the verdict's measures; also give --baseline")
    run_paths = listed(run_paths)
    if not (runs := named_runs(run_paths, once=True)):
        raise EmpathyError("a report needs one or more runs")
    location = data if isinstance(data, DataLocation) else DataLocation.of(data)
    files = [path for given in runs if given.is_file for path in (given.run.path, given.run.logs)]
    check_outputs([out], files, location)
    refuse_run_sources([out], [given.run for given in runs])
    opening = None if baseline is None else Opening(run_paths, runs, str(baseline), metrics)
    groups = progress.track(groups_of(runs), "Making the tables", unit="groups of runs")
    sections = [_section(group, location) for group in groups]
    sections.sort(key=lambda section: not section.profiles)
    leads = [lead for section in sections for lead in _leads(section, opening)]
    if suffix in FORMATS:
        grids = [opening.whole_grid] if opening else []
        grids += [_titled(grid, section.group) for section in sections for grid in section.grids]
        # Last, so that the first table stays the one that scripts read.
        grids += [lead.whole_grid for lead in leads if lead.standings]
        text = ("\r\n" if suffix == ".csv" else "\n").join(map(FORMATS[suffix], grids))
    else:
        with progress.step("Drawing the page"):
            text = _page(sections, opening, leads, replace(location, may_download=False))
    write_text(out, text)


def _section(group: Group, location: DataLocation) -> _Section:
    has_prose = any(entry.answers and entry.answers.is_prose for entry in group.entries)
    signature = group.entries[0].signature
    training = diagnostics.training_keys(signature, location) if has_prose else None
    tables = tables_of(group, training)
    main = [*tables.leaderboards(), *tables.flagged(), *tables.own_tables(), *tables.diagnostics()]
    details = [
        *tables.differences(),
        *(grid for by in diagnostics.GROUPINGS for grid, _ in tables.by_group(by)),
        *tables.commonest(),
        tables.signatures(),
    ]
    own_titles = {grid.title for grid in main}
    profiles = [
        # A task may give one of the profile's tables in its own way.
        (profile, _marked([g for g in profile.grids() if g.title not in own_titles], group))
        for profile in profiles_of(group, tables.unit)
    ]
    main, details = _marked(main, group), _marked(details, group, "sample data")
    return _Section(group, tables, main, details, profiles)


def _leads(section: _Section, opening: Opening | None) -> list[summary.Summary]:
    """A verdict has its own correction, so what it covers is not decided a second time."""
    group = section.group
    summaries = [
        summary_of_ratings(entry, group)
        for entry in group.entries
        if not (opening and "judged_task" in entry.signature)
    ]
    if not opening:
        profiles = [profile for profile, _ in section.profiles]
        summaries.insert(0, summary_of_runs(group, section.tables, profiles))
    return [lead for lead in summaries if lead]


def _marked(grids: list[Grid], group: Group, mark: str = SAMPLE_NOTE) -> list[Grid]:
    if not group.is_sample:
        return grids
    return [replace(grid, title=f"{grid.title} ({mark})") for grid in grids]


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


def _data_uri(text: str, media_type: str) -> str:
    content = text.encode(errors="replace")  # JSON can hold half a surrogate pair; UTF-8 cannot.
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _downloads(grid: Grid) -> Iterator[tuple[str, str, str]]:
    for (suffix, render), name in zip(FORMATS.items(), ("Markdown", "LaTeX", "CSV"), strict=True):
        text = render(grid)
        yield name, _file_stem(grid.title) + suffix, _data_uri(text, "text/plain;charset=utf-8")


def _file_stem(title: str) -> str:
    """Name a file for a title. A long one keeps both ends: the data, and the kind of table."""
    stem = "-".join(re.findall(r"\w+", title.replace(SAMPLE_NOTE, "sample data").lower()))
    half = _LONGEST_NAME // 2
    return stem if len(stem) <= _LONGEST_NAME else f"{stem[:half]}--{stem[-half:]}"


def _page(
    sections: Sequence[_Section],
    opening: Opening | None,
    leads: Sequence[summary.Summary],
    location: DataLocation,
) -> str:
    files = resources.files(__package__)
    script = (files / "static/report.js").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files / "templates" / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        sections=sections,
        opening=opening,
        leads=leads,
        leads_title=summary.TITLE,
        leads_method=summary.METHOD,
        version=__version__,
        style=(files / "static/report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        cell_parts=cell_parts,
        numeric_columns=numeric_columns,
        downloads=_downloads,
        plots=_plots,
        viewer_data=functools.partial(viewer_data, location=location),
        cards_of=cards_of,
        shows=SHOWS,
        sample_note=SAMPLE_NOTE,
        titled=_titled,
        prose_columns=prose_columns,
        data_uri=_data_uri,
    )
