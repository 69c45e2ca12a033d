"""Any ParlAI agent as a `Model`, for `empathy eval` and `evaluate`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn, Self

import torch
from parlai.core.agents import create_agent, create_agent_from_shared
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, SumMetric
from parlai.core.params import ParlaiParser
from parlai.core.torch_generator_agent import PPLMetric, TorchGeneratorAgent

from parlai_empathy.agents.adapter import ModelAgent
from parlai_empathy.cli.parser import with_suggestion
from parlai_empathy.core.messages import answer_in, prompt_fields
from parlai_empathy.core.model import Model, ModelSettings
from parlai_empathy.core.samples import Answer, Prompt, Tally
from parlai_empathy.core.settings import refuse_unknown
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.plugin.evaluation import agent_signature
from parlai_empathy.plugin.repairs import repair_parlai
from parlai_empathy.plugin.stock_options import renew_candidate_vectors
from parlai_empathy.teachers.opening import put_before


class ParlAIModel(Model):
    """The agent hears each prompt as `eval_model` would have sent it, but without the gold."""

    name = "parlai"

    def __init__(
        self,
        name: str | None,
        model_file: str | None = None,
        arguments: Sequence[str] = (),
        **options: Any,
    ) -> None:
        """`name` is as for -m. The agent's flags come as `arguments`, as keywords, or both."""
        model_file = model_file and os.path.expanduser(model_file)
        super().__init__(ModelSettings.of({**options, "model_file": model_file}))
        flags = {key: value for key, value in options.items() if key not in ModelSettings.names()}
        self._use(_create_agent(name, self.settings, arguments, flags))

    @classmethod
    def of_agent(cls, agent: Any, task: str = "") -> Self:
        """Wrap an agent that exists. `task` is the sender that its messages will name."""
        model = cls.__new__(cls)
        model_file = getattr(agent, "opt", {}).get("model_file")
        Model.__init__(model, ModelSettings(model_file=model_file, task=task))
        model._use(agent)
        return model

    def _use(self, agent: Any) -> None:
        if getattr(agent, "opt", {}).get("use_reply") == "model":
            raise EmpathyError(
                "--use-reply model: here each prompt holds the gold replies before it; "
                "use parlai eval_model"
            )
        self.agent = agent
        #: One for each place in a batch, as in ParlAI. There are none until a batch needs them.
        self._clones: list[Any] = []

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        if isinstance(self.agent, ModelAgent) and any(prompt.system for prompt in prompts):
            raise EmpathyError(f"--system-prompt: give it to {self.agent.name} as its own option")
        is_batched = hasattr(self.agent, "batch_act") and (len(prompts) > 1 or self._clones)
        if is_batched:
            self._clones += [self._clone() for _ in prompts[len(self._clones) :]]
            replies = self.agent.batch_act(list(map(self._tell, self._clones, prompts)))
        else:
            replies = list(map(self._reply, prompts))
        return list(map(_answer_of, replies))

    def _clone(self) -> Any:
        return create_agent_from_shared(self.agent.share())

    def _reply(self, prompt: Prompt) -> Any:
        self._tell(self.agent, prompt)
        return self.agent.act()

    def _tell(self, agent: Any, prompt: Prompt, gold: str | None = None) -> Any:
        """Replay the episode to a fresh agent, and give its observation of the last message."""
        if hasattr(agent, "reset"):
            agent.reset()
        starts = [0, *(place + 1 for place in prompt.answered)]
        for start, place in zip(starts, prompt.answered, strict=False):
            reply = prompt.turns[place].text
            earlier = Prompt(prompt.turns[start:place], system="" if start else prompt.system)
            agent.observe(self._message(earlier, reply, is_last=False))
            if hasattr(agent, "self_observe"):
                agent.self_observe(Message(text=reply, episode_done=False))
        last = replace(prompt, turns=prompt.turns[starts[-1] :])
        last = replace(last, system="") if starts[-1] else last
        return agent.observe(self._message(last, gold, is_last=True))

    def _message(self, prompt: Prompt, reply: str | None, is_last: bool) -> Message:
        message = Message(prompt_fields(prompt), id=self.settings.task, episode_done=is_last)
        if prompt.system:
            put_before(message, prompt.system)
        if reply is not None:
            message["eval_labels"] = [reply]
        return message

    def measure(
        self, prompts: Sequence[Prompt], texts: Sequence[str]
    ) -> Sequence[Mapping[str, Tally]]:
        if isinstance(self.agent, ModelAgent):
            responder: Model = self.agent.main.responder
            return responder.measure(prompts, texts)
        if not isinstance(self.agent, TorchGeneratorAgent):
            return super().measure(prompts, texts)
        pairs = zip(prompts, texts, strict=True)
        observations = [self._tell(self.agent, *pair) for pair in pairs]
        self.agent.reset()  # It would go on waiting to answer the last of them.
        return self._perplexities(observations)

    def _perplexities(self, observations: Sequence[Message]) -> list[dict[str, Tally]]:
        """Take the generator's loss alone: `batch_act` would also write every reply again."""
        agent = self.agent
        batch = agent.batchify(observations)
        tallies: list[dict[str, Tally]] = [{} for _ in observations]
        if batch.text_vec is None:
            return tallies
        if agent.use_cuda:
            batch = batch.to(max(0, agent.opt["gpu"]))
        agent.model.eval()
        agent._local_metrics.clear()
        with torch.no_grad():
            agent.compute_loss(batch)
        perplexities = agent._local_metrics.get("ppl", ())
        for row, perplexity in zip(batch.valid_indices, perplexities, strict=False):
            tallies[row] = _tallies_of({"ppl": perplexity})
        return tallies

    def pool_texts(self) -> Collection[str]:
        return self.agent.pool_texts() if hasattr(self.agent, "pool_texts") else ()

    def signature(self) -> dict[str, Any]:
        if not hasattr(self.agent, "opt") and not hasattr(self.agent, "signature"):
            return {"agent": type(self.agent).__name__}
        return agent_signature(self.agent)


class _Parser(ParlaiParser):
    def error(self, message: str) -> NoReturn:
        raise EmpathyError(with_suggestion(message, self._option_string_actions))


def _create_agent(
    name: str | None, settings: ModelSettings, arguments: Sequence[str], flags: Mapping[str, Any]
) -> Any:
    repair_parlai()
    parser = _Parser(True, True)
    parser.set_params(datatype="valid")
    chosen = {"model": name, "model_file": settings.model_file, "datapath": settings.datapath}
    keywords = {key: value for key, value in {**chosen, **flags}.items() if value is not None}
    owner = f"-m {name}" if name else settings.model_file
    try:
        words = parser._kwargs_to_str_args(batchsize=settings.batchsize, **keywords)
    except ImportError as error:
        raise EmpathyError(
            f"{owner}: not a model of ours, and ParlAI cannot load it: {first_line(error)}"
        ) from error
    except KeyError:
        declared = {action.dest for action in parser._actions}
        refuse_unknown(flags, declared, str(owner))
        raise
    opt = parser.parse_args([*words, *arguments])
    # Set apart from the parser, which would look for the task among ParlAI's teachers.
    opt["task"] = settings.task
    if settings.empathy_data:
        opt["empathy_data"] = settings.empathy_data
    renew_candidate_vectors(opt)
    return create_agent(opt, requireModelExists=True)


def _answer_of(reply: Mapping[str, Any]) -> Answer:
    return replace(answer_in(reply), tallies=_tallies_of(reply.get("metrics") or {}))


def _tallies_of(metrics: Mapping[str, Any]) -> dict[str, Tally]:
    """The metrics that are a sum, a mean or a perplexity. No other kind adds up as a tally."""
    tallies = {}
    for key, metric in metrics.items():
        if type(metric) is SumMetric:
            tallies[key] = Tally(metric.value(), kind="sum")
        elif type(metric) is PPLMetric:
            tallies[key] = Tally(metric._numer, metric._denom, "perplexity")
        elif type(metric) is AverageMetric:
            tallies[key] = Tally(metric._numer, metric._denom)
    return tallies
