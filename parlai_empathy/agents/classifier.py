"""`empathy/classifier`: a label for each text, from a linear model or a fine-tuned encoder."""

import copy
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from parlai.core.message import Message
from parlai.core.teachers import create_task_agent_from_taskname
from torch import Tensor, nn

from parlai_empathy.agents.base import Request, ranked_fields
from parlai_empathy.agents.trainable import TrainableAgent, flag_of
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classification.classifier import (
    Classifier,
    EncoderClassifier,
    LinearClassifier,
    rebuild_classifier,
)
from parlai_empathy.models.encoders.encoder import DEFAULT_ENCODER, POOLINGS, TextEncoder

MAX_LABELS = 200


class ClassifierAgent(TrainableAgent):
    name = "empathy/classifier"
    model_options = (
        *TrainableAgent.model_options,
        *("backend", "encoder", "label_smoothing", "pooling", "commonest_share", "class_balance"),
    )
    fixed_options = ("backend", "encoder", "pooling")
    former_options = {"pooling": "mean", "commonest_share": 1.0, "class_balance": 0.0}
    training_defaults = {"batchsize": 32, "validation_metric": "accuracy"}
    default_learning_rate = 1e-4
    rate_factors = {"encoder.turn_marks": 10.0, "head": 10.0}

    model: Classifier

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        super().add_cmdline_args(parser, partial_opt)
        parser.set_defaults(text_truncate=200)
        return parser

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--backend",
            choices=("linear", "encoder"),
            default="linear",
            help="TF-IDF with a linear SVM, which trains in seconds, or a fine-tuned --encoder.",
        )
        group.add_argument(
            "--encoder",
            default=DEFAULT_ENCODER,
            metavar="NAME_OR_FOLDER",
            help="A Hugging Face encoder, for --backend encoder.",
        )
        group.add_argument(
            "--label-smoothing",
            type=float,
            default=0.1,
            help="The share of each target spread over all labels, for --backend encoder.",
        )
        group.add_argument(
            "--pooling",
            choices=POOLINGS,
            default="mean",
            help="For --backend encoder: mean pools all tokens, as a sentence-transformers folder "
            "says or else by averaging; last averages the last line's.",
        )
        group.add_argument(
            "--commonest-share",
            type=float,
            default=1.0,
            help="Learn from this share of the commonest label's examples, to save time. The "
            "loss makes up for it. For --backend encoder.",
        )
        group.add_argument(
            "--class-balance",
            type=float,
            default=0.0,
            help="When answering, favour rare labels: from 0, as trained, to 1, as if all were "
            "equally common. Choose it on valid; it needs no training.",
        )

    def build_model(self, checkpoint: Checkpoint | None) -> Classifier:
        if not 0 < self.opt["commonest_share"] <= 1:
            raise EmpathyError("--commonest-share must be above 0 and at most 1")
        if not 0 <= self.opt["class_balance"] <= 1:
            raise EmpathyError("--class-balance must be from 0 to 1")
        self._label_counts: Counter[str] = Counter(
            checkpoint.header.get("label_counts") if checkpoint else {}
        )
        self._is_counting = False
        has_counts = self._label_counts or self.is_training_run
        if checkpoint and self.opt["class_balance"] and not has_counts:
            raise EmpathyError("--class-balance: this model was saved without its labels' counts")
        # The linear model is fitted to all that it has been shown, when it is next needed.
        self._shown: dict[tuple[Any, ...], None] = {}
        self._fitted_count = 0
        limit = self.opt["text_truncate"]
        if checkpoint:
            return rebuild_classifier(checkpoint.header["classifier"] | {"limit": limit})
        if not self.is_training_run:
            raise EmpathyError(f"{self.name} needs a model: run parlai train_model, then give -mf")
        if self.opt["backend"] == "encoder":
            encoder = TextEncoder.pretrained(self.opt["encoder"], may_be_classifier=True)
            encoder.pooling = self.opt["pooling"]
            return EncoderClassifier(self._labels_of_task(), limit, encoder)
        for key in ("encoder", "pooling", "commonest_share"):
            if key in self.opt.get("override", {}):
                raise EmpathyError(f"{flag_of(key)} {self.opt[key]}: needs --backend encoder")
        return LinearClassifier(self._labels_of_task(), limit)

    def _labels_of_task(self) -> list[str]:
        labels: dict[str, None] = {}
        for task in self.opt["task"].split(","):
            opt = copy.deepcopy(self.opt)
            opt.update(task=task, datatype="train:ordered", batchsize=1)
            [teacher] = create_task_agent_from_taskname(opt)
            if hasattr(teacher, "label_set"):
                labels |= dict.fromkeys(teacher.label_set.labels)
                continue
            for _ in range(teacher.num_examples()):
                labels |= dict.fromkeys(teacher.act().get("labels", ()))
                if len(labels) > MAX_LABELS:
                    raise EmpathyError(
                        f"-t {task}: over {MAX_LABELS} different labels; "
                        "a classifier needs a label task, such as empathy_situations"
                    )
        return list(labels)

    def header(self) -> dict[str, Any]:
        self._fit()
        return {"classifier": self.model.description(), "label_counts": dict(self._label_counts)}

    def remember(self, requests: Sequence[Request], messages: Sequence[Message]) -> None:
        # A new stage counts its own labels, and a resumed one is shown its batches again.
        if not self._is_counting:
            self._label_counts, self._is_counting = Counter(), True
        for request, message in zip(requests, messages, strict=True):
            if (label := message["labels"][0]) not in self.model.labels:
                raise EmpathyError(f"-t {self.opt['task']}: the model has no label {label!r}")
            self._label_counts[label] += 1
            if isinstance(self.model, LinearClassifier):
                self._shown[message.get("conv_id"), message.get("turn"), request.context, label] = (
                    None
                )

    def _fit(self) -> None:
        if isinstance(self.model, LinearClassifier) and len(self._shown) > self._fitted_count:
            *_, texts, gold = zip(*self._shown, strict=True)
            self.model.fit(texts, gold)
            self._fitted_count = len(self._shown)

    def learn(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> Mapping[str, Tensor]:
        return {} if isinstance(self.model, LinearClassifier) else super().learn(requests, messages)

    def losses(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> tuple[Tensor, Mapping[str, Tensor]]:
        gold = [message["labels"][0] for message in messages]
        kept, log_shares = self._thinned(gold)
        scores = self.rows(self.model, [requests[row].context for row in kept])
        # The thinning is put into the scores here, so the model itself learns the true odds.
        scores = scores + scores.new_tensor(log_shares)
        indices = [self.model.labels.index(gold[row]) for row in kept]
        right = torch.tensor(indices, device=scores.device)
        losses = nn.functional.cross_entropy(
            scores, right, reduction="none", label_smoothing=self.opt["label_smoothing"]
        )
        figures = {"loss": losses, "batch_accuracy": scores.argmax(dim=1) == right}
        if len(kept) < len(gold):
            figures = {key: own.float().mean().expand(len(gold)) for key, own in figures.items()}
        return losses.mean(), figures

    def _thinned(self, gold: Sequence[str]) -> tuple[list[int], list[float]]:
        """The rows to learn from, and for each label the log of the share that is kept."""
        [(commonest, _)], share = self._label_counts.most_common(1), self.opt["commonest_share"]
        draws = torch.rand(len(gold)).tolist() if share < 1 else [0.0] * len(gold)
        kept = [row for row, label in enumerate(gold) if label != commonest or draws[row] < share]
        return kept or [0], [math.log(share) * (label == commonest) for label in self.model.labels]

    def balanced(self, scores: Tensor, balance: float) -> Tensor:
        """At 1, the scores lose all that they owe to how common each label was in training."""
        counts = torch.tensor([1.0 + self._label_counts[label] for label in self.model.labels])
        return scores - balance * (counts / counts.sum()).log()

    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        self._fit()
        answers = []
        all_scores = self.model.scores([request.context for request in requests])
        all_scores = self.balanced(all_scores, self.opt["class_balance"])
        for request, row in zip(requests, all_scores.tolist(), strict=True):
            scores = dict(zip(self.model.labels, row, strict=True))
            offered = [label for label in request.candidates or scores if label in scores]
            if not offered:
                raise EmpathyError(
                    f"{self.opt['model_file']}: knows none of this task's labels; "
                    f"it has {', '.join(self.model.labels[:3])} and the like"
                )
            ranked = ranked_fields(offered, [scores[label] for label in offered])
            answers.append({"text": ranked["text_candidates"][0], **ranked})
        return answers

    def signature(self) -> dict[str, Any]:
        origin = self.model.encoder.origin if isinstance(self.model, EncoderClassifier) else {}
        keys = ("backend", "pooling", "commonest_share", "class_balance")
        return {**super().signature(), **{key: self.opt[key] for key in keys}, **origin}
