import pytest

from parlai_empathy.cache import cached_file, cached_value
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_text


def read(path):
    text = path.read_text()
    if not text.endswith("."):
        raise EmpathyError(f"{path}: cut off")
    return text


def file_entry(path, make):
    return cached_file(path, read, lambda target: write_text(target, make()))


def value_entry(path, make):
    return cached_value(path, read, make, write_text, "the text")


@pytest.mark.parametrize("entry", [file_entry, value_entry])
def test_an_entry_is_made_when_absent_or_damaged(entry, tmp_path):
    path, make = tmp_path / "new" / "key", iter(["First.", "Second."]).__next__
    assert [entry(path, make), entry(path, make)] == ["First.", "First."]
    path.write_text("Fir")
    assert [entry(path, make), entry(path, make)] == ["Second.", "Second."]


@pytest.mark.parametrize("entry", [file_entry, value_entry])
def test_bad_input_is_not_taken_for_a_bad_cache(entry, tmp_path):
    def make():
        raise EmpathyError("corpus.csv, line 2: cut off")

    with pytest.raises(EmpathyError, match="line 2"):
        entry(tmp_path / "key", make)
    assert not list(tmp_path.iterdir())


def test_without_a_cache_only_a_value_goes_on(tmp_path, caplog):
    (folder := tmp_path / "a file").touch()
    assert [value_entry(folder / key, lambda: "Made.") for key in "ab"] == ["Made.", "Made."]
    assert caplog.text.count("going on with the text in memory") == 1
    with pytest.raises(EmpathyError, match="cannot write"):
        file_entry(folder / "a", lambda: "Made.")
