"""A copy of a model whose matrix products are done in 8-bit integers, for inference on a CPU."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.cpu.compiled import compile_encoders, shallow_twin, weights_of
from parlai_empathy.models.cpu.graph import Graph
from parlai_empathy.models.cpu.int8_products import Layer, token_range_product
from parlai_empathy.models.cpu.switch import VARIABLE, is_tuning_on

Model = TypeVar("Model", bound=nn.Module)


class Int8Linear(nn.Module):
    """One layer of a model that cannot be compiled whole."""

    def __init__(self, linear: nn.Linear, typical: Tensor) -> None:
        """`typical` is (tokens, inputs)."""
        super().__init__()
        graph = Graph(rows=np.float32)
        layer = Layer(*weights_of(linear), typical.detach())
        self._multiply = graph.function(token_range_product(graph, "rows", layer))

    def forward(self, inputs: Tensor) -> Tensor:
        products = self._multiply(rows=inputs.detach().flatten(0, -2).numpy())
        return torch.from_numpy(products).view(*inputs.shape[:-1], -1)


@torch.no_grad()
def quantised(model: Model, calibrate: Callable[[Model], Any]) -> Model:
    """Give a copy of the model whose linear layers multiply in 8-bit integers.

    `calibrate` runs a model on typical input. All other weights are shared with `model`.
    """
    if not is_tuning_on():
        raise EmpathyError(f"--pool-precision int8: {VARIABLE} is 0")
    twin = shallow_twin(model)
    seen: dict[nn.Module, list[Tensor]] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        seen.setdefault(layer, []).append(inputs[0].flatten(0, -2))

    linears = [layer for layer in twin.modules() if type(layer) is nn.Linear]
    hooks = [layer.register_forward_pre_hook(note) for layer in linears]
    calibrate(twin)
    for hook in hooks:
        hook.remove()
    typical = {layer: torch.cat(inputs) for layer, inputs in seen.items()}
    done = compile_encoders(twin, typical)
    for parent in list(twin.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear) and child in typical and child not in done:
                setattr(parent, name, Int8Linear(child, typical[child]))
    return twin
