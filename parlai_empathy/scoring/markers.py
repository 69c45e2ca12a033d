"""Notice and strip what a decoder or a corpus leaves in text, and no person would have said."""

import re
from collections.abc import Iterable

_SPECIAL_TOKEN = (
    r"</?(?:s|pad|eos|bos|sos|sep|cls|eot|eou|end|end_of_turn|start_of_turn|extra_id_\d+)>"
    r"|<[|｜][\w▁]{1,40}[|｜]>|\[(?:sep|cls|pad|eos|bos|/?inst)\]|__(?:start|end|null|eou)__"
)
#: Each kind of marker: how it is found, and what takes its place. A stand-in for an unknown word,
#: such as <unk>, is no marker: stripping it would hide a wrong word.
_KINDS = (
    (re.compile(r"\A\s*<think>.*?</think>", re.DOTALL), " "),
    (re.compile(_SPECIAL_TOKEN, re.IGNORECASE), " "),
    (re.compile("_comma_"), ","),
    (re.compile(r"\A\s*(?:listener|assistant|supporter|bot|response|reply|sys):", re.I), " "),
    # A strategy or an emotion in brackets, as ESConv's models write before a reply.
    (re.compile(r"\A(?:\s*\[[^\W\d][\w /&-]{1,40}\])+"), " "),
)


def without_markers(text: str) -> str:
    stripped = text
    for pattern, replacement in _KINDS:
        stripped = pattern.sub(replacement, stripped)
    return text if stripped == text else " ".join(stripped.split())


def markers_in(texts: Iterable[str]) -> dict[str, int]:
    """For each kind of marker, the first that was seen, and the number of texts that have one."""
    seen: dict[int, tuple[str, int]] = {}
    for text in texts:
        for kind, (pattern, replacement) in enumerate(_KINDS):
            if match := pattern.search(text):
                name = "<think>" if kind == 0 else match[0].strip()
                first, count = seen.get(kind, (name, 0))
                seen[kind] = first, count + 1
                text = pattern.sub(replacement, text)
    return dict(seen.values())
