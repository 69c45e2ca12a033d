"""Tables as Markdown, LaTeX and CSV. Whatever a cell holds stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from tabulate import DataRow, TableFormat, tabulate

from parlai_empathy.core.display import Cell, Grid, cell_parts, cell_text
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.corpora.files.spreadsheets import OTHER_SEPARATORS, escape_cell
from parlai_empathy.errors import printable

_MARKDOWN = {ord(mark): f"\\{mark}" for mark in "\\`*_[]|$~#"} | {
    ord("&"): "&amp;",
    ord("<"): "&lt;",
    ord(">"): "&gt;",
}
_LATEX = {ord(mark): f"\\{mark}" for mark in "&%$#_{}"} | {
    ord("\\"): r"\textbackslash{}",
    ord("~"): r"\textasciitilde{}",
    ord("^"): r"\textasciicircum{}",
    ord("<"): r"\textless{}",
    ord(">"): r"\textgreater{}",
    ord("|"): r"\textbar{}",
    # At the start of a row these would be read as arguments of the line break before it.
    ord("["): "{[}",
    ord("*"): "{*}",
}
#: Opens a box that scales a LaTeX table down to the line, and never up.
SHRINK_TO_FIT = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_LONGEST_LINE = 60
_CONTROL = re.compile(r"[\s\x00-\x1f\x7f]+")


def one_line(text: str) -> str:
    return printable(_CONTROL.sub(" ", text).strip())


def _lines(rows: Sequence[Sequence[str]], marks: DataRow, align: str | None) -> list[str]:
    """Lay out cells that are already escaped. `marks` go before, between and after them."""
    rows_only = TableFormat(None, None, None, None, None, marks, padding=0, with_header_hide=None)
    return tabulate(rows, tablefmt=rows_only, stralign=align, disable_numparse=True).split("\n")


def markdown_cell(cell: Cell) -> str:
    return one_line(cell).translate(_MARKDOWN) if isinstance(cell, str) else cell_text(cell)


def to_markdown(grid: Grid) -> str:
    head, *body = (list(map(markdown_cell, row)) for row in (grid.columns, *grid.rows))
    rule = ["---"] * len(head)
    # Not padded, so that a changed figure changes one line of a file under version control.
    table = "\n".join(_lines([head, rule, *body], DataRow("| ", " | ", " |"), align=None))
    parts = [f"### {markdown_cell(grid.title)}", table, markdown_cell(grid.note)]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return one_line(cell).translate(_LATEX)
    value, interval = (part.replace("-", "$-$") for part in cell_parts(cell))
    return f"{value} {{\\scriptsize {interval}}}" if interval else value


def to_latex(grid: Grid) -> str:
    cells = [list(map(latex_cell, row)) for row in (grid.columns, *grid.rows)]
    head, *body = _lines(cells, DataRow("", " & ", r" \\"), align="left")
    prose = prose_columns(grid)
    paragraph = rf"p{{{max(0.7 / max(1, sum(prose)), 0.3):.2g}\linewidth}}"
    alignment = "".join(
        "r" if is_numeric else paragraph if prose[n] else "l"
        for n, is_numeric in enumerate(numeric_columns(grid))
    )
    caption = latex_cell(f"{grid.title}. {grid.note}")
    return "\n".join(
        [
            r"\begin{table}\centering\small % Needs \usepackage{graphicx}.",
            rf"\caption{{{caption}}}",
            SHRINK_TO_FIT,
            rf"\begin{{tabular}}{{{alignment}}}\hline",
            rf"{head} \hline",
            *body,
            r"\hline\end{tabular}}",
            "\\end{table}\n",
        ]
    )


def prose_columns(grid: Grid) -> list[bool]:
    columns = range(len(grid.columns))
    return [any(len(cell_text(row[n])) > _LONGEST_LINE for row in grid.rows) for n in columns]


def numeric_columns(grid: Grid) -> list[bool]:
    columns = range(len(grid.columns))
    return [any(not isinstance(row[n], str | None) for row in grid.rows) for n in columns]


def _csv_line(row: Sequence[Cell]) -> str:
    cells = [escape_cell(cell) if isinstance(cell, str) else cell for cell in row]
    # LibreOffice splits on commas, semicolons and tabs alike, unless they are in quote marks.
    has_separator = any(mark in str(cell) for cell in cells for mark in OTHER_SEPARATORS)
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC if has_separator else csv.QUOTE_MINIMAL)
    writer.writerow(cells)
    return line.getvalue()


def to_csv(grid: Grid) -> str:
    """Figures at full precision, with an interval's ends in columns of their own."""
    has_interval = [
        any(isinstance(cell := row[n], Estimate) and cell.low is not None for row in grid.rows)
        for n in range(len(grid.columns))
    ]

    def spread(row: Sequence[Cell], ends: Callable[[Cell], list[Cell]]) -> list[Cell]:
        cells: list[Cell] = []
        for cell, is_wide in zip(row, has_interval, strict=True):
            cells.append(cell.value if isinstance(cell, Estimate) else cell)
            if is_wide:
                cells += ends(cell)
        return cells

    rows: list[Sequence[Cell]] = [
        [grid.title],
        spread(grid.columns, lambda name: [f"{name} low", f"{name} high"]),
        *(spread(row, _ends) for row in grid.rows),
        *([[grid.note]] if grid.note else []),
    ]
    return "".join(map(_csv_line, rows))


def _ends(cell: Cell) -> list[Cell]:
    return [cell.low, cell.high] if isinstance(cell, Estimate) else [None, None]


#: By file suffix.
FORMATS = {".md": to_markdown, ".tex": to_latex, ".csv": to_csv}
