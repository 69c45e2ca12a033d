"""`empathy/classifier`: a label for each text, from a linear model or a fine-tuned encoder."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from parlai_empathy import progress
from parlai_empathy.core.options import positive_int
from parlai_empathy.core.samples import Answer, Prompt, Sample
from parlai_empathy.core.settings import flag_of, setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classification.classifier import (
    Classifier,
    EncoderClassifier,
    LinearClassifier,
    rebuild_classifier,
)
from parlai_empathy.models.encoders.encoder import DEFAULT_ENCODER, POOLINGS, TextEncoder
from parlai_empathy.models.trainable.model import BatchFigures, TrainableModel
from parlai_empathy.models.trainable.settings import TrainableSettings


class ClassifierSettings(TrainableSettings):
    text_truncate: int = setting(200, "Tokens of text.", type=positive_int)
    backend: str = setting(
        "linear",
        "TF-IDF with a linear SVM, which trains in seconds, or a fine-tuned --encoder.",
        choices=("linear", "encoder"),
    )
    encoder: str = setting(
        DEFAULT_ENCODER, "A Hugging Face encoder, for --backend encoder.", metavar="NAME_OR_FOLDER"
    )
    label_smoothing: float = setting(
        0.1, "The share of each target spread over all labels, for --backend encoder."
    )
    pooling: str = setting(
        "mean",
        "For --backend encoder: mean pools all tokens, as a sentence-transformers folder says or "
        "else by averaging; last averages the last line's.",
        choices=POOLINGS,
    )
    commonest_share: float = setting(
        1.0,
        "Learn from this share of the commonest label's examples, to save time. The loss makes "
        "up for it. For --backend encoder.",
    )
    class_balance: float = setting(
        0.0,
        "When answering, favour rare labels: from 0, as trained, to 1, as if all were equally "
        "common. Choose it on valid; it needs no training.",
    )
    #: What a new model will tell apart: those of the task that it is trained on.
    task_labels: Sequence[str] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.commonest_share <= 1:
            raise EmpathyError("--commonest-share must be above 0 and at most 1")
        if not 0 <= self.class_balance <= 1:
            raise EmpathyError("--class-balance must be from 0 to 1")


class TextClassifier(TrainableModel):
    name = "empathy/classifier"
    Settings = ClassifierSettings
    settings: ClassifierSettings
    model_options = (
        *TrainableModel.model_options,
        *("backend", "encoder", "label_smoothing", "pooling", "commonest_share", "class_balance"),
    )
    fixed_options = ("backend", "encoder", "pooling")
    former_options = {"pooling": "mean", "commonest_share": 1.0, "class_balance": 0.0}
    rate_factors = {"encoder.turn_marks": 10.0, "head": 10.0}

    network: Classifier

    def build_network(self, checkpoint: Checkpoint | None) -> Classifier:
        self.label_counts: Counter[str] = Counter()
        self._is_counting = False
        # The linear model is fitted to all that it has been shown, when it is next needed.
        self._shown: dict[tuple[Any, ...], None] = {}
        self._fitted_count = 0
        return self._saved_network(checkpoint) if checkpoint else self._new_network()

    def _saved_network(self, checkpoint: Checkpoint) -> Classifier:
        self.label_counts.update(checkpoint.header.get("label_counts"))
        if self.settings.class_balance and not self.label_counts and not self.is_training_run:
            raise EmpathyError("--class-balance: this model was saved without its labels' counts")
        limit = self.settings.text_truncate
        return rebuild_classifier(checkpoint.header["classifier"] | {"limit": limit})

    def _new_network(self) -> Classifier:
        settings = self.settings
        if not self.is_training_run:
            raise EmpathyError(f"{self.name} needs a model: run parlai train_model, then give -mf")
        if settings.backend == "encoder":
            encoder = TextEncoder.pretrained(settings.encoder, may_be_classifier=True)
            encoder.pooling = settings.pooling
            return EncoderClassifier(settings.task_labels, settings.text_truncate, encoder)
        for key in ("encoder", "pooling", "commonest_share"):
            if key in settings.given:
                value = getattr(settings, key)
                raise EmpathyError(f"{flag_of(key)} {value}: needs --backend encoder")
        return LinearClassifier(settings.task_labels, settings.text_truncate)

    def header(self) -> dict[str, Any]:
        self._fit()
        return {"classifier": self.network.description(), "label_counts": dict(self.label_counts)}

    def remember(self, samples: Sequence[Sample]) -> None:
        # A new stage counts its own labels, and a resumed one is shown its batches again.
        if not self._is_counting:
            self.label_counts, self._is_counting = Counter(), True
        for sample in samples:
            if (label := sample.references[0]) not in self.network.labels:
                raise EmpathyError(f"-t {self.settings.task}: the model has no label {label!r}")
            self.label_counts[label] += 1
            if isinstance(self.network, LinearClassifier):
                self._shown[sample.id, self.context_of(sample.prompt), label] = None

    def _fit(self) -> None:
        if isinstance(self.network, LinearClassifier) and len(self._shown) > self._fitted_count:
            _, texts, gold = zip(*self._shown, strict=True)
            with progress.step(f"Fitting the classifier to {len(texts):,} texts"):
                self.network.fit(texts, gold)
            self._fitted_count = len(self._shown)

    def learn(self, samples: Sequence[Sample]) -> BatchFigures:
        return {} if isinstance(self.network, LinearClassifier) else super().learn(samples)

    def losses(self, samples: Sequence[Sample]) -> tuple[Tensor, BatchFigures]:
        kept, log_shares = self._thinned(samples)
        scores = self.rows(self.network, [self.context_of(sample.prompt) for sample in kept])
        # The thinning is put into the scores here, so the model itself learns the true odds.
        scores = scores + scores.new_tensor(log_shares)
        indices = [self.network.labels.index(sample.references[0]) for sample in kept]
        right = torch.tensor(indices, device=scores.device)
        losses = nn.functional.cross_entropy(
            scores, right, reduction="none", label_smoothing=self.settings.label_smoothing
        )
        figures = {"loss": losses, "batch_accuracy": scores.argmax(dim=1) == right}
        if len(kept) < len(samples):
            means = {key: values.float().mean() for key, values in figures.items()}
            figures = {key: mean.expand(len(samples)) for key, mean in means.items()}
        return losses.mean(), figures

    def _thinned(self, samples: Sequence[Sample]) -> tuple[list[Sample], list[float]]:
        """Pick the samples to learn from, and give the log of each label's share that is kept."""
        share = self.settings.commonest_share
        [(commonest, _)] = self.label_counts.most_common(1)
        draws = torch.rand(len(samples)).tolist() if share < 1 else [0.0] * len(samples)
        kept = [
            sample
            for sample, draw in zip(samples, draws, strict=True)
            if sample.references[0] != commonest or draw < share
        ]
        shares = [share if label == commonest else 1.0 for label in self.network.labels]
        return kept or [samples[0]], list(map(math.log, shares))

    def balanced(self, scores: Tensor, balance: float) -> Tensor:
        """Favour rare labels. At 1, the scores owe nothing to how common each was in training."""
        counts = torch.tensor([1.0 + self.label_counts[label] for label in self.network.labels])
        return scores - balance * (counts / counts.sum()).log()

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        self._fit()
        scores = self.network.scores(list(map(self.context_of, prompts)))
        scores = self.balanced(scores, self.settings.class_balance)
        return list(map(self._answer, prompts, scores.tolist()))

    def _answer(self, prompt: Prompt, scores: Sequence[float]) -> Answer:
        labels = self.network.labels
        score_of = dict(zip(labels, scores, strict=True))
        offered = [label for label in prompt.choices or labels if label in score_of]
        if not offered:
            raise EmpathyError(
                f"{self.settings.model_file}: knows none of this task's labels; "
                f"it has {', '.join(labels[:3])} and the like"
            )
        answer = Answer().ranked(offered, [score_of[label] for label in offered])
        return replace(answer, text=answer.ranking[0])

    def signature(self) -> dict[str, Any]:
        keys = ("backend", "pooling", "commonest_share", "class_balance")
        signature = super().signature() | {key: getattr(self.settings, key) for key in keys}
        if isinstance(self.network, EncoderClassifier):
            signature |= self.network.encoder.origin
        return signature
