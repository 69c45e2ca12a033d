"""After a fault nothing half written is taken as good, and a rerun gives the same figures."""

import errno
import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from parlai.scripts.eval_model import EvalModel

from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora import catalog
from parlai_empathy.corpora.files import download
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.errors import EmpathyError, plain_message
from parlai_empathy.files import write_text
from parlai_empathy.ratings.study import planning
from parlai_empathy.ratings.study.store import create_study
from parlai_empathy.scoring import score

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
FORK = multiprocessing.get_context("fork")
REPLIES = ["I am so sorry to hear that."] * 111


@pytest.fixture
def packed(tmp_path, sample_folder, monkeypatch):
    """A data folder with the sample as ED's archive, and an empty cache."""
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "cache"))
    (folder := tmp_path / "data" / "empatheticdialogues").mkdir(parents=True)
    with tarfile.open(folder / "empatheticdialogues.tar.gz", "w:gz") as tar:
        tar.add(sample_folder, "empatheticdialogues")
    return folder.parent


@pytest.fixture(scope="module")
def expected():
    return score(REPLIES, task="empathy_sample", resamples=100).figures["avg_bleu"].value


def score_and_save(data):
    score(REPLIES, data=data, resamples=100).save(data.parent / "run.json")
    return score(data.parent / "run.json", data=data, resamples=100).figures["avg_bleu"].value


def exit_codes(*jobs):
    workers = [FORK.Process(target=job) for job in jobs]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
    return [worker.exitcode for worker in workers]


def signal_before_rename(number, signal_number):
    """A rename is the only step that makes a file visible, so these are all the states."""
    counter, replace = itertools.count(), Path.replace

    def stop_or_replace(source, target):
        if next(counter) == number:
            signal.raise_signal(signal_number)
        return replace(source, target)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    Path.replace = stop_or_replace


@contextmanager
def disk_with_room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        # An import would leave a cut-off .pyc file behind.
        with patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
@pytest.mark.parametrize("rename", range(4), ids=["corpus", "hashes", "replies", "run"])
def test_a_command_stopped_at_any_write_finishes_when_run_again(packed, expected, stop, rename):
    def stopped():
        signal_before_rename(rename, stop)
        score_and_save(packed)

    assert exit_codes(stopped) == [1 if stop == signal.SIGINT else -stop]
    assert not (packed.parent / "run.json").exists()
    if stop == signal.SIGINT:
        assert not list(packed.parent.rglob(".*"))
    assert score_and_save(packed) == expected


def test_a_kill_never_leaves_a_part_of_an_archives_folder(packed, tmp_path, sample_folder):
    (target := tmp_path / "corpus").mkdir()
    (target / "other").touch()

    def killed():
        signal_before_rename(2, signal.SIGKILL)
        download.unpack(next(packed.rglob("*.gz")), target)

    exit_codes(killed)  # Moved file by file, the archive would stop at its third.
    assert sorted(os.listdir(target / "empatheticdialogues")) == sorted(os.listdir(sample_folder))


@pytest.mark.parametrize("is_cached", [False, True], ids=["unpacking", "saving"])
def test_a_full_disk_gets_one_line_and_keeps_what_was_there(packed, expected, is_cached):
    if is_cached:
        score_and_save(packed)
    before = {path: path.read_bytes() for path in packed.parent.rglob("*") if path.is_file()}
    with pytest.raises(EmpathyError, match="cannot (write|unpack)"), disk_with_room_for(1000):
        score_and_save(packed)
    assert {p: p.read_bytes() for p in packed.parent.rglob("*") if p.is_file()} == before
    assert score_and_save(packed) == expected


def test_a_full_disk_leaves_an_evaluations_earlier_logs_whole(tmp_path, capsys):
    paths = {"report_filename": tmp_path / "run.json", "world_logs": tmp_path / "run.jsonl"}
    options = {"task": "empathy_sample", "datatype": "test", "model": "repeat_label", **paths}
    EvalModel.main(**options)
    room = paths["world_logs"].stat().st_size // 2
    with pytest.raises(EmpathyError, match="run.jsonl: cannot write"), disk_with_room_for(room):
        EvalModel.main(**options)
    assert len(load_run(paths["report_filename"]).replies()) == 111


def test_a_full_disk_leaves_no_half_made_study(tmp_path):
    settings = planning.DEFAULT_SETTINGS["collection"]
    design = planning.plan_collection(settings, planning.default_rubric("collection", settings))
    with pytest.raises(EmpathyError, match="study.sqlite: "), disk_with_room_for(5000):
        create_study(tmp_path, design)
    assert list(tmp_path.iterdir()) == []
    create_study(tmp_path, design)


def test_a_missing_extra_names_its_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    (tmp_path / "a.parquet").touch()
    with pytest.raises(EmpathyError, match=r'is not installed.*pip install "\.\[parquet\]"'):
        score(tmp_path / "a.parquet", task="empathy_sample")


def test_the_data_folder_is_only_read(packed, expected):
    # Root may write anywhere, so the times are the evidence, and not the permissions.
    paths = [packed, *packed.rglob("*")]
    for path in paths:
        os.utime(path, (0, 0))
        path.chmod(0o555)
    assert score_and_save(packed) == expected
    assert [path.stat().st_mtime for path in paths] == [0] * len(paths)
    for path in paths:
        path.chmod(0o755)


@pytest.mark.parametrize("damage", ["a word", "a file", "the hashes", "all"])
def test_a_damaged_copy_of_an_archive_is_unpacked_again(packed, damage):
    location, cache = DataLocation.of(packed), packed.parent / "cache"
    catalog.load("ed", "test", location)
    [copy] = cache.rglob("test.csv")
    {
        "a word": lambda: copy.write_bytes(copy.read_bytes().replace(b"sorry", b"happy")),
        "a file": copy.unlink,
        "the hashes": lambda: next(cache.rglob("*.json")).write_text("[1]"),
        "all": lambda: shutil.rmtree(cache),
    }[damage]()
    assert catalog.load("ed", "test", location) == catalog.load("sample", "test")


def test_commands_can_share_one_cache(packed, expected):
    together = FORK.Barrier(3)

    def job():
        replace = Path.replace

        def first_replace(source, target):
            Path.replace = replace
            together.wait(60)  # Each has found the cache empty, and has unpacked a copy.
            return replace(source, target)

        Path.replace = first_replace
        assert score_and_save(packed) == expected

    assert exit_codes(job, job, job) == [0, 0, 0]


def test_an_output_replaces_no_pipe_and_no_link(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(EmpathyError, match="pipe: cannot write"):
        write_text(tmp_path / "pipe", "a")
    (tmp_path / "link").symlink_to(tmp_path / "file")
    write_text(tmp_path / "link", "half an emoji: \ud83d")
    assert (tmp_path / "file").read_text() == "half an emoji: ?"


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (KeyboardInterrupt(), "interrupted"),
        (OSError(errno.ENOSPC, "No space left", "a.log"), "a.log: No space left"),
        (EmpathyError("a\nb"), "a b"),
        (KeyError("a bug"), None),
    ],
)
def test_faults_end_in_one_line_and_bugs_in_a_traceback(monkeypatch, error, message):
    def fail(*arguments):
        raise error

    assert plain_message(KeyboardInterrupt()) is None  # Not in our code.
    monkeypatch.setattr(catalog, "locate", fail)
    with pytest.raises(type(error)) as raised:
        catalog.load("sample", "test")
    assert plain_message(raised.value) == message
