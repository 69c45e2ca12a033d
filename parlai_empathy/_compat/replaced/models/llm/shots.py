"""The worked examples of corpora, which are now the tasks' to draw."""

from parlai_empathy.tasks.questions import label_shots, reply_shots

__all__ = ["label_shots", "reply_shots"]
