"""What flows through an evaluation: a sample's prompt goes to a model, and a record comes back."""

import itertools
import math
import numbers
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self, TypeVar

USER, ASSISTANT = "user", "assistant"
#: The role of a system prompt among chat messages. No `Turn` has it.
SYSTEM = "system"

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Turn:
    #: ASSISTANT is the side that the model plays, and USER the other.
    role: str
    text: str
    #: What a transcript calls the speaker, where the role does not settle it.
    name: str = ""


def alternating(turns: Sequence[Turn]) -> list[Turn]:
    """Join the turns that one side takes in a row, and leave out blank ones."""
    spoken = (turn for turn in turns if turn.text.strip())
    return [
        Turn(role, "\n".join(turn.text.strip() for turn in run))
        for role, run in itertools.groupby(spoken, lambda turn: turn.role)
    ]


@dataclass(frozen=True)
class Prompt:
    """All that a model may see. Nothing gold is in it."""

    turns: Sequence[Turn]
    #: Candidate replies to rank, or labels to choose from.
    choices: Sequence[str] = ()
    #: As data URLs.
    images: Sequence[str] = ()
    #: Whatever else the task tells, in JSON's types.
    details: Mapping[str, Any] = field(default_factory=dict)
    #: How the task is put to a model that follows instructions; see `models.llm.questions`.
    questions: Sequence[Any] = ()
    #: A person will read the reply, and nothing will score it.
    is_chat: bool = False
    #: The places in `turns` of the replies that the episode's earlier samples asked for.
    answered: Sequence[int] = field(default=(), compare=False)
    #: The bot's own instructions, from `--system-prompt`. They are the model's, and no task's.
    system: str = ""

    @classmethod
    def of(cls, *said: Any, choices: Sequence[str] = ()) -> Self:
        """Make a prompt of chat messages, or of texts that alternate and end with the user's."""
        if len(said) == 1 and isinstance(said[0], list | tuple):
            said = tuple(said[0])
        roles = [(USER, ASSISTANT)[back % 2] for back in reversed(range(len(said)))]
        turns = [
            Turn(item.get("role", ""), item.get("content", None))
            if isinstance(item, Mapping)
            else Turn(role, item)
            for role, item in zip(roles, said, strict=True)
        ]
        return cls(tuple(turns), tuple(choices))

    @property
    def messages(self) -> list[dict[str, str]]:
        """The turns as a chat API takes them, after the system prompt if there is one."""
        opening = [{"role": SYSTEM, "content": self.system}] if self.system else []
        return opening + [{"role": turn.role, "content": turn.text} for turn in self.turns]

    def lines(self, last: int | None = None) -> list[Turn]:
        """The `last` lines that are not blank, each as a turn of its own."""
        lines = [
            replace(turn, text=line)
            for turn in self.turns
            for line in turn.text.split("\n")
            if line.strip()
        ]
        return lines[-last:] if last else lines


@dataclass(frozen=True)
class Sample:
    prompt: Prompt
    #: The gold replies or label, the preferred one first.
    references: Sequence[str]
    #: Samples of one cluster, such as a conversation, are resampled together.
    cluster: str
    #: It tells apart the samples of a cluster.
    turn: int = 1
    #: What else is known and hidden from the model, such as `emotion`.
    gold: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Ids from a table are often numbers, and a run's logs give them back as text.
        object.__setattr__(self, "cluster", str(self.cluster))
        if isinstance(self.turn, numbers.Integral):
            object.__setattr__(self, "turn", int(self.turn))

    @property
    def id(self) -> str:
        return f"{self.cluster}#{self.turn}"


def fault_of(sample: Any) -> str:
    """Say what is wrong with a sample that a user's task made; "" if nothing is."""
    if not isinstance(sample, Sample):
        return f"samples() gave a {type(sample).__name__}, not a Sample"
    turns = sample.prompt.turns if isinstance(sample.prompt, Prompt) else None
    if turns is None or not all(isinstance(turn, Turn) for turn in turns):
        return f"{sample.id} needs a prompt made by Prompt.of(texts or messages)"
    for turn in turns:
        if not isinstance(turn.text, str):
            return f"{sample.id} has a turn that is not text: {turn.text!r:.40}"
        if turn.role not in (USER, ASSISTANT):
            return (
                f"{sample.id} has the role {turn.role!r}; a turn is the user's or the assistant's"
            )
    if not isinstance(sample.turn, int):
        return f"{sample.id} needs a whole number as its turn"
    texts = sample.references
    if (
        not isinstance(texts, list | tuple)
        or not texts
        or not all(isinstance(t, str) for t in texts)
    ):
        return f"{sample.id} needs a list of texts as its references, not {texts!r:.40}"
    return ""


@dataclass(frozen=True)
class Tally:
    """One example's part in a figure that only the model knows, such as its cost or perplexity."""

    total: float
    count: float = 1
    kind: Literal["mean", "sum", "perplexity"] = "mean"

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.total + other.total, self.count + other.count, self.kind)

    @property
    def value(self) -> float:
        if self.kind == "sum":
            return self.total
        mean = self.total / self.count if self.count else 0.0
        return math.exp(mean) if self.kind == "perplexity" else mean


@dataclass(frozen=True)
class Answer:
    #: None where the model only ranked, or in a dry run.
    text: str | None = None
    #: The prompt's choices, the best first. Their scores let a metric see ties.
    ranking: Sequence[str] = ()
    ranking_scores: Sequence[float] | None = None
    #: What else the model says, such as `emotion`, `strategy` or `raw_answer`.
    fields: Mapping[str, Any] = field(default_factory=dict)
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    #: The model could not answer, and was told to go on. The sample is in no figure.
    is_skipped: bool = False

    def ranked(self, choices: Sequence[str], scores: Sequence[float]) -> Self:
        """This answer, with the choices in the order of their scores."""
        if not choices:
            return self
        order = sorted(range(len(scores)), key=lambda index: -scores[index])
        ranking, ranking_scores = [choices[i] for i in order], [scores[i] for i in order]
        return replace(self, ranking=ranking, ranking_scores=ranking_scores)


@dataclass(frozen=True)
class Record:
    """A sample with its answer and scores."""

    sample: Sample
    answer: Answer
    #: By report key. They are logged, so figures can be had again without the model.
    scores: Mapping[str, float] = field(default_factory=dict)
    _memos: dict[Hashable, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def reply(self) -> str:
        """The answer's text. A missing one counts as empty."""
        return self.answer.text or ""

    @property
    def references(self) -> Sequence[str]:
        return self.sample.references

    def memo(self, key: Hashable, compute: Callable[[], _Value]) -> _Value:
        """Compute once what several metrics need of this record, such as its n-grams."""
        if key not in self._memos:
            self._memos[key] = compute()
        value: _Value = self._memos[key]
        return value


def any_reply(records: Sequence[Record]) -> bool:
    """Whether there is text to score: a model that only ranks, or a dry run, gives none."""
    return any(record.answer.text is not None for record in records)
