import random
import subprocess
import sys

import pytest
from xopen import xopen

from parlai_empathy.corpora.files import textfiles
from parlai_empathy.corpora.files.textfiles import read_json_lines, read_lines
from parlai_empathy.errors import EmpathyError

LINES = ["caf\u00e9 \u2019twas", "", "last"]
SUFFIXES = [".gz", ".bz2", ".xz", ".zst"]


def write_parts(path, *parts):
    for part in parts:
        with xopen(path, "ab", format=path.suffix[1:].lower(), threads=0) as file:
            file.write(part)
    return path.read_bytes()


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


@pytest.mark.parametrize("text", ["café", "£5", "ok", "¡¿Él?!", "1,“ok”", "BZh91AY"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-be"]
)
def test_a_short_file_is_not_taken_for_another_encoding(tmp_path, text, encoding):
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert lines_of(tmp_path / "a.txt") == [text]


def test_a_mac_file_is_never_misread_in_silence(tmp_path, caplog):
    (path := tmp_path / "a.txt").write_bytes("ok\rcafé\r".encode("mac_roman"))
    lines_of(path)
    assert "line 2: not UTF-8; read as cp1252, which gives 'Ž'" in caplog.text
    path.write_bytes("ok\rtrès\r".encode("mac_roman"))
    with pytest.raises(EmpathyError, match="a.txt, line 2: unknown encoding"):
        lines_of(path)


def test_a_plain_file_needs_no_library_for_downloads_or_unpacking():
    code = (
        "import sys; from parlai_empathy.corpora import catalog; catalog.load('sample', 'test');"
        "print(sorted({'pooch', 'requests', 'xopen'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".GZ"])
def test_compressed_files_may_have_several_parts(tmp_path, suffix):
    write_parts(path := tmp_path / f"a{suffix}", b"one\n", b"two\n")
    assert lines_of(path) == ["one", "two"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_off_compressed_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    packed = write_parts(path, "".join(f"line {n}\n" for n in range(50_000)).encode())
    path.write_bytes(packed[: len(packed) * 9 // 10])
    with pytest.raises(EmpathyError, match="cut off"):
        lines_of(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_damaged_later_part_is_not_taken_for_the_end(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    start = len(write_parts(path, b"one\n"))
    packed = write_parts(path, random.Random(0).randbytes(300_000).hex().encode())
    path.write_bytes(packed[:start] + b"oops" + packed[start + 4 :])
    with pytest.raises(EmpathyError, match="after line [01]: cut off or damaged"):
        lines_of(path)


def test_a_zstd_file_may_have_the_window_of_pushshifts_dumps(tmp_path):
    # A frame that declares a window of 2 GiB, and then one block that is stored as it is.
    (tmp_path / "a.zst").write_bytes(bytes.fromhex("28b52ffd 00 a8 210000") + b"one\n")
    assert lines_of(tmp_path / "a.zst") == ["one"]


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
