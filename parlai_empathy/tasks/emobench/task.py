"""`empathy_emobench`: each item's questions, asked with the choices in several orders."""

import functools
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy.core.display import Grid
from parlai_empathy.core.messages import prompt_fields
from parlai_empathy.core.options import positive_int
from parlai_empathy.core.samples import Prompt, Record, Sample
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import Episode, Task, TaskSettings
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.tasks.emobench import corpus, published
from parlai_empathy.tasks.emobench.metric import ChoiceAccuracy
from parlai_empathy.tasks.emobench.prompts import samples_of
from parlai_empathy.tasks.published import size_caveats


class EmoBenchSettings(TaskSettings):
    part: str = setting(
        "ea",
        "ea asks what to do or say; eu asks what someone feels, and why.",
        choices=corpus.PARTS,
    )
    language: str = setting("en", "Of the items and the prompts.", choices=corpus.LANGUAGES)
    orders: int = setting(
        4,
        "Ask each question with its choices in N orders. The first is the file's.",
        type=positive_int,
        metavar="N",
    )


class EmoBench(Task):
    name = "empathy_emobench"
    Settings = EmoBenchSettings
    metrics = (ChoiceAccuracy,)
    #: So the overlap of an answer's words with the label's is not reported.
    parses_answers = True
    scoring = "parlai_empathy.tasks.emobench.scoring:ChoiceScheme"
    tables = "parlai_empathy.tasks.emobench.tables:ItemTables"
    #: An order is the same however many follow it, so two runs compare on those that they share.
    free_fields = ("orders",)

    @property
    def id(self) -> str:
        return f"{self.name}:part={self.settings.part}:language={self.settings.language}"

    @functools.cached_property
    def items(self) -> list[corpus.Item]:
        if self.split == "train":
            raise EmpathyError(
                f"-t {self.name}: is only a test, with no train split; give -dt test"
            )
        return corpus.load(self.settings.part, self.settings.language, self.settings.location)

    def samples(self) -> Iterator[Sample]:
        for item in self.items:
            for order in range(1, self.settings.orders + 1):
                yield from samples_of(item, self.settings.language, order)

    def picked_episodes(self) -> Iterator[Episode]:
        """A subset is of whole items, with all their questions and orders."""
        picked = self._picked_items()
        return (episode for episode in self.episodes() if episode[0].cluster in picked)

    def _picked_items(self) -> Collection[str]:
        ids = [item.id for item in self.items]
        if (wanted := self.settings.subset) is None:
            return set(ids)
        uniform = random.Random(f"subset/{self.settings.subset_seed}").random
        count = -(-wanted // (self.size // len(ids)))
        return set(sorted(ids, key=lambda _: uniform())[:count])

    def subset_signature(self) -> dict[str, Any]:
        if len(self._picked_items()) == len(self.items):
            return {}
        return {"subset": self.settings.subset, "subset_seed": self.settings.subset_seed}

    def pose(self, prompt: Prompt) -> Prompt:
        from parlai_empathy.tasks.emobench.question import ChoiceQuestion  # Scoring needs no Jinja.

        return replace(prompt, questions=[ChoiceQuestion(labels=prompt.choices)])

    def metric_options(self) -> dict[str, Any]:
        return {"part": self.settings.part}

    def data_signature(self) -> dict[str, Any]:
        settings = self.settings
        in_file_order = [
            [sample.id, prompt_fields(sample.prompt), sample.references]
            for item in self.items
            for sample in samples_of(item, settings.language, 1)
        ]
        return {
            # A refusal to compare quotes this field, so it says what differs.
            "corpus_hash": f"{settings.part}-{settings.language}-{fingerprint(in_file_order)}",
            "split": "test",
            "mutators": None,
            "part": settings.part,
            "language": settings.language,
            "orders": settings.orders,
            "items": len(self.items),
        }

    def warnings(self) -> list[str]:
        if self.split == "test":
            return []
        return [f"{self.name} has only a test split, and this is it: choose no settings on it."]

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        part = signature.get("part")
        return published.figures(part) if part in corpus.PARTS else None

    @classmethod
    def baseline(
        cls, signature: Mapping[str, Any], records: Sequence[Record]
    ) -> tuple[str, list[Record]] | None:
        return ChoiceAccuracy(part=signature.get("part")).constant(records)

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        return size_caveats(signature.get("items"), corpus.PUBLISHED_ITEMS)
