"""Two public sets in which whole conversations were rated: DUO and EmpatheticExchanges."""

from collections import defaultdict
from pathlib import Path

from parlai_empathy.core.samples import ASSISTANT, USER
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.tables import read_table
from parlai_empathy.corpora.files.textfiles import read_json_lines
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.outside_ratings import parse_score
from parlai_empathy.ratings.rating_set import RatedText, Rating, RatingSet

_SCALE = (1, 5)
_DUO_ASPECTS = ("empathy", "consistency")
_DUO_ROLES = {"Human": USER, "Bot": ASSISTANT}
_SIDES = ("speaker_utterance", "listener_utterance")


def read_duo(path: Path) -> RatingSet:
    """The users' own ratings. Those of outside annotators, which few chats have, are not read."""
    ratings, texts = [], {}
    for number, chat in read_json_lines(path):
        place, turns = f"{path}, line {number}", chat["dialogue"]
        item, system = f"duo:{chat['dialogue_id']}", str(chat["model"])
        users = {str(turn["user_id"]) for turn in turns if turn["speaker"] == "Human"}
        if len(users) != 1:
            raise EmpathyError(f"{place}: expected one user_id in a chat, and found {len(users)}")
        if (item, system) in texts:
            raise EmpathyError(f"{place}: repeats the dialogue_id of another chat")
        texts[item, system] = RatedText(
            tuple(one_line(turn["message"]) for turn in turns),
            speakers=tuple(_DUO_ROLES[turn["speaker"]] for turn in turns),
        )
        rater = f"user{users.pop()}"
        for aspect in _DUO_ASPECTS:
            score = parse_score(str(chat["subjective_evaluation"][aspect]), _SCALE, place)
            ratings.append(Rating(item, system, rater, aspect, score))
    if not ratings:
        raise EmpathyError(f"{path}: holds no chat")
    return RatingSet(
        path.parent.resolve().name,
        ratings,
        texts=texts,
        scales=dict.fromkeys(_DUO_ASPECTS, _SCALE),
        notes=["Whole chats were rated by the people who held them. One person held several."],
    )


def read_exchanges(path: Path) -> RatingSet:
    """One rating for each conversation: the file repeats it on every pair of turns."""
    pairs: dict[str, dict[int, list[str]]] = defaultdict(dict)
    scores: dict[str, float] = {}
    # The authors' own conv_id is not always ED's.
    for row in read_table(path, ("ed_conv_id", "exchange_number", *_SIDES, "empathy")):
        cells, place = row.cells, f"{path}, line {row.line}"
        item, number = cells["ed_conv_id"].strip(), as_whole_number(cells["exchange_number"])
        if not item or number is None or number in pairs[item]:
            raise EmpathyError(f"{place}: expected an ed_conv_id, and a new exchange_number for it")
        score = parse_score(cells["empathy"], _SCALE, place)
        if scores.setdefault(item, score) != score:
            raise EmpathyError(f"{place}: its conversation has another rating in an earlier row")
        pairs[item][number] = [one_line(cells[side].replace("_comma_", ",")) for side in _SIDES]
    if not scores:
        raise EmpathyError(f"{path}: holds no rating")
    return RatingSet(
        path.parent.resolve().name,
        [Rating(item, "human", "", "empathy", score) for item, score in scores.items()],
        texts={
            (item, "human"): RatedText(tuple(line for n in sorted(said) for line in said[n]))
            for item, said in pairs.items()
        },
        scales={"empathy": _SCALE},
        notes=["Whole conversations were rated. The files do not say by whom."],
    )
