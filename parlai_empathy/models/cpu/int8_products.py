"""A linear layer in 8-bit integers, as operators of an ONNX graph.

In both kinds, a token's result depends on no other token, so no text sets another's precision.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from parlai_empathy.models.cpu.graph import Graph

# Without VNNI, a CPU adds two products in 16 bits: 255 × 63 × 2 is the most that fits.
_LARGEST_WEIGHT = 63
_LARGEST_INPUT = 255
_MIDDLE = np.uint8(128)
#: A fixed range is this much wider than the typical inputs. What lies beyond it is cut off.
_HEADROOM = 1.2


class Layer(NamedTuple):
    #: (outputs, inputs)
    weight: Tensor
    bias: Tensor
    #: (tokens, inputs)
    typical: Tensor

    def balanced(self) -> tuple[Tensor, "Layer"]:
        """Give a factor for each input, and the layer that takes inputs multiplied by it.

        A few inputs are far larger than the rest. The weights take over half of that range.
        """
        factors = (_largest(self.weight, 0) / _largest(self.typical, 0)).sqrt()
        return factors, Layer(self.weight / factors, self.bias, self.typical * factors)

    def rounded(self) -> tuple[Tensor, Tensor, Tensor]:
        """Give (inputs, outputs) integers, their scales, and a bias less their mean error."""
        scales = _largest(self.weight, 1) / _LARGEST_WEIGHT
        levels = (self.weight / scales[:, None]).round()
        error = (self.weight - levels * scales[:, None]) @ self.typical.mean(dim=0)
        return levels.T.to(torch.int8), scales, self.bias + error


def fixed_range_products(graph: Graph, rows: str, layer: Layer, parts: int = 1) -> list[str]:
    """Multiply rows whose size varies little, as after a layer norm. This kind is faster.

    The outputs come in `parts` of equal width, for layers that were joined to share an input.
    """
    factors, layer = layer.balanced()
    levels, scales, bias = layer.rounded()
    low, high = min(float(layer.typical.min()), -1e-3), max(float(layer.typical.max()), 1e-3)
    step = np.float32(_HEADROOM * (high - low) / _LARGEST_INPUT)
    zero = np.uint8(round(_LARGEST_INPUT * -low / (high - low)))
    inputs = graph.add("QuantizeLinear", graph.add("Mul", rows, factors), step, zero)
    pieces = zip(*(whole.chunk(parts, dim=-1) for whole in (levels, scales, bias)), strict=True)
    return [
        graph.add("MatMulIntegerToFloat", inputs, part, step, part_scales, zero, "", part_bias)
        for part, part_scales, part_bias in pieces
    ]


def token_range_product(graph: Graph, rows: str, layer: Layer, least: float | None = None) -> str:
    """Multiply any rows, each on a scale of its own.

    `least` says that no input is below it, which spares two passes over wide rows.
    """
    if least is None:
        factors, layer = layer.balanced()
        rows = graph.add("Mul", rows, factors)
        sizes, floor = graph.add("Abs", rows), 1e-12
    else:
        sizes, floor = rows, -least
    levels, scales, bias = layer.rounded()
    largest = graph.add("ReduceMax", sizes, axes=[1], keepdims=0)
    steps = graph.add("Div", graph.add("Max", largest, np.float32(floor)), np.float32(127))
    zeros = graph.add("Expand", _MIDDLE, graph.add("Shape", steps))
    inputs = graph.add("QuantizeLinear", rows, steps, zeros, axis=0)
    products = graph.add("MatMulIntegerToFloat", inputs, levels, np.float32(1), scales, _MIDDLE)
    scaled = graph.add("Mul", products, graph.add("Unsqueeze", steps, np.array([1], np.int64)))
    return graph.add("Add", scaled, bias)


def _largest(values: Tensor, dim: int) -> Tensor:
    return values.abs().amax(dim=dim).clamp_min(1e-3)
