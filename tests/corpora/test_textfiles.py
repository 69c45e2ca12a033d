import bz2
import gzip
import lzma

import pytest
import zstandard

from parlai_empathy.corpora.files import textfiles
from parlai_empathy.corpora.files.textfiles import read_json_lines, read_lines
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


@pytest.mark.parametrize("text", ["It\u2019s fine", "我很抱歉", "Очень жаль"])
@pytest.mark.parametrize("byte", [b"\xff", b"\x81", b"\xe2\x80"])
def test_a_bad_byte_in_a_utf8_line_is_refused_by_line(tmp_path, text, byte):
    (tmp_path / "a.txt").write_bytes(b"ok\n" + text.encode() + byte)
    with pytest.raises(EmpathyError, match="line 2: only partly UTF-8"):
        lines_of(tmp_path / "a.txt")


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_a_cp1252_line_leaves_the_utf8_lines_around_it_alone(tmp_path, caplog, start):
    (tmp_path / "a.txt").write_bytes(start + b"It\x92s\n" + "caf\u00e9\n".encode())
    assert lines_of(tmp_path / "a.txt") == ["It\u2019s", "caf\u00e9"]
    assert "line 1: not UTF-8" in caplog.text


@pytest.mark.parametrize("text", ["“Wow…” — £5", "hyvää päivää", "Não, a ação é má", "¡¿Él?!"])
def test_cp1252_is_read_with_a_warning(tmp_path, caplog, text):
    (tmp_path / "a.txt").write_bytes(text.encode("cp1252"))
    assert lines_of(tmp_path / "a.txt") == [text]
    assert "line 1: not UTF-8; read as cp1252, which gives" in caplog.text


def test_the_warning_shows_what_another_legacy_encoding_became(tmp_path, caplog):
    (tmp_path / "a.txt").write_bytes("ok\nжаль\n".encode("cp1251"))
    lines_of(tmp_path / "a.txt")
    assert "line 2: not UTF-8; read as cp1252, which gives 'æàëü'" in caplog.text


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('\n{\n "a": [\n1]\n}\n', [2]),
        ('{"a":\n[1]}', [1]),
        ('{\n"a": [1]}\n\n{\n"a": [1]}', [1, 4]),
    ],
)
def test_an_object_may_take_several_lines(tmp_path, text, lines):
    (tmp_path / "a.json").write_text(text)
    assert list(read_json_lines(tmp_path / "a.json")) == [(line, {"a": [1]}) for line in lines]


@pytest.mark.parametrize("text", ['["a",\n"b"]', "[\n[{}]\n]", "[{}]\n[{}]", '"a"'])
def test_valid_json_of_another_shape_is_not_called_invalid(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(EmpathyError, match="expected one JSON object"):
        list(read_json_lines(tmp_path / "a.json"))


def test_a_fault_in_a_spread_object_names_its_line(tmp_path):
    (tmp_path / "a.json").write_text('{\n"a": 1\n}\n{\n"a": oops\n}')
    with pytest.raises(EmpathyError, match="line 5: not valid JSON"):
        list(read_json_lines(tmp_path / "a.json"))
