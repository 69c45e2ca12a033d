"""The judge's two jobs, from their inputs to a run: rate saved runs, or be checked on ratings."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.runs import Table, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.replies import TEXT_SETTINGS
from parlai_empathy.ratings.items import DRAWN_TURN, Draw, Item, System, is_unnamed, unnamed
from parlai_empathy.ratings.judge.base import Judge, Results
from parlai_empathy.ratings.judge.inputs import judged_fields
from parlai_empathy.ratings.judge.judgements import Judgements
from parlai_empathy.ratings.judge.judging import compare_items, rate_items
from parlai_empathy.ratings.judge.llm import LLMJudge
from parlai_empathy.ratings.judge.ratings_file import ratings_paths, save_judgements
from parlai_empathy.ratings.judge.worst import worst_table
from parlai_empathy.ratings.rating_set import MODEL_JUDGED, conversation_of
from parlai_empathy.ratings.rubric import Rubric, load_rubric
from parlai_empathy.ratings.scheme import RatingScheme, scheme_of
from parlai_empathy.ratings.units import is_corpus_draw

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """What a judge is to rate. It is made first, so that bad input costs no model's loading."""

    draw: Draw
    scheme: RatingScheme
    rubric: Rubric
    systems: Mapping[str, System]
    items: Sequence[Item]

    @classmethod
    def of(cls, draw: Draw, rubric_path: Path | None = None, speakers: bool = False) -> "Plan":
        """Draw the items. Where turns do not alternate, only `speakers` has them named."""
        scheme = scheme_of(draw.runs)
        rubric = load_rubric(rubric_path, scheme.rubric(draw))
        systems, items = scheme.draw_items(draw)
        if speakers and any(is_unnamed(item.speakers) for item in items):
            raise EmpathyError(
                "--speakers: the runs' logs do not say who spoke; evaluate again, and log the "
                "field roles"
            )
        if not scheme.takes_turns and not speakers and is_corpus_draw(draw):
            # Paid answers are cached under their prompts, and these never named the speakers.
            items = [replace(item, speakers=unnamed(item.context)) for item in items]
        return cls(draw, scheme, rubric, systems, items)

    @property
    def conversations(self) -> int:
        return len({conversation_of(item.id) for item in self.items})

    def signature(self) -> dict[str, Any]:
        kind = "pairwise" if self.draw.is_pairwise else "likert"
        fields = self.scheme.judged_fields(self.draw)
        fields |= judged_fields(kind, self.draw.runs, self.items, self.rubric)
        if self.draw.unit != DRAWN_TURN:
            fields |= {"unit": self.draw.unit, "conversations": self.conversations}
        if any(any(item.speakers) for item in self.items):
            fields["speakers_hash"] = fingerprint([item.speakers for item in self.items])
        return fields


def judge_runs(judge: Judge, plan: Plan) -> Results:
    """Have the judge rate or compare the plan's items."""
    ask = compare_items if plan.draw.is_pairwise else rate_items
    results = ask(judge, plan.items, plan.rubric)
    results.judgements[0].systems = plan.systems
    plan.scheme.add_judged_tables(results, plan.items, plan.rubric, plan.draw)
    if plan.conversations < len(plan.items):
        results.add_note(
            f"The {len(plan.items):,} items are from "
            f"{counted(plan.conversations, 'conversation')}, and intervals and tests count each "
            "conversation once."
        )
    gives_reasons = isinstance(judge, LLMJudge) and judge.gives_reasons
    is_audit = gives_reasons or not is_corpus_draw(plan.draw)
    if is_audit and (worst := worst_table(results.judgements[0])).rows:
        results.tables.append(worst)
    results.fields = plan.signature()
    return results


@dataclass(frozen=True)
class JudgedRun:
    report: dict[str, float]
    tables: Sequence[Table]
    signature: Mapping[str, Any]
    #: The part of the report that says what an LLM cost, and what trouble it had.
    cost: Mapping[str, float]
    judgements: Sequence[Judgements]

    @classmethod
    def of(cls, judge: Judge, results: Results, seed: int, is_dry_run: bool = False) -> "JudgedRun":
        """Sign the results, and add what is particular to an LLM. A dry run keeps only its cost."""
        cost: dict[str, float] = {}
        if isinstance(judge, LLMJudge):
            cost = judge.report()
            if is_dry_run:
                del cost["llm_unparsed"]
                results = Results(fields=results.fields)
            elif judge.unparsed:
                results.tables.append(judge.unparsed_table())
                if warning := judge.cut_off_note():
                    results.add_note(warning)
                    _log.warning(warning)
            results.fields |= judge.coverage()
        fields = {"task": "empathy_judge", "kind": MODEL_JUDGED, **results.fields}
        fields |= {"seed": seed, "metrics": TEXT_SETTINGS}
        signature = make_signature(fields, judge.signature())
        return cls(results.report | cost, results.tables, signature, cost, results.judgements)

    def save(self, path: Path, options: Mapping[str, Any]) -> None:
        """Save the run, and every answer beside it. If one file fails, the run is still tried."""
        paths = ratings_paths(path, len(self.judgements))
        # Named among the options, they are files that no report of this run may replace.
        options = {**options, "saved_ratings": list(map(str, paths))}
        try:
            for ratings_path, judgements in zip(paths, self.judgements, strict=True):
                save_judgements(ratings_path, judgements)
        finally:
            save_run(path, self.report, self.signature, options, tables=self.tables)
