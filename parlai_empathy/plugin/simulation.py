"""`eval_model` on a task that holds conversations, which ParlAI's loop over examples cannot."""

from dataclasses import replace
from typing import Any

from parlai.core.metrics import AverageMetric, SumMetric
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.utils import logging
from parlai.utils.distributed import is_distributed, is_primary_worker

from parlai_empathy.agents.adapter import ModelAgent
from parlai_empathy.core import evaluation, system_prompt
from parlai_empathy.core.model import Model
from parlai_empathy.core.registry import TASKS
from parlai_empathy.core.results import Result
from parlai_empathy.core.simulation import Simulation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models import ranks
from parlai_empathy.plugin.evaluation_files import log_paths
from parlai_empathy.plugin.registry import task_name


def is_simulation(task: str) -> bool:
    name = task_name(task)
    return name is not None and issubclass(TASKS.find(name), Simulation)


def check_options(opt: Any) -> None:
    """Refuse, before a model loads, what only ParlAI's own loop could honour."""
    tasks = opt["task"].split(",")
    if not (simulated := list(filter(is_simulation, tasks))):
        return
    if len(tasks) > 1:
        raise EmpathyError(f"-t {simulated[0]}: holds whole conversations; evaluate it alone")
    if opt.get("mutators") or "mutators=" in opt["task"]:
        raise EmpathyError(f"--mutators: {simulated[0]} has no examples to change")
    if opt["world_logs"] and opt["save_format"] != "conversations":
        raise EmpathyError(f"--save-format: {simulated[0]} is logged as conversations only")


def simulate(opt: Any, agent: Any) -> Result:
    """Evaluate as `empathy eval` does, with the agent as the model."""
    from parlai_empathy.agents.foreign import ParlAIModel  # It imports `plugin.evaluation`.

    [teacher] = create_task_agent_from_taskname(opt.copy())
    task = teacher.benchmark
    model: Model
    if isinstance(agent, ModelAgent):
        model = agent.main.responder
    else:
        foreign = ParlAIModel.of_agent(agent, task.id)
        model = system_prompt.instructed(foreign, opt.get("system_prompt"))
    limit = opt["num_examples"] if opt["num_examples"] > 0 else None
    job: Any = ranks if is_distributed() else None
    result = evaluation.evaluate(task, model, opt.get("batchsize") or 1, limit, job)
    for note in result.notes:
        logging.warning(note)
    return replace(result, options=opt)


def save_logs(opt: Any, result: Result) -> None:
    if opt["world_logs"] and is_primary_worker():
        result.save_logs(log_paths(opt)[0])


def report_of(result: Result) -> dict[str, Any]:
    return {
        key: SumMetric(value) if isinstance(value, int) else AverageMetric(value)
        for key, value in result.report.items()
    }
