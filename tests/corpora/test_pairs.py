"""Files with a context and its gold reply in each row."""

import json
import random

import numpy as np
import pandas as pd
import pytest

from parlai_empathy import evaluate
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.pools import build_pool
from parlai_empathy.corpora.user_data.pairs import PairColumns
from parlai_empathy.corpora.user_data.user_files import read
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring import score

LATE, WAIT = "The bus came late.", "That is a long wait."
HISTORY = ("Hi, there", "What's up?", LATE)


@pytest.fixture
def examples(tmp_path):
    def save_and_read(content, name="a.jsonl", **columns):
        text = content if isinstance(content, str) else "\n".join(map(json.dumps, content))
        (tmp_path / name).write_text(text, encoding="utf-8")
        return list(listener_examples(read(tmp_path / name, PairColumns(**columns))))

    return save_and_read


def pairs(examples):
    return [(example.context, example.reply) for example in examples]


@pytest.fixture
def sample_rows():
    return [
        {"id": n, "context": [text.strip() for text in e.context], "target": e.reply}
        for n, e in enumerate(listener_examples(catalog.load("sample", "test")))
    ]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.json", json.dumps([{"context": [LATE], "target": WAIT}], indent=1), "context target"),
        ("a.json", json.dumps({"Context": LATE, "Response": WAIT}, indent=1), "context response"),
        ("a.json", json.dumps({"data": [{"input": LATE, "output": WAIT}]}), "input output"),
        ("a.json", json.dumps({"d1": {"input": LATE, "output": WAIT}}), "input output"),
        ("a.jsonl", json.dumps({"user": LATE, "assistant": WAIT, "system": "x"}), "user assistant"),
        ("a.tsv", f"Mine\nprompt\tcompletion\n{LATE}\t{WAIT}\n", "prompt completion"),
        ("a.csv", f"instruction,input,output\n{LATE},,{WAIT}\n", "instruction output"),
        ("a.csv", f"context;utterance;response\nsad;{LATE};{WAIT}\n", "utterance response"),
    ],
)
def test_the_usual_columns_are_read_and_said(examples, caplog, name, text, columns):
    assert pairs(examples(text, name)) == [((LATE,), WAIT)]
    assert "context from {} and the gold reply from {}.".format(*columns.split()) in caplog.text


@pytest.mark.parametrize("context", [LATE, f'"Customer :{LATE}\nAgent :"'])
def test_kaggles_copy_of_ed(examples, context):
    text = f",Situation,emotion,empathetic_dialogues,labels\n0,A bus.,Annoyed,{context},{WAIT}\n"
    [example] = examples(text, "a.csv")
    assert (example.context, example.reply) == ((LATE,), WAIT)
    assert (example.emotion, example.situation) == ("annoyed", "A bus.")


@pytest.mark.parametrize("dress", [list, np.array, json.dumps])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_list_of_utterances_survives_pandas(tmp_path, dress, suffix):
    frame = pd.DataFrame({"history": [dress(HISTORY)], "reply": [WAIT]})
    getattr(frame, f"to_{suffix}")(tmp_path / f"a.{suffix}")
    assert pairs(listener_examples(read(tmp_path / f"a.{suffix}"))) == [(HISTORY, WAIT)]


def test_a_context_may_be_chat_messages(examples):
    roles = ("system", "user", "assistant", "user")
    said = zip(roles, ("Be kind", *HISTORY), strict=True)
    row = {"prompt": [{"role": role, "content": text} for role, text in said], "completion": WAIT}
    assert pairs(examples([row])) == [(HISTORY, WAIT)]


def test_named_columns_win_and_may_be_joined(examples, caplog):
    row = {"Past": [list(HISTORY[:2])], "user": LATE, "Nurse Says": WAIT, "reply": "Other"}
    assert pairs(examples([row], context="past+user", reply="Nurse Says")) == [(HISTORY, WAIT)]
    assert not caplog.text


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("context,reply,target\na,b,c", {}, "both reply and target .* --reply-column"),
        ("history,user,reply\na,b,c", {}, r"both history and user .* history\+user"),
        ("patient,nurse\na,b", {}, "--context-column .* found patient, nurse"),
        ("context,reply\na,b", {"reply": "nurse"}, "nurse .* found context, reply"),
        ("context,reply\na,b", {"context": "context+user"}, "no column user among"),
        ("context,reply\na,b", {"context": "reply", "reply": "reply"}, "cannot be both"),
        ("prompt,labels\na,sad\nb,3", {}, "known to hold the reply"),
        ("context,reply\na,\"['b', 'c']\"", {}, "line 2: reply lists 2 replies"),
        ("conv_id,turn,user,bot\nc,1,a,b\nc,1,a,d", {}, "line 3: c has turn 1 twice"),
    ],
)
def test_a_guess_is_refused(examples, text, columns, message):
    with pytest.raises(EmpathyError, match=message):
        examples(text, "a.csv", **columns)


def test_rows_without_a_context_or_reply_are_counted(examples, caplog):
    rows = [{"user": LATE, "bot": reply} for reply in (WAIT, None, " ", float("nan"))]
    assert len(examples([*rows, {"bot": WAIT}])) == 1
    assert "4 of 5 rows lack a context or a reply and are left out, first on line 2" in caplog.text


def test_rows_of_one_conversation_share_its_id_and_keep_their_own_context(examples):
    read_back = examples("dialogue_id,user,bot\n7,a,b\n8,c,d\n7.0,e,f\n", "a.csv")
    assert [(e.conv_id, e.turn, e.context) for e in read_back] == [
        ("7", 1, ("a",)),
        ("8", 1, ("c",)),
        ("7", 2, ("e",)),
    ]


def test_rows_that_open_alike_are_one_conversation(examples, sample_rows):
    conv_ids = {example.conv_id for example in examples(sample_rows)}
    assert len(conv_ids) == len(list(catalog.load("sample", "test"))) < len(sample_rows)


def test_shuffling_rows_with_ids_changes_no_example(examples, sample_rows):
    expected = set(examples(sample_rows))
    random.Random(0).shuffle(sample_rows)
    assert set(examples(sample_rows)) == expected


def test_pairs_score_as_the_conversations_they_came_from(evaluated, tmp_path, sample_rows):
    path = tmp_path / "pairs.jsonl"
    frame = pd.DataFrame(sample_rows)
    frame.rename(columns={"target": "nurse"}).to_json(path, orient="records", lines=True)
    agent = {"model": "empathy/lexical", "pool": "sample"}
    run = evaluated(task="empathy_file:reply_column=nurse", file=path, **agent)
    expected = evaluated(**agent).report
    for key in ("exs", "avg_bleu", "rouge_l_f"):
        assert run.report[key] == pytest.approx(expected[key])
    rescored = score(run.logs, references=path, reference_column="nurse")
    assert rescored.figures["avg_bleu"].value == pytest.approx(expected["avg_bleu"])


def test_a_pool_holds_the_replies_of_the_named_column(tmp_path):
    (path := tmp_path / "a.csv").write_text(f"user,reply,nurse\n{LATE},Other,{WAIT}\n")
    columns = {str(path): PairColumns(reply="nurse")}
    assert build_pool(str(path), DataLocation.of(), columns=columns).texts == (WAIT,)


def chat(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]


def test_each_row_of_a_conversation_is_a_sample_with_its_own_turn(tmp_path):
    (path := tmp_path / "a.csv").write_text("conv_id,turn,user,bot\nc,3,a,b\nc,7,d,e\n")
    result = evaluate("empathy_file", lambda messages: "Oh.", file=path)
    assert [record.sample.id for record in result.records] == ["c#3", "c#7"]


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("column", ["reference", "ref", "assistant"])
@pytest.mark.parametrize("ids", [{}, {"conv_id": "c", "turn": [2, 4]}])
def test_messages_beside_a_gold_reply_are_pairs(tmp_path, suffix, column, ids):
    messages = [chat(HISTORY[0]), chat(*HISTORY)]
    frame = pd.DataFrame({**ids, "messages": messages, column: [HISTORY[1], WAIT]})
    path = tmp_path / f"a.{suffix}"
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    assert pairs(listener_examples(read(path))) == [(HISTORY[:1], HISTORY[1]), (HISTORY, WAIT)]


def test_messages_in_a_row_from_one_side_are_one_line_of_a_context(examples):
    row = {"messages": [*chat("Hi."), *chat(LATE)], "nurse": WAIT}
    assert pairs(examples([row], reply="nurse")) == [((f"Hi. {LATE}",), WAIT)]


@pytest.mark.parametrize(
    "beside",
    [{"bot": "Model A"}, {"labels": ["late", "bus"]}, {"reference": "T-12"}, {"gold": True}],
)
def test_a_name_or_label_beside_a_chat_is_no_gold_reply(examples, beside):
    assert pairs(examples([{"messages": chat(*HISTORY), **beside}])) == [(HISTORY[:1], HISTORY[1])]


def test_chats_that_end_with_a_reply_stay_chats_unless_mixed_with_pairs(examples):
    whole = {"messages": chat(LATE, WAIT), "reference": "Oh no."}
    assert pairs(examples([whole])) == [((LATE,), WAIT)]
    with pytest.raises(EmpathyError, match="line 2: .* --context-column messages"):
        examples([{"messages": chat(LATE), "reference": WAIT}, whole])
