"""Send float32 layers to oneDNN, since torch's default, MKL, leaves AMD's AVX-512 unused."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from parlai_empathy.models.cpu.switch import is_tuning_on

#: Each shape has a kernel compiled for it, which a chat's few tokens would not repay.
FEWEST_ROWS = 256


def fastest_products(rows: int) -> contextlib.AbstractContextManager[Any]:
    """For layers on a CPU that each multiply `rows` rows. Only their rounding changes."""
    is_plain_inference = not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if is_plain_inference and rows >= FEWEST_ROWS and has_wide_kernels():
        return _OneDnnLayers()
    return contextlib.nullcontext()


def has_wide_kernels() -> bool:
    if not is_tuning_on() or torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
    return bool(torch.backends.mkldnn.is_available())


class _OneDnnLayers(TorchFunctionMode):
    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        chosen = _linear if function is nn.functional.linear else function
        return chosen(*args, **kwargs or {})


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if weight.dtype != torch.float32:
        return nn.functional.linear(input, weight, bias)
    # torch gives a layer to oneDNN when its input has oneDNN's layout.
    return nn.functional.linear(input.to_mkldnn(), weight, bias).to_dense()
