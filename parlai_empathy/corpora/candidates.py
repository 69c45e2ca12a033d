"""Draw the 100 candidates of P@1,100 where a file does not list them."""

import random
from collections.abc import Iterable

from parlai_empathy.corpora.conversation import Example

CANDIDATE_COUNT = 100
#: Bounds memory on Reddit. No split of ED or DailyDialog comes near it.
MAX_DISTRACTORS = 200_000


class CandidateDraw:
    """A turn's candidates depend on the seed, the turn's id and the split, and nothing else."""

    def __init__(self, replies: Iterable[str], seed: int) -> None:
        distinct: set[str] = set()
        for reply in replies:
            distinct.add(reply)
            if len(distinct) == MAX_DISTRACTORS:
                break
        self.replies = frozenset(distinct)
        self._ordered = sorted(distinct)
        self._seed = seed

    def __call__(self, example: Example) -> tuple[str, ...]:
        """The gold reply at a random place among 99 distinct others, or all that there are."""
        # random() is the one method whose sequence Python promises to keep.
        uniform = random.Random(f"{self._seed}/{example.conv_id}/{example.turn}").random
        size = len(self._ordered)
        wanted = min(CANDIDATE_COUNT - 1, size - (example.reply in self.replies))
        others: dict[str, None] = {}
        while len(others) < wanted:
            if (reply := self._ordered[int(uniform() * size)]) != example.reply:
                others[reply] = None
        drawn = list(others)
        drawn.insert(int(uniform() * (wanted + 1)), example.reply)
        return tuple(drawn)
