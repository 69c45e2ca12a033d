"""The functions of the Python API. Their errors and notes name keywords, not flags."""

import inspect
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from parlai_empathy import loading
from parlai_empathy.core.results import Result
from parlai_empathy.core.settings import refuse_unknown
from parlai_empathy.errors import EmpathyError

#: The flags whose keyword is not simply their name with underscores.
_KEYWORDS = {
    "-t": "task",
    "-m": "model",
    "-mf": "model_file",
    "-bs": "batchsize",
    "-dt": "split",
    "--datatype": "split",
}
#: A flag as a message has it. One inside a path, a quotation or another command stays as it is.
_FLAG = re.compile(
    r"`[^`]*`|pip install.*|(?<![^\s(])(--[a-z][a-z-]*|-(?:t|mf?|bs|dt))(?![\w-]|\.\w)"
)


def evaluate(
    task: Any, model: Any = None, split: str = "test", *, name: str | None = None, **settings: Any
) -> Result:
    """Have a model answer a task's samples, and score the answers.

    `task` is a name, a Python file or a `Task`. `model` is a name, a saved model's path, a
    `Model`, a ParlAI agent, or a function from a list of {"role", "content"} messages to a reply.
    `settings` are the flags of `empathy eval`, with underscores: `subset=100, batchsize=16`.
    `name` stands for the system in tables.
    """
    with _errors_in_keywords():
        result = loading.evaluate(task, model, split, settings)
    return replace(result, name=name or result.name, notes=list(map(in_keywords, result.notes)))


def score(replies: Any = None, *, rankings: Any = None, **settings: Any) -> Result:
    """Score replies that any system gave: a file, a list, a dict by id or a DataFrame.

    `settings` are the flags of `empathy score`, with underscores: `references=`, `task=`,
    `split=`, `protocol=` and so on. `rankings=` takes the place of replies: a ranker's scores
    for the candidates that `empathy score --export-candidates` wrote.
    """
    from parlai_empathy import scoring

    with _errors_in_keywords({"--empathy-data": "data"}):
        if (replies is None) == (rankings is None):
            raise EmpathyError("give either replies or rankings")
        if rankings is None:
            result: Result = scoring.score(replies, **settings)
        else:
            result = _score_rankings(rankings, **settings)
    return replace(result, notes=list(map(in_keywords, result.notes)))


def _score_rankings(
    rankings: Any,
    task: Any = None,
    split: str | None = None,
    data: Any = None,
    name: str | None = None,
    **settings: Any,
) -> Result:
    from parlai_empathy.scoring.rankings import ranking_task, score_rankings

    made = ranking_task(task, split, {"empathy_data": data, **settings})
    result = score_rankings(made, rankings)
    return replace(result, name=name or result.name)


def compare(runs: Any, **settings: Any) -> Any:
    """Test the differences between results or saved runs: a list, or a dict by name.

    `metrics=` names the figures to test; `resamples=` and `seed=` set the bootstrap.
    """
    from parlai_empathy import scoring

    with _errors_in_keywords():
        refuse_unknown(settings, _keywords_of(scoring.compare), "compare")
        comparison = scoring.compare(runs, **settings)
    return replace(comparison, notes=list(map(in_keywords, comparison.notes)))


def profile(conversations: Any, **settings: Any) -> list[dict[str, float]]:
    """Say what the assistant does in each conversation, a list of {"role", "content"} messages.

    Each dict has `asking`, `validating`, `restating`, `advising` and `self_disclosing`, from 0 to
    100, added up over the conversation. They are model-scored, and NaN where no reply is in
    English. `settings` are `profile_fit=`, `profile_encoder=` and `empathy_data=`.
    """
    from parlai_empathy.scoring.conversations import profile_conversations

    with _errors_in_keywords():
        return profile_conversations(conversations, settings, in_keywords)


def _keywords_of(function: Any) -> Collection[str]:
    return list(inspect.signature(function).parameters)


def in_keywords(message: str, keywords: Mapping[str, str] | None = None) -> str:
    """Reword a message for a caller in Python: `--reply-column` becomes `reply_column`."""
    spellings = _KEYWORDS | dict(keywords or {})

    def keyword(match: re.Match[str]) -> str:
        if not (flag := match[1]):
            return match[0]
        return spellings.get(flag) or flag.removeprefix("--").replace("-", "_")

    return _FLAG.sub(keyword, message)


@contextmanager
def _errors_in_keywords(keywords: Mapping[str, str] | None = None) -> Iterator[None]:
    try:
        yield
    except EmpathyError as error:
        error.args = (in_keywords(str(error), keywords),)
        raise
