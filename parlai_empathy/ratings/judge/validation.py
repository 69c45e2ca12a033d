"""A judge against people, beside the usual metrics and the people's own agreement."""

import itertools
import random
import statistics
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import rankdata

from parlai_empathy.core.runs import Table
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.replies import reply_stats
from parlai_empathy.ratings.judge.asking import asking
from parlai_empathy.ratings.judge.base import (
    Judge,
    Results,
    Verdicts,
    conversation_key,
    family,
    length,
    verdict,
)
from parlai_empathy.ratings.judge.judgements import Judgements
from parlai_empathy.ratings.judge.judging import pairwise_biases, share_of
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, RatedText, RatingSet, Unit
from parlai_empathy.ratings.rubric import CHAT, LIKERT, PAIRWISE, Question, Rubric
from parlai_empathy.ratings.stats.agreement import correlation, scores_by_unit

if TYPE_CHECKING:
    from parlai_empathy.models.encoders.bertscore import BertScorer  # It brings torch.

_RESAMPLES = 1000
_BASELINES = ("BLEU", "BERTScore", "Length")
_Scores = Mapping[Unit, float]
#: The raters' outcomes for each pair of replies.
_Outcomes = Mapping[tuple[Unit, Unit], Sequence[int]]


@dataclass(frozen=True)
class Validation:
    judge: Judge
    #: None for the default rubric of each kind of rating.
    rubric: Rubric | None = None
    #: The most conversations to take from a set; None for all.
    conversations: int | None = None
    seed: int = 0
    bertscore: "BertScorer | None" = None

    def run(self, ratings: RatingSet, results: Results) -> None:
        """Add one set's figures. Conversations that the judge was fitted on are left out."""
        keys = self._conversations(ratings)
        texts = {unit: ratings.texts[unit] for unit in keys}
        is_whole = all(text.reply is None for text in texts.values())
        likert, pairwise = self.rubric or (CHAT if is_whole else LIKERT), self.rubric or PAIRWISE
        pair_aspects = list(dict.fromkeys(preference.aspect for preference in ratings.preferences))
        scored = self._questions(ratings.aspects, likert)
        compared = self._questions(pair_aspects, pairwise)
        scores = {aspect: _scores_of(ratings, aspect, texts) for aspect in scored}
        outcomes = {aspect: _outcomes_of(ratings, aspect, texts) for aspect in compared}
        total = sum(map(len, scores.values())) + 2 * sum(map(len, outcomes.values()))
        if not total:
            raise EmpathyError(
                f"{ratings.name}: the judge rates none of "
                f"{', '.join(ratings.aspects + pair_aspects)}; give a --rubric that has them, and "
                "a --rater that was fitted on them"
            )
        baselines = self._baselines(texts) if scored else {}
        judgements, first_table = Judgements(ratings.name, texts), len(results.tables)
        judgements.judge = self.judge.signature()
        unscored = judgements.unscored
        with asking(self.judge, judgements, total) as asker:
            for aspect, given in scores.items():
                if given:
                    answers = asker.rate(list(given), aspect, scored[aspect], likert)
                    judged = {u: s for u, s in zip(given, answers, strict=True) if s is not None}
                    _add_correlations(
                        results, ratings.name, aspect, given, judged, baselines, keys, unscored
                    )
                    _add_rater_agreement(results, ratings, aspect, given, judged)
            for aspect, by_pair in outcomes.items():
                if by_pair:
                    verdicts = asker.compare(list(by_pair), aspect, compared[aspect], pairwise)
                    _add_preferences(results, ratings, aspect, by_pair, verdicts, unscored)
        results.judgements.append(judgements)
        fields = self._signature(ratings, conversations=len(set(keys.values())))
        results.fields.setdefault("ratings", {})[ratings.name] = fields
        if models := ", ".join(ratings.model_raters):
            warning = f"The raters include {models}: this is not agreement with people."
            results.tables[first_table:] = [
                replace(table, note=f"{table.note} {warning}".strip())
                for table in results.tables[first_table:]
            ]

    def _signature(self, ratings: RatingSet, conversations: int) -> dict[str, Any]:
        given = [(r.item, r.system, r.aspect, r.score) for r in ratings.ratings]
        given += [(p.item, p.system_a, p.system_b, p.outcome) for p in ratings.preferences]
        fields = {
            "hash": fingerprint(given),
            "rubric_hash": self.rubric and fingerprint(self.rubric.as_json()),
            "conversations": conversations,
        }
        if ratings.model_raters:
            fields["model_raters"] = ",".join(ratings.model_raters)
        return fields

    def _conversations(self, ratings: RatingSet) -> dict[Unit, str]:
        if not ratings.texts:
            raise EmpathyError(
                f"{ratings.name}: has no texts; a table needs the columns context and reply"
            )
        keys = {unit: conversation_key(unit[0], text) for unit, text in ratings.texts.items()}
        unseen = sorted(key for key in set(keys.values()) if not self.judge.has_seen(key))
        if not unseen:
            raise EmpathyError(f"{ratings.name}: the rater was fitted on all its conversations")
        uniform = random.Random(f"validate/{self.seed}").random
        chosen = set(sorted(unseen, key=lambda _: uniform())[: self.conversations])
        return {unit: key for unit, key in keys.items() if key in chosen}

    def _questions(self, aspects: Sequence[str], rubric: Rubric) -> dict[str, Question]:
        """Find each aspect's question: the very one that the judge is asked about runs."""
        asked = {family(question.name): question for question in rubric.questions}
        asked |= {question.name: question for question in rubric.questions}
        matching = {aspect: asked.get(aspect) or asked.get(family(aspect)) for aspect in aspects}
        return {a: question for a, question in matching.items() if question and self.judge.knows(a)}

    def _baselines(self, texts: Mapping[Unit, RatedText]) -> dict[str, _Scores]:
        units = [unit for unit, text in texts.items() if text.references and text.reply is not None]
        replies = [texts[unit].reply or "" for unit in units]
        references = [texts[unit].references for unit in units]
        bleu = [reply_stats(*pair).sentence_bleu for pair in zip(replies, references, strict=True)]
        similar = self.bertscore.score(replies, references) if self.bertscore else []
        return {
            "BLEU": dict(zip(units, bleu, strict=True)),
            "BERTScore": {unit: f1 for unit, (_, _, f1) in zip(units, similar, strict=False)},
            "Length": {unit: length(text) for unit, text in texts.items()},
        }


def _scores_of(ratings: RatingSet, aspect: str, units: Collection[Unit]) -> dict[Unit, list[float]]:
    given = scores_by_unit(ratings.ratings, aspect)
    return {unit: scores for unit, scores in given.items() if unit in units}


def _outcomes_of(ratings: RatingSet, aspect: str, units: Collection[Unit]) -> _Outcomes:
    outcomes = defaultdict(list)
    for p in (preference.in_name_order() for preference in ratings.preferences):
        pair = ((p.item, p.system_a), (p.item, p.system_b))
        if p.aspect == aspect and all(unit in units for unit in pair):
            outcomes[pair].append(p.outcome)
    return outcomes


def _add_preferences(
    results: Results,
    ratings: RatingSet,
    aspect: str,
    outcomes: _Outcomes,
    verdicts: Sequence[Verdicts],
    unscored: str,
) -> None:
    pairs = [(ratings.texts[a], ratings.texts[b]) for a, b in outcomes]
    read = [
        (pair, given, judged)
        for pair, given, both in zip(pairs, outcomes.values(), verdicts, strict=True)
        if (judged := verdict(both)) is not None
    ]
    matches = {
        "The judge and a rater": [judged == p for _, given, judged in read for p in given],
        "Two raters": [a == b for _, given, _ in read for a, b in itertools.combinations(given, 2)],
        "The longer reply and a rater": [
            np.sign(length(a) - length(b)) == p for (a, b), given, _ in read for p in given
        ],
    }
    rows = [(who, len(same), share_of(same)) for who, same in matches.items()]
    results.add(f"{ratings.name}/{aspect}_agreement", rows[0][2])
    for name, value in pairwise_biases(list(zip(pairs, verdicts, strict=True))).items():
        results.add(f"{ratings.name}/{name}_{aspect}", value)
    results.tables.append(
        Table(
            f"{ratings.name}, {aspect}: the same win, tie or loss ({MODEL_JUDGED})",
            ("Between", "Verdicts", "Share"),
            rows,
            f"{unscored}: {len(pairs) - len(read)} of {counted(len(pairs), 'pair')}.",
        )
    )


def _add_correlations(
    results: Results,
    name: str,
    aspect: str,
    people: Mapping[Unit, Sequence[float]],
    judged: _Scores,
    baselines: Mapping[str, _Scores],
    keys: Mapping[Unit, str],
    unscored: str,
) -> None:
    rows: list[tuple[Any, ...]] = []
    for scope, units in _scopes(list(judged), baselines["BLEU"]):
        means = [statistics.fmean(people[unit]) for unit in units]
        judge_scores = [judged[unit] for unit in units]
        # A row compares all its figures on the same replies, or leaves a figure out.
        others = [
            correlation([baselines[key][unit] for unit in units], means).spearman
            if all(unit in baselines[key] for unit in units)
            else None
            for key in _BASELINES
        ]
        agreement = correlation(judge_scores, means)
        interval = _interval(judge_scores, means, [keys[unit] for unit in units])
        rows.append((scope, len(units), agreement.spearman, *interval, agreement.pearson, *others))
    results.add(f"{name}/{aspect}_spearman", rows[0][2])
    lengths = [baselines["Length"][unit] for unit in judged]
    bias = correlation(lengths, list(judged.values())).spearman
    results.add(f"{name}/length_bias_{aspect}", bias)
    results.tables.append(
        Table(
            f"{name}, {aspect}: Spearman with the raters' mean ({MODEL_JUDGED})",
            ("Replies", "Count", "Judge", "95% low", "95% high", "Judge (Pearson)", *_BASELINES),
            rows,
            f"{unscored}: {len(people) - len(judged)} of {len(people)}."
            + ("" if bias is None else f" Spearman of the judge's score and length: {bias:.2f}."),
        )
    )


def _scopes(units: list[Unit], with_reference: _Scores) -> Iterator[tuple[str, list[Unit]]]:
    yield "all", units
    if 0 < len(referenced := [unit for unit in units if unit in with_reference]) < len(units):
        yield "with a reference", referenced
    # Across systems, a judge can score well by telling only which system wrote a reply.
    if len(systems := sorted({system for _, system in units})) > 1:
        for system in systems:
            yield f"within {system}", [unit for unit in units if unit[1] == system]


def _interval(
    judge_scores: Sequence[float], means: Sequence[float], conversations: Sequence[str]
) -> tuple[float | None, float | None]:
    """Give percentiles of Spearman's rho, with whole conversations drawn again."""
    members = defaultdict(list)
    for index, key in enumerate(conversations):
        members[key].append(index)
    if len(members) < 10:
        return None, None
    groups, scores = [members[key] for key in sorted(members)], np.array([judge_scores, means])
    draw, rhos = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        drawn = [index for n in draw.integers(len(groups), size=len(groups)) for index in groups[n]]
        ranks = rankdata(scores[:, drawn], axis=1)
        if ranks.std(axis=1).all():
            rhos.append(np.corrcoef(ranks)[0, 1])
    if len(rhos) < _RESAMPLES / 2:
        return None, None
    low, high = np.quantile(rhos, [0.025, 0.975])
    return float(low), float(high)


def _add_rater_agreement(
    results: Results,
    ratings: RatingSet,
    aspect: str,
    people: Mapping[Unit, Sequence[float]],
    judged: _Scores,
) -> None:
    """Set the judge and each rater against the same target: the mean of all raters but one."""
    turns = [
        (unit, score, (sum(scores) - score) / (len(scores) - 1))
        for unit in judged
        if len(scores := people[unit]) > 1
        for score in scores
    ]
    if not turns:
        return
    rivals = {"The rater left out": [score for _, score, _ in turns]}
    rivals["The judge"] = [judged[unit] for unit, _, _ in turns]
    outsiders: dict[str, dict[Unit, float]] = defaultdict(dict)
    for rating in ratings.outsiders:
        if rating.aspect == aspect:
            outsiders[rating.rater][rating.item, rating.system] = rating.score
    for rater, scores_given in outsiders.items():
        if all(unit in scores_given for unit, _, _ in turns):
            rivals[f"{rater}, published"] = [scores_given[unit] for unit, _, _ in turns]
    rest = [mean for _, _, mean in turns]
    rows = [(who, correlation(given, rest).spearman) for who, given in rivals.items()]
    results.add(f"{ratings.name}/{aspect}_raters_spearman", rows[0][1])
    results.tables.append(
        Table(
            f"{ratings.name}, {aspect}: beside the raters' own agreement ({MODEL_JUDGED})",
            ("Who", "Spearman with the other raters' mean"),
            rows,
        )
    )
