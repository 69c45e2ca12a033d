import gzip
import json
import tracemalloc

import pandas as pd
import pytest
from xopen import xopen

from parlai_empathy.corpora.files import limits
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.corpora.files.textfiles import MAX_LINE_CHARACTERS, read_json, read_lines
from parlai_empathy.errors import EmpathyError


@pytest.mark.parametrize("name", ["a.csv.gz", "a.csv.zst", "a.parquet"])
def test_a_small_file_cannot_unpack_without_end(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "FREE_BYTES", 1024**2)
    path = tmp_path / name
    if path.suffix == ".parquet":
        pd.DataFrame({"a": ["x"] * 200_000}).to_parquet(path)
    else:
        with xopen(path, "wb", compresslevel=9, threads=0) as file:
            file.write(b"a\n" * 200_000)
    with pytest.raises(EmpathyError, match=f"{name}: unpacks to more than 500 times its size"):
        read_table(path, ["a"])


def test_an_endless_line_is_refused_within_a_cap_on_memory(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"x" * 1024**2) * 2048)
    tracemalloc.start()
    try:
        with pytest.raises(EmpathyError, match="line 1: longer than 16,777,216"):
            list(read_lines(tmp_path / "a.gz"))
        assert tracemalloc.get_traced_memory()[1] < 4 * MAX_LINE_CHARACTERS
    finally:
        tracemalloc.stop()


def test_json_may_nest_100_deep_and_no_more(tmp_path):
    text = '{"a": [' * 50 + "]}" * 50
    (path := tmp_path / "a.json").write_text(text.replace("[]", '["[[["]'))
    assert json.dumps(read_json(path)) == path.read_text()
    path.write_text(f"[{text}]")
    with pytest.raises(EmpathyError, match="line 1: JSON nested more than 100 deep"):
        read_json(path)
