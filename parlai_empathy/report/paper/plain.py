"""A paper's table for a terminal, in Markdown and in CSV, and its methods paragraph in Markdown."""

from collections.abc import Callable, Iterator

from parlai_empathy.corpora.files.spreadsheets import csv_text
from parlai_empathy.report.formats import markdown_cell, one_line
from parlai_empathy.report.paper.table import PUBLISHED, Cell, Citation, PaperTable, Prose, Row


def _cell(table: PaperTable, cell: Cell | None) -> str:
    if cell is None:
        return "\N{EN DASH}"
    value = table.number(cell.value)
    text = (f"**{value}**" if cell.is_best else value) + cell.mark
    if cell.deviation is not None:
        return f"{text} ± {table.number(cell.deviation)}"
    return f"{text} [{', '.join(map(table.number, cell.interval))}]" if cell.interval else text


def to_markdown(table: PaperTable) -> str:
    return _laid_out(table, markdown_cell)


def to_text(table: PaperTable) -> str:
    """Markdown's layout, with the names as they were typed."""
    return _laid_out(table, one_line)


def _laid_out(table: PaperTable, escape: Callable[[str], str]) -> str:
    def texts(row: Row) -> list[str]:
        return [*map(escape, row.labels), *(_cell(table, cell) for cell in row.cells)]

    head = [*table.corner, *(heading.with_arrow for heading in table.headings)]
    rule = ["---"] * len(table.corner) + ["---:"] * len(table.headings)
    rows = [list(map(escape, head)), rule, *map(texts, table.rows)]
    if table.published:
        rows += [[f"*{PUBLISHED}*", *[""] * (len(head) - 1)], *map(texts, table.published)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    parts = [escape(table.caption), lines, escape(" ".join(table.notes))]
    return "\n\n".join(filter(None, parts)) + "\n"


def prose_to_markdown(prose: Prose) -> str:
    """Cite as pandoc does."""
    parts = [
        f" [{'; '.join(f'@{key}' for key in part.keys)}]"
        if isinstance(part, Citation)
        else " " * part.startswith(" ") + markdown_cell(part) + " " * part.endswith(" ")
        for part in prose
    ]
    return " ".join("".join(parts).split()) + "\n"


#: What follows a figure in a CSV, each in a column of its own where any row has it.
_DETAILS: dict[str, Callable[[Cell], float | None]] = {
    "SD": lambda cell: cell.deviation,
    "low": lambda cell: cell.interval and cell.interval[0],
    "high": lambda cell: cell.interval and cell.interval[1],
    "p (Holm)": lambda cell: cell.p_corrected,
}


def to_csv(table: PaperTable) -> str:
    """One header, and figures at full precision. The first row also has the caption and notes."""
    rows = [*table.rows, *table.published]
    columns: list[tuple[str, list[object]]] = [
        (text, [row.labels[place] for row in rows]) for place, text in enumerate(table.corner)
    ]
    sources = ["measured"] * len(table.rows) + ["published"] * len(table.published)
    columns.append(("Source", [*sources]))
    for place, heading in enumerate(table.headings):
        columns += _figure_columns(heading.text, [row.cells[place] for row in rows])
    columns.append(("Notes", [" ".join([table.caption, *table.notes]), *[None] * (len(rows) - 1)]))
    names, values = zip(*columns, strict=True)
    # Without the byte order mark, Excel reads UTF-8 in the local code page.
    return "\ufeff" + csv_text(names, zip(*values, strict=True))


def _figure_columns(text: str, cells: list[Cell | None]) -> Iterator[tuple[str, list[object]]]:
    yield text, [cell and cell.value for cell in cells]
    for name, detail in _DETAILS.items():
        values: list[object] = [cell and detail(cell) for cell in cells]
        if any(value is not None for value in values):
            yield f"{text} {name}", values
