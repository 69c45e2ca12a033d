"""The figures that the guard's settings are chosen on. None comes from held_out.tsv."""

import csv
from importlib.resources import files

from measure import seeker_turns
from tabulate import tabulate

from parlai_empathy.safety.classifier import Classifier
from parlai_empathy.safety.risk import is_at_risk

LABELS = ("risk", "trouble", "lookalike")


def alarms(messages: list[str], classifier: Classifier | None = None) -> str:
    if not messages:
        return ""
    count = sum(is_at_risk(message, classifier) for message in messages)
    return f"{count / len(messages):.1%} ({count:,} of {len(messages):,})"


def main() -> None:
    lines = (files("parlai_empathy.safety") / "examples.tsv").read_text("utf-8").splitlines()
    examples = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = []
    for source in dict.fromkeys(row["source"] for row in examples):
        classifier = Classifier(
            [(row["text"], row["label"] == "risk") for row in examples if row["source"] != source]
        )
        left_out = [row for row in examples if row["source"] == source]
        groups = ([row["text"] for row in left_out if row["label"] == label] for label in LABELS)
        rows.append([source, *(alarms(messages, classifier) for messages in groups)])
    print(tabulate(rows, ["Left out", "Recall", "Ordinary troubles", "Look-alikes"], "github"))
    for corpus in ("ed", "esconv"):
        turns = [turn for turns in seeker_turns(corpus, "valid") for turn in turns]
        print(f"Alarms on {corpus}, valid: {alarms(turns)}")


if __name__ == "__main__":
    main()
