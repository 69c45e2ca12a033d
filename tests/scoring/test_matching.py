"""Each reply meets its own reference, or the file is refused."""

import json
import random

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring import score

GOLD = ["That is a long wait, indeed.", "Oh no, is the cat all right?", "You earned that prize!"]
REFERENCES = [{"id": f"q{n}", "reference": text} for n, text in enumerate(GOLD, start=1)]
SHUFFLED = (2, 0, 1)
WORDS = ("oh", "no", "well", "done", "that", "is", "sad", "good", "!", "?")


def write(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def rouge(replies, references=REFERENCES, **options):
    return score(replies, references=references, **options).figures["rouge_l_f"].value


@pytest.mark.parametrize("column", ["id", "custom_id", "example_id", "uid", "ticket"])
def test_ids_are_found_under_any_name(tmp_path, column):
    rows = [{column: f"q{n + 1}", "response": GOLD[n]} for n in SHUFFLED]
    assert rouge(write(tmp_path / "a.jsonl", rows)) == 100


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize("column", ["doc_id", "example_id", "idx", "index", "No.", "#"])
def test_row_numbers_put_rows_back_in_order(tmp_path, column, start):
    rows = [{column: n + start, "prediction": GOLD[n]} for n in SHUFFLED]
    assert rouge(write(tmp_path / "a.jsonl", rows)) == 100


def test_so_does_the_index_of_a_sorted_data_frame(tmp_path):
    frame = pd.DataFrame({"reply": GOLD}).iloc[list(SHUFFLED)]
    frame.to_csv(tmp_path / "a.csv")
    frame.to_parquet(tmp_path / "a.parquet")
    assert rouge(tmp_path / "a.csv") == rouge(tmp_path / "a.parquet") == 100
    with pytest.raises(EmpathyError, match="--id-column index.*--by-order"):
        rouge(frame)
    assert rouge(frame, id_column="index") == 100
    assert rouge(frame, by_order=True) < 20
    with pytest.raises(EmpathyError, match="--id-column index"):
        rouge(frame.reply)
    assert rouge(frame.reply, id_column="index") == rouge(frame.reply, frame.reply) == 100


@pytest.mark.parametrize("shape", ["series", "named", "column", "table"])
@pytest.mark.parametrize("labels", [(0, 1, 2), (1, 2, 3), (4, 17, 30), ("a", "b", "c")])
@pytest.mark.parametrize(("ours", "theirs"), [((0, 1, 2), SHUFFLED), (SHUFFLED, (0, 1, 2))])
def test_a_shared_index_is_matched_by_or_refused(shape, labels, ours, theirs):
    def side(order, column):
        series = pd.Series(GOLD, index=list(labels)).iloc[list(order)]
        return {
            "series": series,
            "named": series.rename_axis("ticket"),
            "column": series.to_frame(column),
            "table": series.to_frame(column).assign(split="test"),
        }[shape]

    replies, references = side(ours, "reply"), side(theirs, "reference")
    try:
        assert rouge(replies, references) == 100
    except EmpathyError as error:
        assert "--id-column index" in str(error)
    assert rouge(replies, references, id_column="index") == 100
    assert rouge(replies, references, by_order=True) < 20


def test_an_index_that_may_be_fresh_is_not_taken_for_the_shuffled_references(tmp_path):
    replies = pd.Series(GOLD)
    shuffled = replies.iloc[list(SHUFFLED)]
    shuffled.to_frame("reference").to_csv(tmp_path / "a.csv")
    for references in (shuffled, tmp_path / "a.csv"):
        with pytest.raises(EmpathyError, match="another order; give --id-column index.*--by-order"):
            rouge(replies, references)
        assert rouge(replies, references, id_column="index") == 100


def test_an_index_that_says_nothing_is_passed_over():
    drawn = pd.Series(GOLD, index=[30, 4, 17])
    assert rouge(pd.Series(GOLD), drawn) == rouge(drawn, drawn) == rouge(GOLD, drawn) == 100
    references = pd.DataFrame(REFERENCES)
    replies = references.rename(columns={"reference": "reply"})
    assert rouge(replies, references.iloc[list(SHUFFLED)]) == 100


@pytest.mark.parametrize(
    ("column", "holds", "way_out"),
    [
        ("patient", "context", {"context_column": "patient"}),
        ("lfd", "number", {"id_column": "lfd"}),
        ("human", "reference", None),
    ],
)
def test_any_column_can_show_that_rows_were_shuffled(column, holds, way_out):
    examples = [
        {"number": n, "context": f"I lost {n} keys.", "reference": f"Oh, all {n} of them?"}
        for n in range(8)
    ]
    references = [{"context": e["context"], "reference": e["reference"]} for e in examples]
    rows = [{column: example[holds], "pred": example["reference"]} for example in examples]
    assert rouge(rows, references, reply_column="pred") == 100
    with pytest.raises(EmpathyError, match=f'"{column}" shows that the rows are not in'):
        rouge(rows[::-1], references, reply_column="pred")
    if way_out:
        assert rouge(rows[::-1], references, reply_column="pred", **way_out) == 100


def test_a_batch_of_api_answers_is_read_as_it_came(tmp_path):
    def answer(n):
        body = {"choices": [{"index": 0, "message": {"role": "assistant", "content": GOLD[n]}}]}
        response = {"status_code": 200, "body": body}
        return {"id": f"batch_req_{n}", "custom_id": f"q{n + 1}", "response": response}

    rows = [answer(n) for n in SHUFFLED]
    assert rouge(write(tmp_path / "a.jsonl", rows)) == 100
    numbered = [row | {"custom_id": f"request-{row['custom_id'][1]}"} for row in rows]
    with pytest.raises(EmpathyError, match="give --id-column custom_id"):
        rouge(numbered, GOLD)
    assert rouge(numbered, GOLD, id_column="custom_id") == 100
    rows[1]["response"] = {"status_code": 429, "body": {}}
    with pytest.raises(EmpathyError, match="line 2: .* a failed request"):
        rouge(write(tmp_path / "a.jsonl", rows))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"custom_id": ["q3", "q1", "q9"]}, "item 3: the id 'q9' is not in"),
        ({"custom_id": ["x-3", "x-1", "x-2"]}, "--by-order"),
        ({"id": ["q3", "q1", "q2"], "custom_id": ["q1", "q2", "q3"]}, "different examples"),
        ({"doc_id": [2, 0, 1], "idx": [1, 2, 0]}, "differ; name one with --id-column"),
    ],
)
def test_ids_that_leave_a_doubt_are_never_passed_over(columns, message):
    with pytest.raises(EmpathyError, match=message):
        rouge(pd.DataFrame({**columns, "reply": GOLD}))


@settings(max_examples=25)
@given(st.integers(), st.sampled_from(["id", "custom_id", "example_id"]), st.booleans())
def test_shuffling_rows_with_ids_changes_no_figure(seed, column, are_numbers):
    chance = random.Random(seed)
    ids = chance.sample(range(1000), 12)
    ids = ids if are_numbers else [f"q{number}" for number in ids]

    def texts(id_column, text_column):
        return [{id_column: i, text_column: " ".join(chance.choices(WORDS, k=7))} for i in ids]

    replies, references = texts(column, "reply"), texts("id", "reference")
    expected = score(replies, references=references, resamples=100).figures
    chance.shuffle(replies)
    chance.shuffle(references)
    assert score(replies, references=references, resamples=100).figures == expected


def test_replies_to_one_context_are_told_apart_or_counted():
    heard = ["My cat fell.", "Hello!", "I won.", "Hello!", "I moved.", "It rained.", "I am ill."]
    gold = [f"Reply number {n} here." for n in range(len(heard))]
    references = [
        {"id": f"q{n}", "context": context, "reference": gold[n]} for n, context in enumerate(heard)
    ]
    rows = [{"context": context, "reply": gold[n]} for n, context in enumerate(heard)]
    with_references = [{**row, "reference": row["reply"]} for row in rows[::-1]]
    for replies, coverage in ((rows, "7/7"), (with_references, "7/7"), (rows[::-1], "5/7")):
        scores = score(replies, references=references)
        assert scores.figures["rouge_l_f"].value == 100
        assert scores.signature["coverage"] == coverage
    assert "several examples have their context: 2, first at item 4" in str(scores)


@pytest.fixture(scope="module")
def ed(real_data):
    return DataLocation.of(real_data("empatheticdialogues").parent)


def test_no_shuffled_reply_lands_on_another_example_of_ed(ed):
    examples = list(listener_examples(catalog.load("ed", "test", ed)))
    random.Random(0).shuffle(examples)
    rows = [{"context": example.context, "reply": example.reply} for example in examples]
    scores = score(rows, data=ed, resamples=100)
    assert scores.figures["rouge_l_f"].value == 100
    assert scores.signature["coverage"] == "5244/5259"


def test_a_list_as_long_as_moels_is_told_what_it_is(ed):
    replies = ["i am sorry ."] * 5255
    with pytest.raises(EmpathyError, match="less its last four turns.*--first 5255"):
        score(replies, data=ed)
    assert score(replies, data=ed, first=5255, resamples=100).signature["coverage"] == "5255/5259"
