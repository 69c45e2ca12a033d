"""`empathy/reranker`: a cross-encoder, pretrained or trained on a reply task."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from parlai_empathy.core.options import positive_int
from parlai_empathy.core.samples import Answer, Prompt, Sample
from parlai_empathy.core.settings import setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.encoders.encoder import DEFAULT_ENCODER
from parlai_empathy.models.reranking.cross_encoder import CrossEncoder
from parlai_empathy.models.retrieval.biencoder import Truncation
from parlai_empathy.models.retrieval.negatives import RecentReplies
from parlai_empathy.models.retrieval.ranker import Context
from parlai_empathy.models.retrieval.scorers import load_retriever
from parlai_empathy.models.trainable.model import BatchFigures, TrainableModel
from parlai_empathy.models.trainable.settings import TrainableSettings, learning_rate_setting
from parlai_empathy.models.training import Trainer

DEFAULT_CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"
#: Negatives are the best of about as many replies as a turn has candidates.
_REMEMBERED_REPLIES = 128


class RerankerSettings(TrainableSettings):
    learningrate: float = learning_rate_setting(5e-5)
    encoder: str = setting(
        DEFAULT_CROSS_ENCODER,
        "A cross-encoder with one output. Training may also start from a bare encoder.",
        metavar="NAME_OR_FOLDER",
    )
    hard_negatives: int = setting(
        3,
        "In training, how many wrong replies each gold one is told from: those among the recent "
        "gold replies that --retriever likes best.",
        type=positive_int,
    )
    retriever: str = setting(
        DEFAULT_ENCODER,
        "In training, what picks the wrong replies: a trained retriever or a sentence encoder. "
        "Give the one whose replies will be reranked.",
        metavar="MODEL_OR_NAME",
    )


class Reranker(TrainableModel):
    """It ranks every choice of a prompt, and has no pool to take a reply from."""

    name = "empathy/reranker"
    Settings = RerankerSettings
    settings: RerankerSettings
    model_options = (*TrainableModel.model_options, "encoder", "hard_negatives")

    network: CrossEncoder

    def load(self) -> None:
        if self.is_training_run:
            self._retriever = load_retriever(self.settings.retriever, "--retriever", self.settings)
            self._recent = RecentReplies(max(_REMEMBERED_REPLIES, self.settings.batchsize))
        super().load()

    def build_network(self, checkpoint: Checkpoint | None) -> CrossEncoder:
        settings = self.settings
        if self.is_training_run and settings.batchsize < 2:
            raise EmpathyError(f"{self.name} learns from other turns' replies: give -bs 2 or more")
        truncation = Truncation(settings.text_truncate, settings.label_truncate)
        if checkpoint:
            return CrossEncoder.from_description(checkpoint.header["encoder"], truncation)
        return CrossEncoder.pretrained(settings.encoder, truncation, self.is_training_run)

    def header(self) -> dict[str, Any]:
        return {"encoder": self.network.description()}

    def attachments(self) -> dict[str, Tensor]:
        return self._recent.state() if self.is_training_run else {}

    def trainer(self) -> Trainer:
        if self._trainer is None:
            super().trainer()
            self.stages[-1]["retriever"] = self._retriever.signature()["weights"]
        return super().trainer()

    def resume(self, checkpoint: Checkpoint) -> None:
        super().resume(checkpoint)
        self._recent.restore(checkpoint.tensors)

    def remember(self, samples: Sequence[Sample]) -> None:
        self._recent.add_samples(samples)

    def losses(self, samples: Sequence[Sample]) -> tuple[Tensor, BatchFigures]:
        """Give the cross-entropy of each gold reply among its hard negatives."""
        prompts = [sample.prompt for sample in samples]
        queries, keys = self._retriever.vectors_of(prompts, [s.references[0] for s in samples])
        self._recent.add_vectors(keys)
        negatives = self._recent.hardest(queries, samples, self.settings.hard_negatives)
        groups = [
            [self.network.pair(context, other.references[0]) for other in (sample, *wrong)]
            for context, sample, wrong in zip(
                map(self.context_of, prompts), samples, negatives, strict=True
            )
        ]
        scores = self.rows(self.network, list(itertools.chain.from_iterable(groups)))[:, 0]
        by_sample = list(scores.split([len(group) for group in groups]))
        logits = nn.utils.rnn.pad_sequence(by_sample, batch_first=True, padding_value=-torch.inf)
        losses = -logits.log_softmax(dim=1)[:, 0]
        return losses.mean(), {"loss": losses, "batch_accuracy": logits.argmax(dim=1) == 0}

    def logits(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]]
    ) -> list[list[float]]:
        """Score each context's own candidates."""
        pairs = [
            [self.network.pair(context[-self.settings.history_size :], text) for text in texts]
            for context, texts in zip(contexts, candidates, strict=True)
        ]
        # Replies that the tokenizer cannot tell apart are scored once, and so tie exactly.
        distinct = list(dict.fromkeys(itertools.chain.from_iterable(pairs)))
        with torch.inference_mode():
            scores = self.network.eval()(distinct)[:, 0].tolist() if distinct else []
        score_of = dict(zip(distinct, scores, strict=True))
        return [[score_of[pair] for pair in of_context] for of_context in pairs]

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        choices = [prompt.choices for prompt in prompts]
        if not all(choices):
            raise EmpathyError(
                f"{self.name} only ranks a task's candidates; to reply from a pool, give it to "
                "empathy/retriever as --reranker"
            )
        scores = self.logits(list(map(self.context_of, prompts)), choices)
        return list(map(Answer().ranked, choices, scores))

    def signature(self) -> dict[str, Any]:
        return super().signature() | self.network.origin
