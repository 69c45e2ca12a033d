"""The 100 candidates of P@1,100: draw them, or check those that a file lists."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from parlai_empathy.corpora.conversation import Example
from parlai_empathy.errors import EmpathyError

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


class ListedTurn(NamedTuple):
    line: int
    reply: str
    candidates: tuple[str, ...]


def check_lists(path: Path, turns: Sequence[ListedTurn], last_line: int, advice: str = "") -> None:
    """Refuse lists that are damage to a delimited file. A whole list may lack its gold reply."""
    sizes = Counter(len(turn.candidates) for turn in turns if turn.reply in turn.candidates)
    usual_size = sizes.most_common(1)[0][0] if sizes else CANDIDATE_COUNT
    for line, reply, candidates in turns:
        is_last = line == last_line
        if reply in candidates:
            is_damaged = is_last and len(candidates) < usual_size == CANDIDATE_COUNT
        else:
            ends_inside_reply = is_last and reply.startswith(candidates[-1])
            is_damaged = ends_inside_reply or len(candidates) < max(2, usual_size - 1)
        if is_damaged:
            raise EmpathyError(
                f"{path}, line {line}: {'|'.join(candidates)[:30]!r} is not a list of candidates "
                f"({usual_size}, with the reply among them); "
                f"is the file cut off{advice}?"
            )
