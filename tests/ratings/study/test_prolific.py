"""The commands against the stand-in for Prolific, on loopback. Every rater is a script."""

import html
import json
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import prolific_stand_in
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlai_empathy.cli.program import main
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study import exits, results
from parlai_empathy.ratings.study.crowds.prolific import api, record
from parlai_empathy.ratings.study.crowds.prolific.bonus_files import read_bonuses
from parlai_empathy.ratings.study.crowds.prolific.money import Currency, decimal_text
from parlai_empathy.ratings.study.standing import standings

LIVE = ("--live", "--max-cost", "100")
POUNDS = Currency("GBP")
SPENDING = {"transition", "update_study", "approve", "pay_bonuses"}


@pytest.fixture(autouse=True)
def prolific(monkeypatch):
    with prolific_stand_in.running() as stand_in:
        monkeypatch.setenv("PROLIFIC_URL", stand_in.address)
        monkeypatch.setenv("PROLIFIC_TOKEN", prolific_stand_in.TOKEN)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(api, "PAUSES", (0,) * len(api.PAUSES))
        yield stand_in


class Researcher:
    """Runs commands on one served study, and sends the stand-in's participants through it."""

    def __init__(self, site, port, prolific, capsys):
        self.site, self.study, self.prolific, self._capsys = site, site.study, prolific, capsys
        self.terms = (
            "--reward",
            "1.50",
            "--minutes",
            "10",
            "--address",
            f"http://127.0.0.1:{port}",
        )
        site.clock.now = time.time()

    def run(self, action, *flags, status=0):
        ended = main(self._words(action, flags))
        output = "".join(self._capsys.readouterr())
        assert ended == status and prolific_stand_in.TOKEN not in output, output
        return output

    def refused(self, action, *flags):
        return self.run(action, *flags, status=1)

    def publish(self, *flags):
        self.run("draft", *self.terms, *flags)
        self.run("publish", *LIVE)
        return self

    def killed(self, moment, operation, action, *flags, meanwhile=lambda: None):
        """Run the real command, and SIGKILL it while it waits for the operation's answer."""

        def kill():
            try:
                meanwhile()
            finally:
                process.kill()
                process.wait()
            raise ConnectionAbortedError

        self.prolific.once(moment, operation, kill)
        command = [sys.executable, "-m", "parlai_empathy", *self._words(action, flags)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        assert process.wait(120) == -signal.SIGKILL

    def arrive(self, name):
        link = self.prolific.start(name)
        assert name in self.site.client().get(link).text
        return self.site.rater(name)

    def leave(self, name, page):
        """Follow the completion link on a rater's last page, and give the code's actions."""
        link = re.escape(self.prolific.address) + r"/submissions/complete\?cc=(\w+)"
        return self.prolific.complete(name, re.search(link, html.unescape(page))[1])

    def work(self, *names, seconds=20):
        if self.study.design.kind == "collection":
            raters = [self.arrive(name) for name in names]
            while any([take_turn(rater, seconds) for rater in raters]):  # noqa: C419
                pass
            return [self.leave(n, rater.page()) for n, rater in zip(names, raters, strict=True)]
        return [self.leave(name, rate(self.arrive(name), seconds)) for name in names]

    def bonus_file(self, *rows):
        path = self.study.folder.with_name("bonuses.csv")
        path.write_text("\n".join(("rater,amount", *rows)) + "\n", encoding="utf-8")
        return "--bonuses", path

    @contextmanager
    def spending_nothing(self):
        start, balance = len(self.prolific.calls), self.prolific.balance
        yield
        assert not SPENDING & set(self.prolific.calls[start:]) and self.prolific.balance == balance

    def _words(self, action, flags):
        return ["study", action, str(self.study.folder), *map(str, flags)]


def rate(rater, seconds):
    while rater.key():
        if 'name="side"' in rater.page():
            for side in range(2):
                message = {"item": rater.key(), "side": side, "position": 0, "text": "Hello."}
                assert rater.post(message, 0).status_code == 303
        assert rater.post(rater.form(), seconds).status_code == 303
    return rater.page()


def take_turn(rater, seconds):
    """Answer a collection's page, if it has a form. False once the rater has a way out."""
    page = rater.page()
    if "/submissions/complete" in page:
        return False
    if key := rater.key():
        emotion = re.search(r'name="emotion" value="(\w+)"', page)
        form = {"item": key, "text": "Some words.", "emotion": emotion and emotion[1]}
        if key.startswith("rating"):
            form = rater.form("4")
        assert rater.post(form, seconds).status_code == 303
    return True


@pytest.fixture
def researcher(make_site, on_loopback, prolific, capsys):
    def make(kind="pairwise", **settings):
        site = make_site(kind, **({"raters_per_item": 1} | settings))
        return Researcher(site, on_loopback(site.app), prolific, capsys)

    return make


@pytest.fixture
def finished(researcher):
    """A published study of two places, which ann and bob have filled."""
    owner = researcher().publish()
    owner.work("ann", "bob")
    return owner


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("likert", {"items": 3, "raters_per_item": 1}),
        ("pairwise", {"items": 3, "raters_per_item": 3}),
        ("chat", {"items": 3, "items_per_rater": 1, "chats": 2, "turns": 1, "checks": 0}),
        ("collection", {"items": 4}),
    ],
)
def test_the_whole_cycle_with_throttling_and_paging(researcher, prolific, kind, settings):
    def throttle_every_third(operation):
        if len(prolific.calls) % 3 == 0:
            raise prolific_stand_in.Fault(429, "Too many requests.")

    prolific.before = throttle_every_third
    owner, group = researcher(kind, **settings), 2 if kind == "collection" else 1
    places = 4 if kind == "collection" else 3
    # The stand-in's fee is a third, and its tax a fifth of that: 1.50 costs 2.10.
    estimate = owner.run("estimate", "--site", "prolific", *owner.terms[:4])
    assert f"{places} places at £1.50" in estimate and f"= £{places * 2.1:.2f}" in estimate
    assert "£9.00 an hour." in estimate
    owner.publish()
    hasty, careful = [f"hasty{n}" for n in range(group)], [f"good{n}" for n in range(places)]
    owner.work(*hasty, seconds=0.5)
    assert f"Places short: {group}." in owner.run("status")
    assert f"from {places} to {places + group} places" in owner.run("refill", *LIVE)
    assert "No places to add" in owner.run("refill", *LIVE)
    for start in range(0, places, group):
        assert owner.work(*careful[start : start + group]) == [["MANUALLY_REVIEW"]] * group
    assert all(done == wanted for _, done, wanted in results.progress(owner.study))
    assert "hasty0: median time under" in owner.run("approve", *LIVE).split("to review:")[1]
    assert prolific.rewards_paid == careful
    assert prolific.submission_of("hasty0")["status"] == "AWAITING REVIEW"
    owner.run("approve", "--with-flagged", *LIVE)
    assert prolific.rewards_paid == careful + hasty
    for _ in range(2):
        owner.run("bonus", *owner.bonus_file("good2,0.30"), *LIVE)
    assert prolific.bonuses_paid() == {"good2": [30]}
    assert "No more raters are needed" in owner.run("status")
    assert "is stopped" in owner.run("stop") and "is completed" in owner.run("stop")
    spent = (places + group) * 210 + 42
    assert prolific.balance == 100_000 - spent
    assert f"can cost £{spent / 100:.2f} in all" in owner.run("status")
    stored = b"".join(path.read_bytes() for path in owner.study.folder.iterdir())
    assert prolific_stand_in.TOKEN.encode() not in stored


def test_those_who_decline_or_come_too_late_are_asked_to_return(researcher, prolific):
    owner = researcher().publish("--places", 4)
    declined = owner.site.client().post(prolific.start("wary"), data={"decline": "yes"})
    assert owner.leave("wary", declined.text) == ["REQUEST_RETURN"]
    owner.work("ann", "bob")
    full = owner.site.client().get(prolific.start("late"))
    assert owner.leave("late", full.text) == ["REQUEST_RETURN"]
    output = owner.run("approve", "--with-flagged", *LIVE)
    assert "wary: did not consent" in output and "late: found the study full" in output
    assert prolific.rewards_paid == ["ann", "bob"]


def test_a_killed_draft_publish_or_refill_is_not_done_twice(researcher, prolific):
    owner = researcher()
    owner.killed("after", "create_study", "draft", *owner.terms)
    (ours,) = prolific.studies.values()
    for number in range(3):  # Newer studies push ours off the list's first page.
        prolific.studies[str(number)] = {**ours, "id": str(number), "internal_name": "other"}
    assert "run draft again" in owner.run("status")
    assert f"draft {ours['id']} updated" in owner.run("draft", *owner.terms)
    owner.killed("after", "transition", "publish", *LIVE)
    assert "was published before" in owner.run("publish", *LIVE)
    assert "is published already" in owner.refused("draft", *owner.terms)
    owner.work("hasty", seconds=0.5)
    owner.killed("after", "update_study", "refill", *LIVE)
    assert "No places to add" in owner.run("refill", *LIVE)
    assert (prolific.calls.count("create_study"), prolific.calls.count("transition")) == (1, 1)
    assert (ours["total_available_places"], prolific.balance) == (3, 100_000 - 3 * 210)


def test_a_killed_payment_is_not_made_twice_nor_by_a_second_command(finished, prolific):
    prolific.is_slow = True
    finished.killed("after", "approve", "approve", *LIVE)
    finished.run("approve", *LIVE)
    flags, rival = (*finished.bonus_file("ann,0.50", "bob,2"), *LIVE), []

    def run_a_second():
        rival.append(finished.refused("bonus", *flags))

    finished.killed("after", "pay_bonuses", "bonus", *flags, meanwhile=run_a_second)
    assert "another command is dealing with Prolific" in rival[0]
    assert "cannot tell yet whether bonus payment" in finished.refused("bonus", *flags)
    assert "was sent, but Prolific does not show it" in finished.run("status")
    prolific.settle()
    assert "No bonuses to pay" in finished.run("bonus", *flags)
    assert prolific.rewards_paid == ["ann", "bob"]
    assert prolific.bonuses_paid() == {"ann": [50], "bob": [200]}


def test_a_payment_that_never_arrived_is_made_only_on_the_owners_word(finished, prolific):
    flags = (*finished.bonus_file("ann,0.50"), *LIVE)
    prolific.fail_once("before", "pay_bonuses", 502)
    payment = re.search(r"--not-paid (\w+)", finished.refused("bonus", *flags))[1]
    assert "cannot tell yet" in finished.refused("bonus", *flags)
    assert "wait 60 minutes" in finished.refused("bonus", "--not-paid", payment)
    stored = record.load_record(finished.study)
    stored.payments[0].sent_at -= 3600
    record.save_record(finished.study, stored)
    assert "struck out" in finished.run("bonus", "--not-paid", payment)
    assert prolific.calls.count("pay_bonuses") == 1
    prolific.fail_once("after", "pay_bonuses", 500)
    payment = re.search(r"--not-paid (\w+)", finished.refused("bonus", *flags))[1]
    assert "shows that it was paid" in finished.refused("bonus", "--not-paid", payment)
    assert prolific.bonuses_paid() == {"ann": [50]}


def test_a_declined_payment_can_be_tried_again(finished, prolific):
    flags = (*finished.bonus_file("ann,0.50"), *LIVE)
    prolific.fail_once("before", "pay_bonuses", 400)
    assert "400 Try later." in finished.refused("bonus", *flags)
    prolific.fail_once("before", "pay_bonuses", 429)
    finished.run("bonus", *flags)
    assert prolific.bonuses_paid() == {"ann": [50]}


def test_a_lost_answer_makes_no_second_study(researcher, prolific):
    owner = researcher()
    prolific.fail_once("after", "create_study", 504)
    assert "safe to run the command again" in owner.refused("draft", *owner.terms)
    unlisted, prolific.studies = prolific.studies, {}
    assert "again in 5 minutes" in owner.refused("draft", *owner.terms)
    prolific.studies = unlisted
    prolific.fail_once("after", "transition", 500)
    owner.publish()
    assert [study["status"] for study in prolific.studies.values()] == ["ACTIVE"]


def test_a_draft_keeps_the_websites_edits_and_is_made_again_if_deleted(researcher, prolific):
    owner = researcher()
    assert "Anyone may take part" in owner.run("draft", *owner.terms)
    (draft,) = prolific.studies.values()
    draft |= {"name": "Edited", "filters": [{"filter_id": "age"}]}
    assert "Anyone" not in owner.run("draft", *owner.terms, "--places", 5)
    assert (draft["name"], draft["total_available_places"]) == ("Edited", 5)
    draft["completion_codes"].pop()
    assert "different completion codes" in owner.refused("publish", *LIVE)
    draft["external_study_url"] = draft["external_study_url"].partition("?")[0]
    assert "has another link" in owner.refused("publish", *LIVE)
    prolific.studies.clear()
    assert " made" in owner.run("draft", *owner.terms, "--filter-set", "abc")
    assert [study["filter_set_id"] for study in prolific.studies.values()] == ["abc"]


def test_money_moves_only_with_live_and_under_the_cap(researcher, prolific):
    owner = researcher()
    owner.run("draft", *owner.terms)

    def check_guards(action, total, *flags):
        with owner.spending_nothing():
            assert f"add --live --max-cost {decimal_text(total)}" in owner.run(action, *flags)
            assert "Nothing was spent" in owner.run(action, *flags, "--max-cost", 100)
            assert "give --max-cost too" in owner.refused(action, *flags, "--live")
            low = decimal_text(total - 1)
            assert "too low" in owner.refused(action, *flags, "--live", "--max-cost", low)
        owner.run(action, *flags, "--live", "--max-cost", decimal_text(total))
        assert prolific.balance == 100_000 - total

    check_guards("publish", 420)
    owner.work("ann")
    owner.work("hasty", seconds=0.5)
    check_guards("refill", 630)
    check_guards("approve", 630)
    check_guards("bonus", 672, *owner.bonus_file("ann,0.30"))
    check_guards("bonus", 714, *owner.bonus_file("ann,0.60"))


def test_the_cap_holds_in_a_workspace_with_a_higher_fee_or_too_little_money(researcher, prolific):
    owner = researcher()
    owner.run("draft", *owner.terms)
    prolific.workspace_fee, prolific.balance = 0.5, 479
    with owner.spending_nothing():
        assert "cost £4.80" in owner.refused("publish", "--live", "--max-cost", "4.20")
        assert "takes £4.80, and the workspace has £4.79" in owner.refused("publish", *LIVE)


def test_nothing_is_published_unless_the_address_reaches_this_study(researcher):
    owner, other = researcher(), researcher()
    owner.run("draft", *other.terms)
    with owner.spending_nothing():
        assert "it is another study" in owner.refused("publish", *LIVE)
    owner.run("draft", *owner.terms)
    assert "reaches" in owner.run("check") and not standings(owner.study)


def test_bonuses_in_the_wrong_unit_are_not_paid(finished, prolific, monkeypatch):
    honest = prolific.set_up_bonuses
    monkeypatch.setattr(prolific, "set_up_bonuses", lambda **body: honest(**body) | {"amount": 1})
    with finished.spending_nothing():
        output = finished.refused("bonus", *finished.bonus_file("ann,1"), *LIVE)
    assert "read bonuses of £1.00 as £0.01" in output


def test_a_bonus_is_a_total_and_what_was_paid_anywhere_counts(finished, prolific):
    pseudonym = standings(finished.study)[1].pseudonym
    prolific.submission_of("ann")["bonus_payments"].append(20)
    prolific.is_slow = True
    output = finished.run("bonus", *finished.bonus_file("ANN,0.50", f"{pseudonym},£1"), *LIVE)
    assert "ann: £0.50 listed, less £0.20 paid before" in output
    finished.run("bonus", *finished.bonus_file("bob,1.25", "ann,0.10"), *LIVE)
    prolific.settle()
    assert prolific.bonuses_paid() == {"ann": [20, 30], "bob": [100, 25]}
    with finished.spending_nothing():
        for rows, message in (
            (("ann,9", "eve,1"), "line 3: eve has no submission"),
            (("bob,9", f"{pseudonym},1"), "is listed twice"),
            (("ann,9", "Total,9"), "line 3: total has no submission"),
            (("ann,$9",), "line 2: '$9' is not an amount in GBP"),
        ):
            assert message in finished.refused("bonus", *finished.bonus_file(*rows), *LIVE)


def test_a_backup_from_before_the_draft_finds_its_study_and_its_bonuses(finished, prolific):
    flags, ways_out = (*finished.bonus_file("ann,0.50"), *LIVE), exits.load_exits(finished.study)
    finished.run("bonus", *flags)
    finished.study.execute("DELETE FROM meta WHERE key IN ('prolific', 'exits')")
    assert "is published already" in finished.refused("draft", *finished.terms, "--places", 2)
    assert "No bonuses to pay" in finished.run("bonus", *flags)
    assert len(prolific.studies) == 1 and exits.load_exits(finished.study) == ways_out


def test_many_bonuses_go_in_batches_and_a_failure_repeats_none(researcher, prolific, monkeypatch):
    monkeypatch.setattr("parlai_empathy.ratings.study.crowds.prolific.bonuses._BATCH", 2)
    owner, names = researcher().publish("--places", 5), list("abcde")
    for name in names:
        prolific.start(name)
    flags = (*owner.bonus_file(*(f"{name},0.10" for name in names)), *LIVE)
    prolific.once("after", "pay_bonuses", lambda: prolific.fail_once("after", "pay_bonuses", 503))
    owner.refused("bonus", *flags)
    assert len(prolific.bonuses_paid()) == 4
    owner.run("bonus", *flags)
    assert prolific.bonuses_paid() == dict.fromkeys(names, [10])


def test_part_work_is_paid_once_the_reward_will_not_be(researcher, prolific):
    owner = researcher(checks=0).publish()
    for name, seconds in (("slow", 20), ("hasty", 0.5)):
        rater = owner.arrive(name)
        rater.post(rater.form(), seconds)
    prolific.complete("slow", "NOCODE")
    assert "slow: did 1 of 3 items" in owner.run("approve", *LIVE)
    assert "No bonuses to pay" in owner.run("bonus", "--part-work", *LIVE)
    prolific.submission_of("slow")["status"] = "RETURNED"
    prolific.submission_of("hasty")["status"] = "TIMED-OUT"
    assert "slow: part work" in (output := owner.run("status"))
    assert "no reward:\n  slow: returned\n" in output and "hasty: timed-out" not in output
    assert "hasty: median time" in owner.run("bonus", "--part-work", *LIVE)
    owner.run("bonus", "--part-work", "--with-flagged", *owner.bonus_file("slow,0.05"), *LIVE)
    assert prolific.bonuses_paid() == {"slow": [50, 5], "hasty": [50]}
    assert prolific.rewards_paid == []


def test_waiting_for_a_partner_who_never_comes_is_paid(researcher, prolific):
    owner = researcher("collection", items=2, timeout_minutes=2).publish()
    rater = owner.arrive("alone")
    while take_turn(rater, 20):
        owner.site.clock.now += 10
    assert owner.leave("alone", rater.page()) == ["REQUEST_RETURN"]
    assert "alone: was left without a partner" in owner.run("approve", *LIVE)
    (minutes,) = (standing.minutes_waited for standing in standings(owner.study))
    owner.run("bonus", "--waiting-rate", "0.10", *LIVE)
    assert 2 <= minutes < 2.5 and prolific.bonuses_paid() == {"alone": [round(10 * minutes)]}


def test_only_work_that_our_pages_saw_is_approved_or_replaced(researcher, prolific):
    owner = researcher().publish()
    rate(owner.arrive("forgetful"), 20)
    prolific.complete("forgetful", "NOCODE")
    prolific.start("stranger")
    assert "No places to add" in owner.run("refill", *LIVE)
    prolific.complete("stranger", exits.load_exits(owner.study)["completed"].code)
    assert "stranger: has no work in" in owner.run("approve", *LIVE)
    assert prolific.rewards_paid == ["forgetful"]
    assert "the folder that is served" in owner.refused("refill", *LIVE)
    assert "from 2 to 3 places" in owner.run("refill", "--places", 3, *LIVE)


def test_the_project_and_its_currency_are_never_guessed(researcher, prolific):
    owner, prolific.currency = researcher(), "USD"
    *_, last = (prolific.add_project(title) for title in ("Second", "Third"))
    assert f"{last} (Lab: Third)" in owner.refused("draft", *owner.terms)
    low = ("--project", last, "--reward", "1.20", "--minutes", 10)
    assert "$7.20 an hour, which is too little" in owner.run("estimate", "--site", "prolific", *low)
    assert "Below the hourly minimum" in owner.refused("draft", *owner.terms, *low)
    owner.run("draft", *owner.terms, "--project", last)
    assert [study["project"] for study in prolific.studies.values()] == [last]


def test_the_token_is_needed_and_never_shown(finished, prolific, monkeypatch):
    def echo(operation):
        raise prolific_stand_in.Fault(429, f"Slow down, {prolific_stand_in.TOKEN}")

    start, prolific.before = len(prolific.calls), echo
    assert "429 Slow down, [token]" in finished.refused("stop")
    assert len(prolific.calls) - start == 8
    for token, message in (("s3cret", "does not accept"), ("Token s3cret", "more than a token")):
        monkeypatch.setenv("PROLIFIC_TOKEN", token)
        assert message in (output := finished.refused("stop")) and "s3cret" not in output
    monkeypatch.delenv("PROLIFIC_TOKEN")
    assert "set PROLIFIC_TOKEN" in finished.refused("stop")
    assert "set PROLIFIC_TOKEN" in finished.run("status")


def test_only_a_stand_in_on_loopback_replaces_prolific(monkeypatch):
    monkeypatch.setenv("PROLIFIC_URL", "https://elsewhere.invalid")
    with pytest.raises(EmpathyError, match="only a stand-in on loopback"):
        api.stand_in_address()


def test_the_stored_record_has_a_version_and_names_its_service(finished):
    (stored,) = finished.study.row("SELECT value FROM meta WHERE key = 'prolific'")
    for change, message in (
        ({"format": 2}, "format 2 is unknown"),
        ({"is_stand_in": False}, "is on Prolific itself"),
    ):
        content = json.dumps(json.loads(stored) | change)
        finished.study.execute("UPDATE meta SET value = ? WHERE key = 'prolific'", content)
        assert message in finished.refused("stop")


def test_the_site_is_mechanical_turk_until_there_is_a_draft(researcher):
    owner = researcher()
    assert "2 HITs" in (output := owner.run("estimate", "--reward", 1)) and "closes on" in output
    assert "is for estimate --site prolific" in owner.refused("estimate", *owner.terms[:4])
    assert "run empathy study draft" in owner.refused("publish", "--site", "prolific")
    owner.run("draft", *owner.terms)
    assert "draft sets the terms" in owner.refused("publish", "--reward", 1, *LIVE)
    owner.study.execute("INSERT INTO hits VALUES ('live', 0, 'H', '1.00')")
    assert "is on both sites" in owner.refused("approve", *LIVE)


@given(st.integers(0, 10**8))
def test_an_amount_is_read_as_it_was_written(cents):
    text = decimal_text(cents)
    for spelt in (text, f"£{text}", f"{text.replace('.', ',')} GBP"):
        assert POUNDS.parse(spelt, "here") == cents


@pytest.mark.parametrize("text", ["", "1,500", "1.005", "-1", "nan", "$1", "1e3", "50p", "5%"])
def test_an_unclear_amount_is_refused(text):
    with pytest.raises(EmpathyError, match="not an amount in GBP"):
        POUNDS.parse(text, "here")


def test_a_bonus_file_as_a_spreadsheet_saves_it(tmp_path):
    (path := tmp_path / "b.csv").write_text("\ufeffAmount;Rater;Note\r\n1,5;6A01;x\r\n", "utf-8")
    assert [(bonus.rater, bonus.cents) for bonus in read_bonuses(path, POUNDS)] == [("6a01", 150)]


def test_amounts_that_look_mistyped_are_questioned(researcher, prolific):
    owner = researcher()
    assert "may be mistyped" in owner.run("draft", *owner.terms, "--reward", "150")
    owner.publish().work("ann")
    slip = owner.bonus_file("ann,5")
    with owner.spending_nothing():
        assert "more than twice the reward" in owner.refused("bonus", *slip, *LIVE)
    owner.run("bonus", *slip, *LIVE, "--large-bonuses")
    owner.run("approve", *LIVE)
    assert "Paid so far: £1.50 in rewards, before fees and tax, and £7.00" in owner.run("status")


def test_who_has_started_elsewhere_is_never_told_that_nothing_is_stored(researcher, prolific):
    owner = researcher().publish()
    link = prolific.start("ann")
    owner.site.rater("ann")
    elsewhere = owner.site.client()
    declined = elsewhere.post(link, data={"rater": "ann", "decline": "yes"})
    for page in (elsewhere.get(link).text, declined.text):
        assert "has already started" in page and "I do not agree" not in page
