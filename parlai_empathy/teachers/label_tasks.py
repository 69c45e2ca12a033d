"""The label tasks, one small class each."""

from typing import Any

from parlai_empathy.core.options import data_location
from parlai_empathy.corpora import labelled
from parlai_empathy.corpora.labelled import ERC_CORPORA, LabelledText
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.labels import LABEL_KEYS
from parlai_empathy.teachers.labels import LabelTeacher

_TEXT_SOURCES = ("situations", "utterances")


def _choice(teacher: LabelTeacher, key: str, choices: tuple[str, ...]) -> str:
    """`-t name:key=value` goes round the parser and its checks."""
    value = teacher.opt.get(key, choices[0])
    if value not in choices:
        raise EmpathyError(f"-t {teacher.task}: {key}={value}; choose from {', '.join(choices)}")
    return str(value)


class SituationsTeacher(LabelTeacher):
    task = "empathy_situations"

    @classmethod
    def add_flags(cls, group: Any) -> None:
        group.add_argument(
            "--text-source",
            choices=_TEXT_SOURCES,
            default=_TEXT_SOURCES[0],
            help="Label each situation, or each of the speaker's utterances in its context.",
        )
        group.add_argument(
            "--ed-cut",
            type="bool",
            default=False,
            help="ED-CUT: leave out the texts that contain their label's word.",
        )

    def label_set_name(self) -> str:
        return _choice(self, "text_source", _TEXT_SOURCES)

    def examples(self) -> list[LabelledText]:
        if (cut := self.opt.get("ed_cut", False)) not in (True, False):
            raise EmpathyError(f"-t {self.task}: ed_cut={cut} is neither true nor false")
        utterances = self.label_set_name() == "utterances"
        location = data_location(self.opt)
        return labelled.situations(self.split, location, utterances=utterances, cut=cut)

    def data_signature(self) -> dict[str, Any]:
        return {**super().data_signature(), "ed_cut": bool(self.opt.get("ed_cut"))}


class TopicsTeacher(LabelTeacher):
    task = "empathy_topics"

    def label_set_name(self) -> str:
        return "topics"


class ERCTeacher(LabelTeacher):
    task = "empathy_erc"

    @classmethod
    def add_flags(cls, group: Any) -> None:
        group.add_argument(
            "--corpus",
            choices=ERC_CORPORA,
            default=ERC_CORPORA[0],
            help="The corpus whose utterances get an emotion.",
        )

    def label_set_name(self) -> str:
        return _choice(self, "corpus", ERC_CORPORA)

    def getID(self) -> str:
        # ParlAI refuses to train on two tasks with one id.
        return f"{self.task}:{self.label_set_name()}"


class CauseTeacher(LabelTeacher):
    task = "empathy_cause"
    report_keys = (*LABEL_KEYS, "f1_no", "f1_yes")

    def label_set_name(self) -> str:
        return "cause"


class ActsTeacher(LabelTeacher):
    task = "empathy_acts"

    def label_set_name(self) -> str:
        return "acts"


class StrategiesTeacher(LabelTeacher):
    """ESConv's next strategy alone, for classifiers: the same turns as `empathy_esconv`."""

    task = "empathy_strategies"

    def label_set_name(self) -> str:
        return "strategies"
