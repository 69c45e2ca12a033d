"""A copy of a model whose matrix products are done in 8-bit integers, for inference on a CPU."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.cpu.switch import VARIABLE, is_tuning_on

# Without VNNI, a CPU adds two products in 16 bits: 255 × 63 × 2 is the most that fits.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 255

Model = TypeVar("Model", bound=nn.Module)


class Int8Linear(nn.Module):
    """Each token has a scale of its own, so that no text sets another's precision."""

    def __init__(self, linear: nn.Linear, typical: Tensor) -> None:
        """`typical` is (tokens, inputs)."""
        super().__init__()
        weight = linear.weight.detach()
        # A few inputs are far larger than the rest. The weights take over half of that range.
        self._shrink = (_largest(weight, 0) / _largest(typical, 0)).sqrt()
        weight = weight / self._shrink
        self._scales = _largest(weight, 1) / _LARGEST_WEIGHT
        levels = (weight / self._scales[:, None]).round()
        self._packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        rounded = levels * self._scales[:, None]
        self._row_sums = rounded.sum(dim=1)
        self._bias = (weight - rounded) @ (typical.mean(dim=0) * self._shrink)
        if linear.bias is not None:
            self._bias += linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2) * self._shrink
        low = rows.amin(dim=1, keepdim=True)
        step = (rows.amax(dim=1, keepdim=True) - low).clamp_min_(1e-12) / _LARGEST_INPUT
        # The cast cuts off, so the half makes it round. By way of int32 it is far faster.
        levels = rows.mul_(1 / step).add_(0.5 - low / step).to(torch.int32).to(torch.uint8)
        products = torch.ops.onednn.qlinear_pointwise(
            *(levels, 1.0, 0, self._packed, self._scales, self._zeros, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        outputs = torch.addcmul(self._bias, products, step, out=products)
        return outputs.addcmul_(low, self._row_sums).view(*inputs.shape[:-1], -1)


def _largest(values: Tensor, dim: int) -> Tensor:
    return values.abs().amax(dim=dim).clamp_min(1e-3)


@torch.no_grad()
def quantised(model: Model, calibrate: Callable[[Model], Any]) -> Model:
    """`calibrate` runs a model on typical input. All other weights are shared with `model`."""
    if not is_tuning_on():
        raise EmpathyError(f"--pool-precision int8: {VARIABLE} is 0")
    twin = copy.deepcopy(model, {id(own): own for own in model.parameters()}).eval()
    seen: dict[nn.Module, list[Tensor]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen.setdefault(layer, []).append(inputs[0].flatten(0, -2))

    for layer in twin.modules():
        if type(layer) is nn.Linear:
            layer.register_forward_pre_hook(note)
    calibrate(twin)
    for parent in list(twin.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear) and child in seen:
                setattr(parent, name, Int8Linear(child, torch.cat(seen[child])))
    return twin
