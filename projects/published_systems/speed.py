"""Time the scorer on as many replies as ED's test set has, and on ten times as many."""

import time
from itertools import islice

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.scoring import score


def timed(label: str, replies: list[str], **options: object) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    score(replies, **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:<44} {len(replies):>6,} replies {wall:6.1f} s ({cpu:.1f} s of CPU)", flush=True)


def main() -> None:
    size = sum(1 for _ in listener_examples(catalog.load("ed", "test")))
    # All texts differ from one call to the next, or sacrebleu's cache would flatter later calls.
    train, valid = (
        [text for c in catalog.load("ed", split) for text in c.utterances if text.strip()]
        for split in ("train", "valid")
    )
    # The first call also reads both splits and imports NLTK, as a command does.
    timed("ED test, standard, first call", valid[:size])
    timed("ED test, moel", valid[size : 2 * size], protocol="moel")
    for factor in (1, 10):
        count = factor * size
        replies = [f"{text} {factor}" for text in islice(train, count)]
        references = [f"{text} {factor}{factor}" for text in islice(reversed(train), count)]
        timed("own references, each its own conversation", replies, references=references)


if __name__ == "__main__":
    main()
