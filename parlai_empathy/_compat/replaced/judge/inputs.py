"""A `Plan` now draws the items that a judge rates."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy.core.runs import Run
from parlai_empathy.ratings.items import Draw, Item
from parlai_empathy.ratings.judge.evaluation import Plan
from parlai_empathy.ratings.rubric import Rubric


def draw_items(
    runs: Mapping[str, Run], with_gold: bool, pairwise: bool, count: int, seed: int, rubric: Rubric
) -> tuple[Sequence[Item], dict[str, Any]]:
    plan = replace(Plan.of(Draw(runs, with_gold, pairwise, count, seed)), rubric=rubric)
    return plan.items, plan.signature()
