import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import TreebankWordTokenizer

from parlai_empathy.metrics.tokens import (
    Form,
    moel_tokens,
    paper_tokens,
    rejoin,
    replies_form,
    text_form,
    text_key,
)

WORDS = [
    "I'm",
    "don't",
    "shouldn't",
    "she's",
    "It's",
    "can't",
    "gonna",
    "we'll",
    "sad",
    "Bob",
    "ok",
]
sentences = st.lists(st.sampled_from(WORDS), min_size=1, max_size=8).map(" ".join)


@pytest.mark.parametrize(
    ("texts", "form"),
    [
        (["I'm sorry.", "Are you ok ?", "Oh, no!"], Form.RAW),
        (["i'm sorry.", "are you ok?"], Form.LOWER),
        (["i 'm sorry .", "do n't go !"], Form.TOKENISED),
        (["I ' m sorry ."], Form.TOKENISED),
        (["i am sorry .", "you should n't go !"], Form.EXPANDED),
        ([""], Form.RAW),
    ],
)
def test_the_form_of_a_set_is_noticed(texts, form):
    assert text_form(texts) is form


@pytest.mark.parametrize("rare", [0, 1, 2, 30])
def test_how_often_rare_contractions_are_used_does_not_decide_the_replies_form(rare):
    others = ["it wasn't fair ."] * rare
    assert replies_form(["i am sorry ."] * 20 + others) is Form.EXPANDED
    assert replies_form(["i am sorry .", "i 'm glad ."] * 20 + others) is Form.TOKENISED


@given(sentences)
def test_rejoin_undoes_two_common_tokenisers(text):
    assert rejoin(" ".join(TreebankWordTokenizer().tokenize(text))) == text
    assert rejoin(" ".join(re.findall(r"\w+|[^\w\s]", text))) == text


@given(sentences)
def test_a_key_survives_every_protocol(text):
    keys = {text_key(" ".join(split(text + "."))) for split in (moel_tokens, paper_tokens)}
    assert keys == {text_key(text)}


def test_word_pieces_are_joined_and_quoted_words_are_not():
    assert rejoin("un@@ fair and hope ##less") == "unfair and hopeless"
    assert rejoin("he said 'stop' and 's' too") == "he said 'stop' and 's' too"


def test_paper_tokens_keep_case_split_apostrophes_but_not_hyphens_and_stop_at_100():
    assert paper_tokens("Don't, co-worker!") == ["Don", "'", "t", ",", "co-worker", "!"]
    assert len(paper_tokens("a " * 150)) == 100


def test_moel_tokens_write_out_only_the_listed_contractions():
    tokens = moel_tokens("I'm sad. You shouldn't, and I can't...")
    assert " ".join(tokens) == "i am sad . you should n't , and i can not ..."
