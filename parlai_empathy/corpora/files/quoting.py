"""Split delimited lines into fields, telling a writer's quoting from quote marks in the text."""

import csv
import re
from pathlib import Path

from parlai_empathy.corpora.files.textfiles import MAX_LINE_CHARACTERS
from parlai_empathy.errors import EmpathyError

#: Each with its line number.
Lines = list[tuple[int, str]]
Records = list[tuple[int, list[str]]]

#: As in "Oh, no" and "about 1,000". A program that joins fields leaves no such spaces.
_PROSE_PUNCTUATION = re.compile(r"[,;|] |[ $£€]\d{1,3}(?:,\d{3})+")


def split_records(path: Path, body: Lines, separator: str, header: str, width: int) -> Records:
    """Split the lines under a header of `width` fields, refusing where two readings fit."""
    if '"' not in header and _quotes_are_text(body, separator, width):
        return _split_plainly(body, separator)
    records = _parse_csv(path, body, separator)
    if width > 1:
        _refuse_swallowed_rows(path, body, records, separator, width)
    return records


def split_ed_records(path: Path, body: Lines, separator: str, header: str, width: int) -> Records:
    """Tell ED's unquoted files from the same table saved again by a CSV writer."""
    if '"' not in header and _is_unquoted_ed(body, separator, width):
        return _split_plainly(body, separator)
    return _parse_csv(path, body, separator)


def _quotes_are_text(body: Lines, separator: str, width: int) -> bool:
    """No CSV writer leaves a quote mark outside a quoted field, and only a writer doubles one."""
    quoted, unquoted_text = _quoted_fields("\n".join(line for _, line in body), separator)
    if '"' not in unquoted_text or any('""' in field or not field for field in quoted):
        return False
    # People who type a CSV file quote by hand, yet leave an inch mark as it is.
    if separator != "\t" and not re.search(rf'(?<![^{_edge(separator)}])"', unquoted_text):
        return False
    are_rows = _fits(body, separator, width) and _look_like_rows(body, separator, width)
    return are_rows and not _ends_in_open_quote(body, separator)


def _is_unquoted_ed(body: Lines, separator: str, width: int) -> bool:
    quoted, unquoted_text = _quoted_fields("\n".join(line for _, line in body), separator)
    if '"' in unquoted_text:
        return True
    # A writer quotes a field for a reason. Two stray marks may also pair up across
    # fields or rows, but then the plain split is the one that fits the header.
    if any("\n" in field or separator in field for field in quoted):
        return _fits(body, separator, width)
    return separator == "," and not any('""' in field or not field for field in quoted)


def _edge(separator: str) -> str:
    return re.escape(separator) + r"\n"


def _quoted_fields(text: str, separator: str) -> tuple[list[str], str]:
    """The content of each well-quoted field, and the text without those fields."""
    edge = _edge(separator)
    parts = re.split(rf'(?<![^{edge}])"((?:[^"]|"")*+)"(?![^{edge}])', text)
    return parts[1::2], "".join(parts[::2])


def _fits(lines: Lines, separator: str, width: int) -> bool:
    """Whether each line is one whole row if quote marks are text."""
    return all(line.count(separator) == width - 1 for _, line in lines if line.strip())


def _look_like_rows(lines: Lines, separator: str, width: int) -> bool:
    """As `_fits`, but a separator that reads as punctuation does not count."""
    return _fits([(n, _PROSE_PUNCTUATION.sub("_", line)) for n, line in lines], separator, width)


def _ends_in_open_quote(body: Lines, separator: str) -> bool:
    """A quoted file that was cut off ends so. A lone column's rows may all be one open cell."""
    last_line = next(line for _, line in reversed(body) if line.strip())
    if separator not in last_line:
        last_line = "\n".join(line for _, line in body)
    _, unquoted_text = _quoted_fields(last_line, separator)
    return bool(re.search(rf'(?<![^{_edge(separator)}])"[^"]*+\Z', unquoted_text))


def _split_plainly(body: Lines, separator: str) -> Records:
    return [(number, line.split(separator)) for number, line in body]


def _parse_csv(path: Path, body: Lines, separator: str) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader((line + "\n" for _, line in body), delimiter=separator, strict=True)
    records: Records = []
    start = 0
    try:
        for fields in reader:
            records.append((body[start][0], fields))
            start = reader.line_num
    except csv.Error as error:
        raise EmpathyError(
            f"{path}, line {body[start][0]}: a quote mark is unbalanced, or the file is cut off"
        ) from error
    return records


def _refuse_swallowed_rows(
    path: Path, body: Lines, records: Records, separator: str, width: int
) -> None:
    """Two stray quote marks can pair up, and make one cell of all the rows between them."""
    for first, fields in records:
        count = 1 + sum(field.count("\n") for field in fields)
        if count == 1:
            continue
        start = first - body[0][0]
        if _look_like_rows(body[start : start + count], separator, width):
            raise EmpathyError(
                f"{path}, lines {first} to {first + count - 1}: these are either separate rows "
                "with stray quote marks, or one row with a quoted cell; save the table as JSON "
                "lines, or quote the stray marks' cells and double the marks"
            )
