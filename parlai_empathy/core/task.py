"""A task: its samples, the metrics that score them, and what its figures are signed with."""

import functools
import inspect
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

from parlai_empathy.core import registry
from parlai_empathy.core.messages import prompt_fields
from parlai_empathy.core.metric import Metric, refuse_shared_columns, scored
from parlai_empathy.core.model import AnswerFailed, Model, ask, warn_of_skip
from parlai_empathy.core.options import PROFILE_HELP, SWITCH, CommaJoined, positive_int
from parlai_empathy.core.run_hooks import RunHooks
from parlai_empathy.core.samples import Answer, Prompt, Record, Sample, fault_of
from parlai_empathy.core.settings import Configured, DataSettings, refuse_unknown, setting
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint

Episode = Sequence[Sample]


class TaskSettings(DataSettings):
    subset: int | None = setting(
        None,
        "Evaluate on whole episodes, picked at random until they hold N examples.",
        type=positive_int,
        metavar="N",
    )
    subset_seed: int = setting(0, "Seed for --subset.")
    add_metrics: str | None = setting(
        None,
        "More metrics, with commas between: installed ones by name, or your own as FILE.py.",
        metavar="NAME_OR_FILE",
        type=str,
        action=CommaJoined,
    )
    profile: bool = setting(False, PROFILE_HELP, **SWITCH)
    #: In Python, it takes the place of `empathy_data` and `datapath`.
    given_location: DataLocation | None = None

    @property
    def location(self) -> DataLocation:
        return self.given_location or super().location


class Task(Configured, RunHooks):
    """A subclass gives `samples`, and may name other `metrics`.

    An instance is one split under one set of settings, and reads nothing until it is asked to.
    """

    Settings = TaskSettings
    #: Classes, or names in the registry.
    metrics: ClassVar[Sequence[str | type[Metric]]] = ("bleu", "rouge", "distinct", "length")
    #: Raise it with any change that can change a figure. It is in the signature from 2 on.
    version: ClassVar[int] = 1
    #: In signatures, it says how to read the run where the task is not installed.
    kind: ClassVar[str | None] = None

    # These defaults serve a subclass whose own `__init__` takes its data, and passes nothing on.
    split = "test"
    _options: Mapping[str, Any] = {}
    _added_metrics: Sequence[Metric] = ()

    def __init_subclass__(cls) -> None:
        cls._is_named = False  # A changed benchmark must not sign with the name of the original.
        super().__init_subclass__()

    def __init__(self, split: str = "test", **keywords: Any) -> None:
        """`keywords` are the settings of the task and of its metrics."""
        if split not in ("train", "valid", "test"):
            raise EmpathyError(f"split={split}; choose from train, valid, test")
        given = keywords.pop("given", keywords.keys())
        refuse_unknown(keywords, self.option_names(keywords), self.name)
        super().__init__(self.Settings.of(keywords, given))
        self.split = split
        self._options = keywords

    @classmethod
    def of(cls, split: str, options: Mapping[str, Any], given: Collection[str]) -> Self:
        """Make the task from among a command's options, of which the user set `given`."""
        if not any(p.kind is p.VAR_KEYWORD for p in inspect.signature(cls).parameters.values()):
            raise EmpathyError(
                f"{cls.__name__}: has an __init__ of its own; read the data in samples() instead, "
                "or in Python give an object of it"
            )
        names = cls.option_names(options)
        return cls(split, given=given, **{key: options[key] for key in names if key in options})

    @classmethod
    def for_scoring(cls, split: str, settings: Mapping[str, Any]) -> Self:
        """Make the task for answers that a system gave elsewhere."""
        return cls(split, **settings)

    @classmethod
    def metric_types(cls, options: Mapping[str, Any]) -> list[type[Metric]]:
        added = filter(None, map(str.strip, str(options.get("add_metrics") or "").split(",")))
        if not isinstance(cls.metrics, list | tuple):
            raise EmpathyError(f'{cls.__name__}: `metrics` must be a list, such as ["bleu"]')
        has_profile = TaskSettings.of({"profile": options.get("profile")}).profile
        names = (*cls.metrics, *added, *(registry.PROFILE_METRICS if has_profile else ()))
        types = [registry.METRICS.find(metric) for metric in names]
        return list(dict.fromkeys(types))

    @classmethod
    def settings_types(cls, options: Mapping[str, Any]) -> list[Any]:
        """Its own `Settings`, and those of its metrics: together they are its flags."""
        types = [cls.Settings, *(metric.Settings for metric in cls.metric_types(options))]
        return list(dict.fromkeys(types))

    @classmethod
    def option_names(cls, options: Mapping[str, Any]) -> list[str]:
        of_metrics = (kind().flag_values() for kind in cls.settings_types(options)[1:])
        return [*cls.Settings.names(), *(name for flags in of_metrics for name in flags)]

    @property
    def id(self) -> str:
        """It tells apart two settings of one task that may be trained on together."""
        return self.name

    def samples(self) -> Iterable[Sample]:
        """The samples of `self.split`, always in the same order."""
        raise EmpathyError(f"{type(self).__name__}: a Task needs the method samples(self)")

    def episodes(self) -> Iterator[Episode]:
        """The samples in runs, in which each goes on from the one before and its gold reply."""
        return ((sample,) for sample in self._samples)

    def outside_samples(self) -> Iterable[Sample]:
        """The samples that a file of answers is matched to, in the order of its lines."""
        return (sample for episode in self.episodes() for sample in episode)

    @functools.cached_property
    def _samples(self) -> list[Sample]:
        samples = list(self.samples())
        if not samples:
            raise EmpathyError(f"-t {self.name}: no example in {self.split}")
        for sample in samples:
            if fault := fault_of(sample):
                raise EmpathyError(f"-t {self.name}: {fault}")
        return samples

    @functools.cached_property
    def size(self) -> int:
        """The number of samples in the whole split."""
        return sum(map(len, self.episodes()))

    def references(self) -> Iterator[Sequence[str]]:
        return (sample.references for episode in self.episodes() for sample in episode)

    def picked_episodes(self) -> Iterator[Episode]:
        """Those that are evaluated: all, or the subset."""
        picked = self._subset
        return (e for index, e in enumerate(self.episodes()) if picked is None or index in picked)

    @functools.cached_property
    def _subset(self) -> set[int] | None:
        if (wanted := self.settings.subset) is None:
            return None
        sizes = [len(episode) for episode in self.episodes()]
        # random() is the one method whose sequence Python promises to keep.
        uniform = random.Random(f"subset/{self.settings.subset_seed}").random
        picked = set()
        for index in sorted(range(len(sizes)), key=lambda _: uniform()):
            if wanted <= 0:
                break
            picked.add(index)
            wanted -= sizes[index]
        return picked if len(picked) < len(sizes) else None

    def pose(self, prompt: Prompt) -> Prompt:
        """Add what a message cannot carry, such as images, just before a model sees the prompt."""
        return prompt

    def on_split(self, split: str) -> Self:
        """The same task with the same settings, on another split."""
        return self.of(split, self._options, self.settings.given)

    def solve(self, samples: Sequence[Sample], model: Model) -> list[Answer]:
        """Have the model answer a batch."""
        prompts = [self.pose(sample.prompt) for sample in samples]
        try:
            answers = ask(model, prompts, [sample.references[0] for sample in samples])
        except AnswerFailed as failure:
            raise failure.naming(samples[failure.index].id) from None
        except Exception as error:
            error.add_note(f"The model was answering {', '.join(s.id for s in samples[:5])}.")
            raise
        for sample, answer in zip(samples, answers, strict=True):
            if answer.is_skipped:
                warn_of_skip(sample.id, answer.fields)
        return answers

    def metric_options(self) -> dict[str, Any]:
        """Settings that the task gives its metrics, such as its labels."""
        return {}

    @functools.cached_property
    def scorers(self) -> list[Metric]:
        """Its metrics, ready to score."""
        options = {**self._options, **self.metric_options()}
        kinds = self.metric_types(options)
        metrics = [kind.with_settings(kind.Settings.of(options)) for kind in kinds]
        metrics += self._added_metrics
        refuse_shared_columns(metrics, f"-t {self.name}")
        for metric in metrics:
            metric.prepare(self.references())
        return metrics

    def add_metrics(self, metrics: Sequence[Metric]) -> None:
        """Score with these objects too, beside the metrics that are named."""
        self._added_metrics = list(metrics)
        vars(self).pop("scorers", None)

    def prepare(self) -> None:
        """Read the data and set up the metrics, so that either can fail before a model loads."""
        if not self.scorers or not self.size:
            raise EmpathyError(f"-t {self.name}: has no metric, or no example in {self.split}")

    def score(self, records: Sequence[Record]) -> list[Record]:
        """The records, with the scores of all its metrics."""
        for record in records:
            self.check_answer(record.answer.fields)
        return scored(records, self.scorers)

    def check_answer(self, fields: Mapping[str, Any]) -> None:
        """Refuse an answer whose fields show that the model cannot do this task."""

    def data_signature(self) -> dict[str, Any]:
        """The fields of a signature that name the data. A trained model keeps them too."""
        content = [
            [
                sample.id,
                prompt_fields(sample.prompt),
                list(sample.references),
                {key: str(value) for key, value in sample.gold.items()},
            ]
            for episode in self.episodes()
            for sample in episode
        ]
        # What these do to the data is in its hash, so they bar no comparison: a path may differ.
        chosen = self.settings.beyond(TaskSettings)
        return {"corpus_hash": fingerprint(content), "split": self.split, "task_settings": chosen}

    def split_signature(self) -> dict[str, Any]:
        """The fields of a signature that name the task and its data, whoever answers."""
        fields: dict[str, Any] = {"task": self.name}
        if self.kind:
            fields["kind"] = self.kind
        if self.version > 1:
            fields["task_version"] = self.version
        return fields | self.data_signature()

    def signature(self, records: Sequence[Record], pool: Collection[str] = ()) -> dict[str, Any]:
        """Say what was measured and how. `pool` holds the replies that the model picked from."""
        fields = {**self.split_signature(), "examples": len(records), "split_examples": self.size}
        for metric in self.scorers:
            fields |= metric.signature()
        return fields

    def subset_signature(self) -> dict[str, Any]:
        if self._subset is None:
            return {}
        return {"subset": self.settings.subset, "subset_seed": self.settings.subset_seed}

    def notes(self, records: Sequence[Record], pool: Collection[str] = ()) -> list[str]:
        """Say what a reader of these records' figures must know, beyond its metrics' notes."""
        return []

    def warnings(self) -> list[str]:
        """Say what is amiss with the data or the settings, before an evaluation starts."""
        return []

    def training_warnings(self, options: Mapping[str, Any]) -> list[str]:
        """The same, before a training with these options starts."""
        return []

    def model_warnings(self, name: str, options: Mapping[str, Any]) -> list[str]:
        """Say what is amiss with the options of the model that answers, or is to be trained."""
        return []

    def check_vocabulary(self, base_model: str, respell: Callable[[str], str]) -> None:
        """Refuse to train a generator that could not write this task's answers.

        `respell` turns a text into the generator's tokens, and back.
        """

    @classmethod
    def metrics_for(cls, signature: Mapping[str, Any]) -> list[Metric]:
        """The metrics of a saved run, ready to give figures from its logs."""
        return [kind.with_settings(kind.Settings.of(signature)) for kind in cls.metric_types({})]
