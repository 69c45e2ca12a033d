"""What the metrics need to know of languages: where words end, and which tokeniser to use."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import regex

from parlai_empathy.errors import EmpathyError

DEFAULT_TOKENISER = "13a"

#: sacrebleu's own choices, and its `char` for the other languages that write no spaces.
_TOKENISERS = {
    "zh": "zh",
    "ja": "ja-mecab",
    "ko": "ko-mecab",
    **dict.fromkeys(("bo", "dz", "km", "lo", "my", "th"), "char"),
}
_ISO_639_1 = frozenset(
    re.findall(
        r"\w+",
        "aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy "
        "da de dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht "
        "hu hy hz ia id ie ig ii ik io is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky "
        "la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt my na nb nd ne ng nl nn no nr nv ny "
        "oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn so sq sr ss "
        "st su sv sw ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo "
        "za zh zu",
    )
)

#: A letter of a script that puts no spaces between words, with its vowel and tone marks. Unicode's
#: line-breaking class SA is Thai, Lao, Khmer, Burmese and their kin. East Asian punctuation
#: follows, as it has no space after it either.
_UNSPACED_LETTER = regex.compile(
    r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Bopomofo}\p{Yi}\p{Tibetan}\p{Javanese}"
    r"\p{Balinese}\p{Line_Break=SA}]&&\p{L}]\p{M}*"
    r"|[\p{P}&&[\p{East_Asian_Width=W}\p{East_Asian_Width=F}]]",
    regex.VERSION1,
)
#: Marks and joiners belong to their word: in Hindi or Persian they tell one word from another.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\u200c\u200d]*")
#: The same on ASCII text, and much faster.
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")
_LETTER = regex.compile(r"\p{L}")
_LATIN_LETTER = regex.compile(r"\p{Latin}")
#: About 15% of English dialogue, and rare in other languages.
_ENGLISH_WORDS = frozenset(("the", "you", "and", "that", "it", "your", "have", "what", "with"))
_FEWEST_WORDS_TO_JUDGE = 100


def language_code(language: str | None) -> str | None:
    """`zh` for `zh`, `ZH` and `zh-Hant`. A misspelt code must not get the default tokeniser."""
    if language is None:
        return None
    code = re.split(r"[-_]", str(language).strip().lower())[0]
    if code not in _ISO_639_1:
        raise EmpathyError(
            f"--language {language}: not a two-letter ISO 639-1 code, such as en, de, zh or ja; "
            "leave it out for a language that has none"
        )
    return code


def tokeniser_name(language: str | None) -> str:
    """As sacrebleu names it."""
    return _TOKENISERS.get(language or "", DEFAULT_TOKENISER)


def composed(text: str) -> str:
    """One spelling for letters that Unicode can write with or without separate accents."""
    return unicodedata.normalize("NFC", text)


def spaced(text: str) -> str:
    """Set apart each letter of Chinese, Japanese, Thai and the like. Other text is unchanged."""
    return text if text.isascii() else _UNSPACED_LETTER.sub(r" \g<0> ", text)


def words(text: str) -> list[str]:
    """Runs of letters and digits, in any script."""
    return (_ASCII_WORD if text.isascii() else _WORD).findall(text)


def is_mostly_latin(texts: Iterable[str]) -> bool:
    counts = Counter(" ".join(texts))
    latin, letters = (
        sum(count for character, count in counts.items() if kind.match(character))
        for kind in (_LATIN_LETTER, _LETTER)
    )
    return 2 * latin >= letters


def could_be_english(texts: Iterable[str]) -> bool:
    """False for a set of texts mostly in another script, or long and without English words."""
    texts = [text.lower() for text in texts]
    if not is_mostly_latin(texts):
        return False
    all_words = list(itertools.chain.from_iterable(map(words, texts)))
    if len(all_words) < _FEWEST_WORDS_TO_JUDGE:
        return True
    return sum(word in _ENGLISH_WORDS for word in all_words) > 0.01 * len(all_words)
