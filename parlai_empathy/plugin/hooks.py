"""What we add to the stock scripts. A run that uses nothing of ours is passed through."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from parlai.core import params
from parlai.utils import logging

from parlai_empathy.errors import EmpathyError
from parlai_empathy.plugin.registry import AGENTS, teacher_path
from parlai_empathy.plugin.repairs import repair_parlai

DEFAULT_AGENT = "empathy/retriever"


def hook_script(name: str, script: ModuleType | None) -> None:
    repair_parlai()
    _offer_default_flags()
    if name == "eval_model" and script and hasattr(script, "eval_model"):
        _wrap(script, "eval_model", functools.partial(_eval_model, script))
    elif name == "interactive" and script and hasattr(script, "interactive"):
        _wrap(script, "interactive", _interactive)
    elif name == "train_model" and script and hasattr(script, "TrainLoop"):
        _hook_train_loop(script)


def _wrap(script: ModuleType, name: str, wrapper: Callable[..., Any]) -> None:
    stock = getattr(script, name)
    setattr(script, name, functools.wraps(stock)(lambda opt: wrapper(stock, opt)))


def _has_our_task(opt: Mapping[str, Any]) -> bool:
    return any(teacher_path(task) for task in (opt.get("task") or "").split(","))


def _needs_default_agent(opt: Mapping[str, Any]) -> bool:
    if opt.get("model") or opt.get("model_file"):
        return False
    return bool(opt.get("interactive_mode")) or ("report_filename" in opt and _has_our_task(opt))


@functools.cache
def _offer_default_flags() -> None:
    """So that `parlai interactive --pool dailydialog` parses without -m."""
    stock = params.get_model_name
    params.get_model_name = lambda opt: DEFAULT_AGENT if _needs_default_agent(opt) else stock(opt)


def _choose_agent(opt: Any) -> None:
    if _needs_default_agent(opt):
        logging.warning(f"No model was named, so the pretrained -m {DEFAULT_AGENT} answers.")
        opt["model"] = DEFAULT_AGENT
    model_file = opt.get("model_file")
    if model_file and not Path(model_file).exists() and "://" not in model_file:
        raise EmpathyError(f"{model_file}: no such model file")
    if model_file and not params.get_model_name(opt):
        raise EmpathyError(f"{model_file}.opt: no such file; put it beside the model, or give -m")


def _interactive(stock: Callable[[Any], Any], opt: Any) -> Any:
    if isinstance(opt, Mapping):
        _choose_agent(opt)
    return stock(opt)


def _eval_model(script: ModuleType, stock: Callable[[Any], Any], opt: Any) -> Any:
    if not _has_our_task(opt):
        return stock(opt)
    from parlai_empathy.plugin.evaluation import signed_evaluation
    from parlai_empathy.plugin.workers import join_job

    _choose_agent(opt)
    join_job(script, opt)
    with signed_evaluation(script):
        return stock(opt)


def _hook_train_loop(script: Any) -> None:
    stock = script.TrainLoop

    def new(cls: type, opt: Any) -> Any:
        if cls is stock and params.get_model_name(opt) in AGENTS:
            from parlai_empathy.plugin.train_loop import ResumableLoop
            from parlai_empathy.plugin.workers import join_job

            join_job(script, opt)
            cls = type("TrainLoop", (ResumableLoop, stock), {})
        return object.__new__(cls)

    stock.__new__ = new
