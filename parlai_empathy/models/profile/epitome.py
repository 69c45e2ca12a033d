"""EPITOME's three mechanisms (Sharma et al. 2020), each at level 0, 1 or 2 for a reply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.special import logit

from parlai_empathy.corpora import epitome
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.profiled import MECHANISMS, Reply
from parlai_empathy.models.profile.batch import Batch
from parlai_empathy.models.profile.behaviours import BehaviourModel, echoes
from parlai_empathy.models.profile.lessons import marked_in
from parlai_empathy.models.profile.linear import Logistic, Ngrams
from parlai_empathy.models.profile.profiler import Recipe

_SENTENCE_PENALTY, _REPLY_PENALTY = 0.7, 0.2
_FOLDS = 4
_LEVELS = 3
#: A level's chance is divided by its frequency to this power. Without it, the weak levels, which
#: are 4% of two mechanisms, would never be chosen.
_RARITY_POWERS = np.array([0.5, 0.8, 0.5])


@dataclass(frozen=True)
class EpitomeModel:
    """Finds the sentences that a rationale would mark, and from those the reply's level."""

    ngrams: Ngrams
    sentence_head: Logistic
    reply_head: Logistic
    #: (mechanisms, levels).
    frequencies: np.ndarray

    @classmethod
    def fit(
        cls, exchanges: Sequence[epitome.Exchange], batch: Batch, behaviours: BehaviourModel
    ) -> Self:
        levels = np.array([exchange.levels for exchange in exchanges])
        owners = [exchanges[owner] for owner in batch.owners.tolist()]
        marked = np.array(list(map(marked_in, batch.typed, owners)))
        own_levels = levels[batch.owners]
        targets = np.hstack([marked, marked & (own_levels == 1), marked & (own_levels == 2)])
        ngrams = Ngrams.of(batch.sentences)
        blocks, counts = _sentence_blocks(batch, behaviours), ngrams(batch.sentences)

        def sentence_head(rows: np.ndarray) -> Logistic:
            chosen = [block[rows] for block in blocks]
            return Logistic.fit(chosen, counts[rows], 1.0 * targets[rows], _SENTENCE_PENALTY)

        # The second step must learn from chances as wrong as they will be on new text.
        folds = np.array([int(fingerprint(e.post), 16) % _FOLDS for e in exchanges])[batch.owners]
        chances = np.zeros(targets.shape)
        for rows in (folds == fold for fold in range(_FOLDS)):
            chances[rows] = sentence_head(~rows)([block[rows] for block in blocks], counts[rows])
        outcomes = np.eye(_LEVELS)[levels]
        reply_blocks = _reply_blocks(batch, chances, behaviours)
        flat = outcomes.reshape(len(levels), -1)
        reply_head = Logistic.fit(reply_blocks, None, flat, _REPLY_PENALTY)
        return cls(ngrams, sentence_head(folds >= 0), reply_head, outcomes.mean(axis=0))

    def chances(self, batch: Batch, behaviours: BehaviourModel) -> np.ndarray:
        """(replies, mechanisms, levels)."""
        blocks = _sentence_blocks(batch, behaviours)
        of_sentences = self.sentence_head(blocks, self.ngrams(batch.sentences))
        chances = self.reply_head(_reply_blocks(batch, of_sentences, behaviours))
        return chances.reshape(-1, len(MECHANISMS), _LEVELS)

    def scores(self, batch: Batch, models: Mapping[str, Any]) -> list[dict[str, float]]:
        rarities = self.frequencies ** _RARITY_POWERS[:, None]
        levels = (self.chances(batch, models["behaviours"]) / rarities).argmax(axis=2)
        levels[batch.sizes == 0] = 0
        return [dict(zip(MECHANISMS, row, strict=True)) for row in levels]


def _sentence_blocks(batch: Batch, behaviours: BehaviourModel) -> list[np.ndarray]:
    heard = [batch.heard[owner][-1] for owner in batch.owners]
    measures = [echoes(batch.sentences, heard, batch.encoder), behaviours.chances(batch)]
    # Alone in the profile, this reads a mark: EPITOME's labellers went by it.
    asks = np.array(["?" in sentence for sentence in batch.typed], dtype=float)
    return [batch.vectors, np.column_stack([*measures, asks])]


def _reply_blocks(
    batch: Batch, chances: np.ndarray, behaviours: BehaviourModel
) -> list[np.ndarray]:
    rows = np.hstack([chances, behaviours.chances(batch)])
    highest = logit(np.clip(batch.highest(rows), 0.003, 0.997))
    totals = np.log1p(batch.total(np.column_stack([rows, batch.lengths])))
    return [highest, totals]


def batch_of(exchanges: Sequence[epitome.Exchange], encoder: Any) -> Batch:
    return Batch([Reply(exchange.response, (exchange.post,)) for exchange in exchanges], encoder)


class EpitomeRecipe(Recipe):
    model_type = EpitomeModel
    needs = ("behaviours",)

    def files(self) -> list[Path]:
        return epitome.FILES.locate(self.profiler.location)

    def fit(self) -> tuple[EpitomeModel, str]:
        exchanges = [e for e in epitome.load(self.profiler.location) if e.split == "train"]
        behaviours = self.profiler.part("behaviours")
        batch = batch_of(exchanges, self.profiler.encoder)
        content = [behaviours.signature, batch.typed, [e.levels for e in exchanges]]
        return EpitomeModel.fit(exchanges, batch, behaviours.model), fingerprint(content)
