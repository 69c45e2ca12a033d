import pytest

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.metrics.tone import MIXED, VALENCE, clashes, reply_tone


@pytest.mark.parametrize(
    ("reply", "emotion", "expected"),
    [
        ("Congratulations!", "devastated", True),
        ("that 's so great ! what happened ?", "sad", True),
        ("I’m so sorry to hear that.", "proud", True),
        ("Congratulations!", "proud", False),
        ("Oh no! It's great that you are safe.", "afraid", False),
        ("That's not great.", "sad", False),
        ("Congratulations!", "surprised", False),
        ("Congratulations!", "", False),
    ],
)
def test_clashes(reply, emotion, expected):
    assert clashes(reply, emotion) is expected


def test_every_emotion_has_a_valence():
    assert {c.emotion for c in catalog.load("sample", "test")} == set(VALENCE)


def test_the_tone_of_gold_replies_follows_the_crowd_workers_emotion(real_data):
    location = DataLocation.of(real_data("empatheticdialogues").parent)
    examples = listener_examples(catalog.load("ed", "test", location))
    pairs = [(reply_tone(e.reply), VALENCE[e.emotion]) for e in examples]
    agrees = [tone == valence for tone, valence in pairs if tone and valence != MIXED]
    assert len(agrees) > 1000
    assert sum(agrees) / len(agrees) > 0.85
