"""One system's answers with their signature: what every figure is computed from."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any, Self

from parlai_empathy.core import registry
from parlai_empathy.core.intervals import RESAMPLES, Figure, Resampler
from parlai_empathy.core.metric import Column, Metric, SavedMetric, columns_of, figures_of
from parlai_empathy.core.runs import LoggedReply, Run, run_metrics
from parlai_empathy.core.samples import Record
from parlai_empathy.core.task import Task
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.labels import LabelReader, Labels
from parlai_empathy.metrics.protocols import Protocol, correction
from parlai_empathy.metrics.text import TextSettings

#: Conversation, turn, and what tells apart several examples of one turn.
Key = tuple[str, int, str]
#: The metrics of replies that set an answer against something gold.
NEED_GOLD = (
    *("ranking", "bleu", "rouge", "meteor", "bertscore"),
    *("perplexity", "gold_on_offer", "emotion"),
)


def current_signature(run: Run) -> Mapping[str, Any]:
    """Give the signature of the figures that the run's logs give, which follow today's metrics."""
    corrected = correction(run.signature.get("metrics"))
    return {**run.signature, "metrics": corrected[0]} if corrected else run.signature


def outdated_note(run: Run) -> str:
    """Say so if the run's saved BLEU, ROUGE-L and Dist follow metrics corrected since."""
    if not (corrected := correction(run.signature.get("metrics"))):
        return ""
    return f"{run.name}: was saved with older metrics, which {corrected[1]}."


def is_of_a_task(signature: Mapping[str, Any]) -> bool:
    """Whether a `Task` scored the run. One of ParlAI's own teachers gives no count of examples."""
    return "examples" in signature


def reads_words(metric: Metric) -> bool:
    """Whether the metric takes replies as prose, under a protocol and a language."""
    return isinstance(metric.settings, TextSettings)


@dataclass(frozen=True)
class AnswerSet:
    name: str
    signature: Mapping[str, Any]
    examples: Mapping[Key, LoggedReply]
    _: KW_ONLY
    #: Stand-ins for metrics whose code need not be here.
    saved_metrics: Sequence[SavedMetric] = ()
    #: The very objects that scored the answers. Without them, the signature says which they were.
    scorers: Sequence[Metric] | None = None
    #: The keys that a run saved, if it may have no other figure.
    saved_keys: Collection[str] | None = None

    @classmethod
    def of(
        cls, name: str, signature: Mapping[str, Any], logged: Iterable[LoggedReply], **fields: Any
    ) -> Self:
        """Key the examples, so that two systems' answers to one example can be paired."""
        unkeyed = cls(name, signature, {}, **fields)
        return replace(unkeyed, examples=_by_key(logged, by_content=unkeyed.is_labels))

    @classmethod
    def of_run(cls, run: Run, name: str) -> Self:
        logged = [example for example in run.replies() if example.references]
        if not logged:
            raise EmpathyError(
                f"{run.logs or name}: has no gold replies; keep the field eval_labels"
            )
        saved_keys = run.report.keys() if is_of_a_task(run.signature) else None
        fields = {"saved_metrics": run.saved_metrics, "saved_keys": saved_keys}
        return cls.of(name, current_signature(run), logged, **fields)

    @property
    def task_type(self) -> type[Task]:
        task_type: type[Task] = registry.task_of(self.signature)
        return task_type

    @cached_property
    def metrics(self) -> Sequence[Metric]:
        if self.scorers is not None:
            return self.scorers
        metrics = run_metrics(self.signature, self.saved_metrics)
        return [metric for metric in metrics if any(map(self._has, columns_of([metric])))]

    def _has(self, key: str) -> bool:
        return self.saved_keys is None or key in self.saved_keys

    @property
    def columns(self) -> dict[str, Column]:
        return columns_of(self.metrics)

    @property
    def records(self) -> list[Record]:
        return [example.record for example in self.examples.values()]

    def resampler(self, resamples: int = RESAMPLES, seed: int = 0) -> Resampler:
        return Resampler([key[0] for key in self.examples], resamples, seed)

    def figures(self, resampler: Resampler) -> dict[str, Figure]:
        figures = figures_of(self.metrics, self.records, resampler)
        return {key: figure for key, figure in figures.items() if self._has(key)}

    def subset(self, keys: Iterable[Key]) -> Self:
        """Keep these examples. What was counted for each stays with it."""
        return replace(self, examples={key: self.examples[key] for key in keys})

    def baseline(self) -> Self | None:
        """Give the answers of the task's baseline to the same examples, if it has one."""
        if not (baseline := self.task_type.baseline(self.signature, self.records)):
            return None
        name, records = baseline
        examples = {
            key: replace(example, reply=record.answer.text, metrics=record.scores)
            for (key, example), record in zip(self.examples.items(), records, strict=True)
        }
        return replace(self, name=name, examples=examples)

    @property
    def replies(self) -> list[str]:
        """A missing reply counts as an empty one."""
        return [example.reply or "" for example in self.examples.values()]

    @property
    def has_replies(self) -> bool:
        """Whether the system wrote text, rather than choosing labels or only ranking."""
        return not self.is_labels and any(e.reply is not None for e in self.examples.values())

    @property
    def has_references(self) -> bool:
        """False for logs and simulated conversations, whose one reference is blank."""
        return any(any(example.references) for example in self.examples.values())

    @property
    def is_prose(self) -> bool:
        """Whether there are replies, and a metric that reads their words."""
        return self.has_replies and any(map(reads_words, self.metrics))

    @cached_property
    def text_settings(self) -> TextSettings:
        return TextSettings.of(self.signature)

    @property
    def protocol(self) -> Protocol:
        return self.text_settings.rules

    @property
    def is_labels(self) -> bool:
        """Whether a metric reads each answer as a label of a closed set."""
        return any(isinstance(metric, Labels) for metric in self.metrics)

    @property
    def labels(self) -> Sequence[str]:
        listed = self.signature.get("labels")
        return listed or sorted({example.references[0] for example in self.examples.values()})

    def predictions(self) -> list[str | None]:
        """Give each answer's label; None for one outside the set."""
        reader = LabelReader(self.labels)
        return [reader.label_of(example.reply) for example in self.examples.values()]


def _by_key(logged: Iterable[LoggedReply], by_content: bool) -> dict[Key, LoggedReply]:
    """Key the examples, in their order. `by_content` is for several questions about one turn."""
    keyed = []
    for example in logged:
        # Without an id, a conversation is known by its opening, and openings can recur.
        needs_content = by_content or not example.conv_id
        content = fingerprint([example.context, example.references]) if needs_content else ""
        if not example.conv_id:
            example = replace(example, conv_id=fingerprint(example.context[:1]))
        keyed.append(((example.conv_id, example.turn, content), example))

    def content_at(place: int) -> tuple[Sequence[str], Sequence[str]]:
        return keyed[place][1].context, keyed[place][1].references

    # Examples that share a key are numbered by their content: batching shuffles a log's order.
    numbers, repeats = {}, Counter[Key]()
    for place in sorted(range(len(keyed)), key=content_at):
        key = keyed[place][0]
        repeats[key] += 1
        numbers[place] = repeats[key]
    return {
        (conv_id, turn, f"{content}/{numbers[place]}"): example
        for place, ((conv_id, turn, content), example) in enumerate(keyed)
    }
