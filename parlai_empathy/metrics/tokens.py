"""How the papers cut text into tokens, and how to notice and undo it."""

import functools
import re
from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from parlai_empathy.metrics.languages import composed, words

#: The contractions that MoEL's preprocessing writes out, as do the papers built on its code.
_WRITTEN_OUT = {
    **{f"{word}'s": f"{word} is" for word in ("it", "that", "what", "there")},
    **{f"{word}'re": f"{word} are" for word in ("you", "they", "there")},
    **{f"{word}'ve": f"{word} have" for word in ("i", "we")},
    **{f"{word}'d": f"{word} would" for word in ("i", "you")},
    **{
        f"{word}n't": f"{word} not"
        for word in ("do", "does", "did", "could", "are", "is", "was", "were")
    },
    "i'm": "i am",
    "you'll": "you will",
    "can't": "cannot",
    "won't": "will not",
}
# No word boundaries, as in the original: "rabbit's" becomes "rabbit is".
_CONTRACTION = re.compile("|".join(_WRITTEN_OUT))
_LONG_FORM = re.compile("|".join(_WRITTEN_OUT.values()))
#: Every script that writes contractions out has these. Of the rarer ones, each has its own choice.
_COMMONEST = ("i'm", "it's", "that's", "don't")
_COMMON_CONTRACTION = re.compile(rf"\b(?:{'|'.join(_COMMONEST)})\b")
_COMMON_LONG_FORM = re.compile(rf"\b(?:{'|'.join(_WRITTEN_OUT[c] for c in _COMMONEST)})\b")
#: So many long forms to each contraction show that a script wrote them out.
_LONG_FORMS_EACH = 20
_SPLIT_CLITIC = re.compile(r"(?<=\w) (n ?['’] ?t|['’] ?(?:s|t|m|d|ll|re|ve))\b(?!['’])", re.I)
_SPLIT_WORD = re.compile(r"\b(gon na|wan na|got ta|gim me|lem me)\b", re.I)
_WORD_PIECE = re.compile(r"@@ | ##(?=\w)")
_ATTACHED_MARK = re.compile(r"\w[.,!?](?:\s|$)")
_DETACHED_MARK = re.compile(r"\w [.,!?](?:\s|$)")
_SENTENCE_END = re.compile(r"(?<=[^.]\.)\s+")
_PAPER_TOKEN = re.compile(r"[.,;:!'?]|[^\s.,;:!'?]+")
_PAPER_MAX_TOKENS = 100


class Form(StrEnum):
    """What has been done to a set of texts."""

    RAW = "raw"
    LOWER = "lower-cased"
    TOKENISED = "tokenised"
    #: Tokenised, with "i am" for "i'm".
    EXPANDED = "expanded"

    @property
    def is_tokenised(self) -> bool:
        return self in (Form.TOKENISED, Form.EXPANDED)


def text_form(texts: Iterable[str]) -> Form:
    """Judged on the whole set: people too put the odd space before a question mark."""
    text = "\n".join(texts)
    if len(_DETACHED_MARK.findall(text)) > 4 * len(_ATTACHED_MARK.findall(text)):
        text = rejoin(text).lower()
        # MoEL's own files keep a few contractions, from misplaced spaces and quote marks.
        kept, written_out = (len(form.findall(text)) for form in (_CONTRACTION, _LONG_FORM))
        return Form.EXPANDED if _LONG_FORMS_EACH * kept <= written_out else Form.TOKENISED
    return Form.LOWER if text.islower() else Form.RAW


def replies_form(replies: Iterable[str]) -> Form:
    """As `text_form`, but replies count as expanded if the commonest contractions are written out.

    Many scripts write out fewer than MoEL's. How often a model then uses the rest is chance, and
    must not decide how it is scored.
    """
    text = "\n".join(replies)
    if (form := text_form([text])) is not Form.TOKENISED:
        return form
    text = rejoin(text).lower().replace("’", "'")
    kept, written_out = (len(p.findall(text)) for p in (_COMMON_CONTRACTION, _COMMON_LONG_FORM))
    return Form.EXPANDED if _LONG_FORMS_EACH * max(kept, 1) <= written_out else form


def kept_contractions(texts: Iterable[str]) -> list[str]:
    """Give each use of a contraction that MoEL's preprocessing would write out."""
    return _CONTRACTION.findall(rejoin("\n".join(texts)).lower())


def rejoin(text: str) -> str:
    """Mend the words that tokenisers split: "do n't", "i ' m", "gon na", "un@@ fair"."""
    text = _WORD_PIECE.sub("", text).replace("``", '"').replace("''", '"')
    text = text.replace("¿ ", "¿").replace("¡ ", "¡")  # sacrebleu leaves these on their word.
    for pattern in (_SPLIT_CLITIC, _SPLIT_WORD):
        text = pattern.sub(lambda match: match[1].replace(" ", ""), text)
    return text


def _write_out(text: str) -> str:
    return _CONTRACTION.sub(lambda match: _WRITTEN_OUT[match[0]], text)


def text_key(text: str) -> str:
    """Equal for texts that differ only in case, punctuation, spacing and contractions."""
    text = composed(text).lower().replace("’", "'").replace("_comma_", "")
    if "'" in text:
        text = _write_out(rejoin(text) if " '" in text or " n'" in text else text)
    return "".join(words(text))


def paper_tokens(text: str) -> list[str]:
    """The splitting rule of the ED paper's code, which keeps case and gives "Don ' t"."""
    return _PAPER_TOKEN.findall(text)[:_PAPER_MAX_TOKENS]


@functools.cache
def _treebank() -> Any:
    from nltk.tokenize import TreebankWordTokenizer  # Slow to import.

    return TreebankWordTokenizer()


def moel_tokens(text: str) -> list[str]:
    """MoEL's preprocessing, with a rule in place of NLTK's downloaded sentence splitter."""
    # Their copy of the corpus has no double quote marks.
    text = _write_out(text.lower().replace("’", "'").replace('"', ""))
    return [token for part in _SENTENCE_END.split(text) for token in _treebank().tokenize(part)]
