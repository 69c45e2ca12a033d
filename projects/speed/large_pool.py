"""Latency, recall and memory of a chat over a large pool. Run it again to resume the encoding."""

import argparse
import multiprocessing
import random
import re
import resource
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from parlai.core.agents import create_agent

from parlai_empathy.corpora import catalog, labelled
from parlai_empathy.corpora.conversation import listener_examples, one_line
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.pools import build_pool
from parlai_empathy.files import write_json, write_text
from parlai_empathy.models.retrieval.index import DEFAULT_SHARE

QUERIES = 300


def write_pool(path: Path, size: int) -> int:
    """Real utterances and sentences, then pairs of their halves. Gives the number of real ones."""
    texts = [
        utterance
        for name in ("ed", "dailydialog", "reddit", "esconv")
        for conversation in catalog.load(name, "train")
        for utterance in conversation.utterances
    ]
    posts = (one_line(post.text) for post in labelled.topics("train"))
    texts += [part for text in (*texts, *posts) for part in re.split(r"(?<=[.!?]) ", text)]
    real = list(dict.fromkeys(one_line(text) for text in texts if 10 < len(text) < 160))[:size]
    pool, draw = dict.fromkeys(real), random.Random(0)
    while len(pool) < size * 1.01:  # Some to spare: a pool drops long runs of punctuation.
        head, tail = (text.split() for text in draw.sample(real, 2))
        pool[" ".join(head[: len(head) // 2 + 1] + tail[len(tail) // 2 :])] = None
    write_text(path, "".join(f"{text}\n" for text in pool))
    return len({*real} & {*build_pool(str(path), DataLocation.of(), size).texts})


def contexts() -> list[tuple[str, ...]]:
    examples = list(listener_examples(catalog.load("ed", "valid")))
    return [example.context[-4:] for example in random.Random(0).sample(examples, QUERIES)]


def recall(options: dict[str, Any]) -> float:
    """Of the exact ten best, the share that the index finds. It builds what is not yet built."""
    agent, asked = create_agent(options), contexts()
    found = [own.best for own in agent.responder.ranker().rank(asked, [()] * len(asked), 10)]
    with torch.inference_mode():
        queries = agent.model([agent.model.context_tokens(context) for context in asked])
    scores = torch.cat(
        [queries @ shard.T for shard in agent.responder.ranker().pool_shards()], dim=1
    )
    exact = scores.topk(10).indices.tolist()
    return float(np.mean([len({*a} & {*b}) / 10 for a, b in zip(found, exact, strict=True)]))


def chat(options: dict[str, Any]) -> dict[str, float]:
    agent = create_agent(options | {"interactive_mode": True})
    agent.respond("Hello.")
    times = []
    for context in contexts():
        agent.reset()
        start = time.perf_counter()
        agent.observe({"text": "\n".join(context)})
        agent.act()
        times.append(1000 * (time.perf_counter() - start))
    return {
        "replies": len(agent.responder.pool.texts),
        "p50_ms": round(float(np.percentile(times, 50)), 1),
        "p95_ms": round(float(np.percentile(times, 95)), 1),
        "gigabytes": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
        "threads": torch.get_num_threads(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/speed"), help="For the results.")
    parser.add_argument("--size", type=int, default=1_000_000, help="Replies in the pool.")
    parser.add_argument("--share", type=float, default=DEFAULT_SHARE, help="Of it, to search.")
    args = parser.parse_args()
    pool = args.out / f"pool-{args.size}.txt"
    options = {"model": "empathy/retriever", "pool": str(pool), "pool_limit": args.size}
    options |= {"pool_search": "faiss", "pool_search_share": args.share}
    options |= {"pool_precision": "int8", "no_cuda": True}
    # A new process for each step, so that the chat's memory is its own.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as apart:
        figures = {"format": 1, "real": apart.apply(write_pool, (pool, args.size))}
        figures |= {"share": args.share, "recall@10": apart.apply(recall, (options,))}
        figures |= apart.apply(chat, (options,))
    write_json(args.out / "large_pool.json", figures)
    print(figures)


if __name__ == "__main__":
    main()
