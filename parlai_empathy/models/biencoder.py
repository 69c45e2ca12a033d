"""Context and reply are encoded apart; the highest cosine wins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.encoder import TextEncoder, Tokens
from parlai_empathy.models.extras import Ensemble, LabelHead


@dataclass(frozen=True)
class Truncation:
    """The paper's limits, in the model's own tokens."""

    context_tokens: int = 100
    reply_tokens: int = 100

    def check(self, encoder: TextEncoder) -> None:
        if max(self.context_tokens, self.reply_tokens) > encoder.max_tokens:
            raise EmpathyError(
                f"--text-truncate and --label-truncate may be at most {encoder.max_tokens} "
                f"with {encoder.origin['encoder']}"
            )


class BiEncoder(nn.Module):
    def __init__(
        self,
        encoder: TextEncoder,
        truncation: Truncation,
        head_labels: Sequence[str] = (),
        second_encoder: TextEncoder | None = None,
    ) -> None:
        super().__init__()
        truncation.check(encoder)
        self.encoder = encoder
        self.truncation = truncation
        self.head = LabelHead(encoder.width, head_labels) if head_labels else None
        self.ensemble = None
        if second_encoder:
            truncation.check(second_encoder)
            encoder.requires_grad_(False)
            self.ensemble = Ensemble(encoder.width, second_encoder, sides=2)

    def description(self) -> dict[str, Any]:
        second = self.ensemble.encoder.description() if self.ensemble else None
        return {"encoder": self.encoder.description(), "second_encoder": second}

    def context_tokens(self, context: Sequence[str], prefix: str = "") -> Tokens:
        limit = self.truncation.context_tokens
        second = self.ensemble.encoder.context_tokens(context, limit) if self.ensemble else None
        return self.encoder.context_tokens(context, limit, prefix)._replace(second=second)

    def reply_tokens(self, reply: str, prefix: str = "") -> Tokens:
        limit = self.truncation.reply_tokens
        second = self.ensemble.encoder.reply_tokens(reply, limit) if self.ensemble else None
        return self.encoder.reply_tokens(reply, limit, prefix)._replace(second=second)

    def forward(self, texts: Sequence[Tokens]) -> Tensor:
        """(texts, width), each row of length 1."""
        vectors = self.encoder(texts)
        if self.ensemble:
            second = self.ensemble.encoder([text.second for text in texts])
            is_reply = torch.tensor([[not text.marks[0]] for text in texts], device=vectors.device)
            as_context, as_reply = (self.ensemble(vectors, second, side) for side in (0, 1))
            vectors = torch.where(is_reply, as_reply, as_context)
        return nn.functional.normalize(vectors, dim=-1)

    def predict(self, contexts: Tensor) -> Sequence[str | None]:
        return self.head.predict(contexts) if self.head else [None] * len(contexts)

    def loss(
        self,
        contexts: Sequence[Tokens],
        replies: Sequence[Tokens],
        temperature: float,
        head_gold: Sequence[str | None] = (),
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss of each reply among the batch's, and figures for each example."""
        # Equal replies share a column, so that none is its own negative.
        columns = {tokens: index for index, tokens in enumerate(dict.fromkeys(replies))}
        queries, keys = self([*contexts, *columns]).split([len(contexts), len(columns)])
        scores = queries @ keys.T  # (contexts, columns)
        right = torch.tensor([columns[tokens] for tokens in replies], device=scores.device)
        losses = nn.functional.cross_entropy(scores / temperature, right, reduction="none")
        loss = losses.mean()
        if self.head:
            loss = self.head.averaged_with(loss, queries, head_gold)
        return loss, {"loss": losses, "batch_accuracy": scores.argmax(dim=1) == right}
