"""A Hugging Face causal or encoder-decoder model in this process. It samples only if told to."""

import copy
import functools
import inspect
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from parlai_empathy import progress
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256, fingerprint
from parlai_empathy.models.adapters import ADAPTER_CONFIG, SavedAdapter
from parlai_empathy.models.hardware import choose_device, choose_precision
from parlai_empathy.models.llm.base import (
    FULL_ANSWER_TOKENS,
    LLM,
    Completion,
    Illustrated,
    LLMSettings,
    Prefilled,
    Prompt,
    PromptFailed,
    Sampling,
    sampling_of,
)
from parlai_empathy.models.llm.in_process import loading
from parlai_empathy.models.llm.in_process.chat_template import ARGUMENTS_FIELD, ChatTemplate
from parlai_empathy.models.llm.in_process.prefill import Prefill, encoded_apart
from parlai_empathy.models.pretrained import load_pretrained, revision_of

#: Choices in one pass. Their logits are as wide as the vocabulary.
_CHOICES_AT_ONCE = 16
#: A tokenizer that knows no limit says 1e30.
_LONGEST_LIMIT = 10_000_000

_log = logging.getLogger(__name__)


def _without_longer(totals: Sequence[float], answers: Sequence[list[int]]) -> list[float]:
    """Where 10 is the two tokens 1 and 0, the likelihood of 1 would hold that of 10 too."""
    exact_totals = []
    for total, answer in zip(totals, answers, strict=True):
        longer = sum(
            math.exp(other_total - total)
            for other_total, other in zip(totals, answers, strict=True)
            if other[:-1] == answer
        )
        exact_totals.append(total + math.log(max(1 - longer, 1e-9)))
    return exact_totals


def _origin_of(name: str, config_file: str = "config.json") -> dict[str, Any]:
    folder = Path(name)
    if not folder.is_dir():
        return {"llm": name, "revision": revision_of(name, config_file)}
    files = sorted(path for path in folder.iterdir() if path.is_file())
    hashing = progress.track(files, f"Hashing {name}", unit="files")
    revision = fingerprint([file_sha256(path) for path in hashing])
    return {"llm": folder.resolve().name, "revision": revision}


class LocalLLM(LLM):
    def __init__(self, settings: LLMSettings) -> None:
        from transformers import AutoConfig, AutoTokenizer

        super().__init__(settings)
        if settings.max_requests is not None:
            raise EmpathyError("--llm-max-requests needs --llm-url")
        if settings.request_fields.keys() - {ARGUMENTS_FIELD}:
            raise EmpathyError(
                f"--llm-options: all fields but {ARGUMENTS_FIELD} need --llm-url; a local model "
                f'takes such as {{"{ARGUMENTS_FIELD}": {{"enable_thinking": false}}}}'
            )
        self._adapter = SavedAdapter.find(settings.name, "--llm")
        with_config = self._adapter.base if self._adapter else settings.name
        flag = f"--llm {settings.name}: its base model" if self._adapter else "--llm"
        self._config = load_pretrained(AutoConfig, with_config, flag)
        with_tokenizer = self._adapter.with_tokenizer if self._adapter else settings.name
        self._tokenizer = load_pretrained(AutoTokenizer, with_tokenizer, "--llm")
        self._is_causal = not self._config.is_encoder_decoder
        arguments = settings.request_fields.get(ARGUMENTS_FIELD, {})
        self._template = ChatTemplate(self._tokenizer, settings.name, arguments)
        self._batch_size = settings.batch_size
        self._device = choose_device(not settings.no_cuda)
        self._precision = settings.precision and choose_precision(settings.precision, self._device)
        self._devices = self._device.type
        architectures = " ".join(self._config.architectures or ["CausalLM"])
        # transformers would put an untrained head on BERT, and it would answer.
        if not any(kind in architectures for kind in ("CausalLM", "LMHead", "Generation")):
            raise EmpathyError(f"--llm {settings.name}: {architectures} does not write text")
        if not settings.dry_run:
            self._load_model()

    def _load_model(self) -> None:
        name = self.settings.name
        base = self._adapter.base if self._adapter else name
        self._model = loading.load_model(base, self._is_causal, self._device, self._precision)
        if self._adapter:
            with loading.device_faults(name, self._device):
                self._model = self._adapter.merged_into(self._model, len(self._tokenizer))
        if self._precision or self._device.type != "cpu":
            self._precision = loading.precision_of(self._model)
        self._devices = loading.devices_of(self._model, self._device)
        if self._devices != self._device.type:
            _log.warning(f"--llm {name}: does not fit the GPUs, so it is slow: {self._devices}")
        # transformers renamed it, and `forward` swallows arguments that it does not know.
        is_renamed = "cache" in inspect.signature(self._model.forward).parameters
        self._cache_argument = "cache" if is_renamed else "past_key_values"
        with loading.device_faults(name, self._device):
            self._prefill = self._is_causal and Prefill.of(self._model, self._cache_argument)

    @functools.cached_property
    def _origin(self) -> dict[str, Any]:
        if not self._adapter:
            return _origin_of(self.settings.name)
        base = _origin_of(self._adapter.base)
        return {**_origin_of(self.settings.name, ADAPTER_CONFIG), "adapter_of": base}

    def signature(self) -> dict[str, Any]:
        return {
            **self._origin,
            **self._template.signature(),
            "device": self._devices,
            **({"precision": self._precision} if self._precision else {}),
            **super().signature(),
        }

    def complete(self, prompts: Sequence[Prompt]) -> list[Completion]:
        completions: dict[int, Completion] = {}
        fitted: dict[int, tuple[list[int], bool]] = {}
        for index, prompt in enumerate(prompts):
            try:
                fitted[index] = self._fit(
                    prompt, self.settings.answer_tokens, self._opening_of(prompt)
                )
            except PromptFailed as failure:
                completions[index] = self._failed(failure, index)
        order = sorted(fitted, key=lambda index: len(fitted[index][0]))
        samplings = {index: sampling_of(next(prompts[index]())) for index in order}
        greedy = [index for index in order if not samplings[index] or self.settings.dry_run]
        answers = dict(zip(greedy, self._generate_all([fitted[i][0] for i in greedy]), strict=True))
        for index in order:
            tokens, cut_off = answers.get(index) or self._sample(fitted[index][0], samplings[index])
            is_begun = bool(self._opening_of(prompts[index]))
            text, with_reasoning = self._template.unwrap(tokens, is_past_reasoning=is_begun)
            if cut_off and with_reasoning and not text:
                completions[index] = self._failed(self.all_reasoning(), index)
                continue
            ids, shortened = fitted[index]
            completions[index] = Completion(
                text=text,
                with_reasoning=with_reasoning,
                shortened=shortened,
                cut_off=cut_off,
                requests=1,
                prompt_tokens=len(ids),
                answer_tokens=self.settings.answer_tokens if self.settings.dry_run else len(tokens),
            )
        return [completions[index] for index in range(len(prompts))]

    def _opening_of(self, prompt: Prompt) -> str:
        """Without a chat template, a model goes on from the prompt's own last line."""
        if isinstance(prompt, Prefilled) and self._template.exists:
            return self._template.skip_to_answer() + prompt.opening
        return ""

    def score(self, prompt: Prompt, choices: Sequence[str], per_token: bool = False) -> Completion:
        # A plain causal model goes on from "Answer:", and so begins with a space.
        space = " " if self._is_causal and not self._template.exists else ""
        nothing = [self._tokenizer.eos_token_id or 0]
        answers = [
            self._tokenise(space + choice, False)[: self.settings.answer_tokens] or nothing
            for choice in choices
        ]
        try:
            ids, shortened = self._fit(
                prompt, max(map(len, answers)), self._template.skip_to_answer()
            )
        except PromptFailed as failure:
            return self._failed(failure, 0)
        totals = [0.0] * len(answers)
        if not self.settings.dry_run:
            with loading.device_faults(self.settings.name, self._device):
                totals = self._likelihoods(ids, answers)
        if any(map(math.isnan, totals)):  # Sorting would still make a ranking of them.
            raise EmpathyError(
                f"--llm {self.settings.name}: its likelihoods are not numbers in "
                f"{loading.precision_of(self._model)}; give --llm-precision float32"
            )
        if not per_token and not self.settings.dry_run and all(map(str.isdecimal, choices)):
            totals = _without_longer(totals, answers)
        sizes = [len(answer) if per_token else 1 for answer in answers]
        return Completion(
            scores=tuple(total / size for total, size in zip(totals, sizes, strict=True)),
            shortened=shortened,
            requests=1,
            prompt_tokens=len(ids),
        )

    def allow_full_answers(self, tokens: int = FULL_ANSWER_TOKENS) -> None:
        """A small model keeps half of its window for the conversation."""
        super().allow_full_answers(min(tokens, self._window() // 2))

    def _window(self) -> int:
        config = getattr(self._config, "text_config", None) or self._config
        positions = getattr(config, "max_position_embeddings", None)
        return int(positions or min(self._tokenizer.model_max_length, _LONGEST_LIMIT))

    def _fit(self, prompt: Prompt, answer_tokens: int, ending: str = "") -> tuple[list[int], bool]:
        if isinstance(prompt, Illustrated):
            raise EmpathyError("--videos needs a vision model on a server: give --llm-url")
        limit = self._window() - (answer_tokens if self._is_causal else 0)
        limit = min(limit, self.settings.prompt_tokens or limit)
        for version, text in enumerate(prompt()):
            ids = self._tokenise(self._template.wrap(text) + ending, not self._template.exists)
            if len(ids) <= limit:
                return ids, version > 0
        raise PromptFailed(
            f"--llm {self.settings.name}: even the shortest prompt is over {max(limit, 0)} tokens, "
            "which is the room that the model, --label-truncate and --text-truncate leave"
        )

    def _tokenise(self, text: str, special_tokens: bool) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=special_tokens)["input_ids"])

    def _generate_all(self, prompts: Sequence[list[int]]) -> list[tuple[list[int], bool]]:
        """Batches only buy speed, so one that does not fit in memory is halved."""
        if self.settings.dry_run:
            return [([], False) for _ in prompts]
        answers: list[tuple[list[int], bool]] = []
        while batch := prompts[len(answers) : len(answers) + self._batch_size]:
            try:
                with loading.device_faults(self.settings.name, self._device):
                    answers += self._generate(batch)
            except loading.OutOfMemory:
                if len(batch) == 1:
                    raise
                self._batch_size = len(batch) // 2
                _log.warning(f"Out of memory; going on with --batchsize {self._batch_size}")
        return answers

    def _sample(self, prompt: list[int], sampling: Sampling | None) -> tuple[list[int], bool]:
        """Alone, so that the answer depends on its seed and not on its batch."""
        assert sampling
        with loading.device_faults(self.settings.name, self._device), torch.random.fork_rng():
            torch.manual_seed(sampling.seed)
            return self._generate([prompt], sampling.temperature)[0]

    @torch.inference_mode()
    def _generate(
        self, prompts: Sequence[list[int]], temperature: float = 0
    ) -> list[tuple[list[int], bool]]:
        """Each answer's tokens, and whether it was cut off."""
        ends = self._model.generation_config.eos_token_id
        ends = {*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id} - {
            None
        }
        ids, mask = self._padded(prompts, left=self._is_causal)
        output = self._model.generate(
            input_ids=ids,
            attention_mask=mask,
            **self._read_apart(prompts),
            max_new_tokens=self.settings.answer_tokens,
            do_sample=temperature > 0,
            **({"temperature": temperature} if temperature else {}),
            num_beams=1,
            repetition_penalty=1.0,
            eos_token_id=sorted(ends) or None,
            pad_token_id=min(ends, default=0),
        )
        answers = []
        for row in output[:, ids.shape[1] if self._is_causal else 1 :].tolist():
            end = next((place for place, token in enumerate(row) if token in ends), None)
            answers.append((row[:end], end is None))
        return answers

    def _read_apart(self, prompts: Sequence[list[int]]) -> dict[str, Any]:
        """Arguments that spare `generate` reading the prompts. A GPU reads them best at once."""
        if self._device.type != "cpu":
            return {}
        if not self._is_causal:
            return {"encoder_outputs": encoded_apart(self._model, prompts)}
        if not self._prefill or min(map(len, prompts)) < 2:
            return {}
        return {self._cache_argument: self._prefill.cache([prompt[:-1] for prompt in prompts])}

    @torch.inference_mode()
    def _likelihoods(self, prompt: list[int], answers: Sequence[list[int]]) -> list[float]:
        """The prompt is read once, however many answers there are."""
        ids = torch.tensor([prompt], device=self._device)
        if self._prefill and len(prompt) > 1:
            state = self._prefill.cache([prompt[:-1]])
        elif self._is_causal:
            read = self._model.base_model(input_ids=ids[:, :-1], use_cache=True)
            state = read.get(self._cache_argument)
        else:
            state = self._model.get_encoder()(input_ids=ids)[0]
        order = sorted(range(len(answers)), key=lambda index: len(answers[index]))
        totals: dict[int, float] = {}
        for start in range(0, len(order), _CHOICES_AT_ONCE):
            batch = order[start : start + _CHOICES_AT_ONCE]
            targets, mask = self._padded([answers[index] for index in batch], left=False)
            logits = self._answer_logits(ids, state, targets)  # (answers, tokens, vocabulary)
            chosen = logits.float().log_softmax(dim=-1).gather(-1, targets[..., None])[..., 0]
            totals.update(zip(batch, (chosen * mask).sum(dim=1).tolist(), strict=True))
        return [totals[index] for index in range(len(answers))]

    def _answer_logits(self, prompt: Tensor, state: Any, targets: Tensor) -> Any:
        """No mask is needed: padding comes last, and no earlier token looks at it."""
        count, length = targets.shape
        if not self._is_causal:
            return self._model(
                encoder_outputs=(state.expand(count, -1, -1),), labels=targets
            ).logits
        whole = torch.cat([prompt.expand(count, -1), targets[:, :-1]], dim=1)
        # Recurrent layers, and older transformers, have no cache that can be repeated.
        if type(state).__name__ != "DynamicCache":
            return self._model(input_ids=whole).logits[:, -length:]
        state = copy.deepcopy(state)
        state.batch_repeat_interleave(count)
        return self._model(input_ids=whole[:, -length:], **{self._cache_argument: state}).logits

    def _padded(self, rows: Sequence[list[int]], left: bool) -> tuple[Tensor, Tensor]:
        width = max(map(len, rows))
        ids = torch.zeros(len(rows), width, dtype=torch.long)
        mask = torch.zeros_like(ids)
        for index, row in enumerate(rows):
            span = slice(width - len(row), None) if left else slice(len(row))
            ids[index, span], mask[index, span] = torch.tensor(row), 1
        return ids.to(self._device), mask.to(self._device)
