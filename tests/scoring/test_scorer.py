import json
import re
import subprocess
import sys

import pytest
from nltk.tokenize import TreebankWordTokenizer
from sacrebleu.metrics import BLEU

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.protocols import PROTOCOLS
from parlai_empathy.metrics.replies import REPLY_KEYS
from parlai_empathy.metrics.tokens import moel_tokens
from parlai_empathy.scoring import score
from parlai_empathy.scoring.reading.result_files import read_result_file

TOKENISERS = {
    "regex": re.compile(r"\w+(?:-\w+)*|[^\w\s]").findall,
    "treebank": lambda text: TreebankWordTokenizer().tokenize(text.replace(".", " .")),
}


def values(scores, keys=REPLY_KEYS):
    return {key: scores.figures[key].value for key in keys}


def test_several_references_give_sacrebleus_figure(tmp_path, examples, replies):
    sets = [[e.reply for e in examples], [e.context[-1] for e in examples]]
    expected = BLEU(lowercase=True, smooth_method="none").corpus_score(replies, sets).score
    files = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for path, texts in zip(files, sets, strict=True):
        path.write_text("\n".join(texts))
    own = tmp_path / "own.jsonl"
    own.write_text(
        "\n".join(
            json.dumps({"reply": reply, "references": references})
            for reply, *references in zip(replies, *sets, strict=True)
        )
    )
    for scores in (
        score(replies, references=files),
        score(replies, references=list(zip(*sets, strict=True))),
        score(own, references=own),
        score(own, task="empathy_sample"),
    ):
        assert scores.figures["corpus_bleu_4"].value == pytest.approx(expected)
    assert "references" in scores.signature


def test_references_of_another_length_are_refused(tmp_path):
    with pytest.raises(EmpathyError, match="item 2: one reply too many"):
        score(["a", "b"], references=[["a", "b"]])
    (tmp_path / "a").write_text("x\ny\n")
    (tmp_path / "b").write_text("x\n")
    with pytest.raises(EmpathyError, match="b, line 2: 1 reference, but .* has 2"):
        score(["a", "b"], references=[tmp_path / "a", tmp_path / "b"])


def test_conversations_can_be_the_references(sample_folder, replies):
    own = score(replies, references=sample_folder / "test.csv")
    assert values(own) == values(score(replies, task="empathy_sample"))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("tokeniser", TOKENISERS)
def test_tokenised_replies_score_as_the_raw_ones_do(replies, protocol, tokeniser):
    texts = replies if protocol == "paper" else map(str.lower, replies)  # `paper` keeps case.
    tokenised = [" ".join(TOKENISERS[tokeniser](text)) for text in texts]
    raw, mended = (score(r, task="empathy_sample", protocol=protocol) for r in (replies, tokenised))
    assert mended.signature["reply_form"] == "tokenised"
    assert "tokenised" in " ".join(mended.notes)
    assert values(mended) == pytest.approx(values(raw))


def test_unmended_replies_lose_bleu(replies):
    tokenised = [" ".join(TOKENISERS["regex"](reply)) for reply in replies]
    mended, kept = (score(tokenised, task="empathy_sample", retokenize=x) for x in (True, False))
    assert kept.figures["avg_bleu"].value < mended.figures["avg_bleu"].value - 1


def test_written_out_contractions_cost_nothing_under_moel(replies):
    expanded = [" ".join(moel_tokens(reply)) for reply in replies]
    raw, same = (score(r, task="empathy_sample", protocol="moel") for r in (replies, expanded))
    assert values(same) == values(raw)
    assert "--protocol moel" in " ".join(score(expanded, task="empathy_sample").notes)


def test_diagnostics_count_what_they_say(examples, sample_folder):
    copied = (sample_folder / "train.csv").read_text().splitlines()[2].split(",")[5]
    copied = copied.replace("_comma_", ",").replace("?", ".").upper()
    stock = ["Congratulations!" if e.emotion == "sad" else None for e in examples]
    sad = sum(map(bool, stock))
    others = iter([copied] * 5 + [""] * 2 + [f"Number {n}?" for n in range(111)])
    scores = score([reply or next(others) for reply in stock], task="empathy_sample")
    counts = {key: e.value * 1.11 for key, e in scores.figures.items() if key.endswith("_share")}
    assert counts == pytest.approx(
        {
            "top10_share": sad + 5 + 2 + 7,
            "question_share": 111 - sad - 7,
            "copy_share": 5,
            "tone_clash_share": sad,
        }
    )
    assert "Empty replies count. There are 2" in str(scores)


def test_a_breakdown_scores_each_group_alone(examples, replies):
    scores = score(replies, task="empathy_sample")
    first = [(r, e.reply) for r, e in zip(replies, examples, strict=True) if e.turn == 2]
    alone = score([r for r, _ in first], references=[gold for _, gold in first])
    size, figures = scores.breakdown("turn")["2"]
    assert (size, figures["avg_bleu"].value) == (48, alone.figures["avg_bleu"].value)
    assert len(scores.breakdown("emotion")) == 32
    assert sum(size for size, _ in scores.breakdown("valence").values()) == 111


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_saved_run_scores_the_same_again(tmp_path, replies, protocol):
    scores = score(replies, task="empathy_sample", protocol=protocol)
    scores.save(tmp_path / "run.json")
    assert load_run(tmp_path / "run.json").report["avg_bleu"] == scores.figures["avg_bleu"].value
    for name in ("run.json", "run.replies.jsonl"):
        assert score(tmp_path / name, protocol=protocol).figures == scores.figures


def test_saving_never_overwrites_the_input(tmp_path, replies):
    path = tmp_path / "mine.json"
    path.write_text(json.dumps(replies))
    with pytest.raises(EmpathyError, match="is being scored"):
        score(path, task="empathy_sample").save(path)
    assert json.loads(path.read_text()) == replies


def test_the_library_loads_neither_parlai_nor_torch():
    code = (
        "import sys, parlai_empathy.report; from parlai_empathy.scoring import score;"
        "score(['a'], references=['a']); print({'parlai', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def provenance_rows(folder):
    """The figures that Moses's script gave, from the table that comes with the files."""
    pattern = r"^\| (\w+) `(.+)` \| ([\d.]+) .*\| ([\d.]+) .*\| ([\d.]+) \|$"
    return re.findall(pattern, (folder / "PROVENANCE.md").read_text(), re.MULTILINE)


@pytest.mark.parametrize("name", ["Beam", "MOE+oracle", "EmpDG"])
def test_published_files_give_their_known_figures(real_data, name):
    """One system of each file format; projects/published_systems scores all 13."""
    folder = real_data("system_outputs")
    real_data("empatheticdialogues")
    [(work, _, *expected)] = [row for row in provenance_rows(folder) if row[1] == name]
    path = folder / f"empdg/{name}.txt" if work == "empdg" else next((folder / work).glob("*.txt"))
    system = None if work == "empdg" else name
    scores = score(path, system=system, protocol="moel", data=folder.parent)
    found = values(scores, ("dist_1", "dist_2", "corpus_bleu_4"))
    assert list(found.values()) == pytest.approx([float(x) for x in expected], abs=0.005)
    assert scores.signature["coverage"] == ("2713/5259" if work == "empdg" else "5255/5259")


def test_our_tokens_are_moels_on_nearly_all_its_references(real_data):
    from parlai_empathy.corpora import catalog
    from parlai_empathy.corpora.conversation import listener_examples
    from parlai_empathy.corpora.files.location import DataLocation

    location = DataLocation.of(real_data("empatheticdialogues").parent)
    rows = read_result_file(real_data("system_outputs") / "mime/output.txt")["beam"]
    pairs = zip(rows, listener_examples(catalog.load("ed", "test", location)), strict=False)
    assert sum(row.references[0].split() != moel_tokens(e.reply) for row, e in pairs) <= 14


def test_curly_apostrophes_are_pointed_out():
    curly, straight = (score([f"I{mark}m sorry"], references=["I'm sorry"]) for mark in "\u2019'")
    assert curly.figures["corpus_bleu_1"].value < straight.figures["corpus_bleu_1"].value
    assert "Curly apostrophes" in str(curly) and "Curly" not in str(straight)
