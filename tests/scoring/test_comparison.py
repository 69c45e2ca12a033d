import json

import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.metrics.tokens import moel_tokens
from parlai_empathy.scoring import compare, score


@pytest.fixture
def saved(tmp_path):
    def save(name, replies, signature=None, **options):
        path = tmp_path / f"{name}.json"
        score(replies, task="empathy_sample", **options).save(path)
        content = json.loads(path.read_text())
        content["signature"] |= signature or {}
        path.write_text(json.dumps(content))
        return path

    return save


def test_a_better_system_is_found_and_an_equal_one_is_not(saved, replies):
    runs = [saved("good", replies), saved("same", replies), saved("poor", ["I see."] * 111)]
    found = {(d.metric, d.first, d.second): d for d in compare(runs).differences}
    better = found["avg_bleu", "good", "poor"]
    assert better.significant and better.difference.low > 0
    assert better.p_corrected > better.p_value
    assert {d.p_value for key, d in found.items() if key[1:] == ("good", "same")} == {1}


def test_only_shared_examples_count(tmp_path, saved, examples, replies):
    part = tmp_path / "part.jsonl"
    pairs = list(zip(examples, replies, strict=True))[30:]
    part.write_text(
        "\n".join(json.dumps({"id": f"{e.conv_id}#{e.turn}", "reply": r}) for e, r in pairs)
    )
    comparison = compare([saved("whole", replies), saved("part", part)])
    assert comparison.examples == 81
    assert {d.difference.value for d in comparison.differences} == {0}
    assert "Only the 81 shared examples count; whole has 111" in str(comparison)


def test_all_are_scored_against_a_result_files_own_references(tmp_path, saved, examples, replies):
    path = tmp_path / "result.txt"
    path.write_text(
        "".join(
            f"Context:{list(e.context)}\nPred:{' '.join(moel_tokens(reply))}\n"
            f"Ref:{' '.join(moel_tokens(e.reply))} . .\n"
            for e, reply in zip(examples, replies, strict=True)
        )
    )
    runs = [saved("ours", replies, protocol="moel"), saved("theirs", path, protocol="moel")]
    ours, theirs = (json.loads(run.read_text())["report"]["avg_bleu"] for run in runs)
    assert ours != theirs
    assert compare(runs).figures["ours"]["avg_bleu"].value == theirs


@pytest.mark.parametrize(
    "field", ["protocol", "metrics", "split", "corpus_hash", "mutators", "candidate_seed", "new"]
)
def test_incomparable_runs_are_refused_by_field(saved, replies, field):
    first = saved("a", replies, {"candidate_seed": 0, "new": 0})
    with pytest.raises(EmpathyError, match=f"not comparable: {field} is .* and other in the other"):
        compare([first, saved("b", replies, {field: "other"})])


def test_a_field_bars_only_the_figures_it_bears_on(saved, replies):
    runs = [saved(f"seed{seed}", replies, {"candidate_seed": seed}) for seed in (0, 1)]
    assert [d.metric for d in compare(runs, metrics=["avg_bleu"]).differences] == ["avg_bleu"]


def test_bleu_is_not_tested_where_gold_was_on_offer(saved, replies):
    with pytest.raises(EmpathyError, match="gold_on_offer is true"):
        compare([saved("a", replies), saved("b", replies, {"gold_on_offer": True})])


def test_bad_requests_are_refused(saved, replies):
    run = saved("a", replies)
    with pytest.raises(EmpathyError, match="two or more"):
        compare([run])
    with pytest.raises(EmpathyError, match="--metrics blue: not in the logs.*choose from avg_bleu"):
        compare([run, run], metrics=["blue"])
    with run.with_suffix(".replies.jsonl").open("a") as logs:
        logs.write("\n")
    with pytest.raises(EmpathyError, match="changed or overwritten"):
        compare([run, run])
