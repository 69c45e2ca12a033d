"""The table of commands. A command's module is imported only once it is chosen.

The module has `add_flags(parser)` and `run(options)`. Where some flags depend on others, it also
has `add_chosen_flags(parser, options)`, which is given the options that `add_flags` declared.
"""

import importlib
from types import ModuleType
from typing import NamedTuple


class Command(NamedTuple):
    module: str
    summary: str

    def load(self) -> ModuleType:
        return importlib.import_module(f"parlai_empathy.cli.{self.module}")


COMMANDS = {
    "eval": Command("eval", "Evaluate a model on a task, with intervals"),
    "score": Command("score", "Score any system's replies, with intervals"),
    "compare": Command("compare", "Test the differences between saved runs"),
    "suite": Command("suite", "Test two versions of a chatbot, and give a verdict"),
    "report": Command("report", "Write a page of leaderboards, plots and replies"),
    "table": Command("table", "Write one table for a paper, with methods and BibTeX"),
    "judge": Command("judge", "Rate runs with an LLM or a learned rater"),
    "study": Command("study", "Collect human ratings, and analyse them"),
    "data": Command("data", "Show, download or export the empathy corpora"),
    "export": Command("export", "Write a model, chats or preferences for other libraries"),
    "benchmark": Command("benchmark", "Train and evaluate a table of experiments"),
    "scenarios": Command("scenarios", "Write new robot scenarios, or export training items"),
}
