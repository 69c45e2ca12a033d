import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

from parlai_empathy.metrics.ranking import gold_rank, precision_at_cutoffs


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30))
def test_rank_is_scipys_most_pessimistic(scores):
    order = sorted(range(len(scores)), key=lambda index: -scores[index])
    rank = gold_rank([str(index) for index in order], "0", [scores[index] for index in order])
    assert rank == rankdata([-score for score in scores], method="max")[0]


def test_nan_scores_do_not_help_gold():
    assert gold_rank(["gold", "a", "b"], "gold", [float("nan")] * 3) == 3


def test_a_copy_of_gold_is_no_rival():
    assert gold_rank(["gold", "gold", "a"], "gold", [1, 1, 0]) == 1


def test_without_scores_the_order_decides():
    assert gold_rank(["a", "gold", "b"], "gold") == 2


@pytest.mark.parametrize(
    ("rank", "hits"),
    [
        (1, [1, 1, 1]),
        (2, [0, 1, 1]),
        (3, [0, 1, 1]),
        (4, [0, 0, 1]),
        (10, [0, 0, 1]),
        (11, [0] * 3),
    ],
)
def test_cutoffs(rank, hits):
    assert precision_at_cutoffs(rank) == dict(
        zip(["p@1,100", "p@3,100", "p@10,100"], hits, strict=True)
    )
