"""What all our agents share: history, batching, and a wall between messages and models."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from parlai.core.agents import Agent
from parlai.core.message import Message
from parlai.core.params import ParlaiParser
from parlai.utils import logging

from parlai_empathy.core.samples import Prompt
from parlai_empathy.models.context import ContextSettings
from parlai_empathy.plugin.stock_options import drop_batching_options
from parlai_empathy.safety import CRISIS_REPLY, GUARDS_NOTICE, RESEARCH_NOTICE, crisis_reply

_REQUEST = "empathy_request"
_CRISIS = "empathy_crisis"


@dataclass(frozen=True)
class Request:
    """All that a model is told. The gold emotion, situation and reply are not in it."""

    context: tuple[str, ...]
    candidates: tuple[str, ...] = ()
    #: The agent's own replies so far. Only in a chat: benchmark turns are answered alone.
    said: frozenset[str] = frozenset()
    #: A person will read the reply, and nothing will score it.
    is_chat: bool = False
    #: The whole episode, with its speakers. A copy of the request has none, as it may differ.
    prompt: Prompt | None = field(default=None, init=False, compare=False, repr=False)

    def with_prompt(self, prompt: Prompt) -> "Request":
        request = replace(self)
        object.__setattr__(request, "prompt", prompt)
        return request


def ranked_fields(candidates: Sequence[str], scores: Sequence[float]) -> dict[str, Any]:
    """ParlAI's fields for a ranking. The scores let a teacher see ties."""
    if not candidates:
        return {}
    order = sorted(range(len(scores)), key=lambda index: -scores[index])
    return {
        "text_candidates": [candidates[index] for index in order],
        "sorted_scores": [scores[index] for index in order],
    }


class EmpathyAgent(Agent):
    """A subclass gives `build`, `answer` and `signature`.

    ParlAI clones an agent for each place in a batch. A clone keeps its own conversation
    and leaves all else to the first agent, `main`.
    """

    name: ClassVar[str]

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        group = parser.add_argument_group(f"{cls.name} arguments")
        cls.settings_type().add_flags(group)
        cls.add_flags(group)
        return parser

    @classmethod
    def settings_type(cls) -> Any:
        """The `Settings` whose flags the agent takes."""
        return ContextSettings

    @classmethod
    def add_flags(cls, group: Any) -> None:
        """Declare the agent's own flags."""

    def __init__(self, opt: Any, shared: dict[str, Any] | None = None) -> None:
        self.id = self.name
        drop_batching_options(opt, self.name)  # In place: the caller makes its world from `opt`.
        super().__init__(opt, shared)
        self.main: Any = shared["main"] if shared else self
        self.reset()
        if shared:
            return
        # Options from the Python API may never have been through a parser.
        for action in self.add_cmdline_args(ParlaiParser(False, False))._actions:
            if action.dest not in self.opt and action.dest != "help":
                self.opt[action.dest] = action.default
        self.build()
        if self.opt.get("interactive_mode"):
            logging.warning(f"{RESEARCH_NOTICE} {GUARDS_NOTICE}")

    def build(self) -> None:
        raise NotImplementedError

    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        """The fields of one message for each request."""
        raise NotImplementedError

    def signature(self) -> dict[str, Any]:
        """Everything about the agent that can change a figure."""
        keys = ("history_size", "text_truncate", "label_truncate")
        return {"agent": self.name, **{key: self.opt[key] for key in keys}}

    def share(self) -> dict[str, Any]:
        return {**super().share(), "main": self.main}

    def reset(self) -> None:
        self.observation: Message | None = None
        self._history: list[str] = []
        self._said: set[str] = set()

    def observe(self, observation: Any) -> Message:
        if self.observation is not None and self.observation.get("episode_done"):
            self.reset()
        self.observation = message = Message(observation)
        if message.get("text") is None or message.is_padding():
            return message
        is_scored = message.get("labels") or message.get("eval_labels")
        is_chat = bool(self.opt.get("interactive_mode")) and not is_scored
        if is_chat and crisis_reply(message["text"]):
            # Kept from the model, or its next reply would be a quip on the same subject.
            message[_CRISIS] = True
            return message
        message[_REQUEST] = self._hear(message, is_chat)
        return message

    def _hear(self, message: Message, is_chat: bool) -> Request:
        """Add a message to the history, and give what the model is told."""
        self._history += [line for line in message["text"].split("\n") if line.strip()]
        if size := self.main.opt.get("history_size"):
            del self._history[:-size]
        candidates = tuple(message.get("label_candidates") or ())
        return Request(tuple(self._history), candidates, frozenset(self._said), is_chat)

    def _say(self, text: str) -> None:
        """Add this side's turn to the history."""
        self._history.append(text)

    @staticmethod
    def is_request(message: Message) -> bool:
        """Whether `observe` added the message to the history, for the model to answer."""
        return _REQUEST in message

    def self_observe(self, reply: Message) -> None:
        if self.observation is None or _CRISIS in self.observation:
            return
        # A corpus's next turn answers the gold reply to this one, not ours.
        if gold := self.observation.get("labels") or self.observation.get("eval_labels"):
            self._say(gold[0])
        elif reply.get("text") is not None:
            self._say(reply["text"])
            if "turn" not in self.observation:
                self._said.add(reply["text"])

    def act(self) -> Message:
        [reply] = self.batch_act([self.observation or Message()])
        self.self_observe(reply)
        return reply

    def batch_act(self, observations: Sequence[Message]) -> list[Message]:
        asked = [message for message in observations if _REQUEST in message]
        requests = [message[_REQUEST] for message in asked]
        answers = iter(self.main.handle(requests, asked) if asked else ())
        replies = []
        for message in observations:
            fields = next(answers) if _REQUEST in message else {}
            if _CRISIS in message:
                fields = {"text": CRISIS_REPLY}
            replies.append(Message(id=self.id, episode_done=False, **fields))
        return replies

    def handle(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        """Only an agent that learns has reason to look at the messages."""
        return self.answer(requests)
