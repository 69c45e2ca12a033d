"""SPICE (Anderson et al. 2016), from the user's own copy of its Java tool."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_fingerprint
from parlai_empathy.metrics.languages import could_be_english


class Spice:
    def __init__(self, jar: Path) -> None:
        if not jar.is_file():
            raise EmpathyError(f"--spice {jar}: no such file; give the path of spice-1.0.jar")
        self._jar = jar
        #: As it stands in signatures.
        self.settings = f"jar:{file_fingerprint(jar)}|text:raw"

    def score(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The F-score of each (answer, reference), from 0 to 100."""
        if not could_be_english({reference for _, reference in pairs}):
            raise EmpathyError("--spice parses English only, and these references are not; drop it")
        asked = [
            {"image_id": number, "test": answer, "refs": [reference]}
            for number, (answer, reference) in enumerate(pairs)
        ]
        with tempfile.TemporaryDirectory() as folder:
            given, written = Path(folder, "in.json"), Path(folder, "out.json")
            given.write_text(json.dumps(asked))
            self._run([str(given), "-out", str(written), "-silent"])
            try:
                by_number = {
                    r["image_id"]: r["scores"]["All"] for r in json.loads(written.read_text())
                }
                # It gives null where a text has no tuples.
                return [100 * float(by_number[number]["f"] or 0) for number in range(len(pairs))]
            except (OSError, ValueError, LookupError, TypeError) as error:
                raise EmpathyError(f"--spice {self._jar}: did not score every answer") from error

    def _run(self, arguments: list[str]) -> None:
        command = ["java", "-Xmx8G", "-jar", str(self._jar.resolve()), *arguments]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise EmpathyError(f"--spice needs java on the path: {error.strerror}") from error
        if done.returncode:
            lines = [line for line in done.stderr.splitlines() if line[:1].strip()] or ["no cause"]
            raise EmpathyError(
                f"--spice {self._jar}: failed ({lines[-1][:200]}); it needs Java 8, and "
                "Stanford CoreNLP 3.6.0 with its models in lib/ beside it"
            )
