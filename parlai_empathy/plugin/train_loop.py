"""`train_model` for our agents: a killed run resumes, and ends with the same weights."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai.core.agents import create_agent
from parlai.core.loader import load_agent_module
from parlai.core.params import get_model_name
from parlai.core.worlds import create_task
from parlai.utils import logging

from parlai_empathy import progress
from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import atomic_path
from parlai_empathy.models import ranks

if TYPE_CHECKING:
    from parlai.scripts.train_model import TrainLoop
else:
    TrainLoop = object  # Under `python -m` the stock class is in `__main__`; hooks.py mixes it in.

CHECKPOINT = ".checkpoint"
_LIMITS = ("num_epochs", "max_train_steps", "max_train_time")
_VALIDATIONS = ("validation_every_n_secs", "validation_every_n_steps", "validation_every_n_epochs")


class ResumableLoop(TrainLoop):
    """The best model is MODEL; the latest, with its optimiser, is MODEL.checkpoint."""

    agent: Any
    best_valid: float | None

    def __init__(self, opt: Any) -> None:
        model = get_model_name(opt)
        if not issubclass(load_agent_module(model), TrainableAgent):
            raise EmpathyError(f"-m {model} has nothing to train; use eval_model or interactive")
        if not opt.get("model_file"):
            raise EmpathyError("train_model needs --model-file, to say where the model goes")
        if all(opt[key] <= 0 for key in _LIMITS + _VALIDATIONS):
            logging.warning("Nothing would end this run, so it gets --num-epochs 1.")
            opt["num_epochs"] = 1
        opt["empathy_training"] = True
        with progress.step("Getting ready to train"):
            super().__init__(opt)
            self._take_task_defaults(opt)
            self.agent.note_training_data(self.world)
        opt["init_model"] = None  # The reload after training must find the best model.
        self._is_validating = self._is_evaluating = False
        self._total_epochs = 0.0
        self._training = progress.Step("Training")
        self.agent.responder.share_done = self._share_done
        # The state comes with the weights: MODEL.checkpoint.trainstats may be one save behind.
        state = self.agent.responder.loop_state
        self.parleys = self._train_steps = state.get("steps", 0)
        self._resumed_steps = self._train_steps
        self.train_time.total = state.get("seconds", 0)
        self.impatience, self.best_valid = state.get("impatience", 0), state.get("best_valid")
        self.train_reports = state.get("train_reports", [])
        self.valid_reports = state.get("valid_reports", [])
        last = self.valid_reports[-1] if self.valid_reports else {}
        self._last_valid_steps = last.get("train_steps", 0)
        self.last_valid_epoch = last.get("total_epochs", 0)
        self._preempted_epochs = 0.0
        self._check_shared_folder(self.parleys)

    def _take_task_defaults(self, opt: Any) -> None:
        """Make the world again if the model, which is known only now, wants other data."""
        wanted = {
            key: value
            for key, value in self.agent.task_defaults().items()
            if key not in opt.get("override", ()) and opt.get(key, value) != value
        }
        if wanted:
            opt.update(wanted)
            self.agent.opt.update(wanted)
            self.world = create_task(opt, self.agent)

    def _check_shared_folder(self, seen: Any) -> None:
        if len(set(ranks.gather(seen))) > 1:
            raise EmpathyError(
                f"{self.opt['model_file']}: must be in a folder that all ranks share"
            )

    def _get_time(self, world: Any) -> tuple[float, float, float, float]:
        """Give rank 0's clocks and epochs: it alone reads the batches. Called after each step."""
        self._training.done = self._train_steps - self._resumed_steps
        timers = (self.train_time, self.log_time, self.validate_time, self.save_time)
        self._total_epochs, train, log, validate, save = ranks.first(
            (world.get_total_epochs(), *(timer.time() for timer in timers))
        )
        return train, log, validate, save

    def _sync_metrics(self, metrics: Any) -> Any:
        # Evaluation is divided between the ranks; a training batch is common to them.
        return super()._sync_metrics(metrics) if self._is_evaluating else metrics

    def _share_done(self) -> float:
        return float(
            max(
                self._train_steps / self.max_train_steps,
                self._total_epochs / self.max_num_epochs,
                self.train_time.time() / self.max_train_time,
            )
        )

    def train(self) -> Any:
        with progress.step("Training", self._steps_left(), "steps") as self._training:
            self._training.is_shown = ranks.rank() == 0
            return super().train()

    def _steps_left(self) -> int | None:
        """Count the steps that this run has yet to take; None if only time or patience ends it."""
        batches = self.max_num_epochs * self.world.num_examples() / self.opt["batchsize"]
        steps = min(self.max_train_steps, batches / self.update_freq)
        return max(0, math.ceil(steps) - self._resumed_steps) if math.isfinite(steps) else None

    def train_steps(self) -> Iterator[Any]:
        self._replay_finished_steps()
        out_of_patience = 0 < self.opt["validation_patience"] <= self.impatience
        is_over = ranks.first(self._share_done()) >= 1 or out_of_patience
        if self.parleys and is_over and Path(self.opt["model_file"]).exists():
            logging.info(f"{self.opt['model_file']} is trained already.")
            self.agent = create_agent(self.opt)
            return
        if not self.parleys:
            # From here on there is always a checkpoint, so MODEL is never taken for a start.
            self.save_model(CHECKPOINT)
            ranks.gather(None)  # The others wait for rank 0 to write it.
            self._check_shared_folder(Path(self.opt["model_file"] + CHECKPOINT).exists())
        yield from super().train_steps()

    def _replay_finished_steps(self) -> None:
        """Walk the teachers to where the run stopped, so that no example is seen twice."""
        if self.parleys:
            logging.info(f"Resuming after step {self.parleys}.")
        self.train_time.stop()
        self.agent.responder.is_replaying = True
        for _ in progress.track(range(self.parleys), "Finding where the run stopped", unit="steps"):
            self.world.parley()
        self.agent.responder.is_replaying = False
        self.world.reset_metrics()
        self.train_time.resume()
        self._get_time(self.world)

    def validate(self) -> bool:
        self._is_validating = True
        try:
            should_stop = bool(super().validate())
        finally:
            self._is_validating = False
        self.saved = False  # So that the stock loop calls save_model when training ends.
        return should_stop

    def _run_eval(self, *args: Any, **kwargs: Any) -> Any:
        self._is_evaluating = True
        report = super()._run_eval(*args, **kwargs)
        self._is_evaluating = False
        metric = self.opt["validation_metric"]
        if self._is_validating and metric not in report:
            if metric != "p@1,100" or "hits@1" not in report:
                raise EmpathyError(f"-vmt {metric}: not reported; try {', '.join(sorted(report))}")
            logging.warning("Validating on hits@1, as there is no p@1,100.")
            self.opt["validation_metric"] = "hits@1"
        return report

    def _run_single_eval(
        self, opt: Any, valid_world: Any, max_exs: float, datatype: str, *arguments: Any
    ) -> Any:
        total = valid_world.num_examples() // ranks.size()  # This rank's share.
        if max_exs > 0:
            total = min(total, math.ceil(max_exs))
        with progress.step(f"Evaluating on {datatype}", total, "examples") as step:
            step.is_shown = ranks.rank() == 0
            self.agent.validation_step = step
            return super()._run_single_eval(opt, valid_world, max_exs, datatype, *arguments)

    def save_model(self, suffix: str | None = None) -> None:
        self.agent.responder.loop_state = {
            "steps": self._train_steps,
            "seconds": self.train_time.time(),
            "impatience": self.impatience,
            "best_valid": self.best_valid,
            "train_reports": self.train_reports,
            "valid_reports": self.valid_reports,
        }
        if suffix is not None or self._is_validating:
            super().save_model(suffix)
            return
        # Training is over. The stock loop would drop the steps since the last validation
        # or, after a resume, write them over a better model.
        if self.best_valid is None or math.isnan(self.best_valid):
            super().save_model()
        elif self._last_valid_steps != self._train_steps:
            self.validate()
        self.save_model(CHECKPOINT)

    def _save_train_stats(self, suffix: str | None = None) -> None:
        if ranks.rank() > 0:
            return
        stem = self.opt["model_file"] + (suffix or "")
        with atomic_path(Path(f"{stem}.trainstats")) as scratch:
            super()._save_train_stats(f"{suffix or ''}.part")
            os.replace(f"{stem}.part.trainstats", scratch)
