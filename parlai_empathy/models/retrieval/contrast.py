"""A training batch as vectors: each context is to pick its own reply from among all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from parlai_empathy.models.encoders.encoder import Tokens

Encode = Callable[[Sequence[Tokens]], Tensor]


@dataclass(frozen=True)
class Contrast:
    #: (contexts, width)
    queries: Tensor
    #: The distinct replies. Equal ones share a column, so that none is its own negative.
    columns: Sequence[Tokens]
    #: (columns, width)
    keys: Tensor
    #: The column of each context's gold reply.
    right: Tensor

    @classmethod
    def of(cls, contexts: Sequence[Tokens], replies: Sequence[Tokens], encode: Encode) -> Self:
        columns = {tokens: index for index, tokens in enumerate(dict.fromkeys(replies))}
        queries, keys = encode([*contexts, *columns]).split([len(contexts), len(columns)])
        right = torch.tensor([columns[tokens] for tokens in replies], device=keys.device)
        return cls(queries, list(columns), keys, right)

    def with_negatives(self, replies: Sequence[Tokens], encode: Encode) -> Self:
        """Add more wrong replies, which every context then has to beat."""
        known = set(self.columns)
        if not (new := [tokens for tokens in dict.fromkeys(replies) if tokens not in known]):
            return self
        keys = torch.cat([self.keys, encode(new)])
        return replace(self, columns=[*self.columns, *new], keys=keys)

    def scores(self) -> Tensor:
        """(contexts, columns)"""
        return self.queries @ self.keys.T
