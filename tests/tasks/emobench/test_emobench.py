"""`empathy_emobench` through the commands, on model-written items and on the published ones."""

import json
import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parlai.scripts.eval_model import EvalModel

from parlai_empathy import compare, evaluate, score
from parlai_empathy.cli import main
from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256
from parlai_empathy.ratings.verdict import verdict
from parlai_empathy.tasks.emobench import corpus
from parlai_empathy.tasks.emobench.prompts import in_order

TASK = "empathy_emobench"


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def choices(name, number, count):
    """The right one says so, and stands first in every item but each third."""
    listed = [f"wrong {name} {place}" for place in range(count)]
    listed[0 if number % 3 else 1] = f"right {name}"
    return listed


@pytest.fixture(autouse=True)
def made_up(tmp_path, monkeypatch):
    shared = [
        {"qid": str(number), "language": language, "scenario": f"Story {number}.", "subject": "Al"}
        for language in ("en", "zh")
        for number in range(1, 7)
    ]
    application = [
        row
        | {"question type": "Action", "label": "right act"}
        | {"choices": choices("act", int(row["qid"]), 4)}
        for row in shared
    ]
    understanding = [
        row
        | {"emotion_choices": choices("mood", int(row["qid"]), 6), "emotion_label": "right mood"}
        | {"cause_choices": choices("cause", int(row["qid"]), 4), "cause_label": "right cause"}
        for row in shared
    ]
    (folder := tmp_path / "data" / "emobench").mkdir(parents=True)
    (folder / "EA.jsonl").write_text(lines(application))
    (folder / "EU.jsonl").write_text(lines(understanding))
    monkeypatch.setenv("EMPATHY_DATA", str(folder.parent))
    monkeypatch.chdir(tmp_path)
    return folder


def right_letter(prompt):
    return re.search(r"(?m)^(\w)\. right", prompt)[1]


def knows_half(prompt):
    """Right on stories 1 to 3, but for the cause in 3; wrong on 4 and 5; and unclear on 6."""
    number = int(re.search(r"Story (\d)", prompt)[1])
    if number == 6:
        return "It depends."
    is_right = number < 3 or (number == 3 and "right cause" not in prompt)
    letter = right_letter(prompt) if is_right else re.search(r"(?m)^(\w)\. wrong", prompt)[1]
    return f"<think>Is it A?</think>\nAl's needs come first.\n\n**Answer: {letter}**"


def run(command):
    assert main(shlex.split(command)) == 0


def report(name):
    return load_run(Path(name)).report


@pytest.mark.parametrize(("part", "expected"), [("ea", 100 * 3 / 6), ("eu", 100 * 2 / 6)])
def test_a_function_sees_the_whole_question_and_needs_emotion_and_cause(part, expected):
    result = evaluate(TASK, lambda messages: knows_half(messages[-1]["content"]), part=part)
    assert result.report["emobench"] == pytest.approx(expected)
    assert result.report["parsed"] == pytest.approx(100 * 5 / 6)
    assert result.report["constant_file_order"] == pytest.approx(100 * 4 / 6)
    assert result.figures["emobench"].low < expected < result.figures["emobench"].high
    assert any("'It depends.' to item 6" in note for note in result.notes)


def test_every_way_in_gives_the_same_figures(llm_server, capsys):
    llm_server.script = knows_half
    task = f"-t {TASK} --part eu --language zh --orders 2 -dt test"
    flags = f"{task} -m empathy/llm --llm scripted --llm-url {llm_server.url}"
    run(f"eval {flags} -bs 4 -rf ours.json")
    EvalModel.main(*flags.split(), "-bs", "3", "-rf", "theirs.json", "--world-logs", "theirs.jsonl")
    run(f"score -t {TASK}:language=zh --part eu --orders 2 --export-contexts asked.jsonl")
    asked = [json.loads(line) for line in Path("asked.jsonl").read_text().splitlines()]
    assert sorted(llm_server.prompts) == sorted(row["prompt"] for row in asked)
    answers = [{"id": row["id"], "reply": knows_half(row["prompt"])} for row in reversed(asked)]
    Path("answers.jsonl").write_text(lines(answers))
    run(f"score answers.jsonl {task} -rf outside.json")
    run("score theirs.json -rf again.json")

    ours = load_run(Path("ours.json"))
    assert ours.report["emobench"] == pytest.approx(100 / 3)
    assert ours.signature == load_run(Path("theirs.json")).signature
    for name in ("theirs.json", "outside.json", "again.json"):
        other = load_run(Path(name))
        assert other.intervals.keys() == ours.intervals.keys()
        for key, interval in ours.intervals.items():
            assert other.report[key] == pytest.approx(ours.report[key], 1e-4)
            assert other.intervals[key] == pytest.approx(interval)

    capsys.readouterr()
    run("compare ours.json theirs.json outside.json")
    assert "always A and A" in capsys.readouterr().out
    run("report ours.json outside.json --out report.html")
    assert "Best constant (%)" in Path("report.html").read_text()


def test_a_bot_answers_under_its_system_prompt(llm_server):
    llm_server.script = right_letter
    served = {"llm": "scripted", "llm_url": llm_server.url, "system_prompt": "Be kind."}
    assert evaluate(TASK, "empathy/llm", orders=1, **served).report["emobench"] == 100
    assert llm_server.requests[0]["messages"][0] == {"role": "system", "content": "Be kind."}


def test_a_local_model_chooses_by_likelihood(tiny_llms):
    llm = str(tiny_llms["chat"])
    result = evaluate(TASK, "empathy/llm", llm=llm, llm_likelihood=True, orders=1)
    assert result.report["parsed"] == 100
    assert all(sorted(record.answer.ranking) == list("ABCD") for record in result.records)


def test_runs_compare_on_the_orders_that_they_share():
    oracle = evaluate(TASK, lambda messages: right_letter(messages[0]["content"]), orders=2)
    comparison = compare({"oracle": oracle, "b": evaluate(TASK, lambda _: "B", orders=1)})
    figures = {name: row["emobench"].value for name, row in comparison.figures.items()}
    assert figures == pytest.approx({"oracle": 100, "b": 100 / 3, "always A": 200 / 3})
    with pytest.raises(EmpathyError, match=r"ea-en-.* in one and ea-zh-"):
        compare({"en": oracle, "zh": evaluate(TASK, lambda _: "B", language="zh")})


def test_a_subset_is_of_whole_items_and_a_lone_question_is_left_out():
    records = evaluate(TASK, lambda _: "A", part="eu", subset=9).records
    assert len(records) == 16 and len({record.sample.cluster for record in records}) == 2
    cut = evaluate(TASK, lambda _: "A", part="eu", num_examples=3)
    assert cut.report["emobench"] == 100
    assert any("other one is missing: 1." in note for note in cut.notes)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.integers(2, 7), st.integers(0, 6), st.integers(0, 3))
def test_each_round_of_orders_has_the_right_choice_in_every_place(count, right, round_number):
    question = corpus.Question("action", tuple("abcdefg"[:count]), right % count)
    orders = [in_order(question, round_number * count + k + 1, "seed") for k in range(count)]
    assert sorted(order.right for order in orders) == list(range(count))
    assert {order.choices[order.right] for order in orders} == {question.choices[question.right]}
    assert all(sorted(order.choices) == sorted(question.choices) for order in orders)


def test_outside_answers_may_be_json_and_name_items_by_number():
    scores = score({"1": '{"answer": "A"}', "3": '{"answer": "A"}'}, task=TASK)
    assert (scores.report["emobench"], scores.signature["orders"]) == (50, 1)
    assert "Questions with no answer are in no figure. There are 4." in scores.notes


@pytest.mark.parametrize(
    ("rows", "keywords", "message"),
    [
        ([{"id": "0", "reply": "A"}], {}, "item 1: no question has the id '0'"),
        ([{"id": "1", "reply": "A"}], {"part": "eu"}, "go from eu-en-1-1-emotion to"),
        ([{"id": "ea-en-1-1", "reply": "A"}], {"language": "zh"}, "go from ea-zh-1-1 to"),
        ([{"id": i, "reply": "A"} for i in (1, "ea-en-1-1")], {}, "item 2: a second answer"),
        ([{"id": "1", "reply": None}], {}, '"reply" is missing'),
        (["A"] * 6, {}, "expected rows with an id and a reply"),
    ],
)
def test_refuses_answers_that_do_not_fit(rows, keywords, message):
    with pytest.raises(EmpathyError, match=message):
        score(rows, task=TASK, **keywords)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"label": "right act"', '"label": "other"', "line 1: label is none of the choices"),
        ('"qid": "2"', '"qid": "1"', "line 2: the qid '1' is used twice"),
        ('"wrong act 2"', '"wrong act 1"', "line 1: choices must list"),
    ],
)
def test_refuses_damaged_data(made_up, old, new, message):
    path = made_up / "EA.jsonl"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(EmpathyError, match=message):
        evaluate(TASK, lambda _: "A")


@pytest.mark.parametrize(("part", "expected"), [("EA", 75.50), ("EU", 59.75)])
def test_gpt_4s_published_answers(real_data, part, expected):
    answers = real_data("emobench") / f"release_2024/{part}/answers/gpt-4-en.csv"
    run(f"score {answers} -t {TASK} -rf gpt.json")
    assert report("gpt.json")["emobench"] == expected


def test_constant_answers_on_the_published_items(real_data, monkeypatch):
    folder = real_data("emobench")
    monkeypatch.setenv("EMPATHY_DATA", str(folder.parent))
    Path("c.csv").write_text("id,reply\n" + "".join(f"{n},C\n" for n in range(1, 201)))
    run(f"score c.csv -t {TASK} --part ea -rf c.json")
    assert report("c.json")["emobench"] == report("c.json")["constant"] == 37.0
    for language, expected in (("en", 9.5), ("zh", 24.5)):
        result = evaluate(TASK, lambda _: "A", part="eu", language=language, orders=1)
        assert result.report["emobench"] == expected
    for source in corpus.SOURCES.values():
        assert file_sha256(folder / source.expected) == source.remote["test"].sha256


def test_the_flag_picks_the_language_of_an_export(real_data, tmp_path):
    flags = f"-t empathy_emobench --language zh --empathy-data {real_data('emobench').parent}"
    assert main(["score", *flags.split(), "--export-contexts", str(tmp_path / "q.jsonl")]) == 0
    assert json.loads((tmp_path / "q.jsonl").read_text().splitlines()[0])["id"] == "ea-zh-1-1"


def test_fewer_parsed_answers_are_a_loss(real_data):
    settings = {"subset": 20, "orders": 1, "empathy_data": real_data("emobench").parent}
    runs = {
        said: evaluate("empathy_emobench", lambda messages, said=said: said, **settings)
        for said in ("A", "Hm")
    }
    assert "parsed" in [finding.gap.key for finding in verdict(runs).losses]
