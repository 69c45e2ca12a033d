"""Put a local model on its devices in its precision, and tell of a full device in one line."""

import gc
import importlib.util
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models import ranks
from parlai_empathy.models.pretrained import load_pretrained

#: torch has an exception of its own for a GPU only.
_NO_MEMORY = ("out of memory", "can't allocate memory", "cannot allocate memory", "enough memory")

_log = logging.getLogger(__name__)


class OutOfMemory(EmpathyError):
    """The model, or one batch, does not fit its device."""


def load_model(name: str, is_causal: bool, device: torch.device, precision: str | None) -> Any:
    """The model in `precision`, or, if it cannot run so, as it would be with none."""
    cause = None
    if precision:
        try:
            with device_faults(name, device):
                return _checked(_load(name, is_causal, device, precision), is_causal, device)
        except (EmpathyError, RuntimeError, TypeError, ValueError) as error:
            cause = "out of memory" if isinstance(error, OutOfMemory) else first_line(error)
        gc.collect()  # The error's traceback still holds the weights that were loaded.
    with device_faults(name, device):
        model = _load(name, is_causal, device, None)
    if cause:
        _log.warning(
            f"--llm-precision: {name} fails in {precision} ({cause}), "
            f"so it runs in {precision_of(model)}"
        )
    return model


def precision_of(model: Any) -> str:
    return str(model.dtype).removeprefix("torch.")


def devices_of(model: Any, device: torch.device) -> str:
    """Such as `cuda`, or `cuda+cpu` where some layers did not fit on the GPUs."""
    places = set(map(str, (getattr(model, "hf_device_map", None) or {}).values()))
    return "+".join([device.type, *sorted(places & {"cpu", "disk"} - {device.type})])


@contextmanager
def device_faults(name: str, device: torch.device) -> Iterator[None]:
    """Turn running out of memory, or a GPU that torch cannot use, into one line."""
    try:
        yield
    except (RuntimeError, MemoryError, EmpathyError) as error:
        if _is_out_of_memory(error):
            raise OutOfMemory(f"--llm {name}: out of memory; {_ways_to_fit(device)}") from error
        if "no kernel image" in str(error):
            raise EmpathyError(
                f"--llm {name}: this build of torch has no kernels for the GPU; give --no-cuda"
            ) from error
        raise


def _is_out_of_memory(error: BaseException | None) -> bool:
    while error is not None:  # `load_pretrained` raises its own error from the one it met.
        if isinstance(error, MemoryError | torch.OutOfMemoryError):
            return True
        if any(words in str(error).lower() for words in _NO_MEMORY):
            return True
        error = error.__context__
    return False


def _ways_to_fit(device: torch.device) -> str:
    ways = ["lower --text-truncate", "give --llm-precision bfloat16"]
    if device.type == "cuda":
        ways.append("give --no-cuda")
        if not _has_accelerate():
            ways.append("pip install accelerate to spread it over all GPUs")
    return f"{', '.join(ways)}, or serve it and give --llm-url"


def _has_accelerate() -> bool:
    """transformers needs it for a `device_map`."""
    return importlib.util.find_spec("accelerate") is not None


def _load(name: str, is_causal: bool, device: torch.device, precision: str | None) -> Any:
    import transformers

    loader = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModelForSeq2SeqLM
    if device.type == "cpu":
        # Half precision is very slow on many CPUs.
        return _cast(load_pretrained(loader, name, "--llm"), precision or "float32").eval()
    # With no dtype, transformers 4 widens all weights to float32, which doubles their size.
    dtype_argument = "torch_dtype" if transformers.__version__.startswith("4.") else "dtype"
    options = {dtype_argument: getattr(torch, precision) if precision else "auto"}
    # Under torchrun, each rank has a GPU to itself.
    if _has_accelerate() and ranks.size() == 1:
        return load_pretrained(loader, name, "--llm", device_map="auto", **options).eval()
    return load_pretrained(loader, name, "--llm", **options).to(device).eval()


def _cast(model: Any, precision: str) -> Any:
    if precision == "float32":
        return model.float()
    # `model.to` would also round the buffers, which hold the positions' frequencies.
    for parameter in model.parameters():
        if parameter.is_floating_point():
            parameter.data = parameter.data.to(getattr(torch, precision))
    return model


@torch.inference_mode()
def _checked(model: Any, is_causal: bool, device: torch.device) -> Any:
    """One short pass shows a missing kernel or an overflow before any example is answered."""
    ids = torch.zeros(1, 2, dtype=torch.long, device=device)
    inputs = {"input_ids": ids} if is_causal else {"input_ids": ids, "decoder_input_ids": ids}
    if model(**inputs).logits.isnan().any():
        raise ValueError("its outputs are not numbers")
    return model
