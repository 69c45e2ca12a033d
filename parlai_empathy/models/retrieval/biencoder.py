"""Context and reply are encoded apart; the highest cosine wins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.cpu.int8 import quantised
from parlai_empathy.models.encoders.encoder import TextEncoder, Tokens
from parlai_empathy.models.extras import Ensemble, LabelHead
from parlai_empathy.models.retrieval.contrast import Contrast
from parlai_empathy.models.retrieval.habits import Habits, habits_of

# Model-written. The first set shows each layer the range of its inputs; the second checks it.
_CALIBRATION = (
    "Oh no, I'm so sorry to hear that! Is she feeling any better now?",
    "Congratulations!! You must have worked really hard for that promotion.",
    "thanks",
    "I moved to Denver in 2014, and honestly the first winter nearly finished me off...",
    "That would scare me too. Did you call the police, or did he just leave?",
    "Yes, please. Two tickets for the 7:30 show (and a large popcorn).",
    "My brother never pays me back; it makes me furious every single time.",
    "The government's new tax plan isn't going to fix anything, as the article points out.",
    "haha that's awesome, what kind of dog is it?",
    "We were married for thirty years. I still set the table for two.",
)
_CHECK = ("How did the exam go?", "It was a lovely day, so we all walked down to the lake.")
_LEAST_INT8_COSINE = 0.98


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
        habits: bool = False,
    ) -> None:
        super().__init__()
        truncation.check(encoder)
        self.encoder = encoder
        self.truncation = truncation
        self.head = LabelHead(encoder.width, head_labels) if head_labels else None
        self.habits = Habits() if habits else None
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
        tokens = self.encoder.context_tokens(context, limit, prefix)
        return tokens._replace(second=second, habits=habits_of(context) if self.habits else ())

    def reply_tokens(self, reply: str, prefix: str = "") -> Tokens:
        limit = self.truncation.reply_tokens
        second = self.ensemble.encoder.reply_tokens(reply, limit) if self.ensemble else None
        tokens = self.encoder.reply_tokens(reply, limit, prefix)
        return tokens._replace(second=second, habits=habits_of([reply]) if self.habits else ())

    def forward(self, texts: Sequence[Tokens]) -> Tensor:
        """(texts, width), each row of length 1. Habits add columns after these."""
        vectors = self.encoder(texts)
        is_reply = torch.tensor([[not text.marks[0]] for text in texts], device=vectors.device)
        if self.ensemble:
            second = self.ensemble.encoder([text.second for text in texts])
            as_context, as_reply = (self.ensemble(vectors, second, side) for side in (0, 1))
            vectors = torch.where(is_reply, as_reply, as_context)
        vectors = nn.functional.normalize(vectors, dim=-1)
        if not self.habits:
            return vectors
        return torch.cat([vectors, self.habits([text.habits for text in texts], is_reply)], dim=1)

    @torch.no_grad()
    def in_int8(self) -> "BiEncoder":
        """A faster copy for encoding replies, whose vectors are close to these.

        Raises EmpathyError where there can be none.
        """
        if self.encoder.turn_marks.device.type != "cpu":
            raise EmpathyError("--pool-precision int8: its kernels are for CPUs")
        typical, check = (list(map(self.reply_tokens, texts)) for texts in (_CALIBRATION, _CHECK))
        try:
            twin = quantised(self, lambda model: model(typical))
            cosine = float(torch.cosine_similarity(twin(check), self.eval()(check)).min())
        except (RuntimeError, AttributeError) as error:
            raise EmpathyError(
                f"--pool-precision int8: there are no kernels for it here ({first_line(error)})"
            ) from error
        if not cosine >= _LEAST_INT8_COSINE:
            raise EmpathyError(
                f"--pool-precision int8: spoils the vectors of {self.encoder.origin['encoder']} "
                f"(cosine {cosine:.3f} with the exact ones)"
            )
        return twin

    def predict(self, contexts: Tensor) -> Sequence[str | None]:
        meanings = contexts[:, : self.encoder.width]
        return self.head.predict(meanings) if self.head else [None] * len(contexts)

    def loss(
        self,
        contexts: Sequence[Tokens],
        replies: Sequence[Tokens],
        temperature: float,
        head_gold: Sequence[str | None] = (),
        encode: Callable[[Sequence[Tokens]], Tensor] | None = None,
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss of each reply among the batch's, and figures for each example."""
        return self.loss_of(Contrast.of(contexts, replies, encode or self), temperature, head_gold)

    def loss_of(
        self, batch: Contrast, temperature: float, head_gold: Sequence[str | None] = ()
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Give what `loss` does, for a batch that is encoded already."""
        scores = batch.scores()
        losses = nn.functional.cross_entropy(scores / temperature, batch.right, reduction="none")
        loss = losses.mean()
        if self.head:
            loss = self.head.averaged_with(loss, batch.queries[:, : self.encoder.width], head_gold)
        return loss, {"loss": losses, "batch_accuracy": scores.argmax(dim=1) == batch.right}
