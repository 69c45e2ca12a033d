"""BERTScore (Zhang et al. 2020): greedy matching of token embeddings, without idf or rescaling."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoTokenizer

from parlai_empathy import progress
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.encoders.bertscore_layers import tuned_layer
from parlai_empathy.models.hardware import choose_device
from parlai_empathy.models.pretrained import load_pretrained

_BATCH = 32
#: Examples whose embeddings are held at once.
_CHUNK = 512

#: Unit vectors (tokens, width), and which tokens are words rather than markers.
_Embedded = tuple[torch.Tensor, torch.Tensor]

_log = logging.getLogger(__name__)


class BertScorer:
    def __init__(self, name: str, layer: int | None = None, no_cuda: bool = False) -> None:
        self._tokenizer = load_pretrained(AutoTokenizer, name, "--bertscore")
        config = load_pretrained(AutoConfig, name, "--bertscore")
        if config.is_encoder_decoder or self._tokenizer.pad_token is None:
            raise EmpathyError(f"--bertscore {name}: not an encoder such as BERT or RoBERTa")
        _end_at_layer(config, name, layer)
        model = load_pretrained(AutoModel, name, "--bertscore", config=config)
        weights = hashlib.sha256()
        for key, tensor in sorted(model.state_dict().items()):
            if not key.startswith("pooler"):  # Often missing from the file, and then random.
                weights.update(tensor.float().contiguous().numpy().data)
        #: As it stands in signatures.
        self.settings = (
            f"model:{Path(name).name}|weights:{weights.hexdigest()[:16]}"
            f"|layer:{model.config.num_hidden_layers}|idf:no|rescale:no"
        )
        # As in the authors' code: RoBERTa would spell a first word unlike any other.
        self._prefix = " " if model.config.model_type == "roberta" else ""
        positions = model.config.max_position_embeddings  # XLNet has no limit, and says -1.
        self._limit = min(self._tokenizer.model_max_length, positions if positions > 0 else 512)
        self._device = choose_device(allow_cuda=not no_cuda)
        self._model = model.float().to(self._device).eval()

    def score(
        self, replies: Sequence[str], references: Sequence[Sequence[str]]
    ) -> list[tuple[float, ...]]:
        """Precision, recall and F1 from 0 to 100; each is the best over a reply's references."""
        pairs = list(zip(replies, references, strict=True))
        scores = []
        with progress.step("BERTScore", len(pairs), "replies") as step:
            for start in range(0, len(pairs), _CHUNK):
                chunk = pairs[start : start + _CHUNK]
                embedded = self._embed({text for reply, texts in chunk for text in (reply, *texts)})
                for reply, texts in chunk:
                    each = [_match(embedded[reply], embedded[text]) for text in texts]
                    scores.append(tuple(map(max, zip(*each, strict=True))))
                step.advance(len(chunk))
        return scores

    @torch.inference_mode()
    def _embed(self, texts: set[str]) -> dict[str, _Embedded]:
        ordered = sorted(texts, key=lambda text: (len(text), text))
        embedded = {}
        for start in range(0, len(ordered), _BATCH):
            batch = ordered[start : start + _BATCH]
            inputs = self._tokenizer(
                [self._prefix + text.strip() if text.strip() else "" for text in batch],
                padding=True,
                truncation=True,
                max_length=self._limit,
                return_special_tokens_mask=True,
                return_tensors="pt",
            )
            is_word = inputs.pop("special_tokens_mask") == 0
            is_token = inputs["attention_mask"].bool()
            states = self._model(**inputs.to(self._device)).last_hidden_state
            vectors = torch.nn.functional.normalize(states, dim=-1).cpu()
            for index, text in enumerate(batch):
                embedded[text] = vectors[index, is_token[index]], is_word[index, is_token[index]]
        return embedded


def _end_at_layer(config: Any, name: str, layer: int | None) -> None:
    """Change `config`, so that the layers above are neither loaded nor run."""
    depth = config.num_hidden_layers
    layer = layer or tuned_layer(name)
    if layer is None:
        _log.warning(
            "--bertscore %s: BERTScore's authors tuned no layer for a model of this name, so its "
            "last layer, %d, is used.",
            *(name, depth),
        )
        return
    if layer > depth:  # transformers would make up the missing layers at random.
        raise EmpathyError(
            f"--bertscore {name}: a model of this name is read at layer {layer}, and this one has "
            f"{depth}; if it is another model, rename its folder"
        )
    config.num_hidden_layers = layer
    if isinstance(getattr(config, "attention_window", None), list):  # Longformer's, by layer.
        config.attention_window = config.attention_window[:layer]


def _match(reply: _Embedded, reference: _Embedded) -> tuple[float, float, float]:
    if not reply[1].any() or not reference[1].any():
        return 0.0, 0.0, 0.0
    # As in the authors' code, a word may match a marker, but markers are not averaged.
    similarity = reply[0] @ reference[0].T
    precision = 100 * float(similarity.amax(dim=1)[reply[1]].mean())
    recall = 100 * float(similarity.amax(dim=0)[reference[1]].mean())
    total = precision + recall
    return precision, recall, 2 * precision * recall / total if total else 0.0
