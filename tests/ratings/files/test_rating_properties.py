"""What holds for any table of ratings. Scores are seeded random numbers."""

import cProfile
import itertools
import pstats
import random

import krippendorff
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from parlai_empathy.core.runs import load_run
from parlai_empathy.ratings.analysis.tables import analyze, save_analysis
from parlai_empathy.ratings.files.outside_ratings import read_ratings

WORDS = ("so", "sorry", "to", "hear", "that", "good", "for", "you")


def scripted_rows(draw, kind):
    """Long rows with gaps, exclusions, and texts that only some of a reply's rows carry."""

    def sentence(*seed):
        return " ".join(random.Random(str(seed)).choices(WORDS, k=4 + len(str(seed)) % 3))

    for item, rater, aspect in itertools.product(range(14), "pqrs", ("empathy", "fluency")):
        systems = draw.sample("xyz", 2)
        row = {"item": f"c{item}", "rater": rater, "aspect": aspect}
        row["excluded"] = draw.choice(["Y", *"N" * 9])
        row["reference"] = draw.choice(["", sentence(item), sentence(item, "again")])
        if kind == "pairs":
            row |= {"system_a": systems[0], "system_b": systems[1]}
            row |= {"reply_a": sentence(item, systems[0]), "reply_b": sentence(item, systems[1])}
            yield row | {"winner": draw.choice(["a", "b", "tie"])}
            continue
        for system in systems:
            score = draw.randint(1, 5) if kind == "points" else round(draw.uniform(0, 100), 1)
            reply = draw.choice(["", sentence(item, system)])
            yield row | {"system": system, "reply": reply, "score": score}


@pytest.mark.parametrize("kind", ["points", "slider", "pairs"])
@pytest.mark.parametrize("seed", range(3))
def test_shuffling_the_rows_changes_no_figure(tmp_path, kind, seed):
    draw = random.Random(seed)
    rows, outcomes = list(scripted_rows(draw, kind)), []
    for _ in range(2):
        pd.DataFrame(rows).to_csv(tmp_path / "ratings.csv", index=False)
        rating_set = read_ratings(tmp_path / "ratings.csv")
        tables = analyze(rating_set)
        save_analysis(tmp_path / "run.json", rating_set, tables)
        run = load_run(tmp_path / "run.json")
        cells = {table.title: sorted(map(repr, table.rows)) for table in tables}
        outcomes.append((cells, run.report, run.signature))
        draw.shuffle(rows)
    assert {"Agreement", "Automatic metrics and ratings, by reply"} < outcomes[0][0].keys()
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("top", [5, 100])
def test_a_tables_figures_are_those_of_other_peoples_code(tmp_path, top):
    draw = random.Random(top)
    frame = pd.DataFrame(
        {"item": item, "system": "x", "rater": f"r{rater}", "score": draw.randint(1, top)}
        for item, rater in itertools.product(range(24), range(7))
        if draw.random() < 0.7
    )
    frame.to_csv(tmp_path / "ratings.csv", index=False)
    tables = {
        table.title: dict(zip(table.columns, table.rows[0], strict=True))
        for table in analyze(read_ratings(tmp_path / "ratings.csv"))
    }
    mean, agreement = tables["Mean ratings"], tables["Agreement"]
    assert (mean["mean"], mean["SE"]) == pytest.approx((frame.score.mean(), stats.sem(frame.score)))
    matrix = frame.pivot(index="item", columns="rater", values="score")
    for level in ("nominal", "ordinal", "interval"):
        alpha = krippendorff.alpha(matrix.to_numpy().T, level_of_measurement=level)
        assert agreement[f"alpha ({level})"] == pytest.approx(alpha)
    pairs = [matrix[list(pair)].dropna().astype(int) for pair in itertools.combinations(matrix, 2)]
    kappas = [
        cohen_kappa_score(*pair.to_numpy().T, labels=range(1, top + 1), weights="quadratic")
        for pair in pairs
        if len(pair) >= 10
    ]
    assert 0 < agreement["rater pairs"] == len(kappas) < len(pairs)
    assert agreement["mean kappa"] == pytest.approx(sum(kappas) / len(kappas))


@pytest.mark.parametrize("share_rated", [1, 0.7])
def test_work_grows_in_proportion_to_the_raters(tmp_path, share_rated):
    def calls(raters):
        draw = random.Random(0)
        rows = [
            f"c{item},x,r{rater},{draw.randint(1, 5)}\n"
            for rater, item in itertools.product(range(raters), range(25))
            if draw.random() < share_rated
        ]
        (tmp_path / "ratings.csv").write_text("item,system,rater,empathy\n" + "".join(rows))
        with cProfile.Profile() as profile:
            analyze(read_ratings(tmp_path / "ratings.csv"))
        return pstats.Stats(profile).total_calls

    calls(6)  # The first analysis also imports modules.
    assert calls(200) < 4.4 * calls(50)
