"""The layers of BERT and its kin in ONNX Runtime, for encoding many texts with fixed weights."""

import copy
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from parlai_empathy.models.cpu.graph import Graph
from parlai_empathy.models.cpu.int8_products import (
    Layer,
    fixed_range_products,
    token_range_product,
)
from parlai_empathy.models.cpu.packed import attention_parts, can_pack, first_states, position_bias

#: Tokens in one pass: enough to repay reading the weights, and few enough for the CPU's cache.
_PASS_TOKENS = 1024
_LEAST_GELU = -0.17

Model = TypeVar("Model", bound=nn.Module)
#: What each linear layer was given for typical texts, as (tokens, inputs).
Typical = Mapping[nn.Module, Tensor]


class CompiledLayers:
    """A copy of a transformer's layers as they are now. With `typical`, it multiplies in int8."""

    def __init__(self, transformer: Any, typical: Typical | None = None) -> None:
        self._transformer = transformer
        # A graph for each layer, since one may hold at most 2 GB.
        self._layers = [
            _compiled_layer(layer, transformer.config, typical)
            for layer in transformer.encoder.layer
        ]

    @staticmethod
    def passes(lengths: Sequence[int]) -> list[list[int]]:
        """Group the indices of `lengths`. A group's texts have one length, and need no mask."""
        order = sorted(range(len(lengths)), key=lengths.__getitem__)
        groups = []
        for length, indices in itertools.groupby(order, key=lengths.__getitem__):
            same = list(indices)
            count = min(len(same), -(-len(same) * length // _PASS_TOKENS))
            groups += [same[start::count] for start in range(count)]
        return groups

    def states(
        self, embedded: Sequence[Tensor], lengths: Sequence[Sequence[int]]
    ) -> Iterator[Tensor]:
        """Give each pass's last (tokens, width), from its embedded tokens and its texts' lengths.

        A thread takes whole passes. Threads that shared each product would wait for each other
        after every one, and longest when another program has taken a core.
        """
        threads = ThreadPoolExecutor(torch.get_num_threads())
        try:
            for states in threads.map(self._run, map(self._inputs, embedded, lengths)):
                yield torch.from_numpy(states)
        finally:
            threads.shutdown(cancel_futures=True)

    @torch.no_grad()
    def _inputs(self, embedded: Tensor, lengths: Sequence[int]) -> dict[str, np.ndarray]:
        heads = self._transformer.config.num_attention_heads
        inputs = {
            "states": first_states(self._transformer, embedded, lengths).numpy(),
            "head_shape": np.array([lengths[0], len(lengths), heads, -1], np.int64),
        }
        if (bias := position_bias(self._transformer, lengths[0])) is not None:
            inputs["bias"] = bias.numpy()
        return inputs

    def _run(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        length, texts, *_ = inputs["head_shape"]
        states = _regrouped(inputs.pop("states"), texts)
        for layer in self._layers:
            states = layer(states=states, **inputs)
        return _regrouped(states, length)


def _regrouped(rows: np.ndarray, groups: int) -> np.ndarray:
    """Turn rows that go text by text into rows that go position by position, or back."""
    return rows.reshape(groups, -1, rows.shape[1]).swapaxes(0, 1).reshape(rows.shape)


def compiled(model: Model) -> Model:
    """Give a faster copy for inference, or the model itself if it has nothing to compile.

    Its vectors differ by float32's rounding. It is good for the present weights only.
    """
    if not any(map(_is_compilable, model.eval().modules())):
        return model
    twin = shallow_twin(model)
    compile_encoders(twin)
    return twin


def shallow_twin(model: Model) -> Model:
    """Copy a model's modules for inference, sharing its weights and tokenizers."""
    members = (value for module in model.modules() for value in vars(module).values())
    shared = [*model.parameters(), *(value for value in members if isinstance(value, Tokenizer))]
    return copy.deepcopy(model, {id(value): value for value in shared}).eval()


def compile_encoders(twin: nn.Module, typical: Typical | None = None) -> set[nn.Module]:
    """Fill in each encoder's `compiled_layers`, and give the modules that these stand in for."""
    replaced: set[nn.Module] = set()
    encoders: list[Any] = list(filter(_is_compilable, twin.modules()))
    for encoder in encoders:
        encoder.compiled_layers = CompiledLayers(encoder.transformer, typical)
        replaced.update(encoder.transformer.encoder.modules())
    return replaced


def _is_compilable(module: Any) -> bool:
    if not hasattr(module, "compiled_layers") or not can_pack(module.transformer):
        return False
    # The graph copies plain weights, so it would miss what a wrapper, such as an adapter, adds.
    linears = (part for part in module.transformer.modules() if hasattr(part, "in_features"))
    is_plain = all(type(linear) is nn.Linear for linear in linears)
    return is_plain and module.transformer.config.hidden_act == "gelu"


def weights_of(linear: Any) -> tuple[Tensor, Tensor]:
    weight = linear.weight.detach()
    return weight, weight.new_zeros(len(weight)) if linear.bias is None else linear.bias.detach()


def _compiled_layer(layer: Any, config: Any, typical: Typical | None) -> Callable[..., np.ndarray]:
    has_bias = config.model_type == "mpnet"
    graph = Graph(
        states=np.float32, head_shape=np.int64, **({"bias": np.float32} if has_bias else {})
    )

    def products(rows: str, *linears: nn.Linear, follows_gelu: bool = False) -> list[str]:
        if typical is None:
            return [graph.add("Gemm", rows, *weights_of(linear), transB=1) for linear in linears]
        weight, bias = map(torch.cat, zip(*map(weights_of, linears), strict=True))
        joined = Layer(weight, bias, typical[linears[0]])
        if follows_gelu:  # A few tokens' values are far larger than the others'.
            return [token_range_product(graph, rows, joined, _LEAST_GELU)]
        return fixed_range_products(graph, rows, joined, len(linears))

    def normed_sum(left: str, right: str, norm: nn.LayerNorm) -> str:
        total = graph.add("Add", left, right)
        return graph.add("LayerNormalization", total, norm.weight, norm.bias, epsilon=norm.eps)

    *projections, merge, attention_norm = attention_parts(layer.attention)
    [merged] = products(_attend(graph, products("states", *projections), config, has_bias), merge)
    states = normed_sum(merged, "states", attention_norm)
    [wide] = products(states, layer.intermediate.dense)
    [narrow] = products(graph.add("Gelu", wide), layer.output.dense, follows_gelu=True)
    return graph.function(normed_sum(narrow, states, layer.output.LayerNorm))


def _attend(graph: Graph, projected: Sequence[str], config: Any, has_bias: bool) -> str:
    # Each is (length, texts, heads, head width). `transBatch` reads that as (texts, heads, length,
    # head width) without a copy, which is why the rows go by position first.
    queries, keys, values = (graph.add("Reshape", rows, "head_shape") for rows in projected)
    scale = (config.hidden_size // config.num_attention_heads) ** -0.5
    scores = graph.add(
        "FusedMatMul", queries, keys, transBatchA=1, transBatchB=1, transB=1, alpha=scale
    )
    if has_bias:
        scores = graph.add("Add", scores, "bias")
    heard = graph.add("FusedMatMul", graph.add("Softmax", scores), values, transBatchB=1)
    heard = graph.add("Transpose", heard, perm=[2, 0, 1, 3])
    return graph.add("Reshape", heard, np.array([-1, config.hidden_size], np.int64))
