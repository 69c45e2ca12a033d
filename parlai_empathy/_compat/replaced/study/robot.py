"""The robot's rating scheme now draws its scenes."""

from collections.abc import Mapping
from pathlib import Path

from parlai_empathy.core.runs import Run
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.ratings.items import Draw
from parlai_empathy.ratings.rubric import Rubric
from parlai_empathy.ratings.study.design import Design, Settings
from parlai_empathy.ratings.study.planning import plan_draw


def plan_scenes(
    kind: str,
    runs: Mapping[str, Run],
    with_gold: bool,
    settings: Settings,
    asked: Rubric,
    location: DataLocation,
    scenarios: str | Path | None = None,
    with_constant: bool = True,
) -> Design:
    options = {"scenarios": scenarios, "constant": with_constant}
    is_pairwise = kind == "pairwise"
    draw = Draw(runs, with_gold, is_pairwise, settings.items, settings.seed, location, options)
    return plan_draw(draw, settings, asked)
