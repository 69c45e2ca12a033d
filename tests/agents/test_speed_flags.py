"""A flag that only buys speed falls back, says so and signs what was used. GPUs are faked."""

import pytest
import torch
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.scripts.train_model import TrainModel

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models import hardware, ranks
from parlai_empathy.models.checkpoint import load_checkpoint
from parlai_empathy.models.cpu.int8_products import Layer
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.retrieval.biencoder import BiEncoder


@pytest.fixture
def retriever(tiny_encoder):
    return {"model": "empathy/retriever", "encoder": tiny_encoder, "batchsize": 64}


@pytest.fixture
def train(retriever, tmp_path):
    def run(name, **options):
        defaults = {"task": "empathy_sample", "batchsize": 4, "max_train_steps": 2}
        defaults |= {"short_final_eval": True, "validation_max_exs": 2}
        TrainModel.main(model_file=tmp_path / name, **retriever | defaults | options)
        return create_agent_from_model_file(str(tmp_path / name)).signature()

    return run


def no_kernels(*arguments):
    raise NotImplementedError("Could not run 'MatMulIntegerToFloat'")


def noise(layer, rounded=Layer.rounded):
    levels, scales, bias = rounded(layer)
    return levels, scales, 9 * torch.randn_like(bias)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "reason"),
    [
        (Layer, "rounded", no_kernels, "no kernels for it here"),
        (Layer, "rounded", noise, "spoils the vectors"),
    ],
)
def test_int8_gives_way_to_float32(
    retriever, evaluated, monkeypatch, caplog, owner, name, fault, reason
):
    assert (
        evaluated(pool_precision="int8", **retriever).signature["model"]["pool_precision"] == "int8"
    )
    monkeypatch.setattr(owner, name, fault)
    exact, asked = evaluated(**retriever), evaluated(pool_precision="int8", **retriever)
    assert (asked.signature, asked.report) == (exact.signature, exact.report)
    assert caplog.text.count(reason) == caplog.text.count("encoded in float32") == 1


def test_int8_is_not_tried_off_the_cpu(retriever, caplog):
    agent = create_agent(retriever | {"pool": "sample", "pool_precision": "int8"})
    agent.model.to("meta")
    assert agent.ranker().vectors.pool_precision == "float32"
    assert "its kernels are for CPUs" in caplog.text


def test_int8_is_dropped_if_another_rank_lacks_it(retriever, monkeypatch):
    agent = create_agent(retriever | {"pool": "sample", "pool_precision": "int8"})
    monkeypatch.setattr(ranks, "gather", lambda precision: [precision, "float32"])
    agent.ranker().vectors.agree_on_precision()
    assert agent.signature()["pool_precision"] == "float32"
    assert "int8" not in agent.ranker().vectors.pool_cache.folder.name


def test_a_blend_signs_the_precision_of_each_model(train, retriever, tmp_path, monkeypatch):
    train("partner", habits=True)
    in_int8 = BiEncoder.in_int8

    def only_without_habits(model):
        if model.habits:
            raise EmpathyError("spoilt")
        return in_int8(model)

    monkeypatch.setattr(BiEncoder, "in_int8", only_without_habits)
    options = {"pool": "sample", "pool_precision": "int8", "blend": str(tmp_path / "partner")}
    signature = create_agent(retriever | options).signature()
    assert (signature["pool_precision"], signature["blend"]["pool_precision"]) == (
        "int8",
        "float32",
    )


def fail_in_bfloat16(monkeypatch):
    forward = TextEncoder.forward

    def fussy(encoder, texts):
        vectors = forward(encoder, texts)
        if torch.is_autocast_enabled("cpu"):
            raise RuntimeError("value cannot be converted to type at::BFloat16 without overflow")
        return vectors

    monkeypatch.setattr(TextEncoder, "forward", fussy)


def test_an_encoder_that_fails_in_bfloat16_trains_and_resumes_in_float32(
    train, monkeypatch, caplog, tmp_path
):
    fail_in_bfloat16(monkeypatch)
    asked = train("asked", training_precision="bfloat16", dropout=0.1)
    assert asked == train("exact", training_precision="float32", dropout=0.1)
    assert caplog.text.count("so float32 is used") == 1
    train("asked", training_precision="bfloat16", dropout=0.1, max_train_steps=3)
    [stage] = load_checkpoint(tmp_path / "asked.checkpoint", "empathy/retriever").header["stages"]
    assert (stage["steps"], stage["precision"]) == (3, "float32")


def test_a_run_that_loses_bfloat16_half_way_is_signed_as_mixed(train, monkeypatch):
    assert train("model", training_precision="bfloat16")["training"]["1"]["precision"] == "bfloat16"
    fail_in_bfloat16(monkeypatch)
    stage = train("model", training_precision="bfloat16", max_train_steps=4)["training"]["1"]
    assert (stage["steps"], stage["precision"]) == (4, "mixed")


def test_a_gpu_without_bfloat16_uses_float32(monkeypatch, caplog):
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda *_: (6, 0))
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda: False)
    assert hardware.choose_precision("bfloat16", torch.device("cuda")) == "float32"
    assert "has no bfloat16" in caplog.text


@pytest.mark.parametrize(
    ("capability", "device"), [((7, 0), "cpu"), ((7, 5), "cuda"), ((13, 0), "cuda")]
)
def test_a_gpu_that_torch_has_no_kernels_for_is_passed_over(monkeypatch, capability, device):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.cuda.get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda *_: capability)
    assert hardware.choose_device().type == device


@pytest.mark.parametrize("chunk_size", [1, 1000])
def test_any_chunk_size_trains_a_frozen_ensemble(train, tiny_encoder, chunk_size):
    options = {"ensemble": tiny_encoder, "habits": True, "training_precision": "bfloat16"}
    assert train("model", chunk_size=chunk_size, **options)["training"]["1"]["steps"] == 2


def test_parlais_batching_flags_are_set_aside(train, evaluated, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("parlai.utils.logging.warning", warnings.append)
    flags = {"dynamic_batching": "full", "eval_dynamic_batching": "batchsort", "num_workers": 2}
    assert train("asked", **flags) == train("plain")
    assert sum("sorts its batches itself" in warning for warning in warnings) == 3
    model = {"model_file": tmp_path / "plain", "batchsize": 32}
    assert evaluated(dynamic_batching="full", **model).report == evaluated(**model).report
