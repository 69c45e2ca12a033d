"""The paper's protocol, and runs that were saved before a metric was corrected."""

import json
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU

from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring import compare, score

#: As release 0.1.0 signed `--protocol paper`.
LOWER_CASE_PAPER = (
    "case:lower|tok:ed-paper|corpus-smooth:none|sent-smooth:exp|rouge-stem:no|rouge-tok:same"
)


def edit(path, part, **fields):
    content = json.loads(path.read_text())
    content[part] |= fields
    path.write_text(json.dumps(content))


def test_the_papers_protocol_keeps_case():
    scores = score(
        ["Wow, that is a long wait, isn't it?"],
        references=["That is a long wait. Isn't it?"],
        protocol="paper",
    )
    expected = BLEU(tokenize="none", smooth_method="none").corpus_score(
        ["Wow , that is a long wait , isn ' t it ?"], [["That is a long wait . Isn ' t it ?"]]
    )
    assert scores.figures["corpus_bleu_4"].value == pytest.approx(expected.score)


def test_the_papers_own_replies_give_the_papers_figure(real_data):
    folder = real_data("system_outputs")
    path = folder / "ed_paper" / "retrieved_split_normal_transformer_test.txt"
    figures = score(path, protocol="paper", data=folder.parent, resamples=100).figures
    orders = [round(figures[f"corpus_bleu_{order}"].value, 3) for order in (1, 2, 3, 4)]
    assert orders == [14.198, 4.695, 2.095, 1.045]
    assert round(figures["avg_bleu"].value, 2) == 5.51  # Published: Rashkin et al. 2019, table 1.


def test_the_papers_table_is_matched_by_its_ids_and_must_be_whole(tmp_path, examples):
    lines = [f"{e.conv_id}\t{e.turn}\t<UNK> <SOC>\t{e.reply}\tEmpChat" for e in examples[::-1]]
    path = tmp_path / "retrieved.txt"
    path.write_text("\n".join(lines))
    assert score(path, task="empathy_sample").figures["rouge_l_f"].value == 100
    path.write_text("\n".join(lines)[:-12])
    with pytest.raises(EmpathyError, match="line 111: expected conversation, turn"):
        score(path, task="empathy_sample")


def test_a_run_of_a_corrected_metric_is_scored_again_before_it_is_compared(tmp_path, replies):
    old, new = tmp_path / "old.json", tmp_path / "new.json"
    scores = score(replies, task="empathy_sample", protocol="paper")
    scores.save(old)
    scores.save(new)
    assert scores.signature["metrics"] != LOWER_CASE_PAPER
    edit(old, "signature", metrics=LOWER_CASE_PAPER)
    edit(old, "report", avg_bleu=99.0)
    comparison = compare([old, new], metrics=["avg_bleu"])
    assert comparison.differences[0].difference.value == 0
    assert "old: was saved with older metrics, which ignored case" in str(comparison)
    again = score(old, protocol="paper")
    assert again.figures["avg_bleu"] == scores.figures["avg_bleu"]
    assert "older metrics" in str(again)


def test_scoring_a_run_again_keeps_what_its_replies_cannot_give(tmp_path, replies):
    score(replies, task="empathy_sample").save(run := tmp_path / "run.json")
    edit(run, "report", llm_refused=0.25, ppl=17.5)
    score(run, protocol="moel").save(again := tmp_path / "again.json")
    report = json.loads(again.read_text())["report"]
    assert (report["llm_refused"], report["ppl"]) == (0.25, 17.5)


def test_a_robots_older_runs_are_not_compared_unawares():
    run = Path(__file__).parents[1] / "fixtures/release_a31b2ac/stored/robot.json"
    assert "robot: follows older metrics" in str(compare([run, run]))
