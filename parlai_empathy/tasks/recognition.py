"""Label tasks on other corpora: topics, emotions, their causes, and dialogue acts."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.core.display import Grid
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import TaskSettings
from parlai_empathy.corpora.labelled import ERC_CORPORA
from parlai_empathy.tasks.labels import LabelSetTask
from parlai_empathy.tasks.published import CHATGPT_PAPER, published_table

_LABEL_NOTE = (
    f"{CHATGPT_PAPER} On whole test sets, with other prompts and contexts than ours, so these are "
    "a guide and no ranking against the runs above."
)


def _recognition(column: str, supervised: float, *by_shots: float) -> Grid:
    rows = [(f"ChatGPT, {n}-shot", figure) for n, figure in zip((0, 1, 3), by_shots, strict=True)]
    return published_table([column], [("Best supervised", supervised), *rows], _LABEL_NOTE)


#: By the `corpus` of a run's signature.
_PUBLISHED = {
    "iemocap": _recognition("Weighted F1", 69.74, 44.97, 47.46, 48.58),
    "meld": _recognition("Weighted F1", 67.25, 57.30, 58.63, 58.35),
    "emorynlp": _recognition("Weighted F1", 40.94, 37.47, 35.60, 35.92),
    "dailydialog": _recognition("Micro F1, without neutral", 60.34, 40.66, 42.00, 42.39),
    "cause": published_table(
        ["Macro F1", "F1 of no", "F1 of yes"],
        [
            ("Best supervised", 80.24, 90.48, 70.00),
            ("RoBERTa-base", 76.51, None, None),
            ("ChatGPT, 0-shot", 68.29, None, None),
            ("ChatGPT, 1-shot", 67.47, None, None),
        ],
        _LABEL_NOTE,
    ),
    "acts": published_table(
        ["Accuracy (%)", "Weighted F1"],
        [
            ("Best supervised", 84.0, 79.0),
            ("ChatGPT, 1-shot", 67.0, 65.0),
            ("ChatGPT, 1-shot with definitions", 71.0, 70.0),
            ("ChatGPT, 3-shot", 73.0, 71.0),
        ],
        f"{_LABEL_NOTE} They are whole percentages.",
    ),
}


class _RecognitionTask(LabelSetTask):
    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        return _PUBLISHED.get(str(signature.get("corpus")))


class Topics(_RecognitionTask):
    name = "empathy_topics"

    def label_set_name(self) -> str:
        return "topics"


class RecognitionSettings(TaskSettings):
    corpus: str = setting(
        ERC_CORPORA[0], "The corpus whose utterances get an emotion.", choices=ERC_CORPORA
    )


class EmotionRecognition(_RecognitionTask):
    name = "empathy_erc"
    Settings = RecognitionSettings
    settings: RecognitionSettings

    @property
    def id(self) -> str:
        return f"{self.name}:{self.label_set_name()}"

    def label_set_name(self) -> str:
        return self.settings.corpus


class EmotionCause(_RecognitionTask):
    name = "empathy_cause"

    def label_set_name(self) -> str:
        return "cause"


class DialogueActs(_RecognitionTask):
    name = "empathy_acts"

    def label_set_name(self) -> str:
        return "acts"
