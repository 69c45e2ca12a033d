"""`empathy/retriever`: a bi-encoder over any Hugging Face encoder."""

from collections.abc import Mapping, Sequence
from typing import Any

from parlai.core.message import Message
from torch import Tensor

from parlai_empathy.agents.base import Request
from parlai_empathy.agents.pooled import PooledAgent
from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.corpora.pools import Pool
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.biencoder import BiEncoder, Truncation
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.dense import DenseRanker
from parlai_empathy.models.encoder import TextEncoder

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class RetrieverAgent(PooledAgent, TrainableAgent):
    name = "empathy/retriever"
    model_options = (*TrainableAgent.model_options, "encoder", "temperature")
    training_defaults = {"batchsize": 64, "validation_metric": "p@1,100"}
    default_learning_rate = 2e-4
    # The marks start at zero, and have far to go in a short run.
    rate_factors = {"encoder.turn_marks": 10.0}

    model: BiEncoder

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--encoder",
            default=DEFAULT_ENCODER,
            metavar="NAME_OR_FOLDER",
            help="A Hugging Face encoder, such as google-bert/bert-base-uncased.",
        )
        group.add_argument(
            "--temperature",
            type=float,
            default=0.05,
            help="Cosines are divided by this in the training loss.",
        )

    def build_model(self, checkpoint: Checkpoint | None) -> BiEncoder:
        if self.opt.get("empathy_training") and self.opt["batchsize"] < 2:
            raise EmpathyError(
                f"{self.name} learns from a batch's other replies: give -bs 2 or more"
            )
        if checkpoint:
            if (trained := checkpoint.header["options"]["encoder"]) != self.opt["encoder"]:
                raise EmpathyError(f"--encoder {self.opt['encoder']}: this model is a {trained}")
            # A further stage of training takes the pool of its own task.
            if not self.opt.get("empathy_training"):
                texts, sizes = checkpoint.header["pool"]
                self.saved_pool = Pool(tuple(texts), tuple(map(tuple, sizes)))
        self.pool_texts()  # A wrong pool should fail now, not after a download or an epoch.
        if checkpoint:
            encoder = TextEncoder.from_description(checkpoint.header["encoder"])
        else:
            encoder = TextEncoder.pretrained(self.opt["encoder"])
        self.weights_changed()
        return BiEncoder(encoder, Truncation(self.opt["text_truncate"], self.opt["label_truncate"]))

    def header(self) -> dict[str, Any]:
        pool = (self.pool.texts, self.pool.sizes)
        return {"encoder": self.model.encoder.description(), "pool": pool}

    def weights_changed(self) -> None:
        self._ranker: DenseRanker | None = None

    def ranker(self) -> DenseRanker:
        self._ranker = self._ranker or DenseRanker(self.model, self.pool_texts)
        return self._ranker

    def losses(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> tuple[Tensor, Mapping[str, Tensor]]:
        losses, correct = self.model.loss(
            [request.context for request in requests],
            [message["labels"][0] for message in messages],
            self.opt["temperature"],
        )
        return losses.mean(), {"loss": losses, "batch_accuracy": correct}

    def signature(self) -> dict[str, Any]:
        origin = self.model.encoder.origin
        return {**super().signature(), **origin, "weights": self.ranker().weights_hash}
