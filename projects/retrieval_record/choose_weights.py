"""P@1,100 on ED's valid set for each --blend-weight and --hub-discount, as a Markdown table."""

import argparse
from pathlib import Path

import numpy as np
from parlai.core.agents import create_agent_from_model_file

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.core.display import Grid
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.candidates import CandidateDraw
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.report.formats import to_markdown

WEIGHTS = (0, 0.25, 0.5, 0.75, 1)
DISCOUNTS = (0, 0.25, 0.5, 0.75, 1)
SEEDS = range(5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_file")
    parser.add_argument("blend", help="The other retriever's model file.")
    parser.add_argument("--merge-into", type=Path, help="Keep the result in this study's folder.")
    parser.add_argument("--section", default="The blend's weights", help="Its heading there.")
    args = parser.parse_args()
    examples = list(listener_examples(catalog.load("ed", "valid")))
    draws = [CandidateDraw((example.reply for example in examples), seed) for seed in SEEDS]
    listed = [
        [
            example.reply,
            *(text for draw in draws for text in draw(example) if text != example.reply),
        ]
        for example in examples
    ]

    def margins(**options: object) -> np.ndarray:
        """(turns, seeds, 99): how far the gold reply is ahead of each other candidate."""
        agent = create_agent_from_model_file(args.model_file, options)
        contexts = [example.context[-agent.opt["history_size"] :] for example in examples]
        scores = np.array(
            [own.scores for own in agent.responder.ranker().rank(contexts, listed, 0)]
        )
        return (scores[:, :1] - scores[:, 1:]).reshape(len(examples), len(SEEDS), -1)

    # A score is linear in both flags, so three rankings give the whole table.
    alone = margins()
    other = margins(blend=args.blend, blend_weight=1) - alone
    hubs = margins(hub_discount=1) - alone
    rows = [
        [str(w), *(f"{((alone + w * other + d * hubs).min(2) > 0).mean():.4f}" for d in DISCOUNTS)]
        for w in WEIGHTS
    ]
    columns = ("Blend weight", *(f"Discount {discount}" for discount in DISCOUNTS))
    note = f"Means of {len(SEEDS)} candidate seeds, on {len(examples):,} turns."
    table = to_markdown(Grid("P@1,100 on valid", columns, rows, note))
    print(table)
    if args.merge_into:
        replace_section(args.merge_into, f"{args.section} (choose_weights.py)", table)


if __name__ == "__main__":
    main()
