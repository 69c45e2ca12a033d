import json
import pickle
import subprocess
import sys

import pytest
import torch
from parlai.core.opt import Opt
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.train_model import TrainModel

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.scripts.data import EmpathyData


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


@pytest.fixture
def data(tmp_path, sample_folder):
    (tmp_path / "empatheticdialogues").symlink_to(sample_folder)
    return tmp_path


@pytest.mark.parametrize(
    "entry",
    [
        ["-m", "parlai", "eval_model"],
        ["-m", "parlai.scripts.eval_model"],
        ["-c", "from parlai.scripts.eval_model import EvalModel; EvalModel.main()"],
    ],
    ids=["command", "module", "api"],
)
def test_every_way_in_reports_our_keys(data, entry):
    task = ["-t", "empathetic_dialogues:candidate_seed=4", "--empathy-data", data]
    result = python(*entry, *task, "-m", "random_candidate", "-rf", "./new/run.json", cwd=data)
    assert result.returncode == 0, result.stderr
    assert "candidate_seed=4" in result.stdout.split("signature:")[1]
    assert {"p@1,100", "avg_bleu", "dist_2"} <= load_run(data / "new/run.json").report.keys()


def test_bad_input_is_one_line_and_a_failure(run_parlai):
    result = run_parlai(
        "eval_model", "-t", "empathy_sample", "-m", "empathy/lexical", "--pool", "x"
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: --pool: 'x' is neither a file")
    assert "Traceback" not in result.stderr


def test_a_command_that_uses_nothing_of_ours_stays_light(request):
    code = (
        "import sys; from parlai.core.script import superscript_main as main;"
        "main(['eval_model', '-t', 'integration_tests', '-m', 'repeat_label', '-ne', '1']);"
        "import projects; assert 'site-packages' in projects.__file__;"
        "print(*[m for m in sys.modules if m.startswith(('parlai_empathy', 'sacrebleu'))])"
    )
    result = python("-c", code, cwd=request.config.rootpath)
    assert result.returncode == 0, result.stderr
    loaded = {
        name.removeprefix("parlai_empathy") for name in result.stdout.splitlines()[-1].split()
    }
    heavy = (".agents.", ".metrics", ".ratings", ".report", ".scoring", ".core.task", "sacrebleu")
    assert not [name for name in loaded if name.startswith(heavy)]
    assert ".teachers.teacher" not in loaded and ".plugin.registry" in loaded
    assert "signature:" not in result.stdout


def test_parlais_own_ranker_trains_reloads_and_is_scored(tmp_path):
    sizes = {"n_layers": 1, "n_heads": 1, "embedding_size": 16, "ffn_size": 16, "batchsize": 16}
    model = {"task": "empathy_sample", "model_file": tmp_path / "model"}
    TrainModel.main(model="transformer/ranker", max_train_steps=2, **sizes, **model)

    def evaluate(**options):
        EvalModel.main(report_filename=tmp_path / "run.json", batchsize=32, **model, **options)
        return load_run(tmp_path / "run.json")

    inline = evaluate()
    assert "p@1,100" in inline.report and inline.signature["gold_on_offer"]
    assert inline.signature["model"]["agent"] == "transformer/ranker"
    EmpathyData.main(export_pool=tmp_path / "pool.txt", pool="sample")
    for _ in range(2):  # The second time, ParlAI's vectors are on disk.
        fixed = evaluate(
            ignore_bad_candidates=True,
            eval_candidates="fixed",
            fixed_candidates_path=tmp_path / "pool.txt",
        )
        assert "p@1,100" not in fixed.report and not fixed.signature["gold_on_offer"]
        assert fixed.signature["model"]["eval_candidates"] == "fixed"


class Stowaway:
    def __reduce__(self):
        return json.dumps, ([],)


def test_checkpoints_and_options_cannot_run_code(tmp_path):
    import parlai.utils.pickle

    torch.save({"model": Stowaway()}, tmp_path / "model")
    (tmp_path / "model.opt").write_bytes(pickle.dumps(Stowaway()))
    with pytest.raises(EmpathyError, match="asks to run json.dumps"):
        torch.load(tmp_path / "model", pickle_module=parlai.utils.pickle)
    with pytest.raises(EmpathyError, match="asks to run json.dumps"):
        Opt.load(str(tmp_path / "model.opt"))


def test_empathy_data_tells_what_is_there_and_what_is_not(data, capsys):
    EmpathyData.main(empathy_data=data)
    shown = capsys.readouterr().out
    assert "48 conversations      222 utterances  hash " in shown
    assert f"RC_* (plain, .gz, .bz2, .xz or .zst) in {data / 'reddit'}" in shown
    with pytest.raises(EmpathyError, match="reddit: not found"):
        EmpathyData.main(empathy_data=data, corpus="reddit")
