"""Teach a retriever how a stronger model weighs the replies that it finds hard to tell apart."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from parlai_empathy.models.retrieval.ranker import Context
from parlai_empathy.models.retrieval.scorers import Scorer


def divergences(
    teacher: Scorer,
    contexts: Sequence[Context],
    replies: Sequence[str],
    logits: Tensor,
    right: Tensor,
    count: int,
) -> Tensor:
    """Give each context's KL(teacher || student), over its gold reply and its closest rivals.

    `logits` are the student's (contexts, replies), and `right` has each gold reply's column.
    The teacher scores `count` replies for each context.
    """
    gold_first = logits.detach().scatter(1, right[:, None], torch.inf)
    columns = gold_first.argsort(dim=1, descending=True, stable=True)[:, :count]
    shown = [[replies[column] for column in row] for row in columns.tolist()]
    taught = logits.new_tensor(teacher.logits(contexts, shown)).log_softmax(dim=1)
    learnt = logits.gather(1, columns).log_softmax(dim=1)
    return nn.functional.kl_div(learnt, taught, reduction="none", log_target=True).sum(dim=1)
