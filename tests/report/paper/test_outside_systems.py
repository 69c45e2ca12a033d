"""From outside systems' files, with seeds and supplied figures, to a paper's table and a report."""

import csv
import json
import math
from pathlib import Path

import pytest

from parlai_empathy import score
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.judge import inputs

SIZE = 24
GOLD = [{"reference": f"It wasn't day {n}, I'm sure.", "emotion": "sad"} for n in range(SIZE)]


def scored(rare, right=SIZE, loss=None, **options):
    """`rare` replies have a contraction that their script does not write out."""
    columns = {"reply": ["i am sure it wasn't ."] * rare + ["i am sure ."] * (SIZE - rare)}
    if right is not None:
        columns["pred_emotion"] = ["sad"] * right + ["glum"] * (SIZE - right)
    if loss:
        columns["loss"] = [loss + n % 2 for n in range(SIZE)]
    return score(columns, references=GOLD, protocol="moel", resamples=100, **options)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    runs = {
        "seed-1": scored(1, loss=3),
        "seed-2": scored(6, loss=2),
        "mended": scored(6, loss=2.5, reply_form="tokenised"),
        "base": scored(0, right=2),
        "bare": scored(2, right=None),
    }
    for name, run in runs.items():
        run.save(folder / f"{name}.json")
    (folder / "odd.csv").write_text("chat,system,empathy\n1,x,3\n")
    (folder / "scores.csv").write_text("item,system,empathy\n1,x,3\n2,x,4\n")
    return folder


def test_seeds_of_one_script_are_read_alike_and_share_a_tokeniser(empathy):
    empathy("table 'Ours=seed-*.json' --columns mean_length ppl_supplied --out t.csv")
    with open("t.csv", encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert float(row["Length"]) == pytest.approx(4 + 2 * (1 + 6) / 2 / SIZE)
    assert float(row["Perplexity (supplied)"]) == pytest.approx((math.exp(3.5) + math.exp(2.5)) / 2)
    refusal = empathy("table A=seed-1.json B=seed-2.json --columns ppl_supplied", 1)
    assert "the same --ppl-tokenizer NAME" in refusal


def test_a_declared_form_is_used_and_kept(empathy):
    assert "form was detected as expanded" in " ".join(scored(6).notes)
    again = score("mended.json", protocol="moel")
    assert again.report["mean_length"] == pytest.approx(4 + 3 * 6 / SIZE)
    assert "form was declared as tokenised" in " ".join(again.notes)
    refusal = empathy("table Ours=seed-1.json Ours=mended.json", 1)
    assert "seed-1.json as expanded, mended.json as tokenised" in refusal
    assert "--reply-form" in refusal
    empathy("score mended.json --protocol moel --reply-form expanded -rf seed-3.json")
    assert "| Ours |" in empathy("table Ours=seed-1.json Ours=seed-3.json")
    with pytest.raises(EmpathyError, match="choose from raw"):
        scored(0, reply_form="split")


def test_replies_are_mended_with_references_of_the_same_script():
    texts = ["i am sure it wasn't ."] * 6 + ["i am sure it is fine ."] * 18
    scores = score(texts, references=texts, protocol="moel", resamples=100)
    assert scores.report["corpus_bleu_4"] == pytest.approx(100)


def test_own_headings_are_explained_and_an_untested_column_is_named(empathy):
    shown = empathy(
        "table Base=base.json 'A_1 & co=seed-1.json' --baseline Base --methods m.md "
        "--columns ppl_supplied=PPL emotion_accuracy_supplied=Acc dist_1"
    )
    assert "| A_1 & co |" in shown and "Not tested: PPL, which Base lacks." in shown
    assert "PPL: Supplied perplexity" in shown and "Acc: Supplied emotion" in shown
    prose, signature = Path("m.md").read_text().split("the signature of its settings")
    assert "We did not test PPL, which Base lacks." in prose and "tok:" not in prose
    assert "PPL is the perplexity" in prose and "the mean, over replies," in prose
    assert "Emotion accuracy is" in prose and "behind PPL and Acc" in prose
    assert "tok:moel" in signature and "unknown-" not in prose + signature


def test_each_published_row_has_its_own_source_and_scale(empathy):
    run = json.loads(Path("seed-1.json").read_text())
    run["signature"] |= {"task": "empathetic_dialogues", "split": "test"}
    run["signature"].pop("references", None)
    del run["logs"]
    Path("ed.json").write_text(json.dumps(run))
    shown = empathy(
        "table ed.json --columns ppl_supplied emotion_accuracy_supplied --published 'MIME, beam' "
        "--quote A ppl_supplied=37.29 'source=Yang et al. 2024' "
        "--quote B emotion_accuracy_supplied=0.3488"
    )
    assert "| MIME, beam | 37.54 | 34.88 |" in shown
    assert "figures of MIME, beam: Majumder" in shown and "of A: Yang et al. 2024." in shown
    assert "of B: quoted by the authors" in shown
    assert shown.count("another scale") == 1 and "did you mean 34.88?" in shown


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--columns dist1 avg_bleu zzz", "dist1 (did you mean dist_1?), zzz; choose from"),
        ("--best zzz=high", "no such column"),
        ("--quote A zzz=1", "no such column"),
        ("--baseline zzz", "is no row"),
    ],
)
def test_a_mistyped_name_is_refused_before_any_logs_are_read(empathy, flags, message):
    Path("base.replies.jsonl").write_text("damaged")
    assert message in empathy(f"table base.json bare.json {flags}", 1)


def test_ratings_have_their_own_label_and_flags(empathy):
    empathy("table --ratings scores.csv --out t.tex")
    assert r"\label{tab:ratings}" in Path("t.tex").read_text()
    assert "or give --rating-columns item=COLUMN" in empathy("table --ratings odd.csv", 1)
    assert "or give --columns item=COLUMN" in empathy("study analyze odd.csv", 1)
    with pytest.raises(EmpathyError, match=r"head its column item$"):
        inputs.load_ratings(["odd.csv"], None)


def test_a_report_names_its_runs_counts_supplied_accuracy_and_says_what_it_left_out(empathy):
    empathy("report Base=base.json Ours=seed-2.json bare.json seed-1.json --baseline Base")
    page = Path("report.html").read_text("utf-8")
    [better] = (line for line in page.splitlines() if "<li>Ours is better than Base" in line)
    assert "Emotion accuracy (%, supplied)" in better
    assert (
        "Not tested, and not counted: Emotion accuracy (%, supplied) for bare; "
        "Perplexity (supplied), which Base lacks."
    ) in page
    assert "Undecided for Ours against Base" in page and "Undecided:" not in page
    assert "<details><summary>All 20 tests</summary>" in page
    for runs in ("'Ours=seed-*.json'", "Ours=seed-1.json Ours=seed-2.json"):
        assert "`empathy table` averages seeds" in empathy(f"report {runs}", 1)


def test_compare_names_the_measures_that_it_did_not_test(empathy):
    last = empathy("compare base.json seed-2.json bare.json").splitlines()[-1]
    assert last == (
        "Not tested, and not counted: Emotion accuracy (%, supplied) for bare; "
        "Perplexity (supplied), which base lacks."
    )
