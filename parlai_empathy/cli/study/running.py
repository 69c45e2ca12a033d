"""The actions that make a study, serve it and follow it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy import progress
from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.parlai_functions import parlai_function
from parlai_empathy.cli.study import crowds
from parlai_empathy.cli.study.options import Flags, needed, open_study, open_to_write, port_of, say
from parlai_empathy.core.options import SWITCH, data_location, positive_int
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.outputs import check_outputs
from parlai_empathy.tasks.robot.options import CONSTANT_HELP, SCENARIOS_HELP

if TYPE_CHECKING:
    from parlai_empathy.ratings.rubric import Rubric
    from parlai_empathy.ratings.study.design import Design, Settings

_SIZE = {"type": positive_int, "metavar": "N"}
_UNIT_HELP = (
    "What is rated: one drawn turn of each conversation, every turn, or each conversation whole "
    "(default: drawn-turn for a corpus, every-turn for logs, conversation for simulated ones)."
)
_UNITS = {"choices": ("drawn-turn", "every-turn", "conversation")}
#: The judge takes it too.
UNIT_FLAG: dict[str, Any] = {"help": _UNIT_HELP, **_UNITS}

FLAGS: Flags = {
    "kind": (
        "create",
        "The kind of study (default: likert).",
        {"choices": ("likert", "pairwise", "chat", "collection")},
    ),
    "runs": (
        "create",
        "Saved runs with world logs, or logged conversations, as FILE or NAME=FILE. In a pairwise "
        "study, gold is one too.",
        {"nargs": "+", "metavar": "RUN"},
    ),
    "unit": ("create", _UNIT_HELP, _UNITS),
    "agent": (
        "create",
        'An agent for live chat, as NAME="-m MODEL FLAGS". Give it once for each.',
        {"action": "append", "metavar": "NAME=FLAGS"},
    ),
    "situations": (
        "create",
        "For live chat: ed (the default) or sample for their test situations, or a file like ED's.",
        {},
    ),
    "constant": ("create", CONSTANT_HELP, SWITCH),
    "scenarios": ("create", SCENARIOS_HELP, {"metavar": "FILE_OR_DIR"}),
    "rubric": ("create analyze", "A JSON file of questions and their scale.", {"metavar": "FILE"}),
    "items": ("create", "Contexts, situations or conversations (default: 100).", _SIZE),
    "items_per_rater": ("create", "Default: 10, and 2 in live chat.", _SIZE),
    "raters_per_item": ("create", "Default: 1, and 3 in a pairwise study.", _SIZE),
    "chats": (
        "create",
        "Agents a rater meets for one situation: 1 is scored, 2 are compared (default: 2 if "
        "there are two).",
        {"type": int, "choices": (1, 2)},
    ),
    "turns": ("create", "The fewest messages to send each agent (default: 3).", _SIZE),
    "checks": ("create", "Attention checks a rater (default: 1).", {"type": int, "metavar": "N"}),
    "min_seconds": ("create", "Flag raters whose median time is lower.", {"type": float}),
    "timeout_minutes": ("create", "When an unanswered item is abandoned.", {"type": float}),
    "seed": ("create", "For the items, their order and sides (default: 0).", {"type": int}),
    "host": ("serve", "The address to listen on (default: 127.0.0.1).", {}),
    "port": ("serve export", "The server's port (default: 8750).", {"type": int}),
    "completion_code": ("serve", "One code for all who finish. It is stored with the study.", {}),
    "reply_timeout": (
        "serve",
        "In live chat, when a rater is told that no reply came (default: 60).",
        {"type": float, "metavar": "SECONDS"},
    ),
}
_RATED = ("likert", "pairwise", "chat")
#: The flags of `create` that only some kinds of study take.
_KINDS_OF_FLAG = {
    **dict.fromkeys(("runs", "unit", "constant", "scenarios"), ("likert", "pairwise")),
    **dict.fromkeys(("agent", "situations", "chats", "turns"), ("chat",)),
    **dict.fromkeys(("items_per_rater", "raters_per_item", "checks"), _RATED),
}
_RANGES = {"checks": (0, 100), "min_seconds": (0, 3600), "timeout_minutes": (0.01, 100_000)}


def _load_agent(name: str, flags: str) -> tuple[Callable[[Sequence[str]], str], dict[str, Any]]:
    """Give a ParlAI agent as a responder, and its signature."""
    with progress.step(f"Loading the agent {name}"):
        return parlai_function("scripts.study_agents:load_agent", "live chat")(name, flags)


def create(opt: Options) -> None:
    from parlai_empathy.ratings.study import planning, store

    folder, kind = Path(opt["study"]), opt["kind"] or "likert"
    store.check_is_new(folder)
    check_outputs(store.study_files(folder), [opt["rubric"], opt["situations"], opt["scenarios"]])
    settings = _settings(opt, kind)
    if kind in ("likert", "pairwise"):
        design = _plan_replies(opt, kind, settings)
    else:
        rubric = _rubric(opt, planning.default_rubric(kind, settings))
        if kind == "chat":
            design = _plan_chat(opt, settings, rubric)
        else:
            design = planning.plan_collection(settings, rubric)
    store.create_study(folder, design)
    each = design.settings.items * settings.raters_per_item
    if kind == "collection":
        say(f"{folder}: a collection of {counted(each, 'conversation')}, by as many people")
    else:
        raters = len(design.batches) * settings.raters_per_item
        noun, owner = ("comparison", "pair") if design.is_comparison else ("rating", "system")
        say(
            f"{folder}: {', '.join(design.systems)}; {counted(each, noun)} a {owner}, from about "
            f"{counted(raters, 'rater')}"
        )
    if design.ties:
        pairs = counted(len(design.ties), "pair of replies is", "pairs of replies are")
        print(f"{pairs} identical: they count as ties, unasked")
    if kind == "likert":
        for first, second, count in planning.often_alike(design):
            say(f"warning: {first} and {second} give the same reply on {count:,} of the items")
    if kind == "likert" and each < 100:
        print("warning: the protocol asks for at least 100 ratings a system")


def _settings(opt: Options, kind: str) -> "Settings":
    from parlai_empathy.ratings.study.planning import DEFAULT_SETTINGS

    for name, kinds in _KINDS_OF_FLAG.items():
        if opt[name] is not None and kind not in kinds:
            raise EmpathyError(f"{flag_of(name)}: is for --kind {' or '.join(kinds)}, not {kind}")
    for name, (low, high) in _RANGES.items():
        if opt[name] is not None and not low <= opt[name] <= high:
            raise EmpathyError(f"{flag_of(name)} {opt[name]}: give a number from {low} to {high:,}")
    defaults = replace(DEFAULT_SETTINGS[kind], chats=2 if len(opt["agent"] or ()) > 1 else 1)
    names = [field.name for field in fields(defaults)]
    return replace(defaults, **{name: opt[name] for name in names if opt[name] is not None})


def _rubric(opt: Options, default: "Rubric") -> "Rubric":
    from parlai_empathy.ratings.rubric import load_rubric

    return load_rubric(Path(opt["rubric"]) if opt["rubric"] else None, default)


def _named(pairs: Iterable[tuple[str, str]], source: str) -> dict[str, str]:
    named: dict[str, str] = {}
    for name, value in pairs:
        if not name or not name.isprintable() or name != name.strip():
            raise EmpathyError(f"{source}: {name!r} cannot be a system's name")
        if name.casefold() in map(str.casefold, named):
            raise EmpathyError(f"{source}: two systems are named {name}; write NAME= before each")
        named[name] = value
    return named


def _plan_replies(opt: Options, kind: str, settings: "Settings") -> "Design":
    from parlai_empathy.core.runs import refuse_run_sources
    from parlai_empathy.ratings.items import CONVERSATION, GOLD, Draw
    from parlai_empathy.ratings.scheme import scheme_of
    from parlai_empathy.ratings.study.planning import plan_draw
    from parlai_empathy.ratings.study.store import study_files
    from parlai_empathy.ratings.units import has_references
    from parlai_empathy.scoring.logged import load_run_or_logs

    def name_and_file(text: str) -> tuple[str, str]:
        name, _, file = text.partition("=")
        return (name, file) if file and not Path(text).exists() else (Path(text).stem, text)

    listed = needed(opt, "runs")
    files = _named((name_and_file(text) for text in listed if text != GOLD), "--runs")
    runs = {name: load_run_or_logs(Path(file)) for name, file in files.items()}
    run_files = [path for run in runs.values() for path in (run.path, run.logs)]
    check_outputs(study_files(Path(opt["study"])), run_files)
    refuse_run_sources(study_files(Path(opt["study"])), runs.values())
    scheme = scheme_of(runs)
    unit = scheme.unit_of(runs, opt["unit"])
    has_gold = unit != CONVERSATION and (not scheme.has_units or has_references(runs))
    with_gold = (kind == "likert" and has_gold) or GOLD in listed
    is_pairwise, location = kind == "pairwise", data_location(opt)
    draw = Draw(runs, with_gold, is_pairwise, settings.items, settings.seed, location, opt)
    draw = replace(draw, unit=unit, is_count_default=opt["items"] is None)
    return plan_draw(draw, settings, _rubric(opt, scheme.rubric(draw)))


def _plan_chat(opt: Options, settings: "Settings", rubric: "Rubric") -> "Design":
    from parlai_empathy.corpora import catalog
    from parlai_empathy.corpora.user_data import user_files
    from parlai_empathy.ratings.items import System
    from parlai_empathy.ratings.study.planning import plan_chat

    specs = [text.partition("=")[::2] for text in needed(opt, "agent")]
    if any(not flags or name.startswith("-") for name, flags in specs):
        raise EmpathyError('--agent: write NAME="-m MODEL FLAGS"')
    if (source := opt["situations"] or "ed") in catalog.CORPORA:
        conversations = catalog.load(source, "test", data_location(opt))
    else:
        conversations = user_files.read(user_files.split_file(Path(source), "test"))
    agents = {}
    for name, flags in _named(specs, "--agent").items():
        respond, signature = _load_agent(name, flags)
        respond(["Hello."])  # A rater should not be the one to find that it cannot talk.
        agents[name] = System(signature, flags=flags)
    return plan_chat(agents, conversations, settings, rubric)


def serve(opt: Options) -> None:
    from parlai_empathy.ratings.study.chat import REPLY_TIMEOUT_SECONDS
    from parlai_empathy.ratings.study.web import serving

    timeout = REPLY_TIMEOUT_SECONDS if opt.get("reply_timeout") is None else opt["reply_timeout"]
    if not 0 < timeout <= 3600:
        raise EmpathyError(f"--reply-timeout {timeout:g}: give seconds above 0, up to 3,600")
    if (code := opt["completion_code"]) is not None and not (code.strip() and code.isprintable()):
        raise EmpathyError(f"--completion-code {code!r}: give the code that raters are to enter")
    with open_to_write(opt) as study:
        responders = {}
        for name, system in study.design.systems.items():
            if system.flags:
                responders[name], now = _load_agent(name, system.flags)
                # Only what was recorded: a later version may add fields.
                if changed := [key for key, was in system.signature.items() if now.get(key) != was]:
                    raise EmpathyError(
                        f"{study.folder}: the agent {name} is not the one that the study was made "
                        f"with: its {changed[0]} differs"
                    )
        host = opt["host"] or "127.0.0.1"
        with progress.idle():
            serving.serve(study, responders, host, port_of(opt), code, timeout)


def status(opt: Options) -> None:
    from parlai_empathy.ratings.study import results, standing

    with open_study(opt) as study, study.transaction(writes=False):
        for name, done, wanted in results.progress(study):
            say(f"{name}: {done:,} of {wanted:,}")
        raters = standing.standings(study)
        flagged = [rater for rater in raters if rater.flag]
        print(f"{counted(len(raters), 'rater')}, {len(flagged):,} flagged")
        for rater in flagged:
            say(f"  {rater.pseudonym}: {rater.flag}")
        if outcomes := Counter(rater.outcome for rater in raters):
            print(", ".join(f"{outcome}: {count:,}" for outcome, count in outcomes.items()))
        print(f"People still needed: {standing.places_needed(study):,}")
    crowds.status(opt)


ACTIONS: dict[str, Callable[[Options], None]] = {"create": create, "serve": serve, "status": status}
