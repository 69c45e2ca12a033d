"""Read a reply out of what a model wrote around it."""

import re

from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.models.llm.answers.text import json_field, without_reasoning

_REPLY_WORDS = ("reply", "response", "message", "text", "answer", "plan", "scenario")
_ASSENT = r"(?:sure(?: thing)?|certainly|of course|okay|ok|alright|absolutely|got it)[,.!]\s{1,4}"
_NOUN = r"(?:reply|response|message|turn)"
_REST = r"[^:.!?\n]{0,120}"
_END = r"\*{0,2}:\*{0,2}"
#: A model's remark on its reply, in a paragraph after it.
_REMARK = re.compile(
    r"\n[ \t]?\n[(*_]{0,3}(?:(?:note|explanation|rationale|why this works)\*{0,2}:|---"
    r"|this (?:reply|response) (?:\w+ly )?(?:shows|acknowledges|validates|conveys|expresses|aims"
    r"|demonstrates|offers|reflects|uses|is (?:empath|supportive)))",
    re.IGNORECASE,
)
#: A line that withdraws what precedes it. A reply to a person may say this, so no reply is cut.
TAKING_BACK = re.compile(
    r"(?im)^[ *(]{0,4}(?:(?:(?:oh|no|actually|hmm),? )?wait[,.:!]|scratch that|correction\b"
    r"|on second thought|actually, no\b|let me (?:try again|redo|revise|rewrite))"
)
_FENCED = re.compile(r"```\w*\n([^`]*)```")
_QUOTED = re.compile(r'["\u201c]([^"\u201c\u201d]*)["\u201d]')
#: An introduction, a strategy and a name can follow each other.
_MOST_PREAMBLES = 4


def read_reply(text: str, own_name: str, other_name: str) -> str:
    text = without_framing(without_reasoning(text), own_name)
    names = f"{re.escape(own_name)}|{re.escape(other_name)}"
    text = one_line(re.split(rf"(?:^|\s)\**(?:{names})\**:", text)[0])
    quoted = _QUOTED.fullmatch(text)
    return quoted[1].strip() if quoted else text


def without_framing(text: str, own_name: str, nouns: str = _NOUN) -> str:
    """Without the words that introduce a reply or comment on it, and a code block around it.

    `nouns` is a pattern for what the model may call its reply.
    """
    preamble = _preamble(re.escape(own_name), nouns)
    for _ in range(_MOST_PREAMBLES):
        text = preamble.sub("", text).lstrip()
        if fenced := _FENCED.match(text):
            text = fenced[1].strip()
    if text.startswith("{") and text.endswith("}"):
        text = json_field(text, _REPLY_WORDS) or text
    return _REMARK.split(text, maxsplit=1)[0].strip().removeprefix("> ")


def _preamble(name: str, nouns: str) -> re.Pattern[str]:
    """A preamble speaks of the reply. "Here is my advice:" does not, and is part of it."""
    name_tag = rf"\*{{0,2}}{name}(?: \([^()\n]{{1,30}}\))?{_END}"
    quality = (
        rf"(?:the|my|an?|one|next|possible|suggested|final|empath\w+|supportive|{name}(?:'s)?)"
    )
    forms = (
        name_tag,
        rf"assistant{_END}|here you go{_END}",
        # "Here is a kind reply:", "Here's what the listener could say:"
        rf"here(?:['\u2019]s| is) {_REST}\b(?:{nouns}|{name}|respond)\b(?! for you)"
        rf"{_REST}(?:{_END}|\.?\n)",
        # "The listener's next reply:", "A possible response could be:"
        rf"(?:{quality} ){{0,4}}{nouns}(?: is| (?:would|could|might) be)?(?:{_END}|\*{{0,2}}\n)",
        # "As the listener, I would say:", "The listener replies:"
        rf"(?:as )?(?:the|an?) (?:\w+ )?{name}\b{_REST}\b(?:say|repl|respon)\w*(?: with)?{_END}",
        rf"i(?:['\u2019]d| would| might| could) (?:reply|respond)(?: with| like this)?{_END}",
        rf"\((?:the )?(?:{name}'s )?strategy:[^()\n]{{1,60}}\)",
        # Any line that only leads up to the name.
        rf"(?:[^\n]{{0,200}}:\*{{0,2}}\n|{_ASSENT}|strategy:[^\n]{{1,60}}\n)\s{{0,4}}(?={name_tag})",
        # "I will reply as the listener.", with the name on a later line.
        rf"(?=[^\n]{{0,200}}\b(?:{nouns}|respond|(?:happy|glad) to help|as the {name})\b)"
        rf"[^\n]{{1,240}}\n\s{{0,4}}(?={name_tag})",
    )
    opening = rf"\A(?:{_ASSENT}(?=\*{{0,2}}here))?(?:#{{1,4}} )?\*{{0,2}}"
    return re.compile(rf"{opening}(?:{'|'.join(forms)})", re.IGNORECASE)
