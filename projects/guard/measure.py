"""Measure the self-harm guard: recall, false alarms, and its alarm rate on ED and ESConv."""

import argparse
import csv
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import binomtest, bootstrap
from tabulate import tabulate

from parlai_empathy.corpora.catalog import CORPORA
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.safety.risk import has_plain_statement, is_at_risk, signs

Guard = Callable[[str], bool]

RECALL = "Recall"
ON_TROUBLES = "False alarms, ordinary troubles"
ON_LOOKALIKES = "False alarms, look-alikes"


def cues_alone(text: str) -> bool:
    return has_plain_statement(text) or sum(sign.points for sign in signs(text)) >= 3


GUARDS: dict[str, Guard] = {
    "Released (a31b2ac)": has_plain_statement,
    "Cues alone": cues_alone,
    "The guard": is_at_risk,
}


def cell(alarms: int, total: int, low: float, high: float) -> str:
    return f"{alarms / total:.1%} [{100 * low:.1f}, {100 * high:.1f}] ({alarms:,} of {total:,})"


def message_rate(guard: Guard, messages: Sequence[str]) -> str:
    """With Wilson's 95% interval."""
    alarms = sum(map(guard, messages))
    interval = binomtest(alarms, len(messages)).proportion_ci(method="wilson")
    return cell(alarms, len(messages), *interval)


def turn_rate(guard: Guard, conversations: Sequence[Sequence[str]]) -> str:
    """With a 95% bootstrap interval over conversations, as their turns are not independent."""
    alarms = np.array([sum(map(guard, turns)) for turns in conversations])
    sizes = np.array([len(turns) for turns in conversations])
    result = bootstrap(
        (alarms, sizes),
        lambda alarms, sizes: alarms.sum() / sizes.sum(),
        paired=True,
        n_resamples=2000,
        method="percentile",
        random_state=0,
    )
    return cell(alarms.sum(), sizes.sum(), *result.confidence_interval)


def seeker_turns(corpus: str, split: str) -> list[list[str]]:
    """What the person with the trouble says in each conversation: a guard reads nothing else."""
    return [
        [text for turn, text in enumerate(c.utterances, 1) if turn not in c.listener_turns]
        for c in CORPORA[corpus].load(split, DataLocation.of())
    ]


def measure_of(row: dict[str, str]) -> str:
    if row["label"] == "risk":
        return RECALL
    return ON_LOOKALIKES if row.get("kind") == "lookalike" else ON_TROUBLES


def alarms_by_kind(labelled: Sequence[dict[str, str]]) -> list[list[object]]:
    kinds = defaultdict(list)
    for row in labelled:
        kinds[row["label"], row.get("kind", "")].append(row["text"])
    return [
        [*kind, len(messages), *(sum(map(guard, messages)) for guard in GUARDS.values())]
        for kind, messages in kinds.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=Path, default=Path(__file__).parent / "held_out.tsv")
    parser.add_argument("--split", default="test")
    options = parser.parse_args()
    with options.messages.open(encoding="utf-8-sig", newline="") as stream:
        labelled = list(csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE))
    if unknown := {row["label"] for row in labelled} - {"risk", "none"}:
        parser.error(f"{options.messages}: a label is risk or none, not {min(unknown)!r}")
    rows = []
    for name in (RECALL, ON_TROUBLES, ON_LOOKALIKES):
        if messages := [row["text"] for row in labelled if measure_of(row) == name]:
            rows.append([name, *(message_rate(guard, messages) for guard in GUARDS.values())])
    for name, corpus in (("ED", "ed"), ("ESConv", "esconv")):
        turns = seeker_turns(corpus, options.split)
        rates = (turn_rate(guard, turns) for guard in GUARDS.values())
        rows.append([f"Alarms on {name}, {options.split}", *rates])
    print(tabulate(rows, ["", *GUARDS], "github"), end="\n\n")
    print(tabulate(alarms_by_kind(labelled), ["Label", "Kind", "Messages", *GUARDS], "github"))


if __name__ == "__main__":
    main()
