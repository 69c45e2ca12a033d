"""The emotion of an EmpatheticDialogues situation, or of each of the speaker's turns."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.core.display import Grid
from parlai_empathy.core.settings import setting
from parlai_empathy.core.task import TaskSettings
from parlai_empathy.corpora import labelled
from parlai_empathy.tasks.labels import LabelSetTask
from parlai_empathy.tasks.published import published_table

_SITUATIONS = published_table(
    ["Accuracy (%)"],
    [("fastText", 43.0), ("DeepMoji", 48.0), ("RoBERTa-base", 54.5), ("SEAN-GNN", 61.2)],
    "The first two are from Rashkin et al. 2019, who give whole percentages; the rest are later.",
)
_SITUATIONS_CUT = published_table(
    ["Accuracy (%)"],
    [("fastText", 41.0), ("DeepMoji", 45.0)],
    "Rashkin et al. 2019 on ED-CUT, in whole percentages.",
)


class SituationSettings(TaskSettings):
    text_source: str = setting(
        "situations",
        "Label each situation, or each of the speaker's utterances in its context.",
        choices=("situations", "utterances"),
    )
    ed_cut: bool = setting(False, "ED-CUT: leave out the texts that contain their label's word.")


class Situations(LabelSetTask):
    name = "empathy_situations"
    Settings = SituationSettings
    settings: SituationSettings

    def label_set_name(self) -> str:
        return self.settings.text_source

    def examples(self) -> list[labelled.LabelledText]:
        utterances, cut = self.label_set_name() == "utterances", self.settings.ed_cut
        return labelled.situations(
            self.split, self.settings.location, utterances=utterances, cut=cut
        )

    def data_signature(self) -> dict[str, Any]:
        return {**super().data_signature(), "ed_cut": self.settings.ed_cut}

    @classmethod
    def published(cls, signature: Mapping[str, Any]) -> Grid | None:
        if signature.get("corpus") != "situations":
            return None
        return _SITUATIONS_CUT if signature.get("ed_cut") else _SITUATIONS
