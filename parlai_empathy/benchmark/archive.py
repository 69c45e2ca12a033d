"""Keep a study as two files: signatures.json, and the results.md that is made from it.

A study's rows are run on different days and machines, so each call adds to what is there.
docs/benchmark.md has the format.
"""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from parlai_empathy.benchmark.entries import Entry
from parlai_empathy.benchmark.locks import folder_lock
from parlai_empathy.benchmark.tables import entry_tables
from parlai_empathy.core.display import Grid
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint, write_text
from parlai_empathy.report.formats import markdown_cell, to_markdown

ARCHIVE_FORMAT = 1
SIGNATURES, TABLES = "signatures.json", "results.md"

_OPENING = (
    f"# Results\n\nMade from [{SIGNATURES}]({SIGNATURES}), so an edit here will be lost. "
    "A range beside a figure is its 95% interval.\n"
)


@dataclass(frozen=True)
class Section:
    """All that came from one source: a recipe at one budget, a command or a script."""

    rows: Sequence[Entry] = ()
    #: Lines of Markdown that a script wrote. They are shown in place of the rows' tables.
    text: Sequence[str] = ()


def merge_rows(
    folder: Path, source: str, rows: Sequence[Entry], order: Sequence[str] = ()
) -> list[str]:
    """Add rows to the section `source`, in place of any of the same name. All others stay.

    Rows that `order` names come first, in that order. Returns the names of those that were
    replaced by other figures or another signature.
    """
    for name, count in Counter(row.name for row in rows).items():
        if count > 1:
            raise EmpathyError(f"two rows are named {name!r}; rename one of their files")
    with folder_lock(folder):
        sections = read_archive(folder)
        before = sections.get(source, Section())
        if before.text:
            raise EmpathyError(
                f"{folder / SIGNATURES}: a script writes the section {source!r}; name another"
            )
        by_name = {row.name: row for row in before.rows}
        changed = [row.name for row in rows if _differs(by_name.get(row.name, row), row)]
        by_name |= {row.name: row for row in rows}
        names = dict.fromkeys([*(name for name in order if name in by_name), *by_name])
        _write(folder, sections | {source: Section([by_name[name] for name in names])})
    return changed


def replace_section(folder: Path, source: str, markdown: str, rows: Sequence[Entry] = ()) -> None:
    """Keep a script's own tables as the section `source`, with the runs that are behind them."""
    with folder_lock(folder):
        section = Section(rows, markdown.strip().split("\n"))
        _write(folder, read_archive(folder) | {source: section})


def read_archive(folder: Path) -> dict[str, Section]:
    """Give the folder's sections by their source; none if it has no results yet."""
    path = folder / SIGNATURES
    if not os.path.exists(path):
        if os.path.exists(folder / TABLES):
            raise EmpathyError(
                f"{folder / TABLES}: has no {SIGNATURES} beside it, so its rows would be lost; "
                "name another folder"
            )
        return {}
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != ARCHIVE_FORMAT:
        raise EmpathyError(f"{path}: an unknown format; upgrade parlai_empathy")
    try:
        sections = {
            source: Section([Entry(**row) for row in saved.get("rows", ())], saved.get("text", ()))
            for source, saved in content["sections"].items()
        }
        results_page(sections)  # Better to fail now than after hours of training.
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise EmpathyError(f"{path}: a section or a row is damaged ({error})") from error
    return sections


def results_page(sections: Mapping[str, Section]) -> str:
    parts = [_OPENING]
    for source, section in sections.items():
        parts.append(f"## {markdown_cell(source)}\n")
        if section.text:
            parts.append("\n".join(section.text) + "\n")
            continue
        tables = [vars(table) for table in entry_tables(section.rows, is_kept=True)]
        for row in section.rows:
            tables += [{**own, "title": f"{row.name}: {own['title']}"} for own in row.tables]
        parts += [to_markdown(Grid(**table)) for table in tables]
    return "\n".join(parts)


def _differs(old: Entry, new: Entry) -> bool:
    return fingerprint([old.report, old.signature]) != fingerprint([new.report, new.signature])


def _write(folder: Path, sections: Mapping[str, Section]) -> None:
    page = results_page(sections)
    body = ",\n".join(
        f"{json.dumps(source)}: {_section_json(section)}" for source, section in sections.items()
    )
    write_text(folder / SIGNATURES, f'{{"format": {ARCHIVE_FORMAT}, "sections": {{\n{body}\n}}}}\n')
    write_text(folder / TABLES, page)


def _section_json(section: Section) -> str:
    """Give each row a line, so that a new result changes one line under version control."""
    rows = [
        {key: value for key, value in asdict(row).items() if value not in (None, (), [], {})}
        | {"signature": row.signature}
        for row in section.rows
    ]
    lists = [
        f'"{key}": [\n' + ",\n".join(f"  {json.dumps(item)}" for item in items) + "\n]"
        for key, items in (("rows", rows), ("text", section.text))
        if items
    ]
    return "{" + ", ".join(lists) + "}"
