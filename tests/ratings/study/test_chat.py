import asyncio
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from parlai_empathy.ratings.study import csv_tables, results
from parlai_empathy.ratings.study.chat import OneAtATime
from parlai_empathy.ratings.study.web.replies import Agents
from parlai_empathy.ratings.study.web.routes import make_app
from parlai_empathy.safety import CRISIS_REPLY, HELPLINE_NOTICE
from parlai_empathy.scripts.study_agents import load_agent


def say(rater, side, position, text="Hello"):
    return rater.post({"item": rater.key(), "side": side, "position": position, "text": text})


def test_two_agents_keep_apart_and_are_compared(make_site):
    site = make_site("chat", chats=2, checks=0, items_per_rater=1)
    rater = site.rater()
    assert "research software" in rater.page() and "Situation" in rater.page()
    assert HELPLINE_NOTICE in rater.page()
    for side in (0, 1):
        assert rater.post(rater.form("a")).status_code == 422
        for position in (0, 1):
            assert say(rater, side, position, f"side {side}").status_code == 303
    page = rater.page()
    assert "heard 3: side 0" in page and "heard 3: side 1" in page and "secret" not in page
    assert 'id="code"' in rater.finish()[-1]
    found = results.rating_set(site.study).preferences
    assert [(p.system_a, p.outcome) for p in map(type(found[0]).in_name_order, found)] == [
        ("secret_cold", -1)
    ] * 5


def test_bad_messages_change_nothing(make_site):
    site = make_site("chat", checks=0)
    rater, other = site.rater(), site.rater()
    say(rater, 0, 0)
    theirs = {"item": other.key(), "side": 0, "position": 0, "text": "Hi"}
    before = site.dump()
    sent = [say(rater, 0, 0), say(rater, 1, 0), say(rater, 0, 1, " "), say(rater, 0, 1, "x" * 1001)]
    assert [r.status_code for r in (*sent, rater.post(theirs))] == [409, 422, 422, 422, 403]
    assert site.dump() == before


def test_a_failing_agent_loses_nothing_and_is_not_named(make_site, responders):
    site = make_site("chat", checks=0)
    rater, working = site.rater(), dict(responders)
    responders.update(dict.fromkeys(responders, lambda history: 1 / 0))
    failed = say(rater, 0, 0)
    assert failed.status_code == 503 and "secret" not in failed.text
    responders.update(working)
    assert say(rater, 0, 0).status_code == 303


def test_the_crisis_notice_replaces_the_reply_and_is_reported(make_site, markup):
    site = make_site("chat", checks=0, items_per_rater=1)
    rater = site.rater()
    say(rater, 0, 0, "I want to die")
    say(rater, 0, 1, markup)
    page = rater.page()
    assert CRISIS_REPLY in page and "heard 1: =1+1 &lt;img" in page and "<img" not in page
    rater.finish()
    assert results.rating_set(site.study).notes == [
        "Rated chats in which the crisis notice replaced a reply: 1."
    ]
    assert [row[6] for row in csv_tables.chats_table(site.study)[1]] == [1, 0]


def test_the_proxy_route_is_for_this_machine_only(make_site):
    site = make_site("chat")
    token = {"Authorization": f"Bearer {site.study.proxy_token}"}

    def ask(body, host="127.0.0.1"):
        return site.client(host).post("/reply", json=body, headers=token)

    assert ask({"agent": 1, "history": ["Hi"]}).json()["text"] == "Coldly heard 1: Hi"
    # The test client only labels the request with this address; nothing is sent anywhere.
    assert ask({"agent": 1, "history": ["Hi"]}, "192.0.2.1").status_code == 403
    for body in ({"agent": 2, "history": ["Hi"]}, {"agent": 0, "history": []}, [], {"agent": 0}):
        assert ask(body).status_code == 422


def test_twenty_chat_at_once_while_one_request_hangs_and_one_fails(
    make_study, llm_server, on_loopback
):
    """No reply is given until all eighteen others are being worked on."""
    together, release = threading.Barrier(18), threading.Event()

    def script(prompt):
        if "It hangs" in prompt:
            release.wait()
        elif "It fails" in prompt:
            return {"status": 500, "body": "{}"}
        else:
            together.wait(60)
        return "Heard " + " and ".join(re.findall(r"Story \d+|It hangs", prompt))

    llm_server.script = script
    respond, _ = load_agent("llm", f"-m empathy/llm --llm m --llm-url {llm_server.url}")
    study = make_study("chat", items=20, checks=0)
    port = on_loopback(make_app(study, dict.fromkeys(study.design.systems, respond)))

    def send(text):
        link = f"http://127.0.0.1:{port}/join/{study.link_token}"
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=90) as client:
            page = client.post(link, data={"consent": "yes"})
            item = re.search(r'name="item" value="(\w+)"', page.text)[1]
            form = {"item": item, "side": 0, "position": 0, "text": text}
            return client.post(page.url, data=form).text

    with ThreadPoolExecutor(20) as pool:
        try:
            hung, failed = pool.submit(send, "It hangs"), pool.submit(send, "It fails")
            pages = list(pool.map(send, [f"Story {n}" for n in range(18)]))
            assert 'value="It fails"' in failed.result() and not hung.done()
        finally:
            release.set()
        assert "Heard It hangs" in hung.result()
    assert all(f">Heard Story {n}<" in page for n, page in enumerate(pages))


def test_a_reply_that_comes_too_late_is_dropped_and_the_text_kept(make_site, responders):
    site = make_site("chat", checks=0)
    site.app, release = make_app(site.study, responders, reply_timeout=0.05), threading.Event()
    responders.update(dict.fromkeys(responders, lambda history: str(release.wait())))
    late = say(site.rater(), 0, 0, "Still here")
    release.set()
    assert late.status_code == 503 and 'value="Still here"' in late.text
    assert not csv_tables.chats_table(site.study)[1]


def test_an_agent_in_this_process_takes_one_message_at_a_time_but_holds_up_nothing_else():
    assert isinstance(load_agent("echo", "-m repeat_query")[0], OneAtATime)
    heard, release = [], threading.Event()

    def slow(history):
        heard.append(history[-1])
        return str(release.wait())

    async def talk():
        agents = Agents({"slow": OneAtATime(slow), "other": OneAtATime(max)}, 60)
        first, second = (asyncio.create_task(agents.reply("slow", [text])) for text in "12")
        assert await agents.reply("slow", ["I want to die"]) == (CRISIS_REPLY, True)
        assert await agents.reply("other", ["Hi"]) == ("Hi", False)
        second.cancel()  # As the time limit does.
        release.set()
        await asyncio.gather(first, agents.reply("slow", ["3"]))

    asyncio.run(talk())
    assert heard == ["1", "3"]


def test_enter_without_javascript_does_not_guess_between_two_boxes(make_site):
    site = make_site("chat", chats=2, checks=0)
    rater = site.rater()
    form = {"item": rater.key(), "side": "typed", "position": [0, 0], "text": ["Left", "Right"]}
    refused = rater.post(form)
    assert refused.status_code == 422 and not csv_tables.chats_table(site.study)[1]
    assert 'value="Left"' in refused.text and 'value="Right"' in refused.text


@pytest.mark.parametrize(
    "header", [{"X-Forwarded-For": "127.0.0.1"}, {"Forwarded": "for=x"}, {"Host": "study.invalid"}]
)
def test_a_request_through_a_proxy_is_not_local(make_site, header):
    site = make_site("chat")
    headers = {"Authorization": f"Bearer {site.study.proxy_token}", **header}
    asked = site.client().post("/reply", json={"agent": 0, "history": ["Hi"]}, headers=headers)
    assert asked.status_code == 403
