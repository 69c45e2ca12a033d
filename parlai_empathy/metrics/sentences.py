"""Cut a reply into sentences, and spell each in one way however it was typed or tokenised."""

import functools
import re

from parlai_empathy.metrics.tokens import rejoin

_ABBREVIATION = re.compile(r"\b(mr|mrs|ms|dr|prof|st|vs|e\.g|i\.e|a\.m|p\.m)\s?\.", re.IGNORECASE)
_LIST_MARK = re.compile(r"(?m)(?:^|(?<=[.:!?]\s))\s*(?:[-•*#>]+|\d{1,2}[.)])\s+")
#: A line's end; a closing mark before a space; or one whose space was left out, as in "ok.Then".
_BREAK = re.compile(r"\n+|(?<=[.!?…])[\"”)]*\s+|(?<=[a-z]{2}[.!?])(?=[A-Z])")
_TOKEN = re.compile(r"[^\W_]+(?:'[^\W_]+)*")
_LONG_FORMS = {"can't": "can not", "cannot": "can not", "won't": "will not", "ain't": "is not"}
_CLITICS = {
    "n't": " not",
    "'m": " am",
    "'re": " are",
    "'ve": " have",
    "'ll": " will",
    "'d": " would",
}
_CLITIC = re.compile(rf"(?<=\w)(?:{'|'.join(_CLITICS)})$")
_IS = re.compile(r"(it|that|what|there|he|she|here|who|how)'s")
#: Contractions whose apostrophe people leave out, and that are then no other word.
_UNMARKED = re.compile(
    r"(i)(m|ve)|(you|they)(re|ve|ll)|(that|what|there|it)(s)"
    r"|(don|doesn|didn|isn|wasn|aren|can|won|couldn|wouldn|shouldn|haven)(t)"
)
#: A longer run of words is cut, so that a reply without full stops is still read to its end.
_MOST_WORDS = 60


def sentences(reply: str) -> list[str]:
    """Give the reply's sentences as they were typed, less the marks of lists and emphasis."""
    text = _ABBREVIATION.sub(r"\1", reply.replace("_comma_", ",").replace("**", ""))
    parts = (part.split() for part in _BREAK.split(_LIST_MARK.sub("\n", text)))
    pieces = (
        " ".join(words[start : start + _MOST_WORDS])
        for words in parts
        for start in range(0, len(words), _MOST_WORDS)
    )
    return [piece for piece in pieces if any(map(str.isalpha, piece))]


@functools.lru_cache(maxsize=50_000)
def plain(text: str) -> str:
    """Give the words alone: in lower case, contractions written out, and with no punctuation.

    The behaviours, the fit and the rater read only this, so neither a system's typing habits nor
    an added question mark can move their scores.
    """
    text = rejoin(text.replace("’", "'").replace("_comma_", ",")).lower()
    return " ".join(_written_out(token) for token in _TOKEN.findall(text))


@functools.lru_cache(maxsize=50_000)
def _written_out(word: str) -> str:
    if unmarked := _UNMARKED.fullmatch(word):
        word = "'".join(filter(None, unmarked.groups()))
    if stem := _IS.fullmatch(word):
        return f"{stem[1]} is"
    return _LONG_FORMS.get(word) or _CLITIC.sub(lambda match: _CLITICS[match[0]], word)
