"""Fill the prompt files, and shorten a prompt that does not fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from parlai_empathy.corpora.files.textfiles import read_lines
from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.files import fingerprint
from parlai_empathy.models.llm.base import Prompt

BUNDLED = Path(__file__).with_name("prompts")
#: Of each line of an example. A newsgroup post can have 70,000.
SHOT_CHARACTERS = 600
_FEWEST_CHARACTERS = 60


@dataclass(frozen=True)
class Shot:
    lines: tuple[str, ...]
    answer: str
    #: Emotional support only.
    strategy: str | None = None


class Templates:
    """Jinja files. One in the user's folder stands in for the bundled one of its name."""

    def __init__(self, folder: Path | None = None) -> None:
        self._paths = {path.name: path for path in BUNDLED.glob("*.txt")}
        if folder is not None:
            users_paths = {path.name: path for path in folder.glob("[!.]*.txt")}
            unknown = users_paths.keys() - self._paths.keys()
            if unknown or not users_paths:
                raise EmpathyError(
                    f"{folder / min(unknown, default='')}: --llm-prompts needs a folder with "
                    f"files named like those in {BUNDLED}"
                )
            self._paths |= users_paths
        self._used: dict[str, str] = {}
        self._environment = SandboxedEnvironment(
            loader=jinja2.FunctionLoader(self._source),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )

    def add(self, owner: str, text: str) -> str:
        """Take a template that is in no file, and give the name to render it by."""
        name = f"{owner}'s template {fingerprint(text)}"
        self._used[f"{name}.txt"] = text
        return name

    def _source(self, name: str) -> str | None:
        if name in self._paths:
            self._used[name] = "\n".join(line for _, line in read_lines(self._paths[name]))
        return self._used.get(name)

    @property
    def hash(self) -> str:
        """Of the files that have been used so far."""
        return fingerprint(self._used)

    def render(self, name: str, fields: Mapping[str, Any]) -> str:
        try:
            text = self._environment.get_template(f"{name}.txt").render(fields)
        except (jinja2.TemplateError, TypeError, ArithmeticError, RecursionError) as error:
            line = f", line {error.lineno}" if isinstance(error, jinja2.TemplateSyntaxError) else ""
            path = self._paths.get(getattr(error, "name", None) or f"{name}.txt", name)
            raise EmpathyError(
                f"{path}{line}: this template, or one it extends, fails: {first_line(error)}"
            ) from error
        # A terminal can hand over lone surrogates, which no tokenizer or server takes.
        return text.strip().encode("utf-8", "ignore").decode()

    def prompt(
        self,
        name: str,
        lines: Sequence[str],
        shots: Sequence[Shot] = (),
        keep: int = 1,
        replies: Mapping[str, str] | None = None,
        **fields: Any,
    ) -> Prompt:
        """The last `keep` lines are never dropped, only cut. So are `replies`, which are fields."""
        replies = replies or {}

        def versions() -> Iterator[str]:
            texts = [*lines, *replies.values()]
            for kept, examples in _shorter(texts, list(shots), keep + len(replies)):
                end = len(kept) - len(replies)
                cut = dict(zip(replies, kept[end:], strict=True))
                yield self.render(name, {"lines": kept[:end], "shots": examples, **fields, **cut})

        return versions


def _shorter(
    lines: list[str], shots: list[Shot], keep: int
) -> Iterator[tuple[list[str], list[Shot]]]:
    """The oldest turns go first, then the end of a very long text, then the examples."""
    yield lines, shots
    while len(lines) > keep:
        lines = lines[1:]
        yield lines, shots
    while (longest := max(map(len, lines), default=0)) > _FEWEST_CHARACTERS or shots:
        if shots and longest <= SHOT_CHARACTERS:
            shots = shots[:-1]
        else:
            lines = [line[: longest * 2 // 3] for line in lines]
        yield lines, shots
