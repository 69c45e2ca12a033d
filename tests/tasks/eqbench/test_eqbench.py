"""`empathy_eqbench` through the commands, on model-written items and on the published ones."""

import functools
import json
import re
import shlex
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from parlai.scripts.eval_model import EvalModel

from parlai_empathy import compare, evaluate, score
from parlai_empathy.cli import main
from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256
from parlai_empathy.tasks.eqbench import corpus
from parlai_empathy.tasks.eqbench.metric import CONSTANT, item_score

TASK = "empathy_eqbench"
PROMPT = (
    "Rate.\n\nAl: Opening {}.\nBo: Item {}.\n\nRate each. Then critique it. Revise it.\n\n"
    "First pass scores:\nFORM\n\nCritique: ...\n\nRevised scores:\nFORM\n\n[End of answer]\n"
)


def answer(hurt):
    return f"Hurt: {hurt}\nAngry: 0\nCalm: 0\nProud: 0"


@pytest.fixture(autouse=True)
def made_up(tmp_path, monkeypatch):
    """Twelve items with six openings. Each has Hurt at 8, and the other emotions at 0."""
    reference = {}
    for place, emotion in enumerate(("Hurt", "Angry", "Calm", "Proud"), start=1):
        reference |= {f"emotion{place}": emotion, f"emotion{place}_score": "8" if place == 1 else 0}
    items = {
        n: {"prompt": PROMPT.format(n % 6, n), "reference_answer_fullscale": reference}
        for n in range(1, 13)
    }
    (folder := tmp_path / "data" / "eqbench").mkdir(parents=True)
    (folder / corpus.SOURCE.expected).write_text(json.dumps(items))
    monkeypatch.setenv("EMPATHY_DATA", str(folder.parent))
    monkeypatch.chdir(tmp_path)
    return folder


def run(command):
    assert main(shlex.split(command)) == 0


def scripted(prompt):
    """Unclear on item 12, 6 off on item 1, and right on the other ten."""
    number = int(re.search(r"Item (\d+)", prompt)[1])
    return "Who can say?" if number == 12 else answer(2 if number == 1 else 8)


def test_every_way_in_gives_the_same_figures(llm_server, capsys):
    llm_server.script = scripted
    flags = f"-t {TASK} -dt test -m empathy/llm --llm scripted --llm-url {llm_server.url}"
    run(f"eval {flags} -bs 4 -rf ours.json")
    EvalModel.main(*flags.split(), "-bs", "5", "-rf", "theirs.json", "--world-logs", "theirs.jsonl")
    evaluate(TASK, lambda messages: scripted(messages[-1]["content"])).save("function.json")
    run(f"score -t {TASK} --export-contexts asked.jsonl")
    asked = [json.loads(line) for line in Path("asked.jsonl").read_text().splitlines()]
    assert sorted(llm_server.prompts) == sorted(row["prompt"] for row in asked)
    assert asked[0]["prompt"].endswith("Rate each.\n\nFORM\n\n\n[End of answer]\n\nYour answer:")
    answers = [{"id": row["id"], "reply": scripted(row["prompt"])} for row in reversed(asked)]
    Path("answers.json").write_text(json.dumps(answers))
    run(f"score answers.json -t {TASK} -rf outside.json")
    run("score theirs.json -rf again.json")

    ours = load_run(Path("ours.json"))
    assert ours.report["eqbench"] == pytest.approx(100 - 6 * 7.477 / 11)
    assert ours.report["parsed"] == pytest.approx(100 * 11 / 12)
    assert ours.signature == load_run(Path("theirs.json")).signature
    for name in ("theirs.json", "function.json", "outside.json", "again.json"):
        other = load_run(Path(name))
        assert other.intervals.keys() == {"eqbench", "constant", "parsed"}
        for key, interval in ours.intervals.items():
            assert other.report[key] == pytest.approx(ours.report[key], 1e-4)
            assert other.intervals[key] == pytest.approx(interval)

    capsys.readouterr()
    run("compare ours.json theirs.json outside.json")
    printed = capsys.readouterr().out
    assert "always 3" in printed and "12 shared examples in 6 " in printed
    evaluate(TASK, lambda _: "No.").save("failed.json")
    run("report ours.json failed.json --out report.html")
    page = Path("report.html").read_text()
    assert "phi-2 (published)" in page and "has no score: failed." in page


def test_a_run_with_too_few_parsed_answers_has_no_score():
    def scored(unclear):
        return score({n: answer(8) if n > unclear else "" for n in range(1, 13)}, task=TASK)

    passed, failed = scored(2), scored(3)
    assert passed.report["eqbench"] == 100 and "eqbench" not in failed.report
    assert any("9 of 12 answers were parsed" in note for note in failed.notes)
    comparison = compare({"passed": passed, "failed": failed})
    assert {difference.metric for difference in comparison.differences} == {"parsed"}
    assert any(note.startswith("failed: eqbench is left out") for note in comparison.notes)


def test_a_better_revision_counts_only_if_it_is_parsed_as_often():
    whole = f"First pass scores:\n{answer(2)}\nCritique: low.\nRevised scores:\n{answer(8)}"
    replies = dict.fromkeys(range(1, 13), whole)
    revised = score(replies, task=TASK)
    assert (revised.report["eqbench"], revised.signature["revise"]) == (100, True)
    one_cut_off = score(replies | {1: whole[:-20]}, task=TASK)
    assert one_cut_off.report["eqbench"] == pytest.approx(100 - 6 * 7.477)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": 0, "reply": ""}], "item 1: no item has the id '0'; they go from 1 to 12"),
        ([{"id": 1, "reply": ""}, {"id": "1.0", "reply": ""}], "item 2: a second answer to item 1"),
        ([{"id": 1, "reply": None}], "the reply is missing"),
        ([""] * 12, "expected rows with an id and a reply"),
    ],
)
def test_refuses_answers_that_do_not_fit(rows, message):
    with pytest.raises(EmpathyError, match=message):
        score(rows, task=TASK)


def test_refuses_the_data_of_version_1_and_training(made_up):
    with pytest.raises(EmpathyError, match="no train split"):
        evaluate(TASK, scripted, split="train")
    path = made_up / corpus.SOURCE.expected
    path.write_text(path.read_text().replace("_fullscale", ""))
    with pytest.raises(EmpathyError, match="item 1: no reference_answer_fullscale"):
        evaluate(TASK, scripted)


@pytest.fixture
def published(real_data, made_up, monkeypatch):
    folder = real_data("eqbench")
    monkeypatch.setenv("EMPATHY_DATA", str(folder.parent))
    return folder


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("gpt-4-1106-preview", 86.05),
        ("gpt-4-0613", 84.79),
        ("gpt-4-0125-preview", 83.87),
        ("teknium__OpenHermes-2.5-Mistral-7B", 66.89),
        ("microsoft__phi-2", 27.60),
    ],
)
def test_published_answers_give_the_published_scores(published, model, expected):
    run(f"score {published}/answers/{model}_eqbench_v2_results.json -t {TASK} -rf run.json")
    report = load_run(Path("run.json")).report
    assert report["eqbench"] == pytest.approx(expected, abs=0.02)
    assert (report["exs"], report["parsed"]) == (171, 100)


def test_the_constant_is_the_best_on_the_published_items(published):
    def always_3(messages):
        return "\n".join(f"{x}: 3" for x in re.findall(r"(\w+): <score>", messages[0]["content"]))

    result = evaluate(TASK, always_3)
    assert round(result.report["eqbench"], 1) == round(result.report["constant"], 1) == 38.9
    assert len({record.sample.cluster for record in result.records}) == 50
    assert not any("Revised" in record.sample.prompt.turns[0].text for record in result.records)
    path = published / corpus.SOURCE.expected
    references = [item.ratings for item in corpus.read(path)]
    totals = [sum(item_score(dict.fromkeys(r, n), r) for r in references) for n in range(11)]
    assert totals.index(max(totals)) == CONSTANT
    assert file_sha256(path) == corpus.SOURCE.remote["test"].sha256


def test_downloads_the_items_once_and_checks_them(published, tmp_path, monkeypatch):
    monkeypatch.delenv("EMPATHY_DATA")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=published)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EMPATHY_MIRROR", f"http://127.0.0.1:{server.server_port}")
        downloaded = corpus.load(DataLocation.of(downloads=tmp_path / "downloads"))
        server.shutdown()
    assert len(downloaded) == 171
    assert corpus.load(DataLocation.of(downloads=tmp_path / "downloads")) == downloaded
