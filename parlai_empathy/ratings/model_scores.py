"""Read a model's scores on all replies, to be combined with people's ratings of a few."""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.files.score_tables import ANY_ASPECT, Scores, read_score_table
from parlai_empathy.ratings.files.spellings import spelling_key
from parlai_empathy.ratings.judge.judgements import Judgements, is_ready_rater
from parlai_empathy.ratings.judge.ratings_file import is_judge_file, load_judgements
from parlai_empathy.ratings.rating_set import ModelScores, RatedText, Rating, RatingSet, Unit


def with_model_scores(ratings: RatingSet, path: Path) -> RatingSet:
    """Add the scores in a judge's file or a table to people's ratings of some of those replies."""
    if ratings.model_raters:
        raise EmpathyError(
            f"--model-scores: needs people's ratings, and {ratings.name} has a model's"
        )
    notes = []
    if is_judge_file(path):
        judgements = load_judgements(path)
        scores, texts = _judged_scores(judgements), judgements.texts
        if judgements.judge.get("judge") == "learned" and not is_ready_rater(judgements.judge):
            notes.append(
                "Warning: if the rater was fitted on these ratings, the figures are wrong."
            )
    else:
        scores, texts = read_score_table(path, ratings)
    check_same_replies(ratings, texts, path)
    matched = _matched(ratings, scores, path)
    if gaps := sum(score is None for by_item in matched.values() for score in by_item.values()):
        notes.append(f"The model's blank or unreadable scores count as its mean: {gaps:,}.")
    if len({frozenset(by_item) for by_item in matched.values()}) > 1:
        notes.append(
            "Warning: the model's items differ between systems or aspects, so each mean is over "
            "other items."
        )
    filled = {key: _filled(by_item) for key, by_item in matched.items()}
    return replace(ratings, model_scores=ModelScores(path.name, filled, notes))


def check_same_replies(ratings: RatingSet, texts: Mapping[Unit, RatedText], path: Path) -> None:
    """Refuse a model's file that has another reply than the raters saw, under the same names."""
    for item, system in sorted(ratings.texts.keys() & texts.keys()):
        reply, judged_reply = ratings.texts[item, system].reply, texts[item, system].reply
        if reply is None or judged_reply is None:
            continue
        if spelling_key(reply) != spelling_key(judged_reply):
            raise EmpathyError(
                f"{path}: the reply of {system} to {item} is not the one in {ratings.name}"
            )


def _judged_scores(judgements: Judgements) -> Scores:
    """List all that the judge was asked. What it failed to answer is seldom a random part."""
    scores: Scores = defaultdict(dict)
    for answer in judgements.answers:
        scores[answer.aspect, " v ".join(sorted(answer.systems))][answer.item] = None
    for rating in judgements.rating_set().as_scores():
        scores[rating.aspect, rating.system][rating.item] = rating.score
    return scores


def _matched(ratings: RatingSet, scores: Scores, path: Path) -> Scores:
    """Give the model's scores for each aspect and system, or pair, that people rated."""
    has_one_score = {aspect for aspect, _ in scores} == {ANY_ASPECT}
    pairs = {
        p.as_pair_rating().system: (p.system_a, p.system_b)
        for p in (preference.in_name_order() for preference in ratings.preferences)
    }
    rated: dict[tuple[str, str], list[Rating]] = defaultdict(list)
    for rating in ratings.as_scores():
        rated[rating.aspect, rating.system].append(rating)
    matched: Scores = {}
    for (aspect, system), group in rated.items():
        own_aspect = ANY_ASPECT if has_one_score else aspect
        by_item = scores.get((own_aspect, system))
        if not by_item and system in pairs:
            by_item = _gaps(*(scores.get((own_aspect, name), {}) for name in pairs[system]))
        if not by_item:
            continue
        if missing := sorted({rating.item for rating in group} - by_item.keys()):
            raise EmpathyError(
                f"{path}: has no {aspect} score for {system} on {missing[0]}, nor on "
                f"{len(missing) - 1:,} more of the items that people rated; score all of those "
                "too (a judge does, given the study's runs and --seed and more --items)"
            )
        matched[aspect, system] = by_item
    if rated and not matched:
        listed = ", ".join(f"{aspect} of {system}" for aspect, system in list(scores)[:3])
        aspect, system = next(iter(rated))
        raise EmpathyError(
            f"{path}: shares no aspect and system with {ratings.name}: it scores {listed}, and "
            f"people rated {aspect} of {system}"
        )
    return matched


def _gaps(
    first: dict[str, float | None], second: dict[str, float | None]
) -> dict[str, float | None]:
    """Predict a preference by the difference of the two replies' scores."""
    both = ((item, score, second[item]) for item, score in first.items() if item in second)
    return {item: None if a is None or b is None else a - b for item, a, b in both}


def _filled(by_item: dict[str, float | None]) -> dict[str, float]:
    known = [score for score in by_item.values() if score is not None]
    mean = statistics.fmean(known) if known else 0.0
    return {item: mean if score is None else score for item, score in sorted(by_item.items())}
