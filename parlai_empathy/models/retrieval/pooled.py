"""A model that replies from a pool, and ranks a prompt's choices in the same pass."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from parlai_empathy.core.options import pair_columns, positive_int, split_task
from parlai_empathy.core.samples import ASSISTANT, Answer, Prompt, Tally
from parlai_empathy.core.settings import setting
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files.location import CorpusMissing
from parlai_empathy.corpora.pools import DEFAULT_LIMIT, Pool, build_pool
from parlai_empathy.corpora.user_data import user_files
from parlai_empathy.corpora.user_data.pairs import PairColumns
from parlai_empathy.models.context import SAID, ContextSettings
from parlai_empathy.models.conversational import ContextModel
from parlai_empathy.models.retrieval.ranker import Ranker, Ranking
from parlai_empathy.safety import NO_FIT_REPLY, is_offensive

# Replies that differ only in case or punctuation are repeats too, and rank side by side.
_VARIANTS_OF_A_REPLY = 8
# The replies nearest to a swear word mostly hold it too.
_SPARE_FOR_THE_FILTER = 500

_log = logging.getLogger(__name__)


class PoolSettings(ContextSettings):
    pool: str | None = setting(
        None,
        f"Where replies come from: the training utterances of {', '.join(catalog.CORPORA)}, a "
        "file, or several with commas between. Defaults to the pool that a trained model was "
        "saved with, or else ed.",
    )
    pool_limit: int = setting(
        DEFAULT_LIMIT, "The most utterances to take from each source of --pool.", type=positive_int
    )
    pool_filter: str = setting(
        "reddit",
        "In a chat, pass over replies with offensive words: those from Reddit, those from any "
        "source, or none. Evaluation is never filtered.",
        choices=("reddit", "all", "none"),
    )
    #: True all through `train_model`. The default pool is then what is being trained on.
    empathy_training: bool = False
    #: Those of the task `empathy_file`, for when it is trained on.
    file: str | None = None
    context_column: str | None = None
    reply_column: str | None = None


class PooledModel(ContextModel):
    """A subclass gives `ranker`."""

    Settings: ClassVar[Any] = PoolSettings
    settings: PoolSettings
    #: The pool that came with a trained model, so that it chats without the corpus.
    saved_pool: Pool | None = None

    def ranker(self) -> Ranker:
        raise NotImplementedError

    @functools.cached_property
    def pool(self) -> Pool:
        settings = self.settings
        if settings.pool is None and self.saved_pool:
            return self.saved_pool
        sources = _default_sources(settings) if settings.pool is None else settings.pool
        columns = _training_columns(settings)
        try:
            return build_pool(sources, settings.location, settings.pool_limit, columns)
        except CorpusMissing as error:
            raise CorpusMissing(f"{error}, or give another --pool, such as sample") from error

    def pool_texts(self) -> Sequence[str]:
        return self.pool.texts

    def signature(self) -> dict[str, Any]:
        return {**super().signature(), "pool": dict(self.pool.sizes), "pool_hash": self.pool.hash}

    def answer(self, prompts: Sequence[Prompt]) -> list[Answer]:
        contexts = list(map(self.context_of, prompts))
        choices = [prompt.choices for prompt in prompts]
        rankings = self.ranker().rank(contexts, choices, self._shortlist_size(prompts))
        return list(map(self._answer, prompts, rankings))

    def _shortlist_size(self, prompts: Sequence[Prompt]) -> int:
        """Say how many of the pool's best replies it takes to be left with a usable one."""
        if self.settings.empathy_training:
            return 0  # Validation needs P@1,100 alone, and encoding the pool would take minutes.
        size = 1 + _VARIANTS_OF_A_REPLY * max(len(_said(prompt)) for prompt in prompts)
        if any(map(self._filtered_sources, prompts)):
            size += _SPARE_FOR_THE_FILTER
        return size

    def _filtered_sources(self, prompt: Prompt) -> set[str]:
        if not prompt.is_chat:
            return set()
        return {name for name, _ in self.pool.sizes if self.settings.pool_filter in ("all", name)}

    def _answer(self, prompt: Prompt, ranking: Ranking) -> Answer:
        text, source = self._reply(prompt, ranking.best)
        fields, tallies = {}, {}
        if source:
            fields["reply_source"] = source
        if source and not prompt.is_chat:
            tallies = {f"source_{name}": Tally(int(name == source)) for name, _ in self.pool.sizes}
        if ranking.label:
            fields[getattr(self.settings, "multitask", "label")] = ranking.label
        return Answer(text, fields=fields, tallies=tallies).ranked(prompt.choices, ranking.scores)

    def _reply(self, prompt: Prompt, shortlist: Sequence[int]) -> tuple[str | None, str | None]:
        """Pick the best usable reply of the shortlist, and name its source."""
        if not shortlist:
            return None, None
        texts, said = self.pool.texts, _said(prompt)
        said_letters = set(map(_letters, said))
        # Repeats go last, so only a pool with nothing new left in it repeats itself.
        new_first = sorted(
            shortlist, key=lambda i: (texts[i] in said, _letters(texts[i]) in said_letters)
        )
        filtered = self._filtered_sources(prompt)
        for index in new_first:
            source = self.pool.source_of(index)
            if source not in filtered or not is_offensive(texts[index]):
                return texts[index], source
        return NO_FIT_REPLY, None


def _said(prompt: Prompt) -> set[str]:
    """Give the model's own replies so far. In a benchmark, its side's turns are the corpus's."""
    if prompt.is_chat and SAID not in prompt.details:
        return {turn.text for turn in prompt.turns if turn.role == ASSISTANT}
    return set(prompt.details.get(SAID, ()))


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def _default_sources(settings: PoolSettings) -> str:
    """Name what is being trained on; in evaluation ED, but the sample's own on the sample."""
    tasks = list(map(split_task, settings.task.split(",")))
    if not settings.empathy_training:
        return "sample" if all(name == "empathy_sample" for name, _ in tasks) else "ed"
    corpus_of_task = {corpus.task: name for name, corpus in catalog.CORPORA.items()}
    sources = []
    for name, task_options in tasks:
        if name in corpus_of_task:
            sources.append(corpus_of_task[name])
        elif name == "empathy_file" and (file := task_options.get("file", settings.file)):
            sources.append(_training_file(file))
    if not sources:
        _log.warning(
            f"-t {settings.task} brings no pool, so the model will take its replies from "
            "EmpatheticDialogues. --pool names another."
        )
    return ",".join(sources) or "ed"


def _training_columns(settings: PoolSettings) -> dict[str, PairColumns]:
    """Give the columns that the user named in each file that is being trained on."""
    if not settings.empathy_training:
        return {}
    columns = {}
    for name, task_options in map(split_task, settings.task.split(",")):
        options = vars(settings) | task_options
        if name == "empathy_file" and options["file"]:
            columns[_training_file(options["file"])] = pair_columns(options)
    return columns


def _training_file(name: str) -> str:
    return str(user_files.split_file(Path(name).expanduser(), "train"))
