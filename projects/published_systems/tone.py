"""Measure the tone detector against the emotion labels that ED's crowd workers chose."""

import argparse
import random

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.metrics.tone import NEGATIVE, POSITIVE, VALENCE, clashes, reply_tone


def share(label: str, flags: list[bool]) -> None:
    print(f"{label:<66} {100 * sum(flags) / len(flags):5.1f}% ({sum(flags):,} of {len(flags):,})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test")
    examples = listener_examples(catalog.load("ed", parser.parse_args().split))
    examples = [e for e in examples if VALENCE[e.emotion] in (POSITIVE, NEGATIVE)]
    share("gold replies in which a tone is heard", [bool(reply_tone(e.reply)) for e in examples])
    for label, turns in (
        ("all turns", range(2, 99)),
        ("first reply", [2]),
        ("later", range(4, 99)),
    ):
        heard = [e for e in examples if e.turn in turns and reply_tone(e.reply)]
        agrees = [reply_tone(e.reply) == VALENCE[e.emotion] for e in heard]
        share(f"  the tone is the emotion's, {label}", agrees)
    share("gold replies called a clash", [clashes(e.reply, e.emotion) for e in examples])
    chance = random.Random(0)
    others = {v: [e for e in examples if VALENCE[e.emotion] != v] for v in (POSITIVE, NEGATIVE)}
    swapped = [
        clashes(chance.choice(others[VALENCE[e.emotion]]).reply, e.emotion) for e in examples
    ]
    share("gold replies to the opposite kind of emotion called a clash", swapped)


if __name__ == "__main__":
    main()
