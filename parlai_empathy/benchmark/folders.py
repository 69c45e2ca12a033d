"""Check all that a benchmark will write in its folders, before its first row starts."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from parlai_empathy.benchmark.archive import SIGNATURES, TABLES, read_archive
from parlai_empathy.benchmark.recipe import Row, model_path
from parlai_empathy.benchmark.runner import commands, run_path
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.outputs import check_outputs

PAGE = "report.html"

# As in `--pool ed,mine.txt`, `--file=chats.jsonl` and `-t empathy_file:file=chats.jsonl`.
_BETWEEN_NAMES = re.compile("[=:,]")


def check_folders(
    recipe: Path,
    rows: Sequence[Row],
    out: Path,
    keep: Path | None,
    data: DataLocation,
    archive: Path | None = None,
) -> None:
    """Refuse to write over the recipe, a file that a row names, or another of the outputs."""
    outputs = [out / TABLES, out / PAGE, *(file for row in rows for file in _files_of(row, out))]
    if keep:
        outputs += [keep / TABLES, *(run_path(keep, row) for row in rows)]
    if archive:
        outputs += [archive / TABLES, archive / SIGNATURES]
    check_outputs(outputs, [recipe, *_named_files(rows)], data)
    if archive:
        read_archive(archive)  # Refuses results that cannot be added to.


def _files_of(row: Row, out: Path) -> Iterator[Path]:
    state = out / row.name / "steps.json"
    yield from (run_path(out, row), state)
    if os.path.exists(state):
        return  # The row has begun, and another row may read its logs or its model.
    yield from (out / f"{row.name}{suffix}" for suffix in (".jsonl", ".metadata"))
    yield from (out / row.name / f"{step}.log" for step in commands(row, out))
    if row.train:
        yield model_path(out, row.name)


def _named_files(rows: Sequence[Row]) -> list[str]:
    words = {word for row in rows for word in (*row.train, *row.eval)}
    names = words.union(*map(_BETWEEN_NAMES.split, words))
    return [path for name in sorted(names) if os.path.isfile(path := os.path.expanduser(name))]
