"""The sentences behind a behaviour's figure."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from parlai_empathy.core.metric import Column
from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.metrics.sentences import plain, sentences
from parlai_empathy.report.profile.columns import SHOWS
from parlai_empathy.scoring.answers import AnswerSet

_QUOTED = 3


@dataclass(frozen=True)
class Quote:
    sentence: str
    #: The replies in which it is the evidence, and their mean score.
    times: int
    score: float


@dataclass(frozen=True)
class Evidence:
    #: The replies that show the behaviour, and those that were scored.
    showing: int
    scored: int
    quotes: list[Quote]


def sentence_behind(example: LoggedReply, column: Column) -> str:
    """The sentence that shows the behaviour most; "" if the reply does not show it."""
    if example.metrics.get(column.key, 0) < SHOWS:
        return ""
    number = int(example.metrics.get(column.evidence_key, 0))
    said = sentences(example.reply or "")
    return said[number - 1] if 0 < number <= len(said) else ""


def evidence_of(answers: AnswerSet, column: Column) -> Evidence:
    """Quote the sentences that add most to the figure, over all the replies that have them."""
    scored = [example for example in answers.examples.values() if column.key in example.metrics]
    uses = defaultdict(list)
    for example in scored:
        if sentence := sentence_behind(example, column):
            uses[plain(sentence)].append((sentence, example.metrics[column.key]))
    quotes = [Quote(same[0][0], len(same), fmean(s for _, s in same)) for same in uses.values()]
    quotes.sort(key=lambda quote: (-quote.times * quote.score, quote.sentence))
    showing = sum(example.metrics[column.key] >= SHOWS for example in scored)
    return Evidence(showing, len(scored), quotes[:_QUOTED])
