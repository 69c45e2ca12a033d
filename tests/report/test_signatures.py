"""What a report makes of runs without logs, from before a correction, or in other languages."""

import json
import re
import shutil
from pathlib import Path

import pytest

from parlai_empathy.benchmark.recipe import Row
from parlai_empathy.benchmark.results import keep_run, result_tables
from parlai_empathy.core.runs import load_run
from parlai_empathy.report import write_report
from parlai_empathy.report.groups import load_groups
from parlai_empathy.scoring import score

OLD_PAPER = (
    "case:lower|tok:ed-paper|corpus-smooth:none|sent-smooth:exp|rouge-stem:no|rouge-tok:same"
)
RELEASED = Path(__file__).parents[1] / "fixtures/release_a31b2ac/stored"
ED = {"task": "empathetic_dialogues"}


@pytest.fixture
def saved(tmp_path):
    """Save one system's run under a name, with changes to its figures and signature."""
    scores = score(["I am so sorry to hear that."] * 111, task="empathy_sample", protocol="paper")

    def save(name, report=None, has_logs=True, **fields):
        scores.save(path := tmp_path / f"{name}.json")
        content = json.loads(path.read_text())
        content["report"] |= report or {}
        content["signature"] |= fields
        path.write_text(json.dumps(content))
        if not has_logs:
            load_run(path).logs.unlink()
        return path

    return save


def tables(*paths):
    write_report(paths, out := paths[0].with_name("tables.md"))
    return dict(table.split("\n", 1) for table in out.read_text().split("### ")[1:])


def table(by_title, ending):
    [text] = [text for title, text in by_title.items() if ending in title]
    return text


def test_saved_intervals_stand_in_for_logs_that_are_gone(saved, tmp_path):
    keep_run(load_run(saved("kept")), tmp_path / "public")
    paths = [saved("whole"), saved("gone", has_logs=False), tmp_path / "public" / "kept.json"]
    [group] = load_groups(paths)
    whole, gone, kept = (entry.figures["avg_bleu"] for entry in group.entries)
    assert whole.low < whole.high and gone == kept == whole
    board = table(tables(*paths[1:]), "Leaderboard")
    assert "95% intervals" in board and "no intervals" not in board and "are missing" in board


def test_an_older_run_with_logs_is_scored_again_beside_new_ones(saved):
    paths = [saved("old", {"avg_bleu": 99.0}, metrics=OLD_PAPER), saved("new")]
    by_title = tables(*paths)
    board = table(by_title, "Leaderboard")
    old, new = (re.search(rf"\| {name} (\|.*)", board)[1] for name in ("old", "new"))
    assert old == new and "99.00" not in board and "do not give" not in board
    assert re.search("older metrics, which ignored case[^:]*: old. .*scoring the logs again", board)
    assert "case:lower" not in table(by_title, "Signatures")


@pytest.mark.parametrize("damage", [{"has_logs": False}, {"examples": 112}], ids=["gone", "cut"])
def test_an_older_run_without_whole_logs_stands_apart_and_is_marked(saved, damage):
    old = saved("old", {"avg_bleu": 99.0}, metrics=OLD_PAPER, **ED, **damage)
    by_title = tables(old, saved("new", **ED))
    older = table(by_title, "older metrics: Leaderboard")
    assert "99.00" in older and "| new |" not in older and "stands apart" in older
    assert "| old |" not in table(by_title, "paper: Leaderboard")
    assert "older metrics" in table(by_title, "older metrics: Published")
    assert "older metrics" not in table(by_title, "paper: Published")


@pytest.mark.parametrize("has_logs", [True, False])
@pytest.mark.parametrize(
    "name", ["fixed", "replies", "labels", "robot", "scored", "scored_paper", "scored_robot"]
)
def test_a_released_run_is_shown_as_it_is_saved_or_says_why_not(tmp_path, name, has_logs):
    run = load_run(Path(shutil.copy(RELEASED / f"{name}.json", tmp_path)))
    if has_logs:
        shutil.copy(RELEASED / run.logs.name, tmp_path)
    [group] = load_groups([run.path])
    [entry] = group.entries
    text = "".join(tables(run.path).values())
    is_rescored = has_logs and "protocol" in run.signature
    assert (entry.answers is not None) == has_logs
    assert ("scoring the logs again" in text) == is_rescored
    is_apart = name != "labels" and not is_rescored
    assert ("older metrics" in group.title) == ("stands apart" in text) == is_apart
    if not is_rescored:
        assert {key: e.value for key, e in entry.figures.items()} == pytest.approx(run.report)
    if not has_logs:
        intervals = {key: (e.low, e.high) for key, e in entry.figures.items() if e.low is not None}
        assert intervals == run.intervals


def test_a_benchmarks_table_names_its_older_rows(saved, tmp_path):
    rows = [Row(name, "Results", (), (), (), {}) for name in ("old", "several", "new")]
    saved("old", metrics=OLD_PAPER)
    tasks = {"a": {"metrics": OLD_PAPER}, "b": {"metrics": OLD_PAPER}}
    saved("several", {"p@1,100": 0.5, "a/p@1,100": 0.5, "unranked_exs": 1}, tasks=tasks)
    saved("new", {"skipped_exs": 2})
    for row in rows:
        (tmp_path / row.name).mkdir()
        state = {"format": 1, "steps": {"eval": {"arguments": [], "seconds": 1}}}
        (tmp_path / row.name / "steps.json").write_text(json.dumps(state))
    [results] = result_tables(rows, tmp_path)
    assert "older metrics: old, several." in results.note and "p@1,100" not in results.columns
    assert [row[results.columns.index("skipped")] for row in results.rows] == [None, None, "2"]


def test_languages_never_share_a_table(saved):
    paths = [saved(code, has_logs=False, language=code) for code in ("de", "fr", "en")]
    groups = load_groups([saved("unset"), *paths])
    assert [[entry.name for entry in g.entries] for g in groups] == [
        ["unset", "en"],
        ["de"],
        ["fr"],
    ]
    assert "language de" in groups[1].title


def test_skipped_examples_are_shown_and_rule_out_a_ranking(saved):
    fields = {"skipped": ["a#2", "b#4"], "examples": 109, "coverage": "109/111"}
    partial = saved("partial", has_logs=False, **fields)
    board = table(tables(partial, saved("whole")), "Each run on its own examples")
    assert re.search(r"partial: examples skipped.*: 2 \(coverage 109/111\)", board)
