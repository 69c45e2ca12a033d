"""All the text here is model-written, and so are the ratings."""

import csv
import json
import math

import pytest
from parlai.core.script import superscript_main

from parlai_empathy.corpora import catalog
from parlai_empathy.ratings.files.outside_ratings import read_ratings

VOTES = """item,system_a,system_b,rater,winner,context,reply_a,reply_b
1,x,y,r1,a,My dog died.,I am so sorry.,Good.
1,y,x,r2,b,My dog died.,Good.,I am so sorry.
1,y,x,r3,a,My dog died.,Good.,I am so sorry.
2,x,y,r1,b,"I won!
Won what?
A race.",So?,Well done!
2,x,y,r2,b,"I won!
Won what?
A race.",So?,Well done!
3,x,y,r1,tie,I am tired.,Rest.,Sleep.
4,x,y,r1,a,I am late.,Oh no.,Oh no.
"""
SCORES = """item,system,rater,empathy,fluency,context,reply
1,x,r1,5,1,My dog died.,I am so sorry.
1,y,r1,2,5,My dog died.,Good.
1,y,r2,4,5,My dog died.,Good.
1,z,r1,2,5,My dog died.,So?
"""


def lines_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def texts(messages):
    return [message["content"] for message in messages]


def pairs_of(path):
    sides = ("prompt", "chosen", "rejected")
    return [[text for side in sides for text in texts(line[side])] for line in lines_of(path)]


@pytest.fixture
def table(tmp_path):
    def write(content):
        (tmp_path / "ratings.csv").write_text(content)
        return tmp_path / "ratings.csv"

    return write


def test_chats_hold_each_of_the_listeners_turns_once(export, tmp_path):
    whole, apart = tmp_path / "whole.jsonl", tmp_path / "apart.jsonl"
    assert "MIT; model-written" in export("-t", "empathy_sample", "--out", whole)
    export("-t", "empathy_sample", "--out", apart, "--format", "prompt-completion")
    corpus = catalog.load("sample", "train")
    said = [[text.strip() for text in conversation.utterances] for conversation in corpus]
    assert [texts(line["messages"]) for line in lines_of(whole)] == [
        turns[: len(turns) // 2 * 2] for turns in said
    ]
    assert [texts(line["prompt"] + line["completion"]) for line in lines_of(apart)] == [
        turns[:end] for turns in said for end in range(2, len(turns) + 1, 2)
    ]
    assert {line["completion"][0]["role"] for line in lines_of(apart)} == {"assistant"}


def test_turns_in_a_row_are_one_message_and_the_user_opens(tmp_path):
    said = [("assistant", "Hi"), ("user", "Ça\u2028va"), ("assistant", "Oh"), ("assistant", "Why?")]
    chat = {"messages": [{"role": role, "content": text} for role, text in said]}
    (tmp_path / "my_chats.jsonl").write_text(json.dumps(chat))
    task = f"empathy_file:file={tmp_path}/my_chats.jsonl"
    flags = ["--format", "prompt-completion", "--system-prompt", "Be kind."]
    superscript_main(["empathy_export", "-t", task, "--out", f"{tmp_path}/out.jsonl", *flags])
    line = lines_of(tmp_path / "out.jsonl")[-1]
    assert [m["role"] for m in line["prompt"]] == ["system", "user", "assistant", "user"]
    assert texts(line["completion"])[0].split() == ["Oh", "Why?"]


def test_the_majority_wins_whichever_side_it_was_shown_on(export, table, tmp_path):
    printed = export(table(VOTES), "--out", out := tmp_path / "pairs.jsonl")
    race = ["I won!", "Won what?", "A race.", "Well done!", "So?"]
    assert pairs_of(out) == [["My dog died.", "I am so sorry.", "Good."], race]
    assert "1 left out: neither is ahead" in printed and "1 left out: the two replies" in printed
    export(table(VOTES), "--out", out, "--margin", 1)
    assert pairs_of(out) == [race]


def test_scores_rank_the_replies_by_their_mean(export, table, tmp_path):
    out = tmp_path / "pairs.jsonl"
    assert "one of empathy, fluency" in export(table(SCORES), "--out", out, fails=True)
    export(table(SCORES), "--out", out, "--aspect", "empathy")
    assert [pair[1:] for pair in pairs_of(out)] == [
        *(["I am so sorry.", "Good."], ["I am so sorry.", "So?"], ["Good.", "So?"])
    ]
    assert not any(line["model_judged"] for line in lines_of(out))
    judged = table(SCORES.replace("r1", "judge (model)"))
    assert "2 model-judged pairs" in export(judged, "--out", out, "--aspect", "fluency")


def test_wrong_requests_write_nothing(export, table, tmp_path):
    bare, out = table("item,system_a,system_b,winner\n1,x,y,a\n"), tmp_path / "out.jsonl"
    for words, cause in [
        ((bare, "--out", out), "lacks the context"),
        (("-t", "empathy_sample", "--out", tmp_path / "out.csv"), "name it .jsonl"),
        (("-t", "empathy_sample", "--out", out, "--format", "preferences"), "takes messages"),
        (("-t", "empathy_sample:colour=red", "--out", out), "no option colour"),
        (("-t", "empathy_acts", "--out", out), "is no reply task"),
        (("-t", "empathy_seeker", "--out", out), "is no reply task"),
        (("--out", out), "give MODEL_FILE"),
    ]:
        assert cause in export(*words, fails=True)
    assert list(tmp_path.iterdir()) == [bare]
    export("-t", "empathy_sample", "--out", out)
    assert "is read by this command" in export("--file", out, "--out", out, fails=True)


@pytest.mark.parametrize("format", ["messages", "prompt-completion", "preferences"])
def test_trl_takes_a_step(export, table, trl_step, tmp_path, format):
    source = [table(VOTES)] if format == "preferences" else ["-t", "empathy_sample", "--subset", 6]
    export(*source, "--format", format, "--out", tmp_path / "out.jsonl")
    loss = trl_step(tmp_path / "out.jsonl")
    # Before its first step, DPO's model is its own reference.
    assert loss == pytest.approx(math.log(2), abs=1e-4) if format == "preferences" else loss > 1


SAID = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hi,\n\nI paid twice."},
    {"role": "assistant", "content": "Let me look."},
    {"role": "user", "content": "Rent is due."},
]
SORRY = [{"role": "assistant", "content": "I am sorry."}]
VOTE = {"item": 1, "model_a": "x", "model_b": "y", "winner": "a", "reply_b": "No."}


def saved(path, rows, spelling=json.dumps):
    """Write JSON lines, or a CSV whose lists are spelt out."""
    with path.open("w", newline="") as stream:
        if path.suffix == ".jsonl":
            stream.writelines(json.dumps(row) + "\n" for row in rows)
        else:
            cells = ([spelling(v) if isinstance(v, list) else v for v in r.values()] for r in rows)
            csv.writer(stream).writerows([rows[0], *cells])
    return path


@pytest.mark.parametrize("saving", [("r.jsonl", None), ("r.csv", json.dumps), ("r.csv", repr)])
def test_a_context_of_chat_messages_stays_those_messages(export, tmp_path, saving):
    row = VOTE | {"context": SAID, "reply_a": SORRY, "reference": ["Oh no.", "Oh dear."]}
    path, out = saved(tmp_path / saving[0], [row], saving[1]), tmp_path / "out.jsonl"
    export(path, "--out", out)
    [line] = lines_of(out)
    assert (line["prompt"], line["chosen"]) == (SAID, SORRY) and "context" not in export.warned
    analysed = read_ratings(path).texts["1", "x"]
    assert (list(analysed.context), analysed.reply) == (texts(SAID[1:]), "I am sorry.")
    assert analysed.references == ("Oh no.", "Oh dear.")
    export(path, "--out", out, "--system-prompt", "Be kind.")
    assert texts(lines_of(out)[0]["prompt"]) == ["Be kind.", *texts(SAID[1:])]
    assert "replaces the system message of 1 context" in export.warned


def test_replies_under_two_system_messages_need_one_of_the_users(export, tmp_path):
    rows = [
        {"item": 1, "system": name, "score": score, "reply": name, "context": [said, SAID[1]]}
        for name, score, said in [("x", 5, SAID[0]), ("y", 1, SAID[0] | {"content": "Be cold."})]
    ]
    words = (saved(tmp_path / "r.jsonl", rows), "--out", tmp_path / "out.jsonl")
    assert "different system messages" in export(*words, fails=True)
    export(*words, "--system-prompt", "Be kind.")
    assert pairs_of(words[2]) == [["Be kind.", SAID[1]["content"], "x", "y"]]


def test_a_list_that_is_no_context_stops_an_export_and_no_analysis(export, tmp_path):
    row = VOTE | {"context": [{"role": "coach", "content": "Hi"}], "reply_a": "Oh."}
    path, cause = saved(tmp_path / "r.jsonl", [row]), "line 1: context has an unknown role 'coach'"
    assert cause in export(path, "--out", tmp_path / "out.jsonl", fails=True)
    assert cause in read_ratings(path).notes[0]


def test_a_plain_contexts_lines_are_turns_with_a_warning_or_one_message(export, tmp_path):
    row = VOTE | {"context": "Hi,\n\nI paid twice.\nHelp.", "reply_a": "Oh."}
    path, out = saved(tmp_path / "r.csv", [row]), tmp_path / "out.jsonl"
    export(path, "--out", out, "--context-lines", "message")
    assert lines_of(out)[0]["prompt"] == [{"role": "user", "content": row["context"]}]
    export(path, "--out", out, "--context-lines", "turns")
    assert texts(lines_of(out)[0]["prompt"]) == ["Hi,", "I paid twice.", "Help."]
    assert "--context-lines" not in export.warned
    export(path, "--out", out)
    assert "in 1 context, first in the item 1. Give --context-lines message" in export.warned


def test_pairs_need_no_systems_and_the_advice_fits_the_command(export, table, tmp_path):
    votes = "1,r1,Hi,Good.,Bad.,a\n1,r2,Hi,Bad.,Good.,b\n1,r3,Hi,Bad.,Good.,a\n2,r1,Oh,So?,So?,a\n"
    path = table("id,annotator,prompt,response_a,response_b,winner\n" + votes)
    words = [path, "--out", tmp_path / "out.jsonl"]
    assert export(*words, fails=True).endswith("or give --columns item=COLUMN")
    words += ["--columns", "item=id"]
    advice = "--columns context=COLUMN reply_a=COLUMN reply_b=COLUMN"
    assert export(*words, fails=True).endswith(advice)
    printed = export(*words, "context=prompt", "reply_a=response_a", "reply_b=response_b")
    assert pairs_of(words[2]) == [["Hi", "Good.", "Bad."]] and "replies are the same" in printed


@pytest.mark.parametrize("is_pair", [False, True])
def test_a_chat_keeps_its_line_breaks_and_tells_of_system_messages(export, tmp_path, is_pair):
    reply = {"role": "assistant", "content": "Try:\n- a refund"}
    row = {"context": SAID, "reply": reply["content"]} if is_pair else {"messages": [*SAID, reply]}
    export("--file", saved(tmp_path / "chats.jsonl", [row]), "--out", tmp_path / "out.jsonl")
    assert lines_of(tmp_path / "out.jsonl")[0]["messages"] == [*SAID[1:], reply]
    assert "System and tool messages are left out: 1." in export.warned
