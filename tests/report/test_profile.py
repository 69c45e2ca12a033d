"""The profile and the verdict in a report, from a scripted profile. All text is model-written."""

import csv
import html
import json
import random
import re
import shutil
from statistics import fmean

import pytest
from scipy import stats

from parlai_empathy import evaluate, score
from parlai_empathy.cli.program import main
from parlai_empathy.core.metric import Column, Metric, minor_column
from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.sentences import sentences
from parlai_empathy.report import write_report

ASKS, TELLS, FOREIGN = "Oh. What <b>happened</b>?", "Go for a walk.", "Lo siento mucho."
AGREEMENT = "Spearman 0.5 with <i>three</i> experts."
SIZE = 60


def probing(text):
    return 90.0 if "?" in text else 10.0


def profile(fit="corpora"):
    class Scripted(Metric):
        name = "scripted"
        columns = (
            Column(
                "probing",
                "Probing",
                is_partial=True,
                human_key="gold_probing",
                evidence_key="probing_at",
                agreement=AGREEMENT,
            ),
            minor_column("gold_probing", "Probing, gold", is_partial=True),
            minor_column("foreign", "Foreign (%)"),
        )

        def score(self, records):
            [record] = records
            if record.reply == FOREIGN:
                return [{"foreign": 100}]
            at = len(sentences(record.reply))
            scores = {"probing": probing(record.reply), "probing_at": at, "foreign": 0}
            gold = record.references[0]
            return [scores | ({"gold_probing": probing(gold)} if gold else {})]

        def signature(self):
            return {self.signature_field: f"version:1|fit:{fit}"}

    return [Scripted]


def drawn(seed, share):
    rng = random.Random(seed)
    return [ASKS if rng.random() < share else TELLS for _ in range(SIZE)]


GOLD = drawn(0, 0.5)
REPLIES = {"curious": [FOREIGN] * 6 + drawn(1, 0.95)[6:], "bossy": drawn(2, 0.05), "same": GOLD}


def scored(name, fit="corpora"):
    return score(REPLIES[name], references=GOLD, add_metrics=profile(fit))


@pytest.fixture(scope="module")
def results():
    return {name: scored(name) for name in REPLIES}


@pytest.fixture
def report(tmp_path):
    def write(runs, suffix=".csv", **options):
        """The text; or of a CSV, the rows of each table by the end of its title."""
        write_report(runs, path := tmp_path / f"report{suffix}", **options)
        text = path.read_bytes().decode()
        if suffix != ".csv":
            return text
        tables = (list(csv.reader(part.splitlines())) for part in text.split("\r\n\r\n"))
        return {re.sub(r"^(?!Verdict).*?: ", "", t[0][0], count=1): t[1:] for t in tables}

    return write


def test_the_profile_comes_first_with_the_saved_figures_and_not_in_the_leaderboard(results, report):
    tables = report(results)
    assert next(iter(tables)) == "Profile (model-scored)"
    headings, row, [note] = tables["Profile (model-scored)"]
    cells = dict(zip(headings, row, strict=True))
    for name, result in results.items():
        saved = result.figures["probing"]
        shown = [float(cells[name + end]) for end in ("", " low", " high")]
        assert shown == pytest.approx([saved.value, saved.low, saved.high])
    assert float(cells["Gold replies"]) == pytest.approx(fmean(map(probing, GOLD)))
    assert cells["Agreement with people"] == AGREEMENT
    assert "6 of 60 in curious, 0 of 60 in bossy" in note and "more is not always better" in note
    assert "weaker" not in note
    assert "Probing" not in tables["Leaderboard"][0] + [row[0] for row in tables["Differences"]]


def test_the_highest_on_a_behaviour_is_model_scored_and_is_not_called_better(results, report):
    tables = report(results)
    _, *rows, [note] = tables["Who leads"]
    assert rows[-1][:2] == ["Probing (model-scored); no better direction", "curious"]
    assert float(rows[-1][2]) == pytest.approx(results["curious"].figures["probing"].value)
    assert "curious is highest on Probing (model-scored): significantly above " in note
    assert "neither better nor worse" in note and "no test allows for its errors" in note


def test_tests_agree_with_scipy_on_the_replies_that_both_sides_have(results, report):
    tables = report(results)
    rows = tables["Profile: differences from the gold replies"][1:-1]
    assert [(row[1], row[-1]) for row in rows] == [
        ("curious", "more"),
        ("bossy", "less"),
        ("same", "undecided"),
    ]
    texts = REPLIES | {"Gold replies": GOLD}
    for _, first, second, *figures, _, _ in (
        rows[:2] + tables["Profile: differences between runs"][1:-1]
    ):
        pairs = [p for p in zip(texts[first], texts[second], strict=True) if FOREIGN not in p]
        gaps = [probing(a) - probing(b) for a, b in pairs]
        assert float(figures[0]) == pytest.approx(fmean(gaps))
        interval = stats.ttest_1samp(gaps, 0).confidence_interval()
        assert list(map(float, figures[1:])) == pytest.approx(interval, abs=1)


def test_the_sentence_behind_a_figure_is_quoted_as_text(results, report):
    rows = report(results)["Profile: the sentences behind it"][1:-1]
    assert [row[1:4] for row in rows] == [
        [name, "What <b>happened</b>?", str(replies.count(ASKS))]
        for name, replies in REPLIES.items()
    ]
    page = report(results, ".html")
    assert "<b>happened" not in page and "<i>three" not in page
    assert AGREEMENT in html.unescape(page)


def test_versions_share_a_leaderboard_but_no_test_of_the_profile(results, report):
    runs = {"curious": results["curious"], "bossy": scored("bossy", "words")}
    tables = report(runs)
    assert {row[0] for row in tables["Leaderboard"][1:-1]} == set(runs)
    assert not any("between runs" in title for title in tables)
    first, second = (tables[f"Profile (model-scored), for {name}"][-1][0] for name in runs)
    assert "Another version of the profile scored bossy" in first and "weaker" not in first
    assert "the weaker version (fit:words)" in second
    with pytest.raises(EmpathyError, match="metric_scripted is .* --metrics"):
        report(runs, baseline="bossy")
    verdict = next(iter(report(runs, baseline="bossy", metrics=["avg_bleu"]).values()))
    assert [row[0] for row in verdict[1:-1]] == ["AVG BLEU"]


def test_a_run_without_logs_keeps_its_figures_and_is_in_no_test(results, report, tmp_path):
    results["curious"].save(path := tmp_path / "curious.json")
    load_run(path).logs.unlink()
    runs = [path, results["bossy"], results["same"]]
    tables = report(iter(runs), baseline=results["bossy"].name)
    verdict, figures = list(tables.values())[:2]
    assert "for want of replies to test: curious." in verdict[-1][0]
    assert float(figures[1][1]) == pytest.approx(results["curious"].figures["probing"].value)
    assert "no tests or sentences. Foreign (%): 10.00." in figures[-1][0]
    with pytest.raises(EmpathyError, match="--baseline curious: has no replies"):
        report(runs, baseline="curious")


def test_a_run_with_no_english_reply_says_so(report):
    result = score([FOREIGN] * SIZE, references=GOLD, add_metrics=profile())
    assert "left out as not English: 60 of 60 in es." in html.unescape(
        report({"es": result}, ".html")
    )


def chats(name, reply_of):
    return evaluate(
        "empathy_seeker",
        reply_of,
        name=name,
        repeats=2,
        turns=3,
        profile=False,
        add_metrics=profile(),
    )


@pytest.fixture(scope="module")
def simulated():
    return [
        chats("v1", lambda messages: f"{TELLS}\nNow."),
        chats("v2", lambda messages: ASKS if len(messages) == 1 else f"Take {len(messages)}."),
    ]


def test_the_verdict_opens_the_report_with_a_loss_first(results, simulated, report, tmp_path):
    named = {"a": simulated[0], "b": simulated[1], "d": results["same"], "c": results["curious"]}
    paths = [str(tmp_path / f"{name}.json") for name in named]
    for path, result in zip(paths, named.values(), strict=True):
        result.save(path)
    out = tmp_path / "verdict.html"
    assert main(["report", *paths, "--baseline", paths[2], "--out", str(out)]) == 0
    page = out.read_text()
    places = [page.index(text) for text in ("c is worse than d on", "b is better", "<h3>Profile")]
    assert places == sorted(places)
    assert "No person took part." in page[: page.index('id="group-1"')]
    for flags, cause in [
        ({"baseline": "z"}, "none of the runs"),
        ({"metrics": ["x"]}, "also give"),
    ]:
        with pytest.raises(EmpathyError, match=cause):
            report(paths, **flags)
    with pytest.raises(EmpathyError, match="no two of the runs"):
        report(paths[1:3], baseline="b")


def logs(folder, name, replies):
    lines = []
    for number in range(12):
        messages = []
        for turn, reply in enumerate(replies):
            messages.append({"role": "user", "content": f"Trouble {number}.{turn}"})
            messages.append({"role": "assistant", "content": reply})
        lines.append(json.dumps({"id": f"c{number}", "messages": messages}))
    (path := folder / f"{name}.jsonl").write_text("\n".join(lines))
    return score(path, task="empathy_logs", add_metrics=profile())


def test_conversations_of_unequal_length_count_whole(report, tmp_path):
    runs = {
        "long": logs(tmp_path, "a", [ASKS, TELLS, TELLS]),
        "short": logs(tmp_path, "b", [TELLS, ASKS]),
    }
    tables = report(runs)
    assert [row[:2] for row in tables["Leaderboard"][1:-1]] == [["long", "36"], ["short", "24"]]
    assert "Gold replies" not in tables["Profile (model-scored)"][0]
    assert float(tables["Profile: differences between runs"][1][3]) == pytest.approx(110 / 3 - 50)
    by_turn = tables["Profile by turn"]
    assert [row[2:9:3] for row in by_turn[1:-1]] == [["90.0", "10.0", "10.0"], ["10.0", "90.0", ""]]


def test_the_page_on_a_phone(results, simulated, report, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    report(results | {result.name: result for result in simulated}, ".html", baseline="v1")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page = browser.new_page(offline=True, viewport={"width": 360, "height": 800})
        page.goto((tmp_path / "report.html").as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        bars = page.locator("#group-1 .fill").all()
        widths = [bar.bounding_box()["width"] for bar in bars]
        values = [result.figures["probing"].value for result in results.values()]
        values.append(fmean(map(probing, GOLD)))
        assert [w / widths[0] for w in widths] == pytest.approx(
            [v / values[0] for v in values], abs=0.01
        )
        assert page.locator("#group-2 h2").inner_text().endswith("simulated")
        viewer = page.locator("#group-2 .viewer")
        assert viewer.locator(".count").inner_text() == "1 to 3 of 24"
        said = {
            chat.locator("b").inner_text(): chat.locator(".listener p").all_text_contents()
            for chat in viewer.locator("article").first.locator(".chat").all()
        }
        assert said == {"v1": [f"{TELLS}\nNow."] * 3, "v2": [ASKS, "Take 3.", "Take 5."]}
        assert viewer.locator(".shown").first.inner_text() == "Probing 90What <b>happened</b>?"
        browser.close()
