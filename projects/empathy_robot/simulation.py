"""Act out the references and others' answers in VirtualHome.

python projects/empathy_robot/simulation.py RUNS

It saves the runs and a report with floor plans in RUNS, and keeps their table in results.md.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.benchmark.entries import run_entry
from parlai_empathy.core.display import Grid
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.report import write_report
from parlai_empathy.report.formats import to_markdown
from parlai_empathy.scoring import score
from parlai_empathy.scoring.comparing.comparison import compare
from parlai_empathy.tasks.robot import corpus as robot
from parlai_empathy.tasks.robot.constant import constant_answer
from parlai_empathy.tasks.robot.house.household import CAUSES, Household
from parlai_empathy.tasks.robot.house.metric import COLUMNS

RUNS = Path(sys.argv[1])
TEST = robot.load("test")
PREFERRED, OTHER = ([item.responses[n].actions for item in TEST.items] for n in range(2))
SYSTEMS = {
    "Preferred references": PREFERRED,
    "Other references": OTHER,
    "GPT-4o, replication": TEST.path.parent / "third_party_outputs/gpt-4o_empathetic_action.csv",
    "Constant": [constant_answer("actions", PREFERRED, TEST.actions)] * len(PREFERRED),
    "Always the TV": ['<switchon_tv>, <dialogue>:"I am here for you."'] * len(PREFERRED),
    "Speech alone": ['<None>, <dialogue>:"I am here for you."'] * len(PREFERRED),
}

results = {}
for name, answers in SYSTEMS.items():
    started = time.process_time()
    results[name] = score(answers, task="empathy_robot", stage="actions", simulate=True, name=name)
    print(f"{name}: {time.process_time() - started:.1f} s of CPU")
    results[name].save(RUNS / f"{name}.json")

shown = [column for column in COLUMNS if column.is_shown]
rows = []
for name, result in results.items():
    shares = {heading: result.figures[f"failed_{cause}"].value for cause, heading in CAUSES.items()}
    causes = ", ".join(f"{heading.lower()} {n:.0f}" for heading, n in shares.items() if n)
    rows.append([name, *(result.figures[column.key] for column in shown), causes])
headings = ["Answers", *(column.heading for column in shown), "Failures (%)"]
table = to_markdown(Grid("Acted out", headings, rows))
print(table)
print(compare({name: results[name] for name in ("GPT-4o, replication", "Preferred references")}))

household = Household.open(DataLocation.of())
for name in ("Preferred references", "Other references"):
    failures = Counter()
    for item, answer in zip(TEST.items, SYSTEMS[name], strict=True):
        failed = [a for a in household.act(item.script, answer).attempts if a.cause]
        failures.update(f"{attempt.name}: {attempt.detail}" for attempt in failed[:1])
    print(f"\n{name} fail at", *(f"{n:>4} {what}" for what, n in failures.most_common()), sep="\n")

in_report = {name: results[name] for name in ("Other references", "GPT-4o, replication")}
write_report(in_report, RUNS / "report.html")
entries = [run_entry(result.as_run()) for result in results.values()]
replace_section(Path(__file__).parent, "Acted out (simulation.py)", table, entries)
