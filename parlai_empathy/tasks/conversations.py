"""Reply tasks on conversations that are not about empathy, for pretraining and for contrast."""

from parlai_empathy.tasks.replies import CorpusTask


class DailyDialog(CorpusTask):
    name = "empathy_dailydialog"
    corpus = "dailydialog"

    def both_sides(self) -> bool:
        return True  # Neither side is a listener.


class Reddit(CorpusTask):
    name = "empathy_reddit"
    corpus = "reddit"
