"""Read prompts one by one: no work goes into padding, or into a start that was just read."""

import inspect
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

#: Keys and values of each layer, both (prompts, heads, tokens, width).
States = list[tuple[Tensor, Tensor]]


class Prefill:
    """A task's instructions and examples open every prompt, so their states are kept."""

    def __init__(self, model: Any, cache_argument: str) -> None:
        self._cache_argument = cache_argument
        self._model = model
        self._last: list[int] = []
        self._last_states: States = []

    @classmethod
    @torch.inference_mode()
    def of(cls, model: Any, cache_argument: str) -> "Prefill | None":
        """None where states cannot be cut and padded: sliding windows, recurrent layers."""
        if "position_ids" not in inspect.signature(model.forward).parameters:
            return None
        probe = torch.zeros(1, 1, dtype=torch.long, device=model.device)
        cache = model.base_model(input_ids=probe, use_cache=True).get(cache_argument)
        kinds = {type(part).__name__ for part in (cache, *getattr(cache, "layers", ()))}
        return cls(model, cache_argument) if kinds == {"DynamicCache", "DynamicLayer"} else None

    def cache(self, prompts: Sequence[list[int]]) -> Any:
        """As if the prompts had been read together, padded on the left."""
        width = max(map(len, prompts))

        def joined(parts: Sequence[Tensor]) -> Tensor:
            return torch.cat([nn.functional.pad(p, (0, 0, width - p.shape[2], 0)) for p in parts])

        layers = zip(*map(self._read, prompts), strict=True)
        return _cache_of(
            [(joined([k for k, _ in layer]), joined([v for _, v in layer])) for layer in layers]
        )

    def _read(self, prompt: list[int]) -> States:
        # At least one token is left for the model to read.
        known = len(os.path.commonprefix([self._last, prompt[:-1]]))
        kept = [(k[:, :, :known], v[:, :, :known]) for k, v in self._last_states] if known else []
        cache = _cache_of(kept)
        rest = torch.tensor([prompt[known:]], device=self._model.device)
        self._model.base_model(input_ids=rest, use_cache=True, **{self._cache_argument: cache})
        self._last = prompt
        self._last_states = [(layer.keys, layer.values) for layer in cache.layers]
        return self._last_states


def _cache_of(states: States) -> Any:
    from transformers import DynamicCache

    cache = DynamicCache()
    for layer, (keys, values) in enumerate(states):
        cache.update(keys, values, layer)
    return cache


def encoded_apart(model: Any, prompts: Sequence[list[int]]) -> Any:
    """An encoder-decoder's reading of the prompts, padded on the right."""
    from transformers.modeling_outputs import BaseModelOutput

    encoder = model.get_encoder()
    states = [encoder(input_ids=torch.tensor([ids], device=model.device))[0][0] for ids in prompts]
    padded: Any = nn.utils.rnn.pad_sequence(states, batch_first=True)
    return BaseModelOutput(last_hidden_state=padded)
