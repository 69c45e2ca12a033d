"""The named ways of turning a reply and its references into statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.languages import composed, spaced
from parlai_empathy.metrics.replies import (
    STANDARD_SETTINGS,
    TEXT_SETTINGS,
    ReplyStats,
    checked_language,
    reply_stats,
    standard_settings,
    standard_tokens,
    token_stats,
)
from parlai_empathy.metrics.tokens import Form, moel_tokens, paper_tokens, rejoin

_COMMON = f"corpus-smooth:none|sent-smooth:exp|rouge-stem:no|rouge-tok:same|{TEXT_SETTINGS}"
#: It follows a protocol's settings where tokenised text was not mended.
NOT_RETOKENISED = "|retok:no"

#: Settings that stored runs may have and that were corrected since: the protocol, and the fault.
_CORRECTED = {
    "case:lower|tok:13a|corpus-smooth:none|sent-smooth:exp|rouge-stem:no": (
        "standard",
        "misread words with letters outside a to z",
    ),
    "case:lower|tok:ed-paper|corpus-smooth:none|sent-smooth:exp|rouge-stem:no|rouge-tok:same": (
        "paper",
        "ignored case, which the paper's code keeps",
    ),
    "case:lower|tok:moel|corpus-smooth:none|sent-smooth:exp|rouge-stem:no|rouge-tok:same": (
        "moel",
        "misread separate accents, and scripts without spaces",
    ),
}


@dataclass(frozen=True)
class Protocol:
    name: str
    #: As it stands in signatures. Change it with anything that can change a figure.
    settings: str
    #: None leaves tokens to sacrebleu and rouge-score.
    splitter: Callable[[str], list[str]] | None = None
    #: The form that is this protocol's own, so that whitespace marks its tokens.
    native: Form | None = None
    #: It picks sacrebleu's tokeniser.
    language: str | None = None

    def prepare(self, text: str, form: Form | None) -> str:
        """`form` is what was noticed of the text's set; with None no word is mended."""
        if self.splitter:
            text = spaced(composed(text))
        if self.native and form in (None, self.native):
            return text.lower()
        text = rejoin(text) if form and form.is_tokenised else text
        return " ".join(self.splitter(text)) if self.splitter else text

    def tokens(self, text: str) -> Sequence[str]:
        """Of an English text that `prepare` gave: those that BLEU counts."""
        return text.split() if self.splitter else standard_tokens(text)

    def stats(self, reply: str, references: Sequence[str]) -> ReplyStats:
        """Of texts that `prepare` gave."""
        if self.splitter is None:
            return reply_stats(reply, references, self.language)
        return token_stats(reply.split(), [text.split() for text in references])


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("standard", STANDARD_SETTINGS),
        Protocol("paper", f"case:mixed|tok:ed-paper|{_COMMON}", paper_tokens),
        Protocol("moel", f"case:lower|tok:moel|{_COMMON}", moel_tokens, Form.EXPANDED),
    )
}


def protocol_named(name: str, language: str | None = None) -> Protocol:
    if name not in PROTOCOLS:
        raise EmpathyError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    protocol, language = PROTOCOLS[name], checked_language(language)
    if protocol.splitter is None:
        return replace(protocol, settings=standard_settings(language), language=language)
    if language not in (None, "en"):
        raise EmpathyError(
            f"--protocol {name} repeats code written for English; for {language}, leave it out"
        )
    return replace(protocol, language=language)


def correction(settings: object) -> tuple[str, str] | None:
    """For a stored run's settings that were corrected since: today's, and what was wrong."""
    base, suffix, _ = str(settings).partition(NOT_RETOKENISED)
    if base not in _CORRECTED:
        return None
    name, fault = _CORRECTED[base]
    return PROTOCOLS[name].settings + suffix, fault
