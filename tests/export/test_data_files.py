"""All the text here is model-written, and so are the ratings."""

import json
import math

import pytest
from parlai.core.script import superscript_main

from parlai_empathy.corpora import catalog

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
