"""`parlai empathy_score`: figures with intervals for any system's replies."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from parlai.core.params import ParlaiParser
from parlai.core.script import ParlaiScript, register_script

from parlai_empathy.errors import EmpathyError
from parlai_empathy.teachers import robot_options
from parlai_empathy.teachers.options import SWITCH, add_data_flag, data_location, positive_int

if TYPE_CHECKING:
    from parlai_empathy.scoring.scorer import Scores

_BREAKDOWN_KEYS = ("p@1,100", "avg_bleu", "rouge_l_f", "bertscore_f", "mean_length")


def add_resampling_flags(group: Any) -> None:
    group.add_argument(
        "--resamples", type=positive_int, default=1000, help="How many bootstrap resamples."
    )
    group.add_argument("--seed", type=int, default=0, help="Seed of the bootstrap.")


@register_script("empathy_score")
class EmpathyScore(ParlaiScript):
    @classmethod
    def setup_args(cls) -> Any:
        parser = ParlaiParser(False, False, "Score any system's replies, with intervals")
        group = parser.add_argument_group("Scoring arguments")
        group.add_argument(
            "replies",
            nargs="?",
            metavar="REPLIES",
            help="One reply a line in test order; JSONL or CSV with ids; world logs; a run; or a "
            "result file of MoEL, MIME or EmpDG.",
        )
        group.add_argument(
            "--protocol",
            choices=("standard", "paper", "moel"),
            default="standard",
            help="How text is cut into tokens: ours, the ED paper's, or MoEL's and MIME's.",
        )
        # ParlAI would load a teacher for an option named `task`.
        group.add_argument(
            "-t", "--task", dest="scored_task", help="The task answered; else empathetic_dialogues."
        )
        group.add_argument(
            "-dt",
            "--datatype",
            dest="scored_split",
            choices=("train", "valid", "test"),
            help="The split answered; else test.",
        )
        group.add_argument(
            "--references",
            nargs="+",
            action="extend",
            metavar="FILE",
            help="Other data, in place of a task. Each further file adds a reference.",
        )
        group.add_argument("--system", help="One system of a result file, or a table's column.")
        group.add_argument(
            "--bertscore",
            nargs="?",
            const="FacebookAI/roberta-large",
            metavar="NAME_OR_FOLDER",
            help="Add BERTScore, with this encoder or else with roberta-large.",
        )
        group.add_argument(
            "--retokenize",
            **SWITCH,
            help="Whether to mend tokenised text for the protocol. Decided from the text if unset.",
        )
        group.add_argument(
            "--breakdown",
            **SWITCH,
            default=False,
            help="Also print scores by positive or negative emotion, by turn and by emotion.",
        )
        add_resampling_flags(group)
        group.add_argument(
            "-rf", "--report-filename", metavar="FILE", help="Save a run, to compare or report."
        )
        group.add_argument(
            "--export-contexts", metavar="FILE", help="Write the inputs as JSON lines, and stop."
        )
        parser.add_parlai_data_path(group)
        add_data_flag(group)
        group = parser.add_argument_group("With -t empathy_robot, or a run of it")
        group.add_argument("--stage", choices=robot_options.STAGE_CHOICES, help="The one answered.")
        robot_options.add_gold_scenario_flag(group)
        robot_options.add_all_references_flag(group)
        robot_options.add_scenarios_flag(group)
        group.add_argument("--spice", metavar="JAR", help="Add SPICE, with your spice-1.0.jar.")
        return parser

    def run(self) -> None:
        from parlai_empathy.scoring import export_contexts, score
        from parlai_empathy.scoring.sources import system_names

        opt = self.opt
        data = {
            "references": [Path(name) for name in opt["references"]] if opt["references"] else None,
            "task": opt["scored_task"],
            "split": opt["scored_split"],
            "data": data_location(opt),
        }
        if bool(opt["replies"]) == bool(opt["export_contexts"]):
            raise EmpathyError("give either a file of replies, first, or --export-contexts FILE")
        if _score_robot(opt):
            return
        if target := opt["export_contexts"]:
            print(f"Wrote {export_contexts(target, **data):,} contexts to {target}")
            return
        options = {k: opt[k] for k in ("protocol", "bertscore", "retokenize", "resamples", "seed")}
        names = [] if opt["system"] else system_names(Path(opt["replies"]))
        for index, system in enumerate(names or [opt["system"]]):
            scores = score(opt["replies"], system=system, **data, **options)
            print("\n" * bool(index) + str(scores))
            if opt["breakdown"]:
                _print_breakdowns(scores)
            if opt["report_filename"]:
                path = Path(opt["report_filename"])
                if len(names) > 1:
                    path = path.parent / f"{path.stem}-{_file_safe(system)}{path.suffix}"
                scores.save(path)
                print(f"Saved the run to {path}")


def _score_robot(opt: Any) -> bool:
    """Whether these were the robot's answers."""
    from parlai_empathy.robot.stages import TASK
    from parlai_empathy.scoring.robot import export_inputs, robot_run, score_robot

    task = opt["scored_task"]
    is_robot = task == TASK or bool(not task and opt["replies"] and robot_run(Path(opt["replies"])))
    own = ("stage", "gold_scenario", "scenarios", "all_references", "spice")
    others = ("system", "retokenize", "breakdown", *["protocol"] * (opt["protocol"] != "standard"))
    if odd := [name for name in (others if is_robot else own) if opt[name]]:
        raise EmpathyError(f"--{odd[0].replace('_', '-')} is {'not ' * is_robot}for -t {TASK}")
    if not is_robot:
        return False
    data = {"split": opt["scored_split"], "data": data_location(opt)}
    data |= {key: opt[key] for key in own[:3]}
    if target := opt["export_contexts"]:
        print(f"Wrote {export_inputs(Path(target), **data):,} inputs to {target}")
        return True
    options = {key: opt[key] for key in (*own[3:], "bertscore", "resamples", "seed")}
    references = [Path(name) for name in opt["references"] or ()]
    print(scores := score_robot(opt["replies"], references=references, **data, **options))
    if opt["report_filename"]:
        scores.save(opt["report_filename"])
        print(f"Saved the run to {opt['report_filename']}")
    return True


def _file_safe(name: str) -> str:
    return re.sub(r"\W+", "-", name)


def _print_breakdowns(scores: "Scores") -> None:
    from parlai_empathy.scoring.diagnostics import GROUPINGS
    from parlai_empathy.scoring.display import Grid, cell_text, is_share, to_text

    keys = [key for key in _BREAKDOWN_KEYS if key in scores.figures]
    for by in GROUPINGS:
        rows = [
            [group, size, *(cell_text(found.get(k), 4 if is_share(k) else 2) for k in keys)]
            for group, (size, found) in scores.breakdown(by).items()
        ]
        if rows:
            print(to_text(Grid(f"By {by}", [by, "examples", *keys], rows)))  # type: ignore[arg-type]
