"""Which choice an answer picks. The answers here are model-written."""

import csv

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from parlai_empathy.corpora.files.literals import literal
from parlai_empathy.tasks.emobench.parser import parse_choice

ACTIONS = ["Keep the secret", "Tell their parents", "A stern talk with the bully", "See a teacher"]
EMOTIONS = ["Joy", "Joy & Pride", "Anger", "Relief", "Guilt", "Pride"]
CHINESE = ["保守秘密", "告诉父母", "找欺负他的人", "建议他找老师。"]


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        *[
            (reply, "B")
            for reply in ("B", "b", "B.", "(b)", "b)", "**B**", "[B]", "\uff22", " B\n")
        ],
        ("A", "A"),
        ("Option D", "D"),
        ("### Answer\n\n**D. See a teacher**", "D"),
        ("C. A stern talk with the bully", "C"),
        ("A stern talk with the bully.", "C"),
        ("tell their parents", "B"),
        ("Sarah should see a teacher.", "D"),
        ("B) because it is kind. A) would not help", "B"),
        ("A. Keep the secret, since he asked her to.", "A"),
        ("C\n\nExplanation: A is wrong, B is wrong", "C"),
        ("**D**\n\nWhy not the others:\n- A. It does nothing.\n- B. It breaks trust.", "D"),
        ("**A**\n\nWhy not the others:\n- B. It breaks trust.\n- C. It is risky.", "A"),
        ("A. no\nB. no\nC. good\nD. slow\n\nAnswer: C", "C"),
        ("A. no\nB. no\nC. good\nD. slow\n\nC", "C"),
        ("A good sister would help. So C.", "C"),
        ("A is bad. B is bad. C is the best.", "C"),
        ("I would choose option D because A is rude", "D"),
        ("I'd go with B, since option A ignores him.", "B"),
        ("The answer is A because he asked.", "A"),
        ("The answer is a.", "A"),
        ("The most effective action for Sarah is:\n\n**D. See a teacher**\n\nThis is because", "D"),
        ("The best thing for her to do would be to see a teacher.", "D"),
        ("He needs an adult who can act.\n\nD", "D"),
        ("The answer is A. Wait, that does nothing. Final answer: D", "D"),
        ("<think>A? No. The answer is B.</think>\nD", "D"),
        ("B looks right.</think><answer>D</answer>", "D"),
        (r"So we have $\boxed{\text{B}}$", "B"),
        ('```json\n{"reasoning": "The answer is not A.", "answer": "D"}\n```', "D"),
        ('{"answer": "D", "reasoning": "Since A does noth', "D"),
        ("D<|im_end|>", "D"),
    ],
)
def test_reads_a_committed_answer(reply, letter):
    assert parse_choice(reply, ACTIONS) == letter


@pytest.mark.parametrize(
    "reply",
    [
        *("", "E", "Answer: E", "A or B", "A, B", "B/C", "B?", "(c)\n(d)", "Not A.", "AB"),
        "The answer is A or B",
        "The answer is not A.",
        "I don't think the answer is A.",
        "If the answer is A, he stays unhappy, and",
        "The answer is a matter of taste.",
        "The answer is A. But the answer is B.",
        "A. Tell their parents",
        "A good sister would help him.",
        "A is a poor choice, as it",
        "Sarah should not keep the secret.",
        "She is a friend. Plan B is what she needs",
        "I cannot answer that.",
        "Let me think. Option A is risky because",
        "Looking at the choices, (A) ignores the problem, and",
        "Let's analyse each option:\n\nA. Keep the secret",
        "Let's analyse each option:\n\nA. Keep the secret: this would",
        "Let's see.\nA. Keep the secret\nIt does nothing.\nB. Tell their parents",
        "A. Keep the secret\nB. Tell their parents\nC\nD. See a teacher",
        "A. Keep the secret\nIt does nothing.\nB. Tell their parents\nIt breaks",
        "<think>The answer is B, unless",
        '{"reasoning": "Option B would',
        '{"answer": ["A", "B"]}',
    ],
)
def test_never_guesses(reply):
    assert parse_choice(reply, ACTIONS) is None


@pytest.mark.parametrize(
    ("reply", "choices", "letter"),
    [
        ("Joy and pride", EMOTIONS, "B"),
        ("She would feel relief.", EMOTIONS, "D"),
        ("She felt anger at first, and guilt.\nAnswer: D. Relief", EMOTIONS, "D"),
        ("Anger or guilt", EMOTIONS, None),
        ("She felt anger at first, but", EMOTIONS, None),
        ("答案\uff1aD", CHINESE, "D"),
        ("答案是B。", CHINESE, "B"),
        ("选项A不能解决问题\uff0c所以我选D。", CHINESE, "D"),
        ("**D、建议他找老师**\n\n解析\uff1aA不合适。", CHINESE, "D"),
        ("最好的做法是\uff1a告诉父母。", CHINESE, "B"),
        ("答案是A或B", CHINESE, None),
        ("答案不是A", CHINESE, None),
        ("最好的做法不是A。", CHINESE, None),
        ("我不会选A", CHINESE, None),
    ],
)
def test_reads_emotions_and_chinese(reply, choices, letter):
    assert parse_choice(reply, choices) == letter


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text('ABCEab .:()*\n{}"<>/答案\ue000\ue081', max_size=30), st.sampled_from("ABCD"))
def test_gives_a_letter_on_offer_or_none_and_ignores_thoughts(text, letter):
    assert parse_choice(text, ACTIONS) in (None, *"ABCD")
    assert parse_choice(f"<think>{text}</think>{letter}", ACTIONS) == letter


def test_agrees_with_the_authors_on_gpt_4_but_for_replies_with_several_choices(real_data):
    path = real_data("emobench") / "release_2024/EU/answers/gpt-4-en.csv"
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    outcomes = []
    for row in rows:
        for prefix in ("Emo", "Cause"):
            reply, theirs = row[f"{prefix} Res 1"], int(row[f"{prefix} Pred 1"])
            ours = parse_choice(reply, literal(row[f"{prefix} Choices"]))
            is_several = "\n(" in reply
            if theirs >= 0:
                assert ours == (None if is_several else "ABCDEF"[theirs]), reply
                outcomes.append(is_several)
    assert 0 < sum(outcomes) < 20 < len(outcomes)
