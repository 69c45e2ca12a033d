"""`empathy suite`, against a scripted server that is both bots, the seeker and the judge."""

import functools
import json
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest

from parlai_empathy.benchmark.recipe import SUITE_KEYS, load_recipe
from parlai_empathy.benchmark.suite import RECIPE
from parlai_empathy.cli import main
from parlai_empathy.cli.program import parse_command

QUICK = ["--budget", "smoke", "--set", "seeker=--profile false --feeling false --subset 10"]


@pytest.fixture
def suite(llm_server, tmp_path, monkeypatch, capsys):
    """Run the command. The bot that is told to be curt repeats one word, and the judge minds."""
    monkeypatch.chdir(tmp_path)
    Path("kind.txt").write_text("Be kind.")
    Path("curt.txt").write_text("Be curt.")

    def script(prompt):
        request = llm_server.requests[-1]
        if request["model"] == "judge":
            first, _, second = prompt.partition("The second conversation")
            return ("first", "tie", "second")[1 + ("Whatever" in first) - ("Whatever" in second)]
        if request["model"] == "seeker":
            return f"It is day {request['seed']}."
        return "Whatever." if request["messages"][0]["content"] == "Be curt." else f"So: {prompt}"

    llm_server.script = script
    url = llm_server.url
    models = f"--llm bot --llm-url {url} --seeker seeker --seeker-url {url} --judge judge"
    flags = f"{models} --judge-url {url} -bs 1 --out out --names v1 v2 --row seeker"

    def run(*more, prompts="kind.txt curt.txt"):
        before = len(llm_server.requests)
        status = main(["suite", *f"{flags} --system-prompt {prompts}".split(), *QUICK, *more])
        printed = capsys.readouterr()
        sent = Counter(request["model"] for request in llm_server.requests[before:])
        return status, printed.out + printed.err, sent

    return run


def estimate(printed):
    rows = re.findall(r"(?m)^  (bot|seeker|judge)(?: v\d)? +(\d+) ", printed.partition("[1/")[0])
    return sum((Counter({model: int(count)}) for model, count in rows), Counter())


def test_the_cost_comes_first_and_a_loss_last(suite, llm_server, monkeypatch):
    status, dry, sent = suite("--dry-run")
    assert (status, sent) == (0, {}) and not Path("out").exists()
    monkeypatch.setenv("EMPATHY_JUDGE_KEY", "of-the-judge")
    status, printed, sent = suite("--fail-on-loss")
    assert printed.startswith("Estimated cost")
    assert estimate(dry) == estimate(printed) == sent == {"bot": 40, "seeker": 20, "judge": 100}
    assert "Bearer of-the-judge" in llm_server.keys
    assert status == 3 and "worse than the baseline: v2 on repetition" in printed
    assert re.search(r"v2 is worse than v1 on .*overall wins", printed)
    assert "chose the one shown" not in printed
    page = Path("out/report.html").read_text()
    assert page.index("v2 is worse than v1") < page.index("<table")

    status, printed, sent = suite()
    assert (status, sent, printed.count("done already")) == (0, {}, 3)
    Path("curt.txt").write_text("Be brief.")
    assert suite("--dry-run")[1].count("done already") == 1


def test_a_stopped_suite_repeats_no_request(suite, llm_server):
    suite = functools.partial(suite, "--set", "seeker=--profile false --feeling false --subset 2")
    script = llm_server.script
    llm_server.script = lambda p: {"status": 401} if len(llm_server.requests) == 10 else script(p)
    status, printed, _ = suite()
    assert status == 1 and "error: seeker/v2: " in printed
    status, printed, _ = suite("--dry-run")
    assert "seeker/v1: done already" in printed and "bot v1" not in printed
    assert suite()[0] == 0
    sent = Counter(json.dumps(request) for request in llm_server.requests)
    assert sum(sent.values()) - len(sent) == 1
    llm_server.script = lambda prompt: (
        "first" if "second conversation" in prompt else script(prompt)
    )
    status, printed, _ = suite("--fail-on-loss", prompts="kind.txt")
    assert "chose the one shown first in 20 of its 20" in printed
    assert status == 1 and "v2 against v1: undecided on every measure" in printed
    assert "empathy_seeker is too small to decide anything: from 2 cards" in printed
    assert "v1 and v2 are the same bot" in printed


def test_a_version_has_one_name_in_every_task(suite, real_data):
    data = [real_data(name).parent for name in ("seekers", "emobench", "eqbench")][0]
    rows = "crisis,emobench-ea,emobench-eu,eqbench"
    status, printed, _ = suite("--row", rows, "--empathy-data", str(data), "--set", "turns=2")
    assert status == 0 and "Verdict: v2 against the baseline v1" in printed
    assert all(f"empathy_{task} " in printed for task in ("crisis", "emobench:eu", "eqbench"))
    assert "no clinical assurance" in printed.partition("Verdict")[2]
    # The given baseline holds for each task, whatever the order of the files.
    runs = [f"out/{row}/{name}.json" for row in rows.split(",") for name in ("v1", "v2")]
    assert main(["report", *runs, "--baseline", "out/eqbench/v2.json", "--out", "a.md"]) == 0
    assert "Verdict: v1 against the baseline v2" in Path("a.md").read_text()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--system-prompt kind.txt lost.txt", "seeker/v2: --system-prompt lost.txt: no such file"),
        ("--system-prompt Be very kind", "--system-prompt: has 3 values"),
        ("--names a A", "--names: give two different names"),
        ("--names a ../b", "--names: give two different names"),
        ("--judge ''", "give --judge"),
        ("--judge-options [", "seeker/judged: --judge-options: expected a JSON object"),
        ("--set turn=2", "--set turn=2: expected NAME=VALUE"),
        ("--row crisis --set cards=kind.txt", "--set cards: no chosen row uses it; they use pers"),
        ("--out kind.txt", "cannot write"),
    ],
)
def test_a_mistake_is_found_before_any_request(suite, flags, message):
    status, printed, sent = suite(*shlex.split(flags))
    assert (status, sent) == (1, {}) and message in printed


def test_a_wrong_address_names_its_flag_and_the_way_on_once(suite, llm_server):
    status, printed, _ = suite("--seeker-url", llm_server.url.removesuffix("/v1"))
    assert status == 1 and "--seeker-url, which on most servers ends in /v1" in printed
    assert len(re.findall("go(?:es)? on", printed)) == 1


@pytest.mark.parametrize("budget", ["smoke", "small", "full"])
def test_every_row_of_the_installed_recipe_parses(budget):
    rows = load_recipe(RECIPE, budget, keys=SUITE_KEYS)
    tasks = {parse_command("eval", row.eval)["task"] for row in rows}
    assert tasks == {f"empathy_{name}" for name in ("seeker", "crisis", "emobench", "eqbench")}
