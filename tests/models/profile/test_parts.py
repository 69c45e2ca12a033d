"""Every part, fitted on a slice of the real corpora with a tiny encoder."""

import itertools
import json

import pytest

from parlai_empathy import compare, evaluate, score
from parlai_empathy.cli import main
from parlai_empathy.corpora import catalog, epitome
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.profile import FIT_ABOVE_GOLD
from parlai_empathy.metrics.profiled import MECHANISMS, Reply
from parlai_empathy.models.profile import lessons, linear
from parlai_empathy.models.profile.profiler import Profiler, profiler_for
from parlai_empathy.ratings.files.public_ratings import public_set
from parlai_empathy.ratings.judge import ready_rater
from parlai_empathy.ratings.judge.fitting import fit_rater
from parlai_empathy.ratings.judge.rater import Rater
from parlai_empathy.ratings.rubric import LIKERT
from parlai_empathy.report import write_report

NEEDED = (
    "empatheticdialogues",
    "esconv",
    "annomi",
    "empathetic_intents",
    "epitome",
    "human_ratings",
)


@pytest.fixture(scope="module")
def location(real_data):
    return DataLocation.of([real_data(name) for name in NEEDED][0].parent)


@pytest.fixture(scope="module")
def taught(location):
    return lessons.from_corpora(location)


@pytest.fixture(scope="module")
def profiler(location, taught, tiny_encoder):
    labelled, corpora = taught
    sliced = [lessons.Lesson(lesson.texts[::20], lesson.labels[::20]) for lesson in corpora]
    conversations, exchanges = lessons.unrated_conversations(location)[:400], epitome.load(location)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linear, "_MOST_STEPS", 25)
        patch.setattr(ready_rater, "_MOST_CONVERSATIONS", 10)
        patch.setattr(lessons, "written_sentences", list)
        patch.setattr(lessons, "from_corpora", lambda *_: (labelled[::8], sliced))
        patch.setattr(lessons, "unrated_conversations", lambda _: conversations)
        patch.setattr(epitome, "load", lambda _: exchanges[::6])
        fitted = profiler_for(location, "auto", tiny_encoder)
        assert all(fitted.part(name).signature for name in ("epitome", "rater"))
    return fitted


@pytest.fixture(scope="module")
def settings(profiler, tiny_encoder):
    return {
        "profile": True,
        "profile_encoder": tiny_encoder,
        "empathy_data": profiler.location.root,
    }


def test_every_label_finds_its_sentence(taught):
    labels = lessons.read_labels(lessons.DATA / "corpus_labels.txt")
    found = {(sentence.heard, lessons.sentence_key(sentence.text)) for sentence in taught[0]}
    assert len(taught[0]) >= sum(map(len, labels.values())) >= len(found) > 9000


def test_no_rated_conversation_is_fitted_on(location):
    rated = set(lessons.RATED_FILE.read_text().split())
    labels = lessons.read_labels(lessons.DATA / "corpus_labels.txt")
    assert rated.isdisjoint(turn.rpartition("#")[0] for turn in labels)
    names = ("gpt4_vs_human", "empathetic_exchanges", "expert_crowd_llm")
    items = {item for name in names for item, _ in public_set(name, location).texts}
    assert items & {c.id for c in catalog.load("ed", "train", location)} == rated


def test_diff_epitome_is_the_mean_squared_difference_of_levels(settings):
    result = evaluate("empathy_sample", "empathy/lexical", pool="sample", batchsize=32, **settings)
    frame = result.records_frame()
    for key in MECHANISMS:
        assert set(frame[key]) <= {0, 1, 2}
        squares = (frame[key] - frame[f"human_{key}"]) ** 2
        assert result.figures[f"diff_{key}"].value == pytest.approx(squares.mean())
    assert frame.diff_epitome_ex.any()
    assert frame.context_fit.between(0, 100).all() and frame.rated_empathy.between(1, 5).all()


def test_a_score_depends_on_no_other_reply_and_survives_the_cache(profiler, tiny_encoder):
    texts = ["Oh no, I am sorry. Is he well?", "", "That is great!", "so " * 200]
    replies = [Reply(text, heard) for text in texts for heard in [("My dog is ill.",), ()]]
    loaded = Profiler(profiler.location, "auto", tiny_encoder)
    for name in ("behaviours", "epitome", "context_fit", "rater"):
        alone = [loaded.scores(name, [reply])[0] for reply in replies]
        assert alone == [pytest.approx(s, abs=0.25) for s in profiler.scores(name, replies)]
    assert set(alone[2].values()) == {1} and alone[1] == {}


def test_misfits_replace_the_tone_detector_and_versions_do_not_compare(settings):
    replies = ["I am so sorry."] * 111
    full = score(replies, task="empathy_sample", **settings)
    words = score(replies, task="empathy_sample", profile=True, profile_encoder="none")
    assert "misfit_share" in full.figures and "tone_clash_share" not in full.figures
    assert "tone_clash_share" in words.figures
    with pytest.raises(EmpathyError, match="metric_behaviours"):
        compare({"full": full, "words": words})


def test_the_ready_rater_judges_and_is_adapted(profiler, tiny_encoder, tmp_path, capsys):
    location, ready = profiler.location, ready_rater.ReadyRater(profiler)
    experts = location.root / "human_ratings" / "expert_crowd_llm"
    data = ["--empathy-data", str(location.root), "--encoder", tiny_encoder]
    main(["judge", "--validate", str(experts), "--rater", "ready", *data])
    assert "fluency" in capsys.readouterr().out

    grade = public_set("grade", location)
    fit_rater([grade], tiny_encoder, ready=ready).save(path := tmp_path / "rater.json")
    adapted, texts = (
        Rater.load(path, location=location),
        list(itertools.islice(grade.texts.values(), 9)),
    )
    empathy, relevance, _ = LIKERT.questions
    assert adapted.rate(texts, empathy, LIKERT) == pytest.approx(
        ready.rate(texts, empathy, LIKERT), abs=0.2
    )
    assert adapted.rate(texts, relevance, LIKERT) != ready.rate(texts, relevance, LIKERT)

    path.write_text(json.dumps(json.loads(path.read_text()) | {"adapts": "another"}))
    with pytest.raises(EmpathyError, match="adapts the ready rater another"):
        Rater.load(path, location=location)


def test_a_fit_above_the_gold_replies_comes_with_its_caveat(settings, tmp_path):
    texts = ["I am so sorry.", "That is great!"]
    results = [
        score([own], references=[{"context": "My dog is ill.", "reference": gold}], **settings)
        for own, gold in (texts, texts[::-1], texts[:1] * 2)
    ]
    leads = [r.figures["context_fit"].value > r.figures["human_context_fit"].value for r in results]
    assert sum(leads) == 1
    for result, is_above in zip(results, leads, strict=True):
        assert (FIT_ABOVE_GOLD in result.notes) == is_above
        write_report([result], tmp_path / "report.csv")
        assert (FIT_ABOVE_GOLD in (tmp_path / "report.csv").read_text()) == is_above
