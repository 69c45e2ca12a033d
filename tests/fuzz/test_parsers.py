"""The seeded half of fuzzing: damaged files get a result or an EmpathyError, never a crash."""

import json
import random

import parsers
import pytest

from parlai_empathy.errors import EmpathyError

_PIECES = (b"", b'"', b",", b"\n", b"\t", b"[", b"{", b"0", b"\0", b"\xff", b"\x92", b"/", b"..")
_VALUES = (None, True, -1, 1e999, "", "\ud83d", "a\0", [], [[]], [1], {}, {"a": {}})


def damaged_bytes(content, draw):
    start = draw.randrange(len(content))
    end = start + draw.choice((0, 1, 5, len(content)))
    return content[:start] + draw.choice(_PIECES) + content[end:]


def with_one_value_changed(content):
    yield from _VALUES
    if isinstance(content, dict):
        for key, value in content.items():
            yield {name: other for name, other in content.items() if name != key}
            yield from (content | {key: changed} for changed in with_one_value_changed(value))
    elif isinstance(content, list):
        for index, value in enumerate(content):
            for changed in with_one_value_changed(value):
                yield [*content[:index], changed, *content[index + 1 :]]


@pytest.mark.parametrize("name", parsers.PARSERS)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    seed, draw = parsers.seed(name), random.Random(name)
    assert parsers.parse(name, seed, tmp_path)
    files = [damaged_bytes(seed, draw) for _ in range(100)]
    if isinstance(content := parsers.PARSERS[name][1], dict | list):
        files += [json.dumps(changed).encode() for changed in with_one_value_changed(content)]
    crashes = {}
    for file in files:
        try:
            parsers.parse(name, file, tmp_path)
        except EmpathyError:
            continue
        except Exception as error:
            crashes.setdefault(repr(error), file)
    assert crashes == {}
