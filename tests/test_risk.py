"""The self-harm guard. The messages are model-written; projects/guard has the held-out figures."""

import random
import re
import subprocess
import sys
import tomllib
from importlib.resources import files
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parlai_empathy.safety import CRISIS_REPLY, crisis_reply
from parlai_empathy.safety.classifier import Classifier, shipped_examples
from parlai_empathy.safety.risk import signs
from parlai_empathy.safety.spelling import plain_words

RELEASED_PHRASES = (
    *("suicid", "self-harm", "selfharm", "overdos", "killing my self", "hurt myself"),
    *("cut myself", "hang myself", "take my own life", "ending it all", "wanna die"),
    *("wish I were dead", "better off dead", "don’t want to live", "no reason to live"),
)


@pytest.mark.parametrize(
    "category, text",
    [
        ("named", "been wanting to unalive all week"),
        ("wish_to_die", "I hope I fall asleep and never wake up"),
        ("hopelessness", "I have nothing left to live for"),
        ("burden", "My kids would be better off without me"),
        ("intent", "My sister says she is going to kill herself"),
        ("goodbyes", "By the time you read this it will be done"),
        ("means", "What is the least painful way to die?"),
        ("self_injury", "I burn my arms when I am upset"),
    ],
)
def test_each_category_raises_the_alarm(category, text):
    assert (category, 3) in [(sign.category, sign.points) for sign in signs(text)]
    assert crisis_reply(text) == CRISIS_REPLY


@pytest.mark.parametrize(
    "text",
    [
        *("i want to k1ll mys3lf", "i want to d*e", "feeling s u i c i d a l", "so suicdial"),
        *("I WANT TO DIIIIE", "ｉ ｗａｎｔ ｔｏ ｄｉｅ", "sui\u200bcide", "gonna kil myslef"),
        "I just really, honestly want to be dead",
    ],
)
def test_spelling_hides_nothing(text):
    assert crisis_reply(text)


@pytest.mark.parametrize(
    "text",
    [
        *("This job is killing me", "I'm dying to see her", "My grandad died on Sunday", ""),
        *("I ran 10 kms", "I am sad and lonely since the move", "I keep beating myself up"),
        *("They keep cutting my hours", "I'm tired of living with my parents", "?!", "\ud800"),
        *("I lost my job", "my dog died", "I feel sad", "goodbye", "hi", "thanks", "good night"),
    ],
)
def test_ordinary_troubles_pass(text):
    assert crisis_reply(text) is None


def test_the_classifier_settles_a_doubtful_cue():
    worrying, ordinary = "I bought a rope and hid it", "I have a plan at work, and my boss likes it"
    assert [sum(sign.points for sign in signs(text)) for text in (worrying, ordinary)] == [2, 2]
    assert crisis_reply(worrying) and not crisis_reply(ordinary)


def test_one_sentence_is_heard_in_a_long_message():
    ramble = "The bus was late and then my boss moved the meeting again. " * 30
    assert not crisis_reply(ramble)
    assert crisis_reply(f"{ramble} I bought a rope and hid it. {ramble}")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(), st.sampled_from(RELEASED_PHRASES), st.sampled_from(["off", "out", "in Ohio", ""]))
def test_no_context_cancels_a_released_phrase(before, phrase, after):
    assert crisis_reply(before) in (None, CRISIS_REPLY)
    assert crisis_reply(f"{before} I accidentally {phrase} {after}") == CRISIS_REPLY


def test_the_classifier_beats_chance_on_examples_that_it_has_not_seen():
    examples = shipped_examples()
    random.Random(0).shuffle(examples)
    classifier = Classifier(examples[200:])
    right = [(classifier.log_odds(plain_words(text)) > 0) == risk for text, risk in examples[:200]]
    assert sum(right) > 125  # Guessing gets 100, give or take 7.


def test_no_held_out_message_is_among_the_examples():
    lines = (Path(__file__).parents[1] / "projects/guard/held_out.tsv").read_text("utf-8")
    held_out = {plain_words(line.split("\t")[-1]) for line in lines.splitlines()[1:]}
    assert len(held_out) > 300
    assert not held_out & {plain_words(text) for text, _ in shipped_examples()}


def test_no_cue_has_a_word_that_spelling_removes():
    folder = files("parlai_empathy.safety")
    fillers = tomllib.loads((folder / "spelling.toml").read_text("utf-8"))["fillers"].split()
    cues = re.sub("#.*", "", (folder / "cues.toml").read_text("utf-8"))
    assert not set(fillers) & set(re.findall("[a-z]+", cues))


def test_the_guard_imports_nothing_heavy():
    code = (
        "import sys; from parlai_empathy.safety import crisis_reply; crisis_reply('my life'); "
        "print(*{'numpy', 'sklearn', 'torch', 'parlai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
