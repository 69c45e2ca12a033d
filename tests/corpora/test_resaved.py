"""Files as pandas, spreadsheets and Hugging Face leave them give the clean file's result."""

import csv
import json
import os
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.core.runs import read_world_logs
from parlai_empathy.corpora import catalog, emorynlp
from parlai_empathy.corpora.empathetic_dialogues import read
from parlai_empathy.corpora.files.cells import as_whole_number, identifier
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.textfiles import read_json_lines, read_lines
from parlai_empathy.corpora.pools import build_pool
from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tokens import text_key
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.scoring.reading.rows import reply_rows

HEADER = "conv_id,utterance_idx,context,prompt,speaker_idx,utterance,selfeval,tags\n"
WITH_STRAY_QUOTES = HEADER + (
    'hit:1_conv:2,1,sad,A cat_comma_ lost,7,"My cat ran off,5|5|5_5|5|5,\n'
    "hit:1_conv:2,2,sad,A cat_comma_ lost,8,Oh no,5|5|5_5|5|5,,Oh no|Good\n"
    'hit:2_conv:4,1,proud,A race,7,I won the 5" cup,5|5|5_5|5|5,\n'
    'hit:2_conv:4,2,proud,A race,8,"Well done,5|5|5_5|5|5,,"Well done|Bad\n'
)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="a.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return save


def export(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix.lower():
        case ".parquet":
            frame.to_parquet(path)
        case ".csv":
            frame.to_csv(path, index=False)
        case suffix:
            frame.to_json(path, orient="records", lines=suffix == ".jsonl")
    return path


def through_a_default_reader(path):
    """As Hugging Face's loader does it."""
    with path.open(newline="", encoding="utf-8") as stream:
        return pd.DataFrame(csv.DictReader(stream), columns=HEADER.strip().split(","))


@pytest.mark.parametrize(
    "name",
    [
        "validation.parquet",
        "Valid.CSV",
        "valid.json",
        "empathetic_dialogues_validation.jsonl",
        "data/validation-00000-of-00001.parquet",
        "default/validation/0000.parquet",
    ],
)
def test_ed_is_found_and_read_in_every_export(tmp_path, sample_folder, name):
    frame = pd.read_csv(sample_folder / "valid.csv", quoting=csv.QUOTE_NONE)
    export(frame, tmp_path / "empatheticdialogues" / name)
    found = catalog.load("ed", "valid", DataLocation.of(tmp_path))
    assert found == catalog.load("sample", "valid")


def test_one_shard_is_never_taken_for_the_split(saved, tmp_path):
    for shard in (0, 1):
        saved("", f"empatheticdialogues/test-0000{shard}-of-00002.parquet")
    with pytest.raises(EmpathyError, match="one of 2 files for test"):
        catalog.load("ed", "test", DataLocation.of(tmp_path))


def test_a_cut_off_parquet_file_is_refused(tmp_path, sample_folder):
    path = export(through_a_default_reader(sample_folder / "test.csv"), tmp_path / "a.parquet")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(EmpathyError, match="a.parquet: not a whole Parquet file"):
        read(path)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet"])
def test_rows_that_hugging_face_merged_are_split_again(saved, tmp_path, caplog, suffix):
    frame = through_a_default_reader(saved(WITH_STRAY_QUOTES))
    assert len(frame) == 2
    assert [(c.emotion, c.utterances) for c in read(export(frame, tmp_path / f"b{suffix}"))] == [
        ("sad", ("My cat ran off", "Oh no")),
        ("proud", ("I won the 5 cup", "Well done")),
    ]
    assert "lost quote marks" in caplog.text and "beyond repair: 0" in caplog.text


def test_merged_rows_with_plain_commas_are_refused(saved, tmp_path):
    frame = through_a_default_reader(saved(WITH_STRAY_QUOTES)).replace("_comma_", ",", regex=True)
    with pytest.raises(EmpathyError, match="line 2: a CSV reader has merged"):
        read(export(frame, tmp_path / "b.csv"))


def test_real_merged_rows_come_back_but_for_quote_marks(real_data, tmp_path, caplog):
    csv.field_size_limit(2**24)
    original = real_data("empatheticdialogues") / "train.csv"
    frame = through_a_default_reader(original)
    assert len(frame) == 76_673

    def words(path):
        return {c.id: [u.replace('"', "") for u in c.utterances] for c in read(path)}

    expected = words(original)
    del expected["hit:5806_conv:11613"]
    assert words(export(frame, tmp_path / "a.jsonl")) == expected
    assert "beyond repair: 1" in caplog.text


def test_a_missing_last_turn_draws_a_warning(real_data, saved, tmp_path, caplog):
    lines = (real_data("empatheticdialogues") / "test.csv").read_text("utf-8").splitlines(True)
    saved("".join(lines[:-1]), "empatheticdialogues/test.csv")
    catalog.load("ed", "test", DataLocation.of(tmp_path))
    assert "has 10,972 utterances and the published split 10,973" in caplog.text


@given(st.integers(0, 10**6), st.sampled_from(["{}", " {}.0 ", "{},00", "{:.6E}", "{:.6e}"]))
def test_a_whole_number_is_read_in_any_dress(number, dress):
    assert as_whole_number(dress.format(number)) == number


@pytest.mark.parametrize("text", ["", "1.5", "1,000", "1.000", "1.25E+01", "-1", "NaN", "1E+999"])
def test_other_numbers_are_not_taken_for_whole(text):
    assert as_whole_number(text) is None


def test_ids_lose_a_spreadsheets_dress_and_nothing_else():
    given = ["7.0", "1.2E+01", "007", "1e5", "1.10", None]
    assert [identifier(text, "") for text in given] == ["7", "12", "007", "1e5", "1.10", ""]
    with pytest.raises(EmpathyError, match="line 2: a spreadsheet has rounded the id"):
        identifier("1.23457E+11", "line 2")


def test_every_table_takes_dressed_numbers(saved):
    [found] = read(saved(HEADER + "3.0,1E+00,Sad.,p,1,Hi,,\n3,2.0,sad,p,1,Oh,,\n"))
    assert (found.id, found.emotion, found.utterances) == ("3", "sad", ("Hi", "Oh"))
    [row] = reply_rows(saved("conv_id,turn,emotion,reply\n3.0,2E+00,SAD,Oh\n"))
    assert (row.conv_id, row.turn, row.emotion) == ("3", 2, "sad")
    ratings = read_ratings(saved("item,system,rater,score\n1,x,7.0,3\n1.0,y,7,4\n")).ratings
    assert {(rating.item, rating.rater) for rating in ratings} == {("1", "7")}


def test_an_accent_matches_however_it_is_stored(saved):
    apart = unicodedata.normalize("NFD", "café")
    assert text_key(apart) == text_key("café")
    ratings = read_ratings(saved(f"item,system,score\n1,café,3\n2,{apart},4\n")).ratings
    assert {rating.system for rating in ratings} == {"café"}


def test_text_that_a_spreadsheet_took_for_a_formula_is_refused(saved):
    with pytest.raises(EmpathyError, match=r"line 3: reply is #NAME\?: a spreadsheet"):
        reply_rows(saved("id,reply\n1,Oh\n2,#NAME?\n"))


def test_a_lone_column_keeps_its_commas_and_its_empty_replies(saved):
    rows = reply_rows(saved('reply\nOh, no\n""\n\n"a; ""b"""\n'))
    assert [row.reply for row in rows] == ["Oh, no", "", 'a; "b"']


def test_a_tabbed_corpus_may_be_quoted_throughout(saved):
    [scene] = emorynlp.read(saved('"Ann"\t"A ""fine"" day"\t"Mad"\n', "a.TXT"), "test")
    assert [(t.speaker, t.text, t.label) for t in scene.turns] == [("Ann", 'A "fine" day', "mad")]


@pytest.mark.parametrize(("indent", "lines"), [(None, [2, 2]), (1, [3, 8])])
def test_an_array_stands_for_json_lines(saved, indent, lines):
    records = [{"a": [1]}, {"b": "]"}]
    path = saved("\n" + json.dumps(records, indent=indent), "a.json")
    assert list(read_json_lines(path)) == list(zip(lines, records, strict=True))


def test_a_titled_table_is_not_taken_for_a_list_of_replies(saved):
    path = saved("[My chats]\n\nConv ID\tUtterance Idx\tUtterance\n1\t1\tHi\n1\t2\tOh\n", "a.txt")
    assert build_pool(str(path), DataLocation.of()).texts == ("Oh",)


def test_joined_files_lose_each_byte_order_mark(saved):
    assert list(read_lines(saved("\ufeffa\n\ufeffb\n"))) == [(1, "a"), (2, "b")]


def test_logs_from_another_program_keep_a_lone_label_whole(saved):
    pair = [{"text": "Hi", "labels": "Oh no", "conv_id": 7, "turn": "2"}, {"text": "Oh"}]
    [logged] = read_world_logs(saved(json.dumps({"dialog": [pair]}), "a.jsonl"))
    assert (logged.conv_id, logged.turn, logged.references) == ("7", 2, ("Oh no",))


@pytest.mark.parametrize(
    ("start", "cause"),
    [
        (b"PK\x03\x04", "Excel workbook"),
        (b"\x1f\x8b\x08", r"end its name in \.gz"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_what_is_not_text_is_named(tmp_path, start, cause):
    (tmp_path / "a.txt").write_bytes(start)
    with pytest.raises(EmpathyError, match=f"a.txt: not text, but .*{cause}"):
        reply_rows(tmp_path / "a.txt")


@pytest.mark.parametrize("reader", [reply_rows, user_files.read])
def test_a_pipe_is_refused_rather_than_half_read(tmp_path, reader):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(EmpathyError, match="cannot be read twice"):
        reader(tmp_path / "pipe")
