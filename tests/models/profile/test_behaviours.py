"""The version that needs neither a corpus nor an encoder, through every way in."""

import json
import math

import pandas as pd
import pytest
from parlai.scripts.eval_model import EvalModel

from parlai_empathy import EmpathyError, compare, profile, score
from parlai_empathy.cli import main
from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.metrics.profile import AGREEMENT_FILE, Behaviours
from parlai_empathy.metrics.profiled import BEHAVIOURS
from parlai_empathy.models.profile import lessons

WORDS = {"profile_encoder": "none"}
TOLD = "I lost my job after ten years, and nobody warned me."
TYPICAL = {
    "asking": "Can you tell me more about what happened?",
    "validating": "It makes sense that you feel so hurt.",
    "restating": "So you lost your job after ten years and nobody warned you.",
    "advising": "Maybe you could try talking to a lawyer.",
    "self_disclosing": "I went through the same thing with my last boss.",
}


def chat(*replies):
    pairs = [[("user", TOLD), ("assistant", reply)] for reply in replies]
    return [{"role": role, "content": text} for pair in pairs for role, text in pair]


def test_each_behaviour_is_told_from_the_others():
    profiles = profile([chat(reply) for reply in TYPICAL.values()], **WORDS)
    assert [max(own, key=own.get) for own in profiles] == list(BEHAVIOURS)


def test_a_long_reply_does_several_and_a_conversation_adds_up():
    asking = TYPICAL["asking"]
    chats = [chat(" ".join(TYPICAL.values())), chat(asking, "Okay."), chat(asking, asking)]
    several, once, twice = profile(chats, **WORDS)
    assert min(several.values()) > 40
    assert 100 > twice["asking"] > once["asking"] > 40


def test_a_question_mark_is_no_question():
    stated, marked = profile([chat("You should rest."), chat("YOU SHOULD REST???")], **WORDS)
    assert stated == marked


def test_layouts_of_a_conversation():
    plain = chat("Oh no. What happened?")
    split = [plain[0], *({"role": "assistant", "content": t} for t in ("Oh no.", "What happened?"))]
    chats = [plain, [{"role": "system", "content": "Be kind."}, *plain], split, {"messages": plain}]
    first, *others = profile(pd.Series(chats), **WORDS)
    assert others == [first] * 3


def test_another_language_has_no_score_and_a_blank_has_zeros(caplog):
    foreign, blank = profile([chat("Das tut mir wirklich leid."), chat("")], **WORDS)
    assert all(map(math.isnan, foreign.values())) and set(blank.values()) == {0}
    assert "not in English: 1 of 2" in caplog.text and "model-written" in caplog.text


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("Hello", "takes a list of conversations"),
        (chat("Oh."), r"conversations\[0\] is no list of messages"),
        ([["Hi.", "Oh."]], 'needs a "role" and a "content"'),
        ([chat("Oh."), chat("Oh.")[:1]], r"conversations\[1\] has no message of the assistant's"),
        ([[{"role": "coach", "content": "Oh."}]], "unknown role 'coach'"),
        ([chat(5)], "not text: 5"),
    ],
)
def test_bad_conversations(given, message):
    with pytest.raises(EmpathyError, match=message):
        profile(given, **WORDS)


def test_the_corpora_are_not_given_up_silently_when_asked_for(tiny_encoder, tmp_path):
    (tmp_path / "esconv").mkdir()
    with pytest.raises(EmpathyError, match="profile_fit corpora: .*esconv"):
        profile(
            [chat("Oh.")],
            profile_fit="corpora",
            profile_encoder=tiny_encoder,
            empathy_data=tmp_path,
        )


def test_three_commands_save_the_same_profile(tmp_path):
    flags = ["--profile", "--profile-encoder", "none"]
    model = ["-t", "empathy_sample", "-dt", "test", "-m", "empathy/lexical", "--pool", "sample"]
    ours, theirs, scored = (str(tmp_path / f"{name}.json") for name in "abc")
    main(["eval", *model, *flags, "-bs", "7", "--report-filename", ours])
    EvalModel.main(*model, *flags, "--report-filename", theirs, "--world-logs", f"{theirs}l")
    main(["score", theirs, *flags, "-rf", scored])
    runs = [load_run(tmp_path / f"{name}.json") for name in "abc"]
    keys = [*BEHAVIOURS, "human_asking", "not_english"]
    for run in runs[1:]:
        assert [run.report[k] for k in keys] == pytest.approx(
            [runs[0].report[k] for k in keys], 1e-3
        )
        assert "fit:words" in run.signature["metric_behaviours"]
        assert "asking_sentence" not in run.report
        assert any("asking_sentence" in reply.metrics for reply in run.replies())
    assert "asking" in str(compare([ours, scored]))


def test_replies_in_another_language_are_left_out_of_a_saved_run_too(tmp_path):
    replies = [*TYPICAL.values(), *["Lo siento mucho, amigo."] * 5]
    references = [{"context": TOLD, "reference": "Oh no."}] * len(replies)
    mixed = score(replies, references=references, profile=True, **WORDS)
    english = score(replies[:5], references=references[:5], profile=True, **WORDS)
    assert mixed.figures["not_english"].value == 50
    assert any("leaves out 5 of 10" in note for note in mixed.notes)
    mixed.save(tmp_path / "run.json")
    for key in ("asking", "human_validating"):
        figures = [run.figures[key].value for run in (mixed, score(tmp_path / "run.json"))]
        assert figures == pytest.approx([english.figures[key].value] * 2)


def test_the_gold_replies_have_the_human_listeners_profile():
    gold = [example.reply for example in listener_examples(catalog.load("sample", "test"))]
    result = score(gold, task="empathy_sample", add_metrics=[Behaviours(**WORDS)])
    for key in BEHAVIOURS:
        assert result.figures[key] == result.figures[f"human_{key}"]


def test_every_version_has_its_own_measured_agreement():
    agreement = json.loads(AGREEMENT_FILE.read_text())
    assert all(set(BEHAVIOURS) <= agreement[v].keys() for v in ("corpora", "examples", "words"))
    assert Behaviours(**WORDS).columns[0].agreement == agreement["words"]["asking"]


def test_every_written_line_is_read():
    lines = [
        line for path in lessons.DATA.glob("written_*") for line in path.read_text().splitlines()
    ]
    labelled = [line for line in lines if not line.startswith(("#", "U: "))]
    assert len(lessons.written_sentences()) == len(labelled)
    assert set("".join(line.split("|")[0] for line in labelled)) == set("AVRDSavrds-")
