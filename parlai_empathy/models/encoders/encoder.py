"""One vector for a run of utterances, from any Hugging Face encoder."""

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.cpu.compiled import CompiledLayers
from parlai_empathy.models.cpu.packed import can_pack, packed_passes, packed_states
from parlai_empathy.models.encoders.sentence_folder import SentenceFolder
from parlai_empathy.models.encoders.sentence_modules import SentenceLayers, SentenceRecipe, pool
from parlai_empathy.models.encoders.tokens import (
    MAX_CHARACTERS_PER_TOKEN,
    passes,
    special_ids,
    token_ids,
)
from parlai_empathy.models.pretrained import (
    describe,
    load_pretrained,
    load_tokenizer,
    origin_of,
    rebuild,
)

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
    """Token states, pooled as a sentence-transformers folder says, or else by their mean.

    A learnt mark, added to each token, tells replies from contexts and recent utterances
    from old ones. Marks start at zero, so an untrained encoder is the published one.
    """

    def __init__(
        self,
        transformer: Any,
        tokenizer: Tokenizer,
        origin: dict[str, Any],
        recipe: SentenceRecipe | None = None,
    ) -> None:
        super().__init__()
        if hasattr(transformer, "pooler"):
            transformer.pooler = None  # Unused, and random in some models: it would spoil hashes.
        self.transformer = transformer
        self.recipe = recipe or SentenceRecipe()
        #: As it stands in signatures.
        self.origin = (
            origin if self.recipe.is_plain else origin | {"modules": self.recipe.summary()}
        )
        #: `last` averages the last utterance's tokens alone; they have attended to the rest.
        self.pooling = "mean"
        #: How the model's authors compare two vectors, if that ranks otherwise than the cosine.
        self.other_similarity: str | None = None
        self.tokenizer = tokenizer
        width = transformer.get_input_embeddings().embedding_dim
        self.turn_marks = nn.Parameter(torch.zeros(TURN_MARKS, width))
        self.sentence_layers = SentenceLayers(self.recipe, int(transformer.config.hidden_size))
        #: Stands in for the transformer's layers, in a copy that `cpu.compiled` has made.
        self.compiled_layers: CompiledLayers | None = None
        self._opening, self._closing = special_ids(tokenizer)
        self._cased_ids = token_ids(tokenizer)

    @classmethod
    def pretrained(
        cls,
        name: str,
        flag: str = "--encoder",
        may_be_classifier: bool = False,
        is_bare: bool = False,
    ) -> "TextEncoder":
        """Load a model from the hub or a folder, with its sentence-transformers modules.

        A cross-encoder is refused, unless `may_be_classifier`: then its body is used.
        `is_bare` passes over the modules, for what was fitted to mean-pooled token states.
        """
        from transformers import AutoModel

        folder = SentenceFolder(str(name), flag, may_be_classifier, is_bare)
        transformer = load_pretrained(AutoModel, name, flag, subfolder=folder.subfolder).float()
        if transformer.config.is_encoder_decoder:
            raise EmpathyError(f"{flag} {name}: an encoder-decoder; choose one such as BERT")
        folder.refuse_cross_encoder(transformer.config)
        tokenizer = load_tokenizer(name, flag, subfolder=folder.subfolder).backend_tokenizer
        encoder = cls(transformer, tokenizer, origin_of(name), folder.recipe)
        encoder.other_similarity = folder.other_similarity
        folder.load_weights(encoder.sentence_layers, transformer.config.hidden_size)
        folder.warn_of_unfetched_files()
        return encoder

    def description(self) -> dict[str, Any]:
        """All but the weights: with them, `from_description` needs no hub and no folder."""
        description = describe(self.transformer, self.tokenizer, self.origin)
        if self.pooling != "mean":
            description["pooling"] = self.pooling
        if not self.recipe.is_plain:
            description["recipe"] = asdict(self.recipe)
        return description

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "TextEncoder":
        from transformers import AutoModel

        recipe = SentenceRecipe(**description.get("recipe", {}))
        encoder = cls(*rebuild(AutoModel, description), description["origin"], recipe)
        encoder.pooling = description.get("pooling", "mean")
        return encoder

    @property
    def width(self) -> int:
        return self.sentence_layers.width

    @property
    def max_tokens(self) -> int:
        """The longest text, prompt and special tokens aside. RoBERTa reserves two positions."""
        positions = getattr(self.transformer.config, "max_position_embeddings", None) or 512
        prompt = max(len(self._ids(self._prompt(is_context))) for is_context in (True, False))
        return int(positions) - len(self._opening) - len(self._closing) - prompt - 2

    def context_tokens(self, utterances: Sequence[str], limit: int, prefix: str = "") -> Tokens:
        """Keeps the prompt and the prefix, and then the end, which is what the reply answers."""
        texts = [utterance.strip()[-limit * MAX_CHARACTERS_PER_TOKEN :] for utterance in utterances]
        # The space makes byte-level tokenizers see what they would in the joined text.
        pieces = [self._ids(" " + text if index else text) for index, text in enumerate(texts)]
        if prefix or not texts:
            prompt, lead = self._after_prompt(prefix, is_context=True)
        else:
            prompt, pieces[0] = self._after_prompt(texts[0], is_context=True)
            lead = []
        ids: list[int] = []
        marks: list[int] = []
        for index, piece in enumerate(pieces):
            ids += piece
            marks += [min(len(pieces) - index, TURN_MARKS - 1)] * len(piece)
        lead = lead[: limit - 1]
        room = limit - len(lead)
        kept = prompt + lead
        return self._framed(kept + ids[-room:], [1] * len(kept) + marks[-room:], 1)

    def reply_tokens(self, reply: str, limit: int, prefix: str = "") -> Tokens:
        return self.start_tokens(f"{prefix} {reply.strip()}", limit, is_context=False)

    def start_tokens(self, text: str, limit: int, is_context: bool) -> Tokens:
        """The start of one text, marked as a reply or as a context's last utterance."""
        text = text.strip()[: limit * MAX_CHARACTERS_PER_TOKEN]
        prompt, ids = self._after_prompt(text, is_context)
        ids, mark = prompt + ids[:limit], int(is_context)
        return self._framed(ids, [mark] * len(ids), mark)

    def forward(self, texts: Sequence[Tokens]) -> Tensor:
        """(texts, width). Texts of like length share a pass, so little is padding."""
        sizes = [len(text.ids) for text in texts]
        groups = self._passes(sizes)
        order = [index for group in groups for index in group]
        lengths = [[sizes[index] for index in group] for group in groups]
        # One look-up for all passes: each would make a gradient as large as the vocabulary.
        ids = self._tensor([token for index in order for token in texts[index].ids])
        marks = self._tensor([mark for index in order for mark in texts[index].marks])
        embedded = self.transformer.get_input_embeddings()(ids)  # (all tokens, width)
        embedded = embedded + nn.functional.embedding(marks, self.turn_marks)
        counted = marks <= (1 if self.pooling == "last" else TURN_MARKS)
        if not self.recipe.pools_prompt:
            counted &= torch.cat([self._is_past_prompt(texts[index]) for index in order])
        totals = [sum(group) for group in lengths]
        states = self._states(embedded.split(totals), lengths)
        pooled = list(map(self._pooled, states, lengths, counted.split(totals)))
        return self.sentence_layers(torch.cat(pooled)[self._tensor(order).argsort()])

    def _passes(self, sizes: Sequence[int]) -> list[list[int]]:
        if self.compiled_layers:
            return self.compiled_layers.passes(sizes)
        if can_pack(self.transformer):
            return packed_passes(sizes)
        return passes(sizes, self.turn_marks.device)

    def _states(self, embedded: Sequence[Tensor], lengths: list[list[int]]) -> Iterator[Tensor]:
        """Give each pass's (tokens, width) after the last layer."""
        if self.compiled_layers:
            return self.compiled_layers.states(embedded, lengths)
        states_of = packed_states if can_pack(self.transformer) else _padded_states
        return map(functools.partial(states_of, self.transformer), embedded, lengths)

    def _pooled(self, states: Tensor, lengths: Sequence[int], counted: Tensor) -> Tensor:
        modes = self.recipe.pooling
        if self.pooling == "last":
            modes = ["mean"] * len(modes)
        if min(lengths) == max(lengths):
            shape = (len(lengths), lengths[0])
            return pool(states.unflatten(0, shape), counted.view(shape), modes)
        mask = _mask(lengths, states.device)
        return pool(_padded(states, mask), _padded(counted[:, None], mask)[..., 0], modes)

    def _ids(self, text: str) -> list[int]:
        return self._cased_ids(text.lower() if self.recipe.lower_case else text)

    def _prompt(self, is_context: bool) -> str:
        return self.recipe.context_prompt if is_context else self.recipe.reply_prompt

    def _after_prompt(self, text: str, is_context: bool) -> tuple[list[int], list[int]]:
        """The prompt's ids and the text's. They are read as one: a token may span the join."""
        prompt = self._prompt(is_context)
        if not prompt:
            return [], self._ids(text)
        joined = self._ids(prompt + text)
        shared = len(os.path.commonprefix([self._ids(prompt), joined]))
        return joined[:shared], joined[shared:]

    def _is_past_prompt(self, text: Tokens) -> Tensor:
        """As in sentence-transformers, the opening special tokens count as part of a prompt."""
        prompt = self._prompt(is_context=bool(text.marks[0]))
        length = len(self._opening) + len(self._ids(prompt)) if prompt else 0
        positions = torch.arange(len(text.ids), device=self.turn_marks.device)
        return positions >= min(length, len(text.ids) - 1)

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


def _mask(lengths: Sequence[int], device: torch.device) -> Tensor:
    return torch.arange(max(lengths), device=device) < torch.tensor(lengths, device=device)[:, None]


def _padded(rows: Tensor, mask: Tensor) -> Tensor:
    return rows.new_zeros(*mask.shape, rows.shape[-1]).index_put((mask,), rows)
