"""The manual's commands, links and named tests exist."""

import re
import shlex
from pathlib import Path

import pytest
from parlai.core import loader
from parlai.core.script import setup_script_registry

from parlai_empathy.cli.program import parse_command

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted([*ROOT.glob("docs/**/*.md"), *ROOT.glob("projects/**/README.md")]),
]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        lines = (
            shlex.split(line, comments=True) for line in block.replace("\\\n", " ").split("\n")
        )
        yield from filter(None, lines)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_command_parses(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A page's own example files bring flags.
    for code in re.findall(r"```python\n(# \w+\.py\n.*?)```", page.read_text("utf-8"), re.DOTALL):
        Path(code.split()[1]).write_text(code, encoding="utf-8")
    setup_script_registry()
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    for program, *words in commands(page):
        if program == "parlai":
            # A saved model would bring its agent's flags.
            if "-mf" in words and not {"-m", "-o"} & set(words):
                words += [
                    "-m",
                    "empathy/generator" if "--inference" in words else "transformer/ranker",
                ]
            loader.SCRIPT_REGISTRY[words[0]].klass.setup_args().parse_args(words[1:])
        elif program == "empathy" and not words[0].startswith("-"):
            if "-mf" in words and "-m" not in words:
                is_generator = "--skip-generation" in words
                words += ["-m", "empathy/generator" if is_generator else "empathy/retriever"]
            parse_command(words[0], words[1:])
        elif program == "make":
            assert words[0] in targets
        elif program in ("python", "pytest"):
            files = [word for word in words if word.startswith(("projects/", "tests/"))]
            assert all((ROOT / name).exists() for name in files)


@each_page
def test_every_link_leads_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text("utf-8")):
        name, _, anchor = link.partition("#")
        assert (target := page.parent / name if name else page).exists(), link
        assert not anchor or anchor in anchors(target), link


def test_every_fault_names_a_test_that_exists():
    tests = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    lines = (ROOT / "docs/test-index.md").read_text("utf-8").splitlines()
    rows = [
        line for line in lines if line.startswith("| ") and not line.endswith(("Test |", "- |"))
    ]
    assert rows
    for row in rows:
        names = re.findall(r"`(test_\w+)`", row)
        assert names and all(f"def {name}(" in tests for name in names), row
