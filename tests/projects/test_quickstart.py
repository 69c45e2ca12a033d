import runpy

import pytest

from parlai_empathy.models.retrieval.model import Retriever

pytestmark = pytest.mark.slow


@pytest.fixture
def quickstart(request, tmp_path, monkeypatch, capsys):
    def run(encoder):
        monkeypatch.setattr(Retriever.Settings, "encoder", encoder)
        monkeypatch.setattr("parlai_empathy.corpora.files.download.FIRST_PAUSE_SECONDS", 0)
        monkeypatch.setattr("sys.argv", ["quickstart", "--runs", str(tmp_path / "runs")])
        script = request.config.rootpath / "projects/empathetic_dialogues/quickstart.py"
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_without_ed_or_an_encoder_it_says_so_and_runs_the_rest(quickstart, tmp_path):
    shown = quickstart("nobody/nothing")
    assert "EmpatheticDialogues is not available" in shown and "EMPATHY_DATA=DIR" in shown
    assert "The pretrained row is left out" in shown
    assert "random (sample)" in shown and "lexical (sample)" in shown
    assert "Validating" in shown and "fitted on model-written, model-labelled examples" in shown
    assert "Self-disclosing" in (tmp_path / "runs" / "sample-report.html").read_text()


def test_with_ed_it_has_three_rows(quickstart, tiny_encoder, sample_folder, tmp_path, monkeypatch):
    (tmp_path / "empatheticdialogues").symlink_to(sample_folder)
    monkeypatch.setenv("EMPATHY_DATA", str(tmp_path))
    table = quickstart(tiny_encoder).split("EmpatheticDialogues, test: 111 turns")[1].splitlines()
    assert [line.split()[0] for line in table[2:5]] == ["random", "lexical", "pretrained"]
