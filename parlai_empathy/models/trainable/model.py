"""A model that learns: its step, and how it is saved, loaded and resumed."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from parlai_empathy import progress
from parlai_empathy.core.samples import Sample
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models import ranks
from parlai_empathy.models.checkpoint import (
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
    tensors_hash,
)
from parlai_empathy.models.conversational import ContextModel
from parlai_empathy.models.hardware import choose_device, choose_precision
from parlai_empathy.models.trainable.files import (
    path_to_load,
    read_flags,
    resume_path,
    write_options,
)
from parlai_empathy.models.trainable.settings import TrainableSettings
from parlai_empathy.models.training import Trainer, TrainingSettings

#: By name, figures to log with one value for each example.
BatchFigures = Mapping[str, Tensor]

_log = logging.getLogger(__name__)


class TrainableModel(ContextModel):
    """A subclass gives `build_network`, `losses` and `header`, and `answer` like any model."""

    Settings = TrainableSettings
    settings: TrainableSettings

    #: Settings that make the model what it is, and are saved with its weights.
    model_options: ClassVar[tuple[str, ...]] = ("history_size", "text_truncate", "label_truncate")
    #: Those of them that nothing can change, once they are set.
    fixed_options: ClassVar[tuple[str, ...]] = ("encoder",)
    #: What a model that was saved before an option existed has for it.
    former_options: ClassVar[Mapping[str, Any]] = {}
    #: By the start of their names, parameters whose learning rate is a multiple of the rest's.
    rate_factors: ClassVar[Mapping[str, float]] = {}

    def build_network(self, checkpoint: Checkpoint | None) -> nn.Module:
        """Make a pretrained network, or the shape of a saved one: its weights are loaded after."""
        raise NotImplementedError

    def losses(self, samples: Sequence[Sample]) -> tuple[Tensor, BatchFigures]:
        """Give the loss to minimise, and figures to log."""
        raise NotImplementedError

    def header(self) -> dict[str, Any]:
        """Give what `build_network` needs from a checkpoint, in JSON's types."""
        raise NotImplementedError

    def attachments(self) -> dict[str, Tensor]:
        """Give the tensors to save that are no weights of the network."""
        return {}

    def weights_changed(self) -> None:
        """Drop whatever was computed from the weights."""

    def remember(self, samples: Sequence[Sample]) -> None:
        """Take note of a training batch, also of one that a resumed run passes over."""

    @property
    def is_training_run(self) -> bool:
        return self.settings.empathy_training

    def load(self) -> None:
        path = path_to_load(self.settings)
        with progress.step(f"Loading {path or self.name}"):
            checkpoint = load_checkpoint(path, self.name) if path else None
            if path and checkpoint:
                self._take_saved_options(path, checkpoint)
            self.device = choose_device(not self.settings.no_cuda)
            torch.manual_seed(self.settings.seed)  # New layers start from random weights.
            self.network = self.build_network(checkpoint).to(self.device)
            #: One record for each run that trained these weights, the oldest first.
            self.stages: list[dict[str, Any]] = checkpoint.header["stages"] if checkpoint else []
            #: These three are the training loop's to set.
            self.loop_state: dict[str, Any] = {}
            self.share_done: Callable[[], float] = lambda: 0.0
            self.is_replaying = False
            self._trainer: Trainer | None = None
            if path and checkpoint:
                self._load_weights(path, checkpoint.part("model"))
                if self.is_training_run and path == resume_path(self.settings):
                    self.resume(checkpoint)
            self.weights_changed()

    def options(self) -> dict[str, Any]:
        """Give the values of `model_options`."""
        return {key: getattr(self.settings, key) for key in self.model_options}

    def change_settings(self, **values: Any) -> None:
        self.settings = replace(self.settings, **values)

    def _take_saved_options(self, path: Path, checkpoint: Checkpoint) -> None:
        """Let what was saved with the model replace each setting that the user did not give."""
        given, asked = self.settings.given, self.options()
        saved = checkpoint.header["options"] = self.former_options | checkpoint.header["options"]
        for key in self.fixed_options:
            if key in given and saved.get(key) and saved[key] != asked[key]:
                raise EmpathyError(
                    f"{path}: was made with {flag_of(key)} {saved[key]}, which is fixed"
                )
        if not self.settings.has_saved_flags:
            saved = read_flags(path, self.settings) | saved
        self.change_settings(**{key: value for key, value in saved.items() if key not in given})

    def _load_weights(self, path: Path, saved: Mapping[str, Tensor]) -> None:
        try:
            missing, unknown = self.network.load_state_dict(saved, strict=False)
        except RuntimeError as error:
            raise EmpathyError(f"{path}: does not fit: {first_line(error)}") from error
        # A further stage of training may add parts, such as a head.
        misfits = unknown if self.is_training_run else [*unknown, *missing]
        if misfits:
            raise EmpathyError(f"{path}: does not fit these options, at {misfits[0]}")
        # Layers that are tied here but were not when saved would overwrite each other.
        loaded = self.network.state_dict()
        for name, tensor in saved.items():
            if not torch.equal(loaded[name].cpu(), tensor):
                raise EmpathyError(f"{path}: this transformers release loads {name} wrongly")

    def resume(self, checkpoint: Checkpoint) -> None:
        """Go on with the stage that the checkpoint was saved in, if the settings are the same."""
        stopped = self.stages.pop()
        self._keep_precision(stopped.get("precision", "float32"))
        trainer = self.trainer()
        before = checkpoint.header["options"] | stopped
        now = self.options() | self.stages[-1]
        for key in sorted((now.keys() & before.keys()) - {"steps", "examples", "precision"}):
            if before[key] != now[key]:
                raise EmpathyError(
                    f"{resume_path(self.settings)}: a run with {key} {before[key]}; repeat that to "
                    "resume it, or choose another --model-file (--init-model starts from this one)"
                )
        self.stages[-1] = stopped
        self.loop_state = checkpoint.header["loop"]
        trainer.restore(checkpoint.part("optimiser"), stopped["steps"])

    def _keep_precision(self, begun_in: str) -> None:
        """Go on in the precision that the run had, perhaps on other hardware, or in float32."""
        asked = self.settings.training_precision
        if asked == "bfloat16" and begun_in != "bfloat16":
            _log.warning("This run has used float32, and goes on in it.")
        is_half = begun_in == "bfloat16" and asked != "float32"
        self.change_settings(training_precision="bfloat16" if is_half else "float32")

    def trainer(self) -> Trainer:
        """Give the trainer. It is made on first use, which begins a new stage."""
        if self._trainer is None:
            settings = self.settings
            recipe = TrainingSettings(
                learning_rate=settings.learningrate,
                warmup_steps=settings.warmup_updates,
                weight_decay=settings.weight_decay,
                gradient_clip=settings.gradient_clip,
                dropout=settings.dropout,
                seed=settings.seed,
                optimizer=settings.optimizer,
                precision=choose_precision(settings.training_precision, self.device),
            )
            self._trainer = Trainer(self.network, recipe, self.rate_factors)
            # Names alone: the settings of a task may hold paths.
            tasks = ",".join(task.split(":")[0] for task in settings.task.split(","))
            stage = {"task": tasks, "batchsize": settings.batchsize, **asdict(recipe)}
            self.stages.append(stage | {"steps": 0, "examples": 0})
        return self._trainer

    def rows(self, function: Callable[[Sequence[Any]], Tensor], items: Sequence[Any]) -> Tensor:
        """Run the network for `losses`: a row for each item, whichever rank computes it."""
        return self.trainer().rows(function, items, self.settings.chunk_size)

    def note_training_data(self, signatures: Mapping[str, Any]) -> None:
        """Record each training set's signature, by its task, for the model's own."""
        self.trainer()
        if self.stages[-1].setdefault("data", signatures) != signatures:
            raise EmpathyError(
                f"{resume_path(self.settings)}: a run on other data; choose another --model-file"
            )

    def train_step(self, samples: Sequence[Sample]) -> BatchFigures:
        """Learn from one batch. Every rank must call it."""
        # All ranks share rank 0's batch, so that their number changes nothing that is learnt.
        samples = ranks.first(samples)
        self.remember(samples)
        if self.is_replaying:
            return {}
        figures = self.learn(samples)
        self.stages[-1]["steps"] += 1
        self.stages[-1]["examples"] += len(samples)
        self.weights_changed()
        return figures

    def learn(self, samples: Sequence[Sample]) -> BatchFigures:
        """Change the weights by the gradient of `losses`."""
        trainer = self.trainer()
        trainer.begin_step()
        loss, figures = self.losses(samples)
        trainer.finish_step(loss, ranks.first(self.share_done()))
        stage, used = self.stages[-1], trainer.settings.precision
        if stage.get("precision", "float32") != used:
            stage["precision"] = "mixed" if stage["steps"] else used
        return figures

    def signature(self) -> dict[str, Any]:
        return {
            **super().signature(),
            "parameters": sum(parameter.numel() for parameter in self.network.parameters()),
            "device": self.device.type,
            "weights": tensors_hash(self.network.state_dict()),
            "training": {str(number): stage for number, stage in enumerate(self.stages, 1)} or None,
        }

    def save(self, path: str | Path, options: Mapping[str, Any] | None = None) -> None:
        """Write the model, and beside it `options`, which default to its settings."""
        path = Path(path)
        with progress.step(f"Saving {path}"):
            header = {"options": self.options(), "stages": self.stages, **self.header()}
            tensors = {f"model/{name}": t for name, t in self.network.state_dict().items()}
            tensors |= self.attachments()
            if path == resume_path(self.settings):
                tensors |= {f"optimiser/{name}": t for name, t in self.trainer().state().items()}
                header["loop"] = self.loop_state
            save_checkpoint(path, Checkpoint(self.name, header, tensors))
            write_options(path, self.name, options or self.settings.flag_values())
