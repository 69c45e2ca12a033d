"""Who leads in ratings, by the tests in the tables that an analysis or a judge saved.

A saved run has the tests only in those tables, which are told apart here by their headings.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.display import SAMPLE_NOTE
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.runs import Run, llm_trouble_note
from parlai_empathy.ratings.rating_set import MODEL_JUDGED
from parlai_empathy.report.groups import Entry, Group
from parlai_empathy.report.leads.standings import Measure, PairTest, Sense, standings
from parlai_empathy.report.leads.summary import Summary

_Row = dict[str, Any]
_PAIR = ("aspect", "a", "b")
_BY_A_MODEL = "A model gave these ratings, and no test allows for its errors."


def summary_of_ratings(entry: Entry, group: Group) -> Summary | None:
    """Say who leads in a run's ratings. None if it has no ratings of two systems."""
    run, signature = entry.run, entry.signature
    is_by_model = signature.get("kind") == MODEL_JUDGED
    tests = defaultdict(list)
    for sense, read in _READERS:
        for aspect, test in read(run):
            heading = f"{aspect} ({MODEL_JUDGED})" if is_by_model else aspect
            tests[Measure(heading, sense)].append(test)
    if not tests:
        return None
    judged = registry.task_of({"task": signature.get("judged_task")})
    marks = [MODEL_JUDGED if is_by_model else "ratings"]
    if group.is_simulated:
        marks.append("of simulated conversations")
    if judged.is_sample:
        marks.append(SAMPLE_NOTE)
    # The first table says what was counted, and warns of too few raters or ratings.
    notes = [run.tables[0].note, llm_trouble_note(run, entry.name)]
    if is_by_model:
        notes.insert(0, _BY_A_MODEL)
    in_front = [s for measure, of_measure in tests.items() for s in standings(measure, of_measure)]
    return Summary(f"{entry.name} ({', '.join(marks)})", in_front, list(filter(None, notes)))


def _rows(run: Run, *headings: str) -> list[_Row]:
    """The rows of the first table with these headings. A later one mixes in a model's scores."""
    for table in run.tables:
        columns = [str(column).lower() for column in table.columns]
        if set(headings).issubset(columns):
            return [dict(zip(columns, row, strict=True)) for row in table.rows]
    return []


def _scores(run: Run) -> Iterator[tuple[str, PairTest]]:
    means = {(r["aspect"], r["system"]): r["mean"] for r in _rows(run, "aspect", "system", "mean")}
    for row in _rows(run, *_PAIR, "a - b", "95% low", "95% high", "holm p"):
        aspect, first, second = (row[heading] for heading in _PAIR)
        gap = Estimate(row["a - b"], row["95% low"], row["95% high"])
        values = means.get((aspect, first)), means.get((aspect, second))
        yield aspect, PairTest(first, second, gap, row["holm p"], values)


def _raters_choices(run: Run) -> Iterator[tuple[str, PairTest]]:
    ends = ("lead 95% low", "lead 95% high")
    for row in _rows(run, *_PAIR, "win %", "lose %", *ends, "items", "holm p"):
        values = row["win %"], row["lose %"]
        gap = Estimate(values[0] - values[1], *(row[end] for end in ends))
        won, _, lost = map(int, row["items"].split("/"))
        # The test is of items and the gap of answers. Where they disagree, it backs no lead.
        p = row["holm p"] if (won - lost) * gap.value >= 0 else 1.0
        yield row["aspect"], PairTest(row["a"], row["b"], gap, p, values)


def _judges_choices(run: Run) -> Iterator[tuple[str, PairTest]]:
    for row in _rows(run, *_PAIR, "a wins", "ties", "b wins", "p"):
        if total := row["a wins"] + row["ties"] + row["b wins"]:
            values = 100 * row["a wins"] / total, 100 * row["b wins"] / total
            gap = Estimate(values[0] - values[1])
            yield row["aspect"], PairTest(row["a"], row["b"], gap, row["p"], values)


_READERS = (
    (Sense.RATED, _scores),
    (Sense.CHOSEN, _raters_choices),
    (Sense.CHOSEN, _judges_choices),
)
