"""A paper's table and its methods paragraph in LaTeX. Whatever a name holds stays text."""

import re
from collections.abc import Iterator, Sequence

from parlai_empathy.errors import EmpathyError
from parlai_empathy.report.formats import SHRINK_TO_FIT, latex_cell
from parlai_empathy.report.paper.table import (
    HIGHER,
    LOWER,
    PUBLISHED,
    Cell,
    Citation,
    PaperTable,
    Prose,
    Row,
)

_SIGNS = {
    ord(HIGHER): r"$^\dagger$",
    ord(LOWER): r"$^\ddagger$",
    ord("↑"): r"$\uparrow$",
    ord("↓"): r"$\downarrow$",
    ord("±"): r"$\pm$",
    # With the mark before it, this would print as a Spanish opening mark.
    ord("`"): r"\textasciigrave{}",
}
#: Any character but these may need a package or a font encoding that we cannot assume.
_UNKNOWN_TO_PDFLATEX = re.compile(
    "[^\x00-\x7fÀ-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿĆćČčĞğŁłŃńŒœŘřŚśŞşŠšŹ-ž\u2013\u2014\u2018\u2019\u201c\u201d…]"
)


def check_label(label: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9:._/-]+", label):
        raise EmpathyError(f"--label {label}: use only letters, digits and : . _ / -")


def unprintable(source: str) -> str:
    """Give the characters that plain pdflatex may refuse."""
    return "".join(dict.fromkeys(_UNKNOWN_TO_PDFLATEX.findall(source)))


def _text(text: str) -> str:
    escaped = latex_cell(text).translate(_SIGNS)
    # Two hyphens would be joined into a dash, and both quote marks would be closing ones.
    return re.sub(r'"([^"]*)"', r"``\1''", re.sub("-(?=-)", "-{}", escaped))


def _number(table: PaperTable, value: float) -> str:
    return table.number(value).replace("-", "$-$")


def _cell(table: PaperTable, cell: Cell | None, has_spreads: bool) -> str:
    """The figure ends its column, so decimal points line up whatever follows it."""
    if cell is None:
        return "-- &" if has_spreads else "--"
    value, mark = _number(table, cell.value), cell.mark.translate(_SIGNS)
    if cell.is_best:
        value = rf"\textbf{{{value}}}"
    if mark:
        value += rf"\rlap{{{mark}}}"
    if not has_spreads:
        return value
    spread = ""
    if cell.deviation is not None:
        spread = rf"$\pm${_number(table, cell.deviation)}"
    elif cell.interval:
        spread = f"[{', '.join(_number(table, end) for end in cell.interval)}]"
    return f"{value} &" + (rf" \hspace{{0.6em}}{{\scriptsize {spread}}}" if spread else "")


def _lines(table: PaperTable, rows: Sequence[Row], spreads: Sequence[bool]) -> Iterator[str]:
    before = None
    for row in rows:
        labels = list(map(_text, row.labels))
        if len(labels) > 1 and before == labels[0]:
            labels[0] = ""
        else:
            if len(labels) > 1 and before:
                yield r"\addlinespace"
            before = labels[0]
        cells = (_cell(table, *pair) for pair in zip(row.cells, spreads, strict=True))
        yield " & ".join([*labels, *cells]) + r" \\"


def to_latex(table: PaperTable, label: str, is_wide: bool = False) -> str:
    """Write the table with booktabs. One that `is_wide` spans both columns of a paper."""
    spreads = [
        any(cell and (cell.interval or cell.deviation is not None) for cell in column)
        for column in zip(*(row.cells for row in table.rows), strict=True)
    ]
    alignment = "l" * len(table.corner) + "".join("r@{}l" if wide else "r" for wide in spreads)
    headings = [
        rf"\multicolumn{{2}}{{c}}{{{text}}}" if wide else text
        for text, wide in zip((_text(h.with_arrow) for h in table.headings), spreads, strict=True)
    ]
    body = list(_lines(table, table.rows, spreads))
    if table.published:
        width = len(table.corner) + len(spreads) + sum(spreads)
        body += [r"\midrule", rf"\multicolumn{{{width}}}{{l}}{{\emph{{{PUBLISHED}}}}} \\"]
        body += _lines(table, table.published, spreads)
    notes = _text(" ".join(table.notes))
    environment = "table*" if is_wide else "table"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}.",
        rf"\begin{{{environment}}}[t]",
        r"\centering\small",
        rf"\caption{{{_text(table.caption)}}}",
        rf"\label{{{label}}}",
        r"\smallskip",
        SHRINK_TO_FIT,
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        " & ".join([*map(_text, table.corner), *headings]) + r" \\",
        r"\midrule",
        # booktabs would take a parenthesis that follows a rule for the rule's argument.
        *(f"{{}}{line}" if line.startswith("(") else line for line in body),
        r"\bottomrule",
        r"\end{tabular}}",
        *([rf"\par\smallskip{{\footnotesize\raggedright {notes}\par}}"] if notes else []),
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"


def prose_to_latex(prose: Prose) -> str:
    """Cite with natbib's \\citep where the paper has it, and else with \\cite."""
    parts = [
        rf"~\citep{{{','.join(part.keys)}}}"
        if isinstance(part, Citation)
        else " " * part.startswith(" ") + _text(part) + " " * (part.endswith(" ") and part != " ")
        for part in prose
    ]
    return "\\providecommand{\\citep}{\\cite}\n" + "".join(parts).strip() + "\n"
