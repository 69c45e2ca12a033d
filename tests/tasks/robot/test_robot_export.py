import json
import math

import pytest

from parlai_empathy.cli.program import main


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def export(out, *flags):
    return main(["export", "-t", "empathy_robot", "--out", str(out), *flags])


def test_the_ranks_decide_which_response_is_chosen(train, tmp_path):
    assert export(out := tmp_path / "pairs.jsonl", "--format", "preferences") == 0
    pairs = lines_of(out)
    assert len(pairs) == 10 and "Well, the day" not in json.dumps(pairs)
    for pair in pairs:
        record = train[int(pair["id"])]
        ranked = sorted(zip(record["rank"], record["empathy_goal"].values(), strict=True))
        assert [pair[side][0]["content"] for side in ("rejected", "chosen")] == [
            response for _, response in ranked
        ]
    assert export(tmp_path / "test.jsonl", "--format", "preferences", "-dt", "test") == 1


def test_chats_are_those_of_empathy_scenarios(train, tmp_path):
    export(tmp_path / "ours.jsonl")
    main(["scenarios", "--export-chat", str(tmp_path / "theirs.jsonl"), "--stage", "actions"])
    ours, theirs = (lines_of(tmp_path / name) for name in ("ours.jsonl", "theirs.jsonl"))
    assert [line["messages"] for line in ours] == [line["messages"] for line in theirs]


def test_trl_takes_a_step_on_the_pairs(train, trl_step, tmp_path):
    export(tmp_path / "pairs.jsonl", "--format", "preferences")
    assert trl_step(tmp_path / "pairs.jsonl") == pytest.approx(math.log(2), abs=1e-4)
