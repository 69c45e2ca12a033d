"""Greedy, beam and sampled decoding. A reply never depends on its batch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint

_SETTINGS_OF = {
    "greedy": (),
    "beam": ("beam_size", "beam_length_penalty"),
    "nucleus": ("topp", "temperature", "seed"),
    "topk": ("topk", "temperature", "seed"),
}
METHODS = tuple(_SETTINGS_OF)
#: Most replies end within this many tokens. One that loops should not keep its whole batch going.
_FIRST_ROUND_TOKENS = 24


@dataclass(frozen=True)
class Decoding:
    """Named as ParlAI's flags are."""

    inference: str = "greedy"
    beam_size: int = 1
    beam_length_penalty: float = 0.65
    beam_min_length: int = 1
    beam_block_ngram: int = -1
    topp: float = 0.9
    topk: int = 10
    temperature: float = 1.0
    seed: int = 0
    max_tokens: int = 100

    def __post_init__(self) -> None:
        if self.beam_size > 1 and self.inference != "beam":
            raise EmpathyError(f"--beam-size {self.beam_size} needs --inference beam")
        if not 0 < self.topp <= 1 or self.temperature <= 0:
            raise EmpathyError("--topp must be above 0 and at most 1, and --temperature above 0")

    def signature(self) -> dict[str, Any]:
        used = ("inference", "beam_min_length", "beam_block_ngram", *_SETTINGS_OF[self.inference])
        return {key: value for key, value in asdict(self).items() if key in used}


class Sampler:
    """Draws each row from a generator of its own, and leaves only that token to be picked."""

    def __init__(self, decoding: Decoding, keys: Sequence[Any]) -> None:
        self._decoding = decoding
        seeds = (int(fingerprint([decoding.seed, key]), 16) >> 1 for key in keys)
        self._generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __call__(self, written: Tensor, logits: Tensor) -> Tensor:
        decoding = self._decoding
        chances, tokens = (
            (logits / decoding.temperature).softmax(dim=1).sort(dim=1, descending=True)
        )
        if decoding.inference == "topk":
            chances[:, decoding.topk :] = 0
        else:
            chances[chances.cumsum(dim=1) - chances >= decoding.topp] = 0
        totals = chances.cumsum(dim=1)
        draws = torch.stack([torch.rand(1, generator=generator) for generator in self._generators])
        picked = torch.searchsorted(totals, draws.to(totals.device) * totals[:, -1:])
        return torch.full_like(logits, -torch.inf).scatter(1, tokens.gather(1, picked), 0.0)


class _NgramBlocker:
    """transformers' own would also count a causal model's prompt, and its padding."""

    def __init__(self, size: int, start: int) -> None:
        from transformers import NoRepeatNGramLogitsProcessor

        self._block, self._start = NoRepeatNGramLogitsProcessor(size), start

    def __call__(self, written: Tensor, logits: Tensor) -> Tensor:
        if written.shape[1] == self._start:
            return logits
        return self._block(written[:, self._start :], logits)


def generate(
    transformer: Any, given: dict[str, Any], keys: Sequence[Any], decoding: Decoding, end_id: int
) -> list[list[int]]:
    """The new tokens of each row. `keys` seed the rows that are sampled."""
    # Beams are compared when they end, so a shorter limit could change the winner.
    if decoding.beam_size > 1 or len(keys) == 1 or decoding.max_tokens <= _FIRST_ROUND_TOKENS:
        return _generate(transformer, given, keys, decoding, end_id)
    brief = replace(decoding, max_tokens=_FIRST_ROUND_TOKENS)
    rows = _generate(transformer, given, keys, brief, end_id)
    if long := [index for index, row in enumerate(rows) if len(row) == _FIRST_ROUND_TOKENS]:
        given = {name: _rows_of(value, long) for name, value in given.items()}
        again = _generate(transformer, given, [keys[index] for index in long], decoding, end_id)
        for index, row in zip(long, again, strict=True):
            rows[index] = row
    return rows


def _rows_of(value: Any, rows: list[int]) -> Any:
    """`value` is a tensor, or an encoder's output."""
    return value[rows] if isinstance(value, Tensor) else type(value)(value[0][rows])


def _generate(
    transformer: Any, given: dict[str, Any], keys: Sequence[Any], decoding: Decoding, end_id: int
) -> list[list[int]]:
    from transformers import GenerationConfig, LogitsProcessorList

    start = given["input_ids"].shape[1] if "input_ids" in given else 1
    steps: list[Any] = []
    if decoding.beam_block_ngram > 0:
        steps.append(_NgramBlocker(decoding.beam_block_ngram, start))
    if decoding.inference in ("nucleus", "topk"):
        steps.append(Sampler(decoding, keys))
    beam = {"num_beams": decoding.beam_size, "length_penalty": decoding.beam_length_penalty}
    # In place of the model's own settings, which no signature would show.
    transformer.generation_config = GenerationConfig(
        max_new_tokens=decoding.max_tokens,
        min_new_tokens=decoding.beam_min_length,
        eos_token_id=end_id,
        pad_token_id=end_id,
        decoder_start_token_id=getattr(transformer.config, "decoder_start_token_id", None),
        **(beam if decoding.beam_size > 1 else {}),
    )
    rows = transformer.generate(**given, logits_processor=LogitsProcessorList(steps))
    return [row[: [*row, end_id].index(end_id)] for row in rows[:, start:].tolist()]
