"""The helpers that word messages."""

import pytest

from parlai_empathy.errors import counted, listed


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0, "row"), "0 rows"),
        ((1, "row"), "1 row"),
        ((1200, "row"), "1,200 rows"),
        ((1, "reply is", "replies are"), "1 reply is"),
        ((2, "reply is", "replies are"), "2 replies are"),
    ],
)
def test_words_agree_with_their_count(arguments, text):
    assert counted(*arguments) == text


def test_the_last_of_several_words_follows_the_conjunction():
    assert [listed("abc"[:size]) for size in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert listed(["a", "b"], "or") == "a or b"
