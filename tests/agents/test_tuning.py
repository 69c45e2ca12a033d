import itertools
import math
import sys

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from parlai.scripts import train_model
from parlai.scripts.train_model import TrainModel

from parlai_empathy import Prompt
from parlai_empathy.core.samples import Sample, Turn
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.generation.causal import carriers_of
from parlai_empathy.models.generation.generator import Base
from parlai_empathy.models.generation.model import GenerativeListener
from parlai_empathy.models.generation.waiting import WaitingTurns
from parlai_empathy.models.pretrained import with_rotations_kept

WHOLE = {"history_size": 20, "text_truncate": 300}


def train(path, **options):
    usual = {"task": "empathy_sample", "model": "empathy/generator", "max_train_steps": 4}
    brief = {"short_final_eval": True, "validation_max_exs": 1, "batchsize": 4}
    TrainModel.main(model_file=path, **usual | brief | options)
    return GenerativeListener(model_file=str(path))


@pytest.fixture(scope="module")
def untrained(tiny_instruct):
    return GenerativeListener(encoder=tiny_instruct, **WHOLE)


def test_only_the_reply_and_its_end_are_scored_in_the_models_own_template(tiny_instruct, untrained):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny_instruct)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_instruct)
    examples = list(listener_examples(catalog.load("sample", "test")))[:8]
    prompts = [Prompt.of(*example.context) for example in examples]
    tokens_read = []
    embeddings = untrained.network.transformer.get_input_embeddings()
    with embeddings.register_forward_pre_hook(lambda _, ids: tokens_read.extend(ids[0])):
        measured = untrained.measure(prompts, [example.reply for example in examples])
    assert len(tokens_read) == len({example.conv_id for example in examples}) < len(examples)
    for example, prompt, tallies in zip(examples, prompts, measured, strict=True):
        whole = [*prompt.messages, {"role": "assistant", "content": example.reply}]
        ids = tokenizer.encode(tokenizer.apply_chat_template(whole, tokenize=False))
        start = len(ids) - ids[::-1].index(tokenizer.convert_tokens_to_ids("<assistant>"))
        labels = [-100] * start + ids[start:]
        loss = model(input_ids=torch.tensor([ids]), labels=torch.tensor([labels])).loss.item()
        assert tallies["ppl"].count == len(ids) - start
        assert tallies["ppl"].value == pytest.approx(math.exp(loss), rel=1e-4)


@given(st.lists(st.lists(st.integers(0, 1), max_size=4), max_size=8))
def test_each_text_is_carried_by_one_that_starts_no_longer_one(texts):
    carried = [texts[carrier] for carrier in carriers_of(texts)]
    for text, carrier in zip(texts, carried, strict=True):
        assert carrier[: len(text)] == text
        assert not any(other[: len(carrier)] == carrier != other for other in texts)


@given(
    st.lists(st.builds(Turn, st.sampled_from(["user", "assistant"]), st.text("a .\n\ud800"))),
    st.integers(1, 12),
)
def test_any_conversation_fits_a_strict_template_and_the_limit(untrained, turns, limit):
    chat = untrained.network.chat
    ids = chat.prompt_ids(untrained.turns_of(Prompt(turns)), "", limit + 4)
    assert len(ids) <= limit + 4 + chat.frame_tokens
    assert untrained.network.tokenizer.id_to_token(ids[-1]) == "<assistant>"


def test_a_long_conversation_loses_its_start(untrained):
    def shown(limit):
        turns = Prompt.of("my dog", "oh no", "he is very old").turns
        ids = untrained.network.chat.prompt_ids(turns, "", limit)
        return untrained.network.tokenizer.decode(ids).removeprefix("be kind . ")

    assert [shown(12), shown(11), shown(2)] == [
        *("my dog oh no he is very old", "he is very old", "very old")
    ]


def test_an_instruct_model_learns_the_listeners_turns_unless_told(tiny_instruct, tmp_path):
    def roles(name, **options):
        signature = train(tmp_path / name, base_model=tiny_instruct, **options).signature()
        [data] = signature["training"]["1"]["data"].values()
        return data["roles"], signature.get("chat_template")

    assert roles("usual") == ("listener", True)
    assert roles("told", train_experiencer_only=False) == ("both", True)
    assert roles("lines", chat_template=False) == ("both", None)


@pytest.mark.parametrize("kind", ["t5", "gpt2"])
def test_lora_changes_no_weight_of_the_stage_before(kind, tiny_language_models, tmp_path):
    pytest.importorskip("peft")
    first = train(tmp_path / "full", base_model=tiny_language_models[kind])
    second = train(tmp_path / "lora", init_model=tmp_path / "full", lora=True, lora_rank=2)
    before, after = first.network.state_dict(), second.network.state_dict()
    frozen = {n.replace(".base_layer", ""): t for n, t in after.items() if "lora_" not in n}
    assert frozen.keys() == before.keys()
    assert all(torch.equal(frozen[name], before[name]) for name in before)
    updates = [tensor for name, tensor in after.items() if "lora_B" in name]
    assert updates and all(tensor.any() and tensor.shape[1] == 2 for tensor in updates)
    assert second.signature()["lora_rank"] == 2
    for wrong in ({"lora": False}, {"lora_rank": 4}):
        with pytest.raises(EmpathyError, match="which is fixed"):
            GenerativeListener(model_file=str(tmp_path / "lora"), **wrong)


def test_turns_wait_for_the_end_of_their_conversation():
    def turn(name):
        return Sample(Prompt(()), ["ok"], name[0], int(name[1]), {"episode_done": "." in name})

    waiting = WaitingTurns()
    batches = [["a1", "b1."], ["a2", "c1"], ["a3.", "c2"], ["d1", "c3."]]
    given_out = [waiting.batch_after(list(map(turn, batch))) for batch in batches]
    assert [[sample.id for sample in batch] for batch in given_out] == [
        *([], [], ["b#1", "a#1", "a#2", "a#3"], ["c#1", "c#2", "c#3"])
    ]


def test_a_stopped_run_on_whole_conversations_ends_with_the_same_weights(tiny_instruct, tmp_path):
    pytest.importorskip("peft")
    flags = (
        f"-t empathy_sample -m empathy/generator --base-model {tiny_instruct} --lora -bs 3 "
        "--whole-conversations --max-train-steps 9 --short-final-eval true "
        "--validation-max-exs 1 --log-every-n-steps 1 -mf"
    )

    def loop(name):
        arguments = [*flags.split(), str(tmp_path / name)]
        return train_model.TrainLoop(train_model.setup_args().parse_args(arguments))

    stopped = loop("stopped")
    list(itertools.islice(stopped.train_steps(), 5))
    stopped.save_model(".checkpoint")
    signatures = []
    for name in ("stopped", "whole"):
        loop(name).train()
        signatures.append(GenerativeListener(model_file=str(tmp_path / name)).signature())
    assert signatures[0] == signatures[1]
    assert 0 < signatures[0]["training"]["1"]["steps"] < 9


def test_wrong_tuning_flags_get_one_line(tiny_language_models, monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    for options, message in [
        ({"lora": True}, "need parlai train_model first"),
        ({"lora_rank": 4}, "needs --lora"),
        ({"chat_template": True}, "has none"),
        ({"lora": True, "empathy_training": True}, "^--lora needs peft.*pip install[^\n]*$"),
    ]:
        with pytest.raises(EmpathyError, match=message):
            GenerativeListener(encoder=tiny_language_models["gpt2"], **options)


@pytest.mark.parametrize(
    "scaling", [{"rope_type": "default"}, {"rope_type": "linear", "factor": 2.0}]
)
def test_rotary_positions_saved_by_transformers_5_hold_in_either_release(untrained, scaling):
    description = untrained.network.description()["base"]
    config = {key: value for key, value in description["config"].items() if "rope" not in key}
    config["rope_parameters"] = {"rope_theta": 50.0, **scaling}
    rebuilt = Base.from_description(description | {"config": config}).transformer
    [frequencies, *_] = (buffer for name, buffer in rebuilt.named_buffers() if "inv_freq" in name)
    assert (frequencies[4] / frequencies[0]).item() == pytest.approx(50**-0.5)
    restated = with_rotations_kept(config)
    assert restated["rope_theta"] == 50
    reread = transformers.LlamaConfig.from_dict(restated).rope_scaling or {}
    assert reread.get("factor") == scaling.get("factor")
