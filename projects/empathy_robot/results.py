"""Score the recipe's runs and others' answers, and keep what may be published.

python projects/empathy_robot/results.py RUNS [ENCODER]
"""

import random
import sys
from pathlib import Path

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.benchmark.entries import run_entry
from parlai_empathy.core.display import Grid
from parlai_empathy.core.runs import load_run
from parlai_empathy.report import write_report
from parlai_empathy.report.formats import to_markdown
from parlai_empathy.scoring import score
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.figures import ACTION_KEYS, HEADINGS, MATCHED_KEYS
from parlai_empathy.tasks.robot.stages import STAGES, Setting, stage_examples

HERE = Path(__file__).parent
RUNS = Path(sys.argv[1])
ENCODER = sys.argv[2] if len(sys.argv) > 2 else "sentence-transformers/all-MiniLM-L6-v2"
TEST = robot.load("test")
#: Answers of an independent replication by GitHub user limorgu, where the user has them.
REPLICATION = {
    stage: TEST.path.parent / "third_party_outputs" / f"gpt-4o_{name}.csv"
    for stage, name in (
        ("understanding", "scenario_understanding"),
        ("actions", "empathetic_action"),
    )
}


def scored(answers, stage):
    encoder = None if stage == "actions" else ENCODER
    return score(answers, task="empathy_robot", stage=stage, bertscore=encoder)


def references(stage, position=0):
    examples = stage_examples(TEST, Setting(stage, all_references=True))
    return [example.references[position] for example in examples]


def save_scored(name, answers, stage):
    path = RUNS / "scored" / f"{name}.json"
    scored(answers, stage).save(path)
    return path


def checks(stage):
    right = references(stage)
    systems = {
        "the preferred references": right,
        "the same, shuffled": random.Random(0).sample(right, len(right)),
    }
    if stage == "actions":
        mug = "<get_mug_of_water_puton_bedroomtable>"
        systems |= {
            "the replication's GPT-4o": REPLICATION[stage],
            "the non-preferred responses": references(stage, 1),
            "always the mug of water": [mug] * len(right),
            "always that, then the sofa": [f"{mug}, <sit_bedroom_sofa>"] * len(right),
        }
    found = {
        name: scored(answers, stage).figures
        for name, answers in systems.items()
        if not isinstance(answers, Path) or answers.exists()
    }
    shown = (*ACTION_KEYS, "legality") if stage == "actions" else MATCHED_KEYS
    keys = [key for key in shown if key in found["the same, shuffled"]]
    rows = [[name, *(f"{f[key].value:.4f}" for key in keys)] for name, f in found.items()]
    return Grid(f"Checks: {stage}", ["Answers", *(HEADINGS[key] for key in keys)], rows)


runs = [load_run(path) for path in sorted(RUNS.glob("*.json"))]
named = [(run.signature["stage"], run.name, run.path) for run in runs]
named += [(s, f"{s}-gpt-4o-replication", path) for s, path in REPLICATION.items() if path.exists()]
named.sort(key=lambda entry: STAGES.index(entry[0]))
paths = [save_scored(name, answers, stage) for stage, name, answers in named]
write_report(paths, RUNS / "scored" / "report.html")
write_report(paths, tables := RUNS / "scored" / "report.md")
entries = [run_entry(load_run(path)) for path in paths]
replace_section(HERE, "The three stages (results.py)", tables.read_text("utf-8"), entries)
checked = "\n".join(to_markdown(checks(stage)) for stage in STAGES)
replace_section(HERE, "Checks of the metrics (results.py)", checked)
