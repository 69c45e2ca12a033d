"""The files of a paper's table: checked before any work, and written once all are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.report.paper import latex, plain
from parlai_empathy.report.paper.citations import with_entries
from parlai_empathy.report.paper.table import PaperTable

_HEADER = "% Written by empathy table.\n"
#: A slip of the hand could name the paper itself, or its bibliography.
_GUARDED_SUFFIXES = (".tex", ".bib")


@dataclass(frozen=True)
class Targets:
    tables: Sequence[Path] = ()
    methods: Path | None = None
    bibliography: Path | None = None
    label: str | None = None
    is_wide: bool = False

    def __post_init__(self) -> None:
        if self.label is not None:
            latex.check_label(self.label)
        for path in self.tables:
            _check("--out", path, (".tex", ".md", ".csv"))
        if self.methods:
            _check("--methods", self.methods, (".tex", ".md"))
        if self.bibliography:
            _check("--bib", self.bibliography, (".bib",))

    @property
    def paths(self) -> list[Path]:
        return [*self.tables, *filter(None, (self.methods, self.bibliography))]

    def texts(self, table: PaperTable) -> dict[Path, str]:
        """Give each file's content."""
        formats = {
            ".tex": _HEADER + latex.to_latex(table, self.label or table.label, self.is_wide),
            ".md": plain.to_markdown(table),
            ".csv": plain.to_csv(table),
        }
        texts = {path: formats[path.suffix.lower()] for path in self.tables}
        if self.methods and self.methods.suffix.lower() == ".tex":
            texts[self.methods] = _HEADER + latex.prose_to_latex(table.methods)
        elif self.methods:
            texts[self.methods] = plain.prose_to_markdown(table.methods)
        if self.bibliography:
            # The tables of one paper share a file.
            lines = read_lines(self.bibliography) if self.bibliography.is_file() else ()
            earlier = "".join(f"{line}\n" for _, line in lines)
            texts[self.bibliography] = with_entries(earlier or _HEADER, table.methods)
        return texts


def _check(flag: str, path: Path, suffixes: Sequence[str]) -> None:
    suffix = path.suffix.lower()
    if suffix not in suffixes:
        raise EmpathyError(f"{flag} {path}: the name must end in {' or '.join(suffixes)}")
    is_guarded = suffix in _GUARDED_SUFFIXES and path.is_file() and path.stat().st_size > 0
    if is_guarded and not path.read_bytes().startswith(_HEADER.strip().encode()):
        raise EmpathyError(f"{flag} {path}: was not written by empathy table; name another file")
