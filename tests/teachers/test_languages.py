"""`--language` on the reply teachers, against sacrebleu and `empathy_score`."""

import json

import pytest
import sacrebleu
from parlai.utils import misc

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.replies import REPLY_KEYS
from parlai_empathy.scoring import score

GOLD = ["听到这个消息我很难过,你还好吗?", "恭喜你通过了A-1考试,我真为你高兴!"]
REPLY = "听到这个我真为你高兴,很难OK…"


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr(misc, "_seen_logs", set())
    monkeypatch.setattr(misc.logging, "warning", said.append)
    return said


@pytest.fixture
def evaluate(evaluated, tmp_path):
    chats = [
        {"messages": [{"role": "user", "content": "你好"}, {"role": "assistant", "content": gold}]}
        for gold in GOLD
    ]
    (tmp_path / "chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    options = {"task": "empathy_file", "file": tmp_path / "chats.jsonl"}
    options |= {"model": "fixed_response", "fixed_response": REPLY}
    return lambda **others: evaluated(**options | others)


@pytest.mark.parametrize("language", [None, "zh-Hans", "th", "en"])
def test_eval_model_and_empathy_score_agree(evaluate, tmp_path, language):
    run = evaluate(**({"language": language} if language else {}))
    scores = score([REPLY] * 2, references=tmp_path / "chats.jsonl", language=language)
    rescored = score(run.path)
    for result in (scores, rescored):
        for key in REPLY_KEYS:
            assert result.figures[key].value == pytest.approx(run.report[key])
        for key in ("task", "split", "corpus_hash", "protocol", "language", "metrics"):
            assert result.signature.get(key) == run.signature.get(key)
    assert run.signature.get("language") == (language and language[:2])


def test_the_language_picks_sacrebleus_tokeniser(evaluate):
    expected = sacrebleu.corpus_bleu([REPLY] * 2, [GOLD], tokenize="zh", lowercase=True).score
    run = evaluate(task="empathy_file:language=zh")
    assert run.report["corpus_bleu_4"] == pytest.approx(expected)
    assert "tok:zh" in run.signature["metrics"]
    assert evaluate().report["corpus_bleu_4"] != pytest.approx(expected)


def test_a_misspelt_language_is_refused(evaluate):
    with pytest.raises(EmpathyError, match="--language chinese: not a two-letter"):
        evaluate(language="chinese")


@pytest.mark.parametrize(
    ("options", "is_said"),
    [
        ({}, True),
        ({"task": "empathy_sample:language=de"}, True),
        ({"task": "empathy_sample"}, False),
    ],
)
def test_parlais_own_figures_are_said_to_be_for_english(
    evaluated, evaluate, warnings, options, is_said
):
    agent = {"model": "fixed_response", "fixed_response": "Oh", "num_examples": 2}
    (evaluated if options else evaluate)(**options, **agent)
    assert any("bleu-4 are made for English" in warning for warning in warnings) == is_said
