"""The share of replies that were picked from among the split's own gold replies."""

import itertools
import statistics
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from parlai_empathy.core.intervals import Figure, Fixed, Resampler
from parlai_empathy.core.metric import Metric, minor_column
from parlai_empathy.core.samples import Record
from parlai_empathy.corpora.candidates import MAX_DISTRACTORS

GOLD_ON_OFFER = "gold_on_offer"


class GoldOnOffer(Metric):
    name = GOLD_ON_OFFER
    needs_model = True
    columns = (minor_column(GOLD_ON_OFFER, "Gold on offer (%)", scale=100),)

    _gold_replies: Collection[str] = ()

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        self._gold_replies = {texts[0] for texts in itertools.islice(references, MAX_DISTRACTORS)}

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        return [
            {} if record.answer.text is None else {GOLD_ON_OFFER: self._was_offered(record)}
            for record in records
        ]

    def _was_offered(self, record: Record) -> bool:
        reply = record.reply
        is_ranked_gold = reply in record.answer.ranking and reply in self._gold_replies
        return is_ranked_gold or reply in record.sample.prompt.choices

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        scores = _scores(records)
        return {GOLD_ON_OFFER: Fixed(statistics.fmean(scores))} if scores else {}

    def notes(self, records: Sequence[Record]) -> list[str]:
        if not took_gold_candidates(records):
            return []
        return [
            "BLEU, ROUGE and Dist are not comparable: the agent took its replies from candidates "
            "that include the gold one. Give ParlAI's rankers --eval-candidates fixed "
            "--fixed-candidates-path FILE --ignore-bad-candidates true; "
            "`empathy data --export-pool FILE` writes the training utterances."
        ]

    def signature(self) -> dict[str, Any]:
        return {}


def took_gold_candidates(records: Sequence[Record]) -> bool:
    scores = _scores(records)
    # An honest reply equals some gold one by chance a few times in a hundred.
    return sum(scores) > len(scores) / 2


def _scores(records: Sequence[Record]) -> list[float]:
    scores = (record.scores.get(GOLD_ON_OFFER) for record in records)
    return [score for score in scores if isinstance(score, int | float)]
