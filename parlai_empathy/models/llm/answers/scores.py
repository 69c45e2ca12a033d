"""Read a score on a scale out of a judge's answer."""

import re

from parlai_empathy.models.llm.answers import claims
from parlai_empathy.models.llm.answers.claims import OUTSIDE, STRESS, Claim, Force
from parlai_empathy.models.llm.answers.text import answer_part

_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
#: "One" is mostly a pronoun, as in "a kind one" and "no one".
_NUMBER_WORD = re.compile(
    rf"\b(?:{'|'.join(word for word in _WORDS if word != 'one')})\b"
    r"""|(?:^|(?<=[:*"\n])|(?<=: )|(?<=\ba )|(?<=\b(?:is|it|of) )|(?<=from )|(?<=tween ))one\b"""
    r"|\bone(?= (?:out of|to|or|star)\b)"
)
_GLOSS = r"(?: ?\([^()\n]{1,40}\))?"
_RANGE = re.compile(
    rf"(?<![\w.])(-?\d{{1,3}}){_GLOSS} ?(?:to|through|and|-) ?(\d{{1,3}})(?!\.?\d){_GLOSS}"
)
_NAMES_SCALE_BEFORE = re.compile(r"(?:scale(?: of| from|:)? \(?|(?:score|rating) \()$")
_POINTS = re.compile(r"\b(\d{1,3})[- ]point (?:likert )?scale")
#: "Out of 5" with no number before it.
_TOP = re.compile(
    r"(?:^|(?<=[a-z.,] )(?<!stars )(?<!points )|(?<=[a-z] \()|(?<=\n))out of (\d{1,3})\b"
)
_NUMBER = re.compile(
    r"(?<![\w.$#])(?P<number>-?\d{1,6}(?:\.\d{1,6})?)(?!\w|\.\d)"
    r"(?P<vague>[,\u00b7]\d{1,6}|\+|[ ]?[\u00bc-\u00be]| 1/2| and a half| point \d)?"
    r"(?:(?P<stars>\*?[- ]stars?\b)|\*? points\b(?! (?:for|off)\b))?"
    r"(?:\*? ?(?:/|\(?out of(?: a possible)?|of(?= \d)) ?\*?(?P<top>\d{1,6}(?:\.0)?)\)?)?",
    re.ASCII,
)
#: Any other word after a number makes it a count, as in "2 questions".
_COUNTS = re.compile(
    r"\*?(?:%|:\d|-[a-z]| (?!(?:or|and|to|but|for|on|in|at|as|because|since|given|due|if|with|the"
    r"|this|it|i|is|was|would|seems|feels|fits|means|reflects|indicates|overall|here|though"
    r"|although|rather|instead|score|rating|very|not|fully|somewhat|good|poor|excellent"
    r"|explanation|reason|reasoning)\b)[a-z])"
)
_LIST_NUMBER = re.compile(r"(?m)(?<!score:\n)(?<!rating:\n)(?<!answer:\n)^\*?\d{1,2}[.)]\*? ")
_OPENS_LIST = re.compile(r"\*?1[.)]\*? (?:\*|[\w ]{1,30}:|(?s:.*)\s\*?2[.)]\*? )")

_SCORING = re.compile(
    r"\b(?:rate[ds]?\b.*|(?:scor(?:e[ds]?|ing)|rating|grade|giv(?:e|es|ing)|gets|deserves?|earns?"
    r"|merits?|warrants?|award|assign)(?: [\w']+){0,4} )$"
)
_NOUN = re.compile(r"(?:\ba (?:\w+ )?|:|^level )$")
#: A bound, an end of the scale, or what another reply would get.
_NO_SCORE_BEFORE = re.compile(
    r"\b(?:(?:at least|at most|above|below|over|under|up to|short of|from(?: \w+ing)?|where"
    r"|have been|(?<!seems )(?<!appears )to (?:get|earn|reach|score|achieve|deserve|merit)"
    r"|could (?:get|earn|reach)|for)(?: an?)?(?: (?:perfect|full|higher))?(?: \w+ of)?"
    r"|(?:best|worst|top|highest|lowest|max|maximum|min|minimum|perfect)(?: possible)?"
    r"(?: (?:score|rating)(?: \w+){0,5}?)?(?: is| would be| being)?)[ :]$"
)
#: The number belongs to someone or something else.
_OTHER_SUBJECT = re.compile(
    r" ?(?:(?:the )?(?:speaker|number of|length|\w+ count)|s?he|they|(?:most )?people|others"
    r"|an? (?:ideal|better|perfect|\w+er) \w+ would)\b"
)
_NO_SCORE_AFTER = re.compile(
    r" (?:would (?:need|require|mean|have|show|take)|means|indicates|is (?:reserved|for|the"
    r" (?:\w+est|best|worst|max\w*|min\w*)))\b| or (?:more|less|higher|lower|above|below)\b"
)
#: Marks are characters, so their number is limited.
_MOST_SCORES = 10_000


def read_score(text: str, scale: tuple[int, int]) -> float | None:
    text = _NUMBER_WORD.sub(lambda word: str(_WORDS.index(word[0])), answer_part(text))
    if _names_another_scale(text, scale):
        return None
    text = _POINTS.sub("scale", _without_list_numbers(text))
    text = _RANGE.sub(lambda match: _without_scale(match, scale), text)
    text = _TOP.sub("", text)
    indices: dict[float, int] = {}

    def mark(match: re.Match[str]) -> str:
        is_rating = bool(match["top"] or match["stars"])
        if not is_rating and _COUNTS.match(text, match.end()):
            return match[0]
        score = float(match["number"])
        is_on_scale = scale[0] <= score <= scale[1] and float(match["top"] or scale[1]) == scale[1]
        if match["vague"] or not is_on_scale or len(indices) >= _MOST_SCORES:
            return STRESS * is_rating + OUTSIDE
        return STRESS * is_rating + claims.mark_of(indices.setdefault(score, len(indices)))

    marked = claims.own_words(_NUMBER.sub(mark, text))
    weighed = [Claim(mention, _force(mention)) for mention in claims.mentions(marked)]
    chosen = claims.decide(marked, weighed, Force.STRESSED)
    return None if chosen is None else list(indices)[claims.index_of(chosen)]


def _names_another_scale(text: str, scale: tuple[int, int]) -> bool:
    for match in _RANGE.finditer(text):
        start, end = match.span()
        is_scale = _NAMES_SCALE_BEFORE.search(text, max(0, start - 15), start)
        if (is_scale or text.startswith(" scale", end)) and _ends(match) != tuple(scale):
            return True
    if any(int(top) != scale[1] for top in _TOP.findall(text)):
        return True
    points = {scale[1], scale[1] - scale[0] + 1}
    return any(int(count) not in points for count in _POINTS.findall(text))


def _ends(match: re.Match[str]) -> tuple[int, int]:
    return int(match[1]), int(match[2])


def _without_scale(match: re.Match[str], scale: tuple[int, int]) -> str:
    """The scale's own range is no score. Any other becomes a list of two."""
    if _ends(match) == tuple(scale):
        return "the scale"
    return f"{match[1]} to {match[2]}"


def _without_list_numbers(text: str) -> str:
    """In "4. It is kind." the opening number is a score, unless it is the 1 of a list."""
    is_list = bool(_OPENS_LIST.match(text))
    return _LIST_NUMBER.sub(lambda match: "" if is_list or match.start() else match[0], text)


def _is_for_another_aspect(mention: claims.Mention) -> bool:
    """As the 2 is in "4 for fluency and 2 for empathy"."""
    return not mention.lead.strip() and mention.after.startswith(" for ")


def _force(mention: claims.Mention) -> Force:
    """A number is a score only where its clause treats it as one."""
    force = claims.force_of(mention)
    if force <= Force.ASIDE:
        return force
    if _NO_SCORE_BEFORE.search(mention.lead) or _NO_SCORE_AFTER.match(mention.after):
        return Force.ASIDE
    if _OTHER_SUBJECT.match(mention.lead) or mention.is_only_discussed:
        return Force.ASIDE
    if force >= Force.STATED:
        return force
    if _SCORING.search(mention.lead) or _is_for_another_aspect(mention):
        return claims.raised(Force.STATED, mention)
    if force is Force.STRESSED or _NOUN.search(mention.lead):
        return claims.raised(Force.STRESSED, mention)
    ends_in_brackets = mention.before.endswith("(") and mention.after in (")", ").")
    return Force.STRESSED if ends_in_brackets or not mention.start else force
