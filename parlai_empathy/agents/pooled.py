"""An agent that replies from a pool, and ranks the teacher's candidates in the same pass."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from parlai.core.metrics import AverageMetric

from parlai_empathy.agents.base import EmpathyAgent, Request, ranked_fields
from parlai_empathy.core.options import data_location, pair_columns, positive_int, split_task
from parlai_empathy.corpora import catalog, user_files
from parlai_empathy.corpora.files.location import CorpusMissing
from parlai_empathy.corpora.pairs import PairColumns
from parlai_empathy.corpora.pools import DEFAULT_LIMIT, Pool, build_pool
from parlai_empathy.models.retrieval.ranker import Ranker, Ranking
from parlai_empathy.safety import NO_FIT_REPLY, is_offensive

# Replies that differ only in case or punctuation are repeats too, and rank side by side.
_VARIANTS_OF_A_REPLY = 8
# The replies nearest to a swear word mostly hold it too.
_SPARE_FOR_THE_FILTER = 500


def _training_file(name: str) -> str:
    return str(user_files.split_file(Path(name).expanduser(), "train"))


class PooledAgent(EmpathyAgent):
    """A subclass gives `ranker`."""

    #: The pool that came with a trained model, so that it chats without the corpus.
    saved_pool: Pool | None = None

    @classmethod
    def add_flags(cls, group: Any) -> None:
        super().add_flags(group)
        group.add_argument(
            "--pool",
            help=f"Where replies come from: the training utterances of {', '.join(catalog.CORPORA)}"
            ", a file, or several with commas between. Defaults to the pool that a trained model "
            "was saved with, or else ed.",
        )
        group.add_argument(
            "--pool-limit",
            type=positive_int,
            default=DEFAULT_LIMIT,
            help="The most utterances to take from each source of --pool.",
        )
        group.add_argument(
            "--pool-filter",
            choices=("reddit", "all", "none"),
            default="reddit",
            help="In a chat, pass over replies with offensive words: those from Reddit, those "
            "from any source, or none. Evaluation is never filtered.",
        )

    def ranker(self) -> Ranker:
        raise NotImplementedError

    @functools.cached_property
    def pool(self) -> Pool:
        spec = self.opt["pool"]
        if spec is None and self.saved_pool:
            return self.saved_pool
        sources = self._default_pool() if spec is None else spec
        location, limit = data_location(self.opt), self.opt["pool_limit"]
        try:
            return build_pool(sources, location, limit, self._training_columns())
        except CorpusMissing as error:
            raise CorpusMissing(f"{error}, or give another --pool, such as sample") from error

    def _default_pool(self) -> str:
        """What is being trained on; in evaluation ED, but the sample's own on the sample."""
        corpora = {corpus.task: name for name, corpus in catalog.CORPORA.items()}
        tasks = self._tasks()
        if not self.opt.get("empathy_training"):
            return "sample" if all(name == "empathy_sample" for name, _ in tasks) else "ed"
        sources = []
        for name, settings in tasks:
            if name in corpora:
                sources.append(corpora[name])
            elif name == "empathy_file" and (file := settings.get("file", self.opt.get("file"))):
                sources.append(_training_file(file))
        return ",".join(sources) or "ed"

    def _training_columns(self) -> dict[str, PairColumns]:
        """The columns that the user named in each file that is being trained on."""
        if not self.opt.get("empathy_training"):
            return {}
        tasks = [{**self.opt, **given} for name, given in self._tasks() if name == "empathy_file"]
        return {
            _training_file(task["file"]): pair_columns(task) for task in tasks if task.get("file")
        }

    def _tasks(self) -> list[tuple[str, dict[str, str]]]:
        return [split_task(task) for task in (self.opt.get("task") or "").split(",")]

    def pool_texts(self) -> Sequence[str]:
        return self.pool.texts

    def signature(self) -> dict[str, Any]:
        return {**super().signature(), "pool": dict(self.pool.sizes), "pool_hash": self.pool.hash}

    def answer(self, requests: Sequence[Request]) -> list[dict[str, Any]]:
        # Validation needs P@1,100 alone, and encoding the pool would take minutes each time.
        top = 1 + _VARIANTS_OF_A_REPLY * max(len(request.said) for request in requests)
        if any(map(self._filtered_sources, requests)):
            top += _SPARE_FOR_THE_FILTER
        rankings = self.ranker().rank(
            [request.context for request in requests],
            [request.candidates for request in requests],
            0 if self.opt.get("empathy_training") else top,
        )
        return [
            ranked_fields(request.candidates, ranking.scores)
            | self._reply_fields(request, ranking)
            | ({self.opt["multitask"]: ranking.label} if ranking.label else {})
            for request, ranking in zip(requests, rankings, strict=True)
        ]

    def _filtered_sources(self, request: Request) -> set[str]:
        if not request.is_chat:
            return set()
        choice = self.opt["pool_filter"]
        return {name for name, _ in self.pool.sizes if choice in ("all", name)}

    def _reply_fields(self, request: Request, ranking: Ranking) -> dict[str, Any]:
        if not ranking.best:
            return {}
        texts, said = self.pool.texts, set(map(_letters, request.said))
        # Only a pool with nothing new left in it repeats itself.
        order = sorted(
            ranking.best, key=lambda i: (texts[i] in request.said, _letters(texts[i]) in said)
        )
        filtered = self._filtered_sources(request)
        fit = (
            i for i in order if not (self.pool.source_of(i) in filtered and is_offensive(texts[i]))
        )
        if (index := next(fit, None)) is None:
            return {"text": NO_FIT_REPLY}
        source = self.pool.source_of(index)
        fields: dict[str, Any] = {"text": texts[index], "reply_source": source}
        if not request.is_chat:
            fields["metrics"] = {
                f"source_{name}": AverageMetric(name == source) for name, _ in self.pool.sizes
            }
        return fields


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))
