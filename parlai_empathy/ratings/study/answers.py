"""The answers in a study's store, in one shape for every kind of study."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from sqlite3 import Row

from parlai_empathy.ratings.rating_set import RatedText
from parlai_empathy.ratings.study import collection
from parlai_empathy.ratings.study.chat import transcripts
from parlai_empathy.ratings.study.raters import pseudonym
from parlai_empathy.ratings.study.store import Study

PARTNER_FLAG = "their partner was flagged"


@dataclass(frozen=True)
class Answered:
    """One rater's answers to one item."""

    item: str
    systems: Sequence[str]
    #: A pseudonym. Empty for a tie of identical replies, which nobody was asked for.
    rater: str
    #: By aspect. Empty where an import could not read them.
    answers: Mapping[str, str]
    seconds: float | None
    #: Why they never count, and why this rater's do not.
    excluded: str
    flag: str
    texts: Sequence[RatedText]

    @property
    def reason(self) -> str:
        return self.excluded or self.flag


def answered_and_tied(study: Study, keep_flagged: bool = False) -> list[Answered]:
    """Give `answered_items`, and then the ties of identical replies that nobody was asked for."""
    answered = list(answered_items(study))
    counting = [row for row in answered if not row.excluded and (keep_flagged or not row.flag)]
    return [*answered, *_ties(study, counting)]


def _ties(study: Study, counting: Sequence[Answered]) -> Iterator[Answered]:
    """Give identical replies the weight of the other pairs, in a half-done study too."""
    design = study.design
    asked = Counter(frozenset(task.systems) for task in design.tasks)
    verdicts = Counter((frozenset(row.systems), a) for row in counting for a in row.answers)
    tied = defaultdict(list)
    for task in design.ties:
        tied[frozenset(task.systems)].append(task)
    for pair, tasks in tied.items():
        for aspect in design.rubric.aspects:
            if asked[pair]:
                weight = verdicts[pair, aspect] / asked[pair]
            else:
                weight = design.settings.raters_per_item if counting else 0
            for number in range(round(weight * len(tasks))):
                task = tasks[number % len(tasks)]
                item = design.items[task.item]
                texts = [item.rated_text(system) for system in task.systems]
                yield Answered(item.id, task.systems, "", {aspect: "tie"}, None, "", "", texts)


def answered_items(study: Study) -> Iterator[Answered]:
    """Give all that raters answered, excluded or not, but for attention checks."""
    if study.design.kind == "collection":
        yield from _partner_ratings(study)
        return
    items, pseudonyms = {item.id: item for item in study.design.items}, pseudonyms_by_id(study)
    for row in study.rows(
        "SELECT assignments.*, flag FROM assignments JOIN raters ON raters.id = rater "
        "WHERE state = 'done' AND expected IS NULL ORDER BY assignments.id"
    ):
        systems = json.loads(row["systems"])
        if study.design.kind == "chat":
            texts = [_chat_text(exchanges) for exchanges in transcripts(study, row)]
        else:
            texts = [items[row["item"]].rated_text(system) for system in systems]
        answers = json.loads(row["answers"] or "{}")
        yield Answered(
            row["item"],
            systems,
            pseudonyms[row["rater"]],
            answers,
            row["seconds"],
            row["excluded"],
            row["flag"],
            texts,
        )


def pseudonyms_by_id(study: Study) -> dict[int, str]:
    return {row["id"]: pseudonym(study, row) for row in study.rows("SELECT * FROM raters")}


def _chat_text(exchanges: Sequence[Row]) -> RatedText:
    return RatedText(tuple(row[key] for row in exchanges for key in ("message", "reply")))


def _partner_ratings(study: Study) -> Iterator[Answered]:
    raters = {row["id"]: row for row in study.rows("SELECT * FROM raters")}
    for dialogue in collection.dialogues(study):
        query = "SELECT text FROM utterances WHERE dialogue = ? ORDER BY position"
        texts = [RatedText(tuple(text for (text,) in study.rows(query, dialogue["id"])))]
        for role, partner in (("speaker", "listener"), ("listener", "speaker")):
            if answers := dialogue[f"{role}_answers"]:
                rater, item = raters[dialogue[role]], f"conv:{dialogue['id']}"
                yield Answered(
                    item,
                    [partner],
                    pseudonym(study, rater),
                    json.loads(answers),
                    None,
                    "",
                    "" if dialogue["counts"] else rater["flag"] or PARTNER_FLAG,
                    texts,
                )
