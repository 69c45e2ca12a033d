"""Who leads, and that no lead is oversold."""

import csv
import io

import pytest

from parlai_empathy.core.intervals import Estimate
from parlai_empathy.core.runs import Table, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.report import write_report
from parlai_empathy.report.leads.standings import Measure, PairTest, Sense, standings
from parlai_empathy.report.leads.summary import Summary


def summary(sense, *tests):
    pairs = [PairTest(a, b, Estimate(gap, gap - 1, gap + 2), p) for a, b, gap, p in tests]
    return Summary("data", list(standings(Measure("M", sense), pairs)), [])


def tables(tmp_path, paths, **options):
    write_report(paths, tmp_path / "out.csv", **options)
    blocks = (tmp_path / "out.csv").read_text().split("\n\n")
    return {rows[0][0]: rows[1:] for rows in (list(csv.reader(io.StringIO(b))) for b in blocks)}


@pytest.mark.parametrize(
    ("sense", "sentence"),
    [
        (Sense.MORE_IS_BETTER, "a leads on M: significantly ahead of b."),
        (Sense.LESS_IS_BETTER, "b leads, with the lowest figure, on M: significantly ahead of a."),
        (
            Sense.DESCRIBES,
            "a is highest on M: significantly above b, which is neither better nor worse.",
        ),
    ],
)
def test_the_direction_decides_who_is_in_front_and_what_it_is_called(sense, sentence):
    assert summary(sense, ("a", "b", 3, 0.01)).sentences == [sentence]
    assert summary(sense, ("b", "a", -3, 0.01)).sentences == [sentence]


def test_the_gap_is_that_of_the_one_in_front():
    [row] = summary(Sense.MORE_IS_BETTER, ("a", "b", -3, 0.01)).grid.rows
    assert (row[1], row[3], row[5]) == ("b", "a", Estimate(3, 1, 4))


@pytest.mark.parametrize(
    ("tests", "outcome"),
    [
        ([("a", "b", 3, 0.05)], "no"),
        ([("a", "b", 0, 1.0)], "no: they are level"),
        ([("a", "b", 3, None)], "could not be tested"),
        # The next is beaten, but a third varies more.
        ([("a", "b", 1, 0.01), ("a", "c", 2, 0.2), ("b", "c", 1, 0.6)], "not against c"),
        # Preferences can go round in a circle.
        ([("a", "b", 3, 0.01), ("b", "c", 3, 0.01), ("c", "a", 2, 0.01)], "no"),
    ],
)
def test_a_lead_must_hold_against_every_rival(tests, outcome):
    found = summary(Sense.MORE_IS_BETTER, *tests)
    [sentence] = found.sentences
    assert sentence.startswith("No lead is significant on M: a is ")
    assert found.grid.rows[0][-1] == outcome


def test_systems_that_were_not_tested_against_each_other_are_not_ranked():
    assert summary(Sense.CHOSEN, ("a", "b", 9, 0.01), ("c", "b", 1, 0.7)).sentences == [
        "a is chosen more often on M: significantly above b.",
        "No system is significantly highest on M: "
        "c is in front, but could not be told apart from b.",
    ]


def test_leads_rest_on_the_table_of_differences_and_name_what_is_left_out(tmp_path, runs):
    paths = [runs[name] for name in ("$odd_$ <b>", "plain", "bare", "offered")]
    found = tables(tmp_path, paths)
    [differences] = [rows for title, rows in found.items() if "Differences" in title]
    [(_, *leads, [note])] = [rows for title, rows in found.items() if "Who leads" in title]
    tested = {row[0]: row for row in differences[1:-1]}
    assert len(leads) == len(tested) > 1
    for measure, front, own, _, other, gap, _, _, p, outcome in leads:
        _, first, second, difference, _, _, p_there, outcome_there = tested[measure.split(";")[0]]
        assert front == (first if float(difference) > 0 else second)
        assert (p, outcome) == (p_there, outcome_there)
        assert float(gap) == abs(float(difference)) == pytest.approx(float(own) - float(other))
    assert "bare is in no test of AVG BLEU" in note and "offered is in no test" not in note
    assert "no leader is named: " in note and "BLEU-4" in note


def test_a_judge_s_leads_are_marked_as_a_model_s(tmp_path):
    columns = ("Aspect", "A", "B", "A wins", "Ties", "B wins", "Unread", "p")
    table = Table(
        "Comparisons (model-judged)", columns, [("empathy", "x", "y", 2, 8, 30, 0, 0.001)]
    )
    fields = {"task": "empathy_judge", "kind": "model-judged", "judged_task": "empathy_sample"}
    save_run(tmp_path / "judged.json", {}, make_signature(fields, {}), {}, tables=[table])
    found = tables(tmp_path, [tmp_path / "judged.json"])
    _, row, [note] = found["judged (model-judged, sample data: not benchmark figures): Who leads"]
    assert row[:5] == ["empathy (model-judged); % of choices", "y", "75.0", "x", "5.0"]
    assert "no test allows for its errors" in note
