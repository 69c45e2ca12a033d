"""What a sentence-transformers model does around its transformer: prompts, pooling and layers."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from parlai_empathy.files import fingerprint

ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "SiLU", "Sigmoid")


@dataclass(frozen=True)
class SentenceRecipe:
    """In JSON's types, so that it travels in a model file. The defaults are plain mean pooling."""

    #: Keys of POOLING_MODES. Their vectors are laid end to end.
    pooling: list[str] = field(default_factory=lambda: ["mean"])
    #: After pooling. Each has a `kind`: Dense, LayerNorm or Normalize.
    layers: list[dict[str, Any]] = field(default_factory=list)
    context_prompt: str = ""
    reply_prompt: str = ""
    pools_prompt: bool = True
    lower_case: bool = False
    #: Only so many of the last layer's dimensions are kept.
    kept_width: int | None = None

    @property
    def is_plain(self) -> bool:
        return self == SentenceRecipe()

    def summary(self) -> str:
        """For a signature, such as `cls+Dense:1f3a...`. The hash covers prompts and sizes too."""
        steps = [*self.pooling, *(layer["kind"] for layer in self.layers)]
        if self.context_prompt or self.reply_prompt:
            steps.insert(0, "prompts")
        return f"{'+'.join(steps)}:{fingerprint(asdict(self))}"


class SentenceLayers(nn.Module):
    """From pooled token states to the sentence's vector. A plain recipe has no state."""

    def __init__(self, recipe: SentenceRecipe, token_width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(map(_layer, recipe.layers))
        widths = [len(recipe.pooling) * token_width]
        widths += [layer["outputs"] for layer in recipe.layers if "outputs" in layer]
        self.width = min(widths[-1], recipe.kept_width or widths[-1])
        if not recipe.is_plain:
            # Caches and raters know an encoder by the hash of its tensors. Two that differ only
            # in pooling or prompts must not be taken for one.
            spelt = json.dumps(asdict(recipe), sort_keys=True).encode()
            self.register_buffer("recipe", torch.tensor(list(spelt), dtype=torch.uint8))

    def forward(self, vectors: Tensor) -> Tensor:
        for layer in self.layers:
            vectors = layer(vectors)
        return vectors[:, : self.width].float()


class _Dense(nn.Module):
    """Its tensors have the names that they have in a sentence-transformers folder."""

    def __init__(self, layer: dict[str, Any]) -> None:
        super().__init__()
        self.linear = nn.Linear(layer["inputs"], layer["outputs"], layer["bias"])
        self.activation = getattr(nn, layer["activation"])()

    def forward(self, vectors: Tensor) -> Tensor:
        return self.activation(self.linear(vectors))


class _Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=-1)


def _layer(layer: dict[str, Any]) -> nn.Module:
    if layer["kind"] == "Dense":
        return _Dense(layer)
    if layer["kind"] == "LayerNorm":
        norm = nn.Sequential()
        norm.add_module("norm", nn.LayerNorm(layer["outputs"]))
        return norm
    return _Normalize()


def pool(states: Tensor, counted: Tensor, modes: Sequence[str]) -> Tensor:
    """A row for each text, from (texts, positions, width) and which of the positions count."""
    return torch.cat([POOLING_MODES[mode](states, counted) for mode in modes], dim=1)


def _weighted_mean(states: Tensor, weights: Tensor) -> Tensor:
    weights = weights[..., None].float()
    return (states * weights).sum(dim=1) / weights.sum(dim=1).clamp_min(1)


def _mean_by_root(states: Tensor, counted: Tensor) -> Tensor:
    return _weighted_mean(states, counted) * counted.sum(dim=1, keepdim=True).sqrt()


def _mean_by_position(states: Tensor, counted: Tensor) -> Tensor:
    return _weighted_mean(states, _counted_positions(counted))


def _largest(states: Tensor, counted: Tensor) -> Tensor:
    return states.masked_fill(~counted[..., None], -torch.inf).amax(dim=1)


def _first(states: Tensor, counted: Tensor) -> Tensor:
    return states[torch.arange(len(states)), counted.int().argmax(dim=1)]


def _last(states: Tensor, counted: Tensor) -> Tensor:
    return states[torch.arange(len(states)), _counted_positions(counted).argmax(dim=1)]


def _counted_positions(counted: Tensor) -> Tensor:
    """Each position's number, from 1, or 0 where it does not count."""
    return counted * torch.arange(1, counted.shape[1] + 1, device=counted.device)


#: By sentence-transformers' names.
POOLING_MODES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": _first,
    "max": _largest,
    "mean": _weighted_mean,
    "mean_sqrt_len_tokens": _mean_by_root,
    "weightedmean": _mean_by_position,
    "lasttoken": _last,
}
