"""`empathy/retriever`: a bi-encoder over any Hugging Face encoder."""

import functools
import itertools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from parlai_empathy.core.samples import Prompt, Sample
from parlai_empathy.corpora.pools import Pool
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models import ranks
from parlai_empathy.models.checkpoint import Checkpoint, tensors_hash
from parlai_empathy.models.encoders.encoder import TextEncoder, Tokens
from parlai_empathy.models.reranking.second_stage import Reranked, SecondStage
from parlai_empathy.models.retrieval import index
from parlai_empathy.models.retrieval.biencoder import BiEncoder
from parlai_empathy.models.retrieval.contrast import Contrast
from parlai_empathy.models.retrieval.dense import DenseRanker, Partner
from parlai_empathy.models.retrieval.distillation import divergences
from parlai_empathy.models.retrieval.hubs import Hubs, with_newer
from parlai_empathy.models.retrieval.negatives import RecentReplies
from parlai_empathy.models.retrieval.pooled import PooledModel
from parlai_empathy.models.retrieval.ranker import Context
from parlai_empathy.models.retrieval.scorers import load_scorer, without_pool
from parlai_empathy.models.retrieval.settings import RetrieverSettings
from parlai_empathy.models.trainable.files import resume_path
from parlai_empathy.models.trainable.listener import Listener
from parlai_empathy.models.trainable.model import BatchFigures
from parlai_empathy.models.training import Trainer

#: In a model file. Files from before it was kept have none.
_LAST_CONTEXTS = "hubs/contexts"
#: Hard negatives are picked from so many replies of earlier batches.
_REMEMBERED_REPLIES = 1024

_log = logging.getLogger(__name__)


class Retriever(PooledModel, Listener):
    name = "empathy/retriever"
    Settings = RetrieverSettings
    settings: RetrieverSettings
    model_options = (*Listener.model_options, "temperature", "habits", "turn_marks")
    fixed_options = (*Listener.fixed_options, "habits")
    former_options = {"habits": False, "turn_marks": True}
    # These start from nothing, and have far to go in a short run.
    rate_factors = {"encoder.turn_marks": 10.0, "head": 10.0, "ensemble": 5.0, "habits": 100.0}

    def load(self) -> None:
        settings = self.settings
        self._partner = _Blended.of(settings) if settings.blend else None
        self._second_stage = SecondStage.of(settings)
        self._teacher = None
        if settings.teacher and self.is_training_run:
            self._teacher = load_scorer(settings.teacher, "--teacher", settings)
        self._recent = RecentReplies(_REMEMBERED_REPLIES + settings.batchsize)
        super().load()
        if not self.settings.turn_marks:
            self.network.encoder.turn_marks.detach().zero_()
        self._share_out_pool()

    def _share_out_pool(self) -> None:
        if ranks.size() > 1 and not self.is_training_run:
            self._ranker.encode_pool_on_all_ranks()

    @functools.cached_property
    def _searched_share(self) -> float | None:
        search = index.choose_search(self.settings.pool_search, len(self.pool.texts))
        return None if search == "exact" else self.settings.pool_search_share

    def build_network(self, checkpoint: Checkpoint | None) -> BiEncoder:
        settings = self.settings
        if self.is_training_run and settings.batchsize < 2:
            raise EmpathyError(
                f"{self.name} learns from a batch's other replies: give -bs 2 or more"
            )
        self._last_contexts: Tensor | None = None
        # Further training takes the pool of its own task, and makes saved context vectors stale.
        if checkpoint and not self.is_training_run:
            texts, sizes = checkpoint.header["pool"]
            self.saved_pool = Pool(tuple(texts), tuple(map(tuple, sizes)))
            self._last_contexts = checkpoint.tensors.get(_LAST_CONTEXTS)
        self.pool_texts()  # A wrong pool should fail now, not after a download or an epoch.
        if settings.habits and not checkpoint and not self.is_training_run:
            raise EmpathyError("--habits adds a layer that needs parlai train_model first")
        parts = self.parts(checkpoint)
        if checkpoint:
            encoder = TextEncoder.from_description(checkpoint.header["encoder"])
        else:
            encoder = TextEncoder.pretrained(settings.encoder)
        if encoder.other_similarity and not self.is_training_run:
            _log.warning(
                f"--encoder {settings.encoder}: made for {encoder.other_similarity} similarity. "
                f"{self.name} ranks by the cosine, so its figures are not the encoder's own."
            )
        encoder.turn_marks.requires_grad_(settings.turn_marks)
        return BiEncoder(encoder, *parts, settings.habits)

    def header(self) -> dict[str, Any]:
        return {**super().header(), "pool": (self.pool.texts, self.pool.sizes)}

    def attachments(self) -> dict[str, Tensor]:
        tensors = super().attachments() | self._recent.state()
        if self._last_contexts is not None:
            tensors[_LAST_CONTEXTS] = self._last_contexts
        return tensors

    def _training_aids(self) -> dict[str, Any]:
        """Give what a stage of training records of its negatives and teacher; None if unused."""
        settings, teacher = self.settings, self._teacher
        return {
            "hard_negatives": settings.hard_negatives or None,
            "teacher": teacher.signature()["weights"] if teacher else None,
            "teacher_weight": settings.teacher_weight if teacher else None,
            "teacher_candidates": settings.teacher_candidates if teacher else None,
        }

    def trainer(self) -> Trainer:
        if self._trainer is None:
            super().trainer()
            aids = self._training_aids().items()
            self.stages[-1].update({key: value for key, value in aids if value is not None})
        return super().trainer()

    def resume(self, checkpoint: Checkpoint) -> None:
        super().resume(checkpoint)
        for key, value in self._training_aids().items():
            if (before := self.stages[-1].get(key)) != value:
                raise EmpathyError(
                    f"{resume_path(self.settings)}: a run with {key} {before or 'off'}; repeat "
                    "that to resume it, or choose another --model-file"
                )
        self._recent.restore(checkpoint.tensors)
        self._last_contexts = checkpoint.tensors.get(_LAST_CONTEXTS)

    def _hubs(self) -> Hubs | None:
        settings = self.settings
        if not settings.hub_discount:
            return None
        if self._last_contexts is None:
            raise EmpathyError(
                f"--hub-discount: {settings.model_file or settings.encoder} holds no "
                "contexts from training; parlai train_model keeps them"
            )
        return Hubs(self._last_contexts, settings.temperature, settings.hub_discount)

    def weights_changed(self) -> None:
        self._ranker = DenseRanker(
            self.network,
            self.pool_texts,
            is_lasting=not self.is_training_run,
            prepender=self.prepender,
            pool_precision=self.settings.pool_precision,
            searched_share=self._searched_share,
            partner=self._partner.weighted(self.settings.blend_weight) if self._partner else None,
            hubs=self._hubs(),
        )
        # Another model's training batches would fill the cache with vectors that are used once.
        self._helping_ranker = DenseRanker(self.network, self.pool_texts, False, self.prepender)

    def ranker(self) -> Any:
        """Give the `DenseRanker`, or with `--reranker` both stages."""
        if self._second_stage:
            return Reranked(self._ranker, self._second_stage, self.pool.texts)
        return self._ranker

    def logits(
        self, contexts: Sequence[Context], candidates: Sequence[Sequence[str]]
    ) -> list[list[float]]:
        """Score each context's candidates as the training loss does, for another model's use."""
        recent = [context[-self.settings.history_size :] for context in contexts]
        rankings = self._helping_ranker.rank(recent, candidates, 0)
        return [[score / self.settings.temperature for score in r.scores] for r in rankings]

    def vectors_of(
        self, prompts: Sequence[Prompt], replies: Sequence[str]
    ) -> tuple[Tensor, Tensor]:
        """Encode contexts and replies, for another model's use."""
        vectors = self._helping_ranker.vectors
        queries = vectors.of_contexts(list(map(self.context_of, prompts)))
        return queries, vectors.of_tokens(vectors.tokenise(replies))

    def remember(self, samples: Sequence[Sample]) -> None:
        if self.settings.hard_negatives:
            self._recent.add_samples(samples)

    def losses(self, samples: Sequence[Sample]) -> tuple[Tensor, BatchFigures]:
        settings, network = self.settings, self.network
        contexts = [self.context_of(sample.prompt) for sample in samples]
        prefixes = self.training_prefixes(contexts, samples)
        encode = functools.partial(self.rows, network)
        gold = self._reply_tokens(samples)
        batch = Contrast.of(list(map(network.context_tokens, contexts, prefixes)), gold, encode)
        self._last_contexts = with_newer(self._last_contexts, batch.queries)
        negatives = self._hard_negatives(batch, samples)
        wrong = self._reply_tokens(negatives)
        batch = batch.with_negatives(wrong, encode)
        loss, figures = network.loss_of(batch, settings.temperature, self.head_gold(samples))
        if self._teacher:
            sample_of = dict(zip([*gold, *wrong], [*samples, *negatives], strict=True))
            figures["teacher_kl"] = divergences(
                self._teacher,
                contexts,
                [sample_of[tokens].references[0] for tokens in batch.columns],
                batch.scores() / settings.temperature,
                batch.right,
                settings.teacher_candidates,
            )
            loss = loss + settings.teacher_weight * figures["teacher_kl"].mean()
        return loss, figures

    def _reply_tokens(self, samples: Sequence[Sample]) -> list[Tokens]:
        replies = [sample.references[0] for sample in samples]
        prefixes = self.training_prefixes([[reply] for reply in replies], samples)
        return list(map(self.network.reply_tokens, replies, prefixes))

    def _hard_negatives(self, batch: Contrast, samples: Sequence[Sample]) -> list[Sample]:
        """Pick from earlier batches, by the vectors that their replies had then."""
        if not (count := self.settings.hard_negatives):
            return []
        self._recent.add_vectors(batch.keys[batch.right])
        hardest = self._recent.hardest(batch.queries, samples, count, skipped_newest=len(samples))
        return list(itertools.chain.from_iterable(hardest))

    def signature(self) -> dict[str, Any]:
        signature = {
            **super().signature(),
            **self.network.encoder.origin,
            "habits": self.settings.habits or None,
            "pool_precision": self._ranker.vectors.pool_precision,
            "pool_search_share": self._searched_share,
        }
        if not self.settings.turn_marks:
            signature["turn_marks"] = False
        if self._second_stage:
            signature |= self._second_stage.signature()
            signature["parameters"] += signature["reranker"]["parameters"]
        if hubs := self._hubs():
            signature["hubs"] = vars(hubs) | {"contexts": tensors_hash({"": hubs.contexts})}
        if self._partner:
            partner = self._partner.signature()
            blend = without_pool(partner)
            if partner["pool_precision"] != signature["pool_precision"]:
                blend["pool_precision"] = partner["pool_precision"]
            signature["blend"] = {"weight": self.settings.blend_weight, **blend}
            signature["parameters"] += partner["parameters"]
        return signature


class _Blended(Retriever):
    """The model of `--blend`. It lends its vectors, and its own pool is never used."""

    @classmethod
    def of(cls, settings: RetrieverSettings) -> "_Blended":
        return cls(
            model_file=Path(str(settings.blend)).expanduser(),
            pool_search="exact",
            no_cuda=settings.no_cuda,
            pool_precision=settings.pool_precision,
        )

    def _share_out_pool(self) -> None:
        pass

    def weighted(self, weight: float) -> Partner:
        return Partner(self._ranker.vectors, weight, self.settings.history_size)
