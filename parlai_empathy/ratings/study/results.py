"""The answers of a study that count: as a set of ratings, and against those that are wanted."""

from collections import Counter

from parlai_empathy.ratings.files.spellings import spelt_two_ways
from parlai_empathy.ratings.rating_set import Exclusion, Preference, Rating, RatingSet
from parlai_empathy.ratings.study import collection
from parlai_empathy.ratings.study.answers import answered_and_tied, answered_items
from parlai_empathy.ratings.study.raters import SANDBOX_FLAG, pseudonym
from parlai_empathy.ratings.study.store import Study

_OUTCOMES = {"a": 1, "tie": 0, "b": -1}


def rating_set(study: Study, keep_flagged: bool = False) -> RatingSet:
    design = study.design
    ratings, preferences, texts = [], [], {}
    excluded: Counter[tuple[str, str]] = Counter()
    kept: dict[str, set[str]] = {}
    with study.transaction(writes=False):
        notes, ids = _notes(study), _ids(study)
        for row in answered_and_tied(study, keep_flagged):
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


def progress(study: Study) -> list[tuple[str, int, int]]:
    """For each system or pair: its name, the answers that count, and how many are wanted."""
    design, settings = study.design, study.design.settings
    if design.kind == "collection":
        done = sum(dialogue["counts"] for dialogue in collection.dialogues(study))
        return [("conversations", done, settings.items)]
    counts = Counter(
        (tuple(sorted(row.systems)), aspect)
        for row in answered_items(study)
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
