"""The actions of `empathy study`, which now have a module for each group."""

from parlai_empathy.cli.study import ACTIONS
from parlai_empathy.cli.study.analysis import analyze
from parlai_empathy.cli.study.exchange import export, import_results
from parlai_empathy.cli.study.mturk import estimate, follow_up, publish
from parlai_empathy.cli.study.running import create, serve, status
from parlai_empathy.core.settings import flag_of

__all__ = [
    "ACTIONS",
    "analyze",
    "create",
    "serve",
    "status",
    "estimate",
    "export",
    "flag",
    "follow_up",
    "import_results",
    "publish",
]


def flag(name: str) -> str:
    return flag_of(name)
