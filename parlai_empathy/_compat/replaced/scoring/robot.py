"""The robot's own functions for scoring, over `score` and `export_contexts`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from parlai_empathy.core.intervals import RESAMPLES, Estimate
from parlai_empathy.core.runs import Run
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.scoring import export_contexts, score
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.reading.kinds import run_behind
from parlai_empathy.scoring.scores import Scores
from parlai_empathy.tasks.robot.stages import KIND, TASK


def robot_run(path: Path) -> Run | None:
    run = run_behind(path)
    return run if run and run.path == path and run.signature.get("kind") == KIND else None


def score_robot(
    answers: str | Path | Iterable[Any],
    *,
    stage: str | None = None,
    split: str | None = None,
    gold_scenario: bool = False,
    all_references: bool = False,
    references: Sequence[Path] = (),
    bertscore: str | None = None,
    spice: str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    data: str | Path | DataLocation | None = None,
    scenarios: str | Path | None = None,
    **keywords: Any,
) -> Scores:
    keywords |= {"stage": stage, "gold_scenario": gold_scenario, "all_references": all_references}
    keywords |= {"references": references, "bertscore": bertscore, "spice": spice}
    keywords |= {"resamples": resamples, "seed": seed, "data": data, "scenarios": scenarios}
    return score(answers, task=TASK, split=split, **keywords)


def estimates(answers: AnswerSet, resamples: int, seed: int) -> dict[str, Estimate]:
    figures = answers.figures(answers.resampler(resamples, seed))
    return {key: figure.estimate() for key, figure in figures.items()}


def export_inputs(
    target: Path,
    *,
    stage: str | None,
    split: str | None = None,
    gold_scenario: bool = False,
    data: str | Path | DataLocation | None = None,
    scenarios: str | Path | None = None,
) -> int:
    settings: dict[str, Any] = {
        "stage": stage,
        "gold_scenario": gold_scenario,
        "scenarios": scenarios,
    }
    return export_contexts(target, task=TASK, split=split, data=data, **settings)
