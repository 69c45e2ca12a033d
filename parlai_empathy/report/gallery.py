"""The pictures that a task draws of its answers, for the page's viewer."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy import progress
from parlai_empathy.core.run_hooks import Picture
from parlai_empathy.core.samples import Answer, Record
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.scoring.answers import AnswerSet, Key


class Gallery:
    """The page holds each distinct picture once, and rows refer to it by number."""

    def __init__(self, systems: Sequence[AnswerSet], location: DataLocation | None) -> None:
        self._numbers: dict[Picture, int] = {}
        self._notes: list[str] = []
        self._of_references: dict[tuple[Key, str], int] = {}
        self._of_answers = [self._draw(system, location) if location else {} for system in systems]

    def _draw(self, system: AnswerSet, location: DataLocation) -> dict[Key, int]:
        try:
            if draw := system.task_type.illustrator(system.signature, location):
                with progress.step(f"Drawing the answers of {system.name}"):
                    return self._draw_with(draw, system)
        except EmpathyError as error:
            self._notes.append(f"{system.name} has no pictures: {error}")
            logging.getLogger(__name__).warning(printable(self._notes[-1]))
        return {}

    def _draw_with(self, draw: Callable[[Record], Picture], system: AnswerSet) -> dict[Key, int]:
        """Draw its answers, and the references that no earlier run has drawn."""

        def number(record: Record) -> int:
            picture = draw(record)
            picture = replace(picture, caption=tuple(picture.caption))
            return self._numbers.setdefault(picture, len(self._numbers))

        for key, example in system.examples.items():
            for text in filter(None, example.references):
                if (key, text) not in self._of_references:
                    as_answer = Record(example.record.sample, Answer(text))
                    self._of_references[key, text] = number(as_answer)
        return {key: number(example.record) for key, example in system.examples.items()}

    def of_row(self, key: Key, references: Sequence[str]) -> dict[str, list[int | None]]:
        """Give the numbers of an example's pictures: its references', then each run's."""
        numbers = [self._of_references.get((key, text)) for text in references]
        numbers += [of_run.get(key) for of_run in self._of_answers]
        return {"pictures": numbers} if any(n is not None for n in numbers) else {}

    def data(self) -> dict[str, Any]:
        """Give the pictures, and why any are missing. It is empty if the task draws none."""
        if not (self._numbers or self._notes):
            return {}
        return {"pictures": [vars(picture) for picture in self._numbers], "notes": self._notes}
