"""Match rows to examples by their contexts, some of which several examples share."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from parlai_empathy.core.runs import LoggedReply
from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tokens import text_key
from parlai_empathy.scoring.benchmark import Benchmark
from parlai_empathy.scoring.matching.ids import OTHER_DATA
from parlai_empathy.scoring.reading.kinds import logs_task
from parlai_empathy.scoring.reading.markers import without_markers
from parlai_empathy.scoring.reading.rows import Row

#: The work grows with the square of it.
_MAX_MATCHED_UTTERANCES = 200
#: So many rows are in order by chance less than once in a hundred times.
_FEWEST_ROWS_TO_SHOW_ORDER = 5


def by_context(rows: Sequence[Row], benchmark: Benchmark, path: Path) -> list[int | None]:
    """Each row's place in the benchmark; None where nothing tells which of several it is."""
    examples = benchmark.examples
    # By every ending of each context, as systems keep only the last utterances.
    index = defaultdict(list)
    for place, example in enumerate(examples):
        for ending in dict.fromkeys(_endings(example.context)):
            index[ending].append(place)
    options = []
    for row in rows:
        places = next((index[ending] for ending in _endings(row.context) if ending in index), None)
        if places is None:
            raise EmpathyError(
                f"{path}, {row.place}: its context is not in {benchmark.title}; {OTHER_DATA}, "
                f"and for a chatbot's own logs --task {logs_task().name}"
            )
        if len(places) > 1 and (row.conv_id or row.references):
            places = [p for p in places if examples[p].conv_id == row.conv_id] or places
            places = [p for p in places if references_fit(row, examples[p])] or places
        options.append(places)
    return _settled(rows, _narrowed(rows, options, examples), examples)


def context_fits(row: Row, example: LoggedReply) -> bool:
    # ED's own files call the emotion `context`.
    if not row.context or not example.context or row.context == (example.emotion,):
        return True
    given, true = _key(" ".join(row.context)), _key(" ".join(example.context))
    # A context may be cut at its start, or set inside a prompt.
    return true.endswith(given) or _key(example.context[-1]) in given


def references_fit(row: Row, example: LoggedReply) -> bool:
    given = set(map(_key, row.references))
    return not given or not given.isdisjoint(map(_key, example.references))


def _key(text: str) -> str:
    return text_key(without_markers(text))


def _endings(context: Sequence[str]) -> list[str]:
    """Longest first."""
    keys = [_key(utterance) for utterance in context[-_MAX_MATCHED_UTTERANCES:]]
    return ["".join(keys[start:]) for start in range(len(keys))]


def _narrowed(
    rows: Sequence[Row], options: Sequence[list[int]], examples: Sequence[LoggedReply]
) -> list[list[int]]:
    """Drop the places that the rows with one place rule out, by their order and their form."""
    sure = [number for number, places in enumerate(options) if len(places) == 1]
    sure_places = [options[number][0] for number in sure]
    taken = set(sure_places)
    is_in_order = len(sure) >= _FEWEST_ROWS_TO_SHOW_ORDER and sure_places == sorted(sure_places)
    bounds = [-1, *sure_places, len(examples)]

    def is_whole(number: int, place: int) -> bool:
        return _endings(rows[number].context)[:1] == _endings(examples[place].context)[:1]

    later_turns = [number for number in sure if len(examples[options[number][0]].context) > 1]
    keeps_whole_contexts = later_turns and all(is_whole(n, options[n][0]) for n in later_turns)
    narrowed = []
    for number, places in enumerate(options):
        if len(places) > 1:
            places = [place for place in places if place not in taken] or places[:1]
            if keeps_whole_contexts:
                places = [place for place in places if is_whole(number, place)] or places
            if is_in_order:
                gap = bisect(sure, number)
                places = [p for p in places if bounds[gap] < p < bounds[gap + 1]] or places
        narrowed.append(places)
    if is_in_order:
        for shared, numbers in _groups(narrowed).items():
            if len(shared) == len(numbers):
                for number, place in zip(numbers, shared, strict=True):
                    narrowed[number] = [place]
    return narrowed


def _settled(
    rows: Sequence[Row], options: Sequence[list[int]], examples: Sequence[LoggedReply]
) -> list[int | None]:
    """Rows that share their places get one each, where no figure depends on which."""
    settled: list[int | None] = [None] * len(rows)
    for places, numbers in _groups(options).items():
        has_one_reply = len({rows[number].reply for number in numbers}) == 1
        has_one_gold = len({examples[place].references for place in places}) == 1
        is_repeated = len(numbers) > len(places)  # The caller names the row that is too many.
        if is_repeated or has_one_gold or (has_one_reply and len(numbers) == len(places)):
            for rank, number in enumerate(numbers):
                settled[number] = places[min(rank, len(places) - 1)]
    return settled


def _groups(options: Sequence[list[int]]) -> dict[tuple[int, ...], list[int]]:
    groups = defaultdict(list)
    for number, places in enumerate(options):
        groups[tuple(places)].append(number)
    return groups
