import functools
import json
import os
import random
import sys

import pytest
import sacrebleu

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.cider import Cider
from parlai_empathy.report import write_report
from parlai_empathy.scoring import compare, score
from parlai_empathy.scripts.score import EmpathyScore
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.figures import MATCHED_KEYS
from parlai_empathy.tasks.robot.stages import STAGES, Setting, stage_examples

score_robot = functools.partial(score, task="empathy_robot")

MUG = "<get_mug_of_water_puton_bedroomtable>"


def references(stage, data=None, position=0):
    split = robot.load("test", DataLocation.of(data))
    examples = stage_examples(split, Setting(stage, all_references=True))
    return [example.references[position] for example in examples]


def values(answers, **options):
    figures = score_robot(answers, resamples=100, **options).figures
    return {key: figure.value for key, figure in figures.items()}


def test_the_check_values(real_data):
    folder = real_data("empathyrobot")
    data = folder.parent
    rows = [
        (folder / "third_party_outputs/gpt-4o_empathetic_action.csv", 28.0333, 23.1667, 22.4530),
        (references("actions", data, 1), 46.8000, 43.0000, 37.9917),
        ([MUG] * 100, 34.5000, 24.8333, 30.3673),
        ([f"{MUG}, <sit_bedroom_sofa>"] * 100, 39.4000, 36.3333, 29.8523),
    ]
    found = [values(answers, stage="actions", data=data) for answers, *_ in rows]
    keys = ("overlap", "lcs", "tfidf")
    assert [[round(f[key], 4) for key in keys] for f in found] == [list(row[1:]) for row in rows]
    assert [found[0][f"constant_{key}"] for key in keys] == [found[3][key] for key in keys]
    assert found[0]["legality"] == 10
    preferred = values(references("actions", data), stage="actions", data=data)
    assert round(preferred["legality"], 4) == 9.7083
    assert (preferred["fault_unknown_action"], preferred["fault_broken_syntax"]) == (10, 0)


@pytest.mark.parametrize("stage", STAGES)
def test_real_references_score_best_and_shuffled_ones_far_lower(real_data, stage):
    data = real_data("empathyrobot").parent
    right = references(stage, data)
    best = values(right, stage=stage, data=data)
    shuffled = values(random.Random(0).sample(right, 100), stage=stage, data=data)
    keys = best.keys() & set(MATCHED_KEYS)
    assert len(keys) >= 3
    for key in keys:
        assert best[key] == pytest.approx(1000 if key == "cider" else 100)
        assert shuffled[key] < best[key] / 2


def test_cider_agrees_with_pycocoevalcap():
    wanted = ["she is tired after work", "he is proud of his son", "she misses her old dog so much"]
    given = ["She is tired, so tired.", "He is proud of his work after all!", "her dog"]
    cider = Cider(wanted)
    # From pycocoevalcap 1.2, on the same words in lower case, times 100.
    assert list(map(cider.score, given, wanted)) == pytest.approx(
        [284.916321, 588.408787, 100.857478]
    )


def test_bleu_agrees_with_sacrebleu_and_empty_answers_count(home):
    wanted = references("planning")
    given = ["", *(text.replace("tea", "warm milk") for text in wanted[1:])]
    found = values(given, stage="planning")
    expected = sacrebleu.corpus_bleu(given, [wanted], lowercase=True, smooth_method="none")
    assert found["corpus_bleu_4"] == pytest.approx(expected.score)
    assert found["fault_empty"] == pytest.approx(100 / 6)


def test_several_references_add_the_mean_and_the_best(home):
    found = values(references("actions", position=1), stage="actions", all_references=True)
    assert [found[f"overlap{match}"] for match in ("", "_mean", "_best")] == [0, 50, 100]
    others = references("planning", position=1)
    alone, several = (values(others, stage="planning", all_references=x) for x in (False, True))
    assert alone.items() <= several.items() and "cider_best" not in alone
    assert several["corpus_bleu_4_best"] == pytest.approx(100)
    assert alone["corpus_bleu_1"] < several["corpus_bleu_1_mean"] < 100


def test_a_file_adds_references(home, tmp_path):
    (tmp_path / "more.csv").write_text("data_idx,response\n0,<fly>\n")
    found = values(["<fly>"] * 6, stage="actions", references=[tmp_path / "more.csv"])
    assert (found["lcs"], found["lcs_best"]) == (0, pytest.approx(100 / 6))


def test_the_constant_is_chosen_on_train_where_there_is_one(home, make_record):
    signature = score_robot([""] * 6, stage="actions").signature
    assert signature["constant"].startswith("<get_tea_puton_table>, <sit_sofa>, <dialogue>")
    assert signature["constant_chosen_on"] == "test"
    records = [make_record(n, "her") | {"rank": [1, -1]} for n in range(4)]
    (home / "train.json").write_text(json.dumps(records))
    scores = score_robot([""] * 6, stage="actions")
    assert scores.figures["constant_overlap"].value == pytest.approx(100 / 6)
    assert "constant (chosen on the train items)" in str(scores)


def test_a_missing_answer_scores_0(home, tmp_path):
    path = tmp_path / "some.csv"
    path.write_text('data_idx,response\n5,<open_window>\n2,""\n')
    scores = score_robot(path, stage="actions")
    assert scores.figures["overlap"].value == pytest.approx(100 / 6)
    assert "no answer score 0: 4, from item 0" in str(scores)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "data_idx,response\n1,a\n1,b\n", "line 3: item 1 is answered twice"),
        (
            "a.csv",
            "data_idx,response\n6,a\n",
            "line 2: data_idx '6' is no item; they go from 0 to 5",
        ),
        ("a.txt", "a\nb\n", "2 answers for 6 items"),
        ("a.txt", "data_idx,said\n" + "0,a\n" * 5, "is a table"),
        ("a.jsonl", '{"data_idx": 0, "response": 3}', 'line 1: "response" is missing, or is not'),
    ],
)
def test_a_bad_file_of_answers_is_refused(home, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(EmpathyError, match=f"{name}.*{message}"):
        score_robot(tmp_path / name, stage="actions")


def test_bertscore_and_spice(home, tmp_path, tiny_encoder, monkeypatch):
    # A stand-in for Java that reads and writes as SPICE does, and scores exact matches.
    java = tmp_path / "java"
    java.write_text(
        f"#!{sys.executable}\nimport json, sys\n"
        "*_, given, _, out, _ = sys.argv\n"
        "json.dump([{'image_id': x['image_id'],"
        " 'scores': {'All': {'f': x['test'] in x['refs'] or None}}}"
        " for x in json.load(open(given))[::-1]], open(out, 'w'))"
    )
    java.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    given = ["", *references("understanding")[1:]]
    found = values(given, stage="understanding", bertscore=tiny_encoder, spice=java)
    assert [found["bertscore_f"], found["spice"]] == pytest.approx([500 / 6] * 2, abs=1e-3)
    assert 0 < found["constant_bertscore_f"] < 100
    java.write_text("#!/bin/sh\necho NoClassDefFoundError >&2; exit 1")
    with pytest.raises(EmpathyError, match=r"failed \(NoClassDefFoundError\); it needs Java"):
        values(given, stage="understanding", spice=java)


def test_the_command_exports_inputs_and_scores_answers_to_them(home, tmp_path, capsys):
    inputs, answers, run = (tmp_path / name for name in ("in.jsonl", "out.jsonl", "run.json"))
    task = ["-t", "empathy_robot", "--stage", "actions"]
    EmpathyScore.main(*task, "--export-contexts", str(inputs))
    assert "comes home" not in inputs.read_text() and "dialogue" not in inputs.read_text()
    rows = [json.loads(x) | {"response": "<open_window>"} for x in inputs.read_text().splitlines()]
    answers.write_text("\n".join(map(json.dumps, rows)))
    EmpathyScore.main(str(answers), *task, "-rf", str(run))
    EmpathyScore.main(str(run), "--all-references", "true")
    printed = capsys.readouterr().out
    assert "16.6667 [" in printed and "overlap_best" in printed and "sight=unstated" in printed
    assert score(run).figures == score_robot(answers, stage="actions").figures
    lone_logs = run.with_suffix(".replies.jsonl").rename(tmp_path / "lone.jsonl")
    with pytest.raises(EmpathyError, match="holds answers to empathy_robot, not replies"):
        score(lone_logs)
    with pytest.raises(EmpathyError, match="--protocol is not for -t empathy_robot"):
        EmpathyScore.main(str(answers), *task, "--protocol", "moel")
    with pytest.raises(EmpathyError, match="--first is not for -t empathy_robot"):
        EmpathyScore.main(str(answers), *task, "--first", "3")
    with pytest.raises(EmpathyError, match="--stage is for -t empathy_robot"):
        EmpathyScore.main(str(answers), "--stage", "actions")


def test_every_table_has_the_constant_baseline_and_diversity(home, tmp_path):
    paths = {name: tmp_path / f"{name}.json" for name in ("right", "odd", "prose")}
    score_robot(references("actions"), stage="actions").save(paths["right"])
    score_robot(["<script>x</script>"] * 6, stage="actions", gold_scenario=True).save(paths["odd"])
    score_robot(references("planning"), stage="planning", all_references=True).save(paths["prose"])
    compared = str(compare([paths["right"], paths["odd"]]))
    assert "constant (chosen on the test items)" in compared
    assert "odd: input unstated, true scenario; distinct actions 2" in compared
    with pytest.raises(EmpathyError, match="not comparable"):
        compare([paths["right"], paths["prose"]])

    def tables():
        write_report(list(paths.values()), tmp_path / "report.md")
        parts = (tmp_path / "report.md").read_text().split("### empathy\\_robot, ")[1:]
        return dict(part.split("\n", 1) for part in parts)

    logged = tables()
    for title in ("actions, test: Leaderboard", "planning, test: Best match among all references"):
        assert "| constant (chosen on the test items) | none | 6 |" in logged[title]
        assert "Distinct answers (%)" in logged[title]
    assert (
        "GPT-4o (published) | 27.60 | 25.17"
        in logged["actions, test: Published figures, not measured here"]
    )
    write_report(list(paths.values()), tmp_path / "report.html")
    assert "<script>x" not in (tmp_path / "report.html").read_text()
    for path in paths.values():
        path.write_text(json.dumps(json.loads(path.read_text()) | {"logs": None}))
    assert tables()["actions, test: Leaderboard"] == logged["actions, test: Leaderboard"]
