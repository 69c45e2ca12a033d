import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.candidates import CandidateDraw
from parlai_empathy.corpora.conversation import Example
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.pools import build_pool
from parlai_empathy.errors import EmpathyError

REPLIES = [f"reply {n}" for n in range(300)]
PINNED = ("reply 73", "reply 176", "reply 103")


def example(conv_id="c", reply="reply 0"):
    return Example(conv_id, 2, ("hello",), reply)


@given(st.integers(0, 10**6), st.integers(1, 300), st.text(max_size=5))
def test_candidates_are_distinct_and_hold_the_gold_reply_once(seed, size, conv_id):
    drawn = CandidateDraw(REPLIES[:size] * 2, seed)(example(conv_id))
    assert len(drawn) == len(set(drawn)) == min(size, 100)
    assert "reply 0" in drawn
    assert drawn == CandidateDraw(REPLIES[:size][::-1], seed)(example(conv_id))


def test_the_draw_never_changes():
    # Published figures rest on it.
    assert CandidateDraw(REPLIES, 0)(example())[:3] == PINNED
    assert CandidateDraw(REPLIES, 1)(example())[:3] != PINNED


def test_the_gold_reply_has_no_usual_place():
    draw = CandidateDraw(REPLIES, 0)
    places = [draw(example(str(n))).index("reply 0") for n in range(2000)]
    assert chisquare([places.count(place) for place in range(100)]).pvalue > 0.01


def test_a_pool_is_the_training_utterances_less_the_openings():
    expected = [text for c in catalog.load("sample", "train") for text in c.utterances[1:]]
    assert build_pool("sample", DataLocation.of()).texts == tuple(dict.fromkeys(expected))


def test_a_mixed_pool_knows_each_source(tmp_path):
    shared = build_pool("sample", DataLocation.of()).texts[0]
    (tmp_path / "mine.txt").write_text(f"{shared}\n\nMine.\nMine.\n{'long ' * 101}\n")
    pool = build_pool(f"sample,{tmp_path / 'mine.txt'}", DataLocation.of(), limit=5)
    assert pool.sizes == (("sample", 5), ("file", 1))
    assert (pool.texts[5], pool.source_of(4), pool.source_of(5)) == ("Mine.", "sample", "file")


def test_unknown_and_empty_pools_are_refused(tmp_path):
    with pytest.raises(EmpathyError, match="'edd' is neither a file nor one of ed"):
        build_pool("edd", DataLocation.of())
    (tmp_path / "blank.txt").write_text("\n \n")
    with pytest.raises(EmpathyError, match="blank.txt: the pool is empty"):
        build_pool(str(tmp_path / "blank.txt"), DataLocation.of())


def test_vowel_signs_do_not_make_a_reply_too_long_for_the_pool(tmp_path):
    reply = " ".join(["मुझे बहुत दुख है"] * 20)
    (tmp_path / "a.txt").write_text(reply, encoding="utf-8")
    assert build_pool(str(tmp_path / "a.txt"), DataLocation.of()).texts == (reply,)
