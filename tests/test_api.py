"""`evaluate`, `score` and `compare`, as a caller in Python uses them."""

import json
import subprocess
import sys

import pandas as pd
import pytest
import sacrebleu
from sklearn.metrics import f1_score

from parlai_empathy import (
    Answer,
    Column,
    EmpathyError,
    LabelTask,
    Metric,
    Model,
    Prompt,
    Sample,
    Settings,
    Task,
    compare,
    evaluate,
    score,
    setting,
)
from parlai_empathy.api import in_keywords
from parlai_empathy.core import registry
from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples

EXAMPLES = list(listener_examples(catalog.load("sample", "test")))


def echo(messages):
    return messages[-1]["content"]


class Moods(LabelTask):
    labels = ("sad", "glad", "calm")

    def samples(self):
        texts = {"So sad.": "sad", "Not sad.": "glad", "Glad!": "glad", "Fine.": "calm"}
        for text, label in texts.items():
            yield Sample(Prompt.of(text), [label], cluster=text)


class Shouting(Metric):
    columns = (Column("shouts", "Shouts"),)

    def score(self, records):
        return [{"shouts": record.reply.count("!")} for record in records]


def test_a_function_sees_the_whole_conversation_with_its_roles_and_nothing_gold():
    seen = []
    evaluate("empathy_sample", lambda messages: seen.append(messages) or "Oh.")
    assert [[m["content"] for m in messages] for messages in seen] == [
        list(example.context) for example in EXAMPLES
    ]
    for messages in seen:
        assert [m["role"] for m in messages] == ["user", "assistant"] * (len(messages) // 2) + [
            "user"
        ]
        assert all(message.keys() == {"role", "content"} for message in messages)


def test_a_model_is_told_nothing_gold():
    class Spy(Model):
        def answer(self, prompts):
            told.extend(map(repr, prompts))
            return ["Oh."] * len(prompts)

    told = []
    evaluate("empathy_sample", Spy, batchsize=8)
    for prompt, example in zip(told, EXAMPLES, strict=True):
        assert repr(example.situation) not in prompt or example.situation in example.context
        assert "emotion" not in prompt.split("images=")[1]


def test_a_functions_bleu_is_sacrebleus_and_scoring_its_replies_gives_the_same():
    result = evaluate("empathy_sample", echo)
    replies, golds = [e.context[-1] for e in EXAMPLES], [e.reply for e in EXAMPLES]
    bleu = sacrebleu.BLEU(lowercase=True, smooth_method="none", max_ngram_order=2)
    assert result.figures["corpus_bleu_2"].value == pytest.approx(
        bleu.corpus_score(replies, [golds]).score
    )
    scored = score(pd.DataFrame({"reply": replies}), task="empathy_sample")
    for key in ("avg_bleu", "rouge_l_f", "dist_2", "mean_length"):
        assert scored.figures[key] == result.figures[key]
    assert {d.p_value for d in compare({"a": result, "b": scored}).differences} == {1}


def test_a_label_task_of_ones_own_gives_scikit_learns_f1():
    def first_named(messages, choices):
        return next((label for label in choices if label in messages[0]["content"].lower()), "?")

    figures = evaluate(Moods, first_named).figures
    gold, said = ["sad", "glad", "glad", "calm"], ["sad", "sad", "glad", "?"]
    expected = f1_score(gold, said, labels=list(Moods.labels), average="macro")
    assert figures["f1_macro"].value == pytest.approx(100 * expected)
    assert (figures["accuracy"].value, figures["out_of_set"].value) == (0.5, 0.25)


def test_a_result_is_a_frame_and_a_run(tmp_path):
    result = evaluate("empathy_sample", echo, add_metrics=[Shouting], subset=20)
    frame, rows = result.to_frame(), result.records_frame()
    assert list(frame.columns) == ["value", "low", "high"]
    assert frame.loc["shouts", "value"] == pytest.approx(rows["shouts"].mean())
    assert 20 <= len(rows) == result.signature["examples"] < len(EXAMPLES)
    result.save(tmp_path / "echo.json")
    run = load_run(tmp_path / "echo.json")
    assert (run.report, run.intervals) == (result.report, result.intervals)
    assert run.replies() == result.as_run().replies()


def test_saving_spares_the_file_that_was_evaluated(tmp_path):
    chats = tmp_path / "chats.json"
    messages = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Hello."}]
    chats.write_text(before := json.dumps([{"messages": messages}]))
    with pytest.raises(EmpathyError, match="is read by this command"):
        evaluate("empathy_file", echo, file=chats).save(chats)
    assert chats.read_text() == before


def test_skipped_answers_are_in_no_figure():
    class Flaky(Model):
        def answer(self, prompts):
            return [Answer("sad", is_skipped="Fine" in p.turns[0].text) for p in prompts]

    result = evaluate(Moods, Flaky())
    assert result.figures["accuracy"].value == pytest.approx(1 / 3)
    assert (result.signature["coverage"], result.signature["skipped"]) == ("3/4", ["Fine.#1"])


def test_classes_with_an_init_of_their_own():
    class Listed(Task):
        def __init__(self, pairs):
            self.pairs = pairs

        def samples(self):
            return [Sample(Prompt.of(text), [reply], text) for text, reply in self.pairs]

    class Fixed(Model):
        def __init__(self):
            self.reply = "So sorry."

        def answer(self, prompts):
            return [self.reply] * len(prompts)

    for model in (Fixed, Fixed()):
        assert evaluate(Listed([("Ow.", "So sorry.")]), model).figures["rouge_l_f"].value == 100
    with pytest.raises(EmpathyError, match="Listed: has an __init__ of its own"):
        evaluate(Listed, Fixed)


def test_a_task_without_a_name_takes_its_classes_and_never_its_parents():
    class Shorter(registry.TASKS.find("empathy_sample")):
        pass

    assert (Moods.name, Shorter.name) == ("moods", "shorter")


def test_no_batch_size_moves_a_score():
    class Relative(Metric):
        columns = (Column("relative", "Relative length"),)

        def score(self, records):
            longest = max(len(record.reply) for record in records)
            return [{"relative": len(record.reply) / longest} for record in records]

    evaluated = evaluate("empathy_sample", echo, add_metrics=[Relative], batchsize=16)
    replies = [record.reply for record in evaluated.records]
    scored = score(replies, task="empathy_sample", add_metrics=[Relative])
    assert evaluated.figures["relative"].value == scored.figures["relative"].value == 1


def test_a_file_that_was_edited_is_read_again(tmp_path):
    code = "from parlai_empathy import *\nclass M(Model):\n  def answer(self, p): return ['%s']"
    for label, accuracy in (("calm", 0.25), ("glad", 0.5)):
        (tmp_path / "mood.py").write_text(code % label)
        assert evaluate(Moods, tmp_path / "mood.py").figures["accuracy"].value == accuracy


def test_every_setting_is_signed_and_keywords_reach_a_metrics_class():
    class WordSettings(Settings):
        word: str = setting("sorry", "The word to look for.")
        weight: float = 1.0

    class Word(Shouting):
        Settings = WordSettings

    by_keyword = evaluate(Moods, echo, add_metrics=[Word], word="oh")
    by_object = evaluate(Moods, echo, add_metrics=[Word(weight=2)], name="mine")
    assert by_keyword.signature["metric_word"] == "version:1|word:oh|weight:1.0"
    assert by_object.signature["metric_word"] == "version:1|word:sorry|weight:2"
    assert by_object.name == "mine"


def test_a_column_without_scores_and_empty_replies_are_noted():
    class Misspelt(Shouting):
        columns = (Column("shout", "Shouts"),)

    notes = " ".join(evaluate(Moods, lambda messages: "", add_metrics=[Misspelt]).notes)
    assert "shout is left out: misspelt gave 4 of 4" in notes and "There are 4" in notes


def task_of(*samples):
    return type("Mine", (Task,), {"samples": lambda self: samples})


def test_samples_from_a_table_compare_with_their_saved_run(tmp_path):
    chat = [{"role": "assistant", "content": "Hi."}, {"role": "assistant", "content": "Well?"}]
    frame = pd.DataFrame({"id": [10, 9], "turn": [3, 3]})
    rows = zip(frame["id"].to_numpy(), frame["turn"].to_numpy(), strict=True)
    result = evaluate(task_of(*(Sample(Prompt.of(chat), ["Oh."], *row) for row in rows)), echo)
    result.save(tmp_path / "run.json")
    assert result.records[0].sample.prompt.messages == chat
    assert compare([result, tmp_path / "run.json"]).examples == 2


def test_a_functions_exception_names_the_example():
    with pytest.raises(ZeroDivisionError) as caught:
        evaluate(Moods, lambda messages: 1 / 0)
    assert caught.value.__notes__ == ["The model was answering So sad.#1."]


async def later(messages):
    return "Oh."


class Broken(Metric):
    columns = (Column("nothing", "Nothing"),)

    def score(self, records):
        return [{"nothing": float("nan")} for _ in records]


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        (("empathy_sampel", echo), {}, "task empathy_sampel: unknown task; did you mean empathy_s"),
        (("empathy_sample", "empathy/lexcal"), {}, "did you mean empathy/lexical"),
        (("empathy_sample", "lexical"), {}, "did you mean empathy/lexical"),
        (("empathy_sample", echo), {"subsett": 3}, "no option subsett; did you mean subset"),
        (("empathy_sample", echo), {"subset": 0}, "subset=0 is not a whole number above 0"),
        (("empathy_sample", echo), {"batchsize": 0}, "batchsize 0 is not a whole number above 0"),
        (("empathy_sample", echo), {"split": "dev"}, "split=dev; choose from train, valid, test"),
        (("empathy_sample", echo), {"language": "english"}, "language english: not a two-letter"),
        (("empathy_sample", "empathy/lexical"), {"weighting": "x"}, "weighting=x; choose from"),
        (("empathy_file", echo), {}, "task empathy_file needs file"),
        (("empathy_sample", lambda messages: None), {}, "answered with None; a reply must be text"),
        (("empathy_sample", later), {}, "later is async; give a function that waits"),
        (("empathy_sample", Model), {}, "needs the method answer"),
        (("empathy_file", echo), {"file": pd.DataFrame()}, "file: expected text or a path"),
        ((Moods(), echo), {"split": "valid"}, "split: give it to the task's class"),
        ((task_of(Sample(["Hi."], ["Oh."], "a")), echo), {}, "a#1 needs a prompt made by"),
        ((task_of(Sample(Prompt.of("Hi."), "Oh.", "a")), echo), {}, "needs a list of texts"),
        ((task_of(Sample(Prompt.of(float("nan")), ["Oh."], "a")), echo), {}, "not text: nan"),
        (("empathy_sample", 3), {}, "must be a name, a Model or a function, not 3"),
        (("empathy_sample", echo), {"add_metrics": [Broken]}, "broken: gave .* the score nan"),
        (("empathy_sample", echo), {"add_metrics": [Shouting, Shouting]}, "two metrics have"),
    ],
)
def test_errors_name_keywords_and_no_flag(arguments, keywords, message):
    with pytest.raises(EmpathyError, match=message) as caught:
        evaluate(*arguments, **keywords)
    assert "--" not in str(caught.value)


def test_errors_of_score_and_compare_name_keywords():
    with pytest.raises(EmpathyError, match="^references takes the place of task and split"):
        score(["a"], references=["a"], task="empathy_sample")
    with pytest.raises(EmpathyError, match="no option metric; did you mean metrics"):
        compare([], metric=["avg_bleu"])


@pytest.mark.parametrize(
    "message",
    ["a/--b.csv: no such file", "run pip install --no-deps parlai", "see `empathy data --pool ed`"],
)
def test_paths_and_commands_keep_their_hyphens(message):
    assert in_keywords(message) == message


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, parlai_empathy; print({'numpy', 'torch', 'parlai'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_folder_or_a_file_of_functions_is_told_how_to_be_a_model(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "ranker.py").write_text("def rank(messages, choices): ...")
    with pytest.raises(EmpathyError, match="pretrained model's folder; .* encoder .* llm "):
        evaluate("empathy_sample", tmp_path)
    with pytest.raises(EmpathyError, match="has 0; a plain function works from Python"):
        evaluate("empathy_sample", tmp_path / "ranker.py")
