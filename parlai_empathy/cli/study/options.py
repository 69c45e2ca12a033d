"""What the actions of `empathy study` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.cli.flags import Options
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.outputs import check_outputs

if TYPE_CHECKING:
    from parlai_empathy.ratings.study.store import Study

#: Each flag, the actions that take it, its help, and its arguments for argparse. None has a
#: default here, so that one given to the wrong action can be refused.
Flags = dict[str, tuple[str, str, dict[str, Any]]]


def needed(opt: Options, name: str) -> Any:
    if opt[name] is None:
        raise EmpathyError(f"{opt['action']} needs {flag_of(name)}")
    return opt[name]


def open_study(opt: Options) -> "Study":
    from parlai_empathy.ratings.study.store import Study

    return Study(Path(opt["study"]))


def open_to_write(opt: Options) -> "Study":
    """Refuse a study that cannot be written before an agent is loaded, or money is spent."""
    from parlai_empathy.ratings.study import store

    folder = Path(opt["study"])
    if store.is_study(folder):
        check_outputs(store.study_files(folder), [opt["input"]])
    return open_study(opt)


def say(*lines: str) -> None:
    """Print lines that may hold the name of a file, a system or a rater."""
    print("\n".join(map(printable, lines)))


def port_of(opt: Options) -> int:
    from parlai_empathy.ratings.study.web.serving import DEFAULT_PORT

    return DEFAULT_PORT if opt["port"] is None else opt["port"]
