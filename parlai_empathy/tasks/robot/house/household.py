"""Play the person's script, and then the robot's answer, in a house."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.tasks.robot.actions import NO_ACTION, intended_actions
from parlai_empathy.tasks.robot.house import simulator
from parlai_empathy.tasks.robot.house.furnishing import furnish
from parlai_empathy.tasks.robot.house.graph import FILES, House, Spot, length, read_house
from parlai_empathy.tasks.robot.house.rules import (
    STATE_AFTER,
    Action,
    Line,
    Rules,
    parse_line,
    read_rules,
)
from parlai_empathy.tasks.robot.house.simulator import Refused, World

#: Raise it with any change to this package that can change a figure.
VERSION = 1
#: Why an action fails, with a heading for each.
CAUSES = {
    "no_action": "No action named",
    "unknown_action": "Unknown action",
    "held_by_person": "Held by the person",
    "already_so": "Already so",
    "seat_taken": "Seat taken",
    "missing_object": "Not in the house",
    "other": "Other",
}

_WALKS, _PUTS = ("WALK", "RUN"), ("PUTBACK", "PUTIN")


class Failure(Exception):
    def __init__(self, cause: str, detail: str, thing: int | None = None) -> None:
        """`cause` is one of CAUSES, and `thing` is what the line failed at."""
        super().__init__(detail)
        self.cause, self.detail, self.thing = cause, detail, thing


@dataclass(frozen=True)
class Step:
    """A line that was done."""

    character: int
    verb: str
    things: tuple[int, ...]


@dataclass(frozen=True)
class Condition:
    """All that can change about a thing."""

    supports: frozenset[tuple[str, int]]
    holder: int | None
    states: frozenset[str]
    #: What actions made it, such as "cooked".
    made: frozenset[str]


@dataclass(frozen=True)
class Moment:
    world: World
    #: Where everything is. The simulator knows only what is close to what.
    spots: Mapping[int, Spot]
    #: By character, from where it started.
    paths: Mapping[int, tuple[Spot, ...]]
    steps: tuple[Step, ...] = ()
    made: frozenset[tuple[int, str]] = frozenset()

    def condition(self, thing: int) -> Condition:
        holders = [character for character in self.paths if thing in self.world.held_by(character)]
        made = frozenset(word for other, word in self.made if other == thing)
        states = self.world.states(thing)
        return Condition(self.world.supports(thing), min(holders, default=None), states, made)

    def changes_since(self, earlier: "Moment") -> dict[int, Condition]:
        """Give each thing or character that is no longer as it was, with how it is now."""
        steps = self.steps[len(earlier.steps) :]
        touched = sorted({thing for step in steps for thing in (step.character, *step.things)})
        now = {thing: self.condition(thing) for thing in touched}
        return {thing: state for thing, state in now.items() if state != earlier.condition(thing)}


@dataclass(frozen=True)
class Attempt:
    """One action of an answer."""

    name: str
    #: Where the robot ended it, or where it failed.
    spot: Spot
    #: One of CAUSES, and the same in words. Both are empty if it was done.
    cause: str = ""
    detail: str = ""


@dataclass(frozen=True)
class Outcome:
    #: As the person left the house, and as the robot did.
    before: Moment = field(repr=False)
    after: Moment = field(repr=False)
    attempts: Sequence[Attempt]
    changes: Mapping[int, Condition]
    #: The robot's, in metres.
    distance: float

    @property
    def cause(self) -> str:
        """That of the first action to fail; "" if the answer runs to its end."""
        return next((attempt.cause for attempt in self.attempts if attempt.cause), "")


class Household:
    """A house with a person and a robot in it."""

    def __init__(self, house: House, rules: Rules) -> None:
        self.house, self.rules = house, rules
        _refuse_misspelt_rooms(house, rules)
        graph, (self.person, self.robot), start = furnish(house, rules)
        characters = (self.person, self.robot)
        spots = {**house.spots, **dict.fromkeys(characters, start)}
        self.opening = Moment(World.of(graph), spots, dict.fromkeys(characters, (start,)))
        self._scenes: dict[tuple[str, ...], Moment] = {}
        # The baseline and the references meet the same few scripts again and again.
        self._outcome = functools.lru_cache(maxsize=512)(self._act)
        self.things = functools.cache(self._things)

    @classmethod
    def open(
        cls, location: DataLocation, house: str | None = None, house_actions: str | None = None
    ) -> "Household":
        """Use the user's files, or else the usual house, which is downloaded if need be."""
        rules = read_rules(Path(house_actions).expanduser() if house_actions else None)
        path = Path(house).expanduser() if house else FILES.locate(location)[0]
        return cls(read_house(path), rules)

    @functools.cached_property
    def signature(self) -> str:
        """All that the figures depend on, beyond the items and the answers."""
        parts: dict[str, Any] = {"house": self.house.hash, "actions": self.rules.hash}
        parts |= {"virtualhome": simulator.version(), "version": VERSION}
        return "|".join(f"{key}:{value}" for key, value in parts.items())

    def name(self, thing: int) -> str:
        names = {self.person: "person", self.robot: "robot"}
        return names.get(thing) or self.house.nodes[thing].class_name

    def _things(self, name: str) -> list[int]:
        """Give those that a name in a line may stand for."""
        meaning = self.rules.meaning(name)
        preferred = {
            edge.start
            for edge in self.house.edges
            if edge.relation == "ON" and self.house.nodes[edge.end].class_name == meaning.prefer_on
        }
        things = self.house.find(meaning.class_name, meaning.room)
        return sorted(things, key=lambda thing: thing not in preferred)

    def lacking(self) -> list[str]:
        """Give the names in the actions' lines that stand for nothing in this house."""
        lines = [line for action in self.rules.actions.values() for line in action.lines]
        names = {name for line in lines for name, _ in line.objects}
        missing = {name: self.rules.meaning(name) for name in names if not self.things(name)}
        return sorted(
            f"{name} ({meaning.class_name} in the {meaning.room})" if meaning.room else name
            for name, meaning in missing.items()
        )

    def scene(self, script: Sequence[str]) -> Moment:
        """Give the house as the person's script leaves it."""
        if (key := tuple(script)) not in self._scenes:
            moment = self.opening
            for text in script:
                place = f"the person's line {text:.80}"
                self.rules.check(line := parse_line(text, place), place)
                try:
                    moment = self._do(moment, self.person, line, self._bind(line, ()))
                except Failure as failure:
                    raise EmpathyError(f"{self.house.path}: {place} fails: {failure}") from None
            self._scenes[key] = moment
        return self._scenes[key]

    def act(self, script: Sequence[str], answer: str) -> Outcome:
        """Do the answer's actions after the script. One that fails is left out whole."""
        return self._outcome(tuple(script), tuple(intended_actions(answer)))

    def _act(self, script: tuple[str, ...], names: tuple[str, ...]) -> Outcome:
        before = moment = self.scene(script)
        used = tuple(before.changes_since(self.opening))
        attempts = []
        if not names:
            detail = "it names no action, and not <None>"
            attempts.append(Attempt("", moment.spots[self.robot], "no_action", detail))
        for name in (name for name in names if name not in NO_ACTION):
            try:
                if name not in self.rules.actions:
                    raise Failure("unknown_action", "there is no such action")
                moment = self._perform(moment, self.rules.actions[name], used)
                attempts.append(Attempt(name, moment.spots[self.robot]))
            except Failure as failure:
                spot = moment.spots[self.robot if failure.thing is None else failure.thing]
                attempts.append(Attempt(name, spot, failure.cause, failure.detail))
        distance = length(moment.paths[self.robot])
        return Outcome(before, moment, attempts, moment.changes_since(before), distance)

    def _perform(self, moment: Moment, action: Action, used: Sequence[int]) -> Moment:
        is_needed: dict[int, bool] = {}
        for line in action.lines:
            things = self._bind(line, used)
            if line.is_if_needed and (verb := self.rules.verb(line)):
                # The first such line decides for the rest: a tap that was running stays running.
                is_otherwise = STATE_AFTER[verb] not in moment.world.states(things[0])
                if not is_needed.setdefault(things[0], is_otherwise):
                    continue
            moment = self._do(moment, self.robot, line, things)
            named = zip(line.objects, things, strict=True)
            made = {
                (thing, word) for (name, _), thing in named for word in action.makes.get(name, ())
            }
            moment = replace(moment, made=moment.made | made)
        return moment

    def _bind(self, line: Line, used: Sequence[int]) -> tuple[int, ...]:
        """Give the things that the line names. `used` are those that the person has changed."""
        bound = []
        for name, number in line.objects:
            things, meaning = self.things(name), self.rules.meaning(name)
            if meaning.spares:
                things = sorted(things, key=lambda thing: thing in used)
            if number > len(things):
                which = meaning.class_name + (f" ({number})" if number > 1 else "")
                raise Failure("missing_object", f"the {meaning.room or 'house'} has no {which}")
            bound.append(things[number - 1])
        return tuple(bound)

    def _do(self, moment: Moment, character: int, line: Line, things: tuple[int, ...]) -> Moment:
        verb = self.rules.verb(line)
        if verb in _WALKS and moment.world.states(character) & simulator.SEATED:
            moment = self._do(moment, character, Line("StandUp", ()), ())
        moment = replace(moment, steps=(*moment.steps, Step(character, line.verb, things)))
        if not verb:
            return moment
        moment = replace(moment, world=self._after(moment.world, character, verb, things))
        if verb in _PUTS:
            return _moved(moment, things[:1], moment.spots[things[1]])
        if verb not in _WALKS:
            return moment
        goal = moment.spots[things[0]]
        path = (*moment.paths[character], *self.house.way(moment.spots[character], goal))
        moment = replace(moment, paths={**moment.paths, character: path})
        return _moved(moment, [character, *moment.world.held_by(character)], goal)

    def _after(self, world: World, character: int, verb: str, things: tuple[int, ...]) -> World:
        thing = things[0] if things else character
        name = self.name(thing)
        # The simulator may let one character take a thing out of another's hand.
        if verb == "GRAB" and character == self.robot and thing in world.held_by(self.person):
            raise Failure("held_by_person", f"the person holds the {name}", thing)
        try:
            return world.after(character, verb, things)
        except Refused as refusal:
            if STATE_AFTER.get(verb) in world.states(thing):
                detail = f"the {name} is already {STATE_AFTER[verb].lower()}"
                raise Failure("already_so", detail, thing) from None
            if str(refusal).startswith("Too many things on"):
                raise Failure("seat_taken", f"the {name} has no room left", thing) from None
            raise Failure("other", str(refusal) or f"{verb} is refused", thing) from None


def _refuse_misspelt_rooms(house: House, rules: Rules) -> None:
    """A room that the house lacks is allowed, but living_room for livingroom is a slip."""
    rooms = [house.nodes[room].class_name for room in house.rooms]
    by_letters = {re.sub(r"[\W_]", "", room.lower()): room for room in rooms}
    for name, meaning in rules.objects.items():
        room = by_letters.get(re.sub(r"[\W_]", "", (meaning.room or "").lower()))
        if room and meaning.room not in rooms:
            raise EmpathyError(
                f"--house-actions, object {name}: {house.path.name} spells the room "
                f"{meaning.room} as {room}"
            )


def _moved(moment: Moment, things: Sequence[int], spot: Spot) -> Moment:
    """Give the moment with these things, and all that is on or in them, at the spot."""
    moving = list(things)
    for thing in moving:
        moving += [other for _, other in moment.world.contents(thing) if other not in moving]
    return replace(moment, spots={**moment.spots, **dict.fromkeys(moving, spot)})
