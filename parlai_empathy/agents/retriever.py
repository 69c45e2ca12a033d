"""`empathy/retriever`: a bi-encoder over any Hugging Face encoder."""

import functools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from parlai.core.message import Message
from parlai.core.opt import Opt
from parlai.utils import logging
from torch import Tensor

from parlai_empathy.agents.base import Request
from parlai_empathy.agents.listener import ListenerAgent
from parlai_empathy.agents.pooled import PooledAgent
from parlai_empathy.agents.trainable import flag_of
from parlai_empathy.corpora.pools import Pool
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models import ranks
from parlai_empathy.models.checkpoint import Checkpoint, tensors_hash
from parlai_empathy.models.encoders.encoder import DEFAULT_ENCODER, TextEncoder, Tokens
from parlai_empathy.models.retrieval import index
from parlai_empathy.models.retrieval.biencoder import BiEncoder
from parlai_empathy.models.retrieval.dense import POOL_PRECISIONS, DenseRanker, Partner
from parlai_empathy.models.retrieval.hubs import Hubs, with_newer

#: In a model file. Files from before it was kept have none.
_LAST_CONTEXTS = "hubs/contexts"


class RetrieverAgent(PooledAgent, ListenerAgent):
    name = "empathy/retriever"
    model_options = (*ListenerAgent.model_options, "temperature", "habits")
    fixed_options = (*ListenerAgent.fixed_options, "habits")
    former_options = {"habits": False}
    training_defaults = {"batchsize": 64, "validation_metric": "p@1,100"}
    default_learning_rate = 2e-4
    # These start from nothing, and have far to go in a short run.
    rate_factors = {"encoder.turn_marks": 10.0, "head": 10.0, "ensemble": 5.0, "habits": 100.0}

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--encoder",
            default=DEFAULT_ENCODER,
            metavar="NAME_OR_FOLDER",
            help="A Hugging Face encoder, such as google-bert/bert-base-uncased.",
        )
        group.add_argument(
            "--temperature",
            type=float,
            default=0.05,
            help="Cosines are divided by this in the training loss.",
        )
        group.add_argument(
            "--habits",
            type="bool",
            default=False,
            help="Also learn to match how texts are typed: capitals, punctuation and length.",
        )
        group.add_argument(
            "--blend",
            metavar="MODEL_FILE",
            help="Add another trained retriever's scores to this one's. Not for training.",
        )
        group.add_argument(
            "--blend-weight",
            type=float,
            default=0.25,
            help="What the scores of --blend are multiplied by.",
        )
        group.add_argument(
            "--hub-discount",
            type=float,
            default=0.0,
            help="Take this share of a reply's appeal after any context off its score; 1 is all "
            "of it. Not for training.",
        )
        group.add_argument(
            "--pool-precision",
            choices=POOL_PRECISIONS,
            default="float32",
            help="int8 encodes the pool faster on a CPU, and changes a few replies but no P@1,100. "
            "Where it cannot be used, float32 is.",
        )
        group.add_argument(
            "--pool-search",
            choices=index.SEARCHES,
            default="auto",
            help=f"auto is exact up to {index.MOST_SEARCHED_EXACTLY:,} replies, and then faiss.",
        )
        group.add_argument(
            "--pool-search-share",
            type=float,
            default=index.DEFAULT_SHARE,
            help="How much of the pool faiss reads for a reply. More is slower, and misses less.",
        )

    def build(self) -> None:
        if not 0 < self.opt["pool_search_share"] <= 1:
            raise EmpathyError("--pool-search-share must be above 0 and at most 1")
        for key in ("blend_weight", "hub_discount"):
            if not 0 <= self.opt[key] < math.inf:
                raise EmpathyError(f"{flag_of(key)} must be a number from 0 up")
        for key in ("blend", "hub_discount"):
            if self.opt[key] and self.is_training_run:
                raise EmpathyError(f"{flag_of(key)} is for eval_model and chats: train without it")
        self._partner = _Blended.load(self.opt) if self.opt["blend"] else None
        super().build()
        self._share_out_pool()

    def _share_out_pool(self) -> None:
        if ranks.size() > 1 and not self.is_training_run:
            self._ranker.encode_pool_on_all_ranks()

    @functools.cached_property
    def _searched_share(self) -> float | None:
        is_exact = index.choose_search(self.opt["pool_search"], len(self.pool.texts)) == "exact"
        return None if is_exact else float(self.opt["pool_search_share"])

    def build_model(self, checkpoint: Checkpoint | None) -> BiEncoder:
        if self.is_training_run and self.opt["batchsize"] < 2:
            raise EmpathyError(
                f"{self.name} learns from a batch's other replies: give -bs 2 or more"
            )
        # A further stage of training takes the pool of its own task.
        if checkpoint and not self.is_training_run:
            texts, sizes = checkpoint.header["pool"]
            self.saved_pool = Pool(tuple(texts), tuple(map(tuple, sizes)))
        self.pool_texts()  # A wrong pool should fail now, not after a download or an epoch.
        if self.opt["habits"] and not checkpoint and not self.is_training_run:
            raise EmpathyError("--habits adds a layer that needs parlai train_model first")
        # Drop the saved context vectors: further training makes them stale.
        saved = checkpoint.tensors if checkpoint and not self.is_training_run else {}
        self._last_contexts = saved.get(_LAST_CONTEXTS)
        parts = (*self.parts(checkpoint), self.opt["habits"])
        if checkpoint:
            return BiEncoder(TextEncoder.from_description(checkpoint.header["encoder"]), *parts)
        encoder = TextEncoder.pretrained(self.opt["encoder"])
        if encoder.other_similarity and not self.is_training_run:
            logging.warning(
                f"--encoder {self.opt['encoder']}: made for {encoder.other_similarity} similarity. "
                f"{self.name} ranks by the cosine, so its figures are not the encoder's own."
            )
        return BiEncoder(encoder, *parts)

    def header(self) -> dict[str, Any]:
        return {**super().header(), "pool": (self.pool.texts, self.pool.sizes)}

    def attachments(self) -> dict[str, Tensor]:
        kept = {} if self._last_contexts is None else {_LAST_CONTEXTS: self._last_contexts}
        return super().attachments() | kept

    def _resume(self, checkpoint: Checkpoint) -> None:
        super()._resume(checkpoint)
        self._last_contexts = checkpoint.tensors.get(_LAST_CONTEXTS)

    def _hubs(self) -> Hubs | None:
        if not self.opt["hub_discount"]:
            return None
        if self._last_contexts is None:
            raise EmpathyError(
                f"--hub-discount: {self.opt.get('model_file') or self.opt['encoder']} holds no "
                "contexts from training; parlai train_model keeps them"
            )
        return Hubs(self._last_contexts, self.opt["temperature"], self.opt["hub_discount"])

    def weights_changed(self) -> None:
        self._ranker = DenseRanker(
            self.model,
            self.pool_texts,
            is_lasting=not self.is_training_run,
            prepender=self.prepender,
            pool_precision=self.opt["pool_precision"],
            searched_share=self._searched_share,
            partner=self._partner.weighted(self.opt["blend_weight"]) if self._partner else None,
            hubs=self._hubs(),
        )

    def ranker(self) -> DenseRanker:
        return self._ranker

    def losses(
        self, requests: Sequence[Request], messages: Sequence[Message]
    ) -> tuple[Tensor, Mapping[str, Tensor]]:
        contexts = [request.context for request in requests]
        replies = [message["labels"][0] for message in messages]
        reply_prefixes = self.training_prefixes([[reply] for reply in replies], messages)

        def encode(contexts_then_replies: Sequence[Tokens]) -> Tensor:
            vectors = self.rows(self.model, contexts_then_replies)
            self._last_contexts = with_newer(self._last_contexts, vectors[: len(contexts)])
            return vectors

        return self.model.loss(
            list(
                map(self.model.context_tokens, contexts, self.training_prefixes(contexts, messages))
            ),
            list(map(self.model.reply_tokens, replies, reply_prefixes)),
            self.opt["temperature"],
            self.head_gold(messages),
            encode,
        )

    def signature(self) -> dict[str, Any]:
        signature = {
            **super().signature(),
            **self.model.encoder.origin,
            "habits": self.opt["habits"] or None,
            "pool_precision": self._ranker.vectors.pool_precision,
            "pool_search_share": self._searched_share,
        }
        if hubs := self._hubs():
            signature["hubs"] = vars(hubs) | {"contexts": tensors_hash({"": hubs.contexts})}
        if self._partner:
            other = {k: v for k, v in self._partner.signature().items() if not k.startswith("pool")}
            signature["blend"] = {"weight": self.opt["blend_weight"], **other}
            partner_precision = self._partner.ranker().vectors.pool_precision
            if partner_precision != signature["pool_precision"]:
                signature["blend"]["pool_precision"] = partner_precision
            signature["parameters"] += other["parameters"]
        return signature


class _Blended(RetrieverAgent):
    """The model of `--blend`. It lends its vectors, and its own pool is never used."""

    @classmethod
    def load(cls, opt: Mapping[str, Any]) -> "_Blended":
        shared = {key: opt[key] for key in ("no_cuda", "pool_precision")}
        return cls(Opt(model_file=Path(opt["blend"]).expanduser(), pool_search="exact", **shared))

    def _share_out_pool(self) -> None:
        pass

    def weighted(self, weight: float) -> Partner:
        return Partner(self.ranker().vectors, weight, self.opt["history_size"])
