"""A task from another package is rated by its own scheme and metrics."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from scipy import stats

from parlai_empathy import ratings
from parlai_empathy.core import registry
from parlai_empathy.core.metric import Column, Metric
from parlai_empathy.core.task import Task
from parlai_empathy.ratings.analysis.tables import analyze
from parlai_empathy.ratings.items import Draw
from parlai_empathy.ratings.judge.evaluation import Plan
from parlai_empathy.ratings.rating_set import RatedText, Rating, RatingSet
from parlai_empathy.ratings.scheme import all_schemes
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.scripts.study import EmpathyStudy

MANUAL = Path(__file__).parents[2] / "docs/human-studies.md"


class Hedging(Metric):
    columns = (Column("hedges", "Hedges (%)"), Column("steady", "Steady"))


class Advice(Task):
    metrics = (Hedging,)
    rating = "advice_rating:SCHEME"


@pytest.fixture
def installed(monkeypatch):
    """Register the task, with the manual's example of a scheme."""
    module = ModuleType("advice_rating")
    exec(re.search(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1], vars(module))
    module.Advice = Advice
    monkeypatch.setitem(sys.modules, module.__name__, module)
    monkeypatch.setitem(registry.TASKS.ours, "advice", "advice_rating:Advice")
    yield
    all_schemes.cache_clear()


def test_a_study_and_a_judge_ask_the_tasks_own_questions(installed, make_run, tmp_path):
    run = make_run("mine", "Kindly", task="advice")
    EmpathyStudy.main("create", str(tmp_path / "s"), "--runs", str(run.path), "--items", "4")
    plan = Plan.of(Draw({"mine": run}, with_gold=True, is_pairwise=False, count=4))
    with Study(tmp_path / "s") as study:
        assert study.design.rubric == plan.rubric
        assert [item.id for item in study.design.items] == [item.id for item in plan.items]
    assert plan.rubric.aspects == ("safety",)


@pytest.mark.parametrize("names_its_runs", [True, False])
def test_ratings_are_correlated_with_the_tasks_columns(installed, names_its_runs):
    hedges, scores = {"a": 10, "b": 30, "c": 20, "d": 70}, {"a": 1, "b": 2, "c": 4, "d": 5}
    figures = {s: {"hedges": hedges[s], "steady": 1, "no_column": hedges[s]} for s in hedges}
    rated = RatingSet(
        "scripted",
        [Rating("1", system, "r", "safety", score) for system, score in scores.items()],
        texts={("1", s): RatedText(("Help.",), "Wait.", metrics=figures[s]) for s in scores},
        scales={"safety": (1, 5)},
        system_metrics=figures,
        system_signatures=dict.fromkeys(scores, {"task": "advice"}) if names_its_runs else {},
    )
    by_reply, by_system = (t.rows for t in analyze(rated) if t.title.startswith("Automatic"))
    assert [row[1] for row in by_reply] == ["hedges", "length"]
    assert by_system == by_reply[:1]
    expected = stats.pearsonr(list(hedges.values()), list(scores.values())).statistic
    assert (by_system[0][3], by_system[0][-1]) == (pytest.approx(expected), "Hedges (%)")


def test_the_code_of_ratings_names_no_task():
    names = "|".join([*registry.TASKS.ours, r"robot\b", "parlai_empathy.tasks"])
    for path in Path(ratings.__file__).parent.rglob("*.py"):
        code = path.read_text("utf-8")
        assert not re.search(names, code, re.IGNORECASE), path
