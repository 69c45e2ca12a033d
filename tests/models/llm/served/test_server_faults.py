"""Each hosted or local server's own way of saying no, played by a stand-in."""

import json
import socket
import threading
import time

import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.base import LLMSettings, PromptFailed, open_llm
from parlai_empathy.models.llm.served import server


def error(status, message, **fields):
    return {"status": status, "body": json.dumps({"error": {"message": message, **fields}})}


def choice(text, finish):
    return {"choice": {"message": {"content": text}, "finish_reason": finish}}


def connect(llm_server, **settings):
    return open_llm(LLMSettings(**{"name": "m", "url": llm_server.url, **settings}))


def prompts(*texts):
    """Versions of one prompt are parted by |."""
    return [lambda text=text: iter(text.split("|")) for text in texts]


def ask(llm_server, *texts, **settings):
    return connect(llm_server, **settings).complete(prompts(*texts))


FLAGGED = {"reasons": ["self-harm"], "flagged_input": "my context window is too small"}
MODERATED = {
    "Gemini": {"choice": {"finish_reason": "content_filter: PROHIBITED_CONTENT"}},
    "Gemini, midway": choice("I think that", "content_filter: SAFETY"),
    "Azure, midway": choice("I think that", "content_filter"),
    "Azure": error(400, "The response was filtered.", code="content_filter"),
    "OpenAI": error(400, "Invalid prompt: it was flagged.", code="invalid_prompt"),
    "OpenRouter": error(403, "This model requires moderation.", code=403, metadata=FLAGGED),
    "OpenRouter, in the body": error(200, "This model requires moderation.", code=403),
}


@pytest.mark.parametrize("service", MODERATED)
def test_a_moderated_prompt_is_a_cached_refusal_with_no_text(llm_server, service):
    llm_server.script = lambda prompt: MODERATED[service] if prompt == "bad" else "joy"
    for _ in range(2):
        done = ask(llm_server, "bad|b", "good")
        assert [(d.text, d.refused, d.shortened) for d in done] == [
            ("", True, False),
            ("joy", False, False),
        ]
    assert llm_server.prompts == ["bad", "good"]


@pytest.mark.parametrize(
    "denial",
    [
        {"status": 403, "body": "<html>Blocked by the office's content filter</html>"},
        error(403, "This model is not offered in your region."),
    ],
)
def test_a_denial_of_access_is_no_refusal(llm_server, denial):
    llm_server.script = lambda prompt: denial
    with pytest.raises(EmpathyError, match="HTTP 403"):
        ask(llm_server, "a")


def as_reasoning_model(llm_server, answer="joy"):
    def script(prompt):
        request = next(r for r in llm_server.requests[::-1] if prompt in str(r["messages"]))
        if "max_tokens" in request:
            return error(400, "Unsupported parameter: 'max_tokens' is not supported here.")
        if "temperature" in request:
            return error(400, "Only the default.", code="unsupported_value", param="temperature")
        return answer

    llm_server.script = script


def test_fields_that_a_reasoning_model_refuses_are_dropped_said_and_signed(llm_server, caplog):
    as_reasoning_model(llm_server)
    llm = connect(llm_server, answer_tokens=900, batch_size=3)
    assert [d.text for d in llm.complete(prompts("1", "2", "3", "4"))] == ["joy"] * 4
    assert llm.signature()["request"] == '{"max_completion_tokens":900}'
    assert caplog.text.count("refuses temperature") == caplog.text.count("refuses max_tokens") == 1
    again = connect(llm_server, answer_tokens=900, max_requests=0)
    assert again.complete(prompts("1", "4"))[1].text == "joy"
    assert again.signature() == llm.signature()
    llm_server.script = str
    ask(llm_server, "1", name="another")
    assert llm_server.requests[-1].keys() == {"model", "messages", "temperature", "max_tokens"}


def test_a_temperature_that_the_user_chose_is_never_dropped(llm_server):
    as_reasoning_model(llm_server)
    with pytest.raises(EmpathyError, match="Only the default"):
        ask(llm_server, "1", request_fields={"temperature": 0.2}, skip_failures=True)


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({}, "all 100 tokens.*raise --label-truncate"),
        ({"max_completion_tokens": 700}, "all 700 tokens.*max_completion_tokens in --llm-options"),
        ({"max_tokens": 50}, "all 50 tokens.*raise max_tokens in --llm-options"),
    ],
)
def test_the_advice_names_the_limit_that_was_sent(llm_server, fields, advice):
    as_reasoning_model(llm_server, choice("", "length"))
    with pytest.raises(EmpathyError, match=advice):
        ask(llm_server, "1", request_fields=fields)


@pytest.mark.parametrize("status", [429, 200])
def test_an_empty_account_is_asked_once(llm_server, status):
    llm_server.script = lambda prompt: error(
        status, "See the bill. " * 40, type="insufficient_quota"
    )
    with pytest.raises(EmpathyError, match="See the bill.*attempt 1"):
        ask(llm_server, "a", "b", skip_failures=True)
    assert len(llm_server.requests) == 1


@pytest.mark.parametrize(
    ("step", "shown", "attempts"),
    [
        (error(200, "Add credits", code=402), "HTTP 402: Add credits", 1),
        (error(200, "Provider error", code=502, metadata={"raw": "Down"}), "error Down", 7),
        ({"choice": {"message": {"content": "Ha"}, "error": {"message": "Lost"}}}, "Lost", 7),
        ({"body": '{"error": "No such \\u001b[2Jroute"}'}, r"No such \[2Jroute", 7),
    ],
)
def test_an_error_inside_a_200_is_shown_and_tried_as_its_code_says(
    llm_server, step, shown, attempts
):
    llm_server.script = lambda prompt: step
    with pytest.raises(EmpathyError, match=shown):
        ask(llm_server, "a")
    assert len(llm_server.requests) == attempts


GEMINI_LONG = "The input token count (9) exceeds the maximum number of tokens allowed (4)."


@pytest.mark.parametrize(
    "complaint",
    [
        {"status": 400, "body": json.dumps([{"error": {"code": 400, "message": GEMINI_LONG}}])},
        error(400, "the request exceeds the available context size, try increasing it"),
        error(200, "This endpoint's maximum context length is 4 tokens.", code=400),
        error(400, "The prompt is too long.", code="invalid_prompt"),
    ],
)
def test_each_complaint_of_length_shortens_the_prompt(llm_server, complaint):
    llm_server.script = lambda prompt: complaint if prompt == "long" else prompt
    [done] = ask(llm_server, "long|ok")
    assert (done.text, done.shortened, done.requests) == ("ok", True, 2)


FULL = error(500, "Context size has been exceeded.", code=500, type="server_error")


def test_a_full_shared_cache_means_fewer_at_a_time_and_no_shorter_prompt(llm_server, caplog):
    active, first_eight = [], threading.Barrier(8, timeout=30)

    def script(prompt):
        active.append(prompt)
        if len(llm_server.requests) <= 8:
            first_eight.wait()
        time.sleep(0.02)
        is_shared = len(active) > 1
        time.sleep(0.02)
        active.remove(prompt)
        return FULL if is_shared else prompt

    llm_server.script = script
    done = ask(llm_server, *(f"whole {n}|cut" for n in range(8)), batch_size=8)
    assert [(d.text, d.shortened) for d in done] == [(f"whole {n}", False) for n in range(8)]
    assert "the server is full; sending 4 at a time" in caplog.text


def test_a_cache_that_stays_full_is_a_failure_and_not_a_long_prompt(llm_server):
    llm_server.script = lambda prompt: FULL
    with pytest.raises(PromptFailed, match="Context size has been exceeded"):
        ask(llm_server, "whole|cut", batch_size=4)
    assert set(llm_server.prompts) == {"whole"}


def test_the_pauses_of_a_rate_limit_outlast_a_minute(llm_server, monkeypatch):
    pauses, pause_seconds = [], server._pause_seconds
    monkeypatch.setattr(server, "FIRST_PAUSE_SECONDS", 0.5)
    monkeypatch.setattr(server, "_pause_seconds", lambda *a: pauses.append(pause_seconds(*a)) or 0)
    llm_server.script = lambda prompt: "joy" if sum(pauses) > 61 else {"status": 429}
    assert ask(llm_server, "a")[0].text == "joy"


def test_retry_after_ms_is_obeyed_before_retry_after(llm_server):
    headers = {"retry-after-ms": "900000", "Retry-After": "0"}
    llm_server.script = lambda prompt: {"status": 429, "headers": headers}
    with pytest.raises(EmpathyError, match="asks to wait 900 s"):
        ask(llm_server, "a")


def test_a_prompt_that_the_server_cut_unasked_counts_as_shortened(llm_server, caplog):
    def script(prompt):
        usage = {"prompt_tokens": min(256, 20 + len(prompt.encode()) // 4)}
        return {"body": json.dumps({"choices": [choice("joy", "stop")["choice"]], "usage": usage})}

    llm_server.script = script
    texts = ["so very sad " * 100, "悲しい" * 1000, "so very sad " * 70, "-" * 5000, "Hi"]
    for _ in range(2):
        assert [d.shortened for d in ask(llm_server, *texts)] == [True, True, False, False, False]
    assert "counted too few tokens" in caplog.text


def test_an_address_with_api_version_is_told_azures_other_one(llm_server):
    url = llm_server.url + "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    with pytest.raises(EmpathyError, match="/openai/v1, and the deployment's name as --llm"):
        connect(llm_server, url=url)


@pytest.mark.parametrize("order", [("done", "cut"), ("cut", "done")])
def test_thoughts_are_no_answer_where_the_servers_template_opens_them(llm_server, order):
    llm_server.script = {"done": "Hm.</think>joy", "cut": choice("Maybe anger", "length")}.get
    llm = connect(llm_server)
    with pytest.raises(EmpathyError, match="before it began to answer"):
        for text in order:
            llm.complete(prompts(text))
    rerun = connect(llm_server, skip_failures=True)
    done = [rerun.complete(prompts(text))[0] for text in order]
    assert [bool(d.failed) for d in done] == [text == "cut" for text in order]
    assert len(llm_server.requests) == 2


@pytest.mark.parametrize(
    "fault",
    [
        {"status": 500},
        {"status": 503},
        {"status": 403, "body": "<html>Blocked</html>"},
        error(400, "Bad"),
        error(429, "Request too large for m on tokens per min (TPM): Limit 3, Requested 4."),
        choice("", "length"),
    ],
)
def test_a_failing_prompt_is_placed_or_on_request_marked(llm_server, fault):
    llm_server.script = lambda prompt: fault if prompt == "b" else prompt
    with pytest.raises(PromptFailed) as raised:
        ask(llm_server, *"abc")
    assert raised.value.index == 1
    done = ask(llm_server, *"abc", skip_failures=True, batch_size=2)
    assert [(d.text, bool(d.failed)) for d in done] == [("a", False), ("", True), ("c", False)]


@pytest.mark.parametrize("status", [401, 402, 404, 429])
def test_a_fault_of_the_account_or_the_address_is_never_skipped(llm_server, status):
    llm_server.script = lambda prompt: {"status": status}
    with pytest.raises(EmpathyError, match=f"HTTP {status}"):
        ask(llm_server, "a", skip_failures=True)


def test_a_server_that_is_down_is_never_skipped(llm_server):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        with pytest.raises(EmpathyError, match="no connection"):
            ask(llm_server, "a", url=url, skip_failures=True)


def test_many_failures_in_a_row_stop_a_run_but_a_rerun_gets_past_them(llm_server):
    llm_server.script = lambda prompt: "joy" if prompt == "ok" else error(400, "Bad")
    texts = [*map(str, range(19)), "ok", *map(str, range(19, 44)), "ok"]
    llm = connect(llm_server, skip_failures=True)
    llm.complete(prompts(*texts[:39]))
    with pytest.raises(EmpathyError, match="20 prompts in a row failed.*Bad.*again to go on"):
        llm.complete(prompts(texts[39]))
    done = ask(llm_server, *texts, skip_failures=True)
    assert [bool(d.failed) for d in done] == [text != "ok" for text in texts]
