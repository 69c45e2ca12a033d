"""Run BERT and its kin on texts laid end to end, so that a CPU multiplies no padding."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from parlai_empathy.models.cpu.products import fastest_products
from parlai_empathy.models.cpu.switch import is_tuning_on

_FAMILY = ("bert", "roberta", "xlm-roberta", "mpnet")
#: Tokens in one pass. Inference stays in the CPU's cache; training adds up fewer gradients.
_PASS_TOKENS, _TRAINING_PASS_TOKENS = 768, 4096


def can_pack(transformer: Any) -> bool:
    """Whether `packed_states` can run it. Any other model, or one with dropout on, cannot."""
    config = transformer.config
    return bool(
        is_tuning_on()
        and config.model_type in _FAMILY
        and transformer.device.type == "cpu"
        and not transformer.training
        and not getattr(config, "is_decoder", False)
        and getattr(config, "position_embedding_type", None) in (None, "absolute")
    )


def packed_passes(lengths: Sequence[int]) -> list[list[int]]:
    """The indices of `lengths`, shortest first, in groups that each fill one pass."""
    room = _TRAINING_PASS_TOKENS if torch.is_grad_enabled() else _PASS_TOKENS
    groups: list[list[int]] = []
    used = room
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if used + lengths[index] > room:
            groups.append([])
            used = 0
        groups[-1].append(index)
        used += lengths[index]
    return groups


def packed_states(transformer: Any, embedded: Tensor, lengths: Sequence[int]) -> Tensor:
    """The last layer's (tokens, width), from the same shape. Sorted `lengths` are fastest."""
    states = first_states(transformer, embedded, lengths)
    bias = position_bias(transformer, max(lengths))
    runs = _runs(lengths)
    with fastest_products(len(states)):
        for layer in transformer.encoder.layer:
            *projections, merge, norm = attention_parts(layer.attention)
            inputs = _in_product_precision(states)
            mixed = torch.cat([project(inputs) for project in projections], dim=1)
            heard = _attend(mixed, runs, transformer.config.num_attention_heads, bias)
            states = norm(merge(heard) + states)
            states = layer.output(layer.intermediate(states), states)
    return states


def first_states(transformer: Any, embedded: Tensor, lengths: Sequence[int]) -> Tensor:
    """Add each token's position in its own text to (tokens, width), as the first layer takes it."""
    is_bert = transformer.config.model_type == "bert"
    first = 0 if is_bert else transformer.embeddings.padding_idx + 1
    spans = [torch.arange(first, first + length).repeat(count) for count, length in _runs(lengths)]
    positions = torch.cat(spans)[None]
    states: Tensor = transformer.embeddings(
        inputs_embeds=embedded[None],
        position_ids=positions,
        token_type_ids=torch.zeros_like(positions),
    )[0]
    return states


def position_bias(transformer: Any, length: int) -> Tensor | None:
    """Give what MPNet adds to attention's scores: (1, heads, length, length)."""
    if transformer.config.model_type != "mpnet":
        return None
    bias: Tensor = transformer.encoder.compute_position_bias(torch.empty(1, length))
    return bias


def attention_parts(attention: Any) -> tuple[Any, ...]:
    """Give the layers for queries, keys, values and output, and the norm after them."""
    if hasattr(attention, "attn"):
        inner = attention.attn
        return inner.q, inner.k, inner.v, inner.o, attention.LayerNorm
    inner, output = attention.self, attention.output
    return inner.query, inner.key, inner.value, output.dense, output.LayerNorm


def _runs(lengths: Sequence[int]) -> list[tuple[int, int]]:
    """Give the count and the length of each run of texts that are equally long."""
    return [(len(list(same)), length) for length, same in itertools.groupby(lengths)]


def _in_product_precision(states: Tensor) -> Tensor:
    """Cast once, where autocast would do it for each product."""
    is_half = torch.is_autocast_enabled("cpu")
    return states.to(torch.get_autocast_dtype("cpu")) if is_half else states


def _attend(
    mixed: Tensor, runs: Sequence[tuple[int, int]], heads: int, bias: Tensor | None
) -> Tensor:
    """Texts of one length attend together, and so need no mask."""

    def each_run() -> Iterator[Tensor]:
        pieces = mixed.split([count * length for count, length in runs])
        for piece, (count, length) in zip(pieces, runs, strict=True):
            queries, keys, values = (
                piece.float().view(count, length, 3, heads, -1).permute(2, 0, 3, 1, 4)
            )
            own_bias = None if bias is None else bias[..., :length, :length]
            heard = nn.functional.scaled_dot_product_attention(queries, keys, values, own_bias)
            yield heard.transpose(1, 2).reshape(count * length, -1)

    # These products are tiny, and in bfloat16 their gradient takes ten times as long.
    with torch.autocast("cpu", enabled=False):
        return torch.cat(list(each_run()))
