"""The teacher of each label task, over its Task."""

from parlai_empathy._compat.replaced.teachers.labels import LabelTeacher
from parlai_empathy.tasks.esconv import Strategies
from parlai_empathy.tasks.recognition import DialogueActs, EmotionCause, EmotionRecognition, Topics
from parlai_empathy.tasks.situations import Situations


class SituationsTeacher(LabelTeacher):
    task_type, task = Situations, Situations.name


class TopicsTeacher(LabelTeacher):
    task_type, task = Topics, Topics.name


class ERCTeacher(LabelTeacher):
    task_type, task = EmotionRecognition, EmotionRecognition.name


class CauseTeacher(LabelTeacher):
    task_type, task = EmotionCause, EmotionCause.name
    report_keys = (*LabelTeacher.report_keys, "f1_no", "f1_yes")


class ActsTeacher(LabelTeacher):
    task_type, task = DialogueActs, DialogueActs.name


class StrategiesTeacher(LabelTeacher):
    task_type, task = Strategies, Strategies.name
