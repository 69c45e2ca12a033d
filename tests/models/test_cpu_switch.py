import os

import pytest
import torch

from parlai_empathy.core.samples import Prompt
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.cpu.packed import can_pack
from parlai_empathy.models.cpu.products import has_wide_kernels
from parlai_empathy.models.hardware import choose_device, choose_precision
from parlai_empathy.models.retrieval.model import Retriever

PROMPT = Prompt.of("My dog died.", choices=["Oh no.", "Well done, you worked hard for it!"])


def test_without_tuning_a_retriever_ranks_alike_on_plain_torch(tiny_encoder, monkeypatch, caplog):
    [tuned] = Retriever(encoder=tiny_encoder, pool="sample", no_cuda=True).answer([PROMPT])
    monkeypatch.setenv("EMPATHY_CPU_TUNING", "0")
    monkeypatch.delenv("LRU_CACHE_CAPACITY")
    model = Retriever(encoder=tiny_encoder, pool="sample", no_cuda=True, pool_precision="int8")
    [plain] = model.answer([PROMPT])
    assert plain.ranking_scores == pytest.approx(tuned.ranking_scores, abs=1e-6)
    assert model.signature()["pool_precision"] == "float32"
    assert "EMPATHY_CPU_TUNING is 0" in caplog.text
    assert not can_pack(model.network.encoder.transformer) and not has_wide_kernels()
    assert "LRU_CACHE_CAPACITY" not in os.environ


def test_without_tuning_auto_precision_is_float32(monkeypatch):
    for feature in ("avx512_bf16", "amx_tile"):
        monkeypatch.setattr(f"torch.cpu._is_{feature}_supported", lambda: True)
    monkeypatch.setenv("EMPATHY_CPU_TUNING", "0")
    assert choose_precision("auto", torch.device("cpu")) == "float32"


def test_a_mistyped_switch_gets_one_line(monkeypatch):
    monkeypatch.setenv("EMPATHY_CPU_TUNING", "of")
    with pytest.raises(EmpathyError, match="EMPATHY_CPU_TUNING=of: expected 1 or 0"):
        choose_device(allow_cuda=False)
