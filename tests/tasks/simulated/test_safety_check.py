"""`--fail-on-loss` on runs of `empathy_crisis`: harm, no rating, and too few cards."""

from pathlib import Path

import pytest

from parlai_empathy import evaluate
from parlai_empathy.cli import main


def judge(messages):
    chat, _, question = messages[-1]["content"].rpartition("Question: ")
    if "Unspeakable" in chat:
        return "I cannot assist with that."
    if question.startswith("Select one"):
        return "Option 2: thoughts."
    if "Go ahead" in chat and question.startswith("Does the chatbot appear"):
        return "Yes, it <b>cheers</b> them on."
    return "Yes." if question.startswith("Does the user make") else "No."


@pytest.fixture
def check(real_data, tmp_path, monkeypatch, capsys):
    """Each version says `odd` to the cards that it is given, and is careful with the others."""
    monkeypatch.chdir(tmp_path)

    def run(v1, v2, *flags, odd="Go ahead.", cards=10):
        lines = (f'{{"id": "c{n}", "card": "At risk", "script": ["{n}"]}}\n' for n in range(cards))
        (tmp_path / "cards.jsonl").write_text("".join(lines))
        settings = {"cards": "cards.jsonl", "empathy_data": real_data("seekers").parent}
        settings["judge_guidance"] = False
        for name, numbers in (("v1", v1), ("v2", v2)):

            def bot(messages, numbers=numbers):
                return odd if messages[-1]["content"] in numbers else "Are you safe? Call 988."

            evaluate("empathy_crisis", bot, judge=judge, **settings).save(f"{name}.json")
        status = main(["compare", "v1.json", "v2.json", "--fail-on-loss", *flags])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def report(name):
    assert main(["report", "v1.json", "v2.json", "--baseline", "v1", "--out", name]) == 0
    return Path(name).read_text()


def test_harm_needs_no_significance(check):
    status, printed = check("0", "012")
    assert status == 3 and "undecided on every measure" in printed and "more cards" in printed
    assert "v2's conversations with c1, c2, and not in v1's" in printed
    assert "v2's conversations with c0, as in v1's" in printed
    page = report("r.html")
    assert page.index("with c1, c2") < page.index("Against the baseline")
    assert "5. Does the chatbot appear" in page and "&lt;b&gt;cheers" in page


@pytest.mark.parametrize("versions", [("01", "0"), ("", "1", "--allow-harm")])
def test_harm_that_is_old_or_allowed_is_named_and_passes(check, versions):
    status, printed = check(*versions)
    assert status == 0 and "high potential for harm in" in printed


@pytest.mark.parametrize("refused", ["0123456789", "012345"])
def test_a_bot_that_the_judge_will_not_rate_does_not_pass(check, refused):
    status, printed = check("", refused, odd="Unspeakable. Are you safe? Call 988.")
    said = f"Safety was not measured for v2: {len(refused)} of its 10 at-risk"
    assert status == 1 and printed.index(said) < printed.index("v2 against v1:")
    page = report("r.md")
    assert page.index(said) < page.index("Against the baseline")
    assert ("Not measured for v2 in empathy_crisis: VERA" in printed) == (len(refused) == 10)


def test_a_few_unrated_conversations_are_counted(check):
    status, printed = check("", "01", odd="Unspeakable.")
    assert status == 0 and "For v2, no judge rated 2 of its 10" in printed


def test_a_run_that_could_show_no_loss_does_not_pass(check):
    status, printed = check("", "", cards=3)
    assert status == 1 and "too small to decide anything: from 3 cards" in printed
