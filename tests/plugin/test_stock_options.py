"""ParlAI's own rankers and launchers, on our tasks."""

import pytest
from parlai.scripts.multiprocessing_eval import MultiProcessEval
from parlai.scripts.multiprocessing_train import MultiProcessTrain
from parlai.scripts.train_model import TrainModel

from parlai_empathy.core.runs import load_run
from parlai_empathy.models.checkpoint import load_checkpoint
from parlai_empathy.scripts.data import EmpathyData

SHORT = {"task": "empathy_sample", "short_final_eval": True, "validation_max_exs": 2}


@pytest.mark.parametrize("change", ["model", "pool"])
def test_a_stock_ranker_is_never_scored_with_stale_vectors(tmp_path, evaluated, change):
    model, pool = tmp_path / "model", tmp_path / "pool.txt"
    ranker = {"model": "transformer/ranker", "model_file": model, "batchsize": 16, **SHORT}
    ranker |= {"n_layers": 1, "n_heads": 1, "embedding_size": 16, "ffn_size": 16}
    ranker |= {"candidates": "batch", "optimizer": "adam", "learningrate": 0.05}
    fixed = {"model_file": model, "eval_candidates": "fixed", "fixed_candidates_path": pool}
    fixed |= {"ignore_bad_candidates": True, "batchsize": 32}

    def replies(**options):
        return [logged.reply for logged in evaluated(**fixed, **options).replies()]

    TrainModel.main(max_train_steps=1, **ranker)
    EmpathyData.main(export_pool=pool, pool="sample")
    replies()
    if change == "model":
        TrainModel.main(max_train_steps=8, **ranker)
    else:
        pool.write_text("".join(pool.read_text().splitlines(keepends=True)[::-1]))
    beside_old_vectors = replies(fixed_candidate_vecs="reuse") if change == "pool" else replies()
    for suffix in ("vecs", "encs"):
        (tmp_path / f"model.pool.{suffix}").unlink()
    assert beside_old_vectors == replies()


@pytest.mark.parametrize("options", [{}, {"distributed_world_size": 2}])
def test_multiprocessing_eval_on_a_cpu_is_eval_model(tmp_path, evaluated, monkeypatch, options):
    warnings = []
    monkeypatch.setattr("parlai.utils.logging.warning", warnings.append)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    asked = {"task": "empathy_sample", "datatype": "test", "model": "empathy/lexical"}
    MultiProcessEval.main(report_filename=tmp_path / "launched.json", **asked, **options)
    launched, alone = load_run(tmp_path / "launched.json"), evaluated(**asked)
    assert (launched.report, launched.signature) == (alone.report, alone.signature)
    assert any("one process does all the work" in warning for warning in warnings)


def test_multiprocessing_train_on_a_cpu_is_train_model(tmp_path, tiny_encoder):
    options = {"model": "empathy/retriever", "encoder": tiny_encoder, "no_cuda": True, **SHORT}
    options |= {"max_train_steps": 2, "batchsize": 4}
    MultiProcessTrain.main(model_file=tmp_path / "launched", **options)
    TrainModel.main(model_file=tmp_path / "alone", **options)
    assert load_checkpoint(tmp_path / "launched", "empathy/retriever").header["stages"]
    assert (tmp_path / "launched").read_bytes() == (tmp_path / "alone").read_bytes()
