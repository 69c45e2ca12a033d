"""How often the default emotion labeller is right on training contexts, and on unseen ones."""

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.models.classification.labellers import (
    PrependSettings,
    TrainingLabels,
    make_prepender,
)

SETTINGS = PrependSettings(prepend="emotion")


def main() -> None:
    labels = TrainingLabels(make_prepender(SETTINGS), SETTINGS, is_default=True)
    for split, is_held_out in (("train", False), ("train", True), ("valid", False)):
        examples = list(listener_examples(catalog.load("ed", split)))
        right = sum(
            labels.top(e.context[-4:], e.conv_id if is_held_out else None) == [e.emotion]
            for e in examples
        )
        labeller = "held-out copies" if is_held_out else "whole labeller"
        print(f"{split}, {labeller}: {right / len(examples):.1%} of {len(examples):,} contexts")


if __name__ == "__main__":
    main()
