"""One vector for a run of utterances, from any Hugging Face encoder."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.packed import can_pack, packed_passes, packed_states
from parlai_empathy.models.pretrained import (
    describe,
    load_pretrained,
    load_tokenizer,
    origin_of,
    rebuild,
)
from parlai_empathy.models.tokens import MAX_CHARACTERS_PER_TOKEN, passes, special_ids, token_ids

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
#: Mark 0 is a reply; mark n is the nth utterance back from the end of a context.
TURN_MARKS = 6
POOLINGS = ("mean", "last")


class Tokens(NamedTuple):
    ids: tuple[int, ...]
    marks: tuple[int, ...]
    #: The same text for an ensemble's second encoder.
    second: "Tokens | None" = None
    #: How it was typed, for a retriever that learns from that.
    habits: tuple[int, ...] = ()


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
        #: `last` averages the last utterance's tokens alone; they have attended to the rest.
        self.pooling = "mean"
        self.tokenizer = tokenizer
        width = transformer.get_input_embeddings().embedding_dim
        self.turn_marks = nn.Parameter(torch.zeros(TURN_MARKS, width))
        self._opening, self._closing = special_ids(tokenizer)
        self._ids = token_ids(tokenizer)

    @classmethod
    def pretrained(cls, name: str, flag: str = "--encoder") -> "TextEncoder":
        from transformers import AutoModel

        transformer = load_pretrained(AutoModel, name, flag).float()
        if transformer.config.is_encoder_decoder:
            raise EmpathyError(f"{flag} {name}: an encoder-decoder; choose one such as BERT")
        return cls(transformer, load_tokenizer(name, flag).backend_tokenizer, origin_of(name))

    def description(self) -> dict[str, Any]:
        """All but the weights: with them, `from_description` needs no hub and no folder."""
        pooling = {} if self.pooling == "mean" else {"pooling": self.pooling}
        return describe(self.transformer, self.tokenizer, self.origin) | pooling

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "TextEncoder":
        from transformers import AutoModel

        encoder = cls(*rebuild(AutoModel, description), description["origin"])
        encoder.pooling = description.get("pooling", "mean")
        return encoder

    @property
    def width(self) -> int:
        return int(self.transformer.config.hidden_size)

    @property
    def max_tokens(self) -> int:
        """The longest text, special tokens aside. RoBERTa reserves two more positions."""
        positions = getattr(self.transformer.config, "max_position_embeddings", None) or 512
        return int(positions) - len(self._opening) - len(self._closing) - 2

    def context_tokens(self, utterances: Sequence[str], limit: int, prefix: str = "") -> Tokens:
        """Keeps the prefix, and then the end, which is what the reply answers."""
        ids: list[int] = []
        marks: list[int] = []
        for index, utterance in enumerate(utterances):
            text = utterance.strip()[-limit * MAX_CHARACTERS_PER_TOKEN :]
            # The space makes byte-level tokenizers see what they would in the joined text.
            own = self._ids(" " + text if index else text)
            ids += own
            marks += [min(len(utterances) - index, TURN_MARKS - 1)] * len(own)
        lead = self._ids(prefix)[: limit - 1]
        room = limit - len(lead)
        return self._framed(lead + ids[-room:], [1] * len(lead) + marks[-room:], 1)

    def reply_tokens(self, reply: str, limit: int, prefix: str = "") -> Tokens:
        ids = self._ids(f"{prefix} {reply.strip()}".strip()[: limit * MAX_CHARACTERS_PER_TOKEN])[
            :limit
        ]
        return self._framed(ids, [0] * len(ids), 0)

    def forward(self, texts: Sequence[Tokens]) -> Tensor:
        """(texts, width). Texts of like length share a pass, so little is padding."""
        sizes, is_packed = [len(text.ids) for text in texts], can_pack(self.transformer)
        groups = packed_passes(sizes) if is_packed else passes(sizes, self.turn_marks.device)
        order = [index for group in groups for index in group]
        lengths = [[sizes[index] for index in group] for group in groups]
        # One look-up for all passes: each would make a gradient as large as the vocabulary.
        ids = self._tensor([token for index in order for token in texts[index].ids])
        marks = self._tensor([mark for index in order for mark in texts[index].marks])
        embedded = self.transformer.get_input_embeddings()(ids)  # (all tokens, width)
        embedded = embedded + nn.functional.embedding(marks, self.turn_marks)
        counted = marks <= (1 if self.pooling == "last" else TURN_MARKS)
        totals = [sum(group) for group in lengths]
        states_of = packed_states if is_packed else _padded_states
        pooled = [
            _means(states_of(self.transformer, piece, own), own, chosen)
            for piece, chosen, own in zip(
                embedded.split(totals), counted.split(totals), lengths, strict=True
            )
        ]
        return torch.cat(pooled)[self._tensor(order).argsort()]

    def _tensor(self, values: list[int]) -> Tensor:
        return torch.tensor(values, device=self.turn_marks.device)

    def _framed(self, ids: list[int], marks: list[int], frame_mark: int) -> Tokens:
        # With no special tokens, an empty text still needs one position.
        framed = (*self._opening, *ids, *self._closing) or (0,)
        closing = len(framed) - len(self._opening) - len(ids)
        return Tokens(framed, (*[frame_mark] * len(self._opening), *marks, *[frame_mark] * closing))


def _padded_states(transformer: Any, embedded: Tensor, lengths: Sequence[int]) -> Tensor:
    """The last layer's (tokens, width), from the same shape."""
    mask = _mask(lengths, embedded.device)
    padded = _padded(embedded, mask)
    states: Tensor = transformer(inputs_embeds=padded, attention_mask=mask.long())[0]
    return states[mask]


def _means(states: Tensor, lengths: Sequence[int], counted: Tensor) -> Tensor:
    """Each text's mean over its counted tokens."""
    mask = _mask(lengths, states.device)
    weights = counted[:, None].float()
    counts = _padded(weights, mask).sum(dim=1).clamp_min(1)
    return _padded(states * weights, mask).sum(dim=1) / counts


def _mask(lengths: Sequence[int], device: torch.device) -> Tensor:
    return torch.arange(max(lengths), device=device) < torch.tensor(lengths, device=device)[:, None]


def _padded(rows: Tensor, mask: Tensor) -> Tensor:
    return rows.new_zeros(*mask.shape, rows.shape[-1]).index_put((mask,), rows)
