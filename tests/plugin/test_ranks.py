"""Two ranks, started as torchrun starts them, against one process."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from parlai.scripts.train_model import TrainModel

from parlai_empathy.core.runs import load_run
from parlai_empathy.models.checkpoint import load_tensors

pytestmark = pytest.mark.slow

# One start does every job, since the imports take longer than they do.
RANK = """
import json, os, sys
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel
from parlai_empathy.models import dense, training, vectors

folder, jobs = sys.argv[1], json.loads(sys.argv[2])
for name, options in jobs.items():
    TrainModel.main(model_file=f"{folder}/{name}/model", **options)

dense.SHARD_TEXTS = 100
tokenise, counts = vectors.Vectors.tokenise, []
vectors.Vectors.tokenise = lambda s, texts: counts.append(len(texts)) or tokenise(s, texts)
EvalModel.main(task="empathy_sample", datatype="test", batchsize=4,
               model_file=f"{folder}/retriever/model", report_filename=f"{folder}/joined.json")
print("whole shards:", counts.count(100), file=sys.stderr)

finish = training.Trainer.finish_step
if os.environ["RANK"] == "1":
    training.Trainer.finish_step = lambda s, *a: os._exit(9) if s.steps == 3 else finish(s, *a)
TrainModel.main(model_file=f"{folder}/lost/model", save_every_n_secs=1e-6, **jobs["retriever"])
"""


@pytest.fixture(scope="module")
def jobs(tiny_encoder, tiny_language_models):
    # Seven examples do not divide between two ranks.
    common = {"task": "empathy_sample", "batchsize": 7, "max_train_steps": 6, "warmup_updates": 1}
    common |= {"log_every_n_steps": 1, "validation_every_n_steps": 4, "encoder": tiny_encoder}
    common |= {"training_precision": "float32"}  # bfloat16 rounds each share's gradient apart.
    listener = common | {"multitask": "emotion"}
    return {
        "retriever": listener | {"model": "empathy/retriever"},
        "generator": listener
        | {"model": "empathy/generator", "encoder": tiny_language_models["t5"]},
    }


@pytest.fixture(scope="module")
def together(jobs, tmp_path_factory):
    """The folder that the two ranks shared, and each one's exit code and errors."""
    folder = tmp_path_factory.mktemp("ranks")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = str(free.getsockname()[1])
    job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    job |= {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    job |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    ranks = []
    for rank in "01":
        own = {"RANK": rank, "EMPATHY_CACHE": str(folder / f"cache{rank}")}
        with (folder / f"errors{rank}").open("w") as errors:
            command = [sys.executable, "-c", RANK, folder, json.dumps(jobs)]
            ranks.append(subprocess.Popen(command, env=os.environ | job | own, stderr=errors))
    try:
        codes = [process.wait(timeout=400) for process in ranks]
    finally:
        for process in ranks:
            process.kill()
    return folder, codes, [(folder / f"errors{rank}").read_text() for rank in "01"]


def assert_same_training(one, other):
    one_stats, other_stats = (
        json.loads((f / "model.trainstats").read_text()) for f in (one, other)
    )
    for key in ("train_reports", "valid_reports"):
        assert len(one_stats[key]) == len(other_stats[key]) > 1
        for ours, theirs in zip(one_stats[key], other_stats[key], strict=True):
            assert ours | {"train_time": 0} == pytest.approx(theirs | {"train_time": 0}, rel=1e-4)
    ours, theirs = (load_tensors(folder / "model.checkpoint")[0] for folder in (one, other))
    # Adam's first moments show a wrongly scaled gradient, which its steps would hide.
    moments = [name for name in ours if name.endswith("/exp_avg")]
    assert moments
    for name in moments:
        torch.testing.assert_close(ours[name], theirs[name], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("name", ["retriever", "generator"])
def test_two_ranks_and_chunks_learn_what_one_process_does(together, jobs, name, tmp_path):
    TrainModel.main(model_file=tmp_path / "alone/model", **jobs[name])
    assert_same_training(together[0] / name, tmp_path / "alone")
    TrainModel.main(model_file=tmp_path / "chunks/model", chunk_size=3, **jobs[name])
    assert_same_training(tmp_path / "chunks", tmp_path / "alone")


def test_two_ranks_divide_the_pool_and_report_what_one_does(together, evaluated):
    folder, _, errors = together
    joined = load_run(folder / "joined.json")
    alone = evaluated(model_file=folder / "retriever/model")
    assert joined.report == pytest.approx(alone.report, abs=1e-12)
    assert joined.signature == alone.signature
    encoded = [int(text.split("whole shards:")[1].split()[0]) for text in errors]
    assert min(encoded) > 0 and sum(encoded) == alone.signature["model"]["pool"]["sample"] // 100


def test_a_lost_rank_ends_the_job_and_it_resumes(together, jobs):
    folder, codes, errors = together
    assert codes == [1, 9]
    assert "error: rank 0 lost touch with another rank" in errors[0]
    assert "Traceback" not in errors[0]
    TrainModel.main(model_file=folder / "lost/model", **jobs["retriever"])
    assert_same_training(folder / "lost", folder / "retriever")
