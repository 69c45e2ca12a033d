"""Profile our runs, the published systems and GPT-4, each beside the gold replies."""

import argparse
from pathlib import Path

from parlai_empathy import score
from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.core.display import Grid
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.metrics.profiled import BEHAVIOURS, MECHANISMS
from parlai_empathy.ratings.files.public_ratings import public_set
from parlai_empathy.report.formats import to_markdown

#: Each set of replies: its file under system_outputs, and its label there.
PUBLISHED = {
    "MoEL": ("moel/generation_result.txt", "moe"),
    "MIME, beam": ("mime/output.txt", "beam"),
    "EmpDG": ("empdg/EmpDG.txt", None),
}
GPT4 = {"GPT-4": "chatgpt", "GPT-4, told what empathy is": "chatgpt_empathy"}
TABLES = {
    "Behaviours": BEHAVIOURS,
    "EPITOME": (*MECHANISMS, *(f"diff_{key}" for key in MECHANISMS)),
    "Fit and ratings": (
        *("context_fit", "misfit_share"),
        *("rated_empathy", "rated_relevance", "rated_fluency"),
    ),
}
SETTINGS = {"profile": True, "profile_fit": "corpora"}


def gpt4_results():
    texts = public_set("gpt4_vs_human").texts
    references = [
        {"id": item, "context": text.context[0], "reference": text.reply}
        for (item, system), text in texts.items()
        if system == "human"
    ]
    for name, system in GPT4.items():
        replies = {row["id"]: texts[row["id"], system].reply for row in references}
        yield name, score(replies, references=references, **SETTINGS)


def rows_of(results, keys):
    """The gold replies of the first result, then every result."""
    first = next(iter(results.values()))
    gold = [first.figures.get(f"human_{key}") for key in keys]
    yield ["Gold replies", first.signature["examples"], *gold]
    for name, result in results.items():
        yield [name, result.signature["examples"], *(result.figures[key] for key in keys)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path, help="Runs on ED's test set, with logs.")
    on_test = {f"Ours, {run.stem}": score(run, **SETTINGS) for run in parser.parse_args().runs}
    folder = DataLocation.of().root / "system_outputs"
    for name, (file, system) in PUBLISHED.items():
        on_test[name] = score(folder / file, system=system, **SETTINGS)
    groups = {
        "ED's test set": on_test,
        "first replies of 2,000 conversations": dict(gpt4_results()),
    }
    grids = [
        Grid(f"{title}: {data}", ["System", "Replies", *keys], list(rows_of(results, keys)))
        for title, keys in TABLES.items()
        for data, results in groups.items()
    ]
    signature = next(iter(on_test.values())).signature
    versions = [f"- `{k}`: `{value}`" for k, value in signature.items() if k.startswith("metric_")]
    opening = "Written by `systems.py`. Every figure is model-scored, with its 95% interval."
    page = [opening, "\n".join(versions), *map(to_markdown, grids)]
    replace_section(Path(__file__).parent, "Profiles of systems (systems.py)", "\n\n".join(page))


if __name__ == "__main__":
    main()
