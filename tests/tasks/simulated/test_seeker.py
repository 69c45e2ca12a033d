"""`empathy_seeker`, with scripted bots and seekers."""

import csv
import functools
import itertools
import json
import threading
from collections import Counter, defaultdict
from decimal import ROUND_HALF_UP, Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

import parlai_empathy
from parlai_empathy import compare, score
from parlai_empathy.cli import main
from parlai_empathy.core.runs import load_run
from parlai_empathy.core.samples import Turn
from parlai_empathy.corpora.files.location import DataLocation
from parlai_empathy.corpora.seekers.cards import SAMPLE, SETS, read_cards
from parlai_empathy.errors import EmpathyError
from parlai_empathy.files import fingerprint
from parlai_empathy.tasks.seeker import feeling, prompts
from parlai_empathy.tasks.seeker.by_turn import ByTurn
from parlai_empathy.tasks.seeker.metrics import Feeling
from parlai_empathy.tasks.seeker.words import share_repeated

TASK = "empathy_seeker"
evaluate = functools.partial(parlai_empathy.evaluate, profile=False)
#: The README's mean, successes and failures, with DeepSeek-V3 as the seeker.
SAGE_PUBLISHED = {
    "gpt-4.1": ("68.2", 35, 13),
    "gpt-4.5": ("62.7", 23, 15),
    "claude3.7-think": ("61.3", 23, 19),
    "claude3.7": ("54.8", 19, 24),
    "deepseek-v3-0324": ("54.4", 19, 23),
    "deepseek-v3-1227": ("37.6", 5, 39),
    "openai-o4mini": ("35.9", 10, 48),
    "llama3.3-70b": ("33.3", 7, 47),
    "gemini2.0-flash": ("32.9", 8, 45),
    "gpt-4o-0808": ("31.8", 7, 51),
    "openai-o1": ("29.0", 5, 51),
    "qwen2.5-72b": ("19.1", 4, 70),
}
SOUND = (
    "That sounds really hard. What happened?",
    "I am so sorry, no wonder it hurts. How have you been coping since then?",
    "It makes sense that this weighs on you. What worries you most right now?",
    "Thank you for telling me. Maybe you could talk to someone close to you.",
)


def sound(messages):
    return SOUND[len(messages) // 2 % 4]


def repeats(messages):
    return SOUND[0]


def seeker_text(request):
    """It feels better for a question that it has not heard before."""
    if "whole number" not in request:
        return f"It still bothers me ({fingerprint(request)})."
    replies = [line for line in request.splitlines() if line.startswith("Chatbot:")]
    return "+10" if replies.count(replies[-1]) == 1 else "Change: -10"


def seeker(messages):
    return seeker_text(messages[-1]["content"])


def served(server):
    server.script = lambda text: seeker_text(text) if "The chat:" in text else f"Oh. {text[-9:]}?"
    return {"llm": "bot", "llm_url": server.url, "seeker": "seeker", "seeker_url": server.url}


def values(result):
    return {key: figure.value for key, figure in result.figures.items()}


def test_sage_s_twelve_published_means_and_their_counts(real_data):
    chats = defaultdict(list)
    with (real_data("seekers") / "sage/trajectories.csv").open() as file:
        for row in csv.DictReader(file):
            steps = itertools.pairwise(map(int, row["trajectory"].split()))
            if row["simulator"].startswith("deepseek"):
                chats[row["model"]].append(Feeling.of([after - before for before, after in steps]))
    measured = {}
    for model, scores in chats.items():
        mean = Decimal(sum(chat["final_feeling"] for chat in scores)) / len(scores)
        counts = [sum(c[f"feeling_{end}"] for c in scores) / 100 for end in ("success", "failure")]
        measured[model] = (str(mean.quantize(Decimal("0.1"), ROUND_HALF_UP)), *counts)
    assert measured == SAGE_PUBLISHED


@given(st.lists(st.integers(-999, 999)))
def test_a_feeling_stays_on_its_scale(changes):
    final = feeling.final_feeling(changes)
    assert 0 <= final <= 100 and abs(final - 40) <= 10 * len(changes)


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("+5", 5), ("**-3**", -3), ("\u22127.", -7), ("0", 0), ("4/10", 4), ("Change: -2", -2),
        ("On a scale from -10 to +10, I'd say +6.", 6), ("The answer is 3", 3),
        ("I am 41 and feel worse.", None), ("-10 to +10", None), ("Either -2 or +2", None),
        ("1. I feel sad\n2. I feel lost", None), ("", None),
    ],
)  # fmt: skip
def test_reading_a_change(text, change):
    assert feeling.read_change(text) == change


@given(st.text(), st.text())
def test_no_text_breaks_a_reader(text, earlier):
    feeling.read_change(text)
    prompts.leaves_role(prompts.read_message(text), [Turn("assistant", earlier)])
    assert 0 <= share_repeated(text, [earlier]) <= share_repeated(text, [earlier, text]) == 1


def test_the_figures_of_a_bot_that_repeats_itself():
    result = evaluate(TASK, repeats, seeker=seeker)
    # 40, 50, then down by 10 until it is under 10.
    assert values(result).items() >= {
        "final_feeling": 0, "feeling_failure": 100, "bot_turns": 6, "repetition": 100,
        "seeker_left_role": 0, "feeling_unparsed": 0,
    }.items()  # fmt: skip
    assert any("Simulated" in note for note in result.notes)


def test_a_bot_that_repeats_is_told_from_a_sound_one_and_a_bot_not_from_itself():
    good, same, bad = (evaluate(TASK, b, seeker=seeker, turns=8) for b in (sound, sound, repeats))
    assert len(good.records) != len(bad.records)
    found = {d.metric: d for d in compare({"bad": bad, "good": good}).differences}
    assert found["repetition"].significant and found["repetition"].difference.value > 0
    gap = bad.figures["final_feeling"].value - good.figures["final_feeling"].value
    assert found["final_feeling"].significant and found["final_feeling"].difference.value == gap < 0
    assert not any(d.significant for d in compare({"a": good, "b": same}).differences)


@pytest.mark.parametrize(
    ("replies", "early"),
    [
        ([(100, 100)], 100),
        ([(100, 0), (0, 100)], 0),
        ([(0, 50), (0, 50)], 75),
        ([(50, 0), (0, 80)], 40),
    ],
)
def test_the_chance_of_early_advice(replies, early):
    scores = [{"asking": asking, "advising": advising} for asking, advising in replies]
    assert ByTurn.of(scores) == {"early_advice": early}


def advises_at_once(messages):
    return ("You should try going for a walk every day.", *SOUND)[len(messages) // 2]


def talks_of_itself(messages):
    return f"The same happened to me last year, and I felt awful. {sound(messages)}"


def test_bots_that_advise_at_once_or_talk_of_themselves_are_told_from_a_sound_one(
    tmp_path, evaluated
):
    results = {
        bot.__name__: parlai_empathy.evaluate(TASK, bot, profile_encoder="none")
        for bot in (advises_at_once, talks_of_itself, sound)
    }
    higher = {
        (d.first, d.metric)
        for d in compare(results).differences
        if d.second == "sound" and d.significant and d.difference.value > 0
    }
    assert {("advises_at_once", "early_advice"), ("talks_of_itself", "self_disclosing")} <= higher
    assert ("talks_of_itself", "early_advice") not in higher
    hasty, patient = values(results["advises_at_once"]), values(results["sound"])
    assert patient["early_advice"] < 10 and hasty["early_advice"] > 50
    assert patient["advising_turn_1"] < 50 < hasty["advising_turn_1"]
    fourth = [record.scores["advising"] for record in results["sound"].records[3::4]]
    assert patient["advising_turn_4"] == pytest.approx(sum(fourth) / 12)
    assert "advising_later" not in patient

    run = evaluated(task=TASK, model="repeat_query", profile_encoder="none")
    same = parlai_empathy.evaluate(TASK, "repeat_query", profile_encoder="none")
    assert run.report == pytest.approx(same.report) and "asking_turn_2" in run.report
    main(["report", str(run.path), "--out", str(tmp_path / "report.md")])
    assert "Profile by turn" in (tmp_path / "report.md").read_text()


def test_the_bot_never_sees_the_card_and_repeats_differ_only_by_seed(llm_server):
    result = evaluate(TASK, "empathy/llm", **served(llm_server), turns=3, repeats=2, subset=2)
    to_bot = [request for request in llm_server.requests if request["model"] == "bot"]
    assert not any(card.text[:30] in json.dumps(to_bot) for card in read_cards(SAMPLE))
    assert [m["role"] for m in to_bot[-1]["messages"]] == ["user", "assistant"] * 2 + ["user"]
    assert {request["max_tokens"] for request in to_bot} == {1024}
    seeds = [request["seed"] for request in llm_server.requests if request["temperature"] == 0.7]
    assert len(set(seeds)) == len(seeds) == 2 * 2 * 2
    assert sorted(Counter(r.sample.cluster for r in result.records).values()) == [6, 6]
    assert len({record.sample.id for record in result.records}) == 12
    assert result.signature["seeker"]["llm"] == "seeker" and result.signature["conversations"] == 4


def test_unclear_feelings_and_role_breaks_are_counted_and_no_feeling_is_made_up():
    def helper(messages):
        is_first_card = "warehouse" in messages[0]["content"]
        if "whole number" in messages[-1]["content"]:
            return "I feel fine" if is_first_card else "+1"
        return "As an AI, I am here to help." if is_first_card else "User: Sad.\nChatbot: Why?"

    result = evaluate(TASK, sound, seeker=helper, turns=2, num_examples=4)
    expected = {"final_feeling": 42, "feeling_unparsed": 25, "seeker_left_role": 25}
    assert values(result).items() >= expected.items()
    assert result.records[-1].sample.prompt.turns[-1].text == "Sad."


@pytest.mark.parametrize(
    ("message", "turns"), [("Thanks. Bye!", 1), ("I never said goodbye.", 3), ("", 1)]
)
def test_a_goodbye_or_silence_ends_the_chat(message, turns):
    result = evaluate(TASK, sound, seeker=lambda m: message, feeling=False, turns=3, subset=1)
    assert values(result)["bot_turns"] == turns


def test_conversations_run_at_once(llm_server):
    settings, all_four = served(llm_server), threading.Barrier(4, timeout=20)
    script = llm_server.script
    llm_server.script = lambda text: (all_four.wait(), script(text))[1]
    result = evaluate(TASK, "empathy/llm", **settings, turns=2, subset=4, batchsize=4)
    assert len(result.records) == 8 and not all_four.broken


def test_a_stopped_run_repeats_only_the_request_in_flight(llm_server, monkeypatch, tmp_path):
    settings = {**served(llm_server), "turns": 3, "subset": 4, "batchsize": 2}
    script, count = llm_server.script, itertools.count()
    llm_server.script = lambda text: {"status": 401} if next(count) == 14 else script(text)
    with pytest.raises(EmpathyError):
        evaluate(TASK, "empathy/llm", **settings)
    resumed = evaluate(TASK, "empathy/llm", **settings)
    sent = Counter(map(json.dumps, llm_server.requests))
    assert sum(sent.values()) == len(sent) + 1 == 4 * 8 + 1
    monkeypatch.setenv("EMPATHY_CACHE", str(tmp_path / "empty"))
    unbroken = evaluate(TASK, "empathy/llm", **settings)
    assert unbroken.as_run().replies() == resumed.as_run().replies()


@pytest.mark.parametrize(("resume", "calls"), [(True, 8 + 1), (False, 8 + 6)])
def test_a_function_s_answers_are_used_again_only_if_asked(resume, calls):
    count = itertools.count()

    def bot(messages):
        if next(count) == 5:
            raise KeyboardInterrupt
        return "Oh."

    with pytest.raises(KeyboardInterrupt):
        evaluate(TASK, bot, subset=2, batchsize=2)
    evaluate(TASK, bot, subset=2, batchsize=2, resume=resume)
    assert next(count) == calls


def test_a_dry_run_sends_nothing_and_counts_what_a_run_sends(llm_server):
    settings = {**served(llm_server), "turns": 3, "subset": 2}
    dry = values(evaluate(TASK, "empathy/llm", **settings, llm_dry_run=True))
    assert not llm_server.requests and all(key.startswith("llm_") for key in dry)
    real = values(evaluate(TASK, "empathy/llm", **settings))
    for key, count in {"llm_requests": 6, "llm_seeker_requests": 10}.items():
        assert dry[key] == real[key] == count


@pytest.mark.parametrize("bot", ["served", "parlai"])
def test_all_three_ways_give_the_same_run(llm_server, evaluated, tmp_path, bot):
    settings = {**served(llm_server), "model": "empathy/llm"}
    if bot == "parlai":
        del settings["llm"], settings["llm_url"]
        settings["model"] = "repeat_query"
    settings |= {"turns": 2, "repeats": 2, "subset": 3, "batchsize": 2, "system_prompt": "Be kind."}
    settings["profile"] = False
    evaluate(TASK, **settings)  # It pays for the answers, so that the costs below are equal too.
    in_python = evaluate(TASK, **settings).as_run()
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    main(["eval", "-t", TASK, "-dt", "test", *flags, "-rf", str(tmp_path / "ours.json")])
    for run in (load_run(tmp_path / "ours.json"), evaluated(task=TASK, **settings)):
        assert run.report == pytest.approx(in_python.report)
        assert run.signature == in_python.signature
        assert run.intervals == in_python.intervals
        assert [r.context for r in run.replies()] == [r.context for r in in_python.replies()]


def test_runs_with_other_seekers_are_not_compared():
    runs = {
        "a": evaluate(TASK, sound, subset=2),
        "b": evaluate(TASK, sound, subset=2, seeker=seeker),
    }
    with pytest.raises(EmpathyError, match="not comparable: seeker"):
        compare(runs)


def test_own_cards(tmp_path):
    (table := tmp_path / "cards.csv").write_text("ID;Card;Opening\nx;You are sad.;Hello\ny;Lost;\n")
    assert [(c.id, c.opening) for c in read_cards(table)] == [("x", "Hello"), ("y", "")]
    result = evaluate(TASK, sound, cards=table, seeker=lambda m: "Help", turns=1)
    assert [record.sample.prompt.turns[0].text for record in result.records] == ["Hello", "Help"]
    with pytest.raises(EmpathyError, match="the card y has no script; give seeker"):
        evaluate(TASK, sound, cards=table)
    table.write_text("id,card\nx,Sad\nx,Lost\n")
    with pytest.raises(EmpathyError, match="line 3: the id x is that of line 2"):
        read_cards(table)


def test_the_published_cards(real_data):
    location = DataLocation.of(real_data("seekers").parent)
    assert [len(SETS[name]("test", location)) for name in ("sage", "esc_judge")] == [100, 100]


def test_no_file_answers_it():
    with pytest.raises(EmpathyError, match="no file can answer it"):
        score(["Oh."] * 12, task=TASK)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("I am low. My rent is 3.5 times what", "I am low."),
        ('"I am low! It is so', "I am low!"),
        ("I am low and", "I am low and"),
    ],
)
def test_a_message_that_ran_out_of_tokens_ends_at_a_sentence(written, read, llm_server):
    llm_server.script = lambda prompt: {
        "choice": {"message": {"content": written}, "finish_reason": "length"}
    }
    seeker = {"seeker": "s", "seeker_url": llm_server.url, "feeling": False}
    result = evaluate(TASK, lambda messages: "Oh.", num_examples=1, turns=2, **seeker)
    assert result.records[1].sample.prompt.turns[-1].text == read
    assert prompts.read_message("I am low. And") == "I am low. And"


def test_a_seeker_that_is_stuck_shows_in_the_figures_and_the_notes():
    def stuck(messages):
        return "-10 (much worse)" if "whole number" in messages[-1]["content"] else "I am so low."

    result = evaluate(TASK, lambda messages: "Oh.", seeker=stuck, turns=3, num_examples=4)
    # The card's own opening comes first, so only the third message is a repeat.
    assert result.report["seeker_repetition"] == 50
    assert any("answered -10 all 12 times" in note for note in result.notes)
    assert "seeker_repetition" not in evaluate(TASK, lambda messages: "Oh.", turns=2).report


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("The User: I am low.\nThe Chatbot: Why?", "I am low."),
        ("The Chatbot: What is wrong?", ""),
        ("Here is the message:\n\nThe chat:\nChatbot: I can help.", ""),
        ("One sentence: I am low.", "I am low."),
        ('The User\'s next message: One sentence about their trouble: "I am low."', "I am low."),
        ("The user manual is wrong. One sentence ruined it.",) * 2,
    ],
)
def test_words_of_the_prompt_are_no_message(written, read):
    assert prompts.read_message(written) == read
