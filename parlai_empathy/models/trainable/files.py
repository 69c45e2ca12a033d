"""A model's files: MODEL, MODEL.checkpoint with the optimiser, and ParlAI's MODEL.opt."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import write_json
from parlai_empathy.models.trainable.settings import TrainableSettings

# These belong to one machine or one command. Saved, they would beat the next user's defaults.
_UNSAVED_OPTIONS = (
    *("parlai_home", "empathy_data", "file", "pool", "pool_limit", "no_cuda"),
    *("model_file", "init_model", "init_opt", "empathy_training", "labeller", "chunk_size"),
    *("context_column", "reply_column", "language"),
    *("scenarios", "videos", "blend", "blend_weight", "hub_discount"),
    *("pool_precision", "pool_search", "pool_search_share", "training_precision"),
)


def resume_path(settings: TrainableSettings) -> Path:
    """Name the file from which a stopped run goes on."""
    return Path(f"{settings.model_file}.checkpoint")


def path_to_load(settings: TrainableSettings) -> Path | None:
    """Name the file that the weights come from; None for a pretrained model's."""
    model_file, init_model = settings.model_file, settings.init_model
    if init_model and Path(init_model) == resume_path(settings):
        return Path(init_model)
    if model_file and Path(model_file).exists():
        return Path(model_file)
    if model_file and not init_model and not settings.may_be_new:
        raise EmpathyError(f"{model_file}: no such model file")
    return Path(init_model) if init_model else None


def read_flags(model_file: Path, settings: TrainableSettings) -> dict[str, Any]:
    """Read what MODEL.opt, if there is one, has for the flags of `settings`, such as decoding."""
    path = Path(f"{model_file}.opt")
    if not path.is_file():
        return {}
    try:
        options = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise EmpathyError(f"{path}: damaged: it is not a JSON object") from error
    return {name: options[name] for name in settings.flag_values() if name in options}


def write_options(model_file: Path, model_name: str, options: Mapping[str, Any]) -> None:
    saved = {key: value for key, value in options.items() if key not in _UNSAVED_OPTIONS}
    # An existing dictionary file spares ParlAI building one that we would not use.
    write_json(Path(f"{model_file}.opt"), saved | {"model": model_name, "dict_file": os.devnull})
