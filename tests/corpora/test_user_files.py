import json
import re

import pandas as pd
import pytest
from parlai.utils.misc import msg_to_str

from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.corpora.user_data import user_messages
from parlai_empathy.corpora.user_data.pairs import PairColumns
from parlai_empathy.corpora.user_data.user_files import read, split_file
from parlai_empathy.errors import EmpathyError

PAIRS = [(("I fell | hard",), "Ouch, really?"), (("I fell | hard", "Ouch, really?", "Yes"), "Rest")]


def pairs(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return [(e.context, e.reply) for e in listener_examples(read(tmp_path / name))]


def chat(*turns):
    return (
        json.dumps({"messages": [{"role": role, "content": text} for role, text in turns]}) + "\n"
    )


def test_chat_messages(tmp_path):
    line = chat(
        ("system", "Be kind"),
        ("user", "I fell\n|"),
        ("User", [{"type": "text", "text": "hard"}]),
        ("assistant", "Ouch, really?"),
        ("user", "Yes"),
        ("assistant", "Rest"),
    )
    assert pairs(tmp_path, "a.jsonl", line) == PAIRS


def test_an_opening_greeting_is_context_and_not_a_target(tmp_path):
    line = chat(("assistant", "Hello"), ("user", "I fell"), ("assistant", "Ouch"))
    assert pairs(tmp_path, "a.jsonl", line) == [(("Hello", "I fell"), "Ouch")]


def test_parlai_text_format(tmp_path):
    messages = [
        {"text": "I fell | hard", "labels": ["Ouch, really?"]},
        {"text": "Yes", "labels": ["Rest"], "episode_done": True},
    ]
    assert pairs(tmp_path, "a.txt", "\n".join(map(msg_to_str, messages * 2))) == PAIRS * 2


def test_parlai_conversations_format(tmp_path):
    dialog = [
        [{"text": "I fell | hard"}, {"text": "Ouch, really?"}],
        [{"text": "Yes", "eval_labels": ["Rest"]}, {"text": "a model's reply"}],
    ]
    assert pairs(tmp_path, "a.jsonl", json.dumps({"dialog": dialog})) == PAIRS


def test_a_table_needs_only_three_columns(tmp_path):
    table = 'My study\n\nConv ID,utterance_idx,utterance\n1,1,I fell | hard\n1,2,"Ouch, really?"\n'
    assert pairs(tmp_path, "a.csv", table) == PAIRS[:1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (chat(("user", "a")) + chat(("robot", "b")), "line 2: unknown role 'robot'"),
        ('{"turns": []}', 'line 1: expected "messages"'),
        ('{"id": 1, "messages": [{"role": "user", "content": "a"}]}\n' * 2, "line 2: the id '1'"),
        ('[\n{"messages": [{"role": "user", "content": "a"}]},\n{}]', "line 3: expected"),
    ],
)
def test_bad_files_are_refused_by_line(tmp_path, text, message):
    with pytest.raises(EmpathyError, match=message):
        pairs(tmp_path, "a.jsonl", text)


def test_a_folder_has_a_file_for_each_split(tmp_path):
    (tmp_path / "dev.jsonl").touch()
    assert split_file(tmp_path, "valid") == tmp_path / "dev.jsonl"
    with pytest.raises(EmpathyError, match=r"one file named test\.\*"):
        split_file(tmp_path, "test")


MESSAGES = [{"role": "user", "content": "I passed!"}, {"role": "assistant", "content": "Good."}]


@pytest.mark.parametrize(
    "content",
    [
        {"id": "d1", "messages": MESSAGES},
        {"conversation": MESSAGES, "tools": [{"name": "search"}]},
        {"conversations": [{"messages": MESSAGES}]},
        {"d1": {"messages": MESSAGES}},
        MESSAGES,
    ],
    ids=["object", "tools", "wrapped", "by-id", "bare"],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_one_json_value_may_be_the_whole_file(tmp_path, content, indent):
    text = json.dumps(content, indent=indent)
    assert pairs(tmp_path, "a.json", text) == [(("I passed!",), "Good.")]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_chats_that_pandas_saved(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    getattr(pd.DataFrame([{"id": "d1", "messages": MESSAGES}]), f"to_{suffix}")(path)
    assert [(c.id, c.utterances) for c in read(path)] == [("d1", ("I passed!", "Good."))]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.jsonl",
            chat(("user", "a"), ("gpt", "b")) + chat(("user", "c"), ("gpt", "d"), ("user", "e")),
        ),
        ("a.csv", "conv_id,utterance_idx,utterance\n1,1,a\n1,2,b\n2,1,c\n2,2,d\n2,3,e\n"),
        ("a.txt", "text:a\tlabels:b\tepisode_done:True\ntext:c\tlabels:d\ntext:e\n"),
    ],
)
def test_a_last_message_from_the_user_is_counted_and_said(tmp_path, caplog, name, text):
    assert pairs(tmp_path, name, text) == [(("a",), "b"), (("c",), "d")]
    assert re.search("1 of 2 conversations end with the user's message, first .*2", caplog.text)


def test_whole_chats_draw_no_warning(tmp_path, caplog):
    assert pairs(tmp_path, "a.jsonl", chat(("user", "a"), ("assistant", "b")))
    assert not caplog.text


def test_a_list_without_its_gold_reply_does_not_refuse_the_file(tmp_path):
    (tmp_path / "a.txt").write_text("text:a\tlabels:b\tlabel_candidates:c|d\n")
    [example] = listener_examples(read(tmp_path / "a.txt"))
    assert (example.reply, example.candidates) == ("b", ("c", "d"))


def test_a_warning_spells_out_an_ids_escape_sequences(tmp_path, caplog):
    pairs(tmp_path, "a.jsonl", json.dumps({"id": "\x1b[2J", "messages": MESSAGES[:1]}))
    assert r"first \x1b[2J" in caplog.text


def test_a_blank_message_is_counted_and_said(tmp_path, caplog):
    line = chat(("user", "a"), ("assistant", "b"), ("user", None), ("assistant", "c"))
    assert pairs(tmp_path, "a.jsonl", line) == [(("a",), "b c")]
    assert "without text are left out (1, first in the chat on line 1)" in caplog.text


def timed_rows(conv_id, first, second):
    return f"{conv_id},{first},customer,Hi\n{conv_id},{second},agent,Oh\n"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("2026-11-08T09:59:00", "2026-11-08T10:05:00"),
        ("2026-11-08 10:00:00+02:00", "2026-11-08 09:00:00Z"),
        ("999999999", "1000000000"),
        ("11/8/2026 9:59", "11/8/2026 10:05"),
        ("11/8/2026 11:59 AM", "11/8/2026 1:05 PM"),
        ("31.10.2026 10:00", "01.11.2026 09:00"),
        ("9:59", "10:05"),
    ],
)
def test_rows_whose_times_run_backwards_are_refused(tmp_path, earlier, later):
    header = "conversation_id,Created At,sender,text\n"
    assert pairs(tmp_path, "a.csv", header + timed_rows(1, earlier, later)) == [(("Hi",), "Oh")]
    with pytest.raises(EmpathyError, match="b.csv, line 3: created_at runs backwards in 1 of 1"):
        pairs(tmp_path, "b.csv", header + timed_rows(1, later, earlier))


def test_a_few_late_clocks_only_warn_and_turns_outrank_times(tmp_path, caplog):
    header = "conversation_id,time,sender,text\n"
    rows = timed_rows(1, "23:59", "0:01") + timed_rows(2, "9:00", "9:01")
    assert len(pairs(tmp_path, "a.csv", header + rows)) == 2
    assert len(pairs(tmp_path, "durations.csv", header + timed_rows(1, 9, 2))) == 1
    numbered = "chat_id,turn,time,role,text\n1,2,9:01,agent,Oh\n1,1,9:02,customer,Hi\n"
    assert pairs(tmp_path, "b.csv", numbered) == [(("Hi",), "Oh")] and not caplog.text
    assert len(pairs(tmp_path, "c.csv", header + rows + timed_rows(3, "9:01", "9:00"))) == 3
    assert "line 7: time runs backwards in 1 of 3 conversations" in caplog.text


def test_times_are_checked_in_listed_messages_and_in_logged_exchanges(tmp_path, caplog):
    said = [{"role": "user", "text": "Hi", "ts": 2}, {"role": "bot", "text": "Oh", "ts": 1}]
    assert pairs(tmp_path, "a.jsonl", json.dumps({"messages": said})) == [(("Hi",), "Oh")]
    assert "a.jsonl, line 1: ts runs backwards" in caplog.text
    (tmp_path / "b.csv").write_text("conv_id,ts,user,bot\n1,2,Bye,See you\n1,1,Hi,Hello\n")
    with pytest.raises(EmpathyError, match="line 3: ts runs backwards"):
        read(tmp_path / "b.csv", PairColumns(are_logs=True))


@pytest.mark.parametrize("reader", [read, user_messages.read])
def test_a_table_of_messages_is_told_which_column_to_rename(tmp_path, reader):
    (tmp_path / "a.csv").write_text("ticket_id,timestamp,sender,text\n" + timed_rows(1, 1, 2))
    with pytest.raises(EmpathyError, match="rename ticket_id to conversation_id"):
        reader(tmp_path / "a.csv", PairColumns())
