import faiss
import pytest
import torch
from parlai.core.agents import create_agent

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models import index
from parlai_empathy.models.index import PoolIndex, choose_search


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


def test_it_is_built_once_and_again_when_damaged(vectors, tmp_path, monkeypatch):
    path = tmp_path / "i.faiss"
    found = PoolIndex(path, 3000, lambda: [vectors]).search(vectors[:5], 3)
    assert [own[0] for own in found] == [0, 1, 2, 3, 4]
    assert PoolIndex(path, 3000, lambda: pytest.fail("built")).search(vectors[:5], 3) == found
    path.write_bytes(path.read_bytes()[:-100])
    with monkeypatch.context() as patch, pytest.raises(EmpathyError, match="cannot write"):
        patch.setattr(faiss, "write_index", lambda *_: (_ for _ in ()).throw(RuntimeError("full")))
        PoolIndex(path, 3000, lambda: [vectors])
    assert PoolIndex(path, 3000, lambda: [vectors]).search(vectors[:5], 3) == found


def test_only_a_large_pool_is_searched_approximately(monkeypatch):
    assert [choose_search("auto", size) for size in (300_000, 300_001)] == ["exact", "faiss"]
    assert choose_search("exact", 10**6) == "exact"
    monkeypatch.setattr(index.importlib.util, "find_spec", lambda _: None)
    assert choose_search("auto", 10**6) == "exact"
    with pytest.raises(EmpathyError, match="pip install faiss-cpu"):
        choose_search("faiss", 10)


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
