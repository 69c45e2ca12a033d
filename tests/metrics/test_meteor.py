"""METEOR against nltk's own. All but the refusals need WordNet, where nltk finds it."""

import nltk
import pytest
from nltk.corpus import wordnet
from nltk.translate.meteor_score import meteor_score
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from parlai_empathy import compare, evaluate, score
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics import meteor

REPLIES = ["I'm so glad, that is a big car!", "He was running home.", "", "Oh no"]
REFERENCES = [
    ["I'm happy, that is a large auto."],
    ["Poor you.", "He runs home."],
    ["Why?"],
    ["Oh no"],
]


def nltks(reply, references):
    reply, *references = (Tokenizer13a()(text.lower()).split() for text in (reply, *references))
    return 100 * meteor_score(references, reply)


@pytest.fixture
def with_wordnet():
    try:
        wordnet.ensure_loaded()
    except LookupError:
        pytest.skip("needs nltk's wordnet")


@pytest.fixture
def lose_wordnet(monkeypatch):
    def lose():
        missing = nltk.corpus.LazyCorpusLoader("no_wordnet", nltk.corpus.WordNetCorpusReader)
        monkeypatch.setattr(nltk.corpus, "wordnet", missing)
        meteor._wordnet.cache_clear()
        meteor._scorer.cache_clear()

    return lose


def test_each_score_is_nltks_and_synonyms_count(with_wordnet):
    scores = score(REPLIES, references=REFERENCES, add_metrics="meteor")
    expected = list(map(nltks, REPLIES, REFERENCES))
    assert [record.scores["meteor"] for record in scores.records] == pytest.approx(expected)
    assert scores.figures["meteor"].value == pytest.approx(sum(expected) / 4)
    # One match in one chunk loses half.
    assert score(["car"], references=["auto"], add_metrics="meteor").report["meteor"] == 50


def test_an_evaluation_is_tested_on_it_where_there_is_no_wordnet(
    with_wordnet, lose_wordnet, tmp_path
):
    models = {"echo": lambda said: said[-1]["content"], "sorry": lambda said: "So sorry."}
    results = {
        name: evaluate("empathy_sample", m, add_metrics="meteor") for name, m in models.items()
    }
    records = results["echo"].records
    expected = sum(nltks(r.reply, r.references) for r in records) / len(records)
    for name, result in results.items():
        result.save(tmp_path / f"{name}.json")
    lose_wordnet()
    [tested] = compare(sorted(tmp_path.glob("*.json")), metrics=["meteor"]).differences
    assert tested.values[0] == pytest.approx(expected)
    assert tested.difference.low < tested.difference.value < tested.difference.high


def test_a_comparison_scores_again_against_a_result_files_spelling(
    with_wordnet, lose_wordnet, tmp_path
):
    table = [
        {"context": ["I fell."], "reference": "Oh no... Are you hurt?"},
        {"context": ["I won."], "reference": "I'm glad!"},
    ]
    theirs = ["oh no . . . are you hurt ?", "i am glad !"]
    blocks = (
        f"Context:{r['context']}\nPred:{t}\nRef:{t}\n" for r, t in zip(table, theirs, strict=True)
    )
    (tmp_path / "theirs.txt").write_text("".join(blocks))
    options = {"references": table, "protocol": "moel", "add_metrics": "meteor"}
    runs = {"ours": score(theirs, **options), "theirs": score(tmp_path / "theirs.txt", **options)}
    assert runs["ours"].report["meteor"] < runs["theirs"].report["meteor"]
    [tested] = compare(runs, metrics=["meteor"]).differences
    assert tested.values == pytest.approx([runs["theirs"].report["meteor"]] * 2)
    lose_wordnet()
    assert "ours: meteor is left out" in str(compare(runs))


def test_without_wordnet_it_is_refused_before_the_model_answers(lose_wordnet):
    lose_wordnet()
    with pytest.raises(EmpathyError, match=r"nltk\.downloader wordnet"):
        evaluate("empathy_sample", lambda said: pytest.fail("was asked"), add_metrics="meteor")


def test_another_language_is_refused():
    with pytest.raises(EmpathyError, match="synonyms are English; for de"):
        score(["Ach."], references=["Oh."], add_metrics="meteor", language="de")
