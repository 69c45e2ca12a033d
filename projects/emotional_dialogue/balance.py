"""Choose a classifier's --class-balance on valid, from one pass over it."""

import argparse

import torch
from parlai.core.agents import create_agent_from_model_file

from parlai_empathy.core.intervals import Resampler
from parlai_empathy.corpora import labelled
from parlai_empathy.metrics.labels import label_figures

BALANCES = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("label_set", choices=labelled.LABEL_SETS)
    parser.add_argument("model_file")
    args = parser.parse_args()
    agent = create_agent_from_model_file(args.model_file)
    examples, labels = labelled.load(args.label_set, "valid"), agent.model.labels
    texts = [example.text.split("\n")[-agent.opt["history_size"] :] for example in examples]
    scores = torch.cat([agent.model.scores(texts[n : n + 256]) for n in range(0, len(texts), 256)])
    gold = [example.label for example in examples]
    resampler = Resampler([example.conv_id for example in examples])
    micro_without = labelled.LABEL_SETS[args.label_set].micro_without
    for balance in BALANCES:
        answers = [labels[best] for best in agent.responder.balanced(scores, balance).argmax(dim=1)]
        figures = label_figures(gold, answers, labels, resampler, micro_without)
        print(balance, {key: round(figure.value, 2) for key, figure in figures.items()})


if __name__ == "__main__":
    main()
