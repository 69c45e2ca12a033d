"""What there is to say of each corpus and metric, from methods.toml, and its BibTeX entries."""

import fnmatch
import functools
import re
import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any

from parlai_empathy.report.paper.table import Citation, Prose

_CITATION = re.compile(r" \[(@[^\]]+)\]")
_ENTRY = re.compile(r"(?ms)^@\w+\{([^,]+),.*?^\}$")


def _read(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


@functools.cache
def wording() -> dict[str, Any]:
    return tomllib.loads(_read("methods.toml"))


@functools.cache
def entries() -> dict[str, str]:
    """Give each BibTeX entry by its key."""
    return {match[1]: match[0] for match in _ENTRY.finditer(_read("references.bib"))}


def applies(rule: Mapping[str, Any], signature: Mapping[str, Any]) -> bool:
    """Whether the signature has, for each field under `when`, one of the values listed."""
    return all(signature.get(field) in values for field, values in rule.get("when", {}).items())


def is_about(rule: Mapping[str, Any], key: str) -> bool:
    return any(fnmatch.fnmatchcase(key, pattern) for pattern in rule["keys"])


def prose_of(template: str, fields: Mapping[str, Any]) -> Prose:
    """Fill a template in. Citations are found first, so that no user's text can pass for one."""
    prose: Prose = []
    for place, part in enumerate(_CITATION.split(template)):
        if place % 2:
            prose.append(Citation([key.strip("@ ") for key in part.split(";")]))
        else:
            prose.append(part.format_map(fields))
    return prose


def phrase(name: str, **fields: Any) -> Prose:
    """Give one of the fixed sentences, with a space after it."""
    return prose_of(wording()["phrases"][name] + " ", fields)


def with_entries(bibliography: str, prose: Prose) -> str:
    """Add what the text cites and the bibliography lacks. BibTeX refuses a repeated key."""
    present = set(re.findall(r"@\w+\s*\{\s*([^,\s]+)", bibliography))
    keys = dict.fromkeys(key for part in prose if isinstance(part, Citation) for key in part.keys)
    return bibliography + "".join(f"\n{entries()[key]}\n" for key in keys if key not in present)
