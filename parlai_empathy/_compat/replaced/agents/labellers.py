"""The labellers of `models.classification`, given ParlAI's `opt` in place of their settings."""

from collections.abc import Mapping
from typing import Any

from parlai_empathy.models.classification import labellers
from parlai_empathy.models.classification.labeller_files import CLASSIFIER, load_classifier, unpack
from parlai_empathy.models.classification.labellers import FOLDS, LABEL_SETS, PrependSettings
from parlai_empathy.models.classification.prepend import Labeller, Prepender

__all__ = ["CLASSIFIER", "FOLDS", "LABEL_SETS", "load_classifier", "unpack"]


def add_prepend_flags(group: Any) -> None:
    for name, (_, arguments) in PrependSettings._flags().items():
        if name != "empathy_data":  # The caller's parser may have it already.
            default = getattr(PrependSettings, name)
            group.add_argument("--" + name.replace("_", "-"), default=default, **arguments)


def make_prepender(opt: Mapping[str, Any], carried: Labeller | None = None) -> Prepender | None:
    return labellers.make_prepender(PrependSettings.of(opt), carried)


class TrainingLabels(labellers.TrainingLabels):
    def __init__(self, prepender: Prepender, opt: Mapping[str, Any], is_default: bool) -> None:
        super().__init__(prepender, PrependSettings.of(opt), is_default)
