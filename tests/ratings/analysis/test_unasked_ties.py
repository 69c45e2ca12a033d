"""The ties of identical replies count in the shares, and as nobody's ratings."""

import random

from parlai_empathy.ratings.analysis.tables import analyze
from parlai_empathy.ratings.rating_set import Preference, RatingSet


def tables_of(preferences):
    tables = analyze(RatingSet("study", preferences=preferences))
    return {t.title: dict(zip(t.columns, t.rows[0], strict=True), note=t.note) for t in tables}


def test_they_add_no_raters_and_no_agreement():
    draw = random.Random(0)
    asked = [
        Preference(f"c{item}", "a", "b", rater, "empathy", draw.choice([1, 0, -1]))
        for item in range(30)
        for rater in ("ann", "bob", "cy")
    ]
    ties = [Preference(f"t{item}", "a", "b", "", "empathy", 0) for item in range(30)] * 3
    alone, tied = tables_of(asked), tables_of(asked + ties)
    assert tied["Agreement"] == alone["Agreement"] and tied["Consensus"] == alone["Consensus"]
    assert tied["Ratings analysed"]["raters"] == 3
    assert "Warning" not in tied["Ratings analysed"]["note"]
    # Half of the pairs are ties, so the lead and its interval are about halved.
    before, after = (table["Pairwise comparisons"] for table in (alone, tied))
    widths = [row["lead 95% high"] - row["lead 95% low"] for row in (before, after)]
    assert after["win %"] == before["win %"] / 2 and 0.4 < widths[1] / widths[0] < 0.6


def test_other_answers_without_a_rater_draw_a_warning():
    raters = ["ann", "", "", "bob", "", ""]
    answers = [Preference(f"c{n}", "a", "b", rater, "empathy", 1) for n, rater in enumerate(raters)]
    assert (
        "Warning: 4 of 6 answers have no rater's id"
        in tables_of(answers)["Ratings analysed"]["note"]
    )
