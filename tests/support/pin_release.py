"""Pin the installed package as a release, in a new folder of tests/fixtures:

python tests/support/pin_release.py tests/fixtures/release_NAME

A pin that the folder already holds is left as it is.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from pins import commands, names

import parlai_empathy
import parlai_fb

PINS = {
    "names": lambda release, scratch: names.observe(names.defined()),
    "commands": lambda release, scratch: commands.observe(scratch),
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
    os.environ.pop("EMPATHY_DATA", None)
    for name, observe in PINS.items():
        if (path := release / f"{name}.json").exists():
            continue
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["EMPATHY_CACHE"] = f"{scratch}/cache"
            os.environ["PARLAI_DATAPATH"] = f"{scratch}/datapath"
            path.write_text(as_lines(observe(release, Path(scratch))) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
