"""List the package's public names and their parameters. Run it to pin a release:

python tests/support/public_names.py > tests/fixtures/names_VERSION.json
"""

import ast
import importlib
import inspect
import json
from inspect import Parameter
from pathlib import Path

import parlai_empathy

_MARKS = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**", Parameter.KEYWORD_ONLY: ":"}


def parameters(thing):
    """As `a b= :c= *rest **more`, where `=` marks a default and `:` a keyword-only one."""
    try:
        listed = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return None
    return " ".join(
        _MARKS.get(p.kind, "") + p.name + "=" * (p.default is not p.empty) for p in listed
    )


def still_accepts(then, now):
    """Whether every call that fitted the parameters `then` fits those `now`."""
    if then is None or now is None:
        return then is None
    old, new = then.split(), now.split()
    by_place = [[p.rstrip("=") for p in own if p[0] not in ":*"] for own in (old, new)]
    required = [{p.lstrip(":") for p in own if p[0] != "*" and p[-1] != "="} for own in (old, new)]
    names = [{"*" * p.count("*") or p.strip(":=") for p in own} for own in (old, new)]
    is_in_place = by_place[1][: len(by_place[0])] == by_place[0]
    if "*" in names[0]:
        is_in_place = by_place[1] == by_place[0]
    return is_in_place and required[1] <= required[0] and names[0] <= names[1]


def find(module, name):
    thing = importlib.import_module(module)
    for part in name.split("."):
        thing = getattr(thing, part)
    return thing


def _defined(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            yield node.name
            if isinstance(node, ast.ClassDef):
                yield from (f"{node.name}.{name}" for name in _defined(node.body))
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "__all__":
            yield from ast.literal_eval(node.value)


def public_names():
    root, names = Path(parlai_empathy.__file__).parent, {}
    for path in sorted(root.rglob("*.py")):
        parts = path.relative_to(root.parent).with_suffix("").parts
        if "parlai_fb" not in parts:
            module = ".".join(parts).removesuffix(".__init__")
            own = _defined(ast.parse(path.read_text(encoding="utf-8")).body)
            names[module] = {name: parameters(find(module, name)) for name in own}
    return names


if __name__ == "__main__":
    rows = (f"{json.dumps(module)}: {json.dumps(own)}" for module, own in public_names().items())
    print("{", ",\n".join(rows), "}", sep="\n")
