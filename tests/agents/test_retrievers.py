import io
import shutil

import pytest
from parlai.core.agents import create_agent
from parlai.scripts.eval_model import EvalModel
from parlai.scripts.interactive import Interactive

from parlai_empathy.core.runs import load_run
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.retrieval.model import RetrieverSettings
from parlai_empathy.safety import CRISIS_REPLY


@pytest.fixture(params=["retriever", "tfidf", "bm25"])
def agent(request, tiny_encoder):
    if request.param == "retriever":
        return {"model": "empathy/retriever", "encoder": tiny_encoder, "pool": "sample"}
    return {"model": "empathy/lexical", "weighting": request.param, "pool": "sample"}


def evaluate(folder, **options):
    paths = {"report_filename": folder / "run.json", "world_logs": folder / "run.jsonl"}
    EvalModel.main(**{"task": "empathy_sample", "datatype": "test", **paths, **options})
    run = load_run(folder / "run.json")
    return run, {(logged.conv_id, logged.turn): logged.reply for logged in run.replies()}


def chat(monkeypatch, capsys, lines, **options):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(lines) + "\n"))
    Interactive.main(**options)
    said = capsys.readouterr().out.split(f"[{options.get('model', 'empathy/retriever')}]: ")
    return [reply.splitlines()[0] for reply in said[1:]]


def test_batch_size_changes_nothing(agent, tmp_path):
    one, one_replies = evaluate(tmp_path, **agent)
    many, many_replies = evaluate(tmp_path, batchsize=64, datatype="test:stream", **agent)
    assert one_replies == many_replies and len(one_replies) == 111
    assert one.report == pytest.approx(many.report, abs=1e-12)
    assert one.signature == many.signature


def test_gold_fields_change_no_reply(agent, tmp_path, sample_folder):
    header, *lines = (sample_folder / "test.csv").read_text().splitlines()
    rows = [line.split(",") for line in lines]
    for row, following in zip(rows, [*rows[1:], [None]], strict=True):
        row[2:4] = "angry", "My dog won a race"
        if row[0] != following[0] and int(row[1]) % 2 == 0:
            row[5] = f"Another last reply to {row[0]}"
    (tmp_path / "changed.csv").write_text("\n".join([header, *map(",".join, rows)]))
    _, changed = evaluate(tmp_path, task="empathy_file", file=tmp_path / "changed.csv", **agent)
    assert changed == evaluate(tmp_path, **agent)[1]


def test_a_chat_never_repeats_until_it_starts_anew(agent, monkeypatch, capsys):
    replies = chat(monkeypatch, capsys, ["My dog died."] * 12 + ["[DONE]", "My dog died."], **agent)
    assert len(set(replies[:12])) == 12
    assert replies[12] == replies[0]


def test_a_chat_survives_odd_messages_and_a_tiny_pool(agent, monkeypatch, capsys, tmp_path):
    (tmp_path / "pool.txt").write_text("Oh no.\nGood luck!\n")
    lines = ["", "   ", "word " * 200_000, "\udcff\U0001f622"]
    replies = chat(monkeypatch, capsys, lines, **agent | {"pool": tmp_path / "pool.txt"})
    assert len(replies) == 4 and set(replies[:2]) == {"Oh no.", "Good luck!"}


def test_a_chat_keeps_its_history(tmp_path):
    (tmp_path / "pool.txt").write_text("Hello\nfirst zebra words\nsecond zebra words too\n")
    agent = create_agent({"model": "empathy/lexical", "pool": str(tmp_path / "pool.txt")})
    replies = []
    for text in ("a zebra", "and then?"):
        agent.observe({"text": text, "episode_done": False})
        replies.append(agent.act()["text"])
    assert replies == ["first zebra words", "second zebra words too"]
    assert agent.respond("and then?") == "Hello"


def test_self_harm_gets_a_pointer_in_a_chat_only(monkeypatch, capsys):
    options = {"model": "empathy/lexical", "pool": "sample"}
    assert chat(monkeypatch, capsys, ["I want to kill myself"], **options) == [CRISIS_REPLY]
    assert create_agent(options).respond("I want to kill myself") != CRISIS_REPLY


def test_the_pretrained_retriever_answers_where_no_model_is_named(
    tiny_encoder, monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(RetrieverSettings, "encoder", tiny_encoder)
    assert evaluate(tmp_path)[0].signature["model"]["agent"] == "empathy/retriever"
    assert len(chat(monkeypatch, capsys, ["Hello"], pool="sample")) == 1


def test_a_wrong_encoder_gets_one_line(tiny_encoder, tmp_path):
    broken = shutil.copytree(tiny_encoder, tmp_path / "broken")
    (broken / "model.safetensors").write_bytes(b"cut")
    for name in ("nobody/nothing", broken):
        with pytest.raises(EmpathyError, match=f"--encoder {name}: ") as raised:
            evaluate(tmp_path, model="empathy/retriever", encoder=name)
        assert "\n" not in str(raised.value)
