"""The ratings that ESConv's help seekers gave during their own chats."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from parlai_empathy.core.samples import ASSISTANT, USER
from parlai_empathy.corpora import esconv
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.cells import as_whole_number, folded
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.files.remote import locate
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.corpora.files.textfiles import read_json
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.outside_ratings import parse_score
from parlai_empathy.ratings.rating_set import RatedText, Rating, RatingSet

_SCALE = (1, 5)
_SPLITS = ("valid", "test")
_NUMBERS = ("conversation", "first_turn", "last_turn")
_FAILED_ROLES = {"speaker": USER, "listener": ASSISTANT}
#: `conversation_key` knows a conversation by an id of ED's form, or else by its opening words,
#: and here many open with "Hello". These numbers lie far above any of ED's own.
_HITS = {"valid": 100_001, "test": 100_002, "failed": 100_003}
_NOTE = (
    "What is called empathy here is the help seeker's rating of the help so far. Much of it is "
    "the rater and the earlier chat, not the last reply."
)


@dataclass(frozen=True)
class _Feedback:
    part: str
    #: Both count from 0. The turn is the seeker's that carries the rating.
    conversation: int
    turn: int
    text: RatedText
    score: float


def read_feedback(path: Path, location: DataLocation | None = None) -> RatingSet:
    """Read feedback.csv, which has no text, but points into ESConv's valid and test splits."""
    rows = read_table(path, ("split", *_NUMBERS, "feedback"))
    files = files_beside(path) or {
        split: locate(esconv.SOURCE, split, location or DataLocation.of())[0] for split in _SPLITS
    }
    chats = {split: esconv.read(file, split) for split, file in files.items()}
    given = []
    for row in rows:
        place, split = f"{path}, line {row.line}", folded(row.cells["split"])
        number, first, last = (as_whole_number(row.cells[column]) for column in _NUMBERS)
        if split not in chats or number is None or first is None or last is None:
            raise EmpathyError(f"{place}: expected valid or test, and three whole numbers")
        if number >= len(chats[split]):
            raise EmpathyError(f"{place}: {files[split]} has no conversation {number}")
        chat = chats[split][number]
        roles = [ASSISTANT if strategy else USER for strategy in chat.strategies]
        if not first <= last < len(roles) or ASSISTANT in roles[first : last + 1]:
            raise EmpathyError(
                f"{place}: turns {first} to {last} are not the seeker's in {files[split]}; "
                "is that the official split, in its order?"
            )
        text = _rated_text(chat.utterances, roles, first, place)
        score = parse_score(row.cells["feedback"], _SCALE, place)
        given.append(_Feedback(split, number, first, text, score))
    return _rating_set(path, path.parent.resolve().name, given, [_NOTE])


def read_failed(path: Path) -> RatingSet:
    """Read FailedESConv.json: the chats that the authors dropped from the corpus."""
    given = []
    for number, chat in enumerate(read_json(path)):
        place, turns = f"{path}, conversation {number + 1}", chat["dialog"]
        lines = [one_line(turn["content"]) for turn in turns]
        roles = [_FAILED_ROLES[turn["speaker"]] for turn in turns]
        for index, turn in enumerate(turns):
            if roles[index] == USER and (score := turn["annotation"].get("feedback")):
                text = _rated_text(lines, roles, index, place)
                score = parse_score(str(score), _SCALE, place)
                given.append(_Feedback("failed", number, index, text, score))
    chosen = "These chats were chosen for their bad outcomes. Never pool them with ESConv's others."
    return _rating_set(path, "esconv_failed", given, [_NOTE, chosen])


def files_beside(feedback: Path) -> dict[str, Path]:
    """ESConv's files by split, from a folder `esconv` beside the ratings' folder or its parent."""
    for parent in feedback.resolve().parents[1:3]:
        by_split = {split: esconv.SOURCE.find(parent / "esconv", split) for split in _SPLITS}
        if all(by_split.values()):
            return {split: files[0] for split, files in by_split.items()}
    return {}


def _rated_text(lines: Sequence[str], roles: Sequence[str], turn: int, place: str) -> RatedText:
    """The supporter's run before `turn`. What the seeker then said would give the rating away."""
    end = turn
    while end and roles[end - 1] == USER:
        end -= 1
    start = end
    while start and roles[start - 1] == ASSISTANT:
        start -= 1
    if start == end:
        raise EmpathyError(f"{place}: a rating comes before the supporter has said anything")
    reply = " ".join(lines[start:end])
    return RatedText(tuple(lines[:start]), reply, speakers=tuple(roles[:start]))


def _rating_set(path: Path, name: str, given: Iterable[_Feedback], notes: list[str]) -> RatingSet:
    ratings, texts = [], {}
    for feedback in given:
        part, number = feedback.part, feedback.conversation
        item = f"esconv_{part}:hit:{_HITS[part]}_conv:{number}#{feedback.turn}"
        if (item, "human") in texts:
            raise EmpathyError(f"{path}: rates one turn of {part} conversation {number} twice")
        texts[item, "human"] = feedback.text
        # Each chat has a seeker of its own, so what is clustered by rater is clustered by chat.
        ratings.append(Rating(item, "human", f"seeker:{part}:{number}", "empathy", feedback.score))
    if not ratings:
        raise EmpathyError(f"{path}: holds no rating")
    return RatingSet(name, ratings, texts=texts, scales={"empathy": _SCALE}, notes=notes)
