"""No action of `parlai empathy_study` overwrites an input, or loses what it has worked out."""

import json
import sys

import pytest

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.analysis import tables as analysis
from parlai_empathy.scripts.study import EmpathyStudy

RATINGS = "item,system,rater,empathy\nc1,x,r1,4\nc1,x,r2,5\nc2,x,r1,2\nc2,x,r2,3\n"


def command(*args):
    EmpathyStudy.main(*map(str, args))


@pytest.fixture
def table(tmp_path):
    (tmp_path / "ratings.csv").write_text(RATINGS)
    return tmp_path / "ratings.csv"


@pytest.mark.parametrize("alias", ["itself", "roundabout", "symlink_to", "hardlink_to"])
def test_analyze_never_overwrites_the_ratings(table, tmp_path, alias):
    (tmp_path / "folder").mkdir()
    target = {"itself": table, "roundabout": tmp_path / "folder/../ratings.csv"}.get(alias)
    if not target:
        getattr(target := tmp_path / "run.json", alias)(table)
    with pytest.raises(EmpathyError, match="is read by this command"):
        command("analyze", table, "-rf", target)
    assert table.read_text() == RATINGS


def test_analyze_never_overwrites_a_rubric_a_study_or_a_public_set(table, tmp_path, make_study):
    (rubric := tmp_path / "rubric.json").write_text("{}")
    study = make_study()
    database = study.folder / "study.sqlite"
    for arguments, target in (
        ([table, "--rubric", rubric], rubric),
        ([study.folder], database),
        ([table], database),
        ([tmp_path], table),
    ):
        before = target.read_bytes()
        with pytest.raises(EmpathyError, match="write to another file"):
            command("analyze", *arguments, "-rf", target)
        assert target.read_bytes() == before


def test_outputs_are_checked_before_inputs_are_read(table, tmp_path):
    with pytest.raises(EmpathyError, match="cannot write"):
        command("analyze", tmp_path / "missing.csv", "-rf", table / "run.json")
    with pytest.raises(EmpathyError, match="cannot write"):
        command("create", table / "study", "--runs", tmp_path / "missing.json")


def test_create_never_overwrites_a_rubric(tmp_path):
    (rubric := tmp_path / "study.sqlite-wal").write_text("{}")
    with pytest.raises(EmpathyError, match="is read by this command"):
        command("create", tmp_path, "--kind", "collection", "--rubric", rubric)
    assert rubric.read_text() == "{}"


@pytest.mark.parametrize(
    ("kind", "settings", "file_format", "last_file"),
    [
        ("likert", {}, "csv", "raters.csv"),
        ("likert", {}, "mturk", "batch.csv"),
        ("likert", {}, "turn_annotations_static", "conf/fluency.yaml"),
        ("pairwise", {}, "acute_eval", "conf/empathy.yaml"),
        ("chat", {"chats": 1}, "model_chat", "conf/chat.yaml"),
        ("collection", {}, "ed", "test.csv"),
    ],
)
def test_an_export_checks_all_its_files_first(
    make_study, tmp_path, kind, settings, file_format, last_file
):
    study, link = make_study(kind, **settings), tmp_path / "out" / last_file
    link.parent.mkdir(parents=True)
    link.symlink_to(study.folder / "study.sqlite")
    with pytest.raises(EmpathyError, match="is read by this command"):
        command("export", study.folder, "--format", file_format, "--out", tmp_path / "out")
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [link]


def test_the_run_is_saved_before_it_is_printed(table, tmp_path, monkeypatch):
    saved_when_printed = []

    class Terminal:
        def write(self, text):
            if "Mean ratings" in text:
                saved_when_printed.append(load_run(tmp_path / "run.json").report)

        def flush(self):
            pass

    monkeypatch.setattr(sys, "stdout", Terminal())
    command("analyze", table, "-rf", tmp_path / "run.json")
    assert saved_when_printed == [{"x/empathy": 3.5}]


def test_the_tables_are_printed_when_saving_fails(table, tmp_path, monkeypatch, capsys):
    def fail(*_, **__):
        raise EmpathyError("the disk is full")

    monkeypatch.setattr(analysis, "save_run", fail)
    with pytest.raises(EmpathyError, match="the disk is full"):
        command("analyze", table, "-rf", tmp_path / "run.json")
    assert "Mean ratings" in capsys.readouterr().out


@pytest.mark.parametrize("scale", ["--scale -50 50", "--rubric RUBRIC"])
def test_analyze_takes_a_scale_and_the_names_of_columns(tmp_path, scale):
    (table := tmp_path / "ratings.csv").write_text("Chat,Bot,Q 1\nc1,x,-40\nc2,x,15\n")
    (rubric := tmp_path / "rubric.json").write_text(json.dumps({"scale": [-50, 50]}))
    flags = [rubric if word == "RUBRIC" else word for word in scale.split()]
    columns = ["--columns", "item=Chat", "system=Bot", "warmth=Q 1"]
    command("analyze", table, *flags, *columns, "-rf", tmp_path / "run.json")
    assert load_run(tmp_path / "run.json").report == {"x/warmth": -12.5}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--scale 5 1", "the lowest score, then the highest"),
        ("--columns item=item item=rater", "once for each name"),
    ],
)
def test_bad_flags_of_analyze_are_refused(table, flags, cause):
    with pytest.raises(EmpathyError, match=cause):
        command("analyze", table, *flags.split())
