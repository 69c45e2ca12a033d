"""One score for a context and a reply that are read together."""

import json
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.models.encoders.tokens import MAX_CHARACTERS_PER_TOKEN, passes, token_ids
from parlai_empathy.models.pretrained import (
    describe,
    load_pretrained,
    load_tokenizer,
    model_file,
    origin_of,
    rebuild,
)
from parlai_empathy.models.retrieval.biencoder import Truncation
from parlai_empathy.models.retrieval.ranker import Context

_log = logging.getLogger(__name__)


class Pair(NamedTuple):
    ids: tuple[int, ...]
    #: BERT's token types, which tell the reply from the context.
    types: tuple[int, ...]


class CrossEncoder(nn.Module):
    """A Hugging Face sequence classifier with one output, read as sentence-transformers does."""

    def __init__(
        self,
        transformer: Any,
        tokenizer: Tokenizer,
        origin: dict[str, Any],
        truncation: Truncation,
        takes_types: bool,
        prompt: str = "",
    ) -> None:
        super().__init__()
        self.transformer = transformer
        self.tokenizer = tokenizer
        self.origin = origin
        self._truncation = truncation
        self._takes_types = takes_types
        self._prompt = prompt
        self._ids = token_ids(tokenizer)
        # Two texts of one token each show where the special tokens go, and each part's type.
        probe = tokenizer.encode(["a"], ["a"], is_pretokenized=True)
        self._frame = list(zip(probe.sequence_ids, probe.ids, probe.type_ids, strict=True))
        self._check_length()

    @classmethod
    def pretrained(cls, name: str, truncation: Truncation, will_train: bool) -> "CrossEncoder":
        """Load a model from the hub or a folder. One that `will_train` may be a bare encoder."""
        from transformers import AutoConfig, AutoModelForSequenceClassification

        config = load_pretrained(AutoConfig, name, "--encoder")
        prompt = _default_prompt(name)
        is_classifier = "ForSequenceClassification" in " ".join(config.architectures or ())
        if not will_train and not (is_classifier and config.num_labels == 1):
            fault = f"has {config.num_labels} outputs" if is_classifier else "has no scoring head"
            raise EmpathyError(
                f"--encoder {name}: {fault}; give a cross-encoder with one output, or first "
                "train this with parlai train_model -m empathy/reranker"
            )
        if getattr(config, "pad_token_id", None) is None:
            raise EmpathyError(f"--encoder {name}: has no padding token; choose one such as BERT")
        transformer = load_pretrained(
            AutoModelForSequenceClassification,
            *(name, "--encoder"),
            num_labels=1,
            ignore_mismatched_sizes=will_train,
        ).float()
        tokenizer = load_tokenizer(name, "--encoder")
        takes_types = "token_type_ids" in tokenizer.model_input_names
        backend = tokenizer.backend_tokenizer
        return cls(transformer, backend, origin_of(name), truncation, takes_types, prompt)

    def description(self) -> dict[str, Any]:
        """Give all but the weights and the limits, for `from_description`."""
        description = describe(self.transformer, self.tokenizer, self.origin)
        return description | {"takes_types": self._takes_types, "prompt": self._prompt}

    @classmethod
    def from_description(cls, saved: dict[str, Any], truncation: Truncation) -> "CrossEncoder":
        from transformers import AutoModelForSequenceClassification

        parts = rebuild(AutoModelForSequenceClassification, saved)
        return cls(*parts, saved["origin"], truncation, saved["takes_types"], saved["prompt"])

    def _check_length(self) -> None:
        positions = getattr(self.transformer.config, "max_position_embeddings", None) or 512
        # The frame holds two tokens of text, which makes up for the two that RoBERTa reserves.
        room = positions - len(self._frame) - len(self._ids(self._prompt))
        if self._truncation.context_tokens + self._truncation.reply_tokens > room:
            raise EmpathyError(
                f"--text-truncate and --label-truncate may add up to at most {room} "
                f"with {self.origin['encoder']}"
            )

    def pair(self, context: Context, reply: str) -> Pair:
        """Keep the prompt, the end of the context and the start of the reply."""
        context_limit, reply_limit = self._truncation.context_tokens, self._truncation.reply_tokens
        said = " ".join(line.strip() for line in context)
        context_ids = self._ids(self._prompt + said[-context_limit * MAX_CHARACTERS_PER_TOKEN :])
        prompt_length = len(self._ids(self._prompt.rstrip()))
        texts = (
            context_ids[:prompt_length] + context_ids[prompt_length:][-context_limit:],
            self._ids(reply.strip()[: reply_limit * MAX_CHARACTERS_PER_TOKEN])[:reply_limit],
        )
        ids: list[int] = []
        types: list[int] = []
        for text_number, special_id, token_type in self._frame:
            piece = [special_id] if text_number is None else texts[text_number]
            ids += piece
            types += [token_type] * len(piece)
        return Pair(tuple(ids), tuple(types))

    def forward(self, pairs: Sequence[Pair]) -> Tensor:
        """(pairs, 1) logits. Pairs of like length share a pass, so little is padding."""
        device = self.transformer.device
        groups = passes([len(pair.ids) for pair in pairs], device)
        logits = [self._pass([pairs[index] for index in group]) for group in groups]
        order = torch.tensor([index for group in groups for index in group], device=device)
        return torch.cat(logits)[order.argsort()]

    def _pass(self, pairs: Sequence[Pair]) -> Tensor:
        def padded(rows: Sequence[Sequence[int]], filler: int = 0) -> Tensor:
            width = max(map(len, rows))
            filled = [[*row, *[filler] * (width - len(row))] for row in rows]
            return torch.tensor(filled, device=self.transformer.device)

        inputs = {
            "input_ids": padded([p.ids for p in pairs], self.transformer.config.pad_token_id),
            "attention_mask": padded([[1] * len(pair.ids) for pair in pairs]),
        }
        if self._takes_types:
            inputs["token_type_ids"] = padded([pair.types for pair in pairs])
        logits: Tensor = self.transformer(**inputs).logits
        return logits


def _default_prompt(name: str) -> str:
    """Read what a sentence-transformers cross-encoder puts before a query, and refuse the rest."""
    settings = _folder_json(name, "config_sentence_transformers.json")
    if settings.get("model_type") != "CrossEncoder":
        return ""
    reading = _folder_json(name, "sentence_bert_config.json")
    task = reading.get("transformer_task", "sequence-classification")
    unsupported = [
        *([f"the task {task}"] if task != "sequence-classification" else []),
        *(f"{kind} input" for kind in reading.get("modality_config", ()) if kind != "text"),
        *(key for key in ("do_lower_case", "processing_kwargs") if reading.get(key)),
        *(f"the module {m['type']}" for m in _folder_json(name, "modules.json", list)[1:]),
    ]
    if unsupported:
        raise EmpathyError(
            f"--encoder {name}: {unsupported[0]} is not supported; score its rankings with "
            "`empathy score --rankings`"
        )
    return str((settings.get("prompts") or {}).get(settings.get("default_prompt_name"), ""))


def _folder_json(name: str, file: str, kind: type = dict) -> Any:
    try:
        path = model_file(name, file)
    except ConnectionError:
        _log.warning("%s: the hub could not be asked for %s, so no prompt is used.", name, file)
        path = None
    try:
        return kind(json.loads(path.read_bytes())) if path else kind()
    except (ValueError, TypeError) as error:
        raise EmpathyError(f"--encoder {name}: {file} is damaged ({first_line(error)})") from error
