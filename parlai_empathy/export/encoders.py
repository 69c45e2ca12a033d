"""Our encoder as a stock transformer, with one turn mark added to its word embeddings."""

from typing import Any

import torch
from torch import Tensor

from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.encoders.tokens import special_ids


@torch.no_grad()
def copy_with_mark(encoder: TextEncoder, body: Any, mark: Tensor) -> None:
    """Give `body` the encoder's weights, so that it reads every token with this mark."""
    if pooler := getattr(body, "pooler", None):
        for parameter in pooler.parameters():  # Ours has none, and it would be left random.
            parameter.zero_()
    body.load_state_dict(encoder.transformer.state_dict(), strict=False)
    embeddings = body.get_input_embeddings()
    embeddings.weight += mark.cpu() / getattr(embeddings, "embed_scale", 1)


def framed_length(encoder: TextEncoder, limit: int, prompt: str = "") -> int:
    """Give our limit on a text's tokens as others count it: with special tokens and prompt."""
    opening, closing = special_ids(encoder.tokenizer)
    prompt_ids = encoder.tokenizer.encode(prompt.strip(), add_special_tokens=False).ids
    return limit + len(opening) + len(closing) + len(prompt_ids)
