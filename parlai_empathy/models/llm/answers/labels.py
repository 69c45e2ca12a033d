"""Read one label of a set out of a model's answer."""

import functools
import re
from collections.abc import Sequence

from parlai_empathy.models.llm.answers import claims
from parlai_empathy.models.llm.answers.claims import FILLER, MARK, OR, OUTSIDE, Claim, Force
from parlai_empathy.models.llm.answers.text import answer_part

#: Stock phrases in which a word is no label, though a set may have it.
_STOCK_PHRASES = (
    r"(?:your|good|great|hard|tough|tricky|difficult|interesting|answer (?:the|this|that)) question"
    r"|i(?:'m| am)(?: \w+)? (?:afraid|confident)"
    r"|(?:more|enough|further|additional|given|available) information"
    r"|(?:the|its|this|that|such|emotional) content|(?:to|with|for|from|the) others"
    r"|yes(?: or |[/-])no"
)
#: Labels that are also function words, and what may follow them where they are the answer.
_AFTER_LETTER = r"is|was|or|and|but|because|since|as|seems|fits|would be"
_MAY_FOLLOW = {"a": _AFTER_LETTER, "i": "is|or|because", "no": r"or|it|the|this|because|since|as"}

_WORD = rf"(?!{FILLER}|(?:not|or|and|it|this)\b)[^\W\d][\w-]{{0,30}}\b"
_ITEM = rf"(?:{MARK}|{_WORD})"
_LIST = rf"{_ITEM}(?:(?:,? (?:and|or|&) |[,;] ){_ITEM}){{1,40}}(?=[.,;!\n]|$| \(| because)"
#: Said of an answer, as in "the emotion is clear", these are no answer themselves.
_COMMENT = (
    r"(?:\w+ )?(?:clear|obvious|evident|subtle|simple|tricky|hard|difficult|unclear|ambiguous|mixed"
    r"|positive|negative|strong|below|follows|expressed|shown|conveyed|based|analysis|reasoning"
    r"|\w+ed(?= as))\b"
)
_ANNOUNCED = re.compile(
    rf"((?:{claims.FIELD}|{claims.STATEMENT}|\bi(?:'d| would) say |\bfe(?:els|lt) (?=\S+\.))"
    rf"(?:(?:{FILLER}|an?|one of|(?:\w+ )?(?:sense|feeling) of) ){{0,3}})(?!{_COMMENT})"
    rf"({_LIST}|{_WORD}(?: {_WORD})??(?=[.,;!\n]|$| \(| - | (?:and|but|because|since|as|that|when"
    r"|at|by|about|over|after|with)\b))"
)
_OPENING = re.compile(
    rf"^()(?!{_COMMENT}|{claims.FIELD})({_LIST}|{_WORD}(?=[.!\n]| \(| - |,? because|, s?he ))"
)
_ALTERNATIVE = re.compile(rf"\b{_WORD}(?={OR}{MARK})|({MARK}{OR}|{MARK}\n(?=\w+$)){_WORD}")
#: In "her sister surprised her", the label is a verb.
_OBJECT = re.compile(r" (?:her|him|them|me|us|you)\b")
#: "Although she was sad before, the last line conveys ". The prompt asks about the last line.
_LAST_LINE_AFTER_CONCESSION = re.compile(
    r"(?:although|(?:even )?though|while|whereas) [^.!?\n]*, the (?:last|final)"
    r" (?:line|utterance|turn|message) (?:conveys|expresses|shows|is) "
)


def read_label(text: str, labels: Sequence[str]) -> str | None:
    text = answer_part(text)
    if label := _whole_answer(text, labels):
        return label
    marked = _label_pattern(tuple(labels)).sub(_mark, text)
    marked = _mark_outside_answers(claims.own_words(marked))
    weighed = [Claim(mention, _force(mention)) for mention in claims.mentions(marked)]
    mark = claims.decide(marked, weighed, Force.PLAIN)
    return None if mark is None else labels[claims.index_of(mark)]


def _whole_answer(text: str, labels: Sequence[str]) -> str | None:
    """The label that the text is, but for case, punctuation or a plural."""
    for spelling in (str.lower, _letters, _singular):
        if written := spelling(text):
            matching = [label for label in labels if spelling(label) == written]
            if len(matching) == 1:
                return matching[0]
    return None


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _singular(text: str) -> str:
    # "As" is no plural of the label A.
    letters = _letters(text)
    return letters.removesuffix("s") if len(letters) > 3 else letters


@functools.lru_cache(maxsize=64)
def _label_pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    groups = [_STOCK_PHRASES]
    for index, label in sorted(enumerate(labels), key=lambda entry: -len(entry[1])):
        name = label.lower().strip()
        if not name:
            continue
        words = re.findall(r"[^\W_]+", name)
        pattern = r"\W{1,3}".join(words) if name[-1].isalnum() else re.escape(name)
        if len(name) == 1:  # Not the d of "I'd", nor the a of "a.m.".
            pattern = rf"(?<!\w['.-]){pattern}(?!['.-]\w)"
        if name in _MAY_FOLLOW:
            pattern += rf"""(?! (?!(?:{_MAY_FOLLOW[name]})\b)[*"']?\w)"""
        groups.append(f"(?P<label{index}>{pattern})")
    return re.compile(rf"(?<!\w)(?:{'|'.join(groups)})(?!\w)")


def _mark(match: re.Match[str]) -> str:
    if match.lastgroup is None:
        return match[0]
    return claims.mark_of(int(match.lastgroup.removeprefix("label")))


def _mark_outside_answers(text: str) -> str:
    """Mark the words that are given as an answer, or as one of several, and are no label."""

    def marked(match: re.Match[str]) -> str:
        return match[1] + re.sub(rf"\b{_WORD}", OUTSIDE, match[2])

    text = _OPENING.sub(marked, _ANNOUNCED.sub(marked, text))
    return _ALTERNATIVE.sub(lambda match: (match[1] or "") + OUTSIDE, text)


def _force(mention: claims.Mention) -> Force:
    force = claims.force_of(mention)
    if mention.marks == {OUTSIDE}:
        return min(force, Force.OUTSIDE)
    if force <= Force.STRESSED and (mention.is_only_discussed or _OBJECT.match(mention.after)):
        return min(force, Force.ASIDE)
    ends_answer = force is Force.PLAIN and mention.after in ("", ".")
    if ends_answer and _LAST_LINE_AFTER_CONCESSION.fullmatch(mention.before):
        return Force.STRESSED
    return force
