import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.reddit import Threads, clean, split_of
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import cache_folder

SPLITS = ("train", "valid", "test")


def dump(path, *comments):
    lines = "".join(
        json.dumps({"id": own, "parent_id": parent, "link_id": "t3_post", "body": body}) + "\n"
        for own, parent, body in comments
    ).encode()
    path.write_bytes(gzip.compress(lines) if path.suffix == ".gz" else lines)
    return path


def chains(*dumps):
    return {c.id: c.utterances for c in Threads(dumps, split_of("t3_post"))}


def test_threads_are_rebuilt_across_files_and_out_of_order(tmp_path):
    first = dump(tmp_path / "RC_1", ("c", "t1_b", "third"), ("a", "t3_post", "first"))
    second = dump(
        tmp_path / "RC_2.gz",
        ("b", "t1_a", "second"),
        ("gone", "t1_a", "[deleted]"),
        ("orphan", "t1_gone", "answers nothing"),
    )
    assert chains(first, second) == {
        "reddit:b": ("first", "second"),
        "reddit:c": ("first", "second", "third"),
    }


def test_a_loop_of_parents_ends(tmp_path):
    looped = dump(tmp_path / "RC_1", ("a", "t1_b", "one"), ("b", "t1_a", "two"))
    assert {len(chain) for chain in chains(looped).values()} == {9}


def test_the_index_follows_the_dump_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "cache"))
    path = dump(tmp_path / "RC_1", ("a", "t3_post", "one"), ("b", "t1_a", "two"))
    assert chains(path) == {"reddit:b": ("one", "two")}
    [index] = cache_folder("reddit").iterdir()
    index.write_bytes(index.read_bytes()[:5000])
    assert chains(path) == {"reddit:b": ("one", "two")}
    dump(path, ("a", "t3_post", "one"), ("b", "t1_a", "changed"))
    assert chains(path) == {"reddit:b": ("one", "changed")}


def test_a_dump_of_posts_is_refused(tmp_path):
    (tmp_path / "RC_1").write_text('{"id": "a", "title": "A post"}\n')
    with pytest.raises(EmpathyError, match='RC_1, line 1: no "parent_id"'):
        chains(tmp_path / "RC_1")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("&gt; you said\r\n\r\nI **did** not &amp; won't", "I did not & won't"),
        ("See [this page](http://example.com/a_(b)) or https://example.com/x", "See this page or"),
        ("# Title\n* _one_\n* ~~two~~ snake_case", "Title one two snake_case"),
        ("[removed]", ""),
        ("&gt; only a quote", ""),
    ],
)
def test_markup_is_dropped(body, words):
    assert clean(body) == words


@given(st.text(alphabet="ab &gt;[]()*_`\r\n\ud800"))
def test_cleaned_text_is_one_storable_line(body):
    words = clean(body)
    assert words.encode().decode() == words
    assert not set(words) & set("\r\n*`")


def test_real_pairs(real_data):
    location = DataLocation.of(real_data("reddit").parent)
    ids = [{c.id for c in catalog.load("reddit", split, location)} for split in SPLITS]
    assert len(set.union(*ids)) == sum(map(len, ids))
    # 8,648 pairs have both texts; a few of those are nothing but a link or a quote.
    assert 8550 < sum(map(len, ids)) <= 8648
