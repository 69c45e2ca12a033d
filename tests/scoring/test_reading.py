"""Every format gives the same figures, and a file that does not fit is refused."""

import csv
import gzip
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tokens import moel_tokens
from parlai_empathy.scoring import export_contexts, score
from parlai_empathy.scoring.reading.result_files import read_result_file
from parlai_empathy.scoring.reading.rows import reply_rows


def scored(replies, **options):
    return score(replies, task="empathy_sample", **options)


def write(path, lines):
    texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
    path.write_text("".join(f"{text}\n" for text in texts), encoding="utf-8")
    return path


def write_table(path, records, **dialect):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, records[0], **dialect)
        writer.writeheader()
        writer.writerows(records)
    return path


@pytest.fixture(scope="module")
def expected(replies):
    return scored(replies).figures


@pytest.fixture
def records(examples, replies):
    pairs = zip(examples, replies, strict=True)
    return [{"conv_id": e.conv_id, "turn": e.turn, "reply": reply} for e, reply in pairs]


@pytest.fixture
def result_lines(examples):
    def spelt(text):
        return " ".join(moel_tokens(text))

    return [
        line
        for e in examples
        for line in (
            f"emotion:{e.emotion}\tvader-score: 0.1",
            f"Context:{[*map(spelt, e.context)]}",
            "Beam: i am sorry . ",
            f"Greedy:{spelt(e.reply)} ",
            f"Ref:{spelt(e.reply)}",
            "-" * 20,
        )
    ]


def test_plain_lines_however_saved(tmp_path, replies, expected):
    text = "\r\n".join(replies)
    (tmp_path / "a.txt").write_text(text + "\r\n \r\n", encoding="utf-16", newline="")
    (tmp_path / "b.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    (tmp_path / "c.json").write_text(json.dumps(replies, indent=1))
    for name in ("a.txt", "b.gz", "c.json"):
        assert scored(tmp_path / name).figures == expected


def test_rows_with_ids_in_any_order(tmp_path, records, expected):
    for path in (
        write(tmp_path / "a.jsonl", records[::-1]),
        write_table(tmp_path / "b.csv", records[::-1]),
        write_table(tmp_path / "c.csv", records, delimiter=";"),
        write_table(tmp_path / "d.txt", records, delimiter="\t"),
    ):
        assert scored(path).figures == expected


@pytest.mark.parametrize("kept", ["id", "context"])
def test_exported_contexts_hold_no_gold_and_come_back(tmp_path, replies, examples, expected, kept):
    path = tmp_path / "contexts.jsonl"
    assert export_contexts(path, task="empathy_sample") == len(examples)
    exported = [json.loads(line) for line in path.read_text().splitlines()]
    assert all(list(record) == ["id", "conv_id", "turn", "context", "roles"] for record in exported)
    assert [tuple(record["context"]) for record in exported] == [e.context for e in examples]
    answered = [{kept: r[kept], "response": x} for r, x in zip(exported, replies, strict=True)]
    assert scored(write(tmp_path / "a.jsonl", answered[::-1])).figures == expected


def test_exported_lines_say_who_spoke(tmp_path):
    roles = ["assistant", "user", "assistant", "user", "assistant"]
    chat = {"messages": [{"role": role, "content": f"Line {n}."} for n, role in enumerate(roles)]}
    path = tmp_path / "contexts.jsonl"
    export_contexts(path, task="empathy_file", file=write(tmp_path / "chat.jsonl", [chat]))
    exported = map(json.loads, path.read_text().splitlines())
    assert [record["roles"] for record in exported] == [roles[:2], roles[:4]]
    export_contexts(path, references=[{"context": ["Hi.", "I fell."], "reference": "Oh no."}])
    assert "roles" not in json.loads(path.read_text())


@pytest.mark.parametrize("column", ["response", "output"])
def test_replies_may_copy_every_exported_field(tmp_path, replies, expected, column):
    export_contexts(path := tmp_path / "contexts.jsonl", task="empathy_sample")
    frame = pd.read_json(path, lines=True).assign(**{column: replies})
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert scored(tmp_path / "a.jsonl").figures == scored(tmp_path / "a.csv").figures == expected


def test_a_part_is_scored_with_its_coverage(tmp_path, records):
    scores = scored(write(tmp_path / "a.jsonl", records[:40]))
    assert scores.signature["coverage"] == "40/111"
    assert "40 of 111 examples" in str(scores)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines[:-1], "after line 110: reply 111 is missing: 110 replies for the 111"),
        (lambda lines: [*lines, "More."], "line 112: one reply too many"),
        (lambda lines: [*lines[:5], "", *lines[5:-1], ""], "line 112: one reply too many"),
        (
            lambda lines: [f"{n}\t{x}" for n, x in enumerate(lines)],
            "line 1: a table needs a header",
        ),
        (lambda lines: [], "holds no replies"),
    ],
)
def test_a_bare_list_is_never_cut_to_fit(tmp_path, replies, change, message):
    with pytest.raises(EmpathyError, match=message):
        scored(write(tmp_path / "a.txt", change(replies)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"conv_id": "nobody"}, "turn 6 of nobody is not in empathy_sample test"),
        ({"turn": 3}, "turn 3 of .* is not in"),
        ({"turn": 4}, "line 3: repeats line 2"),
        ({"turn": "two"}, "not a whole number"),
        ({"conv_id": None}, "no id"),
        ({"context": ["Something else."]}, "misaligned: its context"),
        ({"reference": "Something else."}, "misaligned: its reference"),
        ({"id": "sample:162_conv:162#2"}, "misaligned"),
        ({"reply": None}, '"reply" is missing'),
        ({"reply": ["a", "b"]}, '"reply" is list'),
    ],
)
def test_the_first_bad_row_is_named(tmp_path, records, change, message):
    records[2] |= change
    with pytest.raises(EmpathyError, match=message) as raised:
        scored(write(tmp_path / "a.jsonl", records))
    assert "line 3" in str(raised.value)


def test_numbered_rows_go_by_their_numbers(tmp_path, replies, expected):
    records = [{"id": n, "reply": reply} for n, reply in enumerate(replies)]
    assert scored(write(tmp_path / "a.jsonl", records)).figures == expected
    records[7], records[8] = records[8], records[7]
    assert scored(write(tmp_path / "a.jsonl", records)).figures == expected
    records[7]["id"] = 7
    with pytest.raises(EmpathyError, match="is not in empathy_sample test"):
        scored(write(tmp_path / "a.jsonl", records))


def test_two_possible_reply_columns_need_a_choice(tmp_path, records, expected):
    path = write_table(tmp_path / "a.csv", [record | {"text": "Hello."} for record in records])
    with pytest.raises(EmpathyError, match="both reply and text could be the reply"):
        scored(path)
    assert scored(path, system="Reply").figures == expected


def test_a_result_file_gives_each_system(tmp_path, result_lines):
    path = write(tmp_path / "out.txt", ["EVAL\tLoss", *result_lines[12:]])
    scores = scored(path, system="Greedy", protocol="moel")
    assert scores.figures["corpus_bleu_4"].value == pytest.approx(100)
    assert scores.signature["examples"] == 109
    with pytest.raises(EmpathyError, match="choose a --system from beam, greedy"):
        scored(path)


def test_a_result_file_needs_no_corpus_under_moel(tmp_path, result_lines):
    scores = score(write(tmp_path / "out.txt", result_lines), system="greedy", protocol="moel")
    assert scores.signature["task"] == "references"
    assert scores.figures["rouge_l_f"].value == pytest.approx(100)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines + lines[:6], "line 667: repeats line 1"),
        (lambda lines: lines[:8] + lines[9:], "line 7: this example has no beam: line"),
        (lambda lines: lines[:-2], "line 661: this example has no ref: line"),
        (lambda lines: [*lines[:4], "Ref:other .", *lines[5:]], "line 1: misaligned"),
        (lambda lines: [lines[0], "Context:['cut", *lines[2:]], "line 2: the context is not"),
    ],
)
def test_a_damaged_result_file_is_refused(tmp_path, result_lines, change, message):
    with pytest.raises(EmpathyError, match=message):
        scored(write(tmp_path / "out.txt", change(result_lines)), system="beam")


texts = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), max_size=20)


@given(st.lists(texts, min_size=1, max_size=5))
def test_any_text_comes_back_from_csv_and_json(tmp_path_factory, replies):
    folder = tmp_path_factory.getbasetemp()
    records = [{"id": n, "reply": reply} for n, reply in enumerate(replies)]
    for path in (write_table(folder / "any.csv", records), write(folder / "any.jsonl", records)):
        assert [row.reply for row in reply_rows(path)] == replies


@given(st.lists(texts, max_size=3), texts.filter(lambda text: "\n" not in text))
def test_any_text_comes_back_from_a_result_file(tmp_path_factory, context, reply):
    lines = [f"Context:{context}", f"Pred:{reply}", "Ref:hi"]
    [row] = read_result_file(write(tmp_path_factory.getbasetemp() / "any.txt", lines))["pred"]
    assert (row.context, row.reply) == (tuple(context), reply.strip())
