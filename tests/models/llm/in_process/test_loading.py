"""No GPU is used: the tests see what transformers is asked, and play the device's errors."""

import pytest
import torch
import transformers

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.base import LLMSettings, open_llm
from parlai_empathy.models.llm.in_process import loading

HI = [lambda: iter(["Hi"])]
NO_MEMORY = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB.\nSee the manual.")


@pytest.fixture
def gpu(monkeypatch):
    """The options of each load on a GPU. The model that comes back stays on the CPU."""
    loads, load = [], transformers.AutoModelForCausalLM.from_pretrained

    def record(name, local_files_only=False, **options):
        loads.append(options)
        model = load(name, dtype=options.get("dtype"))
        model.to = lambda device: options.update(moved_to=device.type) or model
        return model

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", record)
    return loads


@pytest.mark.parametrize(
    ("has_accelerate", "workers", "placement"),
    [
        (True, 1, {"device_map": "auto"}),
        (True, 2, {"moved_to": "cuda"}),
        (False, 1, {"moved_to": "cuda"}),
    ],
)
def test_a_model_is_spread_over_the_gpus_in_its_own_dtype(
    tiny_llms, gpu, monkeypatch, has_accelerate, workers, placement
):
    monkeypatch.setattr(loading, "_has_accelerate", lambda: has_accelerate)
    monkeypatch.setattr(loading.ranks, "size", lambda: workers)
    signature = open_llm(LLMSettings(tiny_llms["chat"])).signature()
    assert gpu == [{"dtype": "auto", **placement}]
    assert (signature["device"], signature["precision"]) == ("cuda", "float32")


def test_layers_that_spill_from_the_gpus_are_signed(tiny_llms, gpu, monkeypatch, caplog):
    places = {"first": 0, "second": 1, "head": "cpu"}
    monkeypatch.setattr(transformers.LlamaForCausalLM, "hf_device_map", places, raising=False)
    assert open_llm(LLMSettings(tiny_llms["chat"])).signature()["device"] == "cuda+cpu"
    assert "does not fit the GPUs" in caplog.text


def test_no_cuda_keeps_the_model_on_the_cpu(tiny_llms, gpu):
    llm = open_llm(LLMSettings(tiny_llms["chat"], answer_tokens=2, no_cuda=True))
    assert llm.complete(HI)[0].requests == 1
    assert gpu == [{}] and llm.signature()["device"] == "cpu"


def raising(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (NO_MEMORY, "out of memory; .*--no-cuda"),
        (MemoryError(), "out of memory"),
        (RuntimeError("CUDA error: no kernel image is available"), "no kernels.*--no-cuda"),
    ],
)
def test_a_model_that_cannot_be_loaded_is_one_line(tiny_llms, gpu, monkeypatch, error, message):
    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", raising(error))
    with pytest.raises(EmpathyError, match=message) as raised:
        open_llm(LLMSettings(tiny_llms["chat"]))
    assert "\n" not in str(raised.value)


def test_the_cpus_own_lack_of_memory_is_one_line(tiny_llms):
    llm = open_llm(LLMSettings(tiny_llms["chat"]))
    llm._model.register_forward_pre_hook(lambda *_: torch.empty(2**60, dtype=torch.uint8))
    for work in (lambda: llm.complete(HI), lambda: llm.score(HI[0], ["joy"])):
        with pytest.raises(EmpathyError, match="out of memory"):
            work()


def test_a_batch_that_does_not_fit_is_halved_with_the_same_answers(tiny_llms, caplog):
    prompts = [lambda size=size: iter(["Hi " * size]) for size in (5, 1, 4, 2, 3)]
    llm = open_llm(LLMSettings(tiny_llms["chat"], answer_tokens=4, batch_size=8))
    expected, generate = llm.complete(prompts), llm._model.generate

    def in_little_memory(input_ids, **options):
        if len(input_ids) > 2:
            raise NO_MEMORY
        return generate(input_ids=input_ids, **options)

    llm._model.generate = in_little_memory
    assert llm.complete(prompts) == expected
    assert "going on with --batchsize 2" in caplog.text


@pytest.mark.parametrize(
    "in_bfloat16",
    [
        raising(RuntimeError("\"addmm\" not implemented for 'BFloat16'")),
        raising(NO_MEMORY),
        lambda states: states * torch.nan,
    ],
)
def test_a_precision_that_fails_falls_back_says_so_and_is_signed(
    tiny_llms, monkeypatch, caplog, in_bfloat16
):
    expected = open_llm(LLMSettings(tiny_llms["chat"], answer_tokens=4)).complete(HI)
    forward = torch.nn.Linear.forward

    def in_float32_only(layer, states):
        output = forward(layer, states)
        return in_bfloat16(output) if output.dtype == torch.bfloat16 else output

    monkeypatch.setattr(torch.nn.Linear, "forward", in_float32_only)
    llm = open_llm(LLMSettings(tiny_llms["chat"], answer_tokens=4, precision="bfloat16"))
    assert llm.complete(HI) == expected and llm.signature()["precision"] == "float32"
    assert "fails in bfloat16" in caplog.text


def test_likelihoods_that_overflow_make_no_ranking(tiny_llms):
    llm = open_llm(LLMSettings(tiny_llms["chat"]))
    llm._model.lm_head.register_forward_hook(lambda layer, states, logits: logits * torch.inf)
    with pytest.raises(EmpathyError, match="not numbers.*--llm-precision float32"):
        llm.score(HI[0], ["joy", "anger"])
