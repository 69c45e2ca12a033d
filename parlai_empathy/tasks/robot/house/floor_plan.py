"""Draw what happened in the house, from above, and say it in words."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape

from parlai_empathy.core.run_hooks import Picture
from parlai_empathy.errors import counted
from parlai_empathy.tasks.robot.house.graph import Spot
from parlai_empathy.tasks.robot.house.household import Household, Outcome

_WIDTH, _MARGIN, _LEGEND_HEIGHT = 560, 10, 24
_LINE_HEIGHT, _LETTER_WIDTH = 13, 6
_PERSON, _ROBOT, _THING, _FAILED = "#c77700", "#00609c", "#00784f", "#c4160c"
#: A model that never stops can list hundreds.
_MOST_ACTIONS = 12
#: Larger than a thing's square, which often lies on it.
_END_RADIUS = 8
_STYLE = (
    "text{font:11px sans-serif;paint-order:stroke;stroke:#fff;stroke-width:3px;"
    "stroke-linejoin:round}path{fill:none;stroke-linejoin:round;stroke-linecap:round}"
)


class FloorPlan:
    """The graph's x runs to the right and its z upwards, as in Unity's view from above."""

    def __init__(self, household: Household) -> None:
        self._household, house = household, household.house
        boxes = [box for room in house.rooms if (box := house.nodes[room].box)]
        self._left = min(x - width / 2 for x, _, width, _ in boxes)
        self._top = max(z + depth / 2 for _, z, _, depth in boxes)
        width = max(x + width / 2 for x, _, width, _ in boxes) - self._left
        depth = self._top - min(z - depth / 2 for _, z, _, depth in boxes)
        #: Pixels to the metre.
        self._scale = (_WIDTH - 2 * _MARGIN) / max(width, depth, 1)
        self._height = round(depth * self._scale) + 2 * _MARGIN + _LEGEND_HEIGHT
        self._background = "".join([*self._house(), *self._legend()])

    def draw(self, outcome: Outcome) -> Picture:
        household = self._household
        parts = [
            self._background,
            *self._path(outcome.after.paths[household.person], _PERSON, 5),
            *self._path(outcome.after.paths[household.robot], _ROBOT, 2),
            *self._marks(outcome),
        ]
        svg = (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {self._height}">'
            f'<style>{_STYLE}</style><rect width="100%" height="100%" fill="#fff"/>'
            f"{''.join(parts)}</svg>"
        )
        return Picture(svg, "Floor plan", list(self._caption(outcome)))

    def point(self, x: float, z: float) -> tuple[int, int]:
        """Give the pixel of a place in the house."""
        across, down = x - self._left, self._top - z
        return round(_MARGIN + across * self._scale), round(_MARGIN + down * self._scale)

    def _house(self) -> Iterator[str]:
        house = self._household.house
        yield '<g fill="none" stroke="#5b6675">'
        yield from map(self._box, house.rooms)
        yield '</g><g fill="#e3e8ee" stroke="#fff" stroke-width=".5">'
        solid = ("Furniture", "Appliances")
        yield from (self._box(n.id) for n in house.nodes.values() if n.category in solid)
        yield '</g><g fill="#fff">'
        yield from map(self._box, house.doors)
        yield "</g>"
        for room in house.rooms:
            x, z, _, depth = house.nodes[room].box or (0, 0, 0, 0)
            name = house.nodes[room].class_name
            yield _text(*self.point(x, z - 0.3 * depth), name, "#5b6675", "middle")

    def _box(self, thing: int) -> str:
        if not (box := self._household.house.nodes[thing].box):
            return ""
        x, z, width, depth = box
        left, top = self.point(x - width / 2, z + depth / 2)
        right, bottom = self.point(x + width / 2, z - depth / 2)
        return f'<rect x="{left}" y="{top}" width="{right - left}" height="{bottom - top}"/>'

    def _legend(self) -> Iterator[str]:
        y = self._height - _LEGEND_HEIGHT // 2
        entries = [
            (10, _line([(10, y), (26, y)], _PERSON, 5), "person"),
            (85, _line([(85, y), (101, y)], _ROBOT, 2), "robot"),
            (145, _dot(153, y, "#5b6675", "#fff"), "start"),
            (200, _dot(208, y, "#5b6675", "#5b6675"), "end"),
            (250, _square(258, y, "#fff"), "taken from"),
            (338, _square(346, y, _THING), "changed"),
            (416, _cross(424, y), "failed"),
        ]
        for x, sign, meaning in entries:
            yield sign + _text(x + 21, y + 4, meaning, "#1c2430")
        right = _WIDTH - _MARGIN
        left = right - round(min(self._scale, 50))
        yield _line([(left, y), (right, y)], "#1c2430", 1)
        yield _text(left - 4, y + 4, f"{min(1, 50 / self._scale):.2g} m", "#1c2430", "end")

    def _path(self, path: Sequence[Spot], colour: str, width: int) -> Iterator[str]:
        points = [self.point(spot.x, spot.z) for spot in path]
        yield _line(points, colour, width)
        yield _dot(*points[0], colour, "#fff", width + 3)
        yield _dot(*points[-1], colour, colour, _END_RADIUS + width // 2)

    def _marks(self, outcome: Outcome) -> Iterator[str]:
        labels: dict[tuple[int, int], list[tuple[str, str]]] = defaultdict(list)
        for thing in outcome.changes.keys() - {self._household.robot}:
            start, end = (self.point(*m.spots[thing][:2]) for m in (outcome.before, outcome.after))
            if start != end:
                yield _square(*start, "#fff")
            yield _square(*end, _THING)
            labels[end].append((self._household.name(thing), _THING))
        for number, attempt in enumerate(outcome.attempts[:_MOST_ACTIONS], 1):
            if attempt.cause:
                yield _cross(*(point := self.point(*attempt.spot[:2])))
                labels[point].append(
                    (f"action {number} failed" if attempt.name else "failed", _FAILED)
                )
        yield from _placed(labels)

    def _caption(self, outcome: Outcome) -> Iterator[str]:
        for number, attempt in enumerate(outcome.attempts[:_MOST_ACTIONS], 1):
            what = f"{number}. {attempt.name:.80}" if attempt.name else "The answer"
            yield f"{what} fails: {attempt.detail}." if attempt.cause else f"{what} runs."
        if (more := len(outcome.attempts) - _MOST_ACTIONS) > 0:
            failed = sum(bool(attempt.cause) for attempt in outcome.attempts[_MOST_ACTIONS:])
            yield f"Further actions: {more:,}, of which {counted(failed, 'fails', 'fail')}."
        name, changes = self._household.name, []
        for thing, now in outcome.changes.items():
            before = outcome.before.condition(thing)
            words = sorted(now.made - before.made | now.states - before.states)
            words += [f"{how} the {name(on)}" for how, on in sorted(now.supports - before.supports)]
            changes.append(f"{name(thing)} {', '.join(words).lower()}".strip())
        result = f"Result: {'; '.join(changes)}" if changes else "Nothing changes"
        yield f"{result}. The robot walks {outcome.distance:.1f} m."


def _placed(labels: dict[tuple[int, int], list[tuple[str, str]]]) -> Iterator[str]:
    """Write each label beside its point, and lower down where another is in its way."""
    taken: list[tuple[int, int]] = []
    for (x, y), texts in sorted(labels.items(), key=lambda entry: entry[0][1]):
        for text, colour in sorted(texts):
            free = next(
                line
                for line in itertools.count(max(y - 7, _LINE_HEIGHT))
                if all(abs(x - a) > 70 or abs(line - b) >= _LINE_HEIGHT for a, b in taken)
            )
            taken.append((x, free))
            if x + 9 + _LETTER_WIDTH * len(text) > _WIDTH:
                yield _text(x - 9, free, text, colour, "end")
            else:
                yield _text(x + 9, free, text, colour)


def _text(x: int, y: int, text: str, colour: str, anchor: str = "start") -> str:
    # XML has no way to hold a control character.
    shown = escape("".join(filter(str.isprintable, text)))
    return f'<text x="{x}" y="{y}" fill="{colour}" text-anchor="{anchor}">{shown}</text>'


def _line(points: Sequence[tuple[int, int]], colour: str, width: int) -> str:
    course = "L".join(f"{x} {y}" for x, y in points)
    return f'<path d="M{course}" stroke="{colour}" stroke-width="{width}"/>'


def _dot(x: int, y: int, colour: str, fill: str, radius: int = 5) -> str:
    return f'<circle cx="{x}" cy="{y}" r="{radius}" fill="{fill}" stroke="{colour}"/>'


def _square(x: int, y: int, fill: str) -> str:
    return f'<rect x="{x - 4}" y="{y - 4}" width="8" height="8" fill="{fill}" stroke="{_THING}"/>'


def _cross(x: int, y: int) -> str:
    return f'<path d="M{x - 6} {y - 6}l12 12m0 -12l-12 12" stroke="{_FAILED}" stroke-width="3"/>'
