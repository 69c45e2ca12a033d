"""P@1,100 on ED's valid set if candidates were encoded as an int8 pool is. They never are."""

import argparse

import torch
from parlai.core.agents import create_agent, create_agent_from_model_file

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.candidates import CandidateDraw
from parlai_empathy.corpora.conversation import listener_examples


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_file", nargs="?", help="Defaults to the pretrained retriever.")
    path, options = parser.parse_args().model_file, {"no_cuda": True, "pool": "sample"}
    if path:
        model = create_agent_from_model_file(path, options).model.eval()
    else:
        model = create_agent({"model": "empathy/retriever", **options}).model.eval()
    examples = list(listener_examples(catalog.load("ed", "valid")))
    draw = CandidateDraw((example.reply for example in examples), seed=0)
    rows = {reply: row for row, reply in enumerate(sorted(draw.replies))}
    listed = torch.tensor([[rows[text] for text in draw(example)] for example in examples])
    gold = torch.tensor([[rows[example.reply]] for example in examples])
    queries = model([model.context_tokens(example.context[-4:]) for example in examples])
    for name, encoder in (("float32", model), ("int8", model.in_int8())):
        scores = queries @ encoder(list(map(model.reply_tokens, rows))).T
        as_high = (scores.gather(1, listed) >= scores.gather(1, gold)).sum(dim=1)
        print(f"{name}: {(as_high == 1).float().mean():.4f}")


if __name__ == "__main__":
    main()
