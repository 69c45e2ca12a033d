"""`parlai interactive` replies before its pool is encoded, says so, and changes no later reply."""

import itertools
import json
import threading
from concurrent.futures import wait

import pytest
import torch
from parlai.core.agents import create_agent
from parlai.scripts.interactive import Interactive

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval import dense, early_pool
from parlai_empathy.models.retrieval.early_pool import EarlyPool
from parlai_empathy.models.retrieval.vectors import Vectors

WORDS = ("my", "dog", "is", "old", "good", "luck", "oh", "no")
POOL = list(map(" ".join, itertools.combinations(WORDS, 3)))[:20]


@pytest.fixture
def options(tiny_encoder, tmp_path, monkeypatch):
    """A pool of three shards, whose pieces have four replies."""
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(dense, "SHARD_TEXTS", 8)
    monkeypatch.setattr(dense, "_PIECE_TEXTS", 4)
    (pool := tmp_path / "pool.txt").write_text("\n".join(POOL))
    return {"model": "empathy/retriever", "encoder": tiny_encoder, "pool": str(pool)}


@pytest.fixture
def chat(options, tmp_path, monkeypatch):
    def run(typed, **flags):
        monkeypatch.setattr("builtins.input", lambda prompt: next(typed, "[EXIT]"))
        Interactive.main(**options, **flags, outfile=str(tmp_path / "chat.jsonl"))
        lines = (tmp_path / "chat.jsonl").read_text().splitlines()
        return [reply for line in lines for _, reply in json.loads(line)["dialog"]]

    return run


@pytest.fixture
def started(monkeypatch):
    pools = []
    monkeypatch.setattr(dense, "EarlyPool", lambda *a: pools.append(EarlyPool(*a)) or pools[-1])
    return pools


def test_an_early_reply_is_marked_and_later_ones_use_the_whole_pool(
    chat, started, monkeypatch, capsys
):
    encode, may_go_on = Vectors._encode_for_pool, threading.Event()

    def slow_after_the_first_piece(vectors, texts):
        assert texts[0] == POOL[0] or may_go_on.wait(60)
        return encode(vectors, texts)

    def typed():
        yield POOL[-1]
        may_go_on.set()
        wait([started[0]._work])
        yield from ("[DONE]", POOL[-1])

    monkeypatch.setattr(Vectors, "_encode_for_pool", slow_after_the_first_piece)
    monkeypatch.setattr(early_pool, "PATIENCE_SECONDS", 0)
    early, late = chat(typed())
    assert early["text"] in POOL[:4] and early["pool_searched"] == 4
    assert late["text"] == POOL[-1] and "pool_searched" not in late
    printed = capsys.readouterr().out
    assert printed.count("best of the first 4 of 20") == printed.count("pool is ready") == 1


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_chat_leaves_the_vectors_that_an_evaluation_would_make(
    chat, options, monkeypatch, tmp_path, capsys, precision
):
    options["pool_precision"] = precision
    monkeypatch.setattr(early_pool, "PATIENCE_SECONDS", 60)
    chat(iter(["oh no"]))
    with monkeypatch.context() as warm:
        warm.setattr(Vectors, "_encode_for_pool", None)
        [reply] = chat(iter([POOL[-1]]))
        from_the_chat = create_agent(options).ranker().pool_vectors
    assert reply["text"] == POOL[-1] and "Provisional" not in capsys.readouterr().out
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "empty"))
    fresh = create_agent(options).ranker().pool_vectors
    torch.testing.assert_close(from_the_chat, fresh, atol=1e-6, rtol=0)


def test_the_flag_and_every_other_chat_wait_for_the_whole_pool(chat, options, started):
    [reply] = chat(iter([POOL[-1]]), wait_for_pool=True)
    agent = create_agent(options | {"interactive_mode": True})  # As a study makes it.
    agent.observe({"text": POOL[-1], "episode_done": False})
    assert reply["text"] == agent.act()["text"] == POOL[-1] and not started


def test_stopping_ends_the_work():
    pool = EarlyPool(itertools.repeat(torch.zeros(1, 2)), 10**9)
    pool.stop()
    assert 0 < len(pool.vectors()) == pool.searched < pool.size


def test_a_failure_in_the_background_reaches_the_chat():
    def pieces():
        yield torch.zeros(1, 2)
        raise EmpathyError("no room")

    with pytest.raises(EmpathyError, match="no room"):
        EarlyPool(pieces(), 2).vectors()
