"""Which differences between runs are more than chance."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from parlai_empathy.core.display import SAMPLE_NOTE, Grid, cell_text, is_share, p_text, to_text
from parlai_empathy.core.intervals import ALPHA, RESAMPLES, Estimate, Figure, holm, paired_test
from parlai_empathy.core.runs import Run, llm_trouble_note, load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.figures import CLASS_KEYS
from parlai_empathy.metrics.replies import REPLY_KEYS
from parlai_empathy.scoring.answers import Answers, current_signature, outdated_note
from parlai_empathy.scoring.comparing.comparability import (
    GOLD_SENSITIVE,
    fairness_note,
    on_shared_examples,
    refuse_conflicts,
    run_names,
)
from parlai_empathy.tasks.robot.benchmark import input_name
from parlai_empathy.tasks.robot.figures import (
    ACTION_KEYS,
    DIVERSITY_HEADINGS,
    diversity,
    metric_settings,
)

#: Tested unless others are named. Each figure more costs the rest some power.
HEADLINE_KEYS = (
    "p@1,100",
    "avg_bleu",
    "corpus_bleu_4",
    "sent_bleu",
    "rouge_l_f",
    "bertscore_f",
    "dist_1",
    "dist_2",
    *CLASS_KEYS,
    *ACTION_KEYS,
    "cider",
    "spice",
)


@dataclass(frozen=True)
class Difference:
    metric: str
    first: str
    second: str
    #: `first` less `second`. The interval is for this difference alone.
    difference: Estimate
    p_value: float
    #: By Holm's method, over all the differences of the comparison.
    p_corrected: float

    @property
    def significant(self) -> bool:
        return self.p_corrected < ALPHA


@dataclass(frozen=True)
class Comparison:
    #: By run, then by metric, on the shared examples.
    figures: Mapping[str, Mapping[str, Estimate]]
    differences: Sequence[Difference]
    examples: int
    conversations: int
    notes: Sequence[str]

    def __str__(self) -> str:
        rows = []
        for d in self.differences:
            places = 4 if is_share(d.metric) else 2
            values = [f"{self.figures[n][d.metric].value:.{places}f}" for n in (d.first, d.second)]
            tests = [p_text(d.p_value), p_text(d.p_corrected), "yes" if d.significant else "no"]
            gap = cell_text(d.difference, places)
            rows.append([d.metric, d.first, d.second, *values, gap, *tests])
        columns = ["metric", "A", "B", "A's", "B's", "A - B [95%]", "p", "p (Holm)", "significant"]
        title = f"{self.examples:,} shared examples in {self.conversations:,} conversations"
        note = "Paired by conversation. Holm's correction is for the whole table."
        return "\n".join([to_text(Grid(title, columns, rows, note)), *self.notes])


def compare(
    runs: Sequence[str | Path],
    *,
    metrics: Sequence[str] | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Comparison:
    """Test every pair of saved runs on the examples that all of them have."""
    paths = [Path(run) for run in runs]
    if len(paths) < 2:
        raise EmpathyError("a comparison needs two or more runs")
    loaded = [load_run(path) for path in paths]
    names = run_names(paths)
    refuse_conflicts([(str(run.path), current_signature(run)) for run in loaded], metrics)
    systems = [Answers.of_run(run, name) for run, name in zip(loaded, names, strict=True)]
    notes: list[str] = []
    usable = set.intersection(
        *(_reproduced_keys(run, system, notes) for run, system in zip(loaded, systems, strict=True))
    )
    if any(run.signature.get("gold_on_offer") for run in loaded) and not systems[0].is_labels:
        usable -= set(GOLD_SENSITIVE)
        notes.append("gold_on_offer is true, so BLEU, ROUGE and Dist are not comparable.")
    keys = list(dict.fromkeys(metrics or [key for key in HEADLINE_KEYS if key in usable]))
    if not keys or not usable.issuperset(keys):
        cause = f"--metrics {min(set(keys) - usable)}: not" if keys else "no figure is"
        choice = f"; choose from {' '.join(sorted(usable))}" if usable else ""
        raise EmpathyError(" ".join([f"{cause} in the logs of all these runs{choice}.", *notes]))
    notes += map(llm_trouble_note, loaded, names)
    return compare_answers(systems, keys, resamples, seed, notes)


def _reproduced_keys(run: Run, answers: Answers, notes: list[str]) -> set[str]:
    figures = answers.figures(answers.resampler())
    checked = [key for key in figures if key in run.report]
    if outdated := outdated_note(run):
        notes.append(f"{outdated} The figures here are from scoring it again.")
        checked = [key for key in checked if key not in REPLY_KEYS]
    elif answers.is_robot and run.signature["metrics"] != metric_settings(run.signature["stage"]):
        notes.append(f"{answers.name}: follows older metrics; empathy_score gives it today's.")
    logged = len(answers.examples)
    # ParlAI logs only whole episodes, so --num-examples can leave the last few out.
    if logged != (evaluated := run.signature.get("examples", logged)):
        notes.append(f"{answers.name}: its logs hold {logged:,} of its {evaluated} examples.")
        return set(figures)
    odd = [key for key in checked if not agrees(run, key, figures[key])]
    if odd:
        notes.append(f"{answers.name}: its logs do not give the saved {' '.join(odd)}; left out.")
    return set(figures).difference(odd)


def _robot_note(answers: Answers) -> str:
    found = diversity(answers.signature["stage"], answers.replies)
    listed = [f"{DIVERSITY_HEADINGS[key].lower()} {value:.3g}" for key, value in found.items()]
    return f"{answers.name}: input {input_name(answers.signature)}; {'; '.join(listed)}."


def agrees(run: Run, key: str, figure: Figure) -> bool:
    """Whether the logs give the figure that was saved."""
    saved = run.report.get(key)
    return isinstance(saved, int | float) and abs(saved - figure.value) < 1e-6


def compare_answers(
    systems: Sequence[Answers],
    keys: Sequence[str],
    resamples: int = RESAMPLES,
    seed: int = 0,
    notes: Sequence[str] = (),
    barred: Collection[tuple[str, str]] = (),
) -> Comparison:
    """`barred` names (system, key) pairs not to test. The robot's constant baseline is added."""
    shared = on_shared_examples(systems)
    if shared[0].is_robot:
        notes = [*notes, *map(_robot_note, shared)]
        fullest = max(shared, key=lambda system: len(next(iter(system.examples.values())).metrics))
        shared.append(fullest.constant())
    resampler = shared[0].resampler(resamples, seed)
    figures = {system.name: system.figures(resampler) for system in shared}
    tests = [
        (key, first, second, *paired_test(figures[first][key], figures[second][key]))
        for key in keys
        for first, second in combinations(figures, 2)
        if all(key in figures[name] and (name, key) not in barred for name in (first, second))
    ]
    corrected = holm([p_value for *_, p_value in tests])
    count = len(shared[0].examples)
    notes = [*notes, fairness_note(systems)]
    if cut := [f"{s.name} has {len(s.examples):,}" for s in systems if len(s.examples) > count]:
        notes.append(f"Only the {count:,} shared examples count; {', '.join(cut)}.")
    if systems[0].signature.get("task") == "empathy_sample":
        notes.append(f"This is {SAMPLE_NOTE}.")
    return Comparison(
        figures={
            name: {key: figure.estimate() for key, figure in found.items()}
            for name, found in figures.items()
        },
        differences=[Difference(*test, p) for test, p in zip(tests, corrected, strict=True)],
        examples=count,
        conversations=resampler.size,
        notes=[note for note in notes if note],
    )
