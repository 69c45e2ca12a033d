"""EmpatheticDialogues (Rashkin et al. 2019), and the bundled sample in its form."""

from collections.abc import Mapping
from typing import Any, Self

from parlai_empathy.core.display import SAMPLE_NOTE, Grid
from parlai_empathy.core.settings import setting
from parlai_empathy.tasks.candidate_lists import CandidateSettings
from parlai_empathy.tasks.published import published_table
from parlai_empathy.tasks.replies import CorpusTask

_ED_PAPER = published_table(
    ["P@1,100 (%)", "AVG BLEU", "Perplexity"],
    [
        ("Transformer retriever, pretrained, ED pool", 43.25, 5.51, None),
        ("Transformer retriever, fine-tuned", 56.90, 5.88, None),
        ("BERT retriever, pretrained, ED pool", 49.94, 5.97, None),
        ("BERT retriever, fine-tuned", 65.92, 6.21, None),
        ("Generator, pretrained", None, 5.01, 27.96),
        ("Generator, fine-tuned", None, 6.27, 21.24),
    ],
    "Rashkin et al. 2019. Every model was first trained on 1.7 billion Reddit replies. BLEU and "
    "perplexity count the tokens of the paper's dictionary, and P@1,100 uses its candidates, so "
    "these are a guide and no ranking against the runs above.",
)
_MIME = published_table(
    ["BLEU-4", "Perplexity", "Emotion accuracy (%)"],
    # One model is behind the three, and only BLEU depends on how it decodes.
    [
        (f"MIME, {decoding}", bleu, 37.5363, 34.88)
        for decoding, bleu in (("greedy", 2.76), ("beam", 3.13), ("top-k", 1.76))
    ],
    "Majumder et al. 2020, from the header of their result file; on 5,255 examples. Their "
    "perplexity is of their own tokens, and weighs each reply alike.",
)


class DialogueSettings(CandidateSettings):
    train_experiencer_only: bool = setting(
        False, "Train on the listener's turns only. Valid and test never have the speaker's."
    )


class EmpatheticDialogues(CorpusTask):
    name = "empathetic_dialogues"
    corpus = "ed"
    Settings = DialogueSettings
    speaker_skips_opening = True

    @classmethod
    def for_scoring(cls, split: str, settings: Mapping[str, Any]) -> Self:
        """A file of replies has the listener's alone, on any split."""
        return cls(split, **{"train_experiencer_only": True, **settings})

    def both_sides(self) -> bool:
        return self.split == "train" and not self.settings.train_experiencer_only

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        if "protocol" not in signature:
            return None
        return _MIME if signature["protocol"] == "moel" else _ED_PAPER


class SampleDialogues(EmpatheticDialogues):
    """A few model-written conversations, for trying things with no download."""

    name = "empathy_sample"
    corpus = "sample"
    is_sample = True

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        return None

    @classmethod
    def caveats(cls, signature: Mapping[str, Any]) -> list[str]:
        return [f"This is {SAMPLE_NOTE}.", *super().caveats(signature)]
