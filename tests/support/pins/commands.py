"""The command line and the study server: flags, defaults, choices, presets, prompts and routes."""

import re
from pathlib import Path

from parlai.core import loader
from parlai.core.mutators import MUTATOR_REGISTRY, setup_mutator_registry
from parlai.core.opt import Opt
from parlai.core.params import ParlaiParser

import parlai_empathy
from parlai_empathy.files import file_sha256
from parlai_empathy.models.llm.templates import BUNDLED
from parlai_empathy.plugin import registry
from parlai_empathy.study import planning
from parlai_empathy.study.store import Study, create_study
from parlai_empathy.study.web import make_app
from pins.names import default, plain

_PRESETS = Path(parlai_empathy.__file__).parent / "plugin" / "parlai_fb" / "opt_presets"


def _flag(action):
    described = {"dest": action.dest, "default": default(action.default), "nargs": action.nargs}
    described |= {"const": plain(action.const), "required": action.required}
    described["repeats"] = re.search("Append|Extend", type(action).__name__) is not None
    described["choices"] = action.choices and sorted(action.choices, key=str)
    # empathy_study opens each flag's help with the actions that take it.
    if takers := re.match(r"\(([a-z, ]+)\) ", action.help or ""):
        described["actions"] = sorted(takers[1].split(", "))
    return described


def _flags(parser):
    flags = {name: _flag(action) for name, action in parser._option_string_actions.items()}
    flags["<positionals>"] = [_flag(action) for action in parser._get_positional_actions()]
    # A class may set the default of a flag that only some scripts have.
    flags["<defaults>"] = {name: default(value) for name, value in parser._defaults.items()}
    return flags


def _selected_flags(arguments):
    parser = ParlaiParser(True, True)
    parser.add_extra_args(arguments.split())
    return _flags(parser)


def _changed(flags, stock):
    """Without ParlAI's own flags, unless their defaults were changed."""
    return {name: flag for name, flag in flags.items() if flag != stock.get(name)}


def _is_ours(kind):
    return kind.__module__.startswith("parlai_empathy.")


def _routes(folder):
    settings = planning.DEFAULT_SETTINGS["collection"]
    rubric = planning.default_rubric("collection", settings)
    create_study(folder / "study", planning.plan_collection(settings, rubric))
    with Study(folder / "study") as study:
        routes = make_app(study).routes
    return sorted(f"{method} {route.path}" for route in routes for method in route.methods)


def observe(folder):
    registry.register_scripts()
    setup_mutator_registry()
    stock = _selected_flags("")
    observed = {}
    for option, names in (("-t", registry.TEACHERS), ("-m", registry.AGENTS)):
        for name in names:
            observed[f"{option} {name}"] = _changed(_selected_flags(f"{option} {name}"), stock)
    for name, mutator in MUTATOR_REGISTRY.items():
        if _is_ours(mutator):
            parser = mutator.add_cmdline_args(ParlaiParser(False, False))
            observed[f"--mutators {name}"] = _changed(_flags(parser), stock)
    for name, script in sorted(loader.SCRIPT_REGISTRY.items()):
        if _is_ours(script.klass):
            observed[name] = _flags(script.klass.setup_args())
    for path in sorted(_PRESETS.rglob("*.opt")):
        name = path.relative_to(_PRESETS).with_suffix("").as_posix()
        observed[f"-o {name}"] = {key: default(v) for key, v in Opt.load_init(name).items()}
    # Users replace a prompt by its file's name, and their answers are cached under its text.
    observed["prompts"] = {path.name: file_sha256(path)[:16] for path in sorted(BUNDLED.iterdir())}
    observed["routes"] = _routes(folder)
    return observed
