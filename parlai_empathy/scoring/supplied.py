"""Read the emotions and perplexities that a system wrote beside its replies."""

import math
import re
import statistics
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.core.settings import flag_of
from parlai_empathy.corpora.files.cells import as_whole_number
from parlai_empathy.corpora.files.tables import column_name
from parlai_empathy.errors import EmpathyError, counted
from parlai_empathy.files import fingerprint
from parlai_empathy.metrics.labels import LabelReader
from parlai_empathy.metrics.supplied import (
    EMOTION_FIELD,
    EMOTION_KEY,
    LOSS_KEY,
    PPL_FIELD,
    PPL_KEY,
    TOKENS_KEY,
    UNKNOWN_TOKENISER,
    is_plausible,
)
from parlai_empathy.scoring.reading.columns import SuppliedColumns, shown
from parlai_empathy.scoring.reading.rows import Row

#: CEM's list of its three best emotions, the best first.
_RANKED_EMOTIONS = "pred_emotions"
_GOLD = r"(?:ref(?:erence)?|gold|target|label)_"
#: By flag, the names under which its column is found without it. A bare `nll` is left out:
#: it is as often a reply's total as its mean.
_USUAL_NAMES = {
    "predicted_emotion_column": re.compile(
        rf"pred(?:icted)?_?emo(?:tion)?|emo(?:tion)?_?pred(?:icted|iction)?|{_RANKED_EMOTIONS}"
    ),
    "ppl_column": re.compile(rf"(?:{_GOLD})?(?:ppl|perplexity)"),
    "loss_column": re.compile(rf"(?:{_GOLD})?loss|(?:mean|avg)_nll|nll_(?:mean|avg)"),
    "nll_column": re.compile(r"(?:total|sum)_nll|nll_(?:total|sum)"),
    "tokens_column": re.compile(rf"(?:n_?|num_)?(?:{_GOLD})?tokens|token_count"),
}
_FORMS = {
    "ppl_column": "each gold reply's perplexity",
    "loss_column": "each gold reply's mean loss per token, in nats",
    "nll_column": "each gold reply's total loss, in nats",
}
#: MoEL's copy of ED, which MIME shares, has another emotion on 2 of 5,255 turns. A file with more
#: than this share of such turns is scored against the data's emotions.
_MOST_RELABELLED = 0.01
#: The loss of a blind guess among a million tokens. No model's mean is higher.
_HIGHEST_LOSS = math.log(1e6)
_DECIMAL_COMMA = re.compile(r"\d+,\d+(?:[eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass
class Supply:
    """What the columns add to a system's answers."""

    #: For each row.
    scores: list[dict[str, float]]
    fields: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    #: The columns that the notes speak of.
    columns: list[str] = field(default_factory=list)


class SupplyReader:
    def __init__(
        self, path: Path, rows: Sequence[Row], named: SuppliedColumns, may_find: bool
    ) -> None:
        """Without `may_find`, only the columns that the user `named` are read."""
        self._path, self._rows, self._named, self._may_find = path, rows, named, may_find
        self._present = list(dict.fromkeys(name for row in rows for name in row.beside_reply))
        self._supply = Supply([{} for _ in rows])

    def read(self, examples: Sequence[LoggedReply], emotions: Sequence[str]) -> Supply:
        """Read the emotions and the perplexity that the rows supply.

        `examples` are those of the rows, and `emotions` all that their data has.

        A fault is refused where the user asked for the figure. Otherwise it costs only that figure.
        """
        asked = set(self._named.given())
        try:
            self._read_emotions(examples, emotions)
        except EmpathyError as error:
            self._leave_out(EMOTION_KEY, error, "predicted_emotion_column" in asked)
        try:
            self._read_perplexity()
        except EmpathyError as error:
            self._leave_out(PPL_KEY, error, bool(asked - {"predicted_emotion_column"}))
        return self._supply

    def _leave_out(self, key: str, error: EmpathyError, was_asked_for: bool) -> None:
        if was_asked_for:
            raise error
        self._supply.notes.append(f"{key} is left out: {error}.")

    def _column(self, option: str) -> str | None:
        if name := getattr(self._named, option):
            if column_name(name) not in self._present:
                others = ", ".join(filter(None, self._present))[:300] or "none"
                raise EmpathyError(
                    f'{self._path}: no column "{name}" for {flag_of(option)}; '
                    f"beside the replies there are: {others}"
                )
            return column_name(name)
        usual = list(filter(_USUAL_NAMES[option].fullmatch, self._present))
        if not (usual and self._may_find):
            return None
        if len(usual) > 1:
            raise EmpathyError(
                f"{self._path}: has both {usual[0]} and {usual[1]}; name one with {flag_of(option)}"
            )
        return usual[0]

    def _cells(self, column: str) -> list[str]:
        return [row.beside_reply.get(column, "") for row in self._rows]

    def _add(self, scores: Sequence[Mapping[str, float]], note: str, *columns: str) -> None:
        for of_row, more in zip(self._supply.scores, scores, strict=True):
            of_row.update(more)
        self._supply.notes.append(note)
        self._supply.columns += columns

    def _read_emotions(self, examples: Sequence[LoggedReply], emotions: Sequence[str]) -> None:
        if not (column := self._column("predicted_emotion_column")):
            return
        if not any(example.emotion for example in examples):
            raise EmpathyError(
                f"{self._path}: has {shown(column)}, but the data has no gold emotions; give the "
                'references a column "emotion"'
            )
        cells = self._cells(column)
        if column == _RANKED_EMOTIONS:
            cells = [cell.partition(",")[0] for cell in cells]
        # The data may spell one emotion in two ways, so the gold ones are read alike.
        reader = LabelReader([emotion.casefold() for emotion in emotions])
        predicted = [reader.label_of(cell.casefold()) for cell in cells]
        gold = [reader.label_of(e.emotion.casefold()) if e.emotion else None for e in examples]
        if not any(predicted):
            raise EmpathyError(
                f"{self._path}, {self._rows[0].place}: {shown(column)} is {cells[0][:40]!r}, and "
                f"no row names an emotion of the data, such as {emotions[0]}"
            )
        note = f"{EMOTION_KEY} is of the system's own predictions, supplied in {shown(column)}."
        scores = _hits(predicted, gold)
        # A result file has gold emotions of its own, on which its published accuracy rests.
        in_file = [reader.label_of(r.emotion.casefold()) if r.details else None for r in self._rows]
        differing = sum(theirs != ours for theirs, ours in zip(in_file, gold, strict=True))
        if all(in_file) and 0 < differing <= _MOST_RELABELLED * len(gold):
            by_data = statistics.fmean(hit[EMOTION_KEY] for hit in scores if hit)
            scores, gold = _hits(predicted, in_file), in_file
            note += (
                " It is against the file's gold emotions, of which "
                f"{counted(differing, 'differs', 'differ')} from the data's; the data's give "
                f"{by_data:.4f}."
            )
        if unknown := [n for n, label in enumerate(predicted) if label is None and gold[n]]:
            note += (
                f" {counted(len(unknown), 'names', 'name')} no emotion of the data, and "
                f"{'counts' if len(unknown) == 1 else 'count'} as wrong; the first is "
                f"{cells[unknown[0]][:40]!r}, at {self._rows[unknown[0]].place}."
            )
        if None in gold:
            note += f" Examples without a gold emotion are left out: {gold.count(None):,}."
        self._add(scores, note, column)
        self._supply.fields[EMOTION_FIELD] = "top-1"

    def _read_perplexity(self) -> None:
        named = [option for option in _FORMS if getattr(self._named, option)]
        if len(named) > 1:
            raise EmpathyError(f"{' and '.join(map(flag_of, named))} give one figure; name one")
        candidates = ((option, self._column(option)) for option in named or _FORMS)
        option, column = next((pair for pair in candidates if pair[1]), ("", None))
        if not column:
            if self._named.tokens_column or self._named.ppl_tokenizer:
                flags = ", ".join(map(flag_of, _FORMS))
                raise EmpathyError(f"{self._path}: has no perplexity; name it with one of {flags}")
            return
        tokens_column = self._column("tokens_column")
        weights = self._counts(tokens_column) if tokens_column else [1] * len(self._rows)
        if option == "nll_column" and not tokens_column:
            raise EmpathyError(
                f"{self._path}: if {shown(column)} holds each reply's mean loss per token, give it "
                "as --loss-column; if it holds totals, they need each gold reply's number of "
                "tokens: name it with --tokens-column"
            )
        numbers = self._numbers(column, least=1 if option == "ppl_column" else 0)
        losses = _losses(option, numbers, weights)
        mean_loss = statistics.fmean(losses, weights)
        if mean_loss > _HIGHEST_LOSS:
            raise EmpathyError(
                f"{self._path}: {shown(column)} gives a perplexity above a million, read as "
                f"{_FORMS[option]}. {_other_readings(option, numbers, weights)}".rstrip(". ")
            )
        if not is_plausible(perplexity := math.exp(mean_loss)):
            self._supply.notes.append(
                f"Warning: a perplexity of {perplexity:,.2f} is implausible; check what "
                f"{shown(column)} holds. {_other_readings(option, numbers, weights)}".strip()
            )
        pooling = "over replies, which is not the usual mean over tokens (see --tokens-column)"
        if tokens_column:
            pooling = f"over the gold replies' tokens, as {shown(tokens_column)} counts them"
        note = (
            f"{PPL_KEY} was supplied in {shown(column)}, read as {_FORMS[option]}, and is "
            f"averaged {pooling}. It rests on the system's own tokeniser."
        )
        if not self._named.ppl_tokenizer:
            note += (
                " To set it beside another system's, score both with the same --ppl-tokenizer NAME."
            )
        if len(set(losses)) == 1:
            note += " Every row has the same value, so it has no interval."
        scores = [{LOSS_KEY: x, TOKENS_KEY: n} for x, n in zip(losses, weights, strict=True)]
        self._add(scores, note, column, *([tokens_column] if tokens_column else []))
        # An unnamed tokeniser must equal no other system's.
        tokeniser = self._named.ppl_tokenizer or UNKNOWN_TOKENISER + fingerprint(losses)
        mean = "tokens" if tokens_column else "replies"
        self._supply.fields[PPL_FIELD] = f"mean:{mean}|tok:{tokeniser}"

    def _numbers(self, column: str, least: float) -> list[float]:
        cells = [unicodedata.normalize("NFKC", cell) for cell in self._cells(column)]
        # 1,234 may be a thousand, unless another cell shows that commas mark decimals.
        has_commas = any(_DECIMAL_COMMA.fullmatch(c) and not _THOUSANDS.fullmatch(c) for c in cells)
        numbers = []
        for row, cell in zip(self._rows, cells, strict=True):
            try:
                number = float(cell.replace(",", ".") if has_commas else cell)
            except ValueError:
                number = math.nan
            if not least <= number < math.inf:
                raise self._fault(row, column, f"a number of {least} or more, such as 12.5")
            numbers.append(number)
        return numbers

    def _counts(self, column: str) -> list[int]:
        counts = []
        for row, cell in zip(self._rows, self._cells(column), strict=True):
            if not (count := as_whole_number(cell)):
                raise self._fault(row, column, "a whole number of 1 or more")
            counts.append(count)
        return counts

    def _fault(self, row: Row, column: str, expected: str) -> EmpathyError:
        cell = row.beside_reply.get(column, "")
        return EmpathyError(
            f"{self._path}, {row.place}: {shown(column)} is {cell[:40]!r}, and not {expected}"
        )


def _losses(option: str, numbers: Sequence[float], weights: Sequence[int]) -> list[float]:
    """Give each row's mean loss per token, from the numbers as the flag `option` reads them."""
    if option == "ppl_column":
        return list(map(math.log, numbers))
    if option == "nll_column":
        return [total / count for total, count in zip(numbers, weights, strict=True)]
    return list(numbers)


def _other_readings(option: str, numbers: Sequence[float], weights: Sequence[int]) -> str:
    """Say what the numbers would give under each other flag that can read them."""
    sentences = []
    for other, form in _FORMS.items():
        if other == option or (other == "ppl_column" and min(numbers) < 1):
            continue
        if other == "nll_column" and max(weights) == 1:
            sentences.append(f"If it holds {form}, give --nll-column and --tokens-column.")
        elif (loss := statistics.fmean(_losses(other, numbers, weights), weights)) <= _HIGHEST_LOSS:
            sentences.append(f"As {form} ({flag_of(other)}), it gives {math.exp(loss):,.2f}.")
    return " ".join(sentences)


def _hits(predicted: Sequence[str | None], gold: Sequence[str | None]) -> list[dict[str, float]]:
    return [
        {EMOTION_KEY: float(given == wanted)} if wanted else {}
        for given, wanted in zip(predicted, gold, strict=True)
    ]


def naming_hint(ignored: Sequence[str]) -> str:
    """Say which flags would read the ignored columns that look like a system's own figures."""
    names = " ".join(ignored)
    hints = []
    if "emo" in names:
        hints.append("--predicted-emotion-column names a system's own emotions")
    if re.search(r"ppl|perplex|loss|nll|log_?(?:prob|lik)", names):
        hints.append(
            "--ppl-column, --loss-column (a mean) or --nll-column (a total) gives its perplexity"
        )
    return f" {'; '.join(hints)}." if hints else ""
