"""Where each task's own teacher was. One teacher now serves them all."""

from parlai_empathy.plugin.registry import task_name

TEACHERS = {
    "empathetic_dialogues": "teachers.reply_tasks:EmpatheticDialoguesTeacher",
    "empathy_dailydialog": "teachers.reply_tasks:DailyDialogTeacher",
    "empathy_reddit": "teachers.reply_tasks:RedditTeacher",
    "empathy_sample": "teachers.reply_tasks:SampleTeacher",
    "empathy_file": "teachers.reply_tasks:FileTeacher",
    "empathy_esconv": "teachers.esconv:ESConvTeacher",
    "empathy_situations": "teachers.label_tasks:SituationsTeacher",
    "empathy_topics": "teachers.label_tasks:TopicsTeacher",
    "empathy_erc": "teachers.label_tasks:ERCTeacher",
    "empathy_cause": "teachers.label_tasks:CauseTeacher",
    "empathy_acts": "teachers.label_tasks:ActsTeacher",
    "empathy_strategies": "teachers.label_tasks:StrategiesTeacher",
    "empathy_robot": "teachers.robot:RobotTeacher",
}


def teacher_path(task: str) -> str | None:
    return TEACHERS.get(task_name(task) or "")
