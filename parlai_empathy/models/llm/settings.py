"""The flags of `empathy/llm`. The judge and the scenario writer take those of `LLMOptions`."""

import argparse
import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from parlai_empathy.core.options import SWITCH, SYSTEM_PROMPT_HELP, positive_int
from parlai_empathy.core.settings import Settings, setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.context import ContextSettings
from parlai_empathy.models.llm.base import LLMSettings

if TYPE_CHECKING:
    from parlai_empathy.models.llm.templates import Templates

_SECONDS_IN_A_DAY = 86_400

_log = logging.getLogger(__name__)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


class LLMOptions(Settings):
    """Which model to ask, and how. The fields without a flag are each command's to declare."""

    llm: str | None = setting(
        None,
        "A Hugging Face model; with --llm-url, the server's name for its model.",
        metavar="NAME_OR_FOLDER",
    )
    llm_url: str | None = setting(
        None,
        "An OpenAI-compatible server, such as http://127.0.0.1:8080/v1. Its key is read from "
        "OPENAI_API_KEY. --batchsize requests are sent at a time.",
    )
    text_truncate: int | None = setting(
        None,
        "Tokens of the whole prompt. Defaults to what the model has room for.",
        type=positive_int,
    )
    label_truncate: int = setting(
        100, "Tokens of an answer, reasoning included.", type=positive_int
    )
    llm_prompts: str | None = setting(
        None, "Templates that replace the bundled ones.", metavar="DIR"
    )
    llm_likelihood: bool = setting(
        False,
        "Choose labels and scores, and rank candidates, by likelihood. Local models only.",
        **SWITCH,
    )
    llm_precision: str | None = setting(
        None,
        "Of a local model. auto is bfloat16 where the hardware is faster in it, which changes "
        "some answers. Defaults to float32 on a CPU, and the weights' own on a GPU, and falls "
        "back to that where the model cannot run in the one asked for.",
        choices=("auto", "float32", "bfloat16"),
    )
    llm_dry_run: bool = setting(
        False, "Count requests and tokens; send and score nothing.", **SWITCH
    )
    llm_max_requests: int | None = setting(
        None, "Stop before sending more requests than this, retries included.", type=whole_number
    )
    llm_timeout: float = setting(120.0, "Seconds to wait for a server's answer.")
    llm_options: str | None = setting(
        None,
        'More fields for each request, such as {"seed": 1}. null removes one. A local model '
        'takes only {"chat_template_kwargs": {...}}.',
        metavar="JSON",
    )
    batchsize: int = 1
    no_cuda: bool = False
    llm_skip_failures: bool = False
    llm_key_variable: str | None = None

    def for_back_end(self) -> LLMSettings:
        """Check the options against each other, and give them as `open_llm` takes them."""
        if not self.llm:
            raise EmpathyError(
                "give --llm: a Hugging Face name or folder, or the model at --llm-url"
            )
        if self.llm_likelihood and self.llm_url is not None:
            raise EmpathyError("--llm-likelihood needs a local model: drop it, or --llm-url")
        if self.llm_precision and self.llm_url is not None:
            _log.warning("--llm-precision is ignored: a server chooses its own")
        if not 0 < self.llm_timeout <= _SECONDS_IN_A_DAY:
            raise EmpathyError(f"--llm-timeout {self.llm_timeout}: give seconds, up to a day")
        try:
            request_fields = json.loads(self.llm_options or "{}")
        except ValueError:
            request_fields = None
        if not isinstance(request_fields, dict):
            raise EmpathyError('--llm-options: expected a JSON object, such as {"seed": 1}')
        return LLMSettings(
            name=self.llm,
            url=self.llm_url,
            prompt_tokens=self.text_truncate,
            answer_tokens=self.label_truncate,
            batch_size=max(1, self.batchsize),
            dry_run=self.llm_dry_run,
            max_requests=self.llm_max_requests,
            timeout_seconds=self.llm_timeout,
            request_fields=request_fields,
            precision=self.llm_precision,
            no_cuda=self.no_cuda,
            skip_failures=self.llm_skip_failures,
            key_variable=self.llm_key_variable,
        )

    def templates(self) -> "Templates":
        from parlai_empathy.models.llm.templates import Templates  # --help needs no Jinja.

        return Templates(Path(self.llm_prompts).expanduser() if self.llm_prompts else None)


class LanguageModelSettings(LLMOptions, ContextSettings):
    no_cuda: bool = setting(False, "Keep a local model on the CPU.", action="store_true")
    llm_skip_failures: bool = setting(
        False,
        "Go on without an example that always fails. It is in no figure, and the signature "
        "names it.",
        **SWITCH,
    )
    llm_rank_candidates: bool = setting(
        True,
        "With false, --llm-likelihood chooses labels but ranks no candidate replies, which is "
        "most of its time on a reply task.",
        **SWITCH,
    )
    llm_prefill: bool = setting(
        False,
        "Begin a local chat model's reply for it with its own name, such as Listener:, so that "
        "it cannot write the other side's line instead.",
        **SWITCH,
    )
    shots: int = setting(0, "Worked examples, from the train split.", type=whole_number)
    shot_seed: int = setting(0, "Seed for drawing them.")
    llm_definitions: bool = setting(False, "Say in the prompt what each label means.")
    system_prompt: str | None = setting(
        None, f"{SYSTEM_PROMPT_HELP} It implies --llm-chat.", metavar="TEXT_OR_FILE"
    )
    llm_chat: bool = setting(
        False,
        "Send a conversation as a deployed bot gets it: real roles, no prompt of ours, and, "
        "unless their flags say otherwise, the whole history and room for 1,024 tokens.",
        **SWITCH,
    )

    def is_chosen(self, name: str) -> bool:
        """Whether the user set it, even if to its default."""
        return name in self.given or getattr(self, name) != getattr(type(self), name)
