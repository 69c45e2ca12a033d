"""Read which of two replies a judge prefers."""

import re
from dataclasses import replace

from parlai_empathy.models.llm.answers import claims
from parlai_empathy.models.llm.answers.claims import Claim, Force
from parlai_empathy.models.llm.answers.text import answer_part

VERDICTS = ("first", "second", "tie")

_FIRST, _SECOND, _TIE = map(claims.mark_of, range(3))
_OTHER = {frozenset(_FIRST): frozenset(_SECOND), frozenset(_SECOND): frozenset(_FIRST)}

_REPLY = r"(?:reply|response|answer|one|option|conversation|chatbot)"
#: Ordinals that order the judge's own remarks, or that count something other than the replies.
_NO_VERDICT = (
    r"(?:at|a|an|her|his|their|its|my|on|me|i|i'll|let's) (?:first|second)"
    r"|(?:the )?(?:first|second)[- ]"
    r"(?:of all|off|glance|sentence|line|part|half|person|time|turn|place|best|thing|point)"
    rf"|(?m:^)\*?(?:the )?(?:first|second) {_REPLY}(?=\*?:)|first(?: -|:) (?:both|let)"
    r"|(?:^first|(?:(?<=\n)|(?<=[.!?:] ))(?<!answer: )(?<!verdict: )(?:first|second)),"
    r"(?! (?:because|since|as it|as the|second|tie|or|not|by|\w+ly\.))"
)
_VERDICT = re.compile(
    rf"(?<!\w)(?:{_NO_VERDICT}"
    rf"|(?P<first>(?:the \*?)?(?:first|1st)(?:\*? {_REPLY})?|{_REPLY} #?1)"
    rf"|(?P<second>(?:the \*?)?(?:second|2nd)(?:\*? {_REPLY})?|{_REPLY} #?2)"
    r"|(?P<tie>(?:a \*?)?tie|tied|a draw))(?!\w)"
)

_MERIT = (
    r"(?:empath\w+|sympath\w+|understanding|relevant|coherent|informative|information|helpful"
    r"|supportive|support|fluent|appropriate|suitable|fitting|natural|compassion\w*|caring|warmth"
    r"|warm|kind|thoughtful|considerate|engaging|effective(?:ly)?|attuned|validating|to say)"
)
_PRAISE = (
    r"\b(?:better|best|stronger|warmer|kinder|superior|preferable|preferred|wins|winner|beats"
    r"|does more to"
    rf"|(?:more|most|greater|deeper) (?:\w+ly |emotional )?{_MERIT})\b"
)
_BLAME = rf"\b(?:worse|worst|weaker|inferior|loses|loser|(?:less|least) (?:\w+ly )?{_MERIT})\b"
_COMPARISON = re.compile(rf"(?P<praise>{_PRAISE})|(?P<blame>{_BLAME})")
_ASKS_FOR_MERIT = re.compile(rf"{_PRAISE}|\bprefer|\bdid more to\b")
#: "The longer reply is", "Better:".
_DESCRIPTION = re.compile(
    rf"(?:\b(?!(?:the|my|final|correct|overall)\b)\w+ {_REPLY}(?: here| overall)?"
    r" ?(?:is|would be|:)"
    rf"|(?:{_PRAISE}|{_BLAME})(?: is|:)) ?$"
)
#: Between a reply and its comparison, these words make it no finding: "could be better".
_UNREAL = re.compile(
    r"n't|\b(?:not|no|never|hardly|neither|nor|could|would|might|should|may|needs?|lacks?|fails?"
    r"|tries|only|wish\w*|hopes?|feels? better|get(?:s|ting)?|says|than|far from)\b"
)
_CALLS_A_TIE = re.compile(r"(?:^|\bis|'s|\bare|\bcall it|\b(?:equal|same|alike):) ?$")
#: What is said of a reply ends here. It goes on over "and".
_PREDICATE_END = re.compile(
    rf"[.,;:!?\n(]| - |\b(?:but|because|since|while|whereas|though|although)\b|{claims.MARK}"
)
#: "Is better" settles more than "is more fluent" or "is better in style".
_OUTRIGHT = re.compile(r"\b(?:better|wins|winner|overall) ?$")
_COMPARED_WITH = re.compile(r"\b(?:than|over|to|with|unlike|beats|against) $")


def read_verdict(text: str, question: str = "") -> str | None:
    marked = claims.own_words(_VERDICT.sub(_mark, answer_part(text)))
    # In "unlike the first, the second is kind", the two are no list.
    marked = re.sub(rf"({claims.MARK}),(?= {claims.MARK} (?!or\b))", r"\1; so", marked)
    # Asked "which is ruder?", a judge who calls one reply better has not chosen it.
    asks_for_merit = not question or bool(_ASKS_FOR_MERIT.search(question.lower()))
    weighed = [_claim(mention, asks_for_merit) for mention in claims.mentions(marked)]
    mark = claims.decide(marked, weighed, Force.STRESSED)
    return None if mark is None else VERDICTS[claims.index_of(mark)]


def _mark(match: re.Match[str]) -> str:
    return claims.mark_of(VERDICTS.index(match.lastgroup)) if match.lastgroup else match[0]


def _claim(mention: claims.Mention, asks_for_merit: bool) -> Claim:
    """Any judge discusses both replies, so only a choice or a comparison is a verdict."""
    force, aside = claims.force_of(mention), Claim(mention, Force.ASIDE)
    if _COMPARED_WITH.search(mention.lead) and force < Force.STATED:
        return aside
    if force is Force.DENIED:
        # "The first is not rude" says nothing of who wins.
        denies_the_win = not mention.tail or re.search(_PRAISE, mention.tail)
        return Claim(mention, force) if denies_the_win else aside
    if force is Force.ASIDE:
        return aside
    if _TIE in mention.marks and _CALLS_A_TIE.search(mention.lead):
        if mention.is_only_discussed:
            return aside
        return Claim(mention, max(force, Force.STRESSED))
    predicate = _PREDICATE_END.split(mention.after, maxsplit=1)[0]
    if _DESCRIPTION.search(mention.lead):
        comparison = _COMPARISON.search(mention.lead)
    elif comparison := _COMPARISON.search(predicate):
        if _UNREAL.search(predicate, 0, comparison.end()):
            return aside
        if mention.is_qualified and "overall" not in predicate:
            # "The first is warmer, but" names no winner, and outweighs a like point for the second.
            return Claim(replace(mention, marks=frozenset(claims.OUTSIDE)), Force.STATED)
    else:
        is_subject = bool(mention.tail) and mention.before.endswith((": ", "\n", "say "))
        is_stress_alone = force is Force.STRESSED and bool(mention.tail)
        if is_subject or is_stress_alone:
            return Claim(mention, Force.PLAIN)
        return Claim(mention, force)
    if not comparison or not asks_for_merit or mention.marks not in _OTHER:
        return aside
    if comparison.lastgroup == "blame":
        mention = replace(mention, marks=_OTHER[mention.marks])
    is_field = mention.lead.endswith(":") and not mention.tail
    is_outright = is_field or _OUTRIGHT.search(predicate)
    return Claim(mention, claims.raised(Force.GIVEN if is_outright else Force.STATED, mention))
