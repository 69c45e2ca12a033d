"""People's text is never run by a spreadsheet, nor obeyed by a terminal."""

import csv
import html
import io
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from parlai_empathy.core.display import Grid, to_text
from parlai_empathy.corpora.files.spreadsheets import csv_text, unescape_cell
from parlai_empathy.errors import EmpathyError, plain_message
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.study import csv_tables, results
from parlai_empathy.ratings.study.crowds import hits, mturk_website
from parlai_empathy.report.formats import to_csv, to_latex, to_markdown
from parlai_empathy.scripts.report import EmpathyReport
from parlai_empathy.scripts.study import EmpathyStudy

ESCAPES = "a\x1b[2J\x1b]0;title\x07\x9b31m\u202eb"
texts = st.text("'=+-@\uff1d \t\r\na,;|\"", max_size=8)


def formulas(text):
    """The cells that would be run, with each separator that a spreadsheet may be set to."""
    return [
        (separator, cell)
        for separator in ",;\t|"
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator)
        for cell in row
        if re.match(r"\s*[=+\-@\uff1d]", cell)
    ]


@given(texts, texts)
@example("a;=2+2;b", 'a;"=2+2')
def test_no_separator_finds_a_formula_in_a_studys_table(first, second):
    written = csv_text([second, first], [[first, second]])
    assert not formulas(written)
    _, row = csv.reader(io.StringIO(written, newline=""))
    assert list(map(unescape_cell, row)) == [first, second]


@given(texts, texts)
@example("a;=2+2;b", "a\n=2+2")
def test_no_separator_finds_a_formula_in_a_reports_table(first, second):
    assert not formulas(to_csv(Grid(first, [first, second], [[second, first], [first, 1]], second)))


def test_a_systems_name_stays_text_from_ratings_to_report(tmp_path):
    table, run, out = (tmp_path / name for name in ("ratings.csv", "run.json", "tables.csv"))
    table.write_text("item,system,rater,empathy\nc1,a;=2+2;b,x,3\nc2,a;=2+2;b,x,4\n")
    EmpathyStudy.main("analyze", str(table), "-rf", str(run))
    EmpathyReport.main(str(run), "--out", str(out))
    assert '"a;\'=2+2;b"' in out.read_text()
    assert not formulas(out.read_text())


def test_an_exported_reply_stays_text_and_is_read_back_whole(make_site, tmp_path):
    site = make_site(suffix=";=2+2|@x")
    site.rater().finish()
    csv_tables.export_tables(site.study, tmp_path)
    assert not formulas((tmp_path / "ratings.csv").read_text())
    stored, exported = results.rating_set(site.study), read_ratings(tmp_path / "ratings.csv")
    assert {unit: text.reply for unit, text in exported.texts.items()} == {
        unit: text.reply for unit, text in stored.texts.items()
    }


def test_a_batch_for_mturk_has_no_formula_and_shows_workers_the_same_text(make_study, tmp_path):
    study = make_study(suffix=";=2+2|@x")
    mturk_website.export_batch(study, tmp_path)
    written = (tmp_path / "batch.csv").read_text()
    assert not formulas(written)
    page = html.unescape(next(csv.DictReader(io.StringIO(written, newline="")))["items"])
    assert ";=2+2|@x" in page and page == html.unescape(hits.batch_fields(study.design, 0)["items"])


@pytest.mark.parametrize("render", [to_text, to_markdown, to_latex])
def test_a_printed_table_has_no_escape_sequence(render):
    printed = render(Grid(ESCAPES, [ESCAPES], [[ESCAPES]], ESCAPES))
    assert printed.count("2J") == 4 and printed.replace("\n", "").isprintable()


def test_analyze_spells_out_escape_sequences(tmp_path, capsys):
    table = tmp_path / "ratings.csv"
    table.write_text(f"item,system,empathy,{ESCAPES}\nc1,{ESCAPES},3,\n", encoding="utf-8")
    EmpathyStudy.main("analyze", str(table))
    printed = capsys.readouterr().out
    assert r"a\x1b[2J" in printed and printed.replace("\n", "").isprintable()


def test_an_error_spells_out_escape_sequences():
    assert plain_message(EmpathyError(ESCAPES)) == r"a\x1b[2J\x1b]0;title\x07\x9b31m\u202eb"
