import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.core.samples import Turn
from parlai_empathy.metrics.profiled import Reply, over_conversation
from parlai_empathy.metrics.sentences import plain, sentences
from parlai_empathy.metrics.tokens import moel_tokens, paper_tokens


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Oh no. What happened?", ["Oh no.", "What happened?"]),
        ("oh no . what happened ?", ["oh no .", "what happened ?"]),
        ("That is sad.How is he", ["That is sad.", "How is he"]),
        ("Call Dr. Lee at 9 a.m. and pay 3.50.", ["Call Dr Lee at 9 a.m and pay 3.50."]),
        ("Ideas:\n\n1. **Rest**: sleep.\n- Walk", ["Ideas:", "Rest: sleep.", "Walk"]),
        ("Ideas: 1. Rest. 2. Walk.", ["Ideas:", "Rest.", "Walk."]),
        (" :) ... ", []),
    ],
)
def test_sentences(reply, expected):
    assert sentences(reply) == expected


@given(st.text(st.characters(categories=["Ll"]) | st.sampled_from(" .?!\n"), max_size=400))
def test_no_letter_is_lost(text):
    def letters(said):
        return "".join(filter(str.isalpha, said))

    assert letters("".join(sentences(text))) == letters(text)


def test_a_reply_without_full_stops_is_read_to_its_end():
    assert [len(piece.split()) for piece in sentences("so " * 130)] == [60, 60, 10]


def test_typing_and_tokenising_leave_the_same_words():
    typed = "I'm sorry, that's hard and you can't rest! Don't you sleep?"
    forms = [typed.upper(), typed.replace("'", "’"), typed.replace("'", ""), f"{typed}???"]
    forms += [" ".join(moel_tokens(typed)), " ".join(paper_tokens(typed))]
    assert set(map(plain, forms)) == {
        "i am sorry that is hard and you can not rest do not you sleep"
    }


@pytest.mark.parametrize(
    ("heard", "text", "is_english"),
    [
        ("I lost my job.", "Oh no", True),
        ("I lost my job.", "I understand.", True),
        ("I lost my job.", "", True),
        ("I lost my job.", "Das tut mir leid.", False),
        ("I lost my job.", "我很难过", False),
        ("Hoy he perdido mi trabajo y estoy muy triste.", "Gracias", False),
        ("Ich habe heute meine Arbeit verloren.", "Oh nein", False),
        ("I lost my job.", "Bye-bye!\x00\ud800", True),
    ],
)
def test_language(heard, text, is_english):
    assert Reply(text, (heard,)).is_english == is_english


def test_a_turn_is_the_same_as_lines_of_a_log():
    lines = [Turn("user", "I fell."), Turn("user", ""), Turn("user", "It hurt.")]
    assert Reply.of(lines, "Oh.") == Reply.of([Turn("user", "I fell.\n\nIt hurt.")], "Oh.")


@given(st.lists(st.floats(0, 90), min_size=1, max_size=12), st.floats(1, 9))
def test_a_conversation_adds_up(scores, more):
    whole = over_conversation(scores)
    assert 0 <= whole < 100
    assert over_conversation([scores[0] + more, *scores[1:]]) > whole
    assert over_conversation(scores[::-1]) == pytest.approx(whole)
    assert over_conversation(2 * scores) >= whole
    assert over_conversation(scores[:1]) == pytest.approx(scores[0], abs=1e-6)
