"""The optimiser and its schedule, with state that survives a restart exactly."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models import ranks

OPTIMISERS: dict[str, Any] = {
    "adamw": functools.partial(torch.optim.AdamW, betas=(0.9, 0.98), fused=True),
    "adamax": torch.optim.Adamax,
}
PRECISIONS = ("float32", "bfloat16")

Item = TypeVar("Item")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingSettings:
    learning_rate: float
    warmup_steps: int
    weight_decay: float = 0.01
    gradient_clip: float = 1.0
    dropout: float = 0.0
    seed: int = 0
    optimizer: str = "adamw"
    #: Of the forward pass. Weights, losses and the optimiser are always float32.
    precision: str = "float32"


class Trainer:
    """AdamW or Adamax, with linear warm-up and then linear decay to zero at the end of the run."""

    def __init__(
        self,
        model: nn.Module,
        settings: TrainingSettings,
        rate_factors: Mapping[str, float] | None = None,
    ) -> None:
        """`rate_factors` multiplies the learning rate of parameters whose names so start."""
        self.settings = settings
        self.steps = 0
        self._model = model
        self._parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        factors = (rate_factors or {}).items()
        groups = [
            {
                "params": [parameter],
                "factor": next((f for start, f in factors if name.startswith(start)), 1.0),
                "weight_decay": settings.weight_decay if parameter.dim() > 1 else 0.0,
            }
            for name, parameter in self._parameters.items()
        ]
        self._optimiser: torch.optim.Optimizer = OPTIMISERS[settings.optimizer](
            groups or [{"params": []}]
        )
        for module in model.modules():
            if isinstance(module, nn.Dropout):
                module.p = settings.dropout

    def begin_step(self) -> None:
        # Without dropout the two modes compute the same, and some attention layers keep
        # their rate where the loop above cannot reach it.
        self._model.train(self.settings.dropout > 0)
        torch.manual_seed(self.settings.seed * 1_000_003 + self.steps)

    def rows(
        self,
        function: Callable[[Sequence[Item]], Tensor],
        items: Sequence[Item],
        chunk_size: int | None = None,
    ) -> Tensor:
        """`function(items)`, a row for each item, with the work shared between all ranks.

        With a `chunk_size`, each chunk is computed again for its gradient, so that a batch
        of any size needs the memory of one chunk.
        """
        # From a tensor among its arguments, `checkpoint` knows whose random numbers to replay.
        here = torch.empty(0, device=next(self._model.parameters()).device)

        def forward(share: Sequence[Item], here: Tensor = here) -> Tensor:
            is_half = self.settings.precision == "bfloat16"
            with torch.autocast(here.device.type, torch.bfloat16, is_half):
                return function(share).float()

        def in_chunks(share: Sequence[Item]) -> Tensor:
            if not chunk_size or len(share) <= chunk_size:
                return forward(share)
            chunks = (
                share[start : start + chunk_size] for start in range(0, len(share), chunk_size)
            )
            return torch.cat(
                [checkpoint(forward, part, here, use_reentrant=False) for part in chunks]
            )

        def in_a_precision_that_works(share: Sequence[Item]) -> Tensor:
            try:
                return in_chunks(share)
            except RuntimeError as error:
                is_full = isinstance(error, torch.OutOfMemoryError)
                if is_full or self.settings.precision == "float32":
                    raise
                _log.warning("bfloat16 fails here (%s), so float32 is used.", first_line(error))
            self.settings = replace(self.settings, precision="float32")
            self.begin_step()  # The failed pass drew random numbers.
            return in_chunks(share)

        return ranks.spread(in_a_precision_that_works, items)

    def finish_step(self, loss: Tensor, progress: float) -> None:
        """Backpropagate the loss, and update the weights.

        `progress` is the share of the run that was done before this step.
        """
        if not torch.isfinite(loss):
            raise EmpathyError(f"the loss is {loss.item()} at step {self.steps + 1}; lower -lr")
        self.steps += 1
        warmup = min(1.0, self.steps / max(1, self.settings.warmup_steps))
        rate = self.settings.learning_rate * warmup * max(0.0, 1 - progress)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        loss.backward()
        ranks.average_gradients(self._parameters.values())
        if self.settings.gradient_clip > 0:
            nn.utils.clip_grad_norm_(self._parameters.values(), self.settings.gradient_clip)
        self._optimiser.step()
        self._optimiser.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{name}/{key}": value
            for name, parameter in self._parameters.items()
            for key, value in self._optimiser.state.get(parameter, {}).items()
        }

    def restore(self, state: Mapping[str, Tensor], steps: int) -> None:
        self.steps = steps
        for full_name, value in state.items():
            name, key = full_name.split("/")
            parameter = self._parameters[name]
            self._optimiser.state[parameter][key] = value.to(parameter.device).clone()
