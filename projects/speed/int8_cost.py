"""What int8 changes on ED's valid set, with its gold replies for a pool.

P@1,100 is as it would be if candidates were encoded as an int8 pool is. They never are.
"""

import argparse
from pathlib import Path

import peers
import torch
from parlai.core.agents import create_agent, create_agent_from_model_file

from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.candidates import CandidateDraw
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.files import write_json
from parlai_empathy.models.cpu.compiled import compiled

FORMAT = 1


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_file", nargs="?", help="Defaults to the pretrained retriever.")
    parser.add_argument("--out", type=Path, help="A JSON file for the figures.")
    args, options = parser.parse_args(), {"no_cuda": True, "pool": "sample"}
    if args.model_file:
        model = create_agent_from_model_file(args.model_file, options).model.eval()
    else:
        model = create_agent({"model": "empathy/retriever", **options}).model.eval()
    examples = list(listener_examples(catalog.load("ed", "valid")))
    draw = CandidateDraw((example.reply for example in examples), seed=0)
    rows = {reply: row for row, reply in enumerate(sorted(draw.replies))}
    listed = torch.tensor([[rows[text] for text in draw(example)] for example in examples])
    gold = torch.tensor([[rows[example.reply]] for example in examples])
    exact, tokens = compiled(model), list(map(model.reply_tokens, rows))
    queries = exact([model.context_tokens(example.context[-4:]) for example in examples])
    replies = {"float32": exact(tokens), "our int8": model.in_int8()(tokens)}
    if not args.model_file:
        encode = peers.onnx_encoder("model_quantized.onnx", torch.get_num_threads(), 1)
        replies["ONNX Runtime's int8"] = torch.from_numpy(encode(list(rows)))
    exact_best, figures = (queries @ replies["float32"].T).argmax(dim=1), {}
    for name, vectors in replies.items():
        scores = queries @ vectors.T
        as_high = (scores.gather(1, listed) >= scores.gather(1, gold)).sum(dim=1)
        figures[name] = {
            "p@1,100": round((as_high == 1).double().mean().item(), 4),
            "changed_replies": round(
                (scores.argmax(dim=1) != exact_best).double().mean().item(), 4
            ),
            "cosine": round(torch.cosine_similarity(vectors, replies["float32"]).mean().item(), 4),
        }
        print(name, figures[name])
    if args.out:
        sizes = {"contexts": len(examples), "replies": len(rows)}
        write_json(args.out, {"format": FORMAT, **sizes, "encoders": figures})


if __name__ == "__main__":
    main()
