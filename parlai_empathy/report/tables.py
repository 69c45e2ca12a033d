"""The tables of one group of runs."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from typing import Any

from parlai_empathy.core.display import (
    NO_WIDTH_NOTE,
    Cell,
    Grid,
    has_no_width,
    is_share,
    p_text,
    scaled,
)
from parlai_empathy.core.intervals import RESAMPLES, Estimate
from parlai_empathy.core.runs import llm_trouble_note
from parlai_empathy.core.signature import signature_line
from parlai_empathy.metrics.figures import CLASS_KEYS
from parlai_empathy.report.groups import Entry, Group, notes_on
from parlai_empathy.report.published import published_figures
from parlai_empathy.scoring import diagnostics
from parlai_empathy.scoring.answers import Answers
from parlai_empathy.scoring.comparing.comparability import fairness_note, on_shared_examples
from parlai_empathy.scoring.comparing.comparison import Comparison, compare_answers

#: The leaderboard's columns. Runs are ranked on the first that all of them have.
HEADINGS = {
    "p@1,100": "P@1,100 (%)",
    "p@10,100": "P@10,100 (%)",
    "avg_bleu": "AVG BLEU",
    "corpus_bleu_4": "BLEU-4",
    "rouge_l_f": "ROUGE-L",
    "bertscore_f": "BERTScore",
    "dist_1": "Dist-1",
    "dist_2": "Dist-2",
    "mean_length": "Length",
    "ppl": "Perplexity",
    "ppl_word": "Perplexity per word",
    "emotion_accuracy": "Emotion accuracy (%)",
    "strategy_accuracy": "Strategy accuracy (%)",
    "accuracy": "Accuracy (%)",
    "f1_weighted": "Weighted F1",
    "f1_micro": "Micro F1",
    "f1_macro": "Macro F1",
}
QUALITY_KEYS = ("p@1,100", "avg_bleu", "accuracy", "f1_weighted")

_TESTED_KEYS = ("p@1,100", "avg_bleu", "rouge_l_f", "bertscore_f", "dist_2", *CLASS_KEYS)
_SHARES = {
    "top10_share": "Ten commonest",
    "question_share": "Questions",
    "copy_share": "Copies of training text",
    "tone_clash_share": "Tone clashes",
}
_GROUPING_NAMES = {"valence": "positive or negative emotion", "turn": "turn", "emotion": "emotion"}
_COMMONEST = 5
_NOT_COMPARABLE = "not comparable"
_OUTDATED_BESIDE_PUBLISHED = (
    "The runs above have older metrics: score them again before setting them beside these."
)

Breakdown = dict[str, tuple[int, dict[str, Estimate]]]


def shown(key: str, estimate: Estimate) -> Estimate:
    """Papers give P@k and accuracy in percent."""
    return scaled(estimate, 100) if is_share(key) else estimate


def coverage_of(entry: Entry) -> tuple[str, ...]:
    """What tells apart runs that have equally many examples, but not the same ones."""
    return tuple(str(entry.signature.get(field)) for field in ("subset", "subset_seed", "skipped"))


class GroupTables:
    headings: Mapping[str, str] = HEADINGS
    #: What is resampled.
    unit = "conversation"

    def __init__(self, group: Group, training: Set[str] | None) -> None:
        self._training = training
        entries = group.entries
        is_labels = entries[0].signature.get("kind") == "labels"
        # On a reply task ParlAI's `accuracy` is word-for-word agreement, and near 0.
        has_replies = not is_labels and any("protocol" in e.signature for e in entries)
        self._keys = [
            key
            for key in HEADINGS
            if any(key in e.figures for e in entries) and not (has_replies and key == "accuracy")
        ]
        self.entries = self._ranked(entries, {e.name: e.figures for e in entries})
        self._logged = [entry for entry in self.entries if entry.answers]

    def _ranked(
        self, entries: Sequence[Entry], figures: Mapping[str, Mapping[str, Estimate]]
    ) -> list[Entry]:
        def value(entry: Entry, key: str) -> float:
            found = figures[entry.name].get(key) if entry.is_comparable(key) else None
            return found.value if found else -1.0

        keys = [key for key in QUALITY_KEYS if key in self._keys]
        keys.sort(key=lambda key: any(value(entry, key) < 0 for entry in entries))
        return sorted(entries, key=lambda entry: [-value(entry, key) for key in keys])

    @cached_property
    def shared(self) -> list[Answers]:
        """The runs that have logs, on the examples that they share; none if there are none."""
        systems = [entry.answers for entry in self._logged if entry.answers]
        if not systems or not set.intersection(*(set(system.examples) for system in systems)):
            return []
        return on_shared_examples(systems)

    @cached_property
    def _with_replies(self) -> list[tuple[Entry, Answers]]:
        pairs = zip(self._logged, self.shared, strict=False)
        return [(entry, answers) for entry, answers in pairs if answers.has_replies]

    @cached_property
    def _comparison(self) -> Comparison | None:
        if len(self.shared) < 2:
            return None
        barred = {(e.name, k) for e in self._logged for k in _TESTED_KEYS if not e.is_comparable(k)}
        return compare_answers(self.shared, _TESTED_KEYS, barred=barred)

    @cached_property
    def _is_cut(self) -> bool:
        """Whether the runs with logs cover different examples."""
        sets = {frozenset(entry.answers.examples) for entry in self._logged if entry.answers}
        return len(sets) > 1

    def leaderboards(self) -> Iterator[Grid]:
        entries = [entry for entry in self.entries if entry.figures]
        if not self._keys:
            yield from self._other_figures([entry for entry in entries if not entry.run.tables])
            yield from self._published()
            return
        counts = {e.name: e.signature.get("examples", e.run.report.get("exs")) for e in entries}
        title, note = "Leaderboard", ""
        if self._is_cut and (comparison := self._comparison):
            ranked = self._ranked(self._logged, comparison.figures)
            sizes = dict.fromkeys(comparison.figures, comparison.examples)
            heading = f"Leaderboard on the {comparison.examples:,} shared examples"
            yield self._board(heading, ranked, comparison.figures, sizes, "")
        coverages = {(counts[e.name], *coverage_of(e)) for e in entries}
        if self._is_cut or len(coverages) > 1:
            title = "Each run on its own examples"
            note = "The runs cover different examples, so this table is no ranking."
        yield self._board(title, entries, {e.name: e.figures for e in entries}, counts, note)
        yield from self._published()

    def _published(self) -> Iterator[Grid]:
        if not (published := published_figures(self.entries[0].signature)):
            return
        if any(entry.is_outdated for entry in self.entries):
            published = replace(published, note=f"{_OUTDATED_BESIDE_PUBLISHED} {published.note}")
        yield published

    def _board(
        self,
        title: str,
        entries: Sequence[Entry],
        figures: Mapping[str, Mapping[str, Estimate]],
        counts: Mapping[str, Any],
        note: str,
    ) -> Grid:
        keys = [key for key in self._keys if any(key in found for found in figures.values())]
        rows = [
            [e.name, counts[e.name], *(_cell(e, key, figures[e.name]) for key in keys)]
            for e in entries
        ]
        notes = [note, *notes_on(entries), fairness_note(self.shared)]
        if any(entry.answers or entry.has_intervals for entry in entries):
            notes.insert(0, "In brackets: 95% intervals, by conversation.")
        if bare := [e.name for e in entries if not (e.answers or e.has_intervals or e.note)]:
            notes.append(f"No world logs, so no intervals: {', '.join(bare)}.")
        if offered := [entry.name for entry in entries if entry.signature.get("gold_on_offer")]:
            notes.append(
                f"{', '.join(offered)}: the gold reply was on offer, so BLEU, ROUGE and Dist are "
                "not comparable."
            )
        if any(has_no_width(cell) for row in rows for cell in row):
            notes.append(NO_WIDTH_NOTE)
        if "p@1,100" in keys and any(e.signature.get("candidates") == "drawn" for e in entries):
            notes.append("P@k is on drawn candidates, not on lists that came with the corpus.")
        if "ppl" in keys:
            notes.append("Perplexity depends on the tokenizer; compare it per word.")
        columns = ["Run", "Examples", *(HEADINGS[key] for key in keys)]
        return Grid(title, columns, rows, " ".join(filter(None, notes)))

    @staticmethod
    def _other_figures(entries: Sequence[Entry]) -> Iterator[Grid]:
        keys = dict.fromkeys(key for entry in entries for key in entry.figures)
        if keys:
            rows: list[list[Cell]] = [[k, *(e.run.report.get(k) for e in entries)] for k in keys]
            yield Grid("Figures", ["Key", *(entry.name for entry in entries)], rows)

    def own_tables(self) -> Iterator[Grid]:
        for entry in self.entries:
            for index, table in enumerate(entry.run.tables):
                trouble = "" if index else llm_trouble_note(entry.run, entry.name)
                note = f"{table.note} {trouble}".strip()
                yield Grid(f"{entry.name}: {table.title}", table.columns, table.rows, note)

    def differences(self) -> Iterator[Grid]:
        if not (comparison := self._comparison) or not comparison.differences:
            return
        rows: list[list[Cell]] = [
            [
                self.headings[d.metric],
                d.first,
                d.second,
                shown(d.metric, d.difference),
                p_text(d.p_corrected),
                "yes" if d.significant else "no",
            ]
            for d in comparison.differences
        ]
        note = (
            f"Paired by {self.unit}, on {comparison.examples:,} examples. Each interval is for "
            f"its row alone; p is corrected by Holm's method for the whole table."
        )
        yield Grid("Differences", ["Metric", "A", "B", "A less B", "p", "Significant"], rows, note)

    def diagnostics(self) -> Iterator[Grid]:
        if not self._with_replies:
            return
        first = self._with_replies[0][1]
        resampler = first.resampler()
        found = {
            a.name: diagnostics.shares(a, resampler, self._training) for _, a in self._with_replies
        }
        keys = [key for key in _SHARES if key in found[first.name]]
        yield Grid(
            "Kinds of reply, in percent",
            ["Run", *(_SHARES[key] for key in keys)],
            [[name, *(shares.get(key) for key in keys)] for name, shares in found.items()],
            f"Of {len(first.examples):,} replies. {diagnostics.detector_note(first)}".strip(),
        )

    def commonest(self) -> Iterator[Grid]:
        rows: list[list[Cell]] = [
            [answers.name, reply, count]
            for _, answers in self._with_replies
            for reply, count in diagnostics.commonest(answers, _COMMONEST)
        ]
        if rows:
            yield Grid("Commonest replies", ["Run", "Reply", "Times"], rows)

    @cached_property
    def breakdowns(self) -> dict[str, dict[str, Breakdown]]:
        """By grouping, then by run."""
        pairs = zip(self._logged, self.shared, strict=False)
        systems = [answers for _, answers in pairs if not answers.is_labels]
        return {
            by: {s.name: diagnostics.breakdown(s, by, RESAMPLES, 0) for s in systems}
            for by in diagnostics.GROUPINGS
        }

    def by_group(self, by: str) -> Iterator[tuple[Grid, str]]:
        """A table for each main metric, with that metric's heading."""
        entries = {entry.name: entry for entry in self._logged}
        for key in ("p@1,100", "avg_bleu"):
            runs = {
                name: groups
                for name, groups in self.breakdowns[by].items()
                if len(groups) > 1
                and entries[name].is_comparable(key)
                and all(key in figures for _, figures in groups.values())
            }
            if runs:
                rows: list[list[Cell]] = [
                    [group, size, *(_in_group(key, groups, group) for groups in runs.values())]
                    for group, (size, _) in next(iter(runs.values())).items()
                ]
                title = f"{HEADINGS[key]} by {_GROUPING_NAMES[by]}"
                yield Grid(title, [by.capitalize(), "Examples", *runs], rows), HEADINGS[key]

    def signatures(self) -> Grid:
        rows = [[entry.name, signature_line(entry.signature)] for entry in self.entries]
        return Grid("Signatures", ["Run", "Signature"], rows)


def _in_group(key: str, groups: Breakdown, group: str) -> Cell:
    return shown(key, groups[group][1][key]) if group in groups else None


def _cell(entry: Entry, key: str, figures: Mapping[str, Estimate]) -> Cell:
    if key not in figures:
        return None
    return shown(key, figures[key]) if entry.is_comparable(key) else _NOT_COMPARABLE
