import subprocess
import sys

import pytest

from parlai_empathy.core.runs import load_run

# ParlAI's own launchers need NCCL, so each worker joins a gloo group by hand.
WORKER = """
import sys, torch.distributed as dist
from parlai.scripts.eval_model import EvalModel
dist.init_process_group("gloo", f"file://{sys.argv[2]}/meet", rank=int(sys.argv[1]), world_size=2)
EvalModel.main(task="empathy_sample", datatype="test", model="empathy/lexical", batchsize=4,
               report_filename=f"{sys.argv[2]}/joined.json")
dist.barrier()
"""


def test_two_workers_report_what_one_does(evaluated, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    workers = [subprocess.Popen([sys.executable, "-c", WORKER, rank, tmp_path]) for rank in "01"]
    try:
        assert [worker.wait(timeout=300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    joined, alone = load_run(tmp_path / "joined.json"), evaluated(model="empathy/lexical")
    assert joined.report == pytest.approx(alone.report, abs=1e-12)
    assert joined.signature == alone.signature
