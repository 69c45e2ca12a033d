"""The overall figures of several tasks: of all of them, or absent."""

import functools
from collections.abc import Mapping
from typing import Any

from parlai.core.metrics import (
    Metric,
    SumMetric,
    aggregate_named_reports,
    aggregate_unnamed_reports,
)

from parlai_empathy.core.options import split_task
from parlai_empathy.core.registry import TASKS
from parlai_empathy.errors import EmpathyError

Report = Mapping[str, Metric]


def aggregate_tasks(reports: Mapping[str, Report], micro_average: bool = False) -> dict[str, Any]:
    """Give each task's figures as `task/key`, and as `key` those that hold for all together.

    ParlAI's own aggregation averages a figure over the tasks that have it, so that one task's
    P@1,100 passes for that of all.
    """
    if len(reports) == 1:
        return dict(*reports.values())
    by_key: dict[str, dict[str, Metric]] = {}
    for task, report in reports.items():
        for key, metric in report.items():
            by_key.setdefault(key, {})[task] = metric
    aggregate: dict[str, Any] = {}
    for key, metrics in by_key.items():
        if _has_overall(key, metrics, len(reports), micro_average):
            named = {task: {key: metrics[task]} if task in metrics else {} for task in reports}
            aggregate |= aggregate_named_reports(named, micro_average)
        else:
            aggregate |= {f"{task}/{key}": metric for task, metric in metrics.items()}
    return aggregate


def _has_overall(key: str, metrics: Mapping[str, Metric], tasks: int, is_micro: bool) -> bool:
    # Every `train_model` loads this module, and few have several of our tasks.
    from parlai_empathy.metrics.labels import CONFUSED
    from parlai_empathy.teachers.figures import FigureMetric

    first, *others = metrics.values()
    if any(type(metric) is not type(first) for metric in others):
        return False
    if isinstance(first, SumMetric) and not first.is_global:
        # A task without a count adds 0. But only a task's commonest confusions are reported.
        return not key.startswith(CONFUSED)
    if len(metrics) < tasks:
        return False
    if first.is_global:
        # Speeds, and an agent's plain numbers. ParlAI would show the first task's.
        return all(metric.value() == first.value() for metric in others)
    if isinstance(first, FigureMetric):
        return all(first.means_the_same(metric, is_micro) for metric in others)
    return True


def hook_validation(script: Any) -> None:
    """Give `train_model`'s validation the same overall figures, if a task is ours."""
    if hasattr(script.load_eval_worlds, "__wrapped__"):
        return
    script.load_eval_worlds = _with_distinct_ids(script.load_eval_worlds)
    script.aggregate_named_reports = functools.partial(_aggregate_validation, script)
    script.TrainLoop.validate = _naming_a_missing_metric(script.TrainLoop.validate)


def _is_ours(task: str) -> bool:
    return TASKS.claims(split_task(task)[0])


def _validation_tasks(opt: Any) -> list[str]:
    return str(opt.get("evaltask") or opt["task"]).split(",")


def _with_distinct_ids(load_eval_worlds: Any) -> Any:
    """Reports are kept by their world's id, so of two files only the last would count."""

    @functools.wraps(load_eval_worlds)
    def load(agent: Any, opt: Any, datatype: str) -> Any:
        worlds = load_eval_worlds(agent, opt, datatype)
        ids = [world.getID() for world in worlds]
        for task, world in zip(_validation_tasks(opt), worlds, strict=True):
            if _is_ours(task) and ids.count(world.getID()) > 1:
                world.id = getattr(world, "world", world).id = task  # A batch has its root's id.
        return worlds

    return load


def _aggregate_validation(
    script: Any, reports: Mapping[str, Report], micro_average: bool = False
) -> Any:
    if len(reports) == 1 or not any(map(_is_ours, reports)):
        return aggregate_named_reports(reports, micro_average)
    from parlai_empathy.teachers.figures import drop_partial

    # Whether a task has a figure is known only with all ranks' shares together.
    shares = script.all_gather_list(reports)
    whole = {task: aggregate_unnamed_reports([s[task] for s in shares]) for task in reports}
    for report in whole.values():
        drop_partial(report)
    # The loop goes on to add up what the ranks give here.
    return aggregate_tasks(whole, micro_average) if script.is_primary_worker() else {}


def _naming_a_missing_metric(validate: Any) -> Any:
    @functools.wraps(validate)
    def validate_or_explain(loop: Any) -> Any:
        try:
            return validate(loop)
        except KeyError as error:
            metric, tasks = loop.opt["validation_metric"], _validation_tasks(loop.opt)
            if error.args != (metric,) or not any(map(_is_ours, tasks)):
                raise
            choices = [key for key in loop.valid_reports[-1] if key.endswith(f"/{metric}")]
            advice = " or ".join(choices) or "a figure of the table above"
            raise EmpathyError(
                f"-vmt {metric}: not reported by every task; give {advice}"
            ) from error

    return validate_or_explain
