"""The questions that reply and label tasks put to an LLM, with their worked examples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from parlai_empathy.core.samples import Sample
from parlai_empathy.corpora import labelled
from parlai_empathy.corpora.conversation import Conversation, one_line
from parlai_empathy.corpora.esconv import SupportConversation
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.labelled import LabelledText
from parlai_empathy.models.llm.questions import (
    LISTENER_AND_SPEAKER,
    LabelQuestion,
    ReplyQuestion,
    WorkedExamples,
)
from parlai_empathy.models.llm.shots import draw, recent
from parlai_empathy.models.llm.templates import Shot

#: A pair of `cause` is the emotion's line and the candidate.
_KEPT_LINES = {"cause": 2}


def reply_question(
    task_id: str,
    read_train: Callable[[], Iterable[Conversation]],
    template: str = "reply",
    speakers: tuple[str, str] = LISTENER_AND_SPEAKER,
) -> ReplyQuestion:
    """Ask for the next reply of a conversation."""

    def shots(count: int, seed: int, history: int) -> list[Shot]:
        return reply_shots(read_train(), count, seed, history, speakers)

    examples = WorkedExamples(task_id, shots)
    return ReplyQuestion(template=template, speakers=speakers, examples=examples)


def label_set_question(name: str, location: DataLocation) -> LabelQuestion:
    """Ask for a label of one of the corpora's sets, with the bundled template of its name."""

    def shots(count: int, seed: int, history: int) -> list[Shot]:
        return label_shots(labelled.load(name, "train", location), count, seed, history)

    return LabelQuestion(
        template=name,
        labels=labelled.LABEL_SETS[name].labels,
        kept_lines=_KEPT_LINES.get(name, 1),
        examples=WorkedExamples(name, shots),
    )


def label_question(
    task_id: str,
    labels: Sequence[str],
    template_text: str | None,
    read_train: Callable[[], Iterable[Sample]],
) -> LabelQuestion:
    """Ask for a label of any task: in its own words if it has some, or else in general ones."""
    question = LabelQuestion(labels=labels)
    if template_text is not None:
        question = replace(question, template=task_id, template_text=template_text)

    def shots(count: int, seed: int, history: int) -> list[Shot]:
        return [
            Shot(recent(question.transcript(sample.prompt.turns), history), sample.references[0])
            for sample in draw(read_train(), count, seed)
        ]

    return replace(question, examples=WorkedExamples(task_id, shots))


def label_shots(
    examples: Iterable[LabelledText], count: int, seed: int, history: int
) -> list[Shot]:
    return [
        Shot(recent(example.text.split("\n"), history), example.label)
        for example in draw(examples, count, seed)
    ]


def reply_shots(
    conversations: Iterable[Conversation],
    count: int,
    seed: int,
    history: int,
    names: tuple[str, str],
) -> list[Shot]:
    """Draw worked examples of a listener's reply.

    `names` are the model's own side, then the other.
    """
    shots = []
    turns = ((c, turn) for c in conversations for turn in c.listener_turns)
    for conversation, turn in draw(turns, count, seed):
        models_turns, strategy = set(conversation.listener_turns), None
        if isinstance(conversation, SupportConversation):
            models_turns = {t for t, used in enumerate(conversation.strategies, start=1) if used}
            strategy = conversation.strategies[turn - 1]
        *context, reply = map(one_line, conversation.utterances[:turn])
        lines = [
            f"{names[t not in models_turns]}: {text}" for t, text in enumerate(context, start=1)
        ]
        shots.append(Shot(recent(lines, history), reply, strategy))
    return shots
