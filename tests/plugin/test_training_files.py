"""`train_model` and `interactive` replace none of their inputs, and fail before any work."""

import io
import shutil
from pathlib import Path

import pytest
from parlai.scripts.interactive import Interactive
from parlai.scripts.train_model import TrainModel

from parlai_empathy.errors import EmpathyError

CHAT = '{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Oh"}]}\n'
STOCK = {"model": "transformer/ranker", "encoder": None}


@pytest.fixture
def train(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(**options):
        defaults = {"model": "empathy/retriever", "encoder": tiny_encoder, "model_file": "m"}
        defaults |= {"task": "empathy_sample", "max_train_steps": 1, "batchsize": 4}
        defaults |= {"short_final_eval": True, "validation_max_exs": 2}
        TrainModel.main(**{k: v for k, v in (defaults | options).items() if v is not None})

    return run


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("m", {"task": "empathy_file", "file": "m"}),
        ("m.test", {"task": "empathy_file", "file": "m.test"}),
        ("m.valid", {"evaltask": "empathy_file:file=m.valid"}),
        ("m.checkpoint.opt", {"pool": "sample,./m.checkpoint.opt"}),
        ("m", {"init_model": "m"}),
        ("m.checkpoint", {"prepend": "emotion", "labeller": "m.checkpoint"}),
        ("m", {"ensemble": "m"}),
        ("c.jsonl", {"task": "empathy_file", "file": "c.jsonl", "world_logs": "c.json"}),
        ("d/test.jsonl", {"task": "empathy_file", "file": "d", "world_logs": "d/test.json"}),
        ("m.dict", {"task": "empathy_file", "file": "m.dict", **STOCK}),
        ("m.valid", {"task": "fromfile", "fromfile_datapath": "m.valid"}),
    ],
)
def test_training_replaces_no_input(train, name, options):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(CHAT)
    before = contents()
    with pytest.raises(EmpathyError, match=f"{name}: is read by this command"):
        train(**options)
    assert contents() == before


@pytest.mark.parametrize("agent", [{}, STOCK])
@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"model_file": "notes/m"}, "notes/m: cannot write"),
        ({"model_file": "folder"}, "folder: cannot write"),
        ({"model_file": "new/"}, "names a file, such as new/model"),
        ({"world_logs": "notes/log.jsonl"}, "notes/log.jsonl: cannot write"),
        ({"world_logs": "m", "save_format": "parlai"}, "two outputs"),
    ],
)
def test_an_unwritable_output_is_refused_before_training(train, agent, options, complaint):
    Path("notes").write_text("a file, not a folder")
    Path("folder").mkdir()
    with pytest.raises(EmpathyError, match=complaint):
        train(**options, **agent)
    assert list(contents()) == [Path("notes")]


def test_a_run_beside_its_data_resumes(train, sample_folder):
    shutil.copytree(sample_folder, "data")
    options = {"task": "empathy_file", "file": "data", "model_file": "data/model"}
    options |= {"world_logs": "logs/test.txt", "save_format": "parlai"}
    train(**options)
    first = Path("data/model.checkpoint").read_bytes()
    train(init_model="data/model.checkpoint", max_train_steps=2, **options)
    assert Path("data/model.checkpoint").read_bytes() != first
    assert "text:I have surgery" in Path("logs/test.txt").read_text()


def test_a_chat_log_replaces_no_input(train, monkeypatch):
    train()
    Path("pool.jsonl").write_text(CHAT)
    before = contents()
    for options, complaint in (
        ({"pool": "pool.jsonl", "outfile": "pool.json"}, "pool.jsonl: is read"),
        ({"outfile": "m.opt", "save_format": "parlai"}, "m.opt: is read"),
        ({"outfile": "m/chat.jsonl"}, "m/chat.jsonl: cannot write"),
    ):
        with pytest.raises(EmpathyError, match=complaint):
            Interactive.main(model_file="m", **options)
    assert contents() == before
    monkeypatch.setattr("sys.stdin", io.StringIO("My dog died.\n"))
    Interactive.main(model_file="m", outfile="logs/chat.jsonl")
    assert "My dog died." in Path("logs/chat.jsonl").read_text()


def test_a_folders_test_file_is_read_before_training(train):
    Path("data").mkdir()
    for name in ("train", "validation"):
        Path(f"data/{name}.jsonl").write_text(CHAT + CHAT.replace("Oh", "No"))
    options = {"task": "empathy_file", "file": "data"}
    with pytest.raises(EmpathyError, match=r"named test\.\*, found 0.* give --evaltask"):
        train(**options)
    Path("data/test.jsonl").write_text(CHAT.replace("user", "coach"))
    with pytest.raises(EmpathyError, match="test.jsonl, line 1: unknown role"):
        train(**options)
    assert not list(Path().glob("m*"))
    train(**options, evaltask="empathy_file:file=data/validation.jsonl")
    assert Path("m.test").exists()
