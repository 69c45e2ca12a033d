"""What every label task does: one text in, and one label of a closed set out."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

from parlai_empathy.core.samples import USER, Prompt, Sample, Turn
from parlai_empathy.core.task import Episode, Task
from parlai_empathy.corpora import labelled
from parlai_empathy.corpora.labelled import LabelledText, LabelSet
from parlai_empathy.errors import EmpathyError

if TYPE_CHECKING:
    from parlai_empathy.models.llm.questions import Question


class LabelTask(Task):
    """A subclass gives `labels` and `samples`. The labels become each prompt's choices."""

    kind = "labels"
    metrics: ClassVar[Sequence[Any]] = ("labels", "top_labels")
    #: Jinja text that words the task for a model that follows instructions; see docs/llm.md.
    template: ClassVar[str | None] = None

    @property
    def labels(self) -> Sequence[str]:
        raise EmpathyError(f"-t {self.name}: a label task needs `labels`")

    def episodes(self) -> Iterator[Episode]:
        return ((self._with_choices(sample),) for (sample,) in super().episodes())

    def _with_choices(self, sample: Sample) -> Sample:
        if (gold := sample.references[0]) not in self.labels:
            raise EmpathyError(f"-t {self.name}: {sample.id} has the unknown label {gold!r}")
        if sample.prompt.choices:
            return sample
        return replace(sample, prompt=replace(sample.prompt, choices=tuple(map(str, self.labels))))

    def pose(self, prompt: Prompt) -> Prompt:
        return replace(prompt, questions=[self.question(prompt)])

    def question(self, prompt: Prompt) -> "Question":
        """What a model that follows instructions is asked about this prompt."""
        from parlai_empathy.tasks.questions import label_question  # Scoring needs no prompts.

        labels = prompt.choices or self.labels
        return label_question(self.id, labels, self.template, self.training_samples)

    def training_samples(self) -> list[Sample]:
        """Read the samples that worked examples may come from."""
        train = list(self.on_split("train").samples())
        if self.split != "train" and _texts(train) == _texts(self.samples()):
            raise EmpathyError(f"--shots: {self.name} has the same train and {self.split} splits")
        return train

    def metric_options(self) -> dict[str, Any]:
        if isinstance(self.labels, str) or not all(isinstance(x, str) for x in self.labels):
            raise EmpathyError(f"-t {self.name}: `labels` must be a list of texts")
        return {"labels": tuple(map(str, self.labels))}


def _texts(samples: Iterable[Sample]) -> set[tuple[Turn, ...]]:
    return {tuple(sample.prompt.turns) for sample in samples}


class LabelSetTask(LabelTask):
    """A task on one of the corpora's label sets. A subclass gives `label_set_name`."""

    def label_set_name(self) -> str:
        """Its name in `labelled.LABEL_SETS`."""
        raise NotImplementedError

    @property
    def label_set(self) -> LabelSet:
        return labelled.LABEL_SETS[self.label_set_name()]

    @property
    def labels(self) -> Sequence[str]:
        return self.label_set.labels

    def examples(self) -> list[LabelledText]:
        """Read the split."""
        return self.label_set.load(self.split, self.settings.location)

    @functools.cached_property
    def corpus_split(self) -> list[LabelledText]:
        """The examples, read once."""
        return self.examples()

    def samples(self) -> Iterable[Sample]:
        return map(self.sample, self.corpus_split)

    def sample(self, example: LabelledText) -> Sample:
        details = {"label_set": self.label_set_name()}
        prompt = Prompt((Turn(USER, example.text),), self.labels, details=details)
        return Sample(prompt, (example.label,), example.conv_id, example.turn)

    def question(self, prompt: Prompt) -> "Question":
        from parlai_empathy.tasks.questions import label_set_question

        # Two settings of one task can share an id, so the prompt says which set it is of.
        name = prompt.details.get("label_set") or self.label_set_name()
        return replace(
            label_set_question(name, self.settings.location), template_text=self.template
        )

    def metric_options(self) -> dict[str, Any]:
        return {**super().metric_options(), "micro_without": self.label_set.micro_without}

    def data_signature(self) -> dict[str, Any]:
        return {
            "corpus": self.label_set_name(),
            "corpus_hash": labelled.examples_hash(self.corpus_split),
            "split": self.split,
            "mutators": None,
        }
