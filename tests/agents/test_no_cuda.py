"""With a GPU faked on a torch that has none, whatever goes for it fails at once."""

import pytest
import torch
from parlai.scripts.train_model import TrainModel

from parlai_empathy.models.encoders.bertscore import BertScorer

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU would not fail")


@pytest.fixture(scope="module")
def models(tmp_path_factory, tiny_encoder, tiny_language_models, sample_as_ed):
    """Trained where there is no GPU, and so without --no-cuda."""
    folder = tmp_path_factory.mktemp("no_cuda")
    (folder / "moods.txt").write_text(
        "text:my dog died\tlabels:sad\tepisode_done:True\n"
        "text:I got the job\tlabels:glad\tepisode_done:True\n"
    )
    sizes = {"n_layers": 1, "n_heads": 1, "embedding_size": 8, "ffn_size": 8}
    moods = {"task": "fromfile", "fromfile_datapath": folder / "moods.txt"}
    extras = {"task": "empathy_sample", "prepend": "emotion", "labeller": folder / "stock"}
    jobs = {
        "stock": {"model": "transformer/classifier", "classes": ["sad", "glad"], **moods, **sizes},
        "classifier": {
            "model": "empathy/classifier",
            "backend": "encoder",
            "encoder": tiny_encoder,
            "task": "empathy_situations",
            "empathy_data": sample_as_ed,
        },
        "retriever": {"model": "empathy/retriever", "encoder": tiny_encoder, **extras},
        "generator": {
            "model": "empathy/generator",
            "encoder": tiny_language_models["t5"],
            **extras,
        },
    }
    short = {
        "max_train_steps": 1,
        "batchsize": 2,
        "short_final_eval": True,
        "validation_max_exs": 2,
    }
    for name, options in jobs.items():
        ensemble = {"ensemble": folder / "classifier"} if "prepend" in options else {}
        TrainModel.main(model_file=folder / name, **options, **ensemble, **short)
    return folder


@pytest.fixture
def cases(models, tiny_encoder, sample_as_ed, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    pretrained = {"model": "empathy/retriever", "encoder": tiny_encoder}
    labeller = {"prepend": "emotion", "labeller": models / "stock"}
    mutator = {"mutators": "empathy_prepend", **labeller}
    situations = {"task": "empathy_situations", "empathy_data": sample_as_ed}
    return {
        "classifier": {"model_file": models / "classifier", **situations},
        "carried labeller and ensemble": {"model_file": models / "retriever"},
        "generator": {"model_file": models / "generator", "label_truncate": 4},
        "named labeller": pretrained | labeller,
        "blend": pretrained | {"blend": models / "retriever"},
        "mutator with our agent": {"model": "empathy/lexical", **mutator},
        "mutator with an agent that has no such flag": {"model": "repeat_query", **mutator},
        "mutator with a torch agent": {"model": "test_agents/unigram", **mutator},
    }


def test_no_cuda_reaches_every_model(cases, evaluated):
    for name, options in cases.items():
        assert evaluated(no_cuda=True, num_examples=2, **options).report["exs"] == 2, name


def test_without_it_a_labeller_would_go_to_the_gpu(cases, evaluated):
    with pytest.raises(Exception, match="not compiled with CUDA|no attribute '_cuda|NVIDIA"):
        evaluated(num_examples=2, **cases["mutator with our agent"])


def test_no_cuda_reaches_bertscore(tiny_encoder, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    [scores] = BertScorer(tiny_encoder, no_cuda=True).score(["oh no"], [["oh no"]])
    assert scores == pytest.approx((100, 100, 100), abs=1e-3)
