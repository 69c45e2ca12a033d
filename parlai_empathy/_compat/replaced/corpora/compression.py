"""Replaced by xopen."""

import io
import lzma
import zlib
from pathlib import Path
from typing import Any

import xopen

from parlai_empathy.corpora.files.textfiles import COMPRESSED_SUFFIXES

_BACKENDS: Any = xopen
DAMAGE = (EOFError, (_BACKENDS.isal_zlib or zlib).error, lzma.LZMAError, _BACKENDS.zstd.ZstdError)


def open_bytes(path: Path) -> io.BufferedReader:
    suffix = path.suffix.lower()
    if suffix not in COMPRESSED_SUFFIXES:
        return path.open("rb")
    unpacked: Any = xopen.xopen(path, "rb", format=suffix[1:], threads=0)
    return io.BufferedReader(unpacked)
