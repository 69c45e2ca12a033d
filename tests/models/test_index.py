import sys

import faiss
import pytest
import torch
from parlai.core.agents import create_agent

from parlai_empathy.models.retrieval import index
from parlai_empathy.models.retrieval.index import PoolIndex, choose_search


@pytest.fixture(scope="module")
def vectors():
    """Around 20 topics."""
    noise = torch.randn(3020, 32, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.normalize(noise[:20].repeat(150, 1) + noise[20:] / 2)


def recall(found, queries, vectors):
    exact = (queries @ vectors.T).topk(10).indices.tolist()
    return sum(len(set(a) & set(b)) for a, b in zip(found, exact, strict=True)) / len(found) / 10


def test_the_index_finds_what_exact_search_does(vectors, tmp_path):
    queries, pool = vectors[:100], vectors[100:]
    built = PoolIndex(tmp_path / "i.faiss", len(pool), lambda: pool.split(700))
    assert recall(built.search(queries, 10), queries, pool) >= 0.95
    assert recall(built.search(queries, 10, 0.001), queries, pool) < 0.9


def test_it_is_built_once_and_again_when_damaged(vectors, tmp_path, monkeypatch, caplog):
    path = tmp_path / "i.faiss"
    found = PoolIndex(path, 3000, lambda: [vectors]).search(vectors[:5], 3)
    assert [own[0] for own in found] == [0, 1, 2, 3, 4]
    assert PoolIndex(path, 3000, lambda: pytest.fail("built")).search(vectors[:5], 3) == found
    path.write_bytes(path.read_bytes()[:-100])
    with monkeypatch.context() as patch:
        patch.setattr(faiss, "write_index", lambda *_: (_ for _ in ()).throw(RuntimeError("full")))
        assert PoolIndex(path, 3000, lambda: [vectors]).search(vectors[:5], 3) == found
    assert "cannot write: full; going on with the index in memory" in caplog.text
    assert PoolIndex(path, 3000, lambda: [vectors]).search(vectors[:5], 3) == found


def test_only_a_large_pool_is_searched_approximately():
    assert [choose_search("auto", size) for size in (300_000, 300_001)] == ["exact", "faiss"]
    assert choose_search("exact", 10**6) == "exact"


@pytest.mark.parametrize(
    ("obstacle", "reason"),
    [("absent", "pip install faiss-cpu"), ("broken", "built for numpy 2"), ("mac", "libomp")],
)
def test_where_faiss_cannot_be_used_the_search_is_exact(
    obstacle, reason, monkeypatch, tmp_path, caplog
):
    (tmp_path / "faiss.py").write_text("raise ImportError('built for numpy 2')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "faiss")
    if obstacle == "absent":
        monkeypatch.setattr(index.importlib.util, "find_spec", lambda _: None)
    if obstacle == "mac":
        monkeypatch.setattr(sys, "platform", "darwin")
    assert (choose_search("auto", 10**6), choose_search("faiss", 10)) == ("exact", "exact")
    assert caplog.text.count(reason) == 2


def test_a_run_without_faiss_is_the_exact_run(tiny_encoder, evaluated, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    options = {"model": "empathy/retriever", "encoder": tiny_encoder, "batchsize": 64}
    exact, asked = evaluated(**options), evaluated(pool_search="faiss", **options)
    assert (asked.signature, asked.report) == (exact.signature, exact.report)


@pytest.mark.parametrize("size", [1, 2, 3, 47, 48, 97, 200])
@pytest.mark.parametrize("are_equal", [False, True])
def test_a_tiny_pool_always_gives_a_reply(vectors, tmp_path, size, are_equal):
    pool = vectors[:1].repeat(size, 1) if are_equal else vectors[:size]
    best = PoolIndex(tmp_path / "i.faiss", size, lambda: [pool]).search(vectors[:size], 500)
    assert all(rows and set(rows) <= set(range(size)) for rows in best)
    assert are_equal or [rows[0] for rows in best] == list(range(size))


def test_the_retriever_replies_through_it_and_says_so(tiny_encoder, evaluated, tmp_path):
    options = {"model": "empathy/retriever", "encoder": tiny_encoder, "batchsize": 64}
    exact = evaluated(**options)
    near = evaluated(pool_search="faiss", pool_search_share=1.0, **options)
    assert near.signature["model"]["pool_search_share"] == 1.0
    assert exact.signature["model"]["pool_search_share"] is None
    assert near.report["p@1,100"] == exact.report["p@1,100"]
    same = [a.reply == b.reply for a, b in zip(exact.replies(), near.replies(), strict=True)]
    assert sum(same) > 0.8 * len(same)
    (tmp_path / "one.txt").write_text("Oh no!\n")
    agent = create_agent(options | {"pool": str(tmp_path / "one.txt"), "pool_search": "faiss"})
    assert agent.respond("My dog died.") == "Oh no!"
