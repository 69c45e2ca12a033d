"""Corpora that are published as one plain file for each split, not as an archive."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from parlai_empathy.corpora.conversation import SPLITS
from parlai_empathy.corpora.files.download import Archive, fetch_with_retries
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation, Source
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path


@dataclass(frozen=True)
class FileSource(Source):
    #: The address and checksum of each split's file.
    remote: Mapping[str, Archive] = field(default_factory=dict)


def github_files(folder: str, **splits: tuple[str, str]) -> dict[str, Archive]:
    """`folder` is owner/repository/commit/path, and each split a file's name and sha256."""
    return {
        split: Archive((f"https://raw.githubusercontent.com/{folder}/{name}",), sha256)
        for split, (name, sha256) in splits.items()
    }


def download_of(source: Source, split: str) -> Archive | None:
    return source.remote.get(split) if isinstance(source, FileSource) else source.archive


def locate(source: Source, split: str, location: DataLocation) -> list[Path]:
    """The split's files from any kind of source, downloaded if need be."""
    if split not in SPLITS:
        raise EmpathyError(f"unknown split {split!r}; choose from {', '.join(SPLITS)}")
    try:
        return location.files(source, split)
    except CorpusMissing as missing:
        root = location.root
        # Never mix the user's copy of one split with a download of another.
        is_users = root and (not root.is_dir() or (root / source.folder).is_dir())
        remote = None if source.archive else download_of(source, split)
        if is_users or not remote or not location.may_download:
            raise
        target = location.downloads / source.folder / remote.name
        try:
            with atomic_path(target) as scratch:
                fetch_with_retries(remote, scratch)
        except EmpathyError as error:
            raise CorpusMissing(str(missing).replace("not found", str(error), 1)) from error
        return [target]
