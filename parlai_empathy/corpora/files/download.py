"""Fetch and unpack an archive: checksummed, retried, and whole or not at all."""

import logging
import lzma
import os
import re
import shutil
import tarfile
import tempfile
import time
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from parlai_empathy import progress
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.files import file_sha256

ATTEMPTS = 3
FIRST_PAUSE_SECONDS = 0.5
TIMEOUT_SECONDS = 20
MAX_ARCHIVE_BYTES = 2 * 1024**3
MAX_ARCHIVE_FILES = 100_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Archive:
    """A tar archive. Its file name is the last part of each of its addresses."""

    urls: tuple[str, ...]
    sha256: str
    #: What browsers and other programs save it as, where the addresses end in a mere number.
    other_names: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.urls[0].rsplit("/", 1)[1]

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.other_names)

    def addresses(self) -> tuple[str, ...]:
        mirror = os.environ.get("EMPATHY_MIRROR")
        return tuple(f"{mirror.rstrip('/')}/{name}" for name in self.names) if mirror else self.urls


class _Failure(Exception):
    def __init__(self, cause: str, *, final: bool = False) -> None:
        super().__init__(cause)
        self.final = final


@dataclass
class _Meter:
    """A progress bar for pooch, which also stops a download that has no end."""

    step: progress.Step
    file: Path
    #: In bytes; pooch sets it.
    total: int = 0

    def update(self, _chunk_size: int) -> None:
        # pooch gives the size that it asked for, which is not always what came.
        size = self.file.stat().st_size
        if size > MAX_ARCHIVE_BYTES:
            raise _Failure("the file is too large", final=True)
        self.step.total = self.total // 1000 if size <= self.total else None
        self.step.done = size // 1000

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass


def download(archive: Archive, folder: Path) -> None:
    """Unpack the archive into `folder`."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
            packed = Path(scratch, archive.name)
            fetch_with_retries(archive, packed)
            unpack(packed, folder)
    except OSError as error:
        raise EmpathyError(f"cannot write to {folder} ({error.strerror or error})") from error


def fetch_with_retries(archive: Archive, target: Path) -> None:
    """Try each address in turn. If all fail, the error says how each did."""
    problems = {}
    for url in archive.addresses():
        for attempt in range(ATTEMPTS):
            if attempt:
                time.sleep(FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
            try:
                return _fetch(url, archive.sha256, target)
            except _Failure as failure:
                problems[url] = f"{url} ({failure})"
                _log.debug("cannot download %s", problems[url])
                if failure.final:
                    break
    raise EmpathyError(f"cannot download {' or '.join(problems.values())}")


def _fetch(url: str, sha256: str, target: Path) -> None:
    """Ask once. pooch's own retries would also repeat a request that was refused."""
    import pooch
    import requests

    def downloader(address: str, file: str, _registry: object) -> None:
        with progress.step(f"Downloading {address}", unit="kB") as step:
            meter = _Meter(step, Path(file))
            get = pooch.HTTPDownloader(meter, chunk_size=1 << 16, timeout=TIMEOUT_SECONDS)
            get(address, file, None)

    pooch.get_logger().setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".download-") as scratch:
        try:
            file = pooch.retrieve(url, f"sha256:{sha256}", "file", scratch, downloader=downloader)
        except requests.HTTPError as error:
            status = error.response.status_code
            is_refusal = status < 500 and status not in (408, 429)
            raise _Failure(f"HTTP {status}", final=is_refusal) from error
        except requests.RequestException as error:
            raise _Failure(type(error).__name__) from error
        except ValueError as error:
            wrong_hash = re.search(r"but got (\w+)", str(error))
            if wrong_hash:
                raise _Failure(f"its sha256 is {wrong_hash[1]}, not {sha256}") from error
            raise _Failure(first_line(error)) from error
        # Copied, since pooch makes a file that only its owner can read.
        shutil.copyfile(file, target)


def unpack(packed: Path, folder: Path) -> dict[str, str]:
    """Extract plain files beside `folder`, then move them into it. Gives each one's sha256."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (
            progress.step(f"Unpacking {packed.name}"),
            tempfile.TemporaryDirectory(dir=folder.parent, prefix=".unpack-") as scratch,
        ):
            (whole := Path(scratch, "whole")).mkdir()
            hashes = {str(name): file_sha256(whole / name) for name in _extract(packed, whole)}
            _move(whole, folder)
            return hashes
    except (tarfile.TarError, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise EmpathyError(f"{packed}: cannot unpack into {folder}: {first_line(error)}") from error


def _move(source: Path, target: Path) -> None:
    """A folder goes in one step where it can, so that a kill never leaves a part of a split."""
    try:
        source.replace(target)
    except OSError:
        if not (source.is_dir() and target.is_dir()):
            raise
        for entry in list(source.iterdir()):
            _move(entry, target / entry.name)


def _extract(packed: Path, scratch: Path) -> set[PurePosixPath]:
    names, size = set(), 0
    with tarfile.open(packed) as tar:
        for count, member in enumerate(tar):
            name, size = PurePosixPath(member.name), size + member.size
            if size > MAX_ARCHIVE_BYTES or count >= MAX_ARCHIVE_FILES:
                raise EmpathyError(f"{packed}: unpacks to more than any corpus needs")
            if member.isdir():
                continue
            inside = (scratch / name).resolve().is_relative_to(scratch.resolve())
            source = tar.extractfile(member) if member.isfile() and inside else None
            if source is None or ".." in name.parts:
                raise EmpathyError(f"{packed}: {member.name!r} is a link or leaves the folder")
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            with (scratch / name).open("wb") as out:
                shutil.copyfileobj(source, out)
            names.add(name)
    return names
