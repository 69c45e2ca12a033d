"""A causal model's loss on replies, with each conversation read once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from parlai_empathy.models.encoders.tokens import passes


def carriers_of(texts: Sequence[list[int]]) -> list[int]:
    """For each text, give the index of one that starts with it, and that starts no other."""
    order = sorted(range(len(texts)), key=texts.__getitem__)
    carriers = list(range(len(texts)))
    # In sorted order, a text that starts any other starts the next.
    for index, following in reversed(list(zip(order, order[1:], strict=False))):
        if texts[following][: len(texts[index])] == texts[index]:
            carriers[index] = carriers[following]
    return carriers


def reply_losses(
    transformer: Any, prompts: Sequence[list[int]], replies: Sequence[list[int]]
) -> Tensor:
    """Give each reply's negative log-likelihood after its prompt, summed over its tokens.

    No token sees a later one, so a turn is scored in the pass of any later turn that repeats it.
    """
    texts = [(prompt + reply)[:-1] for prompt, reply in zip(prompts, replies, strict=True)]
    carriers, device = carriers_of(texts), transformer.device
    read = sorted(set(carriers))
    totals = torch.zeros(len(texts), device=device)
    for group in passes([len(texts[index]) for index in read], device):
        row_of = {read[place]: row for row, place in enumerate(group)}
        scored = [
            (index, row_of[carrier], len(prompts[index]) - 1 + offset, token)
            for index, carrier in enumerate(carriers)
            if carrier in row_of
            for offset, token in enumerate(replies[index])
        ]
        owners, rows, columns, tokens = torch.tensor(scored, device=device).unbind(dim=1)
        logits = _logits_at(transformer, [texts[index] for index in row_of], rows, columns)
        losses = nn.functional.cross_entropy(logits, tokens, reduction="none")
        totals = totals.index_add(0, owners, losses.float())
    return totals


def _logits_at(
    transformer: Any, texts: Sequence[list[int]], rows: Tensor, columns: Tensor
) -> Tensor:
    """Give (places, vocabulary). The output layer is a third of a small model's work."""
    ids = nn.utils.rnn.pad_sequence(list(map(torch.tensor, texts)), batch_first=True)
    # A hook, so that whatever the model does to its logits afterwards is still done.
    with transformer.get_output_embeddings().register_forward_pre_hook(
        lambda _, states: states[0][rows, columns][None]
    ):
        # No mask is needed: padding comes last, and no earlier token looks at it.
        logits: Tensor = transformer(input_ids=ids.to(rows.device), use_cache=False).logits
    return logits[0]
