"""Have a judge rate items. The figures are the analysis's; the judge's leanings are added here."""

import itertools
import statistics
from collections.abc import Iterable, Sequence

from parlai_empathy.core.runs import Table
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.analysis import summaries
from parlai_empathy.ratings.analysis.tables import as_model_judged, differences_table
from parlai_empathy.ratings.items import Item, systems_of
from parlai_empathy.ratings.judge.asking import asking
from parlai_empathy.ratings.judge.base import Judge, Results, Verdicts, length
from parlai_empathy.ratings.judge.judgements import Judgements
from parlai_empathy.ratings.rating_set import RatedText, RatingSet
from parlai_empathy.ratings.rubric import Question, Rubric
from parlai_empathy.ratings.stats.agreement import correlation

_Pair = tuple[RatedText, RatedText]
_Cells = tuple[str | float | None, ...]
_LENGTH_NOTE = "Longer replies may also be better: --validate shows how far people favour them."


def rate_items(judge: Judge, items: Sequence[Item], rubric: Rubric) -> Results:
    """Have every reply scored. An answer that cannot be read is counted, and is no score."""
    questions, systems = _questions(judge, rubric), systems_of(items)
    judgements = _unanswered(items)
    ids = {system: _ids_with(items, system) for system in systems}
    with asking(judge, judgements, len(questions) * len(judgements.texts)) as asker:
        for question, system in itertools.product(questions, systems):
            asker.rate([(item, system) for item in ids[system]], question.name, question, rubric)
    ratings = judgements.rating_set()
    results = Results(ratings=list(ratings.ratings), judgements=[judgements])
    means = summaries.mean_scores(ratings)
    rows: list[_Cells] = []
    leanings: list[_Cells] = []
    for aspect in (question.name for question in questions):
        for system in systems:
            if mean := means.get((aspect, system)):
                results.add(f"{system}/judged_{aspect}", mean.value)
                unread = len(ids[system]) - mean.count
                rows.append((aspect, system, mean.value, mean.low, mean.high, mean.count, unread))
            else:
                rows.append((aspect, system, None, None, None, 0, len(ids[system])))
        bias = _length_bias(ratings, aspect)
        results.add(f"length_bias_{aspect}", bias)
        leanings.append((aspect, bias))
    tables = [
        Table(
            f"Ratings from {rubric.scale[0]} to {rubric.scale[1]}",
            ("Aspect", "System", "Mean", "95% low", "95% high", "Rated", judgements.unscored),
            rows,
            "The interval allows for the choice of conversations, not for the judge's errors.",
        ),
        Table("Length bias", ("Aspect", "Spearman of score and words"), leanings, _LENGTH_NOTE),
        differences_table(ratings),
    ]
    results.tables = [as_model_judged(table) for table in tables if table.rows]
    _count_empty_replies(results, items)
    return results


def compare_items(judge: Judge, items: Sequence[Item], rubric: Rubric) -> Results:
    """Have the replies of each two systems compared, in both orders."""
    questions = _questions(judge, rubric)
    pairs = list(itertools.combinations(systems_of(items), 2))
    judgements = _unanswered(items)
    ids = {pair: _ids_with(items, *pair) for pair in pairs}
    with asking(judge, judgements, len(questions) * sum(map(len, ids.values())) * 2) as asker:
        for question, (a, b) in itertools.product(questions, pairs):
            units = [((item, a), (item, b)) for item in ids[a, b]]
            asker.compare(units, question.name, question, rubric)
    ratings = judgements.rating_set()
    results = Results(preferences=list(ratings.preferences), judgements=[judgements])
    comparisons = summaries.comparisons(ratings)
    rows: list[_Cells] = []
    leanings: list[_Cells] = []
    for aspect in (question.name for question in questions):
        for a, b in pairs:
            if comparison := comparisons.get((aspect, a, b)):
                for outcome, share in comparison.shares().items():
                    results.add(f"{a}_v_{b}/judged_{aspect}_{outcome}", share)
                unread = len(ids[a, b]) - comparison.lead.count
                rows.append((aspect, a, b, *comparison.counts.values(), unread, comparison.holm_p))
            else:
                rows.append((aspect, a, b, 0, 0, 0, len(ids[a, b]), None))
        biases = pairwise_biases(_compared_texts(judgements, aspect))
        for name, value in biases.items():
            results.add(f"{name}_{aspect}", value)
        leanings.append((aspect, *biases.values()))
    tables = [
        Table(
            "Comparisons",
            ("Aspect", "A", "B", "A wins", "Ties", "B wins", judgements.unscored, "p"),
            rows,
            "A win holds in both orders. p is a sign test with Holm's correction.",
        ),
        Table(
            "Position and length bias",
            ("Aspect", "First shown wins", "Same in both orders", "Longer wins"),
            leanings,
            f"Wins are shares of the answers that name a winner; 0.5 is no leaning. {_LENGTH_NOTE}",
        ),
    ]
    results.tables = [as_model_judged(table) for table in tables]
    _count_empty_replies(results, items)
    return results


def pairwise_biases(judged: Sequence[tuple[_Pair, Verdicts]]) -> dict[str, float | None]:
    """Measure how far verdicts follow the order shown, and the length of the replies."""
    first_wins, longer_wins = [], []
    for (a, b), both in judged:
        gap = length(a) - length(b)
        for shown_first, outcome in zip((1, -1), both, strict=True):
            if outcome:
                first_wins.append(outcome == shown_first)
            if outcome and gap:
                longer_wins.append(outcome * gap > 0)
    return {
        "position_bias": share_of(first_wins),
        "order_consistency": share_of(both[0] == both[1] for _, both in judged if None not in both),
        "length_bias": share_of(longer_wins),
    }


def share_of(events: Iterable[bool]) -> float | None:
    """Give the share of the events that are true; None if there are none."""
    listed = list(events)
    return statistics.fmean(listed) if listed else None


def _ids_with(items: Sequence[Item], *systems: str) -> list[str]:
    return [item.id for item in items if set(systems).issubset(item.systems)]


def _unanswered(items: Sequence[Item]) -> Judgements:
    if len({item.id for item in items}) < len(items):
        raise EmpathyError("two of the items to judge have the same id")
    texts = {
        (item.id, system): item.rated_text(system) for item in items for system in item.systems
    }
    return Judgements("the runs", texts)


def _length_bias(ratings: RatingSet, aspect: str) -> float | None:
    scored = [rating for rating in ratings.ratings if rating.aspect == aspect]
    lengths = [float(length(ratings.texts[rating.item, rating.system])) for rating in scored]
    return correlation(lengths, [rating.score for rating in scored]).spearman


def _compared_texts(judgements: Judgements, wanted: str) -> list[tuple[_Pair, Verdicts]]:
    return [
        ((judgements.texts[item, a], judgements.texts[item, b]), both)
        for (aspect, item, a, b), both in judgements.verdicts().items()
        if aspect == wanted
    ]


def _count_empty_replies(results: Results, items: Sequence[Item]) -> None:
    counts = []
    for system in systems_of(items):
        replies = [item.replies[system] for item in items if system in item.replies]
        if empty := sum(not reply.strip() for reply in replies):
            results.add(f"{system}/empty_replies", empty)
            counts.append(f"{system} {empty:,} of {len(replies):,}")
    if counts:
        results.add_note(f"Empty replies, which count in the figures: {', '.join(counts)}.")


def _questions(judge: Judge, rubric: Rubric) -> list[Question]:
    if not (known := [question for question in rubric.questions if judge.knows(question.name)]):
        raise EmpathyError(
            f"--rater: it was fitted on none of {', '.join(rubric.aspects)}; name its aspects "
            "with --rubric"
        )
    return known
