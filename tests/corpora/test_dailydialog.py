import json

import pytest

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.dailydialog import read
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError


def test_both_releases_read_alike(tmp_path):
    (tmp_path / "a.txt").write_text(
        "I \u2019 m late.Sorry , Jo ! __eou__ It costs $ 5 . __eou__\n", encoding="utf-8"
    )
    turns = [{"text": "I ' m late . Sorry , Jo !"}, {"text": "It costs $ 5 ."}]
    (tmp_path / "test.json").write_text(json.dumps({"fold": "test", "dialogue": turns}))
    [conversation] = read(tmp_path / "a.txt", "test")
    assert conversation.utterances == ("I'm late. Sorry, Jo!", "It costs $5.")
    assert read(tmp_path / "test.json", "test") == [conversation]


def test_a_cut_off_line_is_refused(tmp_path):
    (tmp_path / "a.txt").write_text("Hi . __eou__\nHi . __eou__ How are y")
    with pytest.raises(EmpathyError, match="line 2: does not end in __eou__"):
        read(tmp_path / "a.txt", "test")


@pytest.mark.parametrize(
    ("split", "counts"),
    [("train", (11118, 87170)), ("valid", (1000, 8069)), ("test", (1000, 7740))],
)
def test_real_counts(real_data, split, counts):
    location = DataLocation.of(real_data("dailydialog").parent)
    sizes = [len(c.utterances) for c in catalog.load("dailydialog", split, location)]
    assert (len(sizes), sum(sizes)) == counts
