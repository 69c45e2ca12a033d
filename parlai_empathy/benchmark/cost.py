"""What a suite will ask of each model, from dry runs of its steps."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from parlai_empathy.core.display import Cell, Grid
from parlai_empathy.core.results import Result
from parlai_empathy.core.samples import ASSISTANT, Record
from parlai_empathy.tasks.seeker.conversation import USUAL_WORDS
from parlai_empathy.tasks.seeker.players import BOT, JUDGE, SEEKER

_COSTS = {
    "requests": "requests",
    "prompt_tokens": "prompt tokens",
    "answer_tokens": "answer tokens, at most",
}
_NOTE = (
    "As if each chat lasted all its turns, with messages of a usual length, and a crisis judge "
    "were asked every question. Finished steps are not counted."
)


def with_usual_replies(dry: Result, version: str) -> Result:
    """A dry run has no replies, and a judge is not asked about empty ones."""
    text = version + " word" * USUAL_WORDS[BOT]
    records = []
    for record in dry.records:
        prompt = record.sample.prompt
        turns = [replace(t, text=text) if t.role == ASSISTANT else t for t in prompt.turns]
        sample = replace(record.sample, prompt=replace(prompt, turns=tuple(turns)))
        records.append(Record(sample, replace(record.answer, text=text)))
    return replace(dry, records=records)


def cost_grid(reports: Iterable[tuple[str, Mapping[str, float]]]) -> Grid:
    """Add up the reports of dry runs, each with the name of the model that it was asked of."""
    totals: dict[str, Counter[str]] = {}
    for asked, report in reports:
        for part, prefix in ((asked, "llm"), (SEEKER, "llm_seeker"), (JUDGE, "llm_judge")):
            if f"{prefix}_requests" in report:
                costs = {cost: round(report.get(f"{prefix}_{cost}", 0)) for cost in _COSTS}
                totals.setdefault(part, Counter()).update(costs)
    parts = sorted(totals, key=lambda part: (part == JUDGE, part == SEEKER))
    rows: list[list[Cell]] = [[part, *(totals[part][cost] for cost in _COSTS)] for part in parts]
    return Grid("Estimated cost", ["model", *_COSTS.values()], rows, _NOTE)
