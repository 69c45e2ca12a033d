"""Open a release's stored files, and say what each holds."""

import csv
import gzip
import json
import re
import shutil
from pathlib import Path

from parlai_empathy.benchmark import recipe, runner
from parlai_empathy.benchmark.results import result_tables
from parlai_empathy.corpora import robot
from parlai_empathy.runs import load_run
from parlai_empathy.scripts.study_agents import load_agent
from parlai_empathy.study import results
from parlai_empathy.study.conversation_export import export_conversations
from parlai_empathy.study.outside_ratings import read_ratings
from parlai_empathy.study.rubric import load_rubric
from parlai_empathy.study.store import Study
from pins import llm
from pins.names import plain
from pins.runs import comparison, numbered, saved_run
from pins.workspace import parlai, write_encoder

RUNS = (
    *("replies", "fixed", "labels", "robot"),
    *("scored", "scored_paper", "scored_robot", "judged", "analysis"),
)
STUDIES = ("likert", "pairwise", "chat", "collection")


def unpack(release):
    """Into the workspace, since opening a study or a folder of drafts may write to it."""
    shutil.copytree(release / "stored", "stored")
    for packed in Path("stored").rglob("*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))


def _leaderboard_row(name):
    """The figures and intervals that a report shows for the run."""
    parlai(f"empathy_report stored/{name}.json --out report.csv")
    with Path("report.csv").open(encoding="utf-8-sig", newline="") as stream:
        rows = [row for row in csv.reader(stream) if row]
    columns = next(row for row in rows if row[0] == "Run")
    cells = next(row for row in rows if row[0] == name)
    shown = dict(zip(columns, cells, strict=True))
    return {key: float(cell) for key, cell in shown.items() if re.fullmatch(r"[\d.e+-]+", cell)}


def _runs():
    observed = {}
    for name in RUNS:
        run = load_run(Path(f"stored/{name}.json"))
        if run.logs:
            observed[name] = numbered(plain(run.replies()))
            observed[f"{name}, reported"] = _leaderboard_row(name)
    observed["comparison"] = comparison("stored/replies.json", "stored/fixed.json")
    for name in ("replies", "robot"):
        parlai(f"empathy_score stored/{name}.json -rf rescored.json")
        rescored = saved_run("rescored")
        observed[f"{name}, rescored"] = {part: rescored[part] for part in ("report", "intervals")}
    return observed


def _studies():
    observed = {}
    for kind in STUDIES:
        with Study(Path("stored", kind)) as study:
            observed[kind] = {
                "design": plain(study.design),
                "tokens": [study.link_token, study.owner_token, study.proxy_token],
                "progress": plain(results.progress(study)),
                **{name: _rows(*table(study)) for name, table in results.TABLES.items()},
                **_answers(results.rating_set(study)),
            }
            if kind == "chat":
                # `serve` refuses a study whose agent no longer has the signature that it recorded.
                flags = study.design.systems["lexical"].flags
                observed[kind]["agent"] = load_agent("lexical", flags)[1]
            if kind == "collection":
                export_conversations(study, Path("collected"))
                observed[kind]["conversations"] = Path("collected/train.csv").read_text()
    parlai("empathy_study analyze stored/likert -rf analysed.json")
    observed["analysis"] = saved_run("analysed")
    return observed


def _rows(columns, rows):
    return numbered([dict(zip(columns, row, strict=True)) for row in rows])


def _answers(rating_set):
    parts = ("ratings", "preferences", "exclusions")
    return {f"{part} read": numbered(plain(getattr(rating_set, part))) for part in parts}


def _rubric():
    rubric = load_rubric(Path("stored/rubric.json"))
    exported = read_ratings(Path("stored/exported/ratings.csv"), rubric)
    return {"rubric": plain(rubric), "exported ratings": _answers(exported)}


def _rater():
    write_encoder("encoder")
    judge = "empathy_judge --rater stored/rater.json"
    parlai(f"{judge} --runs stored/replies.json gold --items 2 -rf rated.json")
    parlai(f"{judge} --validate ratings.csv -rf validated.json")
    rated, validated = saved_run("rated"), saved_run("validated")
    return {
        "model": rated["signature"]["model"],
        "scores": {key: value for key, value in rated["report"].items() if "judged" in key},
        "held out": validated["signature"]["ratings"],
    }


def _benchmark():
    path, out, launched = Path("stored/recipe.toml"), Path("stored/benchmark"), []
    rows = recipe.load_recipe(path, "smoke")
    failures = runner.run_rows(rows, out, lambda arguments, log: launched.append(arguments))
    return {
        "rows": numbered(plain(recipe.load_recipe(path, "cpu"))),
        "steps": runner.finished_steps(rows[0], out),
        "launched again": launched,
        "failures": list(failures),
        "results": {t.title: _rows(t.columns, t.rows) for t in result_tables(rows, out)},
    }


def _robot_items():
    split = robot.load("train", scenarios=Path("stored/written"))
    parlai("empathy_scenarios --export-chat chats.jsonl --scenarios stored/written --stage actions")
    chats = [json.loads(line) for line in Path("chats.jsonl").read_text().splitlines()]
    observed = {"items": numbered(plain(split.items)), "origin": split.origin}
    observed["chats"] = numbered(chats)
    with llm.stand_in() as server:
        served = f"--llm m --llm-url {server.url} -bs 1"
        for count in (2, 3):
            parlai(f"empathy_scenarios --write stored/written --count {count} {served}")
            written = json.loads(Path("stored/written/train.json").read_text())
            resumed = {"requests": len(server.requests), "items": numbered(written)}
            observed[f"resumed to {count}"] = resumed
    return observed


FORMATS = {
    "runs": _runs,
    "studies": _studies,
    "rubric": _rubric,
    "rater": _rater,
    "benchmark": _benchmark,
    "robot items": _robot_items,
}
