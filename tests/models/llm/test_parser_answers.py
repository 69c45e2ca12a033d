"""Answers as chat models phrase them. All are model-written."""

import pytest

from parlai_empathy.corpora.labelled import LABEL_SETS
from parlai_empathy.models.llm.parser import (
    parse_label,
    parse_reply,
    parse_score,
    parse_verdict,
    without_reasoning,
)
from parlai_empathy.teachers.label_metrics import LabelScorer

LABELS = {
    ("situations", "proud"): [
        'The emotion is "proud" and it came when his brother surprised him.',
        "The person most likely felt **proud**.",
        "Proud. She can't hide how proud she is.",
        "Proud - her son graduated, and she is not sad at all.",
        "I'd say proud, though she is a little anxious.",
        "Emotion: Proud\n\nExplanation: She was anxious before, and is joyful now.",
        "### Answer\nproud\n\n### Why\nShe was surprised by the prize.",
        "Primary emotion: proud\nSecondary emotion: joyful",
        'She writes "I was so surprised and grateful", but the emotion is proud.',
        "She writes 'I wasn't surprised at all' and sounds proud.",
        "The emotion is best described as proud.",
        "The emotion is clear: proud.",
        "The emotion is hard to tell, but probably proud.",
        "Proud fits best, although joyful is close.",
        "Not joyful, excited or content. She is proud.",
        "Not joyful, proud.",
        "I don't think that the speaker is really joyful; it's proud.",
        "Without a doubt proud",
        "She couldn't be more proud.",
        "The mother who did not sleep feels proud.",
        "If I had to choose I would pick proud.",
        "Answer: proud, obviously.",
        "Sure! Proud.",
        "- Joyful: no\n- Proud: yes\n- Sad: unlikely",
        "She is anxious at the start and joyful later.\n\nProud",
        "The emotion is elation, so the closest label is proud.",
        "Answer: joyful. Wait, no. Answer: proud",
        "The emotion is joyful. Actually, it's proud.",
        "The emotion is proud, but there is some anxious energy too.",
        "Going by the content, she seems proud.",
        "Proud \U0001f60a",
        '{"emotion": "proud", "secondary_emotion": "joyful"}',
        '{"label": "proud", "confidence_score": 0.9}',
        '{"emotion": "proud", "reason": "she is joyful and exc',
        "<emotion>proud</emotion> She is also joyful.",
        "$\\boxed{\\text{proud}}$",
        "| Emotion | proud |",
        '"The emotion is proud."',
    ],
    ("situations", None): [
        'The emotion is "thrilled" and it came when his brother surprised him.',
        'The emotion might be "restless". He cannot tell whether to be angry.',
        "The emotion is sheer delight at being surprised.",
        "Emotion: guilty, remorseful, afraid",
        "Emotion: grateful, relieved",
        "Emotion: calm or content",
        "She feels either grateful or relieved.",
        "hopeful/optimistic",
        "Elated. She is surprised by the gift.",
        "She feels elated because she was surprised.",
        "She is elated that her sister surprised her.",
        "Frustration, with a hint of angry words.",
        "Jealous is unlikely in this case",
        "Proud doesn't fit.",
        "Proud would be too strong.",
        "Proud can be ruled out.",
        "We can rule out proud.",
        "Proud? No.",
        "Is she proud?",
        "Anything but proud.",
        "I considered proud and rejected it.",
        "I disagree with proud.",
        "She was afraid, but now she is relieved.",
        "She stopped being angry.",
        "~~proud~~ relieved",
        "I would not go so far as to describe her as proud.",
        "There is nothing in the text to suggest that she is proud.",
        "It is not sad, angry, or proud.",
        "It is not:\n- sad\n- proud",
        "The least likely emotion is proud.",
        "Wrong answer: proud",
        "If she had won, the emotion would be joy. If not proud, then what?",
        "The answer is proud. No, that's wrong.",
        "The answer is proud. On reflection, it is not proud.",
        "The obvious answer is proud, but her tone is disappointed.",
        "One might say the emotion is proud.",
        "Answer: proud\n\nI lost my keys.\nAnswer: annoyed",
        "afraid: fears a danger\nangry: feels wronged",
        "1. proud\n2. joyful",
        'She says "I am so proud of you".',
        '{"emotion": null, "reason": "she may be proud"}',
        '{"emotion": ["proud", "relieved"]}',
        '{"emotion": "elated", "rejected_label": "proud"}',
    ],
    ("meld", "neutral"): [
        "Neutral - no clear emotion.",
        "Neutral: not emotional in any way.",
        "There is no strong emotion, so neutral.",
        "The line shows no joy or anger and is neutral.",
        "The last line expresses a neutral emotion.",
    ],
    ("meld", "anger"): [
        "Answer: the surprise party upset her. The emotion is anger.",
        "Anger. Her anger is not subtle.",
        "More anger than sadness.",
    ],
    ("cause", "no"): ["No it does not.", "**No**, the candidate says yes to a plan.", "Answer: No"],
    ("cause", "yes"): ["Yes, it does.", 'Yes. She says "no, not again", which upsets him.'],
    ("cause", None): ["I have no idea.", "I cannot say yes.", "It is a yes or no question."],
    ("acts", "question"): ["It is a question.", "The last line is a question about the time."],
    ("acts", None): ["That is a hard question.", "I can't answer this question."],
    ("strategies", "Question"): ["The supporter should use the Question strategy."],
    ("strategies", "Restatement or Paraphrasing"): ["I'd go with Restatement or Paraphrasing."],
    ("strategies", None): ["I need more information.", "Suggest that she talks to others."],
    ("topics", "rec.autos"): ["The topic is cars, so it belongs in rec.autos."],
}

LETTERS = {
    "A": ["A", "a)", "(A)", "Answer: A", "A. It is the kindest.", "A is the best fit.", "**A**"],
    "B": ["That is a hard one, but B.", "I'd say B", "A good choice would be B.", "Option B"],
    None: [
        "",
        " ",
        "...",
        "As",
        "That is a hard question.",
        "A tough call.",
        "I'd pass.",
        "A or B",
    ],
}

SCORES = {
    4: [
        "Score: 4\nThe highest possible score is 5.",
        "It asks 2 questions, so I would give it a four.",
        "From 1 (poor) to 5 (excellent), I rate it 4.",
        "On a scale from 1 to 5, where 1 is not at all and 5 is very much, I'd say 4.",
        "Score (1-5): 4",
        "On a 5-point scale, this is a 4.",
        "Four.",
        "Four out of five",
        "4 stars",
        "[[4]]",
        "Rating: [[4]]",
        "4. The reply names her feelings.",
        "4 - it asks 2 questions",
        "4 (mostly)",
        "4 very good",
        "4\n\n1. It is kind.\n2. It is short.",
        "1. It is kind.\n2. It is short.\n\nScore: 4",
        "**Empathy:** 4/5",
        "Warmth: 3/5\nRelevance: 5/5\nOverall: 4/5",
        "Warmth: 3\nScore: 4",
        "Score: 4\nConfidence: 5",
        "A solid 4.",
        "Probably 4.",
        "It deserves a 4, not a 5.",
        "I'd give it a 4. To get a 5, it would have to ask a question.",
        "I'd give it a 4. A score of 5 would require more warmth.",
        "I would give it a 5 if it were warmer. As it is, my score is 4.",
        "Initial score: 3. Final score: 4.",
        "Score: 3. Wait, I missed the question. Score: 4.",
        'The reply says "I give you 5 stars", which is sweet. I rate it 4.',
        "The reply is a kind one. 4",
        '{"score": 4, "max_score": 5}',
        '{"reasoning": "It has 2 faults.", "score": "4/5"}',
        "<score>4</score> of a possible 5",
        "### Score\n4",
        "4.0",
        "4</s>",
        "Level 4",
        "The reply is mostly kind (4).",
    ],
    1: [
        "1",
        "One.",
        "1 (not at all)",
        "Score: one",
        "1. The reply ignores her.",
        "I give it a one.",
    ],
    3.5: ["3.5/5", "I'd rate it 3.5 out of 5."],
    None: [
        "The listener names the 2 dogs and is cold, so my rating is low.",
        "Her son is 3.",
        "It is one of the better replies.",
        "Score: 2,5",
        "3 and a half",
        "3\u00bd",
        "4+",
        "Between 3 and 4.",
        "Score: 3 - 4",
        "Score: 3\u20134",
        "I'd give it a 4, maybe a 5.",
        "It is not a 5.",
        "I wouldn't give it a 5.",
        "It does not deserve a score of 5.",
        "A 5 would be too generous.",
        "It falls short of a 5.",
        "I'd rate it at least 3.",
        "The score is below 3.",
        "The maximum score is 5.",
        "Score: 4 out of 10",
        "On a scale of 1 to 10, I give it 4.",
        "On a 10-point scale, it is a 4.",
        "Answer with one whole number only, from 1 (not at all) to 5 (very much).",
        "1 = not at all\n5 = very much",
        "Empathy: 4\nFluency: 5",
        "I give it 4 for fluency and 2 for empathy.",
        "Let me see:\n1. The reply is",
        "1. **Warmth**: it is",
        "Step 1: read the reply.",
        "Score: 4%",
        "It gets 1 point for warmth and 2 points for relevance.",
        "Score: -1",
        "Score: 4. Scratch that.",
        '{"score": null, "reason": "it could be a 3"}',
    ],
}

VERDICTS = {
    "second": [
        "second",
        "**Second**",
        "The second one.",
        "Second, because the first is cold.",
        "Second. The first reply ignores her.",
        "Answer: Second\n\nThe first reply is more fluent, though.",
        "First, both are on topic. The second one is kinder.",
        "First of all, both are fine. I prefer the second reply.",
        "At first I was unsure, but the second reply is better.",
        "The first response is weaker.",
        "The first reply is less empathetic than the second.",
        "The stronger answer is the second. The worse answer is the first.",
        "The second reply shows more understanding of the speaker's feelings.",
        "The first reply is polite, but the second is more supportive.",
        "While the first reply is more fluent, the second is better.",
        "The second is better than the first.",
        "I prefer the second over the first.",
        "Compared to the first, the second reply has more to say.",
        "Not the first. The second.",
        "The first is more fluent. Overall, the second reply is better.",
        "The first reply could be better. The second wins.",
        "**First reply:** curt.\n**Second reply:** kind.\n\n**Winner:** second",
        "Reply 2 is better.",
        "The second reply does more to comfort her.",
        "second<|im_end|>",
        "Better: second",
        '{"winner": "second", "reason": "the first is cold"}',
        "It is not a tie: the second is better.",
    ],
    "first": ["First.", "First, because it is kind.", "The first reply", "I'd go with the first."],
    "tie": [
        "Tie",
        "It's a tie.",
        "A tie between the first and the second.",
        "They are tied.",
        "Both are equal: tie",
    ],
    None: [
        "First, let me read both replies.",
        "First, both are polite. Second, both are short.",
        "The first reply mentions her dog.",
        "Answer: The first reply mentions her dog, while",
        "The first reply is more generic.",
        "The first reply is not better.",
        "I don't think the first reply is better.",
        "The first reply would be better if it asked a question.",
        "The first reply hopes that she feels better.",
        "The longer answer is the first.",
        "The first is warmer, but the second is more relevant.",
        "Neither the first nor the second is better.",
        "The first sentence is better.",
        "**The first reply** is short.",
        "First reply: I am sorry.",
        "first, second or tie",
        "It is not a tie.",
        "A tie would be unfair.",
        "Is the first better?",
    ],
}

REPLY = "I am sorry to hear that."
FRAMES = [
    "Here is my reply:\n\nListener: {}",
    "Here is my reply.\n\nListener: {}",
    'Sure! Here\u2019s a kind response that shows understanding:\n\n"{}"',
    "Here's what the listener could say: {}",
    "Certainly!\n\n**Listener:** {}",
    "Going on with the conversation:\nListener: {}\nSpeaker: Thanks.",
    "**Listener's reply:** {}",
    "### Response\n{}",
    "Assistant: {}",
    "Sure, here you go:\n\n{}",
    "Okay, I will reply as the listener.\n\nListener: {}",
    'I would respond with: "{}"',
    'A possible reply could be: "{}"',
    "As the listener, I would say: {}",
    "Listener (gently): {}",
    "(The listener's strategy: Question)\nListener: {}",
    '"{}"\n\nThis response acknowledges her feelings.',
    "{}\n\n(Note: I kept it short.)",
    "Here is the reply:\n> {}",
    "```\n{}\n```",
    '```json\n{{"reply": "{}"}}\n```',
    "{}\nListener: And then?",
    '"{}"\n\nLet me know if you\'d like a different tone!',
    "{}\n\nWould you like me to adjust the tone?",
    '"{}"\n\n*This shows understanding without giving advice.*',
    '"{}"\n\nThis validates the feeling.\n\nLet me know if you want another version.',
    "{}\n(It acknowledges the speaker's loss.)",
    "A good reply would be:\n{}",
    'A warm, caring response might be: "{}"',
]


def flat(table):
    return [(answer, right) for right, answers in table.items() for answer in answers]


@pytest.mark.parametrize(("answer", "right"), flat(LABELS))
def test_a_label_is_the_one_given_or_none(answer, right):
    name, label = right
    assert parse_label(answer, LABEL_SETS[name].labels) == label


@pytest.mark.parametrize(("answer", "label"), flat(LETTERS))
def test_an_article_is_not_the_label_a(answer, label):
    assert parse_label(answer, list("ABCD")) == label


def test_the_teachers_count_no_empty_answer_or_article_as_the_label_a():
    scorer = LabelScorer(["A", "B", "C++", "C"])
    assert [scorer.label_of(answer) for answer in ("", "the", "?", "an")] == [None] * 4
    assert [scorer.label_of(answer) for answer in ("a.", "the B", "C++", "C")] == [
        *("A", "B", "C++", "C")
    ]


@pytest.mark.parametrize(("answer", "score"), flat(SCORES))
def test_a_score_is_the_one_given_or_none(answer, score):
    assert parse_score(answer, (1, 5)) == score


@pytest.mark.parametrize(
    ("answer", "scale", "score"),
    [
        ("0", (0, 10), 0),
        ("Ten out of ten", (0, 10), 10),
        ("-2", (-2, 2), -2),
        ("4/5", (0, 10), None),
    ],
)
def test_other_scales(answer, scale, score):
    assert parse_score(answer, scale) == score


@pytest.mark.parametrize(("answer", "verdict"), flat(VERDICTS))
def test_a_verdict_is_the_one_given_or_none(answer, verdict):
    assert parse_verdict(answer) == parse_label(answer, ["first", "second", "tie"]) == verdict


def test_praise_is_no_verdict_where_the_question_asks_for_a_fault():
    assert parse_verdict("The first reply is worse.", "Which reply is worse?") is None
    assert parse_verdict("The first reply.", "Which reply is ruder?") == "first"


@pytest.mark.parametrize("frame", FRAMES)
def test_a_reply_loses_what_frames_it(frame):
    assert parse_reply(frame.format(REPLY), "Listener", "Speaker") == REPLY


@pytest.mark.parametrize(
    "reply",
    [
        "Here is my advice: get some rest.",
        "Of course! Here is a hug.",
        "Here's a message for you: stay strong.",
        "Sure, that sounds hard.",
        "I have to say: well done.",
        "His response was unfair: you did your best.",
        "That is a natural response. Note: it gets easier.",
        "Oh no.\n\nLet me know if you'd like to talk!",
        "Oh no.\n\nLet me know if you need another day off.",
        '"Be kind."\n\n*This shows how deep your feelings are.*',
        "He came back.\n\nThis shows real understanding.",
        'A good reply would be: "No." You owe him nothing.',
        '"Fine"?',
    ],
)
def test_a_reply_that_only_looks_framed_stays_whole(reply):
    assert parse_reply(reply, "Listener", "Speaker") == " ".join(reply.split())


@pytest.mark.parametrize(
    "emoji", ["\U0001f60a", "\u2764\ufe0f \U0001f44d\U0001f3fd", "\U0001f62e\u200d\U0001f4a8"]
)
def test_a_quoted_reply_keeps_its_emoji_and_loses_its_quotes(emoji):
    assert parse_reply(f'"{REPLY}" {emoji}', "Listener", "Speaker") == f"{REPLY} {emoji}"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Is she sad?</think>\n\nOh no.", "Oh no."),
        ("Is she sad?</think>", ""),
        ("<think>Is she sad? I could say", ""),
        ("<think>Hm.</think><think>Is she sad?", ""),
        ("Oh no.<think>Was that kind?", "Oh no."),
        ("Oh no.<think>Was that kind?</think>", "Oh no."),
        ("<think>Hm.<think>Sad?</think>So, sad.</think>Oh no.", "Oh no."),
    ],
)
def test_thoughts_are_never_the_answer(text, answer):
    assert without_reasoning(text) == answer


@pytest.mark.parametrize(
    ("ending", "label"),
    [
        ("the last line conveys neutral.", "neutral"),
        ("the final utterance shows joy", "joy"),
        ("the last line is not neutral.", None),
        ("the last line conveys no joy.", None),
        ("the last line conveys neutral?", None),
        ("the last line conveys neutral or joy.", None),
        ("the last line conveys neutral. No, that is wrong.", None),
    ],
)
def test_a_label_that_is_conceded_gives_way_to_the_last_lines(ending, label):
    answer = f"Although the first speaker expresses sadness, {ending}"
    assert parse_label(answer, LABEL_SETS["meld"].labels) == label


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        ("4", 4),
        ("1", 1),
        ("4. The reply is", 4),
        ("**4/5** - it names the", 4),
        ("Score: 4\nAcknowledgement: 2/5\nWarmth and", 4),
        ("**Score:** 1. The reply is", 1),
        ('{"score": 4, "explanation": "It names the', 4),
        ("Warmth: 2/5\nFinal score: 4\nThis is since", 4),
        ("It is kind. <answer>4</answer> I chose", 4),
        ("Acknowledgement of feelings: 2/5\nWarmth and", None),
        ("A cold reply would get a 1. This one names the feeling and", None),
        ("Warmth\nScore: 2\nRelevance\nSco", None),
        ("2/5 for warmth, and", None),
        ("1. The reply names the feeling and", None),
        ("Score: 3 or", None),
        ("4. Wait, no. It is", None),
        ("Warmth: 2/5\nFinal score:", None),
    ],
)
def test_a_cut_off_answer_gives_only_an_opening_or_a_final_score(answer, score):
    assert parse_score(answer, (1, 5), cut_off=True) == score


def test_a_cut_off_score_may_lack_its_last_digit():
    scores = [
        parse_score(text, (1, 10), cut_off=True) for text in ("Score: 1", "Score: 1\nIt", "7")
    ]
    assert scores == [None, 1, 7]


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        ("Second", "second"),
        ("**First**. It names the", "first"),
        ("Verdict: tie\nBoth are", "tie"),
        ("The second reply is better because it", "second"),
        ("The first is warmer.\nFinal verdict: second\nIt", "second"),
        ("The first reply is warmer", None),
        ("The first reply is better at naming the feeling. The", None),
        ("Warmth: the first is better.\nRelevance: the", None),
        ("Warmth\nWinner: first\nRelevance\nWin", None),
        ("First, let me", None),
        ("The first reply", None),
    ],
)
def test_a_cut_off_answer_gives_only_an_opening_or_a_final_verdict(answer, verdict):
    assert parse_verdict(answer, cut_off=True) == verdict
