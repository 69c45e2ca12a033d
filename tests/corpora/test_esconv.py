"""FailedESConv.json, whose roles and strategies are named otherwise than ESConv.json's."""

import json

import pytest

from parlai_empathy.corpora import catalog, esconv
from parlai_empathy.corpora.conversation import SPLITS
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.corpora.user_data import user_files

DIALOG = [
    {"speaker": "speaker", "annotation": {}, "content": "I lost my job.\n"},
    {"speaker": "listener", "annotation": {"strategy": "Restatement"}, "content": "It is gone."},
    {"speaker": "listener", "annotation": {"strategy": "Direct Guidance"}, "content": "Rest."},
]


@pytest.fixture
def failed(tmp_path):
    (tmp_path / "esconv").mkdir()
    path = tmp_path / "esconv" / "FailedESConv.json"
    path.write_text(json.dumps([{"emotion_type": "fear", "dialog": DIALOG}] * 20, indent=1))
    return path


def test_the_failed_conversations_are_read_as_esconv(failed, tmp_path, caplog):
    first, *_ = catalog.load("esconv", "test", DataLocation.of(tmp_path))
    assert first.strategies == (None, "Restatement or Paraphrasing", "Providing Suggestions")
    assert "'direct guidance' as 'Providing Suggestions' (3)" in caplog.text
    assert "has 3 conversations and the published split 195" in caplog.text


def test_they_never_stand_in_for_one_missing_split(failed, tmp_path):
    failed.with_name("train.txt").touch()
    with pytest.raises(CorpusMissing):
        catalog.load("esconv", "test", DataLocation.of(tmp_path))


def test_they_are_read_as_the_users_own_file(failed):
    first, *_ = user_files.read(failed)
    assert (first.utterances, first.emotion) == (("I lost my job.", "It is gone. Rest."), "fear")


def test_the_real_file_has_its_published_counts(real_data):
    path = real_data("human_ratings") / "esconv_feedback" / "FailedESConv.json"
    conversations = [c for split in SPLITS for c in esconv.read(path, split)]
    assert (len(conversations), sum(len(c.utterances) for c in conversations)) == (196, 5_230)
    assert len(user_files.read(path)) == 196
