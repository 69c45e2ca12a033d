"""Data that is published as a few named files, which are not one for each split."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.files.download import Archive, fetch_with_retries
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation, Source, first_file
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path


@dataclass(frozen=True)
class PublishedFiles:
    #: Their subfolder, in the user's folder and in the download folder.
    folder: str
    #: By path in that subfolder: the address and sha256, or None where there is no download.
    remote: Mapping[str, tuple[str, str] | None]
    licence: str
    citation: str

    @property
    def can_download(self) -> bool:
        return all(self.remote.values())

    def locate(self, location: DataLocation) -> list[Path]:
        """Every file, in the order of `remote`, downloaded if need be."""
        return [self._locate(name, location) for name in self.remote]

    def _locate(self, name: str, location: DataLocation) -> Path:
        # A clone of the authors' repository has the files some folders down.
        source = Source(self.folder, lambda folder, _: first_file(folder, name, f"**/{name}"), name)
        try:
            return location.files(source, "")[0]
        except CorpusMissing as missing:
            root, remote = location.root, self.remote[name]
            # Never mix the user's copy of one file with a download of another.
            is_users = root and (not root.is_dir() or (root / self.folder).is_dir())
            if is_users or not remote or not location.may_download:
                raise
            # Corpora share names such as train.txt, so a mirror may also keep their subfolders.
            archive = Archive((remote[0],), remote[1], other_names=(f"{self.folder}/{name}",))
            target = location.downloads / self.folder / name
            try:
                with atomic_path(target) as scratch:
                    fetch_with_retries(archive, scratch)
            except EmpathyError as error:
                raise CorpusMissing(str(missing).replace("not found", str(error), 1)) from error
            return target


def on_github(folder: str, checksums: Mapping[str, str]) -> dict[str, tuple[str, str] | None]:
    """`folder` is owner/repository/commit/path, and `checksums` has each file's sha256."""
    return {
        name: (f"https://raw.githubusercontent.com/{folder}/{name}", sha256)
        for name, sha256 in checksums.items()
    }


def without_download(names: Sequence[str]) -> dict[str, tuple[str, str] | None]:
    return dict.fromkeys(names)
