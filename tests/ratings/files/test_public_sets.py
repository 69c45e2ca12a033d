"""DUO, ESConv's feedback and EmpatheticExchanges. Real figures are their provenance notes'."""

import json
from collections import Counter
from statistics import fmean

import pytest
from scipy.stats import spearmanr

from parlai_empathy.cli import main
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.public_ratings import public_set, read_public_set
from parlai_empathy.ratings.judge.base import conversation_key
from parlai_empathy.ratings.rating_set import RatedText
from parlai_empathy.ratings.sources import Reading, read_sources, source_files

CHAT = [("usr", "Hello"), ("sys", "Hi."), ("sys", "Yes?"), ("usr", "Rain."), ("usr", "Thanks!")]
RATED = RatedText(("Hello",), "Hi. Yes?", speakers=("user",))


@pytest.fixture
def real(real_data, tmp_path):
    location = DataLocation(real_data("human_ratings").parent, tmp_path, may_download=False)
    return lambda name: public_set(name, location)


def feedback_folder(root, rows, text_folder="esconv"):
    (folder := root / "human_ratings/esconv_feedback").mkdir(parents=True)
    (folder / "feedback.csv").write_text(
        f"split,conversation,first_turn,last_turn,feedback\n{rows}"
    )
    dialog = [{"speaker": who, "text": text, "strategy": "Others"} for who, text in CHAT]
    (root / text_folder).mkdir(parents=True)
    for split in ("valid", "test"):
        (root / text_folder / f"{split}.txt").write_text(f"{json.dumps({'dialog': dialog})}\n" * 2)
    return folder


def conversations(ratings):
    return {conversation_key(item, text) for (item, _), text in ratings.texts.items()}


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("duo", [8, 13, 36, 35, 65]),
        ("esconv_feedback", [18, 55, 388, 727, 1152]),
        ("esconv_failed", [172, 174, 264, 209, 168]),
    ],
)
def test_the_scores_are_as_counted(real, name, counts):
    scores = Counter(rating.score for rating in real(name).ratings if rating.aspect == "empathy")
    assert [scores[score] for score in range(1, 6)] == counts


def test_duo_has_its_users_and_true_speakers(real):
    duo = real("duo")
    assert Counter(system for _, system in duo.texts) == {
        "gpt-4o": 83,
        "Llama-3.1-70B-Instruct": 74,
    }
    assert len({rating.rater for rating in duo.ratings}) == 34
    assert sum(len(text.context) for text in duo.texts.values()) == 3148
    scores, lengths = [], []
    for rating in (r for r in duo.ratings if r.aspect == "empathy"):
        text = duo.texts[rating.item, rating.system]
        said = zip(text.speakers, text.context, strict=True)
        lengths.append(fmean(len(line) for role, line in said if role == "assistant"))
        scores.append(rating.score)
    assert spearmanr(scores, lengths)[0] == pytest.approx(0.239, abs=0.002)


def test_esconvs_feedback_follows_length_as_measured(real):
    feedback = real("esconv_feedback")
    words = [len(feedback.texts[r.item, r.system].reply.split()) for r in feedback.ratings]
    assert round(spearmanr(words, [r.score for r in feedback.ratings])[0], 3) == 0.135
    assert len(conversations(feedback)) == len({r.rater for r in feedback.ratings}) == 390


def test_exchanges_have_one_rating_a_conversation(real):
    exchanges = real("empathetic_exchanges")
    assert len(exchanges.ratings) == len(conversations(exchanges)) == 2398
    pairs = Counter()
    for rating in exchanges.ratings:
        pairs[rating.score] += len(exchanges.texts[rating.item, "human"].context) // 2
    assert [pairs[score] for score in range(1, 6)] == [301, 790, 1316, 1553, 988]
    assert not any("_comma_" in "".join(text.context) for text in exchanges.texts.values())


@pytest.mark.parametrize("text_folder", ["esconv", "human_ratings/esconv", "elsewhere/esconv"])
def test_the_supporters_run_is_rated_without_the_reaction(tmp_path, monkeypatch, text_folder):
    folder = feedback_folder(tmp_path, "valid,0,3,4,5\nvalid,1,3,4,2\ntest,0,3,4,1\n", text_folder)
    monkeypatch.setenv("EMPATHY_DATA", str(tmp_path / "elsewhere"))
    ratings = read_public_set(folder)
    assert list(ratings.texts.values()) == [RATED] * 3
    assert len(conversations(ratings)) == 3, "chats that open alike are still three"
    is_beside = tmp_path / text_folder / "test.txt" in source_files(folder)
    assert is_beside == (text_folder != "elsewhere/esconv")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("valid,0,2,4,5", "line 2: turns 2 to 4 are not the seeker's"),
        ("valid,2,3,4,5", "line 2: .* has no conversation 2"),
        ("train,0,3,4,5", "line 2: expected valid or test"),
        ("valid,0,0,0,5", "line 2: a rating comes before"),
        ("valid,0,3,4,6", "line 2: '6' is not a score"),
        ("valid,0,3,4,5\nvalid,0,3,4,5", "twice"),
    ],
)
def test_feedback_that_does_not_fit_the_text_is_refused(tmp_path, rows, message):
    with pytest.raises(EmpathyError, match=message):
        read_public_set(feedback_folder(tmp_path, rows))


def test_the_failed_chats_are_a_set_of_their_own(tmp_path):
    folder = feedback_folder(tmp_path, "valid,0,3,4,5")
    roles = {"usr": "speaker", "sys": "listener"}
    dialog = [{"speaker": roles[who], "content": text, "annotation": {}} for who, text in CHAT]
    dialog[-1]["annotation"] = {"feedback": "2"}
    (folder / "FailedESConv.json").write_text(json.dumps([{"dialog": dialog}]))
    failed = read_public_set(folder / "FailedESConv.json")
    assert read_sources([folder / "FailedESConv.json"], Reading()) == failed
    assert failed == public_set("esconv_failed", DataLocation(tmp_path, tmp_path))
    assert (list(failed.texts.values()), failed.ratings[0].score) == ([RATED], 2)
    assert [rating.score for rating in read_public_set(folder).ratings] == [5]


@pytest.mark.parametrize(
    "name", ["gpt4_vs_human", "duo", "esconv_feedback", "empathetic_exchanges"]
)
def test_a_derived_set_is_not_downloaded(name, tmp_path):
    with pytest.raises(CorpusMissing, match=f"not found; put .* in DIR/human_ratings/{name} "):
        public_set(name, DataLocation(None, tmp_path))


@pytest.mark.parametrize("name", ["duo", "esconv_feedback", "empathetic_exchanges"])
def test_a_judge_is_validated_on_it(name, real_data, llm_server, capsys):
    llm_server.script = lambda prompt: str(len(prompt) % 5 + 1)
    folder = real_data("human_ratings") / name
    llm = ["--llm", "scripted", "--llm-url", llm_server.url]
    assert main(["judge", "--validate", str(folder), "--items", "4", *llm]) == 0
    assert "Spearman" in capsys.readouterr().out and len(llm_server.requests) >= 4
