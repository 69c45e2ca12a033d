"""What the retriever's and the generator's agents share."""

from collections.abc import Sequence
from typing import Any, ClassVar

from parlai.core.message import Message

from parlai_empathy.agents.base import Request
from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.core.model import Model
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.classification.prepend import prefixes_of
from parlai_empathy.models.trainable.listener import HEAD_LABELS, Listener


class ListenerAgent(TrainableAgent):
    model_type: ClassVar[type[Model]] = Listener

    def note_training_data(self, world: Any) -> None:
        super().note_training_data(world)
        if kind := self.opt["multitask"]:
            firsts = (teacher.get(0, 0) for teacher in self.teachers_of(world))
            if not any(first.get(kind) in HEAD_LABELS[kind] for first in firsts):
                raise EmpathyError(f"--multitask {kind}: -t {self.opt['task']} has no such labels")

    def evaluate(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        """Answer and, with --verbose, show the labels that were prepended."""
        answers = super().evaluate(requests, messages)
        if self.opt.get("verbose") and (prepender := self.responder.prepender):
            for request, answer in zip(requests, answers, strict=True):
                [answer["context_labels"]] = prefixes_of(prepender, [request.context])
                if "reply_source" in answer:
                    [answer["reply_labels"]] = prefixes_of(prepender, [[answer["text"]]])
        return answers
