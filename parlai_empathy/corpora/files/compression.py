"""Open a file's bytes, unpacking them as its suffix says."""

import bz2
import gzip
import io
import lzma
import zlib
from pathlib import Path
from typing import Any

import zstandard

#: What reading raises where the data is damaged or cut off, beside OSError.
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError)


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


def open_bytes(path: Path) -> io.BufferedReader:
    openers: dict[str, Any] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zst": _ZstdReader,
    }
    return io.BufferedReader(openers.get(path.suffix.lower(), io.FileIO)(path))
