"""The actions of `empathy study`: from flags to calls, and what they print."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy import progress
from parlai_empathy.cli.parlai_functions import parlai_function
from parlai_empathy.cli.study_analysis import analyze
from parlai_empathy.core.options import data_location
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.outputs import check_outputs

if TYPE_CHECKING:
    from parlai_empathy.ratings.rubric import Rubric
    from parlai_empathy.ratings.study.design import Design, Settings
    from parlai_empathy.ratings.study.store import Study

_Opt = Mapping[str, Any]
_RATED = ("likert", "pairwise", "chat")
#: The flags of `create` that only some kinds of study take.
_KINDS_OF_FLAG = {
    **dict.fromkeys(("runs", "unit", "constant", "scenarios"), ("likert", "pairwise")),
    **dict.fromkeys(("agent", "situations", "chats", "turns"), ("chat",)),
    **dict.fromkeys(("items_per_rater", "raters_per_item", "checks"), _RATED),
}
_RANGES = {"checks": (0, 100), "min_seconds": (0, 3600), "timeout_minutes": (0.01, 100_000)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _needed(opt: _Opt, name: str) -> Any:
    if opt[name] is None:
        raise EmpathyError(f"{opt['action']} needs {flag(name)}")
    return opt[name]


def _open(opt: _Opt) -> "Study":
    from parlai_empathy.ratings.study.store import Study

    return Study(Path(opt["study"]))


def _open_to_write(opt: _Opt) -> "Study":
    """Refuse a study that cannot be written before an agent is loaded, or money is spent."""
    from parlai_empathy.ratings.study import store

    folder = Path(opt["study"])
    if store.is_study(folder):
        check_outputs(store.study_files(folder), [opt["input"]])
    return _open(opt)


def _say(*lines: str) -> None:
    """Print lines that may hold the name of a file, a system or a rater."""
    print("\n".join(map(printable, lines)))


def _load_agent(name: str, flags: str) -> tuple[Callable[[Sequence[str]], str], dict[str, Any]]:
    """Give a ParlAI agent as a responder, and its signature."""
    with progress.step(f"Loading the agent {name}"):
        return parlai_function("scripts.study_agents:load_agent", "live chat")(name, flags)


def _port(opt: _Opt) -> int:
    from parlai_empathy.ratings.study.web.serving import DEFAULT_PORT

    return DEFAULT_PORT if opt["port"] is None else opt["port"]


def create(opt: _Opt) -> None:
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
        _say(f"{folder}: a collection of {each:,} conversations, by as many people")
    else:
        raters = len(design.batches) * settings.raters_per_item
        what = "comparisons a pair" if design.is_comparison else "ratings a system"
        _say(f"{folder}: {', '.join(design.systems)}; {each:,} {what}, from about {raters} raters")
    if kind == "likert" and each < 100:
        print("warning: the protocol asks for at least 100 ratings a system")


def _settings(opt: _Opt, kind: str) -> "Settings":
    from parlai_empathy.ratings.study.planning import DEFAULT_SETTINGS

    for name, kinds in _KINDS_OF_FLAG.items():
        if opt[name] is not None and kind not in kinds:
            raise EmpathyError(f"{flag(name)}: is for --kind {' or '.join(kinds)}, not {kind}")
    for name, (low, high) in _RANGES.items():
        if opt[name] is not None and not low <= opt[name] <= high:
            raise EmpathyError(f"{flag(name)} {opt[name]}: give a number from {low} to {high:,}")
    defaults = replace(DEFAULT_SETTINGS[kind], chats=2 if len(opt["agent"] or ()) > 1 else 1)
    names = [field.name for field in fields(defaults)]
    return replace(defaults, **{name: opt[name] for name in names if opt[name] is not None})


def _rubric(opt: _Opt, default: "Rubric") -> "Rubric":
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


def _plan_replies(opt: _Opt, kind: str, settings: "Settings") -> "Design":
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

    listed = _needed(opt, "runs")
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


def _plan_chat(opt: _Opt, settings: "Settings", rubric: "Rubric") -> "Design":
    from parlai_empathy.corpora import catalog, user_files
    from parlai_empathy.ratings.items import System
    from parlai_empathy.ratings.study.planning import plan_chat

    specs = [text.partition("=")[::2] for text in _needed(opt, "agent")]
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


def serve(opt: _Opt) -> None:
    from parlai_empathy.ratings.study.web import serving

    with _open_to_write(opt) as study:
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
            serving.serve(study, responders, host, _port(opt), opt["completion_code"])


def status(opt: _Opt) -> None:
    from parlai_empathy.ratings.study import results
    from parlai_empathy.ratings.study.crowds import mturk

    with _open(opt) as study:
        for name, done, wanted in results.progress(study):
            _say(f"{name}: {done:,} of {wanted:,}")
        raters = study.rows("SELECT name, flag FROM raters ORDER BY id")
        flagged = [rater for rater in raters if rater["flag"]]
        print(f"{len(raters):,} raters, {len(flagged):,} flagged")
        for name, reason in flagged:
            _say(f"  {name}: {reason}")
        if opt["live"] or mturk.published_hits(study, live=False):
            print(mturk.Requester(study, bool(opt["live"])).status())
        if not opt["live"] and mturk.published_hits(study, live=True):
            print("It has HITs on the live site: add --live to see them.")


def estimate(opt: _Opt) -> None:
    from parlai_empathy.ratings.study.crowds import mturk

    with _open(opt) as study:
        print(mturk.estimate(study, mturk.parse_dollars(_needed(opt, "reward"), "--reward")))


def publish(opt: _Opt) -> None:
    from parlai_empathy.ratings.study.crowds.mturk import Requester, parse_dollars

    reward = parse_dollars(_needed(opt, "reward"), "--reward")
    cap = None if opt["max_cost"] is None else parse_dollars(opt["max_cost"], "--max-cost")
    countries = opt["countries"].split(",") if opt["countries"] else ()
    with _open_to_write(opt) as study:
        print(Requester(study, bool(opt["live"])).publish(reward, cap, countries))


def follow_up(opt: _Opt) -> None:
    from parlai_empathy.ratings.study.crowds.mturk import Requester

    with _open_to_write(opt) as study:
        print(getattr(Requester(study, bool(opt["live"])), opt["action"])())


def export(opt: _Opt) -> None:
    from parlai_empathy.ratings.study import results
    from parlai_empathy.ratings.study.conversation_export import export_conversations
    from parlai_empathy.ratings.study.crowds import crowdsourcing_export, mturk_website

    writers: dict[str, Callable[[Study, Path], list[str]]] = {
        "csv": results.export_tables,
        "ed": export_conversations,
        "mturk": mturk_website.export_batch,
        "acute_eval": crowdsourcing_export.export_acute_eval,
        "turn_annotations_static": crowdsourcing_export.export_turn_annotations,
        "model_chat": partial(crowdsourcing_export.export_model_chat, port=_port(opt)),
    }
    folder = Path(_needed(opt, "out"))
    with _open(opt) as study, study.transaction(writes=False):
        _say(*writers[opt["format"] or "csv"](study, folder))


def import_results(opt: _Opt) -> None:
    from parlai_empathy.ratings.study.crowds import crowdsourcing_import, mturk_website
    from parlai_empathy.ratings.study.crowds.imports import Submission, store_submissions

    readers: dict[str, Callable[[Study, Path], Iterable[Submission]]] = {
        "mturk": partial(mturk_website.read_results, is_sandbox=not opt["live"]),
        "acute_eval": crowdsourcing_import.read_acute_eval,
        "turn_annotations_static": crowdsourcing_import.read_turn_annotations,
        "model_chat": crowdsourcing_import.read_model_chat,
    }
    if (name := _needed(opt, "format")) not in readers:
        raise EmpathyError(f"--format {name}: import takes {', '.join(readers)}")
    if name != "mturk" and opt["live"] is not None:
        raise EmpathyError(
            f"--live: is for --format mturk; {name}'s results say where they are from"
        )
    if name == "mturk" and opt["live"] is None:
        raise EmpathyError(
            "a results file does not say where it is from: add --live, or for the sandbox "
            "--live false"
        )
    with _open_to_write(opt) as study:
        print(store_submissions(study, readers[name](study, Path(_needed(opt, "input")))))


ACTIONS: dict[str, Callable[[_Opt], None]] = {
    "create": create,
    "serve": serve,
    "status": status,
    "estimate": estimate,
    "publish": publish,
    **dict.fromkeys(("collect", "approve", "expire"), follow_up),
    "export": export,
    "import": import_results,
    "analyze": analyze,
}
