import json
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.rubric import LIKERT, PAIRWISE, load_rubric
from parlai_empathy.ratings.study.design import Settings
from parlai_empathy.ratings.study.planning import often_alike, plan_replies
from parlai_empathy.ratings.study.store import FILE_NAME, Study, create_study


@pytest.fixture
def runs(make_run):
    return {name: make_run(name, name, conversations=40) for name in "xyz"}


def test_the_seed_alone_fixes_items_and_order(runs):
    def plan(seed):
        design = plan_replies("likert", runs, True, Settings(items=20, seed=seed), LIKERT)
        return design.items, design.tasks, design.batches

    assert plan(0) == plan(0)
    assert all(first != second for first, second in zip(plan(0), plan(1), strict=True))


def test_every_system_meets_every_item_and_any_prefix_is_balanced(runs):
    design = plan_replies("likert", runs, True, Settings(items=20), LIKERT)
    assert sorted((t.item, *t.systems) for t in design.tasks) == [
        (item, system) for item in range(20) for system in ("gold", "x", "y", "z")
    ]
    for end in range(4, 81, 4):
        assert set(Counter(t.systems for t in design.tasks[:end]).values()) == {end // 4}


def test_systems_with_the_same_replies_are_found(runs):
    twins = runs | {"twin": runs["x"]}
    design = plan_replies("likert", twins, True, Settings(items=20), LIKERT)
    assert often_alike(design) == [("x", "twin", 20)]


def test_no_two_items_are_from_one_conversation(runs):
    design = plan_replies("likert", runs, True, Settings(items=40), LIKERT)
    assert len({item.id.split("#")[0] for item in design.items}) == 40
    assert {len(item.context) for item in design.items} == {1, 3}


def test_each_system_is_on_the_left_half_of_the_time(runs):
    design = plan_replies("pairwise", runs, False, Settings(items=20), PAIRWISE)
    assert list(Counter(task.systems for task in design.tasks).values()) == [10] * 6


def test_a_batch_has_a_check_and_no_context_twice(runs):
    design = plan_replies("likert", runs, True, Settings(items=25), LIKERT)
    tasks = [[slot for slot in batch if isinstance(slot, int)] for batch in design.batches]
    assert sorted(sum(tasks, [])) == list(range(100))
    for batch, listed in zip(design.batches, tasks, strict=True):
        assert len({design.tasks[n].item for n in listed}) == len(listed) == len(batch) - 1


def test_runs_that_would_give_a_wrong_figure_are_refused(runs, make_run):
    settings = Settings(items=5)
    with pytest.raises(EmpathyError, match="gold replies to choose from"):
        plan_replies(
            "likert", {"x": make_run("w", "W", gold_on_offer=True)}, True, settings, LIKERT
        )
    with pytest.raises(EmpathyError, match="only 40 conversations"):
        plan_replies("likert", runs, True, Settings(items=41), LIKERT)
    runs["y"].logs.write_text(runs["y"].logs.read_text().replace("Story", "Tale"))
    runs["y"] = replace(runs["y"], logs_sha256=None)
    with pytest.raises(EmpathyError, match="y.json: the context of conv:.* is not as in"):
        plan_replies("likert", runs, True, settings, LIKERT)


def test_a_study_is_never_overwritten(make_study):
    study = make_study()
    with pytest.raises(EmpathyError, match="already holds a study"):
        create_study(study.folder, study.design)


def test_a_later_or_damaged_study_is_named(make_study, tmp_path):
    folder = make_study().folder
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        database.execute("UPDATE meta SET value = '2' WHERE key = 'format'")
    with pytest.raises(EmpathyError, match="study format 2 is unknown"):
        Study(folder)
    (tmp_path / FILE_NAME).write_text("not a database" * 100)
    with pytest.raises(EmpathyError, match="study.sqlite: file is not a database"):
        Study(tmp_path)


def test_a_rubric_file_changes_only_what_it_names(tmp_path):
    path = tmp_path / "rubric.json"
    path.write_text(json.dumps({"scale": [0, 6], "questions": [{"name": "warmth", "text": "?"}]}))
    rubric = load_rubric(path)
    assert (rubric.aspects, list(rubric.scores)) == (("warmth",), [0, 1, 2, 3, 4, 5, 6])
    assert rubric.consent == LIKERT.consent


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([], "expected an object"),
        ({"scales": [1, 5]}, "unknown key 'scales'"),
        ({"format": 2}, "format 2 is unknown"),
        ({"scale": [5, 1]}, "lowest and highest"),
        ({"scale": [1, 5.5]}, "lowest and highest"),
        ({"consent": " "}, '"consent" must be text'),
        ({"questions": []}, "one or more"),
        ({"questions": [{"name": "a"}]}, 'question 1: "text" must be text'),
        ({"questions": [{"name": "A b", "text": "?"}]}, "lower case"),
        ({"questions": [{"name": "rater", "text": "?"}]}, "is taken"),
        ({"questions": [{"name": "a", "text": "?"}] * 2}, "question 2: the name 'a' is taken"),
    ],
)
def test_a_bad_rubric_is_refused(tmp_path, content, cause):
    path = tmp_path / "rubric.json"
    path.write_text(json.dumps(content))
    with pytest.raises(EmpathyError, match=f"rubric.json.*{cause}"):
        load_rubric(path)
