"""`empathy judge`: a model rates saved runs, or is checked against people's ratings."""

import logging
from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from parlai_empathy import progress
from parlai_empathy.cli.flags import Options
from parlai_empathy.cli.study.running import UNIT_FLAG
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location, positive_int
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.models.llm.settings import LLMOptions
from parlai_empathy.outputs import check_outputs, files_under, save_then_print
from parlai_empathy.tasks.robot import options as robot_options

if TYPE_CHECKING:
    from parlai_empathy.ratings.judge.base import Judge, Results
    from parlai_empathy.ratings.judge.evaluation import JudgedRun
    from parlai_empathy.ratings.judge.ready_rater import ReadyRater

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_ITEMS = 100
READY = "ready"
REASONED_TOKENS = 400
_ADDED_BY_PARLAI = ("parlai_home", "datapath", "override", "starttime")
_log = logging.getLogger(__name__)


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("What to do")
    group.add_argument(
        "--runs",
        nargs="+",
        metavar="FILE",
        help="Rate the replies of these saved runs, or files of logged conversations. The word "
        "gold adds the gold replies.",
    )
    group.add_argument("--unit", **UNIT_FLAG)
    group.add_argument(
        "--reasons",
        **SWITCH,
        default=False,
        help="Have an LLM give its reasons, save them with each verdict, and list the worst "
        f"replies with them. An answer then has {REASONED_TOKENS} tokens by default.",
    )
    group.add_argument(
        "--pairwise", **SWITCH, default=False, help="Compare each two runs, in both orders."
    )
    group.add_argument(
        "--validate",
        nargs="+",
        metavar="RATINGS",
        help="Measure agreement with a study, a table of ratings, a public set, or a judge.",
    )
    group.add_argument(
        "--fit",
        nargs="+",
        metavar="RATINGS",
        help="Adapt the ready rater to these, save it as --rater, and check it on a fifth.",
    )
    group.add_argument(
        "--speakers",
        **SWITCH,
        default=False,
        help="Tell an LLM who said each line, where the task's turns do not alternate.",
    )
    group.add_argument("--rubric", metavar="FILE", help="Questions and scale, as in a study.")
    group.add_argument(
        "--items",
        type=positive_int,
        help=f"Conversations to draw: {DEFAULT_ITEMS}; but all of logs and simulated runs, or to "
        "check a learned rater.",
    )
    group.add_argument("--seed", type=int, default=0, help="Seed for drawing them.")
    group.add_argument(
        "--bertscore",
        nargs="?",
        const="FacebookAI/roberta-large",
        metavar="NAME_OR_FOLDER",
        help="Check BERTScore beside the judge, with this encoder or else with roberta-large.",
    )
    group.add_argument(
        "-rf", "--report-filename", help="Save the results as a run, and every rating beside it."
    )
    group = parser.add_argument_group("For runs of empathy_robot")
    group.add_argument("--constant", **SWITCH, default=True, help=robot_options.CONSTANT_HELP)
    robot_options.add_scenarios_flag(group)
    add_data_flag(group)
    group = parser.add_argument_group("The judge")
    group.add_argument(
        "--rater",
        metavar="FILE",
        help=f"A learned rater, in place of --llm. The word {READY} needs no file.",
    )
    group.add_argument(
        "--encoder",
        metavar="NAME_OR_FOLDER",
        help=f"The learned rater's sentence encoder. Defaults to {DEFAULT_ENCODER}.",
    )
    LLMOptions.add_flags(group)
    group.add_argument(
        "--llm-skip-failures",
        **SWITCH,
        default=False,
        help="Go on without a prompt that always fails. It is in no figure, and the "
        "signature names it.",
    )
    group.add_argument(
        "--no-cuda", **SWITCH, default=False, help="Keep the judge and BERTScore on the CPU."
    )
    group.add_argument(
        "-bs", "--batchsize", type=positive_int, default=8, help="Prompts at a time."
    )


def run(opt: Options) -> dict[str, float]:
    from parlai_empathy.ratings.judge.evaluation import JudgedRun

    _check_flags(opt)
    _check_outputs(opt)
    judge, results = _judge_runs(opt) if opt["runs"] else _check_against_ratings(opt)
    judged = JudgedRun.of(judge, results, opt["seed"], opt["llm_dry_run"])

    def save() -> None:
        if opt["report_filename"]:
            flags = {key: value for key, value in opt.items() if key not in _ADDED_BY_PARLAI}
            judged.save(Path(opt["report_filename"]), flags)

    save_then_print(save, lambda: _show(judged))
    return judged.report


def _show(judged: "JudgedRun") -> None:
    from parlai_empathy.core.display import Grid, to_text
    from parlai_empathy.core.signature import signature_line
    from parlai_empathy.ratings.judge import worst

    if judged.cost:
        costs = (f"{key} {round(value, 3):,}" for key, value in judged.cost.items())
        print("  ".join(costs), end="\n\n")
    for table in judged.tables:
        if table.title == worst.TITLE:
            print(worst.as_text(table), end="\n\n")
            continue
        rows = [list(map(_rounded, table.columns, row)) for row in table.rows]
        print(to_text(Grid(table.title, table.columns, rows, table.note)), end="\n\n")
    print(f"signature: {printable(signature_line(judged.signature))}")


def _rounded(column: str, cell: str | float | None) -> str | float | None:
    """Round a figure for the terminal. A small p-value must not read as 0."""
    is_p_value = column in ("p", "Holm p")
    return round(cell, 3) if isinstance(cell, float) and not is_p_value else cell


def _check_flags(opt: Options) -> None:
    if bool(opt["runs"]) == bool(opt["validate"] or opt["fit"]):
        raise EmpathyError("give --runs, or else --validate or --fit")
    if opt["fit"] and (opt["llm"] or not opt["rater"]):
        raise EmpathyError("--fit needs --rater FILE, to save the rater in, and no --llm")
    if bool(opt["llm"]) == bool(opt["rater"]):
        raise EmpathyError(
            f"name one judge: --llm NAME_OR_FOLDER, --rater {READY}, or --rater FILE"
        )
    needs = [("pairwise", "runs"), ("speakers", "runs"), ("encoder", "rater")]
    needs += [("speakers", "llm"), ("llm_dry_run", "llm"), ("llm_url", "llm")]
    needs += [("unit", "runs"), ("reasons", "llm")]
    for flag, needed in needs:
        if opt[flag] and not opt[needed]:
            raise EmpathyError(f"--{flag.replace('_', '-')} needs --{needed}")
    if opt["reasons"] and opt["llm_likelihood"]:
        raise EmpathyError(
            "--reasons needs a judge that writes, and --llm-likelihood writes nothing"
        )
    if opt["bertscore"] and opt["runs"]:
        raise EmpathyError("--bertscore needs --validate or --fit; for runs, see empathy score")


def _check_outputs(opt: Options) -> None:
    from parlai_empathy.core.runs import refuse_run_sources
    from parlai_empathy.ratings.judge.inputs import listed_runs, run_files
    from parlai_empathy.ratings.judge.ratings_file import ratings_paths

    outputs = [opt["report_filename"], opt["rater"] if opt["fit"] else None]
    if opt["report_filename"]:
        sets = [*(opt["fit"] or ()), *(opt["validate"] or ())]
        outputs += ratings_paths(Path(opt["report_filename"]), len(sets) or 1)
    if not any(outputs):
        return
    names = [*(opt["validate"] or ()), *(opt["fit"] or ()), *run_files(opt["runs"] or ())]
    names += [opt["rubric"], opt["scenarios"], None if opt["fit"] else opt["rater"]]
    names += [opt["llm_prompts"], opt["llm"], opt["encoder"], opt["bertscore"]]
    inputs = [Path(name).expanduser() for name in names if name]
    inputs += [file for path in inputs if path.is_dir() for file in files_under(path)]
    check_outputs(outputs, inputs, data_location(opt))
    refuse_run_sources(outputs, listed_runs(opt["runs"] or ()))


def _open_judge(opt: Options) -> "Judge":
    with progress.step("Loading the judge"):
        if opt["rater"] == READY and not Path(READY).is_file():
            from parlai_empathy.ratings.judge.ready_rater import ready_rater

            return ready_rater(data_location(opt), opt["encoder"])
        if opt["rater"]:
            from parlai_empathy.ratings.judge.rater import Rater

            path = Path(opt["rater"])
            return Rater.load(path, opt["encoder"], opt["no_cuda"], data_location(opt))
        from parlai_empathy.models.llm.base import open_llm
        from parlai_empathy.ratings.judge.llm import LLMJudge

        options = LLMOptions.of(opt)
        if opt["reasons"] and options.label_truncate == LLMOptions.label_truncate:
            options = replace(options, label_truncate=REASONED_TOKENS)
        templates, llm = options.templates(), open_llm(options.for_back_end())
        return LLMJudge(llm, templates, opt["llm_likelihood"], reasons=opt["reasons"])


def _judge_runs(opt: Options) -> tuple["Judge", "Results"]:
    from parlai_empathy.ratings.items import Draw
    from parlai_empathy.ratings.judge.evaluation import Plan, judge_runs
    from parlai_empathy.ratings.judge.inputs import load_runs
    from parlai_empathy.ratings.scheme import scheme_of

    runs, with_gold = load_runs(opt["runs"])
    scheme = scheme_of(runs)
    if opt["rater"] and not scheme.suits_learned_rater:
        raise EmpathyError("--rater rates conversations; judge these runs with --llm")
    if opt["reasons"] and not scheme.has_units:
        raise EmpathyError("--reasons: is for conversations, and these runs hold none")
    count = opt["items"] or DEFAULT_ITEMS
    draw = Draw(runs, with_gold, opt["pairwise"], count, opt["seed"], data_location(opt), opt)
    draw = replace(draw, unit=scheme.unit_of(runs, opt["unit"]), is_count_default=not opt["items"])
    plan = Plan.of(draw, Path(opt["rubric"]) if opt["rubric"] else None, opt["speakers"])
    judge = _open_judge(opt)
    return judge, judge_runs(judge, plan)


def _rater_to_adapt(opt: Options) -> "ReadyRater | None":
    """The ready rater has its own encoder, so with another one the fit starts from nothing."""
    from parlai_empathy.models.profile.profiler import PartMissing
    from parlai_empathy.ratings.judge.ready_rater import ready_rater

    if opt["encoder"]:
        return None
    try:
        return ready_rater(data_location(opt))
    except PartMissing as missing:
        _log.warning(f"Fitting on these ratings alone. {missing}")
        return None


def _check_against_ratings(opt: Options) -> tuple["Judge", "Results"]:
    from parlai_empathy.ratings.judge.base import Results
    from parlai_empathy.ratings.judge.inputs import load_ratings
    from parlai_empathy.ratings.judge.validation import Validation

    rubric_path = Path(opt["rubric"]) if opt["rubric"] else None
    fitted = opt["fit"] or []
    sets = load_ratings([*fitted, *(opt["validate"] or ())], rubric_path)
    results, scorer = Results(), None
    if opt["bertscore"] and not opt["llm_dry_run"]:
        from parlai_empathy.models.encoders.bertscore import BertScorer

        scorer = BertScorer(opt["bertscore"], no_cuda=opt["no_cuda"])
        results.fields["bertscore"] = scorer.settings
    if fitted:
        from parlai_empathy.ratings.judge.fitting import fit_rater

        chosen = [ratings for ratings, _ in sets[: len(fitted)]]
        encoder = opt["encoder"] or DEFAULT_ENCODER
        rater = fit_rater(chosen, encoder, opt["no_cuda"], _rater_to_adapt(opt))
        rater.save(Path(opt["rater"]))
        print(printable(f"Saved a rater of {', '.join(rater.heads)} to {opt['rater']}"), end="\n\n")
        judge: Judge = rater
    else:
        judge = _open_judge(opt)
    count = opt["items"] or (DEFAULT_ITEMS if opt["llm"] else None)
    for ratings, rubric in sets:
        Validation(judge, rubric, count, opt["seed"], scorer).run(ratings, results)
    return judge, results
