"""Measure how often intervals cover a known answer, and how often equal systems are told apart.

A population of simulated conversations is fixed, so its figures are known. Each trial draws a
test set from it. Turns of a conversation share a topic and a difficulty, as real ones do.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.core.display import Grid
from parlai_empathy.core.intervals import ALPHA, Figure, Resampler, holm, mean_figure, paired_test
from parlai_empathy.core.metric import columns_of
from parlai_empathy.metrics.bleu import Bleu
from parlai_empathy.metrics.distinct import Distinct
from parlai_empathy.metrics.length import Length
from parlai_empathy.metrics.replies import ReplyStats, token_stats
from parlai_empathy.metrics.rouge import Rouge
from parlai_empathy.report.formats import to_markdown
from parlai_empathy.tasks.replies import ReplyTask

VOCABULARY = 20_000
RANKING = "p@1,100"
ANY = "any, after Holm's correction"

#: One system's answers in one conversation: each turn's statistics, and whether it ranked right.
Side = list[tuple[ReplyStats, float]]


@dataclass(frozen=True)
class Outcome:
    #: In percent of trials, by metric.
    covered: dict[str, float]
    told_apart: dict[str, float]


def population(size: int, random: np.random.Generator) -> list[tuple[Side, Side]]:
    zipf = np.cumsum(np.arange(1, VOCABULARY + 1) ** -1.2)

    def words(topic: np.ndarray) -> list[str]:
        count = 3 + random.poisson(10)
        common = np.searchsorted(zipf, random.random(count) * zipf[-1])
        return [
            *map(str, np.where(random.random(count) < 0.1, random.choice(topic, count), common))
        ]

    def answer(reference: list[str], topic: np.ndarray, ease: float) -> tuple[ReplyStats, float]:
        reply = words(topic)
        if random.random() < ease:
            start = random.integers(len(reference))
            reply[:0] = reference[start : start + random.integers(1, 7)]
        return token_stats(reply, [reference]), float(random.random() < ease)

    conversations = []
    for _ in range(size):
        topic = random.integers(50, VOCABULARY // 4, size=3)
        references = [words(topic) for _ in range(random.integers(1, 4))]
        shared = random.beta(1, 1)
        first, second = (
            [answer(reference, topic, ease) for reference in references]
            for ease in (shared + random.beta(0.5, 0.5, size=2)) / 2
        )
        conversations.append((first, second))
    return conversations


def figures(sides: list[Side], resampler: Resampler) -> dict[str, Figure]:
    stats, hits = zip(*(turn for side in sides for turn in side), strict=True)
    of_text = {
        key: figure
        for metric in (Bleu(), Rouge(), Distinct(), Length())
        for key, figure in metric.from_stats(stats, resampler).items()
    }
    return {**of_text, RANKING: mean_figure(hits, resampler, whole=1)}


def simulate(pool: list[tuple[Side, Side]], size: int, trials: int, seed: int = 0) -> Outcome:
    random = np.random.default_rng(seed)
    sides = [side for pair in pool for side in pair]
    whole_pool = figures(sides, Resampler([""] * sum(map(len, sides))))
    truth = {key: figure.value for key, figure in whole_pool.items()}
    estimates, p_values = [], []
    for trial in range(trials):
        # A coin gives each conversation's two sets of answers to the systems, so they are equal.
        drawn = [
            *zip(random.integers(len(pool), size=size), random.integers(2, size=size), strict=True)
        ]
        firsts = [pool[index][coin] for index, coin in drawn]
        seconds = [pool[index][1 - coin] for index, coin in drawn]
        resampler = Resampler([str(n) for n, side in enumerate(firsts) for _ in side], seed=trial)
        first, second = figures(firsts, resampler), figures(seconds, resampler)
        estimates += [{k: f.estimate() for k, f in found.items()} for found in (first, second)]
        p_values.append({key: paired_test(first[key], second[key])[1] for key in first})
    for key in ("dist_1", "dist_2"):
        # Dist depends on the size of the test set, so its answer is the mean at this size.
        truth[key] = float(np.mean([found[key].value for found in estimates]))

    def percent(flags: list[bool]) -> float:
        return 100 * sum(flags) / len(flags)

    columns = columns_of(ReplyTask.metrics_for({}))
    tested = [key for key, column in columns.items() if column.is_tested and key in truth]
    return Outcome(
        {k: percent([e[k].low <= truth[k] <= e[k].high for e in estimates]) for k in truth},
        {k: percent([p[k] < ALPHA for p in p_values]) for k in truth}
        | {ANY: percent([min(holm([p[k] for k in tested])) < ALPHA for p in p_values])},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, nargs="+", default=[48, 300, 2547])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--population", type=int, default=30_000)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="A folder.")
    args = parser.parse_args()
    pool = population(args.population, np.random.default_rng(0))
    outcomes = [simulate(pool, size, args.trials) for size in args.conversations]
    columns = ["Metric", *(f"{size:,} conversations" for size in args.conversations)]
    tables = []
    for title, found, note in (
        ("Coverage of 95% intervals", [o.covered for o in outcomes], "Two systems a trial."),
        ("Equal systems called different", [o.told_apart for o in outcomes], "At p below 0.05."),
    ):
        rows = [[key, *(f"{shares[key]:.1f}" for shares in found)] for key in found[0]]
        note = f"In percent, over {args.trials:,} trials on simulated data. {note}"
        tables.append(to_markdown(Grid(title, columns, rows, note)))
    replace_section(args.out, "Calibration (calibration.py)", "\n".join(tables))
    print("\n".join(tables))


if __name__ == "__main__":
    main()
