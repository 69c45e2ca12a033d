"""Load a model from the Hugging Face hub or a folder, failing with one clear line."""

from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError, first_line


class ModelUnavailable(EmpathyError):
    """The name is wrong, or the model cannot be fetched."""


def load_pretrained(loader: Any, name: str, flag: str, **options: Any) -> Any:
    """Call `loader.from_pretrained`. A copy on disk is used without asking the hub."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        try:
            return loader.from_pretrained(name, local_files_only=True, **options)
        except Exception:
            if Path(name).exists():
                raise
            return loader.from_pretrained(name, **options)
    # transformers, the hub client and its HTTP library share no base exception.
    except Exception as error:
        raise ModelUnavailable(
            f"{flag} {name}: not a model folder, nor a model that could be fetched from "
            f"huggingface.co ({first_line(error)})"
        ) from error
