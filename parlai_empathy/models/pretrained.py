"""Load a model from the Hugging Face hub or a folder, failing with one clear line."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from parlai_empathy import progress
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.tokenizer_json import portable, read_tokenizer


class ModelUnavailable(EmpathyError):
    """The name is wrong, or the model cannot be fetched."""


def quieten() -> None:
    """Turn off transformers' own notices and progress bars."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


def load_pretrained(loader: Any, name: str, flag: str, **options: Any) -> Any:
    """Call `loader.from_pretrained`. A copy on disk is used without asking the hub."""
    quieten()
    try:
        try:
            with progress.step(f"Loading {name}"):
                return _whole(loader.from_pretrained(name, local_files_only=True, **options))
        except Exception:
            if Path(name).exists():
                raise
            with progress.step(f"Downloading {name}"):
                return _whole(loader.from_pretrained(name, **options))
    # transformers, the hub client and its HTTP library share no base exception.
    except Exception as error:
        raise ModelUnavailable(
            f"{flag} {name}: not a model folder, nor a model that could be fetched from "
            f"huggingface.co ({first_line(error)})"
        ) from error


def _whole(loaded: Any) -> Any:
    """Given a config alone, transformers makes a tokenizer that knows next to no tokens."""
    if hasattr(loaded, "all_special_ids") and len(loaded) <= len(loaded.all_special_ids) + 1:
        raise FileNotFoundError("it has no tokenizer.json")
    return loaded


def load_tokenizer(name: str, flag: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    tokenizer = load_pretrained(AutoTokenizer, name, flag, **options)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise ModelUnavailable(f"{flag} {name}: has no tokenizer.json")
    return tokenizer


def revision_of(name: str, config_file: str = "config.json") -> str | None:
    """The hub's commit for a model that has been loaded. A folder has none."""
    from huggingface_hub import try_to_load_from_cache

    config = None if Path(name).exists() else try_to_load_from_cache(name, config_file)
    return Path(config).parent.name if isinstance(config, str) else None


def model_file(name: str, file: str) -> Path | None:
    """One file of a model, or None if it has no such file. A copy on disk is used without asking
    the hub. Raises ConnectionError where only the hub could tell, and it does not."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import EntryNotFoundError, LocalEntryNotFoundError

    if Path(name).exists():
        return Path(name, file) if Path(name, file).is_file() else None
    try:
        cached = try_to_load_from_cache(name, file)
        if cached is not None:  # Either a path, or the cache's note that there is no such file.
            return Path(cached) if isinstance(cached, str) else None
        # From the commit that the cached weights came from, however the model has changed since.
        return Path(hf_hub_download(name, file, revision=revision_of(name)))
    except Exception as error:
        if isinstance(error, EntryNotFoundError) and not isinstance(error, LocalEntryNotFoundError):
            return None
        raise ConnectionError(first_line(error)) from error


def origin_of(name: str) -> dict[str, Any]:
    return {"encoder": name, "revision": revision_of(name)}


def describe(transformer: Any, tokenizer: Tokenizer, origin: dict[str, Any]) -> dict[str, Any]:
    """What `rebuild` needs, in JSON's types."""
    config = json.loads(transformer.config.to_json_string(use_diff=False))
    config.pop("_name_or_path", None)
    return {"config": config, "tokenizer": portable(tokenizer.to_str()), "origin": origin}


def with_logit_scale_kept(saved: dict[str, Any], config_type: Any) -> dict[str, Any]:
    """Restate a T5's config for transformers 4, which scales the logits of any tied T5.

    transformers 5 calls every T5 tied, and has a setting of its own for the scale.
    """
    is_unscaled = saved.get("scale_decoder_outputs") is False
    if is_unscaled and not hasattr(config_type(), "scale_decoder_outputs"):
        return saved | {"tie_word_embeddings": False}
    return saved


def with_rotations_kept(saved: dict[str, Any]) -> dict[str, Any]:
    """Add transformers 4's names for the settings of rotary positions to a config.

    It passes over `rope_parameters`, and would run the model with its own defaults.
    """
    parameters = dict(saved.get("rope_parameters") or {})
    if "rope_theta" not in parameters:
        return saved
    apart = ("rope_theta", "partial_rotary_factor")
    former = {key: parameters.pop(key) for key in apart if key in parameters}
    if (kind := parameters.pop("rope_type", "default")) != "default":
        former["rope_scaling"] = parameters | {"type": kind}
    return saved | former


def rebuild(loader: Any, description: dict[str, Any]) -> tuple[Any, Tokenizer]:
    """A model of the described shape, with weights yet to be loaded, and its tokenizer."""
    import transformers

    config_type = transformers.CONFIG_MAPPING[description["config"]["model_type"]]
    saved = with_logit_scale_kept(description["config"], config_type)
    if transformers.__version__.startswith("4."):
        saved = with_rotations_kept(saved)
    config = config_type.from_dict(dict(saved))
    # transformers derives some settings from others, and not always the same way twice.
    for key, value in saved.items():
        if isinstance(value, bool) and vars(config).get(key, value) != value:
            setattr(config, key, value)
    tokenizer = read_tokenizer(description["tokenizer"], description["origin"]["encoder"])
    return loader.from_config(config).float(), tokenizer
