import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU
from sklearn.metrics import accuracy_score, f1_score

from parlai_empathy.core.intervals import Resampler
from parlai_empathy.metrics.figures import (
    corpus_bleu,
    distinct_figure,
    label_figures,
    reply_figures,
)
from parlai_empathy.metrics.labels import count_answers, label_scores
from parlai_empathy.metrics.replies import summarise, token_stats

tokens = st.lists(st.sampled_from("abc"), max_size=8)
pairs = st.lists(st.tuples(tokens, tokens.filter(bool)), min_size=1, max_size=8)


@given(pairs)
def test_resampled_bleu_is_sacrebleus(examples):
    stats = [token_stats(reply, [reference]) for reply, reference in examples]
    sums = np.array([(*s.matches, *s.totals, s.reference_length) for s in stats]).sum(axis=0)
    replies, references = ([" ".join(x) for x in side] for side in zip(*examples, strict=True))
    for order, ours in enumerate(corpus_bleu(sums[None])[0], start=1):
        bleu = BLEU(tokenize="none", smooth_method="none", max_ngram_order=order)
        assert ours == pytest.approx(bleu.corpus_score(replies, [references]).score, abs=1e-9)


@given(pairs)
def test_every_figure_is_summarises_and_lies_in_its_interval(examples):
    stats = [token_stats(reply, [reference]) for reply, reference in examples]
    resampler = Resampler([str(n // 2) for n in range(len(stats))], resamples=100)
    estimates = {key: f.estimate() for key, f in reply_figures(stats, resampler).items()}
    assert {key: e.value for key, e in estimates.items()} == summarise(stats)
    assert all(e.low is None or e.low <= e.value <= e.high for e in estimates.values())


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcx")), min_size=1))
def test_label_figures_are_scikit_learns(examples):
    gold, said = zip(*examples, strict=True)
    resampler = Resampler([str(n) for n in range(len(gold))], resamples=100)
    ours = label_figures(gold, said, ["a", "b", "c"], resampler)
    assert ours["accuracy"].value == pytest.approx(accuracy_score(gold, said))
    seen = sorted({*gold, *said} - {"x"})
    for average in ("weighted", "micro", "macro"):
        theirs = f1_score(gold, said, labels=seen, average=average, zero_division=0)
        assert ours[f"f1_{average}"].value == pytest.approx(100 * theirs)
    teachers = label_scores(count_answers(gold, said, "abc"), "abc", "a")
    for key, figure in label_figures(gold, said, ["a", "b", "c"], resampler, "a").items():
        assert figure.value == pytest.approx(teachers[key])


def test_what_dist_owes_to_each_conversation():
    figure = distinct_figure([["a", "b"], ["a", "c", "c"]], 1, Resampler(["x", "y"]))
    assert figure.value == 60
    # Each of the 3 words is worth 20, and a conversation's share of the 5 tokens is taken off.
    assert figure.effects == pytest.approx({(0, 1): 20, (0,): 20 - 24, (1,): 20 - 36})
