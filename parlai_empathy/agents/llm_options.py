"""The flags that `empathy/llm` and `parlai empathy_judge` share. Every command loads this."""

import argparse
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.core.options import SWITCH, positive_int
from parlai_empathy.errors import EmpathyError

if TYPE_CHECKING:
    from parlai_empathy.models.llm.base import LLMSettings
    from parlai_empathy.models.llm.templates import Templates


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def add_llm_flags(group: Any) -> None:
    group.add_argument(
        "--llm",
        metavar="NAME_OR_FOLDER",
        help="A Hugging Face model; with --llm-url, the server's name for its model.",
    )
    group.add_argument(
        "--llm-url",
        help="An OpenAI-compatible server, such as http://127.0.0.1:8080/v1. Its key is read "
        "from OPENAI_API_KEY. --batchsize requests are sent at a time.",
    )
    group.add_argument(
        "--text-truncate",
        type=positive_int,
        help="Tokens of the whole prompt. Defaults to what the model has room for.",
    )
    group.add_argument(
        "--label-truncate",
        type=positive_int,
        default=100,
        help="Tokens of an answer, reasoning included.",
    )
    group.add_argument(
        "--llm-prompts", metavar="DIR", help="Templates that replace the bundled ones."
    )
    group.add_argument(
        "--llm-likelihood",
        **SWITCH,
        default=False,
        help="Choose labels and scores, and rank candidates, by likelihood. Local models only.",
    )
    group.add_argument(
        "--llm-precision",
        choices=("auto", "float32", "bfloat16"),
        help="Of a local model. auto is bfloat16 where the hardware is faster in it, which "
        "changes some answers. Defaults to float32 on a CPU, and the weights' own on a GPU, "
        "and falls back to that where the model cannot run in the one asked for.",
    )
    group.add_argument(
        "--llm-dry-run",
        **SWITCH,
        default=False,
        help="Count requests and tokens; send and score nothing.",
    )
    group.add_argument(
        "--llm-max-requests",
        type=whole_number,
        help="Stop before sending more requests than this, retries included.",
    )
    group.add_argument(
        "--llm-timeout", type=float, default=120.0, help="Seconds to wait for a server's answer."
    )
    group.add_argument(
        "--llm-options",
        metavar="JSON",
        help='More fields for each request, such as {"seed": 1}. null removes one. A local '
        'model takes only {"chat_template_kwargs": {...}}.',
    )


def llm_settings(opt: Mapping[str, Any]) -> "LLMSettings":
    """Read the shared flags, and --no-cuda and --llm-skip-failures where a command has them."""
    from parlai_empathy.models.llm.base import LLMSettings

    if not opt["llm"]:
        raise EmpathyError("give --llm: a Hugging Face name or folder, or the model at --llm-url")
    if opt["llm_likelihood"] and opt["llm_url"] is not None:
        raise EmpathyError("--llm-likelihood needs a local model: drop it, or --llm-url")
    if opt.get("llm_precision") and opt["llm_url"] is not None:
        logging.getLogger(__name__).warning("--llm-precision is ignored: a server chooses its own")
    if not 0 < opt["llm_timeout"] <= 86_400:
        raise EmpathyError(f"--llm-timeout {opt['llm_timeout']}: give seconds, up to a day")
    try:
        fields = json.loads(opt["llm_options"] or "{}")
    except ValueError:
        fields = None
    if not isinstance(fields, dict):
        raise EmpathyError('--llm-options: expected a JSON object, such as {"seed": 1}')
    return LLMSettings(
        name=opt["llm"],
        url=opt["llm_url"],
        prompt_tokens=opt["text_truncate"],
        answer_tokens=opt["label_truncate"],
        batch_size=max(1, opt.get("batchsize", 1)),
        dry_run=opt["llm_dry_run"],
        max_requests=opt["llm_max_requests"],
        timeout_seconds=opt["llm_timeout"],
        request_fields=fields,
        precision=opt.get("llm_precision"),
        no_cuda=bool(opt.get("no_cuda")),
        skip_failures=bool(opt.get("llm_skip_failures")),
    )


def llm_templates(opt: Mapping[str, Any]) -> "Templates":
    from parlai_empathy.models.llm.templates import Templates

    return Templates(Path(opt["llm_prompts"]).expanduser() if opt["llm_prompts"] else None)
