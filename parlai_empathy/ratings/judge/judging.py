"""Judge the replies of saved runs, and measure the judge's leanings on the way."""

import itertools
import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from parlai_empathy.core.runs import Table
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.judge.base import (
    MODEL_JUDGED,
    Judge,
    Results,
    Verdicts,
    length,
    named,
    verdict,
)
from parlai_empathy.ratings.rating_set import RatedText
from parlai_empathy.ratings.rubric import Question, Rubric
from parlai_empathy.ratings.stats.agreement import correlation
from parlai_empathy.ratings.stats.estimates import (
    Preference,
    Rating,
    holm_adjusted,
    mean_estimate,
    sign_test,
)
from parlai_empathy.ratings.study.design import Item

_Pair = tuple[RatedText, RatedText]
_LENGTH_NOTE = "Longer replies may also be better: --validate shows how far people favour them."


def rate_items(judge: Judge, items: Sequence[Item], rubric: Rubric) -> Results:
    """Each system's mean score. An answer that cannot be read is counted, and is no score."""
    results, means, leanings = Results(), [], []
    for question in _questions(judge, rubric):
        aspect, everyone = question.name, []
        for system in items[0].replies:
            texts = [_text(item, system) for item in items]
            scored = zip(items, texts, judge.rate(texts, question, rubric), strict=True)
            read = [(item, text, score) for item, text, score in scored if score is not None]
            everyone += [(float(length(text)), score) for _, text, score in read]
            ratings = [Rating(item.id, system, "judge", aspect, score) for item, _, score in read]
            results.ratings += ratings
            mean = mean_estimate(ratings) if ratings else None
            figures = (mean.value, mean.low, mean.high) if mean else (None, None, None)
            results.add(f"{system}/judged_{aspect}", figures[0])
            means.append((aspect, system, *figures, len(read), len(items) - len(read)))
        bias = correlation([pair[0] for pair in everyone], [pair[1] for pair in everyone]).spearman
        results.add(f"length_bias_{aspect}", bias)
        leanings.append((aspect, bias))
    results.tables = [
        Table(
            f"Ratings from {rubric.scale[0]} to {rubric.scale[1]} ({MODEL_JUDGED})",
            ("Aspect", "System", "Mean", "95% low", "95% high", "Rated", "Unparsed"),
            means,
            "The interval allows for the choice of conversations, not for the judge's errors.",
        ),
        Table(
            f"Length bias ({MODEL_JUDGED})",
            ("Aspect", "Spearman of score and words"),
            leanings,
            _LENGTH_NOTE,
        ),
    ]
    _count_empty_replies(results, items)
    return results


def compare_items(judge: Judge, items: Sequence[Item], rubric: Rubric) -> Results:
    """Every pair of systems, in both orders."""
    results, leanings, p_values = Results(), [], []
    rows: list[tuple[Any, ...]] = []
    for question in _questions(judge, rubric):
        aspect = question.name
        judged: list[tuple[_Pair, Verdicts]] = []
        for a, b in itertools.combinations(items[0].replies, 2):
            pairs = [(_text(item, a), _text(item, b)) for item in items]
            verdicts = judge.compare(pairs, question, rubric)
            judged += zip(pairs, verdicts, strict=True)
            read = [
                Preference(item.id, a, b, "judge", aspect, outcome)
                for item, both in zip(items, verdicts, strict=True)
                if (outcome := verdict(both)) is not None
            ]
            results.preferences += read
            test = sign_test(read)
            counts = {"win": test.wins, "tie": test.ties, "lose": test.losses}
            for name, count in counts.items() if read else ():
                results.add(f"{a}_v_{b}/judged_{aspect}_{name}", count / len(read))
            rows.append((aspect, a, b, *counts.values(), len(items) - len(read)))
            p_values.append(test.p if read else None)
        biases = pairwise_biases(judged)
        for name, value in biases.items():
            results.add(f"{name}_{aspect}", value)
        leanings.append((aspect, *biases.values()))
    results.tables = [
        Table(
            f"Comparisons ({MODEL_JUDGED})",
            ("Aspect", "A", "B", "A wins", "Ties", "B wins", "Unparsed", "p"),
            [(*row, p) for row, p in zip(rows, holm_adjusted(p_values), strict=True)],
            "A win holds in both orders. p is a sign test with Holm's correction.",
        ),
        Table(
            f"Position and length bias ({MODEL_JUDGED})",
            ("Aspect", "First shown wins", "Same in both orders", "Longer wins"),
            leanings,
            f"Wins are shares of the answers that name a winner; 0.5 is no leaning. {_LENGTH_NOTE}",
        ),
    ]
    _count_empty_replies(results, items)
    return results


def _count_empty_replies(results: Results, items: Sequence[Item]) -> None:
    counts = []
    for system in items[0].replies:
        if empty := sum(not item.replies[system].strip() for item in items):
            results.add(f"{system}/empty_replies", empty)
            counts.append(f"{system} {empty:,} of {len(items):,}")
    if counts:
        results.add_note(f"Empty replies, which count in the figures: {', '.join(counts)}.")


def pairwise_biases(judged: Sequence[tuple[_Pair, Verdicts]]) -> dict[str, float | None]:
    first_wins, longer_wins = [], []
    for (a, b), both in judged:
        gap = length(a) - length(b)
        for shown_first, outcome in zip((1, -1), both, strict=True):
            if outcome:
                first_wins.append(outcome == shown_first)
                longer_wins += [outcome * gap > 0] if gap else []
    return {
        "position_bias": _share(first_wins),
        "order_consistency": _share(both[0] == both[1] for _, both in judged if None not in both),
        "length_bias": _share(longer_wins),
    }


def _share(events: Iterable[bool]) -> float | None:
    listed = list(events)
    return statistics.fmean(listed) if listed else None


def _text(item: Item, system: str) -> RatedText:
    return named(RatedText(tuple(item.context), item.replies[system]), item.id, system)


def _questions(judge: Judge, rubric: Rubric) -> list[Question]:
    if not (known := [question for question in rubric.questions if judge.knows(question.name)]):
        raise EmpathyError(
            f"--rater: it was fitted on none of {', '.join(rubric.aspects)}; name its aspects "
            "with --rubric"
        )
    return known
