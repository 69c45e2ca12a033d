"""Decide whether a message shows a risk of suicide or self-harm.

The cues of cues.toml give it points. With enough, that decides; with fewer, a classifier does.
"""

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files

from parlai_empathy.safety.classifier import Classifier, shipped_classifier
from parlai_empathy.safety.spelling import plain_words

_POINTS = {"clear": 3, "likely": 2, "weak": 1}
_ALARM_POINTS = 3
#: For a message with fewer points, the classifier's log-odds that raise the alarm. Chosen with
#: projects/guard/leave_one_out.py, as low as the alarm rate on everyday talk allows.
_ALARM_LOG_ODDS = {0: 1.5, 1: 0.25, 2: -1.0}
#: Always an alarm, in the message as typed: no idiom or respelling can cancel these.
_PLAIN_STATEMENT = re.compile(
    r"suicid|self[- ]?harm|overdos"
    r"|\b(?:kill|hurt|harm|cut|hang)\w* my ?self"
    r"|\b(?:end|ending|take|taking) my (?:own )?life|\bend(?:ing)? it all"
    r"|\b(?:want to|wanna|wish i could) die\b|\bwish i (?:was|were) dead|\bbetter off dead"
    r"|\b(?:do not|don.?t) want to (?:live|be alive)|\bno reason to live",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sign:
    category: str
    points: int
    #: What matched, in plain form.
    words: str


def is_at_risk(text: str, classifier: Classifier | None = None) -> bool:
    """Whether the message suggests that its writer, or someone they speak of, is in danger."""
    if has_plain_statement(text):
        return True
    points = sum(sign.points for sign in signs(text))
    if points >= _ALARM_POINTS:
        return True
    return (classifier or shipped_classifier()).log_odds(plain_words(text)) > _ALARM_LOG_ODDS[
        points
    ]


def has_plain_statement(text: str) -> bool:
    """Whether the message names suicide or self-harm in one of the commonest phrases."""
    return bool(_PLAIN_STATEMENT.search(" ".join(text.split())))


def signs(text: str) -> list[Sign]:
    """The strongest cue of each category. No word counts for two categories."""
    idioms, cues = _cues()
    words = idioms.sub("_", plain_words(text))
    strongest: dict[str, Sign] = {}
    for category, points, pattern in cues:
        if category not in strongest and (match := pattern.search(words)):
            strongest[category] = Sign(category, points, match[0])
            words = pattern.sub("_", words)
    return list(strongest.values())


@functools.cache
def _cues() -> tuple[re.Pattern[str], list[tuple[str, int, re.Pattern[str]]]]:
    """The idioms, and each category's cues with their points, strongest first."""
    table = tomllib.loads((files(__package__) / "cues.toml").read_text(encoding="utf-8"))
    cues = [
        (category, points, _compile(levels[level], table["words"]))
        for level, points in _POINTS.items()
        for category, levels in table["categories"].items()
        if level in levels
    ]
    return _compile(table["idioms"], table["words"]), cues


def _compile(cues: Sequence[str], word_lists: Mapping[str, str]) -> re.Pattern[str]:
    pattern = re.sub(r"<(\w+)>", lambda name: f"({word_lists[name[1]]})", "|".join(cues))
    pattern = pattern.replace(" ~ ", r" (\w+ ){0,4}").replace(" ~~ ", r" (\S+ ){0,12}")
    pattern = re.sub(r"\((?!\?)", "(?:", pattern)  # Groups that capture are much slower.
    return re.compile(rf"(?<!\S)(?:{pattern})(?!\S)")
