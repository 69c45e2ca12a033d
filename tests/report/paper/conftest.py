import shlex
import shutil

import pytest

from parlai_empathy.cli.program import main


@pytest.fixture
def empathy(saved, tmp_path, monkeypatch, capsys):
    """Run the command in a copy of the module's `saved` folder, and give what it printed."""
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        code = main(shlex.split(line))
        out, err = capsys.readouterr()
        assert code == status, err
        return out + err

    return run
