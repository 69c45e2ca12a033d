"""Where a corpus's files are: the user's folder first, then the download folder."""

import importlib.util
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.cache import cached_file
from parlai_empathy.corpora.files.download import Archive, download, unpack
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import cache_folder, file_fingerprint, file_sha256, write_json


class CorpusMissing(EmpathyError):
    """There are no files, as opposed to files that are wrong."""


@dataclass(frozen=True)
class Source:
    """How to recognise and obtain one corpus."""

    #: Its subfolder, in the user's folder and in the download folder.
    folder: str
    #: The files of a split inside that subfolder; empty where there are none.
    find: Callable[[Path, str], list[Path]]
    #: The files to supply, in words. `{split}` stands for the split.
    expected: str
    archive: Archive | None = None


@dataclass(frozen=True)
class DataLocation:
    #: The user's folder, only ever read.
    root: Path | None
    downloads: Path
    may_download: bool = True

    @classmethod
    def of(
        cls, root: str | Path | None = None, downloads: str | Path | None = None
    ) -> "DataLocation":
        """Fill what is not given from EMPATHY_DATA and PARLAI_DATAPATH."""
        root = root or os.environ.get("EMPATHY_DATA")
        downloads = downloads or os.environ.get("PARLAI_DATAPATH") or cache_folder("data")
        return cls(Path(str(root)).expanduser() if root else None, Path(downloads))

    def download_folders(self) -> list[Path]:
        """List where downloads are looked for: `empathy` and `parlai` each find the other's."""
        defaults = [cache_folder("data")]
        if (parlai := importlib.util.find_spec("parlai")) and parlai.origin:
            defaults.append(Path(parlai.origin).resolve().parents[1] / "data")
        others = [folder for folder in defaults if folder != self.downloads]
        return [self.downloads, *others] if self.downloads in defaults else [self.downloads]

    def files(self, source: Source, split: str) -> list[Path]:
        """The split's files, downloaded if need be."""
        expected = source.expected.format(split=split)
        if self.root and not self.root.is_dir():
            raise CorpusMissing(f"{self.root}: no such folder (EMPATHY_DATA or --empathy-data)")
        users_folder = self.root / source.folder if self.root else None
        if users_folder and users_folder.is_dir():
            # Never mix the user's copy of one split with a download of another.
            if files := source.find(users_folder, split) or _find_packed(
                source, users_folder, split
            ):
                return files
            raise CorpusMissing(f"{users_folder}: no {expected}")
        for folder in self.download_folders():
            if files := source.find(folder / source.folder, split):
                return files
        downloaded = self.downloads / source.folder
        problem = "not found"
        if source.archive and self.may_download:
            try:
                download(source.archive, downloaded)
            except EmpathyError as error:
                problem = str(error)
            if files := source.find(downloaded, split):
                return files
        where = users_folder or f"DIR/{source.folder} and set EMPATHY_DATA=DIR"
        raise CorpusMissing(f"{source.folder}: {problem}; put {expected} in {where}")


def _find_packed(source: Source, folder: Path, split: str) -> list[Path]:
    if not source.archive or not (archives := first_file(folder, *source.archive.names)):
        return []
    packed = archives[0]
    unpacked = cached_file(
        cache_folder("unpacked", file_fingerprint(packed)),
        read=_intact_folder,
        write=lambda path: _unpack_with_hashes(packed, path),
    )
    return source.find(unpacked, split)


def _unpack_with_hashes(packed: Path, folder: Path) -> None:
    hashes = unpack(packed, folder)
    if not hashes:
        raise CorpusMissing(f"{packed}: holds no files")
    write_json(folder.with_suffix(".json"), hashes)


def _intact_folder(folder: Path) -> Path:
    """Check the folder against the hashes that were written beside it as it was unpacked."""
    hashes = read_json(folder.with_suffix(".json"))
    if not hashes or not isinstance(hashes, dict):
        raise EmpathyError(f"{folder}: no files are listed for it")
    for name, sha256 in hashes.items():
        if file_sha256(folder / name) != sha256:
            raise EmpathyError(f"{folder / name}: damaged")
    return folder


def first_file(folder: Path, *patterns: str) -> list[Path]:
    """The files that match the first pattern to match any; failing that, in any letter case."""
    for pattern in (*patterns, *map(_in_any_case, patterns)):
        if files := sorted(path for path in folder.glob(pattern) if path.is_file()):
            return files
    return []


def _in_any_case(pattern: str) -> str:
    return re.sub("[A-Za-z]", lambda letter: f"[{letter[0].lower()}{letter[0].upper()}]", pattern)
