"""`LanguageModel` without ParlAI, on our tasks and on other people's."""

import subprocess
import sys

import pytest

from parlai_empathy import EmpathyError, LabelTask, Prompt, Sample, Task, Turn, evaluate
from parlai_empathy.models.llm.model import LanguageModel
from parlai_empathy.models.llm.questions import ReplyQuestion


class Moods(LabelTask):
    labels = ("glad", "low")

    def samples(self):
        texts = ["I won.", "I lost."] if self.split == "test" else ["Hooray!", "Alas."]
        for text, label in zip(texts, self.labels, strict=True):
            yield Sample(Prompt.of(text), [label], cluster=text)


@pytest.fixture
def run(llm_server):
    def run(task, **settings):
        return evaluate(task, "empathy/llm", llm="m", llm_url=llm_server.url, **settings)

    return run


def test_any_label_task_is_asked_for_one_of_its_labels(run, llm_server):
    llm_server.script = lambda prompt: "It is Glad." if "I won." in prompt else "Bored"
    figures = run(Moods).figures
    assert (figures["accuracy"].value, figures["out_of_set"].value) == (0.5, 0.5)
    assert llm_server.prompts[0].split("\n")[1:] == [
        *("Choose from: glad, low.", "", "I won.", "Which label fits?", "Answer:")
    ]


def test_a_label_task_may_word_itself_and_has_shots_from_train(run, llm_server):
    class Worded(Moods):
        template = "{% for s in shots %}{{ s.lines[0] }}={{ s.answer }} {% endfor %}{{ lines[0] }}="

    worded = run(Worded, shots=2).signature["model"]
    *shots, last = llm_server.prompts[0].split(" ", 2)
    assert (sorted(shots), last) == (["Alas.=low", "Hooray!=glad"], "I won.=")
    Worded.template += " "
    assert run(Worded, shots=2).signature["model"]["prompts_hash"] != worded["prompts_hash"]


class OneSplit(Moods):
    def samples(self):
        return [Sample(Prompt.of("I won."), ["glad"], "1")]


class Greetings(Task):
    def samples(self):
        return [Sample(Prompt.of("Hi.", "Hello.", "I fell."), ["Ouch."], "1")]


class Broken(Moods):
    name = "broken"
    template = "{{ gold }}"


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        (OneSplit, {"shots": 1}, "the same train and test splits"),
        (Greetings, {"shots": 1}, "offers no worked examples"),
        (Moods, {"llm_definitions": True}, "does not define its labels"),
        (Broken, {}, "broken's template .* fails: 'gold' is undefined"),
    ],
)
def test_what_a_task_cannot_give_is_refused_before_any_request(
    run, llm_server, task, settings, message
):
    with pytest.raises(EmpathyError, match=message):
        run(task, **settings)
    assert not llm_server.requests


def test_a_prompt_with_no_question_gets_a_plain_reply(run, llm_server):
    llm_server.script = lambda prompt: "Listener: Ouch."
    assert run(Greetings).records[0].reply == "Ouch."
    ending = "\n\nSpeaker: Hi.\nListener: Hello.\nSpeaker: I fell.\nListener:"
    assert llm_server.prompts[0].endswith(ending)


def test_a_name_beats_the_role_and_only_the_models_own_turn_stays_whole():
    turns = [Turn("assistant", "A\n\nB", "Ann"), Turn("assistant", "C\nD"), Turn("user", "E\n \nF")]
    lines = ["Ann: A", "Ann: B", "Listener: C\nD", "Speaker: E", "Speaker: F"]
    assert ReplyQuestion().transcript(turns) == lines


def test_a_failing_example_is_named_or_skipped(run, llm_server, caplog):
    llm_server.script = lambda prompt: {"status": 400} if "I lost." in prompt else "glad"
    with pytest.raises(EmpathyError, match=r"^example I lost.#1: .*HTTP 400.*skip_failures"):
        run(Moods, batchsize=2)
    result = run(Moods, batchsize=2, llm_skip_failures=True)
    assert (result.figures["accuracy"].value, result.signature["skipped"]) == (1, ["I lost.#1"])
    assert "Skipped the example I lost.#1" in caplog.text


def test_a_dry_run_cannot_chat(llm_server):
    model = LanguageModel(llm="m", llm_url=llm_server.url, llm_dry_run=True)
    with pytest.raises(EmpathyError, match="cannot chat"):
        model.answer([Prompt([Turn("user", "Hi.")], is_chat=True)])


def test_a_served_model_needs_neither_torch_nor_parlai(llm_server):
    code = f"""
import sys
import parlai_empathy.models.llm.questions
assert "openai" not in sys.modules
from parlai_empathy import evaluate
evaluate("empathy_sample", "empathy/llm", llm="m", llm_url="{llm_server.url}", num_examples=1)
assert not {{"torch", "parlai"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert len(llm_server.requests) == 1
