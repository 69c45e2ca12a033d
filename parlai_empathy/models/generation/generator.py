"""Likelihoods and replies from a Hugging Face encoder-decoder or causal model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from parlai_empathy.core.samples import Prompt as Conversation
from parlai_empathy.core.samples import Turn
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.adapters import ADAPTER_CONFIG, SavedAdapter, add_lora
from parlai_empathy.models.encoders.encoder import TextEncoder
from parlai_empathy.models.encoders.tokens import (
    MAX_CHARACTERS_PER_TOKEN,
    passes,
    special_ids,
    token_ids,
)
from parlai_empathy.models.extras import Ensemble, LabelHead
from parlai_empathy.models.generation.causal import reply_losses
from parlai_empathy.models.generation.chat import ChatFormat
from parlai_empathy.models.generation.decoding import Decoding, generate
from parlai_empathy.models.pretrained import (
    describe,
    load_pretrained,
    load_tokenizer,
    origin_of,
    rebuild,
    revision_of,
)
from parlai_empathy.models.retrieval.biencoder import Truncation

_IGNORED = -100
_FLAG = "--base-model"

#: What was said before a reply. Bare texts alternate, and end with the user's.
Context = Sequence[str] | Sequence[Turn]


class Base(NamedTuple):
    """A language model as it comes."""

    transformer: Any
    tokenizer: Tokenizer
    origin: dict[str, Any]
    end_id: int

    @classmethod
    def pretrained(cls, name: str) -> "Base":
        """Load a whole model, or a PEFT adapter merged into its base model."""
        from transformers import AutoConfig

        adapter = SavedAdapter.find(name, _FLAG)
        whole = adapter.base if adapter else name
        flag = f"{_FLAG} {name}: its base model" if adapter else _FLAG
        config = load_pretrained(AutoConfig, whole, flag)
        made_for = " ".join(getattr(config, "architectures", None) or ["CausalLM"])
        if (
            not config.is_encoder_decoder
            and "CausalLM" not in made_for
            and "LMHead" not in made_for
        ):
            raise EmpathyError(f"{_FLAG} {name}: a {made_for}, which does not write text")
        transformer = load_pretrained(_loader(config.is_encoder_decoder), whole, flag).float()
        tokenizer = load_tokenizer(with_tokenizer(name), _FLAG)
        if tokenizer.eos_token_id is None:
            raise EmpathyError(f"{_FLAG} {name}: its tokenizer has no end-of-text token")
        origin = origin_of(name)
        if adapter:
            # peft freezes what it loads, and this model may be tuned further.
            transformer = adapter.merged_into(transformer, len(tokenizer)).requires_grad_()
            vars(transformer).pop("peft_config", None)
            origin |= {
                "revision": revision_of(name, ADAPTER_CONFIG),
                "adapter_of": origin_of(whole),
            }
        return cls(transformer, tokenizer.backend_tokenizer, origin, tokenizer.eos_token_id)

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "Base":
        loader = _loader(description["config"].get("is_encoder_decoder", False))
        transformer, tokenizer = rebuild(loader, description)
        if not description["is_tied"]:  # transformers 5 builds every T5 tied, and FLAN-T5 is not.
            output = transformer.get_output_embeddings()
            output.weight = nn.Parameter(output.weight.detach().clone())
        return cls(transformer, tokenizer, description["origin"], description["end_id"])


def with_tokenizer(name: str) -> str:
    """Name the model that has this one's tokenizer and chat template."""
    adapter = SavedAdapter.find(name, _FLAG)
    return adapter.with_tokenizer if adapter else name


def _loader(is_encoder_decoder: bool) -> Any:
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

    return AutoModelForSeq2SeqLM if is_encoder_decoder else AutoModelForCausalLM


def _turns_of(context: Context) -> Sequence[Turn]:
    turns = [item for item in context if isinstance(item, Turn)]
    return turns or Conversation.of(*context).turns


class Prompt(NamedTuple):
    ids: list[int]
    #: An encoder's output, (tokens, width). A causal model has none.
    states: Tensor | None = None


class Generator(nn.Module):
    def __init__(
        self,
        base: Base,
        truncation: Truncation,
        head_labels: Sequence[str] = (),
        second_encoder: TextEncoder | None = None,
        chat: Mapping[str, Any] | None = None,
        lora_rank: int | None = None,
    ) -> None:
        """`chat` comes from `chat_description`. Without it, a context is plain lines."""
        super().__init__()
        self.transformer, self.tokenizer, self.origin, self.end_id = base
        config = self.transformer.config
        self.is_causal = not config.is_encoder_decoder
        self.truncation = truncation
        self._opening, self._closing = special_ids(self.tokenizer)
        self._ids = token_ids(self.tokenizer)
        self.chat = ChatFormat(chat, self.tokenizer, self.origin["encoder"]) if chat else None
        if self.chat:
            self.end_id = self.chat.end_id(self.end_id)
        if lora_rank:
            add_lora(self.transformer, lora_rank)
        limits = (truncation.context_tokens, truncation.reply_tokens)
        frame = self.chat.frame_tokens if self.chat else len(self._opening)
        needed = (sum(limits) if self.is_causal else max(limits)) + frame + 2
        if needed > (getattr(config, "max_position_embeddings", None) or needed):
            raise EmpathyError(
                f"--text-truncate and --label-truncate need {needed} positions; "
                f"{self.origin['encoder']} has {config.max_position_embeddings}"
            )
        self.head = LabelHead(config.hidden_size, head_labels) if head_labels else None
        self.ensemble = None
        if second_encoder:
            if self.is_causal:
                raise EmpathyError("--ensemble joins two encoders, and a causal model has none")
            truncation.check(second_encoder)
            self.transformer.get_encoder().requires_grad_(False)
            self.ensemble = Ensemble(config.hidden_size, second_encoder)

    def description(self) -> dict[str, Any]:
        ends = (self.transformer.get_input_embeddings(), self.transformer.get_output_embeddings())
        base = describe(self.transformer, self.tokenizer, self.origin)
        base |= {"end_id": self.end_id, "is_tied": ends[0].weight is ends[1].weight}
        second = self.ensemble.encoder.description() if self.ensemble else None
        chat = self.chat.description if self.chat else None
        return {"base": base, "second_encoder": second, "chat": chat}

    def context_ids(self, context: Context, prefix: str = "") -> list[int]:
        """Give the context in the chat template or, without one, a line for each utterance."""
        turns, limit = _turns_of(context), self.truncation.context_tokens
        if self.chat:
            return self.chat.prompt_ids(turns, prefix, limit)
        lines = [turn.text.strip() for turn in turns]
        # T5 has no newline, so encoder-decoders get a bar.
        text = "".join(f"{line}\n" for line in lines) if self.is_causal else " | ".join(lines)
        lead = self._ids(prefix + "\n" * self.is_causal)[: limit - 1] if prefix else []
        ids = lead + self._ids(text[-limit * MAX_CHARACTERS_PER_TOKEN :])[len(lead) - limit :]
        return [*self._opening, *ids, *([] if self.is_causal else self._closing)] or [self.end_id]

    def reply_ids(self, reply: str) -> list[int]:
        limit = self.truncation.reply_tokens
        ids = self._ids(reply.strip()[: limit * MAX_CHARACTERS_PER_TOKEN])[:limit]
        return [*([] if self.is_causal else self._opening), *ids, self.end_id]

    def scored_text(self, reply: str) -> str:
        """The part of a reply that `reply_ids` keeps."""
        ids = self._ids(reply.strip())
        limit = self.truncation.reply_tokens
        return reply if len(ids) <= limit else str(self.tokenizer.decode(ids[:limit]))

    def prompts(self, contexts: Sequence[Context], prefixes: Sequence[str]) -> list[Prompt]:
        """Each context is encoded once, however many replies are then scored."""
        ids = list(map(self.context_ids, contexts, prefixes))
        if self.is_causal:
            return [Prompt(text_ids) for text_ids in ids]
        states = self._states(self.transformer.get_encoder(), ids)
        if self.ensemble:
            encoder, limit = self.ensemble.encoder, self.truncation.context_tokens
            texts = [tuple(turn.text for turn in _turns_of(context)) for context in contexts]
            seconds = encoder([encoder.context_tokens(lines, limit) for lines in texts])
            states = list(map(self.ensemble, states, seconds))
        return list(map(Prompt, ids, states))

    def context_vectors(self, prompts: Sequence[Prompt]) -> Tensor:
        """(prompts, width), for the label head."""
        states = [prompt.states for prompt in prompts if prompt.states is not None]
        states = states or self._states(self.transformer.base_model, [p.ids for p in prompts])
        return torch.stack([text_states.mean(dim=0) for text_states in states])

    def losses(self, prompts: Sequence[Prompt], replies: Sequence[list[int]]) -> Tensor:
        """Each reply's negative log-likelihood, summed over its tokens."""
        if self.is_causal:
            return reply_losses(self.transformer, [prompt.ids for prompt in prompts], replies)
        start = self.transformer.config.decoder_start_token_id
        inputs, targets = [[start, *reply[:-1]] for reply in replies], list(replies)
        groups = passes([len(embedded) for embedded in inputs], self.transformer.device)
        losses = []
        for group in groups:
            ids, _ = self._padded([inputs[index] for index in group])
            given = {"decoder_input_ids": ids, **self._encoded([prompts[i] for i in group])}
            # (texts, tokens, vocabulary)
            logits = self.transformer(**given, use_cache=False).logits
            right, _ = self._padded([targets[index] for index in group], _IGNORED)
            each = nn.functional.cross_entropy(
                logits.flatten(0, 1), right.flatten(), reduction="none"
            )
            losses.append(each.view_as(right).sum(dim=1))
        order = torch.tensor([index for group in groups for index in group])
        return torch.cat(losses)[order.argsort()]

    def replies(self, prompts: Sequence[Prompt], decoding: Decoding) -> list[str]:
        if self.is_causal:
            ids, mask = self._padded([prompt.ids[::-1] for prompt in prompts])
            given = {
                "input_ids": ids.flip(1),
                "attention_mask": mask.flip(1),
            }  # Padded on the left.
        else:
            given = self._encoded(prompts)
        keys = [prompt.ids for prompt in prompts]
        rows = generate(self.transformer, given, keys, decoding, self.end_id)
        texts = (self.tokenizer.decode(row).strip() for row in rows)
        if self.chat:
            return list(texts)
        # A model that was never fine-tuned goes on to write the next speaker's line.
        return [text.split("\n")[0].strip() for text in texts]

    def _states(self, network: Any, texts: Sequence[list[int]]) -> list[Tensor]:
        states: dict[int, Tensor] = {}
        for group in passes([len(text) for text in texts], self.transformer.device):
            ids, mask = self._padded([texts[index] for index in group])
            padded = network(input_ids=ids, attention_mask=mask)[0]
            states |= {
                i: text_states[: len(texts[i])]
                for i, text_states in zip(group, padded, strict=True)
            }
        return [states[index] for index in range(len(texts))]

    def _encoded(self, prompts: Sequence[Prompt]) -> dict[str, Any]:
        from transformers.modeling_outputs import BaseModelOutput

        states = [prompt.states for prompt in prompts if prompt.states is not None]
        padded = nn.utils.rnn.pad_sequence(states, batch_first=True)
        _, mask = self._padded([prompt.ids for prompt in prompts])
        return {"encoder_outputs": BaseModelOutput(padded), "attention_mask": mask}

    def _padded(self, texts: Sequence[list[int]], filler: int = 0) -> tuple[Tensor, Tensor]:
        width = max(map(len, texts))
        ids = [text + [filler] * (width - len(text)) for text in texts]
        mask = [[1] * len(text) + [0] * (width - len(text)) for text in texts]
        device = self.transformer.device
        return torch.tensor(ids, device=device), torch.tensor(mask, device=device)
