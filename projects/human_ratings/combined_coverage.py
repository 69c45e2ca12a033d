"""How often the intervals of people and a model together hold people's mean, on public ratings.

    EMPATHY_DATA=... python projects/human_ratings/combined_coverage.py [--merge-into FOLDER]

The truth is the mean of all of a set's ratings. Each trial keeps the ratings of a random few
items, and gives the model's scores on all.
"""

import argparse
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from tabulate import tabulate

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.ratings.files.public_ratings import public_set
from parlai_empathy.ratings.rating_set import Rating, RatingSet
from parlai_empathy.ratings.stats import estimates, prediction_powered
from parlai_empathy.ratings.stats.prediction_powered import Scored

#: The set, how many items people rate, and how many the model scores if items are drawn anew.
DESIGNS = (
    ("gpt4_vs_human", 100, None),
    ("gpt4_vs_human", 50, None),
    ("gpt4_vs_human", 100, 1000),
    ("ieval", 50, 480),
    ("expert_crowd_llm", 50, 500),
)
ASPECT = "empathy"
GEMINI = ("gemini (model)", ASPECT)

#: By system, then by item.
Ratings = Mapping[str, Mapping[str, list[Rating]]]
Scores = Mapping[str, Mapping[str, float]]


def models(source: RatingSet, people: Ratings) -> Iterator[tuple[str, Scores]]:
    """Yield real predictors, and simulated ones that are made from people's own scores."""
    noise = np.random.default_rng(0)
    deviation = np.std([r.score for r in source.ratings if r.aspect == ASPECT])
    favourite = min(people, key=lambda system: mean_of(people[system]))

    def scores(score: Callable[[str, str], float]) -> Scores:
        return {system: {item: score(item, system) for item in people[system]} for system in people}

    def good(item: str, system: str) -> float:
        return mean_of({item: people[system][item]}) + noise.normal(0, deviation * 0.7)

    def biased(item: str, system: str) -> float:
        """Generous, in whole points, and fondest of the system that people liked least."""
        return min(
            round(good(item, system) + 0.5 + (system == favourite)), source.scales[ASPECT][1]
        )

    def words(item: str, system: str) -> float:
        text = source.texts[item, system]
        return len((text.reply or " ".join(text.context[1::2])).split())

    yield "simulated: good", scores(good)
    yield "simulated: biased", scores(biased)
    yield "simulated: useless", scores(lambda item, system: noise.normal())
    yield "length in words", scores(words)
    gemini = {r.item: r.score for r in source.outsiders if (r.rater, r.aspect) == GEMINI}
    if gemini:
        yield "Gemini 2.5 Pro", scores(lambda item, system: gemini[item])


def mean_of(by_item: Mapping[str, list[Rating]]) -> float:
    return float(np.mean([rating.score for group in by_item.values() for rating in group]))


def draw(
    people: Ratings, scores: Scores, rated: int, scored: int | None, random: np.random.Generator
) -> dict[str, Scored]:
    """Draw one study. Each drawn item gets a new name, since it may be drawn twice."""
    items = list(next(iter(people.values())))
    size = scored or len(items)
    drawn = [items[index] for index in random.choice(len(items), size, replace=bool(scored))]
    study = {}
    for system, by_item in people.items():
        ratings = [
            replace(rating, item=str(number))
            for number, item in enumerate(drawn[:rated])
            for rating in by_item[item]
        ]
        study[system] = Scored(ratings, {str(n): scores[system][i] for n, i in enumerate(drawn)})
    return study


def outcomes(study: Mapping[str, Scored], truth: Mapping[str, float]) -> Iterator[tuple]:
    """Yield the kind of figure, whether each interval held the truth, and the two widths."""
    cases = [
        (
            "means",
            truth[a],
            prediction_powered.mean_estimate(study[a]),
            estimates.mean_estimate(study[a].ratings),
        )
        for a in study
    ] + [
        (
            "differences",
            truth[a] - truth[b],
            prediction_powered.difference_estimate(study[a], study[b]),
            estimates.difference_estimate(study[a].ratings, study[b].ratings),
        )
        for a, b in itertools.combinations(study, 2)
    ]
    for kind, true, *both in cases:
        yield kind, *(e.low <= true <= e.high for e in both), *(e.high - e.low for e in both)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--merge-into", type=Path, help="Keep the result in this study's folder.")
    args, rows = parser.parse_args(), []
    for name, rated, scored in DESIGNS:
        source = public_set(name)
        people: dict[str, dict[str, list[Rating]]] = defaultdict(lambda: defaultdict(list))
        for rating in source.ratings:
            # The truth is these three experts' own mean, so they are no sample of raters.
            rater = "" if name == "expert_crowd_llm" else rating.rater
            if rating.aspect == ASPECT:
                people[rating.system][rating.item].append(replace(rating, rater=rater))
        truth = {system: mean_of(by_item) for system, by_item in people.items()}
        for model, scores in models(source, people):
            random, seen = np.random.default_rng(1), defaultdict(list)
            for _ in range(args.trials):
                for kind, *outcome in outcomes(draw(people, scores, rated, scored, random), truth):
                    seen[kind].append(outcome)
            cells = []
            for kind in seen:
                held, held_alone, width, width_alone = np.mean(seen[kind], axis=0)
                cells += [f"{held:.1%}", f"{held_alone:.1%}", f"{width / width_alone:.2f}"]
            of = f"{scored:,} drawn" if scored else f"all {len(next(iter(scores.values()))):,}"
            rows.append([name, f"{rated} of {of}", model, *cells])
    columns = ("held", "people alone held", "width / alone")
    headers = ["set", "items rated", "model"]
    headers += [f"{kind}: {column}" for kind in ("means", "differences") for column in columns]
    table = tabulate(rows, headers, tablefmt="github", disable_numparse=True)
    print(table)
    if args.merge_into:
        source = "People and a model together (combined_coverage.py)"
        replace_section(args.merge_into, source, table)


if __name__ == "__main__":
    main()
