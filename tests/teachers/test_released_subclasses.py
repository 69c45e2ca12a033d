"""Teachers that users wrote against the release, whose classes now stand over tasks."""

import pytest
from parlai.core import loader
from parlai.core.message import Message
from parlai.core.metrics import SumMetric
from parlai.core.params import ParlaiParser
from parlai.core.teachers import create_task_agent_from_taskname

from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.corpora.labelled import LabelledText
from parlai_empathy.teachers.base import EmpathyTeacher
from parlai_empathy.teachers.labels import LabelTeacher
from parlai_empathy.teachers.reply import ReplyTeacher
from parlai_empathy.teachers.reply_tasks import CorpusTeacher, FileTeacher, SampleTeacher


class OwnReplies(ReplyTeacher):
    task = "own_replies"

    @classmethod
    def add_flags(cls, group):
        super().add_flags(group)
        group.add_argument("--greeting", default="Hello there, my friend.")

    def conversations(self):
        return [Conversation("c", ("Hi.", self.opt["greeting"], "Bye.", "See you soon then."))]

    def message(self, entry):
        conversation, turn, start = entry
        message = super().message(entry)
        message["start"] = start
        return message

    def custom_evaluation(self, teacher_action, labels, model_response):
        super().custom_evaluation(teacher_action, labels, model_response)
        self.metrics.add("starts", SumMetric(teacher_action["start"]))


class OwnCorpus(CorpusTeacher):
    task, corpus = "own_corpus", "sample"


class OwnLabels(LabelTeacher):
    task = "own_labels"
    report_keys = (*LabelTeacher.report_keys, "f1_sad")

    def label_set_name(self):
        return "situations"

    def examples(self):
        return [LabelledText("I cry.", "sad", "a"), LabelledText("I won.", "proud", "b")]


class Bare(EmpathyTeacher):
    task = "bare"

    def load(self):
        return ["one", "two", "three"]

    def read_episodes(self):
        return ([word] for word in self.data)

    def message(self, entry):
        return Message(text=entry, labels=[entry])

    def conclude(self, report, agent):
        return {"task": self.task, "words": len(self.data)}


@pytest.fixture
def report(monkeypatch):
    from parlai.scripts.eval_model import EvalModel

    def evaluate(kind, **options):
        monkeypatch.setitem(loader.TEACHER_REGISTRY, kind.task, kind)
        figures = EvalModel.main(task=kind.task, datatype="test", **options)
        return {key: float(value) for key, value in figures.items()}

    return evaluate


def test_a_reply_teacher_with_its_own_conversations_flags_and_metrics(report):
    figures = report(OwnReplies, model="repeat_label", greeting="Good day to you.", batchsize=2)
    assert (figures["exs"], figures["starts"]) == (2, 2)
    assert figures["avg_bleu"] == pytest.approx(100)


def test_a_corpus_teacher_gives_the_tasks_figures(report, evaluated):
    options = {"model": "empathy/lexical", "pool": "sample", "subset": 20}
    figures, ours = report(OwnCorpus, **options), evaluated(**options).report
    assert figures == pytest.approx(ours)


def test_a_label_teacher_with_its_own_examples_and_keys(report):
    figures = report(OwnLabels, model="fixed_response", fixed_response="sad")
    assert (figures["accuracy"], figures["f1_sad"]) == pytest.approx((0.5, 200 / 3))


def test_a_teacher_of_the_bare_base(report):
    assert report(Bare, model="repeat_query", subset=2)["accuracy"] == 1
    assert report(Bare, model="repeat_query", subset=2)["exs"] == 2


def test_parlais_teacher_for_a_task_passes_for_the_released_one():
    opt = ParlaiParser(True, False).parse_args(["-t", "empathy_sample", "-dt", "test"])
    [teacher] = create_task_agent_from_taskname(opt)
    assert isinstance(teacher, SampleTeacher) and isinstance(teacher, EmpathyTeacher)
    assert not isinstance(teacher, FileTeacher | LabelTeacher | OwnCorpus)
    assert len(teacher.conversations()) == 48
    assert SampleTeacher(opt).get(3, 1) == teacher.get(3, 1)
