"""Vectors of sentences from a frozen encoder, on the CPU and in float32 so that they repeat."""

import functools
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from parlai_empathy import progress
from parlai_empathy.models.checkpoint import tensors_hash
from parlai_empathy.models.cpu.products import fastest_products
from parlai_empathy.models.encoders.tokens import passes, special_ids, token_ids
from parlai_empathy.models.hardware import choose_device
from parlai_empathy.models.pretrained import load_pretrained, load_tokenizer

FLAG = "--profile-encoder"

_MOST_TOKENS = 80
#: About 140 MB with the default encoder.
_REMEMBERED = 30_000


class Encoder:
    """A text's vector is the mean of its token states in three layers, the last one last.

    The last layer of a sentence encoder keeps the topic. Earlier ones keep more of the form,
    which is what tells a question from advice.
    """

    def __init__(self, name: str) -> None:
        from transformers import AutoModel

        self._device = choose_device(allow_cuda=False)
        self._model = load_pretrained(AutoModel, name, FLAG).float().eval()
        self._model.pooler = None  # Unused, and random in some models: it would spoil the hash.
        tokenizer = load_tokenizer(name, FLAG).backend_tokenizer
        self._opening, self._closing = special_ids(tokenizer)
        self.ids = token_ids(tokenizer)
        depth = self._model.config.num_hidden_layers
        self._layers = [max(1, depth * third // 3) for third in (1, 2, 3)]
        self.layer_width = int(self._model.config.hidden_size)
        self._known: dict[str, np.ndarray] = {}
        # Old versions of transformers count position ids among the state; they are no weights.
        weights = dict(self._model.named_parameters())
        self.signature = f"{Path(name).name}@{tensors_hash(weights)[:8]}"

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, 3 * layer width)."""
        if new := sorted(set(texts) - self._known.keys()):
            self._known.update(zip(new, self._encoded(new), strict=True))
        vectors = np.empty((len(texts), 3 * self.layer_width), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = self._known[text]
        for text in list(itertools.islice(self._known, max(0, len(self._known) - _REMEMBERED))):
            del self._known[text]
        return vectors

    @torch.inference_mode()
    def _encoded(self, texts: Sequence[str]) -> list[np.ndarray]:
        rows = [[*self._opening, *self.ids(t)[:_MOST_TOKENS], *self._closing] or [0] for t in texts]
        vectors: dict[int, np.ndarray] = {}
        with progress.step("Reading sentences", len(rows)) as step:
            for group in passes(list(map(len, rows)), self._device):
                lengths = torch.tensor([len(rows[index]) for index in group])
                mask = torch.arange(int(lengths.max())) < lengths[:, None]
                ids = torch.zeros(mask.shape, dtype=torch.long)
                ids[mask] = torch.tensor([token for index in group for token in rows[index]])
                with fastest_products(mask.numel()):
                    output = self._model(ids, attention_mask=mask.long(), output_hidden_states=True)
                states = torch.cat([output.hidden_states[layer] for layer in self._layers], dim=2)
                means = (states * mask[..., None]).sum(dim=1) / lengths[:, None]
                vectors.update(zip(group, (mean.numpy().copy() for mean in means), strict=True))
                step.advance(len(group))
        return [vectors[index] for index in range(len(rows))]

    @functools.cached_property
    def token_vectors(self) -> np.ndarray:
        """The encoder's own table, centred. It compares words at no cost."""
        table = self._model.get_input_embeddings().weight.detach().numpy()
        return np.asarray(table - table.mean(axis=0))

    def topic(self, vectors: np.ndarray) -> np.ndarray:
        """The last layer's part of vectors."""
        return vectors[:, -self.layer_width :]


def unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1e-9))
