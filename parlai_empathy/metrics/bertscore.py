"""BERTScore (Zhang et al. 2020): how near a reply's token vectors lie to its reference's."""

import functools
import pkgutil
from collections.abc import Iterable, Sequence
from typing import Any

from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.options import SWITCH
from parlai_empathy.core.samples import Record
from parlai_empathy.core.settings import setting
from parlai_empathy.metrics.text import TEXT_BARS, TextSettings
from parlai_empathy.metrics.tokens import Form, rejoin

_BARS = (*TEXT_BARS, "bertscore")


class BertScoreSettings(TextSettings):
    bertscore: str = setting(
        "FacebookAI/roberta-large", "BERTScore's encoder.", metavar="NAME_OR_FOLDER"
    )
    no_cuda: bool = setting(False, "Keep off the GPU.", **SWITCH)


class BertScore(Metric):
    takes_batches = True
    name = "bertscore"
    Settings = BertScoreSettings
    settings: BertScoreSettings
    columns = (
        minor_column("bertscore_p", "BERTScore precision", barred_by=_BARS, direction=1),
        minor_column("bertscore_r", "BERTScore recall", barred_by=_BARS, direction=1),
        Column("bertscore_f", "BERTScore", barred_by=_BARS, direction=1),
    )

    @functools.cached_property
    def _encoder(self) -> Any:
        # By name: it brings torch, which reading a saved run must not.
        encoder_type = pkgutil.resolve_name("parlai_empathy.models.encoders.bertscore:BertScorer")
        return encoder_type(self.settings.bertscore, no_cuda=self.settings.no_cuda)

    @property
    def _text(self) -> str:
        """What the encoder is given. A cased one would mark replies down for their form alone."""
        if self.settings.rules.splitter:
            return "tokens"
        return "raw" if self.settings.reply_form == Form.RAW else "lower"

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        """Load the encoder, so that a wrong name fails before any model answers."""
        self.signature()

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        respell = {"tokens": str.lower, "lower": _plain, "raw": str}[self._text]
        pairs = [self.settings.prepared(record) for record in records]
        replies = [respell(reply) for reply, _ in pairs]
        references = [list(map(respell, texts)) for _, texts in pairs]
        keys = [column.key for column in self.columns]
        scores = self._encoder.score(replies, references)
        return [
            {} if record.answer.text is None else dict(zip(keys, of_reply, strict=True))
            for record, of_reply in zip(records, scores, strict=True)
        ]

    @property
    def signature_field(self) -> str:
        return "bertscore"

    def signature(self) -> dict[str, Any]:
        return {self.signature_field: f"{self._encoder.settings}|text:{self._text}"}


def _plain(text: str) -> str:
    text = " ".join(rejoin(text).lower().split())
    for mark in ".,!?;:":
        text = text.replace(f" {mark}", mark)
    return text
