"""METEOR (Banerjee and Lavie 2005), by nltk: words match as they are, by stem or as synonyms."""

import functools
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core.metric import Column, Metric
from parlai_empathy.core.samples import Record
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.languages import could_be_english
from parlai_empathy.metrics.text import TEXT_BARS, TextSettings

#: nltk's defaults. They are given by name, so that the signature stays true of any nltk.
_WEIGHTS = {"alpha": 0.9, "beta": 3.0, "gamma": 0.5}


class WordNetMissing(EmpathyError):
    """Without synonyms the figure would be another metric's, so there is none."""


class Meteor(Metric):
    name = "meteor"
    takes_batches = True
    Settings = TextSettings
    settings: TextSettings
    columns = (Column("meteor", "METEOR", barred_by=TEXT_BARS, direction=1),)

    def prepare(self, references: Iterable[Sequence[str]]) -> None:
        """Find WordNet, so that its lack shows before any model answers."""
        if (language := self.settings.rules.language) not in (None, "en"):
            raise EmpathyError(
                f"--add-metrics meteor: its stems and synonyms are English; for {language}, "
                "leave it out"
            )
        _wordnet()

    def score(self, records: Sequence[Record]) -> list[dict[str, float]]:
        return [
            {} if record.answer.text is None else {"meteor": 100 * _scorer()(*self.tokens(record))}
            for record in records
        ]

    def tokens(self, record: Record) -> tuple[list[Sequence[str]], Sequence[str]]:
        """Give the tokens of each reference and of the reply: those that BLEU counts."""
        reply, references = self.settings.prepared(record)
        tokens = self.settings.rules.tokens
        return list(map(tokens, references)), tokens(reply)

    def notes(self, records: Sequence[Record]) -> list[str]:
        notes = super().notes(records)
        references = (record.references[0] for record in records)
        if not self.settings.language and not could_be_english(references):
            notes.append("The text is not English, and METEOR's stems and synonyms are.")
        return notes

    def signature(self) -> dict[str, Any]:
        weights = "|".join(f"{name}:{weight:g}" for name, weight in _WEIGHTS.items())
        matching = f"stem:porter|wordnet:{_wordnet().get_version()}|tok:bleu"
        return {self.signature_field: f"nltk|{weights}|{matching}"}


@functools.cache
def _wordnet() -> Any:
    with progress.step("Loading WordNet"):
        from nltk.corpus import wordnet  # Slow to import.

        try:
            wordnet.ensure_loaded()
        except LookupError as error:
            raise WordNetMissing(
                "METEOR needs WordNet: run python -m nltk.downloader wordnet, or set NLTK_DATA "
                "to a folder that has corpora/wordnet.zip"
            ) from error
    return wordnet


@functools.cache
def _scorer() -> Callable[..., float]:
    """nltk's function, remembering each word's stem and synsets, which are most of its work."""
    from nltk.stem.porter import PorterStemmer
    from nltk.translate.meteor_score import meteor_score

    stemmer = SimpleNamespace(stem=functools.cache(PorterStemmer().stem))
    wordnet = SimpleNamespace(synsets=functools.cache(_wordnet().synsets))
    return functools.partial(meteor_score, stemmer=stemmer, wordnet=wordnet, **_WEIGHTS)
