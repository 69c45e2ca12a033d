"""The named ways of turning a reply and its references into statistics."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.replies import STANDARD_SETTINGS, ReplyStats, reply_stats, token_stats
from parlai_empathy.metrics.tokens import Form, moel_tokens, paper_tokens, rejoin

_COMMON = "corpus-smooth:none|sent-smooth:exp|rouge-stem:no|rouge-tok:same"


@dataclass(frozen=True)
class Protocol:
    name: str
    #: As it stands in signatures. Change it with anything that can change a figure.
    settings: str
    #: None leaves tokens to sacrebleu and rouge-score.
    splitter: Callable[[str], list[str]] | None = None
    #: The form that is this protocol's own, so that whitespace marks its tokens.
    native: Form | None = None

    def prepare(self, text: str, form: Form | None) -> str:
        """`form` is what was noticed of the text's set; with None no word is mended."""
        if self.native and form in (None, self.native):
            return text.lower()
        text = rejoin(text) if form and form.is_tokenised else text
        return " ".join(self.splitter(text)) if self.splitter else text

    def stats(self, reply: str, references: Sequence[str]) -> ReplyStats:
        """Of texts that `prepare` gave."""
        if self.splitter is None:
            return reply_stats(reply, references)
        return token_stats(reply.split(), [text.split() for text in references])


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol("standard", STANDARD_SETTINGS),
        Protocol("paper", f"case:lower|tok:ed-paper|{_COMMON}", paper_tokens),
        Protocol("moel", f"case:lower|tok:moel|{_COMMON}", moel_tokens, Form.EXPANDED),
    )
}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise EmpathyError(f"unknown protocol {name!r}; choose from {', '.join(PROTOCOLS)}")
    return PROTOCOLS[name]
