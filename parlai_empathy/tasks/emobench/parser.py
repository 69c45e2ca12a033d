"""Read which choice an answer picks. One that only discusses the choices picks none."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from parlai_empathy.models.llm.answers.text import ANSWER_WORDS, json_field, without_reasoning
from parlai_empathy.tasks.emobench.corpus import LETTERS

#: Each mention of a choice becomes one private-use character, whether by letter, text or both.
_MARKS = "".join(chr(0xE000 + place) for place in range(len(LETTERS)))
#: Until it is joined to the letter before it, a choice's text is a character from here on.
_FIRST_TEXT = 0xE080
_TEXT = "[\ue080-\ue08f]"
#: A letter that is not on offer, or that stands with another letter's text.
_CLASH = "\ue0ff"
_MARK = f"[{_MARKS}{_CLASH}]"

_JSON_NAMES = (*ANSWER_WORDS, "option", "letter", "cause", "答案", "选项")
_TAGGED = re.compile(r"<answer>([^<]*)</answer>|\\boxed\{(?:\\\w+\{)?([^{}]*)\}", re.I)
_MARKUP = re.compile(
    r"```\w*|</?s>|<\|\w{1,30}\|>|<end_of_turn>|~~[^~\n]{1,80}~~"
    '|[*_`#$"\u201c\u201d\u300c\u300d\ue000-\ue0ff]'
)
_LINE_START = re.compile(r"(?m)^(?:[-+>\u2022] )+")
#: Not the article of "A friend", nor a part of a word. A small letter needs a bracket or a place.
_LETTER = (
    r"[(\[\u3010] ?[A-Ha-h] ?[)\]\u3011]"
    r"|(?<![A-Za-z0-9'-])(?:[B-H]|A(?! (?!(?:is|or|and|because|since|as|seems|would)\b)[a-z]))"
    r"(?![A-Za-z0-9']|[.-][A-Za-z]\b)\)?"
    r"|(?:^|(?<=\n)|(?<=: )|(?<=is ))[a-h](?:\)|(?=\.?(?:\n|$)|\. ))"
)

_NOUN = r"(?:(?:option|choice|letter) |选项 ?)?"
_PICK = rf"{_NOUN}(?P<mark>{_MARK})"
_BEST = r"(?:best|correct|right|most (?:likely|effective|appropriate|suitable|fitting|plausible))"
_LINK = r"(?: (?:is|would be|should be|seems to be)(?: most likely| likely| clearly)?:?| ?:)\s"
_CLAIMS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"\b(?:answer|(?:my|final) choice)(?:{_LINK}?|\n| - ){_PICK}",
        rf"(?:^|\n)(?:choice|option|emotion|cause|action|response):\s?{_PICK}",
        rf"\b(?:the|my) {_BEST}\b[^.!?:\n]{{0,80}}?{_LINK}(?:to )?{_PICK}",
        rf"\bI(?:'d|'ll| would| will)? (?:choose|pick|select|go with|say):?\s{_PICK}",
        rf"(?:^|\n|[.!] )(?:so|therefore|thus|hence),? {_PICK}\.?$",
        rf"{_PICK} (?:is|would be|seems) (?:the answer\b|the {_BEST}\b|(?:best|correct)(?=[.,]|$))",
        rf"(?:答案|(?:最[佳好终合有可]|正确)[^,。:\n]{{0,12}}?)(?:应该|应|就)?(?:[是为]:?|:)\s?{_PICK}",
        rf"(?:^|[,。\n]|我会?|故|所以|因此|应该?|答案)选择?:?\s?{_PICK}",
        rf"{_PICK} ?是(?:最[佳好合有]|正确)",
    )
]
#: Earlier in its sentence, these make a claim no answer.
_UNREAL = re.compile(
    r"\b(?:if|whether|unless|suppose|wrong|incorrect|tempting|might|maybe|perhaps)\b"
    r"|\b(?:not|never) (?:think|sure|believe)|n't (?:think|believe)"
    r"|如果|假如|是否|错误|也许|不(?:会|应该?)?[是为选]",
    re.I,
)
_SENTENCE_END = re.compile(r"[.!?。\n]")
_FINAL = re.compile(r"\bfinal\b|最终|(?:^|\n)(?:answer|答案):", re.I)
#: After a choice, these make it one of several, or a question.
_UNDECIDED = re.compile(
    rf" ?(?:,? ?(?:or|and|&|/|,|、|或者?|和|还是) ?{_NOUN}{_MARK}(?! (?:is|would)\b)|{_MARK}|\?)",
    re.I,
)
_OPENS_LINE = re.compile(rf"(?m)^(?:\d[.)] )?{_PICK}", re.I)
#: It is followed by a pause, a reason, or the choice in other words; not by "is" or "would".
_OPENING = re.compile(
    rf"(?i:{_PICK})(?=$|\n| ?[.:!(。、\u2013\u2014-]|,? ?(?:because|since|as|因为)| [A-Z])"
)
_CLOSING = re.compile(rf"\n{_PICK}[.。]?$", re.I)
_EXPLANATION = re.compile(r"explanation|reason|why|here's why|here is why|解[析释]|理由|原因", re.I)
_GOES_THROUGH_ALL = re.compile(r"\b(?:each|options|choices)\b|选项|逐", re.I)
#: "She would feel proud.", where proud is a choice.
_ONE_SENTENCE = re.compile(
    rf"[^.,!?。\n{_MARKS}{_CLASH}]{{0,50}}"
    rf"(?:\b(?:feels?|felt|should|because) |感到|应该|因为){_PICK}[.。]?"
)
_DENIAL = re.compile(r"\b(?:not|never|may|could)\b|n't|[不没]|可能")


def parse_choice(reply: str, choices: Sequence[str]) -> str | None:
    """Give the letter of the one choice that the reply commits to; None if it is unclear."""
    text = _marked(_answer_part(reply), choices)
    claims = sorted([*_stated(text), *_opening(text), *_closing(text)])
    if not claims:
        sentence = _ONE_SENTENCE.fullmatch(text)
        is_plain = sentence and not (_DENIAL.search(text) or _UNREAL.search(text))
        claims = [(0, sentence["mark"], False)] if sentence and is_plain else []
    if not claims:
        return None
    _, mark, is_final = claims[-1]
    is_settled = is_final or all(other == mark for _, other, _ in claims)
    return LETTERS[_MARKS.index(mark)] if is_settled and mark != _CLASH else None


#: Where it stands, the choice's mark, and whether it overrides earlier claims.
_Claim = tuple[int, str, bool]


def _stated(text: str) -> list[_Claim]:
    """Claims such as "Answer: C" and "I would pick C"."""
    claims = []
    for match in (match for pattern in _CLAIMS for match in pattern.finditer(text)):
        place = match.start("mark")
        lead = _SENTENCE_END.split(text[max(0, match.start() - 80) : match.start() + 1])[-1][:-1]
        is_last_of_several = re.search(rf"{_MARK} ?(?:or|and|nor|或|和) ?$", lead)
        if not _UNREAL.search(lead + match[0]):
            is_open = is_last_of_several or _UNDECIDED.match(text, place + 1)
            is_final = bool(_FINAL.search(lead + match[0]))
            claims.append((place, _CLASH if is_open else match["mark"], is_final))
    return claims


def _opening(text: str) -> list[_Claim]:
    """A choice that opens the reply, unless it is the first of a list."""
    if not (match := _OPENING.match(text)) or _UNDECIDED.match(text, match.end()):
        return []
    mark, later_lines = match["mark"], text.partition("\n")[2]
    listed = _OPENS_LINE.findall(later_lines)
    if (next_line := _OPENS_LINE.match(later_lines)) and next_line["mark"] != mark:
        return []
    is_explained = mark in listed or _EXPLANATION.match(later_lines)
    if mark == _MARKS[0] and listed and not is_explained:
        return []
    return [(match.start("mark"), mark, False)]


def _closing(text: str) -> list[_Claim]:
    """A choice alone on the last line, unless a list of the choices was cut off there."""
    if not (match := _CLOSING.search(text)):
        return []
    line_before = text[: match.start()].rpartition("\n")[2]
    listed = "".join(_OPENS_LINE.findall(text))
    goes_on_with_list = len(listed) > 1 and listed[-2:] in _MARKS
    starts_list = listed == _MARKS[0] and _GOES_THROUGH_ALL.search(line_before)
    is_one_of_several = _OPENS_LINE.match(line_before) and _MARKS[:2] not in listed[:-1]
    if goes_on_with_list or starts_list or is_one_of_several:
        return []
    return [(match.start("mark"), match["mark"], False)]


def _answer_part(reply: str) -> str:
    """As `answers.text.answer_part`, but in its own case: a capital tells A from the article."""
    text = without_reasoning(reply)
    if tagged := _TAGGED.findall(text):
        text = "".join(tagged[-1])
    field = json_field(text, _JSON_NAMES)
    return _plain(text if field is None else field)


def _plain(text: str) -> str:
    text = _MARKUP.sub("", unicodedata.normalize("NFKC", text).replace("\u2019", "'"))
    lines = (" ".join(line.split()) for line in text.splitlines())
    return _LINE_START.sub("", "\n".join(filter(None, lines)))


@functools.lru_cache(maxsize=64)
def _any_of(spellings: tuple[str, ...]) -> re.Pattern[str]:
    """A pattern with a group for each spelling, in their order."""
    ways = (re.escape(spelling).replace(r"\&", "(?:&|and)") or "(?!)" for spelling in spellings)
    groups = "|".join(f"({way})" for way in ways) or "(?!)"
    return re.compile(rf"(?<![a-z])'?(?:{groups})(?![a-z])(?:[!?。]|\.(?='))?'?", re.I)


def _marked(text: str, choices: Sequence[str]) -> str:
    spellings = [_plain(choice).strip(" '.!?。") for choice in choices]
    longest_first = tuple(sorted(spellings, key=lambda spelling: (-len(spelling), spelling)))

    def mark_text(match: re.Match[str]) -> str:
        spelling = longest_first[(match.lastindex or 1) - 1]
        if spellings.count(spelling) > 1:
            return match[0]  # Only a letter can tell such choices apart.
        return chr(_FIRST_TEXT + spellings.index(spelling))

    def mark_mention(match: re.Match[str]) -> str:
        by_text = [ord(marker) - _FIRST_TEXT for marker in re.findall(_TEXT, match[0])]
        by_letter = [LETTERS.index(x.upper()) for x in re.findall("[A-Ha-h]", match[0])]
        places = {*by_text, *by_letter}
        return _MARKS[min(places)] if len(places) == 1 and max(places) < len(choices) else _CLASH

    # Most replies are a bare letter, and need no pattern to be compiled for them.
    if not (len(text) == 1 and text in LETTERS):
        text = _any_of(longest_first).sub(mark_text, text)
    mention = rf"(?:{_LETTER})(?: ?[.:、\u2013\u2014-]? ?(?:{_TEXT}|\({_TEXT}\)))?|{_TEXT}"
    return re.sub(mention, mark_mention, text)
