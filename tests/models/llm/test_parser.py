import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.corpora.labelled import ED_EMOTIONS, LABEL_SETS
from parlai_empathy.models.llm.parser import parse_label, parse_reply, parse_score

MELD = LABEL_SETS["meld"].labels


@pytest.mark.parametrize(
    ("answer", "label"),
    [
        (" JOY!! ", "joy"),
        ("The emotion is joy.", "joy"),
        ("**Answer:** Surprise", "surprise"),
        ('{"emotion": "fear", "explanation": "not joy, and more than surprise"}', "fear"),
        ('```json\n{"reason": "some anger", "final_label": "sadness"}\n```', "sadness"),
        ("<think>Anger? Fear? Hmm.</think>\nneutral", "neutral"),
        ("It might be anger.</think>joy", "joy"),
        ("<think>It is surely joy, because", None),
        ("<answer>fear</answer> though anger is close", "fear"),
        ("Joy. There is some surprise too.", "joy"),
        ("Surprise and fear both fit. Final answer: fear", "fear"),
        ("The emotion is anger. No, wait: the emotion is disgust.", "disgust"),
        ("I see some surprise, but mostly **fear** here.", "fear"),
        ("sadness rather than anger", "sadness"),
        ("It isn’t anger or disgust; it's fear", "fear"),
        ("The emotion is frustration, which is close to anger.", None),
        ("joy or surprise", None),
        ("Answer: joy, or surprise", None),
        ("neutral, joy, surprise, anger", None),
        ("neutral\njoy\nsurprise", None),
        ("not joy", None),
        ("non-neutral", None),
        ("angry", None),
        ("enjoy", None),
        ("", None),
    ],
)
def test_emotions(answer, label):
    assert parse_label(answer, MELD) == label


@pytest.mark.parametrize(
    ("name", "answer", "label"),
    [
        ("situations", "not angry but sad", "sad"),
        ("situations", "Sad, not angry.", "sad"),
        ("situations", "Going by the content, the emotion they felt is proud.", "proud"),
        ("cause", "No, it does not.", "no"),
        ("cause", "Yes. There is no doubt.", "yes"),
        ("cause", "There is no doubt that it does.", None),
        ("cause", '{"answer": false}', "no"),
        ("cause", "yes or no", None),
        ("acts", "The answer to your question is: directive", "directive"),
        ("topics", "It belongs in sci.med.", "sci.med"),
        ("topics", "Newsgroup: comp.os.ms-windows.misc, I think", "comp.os.ms-windows.misc"),
        ("topics", "talk.politics", None),
        ("strategies", "[Self-Disclosure]", "Self-disclosure"),
        ("strategies", "Other", "Others"),
        ("strategies", "Strategy: affirmation and reassurance", "Affirmation and Reassurance"),
    ],
)
def test_other_label_sets(name, answer, label):
    assert parse_label(answer, LABEL_SETS[name].labels) == label


@given(
    st.sampled_from([(s.labels, label) for s in LABEL_SETS.values() for label in s.labels]),
    st.sampled_from([str, str.upper, str.title]),
    st.sampled_from(["{}", "{}.", '"{}"', "Answer: {}", "The label is {}.", "<think>a</think>{}"]),
)
def test_every_label_is_read_in_every_dress(pair, case, frame):
    labels, label = pair
    assert parse_label(frame.format(case(label)), labels) == label
    assert parse_label(json.dumps({"label": case(label)}), labels) == label


@given(st.permutations(ED_EMOTIONS))
def test_a_denied_label_is_never_the_answer(labels):
    assert parse_label(f"not {labels[0]} but {labels[1]}", ED_EMOTIONS) == labels[1]
    assert parse_label(f"The emotion is not {labels[0]}.", ED_EMOTIONS) is None


@given(
    st.lists(st.sampled_from([*MELD, *'{}":, \n.-/145', "not", "answer", "<think>"]) | st.text())
)
def test_any_text_gives_something_allowed_or_nothing(pieces):
    text = "".join(pieces)
    assert parse_label(text, MELD) in (*MELD, None)
    assert 1 <= (parse_score(text, (1, 5)) or 1) <= 5
    assert "\n" not in parse_reply(text, "Listener", "Speaker")


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("4", 4),
        ("Score: 3.5", 3.5),
        ("**2/5**", 2),
        ("On a scale of 1 to 5, I give it 4 out of 5.", 4),
        ("5 (very much). It has 2 sentences.", 5),
        ('{"rating": 1, "reason": "3 errors"}', 1),
        ("<think>3 or 4</think>The rating is 4.", 4),
        ("3 or 4", None),
        ("3-4", None),
        ("1. It is kind.\n2. It is short.", None),
        ("8/10", None),
        ("4/10", None),
        ("0", None),
        ("very much", None),
    ],
)
def test_scores(answer, score):
    assert parse_score(answer, (1, 5)) == score


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ('Listener: "That is hard."', "That is hard."),
        ("<think>be kind</think>Oh no.\n\nWhat then?\nSpeaker: I left.", "Oh no. What then?"),
        ('"Yes," I said, "go."', '"Yes," I said, "go."'),
        ("Speaker: I left.", ""),
    ],
)
def test_replies(answer, reply):
    assert parse_reply(answer, "Listener", "Speaker") == reply
