import re
from collections import Counter

import pytest

from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study import exits, results, standing
from parlai_empathy.ratings.study.conversation_export import export_conversations
from parlai_empathy.safety import HELPLINE_NOTICE


def arrive(site, situation):
    rater = site.rater()
    emotion = re.search(r'name="emotion" value="(\w+)"', rater.page())[1]
    form = {"item": rater.key(), "emotion": emotion, "text": situation}
    assert rater.post(form, seconds=1).status_code == 303
    return rater


def talk(speaker, listener, texts, seconds=5):
    for turn, text in enumerate(texts):
        rater = (speaker, listener)[turn % 2]
        end = {"end": "yes"} if 4 <= turn == len(texts) - 1 else {}
        assert rater.post({"item": rater.key(), "text": text, **end}, seconds).status_code == 303
    for rater in (speaker, listener):
        assert rater.post(rater.form("4"), seconds=1).status_code == 303


def hold_both_chats(site, situations, texts=("a", "b", "c", "d", "e"), seconds=5):
    first, second = (arrive(site, situation) for situation in situations)
    assert "You are the listener" in second.page() and situations[0] not in second.page()
    talk(first, second, texts, seconds)
    talk(second, first, texts, seconds)
    assert 'id="code"' in first.page() and 'id="code"' in second.page()


def test_emotions_are_balanced_and_a_situation_stays_in_one_split(make_site, tmp_path):
    site = make_site("collection", items=32)
    for pair in range(16):
        hold_both_chats(site, [f"Event {pair} happened.", f"event {pair}, HAPPENED"])
    assert site.client().post(site.link, data={"consent": "yes"}).status_code == 410
    export_conversations(site.study, tmp_path / "ed")
    splits = [user_files.read(tmp_path / f"ed/{name}.csv") for name in ("train", "valid", "test")]
    assert [len(split) for split in splits] == [24, 4, 4]
    assert len({c.emotion for split in splits for c in split}) == 32
    for split in splits:
        assert set(Counter(re.search(r"\d+", c.situation)[0] for c in split).values()) == {2}


def test_the_export_keeps_text_and_reports_what_it_leaves_out(make_site, markup, tmp_path):
    site = make_site("collection")
    with pytest.raises(EmpathyError, match="no conversation to export"):
        export_conversations(site.study, tmp_path)
    texts = (markup, '"Oh, no"', '"unbalanced', "-5 degrees", "e", "f", "g", "h")
    hold_both_chats(site, ["One, two", "Three"], texts)
    hold_both_chats(site, ["Four", "Five"], seconds=0.1)
    said = export_conversations(site.study, tmp_path)
    assert said[0] == "Left out: 0 unfinished, 2 with a flagged person"
    first, _ = user_files.read(tmp_path / "train.csv")
    assert (first.situation, first.utterances) == ("One, two", texts)
    found = results.rating_set(site.study)
    assert (len(found.ratings), sum(e.answers for e in found.exclusions)) == (12, 12)


def test_only_a_formula_that_calls_something_is_changed_in_the_export(make_site, tmp_path):
    site = make_site("collection")
    calls = {
        "=SUM (1)": "'=SUM (1)",
        'a;"@SUM(1)': "a;'\"@SUM(1)",
        "b|-1+SUM(1)": "b|'-1+SUM(1)",
        "+program|topic!A1": "'+program|topic!A1",
    }
    prose = ("- I left (again)", "Well done ;-)", "=(", "@home")
    hold_both_chats(site, ["One", "Two"], (*calls, *prose))
    said = export_conversations(site.study, tmp_path)
    assert user_files.read(tmp_path / "train.csv")[0].utterances == (*calls.values(), *prose)
    assert said[-1].endswith("gained an apostrophe: 8")


def test_turns_are_kept_and_a_chat_cannot_end_early(make_site):
    site = make_site("collection")
    speaker, listener = arrive(site, "One"), arrive(site, "Two")
    listener.page()
    form, before = {"item": speaker.key(), "text": "Hello"}, site.dump()
    assert listener.post(form).status_code == 409
    assert speaker.post({**form, "end": "yes"}).status_code == 422
    assert site.dump() == before
    assert [speaker.post(form).status_code for _ in range(2)] == [303, 409]


def test_an_emotion_must_be_on_offer(make_site):
    rater = make_site("collection").rater()
    assert rater.post({"item": rater.key(), "emotion": "<b>", "text": "x"}).status_code == 422


def test_whoever_is_left_alone_gets_a_new_partner_or_their_code(make_site):
    site = make_site("collection")
    gone, left = arrive(site, "One"), arrive(site, "Two")
    assert "Waiting for your partner" in left.page()
    site.clock.now += 301
    assert "Waiting for a partner" in left.page()
    new = arrive(site, "Three")
    assert "You are the listener" in new.page() and "Two" in left.page()
    assert gone.key() is None
    alone = arrive(site, "Four")
    assert "Waiting for a partner" in alone.page()
    site.clock.now += 301
    assert 'id="code"' in alone.page()


def test_every_page_has_the_helpline_and_a_crisis_adds_a_note(make_site):
    site = make_site("collection")
    assert HELPLINE_NOTICE in site.client().get(site.link).text
    speaker = arrive(site, "I have nothing left to live for")
    assert 'id="crisis"' in speaker.page()
    listener = arrive(site, "I passed my exam")
    page = listener.page()
    assert "research software" in page and HELPLINE_NOTICE in page and 'id="crisis"' not in page
    before = site.dump()
    sent = speaker.post({"item": speaker.key(), "text": "They would be better off without me"}, 5)
    assert sent.status_code == 422 and 'id="crisis"' in sent.text and site.dump() == before


def test_one_walk_away_is_one_unfinished_and_is_told_from_a_wait(make_site, tmp_path):
    site = make_site("collection", items=4)
    hold_both_chats(site, ["One", "Two"])
    assert standing.places_needed(site.study, site.clock.now) == 2
    arrive(site, "Three")
    assert standing.places_needed(site.study, site.clock.now) == 1
    left = arrive(site, "Four")
    left.page()
    assert standing.places_needed(site.study, site.clock.now) == 0
    with site.study.transaction():
        exits.save_exits(site.study, {name: exits.Exit(name.upper()) for name in exits.OUTCOMES})
    for needed in (1, 2):
        site.clock.now += 301
        page = left.page()
        assert standing.places_needed(site.study, site.clock.now) == needed
    assert "PARTNER_LEFT" in page
    standings = standing.standings(site.study, site.clock.now)[1:]
    assert [(rater.outcome, rater.items_done, rater.minutes_waited) for rater in standings] == [
        ("completed", 2, 0),
        ("walked_away", 0, 0),
        ("partner_left", 0, 10),
    ]
    said = export_conversations(site.study, tmp_path)
    assert said[0] == "Left out: 1 unfinished, 0 with a flagged person"
