"""Change each line of `metrics` in turn, in memory, and name the changes that no test notices:

pytest -p mutants TESTS [--mutate cider.py ranking.py]

Some changes leave the result as it was, such as another start for a search.
"""

import ast
import copy
import gc
import os
import signal
import sys
import time
import types
from collections import defaultdict
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import Phase, settings

import parlai_empathy

METRICS = Path(parlai_empathy.__file__).parent / "metrics"
_SECONDS_A_MUTANT = 60
_OPPOSITES = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.Lt: ast.GtE,
    ast.GtE: ast.Lt,
    ast.Gt: ast.LtE,
    ast.LtE: ast.Gt,
    ast.And: ast.Or,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Or: ast.And,
    ast.BitOr: ast.BitAnd,
}
_NAMES = {"min": "max", "max": "min", "any": "all", "all": "any"}


def pytest_addoption(parser):
    parser.addoption("--mutate", nargs="+", metavar="FILE", help="Only these files of metrics.")


def pytest_collection():
    settings.register_profile("quick", settings.default, phases=[Phase.explicit, Phase.generate])
    settings.load_profile("quick")


def _change(node):
    """Make the node wrong in place, if it is of a kind that can be."""
    if type(getattr(node, "op", None)) in _OPPOSITES:
        node.op = _OPPOSITES[type(node.op)]()
    elif isinstance(node, ast.Compare):
        node.ops[0] = _OPPOSITES[type(node.ops[0])]()
    elif isinstance(node, ast.Name) and node.id in _NAMES:
        node.id = _NAMES[node.id]
    elif isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        node.value = not node.value if isinstance(node.value, bool) else node.value + 1
    else:
        return False
    return True


def _computing_nodes(node):
    if not isinstance(node, ast.Raise | ast.Assert) and getattr(node, "arg", None) != "strict":
        yield node
        for child in ast.iter_child_nodes(node):
            if child is not getattr(node, "annotation", None):
                yield from _computing_nodes(child)


def _mutants(path):
    """(function's name, line, its new code, the change): one a line, or else a lost result."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    owners = [("", tree), *((f"{n.name}.", n) for n in tree.body if isinstance(n, ast.ClassDef))]
    for prefix, owner in owners:
        for function in (n for n in owner.body if isinstance(n, ast.FunctionDef)):
            name, body, changed = prefix + function.name, function.body, set()
            for index, node in enumerate(n for line in body for n in _computing_nodes(line)):
                if getattr(node, "lineno", None) in changed or not _change(copy.deepcopy(node)):
                    continue
                changed.add(node.lineno)
                function.body = copy.deepcopy(body)
                _change(own := [n for s in function.body for n in _computing_nodes(s)][index])
                yield name, node.lineno, _code(tree, path, name), ast.unparse(own)
            if not changed and isinstance(last := body[-1], ast.Return):
                function.body = [*body[:-1], ast.copy_location(ast.Return(), last)]
                yield name, last.lineno, _code(tree, path, name), "return None"
            function.body = body


def _code(tree, path, name):
    code = compile(tree, str(path), "exec")
    for part in name.split("."):
        code = next(c for c in code.co_consts if getattr(c, "co_name", None) == part)
    return code


def _clear_caches():
    for name, module in list(sys.modules.items()):
        if name.startswith("parlai_empathy.metrics."):
            for thing in vars(module).values():
                getattr(thing, "cache_clear", bool)()


def _passes(item):
    return not any(report.failed for report in runtestprotocol(item, log=False))


def _callers(items):
    """Run each test once, to learn which functions it reaches. The quickest come first."""
    callers, seconds, folder = defaultdict(set), {}, str(METRICS)
    for item, following in zip(items, [*items[1:], None], strict=True):

        def note(frame, event, argument, item=item):
            if (code := frame.f_code).co_filename.startswith(folder):
                callers[code.co_filename, code.co_qualname].add(item)

        _clear_caches()
        start = time.process_time()
        sys.settrace(note)
        reports = runtestprotocol(item, log=False, nextitem=following)
        sys.settrace(None)
        seconds[item] = time.process_time() - start
        if any(report.failed for report in reports):
            pytest.exit(f"{item.nodeid} fails with no change made", 2)
    return {key: sorted(found, key=seconds.get) for key, found in callers.items()}


def _survives(function, code, items):
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    signal.alarm(_SECONDS_A_MUTANT)
    try:
        function.__code__ = code
        _clear_caches()
        os._exit(not all(map(_passes, items)))
    finally:
        os._exit(0)  # A fault of this script must not count as a change that was noticed.


def pytest_runtestloop(session):
    session.config.option.tbstyle = "no"
    callers = _callers(session.items)
    functions = {
        (thing.__code__.co_filename, thing.__code__.co_qualname): thing
        for thing in gc.get_objects()
        if type(thing) is types.FunctionType
    }
    for name in session.config.getoption("mutate") or sorted(p.name for p in METRICS.glob("*.py")):
        noticed = total = 0
        for function, line, code, change in _mutants(path := METRICS / name):
            key, total = (str(path), function), total + 1
            if key not in callers or _survives(functions[key], code, callers[key]):
                print(f"  survived: {name}:{line} {function}: {change[:90]}", flush=True)
                session.testsfailed += 1
            else:
                noticed += 1
        print(f"{name}: {noticed} of {total} changes noticed", flush=True)
    return True
