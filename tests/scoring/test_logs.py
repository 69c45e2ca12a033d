"""Logs as users have them: lists, blanks, tables, and in memory. All text is model-written."""

import csv
import json

import pandas as pd
import pytest

from parlai_empathy import compare, profile, score
from parlai_empathy.cli.program import main
from parlai_empathy.core.metric import Column, Metric
from parlai_empathy.core.runs import save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.items import EVERY_TURN, Draw
from parlai_empathy.ratings.judge.judging import rate_items
from parlai_empathy.ratings.judge.ratings_file import ratings_paths, save_judgements
from parlai_empathy.ratings.rubric import LIKERT
from parlai_empathy.ratings.units import draw_units
from parlai_empathy.ratings.verdict import verdict
from parlai_empathy.report.page import write_report
from parlai_empathy.scoring.logged import load_run_or_logs
from parlai_empathy.tasks.user_file import UserFile

LISTED = "That is hard\n\n- Restart the router\n- Call us"
LOGS = {"task": "empathy_logs"}


def chat(number, *replies):
    asked = {"role": "user", "content": f"My parcel {number} is late."}
    return [asked, *({"role": "assistant", "content": reply} for reply in replies)]


def write(path, chats):
    lines = (json.dumps({"id": f"c{n}", "messages": messages}) for n, messages in chats.items())
    path.write_text("\n".join(lines))
    return path


def said(result):
    return [(record.sample.id, record.reply) for record in result.records]


def test_every_layout_gives_the_replies_as_typed_and_the_same_ids(tmp_path):
    replies = [LISTED, "", "Sorry."]
    chats = {n: chat(n, reply) for n, reply in enumerate(replies)}
    rows = [(f"c{n}", chats[n][0]["content"], reply) for n, reply in enumerate(replies)]
    with (tmp_path / "t.csv").open("w", newline="") as out:
        csv.writer(out).writerows([("id", "customer", "ours"), *rows])
    named = {"context_column": "customer", "reply_column": "ours", **LOGS}
    table = pd.read_csv(tmp_path / "t.csv")
    results = [
        score(write(tmp_path / "c.jsonl", chats)),
        score(tmp_path / "t.csv", **named),
        score(table, **named),
        score(table.rename(columns={"id": "Ticket"}), id_column="Ticket", **named),
        score({f"c{n}": messages for n, messages in chats.items()}, **LOGS),
    ]
    for result in results:
        assert said(result) == [("c0#2", LISTED), ("c1#2", ""), ("c2#2", "Sorry.")]
    assert {d.p_value for d in compare(results).differences} == {1}
    gold = [reply for (reply,) in UserFile(file=str(tmp_path / "c.jsonl")).references()]
    assert gold == [" ".join(LISTED.split()), "Sorry."]


def test_score_and_profile_agree_on_lists_and_messages_in_a_row():
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}
    chats = [chat(0, LISTED), chat(1, "I am sorry", "try the reset link"), chat(2, "")]
    chats.append([*chat(3), call, *chat(4, "Call your bank.")])
    fit = {"profile_fit": "examples", "profile_encoder": "none"}
    result = score(chats, profile=True, **fit)
    assert [r.reply for r in result.records][1:] == [
        "I am sorry\ntry the reset link",
        "",
        "Call your bank.",
    ]
    expected = [scores["advising"] for scores in profile(chats, **fit)]
    assert [r.scores["advising"] for r in result.records] == pytest.approx(expected)


@pytest.mark.parametrize("unit", ["every-turn", "conversation"])
def test_a_judge_sees_the_lines_and_a_warning_comes_once(tmp_path, llm_server, unit, capsys):
    logs = write(tmp_path / "c.jsonl", {0: [*chat(0, LISTED), *chat(1)]})
    llm_server.script = lambda prompt: "4"
    served = ["--llm", "m", "--llm-url", llm_server.url, "-rf", str(tmp_path / "j.json")]
    assert main(["judge", "--runs", str(logs), "--unit", unit, *served]) == 0
    assert "\n  - Restart the router\n  - Call us" in llm_server.prompts[0]
    assert capsys.readouterr().err.count("end with the user's message") == 1


def test_logs_compare_on_the_conversations_that_they_share(tmp_path):
    first = write(tmp_path / "a.jsonl", {n: chat(n, "Sorry.") for n in range(5)})
    second = write(tmp_path / "b.jsonl", {n: chat(n, LISTED) for n in range(2, 9)})
    other = write(tmp_path / "c.jsonl", {n: chat(n + (n == 3), LISTED) for n in range(5)})
    a, b, c = map(score, (first, second, other))
    assert "Only the 3 shared" in str(compare([a, b]))
    assert {f.gap.conversations for f in verdict([a, b]).findings} == {3}
    write_report([a, b], tmp_path / "r.md", baseline="a")
    assert "Leaderboard on the 3 shared" in (tmp_path / "r.md").read_text()
    for refusing in (compare, verdict):
        with pytest.raises(EmpathyError, match="c3 opens with 'My parcel 3"):
            refusing([a, c])
    write_report([a, c], tmp_path / "r.md")
    assert "c3 opens with" in (tmp_path / "r.md").read_text()
    assert "Ten commonest" not in (tmp_path / "r.md").read_text()
    with pytest.raises(EmpathyError, match="score them first"):
        compare([first, second])


def test_a_context_is_not_guessed_beside_other_texts():
    table = pd.DataFrame({"customer": ["It is late."], "llm": [LISTED], "human": ["Oh dear."]})
    with pytest.raises(EmpathyError, match="both human and customer could be the context"):
        score(table, reply_column="llm", **LOGS)


class Rated(Metric):
    """Stands for the profile's rater: the number in a reply, and no score without one."""

    name = "rater"
    columns = [
        Column(
            "rated_empathy",
            "Rated empathy (1 to 5)",
            direction=1,
            is_partial=True,
            human_key="human_rated_empathy",
            agreement="Weak.",
        )
    ]

    def score(self, records):
        return [{"rated_empathy": int(r.reply)} if r.reply.isdigit() else {} for r in records]


class RatedJudge:
    def knows(self, aspect):
        return aspect == "empathy"

    def rate(self, texts, question, rubric):
        return [int(text.reply) if text.reply.isdigit() else None for text in texts]

    def signature(self):
        return {"judge": "learned", "weights": "version:1"}


def test_a_partial_column_is_tested_once_on_what_both_runs_scored(tmp_path):
    replies = {"a": ["Hola", *"1212112121", "5"], "b": ["1", *"4545355434", "Hola"]}
    files = {
        n: write(tmp_path / f"{n}.jsonl", {i: chat(i, r) for i, r in enumerate(listed)})
        for n, listed in replies.items()
    }
    runs = {name: score(path, add_metrics=[Rated]) for name, path in files.items()}
    draw = Draw(
        {n: load_run_or_logs(p) for n, p in files.items()}, False, False, 12, unit=EVERY_TURN
    )
    systems, items = draw_units(draw)
    results = rate_items(RatedJudge(), items, LIKERT)
    assert results.tables[0].columns[-1] == "Not English"
    [judgements], judged = results.judgements, tmp_path / "judged.json"
    judgements.systems = systems
    save_judgements(ratings_paths(judged, 1)[0], judgements)
    fields = {"task": "empathy_judge", "kind": "model-judged", "judged_task": "empathy_logs"}
    save_run(judged, {}, make_signature(fields, judgements.judge), {})

    decided = verdict({**runs, "judged": judged}, metrics=["rated_empathy"])
    [gap] = [finding.gap for finding in decided.findings]
    assert (gap.conversations, gap.baseline_value, gap.candidate_value) == (10, 1.4, 4.2)
    assert "Rated empathy (1 to 5, model-scored): Weak." in decided.sentences
    alone = verdict([judged])
    assert alone.findings[0].gap.difference == gap.difference
    assert "not in English" in alone.notes[-1]
    write_report(runs, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert f"[{-gap.difference.high:.2f}, {-gap.difference.low:.2f}]" in page
    assert 'aria-hidden="true"><span>1</span>' in page


def test_a_log_with_one_odd_heading_is_told_which_to_rename(tmp_path):
    path = tmp_path / "chats.csv"
    path.write_text("conversation_id,who,content\n1,user,It is late.\n1,assistant,I am sorry.\n")
    for read in (lambda: score(path, task="empathy_sample"), lambda: load_run_or_logs(path)):
        with pytest.raises(EmpathyError, match="rename who to role"):
            read()


def test_logs_taken_for_a_benchmarks_replies_are_told_of_their_task(tmp_path):
    path = tmp_path / "pairs.csv"
    path.write_text("context,reply\nMy parcel is late.,I am sorry.\n")
    with pytest.raises(EmpathyError, match="own logs task empathy_logs"):
        score(path, task="empathy_sample")
    assert len(score(path, **LOGS).records) == 1
