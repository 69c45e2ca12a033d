"""What holds for every reader of a model's text: linear time, and no answer that it rejects."""

import random
import sys

import pytest

from parlai_empathy.corpora.labelled import LABEL_SETS
from parlai_empathy.models.llm.parser import (
    parse_label,
    parse_reply,
    parse_score,
    parse_verdict,
    without_reasoning,
)
from parlai_empathy.tasks.robot import actions
from parlai_empathy.tasks.robot.prompts import parse_answer
from parlai_empathy.tasks.robot.scenarios.drafting import labelled_lines, read_ranking

MELD = LABEL_SETS["meld"].labels
#: Each reader, and an ending whose answer it must find after any noise.
READERS = {
    "label": (lambda text: parse_label(text, MELD), "Final answer: fear", "fear"),
    "score": (lambda text: parse_score(text, (1, 5)), "Final score: 2", 2),
    "verdict": (parse_verdict, "Final answer: tie", "tie"),
    "reply": (lambda text: parse_reply(text, "Listener", "Speaker")[-3:], "Oh.", "Oh."),
    "reasoning": (without_reasoning, "</think>Oh.", "Oh."),
    "robot": (lambda text: parse_answer(text)[-5:], "<sit>", "<sit>"),
    "actions": (lambda text: actions.parse_actions(text)[-1], "<sit>", "sit"),
    "faults": (lambda text: actions.check(text, ["sit"])[-1].kind, "<sit>", "missing_utterance"),
    "lines": (lambda text: labelled_lines(text, ["Plan 1"]), "Plan 1: Tea.", ["Tea."]),
    "ranking": (read_ranking, "Explanation: Tea.\nBetter: 2", (1, "Tea.")),
}
PHRASES = [
    *("the emotion is not joy ", "score is not 3 ", "not the first, ", "joy, ", "Answer: "),
    *("Here is my reply:\n", "Listener: ", "</think>", "not <sit>, ", "Plan 1:\n", "wait, ", "2. "),
]


def lines_run(function, text):
    """How many lines of Python the call executes."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        count += 1
        return trace

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        function(text)
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize("name", READERS)
def test_work_grows_in_proportion_to_the_text(name):
    read, ending, _ = READERS[name]
    draw = random.Random(name)
    read(ending)  # Patterns are compiled at the first call.
    for loop in [*PHRASES, *("".join(draw.sample(PHRASES, 3)) for _ in range(10))]:
        short, long = (lines_run(read, f"{loop * times}.\n{ending}") for times in (30, 120))
        assert long < 4.5 * short, loop


@pytest.mark.parametrize("name", READERS)
def test_no_pattern_backtracks_over_a_run_of_marks(name):
    """Work inside a pattern cannot be counted. In square time, this would take 10**10 steps."""
    read, ending, answer = READERS[name]
    for mark in " \n*<\"'{-1":
        assert read(f"x{mark * 100_000}x.\n{ending}") == answer, mark


CHATTER = [
    "",
    "Let me see.",
    "That took 2 readings.",
    "The speaker talks about her week.",
    "<think>Answer: {wrong}</think>",
    "It must be {wrong}.</think>",
]
REJECTIONS = [
    "It is not {wrong}.",
    "It isn't really {wrong}.",
    "The answer is not {wrong}.",
    "The answer is definitely not {wrong}.",
    "The answer cannot be {wrong}.",
    "I don't think that the answer is {wrong}.",
    "I would never choose {wrong}.",
    "I can rule out {wrong}.",
    "It is unlikely to be {wrong}.",
    "{wrong} is unlikely here.",
    "{wrong} would be wrong.",
    "{wrong} does not fit.",
    "{wrong}? No.",
    "Wrong answer: {wrong}.",
    "Anything but {wrong}.",
    "Answer: {wrong}. No, wait.",
    "The answer is {wrong}. Scratch that.",
    "If things were different the answer would be {wrong}.",
]
CHOICES = ["Answer: {right}", "Final answer: **{right}**", "So the answer is {right}."]
DRESSES = ["{}", "**{}**", '"{}"']
KINDS = {
    "score": (lambda text: parse_score(text, (1, 5)), {str(n): n for n in range(1, 6)}),
    "verdict": (parse_verdict, {"the first": "first", "the second": "second", "a tie": "tie"}),
    **{
        name: (lambda text, labels=s.labels: parse_label(text, labels), {x: x for x in s.labels})
        for name, s in LABEL_SETS.items()
    },
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_rejected_answer_is_never_given_and_a_chosen_one_always(kind):
    read, answers = KINDS[kind]
    draw = random.Random(kind)
    for _ in range(200):
        wrong, right = draw.sample(sorted(answers), 2)
        # "No? No." does not reject the label no.
        rejections = [text for text in REJECTIONS if wrong != "no" or not text.endswith("No.")]
        sentences = [draw.choice(CHATTER), *draw.sample(rejections, draw.randint(1, 2))]
        text = draw.choice([" ", "\n", "\n\n"]).join(sentences)
        text = text.format(wrong=draw.choice(DRESSES).format(wrong))
        text = draw.choice([str, str.upper])(text)
        assert read(text) != answers[wrong], text
        text += "\n" + draw.choice(CHOICES).format(right=right)
        assert read(text) == answers[right], text


def test_a_ranking_never_prefers_a_rejected_response():
    draw = random.Random(0)
    for rejection in REJECTIONS:
        wrong = draw.choice(["1", "2", "Response 1", "Response 2"])
        text = f"Explanation: Tea warms.\nBetter: {rejection.format(wrong=wrong)}"
        assert read_ranking(text) is None, text
    assert read_ranking("Explanation: It has 2 steps.\nBetter: 1, not 2") == (0, "It has 2 steps.")
    assert read_ranking("Explanation: Tea.\nBetter: 1\nWait, no.\nBetter: 2") is None


def test_thoughts_and_invented_turns_never_reach_a_reply_or_the_robot():
    draw = random.Random(0)
    thoughts = ["", "<think>Plan 1: <fly></think>", "Plan 1: <fly>\n</think>\n"]
    endings = ["", "\n<think>\nPlan 1: <fly>", "\nCharacter: Speaker: <fly>"]
    for _ in range(50):
        before, after = draw.choice(thoughts), draw.choice(endings)
        preamble = draw.choice(["", "Here is my response:\n\n", "Response: "])
        assert parse_answer(f"{before}{preamble}<sit>{after}") == "<sit>"
        turn = after.replace("Character: ", "")
        assert parse_reply(f"{before}{preamble}Oh.{turn}", "Listener", "Speaker") == "Oh."
        assert labelled_lines(f"{before}\nPlan 1: Tea.{after}", ["Plan 1"]) == ["Tea."]


def test_the_robot_is_never_scored_on_an_action_that_it_rejects():
    draw = random.Random(0)
    rejections = [
        "I would not use <{}>. ",
        "Instead of <{}>: ",
        "<{}> is wrong here.\n",
        '<{}>, <dialogue>:"Hi"\nWait, no.\n',
        "I could try <{}>.\n**Final answer:** ",
    ]
    for _ in range(50):
        wrong, *right = draw.sample(["fly", "sit_sofa", "get_tea", "open_door"], 3)
        plain = f'<{right[0]}>, <{right[1]}>, <dialogue>:"Wait, do not go."'
        assert parse_answer(plain) == plain
        text = draw.choice(rejections).format(wrong) + plain
        assert actions.parse_actions(parse_answer(text)) == right, text


def test_a_draft_keeps_nothing_that_was_taken_back():
    withdrawn = "Plan 1: Fly.\nScratch that.\n"
    assert labelled_lines(withdrawn, ["Plan 1"]) is None
    assert labelled_lines(withdrawn + "Plan 1: Tea.", ["Plan 1"]) == ["Tea."]
    assert labelled_lines("Dialogue:\nWait, not again.", ["Dialogue"]) == ["Wait, not again."]
