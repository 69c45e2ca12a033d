import math

import pytest
import torch
from sklearn.feature_extraction.text import TfidfVectorizer
from transformers import AutoModel, AutoTokenizer

from parlai_empathy.files import cache_folder
from parlai_empathy.models.biencoder import BiEncoder, Truncation
from parlai_empathy.models.dense import DenseRanker
from parlai_empathy.models.encoder import TextEncoder
from parlai_empathy.models.lexical import LexicalRanker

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
    assert encodings(POOL[:3]) == 3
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
