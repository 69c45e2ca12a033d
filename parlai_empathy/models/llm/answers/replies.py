"""Read a reply out of what a model wrote around it."""

import re
import unicodedata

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
_QUOTATION = r'["\u201c]([^"\u201c\u201d]*)["\u201d]'
_QUOTED = re.compile(rf"([^\w\"\u201c]*){_QUOTATION}([^\w\"\u201d]*)")
_VERSION = r"(?:tone|version|wording|phrasing|reply|response)s?"
#: "Let me know if you'd like a different tone!" is said to whoever asked for a reply.
_OFFER = re.compile(
    r"[(*_]{0,3}(?:(?:let me know if you(?:['\u2019]d| would)?|would you|do you)"
    r" (?:like|want|prefer|need) (?:me to )?|feel free to |i can (?:also )?)"
    r"(?:(?:an? )?(?:different|another|other|alternative|shorter|longer|warmer|more \w+)"
    rf"|(?:adjust|change|tweak|shorten) (?:the|this)) {_VERSION}"
    r"(?: or [\w ]{1,30}| as needed)?[.!?]?\W{0,6}",
    re.IGNORECASE,
)
#: "This shows understanding." It names no "you" or "I", as words to the person would.
_COMMENT = re.compile(
    r"(?P<aside>[(*_]{1,3})?(?!.*\b(?:you|your|yourself|i|me|my|we|us|our)\b)"
    r"(?=.*\b(?:empath|understanding|advice|feeling|emotion|speaker|conversation|tone))"
    r"(?:this|it) (?:\w+ly )?(?:shows|acknowledges|validates|conveys|expresses|demonstrates"
    r"|offers|reflects|keeps|invites) .{1,300}",
    re.IGNORECASE,
)
#: An introduction, a strategy and a name can follow each other.
_MOST_PREAMBLES = 4


def read_reply(text: str, own_name: str, other_name: str) -> str:
    text = without_framing(without_reasoning(text), own_name)
    names = f"{re.escape(own_name)}|{re.escape(other_name)}"
    text = re.split(rf"(?:^|\s)\**(?:{names})\**:", text)[0]
    return _unquoted(one_line(_without_afterwords(text)))


def _unquoted(text: str) -> str:
    """Without quote marks that enclose all but emoji."""
    if quoted := _QUOTED.fullmatch(text):
        before, reply, after = (part.strip() for part in quoted.groups())
        if all(map(_is_emoji_part, before + after)):
            return f"{before} {reply} {after}".strip()
    return text


def _is_emoji_part(character: str) -> bool:
    return unicodedata.category(character) in ("So", "Sk") or character in " \u200d\ufe0f"


def _without_afterwords(text: str) -> str:
    """Without last lines that offer another version of the reply, or comment on it."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    is_quoted = bool(lines) and _unquoted(lines[0]) != lines[0]
    while len(lines) > 1:
        comment = _COMMENT.fullmatch(lines[-1])
        is_set_apart = comment is not None and (is_quoted or comment["aside"])
        if not (is_set_apart or _OFFER.fullmatch(lines[-1])):
            break
        lines.pop()
    return "\n".join(lines)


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
        # "A good reply would be:". With more on its line than a quotation, it may be advice.
        rf"(?:an?|one) (?:\w+,? ){{1,3}}(?:reply|response)(?: here)? (?:would|could|might) be{_END}"
        rf"(?=[ \t]*\r?\n| {_QUOTATION}\s*\Z)",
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
