import csv
import random
import tarfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import corpus_hash, listener_examples
from parlai_empathy.corpora.empathetic_dialogues import read
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.errors import EmpathyError

HEADER = "conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags\n"
ROWS = (
    'c1,1,sad,A cat_comma_ lost,7,"My cat ran off_comma_ again,,\n'
    "c1,2,sad,A cat_comma_ lost,8,Oh no | how? ,5|5|5_5|5|5,\n"
    'c2,1,proud,A race,7,I won the 5" cup",,\n'
    'c2,2,proud,A race,8,"Well done",,\n'
)
UTTERANCES = [('"My cat ran off, again', "Oh no | how? "), ('I won the 5" cup"', '"Well done"')]


def read_text(folder, text):
    (folder / "test.csv").write_text(text, encoding="utf-8")
    return read(folder / "test.csv")


def test_quote_marks_are_text(tmp_path):
    conversations = read_text(tmp_path, HEADER + ROWS)
    assert [c.utterances for c in conversations] == UTTERANCES
    assert (conversations[0].emotion, conversations[0].situation) == ("sad", "A cat, lost")


def test_two_stray_quote_marks_do_not_join_rows(tmp_path):
    [conversation] = read_text(tmp_path, HEADER + 'c,1,sad,p,1,"Hello,,\nc,2,sad,p,2,there",,\n')
    assert conversation.utterances == ('"Hello', 'there"')


def test_the_ninth_field_is_the_candidates(tmp_path):
    rows = "c,1,sad,p,1,Hi,,\nc,2,sad,p,2,a|b ,,,x_comma_y|a_pipe_b |z\n"
    [conversation] = read_text(tmp_path, HEADER + rows)
    assert conversation.example(2).reply == "a|b"
    assert conversation.example(2).candidates == ("x,y", "a|b", "z")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"index": False, "sep": ";"},
        {"index": False, "sep": "\t", "encoding": "utf-16"},
        {"index": False, "quoting": csv.QUOTE_ALL, "lineterminator": "\r\n"},
    ],
    ids=str,
)
def test_a_file_saved_again_by_pandas_reads_the_same(tmp_path, options):
    expected = read_text(tmp_path, HEADER + ROWS)
    frame = pd.read_csv(tmp_path / "test.csv", quoting=csv.QUOTE_NONE)
    frame = frame.replace("_comma_", ",", regex=True).rename(columns=str.upper)
    frame[frame.columns[::-1]].to_csv(tmp_path / "saved.csv", **options)
    assert read(tmp_path / "saved.csv") == expected
    frame.to_json(tmp_path / "saved.jsonl", orient="records", lines=True)
    assert read(tmp_path / "saved.jsonl") == expected


@given(st.lists(st.text(alphabet='ab ,"|;\u00e9', min_size=1), min_size=1, max_size=5))
def test_any_text_survives_the_format(tmp_path_factory, utterances):
    # The bare mark settles that this is no CSV writer's file, as it does in ED itself.
    utterances = ['5" tall', *utterances]
    rows = "".join(
        f"c,{turn},sad,p,1,{text.replace(',', '_comma_')},,\n"
        for turn, text in enumerate(utterances, start=1)
    )
    [conversation] = read_text(tmp_path_factory.mktemp("ed"), HEADER + rows)
    assert list(conversation.utterances) == utterances


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: expected a header"),
        ("id,text\n1,hi\n", "line 1: expected a header with the columns conv_id"),
        (HEADER, "no rows"),
        (HEADER + ROWS[:-12], "line 5: 6 fields, but the header has 8; is the file cut off"),
        (HEADER + "c,1,sad,p,1,Hi,,\nc,3,sad,p,1,Hi,,\n", "line 3: utterance_idx is '3'"),
        (HEADER + ROWS + "c1,1,sad,p,1,Hi,,\n", "line 6: .* c1 has turn 1 twice"),
        (
            HEADER + "c,1,sad,p,1,Hi,,\nc,2,sad,p,2,Oh,,,a|b\n",
            "line 3: .* not a list of candidates",
        ),
        (HEADER + "c,1,sad,p,1,Hi,,\nc,2,sad,p,2,Oh, no,,\n", "line 3: 9 fields"),
    ],
    ids=["empty", "header", "bare", "cut", "gap", "twice", "no-gold", "comma"],
)
def test_bad_files_are_refused_by_line(tmp_path, text, message):
    with pytest.raises(EmpathyError, match=f"test.csv.*{message}"):
        read_text(tmp_path, text)


@pytest.mark.parametrize(
    "column", ["utterance", "utterance_idx", "speaker_idx", "conv_id", "context"]
)
@pytest.mark.parametrize("ascending", [True, False])
def test_rows_may_be_sorted_by_any_column(tmp_path, sample_folder, column, ascending):
    expected = read(sample_folder / "train.csv")
    frame = pd.read_csv(sample_folder / "train.csv", quoting=csv.QUOTE_NONE)
    frame.sort_values(column, ascending=ascending, kind="stable").to_csv(tmp_path / "a.csv")
    conversations = read(tmp_path / "a.csv")
    assert {c.id: c for c in conversations} == {c.id: c for c in expected}
    assert corpus_hash(conversations) == corpus_hash(expected)


def test_shuffled_rows_are_read_in_the_order_of_their_ids(tmp_path, caplog):
    rows = [f"c{c},{turn},sad,p,1,{c} {turn},,\n" for c in range(12) for turn in range(1, 12)]
    expected = read_text(tmp_path, HEADER + "".join(rows))
    assert not caplog.text
    random.Random(0).shuffle(rows)
    assert read_text(tmp_path, HEADER + "".join(rows)) == expected
    assert "in the order of their ids" in caplog.text


def test_whole_conversations_keep_the_files_order(tmp_path):
    rows = "hit:9_conv:9,1,sad,p,1,Hi,,\nhit:1_conv:1,1,sad,p,1,Hi,,\n"
    assert [c.id for c in read_text(tmp_path, HEADER + rows)] == ["hit:9_conv:9", "hit:1_conv:1"]


def test_real_rows_may_be_shuffled(real_data, tmp_path):
    original = real_data("empatheticdialogues") / "test.csv"
    header, *rows = original.read_text("utf-8").split("\n")
    random.Random(0).shuffle(rows)
    conversations = read_text(tmp_path, "\n".join([header, *rows]))
    assert conversations == read(original)
    assert corpus_hash(conversations) == "42771ad80c5c6098"


def test_a_file_cut_between_rows_draws_a_warning(tmp_path, caplog):
    (tmp_path / "empatheticdialogues").mkdir()
    read_text(tmp_path / "empatheticdialogues", HEADER + ROWS)
    catalog.load("ed", "test", DataLocation.of(tmp_path))
    assert "has 2 conversations and the published split 2,547" in caplog.text


def test_the_archive_may_stay_packed(tmp_path):
    expected = read_text(tmp_path, HEADER + ROWS)
    folder = tmp_path / "data" / "empatheticdialogues"
    folder.mkdir(parents=True)
    with tarfile.open(folder / "empatheticdialogues.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "test.csv", "empatheticdialogues/test.csv")
    assert catalog.load("ed", "test", DataLocation.of(folder.parent)) == expected
    assert [path.name for path in folder.iterdir()] == ["empatheticdialogues.tar.gz"]


def test_ed_never_falls_back_to_the_sample(monkeypatch):
    monkeypatch.setattr("parlai_empathy.corpora.files.download.FIRST_PAUSE_SECONDS", 0)
    with pytest.raises(CorpusMissing, match="cannot download .* put test.csv .*EMPATHY_DATA"):
        catalog.load("ed", "test")


def test_the_hash_follows_the_words_alone(tmp_path):
    original = corpus_hash(read_text(tmp_path, HEADER + ROWS))
    assert corpus_hash(read_text(tmp_path, HEADER + ROWS.replace("? ,", "?,"))) == original
    assert corpus_hash(read_text(tmp_path, HEADER + ROWS.replace("won", "lost"))) != original


def test_the_sample_covers_every_emotion_and_can_fill_100_candidates():
    splits = {split: list(catalog.load("sample", split)) for split in ("train", "valid", "test")}
    for split, conversations in splits.items():
        assert len({c.emotion for c in conversations}) == 32, split
        assert len({e.reply for e in listener_examples(conversations)}) >= 100, split
    assert len({c.situation for own in splits.values() for c in own}) == 208


@pytest.mark.parametrize(
    ("split", "counts"),
    [
        ("train", (84169, 19533, 40254)),
        ("valid", (12078, 2770, 5738)),
        ("test", (10973, 2547, 5259)),
    ],
)
def test_real_counts(real_data, split, counts):
    conversations = read(real_data("empatheticdialogues") / f"{split}.csv")
    rows = sum(len(c.utterances) for c in conversations)
    assert (rows, len(conversations), len(list(listener_examples(conversations)))) == counts
