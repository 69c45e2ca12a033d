"""The released `Answers`, over `AnswerSet`."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from parlai_empathy.core.results import Result
from parlai_empathy.metrics.bertscore import BertScore
from parlai_empathy.metrics.ranking import RANKING_KEYS
from parlai_empathy.metrics.replies import ReplyStats
from parlai_empathy.metrics.tokens import Form
from parlai_empathy.scoring.answers import AnswerSet, Key

BERTSCORE_KEYS = tuple(column.key for column in BertScore.columns)
HIT_KEYS = (*RANKING_KEYS, "emotion_accuracy", "strategy_accuracy")


@dataclass(frozen=True)
class Answers(AnswerSet):
    known_stats: Mapping[Key, ReplyStats] | None = None

    @property
    def is_robot(self) -> bool:
        return self.signature.get("kind") == "robot"

    def constant(self) -> "Answers | None":
        return self.baseline()

    def form(self, field: str) -> Form | None:
        return self.text_settings.form(field)

    def prepared(self) -> list[tuple[str, list[str]]]:
        return list(map(self.text_settings.prepared, self.records))

    @cached_property
    def stats(self) -> Mapping[Key, ReplyStats]:
        if self.known_stats is not None:
            return self.known_stats
        return dict(zip(self.examples, self.text_settings.stats(self.records), strict=True))

    def write_logs(self, path: Path) -> None:
        Result({}, self.signature, (), name=self.name, records=self.records).save_logs(path)
