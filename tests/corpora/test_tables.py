"""Quote marks, joined files and typed values in tables."""

import csv
import random

import pandas as pd
import pytest

from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.errors import EmpathyError

SEPARATORS = pytest.mark.parametrize("separator", ["\t", ",", ";"])


@pytest.fixture
def table(tmp_path):
    def read(text, required=("reply",), **options):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "a.csv", required, **options)

    return read


def joined(replies, separator):
    rows = [("id", "reply"), *zip("abcdef", replies, strict=False)]
    return "".join(separator.join(row) + "\n" for row in rows)


@SEPARATORS
@pytest.mark.parametrize(
    "replies",
    [
        ['"Gosh" was my first thought', "x", "y"],
        ["x", '"Gosh" and "wow"'],
        ['"Poor you', "x", "y"],
        ['"Poor you', "x", 'A 5"', '"Gosh" I said', '"Quoted"'],
    ],
)
def test_quote_marks_that_no_writer_made_are_text(table, separator, replies):
    assert [row.cells["reply"] for row in table(joined(replies, separator))] == replies


def test_a_lone_column_may_start_with_a_quote_mark(table):
    assert table('reply\n"Gosh", I said\nOh\n')[0].cells["reply"] == '"Gosh", I said'


@SEPARATORS
def test_stray_quote_marks_never_swallow_rows(table, separator):
    with pytest.raises(EmpathyError, match="lines 2 to 4: these are either separate rows"):
        table(joined(['"Poor you', "Good for you, truly", 'How odd"', "x"], separator))


@pytest.mark.parametrize(
    "text",
    [
        'id\treply\na\tx\nb\t"Poor y',
        'reply\nx\n"Poor you.\nTell m',
        'id,reply\na,x\nb,"Oh.\nWell, tell m',
    ],
)
def test_a_file_cut_inside_a_quoted_cell_is_refused(table, text):
    with pytest.raises(EmpathyError, match="line 3: a quote mark is unbalanced"):
        table(text)


@SEPARATORS
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("columns", [["reply"], ["id", "reply"], ["reply", "id", "more"]])
def test_what_pandas_wrote_comes_back(tmp_path, separator, quoting, columns):
    pieces = ["Poor you.", "Well, go on", '"Gosh"', 'a 5" nail', "It cost $1,000", "so; then", '"']
    draw = random.Random(0)
    for _ in range(60):
        replies = [
            draw.choice([" ", "\n", "\n\n"]).join(draw.choices(pieces, k=draw.randint(1, 3)))
            for _ in range(draw.randint(1, 3))
        ]
        frame = pd.DataFrame({"id": "a", "reply": replies, "more": "x"})[columns]
        frame.to_csv(tmp_path / "a.csv", sep=separator, quoting=quoting, index=False)
        assert [row.cells["reply"] for row in read_table(tmp_path / "a.csv", ["reply"])] == replies


@pytest.mark.parametrize(
    "second", ["id,reply\nb,Ah", '\ufeff"ID", Reply\nb,Ah', "reply,id\nAh,b", ",reply,id\n0,Ah,b"]
)
def test_a_header_that_comes_again_names_the_rows_under_it(table, second):
    rows = table(f"id,reply\na,Oh\n{second}\n")
    assert [(row.line, row.cells) for row in rows] == [
        (2, {"id": "a", "reply": "Oh"}),
        (4, {"id": "b", "reply": "Ah"}),
    ]


def test_a_lone_header_that_comes_again_is_no_row(table):
    assert [row.cells["reply"] for row in table("reply\nOh\nreply\nReply\n")] == ["Oh", "Reply"]


def test_a_second_header_with_other_columns_is_refused(table):
    with pytest.raises(EmpathyError, match="line 3: a second header, with other columns"):
        table("item,rater,empathy\n1,ann,2\nitem,rater,fluency\n1,bob,5\n", ["item"])


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_values_keep_their_types(tmp_path, name):
    frame = pd.DataFrame({"ID": [7], "All refs": [["Oh", "Ah"]], "note": [None]})
    if name == "a.parquet":
        frame.to_parquet(tmp_path / name)
    else:
        frame.to_json(tmp_path / name, orient="records", lines=True)
    [row] = read_table(tmp_path / name, ["id"])
    assert row.values == {"id": 7, "all_refs": ["Oh", "Ah"], "note": None}
    assert (row.cells["id"], row.cells["note"]) == ("7", "")


def test_two_keys_that_differ_only_in_case_are_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"Reply": "Oh", "reply": "Ah"}')
    with pytest.raises(EmpathyError, match="two columns are named reply"):
        read_table(tmp_path / "a.jsonl", [])


def test_the_index_of_pandas_is_among_the_values(table):
    [row] = table("~reply\n4~Oh, no\n", separators="~")
    assert (row.cells, row.values) == ({"reply": "Oh, no"}, {"": "4", "reply": "Oh, no"})


def test_many_quote_marks_take_linear_time(table):
    assert len(table("id\treply\n" + 'a\t"Gosh" I said\n' * 100_000)) == 100_000
