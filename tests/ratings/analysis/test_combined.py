"""People's ratings of a few replies, combined with a model's scores on all."""

from dataclasses import replace

import numpy as np
import pandas
import pytest
from scipy import stats

from parlai_empathy.cli import main
from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.analysis import combined
from parlai_empathy.ratings.judge.judgements import READ, UNPARSED, Judgement, Judgements
from parlai_empathy.ratings.judge.ratings_file import save_judgements
from parlai_empathy.ratings.model_scores import with_model_scores
from parlai_empathy.ratings.rating_set import Preference, RatedText, Rating, RatingSet, part_id
from parlai_empathy.ratings.stats import estimates, prediction_powered
from parlai_empathy.ratings.stats.prediction_powered import Scored


def scored(people, model, items=None, raters=None):
    items = items or [str(number) for number in range(len(model))]
    raters = raters or [""] * len(people)
    rated = zip(items, raters, people, strict=False)
    ratings = [Rating(item, "s", rater, "empathy", score) for item, rater, score in rated]
    return Scored(ratings, dict(zip(items, model, strict=True)))


def sample(seed, rated=80, total=800, noise=0.7):
    random = np.random.default_rng(seed)
    people = random.normal(3, 1, total)
    return people[:rated], people + 1 + random.normal(0, noise, total)


def test_it_is_the_regression_line_at_the_models_mean():
    people, model = sample(0, rated=2000, total=20_000)
    line = stats.linregress(model[:2000] - model.mean(), people)
    mean = prediction_powered.mean_estimate(scored(people, model))
    assert mean.value == pytest.approx(line.intercept)
    of_model = line.slope * stats.sem(model)
    assert mean.error == pytest.approx(np.hypot(line.intercept_stderr, of_model), rel=0.005)


@pytest.mark.parametrize("seed", range(5))
def test_the_models_bias_scale_and_sign_change_nothing(seed):
    people, model = sample(seed)
    plain = prediction_powered.mean_estimate(scored(people, model))
    other = prediction_powered.mean_estimate(scored(people, 500 - 40 * model))
    assert (other.value, other.low) == pytest.approx((plain.value, plain.low))


@pytest.mark.parametrize(
    ("rated", "model"),
    [(50, [0.1] * 500), (50, [1] + [4] * 450 + [1] * 49), (19, range(500))],
    ids=["constant", "one odd score", "few ratings"],
)
def test_a_model_that_cannot_be_fitted_leaves_peoples_own_interval(rated, model):
    group = scored(sample(1, rated)[0], model)
    assert prediction_powered.mean_estimate(group) == estimates.mean_estimate(group.ratings)


@pytest.mark.parametrize("noise", [0.4, 50])
def test_intervals_cover_with_shared_raters_and_several_turns_of_a_conversation(noise):
    random, held = np.random.default_rng(0), []
    items = [part_id(str(number // 2), turn=number % 2 + 1) for number in range(300)]
    raters = [str(number % 25) for number in range(100)]
    for _ in range(500):
        ease, groups = np.repeat(random.normal(0, 0.8, 150), 2), []
        leniency = np.tile(random.normal(0, 0.3, 25), 4)
        for mean, bias in ((3.0, 2.0), (3.5, -1.0)):
            quality = mean + ease + random.normal(0, 0.5, 300)
            people = quality[:100] + leniency + random.normal(0, 0.3, 100)
            groups.append(
                scored(people, quality + bias + random.normal(0, noise, 300), items, raters)
            )
        mean = prediction_powered.mean_estimate(groups[0])
        gap = prediction_powered.difference_estimate(*groups)
        held.append([mean.low < 3 < mean.high, gap.low < -0.5 < gap.high])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.025)


def people_and_table(folder, rated=range(60)):
    """The model likes the system that people do not."""
    random, rows, ratings = np.random.default_rng(2), [], []
    for system, chances, bias in (("ours", [1, 1, 2, 3, 3], -5), ("theirs", [3, 3, 2, 1, 1], 5)):
        scores = random.choice(range(1, 6), 600, p=np.array(chances) / 10)
        rows += [(f"c{n}", system, s + bias + random.normal(0, 0.5)) for n, s in enumerate(scores)]
        chosen = np.argsort(scores)[-200:] if rated == "best" else rated
        ratings += [Rating(f"c{n}", system, "", "empathy", scores[n]) for n in chosen]
    pandas.DataFrame(rows, columns=["item", "system", "score"]).to_csv(
        folder / "model.csv", index=False
    )
    return RatingSet("people", ratings, scales={"empathy": (1, 5)}), folder / "model.csv"


def test_the_command_corrects_a_model_that_prefers_the_wrong_system(tmp_path):
    people, model = people_and_table(tmp_path)
    pandas.DataFrame(people.ratings).drop(columns="rater").to_csv(
        tmp_path / "people.csv", index=False
    )
    run = tmp_path / "run.json"
    main(
        [
            "study",
            "analyze",
            *map(str, [tmp_path / "people.csv", "--model-scores", model, "-rf", run]),
        ]
    )
    saved = load_run(run)
    assert saved.report["ours/empathy_combined"] == pytest.approx(3.6, abs=0.15)
    assert saved.report["theirs/empathy_combined"] == pytest.approx(2.4, abs=0.15)
    table = next(t for t in saved.tables if t.title == "Mean ratings, people and a model")
    row = dict(zip(table.columns, table.rows[0], strict=True))
    assert row["ratings"] == 60 and "Warning" not in table.note
    assert row["ratings saved"] == round(60 / row["width / alone"] ** 2) - 60 > 100
    used = next(t for t in saved.tables if t.title == "The model's scores")
    fit = dict(zip(used.columns, used.rows[0], strict=True))
    shift = fit["slope"] * (fit["mean of all"] - fit["mean of rated"])
    assert fit["scored"] == 600 and row["mean"] == pytest.approx(row["people alone"] + shift)
    assert "model_scores_hash" in saved.signature


@pytest.mark.parametrize("layout", ["id", "by system", "by aspect", "german", "workbook"])
def test_a_table_of_scores_in_other_layouts(tmp_path, layout):
    people, path = people_and_table(tmp_path)
    table = pandas.read_csv(path).round(3)
    table.loc[0, "score"], table.loc[1, "score"] = None, 0.25
    table.to_csv(path, index=False)
    clean = with_model_scores(people, path).model_scores
    if layout == "by system":
        table = table.pivot(index="item", columns="system", values="score").reset_index()
    table = table.rename(
        columns={"id": {"item": "id"}, "by aspect": {"score": "Empathy"}}.get(layout, {})
    )
    if layout == "workbook":
        table.to_excel(path := tmp_path / "model.xlsx", index=False, engine="openpyxl")
    else:
        table.to_csv(
            path, index=False, **({"sep": ";", "decimal": ","} if layout == "german" else {})
        )
    assert with_model_scores(people, path).model_scores.scores == clean.scores
    assert clean.notes == ["The model's blank or unreadable scores count as its mean: 1."]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("item;system;score\nc0;ours;1,038", "line 2: '1,038' is not a plain number"),
        ("item,system,score\nc0,ours,1\nc0,ours,2", "line 3: a second score for ours on c0"),
        ("item,value\nc0,1", "expected the columns system and score, or a column for each of ours"),
        ("key,system,score\nc0,ours,1", "expected a header with the columns item"),
    ],
)
def test_an_unclear_table_of_scores_is_refused(tmp_path, text, cause):
    people, path = people_and_table(tmp_path)
    path.write_text(text)
    with pytest.raises(EmpathyError, match=cause):
        with_model_scores(people, path)


def test_a_sample_that_is_not_random_draws_a_warning(tmp_path):
    means, *_ = combined.tables(with_model_scores(*people_and_table(tmp_path, "best")))
    assert "do not look like a random sample, for empathy of ours" in means.note


def test_preferences_are_predicted_by_the_difference_of_scores(tmp_path):
    people, model = people_and_table(tmp_path, range(600))
    gaps = np.sign(
        [a.score - b.score for a, b in zip(people.ratings, people.ratings[600:], strict=False)]
    )
    choices = [Preference(f"c{n}", "theirs", "ours", "", "empathy", -gaps[n]) for n in range(80)]
    ratings = RatingSet("people", preferences=[choice.in_name_order() for choice in choices])
    leads = combined.tables(with_model_scores(ratings, model))[2]
    row = dict(zip(leads.columns, leads.rows[0], strict=True))
    assert row["A v B"] == "ours v theirs" and row["width / alone"] < 0.7
    assert row["95% low"] < 100 * gaps.mean() < row["95% high"]


def test_a_judges_unread_answers_keep_their_items_in(tmp_path):
    texts = {(f"c{n}", "ours"): RatedText(("Hi.",), f"Reply {n}.") for n in range(100)}
    answers = [Judgement(f"c{n}", ("ours",), "empathy", 2 + n % 2 * 2, READ) for n in range(2, 100)]
    answers += [Judgement(f"c{n}", ("ours",), "empathy", None, UNPARSED) for n in range(2)]
    path = tmp_path / "judge.ratings.jsonl"
    save_judgements(path, Judgements("j", texts, scales={"empathy": (1, 5)}, answers=answers))
    ratings = [Rating(f"c{n}", "ours", "", "empathy", 1 + n % 5) for n in range(30)]
    people = RatingSet("people", ratings, texts=texts, scales={"empathy": (1, 5)})
    model = with_model_scores(people, path).model_scores
    assert (
        len(model.scores["empathy", "ours"]) == 100 and model.scores["empathy", "ours"]["c0"] == 3
    )
    assert "count as its mean: 2" in model.notes[0]
    other = {("c3", "ours"): RatedText(("Hi.",), "Another reply.")}
    with pytest.raises(EmpathyError, match="the reply of ours to c3 is not the one in people"):
        with_model_scores(replace(people, texts=other), path)


@pytest.mark.parametrize(
    ("rating", "cause"),
    [
        (Rating("new", "ours", "", "empathy", 3), "has no empathy score for ours on new"),
        (Rating("c1", "Ours 2", "", "empathy", 3), "shares no aspect and system"),
        (Rating("c1", "ours", "gpt (model)", "empathy", 3), "needs people's ratings"),
    ],
)
def test_scores_that_are_not_of_the_rated_replies_are_refused(tmp_path, rating, cause):
    people, model = people_and_table(tmp_path)
    with pytest.raises(EmpathyError, match=cause):
        with_model_scores(replace(people, ratings=[rating]), model)
