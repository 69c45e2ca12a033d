"""What retriever and generator share: prepended labels, a multitask head, an ensemble."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from parlai.core.message import Message
from torch import Tensor

from parlai_empathy.agents.base import Request
from parlai_empathy.agents.labellers import (
    TrainingLabels,
    add_prepend_flags,
    load_classifier,
    make_prepender,
    unpack,
)
from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.corpora.esconv import STRATEGIES
from parlai_empathy.corpora.labelled import ED_EMOTIONS
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classification.classifier import EncoderClassifier
from parlai_empathy.models.classification.prepend import as_words, prefixes_of
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.retrieval.biencoder import Truncation
from parlai_empathy.models.retrieval.ranker import Context

#: By the field of a training message that holds the gold label.
_HEAD_LABELS = {"emotion": ED_EMOTIONS, "strategy": STRATEGIES}


class ListenerAgent(TrainableAgent):
    """A subclass's `build_model` passes `parts` on to its model."""

    model_options = (
        *TrainableAgent.model_options,
        *("encoder", "prepend", "prepend_k", "multitask", "ensemble"),
    )
    fixed_options: ClassVar[tuple[str, ...]] = ("encoder", "prepend", "multitask", "ensemble")

    model: Any

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        add_prepend_flags(group)
        group.add_argument(
            "--multitask",
            choices=tuple(_HEAD_LABELS),
            help="Also learn to predict this from the context: ED's emotion, or ESConv's strategy.",
        )
        group.add_argument(
            "--ensemble",
            metavar="MODEL_OR_NAME",
            help="Freeze the encoder and join a second one to it: an empathy/classifier with "
            "--backend encoder, or a Hugging Face classifier.",
        )

    def parts(
        self, checkpoint: Checkpoint | None
    ) -> tuple[Truncation, Sequence[str], TextEncoder | None]:
        """The limits, the head's labels and the second encoder. Sets `prepender` too."""
        header = checkpoint.header if checkpoint else {}
        if not checkpoint and not self.is_training_run:
            for option in ("multitask", "ensemble"):
                if self.opt[option]:
                    raise EmpathyError(f"--{option} adds layers that need parlai train_model first")
        carried = None
        self._has_default_labeller = not self.opt["labeller"]
        if checkpoint and header.get("labeller"):
            files = {name: t.numpy().tobytes() for name, t in checkpoint.part("labeller").items()}
            carried = unpack(header["labeller"]["origin"], files, self.opt["no_cuda"])
            self._has_default_labeller &= header["labeller"]["is_default"]
        self.prepender = make_prepender(self.opt, carried)
        second = None
        if header.get("second_encoder"):
            second = TextEncoder.from_description(header["second_encoder"])
        elif self.opt["ensemble"]:
            second = _classifiers_encoder(self.opt["ensemble"])
        truncation = Truncation(self.opt["text_truncate"], self.opt["label_truncate"])
        return truncation, _HEAD_LABELS.get(self.opt["multitask"], ()), second

    def header(self) -> dict[str, Any]:
        labeller = None
        if self.prepender:
            origin = self.prepender.labeller.origin
            labeller = {"origin": origin, "is_default": self._has_default_labeller}
        return {**self.model.description(), "labeller": labeller}

    def attachments(self) -> dict[str, Tensor]:
        files = self.prepender.labeller.files if self.prepender else {}
        return {
            f"labeller/{name}": torch.frombuffer(bytearray(data), dtype=torch.uint8)
            for name, data in files.items()
            if data
        }

    @functools.cached_property
    def _training_labels(self) -> TrainingLabels | None:
        if self.prepender is None:
            return None
        return TrainingLabels(self.prepender, self.opt, self._has_default_labeller)

    def training_prefixes(self, texts: Sequence[Context], messages: Sequence[Message]) -> list[str]:
        labels = self._training_labels
        return [
            as_words(labels.top(text, message.get("conv_id"))) if labels else ""
            for text, message in zip(texts, messages, strict=True)
        ]

    def head_gold(self, messages: Sequence[Message]) -> list[str | None]:
        return [message.get(self.opt["multitask"]) for message in messages]

    def note_training_data(self, world: Any) -> None:
        super().note_training_data(world)
        if kind := self.opt["multitask"]:
            firsts = (teacher.get(0, 0) for teacher in self.teachers_of(world))
            if not any(first.get(kind) in _HEAD_LABELS[kind] for first in firsts):
                raise EmpathyError(f"--multitask {kind}: -t {self.opt['task']} has no such labels")

    def evaluate(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        answers = super().evaluate(requests, messages)
        if self.prepender and self.opt.get("verbose"):
            for request, answer in zip(requests, answers, strict=True):
                [answer["context_labels"]] = prefixes_of(self.prepender, [request.context])
                if "reply_source" in answer:
                    [answer["reply_labels"]] = prefixes_of(self.prepender, [[answer["text"]]])
        return answers

    def signature(self) -> dict[str, Any]:
        ensemble = self.model.ensemble
        return {
            **super().signature(),
            **(self.prepender.signature() if self.prepender else {}),
            "multitask": self.opt["multitask"],
            "ensemble": ensemble.encoder.origin["encoder"] if ensemble else None,
        }


def _classifiers_encoder(name: str) -> TextEncoder:
    if not (path := Path(name).expanduser()).is_file():
        return TextEncoder.pretrained(name, "--ensemble", may_be_classifier=True)
    classifier = load_classifier(path)
    if not isinstance(classifier, EncoderClassifier):
        raise EmpathyError(
            f"--ensemble {name}: a linear classifier; train it with --backend encoder"
        )
    return classifier.encoder
