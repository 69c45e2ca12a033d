"""A workbook gives what the same table gives as CSV, wherever a table is read."""

import datetime
import random

import openpyxl
import pandas
import pytest

from parlai_empathy.corpora import empathetic_dialogues
from parlai_empathy.corpora.files.cells import identifier
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.scoring.reading.rows import reply_rows


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def both(folder, columns):
    frame = pandas.DataFrame(columns)
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_excel(folder / "a.xlsx", index=False, engine="openpyxl")
    return folder / "a.csv", folder / "a.xlsx"


@pytest.mark.parametrize("seed", range(5))
def test_any_text_that_pandas_saves_comes_back(tmp_path, seed):
    draw = random.Random(seed)
    parts = ['"', ",", ";", "\t", "\n", "=", "-", "é", "😀", " ", "1", "a", "'", "|"]
    texts = ["".join(draw.choices(parts, k=draw.randint(1, 6))) + "z" for _ in range(40)]
    _, path = both(tmp_path, {"id": range(40), "Reply": texts})
    rows = read_table(path, ["id", "reply"])
    assert [(row.line, row.cells["id"], row.cells["reply"]) for row in rows] == [
        (number + 2, str(number), text) for number, text in enumerate(texts)
    ]


def test_replies_conversations_and_ratings(tmp_path):
    replies = ["Oh, no.", "", "=) good\nfor you", "42"]
    for path in both(tmp_path, {"id": [1, 2, 3, 4], "reply": replies}):
        assert [(row.id, row.reply) for row in reply_rows(path)] == list(
            zip("1234", replies, strict=True)
        )
    text, book = both(tmp_path, {"reply": replies})
    assert [row.reply for row in reply_rows(book)] == replies
    text, book = both(tmp_path, {"context": ["I fell.", "I won!"], "reply": ["Ouch.", "Yay."]})
    assert user_files.read(book) == user_files.read(text) != []
    scores = {"item": [1, 2], "system": "ours", "rater": ["a", "b"], "empathy": [4.0, 3.5]}
    text, book = both(tmp_path, scores)
    assert read_ratings(book).ratings == read_ratings(text).ratings != []


def test_a_cell_that_is_merged_over_rows_counts_in_each(tmp_path):
    rows = [(rater, item, "ours", 3) for rater in ("ann", "bob") for item in ("c1", "c2", "c3")]
    frame = pandas.DataFrame(rows, columns=["rater", "item", "system", "empathy"])
    frame.set_index(["rater", "item"]).to_excel(tmp_path / "a.xlsx", engine="openpyxl")
    ratings = read_ratings(tmp_path / "a.xlsx").ratings
    assert [(r.rater, r.item, r.system, r.score) for r in ratings] == rows


def test_the_sheet_with_the_wanted_column_is_read(tmp_path):
    old = [["id", "draft", "note"], [1, "Hm.", "no"], [2, "Ah.", "no"]]
    path = workbook(tmp_path / "a.xlsx", old=old, final=[["id", "reply"], [1, "Oh no."]])
    assert [row.reply for row in reply_rows(path, "reply")] == ["Oh no."]


def test_a_copy_of_ed(tmp_path, sample_folder):
    lines = (sample_folder / "test.csv").read_text().splitlines()
    path = workbook(tmp_path / "test.xlsx", test=[line.split(",") for line in lines])
    assert empathetic_dialogues.read(path) == empathetic_dialogues.read(sample_folder / "test.csv")


def test_a_table_under_a_title_beside_other_sheets(tmp_path, caplog):
    table = [["My replies"], [], ["id", "reply"], [7, "Hi."], [], [8.0, True], [], []]
    shifted = [[None, *row] for row in table]
    path = workbook(tmp_path / "a.XLSX", Notes=[["Read me"]], Data=shifted, Empty=[])
    assert [(r.place, r.id, r.reply) for r in reply_rows(path)] == [
        ("line 4", "7", "Hi."),
        ("line 6", "8", "TRUE"),
    ]
    assert "read the sheet 'Data', and not 'Notes'." in caplog.text


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"a": [["reply"], ["x"]], "b": [["reply"], ["y"]]}, "the sheets 'a' and 'b' both have"),
        ({"a": [["reply"], [datetime.date(2026, 3, 4)]]}, "line 2: .* took reply for the date"),
        ({"a": [["reply"], ["#NAME?"]]}, "line 2: reply is #NAME"),
        ({"a": [["reply"], ["x", "y"]]}, "line 2: 'y' is in a column without a heading"),
        ({"a": [["text"], ["x"]]}, "expected a header with the columns reply; found 'text'"),
        ({"a": []}, "found an empty file"),
    ],
)
def test_what_is_ambiguous_or_spoilt_is_refused(tmp_path, sheets, cause):
    with pytest.raises(EmpathyError, match=cause):
        read_table(workbook(tmp_path / "a.xlsx", **sheets), ["reply"])


def test_an_id_that_has_lost_its_last_digits_is_refused(tmp_path):
    (row,) = read_table(workbook(tmp_path / "a.xlsx", a=[["id"], [1234567890123450000]]), ["id"])
    with pytest.raises(EmpathyError, match="has rounded the id"):
        identifier(row.cells["id"], "a.xlsx")


@pytest.mark.parametrize("suffix", [".xlsx", ".xls", ".ods"])
def test_a_damaged_or_missing_workbook_is_named(tmp_path, suffix):
    whole = workbook(tmp_path / "whole.xlsx", a=[["reply"], ["x"]]).read_bytes()
    path = tmp_path / f"a{suffix}"
    with pytest.raises(EmpathyError, match="no such file"):
        reply_rows(path)
    for content in (whole[:300], b"reply\nx\n", b""):
        path.write_bytes(content)
        with pytest.raises(EmpathyError, match=f"not a whole {suffix} workbook"):
            reply_rows(path)
