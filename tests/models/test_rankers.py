import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoModel, AutoTokenizer

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import cache_folder
from parlai_empathy.models.cpu.compiled import CompiledLayers
from parlai_empathy.models.cpu.int8 import quantised
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.encoders.tokens import passes
from parlai_empathy.models.retrieval.biencoder import BiEncoder, Truncation
from parlai_empathy.models.retrieval.dense import POOL_PRECISIONS, DenseRanker
from parlai_empathy.models.retrieval.lexical import LexicalRanker

POOL = ["my dog is old", "the dog ate the cake and the cake was good", "good luck", "oh no"]


@pytest.fixture
def model(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path))
    return BiEncoder(TextEncoder.pretrained(tiny_encoder), Truncation()).eval()


@pytest.fixture
def encoded(monkeypatch):
    """Every text that goes through an encoder."""
    texts, forward = [], TextEncoder.forward
    monkeypatch.setattr(TextEncoder, "forward", lambda s, own: texts.extend(own) or forward(s, own))
    return texts


def test_an_untrained_encoder_is_plain_mean_pooling(model, tiny_encoder):
    contexts = [POOL[:count] * repeats for count in (3, 1, 2) for repeats in (1, 4, 2)] * 4
    tokenizer, bert = (
        AutoTokenizer.from_pretrained(tiny_encoder),
        AutoModel.from_pretrained(tiny_encoder),
    )
    expected = [
        bert(torch.tensor([tokenizer(" ".join(context))["input_ids"]]))[0].mean(dim=1)[0]
        for context in contexts
    ]
    vectors = model.encoder([model.context_tokens(context) for context in contexts])
    torch.testing.assert_close(vectors, torch.stack(expected), atol=1e-5, rtol=0)


def test_a_context_keeps_its_end_and_a_reply_its_start(model):
    encoder = model.encoder
    assert (
        encoder.context_tokens(["my dog", "is old"], 3).ids == model.reply_tokens("dog is old").ids
    )
    assert encoder.context_tokens(["my dog", "is old"], 3).marks == (1, 2, 1, 1, 1)
    assert encoder.reply_tokens("my dog is old", 2) == model.reply_tokens("my dog")


def test_equal_replies_are_not_each_others_negatives(model):
    contexts = [model.context_tokens([text]) for text in ("my dog", "good luck")]
    loss, figures = model.loss(contexts, [model.reply_tokens(t) for t in ("oh no", "Oh no")], 0.05)
    assert loss == 0 and figures["batch_accuracy"].all()


def test_each_distinct_text_is_encoded_once(model, encoded):
    ranker = DenseRanker(model, lambda: POOL)
    [first, _] = ranker.rank([["my dog"], ["my dog"]], [["oh no", "OH NO", "good"], ["good"]], 0)
    ranker.rank([["the cake"]], [["good", "oh no"]], 0)
    assert len(encoded) == len(set(encoded)) == 4
    assert first.scores[0] == first.scores[1] != first.scores[2]


def test_another_draw_of_the_same_candidates_encodes_only_the_new_ones(model, encoded):
    words = ("my", "dog", "is", "old", "good", "cake")
    replies = [" ".join(own) for own in itertools.product(words, repeat=3)]

    def scores(candidates, **options):
        encoded.clear()
        [ranking] = DenseRanker(model, lambda: POOL, **options).rank([["oh no"]], [candidates], 0)
        return ranking.scores

    first, second = scores(replies[:200]), scores(replies[::-1])
    assert len(encoded) == 1 + 16
    assert second[::-1][:200] == first
    assert second == pytest.approx(scores(replies[::-1], is_lasting=False), abs=1e-6)
    model.encoder.turn_marks.data += 0.01
    scores(replies)
    assert len(encoded) == 1 + 216


def test_search_agrees_with_candidate_scores(model):
    [ranking] = DenseRanker(model, lambda: POOL).rank([["my dog"]], [POOL], 9)
    assert ranking.best == sorted(range(4), key=lambda index: -ranking.scores[index])


def test_pool_vectors_are_cached_on_all_that_changes_them(model, encoded):
    def encodings(pool=POOL):
        encoded.clear()
        return len(DenseRanker(model.train(), lambda: pool).pool_vectors) and len(encoded)

    first = DenseRanker(model.train(), lambda: POOL).pool_vectors
    torch.testing.assert_close(first, model.eval()([model.reply_tokens(text) for text in POOL]))
    assert encodings() == 0
    [shard] = cache_folder("vectors").glob("*/*")
    shard.write_bytes(shard.read_bytes()[:-1] + b"\x07")
    assert encodings() == 4
    assert encodings(["new", *POOL[:0:-1]]) == 1
    mixed = DenseRanker(model, lambda: ["new", *POOL[:0:-1]]).pool_vectors
    assert torch.equal(mixed[1:], first[1:].flip(0))
    model.truncation = Truncation(100, 3)
    assert encodings() == 4
    model.encoder.turn_marks.data += 0.01
    assert encodings() == 4


def test_tfidf_equals_scikit_learns():
    vectorizer = TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True).fit(POOL)
    expected = (
        vectorizer.transform(["The dog, a good dog"]) @ vectorizer.transform(POOL).T
    ).toarray()
    [ranking] = LexicalRanker(POOL).rank([["The dog,", "a good dog"]], [POOL], 1)
    assert ranking.scores == pytest.approx(expected[0].tolist())
    assert ranking.best == [expected.argmax()]


def test_bm25_by_hand():
    [ranking] = LexicalRanker(POOL, "bm25").rank([["cake"]], [POOL], 1)
    idf = math.log(1 + (4 - 1 + 0.5) / (1 + 0.5))
    score = idf * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 10 / (18 / 4)))
    assert ranking.scores == pytest.approx([0, score, 0, 0])
    assert ranking.best == [1]


def test_int8_vectors_are_close_and_leave_candidate_scores_alone(model):
    exact, fast = (DenseRanker(model, lambda: POOL, pool_precision=p) for p in POOL_PRECISIONS)
    assert not torch.equal(exact.pool_vectors, fast.pool_vectors)
    torch.testing.assert_close(fast.pool_vectors, exact.pool_vectors, atol=1e-3, rtol=0)
    asked = ([["my dog"]], [POOL], 1)
    assert fast.rank(*asked) == exact.rank(*asked)


def test_int8_survives_outliers_and_the_largest_values():
    torch.manual_seed(0)
    layer = torch.nn.Sequential(torch.nn.Linear(64, 32))
    layer[0].weight.data[0] = 1  # With the last row, the sums that would overflow 16 bits.
    inputs = torch.cat([torch.randn(50, 64), torch.ones(1, 64)])
    inputs[:, 3] = -40
    twin = quantised(layer, lambda own: own(inputs))
    assert type(layer[0]) is torch.nn.Linear and type(twin[0]) is not torch.nn.Linear
    assert ((twin(inputs) - layer(inputs)).norm(dim=1) / layer(inputs).norm(dim=1)).max() < 0.02


def test_int8_is_refused_where_it_spoils_the_vectors(model, monkeypatch):
    monkeypatch.setattr(CompiledLayers, "_run", lambda layers, inputs: -inputs["states"])
    with pytest.raises(EmpathyError, match="spoils the vectors"):
        model.in_int8()


@given(st.lists(st.integers(1, 900), max_size=60))
def test_passes_hold_each_text_once_and_fit(lengths):
    groups = passes(lengths, torch.device("cpu"))
    order = [index for group in groups for index in group]
    assert order == sorted(range(len(lengths)), key=lengths.__getitem__)
    assert all(len(group) == 1 or len(group) * lengths[group[-1]] <= 768 for group in groups)


def test_a_long_text_does_not_pad_the_short_ones():
    assert passes([10, 90, 11, 10, 12], torch.device("cpu")) == [[0, 3, 2, 4], [1]]
