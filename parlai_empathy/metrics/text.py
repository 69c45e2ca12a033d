"""What BLEU, ROUGE, Dist and length share: one protocol, and one count of each reply's n-grams."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from parlai_empathy.core.intervals import Figure, Resampler
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.samples import Record, any_reply
from parlai_empathy.core.settings import Settings, setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.protocols import Protocol, protocol_named
from parlai_empathy.metrics.replies import ReplyStats
from parlai_empathy.metrics.tokens import Form

#: For `Column.barred_by`, in any figure that reads a reply's words.
TEXT_BARS = ("gold_on_offer", "language")


class TextSettings(Settings):
    """The fields without a flag are chosen when a file is scored, and read from its signature."""

    language: str | None = setting(
        None,
        "The text's language, such as zh or de. It picks sacrebleu's tokeniser.",
        metavar="CODE",
    )
    protocol: str = "standard"
    retokenize: bool = False
    reply_form: str = Form.RAW.value
    reference_form: str = Form.RAW.value

    @functools.cached_property
    def rules(self) -> Protocol:
        return protocol_named(self.protocol, self.language)

    def form(self, side: str) -> Form | None:
        """`reply_form` or `reference_form`, where the text is to be retokenised."""
        if not self.retokenize:
            return None
        try:
            return Form(getattr(self, side))
        except ValueError as error:
            raise EmpathyError(f"unknown {side} in a run; upgrade parlai_empathy") from error

    def prepared(self, record: Record) -> tuple[str, list[str]]:
        """The reply and its references, as the protocol scores them."""
        rules = self.rules
        # `standard` scores against the references as they stand, as an evaluation does.
        reference_form = self.form("reference_form") if rules.splitter else None
        references = [rules.prepare(text, reference_form) for text in record.references]
        return rules.prepare(record.reply, self.form("reply_form")), references

    def stats(self, records: Sequence[Record]) -> list[ReplyStats]:
        def count(record: Record) -> ReplyStats:
            return self.rules.stats(*self.prepared(record))

        return [record.memo(self, functools.partial(count, record)) for record in records]


class TextMetric(Metric):
    """A subclass gives `from_stats`. Nothing is logged for a record but its text."""

    Settings = TextSettings
    settings: TextSettings

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        """Find the tokeniser, so that a missing one fails before any model answers."""
        self.signature()

    def figures(self, records: Sequence[Record], resampler: Resampler) -> dict[str, Figure]:
        if not any_reply(records):
            return {}
        return self.from_stats(self.settings.stats(records), resampler)

    def from_stats(self, stats: Sequence[ReplyStats], resampler: Resampler) -> dict[str, Figure]:
        raise NotImplementedError

    def signature(self) -> dict[str, Any]:
        rules = self.settings.rules
        language = {"language": rules.language} if rules.language else {}
        return {"protocol": rules.name, **language, "metrics": rules.settings}
