"""How much of a conversation a model reads, and how long a reply may be."""

from parlai_empathy.core.model import ModelSettings
from parlai_empathy.core.options import positive_int
from parlai_empathy.core.settings import setting

#: The detail of a prompt that lists the model's own replies so far, so that it need not repeat
#: itself. Benchmark turns have none: each is answered alone.
SAID = "said"


class ContextSettings(ModelSettings):
    history_size: int = setting(
        4,
        "How many of the last utterances the model sees.",
        "-histsz",
        "--history-size",
        type=positive_int,
    )
    text_truncate: int = setting(100, "Tokens of context, counted from its end.", type=positive_int)
    label_truncate: int = setting(100, "Tokens of a reply.", type=positive_int)
