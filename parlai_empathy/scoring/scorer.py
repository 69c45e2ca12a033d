"""Score one system's replies."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from parlai_empathy.core.display import (
    NO_WIDTH_NOTE,
    Grid,
    cell_parts,
    has_no_width,
    is_share,
    to_text,
)
from parlai_empathy.core.intervals import RESAMPLES, Estimate
from parlai_empathy.core.runs import carried_figures, save_run
from parlai_empathy.core.signature import make_signature, signature_line
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError, printable
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.protocols import NOT_RETOKENISED, Protocol, protocol_named
from parlai_empathy.metrics.tokens import Form, rejoin, text_form
from parlai_empathy.scoring import benchmark as benchmarks
from parlai_empathy.scoring import diagnostics, sources
from parlai_empathy.scoring.answers import BERTSCORE_KEYS, Answers
from parlai_empathy.scoring.matching.align import Matching
from parlai_empathy.scoring.notes import notes_on
from parlai_empathy.scoring.reading.columns import Columns
from parlai_empathy.scoring.reading.markers import markers_in, without_markers
from parlai_empathy.scoring.sources import Data, Source
from parlai_empathy.tasks.robot.stages import TASK as ROBOT_TASK

#: A file, or a list, dict, DataFrame or Series.
Replies = str | Path | Iterable[Any]
#: Likewise, with a text or a list of texts for each example; or several `Path`s.
References = str | Path | Iterable[Any]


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
        logs = replies_path(path)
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
        # Later commands must not write over these either.
        opt = {"scored_files": [str(file.resolve()) for file in self._files]}
        save_run(path, report, self.signature, opt, logs, intervals=intervals)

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
                *(f"note: {printable(note)}" for note in self.notes),
                f"signature: {printable(signature_line(self.signature))}",
            ]
        )


def replies_path(run: Path) -> Path:
    """Where `Scores.save` puts a run's replies."""
    return run.parent / f"{run.name.removesuffix('.json')}.replies.jsonl"


def score(
    replies: Replies,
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
    language: str | None = None,
    strip_markers: bool = False,
    reply_column: str | None = None,
    id_column: str | None = None,
    context_column: str | None = None,
    reference_column: str | Sequence[str] | None = None,
    reference_id_column: str | None = None,
    by_order: bool = False,
    first: int | None = None,
    no_cuda: bool = False,
) -> Scores:
    """Score a file, a list in test order, a dict by id or a DataFrame. See docs/scoring.md."""
    rules = protocol_named(protocol, language)
    if system and reply_column and system != reply_column:
        raise EmpathyError("--system and --reply-column both name the replies; give one")
    if by_order and id_column:
        raise EmpathyError("--by-order and --id-column both say how rows are matched; give one")
    columns = Columns(
        reply=reply_column or system,
        id=id_column,
        context=context_column,
        references=_names(reference_column),
        reference_id=reference_id_column,
    )
    given, reference_files = _data(references, task, split, data, columns)
    given = replace(given, matching=Matching(by_order=by_order, first=first))
    if isinstance(replies, str | Path):
        source = sources.of_file(Path(replies), columns.reply, given, rules)
    else:
        source = sources.of_texts(replies, given, rules)
    if str(source.fields.get("task")).startswith(ROBOT_TASK):
        raise EmpathyError(
            f"{replies}: holds the robot's answers; give empathy_score, or score_robot, their run"
        )
    if language is None:
        rules = protocol_named(protocol, source.fields.get("language"))
    if strip_markers:
        source = _without_markers(source)
    fields = _fields(source, rules, retokenize) | {"resamples": resamples, "resample_seed": seed}
    answers = Answers.of(source.name, fields, source.examples)
    resampler = answers.resampler(resamples, seed)
    if bertscore:
        answers = _with_bertscore(answers, bertscore, no_cuda)
    answers = replace(answers, signature=make_signature(answers.signature, source.model))
    figures = {key: figure.estimate() for key, figure in answers.figures(resampler).items()}
    if source.run:
        figures |= {key: Estimate(value) for key, value in carried_figures(source.run).items()}
    training = diagnostics.training_keys(fields, given.location)
    figures |= diagnostics.shares(answers, resampler, training)
    files = [*source.files, *reference_files]
    notes = notes_on(answers, source) + [NO_WIDTH_NOTE] * any(map(has_no_width, figures.values()))
    return Scores(figures, answers.signature, notes, answers, files)


def export_contexts(
    path: str | Path,
    *,
    references: References | None = None,
    task: str | None = None,
    split: str | None = None,
    data: str | Path | DataLocation | None = None,
    context_column: str | None = None,
    reference_column: str | Sequence[str] | None = None,
    reference_id_column: str | None = None,
) -> int:
    """Write the inputs in test order as JSON lines, and give their number."""
    columns = Columns(
        context=context_column,
        references=_names(reference_column),
        reference_id=reference_id_column,
    )
    given, files = _data(references, task, split, data, columns)
    if Path(path).resolve() in [file.resolve() for file in files]:
        raise EmpathyError(f"{path}: holds the references; write the contexts to another file")
    benchmark = given.benchmark()
    benchmarks.write_contexts(benchmark, Path(path))
    return len(benchmark.examples)


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def _data(
    references: Any,
    task: str | None,
    split: str | None,
    data: str | Path | DataLocation | None,
    columns: Columns,
) -> tuple[Data, list[Path]]:
    """What the replies answer, and the files of references that were read for it."""
    location = data if isinstance(data, DataLocation) else DataLocation.of(data)
    if references is None:
        return Data(location, task, split, columns=columns), []
    if task or split:
        raise EmpathyError("--references takes the place of --task and --datatype; give one")
    if isinstance(references, str | Path):
        references = [Path(references)]
    elif isinstance(references, Iterator):
        references = list(references)
    is_listed = isinstance(references, list | tuple) and len(references) > 0
    if is_listed and all(isinstance(item, Path) for item in references):
        files, benchmark = list(references), benchmarks.of_references(references, columns)
    else:
        files, benchmark = [], benchmarks.of_collection(references, columns)
    return Data(location, references=benchmark, columns=columns), files


def _without_markers(source: Source) -> Source:
    texts = [text for e in source.examples for text in (e.reply or "", *e.references)]
    if not (markers := markers_in(texts)):
        return source
    examples = [
        replace(
            example,
            reply=example.reply and without_markers(example.reply),
            references=tuple(map(without_markers, example.references)),
        )
        for example in source.examples
    ]
    fields = {**source.fields, "stripped": " ".join(markers)}
    references = [example.references for example in examples]
    if references != [example.references for example in source.examples]:
        fields["references"] = fingerprint(references)
    return replace(source, examples=examples, fields=fields)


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
        **({"language": rules.language} if rules.language else {}),
        "metrics": rules.settings + (NOT_RETOKENISED if rules.splitter and not retokenize else ""),
        "reply_form": reply_form.value,
        "reference_form": reference_form.value,
        "retokenize": retokenize,
    }


def _with_bertscore(answers: Answers, model: str, no_cuda: bool) -> Answers:
    from parlai_empathy.models.encoders.bertscore import BertScorer  # Brings torch.

    # A cased encoder would mark replies down for their form alone.
    if answers.protocol.splitter:
        pairs = [(reply.lower(), [*map(str.lower, texts)]) for reply, texts in answers.prepared()]
        text = "tokens"
    elif answers.signature["reply_form"] == Form.RAW:
        pairs, text = answers.prepared(), "raw"
    else:
        pairs = [(_plain(reply), [*map(_plain, texts)]) for reply, texts in answers.prepared()]
        text = "lower"
    scorer = BertScorer(model, no_cuda=no_cuda)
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
