"""`empathy/generator`: a listener that writes, from any Hugging Face language model."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import torch
from parlai.core.message import Message
from parlai.core.metrics import AverageMetric
from parlai.core.torch_generator_agent import PPLMetric
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from torch import Tensor

from parlai_empathy.agents.base import Request, ranked_fields
from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.core.options import positive_int
from parlai_empathy.models.checkpoint import Checkpoint
from parlai_empathy.models.classification.prepend import prefixes_of
from parlai_empathy.models.generation.decoding import METHODS, Decoding
from parlai_empathy.models.generation.generator import Base, Generator, Prompt
from parlai_empathy.models.retrieval.ranker import Context

DEFAULT_BASE_MODEL = "google/flan-t5-small"

_WORDS = Tokenizer13a()
_DECODING_FLAGS = (
    ("beam_size", positive_int, "Beams, for --inference beam."),
    (
        "beam_length_penalty",
        float,
        "A beam's log-likelihood is divided by its length to this power.",
    ),
    ("beam_min_length", int, "The fewest tokens in a reply."),
    ("beam_block_ngram", int, "No n-gram of this size recurs in a reply; -1 for no limit."),
    ("topp", float, "The share of probability that --inference nucleus samples from."),
    ("topk", positive_int, "How many tokens --inference topk samples from."),
    ("temperature", float, "Logits are divided by this before sampling."),
)


class GeneratorAgent(ListenerAgent):
    name = "empathy/generator"
    training_defaults = {"batchsize": 16, "validation_metric": "ppl"}
    default_learning_rate = 5e-4
    rate_factors = {"head": 4.0}

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--base-model",
            "--encoder",
            dest="encoder",
            default=DEFAULT_BASE_MODEL,
            metavar="NAME_OR_FOLDER",
            help="A Hugging Face encoder-decoder or causal model, such as distilbert/distilgpt2.",
        )
        group.add_argument("--inference", choices=METHODS, default="greedy", help="How to decode.")
        for name, kind, text in _DECODING_FLAGS:
            group.add_argument(f"--{name}", type=kind, default=getattr(Decoding, name), help=text)
        group.add_argument("--sampling-seed", type=int, default=0, help="Seed for sampled replies.")
        group.add_argument(
            "--skip-generation",
            type="bool",
            default=False,
            help="Report perplexity without writing replies. train_model never writes them.",
        )
        group.add_argument(
            "-rc",
            "--rank-candidates",
            type="bool",
            default=False,
            help="Rank the candidates by mean token likelihood, for P@1,100. It is slow.",
        )

    def build_model(self, checkpoint: Checkpoint | None) -> Generator:
        own = {"seed": self.opt["sampling_seed"], "max_tokens": self.opt["label_truncate"]}
        self._decoding = Decoding(**{f.name: self.opt.get(f.name) for f in fields(Decoding)} | own)
        parts = self.parts(checkpoint)
        if checkpoint:
            return Generator(Base.from_description(checkpoint.header["base"]), *parts)
        return Generator(Base.pretrained(self.opt["encoder"]), *parts)

    def losses(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> tuple[Tensor, Mapping[str, Tensor]]:
        contexts = [request.context for request in requests]
        prefixes = self.training_prefixes(contexts, messages)
        replies = [self.model.reply_ids(message["labels"][0]) for message in messages]
        rows = self.rows(self._loss_rows, list(zip(contexts, prefixes, replies, strict=True)))
        losses, vectors = rows[:, 0], rows[:, 1:]
        lengths = torch.tensor([len(reply) for reply in replies], device=losses.device)
        loss = losses.sum() / lengths.sum()
        if self.model.head:
            loss = self.model.head.averaged_with(loss, vectors, self.head_gold(messages))
        return loss, {"loss": losses / lengths}

    def _loss_rows(self, examples: Sequence[tuple[Context, str, list[int]]]) -> Tensor:
        """Each reply's loss and, for a label head, its context's vector after it."""
        contexts, prefixes, replies = zip(*examples, strict=True)
        prompts = self.model.prompts(contexts, prefixes)
        vectors = [self.model.context_vectors(prompts)] if self.model.head else []
        return torch.column_stack([self.model.losses(prompts, replies), *vectors])

    @torch.no_grad()
    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        self.model.eval()
        contexts = [request.context for request in requests]
        prompts = self._prompts = self.model.prompts(
            contexts, prefixes_of(self.prepender, contexts)
        )
        answers: list[dict[str, Any]] = [{} for _ in requests]
        if self._writes_replies():
            for answer, text in zip(
                answers, self.model.replies(prompts, self._decoding), strict=True
            ):
                answer["text"] = text
        if self.model.head:
            labels = self.model.head.predict(self.model.context_vectors(prompts))
            for answer, label in zip(answers, labels, strict=True):
                answer[self.opt["multitask"]] = label
        if self.opt["rank_candidates"]:
            for answer, prompt, request in zip(answers, prompts, requests, strict=True):
                answer |= ranked_fields(
                    request.candidates, self._likelihoods(prompt, request.candidates)
                )
        return answers

    def _writes_replies(self) -> bool:
        is_skipped = self.opt["skip_generation"] and not self.opt.get("interactive_mode")
        return not (is_skipped or self.is_training_run)

    def _likelihoods(self, prompt: Prompt, candidates: Sequence[str]) -> list[float]:
        if not candidates:
            return []
        listed = [tuple(self.model.reply_ids(text)) for text in candidates]
        distinct = list(dict.fromkeys(listed))  # Equal tokens must tie exactly.
        losses = self.model.losses([prompt] * len(distinct), [list(ids) for ids in distinct])
        scores = {
            ids: -loss / len(ids) for ids, loss in zip(distinct, losses.tolist(), strict=True)
        }
        return [scores[ids] for ids in listed]

    @torch.no_grad()
    def evaluate(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> list[dict[str, Any]]:
        answers = super().evaluate(requests, messages)
        golds = {row: m["eval_labels"][0] for row, m in enumerate(messages) if m.get("eval_labels")}
        if not golds:
            return answers
        replies = [self.model.reply_ids(gold) for gold in golds.values()]
        losses = self.model.losses([self._prompts[row] for row in golds], replies).tolist()
        for (row, gold), reply, loss in zip(golds.items(), replies, losses, strict=True):
            # The end of a reply counts as a word, as its end token counts as a token.
            words = len(_WORDS(self.model.scored_text(gold)).split()) + 1
            answers[row]["metrics"] = {
                "loss": AverageMetric(loss, len(reply)),
                "ppl": PPLMetric(loss, len(reply)),
                "ppl_word": PPLMetric(loss, words),
            }
        return answers

    def signature(self) -> dict[str, Any]:
        decoding = self._decoding.signature() if self._writes_replies() else {}
        return {**super().signature(), **self.model.origin, **decoding}
