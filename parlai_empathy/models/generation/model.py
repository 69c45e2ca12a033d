"""`empathy/generator`: a listener that writes, from any Hugging Face language model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from torch import Tensor

from parlai_empathy.core.options import SWITCH, positive_int
from parlai_empathy.core.samples import Answer, Prompt, Sample, Tally, Turn, alternating
from parlai_empathy.core.settings import flag_of, setting
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models import ranks
from parlai_empathy.models.adapters import named_as_wrapped
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classification.prepend import prefixes_of
from parlai_empathy.models.generation.chat import chat_description
from parlai_empathy.models.generation.decoding import METHODS, Decoding
from parlai_empathy.models.generation.generator import Base, Generator, with_tokenizer
from parlai_empathy.models.generation.generator import Prompt as EncodedPrompt
from parlai_empathy.models.generation.waiting import WaitingTurns
from parlai_empathy.models.trainable.listener import Listener, ListenerSettings
from parlai_empathy.models.trainable.model import BatchFigures
from parlai_empathy.models.trainable.settings import learning_rate_setting
from parlai_empathy.models.training import Trainer

DEFAULT_BASE_MODEL = "google/flan-t5-small"

_WORDS = Tokenizer13a()

Turns = tuple[Turn, ...]


class GeneratorSettings(ListenerSettings):
    learningrate: float = learning_rate_setting(5e-4)
    encoder: str = setting(
        DEFAULT_BASE_MODEL,
        "A Hugging Face encoder-decoder or causal model, such as distilbert/distilgpt2, or a PEFT "
        "adapter of one.",
        "--base-model",
        "--encoder",
        metavar="NAME_OR_FOLDER",
    )
    chat_template: bool = setting(
        True,
        "Put the conversation in a causal model's chat template, if it has one, and on ED "
        "learn from the listener's turns only. Otherwise each utterance is a plain line.",
        **SWITCH,
    )
    lora: bool = setting(
        False, "Freeze the model, and train a low-rank update of each linear layer.", **SWITCH
    )
    lora_rank: int = setting(16, "The rank of each update, for --lora.", type=positive_int)
    whole_conversations: bool = setting(
        False,
        "Learn from all of a conversation's replies in one step. A causal model then reads the "
        "conversation once, if --history-size and --text-truncate hold it.",
        **SWITCH,
    )
    inference: str = setting(Decoding.inference, "How to decode.", choices=METHODS)
    beam_size: int = setting(Decoding.beam_size, "Beams, for --inference beam.", type=positive_int)
    beam_length_penalty: float = setting(
        Decoding.beam_length_penalty,
        "A beam's log-likelihood is divided by its length to this power.",
    )
    beam_min_length: int = setting(Decoding.beam_min_length, "The fewest tokens in a reply.")
    beam_block_ngram: int = setting(
        Decoding.beam_block_ngram, "No n-gram of this size recurs in a reply; -1 for no limit."
    )
    topp: float = setting(
        Decoding.topp, "The share of probability that --inference nucleus samples from."
    )
    topk: int = setting(
        Decoding.topk, "How many tokens --inference topk samples from.", type=positive_int
    )
    temperature: float = setting(
        Decoding.temperature, "Logits are divided by this before sampling."
    )
    sampling_seed: int = setting(Decoding.seed, "Seed for sampled replies.")
    skip_generation: bool = setting(
        False, "Report perplexity without writing replies. train_model never writes them."
    )
    rank_candidates: bool = setting(
        False,
        "Rank the candidates by mean token likelihood, for P@1,100. It is slow.",
        "-rc",
        "--rank-candidates",
    )
    #: A chat needs replies, whatever `skip_generation` a model was saved with.
    interactive_mode: bool = False

    def decoding(self) -> Decoding:
        return Decoding(
            inference=self.inference,
            beam_size=self.beam_size,
            beam_length_penalty=self.beam_length_penalty,
            beam_min_length=self.beam_min_length,
            beam_block_ngram=self.beam_block_ngram,
            topp=self.topp,
            topk=self.topk,
            temperature=self.temperature,
            seed=self.sampling_seed,
            max_tokens=self.label_truncate,
        )


class GenerativeListener(Listener):
    name = "empathy/generator"
    Settings = GeneratorSettings
    settings: GeneratorSettings
    rate_factors = {"head": 4.0}
    model_options = (
        *Listener.model_options,
        *("chat_template", "lora", "lora_rank", "whole_conversations"),
    )
    fixed_options = (*Listener.fixed_options, "lora")
    former_options = {"chat_template": False, "lora": False, "whole_conversations": False}

    network: Generator
    #: The last batch that was answered. `measure` is asked about it next.
    _answered: Mapping[Turns, EncodedPrompt] = {}

    def build_network(self, checkpoint: Checkpoint | None) -> Generator:
        self._decoding = self.settings.decoding()
        self._waiting = WaitingTurns()
        self._check_options(checkpoint.header["options"] if checkpoint else {})
        parts, settings = self.parts(checkpoint), self.settings
        if checkpoint:
            base = Base.from_description(checkpoint.header["base"])
            chat = checkpoint.header.get("chat")
        else:
            base = Base.pretrained(settings.encoder)
            may_chat = settings.chat_template and not base.transformer.config.is_encoder_decoder
            chat = None
            if may_chat:
                chat = chat_description(with_tokenizer(settings.encoder), "--base-model")
        if settings.chat_template and "chat_template" in settings.given and not chat:
            raise EmpathyError(
                f"--chat-template: {settings.encoder} has none, or was tuned without it"
            )
        self.change_settings(chat_template=chat is not None)
        return Generator(base, *parts, chat, settings.lora_rank if settings.lora else None)

    def _check_options(self, saved: Mapping[str, Any]) -> None:
        settings = self.settings
        if settings.lora and not saved.get("lora") and not self.is_training_run:
            raise EmpathyError("--lora adds layers that need parlai train_model first")
        if settings.lora_rank != GeneratorSettings.lora_rank and not settings.lora:
            raise EmpathyError(f"--lora-rank {settings.lora_rank} needs --lora")
        fixed = {"chat_template": saved.get("chat_template"), "lora_rank": saved.get("lora")}
        for key, is_fixed in fixed.items():
            if is_fixed and saved[key] != getattr(settings, key):
                raise EmpathyError(
                    f"{settings.init_model or settings.model_file}: was made with "
                    f"{flag_of(key)} {saved[key]}, which is fixed"
                )

    def _load_weights(self, path: Path, saved: Mapping[str, Tensor]) -> None:
        super()._load_weights(path, named_as_wrapped(saved, self.network.state_dict().keys()))

    def trainer(self) -> Trainer:
        trainer = super().trainer()
        if self.settings.lora:
            self.stages[-1]["lora_rank"] = self.settings.lora_rank
        return trainer

    def turns_of(self, prompt: Prompt) -> Turns:
        """Give the turns of the prompt that the model reads."""
        if self.network.chat:
            return tuple(alternating(prompt.turns)[-self.settings.history_size :])
        return tuple(Prompt.of(*self.context_of(prompt)).turns)

    def train_step(self, samples: Sequence[Sample]) -> BatchFigures:
        if not self.settings.whole_conversations:
            return super().train_step(samples)
        batch = self._waiting.batch_after(ranks.first(samples))
        figures = super().train_step(batch) if batch else {}
        return {key: values.mean().expand(len(samples)) for key, values in figures.items()}

    def losses(self, samples: Sequence[Sample]) -> tuple[Tensor, BatchFigures]:
        contexts = [self.turns_of(sample.prompt) for sample in samples]
        prefixes = self.training_prefixes(_texts_of(contexts), samples)
        replies = [self.network.reply_ids(sample.references[0]) for sample in samples]
        rows = self.rows(self._loss_rows, list(zip(contexts, prefixes, replies, strict=True)))
        losses, vectors = rows[:, 0], rows[:, 1:]
        lengths = torch.tensor([len(reply) for reply in replies], device=losses.device)
        loss = losses.sum() / lengths.sum()
        if self.network.head:
            loss = self.network.head.averaged_with(loss, vectors, self.head_gold(samples))
        return loss, {"loss": losses / lengths}

    def _loss_rows(self, examples: Sequence[tuple[Turns, str, list[int]]]) -> Tensor:
        """Give each reply's loss and, for a label head, its context's vector after it."""
        contexts, prefixes, replies = zip(*examples, strict=True)
        encoded = self.network.prompts(contexts, prefixes)
        columns = [self.network.losses(encoded, replies)]
        if self.network.head:
            columns.append(self.network.context_vectors(encoded))
        return torch.column_stack(columns)

    def _encode(self, contexts: Sequence[Turns]) -> list[EncodedPrompt]:
        self.network.eval()
        return self.network.prompts(contexts, prefixes_of(self.prepender, _texts_of(contexts)))

    @torch.no_grad()
    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        contexts = list(map(self.turns_of, prompts))
        encoded = self._encode(contexts)
        self._answered = dict(zip(contexts, encoded, strict=True))
        texts: Sequence[str | None] = [None] * len(prompts)
        if self._writes_replies():
            texts = self.network.replies(encoded, self._decoding)
        all_fields = self._head_fields(encoded)
        answers = [Answer(t, fields=fields) for t, fields in zip(texts, all_fields, strict=True)]
        if self.settings.rank_candidates:
            return list(map(self._ranked, answers, encoded, [p.choices for p in prompts]))
        return answers

    def _writes_replies(self) -> bool:
        is_skipped = self.settings.skip_generation and not self.settings.interactive_mode
        return not (is_skipped or self.is_training_run)

    def _head_fields(self, encoded: Sequence[EncodedPrompt]) -> list[dict[str, str]]:
        if not self.network.head:
            return [{} for _ in encoded]
        labels = self.network.head.predict(self.network.context_vectors(encoded))
        return [{str(self.settings.multitask): label} for label in labels]

    def _ranked(self, answer: Answer, encoded: EncodedPrompt, choices: Sequence[str]) -> Answer:
        """Add the choices to the answer, in the order of their tokens' mean log-likelihood."""
        if not choices:
            return answer
        listed = [tuple(self.network.reply_ids(text)) for text in choices]
        distinct = list(dict.fromkeys(listed))  # Equal tokens must tie exactly.
        losses = self.network.losses([encoded] * len(distinct), list(map(list, distinct))).tolist()
        scores = {ids: -loss / len(ids) for ids, loss in zip(distinct, losses, strict=True)}
        return answer.ranked(choices, [scores[ids] for ids in listed])

    def weights_changed(self) -> None:
        self._answered = {}

    @torch.no_grad()
    def measure(self, prompts: Sequence[Prompt], texts: Sequence[str]) -> list[dict[str, Tally]]:
        contexts = list(map(self.turns_of, prompts))
        if all(context in self._answered for context in contexts):
            encoded = [self._answered[context] for context in contexts]
        else:
            encoded = self._encode(contexts)
        replies = list(map(self.network.reply_ids, texts))
        losses = self.network.losses(encoded, replies).tolist()
        return list(map(self._likelihood_tallies, texts, map(len, replies), losses))

    def _likelihood_tallies(self, text: str, tokens: int, loss: float) -> dict[str, Tally]:
        # The end of a reply counts as a word, as its end token counts as a token.
        words = len(_WORDS(self.network.scored_text(text)).split()) + 1
        return {
            "loss": Tally(loss, tokens),
            "ppl": Tally(loss, tokens, "perplexity"),
            "ppl_word": Tally(loss, words, "perplexity"),
        }

    def signature(self) -> dict[str, Any]:
        decoding = self._decoding.signature() if self._writes_replies() else {}
        tuning: dict[str, Any] = {}
        if self.network.chat:
            tuning["chat_template"] = True
        if self.settings.lora:
            tuning["lora_rank"] = self.settings.lora_rank
        return {**super().signature(), **self.network.origin, **tuning, **decoding}


def _texts_of(contexts: Sequence[Turns]) -> list[tuple[str, ...]]:
    return [tuple(turn.text for turn in turns) for turns in contexts]
