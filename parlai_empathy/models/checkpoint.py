"""A model as one self-contained safetensors file. Nothing is ever unpickled."""

import gzip
import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.files import atomic_path

CHECKPOINT_FORMAT = 2
#: Format 2 added header fields. Where they are absent, their defaults give format 1's model.
_READABLE_FORMATS = ("1", "2")
_HEADER = "header.json.gz"


@dataclass(frozen=True)
class Checkpoint:
    #: The agent that wrote it, such as `empathy/retriever`.
    kind: str
    header: dict[str, Any]
    tensors: Mapping[str, Tensor]

    def part(self, prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(f"{prefix}/"): tensor
            for name, tensor in self.tensors.items()
            if name.startswith(f"{prefix}/")
        }


def tensors_hash(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        flat = tensors[name].detach().cpu().contiguous().reshape(-1)
        digest.update(name.encode())
        digest.update(flat.view(torch.uint8).numpy().data if len(flat) else b"")
    return digest.hexdigest()[:16]


def save_tensors(path: Path, tensors: Mapping[str, Tensor], **metadata: str) -> None:
    untied = _untied(tensors)
    with atomic_path(path) as scratch:
        scratch.touch()
        mode = scratch.stat().st_mode  # safetensors makes a file that only its owner can read.
        try:
            save_file(untied, scratch, {**metadata, "checksum": tensors_hash(untied)})
        except SafetensorError as error:
            raise OSError(first_line(error)) from error
        scratch.chmod(mode)
        # safetensors lists metadata in random order, and equal models should be equal files.
        with scratch.open("r+b") as stream:
            size = int.from_bytes(stream.read(8), "little")
            index = json.loads(stream.read(size))
            stream.seek(8)
            text = json.dumps(index, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
            stream.write(text.encode().ljust(size))


def _untied(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """safetensors refuses tied weights. Only they are copied: a model may fill the memory."""
    untied, seen = {}, set()
    for name, tensor in tensors.items():
        storage = tensor.untyped_storage()
        is_shared = storage.data_ptr() in seen or storage.nbytes() != tensor.nbytes
        untied[name] = tensor.detach().to("cpu", copy=is_shared).contiguous()
        seen.add(storage.data_ptr())
    return untied


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    if not path.is_file():
        raise EmpathyError(f"{path}: no such model file")
    try:
        with safe_open(path, "pt") as stored:
            metadata = stored.metadata() or {}
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118
    except (SafetensorError, OSError) as error:
        raise EmpathyError(f"{path}: cut off, or not saved by parlai_empathy") from error
    if metadata.get("checksum") != tensors_hash(tensors):
        raise EmpathyError(f"{path}: damaged, or not saved by parlai_empathy")
    return tensors, metadata


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    packed = gzip.compress(json.dumps(checkpoint.header).encode(), compresslevel=1, mtime=0)
    tensors = {
        **checkpoint.tensors,
        _HEADER: torch.frombuffer(bytearray(packed), dtype=torch.uint8),
    }
    save_tensors(path, tensors, format_version=str(CHECKPOINT_FORMAT), kind=checkpoint.kind)


def kind_of(path: Path) -> str:
    """Name the agent that wrote a model file, without reading its weights."""
    if not path.is_file():
        raise EmpathyError(f"{path}: no such model file")
    try:
        with safe_open(path, "pt") as stored:
            return str((stored.metadata() or {})["kind"])
    except (SafetensorError, OSError, KeyError) as error:
        raise EmpathyError(f"{path}: cut off, or not a model saved by parlai_empathy") from error


def load_checkpoint(path: Path, kind: str) -> Checkpoint:
    tensors, metadata = load_tensors(path)
    if (version := metadata.get("format_version")) not in _READABLE_FORMATS:
        raise EmpathyError(f"{path}: model format {version} is unknown; upgrade parlai_empathy")
    if metadata.get("kind") != kind:
        raise EmpathyError(f"{path}: a model of {metadata.get('kind')}, not of {kind}")
    try:
        header = json.loads(gzip.decompress(tensors.pop(_HEADER).numpy().tobytes()))
    except (KeyError, OSError, EOFError, zlib.error, ValueError) as error:
        raise EmpathyError(f"{path}: its header is damaged") from error
    return Checkpoint(kind, header, tensors)
