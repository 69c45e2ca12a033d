"""Scores from EQ-Bench's leaderboard, and the result files that its own program writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.published import published_table

FIGURES = published_table(
    ["EQ-Bench"],
    [
        ("gpt-4-1106-preview, revising", 86.05),
        ("gpt-4-0613, revising", 84.79),
        ("gpt-4-0125-preview", 83.87),
        ("OpenHermes-2.5-Mistral-7B", 66.89),
        ("gemma-2-2b-it", 60.86),
        ("Qwen2.5-3B-Instruct", 49.76),
        ("phi-2", 27.60),
        ("Llama-3.2-1B-Instruct", 22.65),
    ],
    "From the leaderboard of EQ-Bench v2, where an answer that was not parsed was asked for again.",
)
#: The field that marks a result file.
RESULTS = "raw_results"


def replies_in(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """Give a result file's raw replies, by the item's number."""
    if (version := content.get("eqbench_version", "v2")) != "v2":
        raise EmpathyError(f"{path}: answers EQ-Bench {version!s:.20}, and this task is v2")
    iterations = content[RESULTS]
    if not isinstance(iterations, dict) or len(iterations) != 1:
        raise EmpathyError(f"{path}: {RESULTS} must hold one iteration; score each in its own file")
    [iteration] = iterations.values()
    replies = iteration.get("raw_inference") if isinstance(iteration, dict) else None
    if not isinstance(replies, dict) or not replies:
        raise EmpathyError(f"{path}: {RESULTS} has no raw_inference, with a reply to each item")
    return replies
