import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parlai.core.agents import create_agent, create_agent_from_model_file
from parlai.scripts.train_model import TrainModel

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval.habits import habits_of


@given(st.lists(st.text(), max_size=6))
def test_each_of_the_last_three_utterances_is_read_alone(utterances):
    found = habits_of(utterances)
    assert found == tuple(habits_of([text])[0] for text in utterances[::-1][:3])
    assert all(0 < word < 2**63 for word in found)


def test_saved_weights_keep_their_meaning():
    bits = [bit for bit in range(63) if habits_of(["oh no , i dont know.. lol"])[0] >> bit & 1]
    assert bits == [0, 1, 3, 6, 11, 12, 16, 19, 24, 26]


@pytest.fixture(scope="module")
def trained(tiny_encoder, tmp_path_factory):
    """Each listener types in lower case or in sentence case, which the encoder cannot see."""
    folder, draw = tmp_path_factory.mktemp("habits"), random.Random(0)
    words = ["dog", "job", "sorry", "good", "home", "day", "friend", "new"]
    with (folder / "chats.jsonl").open("w") as file:
        for case in [str.lower, str.capitalize] * 60:
            texts = [" ".join(draw.choices(words, k=4)) for _ in range(6)]
            messages = [
                {"role": "assistant", "content": case(text)}
                if turn % 2
                else {"role": "user", "content": text}
                for turn, text in enumerate(texts)
            ]
            print(json.dumps({"messages": messages}), file=file)
    TrainModel.main(
        task="empathy_file",
        file=folder / "chats.jsonl",
        model_file=folder / "model",
        model="empathy/retriever",
        encoder=tiny_encoder,
        habits=True,
        batchsize=16,
        max_train_steps=60,
        short_final_eval=True,
    )
    return str(folder / "model")


@pytest.mark.parametrize("case", [str.lower, str.capitalize])
def test_a_listener_keeps_their_way_of_typing(trained, case):
    agent = create_agent_from_model_file(trained, {"pool_precision": "int8"})
    text = f"my dog\n{case('sorry friend')}\nnew job"
    agent.observe({"text": text, "label_candidates": ["good day", "Good day"]})
    answer = agent.act()
    assert answer["text_candidates"][0] == case("good day")
    assert answer["sorted_scores"][0] > answer["sorted_scores"][1]
    assert answer["text"] == case(answer["text"])
    assert agent.signature()["habits"] is True


def test_habits_need_training_and_stay(trained, tiny_encoder):
    with pytest.raises(EmpathyError, match="needs parlai train_model first"):
        create_agent(
            {
                "model": "empathy/retriever",
                "encoder": tiny_encoder,
                "pool": "sample",
                "habits": True,
            }
        )
    with pytest.raises(EmpathyError, match="--habits True, which is fixed"):
        create_agent_from_model_file(trained, {"habits": False})
