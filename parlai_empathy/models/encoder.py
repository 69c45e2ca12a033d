"""One vector for a run of utterances, from any Hugging Face encoder."""

import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.pretrained import load_pretrained

#: Mark 0 is a reply; mark n is the nth utterance back from the end of a context.
TURN_MARKS = 6
#: Padded tokens in one pass. On a CPU, small passes pad less and stay in its cache.
_PASS_TOKENS = {"cpu": 768, "cuda": 32_768}
_MAX_CHARACTERS_PER_TOKEN = 100


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    marks: tuple[int, ...]


class TextEncoder(nn.Module):
    """Mean-pooled token states.

    A learnt mark, added to each token, tells replies from contexts and recent utterances
    from old ones. Marks start at zero, so an untrained encoder is the published one.
    """

    def __init__(self, transformer: Any, tokenizer: Tokenizer, origin: dict[str, Any]) -> None:
        super().__init__()
        if hasattr(transformer, "pooler"):
            transformer.pooler = None  # Unused, and random in some models: it would spoil hashes.
        self.transformer = transformer
        self.origin = origin
        self.tokenizer = tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        width = transformer.get_input_embeddings().embedding_dim
        self.turn_marks = nn.Parameter(torch.zeros(TURN_MARKS, width))
        self._opening, self._closing = _special_ids(tokenizer)
        self._ids = functools.lru_cache(maxsize=200_000)(self._tokenise)

    @classmethod
    def pretrained(cls, name: str) -> "TextEncoder":
        from transformers import AutoModel, AutoTokenizer

        transformer = load_pretrained(AutoModel, name, "--encoder").float()
        tokenizer = load_pretrained(AutoTokenizer, name, "--encoder")
        if transformer.config.is_encoder_decoder:
            raise EmpathyError(f"--encoder {name}: an encoder-decoder; choose one such as BERT")
        if not hasattr(tokenizer, "backend_tokenizer"):
            raise EmpathyError(f"--encoder {name}: has no tokenizer.json")
        origin = {"encoder": name, "revision": getattr(transformer.config, "_commit_hash", None)}
        return cls(transformer, tokenizer.backend_tokenizer, origin)

    def description(self) -> dict[str, Any]:
        """All but the weights: with them, `from_description` needs no hub and no folder."""
        config = json.loads(self.transformer.config.to_json_string(use_diff=False))
        config.pop("_name_or_path", None)
        return {"config": config, "tokenizer": self.tokenizer.to_str(), "origin": self.origin}

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "TextEncoder":
        from transformers import CONFIG_MAPPING, AutoModel

        config = CONFIG_MAPPING[description["config"]["model_type"]].from_dict(
            description["config"]
        )
        tokenizer = Tokenizer.from_str(description["tokenizer"])
        return cls(AutoModel.from_config(config).float(), tokenizer, description["origin"])

    @property
    def max_tokens(self) -> int:
        """The longest text, special tokens aside. RoBERTa reserves two more positions."""
        positions = getattr(self.transformer.config, "max_position_embeddings", None) or 512
        return int(positions) - len(self._opening) - len(self._closing) - 2

    def context_tokens(self, utterances: Sequence[str], limit: int) -> Tokens:
        """Keeps the end, which is what the reply answers."""
        ids: list[int] = []
        marks: list[int] = []
        for index, utterance in enumerate(utterances):
            text = utterance.strip()[-limit * _MAX_CHARACTERS_PER_TOKEN :]
            # The space makes byte-level tokenizers see what they would in the joined text.
            own = self._ids(" " + text if index else text)
            ids += own
            marks += [min(len(utterances) - index, TURN_MARKS - 1)] * len(own)
        return self._framed(ids[-limit:], marks[-limit:], 1)

    def reply_tokens(self, reply: str, limit: int) -> Tokens:
        ids = self._ids(reply.strip()[: limit * _MAX_CHARACTERS_PER_TOKEN])[:limit]
        return self._framed(ids, [0] * len(ids), 0)

    def forward(self, texts: Sequence[Tokens]) -> Tensor:
        """(texts, width). Texts of like length share a pass, so little is padding."""
        order = sorted(range(len(texts)), key=lambda index: len(texts[index].ids))
        lengths = list(_passes([texts[index] for index in order], self.turn_marks.device.type))
        # One look-up for all passes: each would make a gradient as large as the vocabulary.
        ids = self._tensor([token for index in order for token in texts[index].ids])
        marks = self._tensor([mark for index in order for mark in texts[index].marks])
        embedded = self.transformer.get_input_embeddings()(ids)  # (all tokens, width)
        embedded = embedded + nn.functional.embedding(marks, self.turn_marks)
        pieces = embedded.split([sum(group) for group in lengths])
        pooled = torch.cat([self._pool(*both) for both in zip(pieces, lengths, strict=True)])
        return pooled[self._tensor(order).argsort()]

    def _pool(self, embedded: Tensor, lengths: list[int]) -> Tensor:
        sizes = self._tensor(lengths)
        mask = torch.arange(lengths[-1], device=sizes.device) < sizes[:, None]  # (texts, tokens)
        padded = embedded.new_zeros(*mask.shape, embedded.shape[-1]).index_put((mask,), embedded)
        states = self.transformer(inputs_embeds=padded, attention_mask=mask.long())[0]
        pooled: Tensor = (states * mask[..., None]).sum(dim=1) / sizes[:, None]
        return pooled

    def _tensor(self, values: list[int]) -> Tensor:
        return torch.tensor(values, device=self.turn_marks.device)

    def _tokenise(self, text: str) -> list[int]:
        # A terminal can hand over lone surrogates, which the tokenizer refuses.
        text = text.encode("utf-8", "ignore").decode()
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def _framed(self, ids: list[int], marks: list[int], frame_mark: int) -> Tokens:
        # With no special tokens, an empty text still needs one position.
        framed = (*self._opening, *ids, *self._closing) or (0,)
        closing = len(framed) - len(self._opening) - len(ids)
        return Tokens(framed, (*[frame_mark] * len(self._opening), *marks, *[frame_mark] * closing))


def _special_ids(tokenizer: Tokenizer) -> tuple[list[int], list[int]]:
    """What the tokenizer puts before and after a text, such as [CLS] and [SEP]."""
    probe = tokenizer.encode("a")
    own = [index for index, sequence in enumerate(probe.sequence_ids) if sequence is not None]
    return probe.ids[: own[0]], probe.ids[own[-1] + 1 :]


def _passes(by_length: Sequence[Tokens], device_type: str) -> Iterator[list[int]]:
    lengths: list[int] = []
    for text in by_length:
        if lengths and (len(lengths) + 1) * len(text.ids) > _PASS_TOKENS[device_type]:
            yield lengths
            lengths = []
        lengths.append(len(text.ids))
    yield lengths
