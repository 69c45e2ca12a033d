"""Figures from an outside system's own columns: its predicted emotions, and its perplexities.

We cannot check what was supplied, so these have keys of their own. No table or test can then take
them for the `emotion_accuracy` or `ppl` of a model that was evaluated here.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from parlai_empathy.core.intervals import Figure, Fixed, Resampler, pooled_figure
from parlai_empathy.core.metric import Metric, minor_column, scores_of
from parlai_empathy.core.samples import Record

EMOTION_KEY, PPL_KEY = "emotion_accuracy_supplied", "ppl_supplied"
#: A record's scores behind its perplexity: the mean loss of a token, and the reply's weight.
LOSS_KEY, TOKENS_KEY = "loss_supplied", "tokens_supplied"
#: Fields of a signature. That of perplexity says how it was pooled, and over whose tokens.
EMOTION_FIELD, PPL_FIELD = "supplied_emotion", "supplied_ppl"
#: It starts the name of a tokeniser that the user did not name.
UNKNOWN_TOKENISER = "unknown-"
#: No trained model's perplexity on dialogue is outside these.
_LEAST_LIKELY_PPL, _MOST_LIKELY_PPL = 3, 1000


def is_plausible(perplexity: float) -> bool:
    return _LEAST_LIKELY_PPL <= perplexity <= _MOST_LIKELY_PPL


def ppl_settings(signature: Mapping[str, Any]) -> tuple[str, str]:
    """Give what a supplied perplexity was averaged over, and its tokeniser; "" without one."""
    mean, _, tokeniser = str(signature.get(PPL_FIELD, "")).partition("|tok:")
    return mean.removeprefix("mean:"), tokeniser


def ppl_advice(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    """Say how two runs whose supplied perplexities differ in a setting could be made alike."""
    means, tokenisers = zip(ppl_settings(first), ppl_settings(second), strict=True)
    fixes = []
    if len(set(tokenisers)) > 1:
        fixes.append("if they share a tokeniser, score each with the same --ppl-tokenizer NAME")
    if len(set(means)) > 1:
        fixes.append("to average alike, score both with --tokens-column or both without")
    return "; ".join(fixes)


class Supplied(Metric):
    """Its scores come with the file of replies, and a run's signature says that they did."""

    needs_model = True
    #: The scores of a record that its figure is made of.
    logged_keys: ClassVar[Sequence[str]] = ()

    def signature(self) -> dict[str, Any]:
        return {}


class SuppliedEmotion(Supplied):
    name = EMOTION_FIELD
    logged_keys = (EMOTION_KEY,)
    columns = (
        minor_column(
            EMOTION_KEY,
            "Emotion accuracy (%, supplied)",
            scale=100,
            whole=1,
            direction=1,
            is_shown=True,
            is_partial=True,
            note="Supplied emotion accuracy is of the predictions in a system's own file.",
        ),
    )


class SuppliedPerplexity(Supplied):
    name = PPL_FIELD
    logged_keys = (LOSS_KEY, TOKENS_KEY)
    columns = (
        minor_column(
            PPL_KEY,
            "Perplexity (supplied)",
            barred_by=(PPL_FIELD,),
            direction=-1,
            is_shown=True,
            note="Supplied perplexity is from a system's own file, and compares only between "
            "systems that share a tokeniser.",
        ),
    )

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        losses, weights = scores_of(records, LOSS_KEY), scores_of(records, TOKENS_KEY)
        if not (losses and weights):
            return {}
        if len(set(losses)) == 1:
            # The corpus's figure was copied to each row, which says nothing of its spread.
            return {PPL_KEY: Fixed(float(np.exp(losses[0])))}
        rows = [(loss * weight, weight) for loss, weight in zip(losses, weights, strict=True)]
        figure = pooled_figure(rows, np.exp, resampler)
        return {PPL_KEY: figure} if figure else {}


def supplied_metrics(signature: Mapping[str, Any]) -> list[Metric]:
    """Give the metrics of whatever a signature says was supplied."""
    return [kind() for kind in (SuppliedEmotion, SuppliedPerplexity) if kind.name in signature]
