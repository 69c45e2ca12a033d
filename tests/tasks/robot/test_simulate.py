"""--simulate through the commands, on the small benchmark and the small house."""

import functools
import json
import re
import shutil
import threading
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from parlai_empathy.cli import main
from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256
from parlai_empathy.report import write_report
from parlai_empathy.scoring import score
from parlai_empathy.scoring.comparing.comparison import compare
from parlai_empathy.scripts.score import EmpathyScore
from parlai_empathy.tasks.robot.house import graph as house_graph
from parlai_empathy.tasks.robot.house import household

TEA = "<get_tea_puton_table>"
#: Item 0 is right, 1 wants the mug that the person holds, and 5's reference opens the window.
ANSWERS = [f"{TEA}, <sit_sofa>", TEA, "<None>", "", "<fly>", "<open_window>, <sit_sofa>"]


def scored(answers=ANSWERS, **flags):
    return score(answers, task="empathy_robot", stage="actions", **flags)


def empathy(*words, **flags):
    for name, value in flags.items():
        words += (f"--{name.replace('_', '-')}", value)
    assert not main(list(map(str, words)))


@pytest.fixture
def other_house(in_house, graph, tmp_path):
    graph["nodes"][8]["states"] = ["OPEN"]
    (tmp_path / "other.json").write_text(json.dumps(graph))
    return in_house | {"house": str(tmp_path / "other.json")}


def test_the_figures_and_that_no_other_changes(in_house):
    plain, acted = scored(), scored(**in_house)
    assert {key: acted.figures[key] for key in plain.figures} == plain.figures
    assert acted.signature.keys() - plain.signature.keys() == {"simulation", "task_settings"}
    sixths = {"executable": 3, "idle": 1, "state_agreement": 1 + 2 / 3, "constant_executable": 4}
    sixths |= dict.fromkeys(("failed_held_by_person", "failed_no_action"), 1)
    sixths |= {"failed_unknown_action": 1, "failed_other": 0}
    for key, count in sixths.items():
        figure = acted.figures[key]
        assert figure.value == pytest.approx(100 * count / 6) and figure.low < figure.high, key
    assert acted.figures["distance_walked"].value == pytest.approx((22 + 6 + 52**0.5) / 6)
    assert "speech alone" in str(acted) and "what the house lacks: bathroomlights" in str(acted)


def test_all_four_commands_agree(in_house, evaluate, tmp_path):
    answer = f'{TEA}, <dialogue>:"Tea?"'
    (tmp_path / "answers.txt").write_text(f"{answer}\n" * 6)
    (tmp_path / "bot.py").write_text(
        "from parlai_empathy import Model\n"
        f"class Bot(Model):\n    def answer(self, prompts): return [{answer!r}] * len(prompts)\n"
    )
    runs = [evaluate(model="fixed_response", fixed_response=answer, **in_house)]
    task = ("-t", "empathy_robot", "--stage", "actions", "-dt", "test")
    empathy("eval", *task, "-m", tmp_path / "bot.py", "-rf", tmp_path / "0.json", **in_house)
    empathy("score", tmp_path / "answers.txt", *task, "-rf", tmp_path / "1.json", **in_house)
    EmpathyScore.main(replies=runs[0].path, report_filename=tmp_path / "2.json", **in_house)
    runs += [load_run(tmp_path / f"{number}.json") for number in range(3)]
    for run in runs:
        assert run.report["executable"] == pytest.approx(400 / 6)
        assert run.intervals["distance_walked"] == runs[0].intervals["distance_walked"]
        assert run.signature["simulation"] == runs[0].signature["simulation"]
    again = score(runs[0].path)
    assert "executable" not in again.figures and "--simulate adds them" in str(again)


def test_only_the_houses_figures_need_the_same_house(in_house, other_house):
    runs = {"a": scored(**in_house), "b": scored([TEA] * 6, **in_house)}
    runs |= {"elsewhere": scored(**other_house), "plain": scored()}

    def tested(*names, **flags):
        comparison = compare({name: runs[name] for name in names}, **flags)
        return {d.metric for d in comparison.differences if d.second in names}, str(comparison)

    by_names = {"overlap", "lcs", "tfidf"}
    assert tested("a", "b")[0] == by_names | {"executable", "state_agreement"}
    for other in ("elsewhere", "plain"):
        for names in (("a", other), (other, "a")):
            keys, text = tested(*names)
            assert keys == by_names and "differ in simulation" in text
            with pytest.raises(EmpathyError, match=r"simulation is house|executable: not in"):
                tested(*names, metrics=["executable"])


def test_a_report_has_one_leaderboard_and_a_table_for_each_house(in_house, other_house, tmp_path):
    runs = {"a": scored(**in_house), "elsewhere": scored(**other_house), "plain": scored()}
    write_report(runs, tmp_path / "report.md")
    tables = (tmp_path / "report.md").read_text().split("### ")

    def rows(title):
        chosen = [table for table in tables if title in table.partition("\n")[0]]
        return [re.findall(r"(?m)^\| (a|elsewhere|plain) \|.*?\|.*?\| ([\d.]+)", t) for t in chosen]

    assert [len(of_table) for of_table in rows("Leaderboard")] == [3]
    assert rows("Acted out") == [[("a", "50.00")], [("elsewhere", "33.33")]]


def test_floor_plans_are_never_drawn_in_another_house(in_house, other_house, tmp_path):
    run = scored(**in_house)
    shutil.copy(other_house["house"], in_house["house"])
    write_report({"mine": run}, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "mine has no pictures: " in page and "has changed since: it was acted out" in page
    assert "Floor plan" not in page and "Acted out in VirtualHome" in page


def test_the_page_shows_a_floor_plan_under_each_answer(in_house, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    answers = [*ANSWERS[:5], "<img src=x onerror=alert(1)>"]
    write_report({"mine": scored(answers, **in_house), "plain": scored()}, tmp_path / "page.html")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page, errors = browser.new_page(offline=True, viewport={"width": 360, "height": 800}), []
        page.on("pageerror", errors.append)
        page.on("console", errors.append)
        page.goto((tmp_path / "page.html").as_uri())
        widths = page.locator("article img").evaluate_all("all => all.map(i => i.naturalWidth)")
        assert len(widths) == 12 and all(widths) and errors == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.fill(".viewer input", "there is no such action")
        captions = page.locator(".reply figcaption div:first-child").all_text_contents()
        assert [caption.partition(" fails")[0] for caption in captions] == [
            "1. fly",
            "1. img src=x onerror=alert(1)",
        ]
        browser.close()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"stage": "planning"}, "--stage planning has none"),
        ({"simulate": False}, "--house is for the simulation; also give --simulate"),
        ({"house": None}, "virtualhome: no TestScene2_graph.json"),
    ],
)
def test_flags_that_cannot_work_are_refused(in_house, home, flags, message):
    (home.parent / "virtualhome").mkdir()
    with pytest.raises(EmpathyError, match=message):
        score(ANSWERS, task="empathy_robot", **{"stage": "actions", **in_house, **flags})


def test_a_run_is_not_saved_over_its_house(in_house):
    with pytest.raises(EmpathyError, match=r"house\.json"):
        scored(**in_house).save(in_house["house"])


def test_the_house_is_downloaded_with_its_checksum(in_house, tmp_path, monkeypatch, capsys):
    (served := tmp_path / "served").mkdir()
    [(name, (address, _))] = house_graph.FILES.remote.items()
    shutil.copy(in_house["house"], served / name)
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path / "downloads"))
    flags = in_house | {"house": None}
    handler = functools.partial(SimpleHTTPRequestHandler, directory=served)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EMPATHY_MIRROR", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(EmpathyError, match=r"checksum|sha256"):
            scored(**flags)
        assert not list(tmp_path.glob(f"downloads/**/{name}"))
        files = replace(house_graph.FILES, remote={name: (address, file_sha256(served / name))})
        monkeypatch.setattr(household, "FILES", files)
        assert scored(**flags).figures["executable"].value == 50
        server.shutdown()
    empathy("data", "--corpus", "empathyrobot,virtualhome")
    listed = capsys.readouterr().out
    assert "6 test items, 4 actions" in listed and "2 rooms, 18 nodes" in listed


def test_a_unity_script_has_both_characters(in_house, tmp_path, capsys):
    target = tmp_path / "unity.json"
    empathy(
        "scenarios",
        export_unity=target,
        item=1,
        answer=f"<sit_sofa>, {TEA}, <open_window>",
        **in_house,
    )
    content = json.loads(target.read_text())
    assert content["script"] == [
        *("<char0> [Run] <mug> (12)", "<char0> [grab] <mug> (12)"),
        *("<char0> [TurnLeft]", "<char0> [Walkforward]"),
        *("<char1> [Walk] <sofa> (5)", "<char1> [Sit] <sofa> (5)", "<char1> [StandUp]"),
        *("<char1> [Walk] <window> (9)", "<char1> [Open] <window> (9)"),
    ]
    assert [failure["cause"] for failure in content["left_out"]] == ["held_by_person"]
    assert "get_tea_puton_table is left out: the person holds the mug" in capsys.readouterr().out


def test_an_export_for_a_trainer_can_keep_what_runs(in_house, train, tmp_path, capsys):
    empathy("scenarios", export_chat=tmp_path / "chats.jsonl", stage="actions", **in_house)
    chats = Path(tmp_path / "chats.jsonl").read_text().splitlines()
    assert len(chats) == 7 and not any("[grab] <mug>" in chat for chat in chats)
    assert "3 whose response does not run" in capsys.readouterr().out
