"""How often `analyze`'s 95% intervals hold the truth, on simulated scores.

    python projects/human_ratings/interval_coverage.py

A score is a rater's leniency, plus an item's ease, plus noise. Both systems are equally good.
"""

import numpy as np

from parlai_empathy.ratings.stats.estimates import (
    Rating,
    difference_estimate,
    mean_estimate,
    standard_error,
)

STUDIES, ITEMS = 2000, 100
RATER_SD, ITEM_SD, NOISE_SD = 0.5, 0.5, 0.8


def simulate(raters: int, per_item: int, random: np.random.Generator) -> list[list[Rating]]:
    leniency, ease = random.normal(0, RATER_SD, raters), random.normal(0, ITEM_SD, ITEMS)
    systems: list[list[Rating]] = [[], []]
    for item in range(ITEMS):
        # As in a study, nobody sees an item twice.
        for place, rater in enumerate(random.permutation(raters)[: 2 * per_item]):
            score = leniency[rater] + ease[item] + random.normal(0, NOISE_SD)
            systems[place % 2].append(Rating(str(item), str(place % 2), str(rater), "", score))
    return systems


def main() -> None:
    random = np.random.default_rng(0)
    print("raters  raters an item  mean +- 1.96 SE  interval of the mean  of the difference")
    for raters, per_item in ((20, 1), (60, 3), (6, 3)):
        held = []
        for _ in range(STUDIES):
            first, second = simulate(raters, per_item, random)
            mean, gap = mean_estimate(first), difference_estimate(first, second)
            plain = abs(mean.value) < 1.96 * (standard_error(first) or 0)
            held.append([plain, (mean.p or 0) > 0.05, (gap.p or 0) > 0.05])
        shares = np.mean(held, axis=0)
        print(f"{raters:6}  {per_item:14}  {shares[0]:15.1%}  {shares[1]:20.1%}  {shares[2]:17.1%}")


if __name__ == "__main__":
    main()
