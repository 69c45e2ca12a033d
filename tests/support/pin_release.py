"""Pin the installed package as a release, in a new folder of tests/fixtures:

python tests/support/pin_release.py tests/fixtures/release_NAME

A pin that the folder already holds is left as it is.
"""

import json
import sys
import tempfile
from pathlib import Path

from pins import commands, llm, models, names, runs, stored, storing
from pins.workspace import workspace

import parlai_empathy
import parlai_fb


def pin_requests(release):
    with llm.stand_in() as server:
        cases, files = llm.observe(server)
    # A file for each answer would be a hundred more in the repository.
    (release / "llm_cache").mkdir()
    packed = as_lines({"url": server.url, "files": dict(sorted(files.items()))})
    (release / "llm_cache" / "packed.json").write_text(packed + "\n")
    return cases


def pin_stored_files(release):
    storing.store(release / "stored")
    with workspace(Path("reader").resolve()):
        stored.unpack(release)
        return {name: observe() for name, observe in stored.FORMATS.items()}


def pin_models(release):
    models.train(release / "models")
    with workspace(Path("reader").resolve()):
        return models.observe(release / "models")


PINS = {
    "names": lambda release: names.observe(names.defined()),
    "commands": lambda release: commands.observe(Path.cwd()),
    "runs": lambda release: runs.observe(),
    "llm": pin_requests,
    "stored": pin_stored_files,
    "models": pin_models,
}


def as_lines(value, depth=2):
    """JSON with a line for each name, flag or figure: small, and readable in a diff."""
    if not depth or not value or not isinstance(value, dict):
        return json.dumps(value, allow_nan=False)
    lines = (f"{json.dumps(key)}: {as_lines(member, depth - 1)}" for key, member in value.items())
    return "{\n" + ",\n".join(lines) + "\n}"


def main(release):
    package = Path(parlai_empathy.__file__).resolve().parent
    if package not in Path(parlai_fb.__file__).resolve().parents:
        sys.exit(f"{parlai_fb.__file__} is not part of {package}; install the release whole")
    print(f"Pinning {package}")
    release.mkdir(parents=True, exist_ok=True)
    for name, observe in PINS.items():
        if (path := release / f"{name}.json").exists():
            continue
        with tempfile.TemporaryDirectory() as scratch, workspace(Path(scratch)):
            depth = 2 if name in ("names", "commands") else 3
            path.write_text(as_lines(observe(release), depth) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
