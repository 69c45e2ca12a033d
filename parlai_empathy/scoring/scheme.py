"""The steps of scoring that a task may take in its own way. Most tasks take these."""

import pkgutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from parlai_empathy.core import registry
from parlai_empathy.core.intervals import Estimate, Resampler
from parlai_empathy.core.metric import Metric
from parlai_empathy.core.task import Task
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.bertscore import BertScore
from parlai_empathy.metrics.protocols import NOT_RETOKENISED, protocol_named
from parlai_empathy.metrics.tokens import Form, kept_contractions, replies_form, text_form
from parlai_empathy.scoring import benchmark as benchmarks
from parlai_empathy.scoring import diagnostics, sources
from parlai_empathy.scoring.answers import NEED_GOLD, AnswerSet
from parlai_empathy.scoring.matching.indexes import indexes_disagree, with_index_columns
from parlai_empathy.scoring.notes import notes_on
from parlai_empathy.scoring.reading import kinds
from parlai_empathy.scoring.reading.markers import markers_in, without_markers
from parlai_empathy.scoring.request import References, Request, named_form
from parlai_empathy.scoring.scores import Scores
from parlai_empathy.scoring.sources import Data, Source


class Scheme:
    """A task names its own subclass in `Task.scoring`."""

    scores_type: ClassVar[type[Scores]] = Scores
    #: Keywords of `score` that only this scheme takes. They are in the request's `settings`.
    options: ClassVar[Sequence[str]] = ()
    #: Keywords of `score`, and flags of its command, that do not apply.
    refused: ClassVar[Collection[str]] = ()
    #: What `export` writes, for a message.
    inputs_name: ClassVar[str] = "contexts"

    def __init__(self, request: Request) -> None:
        self.request = request

    def read(self) -> Source:
        """Read the answers, and match each to its example."""
        request = self.request
        rules = protocol_named(request.protocol, request.language)
        replies, references = with_index_columns(
            request.replies, request.references, request.columns.id
        )
        data, reference_files = self._data(references)
        if data.references and indexes_disagree(
            request.replies, request.references, data.references
        ):
            data = replace(data, matching=replace(data.matching, indexes_disagree=True))
        if request.path:
            source = sources.of_file(request.path, request.columns.reply, data, rules)
        else:
            source = sources.of_texts(replies, data, rules)
        source = replace(source, files=[*source.files, *reference_files])
        source = _without_markers(source) if request.strip_markers else source
        coverage = f"{len(source.examples)}/{source.fields['split_examples']}"
        return replace(source, fields={**source.fields, "coverage": coverage})

    def export(self, target: Path) -> int:
        """Write all that a system may see of each example, and give their number."""
        data, files = self._data(self.request.references)
        if target.resolve() in [file.resolve() for file in files]:
            raise EmpathyError(
                f"{target}: holds the references; write the contexts to another file"
            )
        benchmark = data.benchmark()
        benchmarks.write_contexts(benchmark, target)
        return len(benchmark.examples)

    def _data(self, references: References | None) -> tuple[Data, list[Path]]:
        """What the replies answer, and the files of references that were read for it."""
        request = self.request
        data = Data(
            request.location,
            request.task,
            request.split,
            columns=request.columns,
            matching=request.matching,
            settings=request.settings,
        )
        if references is None:
            return data, []
        if request.task or request.split:
            raise EmpathyError("--references takes the place of --task and --datatype; give one")
        if isinstance(references, str | Path):
            references = [Path(references)]
        elif isinstance(references, Iterator):
            references = list(references)
        is_listed = isinstance(references, list | tuple) and len(references) > 0
        if is_listed and all(isinstance(item, Path) for item in references):
            files = list(map(Path, references))
            return replace(data, references=benchmarks.of_references(files, request.columns)), files
        return replace(data, references=benchmarks.of_collection(references, request.columns)), []

    def added_metrics(self, source: Source) -> list[type[Metric] | Metric]:
        """Give the metrics that the request adds to the task's."""
        added = list(self.request.added_metrics)
        if self.request.bertscore and BertScore not in added:
            added.append(BertScore)
        on_gold = [metric.name for metric in added if metric.name in NEED_GOLD]
        if on_gold and not any(any(example.references) for example in source.examples):
            raise EmpathyError(f"{on_gold[0]} needs gold replies, and {source.name} has none")
        return added

    def text_fields(self, source: Source) -> dict[str, Any]:
        """Say how the text is cut into tokens, as a signature and `TextSettings` have it."""
        request, examples = self.request, source.examples
        rules = protocol_named(request.protocol, request.language or source.fields.get("language"))
        replies = [example.reply or "" for example in examples]
        reference_form = text_form(text for example in examples for text in example.references)
        declared = request.reply_form or named_form(source.fields.get("declared_form"))
        reply_form = declared or replies_form(replies)
        # One script may have written out only some contractions on both sides. The rest are then
        # written out in the references, and must be in the replies too.
        mends_references = rules.native and reference_form is Form.TOKENISED
        if not declared and mends_references and reply_form is Form.EXPANDED:
            reply_form = Form.TOKENISED if kept_contractions(replies) else reply_form
        retokenize = request.retokenize
        if retokenize is None:
            # `standard` must give what an evaluation printed, and leaves like to match like.
            is_left = source.evaluated or reference_form.is_tokenised
            retokenize = bool(rules.splitter) or not is_left
        is_unmended = rules.splitter and not retokenize
        return {
            "protocol": rules.name,
            **({"language": rules.language} if rules.language else {}),
            "metrics": rules.settings + NOT_RETOKENISED if is_unmended else rules.settings,
            "reply_form": reply_form.value,
            **({"declared_form": declared.value} if declared else {}),
            "reference_form": reference_form.value,
            "retokenize": retokenize,
        }

    def diagnostics(self, answers: AnswerSet, resampler: Resampler) -> Mapping[str, Estimate]:
        """Describe the replies, beyond what the metrics do."""
        if not answers.is_prose:
            return {}
        training = diagnostics.training_keys(answers.signature, self.request.location)
        shares = diagnostics.shares(answers, resampler, training)
        # A metric of the task or the run keeps its column.
        return {key: share for key, share in shares.items() if key not in answers.columns}

    def notes(self, answers: AnswerSet, source: Source) -> list[str]:
        return notes_on(answers, source)


def scheme_of(task_type: type[Task]) -> type[Scheme]:
    scheme: type[Scheme] = pkgutil.resolve_name(task_type.scoring) if task_type.scoring else Scheme
    return scheme


def answered_task(named: type[Task] | None, replies: Any, references: Any = None) -> type[Task]:
    """Give the task that was named; else that of the run behind `replies`, or of logged chats."""
    if named:
        return named
    path = Path(replies) if isinstance(replies, str | Path) else None
    if path and references is None and kinds.holds_chats(path):
        logs_type: type[Task] = kinds.logs_task()
        return logs_type
    run = kinds.run_behind(path) if path else None
    task_type: type[Task] = registry.task_of(run.signature if run else {})
    return task_type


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
