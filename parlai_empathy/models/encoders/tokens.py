"""Tokenise once, and batch texts of like length."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from tokenizers import Tokenizer

#: Text is cut to this many characters for each token allowed, before it is tokenised.
MAX_CHARACTERS_PER_TOKEN = 100
#: Padded tokens in one pass. On a CPU, small passes pad less and stay in its cache.
_PASS_TOKENS = {"cpu": 768, "cuda": 32_768}
#: What one more pass costs, in tokens: every weight is read again, and its gradient added.
_PASS_CHARGE = {"cpu": 40, "cuda": 4096}


def token_ids(tokenizer: Tokenizer) -> Callable[[str], list[int]]:
    """A text's own ids. An utterance recurs in each later context, so they are remembered."""
    tokenizer.no_padding()
    tokenizer.no_truncation()

    @functools.lru_cache(maxsize=200_000)
    def ids(text: str) -> list[int]:
        # A terminal can hand over lone surrogates, which the tokenizer refuses.
        text = text.encode("utf-8", "ignore").decode()
        return list(tokenizer.encode(text, add_special_tokens=False).ids)

    return ids


def special_ids(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """What the tokenizer puts before and after a text, such as [CLS] and [SEP]."""
    tokenizer.no_padding()
    probe = tokenizer.encode("a")
    text_places = [
        index for index, sequence in enumerate(probe.sequence_ids) if sequence is not None
    ]
    return probe.ids[: text_places[0]], probe.ids[text_places[-1] + 1 :]


def passes(lengths: Sequence[int], device: torch.device) -> list[list[int]]:
    """The indices of `lengths`, shortest first, in groups that each fit one forward pass.

    The cuts are those that cost least, counting padded tokens and a charge for each pass.
    """
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    room, charge = _PASS_TOKENS[device.type], _PASS_CHARGE[device.type]
    # For the shortest n texts: the least cost, and where their last group then starts.
    costs, starts = np.zeros(len(order) + 1, dtype=np.int64), [0]
    for end, index in enumerate(order, start=1):
        first = max(0, end - max(1, room // max(1, lengths[index])))
        options = costs[first:end] + np.arange(end - first, 0, -1) * lengths[index]
        starts.append(first + int(options.argmin()))
        costs[end] = options.min() + charge
    groups: list[list[int]] = []
    end = len(order)
    while end:
        groups.append(order[starts[end] : end])
        end = starts[end]
    return groups[::-1]
