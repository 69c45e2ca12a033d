"""Files that list candidates, as ED's official ones do."""

import random

import pytest
from parlai.scripts.eval_model import EvalModel
from parlai.utils import misc

from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora.empathetic_dialogues import read
from parlai_empathy.errors import EmpathyError
from parlai_empathy.teachers.reply_metrics import ReplyScorer

RANKING = ("p@1,100", "p@3,100", "p@10,100")


@pytest.fixture
def lines(sample_folder):
    """The sample's test split, with lists that are drawn with replacement."""
    header, *rows = (sample_folder / "test.csv").read_text().splitlines()
    fields = [row.split(",") for row in rows]
    listeners = [row for row in fields if int(row[1]) % 2 == 0]
    draw = random.Random(0)
    for row in listeners:
        others = [other[5] for other in listeners if other is not row]
        row.append("|".join([*draw.choices(others, k=99), row[5]]))
    return [header, *map(",".join, fields[: fields.index(listeners[-1]) + 1])]


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(misc.logging, "warning", warnings.append)

    def run(lines, task="empathy_file", **options):
        monkeypatch.setattr(misc, "_seen_logs", set())
        warnings.clear()
        (tmp_path / "test.csv").write_text("\n".join(lines) + "\n")
        options |= {"file": tmp_path / "test.csv", "report_filename": tmp_path / "run.json"}
        EvalModel.main(
            task=task, datatype="test", model="empathy/lexical", pool="sample", **options
        )
        run = load_run(tmp_path / "run.json")
        run.signature.pop("seconds", None)
        return run.report, run.signature, " ".join(warnings)

    return run


def without_lists(lines):
    return [",".join(line.split(",")[:8]) for line in lines]


def test_drawn_gives_the_figures_and_signature_of_a_file_without_lists(evaluate, lines):
    report, signature, warnings = evaluate(lines, candidate_lists="drawn", candidate_seed=2)
    expected_report, expected_signature, _ = evaluate(without_lists(lines), candidate_seed=2)
    assert signature == expected_signature and signature["candidates"] == "drawn"
    assert [report[key] for key in RANKING] == [expected_report[key] for key in RANKING]
    assert "ignored" not in warnings


def test_the_files_lists_are_the_default_and_may_hold_repeats(evaluate, lines):
    report, signature, warnings = evaluate(lines)
    assert (signature["candidates"], signature["candidate_seed"]) == ("file", None)
    assert 0 < report["p@1,100"] < report["p@10,100"] and "candidate" not in warnings


@pytest.mark.parametrize(
    "options",
    [{"candidate_seed": 3}, {"candidate_seed": 0}, {"task": "empathy_file:candidate_seed=0"}],
    ids=str,
)
def test_an_ignored_seed_draws_a_warning(evaluate, lines, options):
    assert "is ignored in the 111 of 111 turns" in evaluate(lines, num_examples=1, **options)[2]


def test_asking_for_lists_that_are_not_there_draws_a_warning(evaluate, lines):
    _, signature, warnings = evaluate(without_lists(lines), candidate_lists="file", num_examples=1)
    assert signature["candidates"] == "drawn" and "finds no list in 111 of 111" in warnings


def test_an_unknown_source_is_refused(evaluate, lines):
    with pytest.raises(EmpathyError, match="candidate_lists=official; choose from file, drawn"):
        evaluate(lines, task="empathy_file:candidate_lists=official")


@pytest.mark.parametrize(("index", "ending"), [(2, "|Another"), (2, ""), (-1, "|Another")])
def test_a_list_without_its_gold_reply_is_drawn_and_counted(evaluate, lines, index, ending):
    lines[index] = lines[index].rpartition("|")[0] + ending
    report, signature, warnings = evaluate(lines)
    assert (signature["candidates"], signature["lists_without_gold"]) == ("mixed", 1)
    assert "p@1,100" in report and "lacks the gold reply in 1 of 111 turns" in warnings
    assert "lists_without_gold" not in evaluate(lines, candidate_lists="drawn", num_examples=1)[1]


@pytest.mark.parametrize("lost", [3, 500])
def test_a_file_cut_inside_a_list_is_refused(tmp_path, lines, lost):
    (tmp_path / "a.csv").write_text("\n".join(lines)[:-lost])
    with pytest.raises(EmpathyError, match=f"line {len(lines)}: .*cut off"):
        read(tmp_path / "a.csv")


def test_a_list_cut_after_its_gold_reply_is_refused(tmp_path, lines):
    *fields, _ = lines[-1].split(",")
    (tmp_path / "a.csv").write_text("\n".join([*lines[:-1], ",".join([*fields, fields[5]])]))
    with pytest.raises(EmpathyError, match="cut off"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("text", ["Oh, no", "Oh, no, no"])
def test_a_plain_comma_is_not_taken_for_a_list(tmp_path, lines, text):
    lines[1] = ",".join([*lines[1].split(",")[:5], text, "5|5|5_5|5|5", ""])
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(EmpathyError, match="line 2: .*_comma_"):
        read(tmp_path / "a.csv")


@pytest.mark.parametrize("has_scores", [True, False])
@pytest.mark.parametrize("drops_repeats", [True, False])
@pytest.mark.parametrize(
    ("best", "hits"),
    [(["gold", "gold"], [1, 1, 1]), (["a", "a", "a", "gold"], [0, 0, 1])],
    ids=["gold-twice", "rival-thrice"],
)
def test_a_repeated_rival_counts_each_time_and_a_repeated_gold_never(
    best, hits, drops_repeats, has_scores
):
    candidates = [*best, *map(str, range(100 - len(best)))]
    ranked = list(dict.fromkeys(candidates)) if drops_repeats else candidates
    scores = [-candidates.index(text) for text in ranked] if has_scores else None
    response = {"text_candidates": ranked, "sorted_scores": scores}
    metrics = ReplyScorer(set()).score(candidates[::-1], ["gold"], response)
    assert [metrics[key].value() for key in RANKING] == hits
