"""Name each field in which today's observation departs from a release's."""

import copy
import json
import math
from typing import Any, NamedTuple

from public_names import still_accepts

GONE = "<gone>"


class Correction(NamedTuple):
    """New values for some keys of one pinned object."""

    #: The pin's name, then the keys that lead to the object.
    path: tuple[str, ...]
    values: dict[str, Any]
    reason: str

    def applied(self, pins):
        pins = copy.deepcopy(pins)
        if (pinned := value_at(pins, self.path)) != GONE:
            pinned.update(self.values)
        return pins


class Resigning(NamedTuple):
    """New text for a signature's `metrics`. A stored file keeps the text that it was given."""

    then: str
    now: str
    reason: str

    def applied(self, pins):
        computed = json.dumps({name: pin for name, pin in pins.items() if name != "stored"})
        return pins | json.loads(computed.replace(self.then, self.now))


def is_same(path, then, now):
    """Equal, but for the rounding that differs between processors."""
    if isinstance(then, list) and isinstance(now, list):
        pairs = zip(then, now, strict=False)
        return len(then) == len(now) and not any(differences(*pair) for pair in pairs)
    if isinstance(then, bool) or isinstance(now, bool):
        return then is now
    if isinstance(then, int | float) and isinstance(now, int | float):
        return math.isclose(then, now, rel_tol=1e-6, abs_tol=1e-9)
    return then == now


def is_close(path, then, now):
    """As `is_same`, for a network's outputs: processors differ more in single precision."""
    if isinstance(then, float) and isinstance(now, float):
        return math.isclose(then, now, rel_tol=1e-4, abs_tol=1e-4)
    return is_same(path, then, now)


def is_extended(path, then, now):
    """As `is_same`, but a collection may gain members and a function optional arguments."""
    if path[-1] == "()" and now != GONE:
        return still_accepts(then, now)
    if isinstance(then, list) and isinstance(now, list):
        remaining = iter(now)  # Shared by all the searches, so the order must hold too.
        return all(
            any(not differences(old, new, path, is_extended) for new in remaining) for old in then
        )
    return is_same(path, then, now)


def differences(then, now, path=(), fits=is_same):
    """One line for each value that is gone or does not fit. An object may always gain keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            line
            for key, value in then.items()
            for line in differences(value, now.get(key, GONE), (*path, key), fits)
        ]
    if fits(path, then, now):
        return []
    return [f"{path}: was {json.dumps(then)}, is {json.dumps(now)}"]


def value_at(pins, path):
    for key in path:
        if not isinstance(pins, dict) or key not in pins:
            return GONE
        pins = pins[key]
    return pins


def corrected(pins, corrections):
    for correction in corrections:
        pins = correction.applied(pins)
    return pins
