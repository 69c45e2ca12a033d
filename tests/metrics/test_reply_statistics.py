"""Our own counting, which is there for speed, against the libraries that define the metrics."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics.bleu import BLEU

from parlai_empathy.metrics.replies import reply_stats, token_stats

PIECES = [*"ab1 .,-'\n\t\xa0/", " ", " ", "a ", "b ", "&amp;", "&quot;", "<skipped>", "2.5", "-\n"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
WORDS = st.lists(st.sampled_from(["i", "am", "so", "sorry", "42"]), min_size=1, max_size=80)


@settings(max_examples=400)
@given(TEXTS, st.lists(TEXTS, min_size=1, max_size=3))
def test_counts_and_sentence_bleu_are_sacrebleus(reply, references):
    bleu = BLEU(effective_order=True)
    ours, theirs = reply_stats(reply, references), bleu.sentence_score(reply, references)
    assert ours.tokens == tuple(bleu.tokenizer(reply.rstrip()).split())
    assert (list(ours.matches), list(ours.totals)) == (theirs.counts, theirs.totals)
    assert (ours.reference_length, ours.sentence_bleu) == (theirs.ref_len, theirs.score)


@settings(max_examples=200)
@given(WORDS.map(" ".join), WORDS.map(" ".join))
def test_rouge_l_is_rouge_scores(reply, reference):
    theirs = RougeScorer(["rougeL"]).score(reference, reply)["rougeL"].fmeasure
    assert reply_stats(reply, [reference]).rouge_l == pytest.approx(100 * theirs, abs=1e-12)


SHORT_TEXTS = st.lists(st.sampled_from(["I", "i'm", "so", "sorry", "!", "42"]), max_size=8)


@given(SHORT_TEXTS, st.lists(SHORT_TEXTS.map(lambda words: ["so", *words]), min_size=1, max_size=3))
def test_rouge_1_and_2_are_rouge_scores_on_its_words_and_on_a_protocols_tokens(reply, references):
    text, texts = " ".join(reply), list(map(" ".join, references))
    for ours, tokenizer in (
        (reply_stats(text, texts), None),
        (token_stats(reply, references), SimpleNamespace(tokenize=str.split)),
    ):
        theirs = RougeScorer(["rouge1", "rouge2"], tokenizer=tokenizer).score_multi(texts, text)
        assert ours.rouge_n == pytest.approx([100 * s.fmeasure for s in theirs.values()], abs=1e-12)
