"""AnnoMI, EPITOME and EmpatheticIntents. Real figures are those of their provenance notes."""

import csv
import functools
import runpy
import threading
from collections import Counter, defaultdict
from dataclasses import replace
from hashlib import sha256
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from parsers import ANNOMI

from parlai_empathy.cli import main
from parlai_empathy.corpora import annomi, epitome, intents
from parlai_empathy.corpora.files import download
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.corpora.files.published import PublishedFiles, on_github
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import file_sha256
from parlai_empathy.ratings.files.public_sources import PUBLIC_SETS

SPLITTER = runpy.run_path(
    str(Path(__file__).parents[2] / "projects/empathy_profile/epitome_split.py")
)
COLUMNS = ("sp_id", "rp_id", "seeker_post", "response_post", "level", "rationales")


@pytest.fixture
def real(real_data, tmp_path):
    return lambda name: DataLocation(real_data(name).parent, tmp_path, may_download=False)


def write_epitome(folder, rows):
    folder.mkdir(parents=True)
    for name in epitome.FILES.remote:
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([COLUMNS, *rows])
    return [folder / name for name in epitome.FILES.remote]


def test_annomi_has_its_published_counts(real):
    turns = annomi.load(real("annomi"))
    qualities = {turn.conversation: turn.quality for turn in turns}
    assert Counter(qualities.values()) == {"high": 110, "low": 23}
    behaviours = {"other": 1587, "question": 1386, "reflection": 1297, "therapist_input": 612}
    assert Counter(turn.behaviour for turn in turns) == behaviours
    for quality, share in (("high", 0.285), ("low", 0.070)):
        reflects = [turn.behaviour == "reflection" for turn in turns if turn.quality == quality]
        assert round(fmean(reflects), 3) == share
    assert len({turn.conversation for turn in turns if 0 < turn.reflection < 1}) == 7


@pytest.mark.parametrize("resave", [str, lambda t: t.replace("n/a", "").replace("True", "TRUE")])
def test_annotators_of_one_turn_give_shares(tmp_path, resave):
    header, *rows = resave(ANNOMI).splitlines()
    (path := tmp_path / "a.csv").write_text("\n".join([header, *reversed(rows)]))
    assert annomi.read(path) == [
        annomi.TherapistTurn("annomi:0", "I walk.", "Far?", 1, 0.5, 0.5, 0, "high", "question"),
        annomi.TherapistTurn("annomi:1", "", "Rest.", 0, 0, 0, 1, "low", "therapist_input"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ANNOMI.replace("open", "ajar"), "line 3: question_subtype is 'ajar'"),
        (ANNOMI + ANNOMI.splitlines()[-1], "line 6: repeats"),
        (ANNOMI.replace("Rest.", ""), "line 5: no utterance_text"),
        (ANNOMI.splitlines()[0], "holds no therapist's turn"),
    ],
)
def test_a_bad_annomi_file_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(EmpathyError, match=message):
        annomi.read(tmp_path / "a.csv")


def test_epitome_has_its_published_counts_and_no_post_in_two_splits(real):
    exchanges = epitome.load(real("epitome"))
    counts = [
        [sum(e.levels[m] == level for e in exchanges) for level in range(3)] for m in range(3)
    ]
    assert counts == [[2037, 895, 152], [1626, 114, 1344], [2604, 104, 376]]
    assert len({(e.post_id, e.response_id) for e in exchanges}) == 3023
    assert len({e.post_id for e in exchanges}) == 2979
    assert round(fmean(("?" in e.response) == (e.levels[2] > 0) for e in exchanges), 3) == 0.905
    sizes = {"train": 2271, "valid": 151, "test": 606, "expert": 56}
    assert Counter(e.split for e in exchanges) == sizes
    splits = defaultdict(set)
    for exchange in exchanges:
        splits[exchange.post_id].add(exchange.split)
        splits[exchange.post.lower()].add(exchange.split)
    assert max(map(len, splits.values())) == 1


def test_the_experts_agree_as_published_and_the_split_is_the_scripts(real):
    from sklearn.metrics import cohen_kappa_score

    rated, exchanges = epitome.expert_ratings(real("epitome")), epitome.load(real("epitome"))
    assert [exchanges[row].split for row in rated] == ["expert"] * 50
    for mechanism, published in enumerate(
        ([0.35, 0.53, 0.56], [0.26, 0.29, 0.62], [0.74, 0.76, 0.84])
    ):
        levels = [[given[name][mechanism] for given in rated.values()] for name in epitome.EXPERTS]
        kappas = [
            cohen_kappa_score(levels[n], levels[n - 1], weights="quadratic") for n in range(3)
        ]
        assert sorted(kappas) == pytest.approx(published, abs=0.005)
    assert SPLITTER["split_file"](exchanges, rated) == epitome.SPLIT_FILE.read_text()


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1, max_size=30))
def test_rows_that_share_an_id_or_a_post_stay_together(keys):
    exchanges = [
        epitome.Exchange(row, f"Post {text}", "", (), (), post_id=str(post_id))
        for row, (post_id, text) in enumerate(keys)
    ]
    groups = SPLITTER["post_groups"](exchanges)
    assert sorted(row for group in groups for row in group) == list(range(len(keys)))
    for part in (0, 1):
        held = [key for group in groups for key in {keys[row][part] for row in group}]
        assert len(held) == len(set(held))


def test_reddits_ids_and_names_read_as_their_replacements_do(tmp_path):
    def rows(first, second, name):
        reply = f"Ask {name}, if you/they can."
        return [(*first, "My kite broke.", reply, 1, f"Ask {name}|"), (*second, "Hi", "Oh", 0, "")]

    ours = write_epitome(tmp_path / "a", rows(("s0001", "r0001"), ("s0002", "r0002"), "u/someone"))
    theirs = write_epitome(tmp_path / "b", rows(("zz9", "d4x"), ("a1b", "c2y"), "/u/Kite-fan_9"))
    exchanges = epitome.read(theirs)
    assert exchanges == epitome.read(ours)
    assert exchanges[0].response == "Ask u/someone, if you/they can."
    assert [e.rationales for e in exchanges] == [(("Ask u/someone",),) * 3, ((),) * 3]
    header = "sp_id,rp_id,rater,level_emotional_reactions,level_interpretations,level_explorations"
    (path := tmp_path / "experts.csv").write_text(f"{header}\ns0002,r0002,expert1,2,0,1\n")
    assert epitome.read_expert_ratings(path, exchanges) == {1: {"expert1": (2, 0, 1)}}


def test_other_rows_than_epitomes_get_no_split(tmp_path):
    paths = write_epitome(tmp_path / "epitome", [("a", "b", "Hi", "Oh", 0, "")])
    with pytest.raises(EmpathyError, match="this 1 row is not EPITOME's 3,084"):
        epitome.load(DataLocation(tmp_path, tmp_path))
    paths[1].write_text(",".join(COLUMNS) + "\nc,d,Hi,Oh,0,\n")
    with pytest.raises(EmpathyError, match="line 2: .* need one order"):
        epitome.read(paths)
    with pytest.raises(EmpathyError, match="line 2: no post"):
        epitome.read(write_epitome(tmp_path / "summed", [("Total", "", "", "", 1, "")]))


def test_intents_have_their_published_counts_and_train_holds_no_test_line(real):
    location = real("empathetic_intents")
    labelled, test = intents.labelled(location), intents.cued(location, "test")
    counts = Counter(intent for intent, _ in labelled)
    assert (len(labelled), len(counts), counts["questioning"]) == (506, 15, 126)
    assert Counter(intent for intent, _ in test) == dict.fromkeys(intents.CUED_INTENTS, 78)
    assert fmean("?" in text for intent, text in test if intent == "questioning") > 0.5
    published = intents.cued(location, "train", as_published=True)
    assert (len(published), len(intents.cued(location, "valid"))) == (5490, 774)
    for train, repeats in ((published, [111, 50]), (intents.cued(location, "train"), [0, 0])):
        texts = {text.lower() for _, text in train}
        assert [sum(t.lower() in texts for _, t in held) for held in (test, labelled)] == repeats


def test_cued_lines_leave_out_situations(tmp_path):
    (path := tmp_path / "a.txt").write_text("3 <SEP> I won.\n38 <SEP> why?\n40 <SEP> it is.\n")
    assert intents.read_cued(path) == [("questioning", "why?"), ("neutral", "it is.")]
    path.write_text("41 <SEP> oh\n")
    with pytest.raises(EmpathyError, match="line 1: expected a label from 0 to 40"):
        intents.read_cued(path)


@pytest.mark.parametrize(
    "files",
    [annomi.FILES, intents.LABELLED_FILES, intents.CUED_FILES]
    + [files for files in PUBLIC_SETS.values() if files.can_download],
    ids=lambda files: files.folder,
)
def test_the_checksums_are_those_of_the_real_files(files, real):
    paths = files.locate(real(files.folder.split("/")[0]))
    assert list(map(file_sha256, paths)) == [checksum for _, checksum in files.remote.values()]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    (folder := tmp_path / "mirror").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EMPATHY_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(download, "FIRST_PAUSE_SECONDS", 0)
        yield folder
        server.shutdown()


def test_files_are_downloaded_once_and_only_when_whole(mirror, tmp_path):
    remote = on_github("o/r/c", {"part/a.txt": sha256(b"whole").hexdigest()})
    files, location = PublishedFiles("set", remote, "", ""), DataLocation(None, tmp_path / "down")
    (mirror / "a.txt").write_bytes(b"another corpus's")
    with pytest.raises(CorpusMissing, match="its sha256 is .*; put part/a.txt in DIR/set"):
        files.locate(location)
    (mirror / "set/part").mkdir(parents=True)
    (mirror / "set/part/a.txt").write_bytes(b"whole")
    (tmp_path / "own/set").mkdir(parents=True)
    for refused in (
        replace(location, may_download=False),
        replace(location, root=tmp_path / "own"),
    ):
        with pytest.raises(CorpusMissing):
            files.locate(refused)
    [path] = files.locate(location)
    assert path.read_bytes() == b"whole" and list(path.parent.iterdir()) == [path]
    assert files.locate(replace(location, may_download=False)) == [path]


def test_the_command_fetches_a_set_and_gives_its_licence(mirror, real_data, tmp_path, capsys):
    command = ["data", "--corpus", "grade", "-dp", str(tmp_path / "down")]
    (mirror / "human_ratings").symlink_to(real_data("human_ratings"))
    assert main(command) == 1
    assert "empathy data --corpus grade --download" in capsys.readouterr().out
    assert main([*command, "--download"]) == 0
    shown = capsys.readouterr().out
    assert "licence: none stated" in shown and "EMNLP 2020" in shown and "2,950 ratings" in shown
