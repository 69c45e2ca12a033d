"""The settings of any model that learns."""

from typing import Any

from parlai_empathy.core.options import positive_int
from parlai_empathy.core.settings import setting
from parlai_empathy.models.context import ContextSettings
from parlai_empathy.models.hardware import PRECISION_CHOICES
from parlai_empathy.models.training import OPTIMISERS


def learning_rate_setting(default: float) -> Any:
    """Declare `learningrate`, for which each model has its own default."""
    return setting(default, "Peak learning rate.", "-lr", "--learningrate")


class TrainableSettings(ContextSettings):
    learningrate: float = learning_rate_setting(1e-4)
    warmup_updates: int = setting(20, "Steps over which the rate rises; it then falls to 0.")
    weight_decay: float = setting(
        0.01, "AdamW's decoupled weight decay.", "-wdecay", "--weight-decay"
    )
    gradient_clip: float = setting(
        1.0, "The largest gradient norm; 0 for no limit.", "-clip", "--gradient-clip"
    )
    dropout: float = setting(0.0, "Dropout rate. It is slow on a CPU; the paper has none.")
    optimizer: str = setting(
        "adamw", "The paper's is adamax.", "-opt", "--optimizer", choices=tuple(OPTIMISERS)
    )
    training_precision: str = setting(
        "auto",
        "Of the forward pass. auto is bfloat16 where the hardware is faster in it, and float32 "
        "elsewhere. Weights and evaluation are always float32.",
        choices=PRECISION_CHOICES,
    )
    chunk_size: int | None = setting(
        None,
        "Hold this many texts in memory at once, however large -bs is. It gives the same "
        "gradient, for a second forward pass.",
        type=positive_int,
    )
    no_cuda: bool = setting(False, "Stay on the CPU.", action="store_true")

    #: The model that training starts from.
    init_model: str | None = None
    seed: int = 0
    #: True all through `train_model`, its validations included.
    empathy_training: bool = False
    #: `model_file` may name a file that is yet to be written.
    may_be_new: bool = False
    #: The flags in MODEL.opt are in these settings already: ParlAI reads that file itself.
    has_saved_flags: bool = False
