"""Notice and strip what a decoder or a corpus leaves in text, and no person would have said."""

import html
import re
from collections.abc import Callable, Iterable

_SPECIAL_TOKEN = (
    r"</?(?:s|pad|eos|bos|sos|sep|cls|eot|eou|end|end_of_turn|start_of_turn|extra_id_\d+)>"
    r"|<[|｜][\w▁]{1,40}[|｜]>|\[(?:sep|cls|pad|eos|bos|/?inst)\]|__(?:start|end|null|eou)__"
)
#: How R, pandas and spreadsheets save a missing value.
_MISSING = r"\A\s*(?:NA|#?N/A|<NA>|nan|NaN|None|null|NULL)\s*\Z"


def _joined_pieces(match: re.Match[str]) -> str:
    """Among SentencePiece's pieces, a sign marks where each word starts."""
    return match[0].replace(" ", "").replace("▁", " ")


#: Each kind of marker: its name if not the text that was found, its pattern, and what takes its
#: place. A stand-in for an unknown word, such as <unk>, is none: stripping it would hide an error.
_KINDS: tuple[tuple[str, re.Pattern[str], str | Callable[[re.Match[str]], str]], ...] = (
    # Some chat templates open the reasoning themselves.
    ("</think>", re.compile(r"\A.*?</think>", re.DOTALL), " "),
    ("", re.compile(_SPECIAL_TOKEN, re.IGNORECASE), " "),
    ("▁", re.compile(r"\A\s*▁.*", re.DOTALL), _joined_pieces),
    ("", re.compile(r"(?<=\w)@@ "), ""),
    ("", re.compile(r"&(?:apos|quot|#\d{2,4});"), lambda match: html.unescape(match[0])),
    ("", re.compile("_comma_"), ","),
    ("", re.compile(r"\A\s*(?:listener|assistant|supporter|bot|response|reply|sys):", re.I), " "),
    # A strategy or an emotion in brackets, as ESConv's models write before a reply.
    ("", re.compile(r"\A(?:\s*\[[^\W\d][\w /&-]{1,40}\])+"), " "),
    ("", re.compile(_MISSING), ""),
)


def without_markers(text: str) -> str:
    stripped = text
    for _, pattern, replacement in _KINDS:
        stripped = pattern.sub(replacement, stripped)
    return text if stripped == text else " ".join(stripped.split())


def markers_in(texts: Iterable[str]) -> dict[str, int]:
    """For each kind of marker, the first that was seen, and the number of texts that have one."""
    seen: dict[int, tuple[str, int]] = {}
    for text in texts:
        for kind, (name, pattern, replacement) in enumerate(_KINDS):
            if match := pattern.search(text):
                first, count = seen.get(kind, (name or match[0].strip(), 0))
                seen[kind] = first, count + 1
                text = pattern.sub(replacement, text)
    return dict(seen.values())
