import json
import pickle
import shutil
import zlib

import pytest
from parlai.core.agents import Agent, register_agent
from parlai.core.metrics import aggregate_unnamed_reports
from parlai.scripts.eval_model import EvalModel
from sklearn.metrics import f1_score

from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora import labelled
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.labelled import LABEL_SETS
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.labels import LABEL_KEYS
from parlai_empathy.teachers.label_metrics import LabelScorer


def guess(text, labels):
    """Labels in an order that the text fixes; at times after a word from outside the set."""
    start = zlib.crc32(text.encode()) % (len(labels) + 1)
    return ["unsure"] * (start == len(labels)) + [*labels[start:], *labels[:start]]


@register_agent("label_guesser")
class Guesser(Agent):
    def act(self):
        if "text" not in self.observation:
            return {}
        ranked = guess(self.observation["text"], self.observation["label_candidates"])
        return {"text": ranked[0].upper() + ".", "text_candidates": ranked}


def evaluate(task, data, **flags):
    flags = {"model": "label_guesser", **flags}
    report = EvalModel.main(task=task, empathy_data=data, datatype="test", **flags)
    return {key: float(value) for key, value in report.items()}


def check_against_scikit_learn(report, name, data):
    labels = list(LABEL_SETS[name].labels)
    examples = labelled.load(name, "test", DataLocation.of(data))
    gold, ranked = [e.label for e in examples], [guess(e.text, labels) for e in examples]
    answers = [own[0] for own in ranked]
    seen = [label for label in labels if label in gold + answers]
    for average in ("weighted", "micro", "macro"):
        is_special = (name, average) == ("dailydialog", "micro")
        over = [label for label in seen if not (is_special and label == "neutral")]
        expected = f1_score(gold, answers, labels=over, average=average, zero_division=0)
        assert report[f"f1_{average}"] == pytest.approx(100 * expected)
    assert report["exs"] == len(gold)
    assert report["accuracy"] == sum(map(str.__eq__, gold, answers)) / len(gold)
    assert report["out_of_set"] == answers.count("unsure") / len(gold)
    if len(labels) > 3:
        hits = sum(label in own[:3] for label, own in zip(gold, ranked, strict=True))
        assert report["top_3_accuracy"] == hits / len(gold)


@pytest.fixture
def data(tmp_path, sample_folder):
    shutil.copytree(sample_folder, tmp_path / "data/empatheticdialogues")
    return tmp_path / "data"


@pytest.mark.parametrize("batchsize", [1, 7])
def test_figures_equal_scikit_learns_at_any_batch_size(data, batchsize, tmp_path):
    path = tmp_path / "run.json"
    report = evaluate("empathy_situations", data, batchsize=batchsize, report_filename=path)
    check_against_scikit_learn(report, "situations", data)
    assert "f1" not in report and sum(key.startswith("confused_") for key in report) == 5
    signature = load_run(path).signature
    assert (signature["kind"], len(signature["labels"])) == ("labels", 32)


@pytest.mark.parametrize("name", ["meld", "emorynlp", "dailydialog", "cause", "acts"])
def test_real_figures_equal_scikit_learns(real_data, name):
    data = real_data(LABEL_SETS[name].source.folder).parent
    report = evaluate(LABEL_SETS[name].task, data, metrics="accuracy")
    check_against_scikit_learn(report, name, data)
    assert report["out_of_set"] > 0


def test_workers_add_up_exactly():
    pairs = [("no", "no"), ("no", "yes"), ("yes", "yes"), ("yes", "?"), ("yes", None), ("no", "no")]
    reports = []
    for part in (pairs, pairs[:2], pairs[2:]):
        scorer = LabelScorer(("no", "yes"))
        for pair in part:
            scorer.add(*pair)
        # ParlAI sends reports between workers like this.
        reports.append(pickle.loads(pickle.dumps(scorer.metrics([*LABEL_KEYS, "f1_yes"]))))
    joined = aggregate_unnamed_reports(reports[1:])
    assert {k: m.value() for k, m in joined.items()} == {
        k: m.value() for k, m in reports[0].items()
    }
    assert (joined["f1_yes"].value(), joined["accuracy"].value()) == (40, 0.5)


def test_an_agent_that_does_not_rank_gets_no_top_k(data):
    report = evaluate("empathy_situations", data, model="fixed_response", fixed_response="sad")
    assert 0 < report["accuracy"] < 0.1 and "top_3_accuracy" not in report


@pytest.mark.parametrize(
    "task", ["empathy_erc:corpus=friends", "empathy_situations:ed_cut=maybe", "empathy_acts:x=1"]
)
def test_bad_task_settings_are_refused(data, task):
    with pytest.raises(EmpathyError, match=task.split(":")[0]):
        evaluate(task, data)


@register_agent("always_asks")
class AlwaysAsks(Agent):
    def act(self):
        return {"text": "Why?", "strategy": "question" if self.observation["text"] else "Shrug"}


def test_esconv_scores_replies_and_strategies(tmp_path):
    turns = [("usr", "I am low.", None), ("sys", "Why?", "Question"), ("sys", "Rest.", "Others")]
    dialog = [dict(zip(("speaker", "text", "strategy"), turn, strict=True)) for turn in turns]
    (tmp_path / "esconv").mkdir()
    (tmp_path / "esconv/test.txt").write_text(json.dumps({"dialog": dialog}))
    report = evaluate("empathy_esconv", tmp_path, model="always_asks")
    keys = ("exs", "strategy_accuracy", "strategy_out_of_set", "rouge_l_f")
    assert [report[key] for key in keys] == [2, 0.5, 0.5, 50]
    report = evaluate("empathy_esconv", tmp_path, model="fixed_response", fixed_response="Why?")
    assert not [key for key in report if "strategy" in key]
