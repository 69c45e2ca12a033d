"""Stream the lines of a text file, however it was compressed and encoded."""

import bz2
import codecs
import gzip
import io
import json
import logging
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from parlai_empathy.errors import EmpathyError, first_line

MAX_LINE_CHARACTERS = 16 * 1024 * 1024
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_log = logging.getLogger(__name__)


class _ZstdReader(io.RawIOBase):
    """zstandard's own reader takes a cut-off file for a whole one; this does not."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        # Pushshift's dumps were made with --long=31.
        self._codec = zstandard.ZstdDecompressor(max_window_size=2**31)
        self._frame = self._codec.decompressobj()
        self._ready = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready:
            # Small reads bound what one step can expand to.
            data = (self._frame.eof and self._frame.unused_data) or self._file.read(4096)
            if not data:
                if not self._frame.eof:
                    raise EOFError("the compressed data ends early")
                return 0
            if self._frame.eof:
                self._frame = self._codec.decompressobj()
            self._ready = memoryview(self._frame.decompress(data))
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size

    def close(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
        super().close()


def plain_suffix(path: Path) -> str:
    """The suffix that tells the format: `.jsonl` for `a.JSONL.gz`."""
    suffix = path.suffix.lower()
    return Path(path.stem).suffix.lower() if suffix in COMPRESSED_SUFFIXES else suffix


def _open_bytes(path: Path) -> io.BufferedReader:
    openers: dict[str, Any] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zst": _ZstdReader,
    }
    return io.BufferedReader(openers.get(path.suffix.lower(), io.FileIO)(path))


def _open_text(path: Path) -> IO[str]:
    stream = _open_bytes(path)
    try:
        head = stream.peek(4)[:4]
    except BaseException:
        stream.close()
        raise
    if head in (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE):
        return io.TextIOWrapper(stream, "utf-32")
    if head[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return io.TextIOWrapper(stream, "utf-16")
    if head[:2].count(0) == 1:
        return io.TextIOWrapper(stream, "utf-16-le" if head[0] else "utf-16-be")
    return io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape")


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield (line number, line without its ending) from UTF-8, UTF-16 or cp1252."""
    number, warned = 0, False
    try:
        with _open_text(path) as stream:
            while line := stream.readline(MAX_LINE_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_LINE_CHARACTERS:
                    raise EmpathyError(
                        f"{path}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters"
                    )
                if "\0" in line:
                    raise EmpathyError(f"{path}, line {number}: holds binary data, not text")
                if not line.isascii() and _UNDECODED_BYTE.search(line):
                    line = line.encode("utf-8", "surrogateescape").decode("cp1252")
                    if not warned:
                        _log.warning("%s, line %d: not UTF-8; read as cp1252", path, number)
                        warned = True
                yield number, line.removesuffix("\n")
    except FileNotFoundError as error:
        raise EmpathyError(f"{path}: no such file") from error
    except UnicodeError as error:
        raise EmpathyError(
            f"{path}, near line {number}: unknown encoding, or cut off; save it as UTF-8"
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
        if isinstance(error, OSError) and error.strerror:
            raise EmpathyError(f"{path}: cannot read: {error.strerror}") from error
        raise EmpathyError(
            f"{path}, after line {number}: cut off or damaged ({first_line(error)})"
        ) from error


def parse_json(text: str, path: Path, first_line_number: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line_number + error.lineno - 1
        raise EmpathyError(
            f"{path}, line {line}: not valid JSON, or cut off ({error.msg})"
        ) from error
    except (RecursionError, ValueError) as error:
        raise EmpathyError(
            f"{path}, line {first_line_number}: JSON nested too deeply, or a number too long"
        ) from error


def read_json(path: Path) -> Any:
    return parse_json("\n".join(line for _, line in read_lines(path)), path)


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield (line number, object), passing over blank lines."""
    for number, line in read_lines(path):
        if line.strip():
            record = parse_json(line, path, number)
            if not isinstance(record, dict):
                raise EmpathyError(f"{path}, line {number}: expected one JSON object a line")
            yield number, cast("dict[str, Any]", record)
