"""Live chat in Chromium, with JavaScript and without. Raters and agents are scripts."""

import threading

import pytest
from study_lab import PHONE, click, double_click, look, text_of

from parlai_empathy.safety import CRISIS_REPLY

pytestmark = pytest.mark.slow

TWO_BOTS = {"chats": 2, "turns": 1, "items_per_rater": 1, "checks": 0, "min_seconds": 0}
both_ways = pytest.mark.parametrize("has_script", [True, False], ids=["script", "no_script"])


def box(page, side=0):
    return page.locator("[name=text]").nth(side)


def wait_for_reply(page, text, side=0):
    page.locator(f"#chat{side} .log .said:not(.right)", has_text=text).wait_for()
    page.wait_for_load_state()


def send(page, text, side=0):
    box(page, side).fill(text)
    page.locator("text=/^Send$/").nth(side).click()
    wait_for_reply(page, text, side)


@both_ways
def test_focus_stays_in_the_chat_that_was_sent_to(lab, has_script, tmp_path):
    lab.serve(lab.make_study("chat", **TWO_BOTS))
    page = lab.start(java_script_enabled=has_script)
    box(page, 1).focus()
    for text in ("One", "Two", "Three"):
        page.locator("#chat1 :focus").wait_for()
        page.keyboard.type(text)
        page.keyboard.press("Enter")
        wait_for_reply(page, text, side=1)
    assert len({row["system"] for row in lab.table("chats", tmp_path)}) == 1


def test_each_rater_waits_for_their_own_reply_only_and_sees_it_coming(lab):
    release = threading.Event()
    lab.callback(release.set)

    def respond(history):
        if history[-1] == "Hang":
            release.wait()
        return f"Heard: {history[-1]}"

    lab.responders.update(dict.fromkeys(lab.responders, respond))
    lab.serve(lab.make_study("chat", checks=0))
    waiting, other = lab.start(viewport=PHONE), lab.start()
    box(waiting).fill("Hang")
    waiting.keyboard.press("Enter")
    assert "Hang" in text_of(waiting) and "is writing" in text_of(waiting)
    look(waiting, "chat_waiting")
    send(other, "Hello")
    box(other).fill("I want to die")
    other.keyboard.press("Enter")
    wait_for_reply(other, CRISIS_REPLY)
    assert "is writing" in text_of(waiting)
    waiting.reload()
    assert box(waiting).input_value() == "Hang"
    box(waiting).press("Enter")
    release.set()
    wait_for_reply(waiting, "Heard: Hang")
    assert waiting.locator(".log .said").count() == 2


@both_ways
def test_an_agent_that_fails_or_says_nothing_leaves_the_chat_an_error_and_the_text(
    lab, has_script, tmp_path
):
    lab.serve(lab.make_study("chat", checks=0))
    page = lab.start(java_script_enabled=has_script, viewport=PHONE)
    send(page, "Hello")
    working = dict(lab.responders)
    for text, broken in (("It fails", lambda history: 1 / 0), ("It is mute", lambda history: " ")):
        lab.responders.update(dict.fromkeys(working, broken))
        box(page).fill(text)
        with page.expect_response(lambda response: response.status == 503):
            page.keyboard.press("Enter")
        page.locator("[role=alert]", has_text="did not reply").wait_for()
        assert box(page).input_value() == text and "heard 1: Hello" in text_of(page)
    look(page, f"chat_failed_{has_script}")
    lab.responders.update(working)
    box(page).press("Enter")
    wait_for_reply(page, "heard 3: It is mute")
    assert [row["message"] for row in lab.table("chats", tmp_path)] == ["Hello", "It is mute"]


@both_ways
def test_sending_to_one_bot_keeps_the_other_box_and_the_ticked_ratings(lab, has_script):
    lab.serve(lab.make_study("chat", **TWO_BOTS))
    page = lab.start(java_script_enabled=has_script)
    box(page, 1).fill("Half a thought")
    send(page, "Hello", side=0)
    assert [box(page, side).input_value() for side in (0, 1)] == ["", "Half a thought"]
    send(page, "A whole thought", side=1)
    lab.tick(page, "b")
    box(page, 0).fill("Later")
    send(page, "One more", side=1)
    assert box(page, 0).input_value() == "Later"
    assert page.locator("[value=b]:checked").count() == 5
    look(page, f"chat_pair_{has_script}")
    click(page, "#answers button")
    assert page.is_visible("#code")


def test_a_double_click_on_send_sends_once(lab, tmp_path):
    lab.serve(lab.make_study("chat", checks=0))
    page = lab.start()
    box(page).fill("Hello")
    double_click(page, "text=/^Send$/")
    wait_for_reply(page, "Hello")
    # The form itself, sent twice as it is without JavaScript.
    box(page).fill("Again")
    posts = lab.proxy.posts
    double_click(page, "[type=submit][value=typed]")
    wait_for_reply(page, "Again")
    assert lab.proxy.posts == posts + 2 and not page.locator("[role=alert]").count()
    assert [row["message"] for row in lab.table("chats", tmp_path)] == ["Hello", "Again"]


def test_chats_csv_tells_rated_from_abandoned_and_has_the_situation(lab, tmp_path):
    lab.serve(lab.make_study("chat", turns=1, items_per_rater=1, checks=0, min_seconds=0))
    lab.skipped = -3600
    situations = []
    for is_rated in (False, True):
        send(page := lab.start(), "Hello")
        situations.append(page.inner_text(".rated span"))
        if is_rated:
            lab.save(page, "3")
    rows = [(row["state"], row["situation"]) for row in lab.table("chats", tmp_path)]
    assert rows == list(zip(("abandoned", "rated"), situations, strict=True))
    outcomes = [row["outcome"] for row in lab.table("raters", tmp_path)]
    assert outcomes == ["walked_away", "completed"]
