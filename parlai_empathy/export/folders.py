"""Write a model's folder whole or not at all, with a tokenizer that any transformers reads."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from tokenizers import Tokenizer

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.files import scratch_beside, write_json, write_text
from parlai_empathy.models.pretrained import with_rotations_kept
from parlai_empathy.models.tokenizer_json import portable


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes `target` only if the block succeeds."""
    resolved = Path(os.path.realpath(target))
    scratch = scratch_beside(resolved)
    try:
        if resolved.exists() and (not resolved.is_dir() or any(resolved.iterdir())):
            raise EmpathyError(f"{target}: exists already; give --out a new or empty folder")
        scratch.mkdir(parents=True)
        yield scratch
        # safetensors makes files that only their owner can read.
        for weights in scratch.rglob("*.safetensors"):
            weights.chmod(scratch.stat().st_mode & 0o666)
        scratch.replace(resolved)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise EmpathyError(f"{target}: cannot write: {cause}") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_transformer(folder: Path, transformer: Any, **settings: Any) -> None:
    """Write the weights, and a config with these `settings` that transformers 4 reads too."""
    transformer.save_pretrained(folder)
    config = json.loads((folder / "config.json").read_bytes())
    write_json(folder / "config.json", with_rotations_kept(config) | settings)


def write_tokenizer(
    folder: Path, tokenizer: Tokenizer, config: Any, settings: Mapping[str, Any]
) -> None:
    """Write the tokenizer of a model with this `config`. `settings` are transformers' own."""
    named = {"pad_token": _pad_token(tokenizer, config), **settings}
    # transformers 5 would write a name for this class that transformers 4 does not know.
    content = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
    }
    write_json(folder / "tokenizer_config.json", content | named)
    write_text(folder / "tokenizer.json", portable(tokenizer.to_str()))


def _pad_token(tokenizer: Tokenizer, config: Any) -> str:
    """Name a token that is special already: to make a word's special would split texts anew."""
    added = tokenizer.get_added_tokens_decoder()
    special = {number: token.content for number, token in sorted(added.items()) if token.special}
    pad_id: Any = getattr(config, "pad_token_id", None)
    return str(special.get(pad_id) or next(iter(special.values()), tokenizer.id_to_token(0)))
