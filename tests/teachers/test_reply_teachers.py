import itertools
import shutil
from collections import Counter

import pytest
from parlai.core.opt import Opt
from parlai.core.teachers import create_task_agent_from_taskname
from parlai.scripts.display_data import DisplayData

from parlai_empathy.errors import EmpathyError

STOCK = "parlai.tasks.empathetic_dialogues.agents"


def teacher(task, datatype="test", *flags):
    opt = DisplayData.setup_args().parse_args(["-t", task, "-dt", datatype, *map(str, flags)])
    return create_task_agent_from_taskname(opt)[0]


def messages(own):
    return [own.act() for _ in range(own.num_examples())]


def datapath_with(folder, tmp_path):
    """Where ParlAI's own download would have put the files."""
    corpus = tmp_path / "empatheticdialogues"
    shutil.copytree(folder, corpus / "empatheticdialogues", copy_function=shutil.copyfile)
    (corpus / ".built").write_text("today\n1.0")
    return tmp_path


def assert_same_as_stock(datapath, datatype, *flags):
    ours = teacher("empathetic_dialogues", datatype, "--datapath", datapath, *flags)
    stock = teacher(STOCK, datatype, "--datapath", datapath, *flags)
    assert type(ours).__module__.startswith("parlai_empathy")
    assert type(stock).__module__ == STOCK
    assert ours.num_episodes() == stock.num_episodes()
    for mine, theirs in zip(messages(ours), messages(stock), strict=True):
        assert {key: mine[key] for key in theirs} == theirs
        assert mine.keys() - theirs.keys() <= {"conv_id", "turn", "label_candidates"}
    return ours.num_episodes(), ours.num_examples()


@pytest.fixture(autouse=True)
def restore_datapath(monkeypatch, tmp_path):
    monkeypatch.setenv("PARLAI_DATAPATH", str(tmp_path))  # ParlAI writes --datapath to it.


@pytest.mark.parametrize(
    "arguments",
    [["train:ordered"], ["train:ordered", "--train-experiencer-only", "true"], ["test:stream"]],
    ids=" ".join,
)
def test_messages_equal_the_stock_teachers(sample_folder, tmp_path, arguments):
    assert assert_same_as_stock(datapath_with(sample_folder, tmp_path), *arguments)[1] > 100


@pytest.mark.parametrize(
    ("datatype", "counts"),
    [("train:ordered", (39057, 64636)), ("valid", (2769, 5738)), ("test", (2547, 5259))],
)
def test_real_messages_equal_the_stock_teachers(real_data, tmp_path, datatype, counts):
    datapath = datapath_with(real_data("empatheticdialogues"), tmp_path)
    assert assert_same_as_stock(datapath, datatype) == counts


def test_the_official_candidate_column_is_used(real_data, tmp_path):
    header, *rows = (
        (real_data("empatheticdialogues") / "test_candidates_partial.csv").read_text().splitlines()
    )
    lines = [header]
    for number, row in enumerate(rows):
        lines += [f"c{number},1,sad,p,1,Hello,,", f"c{number},2,sad,p,{row.split(',', 4)[4]}"]
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / "test.csv").write_text("\n".join(lines))
    assert assert_same_as_stock(datapath_with(tmp_path / "files", tmp_path), "test") == (17, 17)
    signature = teacher("empathetic_dialogues").conclude({}, None)
    assert (signature["candidates"], signature["candidate_seed"]) == ("file", None)


def test_streaming_gives_the_same_messages_on_every_pass():
    expected = messages(teacher("empathy_sample"))
    streamed = teacher("empathy_sample", "test:stream")
    assert messages(streamed) == expected
    streamed.reset()
    assert messages(streamed) == expected


def test_the_seed_may_be_a_flag_or_part_of_the_task():
    def candidates(*arguments):
        return [message["label_candidates"] for message in messages(teacher(*arguments))]

    seeded = candidates("empathy_sample:candidate_seed=3")
    assert seeded == candidates("empathy_sample", "test", "--candidate-seed=3")
    assert seeded != candidates("empathy_sample")


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("empathy_sample:candidate_sed=3", "no option candidate_sed"),
        ("empathy_sample:candidate_seed=x", "not a whole number"),
        ("empathy_sample:large", "not of the form key=value"),
        ("empathy_smaple", "unknown task"),
        ("empathy_file", "needs --file"),
    ],
)
def test_misspelt_tasks_are_refused(task, message):
    with pytest.raises(EmpathyError, match=message):
        teacher(task)


def test_an_epoch_of_training_has_each_example_once_in_a_seeded_order():
    def turns(datatype, *flags):
        own = teacher("empathy_sample", datatype, *flags)
        return [(message["conv_id"], message["turn"]) for message in messages(own)]

    assert Counter(turns("train")) == Counter(turns("train:ordered"))
    assert turns("train") == turns("train") != turns("train", "--teacher-seed", 1)


def test_workers_share_out_the_examples_and_keep_their_candidates(monkeypatch):
    whole = messages(teacher("empathy_sample"))
    monkeypatch.setattr("parlai_empathy.teachers.teacher.num_workers", lambda: 3)
    shards = []
    for rank in range(3):
        monkeypatch.setattr("parlai_empathy.teachers.teacher.get_rank", lambda rank=rank: rank)
        shards.append(messages(teacher("empathy_sample")))
    assert all(shards)
    assert sorted(map(str, itertools.chain(*shards))) == sorted(map(str, whole))


def test_mutators_apply():
    plain = messages(teacher("empathy_sample"))
    flat = messages(teacher("empathy_sample", "test", "--mutators", "flatten"))
    assert flat[1]["text"] == "\n".join(
        [plain[0]["text"], *plain[0]["eval_labels"], plain[1]["text"]]
    )


def test_dailydialog_asks_for_every_turn_with_its_whole_context(tmp_path):
    (tmp_path / "dailydialog").mkdir()
    (tmp_path / "dailydialog" / "dialogues_test.txt").write_text("a __eou__ b __eou__ c __eou__\n")
    own = teacher("empathy_dailydialog", "test", "--empathy-data", tmp_path)
    assert [(m["text"], *m["eval_labels"]) for m in messages(own)] == [("a", "b"), ("a\nb", "c")]


def test_a_subset_is_whole_episodes_picked_by_seed():
    def turns(*flags):
        return [
            (m["conv_id"], m["turn"]) for m in messages(teacher("empathy_sample", "test", *flags))
        ]

    picked = turns("--subset", 20)
    assert 20 <= len(picked) <= 22 and picked != turns("--subset", 20, "--subset-seed", 1)
    assert picked == [turn for turn in turns() if turn[0] in dict(picked)]


def test_blended_skill_talk_still_gets_parlais_own_teacher(sample_folder, tmp_path):
    from parlai.tasks.blended_skill_talk.agents import EmpatheticDialoguesTeacher

    opt = Opt(datapath=str(datapath_with(sample_folder, tmp_path)), datatype="test")
    assert (
        EmpatheticDialoguesTeacher(opt).get(0, 0)["text"]
        == teacher("empathy_sample").get(0)["text"]
    )


@pytest.mark.parametrize(("flag", "roles"), [(True, "listener"), (False, "both")])
def test_the_roles_are_a_flag_and_stand_in_the_signature(evaluated, flag, roles):
    options = {"datatype": "train:evalmode", "model": "repeat_label", "num_examples": 2}
    assert evaluated(train_experiencer_only=flag, **options).signature["roles"] == roles
