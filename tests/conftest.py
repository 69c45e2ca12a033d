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
        patch.setenv("EMPATHY_CACHE", str(tmp_path_factory.mktemp("cache")))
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
