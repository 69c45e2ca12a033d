"""No answer is bought twice: not by two commands, a higher limit, a kill or Ctrl-C."""

import hashlib
import json
import signal
import subprocess
import sys
import threading
import time

import pytest

from parlai_empathy.models.llm.base import LLMSettings, open_llm

PROGRAM = """
import signal, sys
from parlai_empathy.models.llm.base import LLMSettings, open_llm
signal.signal(signal.SIGINT, signal.default_int_handler)
llm = open_llm(LLMSettings("m", sys.argv[1], batch_size=4, timeout_seconds=3600))
print("ready", flush=True)
sys.stdin.readline()
print(*(done.text for done in llm.complete([lambda t=t: iter([t]) for t in sys.argv[2:]])))
"""


@pytest.fixture
def start_commands(llm_server):
    """Start a command for each list of prompts, all at the same moment."""
    children = []

    def start(*prompt_lists):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        for texts in prompt_lists:
            command = [sys.executable, "-c", PROGRAM, llm_server.url, *texts]
            children.append(subprocess.Popen(command, **pipes))
        for child in children:
            assert child.stdout.readline() == "ready\n"
        for child in children:
            print(file=child.stdin, flush=True)
        return children

    yield start
    for child in children:
        with child:
            child.kill()


@pytest.fixture
def stall():
    """`stall()` in a script holds a request until the test ends."""
    has_ended = threading.Event()

    def hold():
        hold.has_begun.set()
        has_ended.wait()
        return "late"

    hold.has_begun = threading.Event()
    yield hold
    has_ended.set()


def ask(llm_server, *texts, **settings):
    llm = open_llm(LLMSettings("m", llm_server.url, **settings))
    return llm.complete([lambda text=text: iter([text]) for text in texts])


def store_as_0_1_0(folder, url, prompt, limit, **answer):
    """An entry under its key, with no note of its limit."""
    messages = [{"role": "user", "content": prompt}]
    request = {"model": "m", "messages": messages, "temperature": 0, **limit}
    key = hashlib.sha256(json.dumps([1, url, request], sort_keys=True).encode()).hexdigest()
    usual = {"cut_off": False, "refused": False, "served_as": "scripted"}
    path = folder / "cache/llm" / key[:2] / f"{key}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({**usual, "prompt_tokens": 9, "answer_tokens": 2, **answer}))


def test_two_commands_on_one_cache_send_each_request_once(llm_server, start_commands, tmp_path):
    llm_server.script = lambda prompt: time.sleep(0.02) or prompt
    texts = [f"p{number}" for number in range(40)]
    for child in start_commands(texts, texts):
        assert child.communicate(timeout=120)[0].split() == texts
    assert sorted(llm_server.prompts) == sorted(texts)
    assert not list(tmp_path.rglob("*.lock"))


def test_a_killed_holder_blocks_nobody(llm_server, start_commands, stall):
    llm_server.script = lambda prompt: stall() if len(llm_server.requests) == 1 else "joy"
    [holder] = start_commands(["a"])
    assert stall.has_begun.wait(120)
    threading.Timer(0.5, holder.kill).start()
    assert ask(llm_server, "a")[0].text == "joy"
    assert holder.wait(120) != 0 and llm_server.prompts == ["a", "a"]


def test_ctrl_c_leaves_a_stalled_request_and_keeps_the_rest(llm_server, start_commands, stall):
    llm_server.script = lambda prompt: stall() if prompt == "stalls" else prompt
    [child] = start_commands(["a", "stalls", "b"])
    assert stall.has_begun.wait(120)
    while len(llm_server.requests) < 3:
        time.sleep(0.01)
    child.send_signal(signal.SIGINT)
    assert child.wait(120) != 0
    llm_server.script = str
    assert [done.requests for done in ask(llm_server, "a", "stalls", "b")] == [0, 1, 0]


def settings_for(limit):
    if isinstance(limit, int):
        return {"answer_tokens": limit}
    return {"request_fields": limit}


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (100, 101),
        (5555, 9000),
        ({"max_completion_tokens": 300}, {"max_completion_tokens": 4000}),
        (100, {"max_completion_tokens": 4000}),
        (100, {"max_tokens": None}),
    ],
)
def test_a_higher_limit_resends_only_what_was_cut_off(llm_server, low, high):
    cut_off = {"choice": {"message": {"content": "It"}, "finish_reason": "length"}}
    llm_server.script = lambda prompt: cut_off if prompt == "long" else "first"
    ask(llm_server, "short", "long", **settings_for(low))
    llm_server.script = lambda prompt: "second"
    for dry_run in (True, False):
        done = ask(llm_server, "short", "long", dry_run=dry_run, **settings_for(high))
        assert [d.requests for d in done] == [0, 1]
    assert [d.text for d in done] == ["first", "second"]
    assert llm_server.prompts == ["short", "long", "long"]


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("low", [7, 1234, 8000, 16384])
def test_a_higher_limit_finds_the_answers_of_an_older_cache(llm_server, tmp_path, field, low):
    store_as_0_1_0(tmp_path, llm_server.url, "short", {field: low}, text="old")
    store_as_0_1_0(tmp_path, llm_server.url, "long", {field: low}, text="It", cut_off=True)
    done = ask(llm_server, "short", "long", request_fields={field: 20_000})
    assert [d.text for d in done] == ["old", "joy"] and llm_server.prompts == ["long"]


def test_a_lower_limit_or_other_options_ask_again(llm_server):
    ask(llm_server, "a", answer_tokens=50)
    for change in ({"answer_tokens": 49}, {"request_fields": {"temperature": None}}):
        assert ask(llm_server, "a", **change)[0].requests == 1


def test_filtered_text_in_an_older_cache_is_no_answer(llm_server, tmp_path):
    store_as_0_1_0(tmp_path, llm_server.url, "a", {"max_tokens": 100}, text="joy", refused=True)
    [done] = ask(llm_server, "a")
    assert (done.text, done.refused, done.requests) == ("", True, 0)
