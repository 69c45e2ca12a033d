"""A paper's table of ratings: mean scores, or wins, ties and losses."""

from collections.abc import Sequence
from dataclasses import replace

from parlai_empathy.core.intervals import Estimate
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.analysis import summaries
from parlai_empathy.ratings.files.public_sources import PUBLIC_SETS
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, RatingSet
from parlai_empathy.ratings.rubric import CHAT, LIKERT, PAIRWISE
from parlai_empathy.ratings.stats.estimates import difference_estimate, sign_test
from parlai_empathy.report.paper import cells, methods_of_ratings, published
from parlai_empathy.report.paper.choices import (
    Choices,
    Members,
    baseline_row,
    chosen_headings,
    members_of,
)
from parlai_empathy.report.paper.table import HIGHER, Cell, Heading, PaperTable, Row, Test

_OUTCOMES = {1: "Win (%)", 0: "Tie (%)", -1: "Loss (%)"}


def table_of_ratings(
    ratings: RatingSet, choices: Choices, pairwise: bool = False, has_rubric: bool = False
) -> PaperTable:
    """Show the scores; or the preferences, if asked to or if there are no scores.

    `has_rubric` says that the ratings follow a rubric, in which a higher score is always better.
    """
    if choices.published is not None:
        raise EmpathyError("--published: is for runs; --quote adds a row to a table of ratings")
    if not ratings.preferences and (pairwise or not ratings.ratings):
        raise EmpathyError(f"{ratings.name}: has no {'preferences' if pairwise else 'ratings'}")
    is_pairwise = pairwise or not ratings.ratings
    if is_pairwise:
        aspects = [preference.aspect for preference in ratings.preferences]
        systems = [name for p in ratings.preferences for name in (p.system_a, p.system_b)]
    else:
        aspects, systems = ratings.aspects, [rating.system for rating in ratings.ratings]
    systems = list(dict.fromkeys(systems))

    def find(text: str) -> list[str]:
        return [text] if text in systems else []

    missing = f"is no rated system; choose from {', '.join(systems)}"
    members = members_of(choices.rows or systems, find, list, missing)
    baseline = baseline_row(choices.baseline, members, find) if choices.baseline else None
    # Anyone's table may rate a fault, such as repetitiveness.
    good = set(aspects) if has_rubric else {*LIKERT.aspects, *PAIRWISE.aspects, *CHAT.aspects}
    known = {a: Heading(a, _capitalised(a), int(a in good)) for a in aspects}
    headings = chosen_headings(choices, known, list(known))
    build = _preferences if is_pairwise else _scores
    table = build(ratings, members, headings, baseline, choices)
    notes, warnings = list(table.notes), [*table.warnings, ratings.reading, *ratings.notes]
    if ratings.model_raters:
        notes.append(f"These ratings are {MODEL_JUDGED}, by {', '.join(ratings.model_raters)}.")
    chosen = {entry.rpartition("=")[0] for entry in choices.best}
    unranked = [h.key for h in headings if not h.direction and h.key not in chosen]
    if unranked and not is_pairwise:
        warnings.append(
            f"Nothing is bold for {', '.join(unranked)}: say which end is better, as in "
            f"--best {unranked[0]}=high."
        )
    if (public := PUBLIC_SETS.get(ratings.name)) and public.citation:
        warnings.append(f"These ratings are other people's work; cite {public.citation}.")
    if ratings.preferences and not is_pairwise:
        warnings.append("There are preferences too; --pairwise shows those.")
    return replace(table, notes=notes, warnings=list(filter(None, warnings)))


def _capitalised(aspect: str) -> str:
    return (aspect[:1].upper() + aspect[1:]).replace("_", " ")


def _raters(ratings: RatingSet) -> str:
    return MODEL_JUDGED if ratings.model_raters else "human"


def _scores(
    ratings: RatingSet,
    members: Members,
    headings: Sequence[Heading],
    baseline: str | None,
    choices: Choices,
) -> PaperTable:
    keys = [heading.key for heading in headings]
    figures: dict[str, dict[str, Estimate]] = {s: {} for of_row in members.values() for s in of_row}
    shown = [r for r in ratings.ratings if r.system in figures and r.aspect in keys]
    if not shown:
        raise EmpathyError(f"{ratings.name}: these systems have no rating in these columns")
    ratings = replace(ratings, ratings=shown, preferences=())
    for (aspect, system), mean in summaries.mean_scores(ratings).items():
        figures[system][aspect] = Estimate(mean.value, mean.low, mean.high)
    groups, tests = summaries.by_system(ratings), {}
    for (aspect, system), group in groups.items():
        for other in members[baseline] if baseline else ():
            if other != system and (aspect, other) in groups:
                gap = difference_estimate(group, groups[aspect, other])
                if gap.p is not None:
                    tests[aspect, system, other] = Test(gap.value, gap.p)
    rows = cells.system_rows(members, headings, cells.Measured(figures, tests), baseline, choices)
    quoted = published.quoted(choices, keys)
    return PaperTable(
        f"Mean {_raters(ratings)} ratings, {methods_of_ratings.scales(ratings, headings)}.",
        ["System"],
        headings,
        rows,
        choices.decimals,
        [quote.row for quote in quoted],
        [*cells.legend(members, headings, rows, baseline), *published.source_notes(quoted)],
        methods_of_ratings.of_scores(ratings, headings, rows, baseline),
        list(published.scale_warnings(quoted, headings, rows)),
        label="tab:ratings",
    )


def _preferences(
    ratings: RatingSet,
    members: Members,
    aspects: Sequence[Heading],
    baseline: str | None,
    choices: Choices,
) -> PaperTable:
    if choices.quoted or choices.best or choices.has_intervals:
        raise EmpathyError("--quote, --best and --intervals are not for a table of preferences")
    if pooled := [name for name, systems in members.items() if systems[1:]]:
        raise EmpathyError(f"{pooled[0]}: preferences are not averaged; give each system a name")
    # The baseline goes last, so that a win is always the other system's.
    names = sorted(members, key=lambda name: name == baseline)
    pairs = [(a, b) for n, a in enumerate(names) for b in names[n + 1 :] if baseline in (None, b)]
    groups = summaries.by_pair(ratings)
    rows, shown = [], []
    for (name, other), aspect in ((pair, aspect) for pair in pairs for aspect in aspects):
        [a], [b] = members[name], members[other]
        backwards = [preference.reversed() for preference in groups.get((aspect.key, b, a), [])]
        if not (answers := [*groups.get((aspect.key, a, b), []), *backwards]):
            continue
        shown += answers
        win, tie, loss = (
            Cell(100 * sum(answer.outcome == outcome for answer in answers) / len(answers))
            for outcome in _OUTCOMES
        )
        # The test counts conversations, so its winner need not have the most answers.
        by_item = sign_test(answers)
        test = Test(abs(by_item.wins - by_item.losses), by_item.p)
        sides = [replace(win, test=test), loss]
        if by_item.losses > by_item.wins:
            sides = [win, replace(loss, test=test)]
        won, lost = cells.with_best(sides, 1, choices.decimals)
        rows.append(Row([f"{name} vs. {other}", aspect.text], [won, tie, lost]))
    if not rows:
        raise EmpathyError(f"{ratings.name}: no two of these systems were compared")
    rows = cells.corrected(rows)
    ratings = replace(ratings, ratings=(), preferences=shown)
    return PaperTable(
        f"{_raters(ratings).capitalize()} preferences between pairs of systems.",
        ["Comparison", "Aspect"],
        [Heading(text, text) for text in _OUTCOMES.values()],
        rows,
        choices.decimals,
        notes=[
            "A win is the first system's. Bold: the larger of wins and losses.",
            f"Significant ({HIGHER}) by a sign test over conversations, {cells.level(rows)}.",
        ],
        methods=methods_of_ratings.of_preferences(ratings, aspects, rows),
        label="tab:preferences",
    )
