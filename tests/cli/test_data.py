"""`empathy data`, and where each command line finds the other's downloads."""

import sys
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import pytest

from parlai_empathy.cli import main
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files.location import DataLocation


@pytest.fixture
def default_folders(tmp_path, monkeypatch):
    """The download folders of `empathy` and of a ParlAI that is installed in `tmp_path`."""
    spec = ModuleSpec("parlai", None, origin=str(tmp_path / "parlai" / "__init__.py"))
    monkeypatch.setitem(sys.modules, "parlai", SimpleNamespace(__spec__=spec))
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("PARLAI_DATAPATH")
    folders = SimpleNamespace(empathy=tmp_path / "cache" / "data", parlai=tmp_path / "data")
    folders.empathy.mkdir(parents=True)
    folders.parlai.mkdir()
    return folders


def test_empathy_finds_what_parlai_downloaded(default_folders, sample_folder, capsys):
    (default_folders.parlai / "empatheticdialogues").symlink_to(sample_folder)
    assert main(["data", "--corpus", "ed"]) == 0
    assert str(default_folders.parlai) in capsys.readouterr().out


def test_parlai_finds_what_empathy_downloaded(default_folders, sample_folder):
    (default_folders.empathy / "empatheticdialogues").symlink_to(sample_folder)
    [path] = catalog.CORPORA["ed"].files("test", DataLocation.of(None, default_folders.parlai))
    assert path.is_relative_to(default_folders.empathy)


def test_a_named_download_folder_is_the_only_one(default_folders, sample_folder, tmp_path, capsys):
    (default_folders.parlai / "empatheticdialogues").symlink_to(sample_folder)
    assert main(["data", "--corpus", "ed", "-dp", str(tmp_path / "elsewhere")]) == 1
    assert "empatheticdialogues: not found" in capsys.readouterr().err


def test_parlais_default_folder_is_the_one_looked_in(monkeypatch):
    from parlai.core.params import ParlaiParser

    monkeypatch.delenv("PARLAI_DATAPATH")
    looked_in = [str(folder) for folder in DataLocation.of().download_folders()]
    assert ParlaiParser(False, False).parse_args([])["datapath"] in looked_in
