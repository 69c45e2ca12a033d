"""The learned rater: for each aspect, a linear model over `features`, saved as JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint, write_json
from parlai_empathy.ratings.judge.base import Verdicts, family
from parlai_empathy.ratings.judge.features import Features
from parlai_empathy.ratings.judge.ready_rater import ready_rater
from parlai_empathy.ratings.rating_set import RatedText
from parlai_empathy.ratings.rubric import Question, Rubric

#: It also stands for the features: a change to them needs a new one.
RATER_FORMAT = 1
#: That of a rater which adapts the ready one, and so has its scores among the features.
ADAPTED_FORMAT = 2


@dataclass(frozen=True)
class Head:
    """Predicts how many standard deviations a rating lies above the mean."""

    weights: Sequence[float]
    intercept: float
    #: The mean and standard deviation of the ratings, on a scale from 0 to 1.
    level: float
    spread: float

    def deviations(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(rows @ np.array(self.weights) + self.intercept)

    def scores(self, rows: np.ndarray, scale: tuple[int, int]) -> np.ndarray:
        """Squeezed into the scale, since clipping would make ties."""
        slope = self.spread / (self.level * (1 - self.level))
        shares = expit(logit(self.level) + slope * self.deviations(rows))
        return np.asarray(scale[0] + (scale[1] - scale[0]) * shares)


@dataclass(frozen=True)
class Rater:
    features: Features
    heads: Mapping[str, Head]
    #: The names of the sets, and the hashed keys of the conversations, that it was fitted on.
    fitted_on: Sequence[str]
    seen: frozenset[str]

    def knows(self, aspect: str) -> bool:
        return family(aspect) in self.heads

    def has_seen(self, conversation: str) -> bool:
        return fingerprint(conversation) in self.seen

    def rate(
        self, texts: Sequence[RatedText], question: Question, rubric: Rubric
    ) -> list[float | None]:
        return list(self.heads[family(question.name)].scores(self.features(texts), rubric.scale))

    def compare(
        self, pairs: Sequence[tuple[RatedText, RatedText]], question: Question, rubric: Rubric
    ) -> list[Verdicts]:
        rows = self.features([text for pair in pairs for text in pair])
        scores = self.heads[family(question.name)].deviations(rows)
        # Rounded, so that two equal replies tie whatever their place in the matrix.
        signs = np.sign(np.round(scores[::2] - scores[1::2], 9))
        return [(int(sign), int(sign)) for sign in signs]

    def signature(self) -> dict[str, Any]:
        ready = self.features.ready
        return {
            **({"adapts": ready.version} if ready else {}),
            "judge": "learned",
            "encoder": Path(self.features.name).name,
            "fitted_on": ",".join(self.fitted_on),
            "weights": fingerprint([self.features.weights_hash, self._heads_as_json()]),
        }

    def _heads_as_json(self) -> dict[str, Any]:
        return {aspect: asdict(head) for aspect, head in self.heads.items()}

    def save(self, path: Path) -> None:
        content = {
            "kind": "rater",
            "format": RATER_FORMAT,
            "encoder": self.features.name,
            "encoder_hash": self.features.weights_hash,
            "encoder_modules": not self.features.is_bare,
            "fitted_on": list(self.fitted_on),
            "heads": self._heads_as_json(),
            "seen": sorted(self.seen),
        }
        if ready := self.features.ready:
            content |= {"format": ADAPTED_FORMAT, "adapts": ready.version}
        write_json(path, content)

    @classmethod
    def load(
        cls,
        path: Path,
        encoder: str | None = None,
        no_cuda: bool = False,
        location: DataLocation | None = None,
    ) -> "Rater":
        """`encoder` says where the saved one is now, if it has moved.

        `location` has the corpora of the ready rater, for one that adapts it.
        """
        content = read_json(path)
        problem = EmpathyError(f"{path}: not a rater, as empathy judge --fit saves")
        if not isinstance(content, dict) or content.get("kind") != "rater":
            raise problem
        if (version := content.get("format")) not in (RATER_FORMAT, ADAPTED_FORMAT):
            raise EmpathyError(f"{path}: rater format {version} is unknown; upgrade parlai_empathy")
        try:
            heads = {aspect: Head(**head) for aspect, head in content["heads"].items()}
            fitted_on, seen = list(map(str, content["fitted_on"])), frozenset(content["seen"])
            # Release 0.1.0 wrote no such key, and passed over an encoder's pooling and layers.
            is_bare = not content.get("encoder_modules")
            encoder = encoder or str(content["encoder"])
            ready = ready_rater(location, encoder) if version == ADAPTED_FORMAT else None
            if ready and ready.version != content["adapts"]:
                raise EmpathyError(
                    f"{path}: adapts the ready rater {content['adapts']}, and the corpora here "
                    f"give {ready.version}; use the same copies, or fit it again"
                )
            features = Features(encoder, no_cuda, is_bare, ready)
            if features.weights_hash != content["encoder_hash"]:
                raise EmpathyError(f"{path}: was fitted on other weights than {features.name} has")
            probe = features([RatedText(("Hello.",), "Hello.")])
            if not all(math.isfinite(head.scores(probe, (0, 1))[0]) for head in heads.values()):
                raise problem
        except (KeyError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            raise problem from error
        return cls(features, heads, fitted_on, seen)
