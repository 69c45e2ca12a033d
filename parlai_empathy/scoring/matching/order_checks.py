"""Refuse rows whose other columns show that they stand beside the wrong examples."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tokens import text_key
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.matching.ids import BY_ORDER
from parlai_empathy.scoring.reading.columns import is_id_like, is_input, shown
from parlai_empathy.scoring.reading.rows import Row, columns_of

#: A shorter utterance could stand in any prompt by chance.
_TELLING_LENGTH = 15
#: Fewer ratings or counts could be the numbers from 1 up by chance.
_FEWEST_ROW_NUMBERS = 6
_GIVE_IDS = "give each row an id"


def check_order(rows: Sequence[Row], benchmark: Benchmark, path: Path) -> None:
    """Before matching by order: refuse if a column has the examples' values in another order."""
    for name, cells in columns_of(rows).items():
        keys = list(map(text_key, cells))
        for values, advice in _telling_values(name, benchmark, bool(rows[0].references)):
            wanted = list(map(text_key, values))
            if keys != wanted and Counter(keys) == Counter(wanted):
                number = next(n for n, key in enumerate(keys) if key != wanted[n])
                raise EmpathyError(
                    f"{path}, {rows[number].place}: {shown(name)} shows that the rows are not in "
                    f"the examples' order; {advice}, or {BY_ORDER}"
                )


def _telling_values(
    column: str, benchmark: Benchmark, has_references: bool
) -> Iterator[tuple[Sequence[str], str]]:
    """What a column may hold, in the examples' order, and how the user could then match by it."""
    examples = benchmark.examples
    if column in benchmark.columns and (is_id_like(column) or is_input(column)):
        yield benchmark.columns[column], _GIVE_IDS
    yield [example.conv_id for example in examples], _GIVE_IDS
    if has_references:  # They check the order themselves, row by row.
        return
    if len(examples) >= _FEWEST_ROW_NUMBERS:
        numberings = ([str(n + start) for n in range(len(examples))] for start in (0, 1))
        for ids in (benchmark.ids, *numberings):
            yield ids, f"match by it with --id-column {column}"
    for start in (0, -1):
        contexts = [" ".join(example.context[start:]) for example in examples]
        yield contexts, f"match by it with --context-column {column}"
    yield [example.references[0] for example in examples], _GIVE_IDS


def check_prompts(rows: Mapping[int, Row], method: str, benchmark: Benchmark, path: Path) -> None:
    """Refuse prompts that hold the benchmark's utterances, but mostly those of other examples.

    `rows` are by their example's place, and `method` says how they got there.
    """
    first = next(iter(rows.values()))
    columns = [name for name in first.cells if is_input(name)]
    if not columns or first.context:
        return
    heard = [text_key("".join(example.context[-1:])) for example in benchmark.examples]
    telling = [utterance for utterance in heard if len(utterance) >= _TELLING_LENGTH]
    fitting, holding = [], []
    for column in columns:
        prompts = {place: text_key(row.cells.get(column, "")) for place, row in rows.items()}
        # A situation or an opening line is shared by all turns, so one utterance of any is enough.
        fits = sum(
            any(key and key in prompt for key in map(text_key, benchmark.examples[place].context))
            for place, prompt in prompts.items()
        )
        sample = list(prompts.values())[:20]
        holds = sum(any(utterance in prompt for utterance in telling) for prompt in sample)
        if 2 * fits > len(prompts):
            fitting.append(column)
        elif 4 * holds > 3 * len(sample):
            holding.append(column)
    if holding and not fitting:
        raise EmpathyError(
            f"{path}: matched by {method}, {shown(holding[0])} mostly holds the contexts of other "
            f"examples; {_GIVE_IDS}, or give --context-column {holding[0]} if it holds nothing else"
        )
