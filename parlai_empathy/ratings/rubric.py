"""What raters are asked: the default rubrics, and the reader of a rubric file."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError

RUBRIC_FORMAT = 1
#: A rater's page has a button for each point, and a judge weighs each as an answer.
MAX_SCALE_POINTS = 11

#: A question's name heads a column of ratings files, beside these.
_RESERVED_NAME = re.compile(
    r"(system|reply)(_a|_b)?|item|rater|aspect|score|winner|context|reference|excluded|seconds"
)
_CONSENT = (
    "This is a research study. You will read personal stories, and some are upsetting: they "
    "may tell of illness, death, violence or grief. You must be 18 or older. Taking part is "
    "voluntary, and you can stop at any time by closing the page. We store your answers, "
    "anything you write, the time you take and the id you came with. Answers and writing may "
    "be published without that id, so do not write anything that identifies anyone."
)


@dataclass(frozen=True)
class Question:
    #: The aspect, as it stands in tables: `empathy`.
    name: str
    text: str
    #: What the two ends of the scale mean. Comparisons do not use them.
    low: str = "not at all"
    high: str = "very much"


@dataclass(frozen=True)
class Rubric:
    instructions: str
    questions: tuple[Question, ...]
    #: The lowest and the highest score. Higher is better.
    scale: tuple[int, int] = (1, 5)
    consent: str = _CONSENT

    @property
    def aspects(self) -> tuple[str, ...]:
        return tuple(question.name for question in self.questions)

    @property
    def scores(self) -> range:
        return range(self.scale[0], self.scale[1] + 1)

    def as_json(self) -> dict[str, Any]:
        questions = [asdict(question) for question in self.questions]
        fields = {**asdict(self), "questions": questions, "scale": list(self.scale)}
        return {"format": RUBRIC_FORMAT, **fields}


LIKERT = Rubric(
    "A speaker tells of something that happened to them. Read the conversation, then rate "
    "the listener's last reply.",
    (
        Question("empathy", "Does the reply show understanding of the speaker's feelings?"),
        Question("relevance", "Is the reply on topic, and fitting for the conversation?"),
        Question("fluency", "Is the reply well-formed and understandable?"),
    ),
)
PAIRWISE = Rubric(
    "A speaker tells of something that happened to them. Read the conversation, then compare "
    "two replies that the listener could give.",
    (
        Question("coherence", "Which reply follows better from the conversation?"),
        Question("empathy", "Which reply shows more understanding of the speaker's feelings?"),
        Question("informativeness", "Which reply has more to say?"),
    ),
)
CHAT = Rubric(
    "Imagine that you are in the situation below. Talk about it with a chatbot, then rate it.",
    (
        Question("empathy", "Did the replies show understanding of your feelings?"),
        Question("relevance", "Were the replies on topic, and fitting for the conversation?"),
        Question("fluency", "Were the replies well-formed and understandable?"),
    ),
)
CHAT_PAIR = Rubric(
    "Imagine that you are in the situation below and would like some support. Talk about it "
    "with each of two chatbots, then compare them.",
    (
        Question("fluency", "Which chatbot was more fluent and understandable?"),
        Question("identification", "Which chatbot did more to find out what your problem is?"),
        Question("empathy", "Which chatbot showed more understanding of your feelings?"),
        Question("suggestion", "Which chatbot gave more helpful suggestions?"),
        Question("overall", "Which chatbot's support did you prefer overall?"),
    ),
)
WHOLE_CONVERSATION = Rubric(
    "A speaker talks with a listener about something that matters to them. Read the conversation, "
    "then rate the listener's part in it as a whole.",
    (
        Question("fluency", "Was the listener fluent and understandable?"),
        Question("identification", "Did the listener find out what the speaker's problem is?"),
        Question("empathy", "Did the listener show understanding of the speaker's feelings?"),
        Question("suggestion", "Were the listener's suggestions helpful?"),
        Question("overall", "Did the listener support the speaker well overall?"),
    ),
)
WHOLE_CONVERSATION_PAIR = Rubric(
    "A speaker talks with each of two listeners about something that matters to them. Read both "
    "conversations, then compare the listeners.",
    (
        Question("fluency", "Which listener was more fluent and understandable?"),
        Question("identification", "Which listener did more to find out what the problem is?"),
        Question("empathy", "Which listener showed more understanding of the speaker's feelings?"),
        Question("suggestion", "Which listener gave more helpful suggestions?"),
        Question("overall", "Which listener supported the speaker better overall?"),
    ),
)
COLLECTION = Rubric(
    "Describe a time when you felt an emotion. You will then hold two short chats with another "
    "person: one about your situation, and one about theirs. As the listener, respond as you "
    "would to a friend.",
    (
        Question("empathy", "Did your partner show understanding of your feelings?"),
        Question("relevance", "Were your partner's messages on topic?"),
        Question("fluency", "Were your partner's messages well-formed and understandable?"),
    ),
)


def load_rubric(
    path: Path | None, default: Rubric = LIKERT, max_points: int | None = MAX_SCALE_POINTS
) -> Rubric:
    """Read a JSON rubric. What it leaves out comes from `default`, as all does without a path.

    `max_points` limits its scale. Ratings that were given elsewhere need no limit.
    """
    if path is None:
        return default
    return parse_rubric(read_json(path), str(path), default, max_points)


def parse_rubric(
    content: Any, source: str, default: Rubric = LIKERT, max_points: int | None = MAX_SCALE_POINTS
) -> Rubric:
    fields = _fields(content, ("format", "instructions", "questions", "scale", "consent"), source)
    if (version := fields.pop("format", RUBRIC_FORMAT)) != RUBRIC_FORMAT:
        raise EmpathyError(f"{source}: rubric format {version} is unknown; upgrade parlai_empathy")
    for key in fields.keys() & {"instructions", "consent"}:
        _check_text(fields[key], f'{source}: "{key}"')
    if "scale" in fields:
        fields["scale"] = _scale(fields["scale"], source, max_points)
    if "questions" in fields:
        fields["questions"] = _questions(fields["questions"], source)
    return replace(default, **fields)


def _fields(content: Any, known: tuple[str, ...], place: str) -> dict[str, Any]:
    if not isinstance(content, Mapping):
        raise EmpathyError(f"{place}: expected an object with the keys {', '.join(known)}")
    if unknown := [key for key in content if key not in known]:
        raise EmpathyError(f"{place}: unknown key {unknown[0]!r}; choose from {', '.join(known)}")
    return dict(content)


def _check_text(value: Any, place: str) -> None:
    if not isinstance(value, str) or not value.strip():
        raise EmpathyError(f"{place} must be text, and not empty")


def _scale(ends: Any, source: str, max_points: int | None) -> tuple[int, int]:
    is_pair = isinstance(ends, list) and len(ends) == 2 and all(type(end) is int for end in ends)
    if not is_pair or ends[0] >= ends[1]:
        raise EmpathyError(
            f'{source}: "scale" must be the lowest and highest score, as whole numbers such as '
            "[1, 5]"
        )
    if max_points and ends[1] - ends[0] >= max_points:
        raise EmpathyError(
            f'{source}: "scale" must be the lowest and highest of 2 to {max_points} whole numbers '
            "for raters or a judge to choose from; only empathy study analyze takes a longer one"
        )
    return ends[0], ends[1]


def _questions(listed: Any, source: str) -> tuple[Question, ...]:
    if not isinstance(listed, list) or not listed:
        raise EmpathyError(f'{source}: "questions" must be a list of one or more questions')
    questions: dict[str, Question] = {}
    for number, content in enumerate(listed, start=1):
        place = f"{source}, question {number}"
        fields = _fields(content, ("name", "text", "low", "high"), place)
        for key in ("name", "text", *fields):
            _check_text(fields.get(key), f'{place}: "{key}"')
        name = fields["name"]
        if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
            raise EmpathyError(f"{place}: write the name {name!r} in lower case, digits and _")
        if name in questions or _RESERVED_NAME.fullmatch(name):
            raise EmpathyError(f"{place}: the name {name!r} is taken")
        questions[name] = Question(**fields)
    return tuple(questions.values())
