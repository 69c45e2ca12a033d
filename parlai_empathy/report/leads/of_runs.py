"""Who leads among a group's runs, by the tests in its tables of differences."""

from collections.abc import Iterator, Sequence

from parlai_empathy.core.display import SAMPLE_NOTE, marked_model_scored, scaled
from parlai_empathy.core.intervals import FEW_CONVERSATIONS
from parlai_empathy.core.metric import Column
from parlai_empathy.metrics.gold_on_offer import GOLD_ON_OFFER
from parlai_empathy.report.groups import Entry, Group, notes_on
from parlai_empathy.report.leads.standings import Measure, PairTest, Sense, Standing, standings
from parlai_empathy.report.leads.summary import Summary
from parlai_empathy.report.profile.columns import versions
from parlai_empathy.report.profile.tables import ProfileTables
from parlai_empathy.report.tables import Tables

#: The field of a signature that names a task's own judge.
_JUDGE_FIELD = "judge"
_SENSES = {1: Sense.MORE_IS_BETTER, -1: Sense.LESS_IS_BETTER, 0: Sense.DESCRIBES}
_MODEL_SCORED = "A model gave the figures marked model-scored, and no test allows for its errors."
_NO_TESTS = (
    "No difference was tested, so no leader is named. A test needs two runs with world logs on the "
    "same examples."
)


def summary_of_runs(
    group: Group, tables: Tables, profiles: Sequence[ProfileTables]
) -> Summary | None:
    """Say who leads among a group's runs. None if there is nothing to set side by side."""
    title = f"{group.title} ({SAMPLE_NOTE})" if group.is_sample else group.title
    by_column = dict(_of_leaderboard(group, tables))
    of_profiles = [standing for profile in profiles for standing in _of_profile(group, profile)]
    in_front = [
        standing for of_column in by_column.values() for standing in of_column
    ] + of_profiles
    if not in_front or not (comparison := tables.comparison):
        is_contest = sum(bool(entry.columns) for entry in group.entries) > 1
        return Summary(title, [], [_NO_TESTS]) if is_contest else None
    notes = []
    logged = sum(len(entry.answers.examples) for entry in group.entries if entry.answers)
    if logged > sum(len(answers.examples) for answers in tables.shared):
        notes.append("The figures here are on only the examples that the runs share.")
    if comparison.conversations < FEW_CONVERSATIONS:
        count = f"{tables.unit.capitalize()}s: only {comparison.conversations}"
        notes.append(f"{count}, so intervals are likely too narrow.")
    columns = [tables.columns[key] for key in by_column]
    if of_profiles or any(_is_model_scored(column, group) for column in columns):
        notes.append(_MODEL_SCORED)
    notes += [warning for profile in profiles for warning in profile.special_warnings]
    notes += _left_out(tables, by_column)
    notes += [column.note for column in columns]
    notes += [*notes_on(group.entries), *comparison.notes, *group.caveats]
    return Summary(title, in_front, list(dict.fromkeys(filter(None, notes))))


def _of_leaderboard(group: Group, tables: Tables) -> Iterator[tuple[str, list[Standing]]]:
    """By key. Those that rank the runs come first."""
    differences = tables.comparison.differences if tables.comparison else ()
    for column in sorted(tables.columns.values(), key=lambda column: not column.ranks):
        scale = column.scale
        tests = [
            PairTest(
                *(d.first, d.second, scaled(d.difference, scale), d.p_corrected),
                values=(d.values[0] * scale, d.values[1] * scale),
            )
            for d in differences
            if d.metric == column.key
        ]
        if tests:
            measure = _measure(column, tables.heading(column.key), group)
            yield column.key, list(standings(measure, tests))


def _of_profile(group: Group, tables: ProfileTables) -> Iterator[Standing]:
    for column in tables.profile.measures:
        tests = [
            PairTest(c.first, str(c.second), c.difference, c.p_corrected, c.values)
            for c in tables.profile.between_runs
            if c.column == column and column.is_headline
        ]
        yield from standings(_measure(column, column.heading, group), tests)


def _measure(column: Column, heading: str, group: Group) -> Measure:
    if _is_model_scored(column, group):
        heading = marked_model_scored(heading)
    return Measure(heading, _SENSES[column.better_sign])


def _is_model_scored(column: Column, group: Group) -> bool:
    """Whether it is the profile's, or rests on the profile or on a judge."""
    of_profile = {field for entry in group.entries for field in versions(entry.run)}
    rests_on_model = not {_JUDGE_FIELD, *of_profile}.isdisjoint(column.barred_by)
    return rests_on_model or bool(column.human_key or column.agreement)


def _left_out(tables: Tables, by_column: dict[str, list[Standing]]) -> Iterator[str]:
    """Name the runs and the figures that are on the leaderboard and in no standing."""
    absent: dict[str, list[str]] = {}
    for key, of_column in by_column.items():
        tested = {name for standing in of_column for name in (standing.name, *standing.rivals)}
        for entry in tables.entries:
            if _has(entry, key) and entry.name not in tested:
                absent.setdefault(entry.name, []).append(tables.heading(key))
    for name, headings in absent.items():
        yield f"{name} is in no test of {', '.join(headings)}, and could be ahead."
    if offered := [entry.name for entry in tables.entries if entry.signature.get(GOLD_ON_OFFER)]:
        yield f"{', '.join(offered)}: the gold reply was on offer, so the replies are in no test."
    untested = [
        tables.heading(key)
        for key, column in tables.columns.items()
        if column.is_shown and column.better_sign
        if key not in by_column and sum(_has(entry, key) for entry in tables.entries) > 1
    ]
    if untested:
        yield f"Not tested here, so no leader is named: {', '.join(untested)}."


def _has(entry: Entry, key: str) -> bool:
    return key in entry.figures and entry.is_comparable(key)
