"""What a decoder or a corpus leaves in text is named, and can be stripped."""

import pytest

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.scoring import score
from parlai_empathy.scoring.reading.markers import markers_in

GOLD = ["That is a long wait, indeed.", "Oh no, is the cat all right?", "You earned that prize!"]


@pytest.mark.parametrize(
    ("marker", "mark"),
    [
        ("</s>", "{}</s>".format),
        ("<pad>", "<pad> {} <pad><pad>".format),
        ("<|im_end|>", "{}<|im_end|>".format),
        ("[SEP]", "{} [SEP]".format),
        ("</think>", "<think>Be kind.</think>\n{}".format),
        ("</think>", "Be kind.\n</think>\n\n{}".format),
        ("@@", lambda text: text.replace("ea", "e@@ a").replace("ai", "a@@ i")),
        ("▁", lambda text: "▁" + text.replace(" ", " ▁").replace("ai", "a i")),
        ("&#44;", lambda text: text.replace(",", "&#44;")),
        ("Listener:", "Listener: {}".format),
        ("_comma_", lambda text: text.replace(",", "_comma_")),
    ],
)
def test_a_marker_is_named_and_stripping_it_gives_100(marker, mark):
    replies = list(map(mark, GOLD))
    kept = score(replies, references=GOLD)
    assert kept.figures["avg_bleu"].value < 99
    assert f"such as {marker}, which is scored as text; --strip-markers" in str(kept)
    stripped = score(replies, references=GOLD, strip_markers=True)
    assert stripped.figures["avg_bleu"].value == pytest.approx(100)
    assert stripped.signature["stripped"] == marker


def test_strategy_tags_earn_nothing_once_stripped():
    replies = ["[Providing Suggestions] maybe phone your aunt"]
    references = ["[Providing Suggestions] Try a short walk"]
    kept = score(replies, references=references)
    assert kept.figures["avg_bleu"].value > 30
    assert "references hold a marker such as [Providing Suggestions]" in str(kept)
    assert score(replies, references=references, strip_markers=True).figures["avg_bleu"].value == 0


@pytest.mark.parametrize("missing", ["NA", "#N/A", "nan", "None"])
def test_a_missing_value_is_named_and_stripped_to_an_empty_reply(missing):
    assert f"such as {missing}," in str(score([missing, *GOLD[1:]], references=GOLD))
    stripped = score([missing, *GOLD[1:]], references=GOLD, strip_markers=True)
    assert stripped.figures == score(["", *GOLD[1:]], references=GOLD).figures


def test_what_people_write_is_no_marker(real_data):
    location = DataLocation.of(real_data("empatheticdialogues").parent)
    conversations = catalog.load("ed", "test", location)
    texts = [text for conversation in conversations for text in conversation.utterances]
    assert markers_in([*texts, "I <3 you", "It was [sic] fine", "a <unk> day"]) == {}
