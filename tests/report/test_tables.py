import csv
import io
import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from parlai_empathy.core.display import Grid, to_text
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.errors import EmpathyError
from parlai_empathy.report import write_report
from parlai_empathy.report.formats import to_csv, to_latex, to_markdown

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
texts = st.text("ab \n<>&|\\`*_[]()!#$%~^{}=+-@\"',;", max_size=12)


def report(tmp_path, paths, suffix=".md"):
    write_report(list(paths), tmp_path / f"out{suffix}")
    return (tmp_path / f"out{suffix}").read_text()


def rendered_cells(markdown):
    page = ElementTree.fromstring(f"<p>{MARKDOWN.render(markdown)}</p>")
    assert not any(len(cell) for cell in page.iter("td"))
    return [cell.text or "" for cell in page.iter("td")]


@given(texts)
def test_any_text_stays_text_in_markdown(text):
    markdown = to_markdown(Grid("t", ["a", "b"], [[text, "end"]]))
    assert rendered_cells(markdown) == [" ".join(text.split()), "end"]


@given(texts)
def test_any_text_stays_text_in_csv(text):
    row = list(csv.reader(io.StringIO(to_csv(Grid("t", ["a", "b"], [[text, -1.5]])))))[2]
    assert [row[0].replace("'", ""), row[1]] == [text.replace("'", ""), "-1.5"]
    # A spreadsheet that expects another separator starts a cell after each of these.
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in re.split("[;|\n]", row[0]))


@given(texts)
def test_any_text_stays_text_in_latex(text):
    row = to_latex(Grid("t", ["a"], [[text]])).splitlines()[5].removesuffix(r" \\")
    assert not set(re.sub(r"\\[&%$#_{}]|\\text\w+\{\}|\{[\[*]\}", "", row)) & set("\\&%$#_{}~^<>|[")


def test_terminal_columns_line_up_under_wide_characters():
    rows = [["我很抱歉", "1.10"], ["e\u0301", "007"], [" kept", None]]
    assert to_text(Grid("t", ["reply", "id"], rows, "note")).splitlines() == [
        "t",
        "  reply     id",
        "  我很抱歉  1.10",
        "  e\u0301         007",
        "   kept",
        "  note",
    ]


@pytest.mark.parametrize("render", [to_text, to_markdown, to_latex])
def test_numbers_given_as_text_are_not_reformatted(render):
    numbers = ["1.10", "007", "1e5", "12345678901234567890.5"]
    assert set(numbers) <= set(render(Grid("t", ["id"], [[n] for n in numbers])).split())


def test_csv_gives_an_interval_two_columns():
    grid = Grid("t", ["Run", "BLEU"], [["a", Estimate(2.5, 2.0, 3.125)], ["b", None]])
    assert to_csv(grid).splitlines()[1:] == [
        "Run,BLEU,BLEU low,BLEU high",
        "a,2.5,2.0,3.125",
        "b,,,",
    ]


def test_awkward_replies_stay_text_in_every_table_format(tmp_path, runs, awkward):
    paths = [runs["$odd_$ <b>"]]
    assert set(awkward) <= set(rendered_cells(report(tmp_path, paths)))
    cells = {c for row in csv.reader(io.StringIO(report(tmp_path, paths, ".csv"))) for c in row}
    assert set(awkward) - cells == {"=SUM(A1)"} and "'=SUM(A1)" in cells
    latex = report(tmp_path, paths, ".tex")
    assert r"50\% \& \$\_" in latex and r"a \textbar{} b" in latex and "<script>" not in latex


def test_any_mix_of_runs_is_sorted_into_comparable_groups(tmp_path, runs):
    tables = dict(t.split("\n", 1) for t in report(tmp_path, runs.values()).split("### ")[1:])
    sample = [title for title in tables if "empathy\\_sample" in title]
    assert all("sample data" in title and "Published" not in title for title in sample)
    board = tables[sample[0]]
    assert re.search(r"\| bare \| 111 \| 25.00 \| 3.00 \|.* 31.50 \| 80.25 \|", board)
    assert re.search(r"\| plain \| 111 \|  \| [\d.]+ \[[\d.]+, [\d.]+\]", board)
    assert "| offered | 111 | 50.00 | not comparable |" in board and "55.55" not in board
    [published] = [title for title in tables if "Published" in title]
    assert published.startswith("empathetic") and "(published) | 56.90" in tables[published]
    assert "| 4 | 50.00 [" in tables["empathy\\_erc: Leaderboard"]
    assert "| =1+1 | 3.25 |" in tables["empathy\\_study: rated: Ratings"]
    assert "| both | 2 | 7.00 |" in tables["a: Leaderboard"]


def edited(run, folder, part, changes):
    shutil.copy(run.with_suffix(".replies.jsonl"), folder)
    content = json.loads(run.read_text())
    content[part] |= changes
    (folder / "edited.json").write_text(json.dumps(content))
    return folder / "edited.json"


def test_groups_on_the_same_data_name_what_parts_them(tmp_path, runs):
    other = edited(runs["plain"], tmp_path, "signature", {"mutators": "flatten"})
    text = report(tmp_path, [runs["plain"], other])
    assert "mutators flatten: Leaderboard" in text and "mutators none: Leaderboard" in text


def test_logs_that_do_not_give_the_saved_figures_give_no_intervals(tmp_path, runs):
    text = report(tmp_path, [edited(runs["plain"], tmp_path, "report", {"avg_bleu": 9.0})])
    assert "| edited | 111 | 9.00 |" in text and "do not give the saved avg" in text


def test_a_run_whose_logs_are_gone_keeps_its_figures(tmp_path, runs):
    assert "plain.replies.jsonl, are missing" in report(
        tmp_path, [shutil.copy(runs["plain"], tmp_path)]
    )


def test_runs_on_different_examples_are_ranked_on_the_shared_ones(tmp_path, runs):
    from parlai_empathy.scoring import score

    lines = runs["plain"].with_suffix(".replies.jsonl").read_text().splitlines()
    (tmp_path / "part.jsonl").write_text("\n".join(lines[:30]))
    score(tmp_path / "part.jsonl").save(tmp_path / "part.json")
    shared, own = report(tmp_path, [runs["plain"], tmp_path / "part.json"]).split("### ")[1:3]
    first, second = (row.split("|", 2)[2] for row in shared.splitlines()[4:6])
    assert "Leaderboard on the 30 shared examples" in shared and first == second
    assert "no ranking" in own


def test_bad_input_is_refused(tmp_path, runs):
    with pytest.raises(EmpathyError, match="ends in .html"):
        report(tmp_path, runs.values(), ".json")
    broken = json.loads(runs["rated"].read_text())
    broken["tables"][0]["rows"][0].pop()
    (tmp_path / "broken.json").write_text(json.dumps(broken))
    with pytest.raises(EmpathyError, match="does not fit its columns"):
        report(tmp_path, [tmp_path / "broken.json"])
