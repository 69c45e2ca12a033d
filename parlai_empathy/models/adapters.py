"""Adapters in PEFT's format: LoRA layers to train, and a saved adapter to load."""

import warnings
from collections.abc import Collection, Mapping
from typing import Any

from torch import Tensor

from parlai_empathy.errors import EmpathyError, first_line


def import_peft(purpose: str) -> Any:
    """Import peft, or say in one line what `purpose` needs."""
    import transformers

    try:
        import peft
    # With too old a transformers, the import fails in more ways than one.
    except Exception as error:
        raise EmpathyError(
            f"{purpose} needs peft, which does not load with transformers "
            f"{transformers.__version__} here ({first_line(error)}); "
            "run pip install --upgrade peft transformers"
        ) from error
    return peft


def add_lora(transformer: Any, rank: int) -> None:
    """Freeze the model, and give each linear layer but the output one a low-rank update."""
    peft = import_peft("--lora")
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules="all-linear",
        task_type="SEQ_2_SEQ_LM" if transformer.config.is_encoder_decoder else "CAUSAL_LM",
    )
    with warnings.catch_warnings():
        # GPT-2 keeps its weights transposed, which peft allows for and then warns of.
        warnings.filterwarnings("ignore", "fan_in_fan_out")
        peft.inject_adapter_in_model(config, transformer)


def named_as_wrapped(saved: Mapping[str, Tensor], names: Collection[str]) -> dict[str, Tensor]:
    """Give weights that were saved without LoRA the `names` that they have beneath it."""
    renamed = {}
    for name, tensor in saved.items():
        layer, _, parameter = name.rpartition(".")
        wrapped = f"{layer}.base_layer.{parameter}"
        renamed[wrapped if wrapped in names else name] = tensor
    return renamed
