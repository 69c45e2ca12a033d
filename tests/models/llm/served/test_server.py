import email.utils
import subprocess
import sys
import threading
import time

import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.base import LLMSettings, open_llm
from parlai_empathy.models.llm.served import server
from parlai_empathy.models.llm.served.endpoint import retry_after

NULL = {"message": {"content": None}, "finish_reason": "stop"}
FAULTS = {
    "429": {"status": 429},
    "500": {"status": 500},
    "empty choices": {},
    "null content": {"choice": NULL},
    "half of the JSON": {"body": '{"choices": [{"mess'},
    "half of the body": {"headers": {"Content-Length": 10_000}},
    "a web page": {"body": "<html>", "headers": {"Content-Type": "text/html"}},
}


def ask(llm_server, *texts, **settings):
    llm = open_llm(LLMSettings(**{"name": "m", "url": llm_server.url, **settings}))
    return llm.complete([lambda text=text: iter(text.split("|")) for text in texts])


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried(llm_server, fault):
    llm_server.script = lambda prompt: FAULTS[fault] if len(llm_server.requests) < 3 else "joy"
    [done] = ask(llm_server, "a")
    assert (done.text, done.requests, done.prompt_tokens) == ("joy", 3, 11)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_no_answer_and_loses_no_other(llm_server, fault):
    llm_server.script = lambda prompt: FAULTS[fault] if prompt == "b" else prompt.upper()
    with pytest.raises(EmpathyError, match="attempt 7.*run the command again"):
        ask(llm_server, "a", "b", "c")
    llm_server.script = str.upper
    assert [done.text for done in ask(llm_server, "a", "b", "c")] == ["A", "B", "C"]
    assert llm_server.prompts == ["a", *["b"] * (server.ATTEMPTS + 1), "c"]


def test_a_time_out_is_retried(llm_server):
    asked_again = threading.Event()

    def script(prompt):
        if len(llm_server.requests) == 1:
            asked_again.wait(30)
            return "late"
        asked_again.set()
        return "joy"

    llm_server.script = script
    assert ask(llm_server, "a", timeout_seconds=0.3)[0].text == "joy"


def test_retry_after_is_a_floor_on_the_pause(llm_server):
    times = []

    def script(prompt):
        times.append(time.monotonic())
        return {"status": 429, "headers": {"Retry-After": "0.2"}} if len(times) == 1 else "joy"

    llm_server.script = script
    ask(llm_server, "a")
    assert times[1] - times[0] >= 0.2
    llm_server.script = lambda prompt: {"status": 429, "headers": {"Retry-After": "86400"}}
    with pytest.raises(EmpathyError, match="asks to wait 86,400 s"):
        ask(llm_server, "b")


def test_retry_after_may_be_a_date_or_nonsense():
    assert 3000 < retry_after(email.utils.formatdate(time.time() + 3600, usegmt=True)) <= 3600
    assert [retry_after(text) for text in (None, "soon", "nan", "-4")] == [None, None, None, 0]


def test_requests_overlap_up_to_the_limit_and_keep_their_order(llm_server):
    together, inside, peaks = threading.Barrier(4, timeout=30), set(), []

    def script(prompt):
        inside.add(prompt)
        together.wait()
        peaks.append(len(inside))
        together.wait()
        inside.remove(prompt)
        return prompt

    llm_server.script = script
    texts = list("abcdefghijkl")
    assert [done.text for done in ask(llm_server, *texts, batch_size=4)] == texts
    assert set(peaks) == {4}


def test_the_cache_is_keyed_on_what_changes_an_answer(llm_server, tmp_path):
    ask(llm_server, "a", "a", "a", batch_size=3)
    [again] = ask(llm_server, "a", timeout_seconds=9)
    assert (len(llm_server.requests), again.text, again.requests) == (1, "joy", 0)
    for change in ({"name": "n"}, {"answer_tokens": 5}, {"request_fields": {"seed": 1}}):
        assert ask(llm_server, "a", **change)[0].requests == 1
    for entry in (tmp_path / "cache").glob("llm/*/*.json"):
        entry.write_text("{")
    assert ask(llm_server, "a")[0].requests == 1


def test_after_a_kill_no_finished_request_is_sent_again(llm_server):
    program = (
        "import sys; from parlai_empathy.models.llm.base import *;"
        "open_llm(LLMSettings('m', sys.argv[1])).complete([lambda t=t: iter(t) for t in 'abcdef'])"
    )

    def script(prompt):
        if prompt == "d":
            child.kill()
            child.wait()
        return prompt

    llm_server.script = script
    child = subprocess.Popen([sys.executable, "-c", program, llm_server.url])
    assert child.wait(120) != 0
    llm_server.script = str
    assert [done.text for done in ask(llm_server, *"abcdef")] == list("abcdef")
    assert llm_server.prompts == list("abcddef")


def test_the_cap_counts_retries_and_is_never_passed(llm_server):
    llm_server.script = lambda prompt: {"status": 500} if len(llm_server.requests) < 3 else "joy"
    with pytest.raises(EmpathyError, match="--llm-max-requests 5"):
        ask(llm_server, *"abcdefgh", batch_size=4, max_requests=5)
    assert len(llm_server.requests) == 5


def test_a_dry_run_counts_what_is_left_to_pay_for(llm_server):
    ask(llm_server, "paid")
    done = ask(llm_server, "paid", "x" * 40, "x" * 40, dry_run=True)
    assert [(d.requests, d.prompt_tokens, d.answer_tokens) for d in done] == [
        (0, 0, 0),
        (1, 10, 100),
        (0, 0, 0),
    ]
    assert llm_server.prompts == ["paid"]


def test_a_prompt_that_the_server_finds_too_long_is_shortened(llm_server):
    refusal = {"status": 400, "body": '{"error": {"code": "context_length_exceeded"}}'}
    llm_server.script = lambda prompt: refusal if len(prompt) > 3 else prompt
    done = ask(llm_server, "longest|long|ok", "ok2")
    assert [(d.text, d.shortened) for d in done] == [("ok", True), ("ok2", False)]
    with pytest.raises(EmpathyError, match="even the shortest prompt"):
        ask(llm_server, "longest|long")


def test_cut_off_and_refused_answers_are_marked(llm_server):
    llm_server.script = {
        "cut": {"choice": {"message": {"content": "It is"}, "finish_reason": "length"}},
        "refused": {"choice": {"message": {"content": None, "refusal": "No."}}},
        "thinking": {"choice": {"message": {"content": None}, "finish_reason": "length"}},
    }.get
    done = ask(llm_server, "cut", "refused")
    assert [(d.text, d.cut_off, d.refused) for d in done] == [
        ("It is", True, False),
        ("", False, True),
    ]
    for _ in range(2):
        with pytest.raises(EmpathyError, match="raise --label-truncate"):
            ask(llm_server, "thinking")
    assert llm_server.prompts.count("thinking") == 1


@pytest.mark.parametrize("status", [401, 403])
def test_the_key_is_sent_but_never_shown_or_saved(llm_server, monkeypatch, tmp_path, status):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    ask(llm_server, "a")
    llm_server.script = lambda prompt: {"status": status, "body": "made-up-key is wrong"}
    with pytest.raises(EmpathyError, match=f"HTTP {status}.*attempt 1") as raised:
        ask(llm_server, "b")
    saved = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert llm_server.keys == {"Bearer made-up-key"}
    assert "joy" in saved and "made-up-key" not in saved + str(raised.value)


def test_an_address_with_a_secret_is_refused_unrepeated(llm_server):
    for url in (llm_server.url.replace("//", "//me:hush@"), llm_server.url + "?key=hush", "hush"):
        with pytest.raises(EmpathyError, match="--llm-url") as raised:
            ask(llm_server, "a", url=url)
        assert "hush" not in str(raised.value)


def test_request_fields_add_replace_and_remove(llm_server):
    ask(llm_server, "a", request_fields={"temperature": None, "max_completion_tokens": 900})
    assert llm_server.requests[0].keys() == {"model", "messages", "max_completion_tokens"}


def test_nothing_is_sent_where_the_cache_cannot_be_written(llm_server, tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(EmpathyError, match="cannot write"):
        ask(llm_server, "a")
    assert not llm_server.requests


def test_a_change_of_model_behind_one_name_is_told(llm_server, caplog):
    llm_server.script = lambda prompt: {"model": prompt, "choice": {"message": {"content": "x"}}}
    ask(llm_server, "old", "new")
    assert "several models: new, old" in caplog.text
