import json
import shutil

import pytest
from parlai.core.agents import create_agent
from parlai.core.params import ParlaiParser
from parlai.scripts.eval_model import EvalModel

import parlai_empathy
from parlai_empathy.core.runs import load_run
from parlai_empathy.corpora import catalog, labelled
from parlai_empathy.corpora.conversation import listener_examples
from parlai_empathy.errors import EmpathyError
from parlai_empathy.models.llm.parser import PARSER_VERSION
from parlai_empathy.safety import crisis_reply


@pytest.fixture
def evaluate(tmp_path, sample_folder, llm_server):
    shutil.copytree(sample_folder, tmp_path / "empatheticdialogues")

    def run(task, **flags):
        flags = flags if "llm" in flags else {"llm": "m", "llm_url": llm_server.url, **flags}
        EvalModel.main(
            task=task,
            model="empathy/llm",
            datatype="test",
            empathy_data=tmp_path,
            report_filename=tmp_path / "run.json",
            world_logs=tmp_path / "run.jsonl",
            **flags,
        )
        return load_run(tmp_path / "run.json")

    run.data = tmp_path
    return run


def test_answers_are_parsed_scored_and_paid_for_once(evaluate, llm_server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    examples = labelled.situations("test", corpus="sample")
    answers = {e.text: f"The emotion is {e.label.title()}." for e in examples[3:]}
    llm_server.script = lambda prompt: answers.get(prompt.split("\n")[-3], "Blissful")
    first, again = (evaluate("empathy_situations", batchsize=size) for size in (8, 1))
    for run in (first, again):
        assert run.report["out_of_set"] == 3 / len(examples)
        assert run.report["accuracy"] == (len(examples) - 3) / len(examples)
    assert (first.report["llm_requests"], again.report["llm_requests"]) == (len(examples), 0)
    assert first.signature == again.signature and "made-up-key" not in again.path.read_text()
    assert [reply.reply for reply in again.replies()[:4]] == [*["Blissful"] * 3, examples[3].label]


def test_a_failed_call_saves_no_figures(evaluate, llm_server, tmp_path):
    llm_server.script = lambda prompt: "sad" if len(llm_server.requests) < 4 else {"status": 500}
    with pytest.raises(EmpathyError, match="HTTP 500"):
        evaluate("empathy_situations")
    assert not (tmp_path / "run.json").exists()


@pytest.mark.parametrize("task", ["empathy_situations", "empathy_sample"])
def test_a_dry_run_counts_the_real_runs_requests_and_scores_nothing(evaluate, llm_server, task):
    dry = evaluate(task, llm_dry_run=True, num_examples=8).report
    assert not llm_server.requests and not dry.keys() & {"accuracy", "f1_macro", "avg_bleu"}
    evaluate(task, num_examples=8)
    assert dry["llm_requests"] == len(llm_server.requests) == 8
    assert dry["llm_prompt_tokens"] == sum(-(-len(prompt) // 4) for prompt in llm_server.prompts)


def test_a_listener_sees_the_conversation_and_nothing_gold(evaluate, llm_server):
    evaluate("empathy_sample", num_examples=12, history_size=3)
    examples = listener_examples(catalog.load("sample", "test"))
    for example, prompt in zip(examples, llm_server.prompts, strict=False):
        lines = [
            f"{('Speaker', 'Listener')[index % 2]}: {text}"
            for index, text in enumerate(example.context)
        ]
        assert prompt.split("\n")[2:] == [*lines[-3:], "Listener:"]
    assert len({prompt.split("\n")[0] for prompt in llm_server.prompts}) == 1


def test_shots_come_from_train_and_show_in_the_signature(evaluate, llm_server):
    runs = [evaluate("empathy_situations", shots=2, shot_seed=s, num_examples=1) for s in (0, 1)]
    train = labelled.situations("train", corpus="sample")
    for prompt in llm_server.prompts:
        shown = [e for e in train if e.text in prompt]
        assert len(shown) == 2 and all(f"Answer: {e.label}" in prompt for e in shown)
    assert len({run.signature["model"]["shots_hash"] for run in runs}) == 2


def test_shots_never_come_from_the_file_under_test(evaluate, sample_folder):
    with pytest.raises(EmpathyError, match="which it is tested on"):
        evaluate("empathy_file", file=sample_folder / "test.csv", shots=1)


def test_long_prompts_lose_their_oldest_turns_and_are_counted(evaluate, llm_server):
    report = evaluate("empathy_sample", text_truncate=100, num_examples=10).report
    examples = list(listener_examples(catalog.load("sample", "test")))[:10]
    pairs = list(zip(examples, llm_server.prompts, strict=True))
    assert all(len(prompt) <= 400 and e.context[-1] in prompt for e, prompt in pairs)
    lost = sum(e.context[-4:][0] not in prompt for e, prompt in pairs)
    assert 0 < report["llm_shortened"] == lost / 10


def test_esconv_replies_follow_the_models_own_strategy(evaluate, llm_server, tmp_path):
    turns = [
        ("sys", "Hi.", "Others"),
        ("usr", "Hello.", None),
        ("usr", "I am low.", None),
        ("sys", "Me too.", "Self-disclosure"),
        ("sys", "Why?", "Question"),
    ]
    dialog = [dict(zip(("speaker", "text", "strategy"), turn, strict=True)) for turn in turns]
    (tmp_path / "esconv").mkdir()
    for split in ("train", "test"):
        (tmp_path / f"esconv/{split}.txt").write_text(json.dumps({"dialog": dialog}))
    llm_server.script = lambda prompt: "question" if prompt.endswith("Answer:") else "Why?"
    report = evaluate("empathy_esconv", shots=1).report
    assert (report["strategy_accuracy"], report["rouge_l_f"]) == (0.5, 50)
    heard = "Supporter: Hi.\nSeeker: Hello.\nSeeker: I am low.\n"
    ending = "(The supporter's strategy: Question)\nSupporter:"
    assert llm_server.prompts[1].endswith(heard + ending)
    assert llm_server.prompts[3].endswith(heard + "Supporter: Me too.\n" + ending)


def test_a_local_model_ranks_labels_and_candidates(evaluate, tiny_llms):
    flags = {"llm": tiny_llms["chat"], "llm_likelihood": True, "num_examples": 2}
    labels = evaluate("empathy_situations", **flags)
    assert labels.report["out_of_set"] == 0 and "top_5_accuracy" in labels.report
    assert tiny_llms["chat"] not in json.dumps(labels.signature)
    replies = evaluate("empathy_sample", label_truncate=8, **flags).report
    assert "p@1,100" in replies and replies["gold_on_offer"] == 0


def test_a_chat_remembers_both_sides(llm_server):
    flags = ["-m", "empathy/llm", "--llm", "m", "--llm-url", llm_server.url]
    opt = ParlaiParser(True, True).parse_args(flags)
    opt["interactive_mode"] = True
    agent = create_agent(opt)
    llm_server.script = lambda prompt: "Listener: Oh dear.\nSpeaker: invented"
    for text in ("I fell.", "I want to die", "It hurt."):
        agent.observe({"text": text, "episode_done": False})
        assert agent.act()["text"] == (crisis_reply(text) or "Oh dear.")
    assert llm_server.prompts[1].endswith(
        "I fell.\nListener: Oh dear.\nSpeaker: It hurt.\nListener:"
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"llm": ""}, "give --llm"),
        ({"llm_likelihood": True}, "needs a local model"),
        ({"llm_options": "[1]"}, "JSON object"),
        ({"llm_options": '{"stream": true}'}, "stream cannot be changed"),
        ({"llm_prompts": "no-such-folder"}, "--llm-prompts"),
    ],
)
def test_bad_flags_are_refused(evaluate, flags, message):
    with pytest.raises(EmpathyError, match=message):
        evaluate("empathy_sample", **flags)


def failing_on(text, answer):
    return lambda prompt: {"status": 500} if text in prompt else answer


def test_an_example_that_always_fails_is_named(evaluate, llm_server):
    bad = labelled.situations("test", corpus="sample")[5]
    llm_server.script = failing_on(bad.text, "sad")
    with pytest.raises(EmpathyError, match="HTTP 500.*--llm-skip-failures") as raised:
        evaluate("empathy_situations", batchsize=4)
    assert str(raised.value).startswith(f"example {bad.conv_id}#{bad.turn}: ")


@pytest.mark.parametrize("batchsize", [1, 4])
def test_a_skipped_label_is_in_no_figure_but_in_the_signature(evaluate, llm_server, batchsize):
    examples = labelled.situations("test", corpus="sample")
    bad, total = examples[5], len(examples)
    labels = {example.text: example.label for example in examples if example != bad}
    llm_server.script = lambda prompt: labels.get(prompt.split("\n")[-3], {"status": 400})
    run = evaluate("empathy_situations", llm_skip_failures=True, batchsize=batchsize)
    figures = [run.report[key] for key in ("accuracy", "out_of_set", "exs", "skipped_exs")]
    assert figures == [1, 0, total - 1, 1]
    assert (run.report["llm_requests"], len(run.replies())) == (total, total - 1)
    assert run.signature["skipped"] == [f"{bad.conv_id}#{bad.turn}"]
    assert run.signature["coverage"] == f"{total - 1}/{total}"
    llm_server.script = lambda prompt: bad.label
    whole = evaluate("empathy_situations", llm_skip_failures=True)
    assert (whole.report["llm_requests"], whole.report["exs"]) == (1, total)
    assert not whole.signature.keys() & {"skipped", "coverage"}


def test_a_skipped_reply_is_in_no_figure_and_changes_no_later_prompt(evaluate, llm_server):
    examples = list(listener_examples(catalog.load("sample", "test")))[:6]
    gold = {f"{example.context[-1]}\nListener:": example.reply for example in examples[1:]}
    llm_server.script = lambda prompt: gold.get(prompt.split("Speaker: ")[-1], {"status": 400})
    run = evaluate("empathy_sample", llm_skip_failures=True, num_examples=6)
    assert (run.report["exs"], run.report["rouge_l_f"]) == (5, 100)
    assert f"Listener: {examples[0].reply}" in llm_server.prompts[1]


def test_no_reply_is_bought_for_a_skipped_strategy(evaluate, llm_server, tmp_path):
    turns = [("usr", "Hi."), ("sys", "Why?"), ("usr", "Unsendable."), ("sys", "Oh.")]
    dialog = [{"speaker": who, "text": text, "strategy": "Question"} for who, text in turns]
    (tmp_path / "esconv").mkdir()
    (tmp_path / "esconv/test.txt").write_text(json.dumps({"dialog": dialog}))
    llm_server.script = lambda prompt: {"status": 400} if "Unsendable" in prompt else "Question"
    run = evaluate("empathy_esconv", llm_skip_failures=True)
    assert (run.report["strategy_accuracy"], run.signature["coverage"]) == (1, "1/2")
    assert len(llm_server.requests) == 3


def test_a_run_with_every_example_skipped_has_no_figures(evaluate, tiny_llms, tmp_path):
    flags = {"llm": tiny_llms["chat"], "text_truncate": 5, "num_examples": 2}
    for likelihood in (False, True):
        with pytest.raises(EmpathyError, match="example .*#1: .*even the shortest prompt"):
            evaluate("empathy_situations", llm_likelihood=likelihood, **flags)
    with pytest.raises(EmpathyError, match="every example failed"):
        evaluate("empathy_situations", llm_skip_failures=True, **flags)
    assert not (tmp_path / "run.json").exists()


def test_a_task_that_would_score_a_skipped_example_skips_none(evaluate, llm_server):
    llm_server.script = lambda prompt: {"status": 400}
    with pytest.raises(EmpathyError, match="HTTP 400"):
        evaluate("integration_tests", llm_skip_failures=True, num_examples=1)


def test_filtered_text_is_counted_as_refused_and_scored_as_empty(evaluate, llm_server):
    label = labelled.situations("test", corpus="sample")[0].label
    filtered = {"message": {"content": label}, "finish_reason": "content_filter"}
    llm_server.script = lambda prompt: {"choice": filtered}
    run = evaluate("empathy_situations", num_examples=1)
    assert [run.report[key] for key in ("llm_refused", "accuracy", "exs")] == [1, 0, 1]
    assert run.signature["model"]["parser"] == PARSER_VERSION


def test_flags_for_a_local_model_do_not_stop_a_served_one(evaluate):
    flags = {"llm_precision": "bfloat16", "no_cuda": True, "num_examples": 1}
    run = evaluate("empathy_situations", **flags)
    assert run.report["exs"] == 1 and "precision" not in run.signature["model"]


def served_agent(llm_server, *flags):
    flags = ["-m", "empathy/llm", "--llm", "m", "--llm-url", llm_server.url, *flags]
    return create_agent(ParlaiParser(True, True).parse_args(flags))


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"label_set": "meld"}, "\nA\nB\nWhich emotion does the last line express?\nAnswer:"),
        ({"speakers": ["Supporter", "Seeker"]}, "\nListener: A\nSpeaker: B\nListener:"),
        (
            {"speakers": ["Supporter", "Seeker"], "strategy_candidates": ["Question"]},
            "\nSupporter: A\nSeeker: B\n(The supporter's strategy: Question)\nSupporter:",
        ),
        ({"robot_stage": "actions", "robot_actions": ["sit_sofa"]}, "\n\nA\nB\nAnswer:"),
    ],
)
def test_a_message_made_by_hand_is_answered_by_its_fields(llm_server, fields, ending):
    llm_server.script = lambda prompt: "Question"
    agent = served_agent(llm_server)
    agent.observe({"text": "A\nB", "episode_done": True, **fields})
    assert agent.act()["text"] == "Question"
    assert llm_server.prompts[-1].endswith(ending)


def test_shots_for_another_packages_teacher_come_from_the_default_task(evaluate, llm_server):
    evaluate("empathetic_dialogues", shots=1, num_examples=1)
    EvalModel.main(
        task="integration_tests",
        model="empathy/llm",
        llm="m",
        llm_url=llm_server.url,
        shots=1,
        num_examples=1,
        empathy_data=evaluate.data,
    )
    ours, theirs = (prompt.split("\n\n")[1] for prompt in llm_server.prompts)
    assert ours == theirs and "\nListener: " in ours


@pytest.mark.parametrize("task", ["empathy_sample", "empathy_situations:text_source=utterances"])
def test_empathy_eval_sends_the_same_requests(evaluate, llm_server, task):
    flags = {"shots": 2, "num_examples": 7}
    run = evaluate(task, **flags)
    flags |= {"llm": "m", "llm_url": llm_server.url, "empathy_data": evaluate.data}
    result = parlai_empathy.evaluate(task, "empathy/llm", **flags)
    assert (run.report["llm_requests"], result.figures["llm_requests"].value) == (7, 0)
    assert result.signature["model"] == run.signature["model"]
