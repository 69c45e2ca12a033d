"""The columns that the user names in a table of pairs hold wherever that table is read."""

import pandas as pd
import pytest
from parlai.scripts.train_model import TrainModel

COLUMNS = {"context_column": "heard", "reply_column": "said"}


@pytest.fixture
def pairs(tmp_path):
    (folder := tmp_path / "pairs").mkdir()
    for split in ("train", "valid", "test"):
        rows = [{"heard": f"I lost {n} keys.", "said": f"Oh, {split} {n}!"} for n in range(4)]
        pd.DataFrame(rows).to_csv(folder / f"{split}.csv", index=False)
    return folder


def test_in_the_pool_of_a_model_that_trains_on_it(tmp_path, tiny_encoder, pairs, evaluated):
    model = str(tmp_path / "model")
    TrainModel.main(
        task="empathy_file",
        file=str(pairs),
        model="empathy/retriever",
        encoder=tiny_encoder,
        model_file=model,
        batchsize=2,
        max_train_steps=1,
        **COLUMNS,
    )
    replies = {example.reply for example in evaluated(model_file=model, batchsize=16).replies()}
    assert replies and all(reply.startswith(("Oh, train", "I lost")) for reply in replies)


def test_in_an_llms_examples(llm_server, pairs, evaluated):
    served = {"model": "empathy/llm", "llm": "stand-in", "llm_url": llm_server.url}
    evaluated(task="empathy_file", file=str(pairs), shots=1, **served, **COLUMNS)
    assert len(llm_server.prompts) == 4
    assert all("Listener: Oh, train" in prompt for prompt in llm_server.prompts)
