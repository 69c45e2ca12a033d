"""One timing each. Imports and loading are outside the clock; tokenising is inside it."""

import functools
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import peers
import torch
from clock import seconds
from parlai.core.agents import create_agent
from parlai.core.worlds import create_task
from parlai.scripts.build_dict import BuildDict
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.models.cpu.products import fastest_products
from parlai_empathy.models.encoders.encoder import DEFAULT_ENCODER, TextEncoder
from parlai_empathy.models.hardware import choose_device, choose_precision
from parlai_empathy.models.llm.base import Chat, LLMSettings
from parlai_empathy.models.llm.in_process.local import LocalLLM
from parlai_empathy.models.retrieval.biencoder import BiEncoder, Truncation
from parlai_empathy.models.retrieval.vectors import Vectors
from parlai_empathy.models.training import Trainer, TrainingSettings

#: `rate` in things a second and, for ours, `gflops` or `bfloat16` spent on weights and real tokens.
Figures = dict[str, Any]

ED = {"task": "empathetic_dialogues", "no_cuda": True}
BATCH = 64
REPLY_TOKENS = 16
_LIMITS = {"history_size": 4, "text_truncate": 100, "label_truncate": 100}
_NO_DROPOUT = {"dropout": 0.0, "attention_dropout": 0.0, "relu_dropout": 0.0}
# The layers of all-MiniLM-L6-v2, and of flan-t5-small, whose gated 1024 has the weights of 1536.
_RANKER = {"n_layers": 6, "n_heads": 12, "embedding_size": 384, "ffn_size": 1536}
_GENERATOR = {"n_layers": 8, "n_heads": 8, "embedding_size": 512, "ffn_size": 1536}


def _training_precision() -> str:
    return choose_precision("auto", torch.device("cpu"))


def matrix_products(scratch: Path, count: int) -> Figures:
    def gflops(precision: str) -> float:
        square = torch.randn(2048, 2048).to(getattr(torch, precision))
        product = functools.partial(torch.nn.functional.linear, square, square)
        times = [seconds(product) for _ in range(count)]
        with torch.no_grad(), fastest_products(len(square)):
            times += [seconds(product) for _ in range(count)]
        return 2e-9 * 2048**3 / min(times)

    is_half = _training_precision() == "bfloat16"
    return {"rate": gflops("float32"), **({"bfloat16": gflops("bfloat16")} if is_half else {})}


def _parlai_model(model: str, sizes: dict[str, int], scratch: Path) -> dict[str, Any]:
    words = {"dict_file": str(scratch / "dict"), "dict_lower": True}
    BuildDict.main(task=ED["task"], **words)
    return {"model": model, **sizes, **words, **_LIMITS, **_NO_DROPOUT}


def _turns_a_second(script: Any, steps: int | None = None, **options: Any) -> Figures:
    """Through ParlAI's world, as the stock commands go, for `steps` batches or the whole split."""
    opt = script.setup_args().parse_kwargs(**ED | options)
    world = create_task(opt, create_agent(opt))

    def work() -> None:
        done = 0
        while done < steps if steps else not world.epoch_done():
            world.parley()
            done += 1

    elapsed = seconds(work)
    return {"rate": world.report()["exs"].value() / elapsed}


def our_ranking(scratch: Path, count: int) -> Figures:
    # The peer has no pool to encode.
    pool = {"pool": "sample", "pool_limit": 1}
    options = {"datatype": "test", "subset": count, "batchsize": 256, **pool}
    return _turns_a_second(EvalModel, model="empathy/retriever", **options)


def parlai_ranking(scratch: Path, count: int) -> Figures:
    model = _parlai_model("transformer/ranker", _RANKER, scratch)
    # Its fastest batch: a larger one pads more candidates to the longest.
    options = {"datatype": "test", "subset": count, "batchsize": 1, "eval_candidates": "inline"}
    return _turns_a_second(EvalModel, **model, **options)


def _our_encoder() -> BiEncoder:
    choose_device(allow_cuda=False)
    return BiEncoder(TextEncoder.pretrained(DEFAULT_ENCODER), Truncation())


def _peer_encoder() -> Any:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(DEFAULT_ENCODER, device="cpu")
    model.max_seq_length = 102
    return model.eval()  # No dropout, as in ours.


def _gigaflop(model: BiEncoder, texts: list[Any]) -> float:
    """Of one forward pass."""
    layers = (layer for layer in model.modules() if isinstance(layer, torch.nn.Linear))
    return 2e-9 * sum(layer.weight.numel() for layer in layers) * sum(len(t.ids) for t in texts)


def our_pool(scratch: Path, count: int, precision: str = "float32") -> Figures:
    """Writing the vectors to the cache is inside the clock."""
    model = _our_encoder()
    vectors = Vectors(model, pool_precision=precision)
    assert vectors.pool_precision == precision
    rate = peers.pool_rate(vectors.of_pool, count)["rate"]
    work = _gigaflop(model, list(map(model.reply_tokens, peers.pool_texts()[:count])))
    return {"rate": rate, "gflops": work * rate / count}


def our_int8_pool(scratch: Path, count: int) -> Figures:
    return {"rate": our_pool(scratch, count, "int8")["rate"]}


def peer_pool(scratch: Path, count: int) -> Figures:
    return peers.pool_rate(_peer_encoder().encode, count)


def our_llm(scratch: Path, count: int) -> Figures:
    sizes = {"answer_tokens": peers.LLM_TOKENS, "batch_size": peers.LLM_BATCH}
    llm = LocalLLM(LLMSettings(peers.LLM, no_cuda=True, **sizes))
    prompts = [functools.partial(iter, [Chat(chat)]) for chat in peers.llm_chats(count)]
    answers = []
    elapsed = seconds(lambda: answers.extend(llm.complete(prompts)))
    return {"rate": count / elapsed, "replies": sorted(answer.text.strip() for answer in answers)}


def first_reply(scratch: Path, count: int) -> Figures:
    """Give the seconds from starting `parlai interactive` to its reply, in place of a rate."""
    command = [sys.executable, "-u", "-m", "parlai", "interactive", "--no-cuda"]
    environment = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
    start, note = time.perf_counter(), "From the whole pool"
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, **pipes) as chat:
        print("My dog died last night.\n[EXIT]", file=chat.stdin, flush=True)
        for line in chat.stdout:
            if part := re.search(r"the first [\d,]+ of [\d,]+", line):
                note = f"From {part[0]} replies"
            if "[empathy/retriever]" in line:
                elapsed = time.perf_counter() - start
                chat.communicate()
                assert chat.returncode == 0
                return {"rate": elapsed, "note": note}
    raise RuntimeError("parlai interactive gave no reply")


def _batches(count: int) -> list[list[Any]]:
    examples = list(listener_examples(catalog.load("ed", "train")))
    picked = examples[:: len(examples) // count][:count]
    return [picked[start : start + BATCH] for start in range(0, count, BATCH)]


def our_training(scratch: Path, count: int) -> Figures:
    model, batches = _our_encoder(), _batches(count)
    trainer = Trainer(model, TrainingSettings(2e-4, 1, precision=_training_precision()))
    encode = functools.partial(trainer.rows, model)
    seen = []

    def work() -> None:
        for batch in batches:
            contexts = [model.context_tokens(example.context[-4:]) for example in batch]
            replies = [model.reply_tokens(example.reply) for example in batch]
            trainer.begin_step()
            trainer.finish_step(model.loss(contexts, replies, 0.05, encode=encode)[0], 0.0)
            seen.extend(contexts + replies)

    elapsed = seconds(work)
    key = "bfloat16" if trainer.settings.precision == "bfloat16" else "gflops"
    return {"rate": count / elapsed, key: 3 * _gigaflop(model, seen) / elapsed}


def peer_training(scratch: Path, count: int) -> Figures:
    """In float32 or in our precision, whichever it is faster in."""
    from sentence_transformers.sentence_transformer.losses import MultipleNegativesRankingLoss

    model, batches = _peer_encoder(), _batches(count)
    loss = MultipleNegativesRankingLoss(model)
    optimiser = torch.optim.AdamW(model.parameters(), 2e-4, fused=True)

    def work(precision: str) -> None:
        for batch in batches:
            columns = ([" ".join(own.context[-4:]) for own in batch], [own.reply for own in batch])
            with torch.autocast("cpu", torch.bfloat16, precision == "bfloat16"):
                value = loss([model.preprocess(texts) for texts in columns], None)
            value.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            optimiser.zero_grad()

    precisions = sorted({"float32", _training_precision()})
    return {"rate": count / min(seconds(functools.partial(work, own)) for own in precisions)}


def _generator_training(count: int, **model: Any) -> Figures:
    return _turns_a_second(TrainModel, count // 16, batchsize=16, **model)


def our_generator_training(scratch: Path, count: int) -> Figures:
    return _generator_training(count, model="empathy/generator")


def parlai_generator_training(scratch: Path, count: int) -> Figures:
    model = _parlai_model("transformer/generator", _GENERATOR, scratch)
    return _generator_training(count, optimizer="adamw", learningrate=1e-4, **model)


def _decoding(count: int, **model: Any) -> Figures:
    # The peer is untrained, so both are held to one length.
    length = {"beam_min_length": REPLY_TOKENS, "label_truncate": REPLY_TOKENS}
    options = {"datatype": "test", "subset": count, "batchsize": 32, "inference": "greedy"}
    return _turns_a_second(EvalModel, **model | length | options)


def our_decoding(scratch: Path, count: int) -> Figures:
    return _decoding(count, model="empathy/generator")


def parlai_decoding(scratch: Path, count: int) -> Figures:
    return _decoding(count, **_parlai_model("transformer/generator", _GENERATOR, scratch))


def _starts_a_second(count: int, first: str = "") -> Figures:
    code = f"import sys; {first}from parlai.__main__ import main; main()"
    command = [sys.executable, "-c", code, "display_data", "-t", "integration_tests", "-n", "1"]
    subprocess.run(command, capture_output=True, check=True)  # Fills the disk's cache.
    times = [seconds(lambda: subprocess.run(command, capture_output=True)) for _ in range(count)]
    return {"rate": 1 / min(times)}


def start_with_us(scratch: Path, count: int) -> Figures:
    return _starts_a_second(count)


def start_without_us(scratch: Path, count: int) -> Figures:
    return _starts_a_second(count, "sys.modules['parlai_fb'] = None; ")


def conversations(scratch: Path, count: int) -> Figures:
    """Read, encode, rank and score a user's file, with its own replies for a pool."""
    path = scratch / "chats.jsonl"
    with path.open("w") as file:
        for conversation in list(catalog.load("ed", "train"))[:count]:
            roles = ("user", "assistant") * len(conversation.utterances)
            turns = zip(roles, conversation.utterances, strict=False)
            print(
                json.dumps({"messages": [{"role": r, "content": t} for r, t in turns]}), file=file
            )
    _our_encoder()  # Imports what the model needs.
    options = {
        "task": "empathy_file",
        "file": path,
        "pool": path,
        "batchsize": 256,
        "no_cuda": True,
    }
    return {"rate": count / seconds(lambda: EvalModel.main(model="empathy/retriever", **options))}
