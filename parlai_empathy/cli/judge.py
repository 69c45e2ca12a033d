"""`empathy judge`: a model rates saved runs, or is checked against people's ratings."""

import logging
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from parlai_empathy.cli.flags import Options
from parlai_empathy.core.options import SWITCH, add_data_flag, data_location, positive_int
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.models.llm.settings import LLMOptions
from parlai_empathy.outputs import check_outputs, files_under, save_then_print
from parlai_empathy.tasks.robot import options as robot_options

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_ITEMS = 100
_ADDED_BY_PARLAI = ("parlai_home", "datapath", "override", "starttime")

_log = logging.getLogger(__name__)


def add_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("What to do")
    group.add_argument(
        "--runs",
        nargs="+",
        metavar="FILE",
        help="Rate the replies of these saved runs. The word gold adds the gold replies.",
    )
    group.add_argument(
        "--pairwise", **SWITCH, default=False, help="Compare each two runs, in both orders."
    )
    group.add_argument(
        "--validate",
        nargs="+",
        metavar="RATINGS",
        help="Measure agreement with people: a study, a table of ratings, or a public set.",
    )
    group.add_argument(
        "--fit",
        nargs="+",
        metavar="RATINGS",
        help="Fit a rater on these, save it as --rater, and check it on a held-out fifth.",
    )
    group.add_argument("--rubric", metavar="FILE", help="Questions and scale, as in a study.")
    group.add_argument(
        "--items",
        type=positive_int,
        help=f"Conversations to draw: {DEFAULT_ITEMS}, but all to check a learned rater.",
    )
    group.add_argument("--seed", type=int, default=0, help="Seed for drawing them.")
    group.add_argument(
        "--bertscore",
        nargs="?",
        const="FacebookAI/roberta-large",
        metavar="NAME_OR_FOLDER",
        help="Check BERTScore beside the judge, with this encoder or else with roberta-large.",
    )
    group.add_argument("-rf", "--report-filename", help="Save the results as a run.")
    group = parser.add_argument_group("For runs of empathy_robot")
    group.add_argument("--constant", **SWITCH, default=True, help=robot_options.CONSTANT_HELP)
    robot_options.add_scenarios_flag(group)
    add_data_flag(group)
    group = parser.add_argument_group("The judge")
    group.add_argument("--rater", metavar="FILE", help="A learned rater, in place of --llm.")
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
    from parlai_empathy.core.runs import save_run
    from parlai_empathy.core.signature import make_signature
    from parlai_empathy.metrics.replies import TEXT_SETTINGS
    from parlai_empathy.ratings.judge.base import MODEL_JUDGED, Results
    from parlai_empathy.ratings.judge.llm import LLMJudge

    _check_flags(opt)
    _check_outputs(opt)
    judge, results = _judge_runs(opt) if opt["runs"] else _check_against_people(opt)
    cost: dict[str, float] = {}
    if isinstance(judge, LLMJudge):
        cost = judge.report()
        if opt["llm_dry_run"]:
            del cost["llm_unparsed"]
            results = Results(fields=results.fields)
        elif judge.unparsed:
            results.tables.append(judge.unparsed_table())
            if warning := judge.cut_off_note():
                results.add_note(warning)
                _log.warning(warning)
        results.report |= cost
        results.fields |= judge.coverage()
    fields = {"task": "empathy_judge", "kind": MODEL_JUDGED, **results.fields}
    fields |= {"seed": opt["seed"], "metrics": TEXT_SETTINGS}
    signature = make_signature(fields, judge.signature())

    def save() -> None:
        if opt["report_filename"]:
            flags = {key: value for key, value in opt.items() if key not in _ADDED_BY_PARLAI}
            path = Path(opt["report_filename"])
            save_run(path, results.report, signature, flags, tables=results.tables)

    save_then_print(save, lambda: _show(cost, results.tables, signature))
    return results.report


def _show(cost: dict[str, float], tables: Any, signature: dict[str, Any]) -> None:
    from parlai_empathy.core.display import Grid, to_text
    from parlai_empathy.core.signature import signature_line

    if cost:
        print("  ".join(f"{key} {round(value, 3):,}" for key, value in cost.items()), end="\n\n")
    for table in tables:
        rows = [[round(c, 3) if isinstance(c, float) else c for c in row] for row in table.rows]
        print(to_text(Grid(table.title, table.columns, rows, table.note)), end="\n\n")
    print(f"signature: {printable(signature_line(signature))}")


def _check_flags(opt: Options) -> None:
    if bool(opt["runs"]) == bool(opt["validate"] or opt["fit"]):
        raise EmpathyError("give --runs, or else --validate or --fit")
    if opt["fit"] and (opt["llm"] or not opt["rater"]):
        raise EmpathyError("--fit needs --rater FILE, to save the rater in, and no --llm")
    if bool(opt["llm"]) == bool(opt["rater"]):
        raise EmpathyError("name one judge: --llm NAME_OR_FOLDER, or --rater FILE")
    needs = {"pairwise": "runs", "encoder": "rater", "llm_dry_run": "llm", "llm_url": "llm"}
    for flag, needed in needs.items():
        if opt[flag] and not opt[needed]:
            raise EmpathyError(f"--{flag.replace('_', '-')} needs --{needed}")
    if opt["bertscore"] and opt["runs"]:
        raise EmpathyError("--bertscore needs --validate or --fit; for runs, see empathy score")


def _check_outputs(opt: Options) -> None:
    from parlai_empathy.core.runs import refuse_run_sources
    from parlai_empathy.ratings.judge.inputs import listed_runs, run_files

    outputs = [opt["report_filename"], opt["rater"] if opt["fit"] else None]
    if not any(outputs):
        return
    names = [*(opt["validate"] or ()), *(opt["fit"] or ()), *run_files(opt["runs"] or ())]
    names += [opt["rubric"], opt["scenarios"], None if opt["fit"] else opt["rater"]]
    names += [opt["llm_prompts"], opt["llm"], opt["encoder"], opt["bertscore"]]
    inputs = [Path(name).expanduser() for name in names if name]
    inputs += [file for path in inputs if path.is_dir() for file in files_under(path)]
    check_outputs(outputs, inputs, data_location(opt))
    refuse_run_sources(outputs, listed_runs(opt["runs"] or ()))


def _open_judge(opt: Options, alternating: bool = True) -> Any:
    if opt["rater"]:
        from parlai_empathy.ratings.judge.rater import Rater

        return Rater.load(Path(opt["rater"]), opt["encoder"], opt["no_cuda"])
    from parlai_empathy.models.llm.base import open_llm
    from parlai_empathy.ratings.judge.llm import LLMJudge

    templates = LLMOptions.of(opt).templates()
    settings = LLMOptions.of(opt).for_back_end()
    return LLMJudge(open_llm(settings), templates, opt["llm_likelihood"], alternating)


def _judge_runs(opt: Options) -> tuple[Any, Any]:
    from parlai_empathy.ratings.judge.inputs import draw_items, load_runs
    from parlai_empathy.ratings.judge.judging import compare_items, rate_items
    from parlai_empathy.ratings.rubric import LIKERT, PAIRWISE, load_rubric
    from parlai_empathy.tasks.robot.rating import robot_stage

    runs, with_gold = load_runs(opt["runs"])
    if stage := robot_stage(runs):
        return _judge_robot(opt, stage, runs, with_gold)
    default = PAIRWISE if opt["pairwise"] else LIKERT
    rubric = load_rubric(Path(opt["rubric"]) if opt["rubric"] else None, default)
    count = opt["items"] or DEFAULT_ITEMS
    items, fields = draw_items(runs, with_gold, opt["pairwise"], count, opt["seed"], rubric)
    judge = _open_judge(opt, alternating=fields["judged_task"] != "empathy_esconv")
    results = (compare_items if opt["pairwise"] else rate_items)(judge, items, rubric)
    results.fields = fields
    return judge, results


def _judge_robot(opt: Options, stage: str, runs: Any, with_gold: bool) -> tuple[Any, Any]:
    from parlai_empathy.ratings.judge.inputs import judged_fields
    from parlai_empathy.ratings.judge.judging import compare_items, rate_items
    from parlai_empathy.ratings.rubric import load_rubric
    from parlai_empathy.ratings.study.design import Settings
    from parlai_empathy.tasks.robot import corpus as robot
    from parlai_empathy.tasks.robot.judging import add_ratings, add_win_rates
    from parlai_empathy.tasks.robot.rating import plan_scenes, robot_rubric

    if opt["rater"]:
        raise EmpathyError("--rater rates conversations; judge the robot's runs with --llm")
    kind, location = "pairwise" if opt["pairwise"] else "likert", data_location(opt)
    default = robot_rubric(stage, opt["pairwise"])
    rubric = load_rubric(Path(opt["rubric"]) if opt["rubric"] else None, default)
    settings = Settings(items=opt["items"] or DEFAULT_ITEMS, seed=opt["seed"], checks=0)
    source = (location, opt["scenarios"], opt["constant"])
    items = plan_scenes(kind, runs, with_gold, settings, rubric, *source).items
    judge = _open_judge(opt)
    if opt["pairwise"]:
        add_win_rates(results := compare_items(judge, items, rubric), items, stage)
    else:
        legal = robot.load("test", location).actions
        add_ratings(results := rate_items(judge, items, rubric), items, rubric, stage, legal)
    results.fields = {"stage": stage, **judged_fields(kind, runs, items, rubric)}
    return judge, results


def _check_against_people(opt: Options) -> tuple[Any, Any]:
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
        judge = fit_rater(chosen, opt["encoder"] or DEFAULT_ENCODER, opt["no_cuda"])
        judge.save(Path(opt["rater"]))
        print(printable(f"Saved a rater of {', '.join(judge.heads)} to {opt['rater']}"), end="\n\n")
    else:
        judge = _open_judge(opt)
    count = opt["items"] or (DEFAULT_ITEMS if opt["llm"] else None)
    for ratings, rubric in sets:
        Validation(judge, rubric, count, opt["seed"], scorer).run(ratings, results)
    return judge, results
