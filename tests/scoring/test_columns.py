"""Which column is read, and what a cell may hold."""

import json

import numpy as np
import pandas as pd
import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring import score
from parlai_empathy.scoring.reading.rows import reply_rows
from parlai_empathy.scoring.sources import system_names

GOLD = ["That is a long wait, indeed.", "Oh no, is the cat all right?", "You earned that prize!"]
SAID = ["That is a long day.", "Is the cat all right now?", "You earned it, well done!"]
HEARD = ["The train was late.", "My cat fell off the roof.", "I won the chess prize."]
IDS = ["a", "b", "c"]


@pytest.fixture(scope="module")
def expected():
    return score(SAID, references=GOLD).figures["avg_bleu"].value


def bleu(replies, references=GOLD, **options):
    return score(replies, references=references, **options).figures["avg_bleu"].value


def lines(path, **columns):
    pd.DataFrame(columns).to_json(path, orient="records", lines=True)
    return path


@pytest.mark.parametrize(
    ("other", "texts", "reply"),
    [
        ("output", GOLD, "predict"),
        ("output", GOLD, "my_model"),
        ("text", HEARD, "answer"),
        ("text", HEARD, "gpt4"),
        ("response", GOLD, "generated_response"),
        ("response", GOLD, "v2"),
        ("response", [f"{text.lower()} " for text in GOLD], "llama3"),
    ],
)
def test_two_columns_that_could_be_the_reply_are_both_named(
    tmp_path, expected, other, texts, reply
):
    path = lines(tmp_path / "a.jsonl", input=HEARD, **{other: texts, reply: SAID})
    with pytest.raises(EmpathyError, match=f"{other}.*{reply}|{reply}.*{other}"):
        bleu(path)
    assert bleu(path, reply_column=reply) == expected


def test_the_column_and_the_matching_are_always_said(tmp_path):
    path = lines(tmp_path / "a.jsonl", prompt=HEARD, model=["Our Big One"] * 3, output=SAID)
    printed = str(score(path, references=GOLD))
    assert 'read from "output", and matched to examples by order' in printed


def test_the_user_can_name_every_column(tmp_path, expected):
    replies = lines(tmp_path / "a.jsonl", k=IDS[::-1], ours=SAID[::-1])
    references = lines(tmp_path / "b.jsonl", code=IDS, truth=GOLD)
    with pytest.raises(EmpathyError, match="among code, truth; name it with --reference-column"):
        bleu(replies, references)
    named = {"reference_column": "truth", "reference_id_column": "code", "id_column": "k"}
    assert bleu(replies, references, reply_column="ours", **named) == expected
    with pytest.raises(EmpathyError, match='no column "theirs" among k, ours'):
        bleu(replies, references, reply_column="theirs", **named)


@pytest.mark.parametrize("spelling", ["parquet", "python", "json", "numpy"])
def test_a_list_in_a_cell_is_several_references(tmp_path, spelling):
    lists = [["It's a pity.", text] for text in GOLD]
    if spelling == "parquet":
        pd.DataFrame({"references": lists}).to_parquet(path := tmp_path / "a.parquet")
    else:
        spell = {"python": str, "json": json.dumps, "numpy": lambda texts: str(np.array(texts))}
        cells = [spell[spelling](texts) for texts in lists]
        pd.DataFrame({"references": cells}).to_csv(path := tmp_path / "a.csv", index=False)
    assert bleu(GOLD, path) == pytest.approx(100)


def test_a_reply_is_found_in_what_other_tools_wrap_it_in(expected):
    def chat(text):
        return [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": text}]

    def batch(text):
        return {"type": "succeeded", "message": {"content": [{"type": "text", "text": text}]}}

    assert bleu([{"generated_text": chat(text)} for text in SAID]) == expected
    assert bleu([{"result": batch(text)} for text in SAID]) == expected
    assert bleu([{"resps": [[text]], "filtered_resps": [text]} for text in SAID]) == expected


def test_a_list_of_several_replies_is_refused(tmp_path):
    pd.DataFrame({"reply": [[text, "Oh."] for text in SAID]}).to_csv(tmp_path / "a.csv")
    with pytest.raises(EmpathyError, match='line 2: "reply" is list of 2'):
        bleu(tmp_path / "a.csv")


def test_quote_marks_in_a_reply_stay_and_join_no_rows(tmp_path):
    path = tmp_path / "a.tsv"
    path.write_text('id\treply\na\t"Wow" is all I can say\nb\tx\nc\ty\n')
    assert [row.reply for row in reply_rows(path)] == ['"Wow" is all I can say', "x", "y"]
    path.write_text('id\treply\na\t"So sorry\nb\tWell done\nc\tHow scary"\n')
    with pytest.raises(EmpathyError, match="lines 2 to 4"):
        reply_rows(path)


def test_a_named_system_is_found_in_any_table(tmp_path, expected):
    pd.DataFrame({"prevs": HEARD, "gens": SAID}).to_csv(tmp_path / "a.txt", sep="~")
    assert bleu(tmp_path / "a.txt", system="gens") == expected
    (tmp_path / "b.json").write_text(json.dumps({"ours": SAID, "theirs": HEARD, "ref": GOLD}))
    assert bleu(tmp_path / "b.json", system="ours") == expected
    with pytest.raises(EmpathyError, match='no column "mine" among ours, theirs, ref'):
        bleu(tmp_path / "b.json", system="mine")
    (tmp_path / "c.txt").write_text("\n".join(SAID))
    with pytest.raises(EmpathyError, match="no header names a column gens; the file starts 'That"):
        bleu(tmp_path / "c.txt", system="gens")


def test_python_collections_give_the_figure_of_the_list(expected):
    by_id = dict(zip(IDS, GOLD, strict=True))
    backwards = {"id": IDS[::-1], "reply": SAID[::-1]}
    for replies in (
        dict(zip(IDS[::-1], SAID[::-1], strict=True)),
        backwards,
        pd.DataFrame(backwards),
        pd.DataFrame(backwards).set_index("id"),
        pd.DataFrame(backwards).to_dict("records"),
        pd.Series(SAID[::-1], index=IDS[::-1]),
        pd.Series(SAID),
        np.array(SAID),
    ):
        for references in (by_id, pd.DataFrame({"id": IDS, "reference": GOLD})):
            assert bleu(replies, references) == expected
    with pytest.raises(EmpathyError, match="not set"):
        bleu(set(SAID))


@pytest.mark.parametrize(
    ("extra", "replies"),
    [
        (["Pred Emotions: afraid, sad", "x_intent:['to be safe']", "x_need:['none']"], ["Beam"]),
        (["Emotion_context:['fault']", "Feedback:['thanks', '.']"], ["Pred"]),
        (["Concept:[['rain']]", "Score: 0.25", "Guess: sad"], ["Beam", "Greedy"]),
    ],
)
def test_a_result_files_other_lines_are_no_systems(tmp_path, extra, replies):
    block = ["Emotion: sad", "Context:['my cat fell .']", *extra]
    block += [*(f"{label}:oh no ." for label in replies), "Ref:is it all right ?", "-" * 20]
    (tmp_path / "a.txt").write_text("\n".join(block * 2))
    assert system_names(tmp_path / "a.txt") == [label.lower() for label in replies]
