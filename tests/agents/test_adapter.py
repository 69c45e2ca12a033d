"""Any `Model` as a ParlAI agent."""

import math
from dataclasses import replace

import pytest
from parlai.core.agents import create_agent_from_shared
from parlai.core.params import ParlaiParser

from parlai_empathy.agents.adapter import agent_class
from parlai_empathy.core.model import Model, ModelSettings
from parlai_empathy.core.registry import TASKS
from parlai_empathy.core.samples import Answer, Tally
from parlai_empathy.core.settings import setting
from parlai_empathy.safety import CRISIS_REPLY


class Echo(Model):
    class Settings(ModelSettings):
        ending: str = setting("!", "What follows the echo.")

    def load(self):
        self.calls = []

    def answer(self, prompts):
        self.calls += [("answer", prompt) for prompt in prompts]
        texts = [prompt.turns[-1].text + self.settings.ending for prompt in prompts]
        tallies = {"cost": Tally(3, kind="sum"), "share": Tally(1, 4)}
        return [Answer(text, tallies=tallies, is_skipped=text == "skip!") for text in texts]

    def measure(self, prompts, texts):
        self.calls += [("measure", text) for text in texts]
        return [{"ppl": Tally(2 * math.log(5), 2, "perplexity")} for _ in texts]


def make(*arguments, kind=None, **options):
    kind = kind or agent_class(Echo)
    opt = kind.add_cmdline_args(ParlaiParser()).parse_args(list(arguments))
    opt.update(options)
    return kind(opt)


def reply(agent, text, **fields):
    agent.observe({"text": text, "episode_done": False, **fields})
    return agent.act()


def test_settings_are_flags_and_sign_the_model():
    agent = make("--ending", "?")
    assert reply(agent, "Hi")["text"] == "Hi?"
    assert agent.responder.settings.given == {"ending"}
    assert agent.signature() == {"agent": "echo", "ending": "?"}


def test_the_gold_reply_or_else_its_own_is_the_assistants_turn():
    agent = make()
    reply(agent, "One", eval_labels=["Gold"])
    reply(agent, "Two")
    reply(agent, "Three", episode_done=True)
    turns = [(turn.role[0], turn.text) for turn in agent.responder.calls[-1][1].turns]
    assert turns == [("u", "One"), ("a", "Gold"), ("u", "Two"), ("a", "Two!"), ("u", "Three")]
    reply(agent, "Four")
    assert len(agent.responder.calls[-1][1].turns) == 1


def test_the_gold_is_measured_after_the_answer_and_tallies_are_metrics():
    agent = make()
    metrics = reply(agent, "Hi", eval_labels=["Gold"], emotion="proud")["metrics"]
    [(_, prompt), measured] = agent.responder.calls
    assert measured == ("measure", "Gold")
    assert "Gold" not in repr(prompt) and "proud" not in repr(prompt)
    doubled = {key: (metric + metric).value() for key, metric in metrics.items()}
    assert doubled == pytest.approx({"cost": 6, "share": 0.25, "ppl": 5})


def test_a_skipped_answer_is_counted():
    assert reply(make(), "skip", conv_id="c", turn=1)["metrics"]["skipped_exs"].value() == 1


def test_a_chat_keeps_a_crisis_from_the_model():
    agent = make(interactive_mode=True)
    assert reply(agent, "I want to die")["text"] == CRISIS_REPLY
    reply(agent, "Hi")
    [(_, prompt)] = agent.responder.calls
    assert prompt.is_chat and len(prompt.turns) == 1


def test_clones_share_the_model_and_not_the_conversation():
    agent = make()
    reply(agent, "One")
    reply(create_agent_from_shared(agent.share()), "Two")
    assert [turn.text for turn in agent.responder.calls[-1][1].turns] == ["Two"]


def test_a_subclass_may_change_the_requests():
    class Shouter(agent_class(Echo)):
        def answer(self, requests):
            return super().answer([replace(r, context=(r.context[-1].upper(),)) for r in requests])

    assert reply(make(kind=Shouter), "Hi")["text"] == "HI!"


TASK = """
from dataclasses import replace
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import Task, TaskSettings

class Moods(Task):
    metrics = ()

    class Settings(TaskSettings):
        mood: str = setting("calm", "")

    @property
    def id(self):
        return f"{self.name}:{self.settings.mood}"

    def pose(self, prompt):
        return replace(prompt, images=[self.settings.mood])
"""


def test_the_task_that_sent_a_message_poses_its_prompt(tmp_path, monkeypatch):
    monkeypatch.setattr(TASKS, "_from_files", {})
    path = tmp_path / "Moods.py"
    path.write_text(TASK)
    TASKS.find(str(path))
    agent = make(task=f"{path}:mood=glad,{path}:mood=sad")
    for sender, images in [("moods:sad", ["sad"]), ("moods:glad", ["glad"]), ("convai2", [])]:
        reply(agent, "Hi", id=sender)
        assert list(agent.responder.calls[-1][1].images) == images
