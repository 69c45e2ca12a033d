import contextlib
import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.corpora.files.spreadsheets import csv_text, unescape_cell
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.analysis.tables import analyze
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.stats.estimates import Preference, Rating

LONG = "item,system,rater,aspect,score\n"
PAIRS = "item,system_a,system_b,rater,aspect,winner\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("ratings") / "ratings.csv"

    def of(text):
        path.write_text(text, encoding="utf-8")
        return read_ratings(path)

    return of


@pytest.mark.parametrize(
    "text",
    [
        LONG + "1,x,r,empathy,3.5\n1,x,r,fluency,4\n",
        "Item;System;Rater;Empathy;Fluency\n1;x;r;3,5;4,0\n",
        "My ratings\n\nrater\tempathy\titem\tfluency\tsystem\n r \t3.50\t1\t+4\tx\n\n",
    ],
)
def test_layouts_agree(read, text):
    expected = [Rating("1", "x", "r", "empathy", 3.5), Rating("1", "x", "r", "fluency", 4)]
    assert read(text).ratings == expected


def test_winners_by_side_word_or_name(read):
    rows = "".join(f"{n},x,y,r,fit,{w}\n" for n, w in enumerate(["A", "lose", "Tie", "y", "x"]))
    found = read(PAIRS + rows).preferences
    assert found[0] == Preference("0", "x", "y", "r", "fit", 1)
    assert [p.outcome for p in found] == [1, -1, 0, -1, 1]


def test_nothing_is_dropped_in_silence(read):
    found = read(
        "item,system,rater,empathy,warmth,excluded\n1,x,r,3,1,\n2,x,r,NA,1,\n1,x,s,3,1,bot"
    )
    assert len(found.ratings) == 1 and found.exclusions[0].reason == "bot"
    assert found.notes == [
        "1 blank answer was passed over.",
        "These columns were not read: warmth.",
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (LONG, "no rows"),
        (LONG + "1,x,r,empathy,99", "line 2, empathy: '99' is not a score from 1 to 5"),
        (LONG + "1,x,r,empathy,inf", "'inf' is not a score"),
        (LONG + '1,x,r,empathy,"1,000"', "'1,000' is not a score"),
        (LONG + "1,,r,empathy,3", "line 2: no system"),
        (LONG + "1,x,r,empathy,3\n1,x,r,Empathy,4", "line 3: r already gave this answer on line 2"),
        (LONG + "1,x,r,empathy,3\n2,X,r,empathy,4", "line 3: the system 'X' is also spelt 'x'"),
        (LONG + "1,x,r,fit,3\n2,x,r,fit.,4", "line 3: the aspect 'fit.' is also spelt 'fit'"),
        (LONG + "1,x,r,empathy,", "every answer is blank"),
        ("item,system,warmth\n1,x,3", "name other aspects with --rubric"),
        (PAIRS + "1,b,a,r,fit,a", "names a system and a side"),
        (PAIRS + "1,x,x,r,fit,a", "compared with itself"),
        (PAIRS + "1,x,y,r,fit,1", "'1' is not a, b, tie"),
    ],
)
def test_bad_tables_are_refused(read, text, cause):
    with pytest.raises(EmpathyError, match=f"ratings.csv.*{cause}"):
        read(text)


@given(
    st.sampled_from([LONG, PAIRS]),
    st.lists(
        st.tuples(*[st.sampled_from("12")] * 3, st.sampled_from(["1", "5", "a", "", '"', "-"]))
    ),
)
def test_any_table_is_refused_or_gives_finite_figures(read, header, rows):
    other = ",y" if header == PAIRS else ""
    text = "".join(f"{item},x{system}{other},{rater},fit,{v}\n" for item, system, rater, v in rows)
    with contextlib.suppress(EmpathyError):
        cells = [cell for t in analyze(read(header + text)) for row in t.rows for cell in row]
        assert all(abs(cell) < 1e9 for cell in cells if isinstance(cell, float))


@given(st.text("'=+-@ \t\ra;\"", max_size=6))
def test_a_cell_is_no_formula_and_comes_back_whole(text):
    _, [cell] = csv.reader(io.StringIO(csv_text(["text"], [[text]]), newline=""))
    assert not cell.lstrip().startswith(("=", "+", "-", "@")) and unescape_cell(cell) == text
