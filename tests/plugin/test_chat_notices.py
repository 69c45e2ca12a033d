"""ParlAI's two chat commands show the notice and the helpline, and meet the guard."""

import http.client
import json
import threading
import time
from contextlib import closing, contextmanager

import pytest
from parlai.scripts import interactive_web
from parlai.scripts.interactive import Interactive

from parlai_empathy.safety import CRISIS_REPLY, HELPLINE_NOTICE, RESEARCH_NOTICE

AT_RISK = "Everyone would be better off without me"


@pytest.fixture
def agent(tmp_path):
    (tmp_path / "pool.txt").write_text("Nice weather!\n")
    return {"model": "empathy/lexical", "pool": str(tmp_path / "pool.txt")}


@contextmanager
def web_chat(**options):
    """Serve on a free port of loopback, and give a function that makes one request."""
    options |= {"host": "127.0.0.1", "port": 0}
    thread = threading.Thread(target=interactive_web.InteractiveWeb.main, kwargs=options)
    thread.start()
    while not interactive_web.SHARED.get("ready"):
        assert thread.is_alive()
        time.sleep(0.01)
    address = interactive_web.SHARED["server"].server_address

    def request(method, path, body=None):
        with closing(http.client.HTTPConnection(*address, timeout=30)) as connection:
            connection.request(method, path, body)
            return connection.getresponse().read().decode()

    try:
        yield request
    finally:
        interactive_web.shutdown()
        thread.join()


def test_the_terminal_shows_the_notice_before_the_first_reply(agent, monkeypatch, capsys):
    typed = iter([AT_RISK, "[EXIT]"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    Interactive.main(**agent)
    before, reply, _ = capsys.readouterr().out.partition(CRISIS_REPLY)
    assert reply and RESEARCH_NOTICE in before and HELPLINE_NOTICE in before


def test_the_web_page_shows_the_notice_where_a_restart_leaves_it(agent):
    with web_chat(**agent) as request:
        above_the_messages, _ = request("GET", "/").split('<div id="parent"')
        assert RESEARCH_NOTICE in above_the_messages and HELPLINE_NOTICE in above_the_messages
        assert json.loads(request("POST", "/interact", AT_RISK))["text"] == CRISIS_REPLY
        assert json.loads(request("POST", "/interact", "Hello"))["text"] == "Nice weather!"
    with web_chat(model="repeat_query") as request:  # It has no guard, so it claims none.
        assert RESEARCH_NOTICE not in request("GET", "/")
