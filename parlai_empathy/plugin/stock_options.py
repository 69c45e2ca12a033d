"""Options of ParlAI's that are set aside before a run, since they would stop or spoil it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai.core.opt import Opt
from parlai.utils import logging

from parlai_empathy.core.settings import flag_of

#: What each of these speed options is when it is off.
_BATCHING_OFF = {"dynamic_batching": None, "eval_dynamic_batching": None, "num_workers": 0}


def drop_batching_options(opt: Any, agent_name: str) -> None:
    """Our agents sort their batches themselves, and cannot be handed ready-made ones."""
    for key, off in _BATCHING_OFF.items():
        if opt.get(key) not in (None, 0, "off"):
            logging.warning(f"{flag_of(key)} is not used: {agent_name} sorts its batches itself.")
            _override(opt, key, off)


def renew_candidate_vectors(opt: Any) -> None:
    """Have a ParlAI ranker encode its fixed candidates afresh.

    It finds MODEL.POOL.vecs and MODEL.POOL.encs by name alone, so after either the model or the
    pool has changed it would rank by the old ones. `replace` writes over those two files only.
    """
    options = _options_in_force(opt)
    is_fixed = "fixed" in (options.get("candidates"), options.get("eval_candidates"))
    if is_fixed and options.get("fixed_candidate_vecs", "reuse") == "reuse":
        logging.warning(
            "Using --fixed-candidate-vecs replace: saved vectors may be another model's or pool's."
        )
        _override(opt, "fixed_candidate_vecs", "replace")


def _options_in_force(opt: Mapping[str, Any]) -> dict[str, Any]:
    saved_path = Path(f"{opt.get('model_file')}.opt")
    saved = Opt.load(str(saved_path)) if saved_path.is_file() else {}
    return {**opt, **saved, **(opt.get("override") or {})}


def _override(opt: Any, key: str, value: Any) -> None:
    """As if given on the command line, so that it beats a model's saved options."""
    opt[key] = value
    opt["override"] = {**(opt.get("override") or {}), key: value}
