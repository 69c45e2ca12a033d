"""ParlAI agents for live chat, as the plain functions that `study` takes."""

import json
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from parlai.core.params import ParlaiParser

from parlai_empathy.errors import EmpathyError, first_line


class _AgentParser(ParlaiParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def load_agent(name: str, flags: str) -> tuple[Callable[[Sequence[str]], str], dict[str, Any]]:
    """Give the agent as a responder that any thread may call, and its signature."""
    from parlai.core.agents import create_agent

    from parlai_empathy.agents.llm import LLMAgent
    from parlai_empathy.plugin.evaluation import agent_signature
    from parlai_empathy.ratings.study.chat import OneAtATime

    parser = _AgentParser(True, True)
    parser.set_defaults(interactive_mode=True, datatype="test")
    try:
        opt = parser.parse_args(shlex.split(flags))
        # Or the value saved with a checkpoint would win.
        opt["override"] = {**opt.get("override", {}), "interactive_mode": True}
        agent = create_agent(opt, requireModelExists=True)
    except (ValueError, RuntimeError, ImportError, OSError) as error:
        raise EmpathyError(f"--agent {name}: {first_line(error)}") from error
    # Through JSON, as it will be stored.
    signature = json.loads(json.dumps(agent_signature(agent), default=str))
    if isinstance(agent, LLMAgent) and agent.opt["llm_url"]:
        # A clone holds one conversation, and the client that they share is thread-safe.
        return lambda history: _reply(agent.clone(), history), signature
    return OneAtATime(lambda history: _reply(agent, history)), signature


def _reply(agent: Any, history: Sequence[str]) -> str:
    """Tell the agent the whole conversation afresh: it serves many raters, in any order."""
    from parlai.core.message import Message

    agent.reset()
    for message, reply in zip(history[:-1:2], history[1::2], strict=True):
        agent.observe(Message(text=message, episode_done=False))
        if hasattr(agent, "self_observe"):
            agent.self_observe(Message(text=reply, episode_done=False))
        else:
            agent.act()
    agent.observe(Message(text=history[-1], episode_done=False))
    if (text := agent.act().get("text")) is None:
        raise EmpathyError("the agent gave no text; does it only rank, or skip generation?")
    return str(text)
