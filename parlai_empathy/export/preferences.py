"""Ratings as pairs of a chosen and a rejected reply, in the format of TRL's DPOTrainer."""

import itertools
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from parlai_empathy.core.samples import ASSISTANT, USER, Prompt, Turn
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.export.chats import Line, messages
from parlai_empathy.models.llm.chat import SILENCE
from parlai_empathy.ratings.rating_set import ContextCell, RatedText, RatingSet

#: How to read a table's plain context that has line breaks: a turn a line, or as one message.
AS_TURNS, AS_MESSAGE = "turns", "message"


class _Contest(NamedTuple):
    item: str
    system_a: str
    system_b: str
    #: How far A is ahead: in votes, or in points of the mean score.
    lead: float


@dataclass
class Pairs:
    """Preference pairs as they are collected, and why any were left out."""

    system_prompt: str = ""
    lines: list[Line] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    #: What was done to the contexts that their owner may not expect.
    warnings: list[str] = field(default_factory=list)

    def add(
        self,
        context: Sequence[Turn],
        chosen: str,
        rejected: str,
        marks: Line,
        instructions: str = "",
    ) -> bool:
        """Add a pair if it teaches anything. `system_prompt` replaces its own `instructions`."""
        if not chosen.strip():
            self.left_out["the better reply is empty"] += 1
        elif chosen.split() == rejected.split():
            self.left_out["the two replies are the same"] += 1
        else:
            prompt = messages(context, self.system_prompt or instructions)
            if prompt[-1]["role"] != USER:  # Or the reply would go on with the last message.
                prompt.append({"role": USER, "content": SILENCE})
            replies = {"chosen": chosen, "rejected": rejected}
            sides = {key: [{"role": ASSISTANT, "content": t.strip()}] for key, t in replies.items()}
            self.lines.append({"prompt": prompt, **sides, **marks})
            return True
        return False

    def omissions(self) -> list[str]:
        return [f"{count:,} left out: {cause}" for cause, count in self.left_out.most_common()]


def rated_pairs(
    ratings: RatingSet,
    aspect: str | None,
    margin: float = 0.0,
    system_prompt: str = "",
    context_lines: str | None = None,
) -> Pairs:
    """Pair the replies to each item, where one is ahead of another by more than `margin`."""
    aspect = _chosen_aspect(ratings, aspect)
    pairs = Pairs(system_prompt)
    cells: dict[str, ContextCell] = {}
    # Raters' own comparisons come before any that could be made of their scores.
    for item, *systems, lead in list(_voted(ratings, aspect)) or _scored(ratings, aspect):
        winner, loser = systems if lead > 0 else reversed(systems)
        chosen, rejected = ratings.texts.get((item, winner)), ratings.texts.get((item, loser))
        if round(abs(lead), 9) <= margin:
            pairs.left_out["neither is ahead by more than the margin"] += 1
        elif not chosen or not rejected or not chosen.context:
            pairs.left_out["the source lacks the context or the replies"] += 1
        elif chosen.reply is None or rejected.reply is None:
            pairs.left_out["no single reply was rated, or the source lacks it"] += 1
        elif chosen.context != rejected.context:
            pairs.left_out["the replies answer different conversations"] += 1
        elif chosen.cell.instructions != rejected.cell.instructions and not system_prompt:
            pairs.left_out["the replies had different system messages; give --system-prompt"] += 1
        else:
            marks = {"id": item, "aspect": aspect, "model_judged": bool(ratings.model_raters)}
            turns = _turns(chosen, context_lines)
            if pairs.add(turns, chosen.reply, rejected.reply, marks, chosen.cell.instructions):
                cells[item] = chosen.cell
    pairs.warnings += _context_warnings(cells, system_prompt, context_lines)
    return pairs


def _context_warnings(
    cells: Mapping[str, ContextCell], system_prompt: str, context_lines: str | None
) -> Iterator[str]:
    def which(items: Sequence[str]) -> str:
        return f"{counted(len(items), 'context')}, first in the item {items[0]}"

    if not context_lines and (split := [item for item in cells if cells[item].split_text]):
        yield (
            f"each line was taken for a turn, the last one the user's, in {which(split)}. Give "
            f"--context-lines {AS_MESSAGE} to keep each as one message of the user's, or "
            f"--context-lines {AS_TURNS} if that is right."
        )
    if system_prompt and (replaced := [item for item in cells if cells[item].instructions]):
        yield f"--system-prompt replaces the system message of {which(replaced)}."
    if thinned := [item for item in cells if cells[item].unspoken]:
        yield f"tools' messages and later system messages are left out of {which(thinned)}."


def _chosen_aspect(ratings: RatingSet, aspect: str | None) -> str:
    aspects = list(dict.fromkeys(rating.aspect for rating in ratings.as_scores()))
    if not aspects:
        raise EmpathyError(f"{ratings.name}: has no ratings that count")
    if aspect in aspects or (aspect is None and len(aspects) == 1):
        return aspect or aspects[0]
    raise EmpathyError(f"{ratings.name}: give --aspect, one of {', '.join(aspects)}")


def _voted(ratings: RatingSet, aspect: str) -> Iterator[_Contest]:
    leads: Counter[tuple[str, str, str]] = Counter()
    for preference in ratings.preferences:
        if preference.aspect == aspect:
            vote = preference.in_name_order()
            leads[vote.item, vote.system_a, vote.system_b] += vote.outcome
    return (_Contest(*compared, lead) for compared, lead in sorted(leads.items()))


def _scored(ratings: RatingSet, aspect: str) -> Iterator[_Contest]:
    scores: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for rating in ratings.ratings:
        if rating.aspect == aspect:
            scores[rating.item][rating.system].append(rating.score)
    for item, by_system in sorted(scores.items()):
        means = {system: statistics.fmean(given) for system, given in by_system.items()}
        for first, second in itertools.combinations(sorted(means), 2):
            yield _Contest(item, first, second, means[first] - means[second])


def _turns(text: RatedText, context_lines: str | None) -> Sequence[Turn]:
    if context_lines == AS_MESSAGE and text.cell.split_text:
        return [Turn(USER, text.cell.split_text)]
    if not text.speakers:
        return Prompt.of(*text.context).turns
    return [
        Turn(role or USER, line) for role, line in zip(text.speakers, text.context, strict=True)
    ]
