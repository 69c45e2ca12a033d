"""`empathy/classifier` in ParlAI."""

import copy
from dataclasses import replace
from typing import Any

from parlai.core.teachers import create_task_agent_from_taskname

from parlai_empathy.agents.trainable import TrainableAgent
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.classification.model import TextClassifier
from parlai_empathy.models.trainable.files import path_to_load

MAX_LABELS = 200


class ClassifierAgent(TrainableAgent):
    model_type = TextClassifier
    training_defaults = {"batchsize": 32, "validation_metric": "accuracy"}

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        super().add_cmdline_args(parser, partial_opt)
        # A teacher or a script may declare the flag too, with another default.
        parser.set_defaults(text_truncate=cls.settings_type().text_truncate)
        return parser

    def model_settings(self) -> Any:
        settings = super().model_settings()
        is_new = settings.empathy_training and path_to_load(settings) is None
        return replace(settings, task_labels=self._labels_of_task()) if is_new else settings

    def _labels_of_task(self) -> list[str]:
        labels: dict[str, None] = {}
        for task in self.opt["task"].split(","):
            opt = copy.deepcopy(self.opt)
            opt.update(task=task, datatype="train:ordered", batchsize=1)
            [teacher] = create_task_agent_from_taskname(opt)
            if hasattr(teacher, "label_set"):
                labels |= dict.fromkeys(teacher.label_set.labels)
                continue
            for _ in range(teacher.num_examples()):
                labels |= dict.fromkeys(teacher.act().get("labels", ()))
                if len(labels) > MAX_LABELS:
                    raise EmpathyError(
                        f"-t {task}: over {MAX_LABELS} different labels; "
                        "a classifier needs a label task, such as empathy_situations"
                    )
        return list(labels)
