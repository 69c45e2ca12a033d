"""Give `eval_model` a signature: printed with the figures, and saved beside them."""

import functools
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai.core.metrics import dict_report
from parlai.core.params import ParlaiParser
from parlai.utils import logging
from parlai.utils.distributed import is_primary_worker

from parlai_empathy import progress
from parlai_empathy.agents.adapter import ModelAgent
from parlai_empathy.core import system_prompt
from parlai_empathy.core.evaluation import model_name
from parlai_empathy.core.results import Result
from parlai_empathy.core.runs import save_run
from parlai_empathy.core.signature import make_signature, signature_line
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_fingerprint, fingerprint
from parlai_empathy.models import ranks
from parlai_empathy.outputs import closed_pipes_ignored
from parlai_empathy.plugin import simulation
from parlai_empathy.plugin.evaluation_files import check_evaluation_files, log_paths, report_path
from parlai_empathy.plugin.multitask import aggregate_tasks
from parlai_empathy.plugin.stand_ins import standing_in
from parlai_empathy.plugin.world_logs import WholeLogger
from parlai_empathy.teachers.opening import OPENING

# Shown by name for other people's agents. All their other options go into one hash.
_TELLING_OPTIONS = (
    "eval_candidates",
    "history_size",
    "text_truncate",
    "truncate",
    "inference",
    "beam_size",
    "skip_generation",
    "fixed_response",
)


@contextmanager
def signed_evaluation(script: Any) -> Iterator[None]:
    """Stand in for some of the script's names while one evaluation runs."""
    evaluation = _Evaluation(script)
    stand_ins = standing_in(
        script,
        create_agent=evaluation.create_agent,
        create_task=evaluation.create_task,
        _eval_single_world=evaluation.evaluate_task,
        aggregate_named_reports=evaluation.aggregate_and_save,
        _save_eval_stats=evaluation.finish,
        all_gather_list=ranks.gather,  # ParlAI's own way needs CUDA.
        WorldLogger=functools.partial(WholeLogger, on_failure=evaluation.failures.append),
    )
    with closed_pipes_ignored(), stand_ins, progress.step("eval_model"):
        yield


class _Evaluation:
    def __init__(self, script: Any) -> None:
        #: Outputs that could not be written. They end the command once its figures are printed.
        self.failures: list[EmpathyError] = []
        self._create_agent = script.create_agent
        self._create_task = script.create_task
        self._evaluate_task = script._eval_single_world
        self._opt: Any = None
        self._teacher: Any = None
        self._agent: Any = None
        #: The system prompt of an agent that has no place for one but the conversation's start.
        self._opening = ""
        self._step = progress.Step("")
        self._start = time.monotonic()
        #: For each task as it was given: its part of the signature and, if it is ours, its result.
        self._tasks: dict[str, dict[str, Any]] = {}
        self._results: dict[str, Result] = {}
        self._signature: dict[str, Any] = {}

    def create_agent(self, opt: Any, **options: Any) -> Any:
        check_evaluation_files(opt)
        simulation.check_options(opt)
        self._opt = opt
        given = opt.get("system_prompt")
        text = "" if given is None else system_prompt.read(given)
        with progress.step("Loading the model"):
            agent = self._create_agent(opt, **options)
        if not isinstance(agent, ModelAgent):
            self._opening = text
        elif text and "system_prompt" not in agent.signature():
            raise EmpathyError(f"--system-prompt: {agent.name} follows no instructions")
        return agent

    def create_task(self, opt: Any, agent: Any) -> Any:
        if self._opening:
            opt[OPENING] = self._opening
        world = self._create_task(opt, agent)
        self._teacher, self._agent = world.get_task_agent(), agent
        self._count_parleys(world, opt["num_examples"])
        return world

    def _count_parleys(self, world: Any, limit: int) -> None:
        step, parley = self._step, world.parley
        step.total = min(limit, world.num_examples()) if limit > 0 else world.num_examples()
        step.started = time.monotonic()

        def parley_and_count() -> None:
            parley()
            step.done = min(step.total or 0, int(self._teacher.metrics.report().get("exs", 0)))

        world.parley = parley_and_count

    def evaluate_task(self, opt: Any, agent: Any, task: str) -> Any:
        if simulation.is_simulation(task):
            return self._simulate(opt, agent, task)
        with progress.step("Answering", unit="examples") as self._step:
            report = self._evaluate_task(opt, agent, task)
        if not hasattr(self._teacher, "conclude"):
            self._tasks[task] = {"task": task, "split": opt["datatype"]}
            return report
        fields = self._teacher.conclude(report, agent)
        self._tasks[task] = fields | self._teacher.subset_signature()
        if result := getattr(self._teacher, "result", None):
            self._results[task] = result
        return report

    def _simulate(self, opt: Any, agent: Any, task: str) -> Any:
        self._agent = agent
        self._results[task] = result = simulation.simulate(opt, agent)
        unsigned = ("format", "model", "versions")
        self._tasks[task] = {k: v for k, v in result.signature.items() if k not in unsigned}
        try:
            simulation.save_logs(opt, result)
        except EmpathyError as error:
            self.failures.append(error)
        return simulation.report_of(result)

    def aggregate_and_save(self, reports: dict[str, Any], micro_average: bool) -> Any:
        """The script prints the figures next, and only then would it save them."""
        report = aggregate_tasks(reports, micro_average)
        if not is_primary_worker():
            return report
        tasks = list(self._tasks.values())
        fields = tasks[0] if len(tasks) == 1 else {"tasks": self._tasks}
        model = agent_signature(self._agent) | system_prompt.signature(self._opening)
        self._signature = make_signature(fields, model)
        if path := report_path(self._opt):
            try:
                self._save(path, dict_report(report))
            except EmpathyError as error:
                self.failures.append(error)
        return report

    def _save(self, path: Path, figures: dict[str, Any]) -> None:
        opt = self._opt
        if self.failures and os.path.exists(path):
            raise EmpathyError(f"{path} is left as it was, with its earlier logs")
        is_one_task = "," not in opt["task"]
        has_log = opt["world_logs"] and opt["save_format"] == "conversations" and not self.failures
        logs = log_paths(opt)[0] if has_log and is_one_task else None
        results = list(self._results.values())
        intervals = {
            key if is_one_task else f"{task}/{key}": interval
            for task, result in self._results.items()
            for key, interval in result.intervals.items()
        }
        save_run(
            path,
            figures,
            self._signature,
            opt,
            logs,
            intervals=intervals,
            seconds=round(time.monotonic() - self._start, 1),
            saved_metrics=[metric for result in results for metric in result.saved_metrics],
        )
        logging.info(f"Saved the run to {path}")

    def finish(self, opt: Any, report: dict[str, Any]) -> None:
        if is_primary_worker():
            print(f"signature: {signature_line(self._signature)}")
            name = model_name(self._signature["model"], opt.get("model_file"))
            for result in self._results.values():
                print(replace(result, name=name).table())
            if report_path(opt):
                report.update(dict_report(report))  # As ParlAI does: callers then get numbers.
        if self.failures:
            raise EmpathyError("; ".join(map(str, self.failures))) from self.failures[0]


def agent_signature(agent: Any) -> dict[str, Any]:
    """From the loaded agent's options: those in a report are only the command line's."""
    if callable(getattr(agent, "signature", None)):
        return dict(agent.signature())
    opt = agent.opt
    parser = ParlaiParser(False, False)
    if hasattr(agent, "add_cmdline_args"):
        agent.add_cmdline_args(parser, opt)
    options = {action.dest: opt.get(action.dest) for action in parser._actions}
    # Content, not place: a moved model keeps its signature.
    hashed = {key: _content_of(value) for key, value in options.items() if key != "init_model"}
    return {
        "agent": opt.get("model") or type(agent).__name__,
        "weights": _content_of(opt["model_file"]) if opt.get("model_file") else None,
        **{key: options[key] for key in _TELLING_OPTIONS if options.get(key) is not None},
        "options_hash": fingerprint(hashed),
    }


def _content_of(value: Any) -> str:
    try:
        if isinstance(value, str) and Path(value).is_file():
            return file_fingerprint(Path(value))
    except OSError:
        pass  # Text too long to be a file's name.
    return str(value)
