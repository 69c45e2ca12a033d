"""What retriever and generator share: prepended labels, a multitask head, an ensemble."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor

from parlai_empathy.core.samples import Sample
from parlai_empathy.core.settings import setting
from parlai_empathy.corpora.esconv import STRATEGIES
from parlai_empathy.corpora.labelled import ED_EMOTIONS
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classification.classifier import EncoderClassifier
from parlai_empathy.models.classification.labeller_files import load_classifier, unpack
from parlai_empathy.models.classification.labellers import (
    PrependSettings,
    TrainingLabels,
    make_prepender,
)
from parlai_empathy.models.classification.prepend import Prepender, as_words
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.retrieval.biencoder import Truncation
from parlai_empathy.models.retrieval.ranker import Context
from parlai_empathy.models.trainable.model import TrainableModel
from parlai_empathy.models.trainable.settings import TrainableSettings

#: By the gold field of a training sample that holds the label.
HEAD_LABELS = {"emotion": ED_EMOTIONS, "strategy": STRATEGIES}


class ListenerSettings(TrainableSettings, PrependSettings):
    multitask: str | None = setting(
        None,
        "Also learn to predict this from the context: ED's emotion, or ESConv's strategy.",
        choices=tuple(HEAD_LABELS),
    )
    ensemble: str | None = setting(
        None,
        "Freeze the encoder and join a second one to it: an empathy/classifier with "
        "--backend encoder, or a Hugging Face classifier.",
        metavar="MODEL_OR_NAME",
    )


class Listener(TrainableModel):
    """A subclass's `build_network` passes `parts` on to its network."""

    Settings = ListenerSettings
    settings: ListenerSettings
    model_options = (
        *TrainableModel.model_options,
        *("encoder", "prepend", "prepend_k", "multitask", "ensemble"),
    )
    fixed_options: ClassVar[tuple[str, ...]] = ("encoder", "prepend", "multitask", "ensemble")

    network: Any
    prepender: Prepender | None

    def parts(
        self, checkpoint: Checkpoint | None
    ) -> tuple[Truncation, Sequence[str], TextEncoder | None]:
        """Give the limits, the head's labels and the second encoder, and load the labeller."""
        settings = self.settings
        if not checkpoint and not self.is_training_run:
            for option in ("multitask", "ensemble"):
                if getattr(settings, option):
                    raise EmpathyError(f"--{option} adds layers that need parlai train_model first")
        self._load_labeller(checkpoint)
        second_encoder = None
        if checkpoint and checkpoint.header.get("second_encoder"):
            second_encoder = TextEncoder.from_description(checkpoint.header["second_encoder"])
        elif settings.ensemble:
            second_encoder = _classifiers_encoder(settings.ensemble)
        truncation = Truncation(settings.text_truncate, settings.label_truncate)
        head_labels = HEAD_LABELS[settings.multitask] if settings.multitask else ()
        return truncation, head_labels, second_encoder

    def _load_labeller(self, checkpoint: Checkpoint | None) -> None:
        carried = None
        self._has_default_labeller = not self.settings.labeller
        if checkpoint and (saved := checkpoint.header.get("labeller")):
            self._has_default_labeller &= saved["is_default"]
            if not self.settings.labeller:
                tensors = checkpoint.part("labeller")
                files = {name: tensor.numpy().tobytes() for name, tensor in tensors.items()}
                carried = unpack(saved["origin"], files, self.settings.no_cuda)
        self.prepender = make_prepender(self.settings, carried)

    def header(self) -> dict[str, Any]:
        labeller = None
        if self.prepender:
            origin = self.prepender.labeller.origin
            labeller = {"origin": origin, "is_default": self._has_default_labeller}
        return {**self.network.description(), "labeller": labeller}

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
        return TrainingLabels(self.prepender, self.settings, self._has_default_labeller)

    def training_prefixes(self, texts: Sequence[Context], samples: Sequence[Sample]) -> list[str]:
        """Give the labels to put before each text, which comes from the sample beside it."""
        labels = self._training_labels
        return [
            as_words(labels.top(text, sample.cluster)) if labels else ""
            for text, sample in zip(texts, samples, strict=True)
        ]

    def head_gold(self, samples: Sequence[Sample]) -> list[str | None]:
        """Give the label that the multitask head should predict for each sample, if any."""
        return [sample.gold.get(self.settings.multitask or "") for sample in samples]

    def signature(self) -> dict[str, Any]:
        ensemble = self.network.ensemble
        return {
            **super().signature(),
            **(self.prepender.signature() if self.prepender else {}),
            "multitask": self.settings.multitask,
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
