"""An agent that learns: its flags, its step, and how it is saved and loaded."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import torch
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.opt import __AUTOCLEAN_KEYS__ as PARLAI_UNSAVED_OPTIONS
from parlai.utils import logging
from torch import Tensor, nn

from parlai_empathy.agents.base import EmpathyAgent, Request
from parlai_empathy.core.options import positive_int
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.files import write_json
from parlai_empathy.models import ranks
from parlai_empathy.models.checkpoint import (
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
    tensors_hash,
)
from parlai_empathy.models.hardware import PRECISION_CHOICES, choose_device, choose_precision
from parlai_empathy.models.training import OPTIMISERS, Trainer, TrainingSettings

# These belong to one machine or one command. Saved, they would beat the next user's defaults.
_UNSAVED_OPTIONS = (
    *PARLAI_UNSAVED_OPTIONS,
    *("parlai_home", "empathy_data", "file", "pool", "pool_limit", "no_cuda"),
    *("model_file", "init_model", "init_opt", "empathy_training", "labeller", "chunk_size"),
    *("context_column", "reply_column", "language"),
    *("scenarios", "videos", "blend", "blend_weight", "hub_discount"),
    *("pool_precision", "pool_search", "pool_search_share", "training_precision"),
)


class TrainableAgent(EmpathyAgent):
    """A subclass gives `build_model`, `losses` and `header`."""

    #: Options that make the model what it is. A saved value yields only to the command line.
    model_options: ClassVar[tuple[str, ...]] = ("history_size", "text_truncate", "label_truncate")
    #: Those of them that nothing can change, once they are set.
    fixed_options: ClassVar[tuple[str, ...]] = ("encoder",)
    #: What a model that was saved before an option existed has for it.
    former_options: ClassVar[Mapping[str, Any]] = {}
    #: Defaults for `train_model`'s own flags.
    training_defaults: ClassVar[Mapping[str, Any]] = {}
    default_learning_rate: ClassVar[float]
    #: By the start of their names, parameters whose learning rate is a multiple of the rest's.
    rate_factors: ClassVar[Mapping[str, float]] = {}

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group("Training arguments")
        for flags, default, text in (
            (("-lr", "--learningrate"), cls.default_learning_rate, "Peak learning rate."),
            (("--warmup-updates",), 20, "Steps over which the rate rises; it then falls to 0."),
            (("-wdecay", "--weight-decay"), 0.01, "AdamW's decoupled weight decay."),
            (("-clip", "--gradient-clip"), 1.0, "The largest gradient norm; 0 for no limit."),
            (("--dropout",), 0.0, "Dropout rate. It is slow on a CPU; the paper has none."),
        ):
            group.add_argument(*flags, type=type(default), default=default, help=text)
        group.add_argument(
            "-opt",
            "--optimizer",
            choices=tuple(OPTIMISERS),
            default="adamw",
            help="The paper's is adamax.",
        )
        group.add_argument(
            "--training-precision",
            choices=PRECISION_CHOICES,
            default="auto",
            help="Of the forward pass. auto is bfloat16 where the hardware is faster in it, "
            "and float32 elsewhere. Weights and evaluation are always float32.",
        )
        group.add_argument(
            "--chunk-size",
            type=positive_int,
            help="Hold this many texts in memory at once, however large -bs is. It gives the "
            "same gradient, for a second forward pass.",
        )
        group.add_argument("--no-cuda", action="store_true", help="Stay on the CPU.")
        # An existing dictionary file spares ParlAI building one that we would not use.
        parser.set_defaults(dict_file=os.devnull)
        if "validation_metric" in (partial_opt or {}):
            parser.set_defaults(save_every_n_secs=120, seed=0, **cls.training_defaults)
        return parser

    def build_model(self, checkpoint: Checkpoint | None) -> nn.Module:
        """A pretrained model, or the shape of a saved one: its weights are loaded after."""
        raise NotImplementedError

    def losses(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> tuple[Tensor, Mapping[str, Tensor]]:
        """The loss to minimise, and figures to log with one value for each example."""
        raise NotImplementedError

    def header(self) -> dict[str, Any]:
        """What `build_model` needs from a checkpoint, in JSON's types."""
        raise NotImplementedError

    def attachments(self) -> dict[str, Tensor]:
        """Tensors to save that are no weights of the model."""
        return {}

    def weights_changed(self) -> None:
        """Drop whatever was computed from the weights."""

    @property
    def is_training_run(self) -> bool:
        """True all through `train_model`, its validations included."""
        return bool(self.opt.get("empathy_training"))

    def build(self) -> None:
        path = self._path_to_load()
        checkpoint = load_checkpoint(path, self.name) if path else None
        if checkpoint:
            checkpoint.header["options"] = {**self.former_options, **checkpoint.header["options"]}
        for key, value in (checkpoint.header["options"] if checkpoint else {}).items():
            if key not in self.opt.get("override", {}):
                self.opt[key] = value
            elif key in self.fixed_options and value and value != self.opt[key]:
                raise EmpathyError(f"{path}: was made with {flag_of(key)} {value}, which is fixed")
        self.device = choose_device(not self.opt["no_cuda"])
        torch.manual_seed(self.opt.get("seed") or 0)  # ParlAI seeds only after this is built.
        self.model = self.build_model(checkpoint).to(self.device)
        #: One record for each run that trained these weights, the oldest first.
        self.stages: list[dict[str, Any]] = checkpoint.header["stages"] if checkpoint else []
        #: These three are the training loop's to set.
        self.loop_state: dict[str, Any] = {}
        self.progress: Callable[[], float] = lambda: 0.0
        self.is_replaying = False
        self._trainer: Trainer | None = None
        if path and checkpoint:
            self._load_weights(path, checkpoint.part("model"))
            if self.is_training_run and path == self._resume_path():
                self._resume(checkpoint)
        self.weights_changed()

    def _load_weights(self, path: Path, saved: Mapping[str, Tensor]) -> None:
        try:
            missing, unknown = self.model.load_state_dict(saved, strict=False)
        except RuntimeError as error:
            raise EmpathyError(f"{path}: does not fit: {first_line(error)}") from error
        # A further stage of training may add parts, such as a head.
        if misfits := unknown or ([] if self.is_training_run else missing):
            raise EmpathyError(f"{path}: does not fit these options, at {misfits[0]}")
        # Layers that are tied here but were not when saved would overwrite each other.
        loaded = self.model.state_dict()
        for name, tensor in saved.items():
            if not torch.equal(loaded[name].cpu(), tensor):
                raise EmpathyError(f"{path}: this transformers release loads {name} wrongly")

    def _resume_path(self) -> Path:
        return Path(f"{self.opt.get('model_file')}.checkpoint")

    def _path_to_load(self) -> Path | None:
        model_file, init_model = self.opt.get("model_file"), self.opt.get("init_model")
        if init_model and Path(init_model) == self._resume_path():
            return Path(init_model)
        if model_file and Path(model_file).exists():
            return Path(model_file)
        if model_file and not init_model and not str(self.opt.get("datatype")).startswith("train"):
            raise EmpathyError(f"{model_file}: no such model file")
        return Path(init_model) if init_model else None

    def _resume(self, checkpoint: Checkpoint) -> None:
        stopped = self.stages.pop()
        self._keep_precision(stopped.get("precision", "float32"))
        trainer = self.trainer()
        before = checkpoint.header["options"] | stopped
        now = {key: self.opt[key] for key in self.model_options} | self.stages[-1]
        for key in sorted((now.keys() & before.keys()) - {"steps", "examples", "precision"}):
            if before[key] != now[key]:
                raise EmpathyError(
                    f"{self._resume_path()}: a run with {key} {before[key]}; repeat that to "
                    "resume it, or choose another --model-file (--init-model starts from this one)"
                )
        self.stages[-1] = stopped
        self.loop_state = checkpoint.header["loop"]
        trainer.restore(checkpoint.part("optimiser"), stopped["steps"])

    def _keep_precision(self, begun_in: str) -> None:
        """A run goes on in the precision that it had, perhaps on other hardware, or in float32."""
        asked = self.opt["training_precision"]
        if asked == "bfloat16" and begun_in != "bfloat16":
            logging.warning("This run has used float32, and goes on in it.")
        is_half = begun_in == "bfloat16" and asked != "float32"
        self.opt["training_precision"] = "bfloat16" if is_half else "float32"

    def trainer(self) -> Trainer:
        """Made on first use, which begins a new stage."""
        if self._trainer is None:
            settings = TrainingSettings(
                learning_rate=self.opt["learningrate"],
                warmup_steps=self.opt["warmup_updates"],
                weight_decay=self.opt["weight_decay"],
                gradient_clip=self.opt["gradient_clip"],
                dropout=self.opt["dropout"],
                seed=self.opt.get("seed") or 0,
                optimizer=self.opt["optimizer"],
                precision=choose_precision(self.opt["training_precision"], self.device),
            )
            self._trainer = Trainer(self.model, settings, self.rate_factors)
            # Names alone: the settings of a task may hold paths.
            tasks = ",".join(task.split(":")[0] for task in self.opt.get("task", "").split(","))
            stage = {"task": tasks, "batchsize": self.opt.get("batchsize", 1), **asdict(settings)}
            self.stages.append(stage | {"steps": 0, "examples": 0})
        return self._trainer

    def rows(self, function: Callable[[Sequence[Any]], Tensor], items: Sequence[Any]) -> Tensor:
        """How `losses` runs the model: a row for each item, whichever rank computes it."""
        return self.trainer().rows(function, items, self.opt["chunk_size"])

    @staticmethod
    def teachers_of(world: Any) -> list[Any]:
        world = getattr(world, "world", world)  # Out of a batch, then into each task.
        return [own.get_task_agent() for own in getattr(world, "worlds", [world])]

    def note_training_data(self, world: Any) -> None:
        """Record the hash and roles of each training set, for the model's signature."""
        self.trainer()
        teachers = self.teachers_of(world)
        for teacher in teachers:
            if hasattr(teacher, "check_learner"):
                teacher.check_learner(self)
        data = {t.getID(): t.data_signature() for t in teachers if hasattr(t, "data_signature")}
        if self.stages[-1].setdefault("data", data) != data:
            raise EmpathyError(
                f"{self._resume_path()}: a run on other data; choose another --model-file"
            )

    def handle(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        if not all(message.get("labels") for message in messages):
            return self.evaluate(requests, messages)
        unanswered: list[dict[str, Any]] = [{} for _ in requests]
        # All ranks share rank 0's batch, so that their number changes nothing that is learnt.
        requests, messages = ranks.first((requests, messages))
        self.remember(requests, messages)
        if self.is_replaying:
            return unanswered
        figures = self.learn(requests, messages)
        self.stages[-1]["steps"] += 1
        self.stages[-1]["examples"] += len(requests)
        self.weights_changed()
        if ranks.rank() > 0:
            return unanswered
        listed = {key: values.tolist() for key, values in figures.items()}
        return [
            {"metrics": {key: AverageMetric(values[row]) for key, values in listed.items()}}
            for row in range(len(requests))
        ]

    def evaluate(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        """For perplexity, which needs the gold reply. The answer itself never sees it."""
        return self.answer(requests)

    def remember(self, requests: Sequence[Request], messages: Sequence[Message]) -> None:
        """Told every training batch, also those that a resumed run passes over."""

    def learn(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> Mapping[str, Tensor]:
        trainer = self.trainer()
        trainer.begin_step()
        loss, figures = self.losses(requests, messages)
        trainer.finish_step(loss, ranks.first(self.progress()))
        stage, used = self.stages[-1], trainer.settings.precision
        if stage.get("precision", "float32") != used:
            stage["precision"] = "mixed" if stage["steps"] else used
        return figures

    def signature(self) -> dict[str, Any]:
        return {
            **super().signature(),
            "parameters": sum(parameter.numel() for parameter in self.model.parameters()),
            "device": self.device.type,
            "weights": tensors_hash(self.model.state_dict()),
            "training": {str(number): s for number, s in enumerate(self.stages, 1)} or None,
        }

    def save(self, path: str | None = None) -> None:
        if not (path := path or self.opt.get("model_file")):
            return
        options = {key: self.opt[key] for key in self.model_options}
        header = {"options": options, "stages": self.stages, **self.header()}
        tensors = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        tensors |= self.attachments()
        if Path(path) == self._resume_path():
            tensors |= {f"optimiser/{name}": t for name, t in self.trainer().state().items()}
            header["loop"] = self.loop_state
        save_checkpoint(Path(path), Checkpoint(self.name, header, tensors))
        saved = {key: value for key, value in self.opt.items() if key not in _UNSAVED_OPTIONS}
        write_json(Path(f"{path}.opt"), saved | {"model": self.name, "dict_file": os.devnull})


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")
