"""Score one system's replies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.corpora.location import DataLocation
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.intervals import RESAMPLES, Estimate
from parlai_empathy.metrics.protocols import Protocol, protocol_named
from parlai_empathy.metrics.signature import make_signature, signature_line
from parlai_empathy.metrics.tokens import Form, rejoin, text_form
from parlai_empathy.robot.stages import TASK as ROBOT_TASK
from parlai_empathy.runs import save_run
from parlai_empathy.scoring import benchmark as benchmarks
from parlai_empathy.scoring import diagnostics, sources
from parlai_empathy.scoring.answers import BERTSCORE_KEYS, Answers
from parlai_empathy.scoring.display import (
    NO_WIDTH_NOTE,
    SAMPLE_NOTE,
    Grid,
    cell_parts,
    has_no_width,
    is_share,
    to_text,
)
from parlai_empathy.scoring.rows import Row
from parlai_empathy.scoring.sources import Data, Source

#: A file, several `Path`s, or for each example a text or a list of texts.
References = str | Path | Sequence[Path] | Sequence[str] | Sequence[Sequence[str]]

#: Figures of a run that no protocol changes and that its logs cannot give again.
_CARRIED_KEYS = ("ppl", "ppl_word")
_FEW_CONVERSATIONS = 30


@dataclass(frozen=True)
class Scores:
    #: By report key.
    figures: Mapping[str, Estimate]
    signature: Mapping[str, Any]
    notes: Sequence[str]
    _answers: Answers = field(repr=False)
    _files: Sequence[Path] = field(repr=False)

    def breakdown(self, by: str) -> dict[str, tuple[int, dict[str, Estimate]]]:
        """For each `emotion`, `valence` or `turn`: the number of examples, and their figures."""
        if by not in diagnostics.GROUPINGS:
            raise EmpathyError(f"no breakdown by {by!r}; use {', '.join(diagnostics.GROUPINGS)}")
        resamples, seed = self.signature["resamples"], self.signature["resample_seed"]
        return diagnostics.breakdown(self._answers, by, resamples, seed)

    def save(self, path: str | Path) -> None:
        """Write a run, and its replies beside it as NAME.replies.jsonl."""
        path = Path(path)
        if path.is_dir():
            raise EmpathyError(f"{path}: cannot write: it is a folder")
        logs = path.with_name(f"{path.name.removesuffix('.json')}.replies.jsonl")
        for target in (path, logs):
            if target.resolve() in [file.resolve() for file in self._files]:
                raise EmpathyError(f"{target}: is being scored; save the run under another name")
        self._answers.write_logs(logs)
        report = {key: estimate.value for key, estimate in self.figures.items()}
        intervals = {
            key: (e.low, e.high)
            for key, e in self.figures.items()
            if e.low is not None and e.high is not None
        }
        report = {"exs": self.signature["examples"], **report}
        save_run(path, report, self.signature, {}, logs, intervals=intervals)

    def __str__(self) -> str:
        count, total = self.signature["examples"], self.signature["split_examples"]
        title = (
            f"{self._answers.name}: {count:,} of {total:,} examples "
            f"(coverage {count / total:.2%}), protocol {self.signature['protocol']}"
        )
        rows = [[key, *cell_parts(e, 4 if is_share(key) else 2)] for key, e in self.figures.items()]
        return "\n".join(
            [
                to_text(Grid(title, ["metric", "figure", "95% interval"], rows)),
                *(f"note: {note}" for note in self.notes),
                f"signature: {signature_line(self.signature)}",
            ]
        )


def score(
    replies: str | Path | Sequence[str],
    *,
    references: References | None = None,
    protocol: str = "standard",
    task: str | None = None,
    split: str | None = None,
    system: str | None = None,
    bertscore: str | None = None,
    retokenize: bool | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
    data: str | Path | DataLocation | None = None,
) -> Scores:
    """Score a file, or a list of replies in test order. docs/scoring.md has the options."""
    rules = protocol_named(protocol)
    given, reference_files = _data(references, task, split, data)
    if isinstance(replies, str | Path):
        source = sources.of_file(Path(replies), system, given, rules)
    else:
        source = sources.of_texts(list(replies), given, rules)
    if str(source.fields.get("task")).startswith(ROBOT_TASK):
        raise EmpathyError(
            f"{replies}: holds the robot's answers; give empathy_score, or score_robot, their run"
        )
    fields = _fields(source, rules, retokenize) | {"resamples": resamples, "resample_seed": seed}
    answers = Answers.of(source.name, fields, source.examples)
    resampler = answers.resampler(resamples, seed)
    if bertscore:
        answers = _with_bertscore(answers, bertscore)
    answers = replace(answers, signature=make_signature(answers.signature, source.model))
    figures = {key: figure.estimate() for key, figure in answers.figures(resampler).items()}
    saved = source.run.report if source.run else {}
    figures |= {key: Estimate(saved[key]) for key in _CARRIED_KEYS if key in saved}
    training = diagnostics.training_keys(fields, given.location)
    figures |= diagnostics.shares(answers, resampler, training)
    files = [*source.files, *reference_files]
    notes = _notes(answers, source) + [NO_WIDTH_NOTE] * any(map(has_no_width, figures.values()))
    return Scores(figures, answers.signature, notes, answers, files)


def export_contexts(
    path: str | Path,
    *,
    references: References | None = None,
    task: str | None = None,
    split: str | None = None,
    data: str | Path | DataLocation | None = None,
) -> int:
    """Write the inputs in test order as JSON lines, and give their number."""
    given, files = _data(references, task, split, data)
    if Path(path).resolve() in [file.resolve() for file in files]:
        raise EmpathyError(f"{path}: holds the references; write the contexts to another file")
    benchmark = given.benchmark()
    benchmarks.write_contexts(benchmark, Path(path))
    return len(benchmark.examples)


def _data(
    references: Any, task: str | None, split: str | None, data: str | Path | DataLocation | None
) -> tuple[Data, list[Path]]:
    location = data if isinstance(data, DataLocation) else DataLocation.of(data)
    if references is None:
        return Data(location, task, split), []
    if task or split:
        raise EmpathyError("--references takes the place of --task and --datatype; give one")
    items = [Path(references)] if isinstance(references, str | Path) else list(references)
    if items and all(isinstance(item, Path) for item in items):
        return Data(location, references=benchmarks.of_references(items)), items
    rows = []
    for number, item in enumerate(items, start=1):
        texts = tuple(item) if isinstance(item, list | tuple) else (item,)
        if not all(isinstance(text, str) and text.strip() for text in texts) or not texts:
            raise EmpathyError(f"references, item {number}: expected a text or a list of texts")
        rows.append(Row(f"item {number}", references=texts))
    return Data(location, references=benchmarks.of_rows(rows, Path("references"))), []


def _fields(source: Source, rules: Protocol, retokenize: bool | None) -> dict[str, Any]:
    reply_form = text_form(example.reply or "" for example in source.examples)
    reference_form = text_form(text for e in source.examples for text in e.references)
    if retokenize is None:
        # `standard` must give what `eval_model` printed, and leaves like to match like.
        retokenize = bool(rules.splitter) or not (source.evaluated or reference_form.is_tokenised)
    count = len(source.examples)
    return {
        **source.fields,
        "examples": count,
        "coverage": f"{count}/{source.fields['split_examples']}",
        "protocol": rules.name,
        "metrics": rules.settings + ("|retok:no" if rules.splitter and not retokenize else ""),
        "reply_form": reply_form.value,
        "reference_form": reference_form.value,
        "retokenize": retokenize,
    }


def _with_bertscore(answers: Answers, model: str) -> Answers:
    from parlai_empathy.models.bertscore import BertScorer  # Brings torch.

    # A cased encoder would mark replies down for their form alone.
    if answers.protocol.splitter:
        pairs, text = answers.prepared(), "tokens"
    elif answers.signature["reply_form"] == Form.RAW:
        pairs, text = answers.prepared(), "raw"
    else:
        pairs = [(_plain(reply), [*map(_plain, texts)]) for reply, texts in answers.prepared()]
        text = "lower"
    scorer = BertScorer(model)
    scores = scorer.score([reply for reply, _ in pairs], [texts for _, texts in pairs])
    examples = {
        key: replace(e, metrics={**e.metrics, **dict(zip(BERTSCORE_KEYS, found, strict=True))})
        for (key, e), found in zip(answers.examples.items(), scores, strict=True)
    }
    signature = {**answers.signature, "bertscore": f"{scorer.settings}|text:{text}"}
    return Answers(answers.name, signature, examples)


def _plain(text: str) -> str:
    text = " ".join(rejoin(text).lower().split())
    for mark in ".,!?;:":
        text = text.replace(f" {mark}", mark)
    return text


def _notes(answers: Answers, source: Source) -> list[str]:
    signature = answers.signature
    count = signature["examples"]
    notes = _form_notes(answers)
    if signature.get("task") == "empathy_sample":
        notes.append(f"This is {SAMPLE_NOTE}.")
    if signature.get("gold_on_offer"):
        notes.append("The agent was offered the gold replies: BLEU, ROUGE and Dist do not compare.")
    if source.run and count != (evaluated := source.run.signature.get("examples", count)):
        notes.append(f"The run has {evaluated} examples, but ParlAI logs only whole episodes.")
    if count < signature["split_examples"]:
        notes.append("Only part of the data is covered; empathy_compare uses the shared examples.")
    if (size := answers.resampler().size) < _FEW_CONVERSATIONS:
        notes.append(f"Conversations: only {size}, so intervals are likely to be too narrow.")
    if empty := [n for n, reply in enumerate(answers.replies, start=1) if not reply.strip()]:
        notes.append(
            f"Empty replies count. There are {len(empty):,}; the first is reply {empty[0]}."
        )
    return [*notes, *filter(None, [diagnostics.detector_note(answers)])]


def _form_notes(answers: Answers) -> list[str]:
    replies, references = (Form(answers.signature[f"{x}_form"]) for x in ("reply", "reference"))
    protocol, retokenize = answers.protocol, answers.signature["retokenize"]
    notes = []
    if protocol.native and retokenize:
        odd = [
            n for n, f in (("replies", replies), ("references", references)) if f != protocol.native
        ]
        if odd:
            notes.append(f"The {' and '.join(odd)} were tokenised as MoEL's code does it.")
    elif replies.is_tokenised and retokenize:
        notes.append('The replies are tokenised. Split words ("do n\'t") were rejoined.')
    elif replies.is_tokenised != references.is_tokenised:
        side = "replies" if replies.is_tokenised else "references"
        fix = "--retokenize true" if replies.is_tokenised else "--protocol moel"
        notes.append(f"Only the {side} are tokenised, and were left so; {fix} makes them alike.")
    if replies is Form.EXPANDED and references is not Form.EXPANDED and not protocol.native:
        notes.append(
            'The replies have "i am" where references have "I\'m", which costs them matches. '
            "--protocol moel treats the two alike."
        )
    curly = sum(
        "\u2019" in (e.reply or "") and "'" in e.references[0] for e in answers.examples.values()
    )
    if curly and not protocol.native:
        notes.append(
            f"Curly apostrophes do not match the references' straight ones. Replies with them "
            f"where the reference has one: {curly:,}."
        )
    if replies is not Form.RAW and "\n".join(answers.replies).islower():
        notes.append("The replies are lower-cased. Every protocol ignores case.")
    return notes
