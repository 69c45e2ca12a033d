"""The robot's action language, `<name>, <name>, <dialogue>:"text"`: its checker and metrics."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

FAULTS = ("empty", "unknown_action", "repeated_action", "broken_syntax", "missing_utterance")
NO_ACTION = ("None", "none")

# The closing mark is optional, so that a run of `<` is passed over once and not once for each.
_TAG = re.compile(r"<([^>\n]*)(>?)")
_DIALOGUE = re.compile(r"<dialogue>", re.IGNORECASE)
_ONE_ACTION = re.compile(r"<[^<>\n]+>")
_UTTERANCE = re.compile(r'\s*:\s*["\u201c].*["\u201d]\s*', re.DOTALL)
#: Quoted speech ends at a mark before the next tag or line. Other speech ends at the next action.
_SPEECH = re.compile(
    r'<dialogue>[\s:]*+(?:["\u201c].*?["\u201d](?=[\s,.]*+(?:<|$)|[ ,.]*+\n)|.*?(?=<\w+>|$))'
    r"|</dialogue>",
    re.IGNORECASE | re.DOTALL,
)
_TAG_OR_WORD = re.compile(r"<([^<>\n]*+)>|(\w++)")


@dataclass(frozen=True)
class Fault:
    #: One of FAULTS.
    kind: str
    detail: str = ""


def _tags(answer: str) -> list[str]:
    return [name for name, closed in _TAG.findall(answer) if closed]


def parse_actions(answer: str) -> list[str]:
    """As published: every `<...>` but `<dialogue>`, wherever it stands, known or not."""
    return [name for name in _tags(answer) if name.lower() != "dialogue"]


def intended_actions(answer: str) -> list[str]:
    """Give what the robot is to do, for acting it out: speech is no part of it.

    A name with underscores that stands outside brackets is an action that a robot would miss. It
    is given as `name (without brackets)`, unless the answer has it in brackets too.
    """
    parts = _TAG_OR_WORD.findall(_SPEECH.sub(" ", answer))
    tags = {tag for tag, word in parts if not word}
    bare = {word for _, word in parts if "_" in word.strip("_")} - tags
    names = [
        f"{word} (without brackets)" if word else tag
        for tag, word in parts
        if not word or word in bare
    ]
    return names if tags else []


def check(answer: str, legal: Collection[str]) -> list[Fault]:
    """All that is wrong with an answer. Any text may be given."""
    if not answer.strip():
        return [Fault("empty")]
    counts = Counter(parse_actions(answer))
    faults = [Fault("unknown_action", n) for n in counts if n not in legal and n not in NO_ACTION]
    faults += [Fault("repeated_action", name) for name, count in counts.items() if count > 1]
    deeds, *said = _DIALOGUE.split(answer)
    has_words = any(character.isalnum() for text in said for character in text)
    if cause := _syntax_fault(answer, deeds, said, has_words):
        faults.append(Fault("broken_syntax", cause))
    return faults if has_words else [*faults, Fault("missing_utterance")]


def _syntax_fault(answer: str, deeds: str, said: Sequence[str], has_words: bool) -> str:
    deeds = deeds.strip()
    if not all(_ONE_ACTION.fullmatch(part.strip()) for part in deeds.removesuffix(",").split(",")):
        return "expected <name>, <name> or <None> first, and nothing else"
    if not said:
        return ""
    if not deeds.endswith(",") or "<dialogue>" not in answer:
        return "expected a comma, then <dialogue>"
    if len(said) > 1 or _tags(said[0]):
        return "a tag follows <dialogue>"
    if has_words and not _UTTERANCE.fullmatch(said[0]):
        return 'expected :"text" after <dialogue>, and nothing else'
    return ""


def legality(answer: str, legal: Collection[str]) -> float:
    """From 0 to 10. As published, `<dialogue>` and `<None>` are legal tags and count."""
    tags = _tags(answer)
    allowed = sum(tag in legal or tag in ("dialogue", *NO_ACTION) for tag in tags)
    return 10 * allowed / len(tags) if tags else 0.0


def overlap(answer: Sequence[str], reference: Sequence[str]) -> float:
    """This and the next two compare lists of actions, from 0 to 100."""
    if not answer or not reference:
        return 100.0 * (not answer and not reference)
    # An action of the answer matches once. Else a reference that repeats it would score over 100.
    shared = Counter(answer) & Counter(reference)
    return 200 * shared.total() / (len(answer) + len(reference))


def lcs(answer: Sequence[str], reference: Sequence[str]) -> float:
    if not answer or not reference:
        return 100.0 * (not answer and not reference)
    above = [0] * (len(reference) + 1)
    for name in answer:
        row = [0]
        for column, other in enumerate(reference):
            row.append(above[column] + 1 if name == other else max(row[-1], above[column + 1]))
        above = row
    return 100 * above[-1] / max(len(answer), len(reference))


def tfidf(answer: Sequence[str], reference: Sequence[str]) -> float:
    """As published, the idf is fitted on just these two lists."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # A second to import.

    vectorizer, texts = TfidfVectorizer(), [" ".join(answer), " ".join(reference)]
    if not all(map(vectorizer.build_analyzer(), texts)):
        return 100.0 * (list(answer) == list(reference))
    first, second = vectorizer.fit_transform(texts).toarray()
    return min(100.0, 100 * float(first @ second))


def as_phrase(name: str) -> str:
    """`get_box_puton_table` as "get box and put it on table", the data's own wording."""
    phrase = name.replace("_puton_", "_and_put_it_on_").replace("_", " ")
    return re.sub(r"^sit ", "sit on ", phrase)
