"""A tiny instruct model whose template is as strict as the strictest published ones."""

import shutil

import pytest

#: It has a system prompt of its own, and its turns end with another token than its texts do.
STRICT_TEMPLATE = (
    "{{ bos_token }}be kind .{% for m in messages %}"
    "{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}"
    "{{ raise_exception('Roles must alternate') }}{% endif %}"
    "<{{ m.role }}> {{ m.content }}<done>\n{% endfor %}"
    "{% if add_generation_prompt %}<assistant>{% endif %}"
)


@pytest.fixture(scope="session")
def tiny_instruct(tmp_path_factory, tiny_language_models):
    """The folder of a one-layer Llama with random weights and the sample's words."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("instruct")
    shutil.copy(f"{tiny_language_models['gpt2']}/tokenizer.json", folder)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(folder / "tokenizer.json"),
        pad_token="[PAD]",
        bos_token="[CLS]",
        eos_token="[SEP]",
        additional_special_tokens=["<user>", "<assistant>", "<done>"],
        chat_template=STRICT_TEMPLATE,
    )
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        pad_token_id=0,
        bos_token_id=2,
        eos_token_id=3,
        hidden_size=32,
        intermediate_size=64,
        initializer_range=0.2,
        rope_theta=50.0,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=512,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def trl_step(tiny_instruct, tmp_path):
    """Have TRL's trainer for a file of JSON lines take one step on it, and give the loss."""
    trl, datasets = pytest.importorskip("trl"), pytest.importorskip("datasets")

    def step(path):
        data = datasets.Dataset.from_json(str(path), cache_dir=str(tmp_path / "datasets"))
        method = "DPO" if "chosen" in data.column_names else "SFT"
        settings = getattr(trl, f"{method}Config")(
            str(tmp_path / "trl"),
            max_steps=1,
            learning_rate=0.01,
            use_cpu=True,
            bf16=False,
            report_to="none",
            save_strategy="no",
        )
        trainer = getattr(trl, f"{method}Trainer")(tiny_instruct, args=settings, train_dataset=data)
        before = trainer.model.lm_head.weight.detach().clone()
        loss = trainer.train().training_loss
        assert not trainer.model.lm_head.weight.equal(before)
        return loss

    return step
