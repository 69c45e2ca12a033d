"""`empathy/classifier`: a label for each text, from a linear model or a fine-tuned encoder."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from parlai.core.message import Message
from parlai.core.teachers import create_task_agent_from_taskname
from torch import Tensor, nn

from parlai_empathy.agents.base import Request, ranked_fields
from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classifier import (
    Classifier,
    EncoderClassifier,
    LinearClassifier,
    rebuild_classifier,
)
from parlai_empathy.models.encoder import DEFAULT_ENCODER, TextEncoder

MAX_LABELS = 200


class ClassifierAgent(TrainableAgent):
    name = "empathy/classifier"
    model_options = (*TrainableAgent.model_options, "backend", "encoder", "label_smoothing")
    fixed_options = ("backend", "encoder")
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

    def build_model(self, checkpoint: Checkpoint | None) -> Classifier:
        # The linear model is fitted to all that it has been shown, when it is next needed.
        self._shown: dict[tuple[Any, ...], None] = {}
        self._fitted_count = 0
        limit = self.opt["text_truncate"]
        if checkpoint:
            return rebuild_classifier(checkpoint.header["classifier"] | {"limit": limit})
        if not self.is_training_run:
            raise EmpathyError(f"{self.name} needs a model: run parlai train_model, then give -mf")
        if self.opt["backend"] == "encoder":
            encoder = TextEncoder.pretrained(self.opt["encoder"])
            return EncoderClassifier(self._labels_of_task(), limit, encoder)
        if "encoder" in self.opt.get("override", {}):
            raise EmpathyError(f"--encoder {self.opt['encoder']}: needs --backend encoder")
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
        return {"classifier": self.model.description()}

    def remember(self, requests: Sequence[Request], messages: Sequence[Message]) -> None:
        for request, message in zip(requests, messages, strict=True):
            if (label := message["labels"][0]) not in self.model.labels:
                raise EmpathyError(f"-t {self.opt['task']}: the model has no label {label!r}")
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
        scores = self.rows(self.model, [request.context for request in requests])
        indices = [self.model.labels.index(message["labels"][0]) for message in messages]
        right = torch.tensor(indices, device=scores.device)
        losses = nn.functional.cross_entropy(
            scores, right, reduction="none", label_smoothing=self.opt["label_smoothing"]
        )
        return losses.mean(), {"loss": losses, "batch_accuracy": scores.argmax(dim=1) == right}

    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        self._fit()
        answers = []
        all_scores = self.model.scores([request.context for request in requests]).tolist()
        for request, row in zip(requests, all_scores, strict=True):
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
        return {**super().signature(), "backend": self.opt["backend"], **origin}
