"""Score any system's answers to one of the robot's stages, beside the constant baseline."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from parlai_empathy.core.display import Grid, cell_text, to_text
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.runs import LoggedReply, Run
from parlai_empathy.corpora.conversation import one_line
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import file_fingerprint, fingerprint, write_json_lines
from parlai_empathy.scoring.answers import AnswerSet
from parlai_empathy.scoring.reading.kinds import run_behind
from parlai_empathy.scoring.reading.markers import markers_in, without_markers
from parlai_empathy.scoring.scheme import Scheme
from parlai_empathy.scoring.scores import Scores
from parlai_empathy.scoring.sources import Source, check_run_is_of
from parlai_empathy.tasks.robot import tools
from parlai_empathy.tasks.robot.answer_files import read_answer_table, read_answers
from parlai_empathy.tasks.robot.benchmark import check_same_items
from parlai_empathy.tasks.robot.constant import constant_name
from parlai_empathy.tasks.robot.figures import CONSTANT
from parlai_empathy.tasks.robot.house.metric import FIELD
from parlai_empathy.tasks.robot.stages import STAGES, TASK
from parlai_empathy.tasks.robot.task import RobotTask

#: What a run knows of its input, which its answers cannot tell.
_INPUT_FIELDS = (
    *("sight", "frames", "videos_hash", "mutators"),
    *("subset", "subset_seed", "skipped", "coverage", "stripped"),
)


class RobotScores(Scores):
    """`figures` has the constant baseline's too, under `constant_` and the key."""

    def table(self) -> str:
        signature, figures = self.signature, self.figures
        title = (
            f"{self.name}: {signature['stage']}, {signature['examples']:,} of "
            f"{counted(signature['split_examples'], 'item')}"
        )
        rows = [
            [key, cell_text(figure, 4), cell_text(figures.get(CONSTANT + key), 4)]
            for key, figure in figures.items()
            if not key.startswith(CONSTANT)
        ]
        columns = ["metric", "figure [95% interval]", constant_name(signature)]
        return to_text(Grid(title, columns, rows))


class StageScheme(Scheme):
    """Rows are matched by the items' numbers, and an item without an answer scores 0.

    The request's `references` are files that add references to the benchmark's own.
    """

    scores_type = RobotScores
    options = ("spice",)
    refused = (
        *("system", "breakdown", "by_order", "first"),
        *("context_column", "reference_column", "reference_id_column"),
    )
    inputs_name = "inputs"

    def read(self) -> Source:
        request = self.request
        run = run_behind(request.path) if request.path else None
        task = self._task_of(run) if run else self._task(request.split, request.settings)
        reference_files = self._add_references(task)
        source = self._of_run(run, task) if run else self._of_table(task)
        examples, fields = source.examples, dict(source.fields)
        if request.strip_markers and (markers := markers_in(e.reply or "" for e in examples)):
            examples = [replace(e, reply=e.reply and without_markers(e.reply)) for e in examples]
            fields["stripped"] = " ".join(markers)
        return replace(
            source,
            examples=examples,
            fields=task.signature(()) | fields,
            files=[*reference_files, *source.files, *_house_files(task)],
            task=task,
            split_references=list(task.references()),
        )

    def _task(self, split: str | None, settings: Mapping[str, Any]) -> RobotTask:
        if not settings.get("stage"):
            raise EmpathyError(f"-t {TASK} needs --stage: one of {', '.join(STAGES)}")
        if settings.get("videos"):
            raise EmpathyError("--videos is for `empathy eval`: scoring reads only the answers")
        chosen = {key: settings[key] for key in RobotTask.option_names({}) if key in settings}
        return RobotTask(split or "test", **chosen, given_location=self.request.location)

    def _task_of(self, run: Run) -> RobotTask:
        """Make the task as the run had it. Only further references may be asked for."""
        given, signature = RobotTask.Settings.of(self.request.settings), run.signature
        stage = given.stage if "stage" in given.given else None
        asked = {"task": TASK, "stage": stage, "split": self.request.split}
        check_run_is_of(run, {**asked, "gold_scenario": given.gold_scenario})
        had_all = str(signature.get("references")).startswith("all")
        settings = {
            **self.request.settings,
            "stage": signature.get("stage"),
            "gold_scenario": bool(signature.get("gold_scenario")),
            "all_references": given.all_references or had_all,
        }
        return self._task(signature.get("split"), settings)

    def _add_references(self, task: RobotTask) -> list[Path]:
        """Give the task those of the request's files, and give back the files."""
        given = self.request.references
        if given is None:
            return []
        listed = [given] if isinstance(given, str | Path) else list(given)
        if not all(isinstance(name, str | Path) for name in listed):
            raise EmpathyError(f"--references for -t {TASK} are files of further references")
        files, ids = list(map(Path, listed)), [example.id for example in task.examples]
        for file in files:
            texts = {item: one_line(text) for item, text in read_answers(file, ids).items()}
            more = {item: [text] for item, text in texts.items() if text}
            task.add_references(more, fingerprint(texts))
        return files

    def _of_run(self, run: Run, task: RobotTask) -> Source:
        if self.request.columns.reply or self.request.columns.id:
            raise EmpathyError(f"{run.path}: is a run, and has no columns to name")
        check_same_items(task.corpus_split, run.signature, run.path)
        references = {example.id: example.references for example in task.examples}
        logged = run.replies()
        if not all(example.conv_id in references for example in logged):
            raise EmpathyError(f"{run.logs}: its items have no ids; keep the field conv_id")
        if all(example.reply is None for example in logged):
            raise EmpathyError(f"{run.path}: its logs have no answers")
        examples = [
            replace(example, references=references[example.conv_id])
            for example in sorted(logged, key=lambda example: int(example.conv_id))
        ]
        inputs = {key: run.signature[key] for key in _INPUT_FIELDS if key in run.signature}
        files = [run.path, *filter(None, [run.logs])]
        return Source(run.name, examples, inputs, run.signature.get("model", {}), files, run=run)

    def _of_table(self, task: RobotTask) -> Source:
        path, samples = self.request.path, list(task.samples())
        ids = [sample.cluster for sample in samples]
        table = read_answer_table(path or self.request.replies, ids, self.request.columns)
        examples = [
            replace(LoggedReply.unanswered(sample), reply=table.texts.get(sample.cluster))
            for sample in samples
        ]
        model = {"replies_hash": fingerprint(table.texts)}
        if path:
            model |= {"file": path.name, "file_hash": file_fingerprint(path)}
        return Source(
            path.stem if path else "answers",
            examples,
            {"sight": "unstated"},
            model,
            files=[path] if path else [],
            notes=[table.note] if table.note else [],
            samples=samples,
        )

    def export(self, target: Path) -> int:
        if target.suffix.lower() != ".jsonl":
            raise EmpathyError(f"{target}: inputs are written as plain JSON lines; name it .jsonl")
        examples = self._task(self.request.split, self.request.settings).examples
        rows = [
            {"data_idx": int(e.id), "action_id": e.script_id, "context": e.lines} for e in examples
        ]
        write_json_lines(target, rows)
        return len(rows)

    def added_metrics(self, source: Source) -> list[type[Metric] | Metric]:
        request, task = self.request, cast(RobotTask, source.task)
        jar, encoder = request.settings.get("spice"), request.bertscore
        if task.settings.stage == "actions" and (encoder or jar):
            raise EmpathyError("--bertscore and --spice score prose, and --stage actions has none")
        metrics = list(request.added_metrics)
        if jar:
            metrics.append(tools.spice(Path(jar).expanduser(), task))
        if encoder:
            metrics.append(tools.bertscore(encoder, request.no_cuda, task))
        return metrics

    def notes(self, answers: AnswerSet, source: Source) -> list[str]:
        notes = [*source.notes, *_answer_notes(list(answers.examples.values()))]
        if stripped := answers.signature.get("stripped"):
            notes.append(f"Markers were stripped, such as {stripped}.")
        earlier = source.run and source.run.signature.get(FIELD)
        if earlier and FIELD not in answers.signature:
            notes.append("The run's figures from the house are left out; --simulate adds them.")
        elif earlier and earlier != answers.signature[FIELD]:
            notes.append(f"The run was acted out in another house, or by other lines: {earlier}.")
        return notes + RobotTask.caveats(answers.signature)


def _house_files(task: RobotTask) -> list[Path]:
    names = (task.settings.house, task.settings.house_actions)
    return [Path(name).expanduser() for name in names if name]


def _answer_notes(examples: Sequence[LoggedReply]) -> list[str]:
    notes = []
    if missing := [example.conv_id for example in examples if example.reply is None]:
        notes.append(f"Items with no answer score 0: {len(missing):,}, from item {missing[0]}.")
    if empty := [e.conv_id for e in examples if e.reply is not None and not e.reply.strip()]:
        notes.append(f"Empty answers score 0: {len(empty):,}, from item {empty[0]}.")
    for marker, count in markers_in(example.reply or "" for example in examples).items():
        notes.append(
            f"{count:,} of the answers hold a marker such as {marker}, which is scored with them; "
            "--strip-markers takes it out."
        )
    return notes
