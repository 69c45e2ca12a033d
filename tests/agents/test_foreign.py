"""Other people's ParlAI agents give the same results through `evaluate` as in `eval_model`."""

import json

import pytest
from parlai.core import loader
from parlai.core.agents import Agent, create_agent_from_model_file
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from parlai_empathy import EmpathyError, evaluate
from parlai_empathy.agents.foreign import ParlAIModel
from parlai_empathy.core.runs import load_run
from parlai_empathy.core.samples import Prompt

TINY = {"n_layers": 1, "n_heads": 1, "embedding_size": 8, "ffn_size": 8, "history_size": 3}


def by_parlai(folder, **flags):
    EvalModel.main(datatype="test", report_filename=folder / "run.json", **flags)
    return load_run(folder / "run.json")


def assert_same(result, run, keys):
    assert set(keys) <= result.figures.keys()
    ours = {key: figure.value for key, figure in result.figures.items()}
    assert ours == pytest.approx({key: run.report[key] for key in ours}, rel=1e-5)
    assert json.loads(json.dumps(result.signature["model"])) == run.signature["model"]


def test_flags_come_as_keywords_or_as_words(tmp_path):
    flags = {"task": "empathy_sample", "model": "fixed_response", "num_examples": 9}
    run = by_parlai(tmp_path, fixed_response="I am so sorry.", **flags)
    assert_same(evaluate(fixed_response="I am so sorry.", **flags), run, ["avg_bleu"])
    assert_same(evaluate(arguments=["--fixed-response=I am so sorry."], **flags), run, ["avg_bleu"])


class Diarist(Agent):
    """Notes, for each answer, the messages and own turns that led up to it."""

    diary = None

    def reset(self):
        self.observation, self.heard = None, []

    def __init__(self, opt, shared=None):
        super().__init__(opt, shared)
        self.reset()

    def observe(self, observation):
        if self.observation and self.observation["episode_done"]:
            self.reset()
        self.heard.append(observation["text"])
        return super().observe(observation)

    def self_observe(self, reply):
        self.heard.append(("own", self.observation.get("eval_labels", [""])[0]))

    def act(self):
        self.diary.append((list(self.heard), "eval_labels" in self.observation))
        self.self_observe({})
        return {"text": "Oh."}


def write_corpora(folder):
    turns = [
        ("sys", "Hi."),
        ("usr", "Hello."),
        ("usr", "I am low."),
        ("sys", "Oh."),
        ("sys", "Why?"),
    ]
    dialog = [{"speaker": who, "text": text, "strategy": "Question"} for who, text in turns]
    (folder / "esconv").mkdir()
    (folder / "esconv/test.txt").write_text(json.dumps({"dialog": dialog}))
    pairs = [{"context": ["One.", "Two.", "Three."], "reply": reply} for reply in ("A.", "B.")]
    (folder / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))


@pytest.mark.parametrize("task", ["empathy_sample", "empathy_esconv", "empathy_file:file={}"])
def test_an_agent_hears_the_same_messages_but_never_the_gold(tmp_path, monkeypatch, task):
    write_corpora(tmp_path)
    monkeypatch.setitem(loader.AGENT_REGISTRY, "diarist", Diarist)
    flags = {"task": task.format(tmp_path / "pairs.jsonl"), "model": "diarist"}
    flags |= {"empathy_data": tmp_path, "num_examples": 8}
    monkeypatch.setattr(Diarist, "diary", theirs := [])
    by_parlai(tmp_path, **flags)
    monkeypatch.setattr(Diarist, "diary", ours := [])
    evaluate(**flags)
    assert len(ours) >= 2 and ours == [(heard, False) for heard, _ in theirs]


@pytest.mark.parametrize(
    ("model", "flags", "keys"),
    [
        ("transformer/ranker", {}, ["p@1,100", "avg_bleu"]),
        ("transformer/generator", {"label_truncate": 6, "n_positions": 256}, ["ppl", "avg_bleu"]),
    ],
)
def test_a_stock_model_gives_the_same_figures(tmp_path, model, flags, keys):
    path, few = tmp_path / "model", {"task": "empathy_sample", "batchsize": 4}
    limits = {"max_train_steps": 1, "validation_max_exs": 4, "short_final_eval": True}
    TrainModel.main(model=model, model_file=path, **TINY, **limits, **few, **flags)
    # Eight whole episodes, so that ParlAI's batches hold the same examples as ours.
    run = by_parlai(tmp_path, model_file=path, subset=8, **few)
    assert_same(evaluate(model=path, subset=8, **few), run, keys)
    agent = create_agent_from_model_file(str(path))
    alone = evaluate("empathy_sample", agent, subset=8)
    assert alone.figures[keys[0]].value == pytest.approx(run.report[keys[0]], rel=1e-5)


def test_an_object_that_only_observes_and_acts_is_enough():
    class Parrot:
        def observe(self, message):
            self.text = message["text"]

        def act(self):
            return {"text": self.text}

    model = ParlAIModel.of_agent(Parrot())
    assert [answer.text for answer in model.answer([Prompt.of("A"), Prompt.of("B")])] == ["A", "B"]
    assert model.signature() == {"agent": "Parrot"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("no_such_agent", {}, "-m no_such_agent: not a model of ours"),
        ("fixed_response", {"fixed_respons": "x"}, "did you mean fixed_response"),
        (
            "fixed_response",
            {"arguments": ["--fixed-respons", "x"]},
            "did you mean --fixed-response",
        ),
    ],
)
def test_a_mistake_is_one_line(name, options, message):
    with pytest.raises(EmpathyError, match=message):
        ParlAIModel(name, **options)
