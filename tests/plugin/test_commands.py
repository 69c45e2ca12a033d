"""Every command explains itself, and can be called from Python."""

import argparse

import pytest
from parlai.core import loader
from parlai.core.params import ParlaiParser
from parlai.core.script import superscript_main

from parlai_empathy.errors import EmpathyError
from parlai_empathy.plugin.registry import AGENTS, TEACHERS, register_scripts

register_scripts()
COMMANDS = sorted(name for name in loader.SCRIPT_REGISTRY if name.startswith("empathy_"))


def parser_of(command):
    return loader.SCRIPT_REGISTRY[command].klass.setup_args()


def unhelpful(actions):
    """Flags whose help is hidden, under three words, or only their name again."""
    return [
        action.dest
        for action in actions
        if action.help in (None, argparse.SUPPRESS)
        or len(action.help.split()) < 3
        or set(action.help.lower().strip(".").split()) <= {"the", *action.dest.split("_")}
    ]


@pytest.mark.parametrize("line", [[], ["--help"], ["help"]], ids=str)
def test_parlai_itself_lists_our_commands(capsys, line):
    try:
        superscript_main(line)
    except SystemExit as stop:
        assert not stop.code
    shown = capsys.readouterr().out
    assert all(name in shown for name in ("eval_model", *COMMANDS))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_flag_has_useful_help(capsys, command):
    parser = parser_of(command)
    assert len(parser.description.split()) >= 4
    stock = ("help", "helpall", "datapath")
    ours = [action for action in parser._actions if action.dest not in stock]
    assert unhelpful(ours) == []
    with pytest.raises(SystemExit) as stop:
        superscript_main([command, "--help"])
    shown = capsys.readouterr().out
    assert not stop.value.code
    assert all(a.option_strings[0] in shown for a in ours if a.option_strings)


@pytest.mark.parametrize("flag", [*(f"-t {t}" for t in TEACHERS), *(f"-m {a}" for a in AGENTS)])
def test_every_task_and_agent_explains_its_flags(flag):
    parser = ParlaiParser(True, True)
    parser.add_extra_args(["-t", "integration_tests"])
    stock = {action.dest for action in parser._actions}
    parser = ParlaiParser(True, True)
    parser.add_extra_args(flag.split())
    ours = [action for action in parser._actions if action.dest not in stock]
    assert ours and unhelpful(ours) == []
    shown = parser.format_help()
    assert all(action.option_strings[0] in shown for action in ours)


@pytest.mark.parametrize(
    ("command", "keywords", "changed"),
    [
        ("score", {"replies": "a_b.txt", "breakdown": True, "bertscore": "my/model"}, {}),
        ("score", {"breakdown": False, "bertscore": False}, {"bertscore": None}),
        ("score", {"bertscore": True}, {"bertscore": "FacebookAI/roberta-large"}),
        ("score", {"references": ["a", "b"], "replies": "c"}, {}),
        ("compare", {"metrics": "avg_bleu", "runs": ["a", "b"]}, {"metrics": ["avg_bleu"]}),
        ("judge", {"runs": ["a"], "bertscore": "my/model", "items": 3}, {}),
        ("study", {"study": "s", "action": "create", "agent": ["a=-m x", "b=-m y"]}, {}),
        ("study", {"action": "analyze", "study": "s", "keep_flagged": True}, {}),
    ],
)
def test_every_kind_of_argument_can_be_a_keyword(command, keywords, changed):
    opt = parser_of(f"empathy_{command}").parse_kwargs(**keywords)
    assert {key: opt[key] for key in keywords} == keywords | changed


@pytest.mark.parametrize("command", ["empathy_compare", "empathy_report"])
def test_a_command_without_its_runs_gets_one_line(command):
    with pytest.raises(EmpathyError, match="or more runs"):
        superscript_main([command])


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("empathy_score a.txt --protocl moel", "--protocol"),
        ("empathy_compare a b --metric f1", "--metrics"),
        ("eval_model -m empathy/lexical --pol sample", "--pool"),
        ("train_model -t empathy_sample --batchsiz 2", "--batchsize"),
        ("interactive -m empathy/llm --lm-url x", "--llm-url"),
    ],
)
def test_a_misspelt_flag_is_refused(capsys, line, meant):
    with pytest.raises(SystemExit) as stop:
        superscript_main(line.split())
    out, err = capsys.readouterr()
    assert stop.value.code == 2 and out == "" and err.count("\n") == 1
    assert "unrecognized arguments" in err and err.endswith(f"did you mean {meant}?\n")


def test_a_misspelt_command_is_refused_in_one_line(capsys):
    with pytest.raises(SystemExit) as stop:
        superscript_main(["empathy_scor", "a.txt"])
    expected = "error: empathy_scor: no such command; did you mean empathy_score?\n"
    assert stop.value.code == 2 and capsys.readouterr() == ("", expected)


def test_a_line_with_nothing_of_ours_keeps_parlais_answer(capsys):
    with pytest.raises(SystemExit):
        superscript_main(["eval_model", "-t", "integration_tests", "-m", "repeat_query", "--pol"])
    out, err = capsys.readouterr()
    assert "usage:" in out and "Parse Error" in err


@pytest.mark.parametrize("command", COMMANDS)
def test_a_yes_or_no_flag_may_stand_alone_or_take_a_value(command):
    parser = parser_of(command)
    for action in parser._actions:
        if action.type == "bool" or isinstance(action.const, bool):
            flag = action.option_strings[0]
            given = [parser.parse_args([flag, *word]) for word in ([], ["true"], ["false"])]
            assert [opt[action.dest] for opt in given] == [True, True, False], flag
