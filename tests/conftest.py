"""Tests run offline, on files and models that they make. Real corpora come from EMPATHY_DATA."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import parlai_empathy

pytest_plugins = ["llm_fixtures", "tuning_fixtures"]

REAL_DATA = os.environ.get("EMPATHY_DATA") and Path(os.environ["EMPATHY_DATA"]).resolve()
SAMPLE = Path(parlai_empathy.__file__).parent / "corpora" / "sample"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Bound but not listening: connections are refused.
        patch.delenv("EMPATHY_DATA", raising=False)
        patch.setenv("EMPATHY_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        cache = tmp_path_factory.mktemp("cache")
        patch.setenv("EMPATHY_CACHE", str(cache))
        if "PYTEST_XDIST_WORKER" in os.environ:
            # Fitting the profile takes most of a minute, so the workers share what one has fitted.
            fitted = tmp_path_factory.getbasetemp().parent / "profile"
            fitted.mkdir(exist_ok=True)
            (cache / "profile").symlink_to(fitted)
        patch.setenv("PARLAI_DATAPATH", str(tmp_path_factory.mktemp("datapath")))
        yield


@pytest.fixture(scope="session")
def real_data():
    """`real_data("reddit")` is that subfolder of EMPATHY_DATA; without it the test is skipped."""

    def folder(name):
        if not REAL_DATA or not (REAL_DATA / name).is_dir():
            pytest.skip(f"needs {name} in EMPATHY_DATA")
        return REAL_DATA / name

    return folder


@pytest.fixture(scope="session")
def sample_folder():
    return SAMPLE


@pytest.fixture(scope="session")
def run_parlai():
    """Run the real `parlai` command. Each call costs seconds: prefer `Script.main` in-process."""

    def run(*args, **options):
        command = [Path(sys.executable).with_name("parlai"), *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

    return run


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder of a one-layer BERT with random weights and the sample's words."""
    import torch
    from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    text = " ".join(path.read_text() for path in sorted(SAMPLE.glob("*.csv")))
    words = sorted(set(re.findall(r"[a-z]+|[^\w\s]", text.lower())))
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    folder = tmp_path_factory.mktemp("tiny_encoder")
    PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]"
    ).save_pretrained(folder)
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=64,
        max_position_embeddings=128,
    )
    BertModel(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def tiny_language_models(tmp_path_factory, tiny_encoder):
    """Folders of a one-layer `t5`, untied as FLAN-T5 is, and a one-layer `gpt2`."""
    import torch
    import transformers
    from tokenizers import Tokenizer, processors

    tokenizer = Tokenizer.from_file(f"{tiny_encoder}/tokenizer.json")
    shared = {"vocab_size": tokenizer.get_vocab_size(), "eos_token_id": 3, "pad_token_id": 0}
    torch.manual_seed(0)
    sizes = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 1, "num_heads": 2}
    t5 = transformers.T5ForConditionalGeneration(
        transformers.T5Config(
            **shared, **sizes, decoder_start_token_id=0, tie_word_embeddings=False
        )
    )
    t5.lm_head.weight = torch.nn.Parameter(torch.randn_like(t5.lm_head.weight) / 10)
    gpt2 = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(
            **shared, n_embd=32, n_layer=1, n_head=2, n_positions=256, bos_token_id=3
        )
    )
    folders = {}
    for name, model, template in (("t5", t5, "$A [SEP]"), ("gpt2", gpt2, "$A")):
        tokenizer.post_processor = processors.TemplateProcessing(
            template, special_tokens=[("[SEP]", 3)]
        )
        folders[name] = str(tmp_path_factory.mktemp(name))
        transformers.PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, pad_token="[PAD]", unk_token="[UNK]", eos_token="[SEP]"
        ).save_pretrained(folders[name])
        model.save_pretrained(folders[name])
    return folders


@pytest.fixture(scope="session")
def sample_as_ed(tmp_path_factory):
    """A folder for --empathy-data in which the sample stands for ED."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "empatheticdialogues").symlink_to(SAMPLE)
    return folder


@pytest.fixture
def evaluated(tmp_path):
    """Run eval_model, on the sample's test set unless told otherwise, and load its run."""
    from parlai.scripts.eval_model import EvalModel

    from parlai_empathy.core.runs import load_run

    def evaluate(**options):
        folder = tmp_path / f"run{len(list(tmp_path.glob('run*')))}"
        paths = {"report_filename": folder / "run.json", "world_logs": folder / "run.jsonl"}
        EvalModel.main(**{"task": "empathy_sample", "datatype": "test", **paths, **options})
        return load_run(folder / "run.json")

    return evaluate
