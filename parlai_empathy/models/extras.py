"""The paper's two additions to a listener: a label head, and a second, frozen encoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from parlai_empathy.models.encoders.encoder import TextEncoder

HEAD_DROPOUT = 0.2


class LabelHead(nn.Module):
    """Multitask: a linear layer from the encoded context to its emotion or strategy."""

    def __init__(self, width: int, labels: Sequence[str]) -> None:
        super().__init__()
        self.labels = tuple(labels)
        self.linear = nn.Linear(width, len(labels))

    def forward(self, vectors: Tensor, dropout: float = 0.0) -> Tensor:
        # Encoders differ widely in scale; this gives the head the same one from each.
        vectors = nn.functional.layer_norm(vectors, vectors.shape[-1:])
        return self.linear(nn.functional.dropout(vectors, dropout, training=True))

    def predict(self, vectors: Tensor) -> list[str]:
        with torch.inference_mode():
            best = self(vectors.to(self.linear.weight.device)).argmax(dim=1)
        return [self.labels[index] for index in best.tolist()]

    def averaged_with(self, loss: Tensor, vectors: Tensor, gold: Sequence[str | None]) -> Tensor:
        """The mean of `loss` and the head's own. Examples from unlabelled corpora are left out."""
        rows = [row for row, label in enumerate(gold) if label in self.labels]
        if not rows:
            return loss
        right = torch.tensor(
            [self.labels.index(str(gold[row])) for row in rows], device=loss.device
        )
        return (loss + nn.functional.cross_entropy(self(vectors[rows], HEAD_DROPOUT), right)) / 2


class Ensemble(nn.Module):
    """Joins the base encoder's states with a frozen classifier's vector, and projects them."""

    def __init__(self, width: int, encoder: TextEncoder, sides: int = 1) -> None:
        super().__init__()
        self.encoder = encoder.requires_grad_(False)
        # Each starts by passing the base encoder through, so training begins from what it knows.
        start = torch.eye(width, width + encoder.width)
        self.projections = nn.ParameterList(start.clone() for _ in range(sides))

    def forward(self, states: Tensor, second: Tensor, side: int = 0) -> Tensor:
        """`states` is (rows, width); `second` has as many rows, or one for them all."""
        joined = torch.cat([states, second.expand(len(states), -1)], dim=-1)
        return joined @ self.projections[side].T
