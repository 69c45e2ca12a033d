"""A Hugging Face causal or encoder-decoder model in this process. Decoding is greedy."""

import copy
import functools
import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256, fingerprint
from parlai_empathy.models.hardware import choose_device, choose_precision
from parlai_empathy.models.llm.base import LLM, Completion, Illustrated, LLMSettings, Prompt
from parlai_empathy.models.llm.parser import without_reasoning
from parlai_empathy.models.llm.prefill import Prefill, encoded_apart
from parlai_empathy.models.pretrained import load_pretrained, revision_of

#: Choices in one pass. Their logits are as wide as the vocabulary.
_CHOICES_AT_ONCE = 16
#: A tokenizer that knows no limit says 1e30.
_LONGEST_LIMIT = 10_000_000


def _without_longer(totals: Sequence[float], answers: Sequence[list[int]]) -> list[float]:
    """Where 10 is the two tokens 1 and 0, the likelihood of 1 would hold that of 10 too."""
    own = []
    for total, answer in zip(totals, answers, strict=True):
        longer = sum(
            math.exp(other_total - total)
            for other_total, other in zip(totals, answers, strict=True)
            if other[:-1] == answer
        )
        own.append(total + math.log(max(1 - longer, 1e-9)))
    return own


class LocalLLM(LLM):
    def __init__(self, settings: LLMSettings) -> None:
        from transformers import AutoConfig, AutoTokenizer

        super().__init__(settings)
        if settings.request_fields or settings.max_requests is not None:
            raise EmpathyError("--llm-options and --llm-max-requests need --llm-url")
        self._config = load_pretrained(AutoConfig, settings.name, "--llm")
        self._tokenizer = load_pretrained(AutoTokenizer, settings.name, "--llm")
        self._is_causal = not self._config.is_encoder_decoder
        self._has_template = bool(getattr(self._tokenizer, "chat_template", None))
        self._device = choose_device(not settings.no_cuda)
        self._precision = settings.precision and choose_precision(settings.precision, self._device)
        architectures = " ".join(self._config.architectures or ["CausalLM"])
        # transformers would put an untrained head on BERT, and it would answer.
        if not any(kind in architectures for kind in ("CausalLM", "LMHead", "Generation")):
            raise EmpathyError(f"--llm {settings.name}: {architectures} does not write text")
        if not settings.dry_run:
            self._model = self._load_model()
            # transformers renamed it, and `forward` swallows arguments that it does not know.
            is_renamed = "cache" in inspect.signature(self._model.forward).parameters
            self._cache_argument = "cache" if is_renamed else "past_key_values"
            self._prefill = self._is_causal and Prefill.of(self._model, self._cache_argument)

    def _load_model(self) -> Any:
        import transformers

        kind = "AutoModelForCausalLM" if self._is_causal else "AutoModelForSeq2SeqLM"
        model = load_pretrained(getattr(transformers, kind), self.settings.name, "--llm")
        # Half precision is very slow on many CPUs.
        if self._precision == "float32" or (not self._precision and self._device.type == "cpu"):
            model.float()
        elif self._precision:
            # `model.to` would also round the buffers, which hold the positions' frequencies.
            for parameter in model.parameters():
                parameter.data = parameter.data.to(getattr(torch, self._precision))
        return model.to(self._device).eval()

    @functools.cached_property
    def _origin(self) -> dict[str, Any]:
        folder = Path(self.settings.name)
        if not folder.is_dir():
            return {"llm": self.settings.name, "revision": revision_of(self.settings.name)}
        files = sorted(path for path in folder.iterdir() if path.is_file())
        revision = fingerprint([file_sha256(path) for path in files])
        return {"llm": folder.resolve().name, "revision": revision}

    def signature(self) -> dict[str, Any]:
        return {
            **self._origin,
            "chat_template": self._has_template,
            "device": self._device.type,
            **({"precision": self._precision} if self._precision else {}),
            **super().signature(),
        }

    def complete(self, prompts: Sequence[Prompt]) -> list[Completion]:
        most = self.settings.answer_tokens
        fitted = [self._fit(prompt, most) for prompt in prompts]
        answers: dict[int, tuple[list[int], bool]] = {}
        order = sorted(range(len(fitted)), key=lambda index: len(fitted[index][0]))
        for start in range(0, 0 if self.settings.dry_run else len(order), self.settings.batch_size):
            batch = order[start : start + self.settings.batch_size]
            answers.update(zip(batch, self._generate([fitted[i][0] for i in batch]), strict=True))
        completions = []
        for index, (ids, shortened) in enumerate(fitted):
            written, cut_off = answers.get(index, ([], False))
            text = self._tokenizer.decode(written, skip_special_tokens=True).strip()
            if cut_off and text and not without_reasoning(text):
                raise self.all_reasoning()
            completions.append(
                Completion(
                    text=text,
                    shortened=shortened,
                    cut_off=cut_off,
                    requests=1,
                    prompt_tokens=len(ids),
                    answer_tokens=most if self.settings.dry_run else len(written),
                )
            )
        return completions

    def score(self, prompt: Prompt, choices: Sequence[str], per_token: bool = False) -> Completion:
        # A plain causal model goes on from "Answer:", and so begins with a space.
        space = " " if self._is_causal and not self._has_template else ""
        nothing = [self._tokenizer.eos_token_id or 0]
        answers = [
            self._tokenise(space + choice, False)[: self.settings.answer_tokens] or nothing
            for choice in choices
        ]
        ids, shortened = self._fit(prompt, max(map(len, answers)))
        totals = [0.0] * len(answers) if self.settings.dry_run else self._likelihoods(ids, answers)
        if not per_token and not self.settings.dry_run and all(map(str.isdecimal, choices)):
            totals = _without_longer(totals, answers)
        sizes = [len(answer) if per_token else 1 for answer in answers]
        return Completion(
            scores=tuple(total / size for total, size in zip(totals, sizes, strict=True)),
            shortened=shortened,
            requests=1,
            prompt_tokens=len(ids),
        )

    def _fit(self, prompt: Prompt, answer_tokens: int) -> tuple[list[int], bool]:
        if isinstance(prompt, Illustrated):
            raise EmpathyError("--videos needs a vision model on a server: give --llm-url")
        config = getattr(self._config, "text_config", None) or self._config
        positions = getattr(config, "max_position_embeddings", None)
        limit = positions or min(self._tokenizer.model_max_length, _LONGEST_LIMIT)
        limit -= answer_tokens if self._is_causal else 0
        limit = min(limit, self.settings.prompt_tokens or limit)
        for version, text in enumerate(prompt()):
            if self._has_template:
                text = self._tokenizer.apply_chat_template(
                    [{"role": "user", "content": text}], tokenize=False, add_generation_prompt=True
                )
            if len(ids := self._tokenise(text, not self._has_template)) <= limit:
                return ids, version > 0
        raise EmpathyError(
            f"--llm {self.settings.name}: even the shortest prompt is over {max(limit, 0)} tokens, "
            "which is the room that the model, --label-truncate and --text-truncate leave"
        )

    def _tokenise(self, text: str, special_tokens: bool) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=special_tokens)["input_ids"])

    @torch.inference_mode()
    def _generate(self, prompts: Sequence[list[int]]) -> list[tuple[list[int], bool]]:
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
            do_sample=False,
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
