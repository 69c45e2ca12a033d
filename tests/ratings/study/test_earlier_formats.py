"""Studies that the release stored open, serve and analyse. tests/released pins their figures."""

import gzip
import html
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study import csv_tables, raters, results, standing
from parlai_empathy.ratings.study.store import CURRENT_FORMAT, FILE_NAME, Study
from parlai_empathy.ratings.study.web.routes import make_app

RELEASE = Path(__file__).parents[2] / "fixtures/release_a31b2ac/stored"
KINDS = ("likert", "pairwise", "chat", "collection")


@pytest.fixture(params=[*KINDS, "format_1"])
def folder(request, tmp_path):
    if request.param in KINDS:
        content = gzip.decompress((RELEASE / request.param / f"{FILE_NAME}.gz").read_bytes())
    else:
        content = (Path(__file__).parent / "fixtures/format_1" / FILE_NAME).read_bytes()
    (tmp_path / FILE_NAME).write_bytes(content)
    return tmp_path


def contents(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        return set(database.iterdump())


def reading(study):
    tables = [table(study) for table in csv_tables.TABLES.values()]
    return results.rating_set(study), tables, standing.places_needed(study)


@pytest.mark.parametrize("is_archive", [False, True])
def test_reading_changes_nothing_and_needs_no_leave_to_write(folder, is_archive, monkeypatch):
    before = (folder / FILE_NAME).read_bytes()
    # Root may write anywhere, so permissions would not make the archive.
    monkeypatch.setattr("os.access", lambda path, mode: not is_archive)
    with Study(folder) as study:
        ratings, _, needed = reading(study)
        assert (ratings.ratings or ratings.preferences) and needed == 0
        if is_archive:
            with pytest.raises(EmpathyError, match="readonly"), study.transaction():
                pass
            assert results.rating_set(study) == ratings
    assert (folder / FILE_NAME).read_bytes() == before


def test_serving_migrates_and_keeps_every_row_figure_and_code(folder):
    stored = contents(folder)
    with Study(folder) as study, Study(folder) as reader:
        before = reading(reader)
        client = TestClient(make_app(study))
        assert list(stored - contents(folder)) == ["INSERT INTO \"meta\" VALUES('format','1');"]
        assert study.row("SELECT value FROM meta WHERE key = 'format'")[0] == CURRENT_FORMAT
        assert reading(study) == reading(reader) == before
        for rater in study.rows("SELECT * FROM raters WHERE finished"):
            assert f">{rater['code']}<" in client.get(f"/rate/{rater['token']}").text
        with study.transaction():
            raters.note_wait(study, 1, 60)
        assert standing.standings(reader)[0].minutes_waited == 1


@pytest.mark.parametrize("folder", ["likert"], indirect=True)
def test_a_rater_goes_on_with_the_item_that_the_release_gave_them(folder):
    with Study(folder) as study:
        ratings = len(results.rating_set(study).ratings)
        last = study.row("SELECT * FROM assignments WHERE task NOT NULL ORDER BY id DESC")
        study.execute("UPDATE raters SET finished = 0 WHERE id = ?", last["rater"])
        statement = "UPDATE assignments SET state = 'open', answers = NULL WHERE id = ?"
        study.execute(statement, last["id"])
        rater = study.row("SELECT * FROM raters WHERE id = ?", last["rater"])
        client, path = TestClient(make_app(study)), f"/rate/{rater['token']}"
        page = html.unescape(client.get(path).text)
        assert re.search(r'name="item" value="(\w+)"', page)[1] == last["token"]
        assert rater["code"] in client.post(path, data={"item": last["token"], "q_warmth": 3}).text
        assert len(results.rating_set(study).ratings) == ratings


def test_a_later_format_is_refused(make_study):
    study = make_study()
    study.execute("UPDATE meta SET value = '1.3' WHERE key = 'format'")
    with pytest.raises(EmpathyError, match="format 1.3 is unknown"):
        Study(study.folder)
