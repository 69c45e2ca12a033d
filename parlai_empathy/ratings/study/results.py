"""What a study has gathered: as a set of ratings, as tables for CSV, and as progress."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Row

from parlai_empathy.corpora.files.spreadsheets import write_csv
from parlai_empathy.errors import counted
from parlai_empathy.ratings.files.spellings import spelt_two_ways
from parlai_empathy.ratings.items import Item
from parlai_empathy.ratings.rating_set import Exclusion, Preference, RatedText, Rating, RatingSet
from parlai_empathy.ratings.study import collection, exits, standing
from parlai_empathy.ratings.study.chat import transcripts
from parlai_empathy.ratings.study.raters import SANDBOX_FLAG, outcome_of, pseudonym
from parlai_empathy.ratings.study.store import Study, check_study_outputs

PARTNER_FLAG = "their partner was flagged"

_OUTCOMES = {"a": 1, "tie": 0, "b": -1}
_Table = tuple[Sequence[str], list[Sequence[object]]]


@dataclass(frozen=True)
class _Answered:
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


def rating_set(study: Study, keep_flagged: bool = False) -> RatingSet:
    design = study.design
    ratings, preferences, texts = [], [], {}
    excluded: Counter[tuple[str, str]] = Counter()
    kept: dict[str, set[str]] = {}
    with study.transaction(writes=False):
        notes, ids = _notes(study), _ids(study)
        for row in _answered_and_tied(study, keep_flagged):
            if row.excluded or (row.flag and not keep_flagged):
                excluded[row.rater, row.reason] += len(row.answers) or len(design.rubric.aspects)
                continue
            kept.setdefault(row.flag, set()).add(row.rater)
            for system, text in zip(row.systems, row.texts, strict=True):
                texts[row.item, system] = text
            for aspect, answer in row.answers.items():
                if design.is_comparison:
                    first, second = row.systems
                    outcome = _OUTCOMES[answer]
                    preferences.append(
                        Preference(row.item, first, second, row.rater, aspect, outcome)
                    )
                else:
                    ratings.append(Rating(row.item, row.systems[0], row.rater, aspect, int(answer)))
    for flag, names in kept.items():
        if flag:
            warning = " These are not ratings to publish." if flag == SANDBOX_FLAG else ""
            notes.append(f"Flagged raters were kept in: {len(names)} ({flag}).{warning}")
    pseudonyms = {ids[name]: name for names in kept.values() for name in names if name}
    for spellings in spelt_two_ways(pseudonyms):
        listed = " and ".join(pseudonyms[spelling] for spelling in spellings)
        notes.append(
            f"Warning: {listed} are counted as different raters, but may be one person: their ids "
            "in raters.csv are nearly the same."
        )
    return RatingSet(
        name=study.folder.resolve().name,
        ratings=ratings,
        preferences=preferences,
        texts=texts,
        scales=dict.fromkeys(design.rubric.aspects, design.rubric.scale),
        exclusions=[Exclusion(*key, count) for key, count in excluded.items()],
        notes=notes,
        system_metrics={name: system.report for name, system in design.systems.items()},
        system_signatures={name: system.signature for name, system in design.systems.items()},
    )


def _pseudonyms(study: Study) -> dict[int, str]:
    return {row["id"]: pseudonym(study, row) for row in study.rows("SELECT * FROM raters")}


def _ids(study: Study) -> dict[str, str]:
    return {pseudonym(study, row): row["name"] for row in study.rows("SELECT * FROM raters")}


def _notes(study: Study) -> list[str]:
    notes = []
    if ties := len(study.design.ties):
        notes.append(
            f"Pairs of identical replies, which nobody was asked about: {ties}. Each counts as "
            "many ties as the other pairs have verdicts on average, with no rater's id."
        )
    unchecked = study.row(
        """SELECT count(*) FROM (
            SELECT 1 FROM assignments JOIN raters ON raters.id = rater
            WHERE state = 'done' AND flag = '' GROUP BY rater HAVING count(expected) = 0
        )"""
    )[0]
    if unchecked and study.design.settings.checks:
        notes.append(f"Raters who met no attention check, and were kept in: {unchecked}.")
    if crises := study.row(
        "SELECT count(DISTINCT id) FROM exchanges JOIN assignments ON id = assignment "
        "WHERE is_crisis AND state = 'done'"
    )[0]:
        notes.append(f"Rated chats in which the crisis notice replaced a reply: {crises}.")
    return notes


def _answered_and_tied(study: Study, keep_flagged: bool = False) -> list[_Answered]:
    answered = list(_answered(study))
    counted = [row for row in answered if not row.excluded and (keep_flagged or not row.flag)]
    return [*answered, *_ties(study, counted)]


def _ties(study: Study, counted: Sequence[_Answered]) -> Iterator[_Answered]:
    """Give identical replies the weight of the other pairs, in a half-done study too."""
    design = study.design
    asked = Counter(frozenset(task.systems) for task in design.tasks)
    verdicts = Counter((frozenset(row.systems), a) for row in counted for a in row.answers)
    tied = defaultdict(list)
    for task in design.ties:
        tied[frozenset(task.systems)].append(task)
    for pair, tasks in tied.items():
        for aspect in design.rubric.aspects:
            if asked[pair]:
                weight = verdicts[pair, aspect] / asked[pair]
            else:
                weight = design.settings.raters_per_item if counted else 0
            for number in range(round(weight * len(tasks))):
                task = tasks[number % len(tasks)]
                item = design.items[task.item]
                texts = [item.rated_text(system) for system in task.systems]
                yield _Answered(item.id, task.systems, "", {aspect: "tie"}, None, "", "", texts)


def _answered(study: Study) -> Iterator[_Answered]:
    if study.design.kind == "collection":
        yield from _partner_ratings(study)
        return
    items, pseudonyms = {item.id: item for item in study.design.items}, _pseudonyms(study)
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
        yield _Answered(
            row["item"],
            systems,
            pseudonyms[row["rater"]],
            answers,
            row["seconds"],
            row["excluded"],
            row["flag"],
            texts,
        )


def _chat_text(exchanges: Sequence[Row]) -> RatedText:
    return RatedText(tuple(row[key] for row in exchanges for key in ("message", "reply")))


def _partner_ratings(study: Study) -> Iterator[_Answered]:
    raters = {row["id"]: row for row in study.rows("SELECT * FROM raters")}
    for dialogue in collection.dialogues(study):
        query = "SELECT text FROM utterances WHERE dialogue = ? ORDER BY position"
        texts = [RatedText(tuple(text for (text,) in study.rows(query, dialogue["id"])))]
        for role, partner in (("speaker", "listener"), ("listener", "speaker")):
            if answers := dialogue[f"{role}_answers"]:
                rater, item = raters[dialogue[role]], f"conv:{dialogue['id']}"
                yield _Answered(
                    item,
                    [partner],
                    pseudonym(study, rater),
                    json.loads(answers),
                    None,
                    "",
                    "" if dialogue["counts"] else rater["flag"] or PARTNER_FLAG,
                    texts,
                )


def ratings_table(study: Study) -> _Table:
    """One row an answer, excluded ones too, in the layout that `read_ratings` takes."""
    is_comparison, has_replies = study.design.is_comparison, not study.design.is_live
    systems = ("system_a", "system_b") if is_comparison else ("system",)
    replies = ("reply_a", "reply_b") if is_comparison else ("reply",)
    answer = "winner" if is_comparison else "score"
    columns = ("item", *systems, "rater", "aspect", answer, "seconds", "excluded")
    rows: list[Sequence[object]] = []
    words = {"a": "win", "tie": "tie", "b": "lose"}  # A system may be named "a".
    for row in _answered_and_tied(study):
        seconds = "" if row.seconds is None else round(row.seconds, 1)
        for aspect in row.answers or study.design.rubric.aspects:
            given = row.answers.get(aspect)
            cell = "" if given is None else words[given] if is_comparison else int(given)
            rows.append(
                (row.item, *row.systems, row.rater, aspect, cell, seconds, row.reason)
                + (_text_cells(row.texts) if has_replies else ())
            )
    return (*columns, *(("context", *replies, "reference") if has_replies else ())), rows


def _text_cells(texts: Sequence[RatedText]) -> tuple[str, ...]:
    # Beside the gold reply there is none: it would be the gold reply's own reference too.
    reference = texts[0].references[0] if all(text.references for text in texts) else ""
    if len(texts) > 1 and (texts[0].reply is None or texts[0].context != texts[1].context):
        return "", *("\n".join([*text.context, text.reply or ""]).strip() for text in texts), ""
    return "\n".join(texts[0].context), *(text.reply or "" for text in texts), reference


def raters_table(study: Study) -> _Table:
    """The owner's list: the one table that has the raters' own ids."""
    rows: list[Sequence[object]] = []
    for rater, stands in standing.raters_with_standings(study):
        has_left = stands.outcome == outcome_of(study, rater)
        way_out = exits.exit_of(study, rater, stands.outcome) if has_left else None
        rows.append(
            (
                *(stands.name, stands.items_done, way_out.code if way_out else "", stands.flag),
                *(f"/rate/{rater['token']}", stands.pseudonym, stands.outcome),
                *(stands.items_due, stands.minutes_waited),
            )
        )
    columns = ("rater", "items", "completion_code", "flag", "personal_link", "pseudonym")
    return (*columns, "outcome", "items_due", "minutes_waited"), rows


def chats_table(study: Study) -> _Table:
    """Every exchange of live chat, with whether its chat was rated."""
    items, pseudonyms = {item.id: item for item in study.design.items}, _pseudonyms(study)
    rows: list[Sequence[object]] = []
    for row in study.rows(
        "SELECT * FROM exchanges JOIN assignments ON assignments.id = assignment "
        "JOIN raters ON raters.id = rater ORDER BY assignment, side, position"
    ):
        item = items.get(row["item"], Item(row["item"]))  # An imported chat had no situation.
        rows.append(
            (
                *(item.id, json.loads(row["systems"])[row["side"]], pseudonyms[row["rater"]]),
                *(row["position"] + 1, row["message"], row["reply"], row["is_crisis"]),
                *(_chat_state(row), row["excluded"] or row["flag"], item.emotion, item.situation),
            )
        )
    columns = ("item", "system", "rater", "turn", "message", "reply", "crisis_notice")
    return (*columns, "state", "excluded", "emotion", "situation"), rows


def _chat_state(assignment: Row) -> str:
    if assignment["state"] == "done":
        return "rated"
    is_live = assignment["state"] == "open" and assignment["expires"] >= time.time()
    return "open" if is_live else "abandoned"


TABLES: dict[str, Callable[[Study], _Table]] = {
    "ratings": ratings_table,
    "raters": raters_table,
    "chats": chats_table,
}


def export_tables(study: Study, folder: Path) -> list[str]:
    names = [name for name in TABLES if name != "chats" or study.design.kind == "chat"]
    paths = {name: folder / f"{name}.csv" for name in names}
    check_study_outputs(study.folder, list(paths.values()))
    written = []
    for name, path in paths.items():
        columns, rows = TABLES[name](study)
        write_csv(path, columns, rows)
        written.append(f"{path}: {counted(len(rows), 'row')}")
    return written


def progress(study: Study) -> list[tuple[str, int, int]]:
    """For each system or pair: its name, the answers that count, and how many are wanted."""
    design, settings = study.design, study.design.settings
    if design.kind == "collection":
        done = sum(dialogue["counts"] for dialogue in collection.dialogues(study))
        return [("conversations", done, settings.items)]
    counts = Counter(
        (tuple(sorted(row.systems)), aspect)
        for row in _answered(study)
        if not row.reason
        for aspect in row.answers
    )
    return [
        (
            " v ".join(group),
            min(counts[group, aspect] for aspect in design.rubric.aspects),
            tasks * settings.raters_per_item,
        )
        for group, tasks in sorted(Counter(tuple(sorted(t.systems)) for t in design.tasks).items())
    ]
