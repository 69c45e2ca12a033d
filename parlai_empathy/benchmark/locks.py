"""Keep two commands from writing in one folder at once."""

import os
from pathlib import Path

from filelock import FileLock

from parlai_empathy.files import cache_folder, fingerprint


def folder_lock(folder: Path) -> FileLock:
    """The lock's file is in the cache, since the folder may be published."""
    return FileLock(cache_folder("locks", f"{fingerprint(os.path.realpath(folder))}.lock"))
