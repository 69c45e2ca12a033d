"""Check a run's logs against its saved figures: edited or partial logs must not pass for it."""

from collections.abc import Mapping
from dataclasses import dataclass

from parlai_empathy.core.intervals import RESAMPLES, Figure, Fixed
from parlai_empathy.core.metric import columns_of
from parlai_empathy.core.runs import Run
from parlai_empathy.metrics.text import TextMetric
from parlai_empathy.scoring.answers import AnswerSet, outdated_note


@dataclass(frozen=True)
class LogCheck:
    #: What the logs give, but for figures that have no interval.
    figures: Mapping[str, Figure]
    #: The keys whose saved figure is another.
    disagreeing: list[str]
    #: Whether the logs hold all the run's examples. ParlAI logs only whole episodes.
    is_whole: bool


def check_logs(run: Run, answers: AnswerSet) -> LogCheck:
    """Compute the run's figures again from `answers`, its logs, with its own resampling."""
    sampling = run.signature.get("resamples", RESAMPLES), run.signature.get("resample_seed", 0)
    computed = answers.figures(answers.resampler(*sampling))
    figures = {key: figure for key, figure in computed.items() if not isinstance(figure, Fixed)}
    is_whole = len(answers.examples) == run.signature.get("examples", len(answers.examples))
    checked = [key for key in figures if key in run.report]
    # Corrected figures are meant to differ. Those of a part must not pass for corrected ones.
    if is_whole and outdated_note(run):
        corrected = columns_of(m for m in answers.metrics if isinstance(m, TextMetric))
        checked = [key for key in checked if key not in corrected]
    disagreeing = [key for key in checked if not agrees(run, key, figures[key])]
    return LogCheck(figures, disagreeing, is_whole)


def agrees(run: Run, key: str, figure: Figure) -> bool:
    """Whether the logs give the figure that was saved."""
    saved = run.report.get(key)
    return isinstance(saved, int | float) and abs(saved - figure.value) < 1e-6
