"""Have an LLM draft characters, scenarios and ranked responses, and check each step."""

import logging
import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.labelled import ED_EMOTIONS
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.models.llm.answers.replies import TAKING_BACK
from parlai_empathy.models.llm.base import LLM, Prompt, PromptFailed
from parlai_empathy.models.llm.parser import parse_verdict, without_reasoning
from parlai_empathy.models.llm.templates import Templates
from parlai_empathy.tasks.robot.actions import check, parse_actions
from parlai_empathy.tasks.robot.corpus import RobotItem, profile_line
from parlai_empathy.tasks.robot.stages import holds, scene_lines

SCENARIOS_A_CHARACTER = 5

_PROFILE = ("Personality", "Profession", "Hobbies", "Social Relationships", "Life Experiences")
# Decoding is greedy, so all variety has to come from the prompt.
_FIELDS_OF_WORK = (
    *("health care", "teaching", "farming", "transport", "the arts", "science", "retail", "law"),
    *("building", "finance", "catering", "software", "sport", "public service", "manufacturing"),
)
_LABELLED = re.compile(
    r"[\s*#>-]*+(?:\d[.)][\s*]*+)?([A-Za-z][A-Za-z ]{1,24}\d?)[\s*]*+:[\s*]*+(.*)"
)
_BARE_NUMBER = re.compile(r"(?i)(?<!response )(?<!option )(?<![\w.#])(?=[12]\b(?!\.\d))")

_log = logging.getLogger(__name__)


@dataclass
class Draft:
    """One attempt at an item. Its number and the seed decide all its prompts."""

    number: int
    script_id: str
    character: str = ""
    scenario: str = ""
    dialogue: str = ""
    responses: list[str] = field(default_factory=list)
    plans: list[str] = field(default_factory=list)
    preferred: int = 0
    explanation: str = ""
    #: The step and the kind of fault; empty if it passed.
    fault: str = ""
    #: What the model wrote at the step that failed.
    raw_answer: str = ""

    @property
    def character_id(self) -> int:
        return self.number // SCENARIOS_A_CHARACTER

    def as_item(self, scripts: Mapping[str, tuple[str, ...]]) -> RobotItem:
        scene = (str(self.number % SCENARIOS_A_CHARACTER), self.scenario, self.dialogue)
        script = (self.script_id, scripts[self.script_id])
        return RobotItem(str(self.number), profile_line(self.character), *script, *scene, ())


def labelled_lines(text: str, labels: Sequence[str]) -> list[str] | None:
    """The text after each `Label:`, on its line or else the next. None if any is missing."""
    by_label: dict[str, str] = {}
    wanted, label = [name.lower() for name in labels], ""
    for line in without_reasoning(text).splitlines():
        if (match := _LABELLED.fullmatch(line)) and match[1].strip().lower() in wanted:
            label, line = match[1].strip().lower(), match[2]
        elif by_label.get(label) and TAKING_BACK.match(line):
            by_label, label = {}, ""
        if label and not by_label.get(label):
            by_label[label] = one_line(line).strip("`* ")
    values = [by_label.get(name, "") for name in wanted]
    return values if all(values) else None


def read_ranking(text: str) -> tuple[int, str] | None:
    """The better response, from 0, and the explanation. None unless the text is clear."""
    explanation, better = labelled_lines(text, ("Explanation", "Better")) or ("", "")
    # The whole text is read too, since a later line may take the choice back.
    verdicts = {parse_verdict(_BARE_NUMBER.sub("response ", part)) for part in (better, text)}
    if verdicts not in ({"first"}, {"second"}):
        return None
    return int(verdicts == {"second"}), explanation


class Drafter:
    def __init__(
        self,
        llm: LLM,
        templates: Templates,
        scripts: Mapping[str, tuple[str, ...]],
        actions: Sequence[str],
        seed: int,
    ) -> None:
        self._llm, self._templates, self._seed = llm, templates, seed
        self._scripts, self._actions = scripts, actions

    def draft(self, numbers: Sequence[int]) -> list[Draft]:
        drafts = [Draft(n, self._pick(sorted(self._scripts), "script", n)) for n in numbers]
        self._step("character", drafts, self._character_fields, self._read_character)
        self._step("scenario", drafts, self._scenario_fields, self._read_scenario)
        self._step("responses", drafts, self._scene_fields, self._read_responses)
        self._step("ranking", drafts, self._ranking_fields, self._read_ranking)
        return drafts

    def _step(
        self,
        name: str,
        drafts: Sequence[Draft],
        fields: Callable[[Draft], dict[str, Any]],
        read: Callable[[Draft, str], str],
    ) -> None:
        alive = [draft for draft in drafts if not draft.fault]
        texts = [self._templates.render(f"robot_write_{name}", fields(draft)) for draft in alive]
        distinct = list(dict.fromkeys(texts))  # Several drafts share a character.
        try:
            done = dict(zip(distinct, self._llm.complete([*map(_whole, distinct)]), strict=True))
        except PromptFailed as failure:
            number = alive[texts.index(distinct[failure.index])].number
            raise EmpathyError(
                f"draft {number}, {name}: {failure}. If this draft always fails, "
                "--llm-skip-failures goes on without it"
            ) from None
        for draft, text in zip(alive, texts, strict=True):
            answer = done[text]
            if answer.failed:
                _log.warning(printable(f"Skipped draft {draft.number}, {name}: {answer.failed}"))
                fault = "failed"
            elif answer.refused or answer.cut_off:
                fault = "refused" if answer.refused else "cut_off"
            else:
                fault = read(draft, answer.text)
            if fault:
                draft.fault, draft.raw_answer = f"{name}: {fault}", answer.text

    def _pick(self, options: Sequence[Any], *purpose: object) -> Any:
        # random() is the one method whose sequence Python promises to keep.
        return options[int(random.Random(f"{self._seed}/{purpose}").random() * len(options))]

    def _character_fields(self, draft: Draft) -> dict[str, Any]:
        hints = {"age": range(19, 80), "field": _FIELDS_OF_WORK, "emotion": ED_EMOTIONS}
        picked = {name: self._pick(x, name, draft.character_id) for name, x in hints.items()}
        return {"number": draft.character_id + 1, **picked}

    def _read_character(self, draft: Draft, text: str) -> str:
        if not (values := labelled_lines(text, _PROFILE)):
            return "unreadable"
        draft.character = " ".join(f"{a}: {b}\n" for a, b in zip(_PROFILE, values, strict=True))
        return ""

    def _scenario_fields(self, draft: Draft) -> dict[str, Any]:
        return {
            "number": draft.number + 1,
            "character": profile_line(draft.character),
            "script": self._scripts[draft.script_id],
            "emotion": self._pick(ED_EMOTIONS, "mood", draft.number),
        }

    def _read_scenario(self, draft: Draft, text: str) -> str:
        if not (values := labelled_lines(text, ("Scenario", "Dialogue"))):
            return "unreadable"
        draft.scenario, draft.dialogue = values[0], values[1].strip('"\u201c\u201d')
        shown = scene_lines(draft.as_item(self._scripts), with_scenario=False)
        return "gives_itself_away" if holds(shown, draft.scenario) else ""

    def _scene_fields(self, draft: Draft) -> dict[str, Any]:
        lines = scene_lines(draft.as_item(self._scripts), with_scenario=True)
        return {"lines": lines, "actions": self._actions}

    def _read_responses(self, draft: Draft, text: str) -> str:
        if not (values := labelled_lines(text, ("Response 1", "Response 2", "Plan 1", "Plan 2"))):
            return "unreadable"
        # A model tends to write its better idea first, and to prefer what it reads first.
        step = self._pick((1, -1), "order", draft.number)
        draft.responses, draft.plans = values[:2][::step], values[2:][::step]
        if faults := [fault for response in values[:2] for fault in check(response, self._actions)]:
            return faults[0].kind
        if any(map(parse_actions, draft.plans)):
            return "plan_is_no_prose"
        return "both_the_same" if values[0] == values[1] else ""

    def _ranking_fields(self, draft: Draft) -> dict[str, Any]:
        first, second = draft.responses
        return self._scene_fields(draft) | {"first": first, "second": second}

    def _read_ranking(self, draft: Draft, text: str) -> str:
        if not (ranking := read_ranking(text)):
            return "unreadable"
        draft.preferred, draft.explanation = ranking
        return ""


def _whole(text: str) -> Prompt:
    return lambda: iter([text])
