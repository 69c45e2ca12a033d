"""No command's output replaces what it reads, and a closed pipe ends none in a traceback."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.outputs import check_outputs, save_then_print
from parlai_empathy.scoring import score
from parlai_empathy.scripts.benchmark import EmpathyBenchmark
from parlai_empathy.scripts.data import EmpathyData
from parlai_empathy.scripts.report import EmpathyReport

RECIPE = """
format = 1
[budgets.cpu]
[[rows]]
name = "chats"
eval = "-t empathy_sample -m repeat_label"
[[rows]]
name = "mine"
eval = "-t empathy_file:file=chats.jsonl -m repeat_label"
"""


@pytest.fixture
def unchanged(tmp_path, monkeypatch, sample_folder):
    """A working folder, in which the test must change nothing."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(sample_folder, "data/empatheticdialogues")
    monkeypatch.setenv("EMPATHY_DATA", "data")
    Path("pool.txt").write_text("Poor thing.\n\nPoor thing.\n")
    Path("chats.jsonl").write_text("{}\n")
    Path("recipe.toml").write_text(RECIPE)
    Path("kept").mkdir()
    Path("kept/results.md").symlink_to("../recipe.toml")
    score(["Poor thing."] * 111, task="empathy_sample", resamples=100).save("run.csv")
    Path("page.html").symlink_to("run.csv.replies.jsonl")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    yield
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "line", "message"),
    [
        (EmpathyData, "--pool sample,pool.txt --export-pool pool.txt", "is read"),
        (EmpathyData, "--export-pool data/empatheticdialogues/train.csv", "of a corpus"),
        (EmpathyData, "--pool nowhere --export-pool kept", "it is a folder"),
        (EmpathyReport, "run.csv --out run.csv", "is read"),
        (EmpathyReport, "run.csv --out page.html", r"is read .*as .*replies.jsonl"),
        (EmpathyReport, "run.csv --out data/empatheticdialogues/test.csv", "of a corpus"),
        (EmpathyBenchmark, "--recipe recipe.toml --out .", "chats.jsonl: is read"),
        (EmpathyBenchmark, "--recipe recipe.toml --out a --keep a/../a", "two outputs"),
        (EmpathyBenchmark, "--recipe recipe.toml --out a --keep kept", "results.md: is read"),
        (EmpathyBenchmark, "--recipe recipe.toml --out a --keep pool.txt", "Not a directory"),
    ],
)
def test_a_command_refuses_a_bad_output_before_it_starts(unchanged, command, line, message):
    with pytest.raises(EmpathyError, match=message):
        command._run_args(line.split())


def test_a_corpus_is_safe_from_a_command_that_does_not_name_it(unchanged):
    check_outputs(["pool.txt", "new/folder/file", None, ""], ["chats.jsonl", None])
    with pytest.raises(EmpathyError, match="of a corpus"):
        check_outputs(["data/empatheticdialogues/valid.csv"])


def test_a_read_only_file_is_not_replaced(unchanged):
    Path("pool.txt").chmod(0o444)
    with pytest.raises(EmpathyError, match="pool.txt: cannot write: it is read-only"):
        EmpathyData.main(pool="sample", export_pool="pool.txt")


def test_a_result_is_printed_even_if_saving_fails(capsys):
    def save():
        raise EmpathyError("the disk is full")

    with pytest.raises(EmpathyError, match="disk"):
        save_then_print(save, lambda: print("4.58"))
    assert capsys.readouterr().out == "4.58\n"


@pytest.mark.parametrize("unbuffered", ["", "1"], ids=["buffered", "unbuffered"])
@pytest.mark.parametrize("size", [1, 100_000])
def test_printing_to_a_closed_pipe_ends_in_silence(unbuffered, size):
    program = (
        "from parlai_empathy.outputs import *\n"
        f"closed_pipes_ignored()(save_then_print)(list, lambda: print('a' * {size}))"
    )
    reader, writer = os.pipe()
    os.close(reader)
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
    done = subprocess.run(
        [sys.executable, "-c", program], stdout=writer, stderr=subprocess.PIPE, env=environment
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.parametrize("name", ["emobench/EA.jsonl", "eqbench/a.json", "seekers/sage/a.jsonl"])
def test_the_files_of_tests_and_cards_are_never_written_over(name, tmp_path):
    (path := tmp_path / name).parent.mkdir(parents=True)
    path.write_text("{}")
    with pytest.raises(EmpathyError, match="is a file of a corpus"):
        check_outputs([path], data=DataLocation.of(tmp_path))
