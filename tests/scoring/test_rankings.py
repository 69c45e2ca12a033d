"""Outside rankers: exported candidates and a file of rankings, or a Python function."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import top_k_accuracy_score

from parlai_empathy import EmpathyError, compare, evaluate, score
from parlai_empathy.cli.program import main
from parlai_empathy.core.rankings import from_ranking, from_returned, from_scores
from parlai_empathy.core.registry import TASKS
from parlai_empathy.metrics.ranking import RANKING_KEYS, gold_rank

SAMPLE = ["-t", "empathy_sample"]


def overlap(messages, choices):
    """Shared words. The second term breaks every tie."""
    heard = set(messages[-1]["content"].lower().split())
    return [len(heard & set(text.lower().split())) + n / 1000 for n, text in enumerate(choices)]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def turns(tmp_path_factory):
    path = tmp_path_factory.mktemp("rankings") / "candidates.jsonl"
    assert main(["score", *SAMPLE, "--export-candidates", str(path)]) == 0
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def rows(turns):
    return [{"id": t["id"], "scores": overlap(t["messages"], t["candidates"])} for t in turns]


@pytest.fixture(scope="module")
def expected(turns, rows):
    samples = TASKS.find("empathy_sample")().samples()
    gold = [t["candidates"].index(s.references[0]) for t, s in zip(turns, samples, strict=True)]
    scores = [row["scores"] for row in rows]
    figures = [top_k_accuracy_score(gold, scores, k=k, labels=range(100)) for k in (1, 3, 10)]
    assert 0 < figures[0] < figures[2] < 1
    return pytest.approx(figures)


def precisions(result):
    return [result.figures[key].value for key in RANKING_KEYS]


def test_the_export_holds_nothing_gold(turns):
    assert len(turns) == 111
    assert {key for turn in turns for key in turn} == {"id", "context", "messages", "candidates"}


def test_every_form_of_a_file_gives_scikit_learns_figures(turns, rows, expected, tmp_path):
    orders = [np.argsort(row["scores"])[::-1].tolist() for row in rows]
    positions = [{"id": t["id"], "ranking": order} for t, order in zip(turns, orders, strict=True)]
    best_texts = [
        {"id": turn["id"], "ranking": [turn["candidates"][index] for index in order[:10]]}
        for turn, order in zip(turns, orders, strict=True)
    ]
    pd.DataFrame(best_texts).to_csv(tmp_path / "texts.csv")
    pd.DataFrame(rows).to_json(tmp_path / "scores.json", orient="records")
    files = [write(tmp_path / "positions.jsonl", positions[::-1]), *tmp_path.glob("[ts]*.*")]
    for rankings in (*files, rows, pd.DataFrame(positions)):
        assert precisions(score(rankings=rankings, task="empathy_sample")) == expected


def test_a_function_may_score_or_rank(expected):
    def by_text(messages, choices):
        return dict(zip(choices, overlap(messages, choices), strict=True))

    def best_first(messages, choices):
        return sorted(choices, key=by_text(messages, choices).get, reverse=True)

    def as_array(messages, choices):
        return np.array(overlap(messages, choices))

    for function in (by_text, best_first, as_array):
        result = evaluate("empathy_sample", function)
        assert precisions(result) == expected and "avg_bleu" not in result.figures


def test_a_functions_argsort_is_not_taken_for_scores():
    with pytest.raises(EmpathyError, match="example .*could be scores, ranks or positions"):
        evaluate("empathy_sample", lambda messages, choices: np.argsort(overlap(messages, choices)))
    assert from_returned(["a", "b"], {"role": "assistant", "content": "a"}) is None


def test_a_saved_run_is_compared_with_a_models(rows, expected, tmp_path):
    file, run = write(tmp_path / "mine.jsonl", rows), tmp_path / "mine.json"
    assert main(["score", *SAMPLE, "--rankings", str(file), "-rf", str(run)]) == 0
    assert [json.loads(run.read_text())["report"][key] for key in RANKING_KEYS] == expected
    assert "p@1,100" in str(compare([run, evaluate("empathy_sample", "empathy/lexical")]))


@pytest.mark.parametrize("other", [{"candidate_seed": 1}, {"typing_blind": True}])
def test_rankings_of_other_candidates_are_refused(rows, other):
    with pytest.raises(EmpathyError, match="item 1: .* was exported with other candidates"):
        score(rankings=rows, task="empathy_sample", **other)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"scores": [0.5] * 99}, "99 scores for 100 candidates"),
        ({"scores": [float("nan")] * 100}, "the score nan is not a number"),
        ({"scores": "[0.1 0.2]"}, "scores is not a list"),
        ({"ranking": [0]}, "give either scores"),
        ({"scores": None, "ranking": list(range(100, 0, -1))}, "100 is neither"),
        ({"scores": None, "ranking": [0, 1, 2]}, "the ranking has 3 candidates, and needs 10"),
        ({"scores": None, "ranking": [0] * 10}, "the ranking has .* twice"),
        ({"id": "elsewhere"}, "no turn has the id 'elsewhere'"),
    ],
)
def test_a_bad_row_is_named(rows, tmp_path, change, complaint):
    path = write(tmp_path / "bad.jsonl", [rows[0], rows[1] | change, *rows[2:]])
    with pytest.raises(EmpathyError, match=f"bad.jsonl, line 2: {complaint}"):
        score(rankings=path, task="empathy_sample")


def test_each_turn_is_ranked_once(rows):
    with pytest.raises(EmpathyError, match="lacks 1 of the 111 turns"):
        score(rankings=rows[:-1], task="empathy_sample")
    with pytest.raises(EmpathyError, match="item 112: the id .* comes twice"):
        score(rankings=[*rows, rows[0]], task="empathy_sample")


def test_the_command_ignores_no_flag_and_keeps_its_input(rows, tmp_path, capsys):
    file = str(write(tmp_path / "mine.jsonl", rows))
    for flags, complaint in [
        (["--protocol", "paper"], "--protocol does not go with --rankings"),
        (["-rf", file], "is read by this command"),
    ]:
        assert main(["score", *SAMPLE, "--rankings", file, *flags]) == 1
        assert complaint in capsys.readouterr().err


@given(st.permutations("abcdefghijklmn"), st.integers(10, 14))
def test_a_ranking_that_stops_early_leaves_the_rest_tied_last(order, length):
    answer = from_ranking(sorted(order), order[:length])
    for place, text in enumerate(order, start=1):
        rank = gold_rank(answer.ranking, text, answer.ranking_scores)
        assert rank == (place if place <= length else 14)


def test_equal_scores_never_help_the_gold_reply():
    answer = from_scores(["gold", "other"], [1, 1])
    assert gold_rank(answer.ranking, "gold", answer.ranking_scores) == 2


def test_scores_of_choices_that_were_sorted_in_place_are_refused():
    def by_length(messages, choices):
        choices.sort(key=len)
        return choices

    def lengths(messages, choices):
        return [-float(len(text)) for text in by_length(messages, choices)]

    with pytest.raises(EmpathyError, match="lengths: it changed `choices` in place"):
        evaluate("empathy_sample", lengths, subset=5)
    [record, *_] = evaluate("empathy_sample", by_length, subset=5).records
    assert list(record.answer.ranking) == sorted(record.sample.prompt.choices, key=len)


def test_a_subset_is_a_flag_too(tmp_path, capsys):
    flagged, named = tmp_path / "flagged.jsonl", tmp_path / "named.jsonl"
    assert main(["score", *SAMPLE, "--subset", "5", "--export-candidates", str(flagged)]) == 0
    assert main(["score", "-t", "empathy_sample:subset=5", "--export-candidates", str(named)]) == 0
    assert flagged.read_text() == named.read_text()
    assert main(["score", str(named), *SAMPLE, "--subset", "5"]) == 1
    assert "--first N" in capsys.readouterr().err


def test_a_model_that_ranks_nothing_is_told_each_kinds_flag():
    notes = evaluate("empathy_sample", lambda messages: "Oh.", subset=5).notes
    assert "empathy/llm needs a local model and llm_likelihood true" in notes[0]
