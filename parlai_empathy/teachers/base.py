"""What all our teachers share: flags, order, sharding and streaming."""

import functools
import itertools
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from parlai.core.message import Message
from parlai.core.teachers import FixedDialogTeacher
from parlai.utils.data import DatatypeHelper
from parlai.utils.distributed import get_rank, num_workers

from parlai_empathy.core.options import add_data_flag, positive_int, split_task
from parlai_empathy.core.runs import SKIPPED_KEY
from parlai_empathy.errors import EmpathyError


class Episodes:
    """Episodes by index: held in memory, or for `:stream` read again on each pass."""

    def __init__(self, read: Callable[[], Iterator[Sequence[Any]]], stream: bool) -> None:
        self._read = read
        self._held = None if stream else list(read())
        self.count = self.examples = 0
        for episode in read() if self._held is None else self._held:
            self.count += 1
            self.examples += len(episode)
        self._reader: Iterator[Sequence[Any]] = iter(())
        self._position = self.count
        self._current: Sequence[Any] = ()

    def __getitem__(self, index: int) -> Sequence[Any]:
        if self._held is not None:
            return self._held[index]
        if index < self._position:
            self._reader, self._position = self._read(), -1
        while self._position < index:
            self._current = next(self._reader)
            self._position += 1
        return self._current


class Shuffle:
    """Each episode once an epoch. ParlAI draws with replacement, and so misses a third."""

    def __init__(self, size: int, seed: str) -> None:
        self._random = random.Random(seed)
        self._size = size
        self._left: list[int] = []

    def next(self) -> int:
        if not self._left:
            self._left = self._random.sample(range(self._size), self._size)
        return self._left.pop()


@dataclass
class _Coverage:
    """Of one worker. It outlives `reset`, which ParlAI calls before a run is signed."""

    scored: int = 0
    #: The ids of the examples that the agent could not answer.
    skipped: set[str] = field(default_factory=set)


class EmpathyTeacher(FixedDialogTeacher):
    """A subclass gives `load`, `read_episodes`, `message` and `conclude`."""

    task: ClassVar[str]

    lastY: Sequence[str] | None

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        super().add_cmdline_args(parser, partial_opt)
        group = parser.add_argument_group(f"{cls.task} arguments")
        add_data_flag(group)
        group.add_argument(
            "--progress-bar", type="bool", default=False, help="Draw a bar while eval_model runs."
        )
        group.add_argument(
            "--subset",
            type=positive_int,
            metavar="N",
            help="Evaluate on whole episodes, picked at random until they hold N examples.",
        )
        group.add_argument("--subset-seed", type=int, default=0, help="Seed for --subset.")
        cls.add_flags(group)
        known = {action.dest for action in parser._actions}
        for task in ((partial_opt or {}).get("task") or "").split(","):
            name, settings = split_task(task)
            # ParlAI would set a misspelt key without a word. Mutators bring keys of their own.
            unknown = settings.keys() - known
            if name == cls.task and unknown and "mutators" not in settings:
                raise EmpathyError(f"-t {task}: {cls.task} has no option {min(unknown)}")
        return parser

    @classmethod
    def add_flags(cls, group: Any) -> None:
        """Declare the task's own flags."""

    def __init__(self, opt: Any, shared: dict[str, Any] | None = None) -> None:
        self.id = self.task
        self.split: str = DatatypeHelper.fold(opt["datatype"])
        super().__init__(opt, shared)
        self._coverage: _Coverage = shared["empathy_coverage"] if shared else _Coverage()
        if shared:
            self.data, self.episodes, self._shuffle = shared["empathy"]
        else:
            self.data = self.load()
            self.episodes = Episodes(self._own_episodes, "stream" in self.datatype)
            seed = opt.get("teacher_seed") or opt.get("seed") or 0
            worker = (get_rank(), opt.get("background_index"))
            self._shuffle = Shuffle(self.episodes.count, f"{seed}/{worker}")
        self.reset()

    def load(self) -> Any:
        """Read the split, once. The result is `self.data` here and in every clone."""
        raise NotImplementedError

    def read_episodes(self) -> Iterator[Sequence[Any]]:
        """Each episode as a sequence of entries for `message`."""
        raise NotImplementedError

    def message(self, entry: Any) -> Message:
        raise NotImplementedError

    def conclude(self, report: dict[str, Any], agent: Any) -> dict[str, Any]:
        """Settle the report of all workers together, and give this task's signature."""
        raise NotImplementedError

    def _own_episodes(self) -> Iterator[Sequence[Any]]:
        if DatatypeHelper.is_training(self.datatype):
            return self.read_episodes()
        episodes = self.read_episodes()
        if (picked := self._subset) is not None:
            episodes = (episode for index, episode in enumerate(episodes) if index in picked)
        return itertools.islice(episodes, get_rank(), None, num_workers())

    @functools.cached_property
    def _subset(self) -> set[int] | None:
        if (wanted := self.opt.get("subset")) is None:
            return None
        if type(wanted) is not int or wanted < 1:
            raise EmpathyError(f"-t {self.task}: subset={wanted} is not a whole number above 0")
        sizes = [len(episode) for episode in self.read_episodes()]
        uniform = random.Random(f"subset/{self.opt.get('subset_seed', 0)}").random
        picked = set()
        for index in sorted(range(len(sizes)), key=lambda _: uniform()):
            if wanted <= 0:
                break
            picked.add(index)
            wanted -= sizes[index]
        return picked if len(picked) < len(sizes) else None

    def observe(self, observation: Message) -> Message:
        """An answer with `skipped_exs` among its metrics adds those alone, and is not scored."""
        if self.lastY is None:
            return super().observe(observation)
        metrics = observation.get("metrics") or {}
        if not float(metrics.get(SKIPPED_KEY, 0)):
            self._coverage.scored += 1
            return super().observe(observation)
        for key, metric in metrics.items():
            self.metrics.add(key, metric)
        self._coverage.skipped.add(f"{self.last_act['conv_id']}#{self.last_act['turn']}")
        self.lastY = None
        return observation

    def subset_signature(self) -> dict[str, Any]:
        """The part of the split that was scored, if not all. Every worker must call this."""
        fields = self._skipped_signature()
        if self._subset is None:
            return fields
        subset = {"subset": self.opt["subset"], "subset_seed": self.opt.get("subset_seed", 0)}
        return subset | fields

    def _skipped_signature(self) -> dict[str, Any]:
        from parlai_empathy.models import ranks  # It imports torch.

        workers = ranks.gather(self._coverage)
        if not (skipped := sorted(name for worker in workers for name in worker.skipped)):
            return {}
        if not (scored := sum(worker.scored for worker in workers)):
            raise EmpathyError(f"-t {self.task}: every example failed, so there is no figure")
        total = sum(map(len, self.read_episodes()))
        return {"skipped": skipped, "coverage": f"{scored}/{total}"}

    def share(self) -> dict[str, Any]:
        return {
            **super().share(),
            "empathy": (self.data, self.episodes, self._shuffle),
            "empathy_coverage": self._coverage,
        }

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
        message = self.message(episode[entry_idx])
        message["episode_done"] = entry_idx == len(episode) - 1
        return message
