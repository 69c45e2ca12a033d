from parlai_empathy.ratings.study import results
from parlai_empathy.safety import CRISIS_REPLY, HELPLINE_NOTICE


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
    assert [row[-1] for row in results.chats_table(site.study)[1]] == [1, 0]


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
