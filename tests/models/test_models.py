"""The retrievers, generator and classifier, used from Python."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from parlai.core.agents import create_agent_from_model_file

from parlai_empathy import evaluate
from parlai_empathy.core.model import ask
from parlai_empathy.core.registry import MODELS
from parlai_empathy.core.samples import ASSISTANT, USER, Prompt, Turn
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.classification.labeller_files import unpack
from parlai_empathy.models.generation.model import GenerativeListener
from parlai_empathy.models.retrieval.lexical_model import LexicalRetriever

FIXTURES = Path(__file__).parents[1] / "fixtures"
SAVED = [
    *(f"format_1/{name}" for name in ("retriever", "generator", "classifier")),
    *(f"format_2/{name}" for name in ("retriever", "classifier")),
    *(f"release_a31b2ac/models/{name}" for name in ("retriever", "generator", "linear")),
]
TEXTS = ("I feel lonely about my job.", "My dog died.\nI miss him.", "I won!")
WITHOUT_PARLAI = """
import json, sys
sys.modules["parlai"] = None
from parlai_empathy.core.registry import MODELS
from parlai_empathy.core.samples import Prompt

given = json.load(sys.stdin)
observed = []
for name, keywords in given["models"]:
    model = MODELS.find(name)(**keywords)
    answers = model.answer([Prompt.of(text) for text in given["texts"]])
    observed.append([[answer.text for answer in answers], model.signature()])
print(json.dumps(observed))
"""


def model_name(path):
    return json.loads(Path(f"{path}.opt").read_text())["model"]


def test_saved_models_answer_and_sign_without_parlai_as_their_agents_do():
    paths = [str(FIXTURES / name) for name in SAVED]
    models = [(model_name(path), {"model_file": path}) for path in paths]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_PARLAI],
        input=json.dumps({"models": models, "texts": TEXTS}),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    agents = map(create_agent_from_model_file, paths)
    expected = [[list(map(agent.respond, TEXTS)), agent.signature()] for agent in agents]
    assert json.loads(done.stdout) == json.loads(json.dumps(expected))


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("empathy_sample", {"model": "empathy/lexical", "weighting": "bm25"}),
        ("empathy_sample", {"model_file": FIXTURES / "format_1/retriever"}),
        ("empathy_sample", {"model_file": FIXTURES / "release_a31b2ac/models/retriever"}),
        ("empathy_sample", {"model_file": FIXTURES / "format_1/generator", "inference": "topk"}),
        ("empathy_situations", {"model_file": FIXTURES / "format_2/classifier"}),
    ],
    ids=["lexical", "prepend", "multitask", "generator", "classifier"],
)
def test_evaluate_gives_the_figures_of_eval_model(task, settings, evaluated, sample_as_ed):
    settings = {**settings, "empathy_data": sample_as_ed, "subset": 30}
    run = evaluated(task=task, batchsize=4, **settings)
    result = evaluate(task, batchsize=7, **settings)
    assert len(result.report) > 4
    assert result.report == pytest.approx({key: run.report[key] for key in result.report})
    assert json.loads(json.dumps(result.signature)) == run.signature


@pytest.mark.parametrize("name", SAVED[-3:])
def test_a_model_saved_from_python_loads_both_ways(name, tmp_path):
    kind = MODELS.find(model_name(FIXTURES / name))
    model = kind(model_file=FIXTURES / name, history_size=2)
    model.save(tmp_path / "model")
    assert kind(model_file=tmp_path / "model").signature() == model.signature()
    assert create_agent_from_model_file(str(tmp_path / "model")).signature() == model.signature()


def test_saved_settings_yield_only_to_given_ones(tmp_path):
    saved = tmp_path / "model"
    settings = {"inference": "beam", "beam_size": 3, "history_size": 2}
    GenerativeListener(model_file=FIXTURES / "format_1/generator", **settings).save(saved)
    assert GenerativeListener(model_file=saved).signature().items() >= settings.items()
    signature = GenerativeListener(model_file=saved, beam_size=1, history_size=4).signature()
    assert [signature[key] for key in settings] == ["beam", 1, 4]
    with pytest.raises(EmpathyError, match="--encoder tiny-gpt2, which is fixed"):
        GenerativeListener(model_file=saved, encoder="another")


def test_a_missing_model_or_damaged_options_get_one_line(tmp_path):
    with pytest.raises(EmpathyError, match="model: no such model file"):
        GenerativeListener(model_file=tmp_path / "model")
    shutil.copy(FIXTURES / "format_1/generator", tmp_path / "model")
    (tmp_path / "model.opt").write_text('{"beam_size": ')
    with pytest.raises(EmpathyError, match=r"model\.opt: damaged"):
        GenerativeListener(model_file=tmp_path / "model")


def test_perplexity_depends_neither_on_the_batch_nor_on_what_was_answered_before():
    model = GenerativeListener(model_file=FIXTURES / "release_a31b2ac/models/generator")
    prompts, golds = list(map(Prompt.of, TEXTS)), ["So you are lonely."] * len(TEXTS)
    alone = [model.measure([prompt], golds[:1])[0]["ppl"].value for prompt in prompts]
    together = [answer.tallies["ppl"].value for answer in ask(model, prompts[::-1], golds)]
    assert together[::-1] == pytest.approx(alone, rel=1e-5)
    assert len(set(alone)) == len(TEXTS)


@pytest.mark.parametrize(("is_chat", "reply"), [(True, "a zebra herd"), (False, "a zebra")])
def test_only_a_chat_passes_over_earlier_replies(tmp_path, is_chat, reply):
    (tmp_path / "pool.txt").write_text("a zebra\na zebra herd\n")
    turns = [Turn(USER, "zebra"), Turn(ASSISTANT, "a zebra"), Turn(USER, "zebra")]
    model = LexicalRetriever(pool=tmp_path / "pool.txt")
    assert model.answer([Prompt(turns, is_chat=is_chat)])[0].text == reply


def test_a_parlai_labeller_says_what_it_needs(monkeypatch):
    monkeypatch.delitem(sys.modules, "parlai_empathy.agents.labellers", raising=False)
    monkeypatch.setitem(sys.modules, "parlai.core.agents", None)
    with pytest.raises(EmpathyError, match=r"one of ParlAI's classifiers, and .* not installed"):
        unpack("parlai", {"model": b""})
