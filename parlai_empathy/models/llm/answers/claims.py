"""Weigh each mention of a possible answer by the words around it, and choose among them.

A reader of labels, scores or verdicts first replaces each mention with a mark, one private-use
character. The patterns here then fit all three. Each looks at a bounded stretch of text on either
side of a mark, so the work grows in proportion to the text.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from parlai_empathy.models.llm.answers.text import ANSWER_WORDS

#: The mark of an answer that is not on offer, such as "elated" or "7 out of 10".
OUTSIDE = "\U000f0000"
#: It precedes a mark that was in bold or in quotes.
STRESS = "\ue000"
#: A pattern for any mark.
MARK = f"(?:{STRESS}?[{OUTSIDE}-\U0010ffff])"

_ANSWER = rf"\b(?:{'|'.join(ANSWER_WORDS)})\b"
#: "Answer: " and "Score (1-5) = ".
FIELD = rf"{_ANSWER}(?: \([^()\n]{{0,30}}\))? ?(?:[:=]|-(?= )|\n)\s?"
#: "The emotion in the last line is ".
STATEMENT = (
    rf"{_ANSWER}[^.,;:!?\n]{{0,60}}? "
    r"(?:is|was|(?:would|will|may|might|could|should|must|to) be)\b ?:?\s?"
)
#: Words that stand beside an answer and add nothing to it.
FILLER = (
    r"(?:\w{2,20}(?<!on)ly|likely|most|maybe|perhaps|sure|well|ok|okay|alright|hmm+|yes|no|so|thus"
    r"|hence|therefore|however|though|then|here|indeed|overall|just|still|interesting)\b"
)

_MAYBE = r"(?:(?:maybe|perhaps|possibly|even|rather|a),? ){0,2}"
#: What joins two alternatives.
OR = rf"(?:[.,]? \(?or,? {_MAYBE}|/)"

_REACH = 160
_MENTIONS = re.compile(
    rf"{MARK}(?:(?:(?: ?[,/&+] ?|[ -])(?:(?:and|nor|and/or|to|vs\.?) )?{_MAYBE}|{OR}"
    rf"| \((?=maybe|perhaps|possibly){_MAYBE}|(?:\n|; |, [\w ]{{1,30}}, )(?={MARK}(?:[.;\n]|$))"
    rf"){MARK})*"
)
_CLAUSE_END = re.compile(
    r"[.!?](?!\w)|[\n,;:()]| - |\b(?:but|and|yet|however|which)\b"
    r"|(?<!not )(?<!n't )\bso\b(?! much| far)"
    r"|(?=\b(?:because|since|when|after|although|though|while|whereas|despite|if|unless"
    r"|as (?:s?he|they|it|there|the))\b)"
)
_SENTENCE_END = re.compile(r"[.!?](?!\w)|\n")
_QUOTATION = re.compile(r"""(?<!\w)(?:"[^"\n]{1,400}"|'(?:[^'\n]|'(?=\w)){1,400}')(?!\w)""")
_EMPHASIS = re.compile(r"""[*"\[\]{}$]|(?<!\w)'|'(?!\w)""")
_STRESSED = re.compile(rf"""[*"'\[](?=[{OUTSIDE}-\U0010ffff])""")
_NOT_A_DENIAL = re.compile(
    r"\b(?:not (?:only|just)|nothing but|(?:no|without(?: a| any)?) doubt|(?:none|nothing) other"
    r" than|(?:can|could)(?:n?'t| ?not) (?:help(?: but)?|stop|be more)|more or less"
    r"|(?<=who )\w+(?:n't| not)|if (?:i (?:had|have) to|i must|forced to))\b"
)

_NEGATION = (
    r"(?:\b(?:not|no|never|neither|nor|none|nothing|cannot|without|than|instead of|except"
    r"|hardly|scarcely|barely|(?:hard|difficult|wrong|mistake|stretch) to|less|pretend\w* to"
    r"|far from|opposite of|free of|lack(?:s|ing)?|absence|doubt|unable|unsure|unlike"
    r"|stopped (?=being|feeling)\w+)|n't)\b"
)
_REJECTION = (
    r"\b(?:unlikely|wrong|incorrect|absent|rul(?:e|es|ed|ing) out|exclud\w+|reject\w*|mistaken?"
    r"|disagree\w*|discard\w*|dismiss(?:ed)?|avoid (?:the )?(?:label|answer|saying|calling)"
    r"|eliminat\w+|inaccurate|impossible|implausible|misleading|(?:less|least) (?:likely|fitting))"
)
_DENIED_BEFORE = re.compile(
    rf"{_NEGATION} (?:(?!her |his |their |how )[\w']+ ){{0,3}}$|\bnon[- ]?$|\bun-$|\bnot:$"
    rf"|{_NEGATION}(?: \w+)? (?:think|say|call|consider|label|classify|describe|give|rate)\b[^:]*$"
    rf"|{_REJECTION}(?: \w+){{0,3}}[ :]$"
)
_DOUBTED_BEFORE = re.compile(rf"(?:{_NEGATION}|\bunlikely\b)[^:]*$")
_DENIED_AFTER = re.compile(
    r"(?: (?:here|itself|label|\w+ly))? (?:cannot|(?:is|are|was|does|do|did|would|should|can|seems?"
    rf"|feels|sounds|appears)(?: \w+ly)?(?:n?'t| not| never|(?: \w+){{0,3}} (?:{_REJECTION}|too \w+"
    r"|a stretch|poor|unfair|bad fit|out of the question)))\b"
    rf"|,? (?:and|but)(?: i| then){{0,2}} (?:{_REJECTION}(?: with)? (?:it|that)|ruled it out)\b"
    rf"| ?[-:(?] ?(?:{_REJECTION}|no|nope|none|false|0%?|(?:\w+ly )?not"
    r"(?: \w+ly| present| here| quite| applicable)?)(?:[.,;)\n]|$)|, (?:no|not)(?:[.!]|$)"
)
_ASIDE_BEFORE = re.compile(
    r"\b(?:if|whether|unless|(?:could|might|may) also|another|secondary|alternative(?:ly|s)?"
    r"|runner-up|second[- ]best"
    r"|previous|earlier|initial(?:ly)?|at first|tempt\w+|confidence|options|choose from|example"
    r"|(?:one|some|you|others) (?:might|could|may|would)|other (?:\w+ )?(?:emotion|label|answer)s?"
    r"|(?:hint|touch|trace|tinge|undertone|element|note)s? of|(?:with|is|'s|see) some"
    r"|(?:close|similar|akin) to|border\w+ on|used to|had been)\b[^:]{0,45}:?$"
)
_ASIDE_AFTER = re.compile(
    r",? (?:if|unless|too|as well)\b| (?:is|could|would|might|may) (?:also|close|secondary)\b"
    r"|(?: at first| before| earlier)?,? but (?:now|then|not any ?more|no longer)\b"
    r"|[^.,;:!\n(]*\?"
)
#: Where a sentence is about the mention, as "joy fits" is, only these make it an answer.
_AFFIRMED_AFTER = re.compile(
    r" (?:fits|applies|dominates|stands out|it is|best \w+s|(?:is|are|seems|would be)"
    r"(?: (?:the|my|a|an|to be|most|\w+ly)){0,3} (?:right|correct|best|likely|fitting|appropriate"
    r"|evident|clear|apparent|present|expressed|conveyed|shown|felt|dominant|main|primary|closest"
    r"|fair|good|accurate|suitable|answer|label|emotion|choice|what))\b"
)
_VERB_AFTER = re.compile(
    r" (?:is|are|was|would|will|won't|could|can|may|might|has|hardly|seems|fails|sounds|misses)\b"
)
_HEDGE = re.compile(r"\b(?:could|might|may|seems?|looks?|appears?)\b")
_BUT_AFTER = re.compile(r"[^.;!?\n]*\b(?:but|however|yet|though|although)\b")
_REASON = re.compile(r" ?(?:because|since|when|after|although|though|while|whereas|despite|as)\b")

_FIELD = re.compile(rf"{FIELD}(?:\w+ ){{0,3}}$")
_STATEMENT = re.compile(rf"{STATEMENT}(?:\w+ ){{0,3}}$")
_CHOICE_BEFORE = re.compile(
    r"\b(?:(?:i|i'd|i'll|i'm|we)(?: \w+){0,2} (?:say|choose|pick|select|prefer|go(?:ing)? with"
    r"|vote for|lean towards?)(?: it's| it is)?|(?:classif|label|categori)\w+(?: \w+){0,3} as"
    r"|vote goes to|falls under|belongs (?:in|to)|(?:best|closest)(?: fit| match)? is)"
    r" ?:? (?:an? )?$"
)
_CHOICE_AFTER = re.compile(
    r" (?:fits best|is (?:the|my) (?:\w+ )?(?:answer|label|best|closest|most \w+))\b"
)
_IT_IS = re.compile(rf"\b(?:it|this|that)(?:'s| is) (?:{FILLER} ){{0,2}}(?:an? )?$")
_OPENS_SENTENCE = re.compile(rf"(?:^|\n|[.!?] |, (?=so ))(?:#+ )?(?:{FILLER},? ){{0,3}}$")
_ENDS_SENTENCE = re.compile(r"$|\n|[.!](?!\w)| [^\w\s(=-]+(?:\n|$)")
_ENDS_HEADING = re.compile(r":| ?[(=]| - ")
_ENDS_OPENING = re.compile(r"[,;]| (?:because|since|as)\b")
_FINAL = re.compile(r"\b(?:final|overall|correct|revised|ultimately|conclusion)\b")
_THEREFORE = re.compile(r"\b(?:so|therefore|thus|hence)\b")
_CONTRAST = re.compile(r"\b(?:but|however|yet|instead|in fact|in reality)\b")
_RETRACTION = re.compile(
    r"(?:[.,;!?(-] ?|\n|\bbut )(?:(?:oh |no )?wait(?=[,.:!]| -| no)|scratch that|correction"
    r"|on (?:second thoughts?|reflection)|i take that back|i was wrong|just kidding"
    r"|(?:actually,? no|that(?:'s| is) (?:wrong|incorrect|not right))(?=[,.:!]|$))"
)
_AFTERTHOUGHT = re.compile(r"(?:[.,;!?(-] ?|\n|\bbut )(?:actually|i mean)\b")


class Force(IntEnum):
    #: "not joy", "joy is unlikely".
    DENIED = 0
    #: "if it were joy", "a hint of joy", "because of her joy". It is never the answer.
    ASIDE = 1
    PLAIN = 2
    #: "**joy**", "it is joy".
    STRESSED = 3
    #: "Emotion: elated". It outweighs labels that are merely used, and no announced one.
    OUTSIDE = 4
    #: "the emotion is joy", "I would say joy".
    STATED = 5
    #: "Answer: joy", or the word alone.
    GIVEN = 6
    #: "Final answer: joy".
    FINAL = 7


@dataclass(frozen=True)
class Mention:
    """One mark, or a list of them such as "joy or anger"."""

    marks: frozenset[str]
    is_stressed: bool
    start: int
    #: The nearby text on each side.
    before: str
    after: str
    #: The parts of those in the mention's own clause. A field's name counts, with its colon.
    lead: str
    tail: str

    @property
    def sentence_lead(self) -> str:
        return _SENTENCE_END.split(self.before.rstrip())[-1]

    @property
    def is_qualified(self) -> bool:
        """Whether its sentence goes on with "but"."""
        return bool(_BUT_AFTER.match(self.after))

    @property
    def is_only_discussed(self) -> bool:
        """Whether it opens a clause that says something of it, other than that it fits."""
        is_subject = self.lead.strip() in ("", "a") and _VERB_AFTER.match(self.after)
        return bool(is_subject) and not _AFFIRMED_AFTER.match(self.after)


@dataclass(frozen=True)
class Claim:
    mention: Mention
    force: Force


def mark_of(index: int) -> str:
    """The mark of the possible answer with this index."""
    return chr(ord(OUTSIDE) + 1 + index)


def index_of(mark: str) -> int:
    return ord(mark) - ord(OUTSIDE) - 1


def own_words(marked: str) -> str:
    """Without quotations from the dialogue, markup, and phrases that only look like a denial."""

    def unless_long(quotation: re.Match[str]) -> str:
        is_whole_answer = len(quotation[0]) >= len(marked) - 1
        return quotation[0] if is_whole_answer or quotation[0].count(" ") < 2 else "that quotation"

    text = _EMPHASIS.sub("", _STRESSED.sub(STRESS, _QUOTATION.sub(unless_long, marked)))
    text = _NOT_A_DENIAL.sub("", re.sub(r"\b(?:any|every)thing but\b", "not", text))
    text = re.sub(r"(\b(?:not|never)|n't)(?: at all)?, [\w ]{1,30},", r"\1", text)
    text = re.sub(r"(?m)^ ?(?:\d{1,2}[.)] )?| $", "", re.sub(" +", " ", text))
    # "Not joy, anger." is no list, where "not joy, anger or fear" is one.
    return re.sub(rf"(\bnot {MARK}),(?= {MARK}(?:[.!\n]|$))", r"\1 but", text).strip()


def mentions(text: str) -> Iterator[Mention]:
    for match in _MENTIONS.finditer(text):
        start, end = match.span()
        before, after = text[max(0, start - _REACH) : start], text[end : end + _REACH]
        if before.rstrip().endswith(":"):
            lead = _CLAUSE_END.split(before.rstrip()[:-1])[-1] + ":"
        else:
            lead = _CLAUSE_END.split(before)[-1]
        marks = frozenset(character for character in match[0] if character >= OUTSIDE)
        tail = _CLAUSE_END.split(after, maxsplit=1)[0].strip()
        yield Mention(marks, STRESS in match[0], start, before, after, lead, tail)


def force_of(mention: Mention) -> Force:
    lead = mention.lead
    if _DENIED_BEFORE.search(lead):
        return Force.DENIED
    if _DENIED_AFTER.match(mention.after):
        # "Her anger is not subtle" denies no anger.
        return Force.ASIDE if lead.endswith(("the ", "her ", "his ", "their ")) else Force.DENIED
    if _DOUBTED_BEFORE.search(lead) or _ASIDE_BEFORE.search(lead):
        return Force.ASIDE
    if _ASIDE_AFTER.match(mention.after):
        return Force.ASIDE
    if announced := _announced(mention):
        return raised(announced, mention)
    if _REASON.match(lead) or (_HEDGE.search(lead) and mention.is_qualified):
        return Force.ASIDE
    if mention.is_stressed or (not mention.tail and _IT_IS.search(lead)):
        return Force.STRESSED
    return Force.PLAIN


def raised(force: Force, mention: Mention) -> Force:
    """An announced answer weighs more where its sentence draws a conclusion."""
    if _FINAL.search(mention.sentence_lead):
        return Force.FINAL
    return Force.GIVEN if _THEREFORE.search(mention.sentence_lead) else force


def _announced(mention: Mention) -> Force | None:
    before, after = mention.before, mention.after
    if before.endswith("the ") and mention.tail:
        return None  # "Answer: the surprise party upset her."
    if _FIELD.search(before):
        return Force.GIVEN
    if _STATEMENT.search(before) or _CHOICE_BEFORE.search(before) or _CHOICE_AFTER.match(after):
        return Force.STATED
    if not _OPENS_SENTENCE.search(before):
        return None
    if _ENDS_SENTENCE.match(after) or (not before and _ENDS_OPENING.match(after)):
        return Force.GIVEN
    return Force.STATED if _ENDS_HEADING.match(after) else None


def decide(text: str, claims: Sequence[Claim], weakest: Force) -> str | None:
    """The mark that the strongest claims agree on, unless the text takes it back.

    A claim below `weakest` can stand in another's way, and cannot be the answer.
    """
    standing = _after_corrections(text, claims)
    if len(standing) < len(claims):
        weakest = max(weakest, Force.STRESSED)
    force = max((claim.force for claim in standing), default=Force.DENIED)
    if force < weakest:
        return None
    lowest = Force.ASIDE if force is Force.PLAIN else force
    strongest = [claim.mention for claim in standing if claim.force >= lowest]
    marks = frozenset().union(*(mention.marks for mention in strongest))
    if len(marks) > 1 or OUTSIDE in marks:
        return None
    for claim in standing:
        mention, is_later = claim.mention, claim.mention.start > strongest[-1].start
        is_denial = claim.force is Force.DENIED and marks <= mention.marks
        if is_denial and (is_later or force < Force.STATED):
            return None
        is_rival = is_later and claim.force >= Force.PLAIN and mention.marks != marks
        if is_rival and force <= Force.STATED and _CONTRAST.search(mention.sentence_lead):
            return None
    return min(marks)


def _after_corrections(text: str, claims: Sequence[Claim]) -> Sequence[Claim]:
    """All before "wait" is void. So is all before "actually", if another answer follows."""
    made = [claim.mention for claim in claims if claim.force >= Force.PLAIN]
    if not made:
        return claims
    cuts = [match.start() for match in _RETRACTION.finditer(text, made[0].start)]
    if rivals := [mention.start for mention in made if mention.marks != made[0].marks]:
        cuts += [match.start() for match in _AFTERTHOUGHT.finditer(text, made[0].start, rivals[-1])]
    cut = max(cuts, default=0)
    return [claim for claim in claims if claim.mention.start >= cut]
