"""Answers in other scripts, in other people's tables, and in a run that is scored again."""

import functools
import json
import random
import unicodedata

import pandas as pd
import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.scoring import score
from parlai_empathy.scripts.score import EmpathyScore

score_robot = functools.partial(score, task="empathy_robot")

#: The first letter of each script, and what it writes between words.
SCRIPTS = {
    "accented Latin": (0xE0, " "),
    "Arabic": (0x627, " "),
    "Cyrillic": (0x430, " "),
    "Devanagari": (0x915, " "),
    "Han": (0x4E00, ""),
    "Hangul": (0xAC00, " "),
    "Hiragana": (0x3042, ""),
    "Thai": (0xE01, ""),
}
TOP = {"corpus_bleu_1": 100, "corpus_bleu_4": 100, "rouge_l_f": 100, "cider": 1000}


def values(answers, stage="understanding", **options):
    figures = score_robot(answers, stage=stage, resamples=100, **options).figures
    return {key: figure.value for key, figure in figures.items()}


def scenarios(home):
    return [item["scenario"] for item in json.loads((home / "testset_100.json").read_text())]


def set_scenarios(home, texts):
    items = json.loads((home / "testset_100.json").read_text())
    items = [item | {"scenario": text} for item, text in zip(items, texts, strict=True)]
    (home / "testset_100.json").write_text(json.dumps(items))


def sentences(script, offset=0):
    """Six of them, in the ten letters from `offset` on."""
    first, gap = SCRIPTS[script]
    draw, letters = random.Random(script), [chr(first + offset + n) for n in range(10)]
    return [gap.join("".join(draw.sample(letters, 2)) for _ in range(6)) for _ in range(6)]


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_same_text_scores_in_full_and_other_words_nothing(home, script):
    set_scenarios(home, sentences(script))
    same = values([unicodedata.normalize("NFD", text) for text in sentences(script)])
    assert {key: same[key] for key in TOP} == pytest.approx(TOP)
    other = values(sentences(script, offset=10))
    assert [other[key] for key in TOP] == [0] * 4


def test_spice_says_that_it_is_for_english(home):
    set_scenarios(home, sentences("Cyrillic"))
    with pytest.raises(EmpathyError, match="English only"):
        values(sentences("Cyrillic"), spice=home / "robot_actions.txt")


@pytest.mark.parametrize(
    ("column", "name"),
    [("data_idx", "{n}"), ("example_id", "{n}"), ("doc_id", "{m}"), ("custom_id", "request-{m}")],
)
def test_shuffled_rows_are_matched_by_their_ids(home, tmp_path, column, name):
    rows = [
        {column: name.format(n=n, m=n + 1), "action_id": n % 3, "response": text}
        for n, text in enumerate(scenarios(home))
    ]
    random.Random(0).shuffle(rows)
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    scores = score_robot(tmp_path / "a.jsonl", stage="understanding", resamples=100)
    assert scores.figures["rouge_l_f"].value == 100
    assert f'Read the column "response", and matched rows by "{column}"' in str(scores)


def test_a_dict_a_data_frame_and_its_file_give_the_figures_of_the_list(home, tmp_path):
    texts = [text.replace("home", "back") for text in scenarios(home)]
    frame = pd.DataFrame({"note": 1, "response": texts}).sample(frac=1, random_state=0)
    frame.to_csv(tmp_path / "a.csv")
    for answers in (dict(reversed(list(enumerate(texts)))), frame, tmp_path / "a.csv"):
        assert values(answers) == values(texts)


def test_what_is_ambiguous_is_refused_until_a_column_is_named(home, tmp_path):
    path = tmp_path / "a.jsonl"
    rows = [
        {"doc_id": 5 - n, "item_id": n, "output": text, "predict": "It is late."}
        for n, text in enumerate(scenarios(home))
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(EmpathyError, match="both output and predict could be"):
        values(path)
    with pytest.raises(EmpathyError, match="name different items"):
        values(path, reply_column="output")
    assert values(path, reply_column="output", id_column="item_id")["rouge_l_f"] == 100


def test_an_end_token_is_noted_and_can_be_stripped(home):
    answers = ["<open_window></s>"] * 6
    assert "marker such as </s>" in str(score_robot(answers, stage="actions"))
    assert values(answers, "actions", strip_markers=True) == values(
        ["<open_window>"] * 6, "actions"
    )


def test_scoring_a_run_again_keeps_what_its_answers_cannot_give(evaluate, served, llm_server):
    troubles = {
        "day 0": {"choice": {"finish_reason": "content_filter"}},
        "day 1": {"status": 400, "body": '{"error": {"message": "cannot tokenise"}}'},
    }
    llm_server.script = lambda p: next((troubles[t] for t in troubles if t in p), "<open_window>")
    run = evaluate(llm_skip_failures=True, **served)
    saved = json.loads(run.path.read_text())
    saved["report"]["ppl"] = 12.5
    run.path.write_text(json.dumps(saved))
    scores = score_robot(run.path)
    kept = {key: scores.figures[key].value for key in ("ppl", "llm_refused", "overlap")}
    assert kept == pytest.approx({"ppl": 12.5, "llm_refused": 0.2, "overlap": 20})
    assert (scores.signature["skipped"], scores.signature["coverage"]) == (["1#1"], "5/6")


def test_the_command_takes_a_named_column_and_strips_markers(home, tmp_path):
    marked = [f"{text}</s>" for text in scenarios(home)]
    pd.DataFrame({"output": "No idea at all.", "ours": marked}).to_csv(
        tmp_path / "a.csv", index=False
    )
    flags = ["-t", "empathy_robot", "--stage", "understanding", "--reply-column", "ours"]
    run = tmp_path / "run.json"
    EmpathyScore.main(str(tmp_path / "a.csv"), *flags, "--strip-markers", "-rf", str(run))
    assert json.loads(run.read_text())["report"]["corpus_bleu_4"] == pytest.approx(100)
