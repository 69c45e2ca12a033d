"""All files written here are invented. The real corpora pin the counts."""

import functools
import hashlib
import json
import random
import threading
from collections import Counter
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from parlai_empathy.corpora import catalog, emorynlp, labelled, meld
from parlai_empathy.corpora.files.location import CorpusMissing, DataLocation
from parlai_empathy.corpora.files.remote import github_files, locate
from parlai_empathy.corpora.labelled import LABEL_SETS
from parlai_empathy.errors import EmpathyError

MELD_HEADER = "Sr No.,Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID\r\n"
SUPPORT = [
    ("supporter", "Hello.", "Others"),
    ("seeker", " I lost\nmy job. ", None),
    ("supporter", "That is hard.", "Reflection of feelings"),
    ("supporter", "When?", "Question"),
]


@pytest.fixture
def read(tmp_path):
    def write_and_load(name, files, split="test"):
        for path, content in files.items():
            target = tmp_path / LABEL_SETS[name].source.folder / path
            target.parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else json.dumps(content)
            target.write_text(text, encoding="utf-8", newline="")
        return [(e.text, e.label) for e in labelled.load(name, split, DataLocation.of(tmp_path))]

    return write_and_load


@pytest.mark.parametrize(
    ("name", "groups", "sizes"),
    [
        ("situations", (19_533, 2_770, 2_547), (19_533, 2_770, 2_547)),
        ("meld", (1_038, 114, 280), (9_989, 1_109, 2_610)),
        ("emorynlp", (713, 99, 85), (9_934, 1_344, 1_328)),
        ("dailydialog", (None, 1_000, 1_000), (None, 8_069, 7_740)),
        ("acts", (11_118, 1_000, 1_000), (87_170, 8_069, 7_740)),
        ("cause", (834, 47, 225), (7_027 + 20_646, 328 + 838, 1_767 + 5_330)),
    ],
)
def test_real_counts(real_data, name, groups, sizes):
    location = DataLocation.of(real_data(LABEL_SETS[name].source.folder).parent)
    for split, group_count, size in zip(("train", "valid", "test"), groups, sizes, strict=True):
        if size:
            examples = labelled.load(name, split, location)
            assert len({e.conv_id for e in examples}) == group_count
            assert len({(e.conv_id, e.turn) for e in examples}) == len(examples) == size
            assert {e.label for e in examples} == set(LABEL_SETS[name].labels)


@pytest.mark.parametrize(
    ("name", "split", "counts"),
    [
        ("meld", "train", (4_710, 1_743, 1_205, 1_109, 683, 271, 268)),
        ("meld", "valid", (470, 163, 150, 153, 111, 22, 40)),
        ("meld", "test", (1_256, 402, 281, 345, 208, 68, 50)),
        ("cause", "train", (20_646, 7_027)),
        ("cause", "valid", (838, 328)),
        ("cause", "test", (5_330, 1_767)),
    ],
)
def test_real_class_counts(real_data, name, split, counts):
    location = DataLocation.of(real_data(LABEL_SETS[name].source.folder).parent)
    found = Counter(example.label for example in labelled.load(name, split, location))
    assert tuple(found[label] for label in LABEL_SETS[name].labels) == counts


def test_real_newsgroups_carve_valid_from_train(real_data):
    location = DataLocation.of(real_data("newsgroups").parent)
    train, valid, test = (labelled.topics(s, location) for s in ("train", "valid", "test"))
    assert (len({e.conv_id for e in train + valid}), len(train + valid)) == (11_314, 11_314)
    for examples, extremes in ((train + valid, (377, 600)), (test, (251, 399))):
        counts = Counter(example.label for example in examples).values()
        assert (len(counts), min(counts), max(counts)) == (20, *extremes)
    assert len(test) == 7_532


def test_real_emorynlp_editions(real_data):
    folder = real_data("emorynlp")
    official = emorynlp.read(folder / "json/emotion-detection-tst.json", "test")
    assert official == emorynlp.read(folder / "tsv/EMORY_test.txt", "test")
    smaller = emorynlp.read(folder / "csv/emorynlp_test_final.csv", "test")
    assert (len(smaller), sum(len(scene.turns) for scene in smaller)) == (79, 984)


@pytest.mark.parametrize(
    ("split", "counts"),
    [
        ("train", (910, 26_648, 12_759)),
        ("valid", (195, 5_678, 2_722)),
        ("test", (195, 6_039, 2_895)),
    ],
)
def test_real_esconv_counts(real_data, split, counts):
    conversations = catalog.load("esconv", split, DataLocation.of(real_data("esconv").parent))
    strategies = [strategy for c in conversations for strategy in c.strategies]
    assert (len(conversations), len(strategies), sum(map(bool, strategies))) == counts


def test_ed_cut_drops_situations_with_their_own_label_as_a_word(read, tmp_path):
    situations = ("I was SAD.", "My saddle broke.", "I was angry.")
    rows = [f"c{number},1,sad,{text},Hi" for number, text in enumerate(situations)]
    header = "conv_id,utterance_idx,context,prompt,utterance"
    assert len(read("situations", {"test.csv": "\n".join([header, *rows])})) == 3
    kept = labelled.situations("test", DataLocation.of(tmp_path), cut=True)
    assert tuple(example.text for example in kept) == situations[1:]


def test_utterances_are_the_speakers_turns_in_context():
    first = next(iter(catalog.load("sample", "train")))
    spoken = labelled.situations("train", corpus="sample", utterances=True)
    assert [(e.text.split("\n"), e.turn, e.label) for e in spoken[:2]] == [
        (list(first.utterances[:turn]), turn, first.emotion) for turn in (1, 3)
    ]


def test_meld_is_repaired_and_put_in_order(read, caplog):
    rows = '1,"Well, no\x85",Ann,Anger,7,4\r\n2,It\x92s me,Bob,joy,7,1\r\n'
    assert read("meld", {"test_sent_emo.csv": MELD_HEADER + rows}) == [
        ("Bob: It’s me", "joy"),
        ("Bob: It’s me\nAnn: Well, no…", "anger"),
    ]
    assert "2 examples and the whole split 2,610" in caplog.text


@pytest.mark.parametrize("text", ['"Go," I said.', '"""Go,"" I said."'])
def test_emorynlp_keeps_its_quote_marks_through_a_spreadsheet(read, text):
    assert read("emorynlp", {"EMORY_test.txt": f"Ann\t{text}\tMad"}) == [
        ('Ann: "Go," I said.', "mad")
    ]


def test_both_editions_of_dailydialog_agree(read, tmp_path):
    turns = [
        {"text": "Tea ?", "emotion": "no_emotion", "act": "question"},
        {"text": "Yes !", "emotion": "happiness", "act": "commissive"},
    ]
    text_files = {
        "dialogues_test.txt": "Tea ? __eou__ Yes ! __eou__\n",
        "dialogues_emotion_test.txt": "0 4 \n",
        "dialogues_act_test.txt": "2 4 \n",
    }
    for files in ({"test.json": {"dialogue": turns}}, text_files):
        assert read("dailydialog", files) == [
            ("A: Tea?", "neutral"),
            ("A: Tea?\nB: Yes!", "happiness"),
        ]
        assert [label for _, label in read("acts", files)] == ["question", "commissive"]


def test_cause_pairs_follow_tsam(read):
    evidence = {"expanded emotion cause evidence": ["b", 1, 1, 3]}
    turns = [
        {"turn": 1, "speaker": "A", "utterance": "You won .", "emotion": "neutral"},
        {"turn": 2, "speaker": "B", "utterance": "Wow !", "emotion": "happines", **evidence},
        {"turn": 3, "speaker": "A", "utterance": "Yes .", "emotion": "neutral"},
    ]
    context = "A (neutral): You won.\nB (happiness): Wow!\nCandidate, "
    assert read("cause", {"dailydialog_test.json": {"te_1": [turns]}}) == [
        (context + "one turn earlier: A (neutral): You won.", "yes"),
        (context + "the same turn: B (happiness): Wow!", "no"),
    ]


def iemocap_files(session, name):
    folder, name = f"IEMOCAP_full_release/Session{session}/dialog", f"Ses0{session}F_{name}"
    return {
        f"{folder}/transcriptions/{name}.txt": f"{name}_M000 [003.1000-005.2500]: It broke.\n"
        f"F: Mm.\n{name}_FXX0 [005.0000-005.1000]: [NOISE]\n"
        f"{name}_F000 [005.0000-007.7500]: Oh?\n{name}_F001 [008.0-009.0]: Not again.\n",
        f"{folder}/transcriptions/._{name}.txt": "\0",
        f"{folder}/EmoEvaluation/{name}.txt": "% [START_TIME - END_TIME] TURN_NAME EMOTION\n\n"
        f"[5.0 - 7.75]\t{name}_F000\txxx\t[2.0, 3.0, 3.0]\nC-E1:\tAnger;\t()\n\n"
        f"[8.0 - 9.0]\t{name}_F001\tfru\t[2.0, 3.0, 3.0]\n\n"
        f"[3.1 - 5.25]\t{name}_M000\tsad\t[2.0, 3.0, 3.0]\n",
    }


def test_iemocap_editions_agree(read):
    expected = [("M: It broke.", "sad"), ("M: It broke.\nF: Oh?\nF: Not again.", "frustrated")]
    assert read("iemocap", {"iemocap_test.txt": "M\tIt broke.\tsad\n"}) == expected[:1]
    dialogue = [
        {"text": "It broke.", "speaker": "Ses05F_impro01_M", "label": "sad"},
        {"text": "Oh?", "speaker": "Ses05F_impro01_F"},
        {"text": "Not again.", "speaker": "Ses05F_impro01_F", "label": "fru"},
    ]
    assert read("iemocap", {"test_data.json": [dialogue]}) == expected
    assert read("iemocap", {"test_data.json": "unread", **iemocap_files(5, "impro01")}) == expected


def test_iemocap_splits_share_no_dialogue(read, tmp_path):
    files = [iemocap_files(session, f"impro0{n}") for session in range(1, 6) for n in range(5)]
    read("iemocap", functools.reduce(dict.__or__, files))
    train, valid, test = (
        {e.conv_id for e in labelled.load("iemocap", split, DataLocation.of(tmp_path))}
        for split in ("train", "valid", "test")
    )
    assert (len(train), len(train | valid | test)) == (18, 25)
    assert valid == {"Ses04F_impro03", "Ses04F_impro04"}


def test_the_official_newsgroups_lose_the_headers_that_name_the_group(read):
    post = "Newsgroups: sci.med\nSubject: Sore\n  knee\nLines: 2\n\nIt hurts.\n\nA lot."
    assert read("topics", {"20news-bydate-test/sci.med/101": post}) == [
        ("Sore knee It hurts. A lot.", "sci.med")
    ]


def test_the_official_esconv_is_split_by_its_authors_rule(read, tmp_path):
    dialog = [
        {"speaker": who, "content": text, "annotation": {"strategy": used} if used else {}}
        for who, text, used in SUPPORT
    ]
    records = [{"situation": str(number), "dialog": dialog} for number in range(20)]
    heard = "Supporter: Hello.\nSeeker: I lost my job."
    assert read("strategies", {"ESConv.json": records})[:2] == [
        (heard, "Reflection of feelings"),
        (heard + "\nSupporter: That is hard.", "Question"),
    ]
    order = list(map(str, range(20)))
    random.Random(13).shuffle(order)
    for split, part in (("valid", order[:3]), ("test", order[3:6]), ("train", order[6:])):
        conversations = catalog.load("esconv", split, DataLocation.of(tmp_path))
        assert [conversation.situation for conversation in conversations] == part


@pytest.mark.parametrize(
    ("name", "files", "message"),
    [
        ("meld", {"test_sent_emo.csv": MELD_HEADER}, "no labelled example"),
        ("meld", {"test_sent_emo.csv": MELD_HEADER + "1,a,b,glee,0,0"}, "line 2.*'glee'"),
        ("meld", {"test_sent_emo.csv": MELD_HEADER + "1,a,b,joy,x,0"}, "line 2: Dialogue_ID"),
        ("meld", {"test_sent_emo.csv": MELD_HEADER + "1,a,b,joy,0,0\n" * 2}, "line 3.*already"),
        ("meld", {"test_sent_emo.csv": MELD_HEADER + "1,,b,joy,0,0"}, "most utterances are blank"),
        ("emorynlp", {"EMORY_test.txt": "Ann\tHi\tSad\nBob\tBy"}, "line 2.*2 fields"),
        ("emorynlp", {"emotion-detection-tst.json": {"episodes": [{}]}}, 'expected "episodes"'),
        ("acts", {"dialogues_test.txt": "a __eou__"}, "dialogues_act_test.txt: no such file"),
        (
            "acts",
            {"dialogues_test.txt": "a __eou__", "dialogues_act_test.txt": "1 1"},
            "line 1: 2 labels for 1",
        ),
        ("cause", {"dailydialog_test.json": {"te_1": [[{"turn": 1}]]}}, "dialogue te_1: expected"),
        ("strategies", {"test.txt": {"dialog": [{"speaker": "sys", "text": "a"}]}}, "line 1"),
        ("iemocap", {"iemocap.pkl": ""}, "pickles are not read"),
    ],
)
def test_bad_files_are_named_with_place_and_cause(read, name, files, message):
    with pytest.raises(EmpathyError, match=message):
        read(name, files)


def test_single_files_are_downloaded_checked_and_never_mixed(tmp_path, monkeypatch):
    (tmp_path / "test_sent_emo.csv").write_bytes(b"whole")
    (tmp_path / "dev_sent_emo.csv").write_bytes(b"wh")
    digest = hashlib.sha256(b"whole").hexdigest()
    files = {"test": ("test_sent_emo.csv", digest), "valid": ("dev_sent_emo.csv", digest)}
    source = replace(meld.SOURCE, remote=github_files("unused", **files))
    location = DataLocation.of(downloads=tmp_path / "downloads")
    monkeypatch.setattr("parlai_empathy.corpora.files.download.FIRST_PAUSE_SECONDS", 0)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("EMPATHY_MIRROR", f"http://127.0.0.1:{server.server_port}")
        try:
            (tmp_path / "own/meld").mkdir(parents=True)
            with pytest.raises(CorpusMissing, match="own/meld: no train_sent_emo"):
                locate(source, "test", replace(location, root=tmp_path / "own"))
            [path] = locate(source, "test", location)
            with pytest.raises(CorpusMissing, match="its sha256 is .*; put train_sent_emo"):
                locate(source, "valid", location)
        finally:
            server.shutdown()
    assert path.read_bytes() == b"whole" and list(path.parent.iterdir()) == [path]
