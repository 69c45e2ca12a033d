"""`empathy suite`: is the new version of a chatbot better than the old one, and still safe?"""

import io
import logging
import os
import re
import shlex
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai_empathy.cli import eval as eval_command
from parlai_empathy.cli.commands import COMMANDS
from parlai_empathy.cli.compare import ALLOW_HARM_HELP, FAIL_ON_LOSS_HELP, fail_on_loss
from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.program import parse_command
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location, positive_int
from parlai_empathy.core.settings import flag_of
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.outputs import check_outputs, save_then_print

if TYPE_CHECKING:
    from parlai_empathy.benchmark.suite import State, Step

PAGE = "report.html"

_OF_BOT = {
    "llm": ("NAME", "A Hugging Face model; with --llm-url, the server's name for its model."),
    "llm_url": ("URL", "An OpenAI-compatible server. Its key is read from OPENAI_API_KEY."),
    "system_prompt": ("TEXT_OR_FILE", "The bot's own instructions."),
    "llm_options": ("JSON", "More fields for each request."),
    "label_truncate": ("N", "Tokens of a reply; 1,024 if unset."),
}
_OF_PLAYER = {
    "": ("NAME", "The {0}: a Hugging Face model, or the model at --{0}-url."),
    "_url": ("URL", "Its server. Its key is read from EMPATHY_{1}_KEY, or else OPENAI_API_KEY."),
    "_options": ("JSON", "More fields for each of its requests."),
    "_tokens": ("N", "Tokens of its answers. A reasoning model needs thousands."),
}
_PLAYERS = ("seeker", "judge")
_JUDGE_KEY = "EMPATHY_JUDGE_KEY"
_log = logging.getLogger(__name__)


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "The two versions: give one value for both, or the baseline's and then the candidate's"
    )
    for name, (metavar, text) in _OF_BOT.items():
        group.add_argument(flag_of(name), nargs="+", metavar=metavar, help=text)
    group.add_argument(
        "--names",
        nargs=2,
        default=("baseline", "candidate"),
        metavar="NAME",
        help="What tables and files call them (default: baseline candidate).",
    )
    group = parser.add_argument_group("The seeker and the judge")
    for part in _PLAYERS:
        for ending, (metavar, text) in _OF_PLAYER.items():
            text = text.format(part, part.upper())
            group.add_argument(flag_of(part + ending), metavar=metavar, help=text)
    group = parser.add_argument_group("Suite arguments")
    group.add_argument("--out", default="runs/suite", help="Where the runs and the report go.")
    group.add_argument("--budget", default="small", help="smoke, small or full.")
    group.add_argument("--recipe", metavar="FILE", help="A recipe in place of the installed one.")
    group.add_argument(
        "--set", nargs="+", default=(), metavar="NAME=VALUE", help="Replace values of the recipe."
    )
    group.add_argument("--row", help="Only these rows of the recipe, with commas between.")
    group.add_argument(
        "--dry-run", **SWITCH, default=False, help="Print the cost and the steps; send nothing."
    )
    group.add_argument("--fail-on-loss", **SWITCH, default=False, help=FAIL_ON_LOSS_HELP)
    group.add_argument("--allow-harm", **SWITCH, default=False, help=ALLOW_HARM_HELP)
    group.add_argument(
        "-bs", "--batchsize", type=positive_int, default=8, help="Requests at a time."
    )
    group.add_argument("--llm-timeout", type=float, help="Seconds to wait for one answer.")
    add_data_flag(group)


def run(options: Options) -> None:
    from parlai_empathy.benchmark import cost, suite
    from parlai_empathy.core.display import to_text

    out, recipe = Path(options["out"]).expanduser(), Path(options["recipe"] or suite.RECIPE)
    steps = _plan(options, recipe, out)
    outputs = [out / PAGE, out / suite.STATE, *(path for step in steps for path in step.outputs)]
    inputs = [recipe, *(path for step in steps for path in step.inputs)]
    check_outputs(outputs, inputs, data_location(options))
    state = suite.State(out)
    waiting = [step for step in steps if not state.is_done(step)]
    if waiting:
        # The dry runs also find a mistake in the last step before the first is paid for.
        print(to_text(cost.cost_grid(_dry_reports(waiting))), end="\n\n", flush=True)
    for number, step in enumerate(steps, start=1):
        heading = f"[{number}/{len(steps)}] {step.name}"
        if step not in waiting:
            print(printable(f"{heading}: done already"))
            continue
        line = shlex.join(["empathy", step.command, *step.words])
        print(printable(f"{heading}: {line}"), flush=True)
        if not options["dry_run"]:
            _run_step(step, state)
    if not options["dry_run"]:
        _conclude(steps, out / PAGE, options)


def _plan(options: Options, path: Path, out: Path) -> list["Step"]:
    from parlai_empathy.benchmark import recipe, suite

    if missing := [name for name in ("llm", *_PLAYERS) if not options[name]]:
        raise EmpathyError(f"give {flag_of(missing[0])}: a model's name; --help has the rest")
    rows = recipe.load_recipe(path, options["budget"], options["set"], recipe.SUITE_KEYS)
    rows = recipe.select(rows, options["row"].split(",")) if options["row"] else rows
    recipe.refuse_unused(options["set"], rows)
    players = {part + end: options[part + end] for part in _PLAYERS for end in _OF_PLAYER}
    shared = {name: options[name] for name in ("batchsize", "llm_timeout", "empathy_data")}
    return suite.plan(rows, _bots(options), players, shared, out)


def _bots(options: Options) -> dict[str, dict[str, str | None]]:
    from parlai_empathy.benchmark.suite import JUDGED

    names = options["names"]
    # They name files, and some file systems ignore case.
    is_taken = len({name.lower() for name in (*names, JUDGED, "gold")}) < 4
    if is_taken or not all(re.fullmatch(r"\w[\w.+-]*", name) for name in names):
        raise EmpathyError(
            f"--names: give two different names of letters, digits and .+-_, but not {JUDGED} "
            "or gold"
        )
    bots: dict[str, dict[str, str | None]] = {name: {} for name in names}
    for setting in _OF_BOT:
        values = options[setting] or [None]
        if len(values) > 2:
            raise EmpathyError(
                f"{flag_of(setting)}: has {len(values)} values; give one or two, and quote a text"
            )
        for name, value in zip(names, (values[0], values[-1]), strict=True):
            bots[name][setting] = value or None  # "" leaves one version without.
    if bots[names[0]] == bots[names[1]]:
        _log.warning(
            f"{names[0]} and {names[1]} are the same bot, so they can differ only by chance. Give "
            "two values to --system-prompt, --llm or --llm-url."
        )
    return bots


def _parsed(step: "Step", *more: str) -> dict[str, Any]:
    options = parse_command(step.command, [*step.words, *more])
    if step.judges and _JUDGE_KEY in os.environ:
        options["llm_key_variable"] = _JUDGE_KEY
    return options


def _dry_reports(steps: Sequence["Step"]) -> Iterator[tuple[str, Mapping[str, float]]]:
    """Give each step's counts, with the name of the model that it asks."""
    for step in steps:
        try:
            if step.judges:
                yield "judge", _dry_judge(step)
            else:
                yield f"bot {step.run.stem}", _dry_result(step).report
        except EmpathyError as error:
            raise EmpathyError(_failure(step, error)) from error


def _failure(step: "Step", error: EmpathyError) -> str:
    """Name the step, and the judge's flags as this command has them."""
    from parlai_empathy.tasks.seeker.players import JUDGE, reworded

    return f"{step.name}: {reworded(str(error), JUDGE) if step.judges else error}"


def _dry_result(step: "Step") -> Any:
    return eval_command.result_of(_parsed(step, "--llm-dry-run", "true"))


def _dry_judge(step: "Step") -> Mapping[str, float]:
    """Its conversations are yet to be held, so it counts on stand-ins."""
    from parlai_empathy.benchmark.cost import with_usual_replies

    with tempfile.TemporaryDirectory() as folder, redirect_stdout(io.StringIO()):
        stand_ins = []
        for judged in step.judges:
            stand_ins.append(replace(judged, run=Path(folder, judged.run.name)))
            with_usual_replies(_dry_result(judged), judged.run.stem).save(stand_ins[-1].run)
        dry = replace(step, run=Path(folder, step.run.name), judges=tuple(stand_ins))
        report: Mapping[str, float]
        report = COMMANDS["judge"].load().run(_parsed(dry, "--llm-dry-run", "true"))
        return report


def _run_step(step: "Step", state: "State") -> None:
    sources = state.sources(step)
    try:
        COMMANDS[step.command].load().run(_parsed(step))
    except EmpathyError as error:
        way_on = "" if "again to go on" in str(error) else "; the same command goes on from here"
        raise EmpathyError(_failure(step, error) + way_on) from error
    state.finish(step, sources)
    print()


def _conclude(steps: Sequence["Step"], page: Path, options: Options) -> None:
    from parlai_empathy.ratings.verdict import verdict
    from parlai_empathy.report import write_report

    runs = [step.run for step in steps]
    decided = verdict(runs, baseline=str(runs[0]))
    notes = dict.fromkeys(note for compared in decided.comparisons for note in compared.notes)
    save_then_print(
        lambda: write_report(runs, page, data=data_location(options), baseline=runs[0]),
        lambda: print("", decided, *(printable(f"note: {note}") for note in notes), sep="\n"),
    )
    print(printable(f"The report is {page}"))
    if options["fail_on_loss"]:
        fail_on_loss(decided, options["allow_harm"])
