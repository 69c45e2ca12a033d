"""Read a tutorial's steps from its Markdown, and check the output that it shows."""

import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "docs" / "tutorials"
#: In shown output, it stands for lines that were left out, or for the end of a line.
CUT = "[...]"
_BLOCK = re.compile(r"(?:as `([^`]+)`:\n\n)?^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@dataclass
class File:
    name: str
    text: str


@dataclass
class Commands:
    lines: list[str]
    shown: str | None = None


def steps(page):
    """Give the files to save and the `sh` blocks, each with the `text` block that follows it."""
    found = []
    for name, language, text in _BLOCK.findall(page.read_text("utf-8")):
        if name:
            found.append(File(name, text))
        elif language == "sh":
            found.append(Commands(text.replace("\\\n", " ").splitlines()))
        elif language == "text":
            assert found[-1].shown is None, f"{page.name}: an output has no command"
            found[-1].shown = text
    return found


def first_unprinted(shown, printed):
    """Give the first shown line that was not printed in its place, or None if all were."""
    printed = "\n" + "".join(f"{line.rstrip()}\n" for line in printed.splitlines())
    pattern = "\n"
    for line in shown.splitlines():
        if line.strip() == CUT:
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.split(CUT))) + "\n"
        if not re.search(pattern, printed):
            return line
    return None
