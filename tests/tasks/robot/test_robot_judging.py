import functools
import math

import pytest
from scipy import stats

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.in_process.local import _without_longer
from parlai_empathy.ratings.analysis import correlations as analysis_metrics
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.study.crowds import hits
from parlai_empathy.ratings.study.results import rating_set
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.report import write_report
from parlai_empathy.scoring import score
from parlai_empathy.scripts.judge import EmpathyJudge
from parlai_empathy.scripts.study import EmpathyStudy

score_robot = functools.partial(score, task="empathy_robot")

CONSTANT = "constant (chosen on the test items)"
KIND = '<open_window>, <dialogue>:"A kind word."'


@pytest.fixture
def run(home, tmp_path):
    """Its first answer is empty, and only its last is the reference's action."""
    score_robot(["", *[KIND] * 5], stage="actions").save(tmp_path / "mine.json")
    return str(tmp_path / "mine.json")


@pytest.fixture
def judge(llm_server, tmp_path):
    def ask(*runs, pairwise=False, constant=True):
        flags = f"--llm m --llm-url {llm_server.url} --items 6 --pairwise {pairwise}"
        flags += f" --constant {constant}"
        EmpathyJudge.main("--runs", *runs, *flags.split(), "-rf", str(tmp_path / "judged.json"))
        return load_run(tmp_path / "judged.json")

    return ask


def test_zeros_count_and_misjudged_kindness_is_listed(run, judge, llm_server, tmp_path):
    llm_server.script = lambda prompt: "Score: 9" if "A kind word" in prompt else "0"
    judged = judge(run)
    assert len(llm_server.prompts) == 7 * (5 + 6)
    assert all("\nScenario: After the" in p and "[Walk]" in p for p in llm_server.prompts)
    assert not any("Listener" in p or "You seem" in p for p in llm_server.prompts)
    assert judged.report["mine/judged_helpfulness"] == 7.5
    assert judged.report["mine/judged_overall"] == pytest.approx(5 / 6 * (7 * 9 + 10) / 8)
    assert judged.report[f"{CONSTANT}/judged_helpfulness"] == 0
    assert judged.report[f"{CONSTANT}/judged_overall"] == 10 / 8
    assert [row[:4] for row in judged.tables[-1].rows] == [["mine", n, 0, 9] for n in "1234"]
    write_report([judged.path], tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Low against the reference, high with the judge" in page and "LLaVA (published)" in page
    assert "&lt;open_window&gt;" in page and "<open_window>" not in page


def test_understanding_has_four_dimensions_and_no_legality(home, judge, llm_server, tmp_path, run):
    score_robot(["She is tired."] * 6, stage="understanding").save(tmp_path / "prose.json")
    llm_server.script = lambda prompt: "4"
    report = judge(str(tmp_path / "prose.json"), constant=False).report
    assert [value for key, value in report.items() if "/judged" in key] == [4] * 5
    with pytest.raises(EmpathyError, match="not of the same task and stage"):
        judge(str(tmp_path / "prose.json"), run)


def test_win_rates(run, judge, llm_server):
    llm_server.script = lambda prompt: "first" if f"first answer: {KIND}" in prompt else "second"
    judged = judge(run, "gold", pairwise=True)
    report = judged.report
    # One loss and five wins: the t interval of the analysis, cut at 1.
    low = stats.ttest_1samp([0, 1, 1, 1, 1, 1], 0).confidence_interval().low
    assert judged.tables[1].rows[0][3:] == pytest.approx([5 / 6, low, 1, 6])
    saved = (judged.path.parent / "judged.ratings.jsonl").read_text()
    assert saved.count('"status": "rule"') == 7 * 2 * 2
    assert report[f"mine_v_{CONSTANT}/judged_coherence_win_rate"] == pytest.approx(5 / 6)
    assert report[f"{CONSTANT}_v_gold/judged_coherence_win_rate"] == 0.5


def test_other_items_are_refused(run, judge, home):
    path = home / "testset_100.json"
    path.write_text(path.read_text().replace("weary", "tired"))
    with pytest.raises(EmpathyError, match="was made on other items"):
        judge(run)


def test_a_score_of_1_does_not_take_the_likelihood_of_10():
    totals = _without_longer([*map(math.log, (0.3, 0.7, 0.6))], [[0], [1], [1, 0]])
    assert [*map(math.exp, totals)] == pytest.approx([0.3, 0.1, 0.6])


@pytest.mark.parametrize(("kind", "label"), [("likert", "to be rated"), ("pairwise", "Answer B")])
def test_a_study_shows_scenes_with_the_rubric(run, tmp_path, kind, label):
    EmpathyStudy.main("create", str(tmp_path / "s"), "--kind", kind, "--runs", run, "--items", "6")
    with Study(tmp_path / "s") as study:
        design, diversity = study.design, analysis_metrics.tables(rating_set(study))[-1]
    assert [row[:2] for row in diversity.rows] == [("mine", 1), (CONSTANT, 2)]
    assert list(design.systems)[:2] == ["mine", CONSTANT]
    assert (len(design.rubric.questions), design.rubric.scale) == (7, (0, 10))
    page = hits.batch_fields(design, 0)["items"]
    assert page.count("<b>Scenario</b>") == 7 and label in page
    assert "Speaker" not in page and "<open_window>" not in page and "constant" not in page


def test_a_judges_saved_scores_are_correlated_with_the_robots_metrics(run, judge, llm_server):
    llm_server.script = lambda prompt: str(len(prompt) % 11)
    saved = judge(run).path.with_name("judged.ratings.jsonl")
    by_reply, _, diversity = analysis_metrics.tables(read_ratings(saved))
    headings = {row[1]: row[-1] for row in by_reply.rows}
    assert headings["overlap"] == "Overlap" and {"lcs", "tfidf"} < headings.keys()
    assert not any(key.startswith("constant_") for key in headings)
    assert [row[0] for row in diversity.rows] == ["mine", CONSTANT]
