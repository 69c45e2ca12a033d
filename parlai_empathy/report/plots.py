"""Plots as SVG. They go into the page as images, where nothing in them can run."""

import io
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from parlai_empathy.core.display import Grid
from parlai_empathy.core.intervals import Estimate
from parlai_empathy.scoring.answers import AnswerSet

_STYLE: Any = {
    "text.parse_math": False,  # A name may hold `$`.
    "svg.hashsalt": "parlai_empathy",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
# Okabe and Ito's colours, which colour-blind readers can tell apart; shapes tell the rest.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "osD^vP"
_WIDTH, _NARROW_WIDTH = 5.2, 3.9
_MOST_WITH_BARS = 4
_MOST_WITH_COUNTS = 10
_LONGEST_NAME = 28


@dataclass(frozen=True)
class Plot:
    caption: str
    svg: str


@contextmanager
def _axes(height: float, width: float = _WIDTH) -> Iterator[tuple[Any, Callable[[], str]]]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, height), layout="constrained")

        def svg() -> str:
            text = io.StringIO()
            figure.savefig(text, format="svg", metadata={"Date": None})
            return text.getvalue()

        yield figure.add_subplot(), svg


def _short(name: str) -> str:
    name = "".join(c if c.isprintable() else " " for c in name)
    return name if len(name) <= _LONGEST_NAME else f"{name[:12]}…{name[13 - _LONGEST_NAME :]}"


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _style(index: int) -> dict[str, Any]:
    return {
        "color": colour(index),
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": "",
        "markersize": 4.5,
        "elinewidth": 0.7,
    }


def _reach(estimates: Sequence[Estimate]) -> list[list[float]]:
    return [
        [0 if e.low is None else max(0, e.value - e.low) for e in estimates],
        [0 if e.high is None else max(0, e.high - e.value) for e in estimates],
    ]


def _legend(axes: Any, names: Sequence[str]) -> None:
    labels = [_short(name) for name in names]
    axes.figure.legend(axes.containers, labels, loc="outside upper left", ncols=2, frameon=False)


def by_emotion(grid: Grid, metric: str) -> Plot:
    """From a table of (emotion, examples, one column for each run)."""
    names = grid.columns[2:]
    rows = sorted(grid.rows, key=lambda row: row[2].value if isinstance(row[2], Estimate) else 0)
    has_intervals = any(isinstance(row[2], Estimate) and row[2].low is not None for row in rows)
    has_bars = has_intervals and len(names) <= _MOST_WITH_BARS
    with _axes(1 + 0.22 * len(rows) + 0.1 * len(names)) as (axes, svg):
        for index in range(len(names)):
            cells = [(y, row[2 + index]) for y, row in enumerate(rows)]
            points = {y: cell for y, cell in cells if isinstance(cell, Estimate)}
            shift = 0.6 * ((len(names) - 1) / 2 - index) / len(names)
            axes.errorbar(
                [estimate.value for estimate in points.values()],
                [y + shift for y in points],
                xerr=_reach(list(points.values())) if has_bars else None,
                **_style(index),
            )
        for y in range(0, len(rows), 2):
            axes.axhspan(y - 0.5, y + 0.5, color="#f1f3f5", zorder=0)
        axes.set_yticks(range(len(rows)), [_short(str(row[0])) for row in rows])
        axes.set(xlabel=metric, ylim=(-0.5, len(rows) - 0.5))
        _legend(axes, names)
        return Plot(f"{grid.title}, with 95% intervals" if has_bars else grid.title, svg())


def by_turn(
    figures: Mapping[str, Sequence[Estimate | None]],
    turns: Sequence[str],
    names: Sequence[str],
    metric: str,
) -> Plot:
    """A line for each run in `figures`, in the style of its place in `names`."""
    with _axes(1.9 + 0.1 * len(figures), _NARROW_WIDTH) as (axes, svg):
        for place, (name, by_place) in enumerate(figures.items()):
            points = {x: figure for x, figure in enumerate(by_place) if figure}
            shift = 0.3 * (place - (len(figures) - 1) / 2) / len(figures)
            axes.errorbar(
                [x + shift for x in points],
                [figure.value for figure in points.values()],
                yerr=_reach(list(points.values())),
                **_style(names.index(name)) | {"linestyle": "-", "linewidth": 1.2},
            )
        last = max(x for by_place in figures.values() for x, f in enumerate(by_place) if f)
        axes.set_xticks(range(last + 1), turns[: last + 1])
        axes.set(xlabel="Reply in the conversation", ylim=(-4, 104), yticks=(0, 50, 100))
        _legend(axes, list(figures))
        return Plot(f"{metric} by turn, with 95% intervals", svg())


def against_cost(points: Sequence[tuple[str, float, Estimate]], metric: str, cost: str) -> Plot:
    """`points` are (run, cost, figure)."""
    with _axes(3.2 + 0.1 * len(points)) as (axes, svg):
        for index, (_, spent, estimate) in enumerate(points):
            style = _style(index) | {"markersize": 7}
            axes.errorbar([spent], [estimate.value], yerr=_reach([estimate]), **style)
        costs = [spent for _, spent, _ in points]
        if min(costs) > 0 and max(costs) > 30 * min(costs):
            axes.set_xscale("log")
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.set_xlim(-0.03 * max(*costs, 1), 1.1 * max(*costs, 1))
        if max(costs) >= 10_000:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        else:
            axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel=cost, ylabel=metric)
        axes.grid(color="#e9ecef")
        _legend(axes, [name for name, _, _ in points])
        return Plot(f"Quality against cost: {metric} and {cost.lower()}", svg())


def confusion(answers: AnswerSet) -> Plot:
    labels = list(answers.labels)
    gold = [example.references[0] for example in answers.examples.values()]
    counts = Counter(zip(gold, answers.predictions(), strict=True))
    said = [*labels, *([None] if any(answer is None for _, answer in counts) else [])]
    matrix = np.array([[counts[label, answer] for answer in said] for label in labels])
    shares = 100 * matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    is_small = len(labels) <= _MOST_WITH_COUNTS
    with _axes(4.4 if is_small else 4.9) as (axes, svg):
        edges = np.arange(len(said) + 1) - 0.5, np.arange(len(labels) + 1) - 0.5
        mesh = axes.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=100)
        axes.invert_yaxis()
        axes.figure.colorbar(mesh, label="% of the gold label", shrink=0.7)
        size = 9 if is_small else 7
        names = [_short(name or "(outside the set)") for name in said]
        axes.set_xticks(range(len(said)), names, rotation=90, fontsize=size)
        axes.set_yticks(range(len(labels)), names[: len(labels)], fontsize=size)
        axes.set(xlabel="Predicted", ylabel="Gold")
        for (y, x), count in np.ndenumerate(matrix) if is_small else ():
            ink = "white" if shares[y, x] > 55 else "black"
            axes.text(x, y, str(count), ha="center", va="center", color=ink, fontsize=8)
        return Plot(f"Confusion matrix of {answers.name}", svg())
