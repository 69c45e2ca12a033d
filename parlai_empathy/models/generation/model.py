"""`empathy/generator`: a listener that writes, from any Hugging Face language model."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from torch import Tensor

from parlai_empathy.core.options import positive_int
from parlai_empathy.core.samples import Answer, Prompt, Sample, Tally
from parlai_empathy.core.settings import setting
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classification.prepend import prefixes_of
from parlai_empathy.models.generation.decoding import METHODS, Decoding
from parlai_empathy.models.generation.generator import Base, Generator
from parlai_empathy.models.generation.generator import Prompt as EncodedPrompt
from parlai_empathy.models.retrieval.ranker import Context
from parlai_empathy.models.trainable.listener import Listener, ListenerSettings
from parlai_empathy.models.trainable.model import BatchFigures
from parlai_empathy.models.trainable.settings import learning_rate_setting

DEFAULT_BASE_MODEL = "google/flan-t5-small"

_WORDS = Tokenizer13a()


class GeneratorSettings(ListenerSettings):
    learningrate: float = learning_rate_setting(5e-4)
    encoder: str = setting(
        DEFAULT_BASE_MODEL,
        "A Hugging Face encoder-decoder or causal model, such as distilbert/distilgpt2.",
        "--base-model",
        "--encoder",
        metavar="NAME_OR_FOLDER",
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

    network: Generator
    #: The last batch that was answered. `measure` is asked about it next.
    _answered: Mapping[tuple[str, ...], EncodedPrompt] = {}

    def build_network(self, checkpoint: Checkpoint | None) -> Generator:
        self._decoding = self.settings.decoding()
        parts = self.parts(checkpoint)
        if checkpoint:
            return Generator(Base.from_description(checkpoint.header["base"]), *parts)
        return Generator(Base.pretrained(self.settings.encoder), *parts)

    def losses(self, samples: Sequence[Sample]) -> tuple[Tensor, BatchFigures]:
        contexts = [self.context_of(sample.prompt) for sample in samples]
        prefixes = self.training_prefixes(contexts, samples)
        replies = [self.network.reply_ids(sample.references[0]) for sample in samples]
        rows = self.rows(self._loss_rows, list(zip(contexts, prefixes, replies, strict=True)))
        losses, vectors = rows[:, 0], rows[:, 1:]
        lengths = torch.tensor([len(reply) for reply in replies], device=losses.device)
        loss = losses.sum() / lengths.sum()
        if self.network.head:
            loss = self.network.head.averaged_with(loss, vectors, self.head_gold(samples))
        return loss, {"loss": losses / lengths}

    def _loss_rows(self, examples: Sequence[tuple[Context, str, list[int]]]) -> Tensor:
        """Give each reply's loss and, for a label head, its context's vector after it."""
        contexts, prefixes, replies = zip(*examples, strict=True)
        encoded = self.network.prompts(contexts, prefixes)
        columns = [self.network.losses(encoded, replies)]
        if self.network.head:
            columns.append(self.network.context_vectors(encoded))
        return torch.column_stack(columns)

    def _encode(self, contexts: Sequence[Context]) -> list[EncodedPrompt]:
        self.network.eval()
        return self.network.prompts(contexts, prefixes_of(self.prepender, contexts))

    @torch.no_grad()
    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        contexts = list(map(self.context_of, prompts))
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
        contexts = list(map(self.context_of, prompts))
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
        return {**super().signature(), **self.network.origin, **decoding}
