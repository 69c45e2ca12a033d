"""P@1,100 with case, spacing and punctuation made uniform."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy import EmpathyError, compare, evaluate, score
from parlai_empathy.core.registry import TASKS
from parlai_empathy.models.retrieval.habits import habits_of
from parlai_empathy.tasks.typing_blind import CAVEAT, uniform


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        (
            "oh no i dont know",
            ["Oh no!! I don't know...", " oh no,i dont  know", "OH NO. I DON’T KNOW :("],
        ),
        (
            "im at the café",
            ["I ’ m at the cafe\u0301 .", "I´m at the 'CAFÉ' ❤️", "Ｉm at\nthe café"],
        ),
        ("नमस्ते", ["नमस्ते!"]),
        (".", ["", "?!", ":)"]),
    ],
)
def test_ways_of_typing_the_same_words_become_one(expected, spellings):
    assert {uniform(text) for text in spellings} == {expected}


@given(
    st.lists(st.tuples(st.text("abSTé1", min_size=1), st.text(" .,!?-\t", min_size=1)), min_size=1)
)
def test_only_the_words_are_left(parts):
    typed = "".join(word + gap for word, gap in parts)
    assert uniform(typed) == " ".join(word.lower() for word, _ in parts) == uniform(uniform(typed))


def test_a_turn_keeps_its_candidates_and_loses_the_typing_that_habits_read():
    kind = TASKS.find("empathy_sample")
    for plain, blind in zip(kind().samples(), kind(typing_blind=True).samples(), strict=True):
        assert list(blind.prompt.choices) == list(map(uniform, plain.prompt.choices))
        assert blind.references[0] in blind.prompt.choices
        for text in (*(turn.text for turn in blind.prompt.turns), *blind.references):
            assert habits_of([text]) == habits_of([text.lower().strip(".!?")])


def test_the_figure_is_the_same_from_both_commands_and_never_mixed_with_the_plain_one(evaluated):
    blind = evaluate("empathy_sample", "empathy/lexical", typing_blind=True)
    run = evaluated(model="empathy/lexical", typing_blind=True)
    assert run.report["p@1,100"] == pytest.approx(blind.figures["p@1,100"].value)
    assert run.signature["mutators"] == blind.signature["mutators"] == "typing_blind"
    assert "avg_bleu" not in {*blind.figures, *run.report}
    assert CAVEAT in compare([run.path, blind]).notes and CAVEAT in blind.notes
    with pytest.raises(EmpathyError, match="not comparable: mutators is None in one"):
        compare([evaluate("empathy_sample", "empathy/lexical"), run.path], metrics=["p@1,100"])
    with pytest.raises(EmpathyError, match="typing_blind is for rankings"):
        score(["Oh no."] * 111, task="empathy_sample", typing_blind=True)
