import json
import os
import shutil

import pytest
from parlai.core.agents import create_agent_from_model_file
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.checkpoint import (
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
    tensors_hash,
)
from parlai_empathy.models.retrieval.dense import DenseRanker
from parlai_empathy.models.training import Trainer


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def train(tiny_encoder):
    def run(folder, **options):
        defaults = {"task": "empathy_sample", "batchsize": 16, "max_train_steps": 12}
        model = {"model": "empathy/retriever", "encoder": tiny_encoder, "learningrate": 0.003}
        return TrainModel.main(model_file=folder / "model", **defaults | model | options)

    return run


@pytest.fixture(scope="module")
def trained(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(folder, max_train_steps=150, history_size=3)
    return folder


def weights(path, part="model"):
    return tensors_hash(load_checkpoint(path, "empathy/retriever").part(part))


def test_training_learns(trained, tiny_encoder):
    def score(**model):
        report = EvalModel.main(
            task="empathy_sample", datatype="train:evalmode", batchsize=64, **model
        )
        return report["p@1,100"].value()

    assert score(model="empathy/retriever", encoder=tiny_encoder) < 0.2
    assert score(model_file=trained / "model") > 0.4


def test_validation_is_on_p_at_1_and_spares_the_pool(train, tmp_path, monkeypatch):
    monkeypatch.setattr(DenseRanker, "pool_shards", lambda _: pytest.fail("encoded"))
    valid, _ = train(tmp_path, validation_every_n_steps=5)
    stats = json.loads((tmp_path / "model.trainstats").read_text())
    assert [report["train_steps"] for report in stats["valid_reports"]] == [5, 10, 12]
    assert (
        valid["p@1,100"] == stats["best_valid"] == max(r["p@1,100"] for r in stats["valid_reports"])
    )


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [(Trainer, "finish_step", call) for call in (1, 7)]
    + [(os, "fsync", call) for call in (1, 2, 3, 16, 17, 18, 19, 20, 21)],
)
def test_a_run_killed_at_any_point_ends_with_the_same_weights(
    train, tmp_path_factory, tmp_path, monkeypatch, owner, name, call
):
    options = {
        "save_every_n_secs": 1e-9,
        "validation_every_n_steps": 5,
        "max_train_steps": 8,
        "dropout": 0.1,
    }
    whole = tmp_path_factory.getbasetemp() / "never_killed"
    if not whole.exists():
        train(whole, **options)
    calls, original = [], getattr(owner, name)

    def die(*args):
        calls.append(1)
        if len(calls) == call:
            raise Killed
        return original(*args)

    monkeypatch.setattr(owner, name, die)
    with pytest.raises(Killed):
        train(tmp_path, **options)
    train(tmp_path, **options)
    for file in ("model", "model.checkpoint"):
        assert weights(tmp_path / file) == weights(whole / file)
        assert weights(tmp_path / file, "hubs") == weights(whole / file, "hubs") != tensors_hash({})


def test_a_finished_run_is_left_alone_and_another_run_is_refused(train, tmp_path):
    train(tmp_path)
    before = (tmp_path / "model").read_bytes()
    train(tmp_path)
    with pytest.raises(EmpathyError, match="a run with batchsize 16"):
        train(tmp_path, batchsize=8)
    assert (tmp_path / "model").read_bytes() == before


def test_a_moved_model_needs_neither_encoder_nor_corpus(
    train, tiny_encoder, sample_folder, tmp_path
):
    sources = tmp_path / "sources"
    encoder = shutil.copytree(tiny_encoder, sources / "encoder")
    shutil.copytree(sample_folder, sources / "empatheticdialogues")
    train(tmp_path / "a", task="empathetic_dialogues", encoder=encoder, empathy_data=sources)
    before = create_agent_from_model_file(str(tmp_path / "a" / "model")).respond("My dog died.")
    shutil.rmtree(sources)
    (tmp_path / "a").rename(tmp_path / "b")
    moved = create_agent_from_model_file(str(tmp_path / "b" / "model"))
    assert moved.respond("My dog died.") == before
    assert moved.opt["empathy_data"] is None


def test_the_command_line_beats_the_checkpoint(trained, tmp_path):
    def history_size(*flags):
        report = tmp_path / "my_run.json"
        EvalModel.main(
            "--task=empathy_sample", f"-mf={trained / 'model'}", "-ne", "1", f"-rf={report}", *flags
        )
        return json.loads(report.read_text())["signature"]["model"]["history_size"]

    assert (history_size(), history_size("--history-size=2"), history_size("-histsz", "4")) == (
        3,
        2,
        4,
    )


def test_a_second_stage_starts_from_the_first(train, trained, tmp_path):
    train(tmp_path, init_model=trained / "model", max_train_steps=2, learningrate=0)
    assert weights(tmp_path / "model") == weights(trained / "model")
    stages = load_checkpoint(tmp_path / "model", "empathy/retriever").header["stages"]
    assert [stage["examples"] for stage in stages] == [2400, 32]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-99]), "cut off"),
        (
            lambda path: save_checkpoint(path, Checkpoint("empathy/other", {}, {})),
            "of empathy/other",
        ),
        (lambda path: path.unlink(), "no such model file"),
    ],
)
def test_a_bad_model_file_gets_one_line(trained, tmp_path, spoil, message):
    shutil.copytree(trained, tmp_path / "copy")
    spoil(tmp_path / "copy" / "model")
    with pytest.raises(EmpathyError, match=f"copy/model: .*{message}"):
        EvalModel.main(task="empathy_sample", model_file=tmp_path / "copy" / "model")


def test_a_failed_save_keeps_the_old_model(trained, tmp_path, monkeypatch):
    def no_space(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model").write_text("old")
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(EmpathyError, match="model: cannot write: No space"):
        create_agent_from_model_file(str(trained / "model")).save(str(tmp_path / "model"))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("model", "old")]


@pytest.mark.parametrize("has_it", [True, False])
def test_the_precision_follows_the_cpu_but_a_resumed_run_keeps_its_own(
    train, tmp_path, monkeypatch, has_it
):
    for now in (has_it, not has_it):
        for feature in ("avx512_bf16", "amx_tile"):
            monkeypatch.setattr(f"torch.cpu._is_{feature}_supported", lambda now=now: now)
        train(tmp_path, max_train_steps=2 if now == has_it else 4, no_cuda=True)
    [stage] = load_checkpoint(tmp_path / "model.checkpoint", "empathy/retriever").header["stages"]
    assert (stage["steps"], stage["precision"]) == (4, "bfloat16" if has_it else "float32")


def test_bfloat16_trains_nearly_alike_and_is_in_the_signature(train, tmp_path):
    losses = {}
    for precision in ("float32", "bfloat16"):
        train(
            tmp_path / precision,
            log_every_n_steps=3,
            max_train_steps=4,
            training_precision=precision,
        )
        stats = json.loads((tmp_path / precision / "model.trainstats").read_text())
        losses[precision] = stats["train_reports"][0]["loss"]
        agent = create_agent_from_model_file(str(tmp_path / precision / "model"))
        assert agent.signature()["training"]["1"]["precision"] == precision
    assert losses["float32"] != losses["bfloat16"] == pytest.approx(losses["float32"], rel=0.01)
