"""Rating sheets: out to raters, through a spreadsheet, and back."""

import csv
import random
import shutil
import subprocess
import zipfile
from collections import Counter
from xml.sax.saxutils import escape

import openpyxl
import pytest

from parlai_empathy.cli import main
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.items import Item, System
from parlai_empathy.ratings.rubric import LIKERT, PAIRWISE
from parlai_empathy.ratings.study import planning, results
from parlai_empathy.ratings.study.design import Settings
from parlai_empathy.ratings.study.sheets.reading import read_sheet
from parlai_empathy.ratings.study.sheets.storing import store_sheets
from parlai_empathy.ratings.study.sheets.writing import export_sheets
from parlai_empathy.ratings.study.store import Study, create_study

SYSTEMS = ("secret_ours", "secret_theirs")
AWKWARD = ["=1+1", "+1 for you", "-ish", "@home", "#N/A", "007", "3/4", 'say "hi", ok; ¿sí? 😀']
#: The columns of a Likert sheet, from 0.
REPLY, SCORES, RATER, KEY = 2, slice(3, 6), 6, 7


def make_study(folder, kind="likert", **settings):
    draw = random.Random(0)
    words = ["sorry", "glad", "oh", "really", "wonderful", "hard", "no"]
    items = []
    for number in range(12):
        replies = {name: " ".join(draw.choices(words, k=draw.randint(3, 9))) for name in SYSTEMS}
        if number < len(AWKWARD):
            replies[SYSTEMS[0]] = AWKWARD[number]
        items.append(Item(f"c{number}", ["Hi.", "Hello.", f"Story {number}."], (), replies))
    rubric = LIKERT if kind == "likert" else PAIRWISE
    systems = dict.fromkeys(SYSTEMS, System())
    design = planning.plan_items(kind, Settings(items=12, **settings), rubric, systems, items)
    create_study(folder, design)
    return Study(folder)


@pytest.fixture
def study(tmp_path):
    with make_study(tmp_path / "study") as opened:
        export_sheets(opened, tmp_path / "sheets", ["ann", "bob"])
        yield opened


def score_of(reply, aspect):
    """A rule that a macro can follow too. It counts in UTF-16, as LibreOffice does."""
    return (len(reply.encode("utf-16-le")) // 2 + aspect) % 5 + 1


def right_scores(study):
    return sorted(
        (item.id, system, aspect, score_of(reply, number))
        for item in study.design.items
        for system, reply in item.replies.items()
        for number, aspect in enumerate(LIKERT.aspects)
    )


def stored_scores(study):
    return sorted((r.item, r.system, r.aspect, r.score) for r in results.rating_set(study).ratings)


def rows_of(path):
    sheet = openpyxl.load_workbook(path)["Ratings"]
    return [list(row) for row in sheet.iter_rows(values_only=True)]


def filled_rows(study, rater="ann"):
    header, *rows = rows_of(study.folder.parent / f"sheets/{rater}.xlsx")
    for row in rows:
        row[SCORES] = [score_of(row[REPLY], aspect) for aspect in range(3)]
    return [header, *rows]


def imported(study, rows, replace=False, separator=",", encoding="utf-8"):
    path = study.folder.parent / "back.csv"
    with path.open("w", newline="", encoding=encoding, errors="replace") as stream:
        csv.writer(stream, delimiter=separator).writerows(rows)
    return store_sheets(study, [read_sheet(study, path)], replace)


def test_sheets_are_blind_shuffled_and_checked(study, tmp_path):
    ann, bob = (tmp_path / f"sheets/{name}.xlsx" for name in ("ann", "bob"))
    with zipfile.ZipFile(ann) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"secret" not in content and b"<f>" not in content
    keys = [[row[KEY] for row in rows_of(path)[1:]] for path in (ann, bob)]
    assert keys[0] != keys[1] and sorted(keys[0]) == sorted(keys[1]) and len(set(keys[0])) == 24
    ours = {item.replies[SYSTEMS[0]] for item in study.design.items}
    assert {row[REPLY] in ours for row in rows_of(ann)[1::2]} == {True, False}
    (check,) = openpyxl.load_workbook(ann)["Ratings"].data_validations.dataValidation
    assert (check.formula1, str(check.sqref)) == ('"1,2,3,4,5"', "D2:F25")
    assert check.showErrorMessage


MACRO = """
Function Setting(name, value)
  Dim made As New com.sun.star.beans.PropertyValue
  made.Name = name : made.Value = value : Setting = made
End Function

Sub Rate
  book = StarDesktop.loadComponentFromURL("{sheet}", "_blank", 0, Array(Setting("Hidden", True)))
  sheet = book.Sheets.getByName("Ratings")
  book.CurrentController.setActiveSheet(sheet)
  For row = 1 To 24
    For aspect = 0 To 2
      reply = sheet.getCellByPosition(2, row).String
      sheet.getCellByPosition(3 + aspect, row).Value = (Len(reply) + aspect) Mod 5 + 1
    Next
  Next
  Dim byReply(0) As New com.sun.star.table.TableSortField
  byReply(0).Field = 2 : byReply(0).IsAscending = True
  cells = sheet.getCellRangeByName("A1:H25")
  cells.sort(Array(Setting("SortFields", byReply()), Setting("ContainsHeader", True)))
  book.storeToURL("{out}/a.xlsx", Array(Setting("FilterName", "Calc MS Excel 2007 XML")))
  cells.sort(Array(Setting("SortFields", byReply()), Setting("ContainsHeader", False)))
  book.storeToURL("{out}/b.xlsx", Array(Setting("FilterName", "Calc MS Excel 2007 XML")))
  book.storeToURL("{out}/b.ods", Array(Setting("FilterName", "calc8")))
  book.storeToURL("{out}/b.xls", Array(Setting("FilterName", "MS Excel 97")))
  book.storeToURL("{out}/b.csv", Array(Setting("FilterName", "Text - txt - csv (StarCalc)"), _
    Setting("FilterOptions", "59,34,76")))
  book.close(True)
End Sub
"""


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_sheet_that_libreoffice_has_sorted_and_saved(study, tmp_path):
    profile, out = tmp_path / "profile", tmp_path / "saved"
    office = ["soffice", f"-env:UserInstallation={profile.as_uri()}", "--headless"]
    subprocess.run([*office, "--terminate_after_init"], check=True, timeout=200)
    macro = MACRO.format(sheet=(tmp_path / "sheets/ann.xlsx").as_uri(), out=out.as_uri())
    (profile / "user/basic/Standard/Module1.xba").write_text(
        '<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Module1" '
        f'script:language="StarBasic">{escape(macro)}</script:module>'
    )
    subprocess.run([*office, "macro:///Standard.Module1.Rate"], check=True, timeout=200)
    header, *rows = rows_of(out / "a.xlsx")
    assert [row[0] for row in rows] != list(range(1, 25))
    assert set(AWKWARD) <= {row[REPLY] for row in rows}
    saved = openpyxl.load_workbook(out / "a.xlsx")["Ratings"]
    assert {cell.data_type for cell in saved["C"]} == {"s"}
    assert rows_of(out / "b.xlsx")[0] != header
    store_sheets(study, [read_sheet(study, out / "a.xlsx")])
    assert stored_scores(study) == right_scores(study)
    for name in ("b.xlsx", "b.ods", "b.xls", "b.csv"):
        (line,) = store_sheets(study, [read_sheet(study, out / name)])
        assert "0 new answers, 72 stored before, 0 blank" in line


@pytest.mark.parametrize("seed", range(6))
def test_any_order_of_rows_and_columns_gives_the_same_scores(study, seed):
    draw, rows = random.Random(seed), filled_rows(study)
    order = draw.sample(range(8), 8)
    draw.shuffle(rows)
    encoding = ("utf-8-sig", "cp1252", "utf-16")[seed % 3]
    imported(study, [[row[i] for i in order] for row in rows], False, ",;\t"[seed // 2], encoding)
    assert stored_scores(study) == right_scores(study)


def test_a_title_above_the_header_is_passed_over(study):
    imported(study, [["Ann's ratings"], [], *filled_rows(study)])
    assert stored_scores(study) == right_scores(study)


def test_a_sheet_is_imported_again_as_it_fills(study):
    rows = filled_rows(study)
    begun = [[*row[:4], "", "", *row[6:]] for row in rows[1:11]]
    assert "10 new answers, 0 stored before, 20 blank" in imported(study, [rows[0], *begun])[0]
    assert "62 new answers, 10 stored before, 0 blank" in imported(study, rows)[0]
    imported(study, [rows[0], *begun])
    assert stored_scores(study) == right_scores(study)


def test_a_changed_answer_needs_replace(study):
    rows = filled_rows(study)
    imported(study, rows[:20])
    before = stored_scores(study)
    rows[19][3] = rows[19][3] % 5 + 1
    with pytest.raises(EmpathyError, match=r"ann's answer for empathy was stored as .*--replace"):
        imported(study, [rows[0], *reversed(rows[1:])])
    assert stored_scores(study) == before
    assert "1 replaced" in imported(study, rows, replace=True)[0]
    assert len(set(stored_scores(study)) - set(right_scores(study))) == 1


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        (3, "6", "empathy: '6' is not a whole number from 1 to 5"),
        (4, "3.5", "relevance: '3.5' is not a whole number"),
        (5, "4?", "is not a whole number"),
        (REPLY, "another reply", "the reply is not the one of its row key"),
        (KEY, "k1-000000000000", "is not a row of"),
        (KEY, "", "has no row key"),
        (RATER, "", "names no rater"),
        (RATER, "Ann", "'Ann' is also spelt 'ann'"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_stored(study, column, cell, cause):
    rows = filled_rows(study)
    next(row for row in rows[2:] if row[REPLY] not in AWKWARD)[column] = cell
    with pytest.raises(EmpathyError, match=rf"back.csv, line \d+.*{cause}"):
        imported(study, rows)
    assert not stored_scores(study)


def test_texts_and_scores_that_were_sorted_without_their_keys_are_refused(study):
    header, *rows = filled_rows(study)
    mixed = [left[:6] + right[6:] for left, right in zip(rows[::-1], rows, strict=True)]
    with pytest.raises(EmpathyError, match="sorted without the others"):
        imported(study, [header, *mixed])


def test_an_emptied_cell_withdraws_its_answer_only_with_replace(study):
    rows = filled_rows(study)
    imported(study, rows)
    rows[1][SCORES], rows[2][3] = [""] * 3, ""
    assert "4 of the blank cells have a stored answer" in imported(study, rows)[1]
    assert len(stored_scores(study)) == 72
    assert "4 withdrawn" in imported(study, rows, replace=True)[0]
    assert len(stored_scores(study)) == 68


def test_one_person_does_not_pass_for_several(study):
    header, *rows = filled_rows(study)
    imported(study, [header, *rows])
    dragged = [[*row[:RATER], f"dee{n}", row[KEY]] for n, row in enumerate(rows, start=1)]
    with pytest.raises(EmpathyError, match="dee1, dee2 and 22 more raters have one row each"):
        imported(study, [header, *dragged])
    copied = [[*row[:RATER], "dee", row[KEY]] for row in rows]
    assert "ann and dee agree in all of 24 rows" in imported(study, [header, *copied])[-1]


def test_two_versions_of_one_sheet_are_refused(study):
    rows = filled_rows(study)
    other = [*rows[1][:3], rows[1][3] % 5 + 1, *rows[1][4:]]
    with pytest.raises(EmpathyError, match="ann has another answer for empathy"):
        imported(study, [*rows, other], replace=True)


def test_comparisons_go_to_the_system_on_that_side(tmp_path):
    with make_study(tmp_path / "study", "pairwise") as study:
        export_sheets(study, tmp_path / "sheets", ["ann"])
        header, *rows = rows_of(tmp_path / "sheets/ann.xlsx")
        ours = {item.replies[SYSTEMS[0]] for item in study.design.items}
        for row in rows:
            row[4:7] = ["A", "b", "Same"] if row[2] in ours else ["B", "a", "same"]
        imported(study, [header, *rows])
        answers = [p.in_name_order() for p in results.rating_set(study).preferences]
    assert {row[2] in ours for row in rows} == {True, False}
    outcomes = Counter((p.aspect, p.outcome) for p in answers)
    assert outcomes == {("coherence", 1): 12, ("empathy", -1): 12, ("informativeness", 0): 12}


def test_divided_work_is_even_and_keeps_an_item_together(tmp_path):
    with make_study(tmp_path / "study", raters_per_item=2) as study:
        export_sheets(study, tmp_path / "sheets", ["a", "b", "c"], divide=True)
    sheets = [rows_of(tmp_path / f"sheets/{name}.xlsx")[1:] for name in "abc"]
    assert [len(rows) for rows in sheets] == [16, 16, 16]
    assert set(Counter(row[KEY] for rows in sheets for row in rows).values()) == {2}
    assert all(set(Counter(row[1] for row in rows).values()) == {2} for rows in sheets)


@pytest.mark.parametrize(
    ("raters", "cause"),
    [
        (["cy", "ann"], "may hold ratings"),
        (["../x"], "starts with a letter"),
        (["cy", "Cy"], "twice"),
    ],
)
def test_an_export_that_would_lose_or_confuse_ratings_writes_nothing(
    study, tmp_path, raters, cause
):
    with pytest.raises(EmpathyError, match=cause):
        export_sheets(study, tmp_path / "sheets", raters)
    assert sorted(path.name for path in (tmp_path / "sheets").iterdir()) == ["ann.xlsx", "bob.xlsx"]


def test_the_commands(study, tmp_path, capsys):
    folder, back = str(study.folder), tmp_path / "back"
    main(
        [
            "study",
            "export",
            folder,
            "--format",
            "sheets",
            "--raters",
            "cy",
            "dee",
            "--out",
            str(back),
        ]
    )
    for name in ("cy", "dee"):
        workbook = openpyxl.load_workbook(back / f"{name}.xlsx")
        for row in workbook["Ratings"].iter_rows(min_row=2):
            for aspect, cell in enumerate(row[SCORES]):
                cell.value = score_of(row[REPLY].value, aspect)
        workbook["Ratings"]["J3"] = "unsure of this one"
        workbook.save(back / f"{name}.xlsx")
    (back / "~$cy.xlsx").write_text("Excel's lock")
    importing = ["study", "import", folder, "--format", "sheets", "--input"]
    main([*importing, str(back)])
    assert "24 rows by dee; 72 new answers" in (printed := capsys.readouterr().out)
    assert "not read: column_10" in printed
    main([*importing, str(back / "cy.xlsx")])
    assert "72 stored before" in capsys.readouterr().out
    assert stored_scores(study) == sorted(right_scores(study) * 2)
