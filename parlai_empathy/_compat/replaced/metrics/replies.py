"""The figures of replies without their intervals."""

from collections.abc import Sequence

from parlai_empathy._compat.replaced.metrics.figures import reply_figures
from parlai_empathy.core.intervals import Resampler
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.distinct import distinct_figure
from parlai_empathy.metrics.replies import ReplyStats


def distinct(replies: Sequence[Sequence[str]], order: int) -> float:
    return distinct_figure(replies, order, Resampler([""] * len(replies))).value


def summarise(stats: Sequence[ReplyStats]) -> dict[str, float]:
    if not stats:
        raise EmpathyError("there are no replies to score")
    figures = reply_figures(stats, Resampler([""] * len(stats)))
    return {key: figure.value for key, figure in figures.items()}
