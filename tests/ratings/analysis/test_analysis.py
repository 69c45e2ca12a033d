"""`analyze` on the public ratings, against published figures and other people's code."""

import ast
import json
import shutil
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from parlai_empathy.core.runs import load_run
from parlai_empathy.ratings.analysis.tables import analyze, save_analysis
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.rating_set import RatingSet
from parlai_empathy.ratings.stats.estimates import Preference
from parlai_empathy.ratings.study import results
from parlai_empathy.ratings.study.store import Study

ASPECTS = ("empathy", "relevance", "fluency")


def frames(found):
    return {t.title: pd.DataFrame(t.rows, columns=t.columns) for t in analyze(found)}


@pytest.fixture(scope="module")
def public(real_data):
    return real_data("human_ratings")


@pytest.fixture(scope="module")
def experts(public):
    return frames(read_ratings(public / "expert_crowd_llm"))


@pytest.fixture(scope="module")
def grade(public):
    return frames(read_ratings(public / "grade"))


def test_the_30_published_kappas_and_correlations(public, experts):
    ours = {}
    for row in experts["Agreement of two raters"].itertuples(index=False):
        ours[row[0], frozenset(row[1:3])] = row[-2:]
    for row in experts["Agreement with the raters' median"].itertuples(index=False):
        ours[row[0], frozenset(["experts", row[1].replace("gemini (model)", "llm")])] = row[-2:]
    published = pd.read_csv(public / "expert_crowd_llm/all_annotator_pairs_spearman_kappa.csv")
    published = published[published["Dataset"] == "Empathetic Dialogues"]
    published = published[published["Annotator Pair"].str.contains("expert")]
    assert len(published) == 15
    for _, row in published.iterrows():
        kappa, spearman = ours[row["Dimension"], frozenset(ast.literal_eval(row["Annotator Pair"]))]
        assert round(kappa, 2) == row["Weighted Cohen's Kappa"]
        assert round(spearman, 2) == row["Spearman Correlation"]


@pytest.mark.parametrize("aspect", ASPECTS)
def test_the_experts_against_krippendorff_scipy_and_sklearn(public, experts, aspect):
    files = [public / f"expert_crowd_llm/expert{n}_ratings.csv" for n in "123"]
    scores = pd.concat([pd.read_csv(f, index_col="conv_id")[aspect] for f in files], axis=1)
    matrix = scores.to_numpy().T
    agreement = experts["Agreement"].set_index("aspect").loc[aspect]
    for level in ("ordinal", "interval", "nominal"):
        expected = krippendorff.alpha(matrix, level_of_measurement=level)
        assert agreement[f"alpha ({level})"] == pytest.approx(expected)
    means = experts["Mean ratings"].set_index("aspect").loc[aspect]
    assert (means["mean"], means["SE"]) == pytest.approx((matrix.mean(), stats.sem(matrix, None)))
    pair = experts["Agreement of two raters"].set_index("aspect").loc[aspect].iloc[0]
    fixed = cohen_kappa_score(*matrix[:2].astype(int), labels=range(1, 6), weights="quadratic")
    assert pair["kappa"] == pytest.approx(fixed)
    assert pair["Spearman"] == pytest.approx(stats.spearmanr(*matrix[:2]).statistic)


@pytest.mark.parametrize(
    ("metric", "pearson", "spearman"),
    [("coco_bleu_4", -0.051, 0.002), ("coco_rouge_l", 0.029, -0.013)],
)
def test_the_published_metric_correlations(grade, metric, pearson, spearman):
    row = grade["Automatic metrics and ratings, by reply"].set_index("metric").loc[metric]
    assert (row["items"], round(row["Pearson"], 3), round(row["Spearman"], 3)) == (
        300,
        pearson,
        spearman,
    )


def test_alpha_with_uneven_rater_counts(public, grade):
    records = json.loads((public / "grade/human_judgement.json").read_text())[900:]
    listed = [json.loads(record["HumanScores"]) for record in records]
    matrix = np.array([scores + [np.nan] * (11 - len(scores)) for scores in listed]).T
    row = grade["Agreement"].iloc[0]
    for level, stated in (("interval", 0.034), ("ordinal", 0.030), ("nominal", -0.001)):
        alpha = row[f"alpha ({level})"]
        assert alpha == pytest.approx(krippendorff.alpha(matrix, level_of_measurement=level))
        assert round(alpha, 3) == stated
    assert "Agreement of two raters" not in grade  # A position in the list is not a rater.


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gpt4_vs_human", {"chatgpt": 2.556, "chatgpt_empathy": 2.5765, "human": 2.322}),
        ("ieval", {"Green": 2.814, "Pink": 2.741, "Purple": 3.984, "Yellow": 2.547}),
    ],
)
def test_mean_empathy(public, name, expected):
    found = read_ratings(public / name)
    means = frames(RatingSet(name, found.ratings, scales=found.scales))["Mean ratings"]
    means = means[means["aspect"] == "empathy"].set_index("system")["mean"]
    assert means.to_dict() == pytest.approx(expected, abs=0.0005)


def test_the_questions_that_ieval_averages_correlate(public):
    notes = " ".join(read_ratings(public / "ieval").notes)
    assert "empathy correlate at 0.878" in notes and "sense correlate at 0.848" in notes


def test_pairs_are_pooled_whichever_side_a_system_was_on(tmp_path):
    outcomes = [(1, 1, 1)] * 8 + [(1, -1, 0), (-1, -1, 1)]
    preferences = [
        Preference(
            f"i{item}", *("xy" if rater else "yx"), f"r{item}.{rater}", "fit", o if rater else -o
        )
        for item, given in enumerate(outcomes)
        for rater, o in enumerate(given)
    ]
    found = RatingSet("scripted", preferences=preferences)
    row = frames(found)["Pairwise comparisons"].iloc[0]
    assert (row["A"], row["items"], row["p"]) == ("x", "8/1/1", stats.binomtest(8, 9).pvalue)
    assert (row["win %"], row["lose %"]) == pytest.approx((2600 / 30, 10))
    low = 100 * stats.ttest_1samp(np.mean(outcomes, axis=1), 0).confidence_interval().low
    assert row["lead 95% low"] == pytest.approx(low)
    assert list(frames(found)["Items that raters disagree on most"]["item"]) == ["i9", "i8"]
    save_analysis(tmp_path / "run.json", found, analyze(found))
    run = load_run(tmp_path / "run.json")
    assert run.report["x v y/fit_lose"] == 10 and run.tables[0].title == "Ratings analysed"


def test_a_study_in_format_1_opens(tmp_path):
    """Never remake this fixture: it stands for users' studies. Scripts rated it."""
    shutil.copytree(Path(__file__).parents[1] / "study/fixtures/format_1", tmp_path / "study")
    with Study(tmp_path / "study") as study:
        tables = frames(results.rating_set(study))
        assert results.progress(study) == [("cold", 3, 3), ("gold", 3, 3), ("warm", 3, 3)]
    assert list(tables["Mean ratings"]["mean"][:3]) == [2, 5, 4]
    assert list(tables["Exclusions"]["rater"]) == ["rater-631fa2-1"]
