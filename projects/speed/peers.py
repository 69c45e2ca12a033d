"""Trials of other libraries, which import nothing of ours. Loading is outside the clock."""

import functools
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from clock import seconds

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_ENCODER = "Xenova/all-MiniLM-L6-v2"
LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLM_BATCH, LLM_TOKENS = 8, 24
#: The folder with the texts and the converted models.
WORK_VARIABLE = "SPEED_WORK"
_REPLY_TOKENS = 102
_BATCH_TOKENS = 1024
_CALIBRATION_TEXTS = 32
_INSTRUCTION = "You are a warm listener. Reply to the speaker in one or two short sentences."


def _work() -> Path:
    return Path(os.environ[WORK_VARIABLE])


def _threads() -> int:
    return int(os.environ["OMP_NUM_THREADS"])


@functools.cache
def pool_texts() -> list[str]:
    return json.loads((_work() / "pool.json").read_text())


def pool_rate(encode: Callable[[Sequence[str]], Any], count: int) -> dict[str, float]:
    """Time the pool's first replies, after warming up on its last."""
    encode(pool_texts()[-32:])
    return {"rate": count / seconds(lambda: encode(pool_texts()[:count]))}


@functools.cache
def onnx_encoder(file: str, inner_threads: int, outer_threads: int) -> Callable[..., np.ndarray]:
    """All graph optimisations are on. A batch's texts differ in length by one token at most."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = inner_threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_ENCODER, f"onnx/{file}"), options)
    tokenizer = Tokenizer.from_file(hf_hub_download(ONNX_ENCODER, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_REPLY_TOKENS)

    def encode_batch(rows: list[list[int]]) -> np.ndarray:
        ids = np.array([row + [0] * (len(rows[-1]) - len(row)) for row in rows])
        mask = (ids != 0).astype(np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        sums = (mask[:, None].astype(np.float32) @ session.run(None, inputs)[0])[:, 0]
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def encode(texts: Sequence[str]) -> np.ndarray:
        rows = [encoding.ids for encoding in tokenizer.encode_batch_fast(list(texts))]
        order = np.argsort(list(map(len, rows)))
        batches: list[list[list[int]]] = []
        for row in (rows[index] for index in order):
            batch = batches[-1] if batches else None
            if batch and len(row) <= len(batch[0]) + 1 and len(batch) * len(row) < _BATCH_TOKENS:
                batch.append(row)
            else:
                batches.append([row])
        with ThreadPoolExecutor(outer_threads) as threads:
            return np.concatenate(list(threads.map(encode_batch, batches)))[order.argsort()]

    return encode


def onnx_float32(scratch: Path, count: int) -> dict[str, float]:
    return pool_rate(onnx_encoder("model.onnx", _threads(), 1), count)


def onnx_int8(scratch: Path, count: int) -> dict[str, float]:
    return pool_rate(onnx_encoder("model_quantized.onnx", _threads(), 1), count)


def threaded_onnx_float32(scratch: Path, count: int) -> dict[str, float]:
    return pool_rate(onnx_encoder("model.onnx", 1, _threads()), count)


def threaded_onnx_int8(scratch: Path, count: int) -> dict[str, float]:
    return pool_rate(onnx_encoder("model_quantized.onnx", 1, _threads()), count)


def _in_openvino(name: Any, file: str | None = None) -> Any:
    from sentence_transformers import SentenceTransformer

    # Left alone, it would run float32 weights in bfloat16 where the CPU has that.
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": _threads()}
    options = {"ov_config": config} | ({"file_name": file} if file else {"export": True})
    model = SentenceTransformer(str(name), device="cpu", backend="openvino", model_kwargs=options)
    model.max_seq_length = _REPLY_TOKENS
    return model


def _convert_to_openvino(folder: Path) -> None:
    """Quantise statically, as sentence-transformers does, but calibrated on the pool's replies."""
    import nncf
    import openvino

    model = _in_openvino(ENCODER)
    model.save_pretrained(str(folder))
    exact = openvino.Core().read_model(folder / "openvino/openvino_model.xml")
    texts = pool_texts()[-_CALIBRATION_TEXTS:]
    samples = nncf.Dataset([dict(model.tokenizer(text, return_tensors="np")) for text in texts])
    int8 = nncf.quantize(
        exact, samples, model_type=nncf.ModelType.TRANSFORMER, subset_size=len(texts)
    )
    openvino.save_model(int8, folder / "openvino/openvino_int8.xml", compress_to_fp16=False)


@functools.cache
def _openvino_encoder(file: str) -> Callable[..., np.ndarray]:
    folder = _work() / "openvino"
    if not (folder / "openvino/openvino_int8.xml").exists():
        _convert_to_openvino(folder)
    return _in_openvino(folder, f"openvino/{file}").encode  # It sorts its batches by length.


def openvino_float32(scratch: Path, count: int) -> dict[str, float]:
    return pool_rate(_openvino_encoder("openvino_model.xml"), count)


def openvino_int8(scratch: Path, count: int) -> dict[str, float]:
    return pool_rate(_openvino_encoder("openvino_int8.xml"), count)


def llm_chats(count: int) -> list[list[tuple[str, str]]]:
    """Give each message's role and content: one instruction, and three of the pool's texts."""
    texts = pool_texts()
    messages = (" ".join(texts[3 * number : 3 * number + 3]) for number in range(count))
    return [[("system", _INSTRUCTION), ("user", message)] for message in messages]


def generate(scratch: Path, count: int) -> dict[str, Any]:
    """Greedy, in float32, in batches that are sorted by length and padded on the left."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(LLM, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(LLM).float()
    chats = [[{"role": r, "content": text} for r, text in chat] for chat in llm_chats(count)]
    replies: list[str] = []

    @torch.inference_mode()
    def work() -> None:
        prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, tokenize=False)
        rows = sorted(tokenizer(prompts, add_special_tokens=False)["input_ids"], key=len)
        for start in range(0, count, LLM_BATCH):
            batch = tokenizer.pad(
                {"input_ids": rows[start : start + LLM_BATCH]}, return_tensors="pt"
            )
            output = model.generate(**batch, max_new_tokens=LLM_TOKENS, do_sample=False)
            new = output[:, batch["input_ids"].shape[1] :]
            replies.extend(tokenizer.batch_decode(new, skip_special_tokens=True))

    return {"rate": count / seconds(work), "replies": sorted(map(str.strip, replies))}
