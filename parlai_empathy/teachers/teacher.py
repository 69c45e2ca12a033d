"""The one teacher: it gives any task's samples to ParlAI, and scores any agent's messages."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.metrics import AverageMetric, SumMetric
from parlai.core.teachers import FixedDialogTeacher
from parlai.utils.data import DatatypeHelper
from parlai.utils.distributed import get_rank, num_workers
from parlai.utils.misc import warn_once

from parlai_empathy import progress
from parlai_empathy.core.evaluation import conclude
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.messages import ROLES, History, answer_in, sample_fields, sample_in
from parlai_empathy.core.results import Result
from parlai_empathy.core.runs import SKIPPED_KEY
from parlai_empathy.core.samples import USER, Answer, Record, Sample
from parlai_empathy.core.task import Task
from parlai_empathy.metrics.languages import could_be_english
from parlai_empathy.teachers.episodes import Episodes, Shuffle
from parlai_empathy.teachers.figures import FigureMetric, Ledger, logged_scores
from parlai_empathy.teachers.flags import add_task_flags, task_from_opt
from parlai_empathy.teachers.opening import OPENING, put_before, take_off
from parlai_empathy.teachers.prepend_mutator import PREPENDED, strip_labels

#: ParlAI's word overlap between answer and label. On labels, its `f1` would be taken for ours.
_OVERLAP_KEYS = ("f1", "precision", "recall", "bleu-4")
#: How the keys start of what agents measure on the label.
_OF_THE_LABEL = ("ppl", "loss", "token_acc", "token_em", "hits@")
_LANGUAGE_WARNING = (
    "ParlAI's accuracy, f1, precision, recall and bleu-4 are made for English: they cut text at "
    "spaces and drop a, an and the. For this text, use avg_bleu, corpus_bleu_N and rouge_l_f."
)
_REPLIES_TO_TELL_THE_LANGUAGE = 1000


class TaskTeacher(FixedDialogTeacher):
    """`teacher_class` makes its subclass for a task."""

    task_type: ClassVar[type[Task]]
    #: The task's name.
    task: ClassVar[str]

    lastY: Sequence[str] | None

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        super().add_cmdline_args(parser, partial_opt)
        add_task_flags(cls, parser, partial_opt or {})
        return parser

    @classmethod
    def add_flags(cls, group: Any) -> None:
        """Declare flags beyond those of the task's settings."""

    def __init__(self, opt: Any, shared: dict[str, Any] | None = None) -> None:
        self.id = self.task
        self.split: str = DatatypeHelper.fold(opt["datatype"])
        super().__init__(opt, shared)
        self._history = History()
        #: Of the last pass, once `conclude` has been called.
        self.result: Result | None = None
        if shared:
            self.benchmark, self.data, self.episodes, self._shuffle, self._ledger = shared[
                "empathy"
            ]
        else:
            with progress.step(f"Reading {self.task}"):
                self._read()
        self.reset()

    def _read(self) -> None:
        self.benchmark = self.make_task()
        self.data = self.load()
        self.episodes = Episodes(self._own_episodes, "stream" in self.datatype)
        seed = self.opt.get("teacher_seed") or self.opt.get("seed") or 0
        worker = (get_rank(), self.opt.get("background_index"))
        self._shuffle = Shuffle(self.episodes.count, f"{seed}/{worker}")
        self._ledger = Ledger([] if self.training else self.benchmark.scorers)
        task = self.benchmark
        for warning in task.training_warnings(self.opt) if self.training else task.warnings():
            warn_once(warning)

    def make_task(self) -> Task:
        return task_from_opt(self.task_type, self.split, self.opt)

    def load(self) -> Any:
        """What `self.data` is, here and in every clone."""
        return self.benchmark

    def __getattr__(self, name: str) -> Any:
        """A task's own attributes, such as `label_set`, can be read on its teacher."""
        if name.startswith("_") or "data" not in vars(self):
            raise AttributeError(name)
        return getattr(self.benchmark, name)

    def getID(self) -> str:
        return str(self.benchmark.id if "benchmark" in vars(self) else self.id)

    def share(self) -> dict[str, Any]:
        parts = (self.benchmark, self.data, self.episodes, self._shuffle, self._ledger)
        return {**super().share(), "empathy": parts}

    def _own_episodes(self) -> Iterator[Sequence[Any]]:
        if self.training:
            return self.benchmark.episodes()
        return itertools.islice(self.benchmark.picked_episodes(), get_rank(), None, num_workers())

    def num_episodes(self) -> int:
        return int(self.episodes.count)

    def num_examples(self) -> int:
        return int(self.episodes.examples)

    def next_episode_idx(self, num_eps: int | None = None, loop: bool | None = None) -> int:
        return int(self._shuffle.next() if self.random else super().next_episode_idx(num_eps, loop))

    def get(self, episode_idx: int, entry_idx: int = 0) -> Message:
        if episode_idx >= self.episodes.count:
            return Message.padding_example()
        episode = self.episodes[episode_idx]
        message = self.message_at(episode, entry_idx)
        message["episode_done"] = entry_idx == len(episode) - 1
        return message

    def message_at(self, episode: Sequence[Any], index: int) -> Message:
        # The agent has heard the sample before this one, and its gold reply.
        heard = len(episode[index - 1].prompt.turns) + 1 if index else 0
        return teacher_message(episode[index], heard)

    def process_action(self, action: Message) -> Message:
        self._sent = super().process_action(action)
        if not self.training and not action.is_padding():
            is_first = not self._history.turns
            self._prompt = self._history.hear(action)
            if is_first and self.opt.get(OPENING):
                put_before(self._sent, self.opt[OPENING])
            self._history.say((self.lastY or [""])[0])
        if action.get("episode_done"):
            self._history = History()
        return self._sent

    def observe(self, observation: Message) -> Message:
        """An answer with `skipped_exs` among its metrics adds those alone, and is not scored."""
        if self.lastY is None:
            return super().observe(observation)
        for message in (self.last_act, self._sent):
            take_off(message)
        if PREPENDED in self.last_act:
            # In place, so that the world's log is as free of the mutator's labels as the scores.
            for message in (observation, self.last_act, self._sent):
                strip_labels(message)
            self.lastY = self.last_act["labels"]
        metrics = observation.get("metrics") or {}
        if not float(metrics.get(SKIPPED_KEY, 0)):
            self._scores: dict[str, Any] = {}
            super().observe(observation)
            # For the log alone: the report's figures come from the ledger's records.
            observation.get("metrics", {}).update(self._scores)
            return observation
        for key, metric in metrics.items():
            self.metrics.add(key, metric)
        sample = sample_in(self.last_act, self._prompt, self.lastY)
        self._ledger.add(Record(sample, Answer(is_skipped=True)))
        self.lastY = None
        return observation

    def custom_evaluation(
        self, teacher_action: Message, labels: Sequence[str] | None, model_response: Message
    ) -> None:
        if self.training:
            self.benchmark.check_answer(model_response)
        elif labels:
            sample = sample_in(teacher_action, self._prompt, labels)
            [record] = self.benchmark.score([Record(sample, answer_in(model_response))])
            self._ledger.add(record)
            self._scores = logged_scores(record)

    def reset(self) -> None:
        super().reset()
        self._history = History()

    def reset_metrics(self) -> None:
        super().reset_metrics()
        self._ledger.close()

    def report(self) -> dict[str, Any]:
        report = {**super().report(), **self._ledger.report()}
        return {key: metric for key, metric in report.items() if not self._is_void(key, metric)}

    def _is_void(self, key: str, metric: Any) -> bool:
        """Whether ParlAI or the agent measured against a label for which that means nothing."""
        task = self.benchmark
        if task.kind == "labels":
            return key in _OVERLAP_KEYS
        if isinstance(metric, FigureMetric):
            return False
        is_overlap = key in (*_OVERLAP_KEYS, "accuracy") or key.startswith(("bleu-", "rouge_"))
        if not getattr(task, "has_references", True):
            return is_overlap or key.startswith(_OF_THE_LABEL)
        return is_overlap and getattr(task, "parses_answers", False)

    def data_signature(self) -> dict[str, Any]:
        fields, of_parlai = self.benchmark.data_signature(), self._mutator_signature()
        if of_task := fields.get("mutators"):
            of_parlai["mutators"] = "+".join(filter(None, (of_task, of_parlai["mutators"])))
        return {**fields, **of_parlai}

    def _mutator_signature(self) -> dict[str, Any]:
        fields = {"mutators": self.opt.get("mutators")}
        for mutator in self.mutators:
            fields |= getattr(mutator, "signature", dict)()
        return fields

    def check_learner(self, agent: Any) -> None:
        """Let the task object to one of our agents, before that trains."""
        self._warn_of(agent)
        if hasattr(network := agent.model, "reply_ids"):
            self.benchmark.check_vocabulary(
                agent.opt["encoder"], lambda text: network.tokenizer.decode(network.reply_ids(text))
            )

    def _warn_of(self, agent: Any) -> None:
        for warning in self.benchmark.model_warnings(agent.getID(), agent.opt):
            warn_once(warning)

    def conclude(self, report: dict[str, Any], agent: Any) -> dict[str, Any]:
        """Settle the report of all workers together, and give this task's part of the signature.

        Every worker must call this.
        """
        if agent is not None:
            self._warn_of(agent)
        pool = agent.pool_texts() if hasattr(agent, "pool_texts") else ()
        result = conclude(self.benchmark, self._all_records(), {}, pool)
        _settle(report, result)
        for note in result.notes:
            warn_once(note)
        if "f1" in report and not _is_english(result):
            warn_once(_LANGUAGE_WARNING)
        # What only the agent can measure, such as perplexity, is in ParlAI's report.
        measured = {key: Estimate(float(report[key])) for key in result.columns if key in report}
        measured.pop("accuracy", None)
        self.result = replace(result, figures={**measured, **result.figures})
        fields = {k: v for k, v in result.signature.items() if k not in ("model", "versions")}
        del fields["format"]
        return fields | self.data_signature()

    def subset_signature(self) -> dict[str, Any]:
        """The part of the split that was picked, if not all."""
        return self.benchmark.subset_signature()

    def _all_records(self) -> list[Record]:
        records = [*self._ledger.scored, *self._ledger.skipped]
        if num_workers() == 1:
            return records
        from parlai_empathy.models import ranks  # It imports torch.

        return list(itertools.chain.from_iterable(ranks.gather(records)))


def teacher_message(sample: Sample, heard: int = 0) -> Message:
    """The sample as a message, without its first `heard` turns."""
    fields = sample_fields(sample, heard)
    if fields[ROLES] == [USER]:
        del fields[ROLES]  # It goes without saying, as it does for ParlAI's own teachers.
    return Message(fields)


def _settle(report: dict[str, Any], result: Result) -> None:
    """Make ParlAI's report agree with the figures of all workers' records."""
    for key in [key for key, metric in report.items() if isinstance(metric, FigureMetric)]:
        if key not in result.figures:
            del report[key]
    for key, estimate in result.figures.items():
        metric = report.get(key)
        if isinstance(metric, FigureMetric) and metric.covers(len(result.records)):
            continue
        is_count = isinstance(estimate.value, int)
        report[key] = SumMetric(estimate.value) if is_count else AverageMetric(estimate.value)


def _is_english(result: Result) -> bool:
    if language := result.signature.get("language"):
        return bool(language == "en")
    return could_be_english(r.references[0] for r in result.records[:_REPLIES_TO_TELL_THE_LANGUAGE])


@functools.cache
def teacher_class(task_type: type[Task]) -> type[TaskTeacher]:
    fields = {"task_type": task_type, "task": task_type.name, "__module__": __name__}
    return type(f"{task_type.__name__}Teacher", (TaskTeacher,), fields)
