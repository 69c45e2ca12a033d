"""`empathy_score` keeps its inputs, and loses no result."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring.scorer import Scores
from parlai_empathy.scripts.score import EmpathyScore

TEXT = '{"reply": "That is a long wait.", "reference": "That is a long wait."}\n'
INPUTS = ("run.replies.jsonl", "refs.jsonl")
COMMAND = [INPUTS[0], "--references", INPUTS[1]]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in INPUTS:
        Path(name).write_text(TEXT)


@pytest.mark.parametrize("output", [*INPUTS, "run.json", "link.json", "refs.jsonl/run.json", "a"])
def test_an_output_is_checked_before_the_work(output, capsys):
    Path("a").mkdir()
    Path("link.json").symlink_to(INPUTS[1])
    with pytest.raises(EmpathyError, match="is read by this command|cannot write"):
        EmpathyScore.main(*COMMAND, "-rf", output)
    assert "avg_bleu" not in capsys.readouterr().out
    assert [Path(name).read_text() for name in INPUTS] == [TEXT, TEXT]


def test_a_run_is_saved_though_nobody_reads_the_figures():
    reader, writer = os.pipe()
    os.close(reader)
    command = [Path(sys.executable).with_name("parlai"), "empathy_score", *COMMAND]
    ended = subprocess.run([*command, "-rf", "out.json"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert b"Traceback" not in ended.stderr
    assert load_run(Path("out.json")).report["rouge_l_f"] == 100


def test_the_figures_are_printed_though_saving_fails(monkeypatch, capsys):
    def fail(self, path):
        raise EmpathyError(f"{path}: cannot write: No space left on device")

    monkeypatch.setattr(Scores, "save", fail)
    with pytest.raises(EmpathyError, match="No space left"):
        EmpathyScore.main(*COMMAND, "-rf", "out.json")
    printed = capsys.readouterr().out
    assert "avg_bleu" in printed and "Saved" not in printed


@pytest.mark.parametrize("source", INPUTS)
def test_scoring_a_run_again_spares_the_files_that_it_was_made_from(source):
    EmpathyScore.main(*COMMAND, "-rf", "out.json")
    with pytest.raises(EmpathyError, match="was made from it"):
        EmpathyScore.main("out.json", "-rf", source)
    assert Path(source).read_text() == TEXT
