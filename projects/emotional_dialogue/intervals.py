"""Each row's main figures with their intervals: `intervals.py runs/suite intervals.md [BUDGET]`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from parlai_empathy.benchmark.recipe import Row, load_recipe
from parlai_empathy.benchmark.results import finished_run
from parlai_empathy.core.display import Grid, cell_text, is_share
from parlai_empathy.core.intervals import RESAMPLES
from parlai_empathy.core.runs import Run
from parlai_empathy.files import write_text
from parlai_empathy.report.formats import to_markdown
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.comparing.comparison import compare_answers

#: The literature's figures for each group of the recipe.
KEYS = {
    "Emotion, MELD": ["f1_weighted"],
    "Emotion, EmoryNLP": ["f1_weighted"],
    "Emotion, DailyDialog": ["f1_micro"],
    "Emotion cause": ["f1_macro"],
    "Dialogue acts": ["accuracy"],
    "Emotional support": ["strategy_accuracy", "avg_bleu"],
    "Support strategy alone": ["accuracy"],
    "EmpatheticDialogues": ["avg_bleu"],
}
NOTE = (
    "95% intervals, by resampling conversations. Unusable: labels outside the set, or replies that "
    "were empty. Published figures are not ours: their examples and prompts differ."
)


def cells(row: Row, run: Run) -> list[str]:
    answers, keys = AnswerSet.of_run(run, row.name), KEYS[row.group]
    [figures] = compare_answers([answers], keys, RESAMPLES, 0, []).figures.values()
    empty = answers.replies.count("") / len(answers.examples)
    return [
        row.name,
        f"{len(answers.examples):,}",
        f"{len({conv_id for conv_id, *_ in answers.examples}):,}",
        *(cell_text(figures[key], 3 if is_share(key) else 2) for key in keys),
        f"{run.report.get('out_of_set', empty):.0%}",
        f"{row.published[keys[0]]:g}" if keys[0] in row.published else "",
    ]


def tables(folder: Path, budget: str = "cpu") -> Iterator[str]:
    rows = load_recipe(Path(__file__).with_name("recipe.toml"), budget)
    for group, keys in KEYS.items():
        runs = ((row, finished_run(row, folder)) for row in rows if row.group == group)
        columns = ("row", "examples", "conversations", *keys, "unusable", f"published {keys[0]}")
        lines = [cells(row, run) for row, run in runs if run]
        end = None if any(line[-1] for line in lines) else -1
        yield to_markdown(Grid(group, columns[:end], [line[:end] for line in lines]))


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    folder, target, *budget = sys.argv[1:]
    write_text(Path(target), "\n".join([*tables(Path(folder), *budget), f"{NOTE}\n"]))
