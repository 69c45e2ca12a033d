import json
import sys

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from parlai_empathy import Prompt
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.generation.model import GenerativeListener
from parlai_empathy.models.llm.model import LanguageModel

peft = pytest.importorskip("peft")

ASKED = Prompt.of("My dog died.")


@pytest.fixture
def adapter(tiny_llms, tmp_path):
    """Save an adapter with random updates, and give peft's own model of it."""

    def save(kind="chat", config=None):
        is_causal = kind != "seq2seq"
        loader = "AutoModelForCausalLM" if is_causal else "AutoModelForSeq2SeqLM"
        task = "CAUSAL_LM" if is_causal else "SEQ_2_SEQ_LM"
        torch.manual_seed(0)
        model = peft.get_peft_model(
            getattr(transformers, loader).from_pretrained(tiny_llms[kind]),
            config or peft.LoraConfig(task_type=task, init_lora_weights=False, lora_alpha=64),
        )
        model.save_pretrained(tmp_path)
        return model.eval()

    return save


def chatbot(folder, **settings):
    return LanguageModel(llm=str(folder), llm_chat=True, label_truncate=12, **settings)


@pytest.mark.parametrize("kind", ["chat", "seq2seq"])
def test_an_adapter_answers_as_in_peft(adapter, tiny_llms, tmp_path, kind):
    theirs, tokenizer = adapter(kind), transformers.AutoTokenizer.from_pretrained(tiny_llms[kind])
    text = "[USER] My dog died. [BOT]" if kind == "chat" else "User: My dog died.\nAssistant:"
    ids = torch.tensor([tokenizer.encode(text)])
    written = theirs.generate(input_ids=ids, max_new_tokens=12)[
        0, ids.shape[1] * (kind == "chat") :
    ]
    ours, base = chatbot(tmp_path), chatbot(tiny_llms[kind])
    [answer], [unadapted] = ours.answer([ASKED]), base.answer([ASKED])
    assert answer.text == tokenizer.decode(written, skip_special_tokens=True).strip()
    assert answer.text != unadapted.text
    signature = ours.signature()
    assert signature["adapter_of"]["revision"] == base.signature()["revision"]
    assert signature["revision"] != base.signature()["revision"]


def test_an_adapters_own_chat_template_is_used(adapter, tiny_llms, tmp_path):
    adapter("plain")
    assert not chatbot(tmp_path).signature()["chat_template"]
    transformers.AutoTokenizer.from_pretrained(tiny_llms["chat"]).save_pretrained(tmp_path)
    assert chatbot(tmp_path).signature()["chat_template"]


def test_an_adapter_that_cannot_be_used_gets_one_line(adapter, tiny_llms, tmp_path, monkeypatch):
    def assert_refused(cause):
        with pytest.raises(EmpathyError, match=cause) as refusal:
            chatbot(tmp_path)
        assert "\n" not in str(refusal.value)

    adapter(config=peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=2))
    assert_refused("PROMPT_TUNING adapter cannot be merged")
    adapter()
    weights, settings = tmp_path / "adapter_model.safetensors", tmp_path / "adapter_config.json"
    save_file(dict(list(load_file(weights).items())[1:]), weights)
    assert_refused("is damaged, or does not fit")
    for base, cause in [
        (tiny_llms["plain"], "does not fit"),
        ("/gone/model", "its base model /gone/model"),
        (None, "names no base model"),
    ]:
        saved = json.loads(settings.read_text())
        settings.write_text(json.dumps(saved | {"base_model_name_or_path": base}))
        assert_refused(cause)
    adapter()
    monkeypatch.setitem(sys.modules, "peft", None)
    assert_refused("an adapter needs peft")


@pytest.mark.parametrize("kind", ["chat", "seq2seq"])
def test_a_generator_has_an_adapters_perplexity(adapter, tiny_llms, tmp_path, kind):
    theirs = adapter(kind)
    ours = GenerativeListener(encoder=str(tmp_path), text_truncate=20, label_truncate=12)
    context, reply = ours.network.context_ids(ASKED.turns), ours.network.reply_ids("Oh no.")
    if kind == "chat":
        context, reply = context + reply, [-100] * len(context) + reply
    loss = theirs(input_ids=torch.tensor([context]), labels=torch.tensor([reply])).loss
    [measured] = ours.measure([ASKED], ["Oh no."])
    assert measured["ppl"].value == pytest.approx(loss.exp().item(), rel=1e-3)
    assert ours.signature()["adapter_of"]["encoder"] == str(tiny_llms[kind])
    assert all(parameter.requires_grad for parameter in ours.network.parameters())
