"""What we add to the stock scripts. A run that uses nothing of ours is passed through."""

import functools
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from parlai.core import params
from parlai.utils import logging

from parlai_empathy.core.registry import DEFAULT_MODEL, MODELS
from parlai_empathy.errors import EmpathyError
from parlai_empathy.plugin.chat_notices import notice_in_terminal, notice_on_page
from parlai_empathy.plugin.early_replies import early_replies
from parlai_empathy.plugin.registry import AGENTS, task_name
from parlai_empathy.plugin.repairs import repair_parlai
from parlai_empathy.plugin.stock_options import drop_batching_options, renew_candidate_vectors

DEFAULT_AGENT = DEFAULT_MODEL


def hook_script(name: str, script: ModuleType | None) -> None:
    repair_parlai()
    _offer_default_flags()
    if name == "eval_model" and script and hasattr(script, "eval_model"):
        _wrap(script, "eval_model", functools.partial(_eval_model, script))
    elif name == "interactive" and script and hasattr(script, "interactive"):
        _wrap(script, "interactive", functools.partial(_interactive, script))
    elif name == "interactive_web" and script and hasattr(script, "interactive_web"):
        _wrap(script, "interactive_web", functools.partial(_interactive_web, script))
    elif name == "train_model" and script and hasattr(script, "TrainLoop"):
        _hook_train_loop(script)
    elif name == "multiprocessing_eval" and script and hasattr(script, "launch_and_eval"):
        _wrap(script, "launch_and_eval", functools.partial(_launch_evaluation, script))
    elif name == "multiprocessing_train" and script and hasattr(script, "launch_and_train"):
        _wrap(script, "launch_and_train", functools.partial(_launch_training, script))


def _wrap(script: ModuleType, name: str, wrapper: Callable[..., Any]) -> None:
    stock = getattr(script, name)

    @functools.wraps(stock)
    def wrapped(opt: Any, *arguments: Any, **keywords: Any) -> Any:
        return wrapper(stock, opt, *arguments, **keywords)

    setattr(script, name, wrapped)


def _has_our_task(opt: Mapping[str, Any]) -> bool:
    tasks = ",".join(opt.get(key) or "" for key in ("task", "evaltask"))
    return any(task_name(task) for task in tasks.split(","))


def _has_our_agent(opt: Mapping[str, Any]) -> bool:
    return params.get_model_name(opt) in AGENTS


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


def _prepare_agent(opt: Any) -> None:
    if _has_our_agent(opt):
        drop_batching_options(opt, params.get_model_name(opt))
    elif _has_our_task(opt):
        renew_candidate_vectors(opt)


def _interactive(script: ModuleType, stock: Callable[[Any], Any], opt: Any) -> Any:
    if isinstance(opt, Mapping):
        _choose_agent(opt)
        if opt.get("outfile") and _has_our_agent(opt):
            from parlai_empathy.plugin.training_files import check_chat_files

            check_chat_files(opt)
        if _is_guarded(opt):
            with notice_in_terminal(script), early_replies(script):
                return stock(opt)
    return stock(opt)


def _interactive_web(script: ModuleType, stock: Callable[[Any], Any], opt: Any) -> Any:
    _choose_agent(opt)
    if not _is_guarded(opt):
        return stock(opt)
    with notice_on_page(script):
        return stock(opt)


def _is_guarded(opt: Mapping[str, Any]) -> bool:
    """Whether the agent is ours, or our adapter around a user's `Model`."""
    return _has_our_agent(opt) or MODELS.claims(str(params.get_model_name(opt)))


def _eval_model(script: ModuleType, stock: Callable[[Any], Any], opt: Any) -> Any:
    if not _has_our_task(opt):
        _prepare_agent(opt)
        return stock(opt)
    from parlai_empathy.plugin.evaluation import signed_evaluation
    from parlai_empathy.plugin.workers import join_job

    _choose_agent(opt)
    join_job(script, opt)
    _prepare_agent(opt)
    with signed_evaluation(script):
        return stock(opt)


def _hook_train_loop(script: Any) -> None:
    stock = script.TrainLoop

    def new(cls: type, opt: Any) -> Any:
        name = str(params.get_model_name(opt))
        if name not in AGENTS and MODELS.claims(name):
            raise EmpathyError(f"-m {name}: a Model of your own can be evaluated, but not trained")
        if cls is stock and _has_our_agent(opt):
            from parlai_empathy.plugin.train_loop import ResumableLoop
            from parlai_empathy.plugin.workers import join_job

            join_job(script, opt)
            cls = type("TrainLoop", (ResumableLoop, stock), {})
        if _has_our_agent(opt) or _has_our_task(opt):
            from parlai_empathy.plugin.multitask import hook_validation
            from parlai_empathy.plugin.training_files import check_training_files

            hook_validation(script)
            check_training_files(opt, has_dictionary=not _has_our_agent(opt))
            _prepare_agent(opt)
        return object.__new__(cls)

    stock.__new__ = new


def _launch_evaluation(script: Any, stock: Callable[..., Any], opt: Any, port: int) -> Any:
    if _can_use_gpus(opt):
        return stock(opt, port)
    _warn_of_one_process("multiprocessing_eval needs GPUs", "eval_model")
    return script.eval_model.eval_model(opt)


def _launch_training(
    script: Any, stock: Callable[..., Any], opt: Any, port: int | None = None
) -> Any:
    if not _can_use_gpus(opt):
        _warn_of_one_process("multiprocessing_train needs GPUs", "train_model")
    elif _has_our_agent(opt):
        # Its own training loop would take the place of ours, which sets the learning rate.
        _warn_of_one_process("multiprocessing_train is for ParlAI's own agents", "train_model")
    else:
        return stock(opt, port)
    return script.single_train.TrainModel(opt).run()


def _can_use_gpus(opt: Mapping[str, Any]) -> bool:
    import torch

    return not opt.get("no_cuda") and torch.cuda.is_available()


def _warn_of_one_process(reason: str, command: str) -> None:
    logging.warning(
        f"{reason}, so one process does all the work. With our agents, several can share it: "
        f"torchrun --nproc-per-node N --no-python parlai {command} ..."
    )
