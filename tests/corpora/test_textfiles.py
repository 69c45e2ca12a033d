import bz2
import gzip
import lzma

import pytest
import zstandard

from parlai_empathy.corpora import textfiles
from parlai_empathy.corpora.textfiles import read_json_lines, read_lines
from parlai_empathy.errors import EmpathyError

LINES = ["caf\u00e9 \u2019twas", "", "last"]
CODECS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstandard}


def lines_of(path):
    return [line for _, line in read_lines(path)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_encodings_and_line_endings(tmp_path, encoding, ending):
    (tmp_path / "a.txt").write_bytes(ending.join(LINES).encode(encoding))
    assert lines_of(tmp_path / "a.txt") == LINES


def test_only_newlines_end_a_line(tmp_path):
    (tmp_path / "a.txt").write_text("a\u2028b\x0cc\x85d\n", encoding="utf-8")
    assert lines_of(tmp_path / "a.txt") == ["a\u2028b\x0cc\x85d"]


@pytest.mark.parametrize("suffix", CODECS)
def test_compressed_files_may_have_several_parts(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(CODECS[suffix].compress(b"one\n") + CODECS[suffix].compress(b"two\n"))
    assert lines_of(path) == ["one", "two"]


@pytest.mark.parametrize("suffix", CODECS)
def test_a_cut_off_compressed_file_is_refused(tmp_path, suffix):
    packed = CODECS[suffix].compress("".join(f"line {n}\n" for n in range(50_000)).encode())
    path = tmp_path / f"a{suffix}"
    path.write_bytes(packed[: len(packed) * 9 // 10])
    with pytest.raises(EmpathyError, match="cut off"):
        lines_of(path)


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(textfiles, "MAX_LINE_CHARACTERS", 10)
    (tmp_path / "a.txt").write_text("short\n" + "x" * 11)
    with pytest.raises(EmpathyError, match="line 2: longer than 10"):
        lines_of(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("line", "cause"),
    [('{"a": ', "not valid JSON"), ("[1]", "one JSON object"), ("[" * 100_000, "")],
    ids=["cut", "array", "deep"],
)
def test_bad_json_names_its_line(tmp_path, line, cause):
    (tmp_path / "a.jsonl").write_text(f"{{}}\n\n{line}\n")
    with pytest.raises(EmpathyError, match=f"a.jsonl, line 3: .*{cause}"):
        list(read_json_lines(tmp_path / "a.jsonl"))
