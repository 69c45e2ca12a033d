"""A study's ratings, raters and chats as tables, which are exported and served as CSV."""

import json
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from sqlite3 import Row

from parlai_empathy.corpora.files.spreadsheets import write_csv
from parlai_empathy.errors import counted
from parlai_empathy.ratings.items import Item
from parlai_empathy.ratings.rating_set import RatedText
from parlai_empathy.ratings.study import exits, standing
from parlai_empathy.ratings.study.answers import answered_and_tied, pseudonyms_by_id
from parlai_empathy.ratings.study.raters import outcome_of
from parlai_empathy.ratings.study.store import Study, check_study_outputs

_Table = tuple[Sequence[str], list[Sequence[object]]]


def ratings_table(study: Study) -> _Table:
    """One row an answer, excluded ones too, in the layout that `read_ratings` takes."""
    is_comparison, has_replies = study.design.is_comparison, not study.design.is_live
    systems = ("system_a", "system_b") if is_comparison else ("system",)
    replies = ("reply_a", "reply_b") if is_comparison else ("reply",)
    answer = "winner" if is_comparison else "score"
    columns = ("item", *systems, "rater", "aspect", answer, "seconds", "excluded")
    rows: list[Sequence[object]] = []
    words = {"a": "win", "tie": "tie", "b": "lose"}  # A system may be named "a".
    for row in answered_and_tied(study):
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
    items, pseudonyms = {item.id: item for item in study.design.items}, pseudonyms_by_id(study)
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
