"""Adapters in PEFT's format: LoRA layers to train, and a saved adapter to load."""

import json
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from torch import Tensor

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.pretrained import model_file, revision_of

ADAPTER_CONFIG = "adapter_config.json"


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


def merge_lora(transformer: Any) -> None:
    """Add each update to its layer's weights, which leaves a model that needs no peft."""
    wrapper = import_peft("--lora").tuners.lora.LoraLayer
    for name, layer in list(transformer.named_modules()):
        if isinstance(layer, wrapper):
            layer.merge()
            parent, _, child = name.rpartition(".")
            setattr(transformer.get_submodule(parent), child, layer.get_base_layer())
    del transformer.peft_config


def save_lora(transformer: Any, folder: Path, base: str, revision: str | None) -> None:
    """Write the updates alone, as an adapter of the pretrained model `base`."""
    updates = import_peft("--lora").get_peft_model_state_dict(
        transformer, save_embedding_layers=False
    )
    tensors = {f"base_model.model.{name}": t.cpu().contiguous() for name, t in updates.items()}
    save_file(tensors, folder / "adapter_model.safetensors", {"format": "pt"})
    config = transformer.peft_config["default"]
    config.base_model_name_or_path = str(Path(base).resolve()) if Path(base).exists() else base
    config.revision, config.inference_mode = revision, True
    config.save_pretrained(str(folder))


@dataclass(frozen=True)
class SavedAdapter:
    """A PEFT adapter, in a folder or on the hub."""

    name: str
    #: The model that it was trained on.
    base: str
    flag: str

    @classmethod
    def find(cls, name: str, flag: str) -> "SavedAdapter | None":
        """Give the adapter of this name; None if it is a whole model, or cannot be found."""
        if revision_of(name):  # A whole model that is on disk needs no question to the hub.
            return None
        if (path := _file_of(name, ADAPTER_CONFIG)) is None:
            return None
        try:
            base = json.loads(path.read_bytes())["base_model_name_or_path"]
        except (ValueError, KeyError, TypeError):
            base = None
        if not base or not isinstance(base, str):
            raise EmpathyError(f"{flag} {name}: {ADAPTER_CONFIG} names no base model")
        if _file_of(base, ADAPTER_CONFIG) if Path(base).exists() else base == name:
            raise EmpathyError(f"{flag} {name}: its base model is an adapter too; merge that first")
        import_peft(f"{flag} {name}: an adapter")
        return cls(name, base, flag)

    @property
    def with_tokenizer(self) -> str:
        """Name the model whose tokenizer is used: tuning often adds tokens or a chat template."""
        return self.name if _file_of(self.name, "tokenizer_config.json") else self.base

    def merged_into(self, model: Any, vocabulary_size: int) -> Any:
        """Give the base model with the adapter in its weights, where it costs no time."""
        peft, place = import_peft(self.flag), f"{self.flag} {self.name}"
        if vocabulary_size > model.get_input_embeddings().num_embeddings:
            model.resize_token_embeddings(vocabulary_size)
        try:
            with warnings.catch_warnings():
                # peft would go on with the layers that it found no weights for as they began.
                warnings.filterwarnings("error", "Found missing adapter keys")
                adapted = peft.PeftModel.from_pretrained(model, self.name)
        # peft, torch, safetensors and the hub client share no base exception.
        except Exception as error:
            raise EmpathyError(
                f"{place}: is damaged, or does not fit {self.base} ({first_line(error)})"
            ) from error
        config = adapted.active_peft_config
        try:
            return adapted.merge_and_unload(safe_merge=True).eval()
        except (AttributeError, NotImplementedError, ValueError) as error:
            raise EmpathyError(
                f"{place}: this {config.peft_type.value} adapter cannot be merged into its base "
                f"model ({first_line(error)}); serve it, and give --llm-url to empathy/llm"
            ) from error


def _file_of(name: str, file: str) -> Path | None:
    try:
        return model_file(name, file)
    except ConnectionError:
        return None
