"""Emotion accuracy and perplexity from a system's own columns, and the columns that are ignored."""

import math

import pytest

from parlai_empathy import compare, evaluate, score
from parlai_empathy.core.model import Model
from parlai_empathy.core.samples import Answer
from parlai_empathy.errors import EmpathyError

EMOTION, PPL = "emotion_accuracy_supplied", "ppl_supplied"
GOLD = [{"reference": f"Oh {n}.", "emotion": e} for n, e in enumerate(["sad", "proud"] * 2)]
LOSSES, TOKENS = [1.0, 2.0, 3.0, 4.0], [1, 1, 1, 7]
OVER_TOKENS = math.exp(34 / 10)


def scored(options=None, gold=GOLD, **columns):
    columns = {"reply": ["Oh."] * 4, **columns}
    return score(columns, references=gold, **(options or {}))


def said(scores):
    return " ".join(scores.notes)


def test_emotions_are_read_however_typed_and_unknown_ones_are_wrong():
    scores = scored(pred_emotion=[" Sad.", "sad", "glum", None])
    assert scores.report[EMOTION] == 0.25 and "emotion_accuracy" not in scores.report
    assert "2 name no emotion of the data, and count as wrong; the first is 'glum'" in said(scores)
    assert scores.figures[EMOTION].low < 0.25 < scores.figures[EMOTION].high


def test_examples_without_a_gold_emotion_are_left_out():
    gold = [*GOLD[:3], {"reference": "Oh."}]
    assert scored(gold=gold, pred_emotion=["sad"] * 4).report[EMOTION] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"ppl": list(map(math.exp, LOSSES)), "n_tokens": TOKENS}, {}, OVER_TOKENS),
        ({"loss": LOSSES, "ref_tokens": TOKENS}, {}, OVER_TOKENS),
        (
            {"nll": [1, 2, 3, 28], "n": TOKENS},
            {"nll_column": "nll", "tokens_column": "n"},
            OVER_TOKENS,
        ),
        ({"loss": LOSSES}, {}, math.exp(2.5)),
        ({"loss": ["\uff11\uff0e\uff10", 2, 3, 4]}, {}, math.exp(2.5)),
        ({"Loss": ["1,000", "2,5", "2,5", "4"]}, {}, math.exp(2.5)),
    ],
)
def test_perplexity_is_pooled_from_each_form(columns, options, expected):
    scores = scored(options, **columns)
    figure = scores.figures[PPL]
    assert figure.value == pytest.approx(expected) and figure.low < expected < figure.high
    assert "ppl" not in scores.report and "Ignored beside the replies" not in said(scores)


def test_means_taken_for_totals_are_warned_of_with_the_other_reading():
    with pytest.raises(EmpathyError, match=r"as loss_column; if it holds totals.*tokens_column"):
        scored({"nll_column": "nll"}, nll=LOSSES)
    notes = said(scored({"nll_column": "nll"}, nll=LOSSES, tokens=TOKENS))
    assert f"Warning: a perplexity of {math.e:.2f} is implausible" in notes
    assert f"(loss_column), it gives {OVER_TOKENS:.2f}." in notes
    notes = said(scored(loss=[8.0] * 4, tokens=[2] * 4))
    assert "2,980.96 is implausible" in notes and "(nll_column), it gives 54.60." in notes
    assert "implausible" not in said(scored(loss=LOSSES, tokens=TOKENS))


def test_a_corpus_figure_copied_to_each_row_has_no_interval():
    figure = scored(ppl=[37.5] * 4).figures[PPL]
    assert (figure.value, figure.low) == (pytest.approx(37.5), None)


@pytest.mark.parametrize(
    ("column", "cells", "option", "cause"),
    [
        ("ppl", [9, 9, None, 9], "ppl_column", "item 3: \"ppl\" is '', and not a number"),
        ("ppl", [9, 0.5, 9, 9], "ppl_column", "item 2"),
        ("ppl", [9, 9, 9, math.inf], "ppl_column", "item 4"),
        ("ppl", ["1,234", 9, 9, 9], "ppl_column", "'1,234'"),
        ("loss", [-1, -2, -3, -4], "loss_column", "a number of 0 or more"),
        ("loss", [40, 50, 60, 900], "loss_column", "above a million"),
        ("total_nll", LOSSES, "nll_column", "name it with tokens_column"),
        ("pred_emotion", [3, 1, 3, 1], "predicted_emotion_column", "no row names an emotion"),
    ],
)
def test_a_bad_column_is_refused_if_named_and_else_left_out(column, cells, option, cause):
    scores = scored(**{column: cells})
    assert {EMOTION, PPL}.isdisjoint(scores.report) and cause in said(scores)
    with pytest.raises(EmpathyError, match=cause):
        scored({option: column}, **{column: cells})


def test_ignored_columns_are_named_and_ambiguous_ones_are_not_guessed():
    gold = [row | {"example_id": f"e{n}", "topic": "x"} for n, row in enumerate(GOLD)]
    ids = ["e0", "e1", "e2", "e3"]
    scores = scored(gold=gold, example_id=ids, nll=LOSSES, emotion=["sad"] * 4, seconds=TOKENS)
    assert {EMOTION, PPL}.isdisjoint(scores.report)
    assert 'Ignored beside the replies: "nll", "emotion", "seconds". predicted_' in said(scores)
    assert 'Ignored beside the references: "topic".' in scores.notes


def test_in_a_table_of_several_systems_a_column_must_be_named():
    columns = {"ours": ["Oh dear me."] * 4, "ppl": TOKENS}
    assert PPL not in scored({"system": "reply"}, **columns).report
    assert PPL in scored({"system": "reply", "ppl_column": "ppl"}, **columns).report


def test_a_saved_run_keeps_them_and_takes_no_column(tmp_path):
    scores = scored(loss=LOSSES, tokens=TOKENS, pred_emotion=["sad"] * 4)
    scores.save(tmp_path / "run.json")
    again = score(tmp_path / "run.json", protocol="moel")
    assert [again.figures[key] for key in (EMOTION, PPL)] == [
        scores.figures[EMOTION],
        scores.figures[PPL],
    ]
    with pytest.raises(EmpathyError, match="ppl_column is for a table of replies"):
        score(tmp_path / "run.json", ppl_column="ppl")


@pytest.mark.parametrize(
    ("names", "columns"),
    [((None, None), {}), (("gpt2", "t5"), {}), (("t5", "t5"), {"tokens": TOKENS})],
)
def test_perplexities_of_other_tokenisers_or_means_bar_only_themselves(names, columns):
    runs = {
        "a": scored({"ppl_tokenizer": names[0]}, loss=LOSSES),
        "b": scored({"ppl_tokenizer": names[1]}, loss=LOSSES[::-1], **columns),
    }
    assert "avg_bleu" in {difference.metric for difference in compare(runs).differences}
    with pytest.raises(EmpathyError, match="not comparable: supplied_ppl") as refusal:
        compare(runs, metrics=[PPL])
    assert ("tokens_column" if columns else "ppl_tokenizer") in str(refusal.value)


def test_supplied_figures_are_tested_against_each_other():
    runs = {
        name: scored({"ppl_tokenizer": "gpt2"}, loss=losses, pred_emotion=emotions * 2)
        for name, losses, emotions in (
            ("a", LOSSES, ["sad", "proud"]),
            ("b", [1, 1, 2, 2], ["sad"] * 2),
        )
    }
    emotion, ppl = compare(runs, metrics=[EMOTION, PPL]).differences
    assert emotion.values == (1, 0.5)
    assert ppl.values == pytest.approx((math.exp(2.5), math.exp(1.5)))


def test_they_are_never_tested_against_computed_ones(examples):
    class Sad(Model):
        def answer(self, prompts):
            return [Answer("Oh.", fields={"emotion": "sad"}) for _ in prompts]

    rows = [{"reply": "Oh no.", "predicted_emotion": example.emotion} for example in examples]
    runs = {"ours": evaluate("empathy_sample", Sad()), "theirs": score(rows, task="empathy_sample")}
    figures = compare(runs).figures
    assert "emotion_accuracy" in figures["ours"] and figures["theirs"][EMOTION].value == 1
    for key in ("emotion_accuracy", EMOTION):
        with pytest.raises(EmpathyError, match="not in the logs of all these runs"):
            compare(runs, metrics=[key])


def test_of_cems_three_emotions_the_first_counts(tmp_path):
    block = "Emotion: sad\nPred Emotions: {}\nxWant:['a']\nContext:['{}']\nGreedy:oh\nRef:oh {}\n"
    ranked = ["sad, proud, lonely", "proud, sad, lonely"]
    (tmp_path / "cem.txt").write_text("".join(block.format(e, n, n) for n, e in enumerate(ranked)))
    scores = score(tmp_path / "cem.txt", references=tmp_path / "cem.txt")
    assert scores.report[EMOTION] == 0.5 and '"xwant"' in said(scores)


def test_mimes_file_gives_its_published_accuracy(real_data, monkeypatch):
    # The share of copies would read all of the training split.
    monkeypatch.setattr("parlai_empathy.scoring.diagnostics.training_keys", lambda *_: None)
    path, data = real_data("system_outputs") / "mime/output.txt", real_data("empatheticdialogues")
    scores = score(path, system="greedy", protocol="moel", data=data.parent, resamples=100)
    published = path.read_text().splitlines()[2].split("\t")[3]
    assert f"{scores.report[EMOTION]:.4f}" == published == "0.3488"
    assert "2 differ from the data's; the data's give 0.3486" in said(scores)
