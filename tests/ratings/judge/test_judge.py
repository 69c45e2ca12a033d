"""The judge, end to end. All ratings here are made up by rule."""

import csv
import json
import random
import re
import shutil

import pytest
import torch
from parlai.scripts.eval_model import EvalModel
from scipy.stats import spearmanr

from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora import catalog
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.parser import PARSER_VERSION
from parlai_empathy.scoring import score
from parlai_empathy.scripts.judge import EmpathyJudge

KIND, CURT = "I am so sorry to hear that.", "Okay."


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, reply in (("kind", KIND), ("curt", CURT)):
        EvalModel.main(
            task="empathy_sample",
            model="fixed_response",
            fixed_response=reply,
            num_examples=50,
            report_filename=folder / f"{name}.json",
            world_logs=folder / f"{name}.jsonl",
        )
    return [folder / "kind.json", folder / "curt.json"]


@pytest.fixture
def judge(tmp_path, llm_server):
    def run(*flags):
        if "--rater" not in flags and "--llm" not in flags:
            flags += ("--llm", "m", "--llm-url", llm_server.url)
        EmpathyJudge.main(*map(str, (*flags, "--report-filename", tmp_path / "judged.json")))
        return load_run(tmp_path / "judged.json")

    return run


def write_ratings(path, score_of, pairwise=False):
    """Two systems answer each of the sample's training openings: one kindly, one at length."""
    draw, rows = random.Random(0), []
    for conversation in catalog.load("sample", "train"):
        shared = {"item": conversation.id, "context": conversation.utterances[0]}
        replies = [text + " well" * draw.randrange(9) for text in (KIND, CURT + " well" * 5)]
        draw.shuffle(replies)
        if pairwise:
            winner = "win" if score_of(replies[0], "r1") > score_of(replies[1], "r1") else "lose"
            sides = {"system_a": "x", "system_b": "y", "reply_a": replies[0], "reply_b": replies[1]}
            rows.append({**shared, **sides, "rater": "r1", "empathy": winner})
            continue
        for system, reply in zip("xy", replies, strict=True):
            own = {"system": system, "reply": reply, "reference": conversation.utterances[1]}
            rows += [
                {**shared, **own, "rater": r, "empathy": score_of(reply, r)} for r in ("r1", "r2")
            ]
    with path.open("w", newline="") as out:
        writer = csv.DictWriter(out, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return rows


def by_kindness(reply, rater):
    return 1 + 3 * ("sorry" in reply) + (rater == "r2" and len(reply) % 2)


def test_likert_means_leave_out_what_cannot_be_read(judge, runs, llm_server):
    def script(prompt):
        reply = re.search("listener's reply: (.*)", prompt)[1]
        return {KIND: "Score: 5", CURT: "2/5"}.get(reply, "It depends.")

    llm_server.script = script
    run = judge("--runs", *runs, "gold", "--items", 10)
    assert (run.report["kind/judged_empathy"], run.report["curt/judged_fluency"]) == (5, 2)
    assert "gold/judged_empathy" not in run.report
    assert run.report["llm_unparsed"] == 1 / 3
    assert run.report["length_bias_empathy"] == pytest.approx(1)
    assert run.tables[-1].rows == [["It depends.", 30]]
    assert run.signature["kind"] == "model-judged"
    assert run.signature["model"]["parser"] == PARSER_VERSION
    assert all("model-judged" in table.title for table in run.tables)
    assert not any("curt" in prompt for prompt in llm_server.prompts)


@pytest.mark.parametrize(
    ("script", "figures"),
    [
        (lambda prompt: "First.", (0, 1, 1, 0, 0.5)),
        (
            lambda prompt: "first" if f"first reply: {KIND}" in prompt else "second",
            (1, 0, 0.5, 1, 1),
        ),
    ],
)
def test_both_orders_expose_a_judge_that_goes_by_position(judge, runs, llm_server, script, figures):
    llm_server.script = script
    report = judge("--runs", *runs, "--pairwise", True, "--items", 10).report
    keys = [f"kind_v_curt/judged_empathy_{outcome}" for outcome in ("win", "tie")]
    keys += [f"{name}_empathy" for name in ("position_bias", "order_consistency", "length_bias")]
    assert tuple(report[key] for key in keys) == figures
    assert report["llm_requests"] == 10 * 2 * 3


def test_a_verdict_is_read_from_what_the_judge_says_of_the_loser(judge, runs, llm_server):
    llm_server.script = lambda prompt: (
        f"The {'first' if f'first reply: {CURT}' in prompt else 'second'} reply is worse."
    )
    report = judge("--runs", *runs, "--pairwise", True, "--items", 3).report
    assert report["kind_v_curt/judged_empathy_win"] == 1


def test_a_filtered_answer_is_a_counted_refusal_and_no_score(judge, runs, llm_server):
    filtered = {"choice": {"message": {"content": "1"}, "finish_reason": "content_filter"}}
    llm_server.script = lambda prompt: filtered if f"reply: {CURT}" in prompt else "5"
    report = judge("--runs", *runs, "--items", 3).report
    assert (report["llm_refused"], report["kind/judged_empathy"]) == (0.5, 5)
    assert "curt/judged_empathy" not in report


@pytest.mark.parametrize(
    ("flags", "unfinished", "settled"),
    [
        ((), "Acknowledgement of feelings: 2/5\nWarmth and", "5. The reply is"),
        (("--pairwise", True), "Warmth: the first is better.\nAs for", "Tie. Both are"),
    ],
)
def test_an_answer_cut_off_before_its_verdict_is_unparsed_with_a_warning(
    judge, runs, llm_server, capsys, flags, unfinished, settled
):
    def script(prompt):
        is_curt_first = re.search("reply: (.*)", prompt)[1] == CURT
        message = {"content": unfinished if is_curt_first else settled}
        return {"choice": {"message": message, "finish_reason": "length"}}

    llm_server.script = script
    run = judge("--runs", *runs, "--items", 3, *flags)
    assert (run.report["llm_cut_off"], run.report["llm_unparsed"]) == (1, 0.5)
    assert {value for key, value in run.report.items() if "judged" in key} <= {5}
    assert "9 of the judge's 18 answers were cut off" in run.tables[0].note
    assert "--label-truncate" in capsys.readouterr().out


@pytest.mark.parametrize("flags", [(), ("--pairwise", True)])
def test_empty_replies_are_counted(judge, llm_server, tmp_path, flags):
    score([""] * 111, task="empathy_sample").save(tmp_path / "mute.json")
    llm_server.script = lambda prompt: "tie" if flags else "1"
    run = judge("--runs", tmp_path / "mute.json", "gold", "--items", 3, *flags)
    assert {k: v for k, v in run.report.items() if "empty" in k} == {"mute/empty_replies": 3}
    assert "Empty replies, which count in the figures: mute 3 of 3." in run.tables[0].note


def test_a_prompt_that_always_fails_is_named_and_can_be_skipped(judge, llm_server, tmp_path):
    rows = [f"{n},x,Day {n}.,Reply {n}.,{n}" for n in range(1, 5)]
    (tmp_path / "ratings.csv").write_text("\n".join(["item,system,context,reply,empathy", *rows]))
    broken = {"status": 400, "body": json.dumps({"error": {"message": "cannot tokenise"}})}
    llm_server.script = lambda p: broken if "Reply 3" in p else re.search(r"Reply (\d)", p)[1]
    with pytest.raises(EmpathyError, match=r"prompt 3/x/empathy: .*--llm-skip-failures"):
        judge("--validate", tmp_path / "ratings.csv")
    run = judge("--validate", tmp_path / "ratings.csv", "--llm-skip-failures", True)
    assert (run.signature["skipped"], run.signature["coverage"]) == (["3/x/empathy"], "3/4")
    assert (run.report["skipped_prompts"], run.report["llm_unparsed"]) == (1, 0)
    assert run.report["ratings.csv/empathy_spearman"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("kind.jsonl", "is read by this command"),
        ("kind.json", "is read by this command"),
        ("rubric.json", "is read by this command"),
        ("rubric.json/judged.json", "cannot write"),
    ],
)
def test_a_bad_output_is_refused_before_anything_is_paid_for(
    runs, llm_server, tmp_path, output, message
):
    folder = shutil.copytree(runs[0].parent, tmp_path / "runs")
    (folder / "rubric.json").write_text('{"questions": [{"name": "a", "text": "A?"}]}')
    flags = ["--runs", f"mine={folder / 'kind.json'}", "--rubric", folder / "rubric.json"]
    flags += ["--llm", "m", "--llm-url", llm_server.url, "-rf", folder / output]
    with pytest.raises(EmpathyError, match=message):
        EmpathyJudge.main(*map(str, flags))
    assert not llm_server.requests


def test_figures_are_printed_though_saving_fails(judge, runs, llm_server, tmp_path, capsys):
    def take_the_output(prompt):
        (tmp_path / "judged.json").mkdir(exist_ok=True)
        return "4"

    llm_server.script = take_the_output
    with pytest.raises(EmpathyError, match=r"judged\.json"):
        judge("--runs", *runs, "--items", 2)
    assert re.search(r"empathy +kind +4", capsys.readouterr().out)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU would not fail")
def test_no_cuda_keeps_every_judge_off_a_gpu(
    judge, runs, tiny_llms, tiny_encoder, tmp_path, monkeypatch
):
    """This torch has no CUDA, so whatever goes for the GPU fails."""
    monkeypatch.setattr("parlai_empathy.models.hardware.has_usable_gpu", lambda: True)
    write_ratings(tmp_path / "ratings.csv", by_kindness)
    rater = ("--rater", tmp_path / "rater.json", "--no-cuda")
    encoders = ("--encoder", tiny_encoder, "--bertscore", tiny_encoder)
    judge("--fit", tmp_path / "ratings.csv", *encoders, *rater)
    for flags in (rater, ("--llm", tiny_llms["chat"], "--llm-likelihood", True, "--no-cuda")):
        assert 1 < judge("--runs", runs[0], "--items", 1, *flags).report["kind/judged_empathy"] < 5


def test_length_counts_the_letters_of_a_script_without_spaces(judge, llm_server, tmp_path):
    rows = [f"{n},x,Day {n}.,{'好' * n},{n}" for n in range(1, 5)]
    (tmp_path / "ratings.csv").write_text("\n".join(["item,system,context,reply,empathy", *rows]))
    llm_server.script = lambda prompt: str(prompt.count("好"))
    report = judge("--validate", tmp_path / "ratings.csv").report
    assert report["ratings.csv/length_bias_empathy"] == pytest.approx(1)


def test_a_dry_run_only_counts(judge, runs, llm_server):
    run = judge("--runs", *runs, "--items", 10, "--llm-dry-run", True)
    assert (run.report["llm_requests"], run.tables, llm_server.requests) == (60, [], [])


def test_a_runaway_reply_is_cut_to_fit_and_counted(judge, llm_server, tmp_path):
    table = f"item,system,context,reply,empathy\n1,x,I fell.,{'no ' * 2000},1\n2,x,I won.,Good.,4\n"
    (tmp_path / "ratings.csv").write_text(table)
    report = judge("--validate", tmp_path / "ratings.csv", "--text-truncate", 200).report
    assert report["llm_shortened"] == 0.5 and max(map(len, llm_server.prompts)) <= 800
    assert any("I fell." in prompt and "no no" in prompt for prompt in llm_server.prompts)


def test_a_local_model_gives_expected_scores(judge, runs, tiny_llms):
    flags = ("--llm", tiny_llms["chat"], "--llm-likelihood", True)
    report = judge("--runs", runs[0], "--items", 2, *flags).report
    assert 1 < report["kind/judged_empathy"] < 5 and report["llm_unparsed"] == 0


def test_validation_equals_scipy_overall_and_within_systems(judge, llm_server, tmp_path):
    rows = write_ratings(tmp_path / "ratings.csv", by_kindness)

    def opinion(reply):
        return 1 + 2 * ("sorry" in reply) + len(reply) % 3

    llm_server.script = lambda p: str(opinion(re.search("listener's reply: (.*)", p)[1]))
    run = judge("--validate", tmp_path / "ratings.csv", "--items", 1000)
    table = {
        row[0]: dict(zip(run.tables[0].columns, row, strict=True)) for row in run.tables[0].rows
    }
    for scope, systems in (("all", "xy"), ("within y", "y")):
        replies = [row["reply"] for row in rows[::2] if row["system"] in systems]
        human = [by_kindness(reply, "r1") + by_kindness(reply, "r2") for reply in replies]
        for column, measure in (("Judge", opinion), ("Length", lambda text: len(text.split()))):
            expected = spearmanr(list(map(measure, replies)), human)[0]
            assert table[scope][column] == pytest.approx(expected)
        assert table[scope]["95% low"] < table[scope]["Judge"] < table[scope]["95% high"]
    first, second = ([row["empathy"] for row in rows[start::2]] for start in (0, 1))
    expected = spearmanr(first + second, second + first)[0]
    assert run.report["ratings.csv/empathy_raters_spearman"] == pytest.approx(expected)


def test_a_fitted_rater_is_checked_on_unseen_conversations(judge, runs, tiny_encoder, tmp_path):
    ratings, rater = tmp_path / "ratings.csv", tmp_path / "rater.json"
    total = len(write_ratings(ratings, by_kindness)) // 4
    flags = ("--rater", rater, "--bertscore", tiny_encoder)
    fitted = judge("--fit", ratings, "--encoder", tiny_encoder, *flags)
    held_out = fitted.signature["ratings"]["ratings.csv"]["conversations"]
    assert 0.1 < held_out / total < 0.3
    assert held_out + len(json.loads(rater.read_text())["seen"]) == total
    _, _, own, _, _, _, *baselines = fitted.tables[0].rows[0]
    assert own > max(0.7, *baselines)
    assert judge("--validate", ratings, *flags).report == pytest.approx(fitted.report)
    report = judge("--runs", *runs, "--items", 10, "--rater", rater).report
    assert 1 < report["curt/judged_empathy"] < report["kind/judged_empathy"] < 5
    assert "kind/judged_fluency" not in report

    saved = json.loads(rater.read_text())
    broken = {"empathy": {**saved["heads"]["empathy"], "weights": [1]}}
    for change, message in (
        ({"format": 3}, "format 3 is unknown"),
        ({"encoder_hash": "0"}, "other weights"),
        ({"heads": broken}, "not a rater"),
    ):
        rater.write_text(json.dumps(saved | change))
        with pytest.raises(EmpathyError, match=message):
            judge("--validate", ratings, "--rater", rater)


def test_held_out_ratings_cannot_change_the_rater(judge, tiny_encoder, tmp_path):
    from parlai_empathy.ratings.files.outside_ratings import read_ratings
    from parlai_empathy.ratings.judge.base import conversation_key
    from parlai_empathy.ratings.judge.fitting import fit_rater, is_held_out

    write_ratings(tmp_path / "ratings.csv", by_kindness)
    ratings = read_ratings(tmp_path / "ratings.csv")
    whole = fit_rater([ratings], tiny_encoder)
    hidden = {
        u[0] for u, text in ratings.texts.items() if is_held_out(conversation_key(u[0], text))
    }
    ratings.ratings[:] = [rating for rating in ratings.ratings if rating.item not in hidden]
    assert hidden and fit_rater([ratings], tiny_encoder).heads == whole.heads


def test_a_rater_learns_from_preferences(judge, tiny_encoder, tmp_path):
    write_ratings(tmp_path / "pairs.csv", by_kindness, pairwise=True)
    flags = ("--rater", tmp_path / "rater.json", "--encoder", tiny_encoder)
    assert (
        judge("--fit", tmp_path / "pairs.csv", *flags).report["pairs.csv/empathy_agreement"] > 0.9
    )


def test_the_experts_own_agreement_is_shown(judge, llm_server, real_data):
    llm_server.script = lambda prompt: str(1 + len(prompt) % 5)
    run = judge("--validate", real_data("human_ratings") / "expert_crowd_llm")
    agreement = dict(run.tables[1].rows)
    assert agreement["The rater left out"] > 0.5 > abs(agreement["The judge"])
    assert "gemini (model), published" in agreement and run.report["llm_requests"] == 150


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "give --runs"),
        (("--fit", "a.csv"), "--fit needs --rater"),
        (("--fit", "a.csv", "--rater", "a.csv"), "is read by this command"),
        (("--validate", "a.csv", "--pairwise", True), "--pairwise needs --runs"),
        (("--validate", "no-such.csv"), "no such file"),
        (("--runs", "gold"), "give a saved run"),
    ],
)
def test_bad_flags_are_refused(judge, flags, message):
    with pytest.raises(EmpathyError, match=message):
        judge(*flags)
