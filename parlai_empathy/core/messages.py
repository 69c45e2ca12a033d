"""Samples and answers as ParlAI's messages, which are also what a run's logs hold."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from parlai_empathy.core.samples import ASSISTANT, USER, Answer, Prompt, Sample, Turn

#: The role of each line of a message's text; "" where a line goes on with the turn before it.
#: Without it, the text is one turn of the user's.
ROLES = "roles"
#: The fields of a message that are the prompt's details. Any other may be gold.
DETAILS = "details"
_NAMES = "speakers"
_SAMPLE_FIELDS = {
    *("id", "text", "labels", "eval_labels", "label_candidates", "episode_done"),
    *("conv_id", "turn", ROLES, DETAILS, _NAMES),
}
_ANSWER_FIELDS = {"id", "text", "text_candidates", "sorted_scores", "metrics", "episode_done"}


def turn_fields(turns: Sequence[Turn]) -> dict[str, Any]:
    """The turns as a message's text, with who said each line."""
    fields: dict[str, Any] = {"text": "\n".join(turn.text for turn in turns)}
    further_lines = [turn.text.count("\n") for turn in turns]
    sizes = list(zip(turns, further_lines, strict=True))
    fields[ROLES] = [role for turn, more in sizes for role in (turn.role, *[""] * more)]
    if any(turn.name for turn in turns):
        fields[_NAMES] = [turn.name for turn, more in sizes for _ in range(1 + more)]
    return fields


def turns_in(message: Mapping[str, Any]) -> list[Turn]:
    if not (text := message.get("text")):
        return []  # The model's side speaks twice in a row.
    lines = text.split("\n")
    roles, names = message.get(ROLES) or [], message.get(_NAMES) or []
    # A mutator may have rewritten the text, and then nobody knows whose each line is.
    if len(roles) != len(lines):
        return [Turn(USER, text, names[0] if len(names) == len(lines) == 1 else "")]
    if len(names) != len(lines):
        names = [""] * len(lines)
    turns: list[Turn] = []
    for role, line, name in zip(roles, lines, names, strict=True):
        if role or not turns:
            turns.append(Turn(role or USER, line, name))
        else:
            turns[-1] = Turn(turns[-1].role, f"{turns[-1].text}\n{line}", name)
    return turns


def prompt_fields(prompt: Prompt) -> dict[str, Any]:
    """The prompt as a teacher's message, which then has nothing gold."""
    fields = {**turn_fields(prompt.turns), **prompt.details}
    if prompt.choices:
        fields["label_candidates"] = list(prompt.choices)
    if prompt.details:
        fields[DETAILS] = list(prompt.details)
    return fields


def sample_fields(sample: Sample, heard: int = 0) -> dict[str, Any]:
    """The sample as a teacher's message, without the first `heard` turns."""
    prompt = sample.prompt
    fields = {**sample.gold, **prompt_fields(replace(prompt, turns=prompt.turns[heard:]))}
    return fields | {
        "labels": list(sample.references),
        "conv_id": sample.cluster,
        "turn": sample.turn,
    }


def sample_in(message: Mapping[str, Any], prompt: Prompt, labels: Sequence[str]) -> Sample:
    """The sample as it was sent, after whatever mutators did to it. `prompt` is its history's."""
    prompt = replace(prompt, choices=tuple(message.get("label_candidates") or ()))
    shown = _SAMPLE_FIELDS | prompt.details.keys()
    gold = {key: value for key, value in message.items() if key not in shown}
    return Sample(prompt, tuple(labels), message.get("conv_id", ""), message.get("turn", 1), gold)


class History:
    """An episode so far. A message holds only the turns since the last one."""

    def __init__(self) -> None:
        self.turns: list[Turn] = []

    def hear(self, message: Mapping[str, Any]) -> Prompt:
        """Add the message, and give what a model may see of the episode."""
        self.turns += turns_in(message)
        details = {key: message[key] for key in message.get(DETAILS) or () if key in message}
        return Prompt(tuple(self.turns), tuple(message.get("label_candidates") or ()), (), details)

    def say(self, text: str) -> None:
        self.turns.append(Turn(ASSISTANT, text))


def answer_fields(answer: Answer) -> dict[str, Any]:
    """The answer as an agent's message, but for its tallies."""
    fields = dict(answer.fields)
    if answer.text is not None:
        fields["text"] = answer.text
    if answer.ranking:
        fields["text_candidates"] = list(answer.ranking)
    if answer.ranking and answer.ranking_scores is not None:
        fields["sorted_scores"] = list(answer.ranking_scores)
    return fields


def answer_in(message: Mapping[str, Any]) -> Answer:
    """Read any agent's message, but for its metrics."""
    listed, scores = message.get("text_candidates"), message.get("sorted_scores")
    ranking = [] if listed is None else list(listed)
    if scores is None or len(scores) < len(ranking):
        scores = None
    else:
        # ParlAI's rankers give a tensor, which may go on past the candidates that they list.
        scores = scores.tolist() if hasattr(scores, "tolist") else scores
        scores = [float(score) for score in scores[: len(ranking)]]
    fields = {key: value for key, value in message.items() if key not in _ANSWER_FIELDS}
    return Answer(message.get("text"), ranking, scores, fields)
