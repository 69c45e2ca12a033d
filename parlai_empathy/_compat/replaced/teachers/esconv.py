"""The teacher of `empathy_esconv`, over its Task."""

from parlai_empathy._compat.replaced.teachers.reply_tasks import CorpusTeacher
from parlai_empathy.tasks.esconv import ESConv


class ESConvTeacher(CorpusTeacher):
    task_type, task, corpus = ESConv, ESConv.name, "esconv"
