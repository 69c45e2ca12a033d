"""The verdict on a candidate against a baseline, from their runs and from a judge's ratings."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core import registry
from parlai_empathy.core.intervals import RESAMPLES, Resampler, mean_figure, paired_test
from parlai_empathy.core.metric import columns_of
from parlai_empathy.core.runs import Run
from parlai_empathy.errors import EmpathyError, listed
from parlai_empathy.ratings.analysis import summaries
from parlai_empathy.ratings.items import GOLD
from parlai_empathy.ratings.judge.base import family
from parlai_empathy.ratings.judge.judgements import Judgements
from parlai_empathy.ratings.judge.ratings_file import load_judgements, ratings_paths
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, Preference, Rating, conversation_of
from parlai_empathy.ratings.stats.estimates import sign_test
from parlai_empathy.scoring.comparing import alerts
from parlai_empathy.scoring.comparing.comparison import (
    Comparison,
    compare_named,
    differing_conversations,
)
from parlai_empathy.scoring.comparing.named_runs import NamedRun, Runs, named_runs
from parlai_empathy.scoring.comparing.openings import may_overlap, mismatch
from parlai_empathy.scoring.comparing.verdict import Gap, Verdict, decide, gaps_in

#: A judge that gives one place this share of so many choices is not reading what stands there.
_BY_PLACE, _MANY_CHOICES = 0.9, 10

_Signature = Mapping[str, Any]
_Sampling = tuple[int, int]


def verdict(
    runs: Runs,
    *,
    baseline: str | None = None,
    metrics: Sequence[str] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    skip_lone_runs: bool = False,
) -> Verdict:
    """Set each run against the baseline of its task. The result has a `grid` and `sentences`.

    `runs` may be of several tasks, and may include a judge's. `baseline` is a run's name or file,
    or a judged system's name; else it is the first given. A run that no other shares its task
    with is refused, unless `skip_lone_runs`.
    """
    named = named_runs(runs)
    judged = [(given, _judgements(given)) for given in named if _is_judged(given)]
    answered = [given for given in named if given.run.signature.get("kind") != MODEL_JUDGED]
    if not skip_lone_runs and (unusable := len(named) - len(judged) - len(answered)):
        raise EmpathyError(f"{unusable} of the runs hold a model's ratings, but not of --runs")
    name, signature = _baseline(baseline, answered, [judgements for _, judgements in judged])
    groups = _by_task(answered)
    if not skip_lone_runs and (not named or any(len(group) < 2 for group in groups)):
        groups = [answered]  # The comparison says why these cannot stand side by side.
    versions = {given.name: given.name for given in answered}
    if len(groups) > 1:
        versions |= {name: version for group in groups for name, version in _versions(group)}
    name = versions.get(name, name)
    gaps: list[Gap] = []
    notes: list[str] = []
    raised: list[alerts.Alert] = []
    untested: list[str] = []
    comparisons, baselines, reviewed = [], [], []
    for group in groups:
        if skip_lone_runs and len(group) < 2:
            continue
        comparison = compare_named(group, metrics, resamples, seed)
        names = {versions[given.name]: given.name for given in group}
        signatures = {versions[given.name]: given.run.signature for given in group}
        base = _same_system(name, signature, signatures) or versions[group[0].name]
        baselines.append((base, signatures[base]))
        comparisons.append(comparison)
        task = _task(signatures[base])
        of_task = [
            replace(gap, baseline=base, candidate=versions[gap.candidate])
            for gap in gaps_in(comparison, names[base], [*names.values()], task)
        ]
        gaps += of_task
        by_version = {versions[given.name]: given.run for given in group}
        place = f" in {task}" if len(groups) > 1 else ""
        untested += _untested(by_version, base, of_task, place)
        raised += alerts.safety_alerts(comparison, names, base, task)
        if not metrics:
            raised += alerts.missing_measures(comparison, names, base, task)
        if comparison.reviews:
            reviewed.append(task)
    for given, judgements in judged:
        base = _judged_baseline(given, judgements, baselines or [(name, signature)], baseline)
        of_judge = list(_judged_gaps(judgements, base, (resamples, seed)))
        new = [gap for gap in of_judge if not _is_repeat(gap, judgements, answered, comparisons)]
        unit = registry.task_of(judgements.systems[base].signature).cluster_name
        gaps += [replace(gap, unit=unit) for gap in new]
        raised += _unjudged(judgements, base, of_judge)
        if len(new) < len(of_judge):
            notes.append(f"{given.name}: its scores that the runs have as rated_* count only once.")
        if new or not of_judge:
            notes += _judge_notes(given, judgements)
    raised += alerts.small_runs(gaps, reviewed)
    notes = list(dict.fromkeys(notes))
    return Verdict(decide(gaps), notes, comparisons, alerts.in_order(raised), untested)


def _untested(
    runs: Mapping[str, Run], baseline: str, gaps: Sequence[Gap], place: str
) -> Iterator[str]:
    """Name each shown measure with a direction on which some candidate was not tested."""
    tested = {(gap.key, gap.candidate) for gap in gaps}
    candidates = [name for name in runs if name != baseline]
    for key, column in columns_of(m for run in runs.values() for m in run.metrics).items():
        if not (column.is_shown and column.better_sign) or column.is_baseline:
            continue
        holders = {name for name, run in runs.items() if run.report.get(key) is not None}
        left = [name for name in candidates if (key, name) not in tested]
        if holders and baseline not in holders:
            yield f"{column.heading}{place}, which {baseline} lacks"
        elif holders and left:
            yield column.heading + place + (f" for {listed(left)}" if left != candidates else "")


def _is_judged(given: NamedRun) -> bool:
    """A judge that was checked against ratings has judged no runs."""
    signature = given.run.signature
    return signature.get("kind") == MODEL_JUDGED and "judged_task" in signature


def _judgements(given: NamedRun) -> Judgements:
    [path] = ratings_paths(given.run.path, 1)
    if not path.is_file():
        raise EmpathyError(f"{given.place}: its ratings are not beside it, in {path.name}")
    judgements = load_judgements(path)
    if judgements.judge != given.run.signature.get("model"):
        raise EmpathyError(f"{path}: holds the ratings of another judge than {given.place} names")
    return judgements


def _task(signature: _Signature) -> str:
    settings = signature.get("task_settings")
    part = signature.get("part") or (settings.get("part") if isinstance(settings, dict) else None)
    return f"{signature.get('task')}:{part}" if part else str(signature.get("task"))


def _by_task(runs: Sequence[NamedRun]) -> list[list[NamedRun]]:
    groups = defaultdict(list)
    for given in runs:
        fields = (given.run.signature.get(key) for key in ("task", "split", "corpus_hash"))
        groups[tuple(map(str, fields))].append(given)
    return _with_logs_joined(list(groups.values()))


def _with_logs_joined(groups: Sequence[list[NamedRun]]) -> list[list[NamedRun]]:
    """Join logs that share conversations. So too if each is alone: a refusal then says why."""
    of_logs = [group for group in groups if may_overlap(group[0].run.signature)]
    are_alone = all(len(group) == 1 for group in of_logs)

    def belong_together(*both: list[NamedRun]) -> bool:
        if not all(may_overlap(group[0].run.signature) for group in both):
            return False
        return are_alone or not mismatch({g[0].name: g[0].run.replies() for g in both})

    joined: list[list[NamedRun]] = []
    for group in groups:
        if earlier := next((other for other in joined if belong_together(other, group)), None):
            earlier += group
        else:
            joined.append(list(group))
    return joined


def _versions(group: Sequence[NamedRun]) -> list[tuple[str, str]]:
    """Of `crisis/v1` and `crisis/v2`, or `v1/crisis` and `v2/crisis`, keep what tells them apart.

    A version then has one name in every task.
    """
    names = [given.name for given in group]
    parts = [name.split("/") for name in names]
    if len(names) > 1 and set(map(len, parts)) == {2}:
        folders, stems = zip(*parts, strict=True)
        for shared, versions in ((folders, stems), (stems, folders)):
            if len(set(shared)) == 1:
                return list(zip(names, versions, strict=True))
    return []


def _baseline(
    typed: str | None, answered: Sequence[NamedRun], judged: Sequence[Judgements]
) -> tuple[str, _Signature]:
    systems = [(given.name, given.run.signature) for given in answered]
    systems += [(name, s.signature) for j in judged for name, s in j.systems.items()]
    if typed is None:
        return next(iter(systems), ("", {}))
    for given in answered:
        if given.is_file and Path(typed).resolve() == given.run.path.resolve():
            return given.name, given.run.signature
    if chosen := next((system for system in systems if system[0] == typed), None):
        return chosen
    names = ", ".join(dict.fromkeys(name for name, _ in systems))
    raise EmpathyError(f"--baseline {typed}: is none of the runs; choose from {names}")


def _same_system(name: str, signature: _Signature, among: Mapping[str, _Signature]) -> str | None:
    """Find the baseline by its model, as files are renamed; and by its name among equal models."""
    model = signature.get("model")
    alike = [other for other in among if model and among[other].get("model") == model]
    if name in alike or (not alike and name in among):
        return name
    return alike[0] if len(alike) == 1 else None


def _judged_baseline(
    given: NamedRun,
    judgements: Judgements,
    baselines: Sequence[tuple[str, _Signature]],
    typed: str | None,
) -> str:
    systems = {name: system.signature for name, system in judgements.systems.items()}
    if len(systems) < 2:
        raise EmpathyError(f"{given.place}: rates one system; judge the two together with --runs")
    for name, signature in baselines:
        if base := _same_system(name, signature, systems):
            return base
    # Guessing could turn a loss into a win.
    raise EmpathyError(
        f"{given.place}: judges {', '.join(systems)}, and not the baseline "
        f"{typed or baselines[0][0]}; judge it under that name, with --runs NAME=FILE"
    )


def _judged_gaps(judgements: Judgements, baseline: str, sampling: _Sampling) -> Iterator[Gap]:
    ratings = judgements.rating_set()
    scores, preferences = summaries.by_system(ratings), summaries.by_pair(ratings)
    candidates = [name for name in judgements.systems if name not in (baseline, GOLD)]
    for candidate, aspect in itertools.product(candidates, judgements.questions):
        task = _task(judgements.systems[candidate].signature)
        about = (task, aspect, baseline, candidate)
        if (aspect, baseline) in scores and (aspect, candidate) in scores:
            both = scores[aspect, baseline], scores[aspect, candidate]
            yield from _score_gap(about, *both, sampling)
        answers = preferences.get((aspect, candidate, baseline), [])
        answers += [p.reversed() for p in preferences.get((aspect, baseline, candidate), [])]
        if answers:
            yield _preference_gap(about, answers, sampling)


def _is_repeat(
    gap: Gap, judgements: Judgements, runs: Sequence[NamedRun], comparisons: Sequence[Comparison]
) -> bool:
    """Whether the judge is the profile's own rater, whose scores of the two were tested already."""
    if not (version := judgements.judge.get("weights")):
        return False
    rated = {
        given.name: given.run.signature
        for given in runs
        if given.run.signature.get("metric_rater") == version
        if _task(given.run.signature) == gap.task
    }
    names = gap.baseline, gap.candidate
    pair = {_same_system(name, judgements.systems[name].signature, rated) for name in names}
    key = "rated_" + family(gap.key.removeprefix("judged_").removesuffix("_win"))
    tests = (test for comparison in comparisons for test in comparison.differences)
    return any(test.metric == key and {test.first, test.second} == pair for test in tests)


def _unjudged(judgements: Judgements, baseline: str, gaps: Sequence[Gap]) -> Iterator[alerts.Alert]:
    """Name the questions on which the judge gave nothing to compare."""
    for name in judgements.systems:
        keys = {gap.key for gap in gaps if gap.candidate == name}
        lacking = [
            aspect
            for aspect in judgements.questions
            if keys.isdisjoint((f"judged_{aspect}", f"judged_{aspect}_win"))
        ]
        if lacking and name not in (baseline, GOLD):
            text = f"Not measured for {name} against {baseline}, for want of the judge's answers"
            yield alerts.Alert(alerts.UNMEASURED, f"{text}: {', '.join(lacking)}")


def _score_gap(
    about: tuple[str, str, str, str],
    of_baseline: Sequence[Rating],
    of_candidate: Sequence[Rating],
    sampling: _Sampling,
) -> Iterator[Gap]:
    """Test the mean scores, on the conversations in which both systems got one."""
    task, aspect, baseline, candidate = about
    sides = [[(conversation_of(r.item), r.score) for r in s] for s in (of_baseline, of_candidate)]
    shared = set.intersection(*({conversation for conversation, _ in side} for side in sides))
    if not shared:
        return
    figures = []
    for side in sides:
        conversations, scores = zip(*(pair for pair in side if pair[0] in shared), strict=True)
        figures.append(mean_figure(scores, Resampler(conversations, *sampling)))
    base, new = figures
    yield Gap(
        *(task, f"judged_{aspect}", f"{aspect} ({MODEL_JUDGED})", baseline, candidate),
        *(base.value, new.value, *paired_test(new, base)),
        direction=1,
        conversations=len(shared),
        differing=differing_conversations(new, base),
    )


def _preference_gap(
    about: tuple[str, str, str, str], preferences: Sequence[Preference], sampling: _Sampling
) -> Gap:
    """Test the shares of conversations won, by the sign test of the judge's own table."""
    task, aspect, baseline, candidate = about
    test = sign_test(preferences)
    outcomes = [1] * test.wins + [0] * test.ties + [-1] * test.losses
    resampler = Resampler(list(map(str, range(len(outcomes)))), *sampling)
    new, base = (mean_figure([100.0 * (o == won) for o in outcomes], resampler) for won in (1, -1))
    return Gap(
        *(task, f"judged_{aspect}_win", f"{aspect} wins (%, {MODEL_JUDGED})", baseline, candidate),
        *(base.value, new.value, paired_test(new, base)[0], test.p),
        direction=1,
        conversations=len(outcomes),
        differing=test.wins + test.losses,
    )


def _judge_notes(given: NamedRun, judgements: Judgements) -> Iterator[str]:
    yield f"The judge is {judgements.rater}; no interval allows for its errors."
    if unread := sum(answer.value is None for answer in judgements.answers):
        cause = "are on text not in English" if judgements.is_english_only else "could not be read"
        yield (
            f"{given.name}: {unread:,} of the judge's {len(judgements.answers):,} answers {cause}, "
            "and are in no verdict."
        )
    choices = [a.value for a in judgements.answers if len(a.systems) == 2 and a.value]
    for place, value in (("first", 1), ("second", -1)):
        if choices.count(value) >= max(_MANY_CHOICES, _BY_PLACE * len(choices)):
            yield (
                f"The judge chose the one shown {place} in {choices.count(value):,} of its "
                f"{len(choices):,} choices. A win must hold in both orders, so it decides little."
            )
