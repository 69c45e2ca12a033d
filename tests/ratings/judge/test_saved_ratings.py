"""A judge is a rater: its answers are saved, and analysed as a study's are. A script answers."""

import json
import re

import numpy as np
import pytest
from scipy import stats

from parlai_empathy import progress
from parlai_empathy.cli.program import main
from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.items import Item
from parlai_empathy.ratings.judge.judging import rate_items
from parlai_empathy.ratings.rubric import LIKERT
from parlai_empathy.scripts.judge import EmpathyJudge
from parlai_empathy.scripts.study import EmpathyStudy


@pytest.fixture
def runs(make_run):
    return [make_run("secret_warm", "Kindly").path, make_run("secret_cold", "Coldly").path]


@pytest.fixture
def judge(llm_server, tmp_path):
    def ask(*flags, name="judged"):
        served = ("--llm", "m", "--llm-url", llm_server.url, "-rf", tmp_path / f"{name}.json")
        EmpathyJudge.main(*map(str, (*flags, *served)))
        return load_run(tmp_path / f"{name}.json")

    llm_server.script = answer
    return ask


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "judged.ratings.jsonl"


@pytest.fixture
def analyze(tmp_path):
    def run(*sources):
        EmpathyStudy.main("analyze", *map(str, sources), "-rf", str(tmp_path / "analysed.json"))
        return load_run(tmp_path / "analysed.json")

    return run


def answer(prompt):
    """Prefers the kind reply, and cannot be read on the fluency of a cold one."""
    story = int(re.search(r"Story (\d+)", prompt)[1])
    if "first, second or tie" in prompt:
        is_kind_first = "first reply: Kindly" in prompt
        return ("first", "Hmm.", "tie", *["first" if is_kind_first else "second"] * 4)[story % 7]
    if "reply: Kindly" in prompt:
        return f"Score: {5 - (story % 5 == 0)}"
    return "Hmm." if "well-formed" in prompt else str(1 + story % 3)


def lines_of(path, kind="answer"):
    return [line for line in map(json.loads, path.read_text().splitlines()) if line["kind"] == kind]


def rows_of(run, title):
    table = next(table for table in run.tables if table.title.startswith(title))
    return [dict(zip(table.columns, row, strict=True)) for row in table.rows]


def test_every_score_is_saved_with_its_raw_answer(judge, runs, saved, llm_server):
    judge("--runs", *runs, "--items", 20)
    answers = lines_of(saved)
    assert len(answers) == len(llm_server.requests) == 20 * 2 * 3
    assert {line["rater"] for line in answers} == {"m (model)"}
    for line in answers:
        story = int(re.search(r"\d+", line["item"])[0])
        if line["system"] == "secret_warm":
            expected = (5 - (story % 5 == 0), "read", f"Score: {5 - (story % 5 == 0)}")
        elif line["aspect"] == "fluency":
            expected = (None, "unparsed", "Hmm.")
        else:
            expected = (1 + story % 3, "read", str(1 + story % 3))
        assert (line["score"], line["status"], line["raw_answer"]) == expected


def test_analyze_gives_the_judges_own_figures_and_never_calls_them_human(
    judge, runs, saved, analyze
):
    judged, analysed = judge("--runs", *runs, "--items", 20), analyze(saved)
    ours = {
        (row["Aspect"], row["System"]): (row["Mean"], row["95% low"], row["95% high"])
        for row in rows_of(judged, "Ratings from")
        if row["Rated"]
    }
    means = rows_of(analysed, "Mean ratings")
    assert len(means) == len(ours) == 5
    for row in means:
        figures = (row["mean"], row["95% low"], row["95% high"])
        assert figures == pytest.approx(ours[row["aspect"], row["system"]])
    warm, cold = [5 - (n % 5 == 0) for n in range(20)], [1 + n % 3 for n in range(20)]
    interval = stats.ttest_1samp(cold, 0).confidence_interval()
    assert ours["empathy", "secret_cold"][1:] == pytest.approx(interval)
    gap = rows_of(judged, "Differences")[0]
    assert gap["A - B"] == pytest.approx(np.mean(warm) - np.mean(cold))
    assert gap["p"] == pytest.approx(stats.ttest_rel(warm, cold).pvalue)
    excluded = {"rater": "m (model)", "reason": "unparsed", "answers": 20}
    assert rows_of(analysed, "Exclusions") == [excluded]
    assert analysed.signature["kind"] == "model-judged"
    assert all(table.title.endswith("(model-judged)") for table in analysed.tables)
    assert "human" not in json.dumps(analysed.signature)


def test_a_small_p_value_is_not_printed_as_0(judge, runs, capsys):
    gap = rows_of(judge("--runs", *runs, "--items", 20), "Differences")[0]
    assert 0 < gap["p"] < 1e-6
    assert f"{gap['p']:.4g}" in capsys.readouterr().out


def test_a_judges_interval_stays_on_the_scale(judge, runs, llm_server):
    llm_server.script = lambda prompt: str(1 + 4 * (len(llm_server.requests) % 2))
    row = rows_of(judge("--runs", runs[0], "--items", 2, "-bs", 1), "Ratings from")[0]
    assert (row["Mean"], row["95% low"], row["95% high"]) == (3, 1, 5)


def test_a_comparison_is_saved_in_each_order_shown(judge, runs, saved, analyze):
    judged = judge("--runs", *runs, "--items", 20, "--pairwise", True)
    verdicts = {
        (int(re.search(r"\d+", line["item"])[0]), line["first"]): line["verdict"]
        for line in lines_of(saved)
        if line["aspect"] == "empathy" and line["raw_answer"] == (line["verdict"] or "Hmm.")
    }
    assert len(verdicts) == 40
    assert [verdicts[n, "secret_warm"] for n in range(4)] == ["first", None, "tie", "first"]
    assert [verdicts[n, "secret_cold"] for n in range(4)] == ["first", None, "tie", "second"]
    assert judged.report["secret_warm_v_secret_cold/judged_empathy_win"] == 11 / 17
    report = analyze(saved).report
    assert report["secret_cold v secret_warm/empathy_lose"] == pytest.approx(100 * 11 / 17)
    assert report["secret_cold v secret_warm/empathy_tie"] == pytest.approx(100 * 6 / 17)


@pytest.mark.parametrize("kind", ["likert", "pairwise"])
def test_a_judge_is_set_beside_a_study_and_never_pooled_with_it(
    judge, runs, saved, analyze, make_site, llm_server, kind
):
    site = make_site(kind, items_per_rater=6)
    for name in "abc":
        site.rater(name).finish()
    llm_server.script = lambda prompt: (
        ("first" if "first reply: Kindly" in prompt else "second")
        if kind == "pairwise"
        else ("4" if "reply: Kindly" in prompt else "2")
    )
    judge("--runs", *runs, "--items", 6, "--pairwise", kind == "pairwise")
    alone, beside = analyze(site.study.folder), analyze(saved, site.study.folder)
    assert (beside.report, beside.signature) == (alone.report, alone.signature)
    row = rows_of(beside, "Agreement with the raters' median")[0]
    assert row["judge"].endswith("m (model)")
    assert (row["items"], row["kappa"]) == ((12, 1) if kind == "likert" else (6, None))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("other,secret_warm,{reply},3", "shares no item"),
        ("{item},secret_warm,Another reply.,3", "is not the one in"),
        ("{item},secret_warm,{reply},3 --scale 1 7", "rates empathy from 1 to 5"),
    ],
)
def test_a_judge_of_other_things_is_not_set_beside_a_table(
    judge, runs, saved, analyze, tmp_path, row, message
):
    judge("--runs", runs[0], "--items", 1)
    row, *scale = row.format(**lines_of(saved, "text")[0]).split(" --scale ")
    (tmp_path / "people.csv").write_text(f"item,system,reply,empathy\n{row}\n")
    flags = ["--scale", *scale[0].split()] if scale else []
    with pytest.raises(EmpathyError, match=message):
        analyze(tmp_path / "people.csv", saved, *flags)


def test_validation_reads_a_judges_file_and_saves_its_own(judge, runs, saved, tmp_path):
    judge("--runs", *runs, "--items", 20)
    (tmp_path / "people.csv").write_text("item,system,context,reply,empathy\n1,x,Story 1.,Oh.,2\n")
    checked = judge("--validate", saved, tmp_path / "people.csv", name="checked")
    assert checked.report[f"{saved.name}/empathy_spearman"] == pytest.approx(1)
    assert checked.signature["ratings"][saved.name]["model_raters"] == "m (model)"
    for table in checked.tables[:-1]:
        assert ("not agreement with people" in table.note) == table.title.startswith(saved.name)
    sizes = [len(lines_of(tmp_path / f"checked.{n}.ratings.jsonl")) for n in (1, 2)]
    assert sizes == [100, 1]


def test_the_file_is_checked_before_anything_is_paid_for(judge, runs, saved, llm_server):
    saved.mkdir()
    with pytest.raises(EmpathyError, match=r"judged\.ratings\.jsonl: cannot write"):
        judge("--runs", *runs, "--items", 2)
    assert not llm_server.requests


def test_neither_a_dry_run_nor_a_report_replaces_the_file(judge, runs, saved, capsys):
    judged = judge("--runs", *runs, "--items", 3)
    before = saved.read_bytes()
    link = saved.with_name("page.html")
    link.symlink_to(saved)
    assert main(["report", str(judged.path), "--out", str(link)]) != 0
    assert "was made from it" in capsys.readouterr().err
    judge("--runs", *runs, "--items", 4, "--llm-dry-run", True)
    assert saved.read_bytes() == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"format": 1', '"format": 2', 1), "format 2 is unknown"),
        (lambda text: "".join(text.splitlines(True)[:-1]), "has 2 answers, but was saved with 3"),
        (lambda text: text + text.splitlines(True)[-1], "line 6: this answer is given twice"),
        (lambda text: re.sub(r'"score": [\d.]+', '"score": 9', text), "line 3: .*9 is not a score"),
        (lambda text: text.replace('"aspect"', '"side"'), "line 3: .*lacks 'aspect'"),
        (lambda text: text.replace('"context": [', '"context": [1, '), "line 2: .*no string"),
    ],
)
def test_a_damaged_file_is_refused(judge, runs, saved, damage, message):
    judge("--runs", runs[0], "--items", 1)
    saved.write_text(damage(saved.read_text()))
    with pytest.raises(EmpathyError, match=message):
        read_ratings(saved)


def test_any_judge_is_a_model_rater_whose_progress_is_counted():
    counts = []

    class ByLength:
        def knows(self, aspect):
            return True

        def signature(self):
            return {}

        def rate(self, texts, question, rubric):
            counts.append(str(progress._steps[-1]).split(",")[0])
            return [len(text.reply) for text in texts]

    items = [Item(str(n), ["Hello."], replies={"x": "a" * n}) for n in (1, 3)]
    results = rate_items(ByLength(), items, LIKERT)
    assert results.report["x/judged_empathy"] == 2
    assert results.judgements[0].rating_set().model_raters == ["judge (model)"]
    assert counts == [f"Judging the runs: {done} of 6 answers" for done in (0, 2, 4)]
