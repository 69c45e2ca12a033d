"""Reading is a step, so that it is shown when it is slow."""

import pytest

from parlai_empathy import progress
from parlai_empathy.corpora import catalog, labelled
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.pools import build_pool
from parlai_empathy.corpora.user_data import user_files


@pytest.fixture
def steps(monkeypatch):
    opened, step_type = [], progress.Step

    def noted_step(*args):
        opened.append(step_type(*args))
        return opened[-1]

    monkeypatch.setattr(progress, "Step", noted_step)
    return opened


def test_each_kind_of_corpus_is_read_in_a_step(steps, sample_as_ed, sample_folder):
    catalog.load("sample", "test")
    labelled.load("situations", "valid", DataLocation.of(sample_as_ed))
    user_files.read(sample_folder / "test.csv")
    assert [step.title for step in steps] == [
        "Reading sample, test",
        "Reading empatheticdialogues, valid",
        f"Reading {sample_folder / 'test.csv'}",
    ]


def test_a_pool_counts_the_replies_that_it_reads(steps, tmp_path):
    (tmp_path / "pool.txt").write_text("Oh no.\nOh no.\nWell done!\n")
    build_pool(str(tmp_path / "pool.txt"), DataLocation.of())
    assert [step.done for step in steps] == [3]
