"""`--mutators empathy_prepend`: prepended labels for agents that are not ours."""

import re
from collections.abc import Sequence
from typing import Any

from parlai.core.message import Message
from parlai.core.mutators import ManyEpisodeMutator, register_mutator
from parlai.utils.data import DatatypeHelper

#: The field that holds a message's labels, and tells its teacher to strip them before scoring.
PREPENDED = "prepended_labels"
HISTORY_SIZE = 4

_MARKED_LABELS = re.compile(r"^(?:__label_\w+__ ?)+")
_REPLY_FIELDS = ("labels", "eval_labels", "label_candidates", "text_candidates")


def strip_labels(message: dict[str, Any]) -> None:
    """In place. The context keeps its labels: a log should show what the agent was told."""
    for key in _REPLY_FIELDS:
        if message.get(key) is not None:
            dict.__setitem__(message, key, [_MARKED_LABELS.sub("", text) for text in message[key]])
    if PREPENDED not in message and message.get("text"):
        dict.__setitem__(message, "text", _MARKED_LABELS.sub("", message["text"]))


@register_mutator("empathy_prepend")
class PrependMutator(ManyEpisodeMutator):
    """Each turn becomes an episode, so that one set of labels stands before its whole history.

    Every ParlAI command imports this module, so the labellers are imported only on use.
    """

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        from parlai_empathy.models.classification.labellers import PrependSettings

        group = parser.add_argument_group("empathy_prepend arguments")
        PrependSettings.add_flags(group)
        group.add_argument(
            "--prepend-candidates",
            type="bool",
            default=False,
            help="Label each candidate and the gold reply too: for rankers, not for generators.",
        )
        if "--no-cuda" not in parser._option_string_actions:  # Not every agent has the flag.
            group.add_argument("--no-cuda", action="store_true", help="Stay on the CPU.")
        return parser

    def __init__(self, opt: Any) -> None:
        from parlai_empathy.errors import EmpathyError
        from parlai_empathy.models.classification import labellers

        super().__init__(opt)
        if str(opt.get("model")) in ("empathy/retriever", "empathy/generator"):
            raise EmpathyError(f"-m {opt['model']} has --prepend itself; drop the mutator")
        settings = labellers.PrependSettings.of({**opt, "prepend": opt.get("prepend") or "emotion"})
        prepender = labellers.make_prepender(settings)
        assert prepender is not None
        self._prepender = prepender
        is_held_out = DatatypeHelper.fold(opt["datatype"]) == "train" and not settings.labeller
        self._labels = labellers.TrainingLabels(prepender, settings, is_held_out)
        self._candidates: dict[str, str] = {}

    def signature(self) -> dict[str, Any]:
        return {
            **self._prepender.signature(),
            "prepend_candidates": bool(self.opt.get("prepend_candidates")),
        }

    def many_episode_mutation(self, episode: list[Message]) -> list[list[Message]]:
        history: list[str] = []
        episodes = []
        for original in episode:
            message = original.copy()
            history += message["text"].split("\n")
            context = history[-HISTORY_SIZE:]
            labels = self._labels.top(context, message.get("conv_id"))
            message[PREPENDED] = labels
            message.force_set("text", _marked(labels, "\n".join(context)))
            history += message.get("labels", ())[:1]
            if self.opt.get("prepend_candidates"):
                self._label_replies(message)
            episodes.append([message])
        return episodes

    def _label_replies(self, message: Message) -> None:
        conv_id = message.get("conv_id")
        golds = {g: _marked(self._labels.top([g], conv_id), g) for g in message.get("labels", ())}
        listed = message.get("label_candidates") or ()
        new = [text for text in listed if text not in self._candidates]
        tops = self._prepender.labeller.top([[text] for text in new], self._prepender.k)
        self._candidates.update(zip(new, map(_marked, tops, new), strict=True))
        if golds:
            message.force_set("labels", list(golds.values()))
        if listed:
            message.force_set(
                "label_candidates", [golds.get(t) or self._candidates[t] for t in listed]
            )


def _marked(labels: Sequence[str], text: str) -> str:
    """ParlAI's dictionaries take `__label_sad__` for one token, and no reply starts that way."""
    return " ".join([*("__label_{}__".format(re.sub(r"\W", "_", label)) for label in labels), text])
