"""Stream the lines of a text file, however it was compressed and encoded."""

import io
import itertools
import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

from parlai_empathy.corpora.files.limits import MAX_NESTING, Allowance, is_too_deep
from parlai_empathy.corpora.files.workbooks import is_workbook, read_sheets
from parlai_empathy.errors import EmpathyError, first_line

MAX_LINE_CHARACTERS = 16 * 1024 * 1024
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

#: By their first bytes: what people give in place of text.
_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a zip archive; a workbook is read where a table is, if "
    "its name ends in .xlsx",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file; a workbook is read where a table is, if its "
    "name ends in .xls",
    b"\x1f\x8b\x08": "compressed; end its name in .gz",
    b"PAR1\x15": "a Parquet file; end its name in .parquet",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file with git lfs pull",
}
_ARRAY_OF_OBJECTS = re.compile(r"\s*\[\s*(\{|$)")
_BEFORE_AN_ITEM = re.compile(r"\s*[\[,]\s*")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_NOT_UTF8 = (
    "%s, line %d: not UTF-8; read as cp1252, which gives %r, as are any later such lines. "
    "If that is wrong, save the file as UTF-8."
)
_VISIBLE = re.compile(r"\S")
_log = logging.getLogger(__name__)


def plain_suffix(path: Path) -> str:
    """The suffix that tells the format: `.jsonl` for `a.JSONL.gz`."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSED_SUFFIXES else suffix


@contextmanager
def _open_bytes(path: Path) -> Iterator[Any]:
    """Open a file, and unpack it as its suffix says."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        # xopen would otherwise go by content, and take a text that starts with "BZh" for bzip2.
        if suffix not in COMPRESSED_SUFFIXES:
            yield file
            return
        from xopen import xopen

        # With threads, it may run another program, whose complaints would not be ours to word.
        with xopen(file, "rb", format=suffix[1:], threads=0) as unpacked:
            yield unpacked
        # bzip2 and xz files can have many parts. Python stops without a word at a damaged one.
        if file.read(1):
            raise EOFError("the rest cannot be unpacked")


def _as_text(stream: Any, path: Path) -> IO[str]:
    start = stream.peek(32)
    for magic, kind in _NOT_TEXT.items():
        if start.startswith(magic):
            raise EmpathyError(f"{path}: not text, but {kind}")
    # This goes by byte-order marks and zero bytes alone. Detectors that weigh the text, such as
    # charset-normalizer, take short files for another encoding: "café" in cp1252 for UTF-16.
    encoding = json.detect_encoding(start)
    errors = "surrogateescape" if encoding.startswith("utf-8") else "strict"
    return io.TextIOWrapper(stream, encoding, errors)


def _as_cp1252(line: str, place: str) -> str:
    """Decode a line again. One that also holds UTF-8 is refused, as that would be garbled."""
    if not _UNDECODED_BYTE.sub("", line).isascii():
        raise EmpathyError(f"{place}: only partly UTF-8; mend that line, or save the file as UTF-8")
    try:
        return line.encode("utf-8", "surrogateescape").decode("cp1252")
    except UnicodeError as error:
        raise EmpathyError(f"{place}: unknown encoding; save the file as UTF-8") from error


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, line without its ending) from UTF-8, UTF-16, UTF-32 or cp1252."""
    number, warned = 0, False
    try:
        with _open_bytes(path) as raw, _as_text(raw, path) as stream:
            allowance = Allowance(path) if path.suffix.lower() in COMPRESSED_SUFFIXES else None
            while line := stream.readline(MAX_LINE_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_LINE_CHARACTERS:
                    raise EmpathyError(
                        f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters"
                    )
                if allowance:
                    allowance.spend(len(line))
                if "\0" in line:
                    raise EmpathyError(f"{path}, line {number}: holds binary data, not text")
                if not line.isascii() and (byte := _UNDECODED_BYTE.search(line)):
                    line = _as_cp1252(line, f"{path}, line {number}")
                    if not warned:
                        _log.warning(_NOT_UTF8, path, number, line[byte.start() :][:20].strip())
                        warned = True
                # Files that were joined have a byte-order mark on later lines too.
                yield number, line.removeprefix("\ufeff").removesuffix("\n")
    except (EmpathyError, MemoryError):
        raise
    except FileNotFoundError as error:
        raise EmpathyError(f"{path}: no such file") from error
    except UnicodeError as error:
        raise EmpathyError(
            f"{path}, near line {number}: unknown encoding, or cut off; save it as UTF-8"
        ) from error
    except Exception as error:  # Each library that xopen may choose has an error of its own.
        if isinstance(error, OSError) and error.strerror:
            raise EmpathyError(f"{path}: cannot read: {error.strerror}") from error
        raise EmpathyError(
            f"{path}, after line {number}: cut off or damaged ({first_line(error)})"
        ) from error


def first_lines(path: Path, count: int) -> list[str]:
    """A look at the lines that are not blank, to tell the format before reading it all.

    A workbook gives `count` of each sheet, since any of them may hold the table.
    """
    if path.is_fifo() or path.is_char_device():
        raise EmpathyError(f"{path}: a pipe or device, which cannot be read twice; give a file")
    parts = [s.lines() for s in read_sheets(path)] if is_workbook(path) else [read_lines(path)]
    filled = ((line for _, line in lines if line.strip()) for lines in parts)
    return [line for lines in filled for line in itertools.islice(lines, count)]


def parse_json(text: str, path: Path, first_line_number: int = 1) -> Any:
    try:
        content = json.loads(text)
        if text.count("[") + text.count("{") > MAX_NESTING and is_too_deep(content):
            raise RecursionError
        return content
    except json.JSONDecodeError as error:
        line = first_line_number + error.lineno - 1
        if error.msg == "Extra data" and text[error.pos] in "[{":
            raise EmpathyError(
                f"{path}, line {line}: a second JSON value begins, where one was expected"
            ) from error
        raise EmpathyError(
            f"{path}, line {line}: not valid JSON, or cut off ({error.msg})"
        ) from error
    except (RecursionError, ValueError) as error:
        raise EmpathyError(
            f"{path}, line {first_line_number}: JSON nested more than {MAX_NESTING} deep, "
            "or a number too long"
        ) from error


def read_json(path: Path) -> Any:
    return parse_json("\n".join(line for _, line in read_lines(path)), path)


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield (line number, object), from objects on one line or several each, or one array."""
    for number, record in _json_values(path):
        if not isinstance(record, dict):
            raise EmpathyError(f"{path}, line {number}: expected one JSON object a line")
        yield number, cast("dict[str, Any]", record)


def starts_json_objects(line: str) -> bool:
    return line.lstrip().startswith("{") or bool(_ARRAY_OF_OBJECTS.match(line))


def _json_values(path: Path) -> Iterator[tuple[int, Any]]:
    lines, is_first = read_lines(path), True
    for number, line in lines:
        if not line.strip():
            continue
        if is_first and (_ARRAY_OF_OBJECTS.match(line) or _goes_on(line)):
            yield from _spread_values("\n".join([line, *(rest for _, rest in lines)]), path, number)
        else:
            yield number, parse_json(line, path, number)
        is_first = False


def _goes_on(line: str) -> bool:
    """Whether the line is the start of a JSON value, with nothing wrong before its end."""
    try:
        json.loads(line)
    except (RecursionError, ValueError) as error:
        return isinstance(error, json.JSONDecodeError) and error.pos == len(line)
    return False


def _spread_values(text: str, path: Path, number: int) -> Iterator[tuple[int, Any]]:
    """Values that may take several lines each. An array that stands alone gives its items."""
    decoder, start = json.JSONDecoder(), _after_space(text, 0)
    is_first = True
    while start < len(text):
        try:
            end = _after_space(text, decoder.raw_decode(text, start)[1])
        except (RecursionError, ValueError):
            end = len(text)  # `parse_json` has the message.
        if is_first and end == len(text) and text[start] == "[":
            yield from _array_items(text, path, number)
        else:
            yield number, parse_json(text[start:end], path, number)
        number += text.count("\n", start, end)
        start, is_first = end, False


def _after_space(text: str, start: int) -> int:
    visible = _VISIBLE.search(text, start)
    return visible.start() if visible else len(text)


def _array_items(text: str, path: Path, number: int) -> Iterator[tuple[int, Any]]:
    """Each with the line on which it starts."""
    decoder, start, end = json.JSONDecoder(), 0, 0
    for item in parse_json(text, path, number):
        gap = _BEFORE_AN_ITEM.match(text, end)
        assert gap, "the array has been parsed once"
        number, start = number + text.count("\n", start, gap.end()), gap.end()
        end = decoder.raw_decode(text, start)[1]
        yield number, item
