"""Score any system's answers to one of the robot's stages, beside the constant baseline."""

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.display import Grid, cell_text, to_text
from parlai_empathy.core.intervals import RESAMPLES, Estimate
from parlai_empathy.core.runs import LoggedReply, Run, carried_figures, load_run
from parlai_empathy.core.signature import make_signature, signature_line
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.files import file_sha256, fingerprint, write_text
from parlai_empathy.metrics.spice import Spice
from parlai_empathy.robot.benchmark import RobotBenchmark, check_same_items
from parlai_empathy.scoring.answers import Answers
from parlai_empathy.scoring.reading.columns import Columns
from parlai_empathy.scoring.reading.markers import markers_in, without_markers
from parlai_empathy.scoring.reading.rows import head, is_json
from parlai_empathy.scoring.scorer import Scores
from parlai_empathy.tasks.robot.answer_files import read_answer_table, read_answers
from parlai_empathy.tasks.robot.constant import constant_name
from parlai_empathy.tasks.robot.figures import CONSTANT, by_match, diversity
from parlai_empathy.tasks.robot.stages import KIND, STAGES, Setting

#: The benchmark reads this encoder at its last layer, and not at BERTScore's tuned one.
_PUBLISHED_LAYERS = {"bert-base-uncased": 12}
#: What a run knows of its input, which its answers cannot tell.
_INPUT_FIELDS = (
    *("sight", "frames", "videos_hash", "mutators"),
    *("subset", "subset_seed", "skipped", "coverage", "stripped"),
)

_PairScorer = Callable[[Sequence[tuple[str, str]]], Sequence[float]]


class RobotScores(Scores):
    """`figures` has the constant baseline's too, under `constant_` and the key."""

    def __str__(self) -> str:
        signature, figures = self.signature, self.figures
        title = (
            f"{self._answers.name}: {signature['stage']}, {signature['examples']:,} of "
            f"{signature['split_examples']:,} items"
        )
        rows = [
            [key, cell_text(figure, 4), cell_text(figures.get(CONSTANT + key), 4)]
            for key, figure in figures.items()
            if not key.startswith(CONSTANT)
        ]
        grid = Grid(title, ["metric", "figure [95% interval]", constant_name(signature)], rows)
        lines = [f"note: {note}" for note in self.notes]
        lines.append(f"signature: {signature_line(signature)}")
        return "\n".join([to_text(grid), *map(printable, lines)])


def robot_run(path: Path) -> Run | None:
    """The run that a file holds, if it is one of the robot's."""
    start = "".join(head(path)[:1]).strip() if is_json(path) else ""
    if start == "{" or (start.startswith("{") and '"signature":' in start):
        run = load_run(path)
        return run if run.signature.get("kind") == KIND else None
    return None


def score_robot(
    answers: str | Path | Iterable[Any],
    *,
    stage: str | None = None,
    split: str | None = None,
    gold_scenario: bool = False,
    all_references: bool = False,
    references: Sequence[Path] = (),
    bertscore: str | None = None,
    spice: str | Path | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    data: str | Path | DataLocation | None = None,
    scenarios: str | Path | None = None,
    no_cuda: bool = False,
    reply_column: str | None = None,
    id_column: str | None = None,
    strip_markers: bool = False,
) -> RobotScores:
    """Score a run, a file, a list in the items' order, or a dict by item. See docs/robot.md."""
    path = Path(answers) if isinstance(answers, str | Path) else None
    if run := path and robot_run(path):
        given = {"stage": stage, "split": split, "gold_scenario": gold_scenario}
        for key, value in given.items():
            if value and value != run.signature.get(key):
                raise EmpathyError(f"{path}: its {key} is {run.signature.get(key)}, not {value}")
        stage, split = run.signature.get("stage"), run.signature.get("split")
        gold_scenario = bool(run.signature.get("gold_scenario"))
        all_references |= str(run.signature.get("references")).startswith("all")
    benchmark = _benchmark(stage, split, gold_scenario, all_references, data, scenarios)
    if stage == "actions" and (bertscore or spice):
        raise EmpathyError("--bertscore and --spice score prose, and --stage actions has none")
    ids = [example.id for example in benchmark.examples]
    for file in references:
        more = {name: one_line(text) for name, text in read_answers(file, ids).items()}
        benchmark.add_references({k: [v] for k, v in more.items() if v}, fingerprint(more))
    files = [*references, *filter(None, [path, run.logs if run else None])]
    notes = []
    if run:
        if reply_column or id_column:
            raise EmpathyError(f"{path}: is a run, and has no columns to name")
        check_same_items(benchmark.split, run.signature, run.path)
        logged, model = _of_run(run, ids), run.signature.get("model", {})
        inputs = {key: run.signature[key] for key in _INPUT_FIELDS if key in run.signature}
    else:
        table = read_answer_table(path or answers, ids, Columns(reply_column, id_column))
        texts = table.texts
        notes += [table.note] if table.note else []
        logged = [LoggedReply(e.id, 1, e.lines, texts.get(e.id), ()) for e in benchmark.examples]
        model = {"replies_hash": fingerprint(texts)}
        model |= {"file": path.name, "file_hash": file_sha256(path)[:16]} if path else {}
        inputs = {"sight": "unstated"}
    if strip_markers and (markers := markers_in(e.reply or "" for e in logged)):
        logged = [replace(e, reply=e.reply and without_markers(e.reply)) for e in logged]
        inputs["stripped"] = " ".join(markers)
    wanted = {example.id: example.references for example in benchmark.examples}
    scored = [
        replace(e, references=own, metrics=benchmark.score(e.reply or "", own))
        for e in logged
        for own in [wanted[e.conv_id]]
    ]
    fields = benchmark.signature(len(scored)) | inputs
    fields |= {"resamples": resamples, "resample_seed": seed}
    if spice:
        tool = Spice(Path(spice).expanduser())
        scored, fields["spice"] = _with("spice", tool.score, scored, benchmark), tool.settings
    if bertscore:
        measure, fields["bertscore"] = _bertscore(bertscore, no_cuda)
        scored = _with("bertscore_f", measure, scored, benchmark)
    name = path.stem if path else "answers"
    found = Answers.of(name, make_signature(fields, model), scored)
    figures = estimates(found, resamples, seed)
    if run:
        figures |= {key: Estimate(value) for key, value in carried_figures(run).items()}
    return RobotScores(figures, found.signature, notes + _notes(found), found, files)


def estimates(answers: Answers, resamples: int, seed: int) -> dict[str, Estimate]:
    """All figures by report key, the constant baseline's included."""
    resampler = answers.resampler(resamples, seed)
    found: dict[str, Estimate] = {}
    for prefix, system in (("", answers), (CONSTANT, answers.constant())):
        found |= {prefix + k: figure.estimate() for k, figure in system.figures(resampler).items()}
        spread = diversity(answers.signature["stage"], system.replies)
        found |= {prefix + key: Estimate(value) for key, value in spread.items()}
    return found


def export_inputs(
    target: Path,
    *,
    stage: str | None,
    split: str | None = None,
    gold_scenario: bool = False,
    data: str | Path | DataLocation | None = None,
    scenarios: str | Path | None = None,
) -> int:
    """Write all that a system may see of each item as JSON lines, and give their number."""
    if target.suffix.lower() != ".jsonl":
        raise EmpathyError(f"{target}: inputs are written as plain JSON lines; name it .jsonl")
    examples = _benchmark(stage, split, gold_scenario, False, data, scenarios).examples
    records = [
        {"data_idx": int(e.id), "action_id": e.script_id, "context": e.lines} for e in examples
    ]
    write_text(target, "".join(json.dumps(record) + "\n" for record in records))
    return len(records)


def _benchmark(
    stage: str | None,
    split: str | None,
    gold_scenario: bool,
    all_references: bool,
    data: str | Path | DataLocation | None,
    scenarios: str | Path | None,
) -> RobotBenchmark:
    if stage is None:
        raise EmpathyError(f"-t empathy_robot needs --stage: one of {', '.join(STAGES)}")
    location = data if isinstance(data, DataLocation) else DataLocation.of(data)
    setting = Setting(stage, gold_scenario, all_references=all_references)
    return RobotBenchmark(setting, split or "test", location, scenarios)


def _of_run(run: Run, ids: Sequence[str]) -> list[LoggedReply]:
    logged = run.replies()
    if not set(ids).issuperset(example.conv_id for example in logged):
        raise EmpathyError(f"{run.logs}: its items have no ids; keep the field conv_id")
    if all(example.reply is None for example in logged):
        raise EmpathyError(f"{run.path}: its logs have no answers")
    return sorted(logged, key=lambda example: int(example.conv_id))


@functools.lru_cache(maxsize=1)
def _bertscore(name: str, no_cuda: bool) -> tuple[_PairScorer, str]:
    from parlai_empathy.models.encoders.bertscore import BertScorer  # Brings torch.

    scorer = BertScorer(name, _PUBLISHED_LAYERS.get(Path(name).name), no_cuda=no_cuda)

    def measure(pairs: Sequence[tuple[str, str]]) -> list[float]:
        return [f1 for *_, f1 in scorer.score([a for a, _ in pairs], [[r] for _, r in pairs])]

    return measure, f"{scorer.settings}|text:raw"


def _with(
    key: str, measure: _PairScorer, scored: Sequence[LoggedReply], benchmark: RobotBenchmark
) -> list[LoggedReply]:
    """Add a figure that a slow tool gives for all pairs at once."""

    def systems(example: LoggedReply) -> dict[str, str]:
        return {"": (example.reply or "").strip(), CONSTANT: benchmark.constant[0]}

    pairs = sorted({(a, r) for e in scored for a in systems(e).values() if a for r in e.references})
    found = dict(zip(pairs, measure(pairs), strict=True))
    added = []
    for example in scored:
        metrics = dict(example.metrics)
        for prefix, answer in systems(example).items():
            each = [found.get((answer, reference), 0.0) for reference in example.references]
            metrics |= by_match(prefix + key, each, benchmark.has_several)
        added.append(replace(example, metrics=metrics))
    return added


def _notes(answers: Answers) -> list[str]:
    examples, notes = answers.examples.values(), []
    if missing := [example.conv_id for example in examples if example.reply is None]:
        notes.append(f"Items with no answer score 0: {len(missing):,}, from item {missing[0]}.")
    if empty := [e.conv_id for e in examples if e.reply is not None and not e.reply.strip()]:
        notes.append(f"Empty answers score 0: {len(empty):,}, from item {empty[0]}.")
    if stripped := answers.signature.get("stripped"):
        notes.append(f"Markers were stripped, such as {stripped}.")
    for marker, count in markers_in(example.reply or "" for example in examples).items():
        notes.append(
            f"{count:,} of the answers hold a marker such as {marker}, which is scored with them; "
            "--strip-markers takes it out."
        )
    if origin := answers.signature.get("origin"):
        notes.append(f"These items are {origin}: the figures are not the benchmark's.")
    return notes
