"""`make run`: three baselines on ED's test set, their profiles, and a few replies."""

import argparse
import contextlib
import io
import textwrap
from pathlib import Path

from parlai_empathy import progress, score
from parlai_empathy.core.display import Grid, to_text
from parlai_empathy.core.runs import LOG_FIELDS, Run, load_run
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation

AGENTS = {
    "random": "random_candidate",
    "lexical": "empathy/lexical",
    "pretrained": "empathy/retriever",
}
# Heading and decimals. BLEU and its kin follow the P@k columns.
COLUMNS = {
    "p@1,100": ("P@1,100", 4),
    "p@3,100": ("P@3,100", 4),
    "p@10,100": ("P@10,100", 4),
    "avg_bleu": ("AVG BLEU", 2),
    "rouge_l_f": ("ROUGE-L", 2),
    "dist_2": ("Dist-2", 2),
}
EXAMPLES = 3


def choose_task() -> str:
    location = DataLocation.of()
    try:
        for split in ("test", "train"):
            catalog.CORPORA["ed"].files(split, location)
    except CorpusMissing as error:
        print(f"EmpatheticDialogues is not available: {error}.")
        print("Running on the bundled, model-written sample: these are not benchmark figures.\n")
        return "empathy_sample"
    return "empathetic_dialogues"


def evaluate(task: str, agent: str, report: Path) -> Run:
    from parlai.scripts.eval_model import EvalModel

    command = ["-t", task, "-dt", "test", "-m", agent, "-bs", "256"]
    print("parlai eval_model", *command, flush=True)
    command += ["--report-filename", str(report), "--world-logs", str(report.with_suffix(".jsonl"))]
    command += ["--log-keep-fields", LOG_FIELDS, "--progress-bar", "true", "--loglevel", "error"]
    with contextlib.redirect_stdout(io.StringIO()):  # ParlAI's own table; ours follows.
        EvalModel.main(*command)
    return load_run(report)


def print_table(runs: dict[str, Run]) -> None:
    signature = next(iter(runs.values())).signature
    is_sample = signature["task"] == "empathy_sample"
    corpus = "Model-written sample (not ED)" if is_sample else "EmpatheticDialogues"
    candidates = "the files' own candidates"
    if signature["candidates"] != "file":
        candidates = f"candidates drawn with seed {signature['candidate_seed']}"
    print(f"\n{corpus}, test: {signature['examples']:,} turns, {candidates}")
    print(f"{'':<21}" + "".join(f"{heading:>10}" for heading, _ in COLUMNS.values()))
    for name, run in runs.items():
        cells = [
            f"{run.report[key]:.{decimals}f}"
            if key in run.report and (key.startswith("p@") or not run.signature["gold_on_offer"])
            else "-"
            for key, (_, decimals) in COLUMNS.items()
        ]
        label = f"{name} (sample)" if is_sample else name
        print(f"{label:<21}" + "".join(f"{cell:>10}" for cell in cells))
    print("The random row replies from candidates that include the gold one, so it has no BLEU.")


def with_profiles(runs: dict[str, Run], folder: Path) -> dict[str, Run]:
    """Profile the runs whose replies are their own, print a table, and give the runs again."""
    own = {name: run for name, run in runs.items() if not run.signature["gold_on_offer"]}
    results = {}
    for name, run in own.items():
        print(f"empathy score {run.path} --profile", flush=True)
        results[name] = score(run.path, profile=True)
        results[name].save(folder / run.path.name)
    first = next(iter(results.values()))
    rows = [
        [
            column.heading,
            *(result.figures[key] for result in results.values()),
            first.figures[column.human_key],
        ]
        for key, column in first.columns.items()
        if column.human_key
    ]
    said = dict.fromkeys(note for result in results.values() for note in result.notes)
    notes = [note for note in said if "profile" in note or "behaviours" in note]
    grid = Grid("What the listeners do", ["", *results, "human listeners"], rows)
    print("", to_text(grid), *notes, sep="\n")
    return runs | {name: load_run(folder / run.path.name) for name, run in own.items()}


def print_examples(runs: dict[str, Run]) -> None:
    openings = {
        name: {logged.conv_id: logged for logged in run.replies() if logged.turn == 2}
        for name, run in runs.items()
        if not run.signature["gold_on_offer"]
    }
    first = next(iter(openings.values()), {})
    for conv_id in sorted(first)[:: max(1, len(first) // EXAMPLES)][:EXAMPLES]:
        lines = {"speaker": first[conv_id].context[-1], "gold": first[conv_id].references[0]}
        lines |= {name: replies[conv_id].reply or "" for name, replies in openings.items()}
        print()
        for who, text in lines.items():
            print(textwrap.fill(f"{who:>10}: {text}", 100, subsequent_indent=" " * 12))


def run_baselines(folder: Path) -> None:
    from parlai_empathy.models.pretrained import ModelUnavailable
    from parlai_empathy.report import write_report

    task = choose_task()
    prefix = "sample-" if task == "empathy_sample" else ""
    runs = {}
    for name, agent in AGENTS.items():
        try:
            runs[name] = evaluate(task, agent, folder / f"{prefix}{name}.json")
        except ModelUnavailable as error:
            print(f"The {name} row is left out, as its encoder cannot be had: {error}")
    runs = with_profiles(runs, folder / "profiled")
    print_table(runs)
    print_examples(runs)
    page = folder / f"{prefix}report.html"
    write_report([run.path for run in runs.values()], page)
    print(f"\nThe runs are in {folder}/, and the full report is {page}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="Where the runs go.")
    folder = parser.parse_args().runs
    print(f"Evaluating {len(AGENTS)} baselines: {', '.join(AGENTS)}.", flush=True)
    # torch and ParlAI take seconds to import, so that too happens within the step.
    with progress.step("Running the baselines"):
        run_baselines(folder)


if __name__ == "__main__":
    main()
