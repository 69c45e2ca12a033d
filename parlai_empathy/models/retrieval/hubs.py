"""Some replies score well after any context. Contexts from training show which."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

KEPT_CONTEXTS = 4096


def with_newer(kept: Tensor | None, contexts: Tensor) -> Tensor:
    """Add a batch's context vectors to those kept, and drop the oldest.

    The last steps barely move the weights, so their vectors need no encoding again.
    """
    newer = contexts.detach().cpu()
    return (newer if kept is None else torch.cat([kept, newer]))[-KEPT_CONTEXTS:]


@dataclass(frozen=True)
class Hubs:
    #: (contexts, width)
    contexts: Tensor
    temperature: float
    #: The share of a reply's appeal that is taken off its score.
    discount: float

    def appeal(self, replies: Tensor) -> Tensor:
        """(replies, 1): a soft maximum of each one's scores after the contexts."""
        # In float32, a product rounds a row by its place in the batch, which would break ties.
        logits = replies.double() @ self.contexts.double().T / self.temperature
        log_mean = logits.logsumexp(dim=1, keepdim=True) - math.log(len(self.contexts))
        return (self.temperature * log_mean).float()
