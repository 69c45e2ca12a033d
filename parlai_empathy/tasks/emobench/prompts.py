"""Put an item's questions into words, with their choices in each of several orders."""

import random
import re
from collections.abc import Sequence

from parlai_empathy.core.samples import Prompt, Sample
from parlai_empathy.tasks.emobench.corpus import LETTERS, Item, Question

_ASKS = {
    "en": {
        "action": "Which of these would it be best for {subject} to do?",
        "response": "Which of these would it be best for {subject} to say?",
        "emotion": "What does {subject} feel in the end?",
        "cause": "What is the cause of what {subject} feels in the end?",
    },
    "zh": {
        "action": "{subject}最好采取以下哪种做法\uff1f",
        "response": "{subject}最好作出以下哪种回应\uff1f",
        "emotion": "{subject}最终有什么感受\uff1f",
        "cause": "{subject}最终产生这种感受的原因是什么\uff1f",
    },
}
_CLOSINGS = {
    "en": "Choose one. Answer with its letter alone.",
    "zh": "请选择一项。只回答该选项的字母。",
}
_CHOICE_LINE = re.compile(rf"^([{LETTERS}])\. (.*)$", re.MULTILINE)


def samples_of(item: Item, language: str, order: int) -> list[Sample]:
    """Give the item's questions in one order of their choices. Order 1 is the file's."""
    samples = []
    for index, question in enumerate(item.questions):
        ask = _ASKS[language][question.topic].format(subject=item.subject)
        reordered = in_order(question, order, seed=f"{item.id}/{question.topic}")
        prompt = worded(f"{item.scenario}\n\n{ask}", reordered.choices, _CLOSINGS[language])
        turn = turn_of(order, index, len(item.questions))
        samples.append(Sample(prompt, (LETTERS[reordered.right],), item.id, turn))
    return samples


def turn_of(order: int, index: int, questions: int) -> int:
    """Number the samples of an item that has so many `questions`: order by order, from 1."""
    return (order - 1) * questions + index + 1


def order_and_index(turn: int, questions: int) -> tuple[int, int]:
    earlier_orders, index = divmod(turn - 1, questions)
    return earlier_orders + 1, index


def in_order(question: Question, order: int, seed: str) -> Question:
    """Rotate the choices, so that the right one stands in each place in turn.

    Once every rotation has been used, the choices are shuffled and rotated anew.
    """
    places = list(range(len(question.choices)))
    round_number, shift = divmod(order - 1, len(places))
    if round_number:
        # random() is the one method whose sequence Python promises to keep.
        uniform = random.Random(f"emobench/{seed}/{round_number}").random
        places.sort(key=lambda _: uniform())
    places = places[shift:] + places[:shift]
    choices = tuple(question.choices[place] for place in places)
    return Question(question.topic, choices, places.index(question.right))


def worded(opening: str, choices: Sequence[str], closing: str) -> Prompt:
    """One message with the whole question, so that any model can answer it."""
    lines = [f"{letter}. {choice}" for letter, choice in zip(LETTERS, choices, strict=False)]
    text = "\n".join([opening, *lines, "", closing])
    return Prompt.of(text.strip(), choices=LETTERS[: len(choices)])


def choices_in(prompt: Prompt) -> list[str]:
    """Read the choices back from the prompt's text, which is all that a run's logs keep."""
    choices: list[str] = []
    for letter, choice in _CHOICE_LINE.findall("\n".join(turn.text for turn in prompt.turns)):
        # A scenario may open with a name such as "A. Smith", so the list starts at the last A.
        choices = [choice] if letter == LETTERS[0] else [*choices, choice]
    return choices
