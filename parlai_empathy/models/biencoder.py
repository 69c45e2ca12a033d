"""Context and reply are encoded apart; the highest cosine wins."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.encoder import TextEncoder, Tokens


@dataclass(frozen=True)
class Truncation:
    """The paper's limits, in the encoder's own tokens."""

    context_tokens: int = 100
    reply_tokens: int = 100


class BiEncoder(nn.Module):
    def __init__(self, encoder: TextEncoder, truncation: Truncation) -> None:
        super().__init__()
        if max(truncation.context_tokens, truncation.reply_tokens) > encoder.max_tokens:
            raise EmpathyError(
                f"--text-truncate and --label-truncate may be at most {encoder.max_tokens} "
                f"with {encoder.origin['encoder']}"
            )
        self.encoder = encoder
        self.truncation = truncation

    def context_tokens(self, context: Sequence[str]) -> Tokens:
        return self.encoder.context_tokens(context, self.truncation.context_tokens)

    def reply_tokens(self, reply: str) -> Tokens:
        return self.encoder.reply_tokens(reply, self.truncation.reply_tokens)

    def forward(self, texts: Sequence[Tokens]) -> Tensor:
        """(texts, width), each row of length 1."""
        return nn.functional.normalize(self.encoder(texts), dim=-1)

    def loss(
        self, contexts: Sequence[Sequence[str]], replies: Sequence[str], temperature: float
    ) -> tuple[Tensor, Tensor]:
        """Each example's loss among the batch's replies, and whether its reply came first."""
        reply_tokens = [self.reply_tokens(reply) for reply in replies]
        # Equal replies share a column, so that none is its own negative.
        columns = {tokens: index for index, tokens in enumerate(dict.fromkeys(reply_tokens))}
        vectors = self([*map(self.context_tokens, contexts), *columns])
        scores = vectors[: len(contexts)] @ vectors[len(contexts) :].T  # (contexts, columns)
        right = torch.tensor([columns[tokens] for tokens in reply_tokens], device=scores.device)
        losses = nn.functional.cross_entropy(scores / temperature, right, reduction="none")
        return losses, scores.argmax(dim=1) == right
