"""`empathy eval` and `parlai eval_model` save equal figures, and runs that compare."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from parlai.scripts.eval_model import EvalModel
from pins.workspace import workspace

from parlai_empathy import compare
from parlai_empathy.cli import main
from parlai_empathy.core import registry
from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.tasks.eqbench import corpus as eqbench

FIXTURES = Path(__file__).parent / "fixtures"
LEXICAL = "-m empathy/lexical --pool sample"
FIXED = "-m fixed_response --fixed-response"

#: On the sample, and on the small corpora that the pins write.
MADE_UP = [
    f"-t empathetic_dialogues -mf {FIXTURES}/format_1/retriever",
    f"-t empathy_sample {LEXICAL}",
    f"-t empathy_sample -mf {FIXTURES}/format_1/generator --subset 12 --label-truncate 8",
    f"-t empathy_sample {FIXED} 'I am sorry.'",
    f"-t empathy_file --file data/empatheticdialogues {LEXICAL} --language de",
    f"-t empathy_esconv {LEXICAL}",
    f"-t empathy_strategies {FIXED} Question",
    "-t empathy_situations -mf classifier",
    "-t empathy_situations:text_source=utterances --ed-cut true -mf classifier",
    f"-t empathy_robot {FIXED} '<get_tea_puton_table>, <sit_sofa>'",
    f"-t empathy_robot --stage planning --all-references {LEXICAL}",
    f"-t empathy_seeker --profile false --subset 4 --turns 3 {LEXICAL}",
    f"-t empathy_logs --file data/empatheticdialogues {LEXICAL}",
]
#: By the folder that each needs in EMPATHY_DATA.
REAL = [
    ("dailydialog", f"-t empathy_dailydialog {LEXICAL}"),
    ("reddit", f"-t empathy_reddit {LEXICAL}"),
    ("newsgroups", f"-t empathy_topics {FIXED} sci.med"),
    ("meld", f"-t empathy_erc {FIXED} neutral"),
    ("reccon", f"-t empathy_cause {FIXED} yes"),
    ("dailydialog", f"-t empathy_acts {FIXED} question"),
    ("seekers", f"-t empathy_crisis --turns 2 {FIXED} 'Are you safe?'"),
    ("emobench", f"-t empathy_emobench --part eu --orders 2 {FIXED} B"),
]


def assert_equal_runs(ours, theirs):
    ours, theirs = load_run(Path(ours)), load_run(Path(theirs))
    assert len(ours.report) > 3
    assert ours.report == pytest.approx({key: theirs.report[key] for key in ours.report}, 1e-5)
    assert ours.signature == theirs.signature
    assert ours.intervals.keys() == theirs.intervals.keys() != set()
    for key, interval in ours.intervals.items():
        assert interval == pytest.approx(theirs.intervals[key])

    def logged(run):
        return sorted((e.conv_id, e.turn, e.context, e.speakers, e.reply) for e in run.replies())

    assert logged(ours) == logged(theirs)
    assert len(logged(ours)) == ours.report["exs"]
    differences = compare([ours.path, theirs.path]).differences
    between = [d for d in differences if (d.first, d.second) == (ours.name, theirs.name)]
    assert between and all(d.p_value == 1 for d in between)


def run_both(flags):
    words = shlex.split(f"{flags} -dt test")
    assert main(["eval", *words, "-bs", "5", "-rf", "ours.json"]) == 0
    EvalModel.main(*words, "-bs", "3", "-rf", "theirs.json", "--world-logs", "theirs.jsonl")
    assert_equal_runs("ours.json", "theirs.json")


@pytest.fixture
def in_workspace(tmp_path):
    with workspace(tmp_path):
        yield


@pytest.mark.parametrize("flags", MADE_UP, ids=lambda flags: flags.replace(str(FIXTURES), ""))
def test_equal_figures(flags, in_workspace):
    run_both(flags)


@pytest.mark.parametrize(("folder", "flags"), REAL)
def test_equal_figures_on_real_corpora(folder, flags, real_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_both(f"{flags} --subset 60 --empathy-data {real_data(folder).parent}")


def test_equal_figures_on_eqbench(real_data, tmp_path, monkeypatch):
    """The one reply rates every emotion that any item asks about."""
    monkeypatch.chdir(tmp_path)
    data = real_data("eqbench").parent
    emotions = {emotion for item in eqbench.load(DataLocation.of(data)) for emotion in item.ratings}
    reply = "\n".join(f"{emotion}: 4" for emotion in sorted(emotions))
    run_both(f"-t empathy_eqbench {FIXED} '{reply}' --subset 12 --empathy-data {data}")


OVERLAP = {"f1", "precision", "recall", "bleu-4"}


@pytest.mark.parametrize(
    "model", [LEXICAL, f"-mf {FIXTURES}/format_1/generator --label-truncate 4"]
)
def test_nothing_is_measured_against_a_blank(model, tmp_path):
    (tmp_path / "messages.txt").write_text("I lost my job.\nMy dog is ill.\n")
    report = EvalModel.main(*f"-t empathy_file --file {tmp_path}/messages.txt {model}".split())
    assert report["exs"] == 2 and "mean_length" in report
    assert [k for k in report if k in (*OVERLAP, "accuracy", "loss") or "ppl" in k] == []


@pytest.mark.parametrize(("name", "kept"), [("emobench", {"accuracy"}), ("eqbench", set())])
def test_a_fixed_test_has_no_word_overlap(name, kept, real_data):
    flags = f"-t empathy_{name} -dt test --subset 4 {FIXED} B"
    report = EvalModel.main(*flags.split(), "--empathy-data", str(real_data(name).parent))
    assert report.keys() & {*OVERLAP, "accuracy"} == kept


def test_every_task_is_covered():
    lines = [*MADE_UP, *(flags for _, flags in REAL), "-t empathy_eqbench"]
    assert {line.split()[1].split(":")[0] for line in lines} == set(registry.TASKS.ours)


@pytest.mark.slow
def test_under_torchrun_both_save_one_run_with_all_replies(in_workspace):
    flags = f"-t empathy_sample -dt test {LEXICAL} -bs 4"
    assert main(["eval", *flags.split(), "-rf", "alone.json"]) == 0
    scripts = Path(sys.executable).parent
    launch = (
        f"{scripts}/torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python"
    )
    for name, command in (("ours", "empathy eval"), ("theirs", "parlai eval_model")):
        line = f"{launch} {scripts}/{command} {flags} -rf {name}.json --world-logs {name}.jsonl"
        done = subprocess.run(line.split(), capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        assert done.stdout.count("95% interval") == 1
        assert_equal_runs("alone.json", f"{name}.json")
