"""Collection in Chromium. The people are scripts."""

import pytest
from study_lab import PHONE, click, double_click, look, text_of

from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.ratings.study import results
from parlai_empathy.ratings.study.conversation_export import export_conversations
from parlai_empathy.safety import HELPLINE_NOTICE

pytestmark = pytest.mark.slow


def arrive(lab, name, **options):
    page = lab.start(name, viewport=PHONE, **options)
    page.locator("[name=emotion]").first.check()
    page.fill("textarea", f"What happened to {name}.")
    click(page, "text=Find a partner")
    return page


def meet(lab, first, second, **options):
    """The first speaks first. Its page is put aside, or its own reload might do the pairing."""
    speaker = arrive(lab, first, **options)
    address = speaker.url
    refreshed(speaker, "about:blank")
    listener = arrive(lab, second, **options)
    speaker.goto(address)
    return speaker, listener


def refreshed(page, address=None):
    """Spare the wait for the page's own reload. That reload may come first."""
    from playwright.sync_api import Error

    for _ in range(5):
        try:
            page.goto(address or page.url)
            return page
        except Error as error:
            interruption = error
            page.wait_for_timeout(300)  # Going again at once would meet the same reload.
    raise interruption


def say(page, text):
    page.fill("[name=text]", text)
    click(page, "text=/^Send$/")


def test_a_partner_who_leaves_brings_a_countdown_a_notice_and_word_of_the_next(lab, tmp_path):
    lab.serve(lab.make_study("collection", min_seconds=0))
    lab.skipped = -400
    gone, left = meet(lab, "gone", "left", java_script_enabled=False)
    gone.close()
    lab.skipped += 200
    left.locator(".clock", has_text="1:40").wait_for()
    lab.skipped += 200
    assert "finding you a new partner" in refreshed(left).inner_text("#news")
    arrive(lab, "new")
    assert "with a new partner" in refreshed(left).inner_text("#news")
    look(left, "collection_new_partner")
    rows = [(row["outcome"], float(row["minutes_waited"])) for row in lab.table("raters", tmp_path)]
    assert [(outcome, minutes >= 5) for outcome, minutes in rows] == [
        ("walked_away", False),
        ("working", True),
        ("working", False),
    ]


def test_sending_after_the_time_limit_has_a_warning_before_and_the_truth_after(lab):
    lab.serve(lab.make_study("collection"))
    slow, partner = meet(lab, "slow", "partner", java_script_enabled=False)
    assert "within 5:00" in text_of(slow)
    assert not slow.is_visible("#warning")
    lab.skipped = 245
    refreshed(slow).locator("#warning").wait_for()
    look(slow, "collection_warning")
    lab.skipped = 310
    assert "Waiting for a partner" in text_of(refreshed(partner))
    say(slow, "A long story")
    assert "ran out, so it was not sent" in text_of(slow) and "A long story" in text_of(slow)
    look(slow, "collection_late")
    click(slow, "text=Find a new partner")
    slow.locator("h1", has_text="You are the").wait_for()


def test_a_message_about_self_harm_is_withheld_and_its_writer_gets_the_pointer(lab):
    lab.serve(lab.make_study("collection"))
    speaker, listener = meet(lab, "one", "two")
    say(speaker, "I want to kill myself")
    assert HELPLINE_NOTICE in speaker.inner_text("#crisis") and "not sent" in text_of(speaker)
    assert speaker.input_value("[name=text]") == "I want to kill myself"
    look(speaker, "collection_crisis")
    speaker.fill("[name=text]", "It was a hard week")
    posts = lab.proxy.posts
    double_click(speaker, "text=/^Send$/")
    # A page with an alert stays as it is. One without reloads, which only a wait outlives.
    without_alert = "main:not(:has([role=alert]))"
    speaker.locator(without_alert, has_text="Waiting for your partner").wait_for()
    assert lab.proxy.posts == posts + 2
    seen = text_of(refreshed(listener))
    assert seen.count("It was a hard week") == 1 and "kill" not in seen


def test_one_flagged_person_has_one_rule_and_exported_text_is_as_typed(lab, tmp_path):
    study = lab.serve(lab.make_study("collection", min_seconds=30))
    pair = meet(lab, "careful", "hasty", java_script_enabled=False)
    texts = ("-5 degrees", "+1 to that", '"Never again"', "@home =)")

    def hold_chat(speaker, listener, seconds):
        for turn, text in enumerate(texts):
            lab.skipped += seconds[turn % 2]
            say(refreshed((speaker, listener)[turn % 2]), text)
        click(refreshed(speaker), "text=End the chat")
        for page in (speaker, refreshed(listener)):
            lab.save(page, "4")

    def counts():
        ratings = results.rating_set(study).ratings
        return results.progress(study)[0][1], len({rating.item for rating in ratings})

    hold_chat(*pair, seconds=(40, 31))
    said = export_conversations(study, tmp_path)
    assert counts() == (1, 1) and said[0] == "Left out: 1 unfinished, 0 with a flagged person"
    assert user_files.read(tmp_path / "train.csv")[0].utterances == texts
    study.execute("UPDATE utterances SET seconds = 1 WHERE rater = 2")  # Spares a second chat.
    say(refreshed(pair[1]), "Quick")
    assert counts() == (0, 0)
    reasons = [exclusion.reason for exclusion in results.rating_set(study).exclusions]
    assert reasons == ["their partner was flagged", "median time under 30 s"]
