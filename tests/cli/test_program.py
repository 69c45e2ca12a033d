"""The `empathy` command: choosing a command, reading its flags, and ending."""

import logging
import os
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from parlai_empathy import __version__, progress
from parlai_empathy.cli import main
from parlai_empathy.cli.commands import COMMANDS, Command
from parlai_empathy.cli.parser import Parser
from parlai_empathy.cli.program import parse_command
from parlai_empathy.core.options import SWITCH
from parlai_empathy.errors import EmpathyError


@pytest.fixture
def stand_in(monkeypatch):
    """Make these functions the module of every command."""

    def replace(**functions):
        module = SimpleNamespace(**{"add_flags": lambda parser: None, **functions})
        monkeypatch.setattr(Command, "load", lambda command: module)

    return replace


@pytest.mark.parametrize("line", [[], ["--help"], ["-h"], ["help"]], ids=str)
def test_it_lists_every_command(capsys, line):
    assert main(line) == 0
    shown = capsys.readouterr().out
    assert all(f"  {name} " in shown and c.summary in shown for name, c in COMMANDS.items())


def test_it_gives_its_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"empathy {__version__}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_lists_its_flags(capsys, name):
    assert main([name, "--help"]) == 0
    shown = capsys.readouterr().out
    parser = Parser(name, "")
    COMMANDS[name].load().add_flags(parser)
    assert shown.startswith(f"usage: empathy {name} ")
    assert all(flag in shown for flag in parser._option_string_actions)


@pytest.mark.parametrize("line", ["--help", "score --help"])
def test_help_imports_no_large_library(line):
    command = [sys.executable, "-X", "importtime", "-m", "parlai_empathy", *line.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {entry.rpartition("|")[2].strip() for entry in result.stderr.splitlines()}
    assert "parlai_empathy.cli.parser" in imported
    assert not imported & {"numpy", "torch", "parlai", "sacrebleu"}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("a_b.txt --reply_column my_reply", {"replies": "a_b.txt", "reply_column": "my_reply"}),
        ("--reply_column=-a_b=c", {"reply_column": "-a_b=c"}),
        ("-rf=a_b --dp x_y", {"report_filename": "a_b", "datapath": "x_y"}),
        ("-dt valid --seed -1", {"scored_split": "valid", "seed": -1}),
        ("--breakdown --no-cuda No", {"breakdown": True, "no_cuda": False}),
    ],
)
def test_flags_are_spelt_as_for_parlai(line, expected):
    options = parse_command("score", line.split())
    assert {key: options[key] for key in expected} == expected


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("scor", "scor: no such command; did you mean score?"),
        ("eval_model", "did you mean eval?"),
        ("empathy_report", "did you mean report?"),
        ("xyzzy", f"choose from {', '.join(COMMANDS)}"),
        ("score a --protocl moel", "--protocl moel; did you mean --protocol?"),
        ("score a --proto=moel", "did you mean --protocol?"),
        ("score a -r x", "did you mean -rf?"),
        ("score a --xyzzy", "--xyzzy; --help lists the flags"),
        ("score a --protocol papre", "did you mean paper?"),
        ("score a --breakdown maybe", "'maybe' is neither true nor false"),
    ],
)
def test_a_mistyped_line_gets_one_line(capsys, line, ending):
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert out == "" and err.count("\n") == 1 and err.endswith(f"{ending}\n")


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [(EmpathyError("a\nb \x1b[2J"), 1, "a b \\x1b[2J"), (KeyboardInterrupt(), 130, "interrupted")],
)
def test_a_failure_is_one_line_and_a_status(stand_in, capsys, error, status, line):
    def run(options):
        raise error

    stand_in(run=run)
    assert main(["score"]) == status
    assert capsys.readouterr().err == f"error: {line}\n"


def test_a_bug_keeps_its_traceback(stand_in):
    stand_in(run=lambda options: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        main(["score"])


def test_each_warning_of_the_library_is_shown_once(stand_in, capsys):
    stand_in(run=lambda options: logging.getLogger("parlai_empathy.metrics").warning("Few rows."))
    assert main(["score"]) == main(["score"]) == 0
    assert capsys.readouterr().err == "warning: Few rows.\n" * 2


def test_a_flag_can_bring_more_flags_and_their_help(stand_in, capsys):
    received = []
    stand_in(
        add_flags=lambda parser: parser.add_argument("-m", "--model"),
        add_chosen_flags=lambda parser, options: parser.add_argument(f"--{options['model']}-size"),
        run=received.append,
    )
    assert main(["eval", "--pool_size", "3", "-m", "pool"]) == 0
    assert received == [{"model": "pool", "pool_size": "3"}]
    assert main(["eval", "--help", "-m", "beam"]) == 0
    assert "--beam-size" in capsys.readouterr().out


def test_a_slow_command_says_that_it_is_running(stand_in, monkeypatch):
    lines, was_shown = [], threading.Event()
    monkeypatch.setattr(progress, "SECONDS", 0.001)
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=lines.append, flush=was_shown.set))
    stand_in(run=lambda options: was_shown.wait(60))
    assert main(["report"]) == 0
    assert lines[0].startswith("empathy report: ")


def test_a_closed_pipe_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "parlai_empathy", "score", "--help"]
    with os.fdopen(writing, "w") as closed:
        result = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("line", "profile"),
    [("--profile a", True), ("--profile false a", False), ("a --profile no", False)],
)
def test_a_yes_or_no_flag_may_stand_before_a_file(stand_in, tmp_path, monkeypatch, line, profile):
    def add_flags(parser):
        parser.add_argument("replies")
        parser.add_argument("--profile", **SWITCH)

    monkeypatch.chdir(tmp_path)
    for name in ("a", "no"):
        (tmp_path / name).touch()
    received = []
    stand_in(add_flags=add_flags, run=received.append)
    assert main(["score", *line.split()]) == 0
    assert (received[0]["replies"], received[0]["profile"]) == ("a", profile)
