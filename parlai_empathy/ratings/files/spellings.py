"""Names that differ only by a slip of the hand, which would split one name's ratings in two."""

import re
from collections import defaultdict
from collections.abc import Iterable

from parlai_empathy.corpora.files.cells import folded

_INVISIBLE = re.compile(r"[\u00ad\u200b-\u200f\u2060\ufeff]")
#: A space between digits counts: "1 12" is not "11 2".
_SPACE = re.compile(r"(?<!\d) | (?!\d)")


def spelling_key(name: str) -> str:
    """Equal for names that differ only in case, spacing, a final stop or a number's first zeros."""
    words = folded(_INVISIBLE.sub("", name)).split()
    key = _SPACE.sub("", " ".join(words))
    return key.lstrip("0") if key.isdecimal() else key


def spelt_two_ways(names: Iterable[str]) -> list[list[str]]:
    """Each group of names that may be one name."""
    groups = defaultdict(list)
    for name in sorted(set(names)):
        groups[spelling_key(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]
