"""`eval_model` writes over nothing that it reads, and neither saving nor printing loses a run."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from parlai.core.agents import Agent, register_agent
from parlai.scripts.eval_model import EvalModel

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.plugin import evaluation_files

CHAT = {
    "messages": [
        {"role": "user", "content": "My cat is ill."},
        {"role": "assistant", "content": "Poor thing."},
    ]
}


@register_agent("must_not_load")
class MustNotLoad(Agent):
    @classmethod
    def add_cmdline_args(cls, parser, partial_opt=None):
        for flag in ("--pool", "--fixed-candidates-path", "--llm-prompts", "--encoder"):
            parser.add_argument(flag)
        return parser

    def __init__(self, opt, shared=None):
        raise AssertionError("the model was loaded before the outputs were checked")


@register_agent("blocks_a_file")
class BlocksAFile(Agent):
    """Takes an output's name once it has been checked, as a disk might fill during a run."""

    @classmethod
    def add_cmdline_args(cls, parser, partial_opt=None):
        parser.add_argument("--blocked")
        return parser

    def act(self):
        Path(self.opt["blocked"]).mkdir(exist_ok=True)
        return {"id": "blocker", "text": "Poor thing."}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def evaluate(line):
    return EvalModel._run_args(line.split())


@pytest.fixture
def workspace(tmp_path, monkeypatch, sample_folder):
    monkeypatch.chdir(tmp_path)
    for name in ("chats.jsonl", "chats.metadata", "x_empathy_sample.jsonl", "splits/Dev.jsonl"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(json.dumps(CHAT) + "\n")
    for name in ("pool.txt", "saved.txt", "model", "model.dict", "prompts/reply.txt"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("Poor thing.\n")
    Path("model.opt").write_text(json.dumps({"model": "must_not_load", "pool": "saved.txt"}))
    Path("soft.jsonl").symlink_to("chats.jsonl")
    Path("hard.json").hardlink_to("chats.jsonl")
    Path("elsewhere.txt").write_text("Be kind.\n")
    Path("prompts/label.txt").symlink_to("../elsewhere.txt")
    shutil.copytree(sample_folder, "data/empatheticdialogues")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "-t empathy_file --file chats.jsonl --world-logs chats.json",
        "-t empathy_file --file chats.jsonl --world-logs chats",
        "-t empathy_file --file chats.jsonl --world-logs chats.jsonl --save-format parlai",
        "-t empathy_file --file chats.jsonl -rf ./splits/../chats.jsonl",
        "-t empathy_file --file chats.jsonl -rf missing/../chats.jsonl",
        "-t empathy_file --file chats.metadata --world-logs chats.jsonl",
        "-t empathy_file --file chats.jsonl --world-logs soft.json",
        "-t empathy_file --file soft.jsonl -rf hard.json",
        "-t empathy_file:file=chats.jsonl --world-logs chats.json",
        "-t empathy_file,empathy_sample --file x_empathy_sample.jsonl --world-logs x.json",
        "-t empathy_file --file splits --world-logs splits/Dev.txt",
        "-t empathy_sample -mf model -rf model",
        "-t empathy_sample -mf model -rf .opt",
        "-t empathy_sample -mf model -rf model.dict",
        "-t empathy_sample -mf model -rf saved.txt",
        "-t empathy_sample --pool ed,pool.txt -rf pool.txt",
        "-t empathy_sample --fixed-candidates-path pool.txt -rf pool.txt",
        "-t empathy_sample --llm-prompts prompts -rf prompts/reply.txt",
        "-t empathy_sample --llm-prompts prompts -rf elsewhere.txt",
        "-t empathetic_dialogues --empathy-data data -rf data/empatheticdialogues/test.csv",
        "-t empathetic_dialogues:empathy_data=data -rf data/empatheticdialogues/train.csv",
        "-t empathetic_dialogues --datapath data -rf data/empatheticdialogues/test.csv",
    ],
)
def test_an_output_that_is_an_input_is_refused_before_the_model_loads(workspace, line):
    before = contents(workspace)
    with pytest.raises(EmpathyError, match="is (read by this command|a file of a corpus)"):
        evaluate(f"-m must_not_load {line}")
    assert contents(workspace) == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-rf run.jsonl --world-logs run.json", "two outputs"),
        ("-rf run.metadata --world-logs run.jsonl", "two outputs"),
        ("-rf run --world-logs run/logs.jsonl", "two outputs"),
        ("-rf splits", "it is a folder"),
        ("--world-logs splits", "it is a folder"),
        ("-rf pool.txt/run.json", "cannot write: Not a directory"),
        (f"--world-logs new/{'a' * 248}.jsonl", "metadata: cannot write: File name too long"),
    ],
    ids=range(7),
)
def test_an_output_that_cannot_be_written_is_refused_before_the_model_loads(
    workspace, line, message
):
    before = set(workspace.rglob("*"))
    with pytest.raises(EmpathyError, match=message):
        evaluate(f"-m must_not_load -t empathy_sample {line}")
    assert set(workspace.rglob("*")) == before


def test_every_ranks_logs_are_checked(workspace, monkeypatch):
    monkeypatch.setattr(evaluation_files, "is_distributed", lambda: True)
    monkeypatch.setattr(evaluation_files, "num_workers", lambda: 2)
    Path("chats.jsonl").rename("chats_1.jsonl")
    with pytest.raises(EmpathyError, match="chats_1.jsonl: is read"):
        evaluate("-m must_not_load -t empathy_file --file chats_1.jsonl --world-logs chats.json")


@pytest.mark.parametrize("save_format", ["conversations", "parlai"])
@pytest.mark.parametrize("tasks", ["empathy_sample", "empathy_sample,empathy_file:file=splits"])
def test_the_files_checked_are_those_that_parlai_writes(workspace, tasks, save_format):
    before = contents(workspace)
    opt = {"task": tasks, "world_logs": "new/logs.v1.txt", "save_format": save_format}
    EvalModel.main(model="repeat_label", **opt)
    written = contents(workspace).keys() - before.keys()
    assert written == {workspace / path for path in evaluation_files.log_paths(opt)}


@pytest.mark.parametrize(
    "line",
    [
        "-t empathy_file --file splits -rf splits/run.json --world-logs splits/run.jsonl",
        "-t empathy_file --file chats.jsonl -mf model -rf .json --world-logs model.jsonl",
        "-t empathy_sample -mf model --world-logs model.logs --save-format parlai",
        "-t empathy_sample --empathy-data . --datapath . -rf pool.txt",
        f"-t empathy_sample -rf {'a' * 250}.json",
    ],
    ids=range(5),
)
def test_a_run_beside_its_inputs_can_be_run_again(workspace, line):
    Path("model.opt").unlink()
    first, second = (evaluate(f"-m repeat_label {line}") for _ in range(2))
    assert first["exs"] == second["exs"] > 0


@pytest.mark.parametrize("blocked", ["run.json", "run.jsonl", "run.metadata"])
def test_a_run_is_printed_even_if_saving_fails(workspace, capsys, blocked):
    with pytest.raises(EmpathyError, match=f"{blocked}: cannot write"):
        evaluate(
            f"-m blocks_a_file --blocked {blocked} -t empathy_file --file chats.jsonl "
            "-rf run.json --world-logs run.jsonl"
        )
    shown = capsys.readouterr().out
    assert "avg_bleu" in shown and "signature: " in shown
    if blocked != "run.json":
        run = load_run(Path("run.json"))
        assert (run.report["accuracy"], run.logs) == (1, None)


def test_a_run_is_saved_before_it_is_printed(workspace, monkeypatch):
    def fail(text):
        raise OSError("the terminal is gone")

    monkeypatch.setattr(sys.stdout, "write", fail)
    with pytest.raises(OSError, match="terminal"):
        evaluate("-m repeat_label -t empathy_sample -dt test -rf run.json")
    monkeypatch.undo()
    assert load_run(workspace / "run.json").report["exs"] == 111


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]], ids="+".join)
def test_a_closed_pipe_loses_no_run_and_gives_no_traceback(workspace, closed):
    reader, writer = os.pipe()
    os.close(reader)
    line = "eval_model -t empathy_sample -dt test -m repeat_label -d true --progress-bar true"
    command = [Path(sys.executable).with_name("parlai"), *line.split()]
    streams = {"stderr": subprocess.PIPE} | dict.fromkeys(closed, writer)
    done = subprocess.run([*command, "-rf", "run.json", "--world-logs", "run.jsonl"], **streams)
    os.close(writer)
    assert done.returncode == 0 and b"Broken" not in (done.stderr or b"")
    assert len(load_run(Path("run.json")).replies()) == 111
