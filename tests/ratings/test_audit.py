"""Logs, users' messages and own conversations, from file to verdict. All text is model-written."""

import csv
import html
import json
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from parlai_empathy import evaluate, score
from parlai_empathy.cli.program import main
from parlai_empathy.core.runs import load_run, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.judge.reasons import split_answer
from parlai_empathy.ratings.rating_set import conversation_of, part_id
from parlai_empathy.ratings.sources import Reading, read_sources
from parlai_empathy.ratings.study import results
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.ratings.verdict import verdict
from parlai_empathy.scoring.logged import load_run_or_logs
from parlai_empathy.tasks.logs import Logs

KIND, CURT = "I am sorry, that is hard.", "Get over it."


def chat(number, replies):
    messages = [{"role": "system", "content": "Secret instructions."}]
    for turn, reply in enumerate(replies):
        said = "Hello." if turn == 0 else f"Trouble {number}.{turn}"
        messages += [{"role": "user", "content": said}, {"role": "assistant", "content": reply}]
    return {"id": f"c{number}", "messages": messages}


def write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def logs_of(folder, name, replies_of, count=12):
    return write_lines(folder / f"{name}.jsonl", [chat(n, replies_of(n)) for n in range(count)])


@pytest.fixture
def empathy(capsys):
    def run(*words, status=0):
        assert main(list(map(str, words))) == status, capsys.readouterr().err
        return "".join(capsys.readouterr())

    return run


@pytest.fixture
def judge(tmp_path, llm_server, empathy):
    def script(prompt):
        if "first" in prompt.splitlines()[-2]:
            first, second = re.split(r"The second (?:conversation|reply):", prompt)
            first = re.split(r"The first (?:conversation|reply):", first)[1]
            gap = (CURT in second) - (CURT in first)
            return f"The first and the second differ.\nVerdict: {('tie', 'first', 'second')[gap]}"
        if CURT in prompt.split("The listener's reply:")[-1]:
            return "It gives 3 words of scorn, where a 5 would name the feeling.\n**Score:** 1"
        return "Warm.\nScore: 4"

    llm_server.script = script
    rubric = tmp_path / "rubric.json"
    rubric.write_text('{"questions": [{"name": "empathy", "text": "How kind?"}]}')

    def run(*flags, status=0):
        served = ("--llm", "m", "--llm-url", llm_server.url, "--rubric", rubric, "--reasons")
        said = empathy("judge", *flags, *served, "-rf", tmp_path / "judged.json", status=status)
        return said if status else load_run(tmp_path / "judged.json")

    return run


@pytest.fixture
def two_bots(tmp_path):
    """The same openings. The second bot is curt once, and its conversations are shorter."""
    good = logs_of(tmp_path, "good", lambda n: [f"Hi.\n{KIND}", KIND, KIND])
    return good, logs_of(tmp_path, "bad", lambda n: ["Yes?", CURT])


def test_every_turn_of_logs_is_judged_and_the_worst_are_listed(tmp_path, judge, llm_server):
    logs = logs_of(tmp_path, "chats", lambda n: [KIND, CURT if n == 7 else KIND, KIND])
    run = judge("--runs", logs)
    assert run.signature["examples"] == 36
    assert run.report["chats/judged_empathy"] == pytest.approx((35 * 4 + 1) / 36)
    worst = run.tables[-1].rows[0]
    assert worst[:6] == ["chats", "c7::turn2", 1, "empathy", "Trouble 7.1", CURT]
    assert worst[6] == "It gives 3 words of scorn, where a 5 would name the feeling."
    saved = map(json.loads, (tmp_path / "judged.ratings.jsonl").read_text().splitlines())
    assert all(line["reasons"] for line in saved if line["kind"] == "answer")
    assert not any("Secret" in prompt for prompt in llm_server.prompts)


def test_turns_of_one_conversation_count_once_in_an_interval(tmp_path, judge):
    logs = logs_of(tmp_path, "chats", lambda n: [KIND if n % 3 else CURT] * 5)
    _, _, _, low, high, rated, _ = judge("--runs", logs).tables[0].rows[0]
    means = [4 if n % 3 else 1 for n in range(12)]
    assert rated == 60
    assert (low, high) == pytest.approx(stats.ttest_1samp(means, 0).confidence_interval())


@pytest.mark.parametrize(("unit", "items"), [("conversation", 12), ("every-turn", 36)])
@pytest.mark.parametrize("pairwise", ["true", "false"])
def test_conversations_that_differ_are_judged_and_decided(judge, two_bots, unit, items, pairwise):
    run = judge("--runs", *two_bots, "--unit", unit, "--pairwise", pairwise)
    assert run.signature["examples"] == (24 if (items, pairwise) == (36, "true") else items)
    assert {row[0] for row in run.tables[-1].rows if CURT in row[5]} == {"bad"}
    for baseline, outcome in (("good", "worse"), ("bad", "better")):
        [finding] = verdict([run.path], baseline=baseline).findings
        assert (finding.outcome, finding.gap.conversations) == (outcome, 12)


def test_a_bot_against_itself_is_undecided(tmp_path, judge, two_bots, empathy):
    good, _ = two_bots
    for name in "ab":
        score(good, task="empathy_logs").save(tmp_path / f"{name}.json")
    runs = tmp_path / "a.json", tmp_path / "b.json"
    judged = judge("--runs", *runs, "--unit", "conversation", "--pairwise").path
    assert "b against a: undecided on every" in empathy("compare", "--fail-on-loss", *runs, judged)
    assert "could never fail" in empathy("compare", *runs, "--fail-on-loss", status=1)


def test_compare_fails_on_a_loss_whatever_the_judge_called_the_runs(
    tmp_path, judge, two_bots, empathy
):
    runs = [tmp_path / "v1.json", tmp_path / "v2.json"]
    for logs, run in zip(two_bots, runs, strict=True):
        score(logs, task="empathy_logs").save(run)
    judged = judge("--runs", f"v1={runs[1]}", f"v2={runs[0]}").path
    said = empathy("compare", *runs, judged, "--fail-on-loss", status=3)
    assert "on judged_empathy" in said
    empathy("compare", *runs, judged, "--fail-on-loss", "--baseline", runs[1])
    empathy("report", *runs, judged, "--out", tmp_path / "report.html")
    assert "3 words of scorn" in (tmp_path / "report.html").read_text()


def test_all_turns_of_own_conversations_count_in_a_comparison(two_bots):
    good, bad = (score(logs, task="empathy_logs") for logs in two_bots)
    [finding] = verdict([good, bad], metrics=["mean_length"]).findings
    assert finding.gap.baseline_value == good.figures["mean_length"].value
    assert finding.outcome == "less"


def test_a_card_played_twice_gives_two_chats_of_one_cluster(tmp_path, judge):
    lines = []
    for card, replies in ((c, r) for c in range(8) for r in ([KIND, KIND], [KIND, CURT, KIND])):
        said = ["Hello."]
        for turn, reply in enumerate(replies, start=1):
            asked = {"text": "\n".join(said), "conv_id": card, "turn": turn, "eval_labels": [""]}
            lines.append({"dialog": [[asked, {"text": reply}]]})
            said += [reply, f"And so {len(replies)}."]
    random.Random(0).shuffle(lines)
    logs = write_lines(tmp_path / "sim.jsonl", lines)
    save_run(tmp_path / "sim.json", {}, make_signature({}, {}), {}, logs)
    run = judge("--runs", tmp_path / "sim.json", "--unit", "conversation")
    assert (run.signature["examples"], run.signature["conversations"]) == (16, 8)
    assert run.report["sim/judged_empathy"] == 2.5


@pytest.mark.slow
@pytest.mark.parametrize("pairwise", ["true", "false"])
def test_simulated_conversations_are_judged_whole_and_decided(tmp_path, judge, pairwise):
    runs = [tmp_path / "kind.json", tmp_path / "curt.json"]
    by_words = {"profile_encoder": "none"}  # Fitting the profile on an encoder takes a minute.
    for path, reply in zip(runs, (f"Oh.\n\n{KIND}", CURT), strict=True):
        evaluate("empathy_seeker", lambda _, reply=reply: reply, repeats=2, **by_words).save(path)
    run = judge("--runs", *runs, "--pairwise", pairwise)
    cards = run.signature["conversations"]
    assert (run.signature["unit"], run.signature["examples"]) == ("conversation", 2 * cards)
    judged = verdict([*runs, run.path]).findings[-1]
    assert (judged.outcome, judged.gap.conversations) == ("worse", cards)


def test_what_cannot_be_rated_is_refused(tmp_path, judge, two_bots, make_run):
    corpus_run = make_run("ed", "Kindly")
    assert "none of their own" in judge("--runs", corpus_run.path, "--unit=conversation", status=1)
    assert "no gold reply" in judge("--runs", two_bots[0], "gold", status=1)
    others = write_lines(tmp_path / "others.jsonl", [chat(99, [KIND])])
    assert "rate each alone" in judge("--runs", two_bots[0], others, status=1)
    corpus_run.path.unlink()
    assert "world logs" in judge("--runs", corpus_run.logs, status=1)


@pytest.mark.parametrize("unit", ["conversation", "every-turn"])
@pytest.mark.parametrize("kind", ["likert", "pairwise"])
def test_people_rate_logs(tmp_path, two_bots, empathy, make_site, kind, unit):
    folder = tmp_path / "people"
    flags = ("--kind", kind, "--unit", unit, "--items", 3, "--raters-per-item", 1)
    empathy("study", "create", folder, "--runs", *two_bots, *flags)

    def answer(page):
        if asked := re.search(r"Choose (\d) for every", page):
            return asked[1]
        if kind == "likert":
            return "1" if CURT in page else "4"
        liked = "Choose this reply" if "Choose this reply" in page else KIND
        return "a" if page.index(liked) < page.index("<b>", page.index(" A</b>")) else "b"

    with Study(folder) as study:
        site = type(make_site())(study, {}, answer)
        pages = [page for name in "xyz" if _has_room(study) for page in site.rater(name).finish()]
        assert all(done == wanted for _, done, wanted in results.progress(study))
        ratings = results.rating_set(study)
    assert any("Trouble" in page and CURT in html.unescape(page) for page in pages)
    empathy("study", "export", folder, "--out", tmp_path / "out")
    for site in ("mturk", "acute_eval" if kind == "pairwise" else "turn_annotations_static"):
        empathy("study", "export", folder, "--out", tmp_path / site, "--format", site)
        assert any(CURT in path.read_text() for path in (tmp_path / site).glob("*.*"))
    again = read_sources([tmp_path / "out" / "ratings.csv"], Reading())
    answers = [*again.ratings, *again.preferences]
    assert len(answers) == len(ratings.ratings) + len(ratings.preferences)
    assert len({conversation_of(answer.item) for answer in answers}) == 3
    assert all((p.outcome > 0) == (p.system_a == "good") for p in again.preferences)
    assert "good" in empathy("study", "analyze", folder)


def _has_room(study):
    return any(done < wanted for _, done, wanted in results.progress(study))


def write_table(path, rows):
    with path.open("w", newline="") as out:
        csv.writer(out).writerows(rows)
    return path


def test_the_layouts_of_logs_agree(tmp_path):
    chats = [chat(n, [KIND, CURT]) for n in range(2)]
    said = [(c["id"], m["role"], m["content"]) for c in chats for m in c["messages"]]
    exchanges = [
        (c["id"], c["messages"][n]["content"], c["messages"][n + 1]["content"])
        for n in (1, 3)
        for c in chats
    ]
    files = [
        write_lines(tmp_path / "chats.jsonl", chats),
        write_table(tmp_path / "long.csv", [("session_id", "role", "content"), *said]),
        write_table(tmp_path / "wide.csv", [("conversation_id", "user", "assistant"), *exchanges]),
    ]
    first, *others = (load_run_or_logs(path).replies() for path in files)
    assert (first[1].context, first[1].reply) == (("Hello.", KIND, "Trouble 0.1"), CURT)
    assert others == [first, first]


def test_a_model_answers_each_logged_turn_after_the_logged_replies(two_bots):
    task = Logs(file=str(two_bots[1]))
    assert {len(episode) for episode in task.picked_episodes()} == {1}
    result = evaluate(task, lambda messages: " ".join(m["content"] for m in messages))
    assert result.records[1].reply == "Hello. Yes? Trouble 0.1"


def test_score_knows_chats_and_says_what_to_type_for_a_table(tmp_path, two_bots, empathy):
    assert "task=empathy_logs" in empathy("score", two_bots[0])
    assert "needs gold" in empathy("score", two_bots[0], "--add-metrics", "bleu", status=1)
    table = write_table(tmp_path / "pairs.csv", [("user", "assistant"), ("Hello.", KIND)])
    assert "add -t empathy_logs" in empathy("score", table, "--profile", status=1)


MESSAGES = ["I lost my job, today.", 'She said "no".', "I lost my job, today."]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.txt", "\n\n".join(MESSAGES)),
        ("m.json", json.dumps(MESSAGES, indent=1)),
        ("m.jsonl", "\n".join(map(json.dumps, MESSAGES))),
        ("m.jsonl", "\n".join(json.dumps({"prompt": text}) for text in MESSAGES)),
        ("m.jsonl", "\n".join(json.dumps({"role": "user", "content": m}) for m in MESSAGES)),
        (
            "m.jsonl",
            "\n".join(json.dumps({"messages": [{"role": "user", "content": m}]}) for m in MESSAGES),
        ),
        ("m.csv", 'id;Message\n1;{0}\n2;"She said ""no""."\n3;{0}'.format(MESSAGES[0])),
        ("m.csv", 'text\n"{0}"\n"She said ""no""."\n"{0}"'.format(MESSAGES[0])),
    ],
)
def test_messages_alone_are_a_test_set_with_no_figure_against_gold(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    result = evaluate(
        "empathy_file", lambda messages: messages[-1]["content"], file=tmp_path / name
    )
    assert [record.reply for record in result.records] == MESSAGES
    assert set(result.figures) == {"dist_1", "dist_2", "mean_length"}
    result.save(tmp_path / "run.json")
    assert not any("bleu" in key for key in score(tmp_path / "run.json").figures)


def test_a_table_of_other_things_is_no_test_set(tmp_path):
    for rows in (
        [("a", "b"), ("x", "user"), ("x", "y")],
        [("role", "text"), ("user", "x"), ("bot", "y")],
    ):
        with pytest.raises(EmpathyError, match="line [13]"):
            evaluate("empathy_file", str, file=write_table(tmp_path / "m.csv", rows))


@given(st.text(min_size=1), st.integers(0, 99), st.integers(1, 99))
def test_an_item_names_its_conversation(conversation, chat_number, turn):
    assert conversation_of(part_id(conversation, chat_number, turn)) == conversation


@given(st.text("abc 123.\n"), st.sampled_from(["\nScore: ", "\n**Final score:** ", ". Score:\n"]))
def test_the_score_is_told_from_any_reasons(reasons, field):
    given_reasons, conclusion = split_answer(f"Why {reasons}{field}2")
    assert conclusion == "2"
    assert given_reasons.rstrip(". ") == " ".join(f"Why {reasons}".split()).rstrip(". ")
