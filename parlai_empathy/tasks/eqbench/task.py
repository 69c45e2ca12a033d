"""`empathy_eqbench`: the 171 dialogues of EQ-Bench v2, in the benchmark's own prompts."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy.core.display import Grid
from parlai_empathy.core.options import SWITCH
from parlai_empathy.core.samples import Prompt, Record, Sample
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import Task, TaskSettings
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.tasks.eqbench import corpus, published
from parlai_empathy.tasks.eqbench.metric import (
    CONSTANT,
    RatingScore,
    constant_records,
    failure_note,
)
from parlai_empathy.tasks.eqbench.parser import written
from parlai_empathy.tasks.published import size_caveats

#: Room for two passes of ratings and the critique between them.
_TOKENS_TO_REVISE = 1000


class EQBenchSettings(TaskSettings):
    revise: bool = setting(
        False, "Ask for a critique and revised ratings too, as before version 2.1.", **SWITCH
    )


class EQBench(Task):
    """A sample's turn is its item's number. Items that open alike are one cluster."""

    name = "empathy_eqbench"
    Settings = EQBenchSettings
    metrics = (RatingScore,)
    #: So the overlap of an answer's words with the label's is not reported.
    parses_answers = True
    scoring = "parlai_empathy.tasks.eqbench.scoring:RatingScheme"
    tables = "parlai_empathy.tasks.eqbench.tables:OpeningTables"
    #: The benchmark's leaderboard ranks runs with and without the revision together.
    free_fields = ("revise",)

    @functools.cached_property
    def items(self) -> list[corpus.Item]:
        if self.split == "train":
            raise EmpathyError(
                f"-t {self.name}: is only a test, with no train split; give -dt test"
            )
        return corpus.load(self.settings.location)

    def samples(self) -> Iterator[Sample]:
        clusters: dict[str, str] = {}
        for item in self.items:
            cluster = clusters.setdefault(item.opening, f"opening{len(clusters) + 1:02}")
            text = item.revising_prompt if self.settings.revise else item.plain_prompt
            yield Sample(Prompt.of(text), (written(item.ratings),), cluster, item.number)

    def pose(self, prompt: Prompt) -> Prompt:
        from parlai_empathy.models.llm.questions import VerbatimQuestion  # Scoring needs no Jinja.

        return replace(prompt, questions=[VerbatimQuestion(template="eqbench")])

    def data_signature(self) -> dict[str, Any]:
        content = [[item.number, item.revising_prompt, item.ratings] for item in self.items]
        return {
            "corpus_hash": fingerprint(content),
            "split": "test",
            "mutators": None,
            "language": "en",
            "revise": self.settings.revise,
        }

    def warnings(self) -> list[str]:
        if self.split == "test":
            return []
        return [f"{self.name} has only a test split, and this is it: choose no settings on it."]

    def model_warnings(self, name: str, options: Mapping[str, Any]) -> list[str]:
        warnings = []
        if options.get("llm_likelihood"):
            warnings.append(f"--llm-likelihood is ignored: {self.name} has the ratings written.")
        # A bot that is tested as it is deployed has room for a full answer.
        is_deployed = options.get("system_prompt") or options.get("llm_chat")
        tokens = None if is_deployed else options.get("label_truncate")
        if self.settings.revise and tokens and tokens < _TOKENS_TO_REVISE:
            warnings.append(
                f"--revise needs long answers: give --label-truncate {_TOKENS_TO_REVISE}."
            )
        return warnings

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        return published.FIGURES

    @classmethod
    def baseline(
        cls, signature: Mapping[str, Any], records: Sequence[Record]
    ) -> tuple[str, list[Record]]:
        return f"always {CONSTANT}", constant_records(records)

    @classmethod
    def describe(cls, signature: Mapping[str, Any], records: Sequence[Record]) -> str:
        asked = "it was asked to revise its ratings." if signature.get("revise") else ""
        return failure_note(records) or asked

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        return size_caveats(signature.get("split_examples"), corpus.PUBLISHED_ITEMS)
