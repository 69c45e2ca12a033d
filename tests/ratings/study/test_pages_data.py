"""Wrong or exposed data, and the researcher's view. Raters are scripts in Chromium."""

import csv
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from study_lab import PHONE, click, look, text_of

from parlai_empathy.cli import main
from parlai_empathy.core.runs import load_run, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.items import Draw
from parlai_empathy.ratings.judge.evaluation import Plan
from parlai_empathy.ratings.rubric import LIKERT, parse_rubric
from parlai_empathy.ratings.study import csv_tables, results
from parlai_empathy.ratings.study.crowds import mturk_website
from parlai_empathy.ratings.study.store import Study

pytestmark = pytest.mark.slow

ONE_ITEM = {"items_per_rater": 1, "checks": 0, "min_seconds": 0}


def empathy(*args):
    assert not main(list(map(str, args)))


def test_an_esconv_run_shows_the_true_speakers_and_every_conversation_can_be_drawn(lab, tmp_path):
    logs, folder = tmp_path / "esconv.jsonl", tmp_path / "study"
    roles = ["assistant", "user", "user", "assistant"]
    asked = (
        {"text": f"Hello\nI lost job {n}.\nIt hurts.\nOh no.", "roles": roles}
        | {"eval_labels": ["Golden."], "conv_id": f"esconv:{n}", "turn": 5}
        for n in range(3)
    )
    logs.write_text("".join(json.dumps({"dialog": [[a, {"text": "Oh."}]]}) + "\n" for a in asked))
    run = logs.with_suffix(".json")
    save_run(run, {}, make_signature({"task": "empathy_esconv"}, {}), {}, logs)
    empathy("study", "create", folder, "--runs", run, "--items", 3, "--checks", 0)
    lab.serve(lab.enter_context(Study(folder)))
    page = lab.start()
    names = page.locator(".said:not(.rated) b").all_inner_texts()
    assert names == ["Listener", "Speaker", "Speaker", "Listener"]
    assert "(no reply)" not in text_of(page)
    judged = Plan.of(Draw({"esconv": load_run(run)}, True, False, count=3), speakers=True).items
    assert [list(item.speakers) for item in judged] == [roles] * 3


def test_back_shows_the_saved_item_and_no_score_is_carried_over(lab):
    study = lab.serve(lab.make_study(checks=0, min_seconds=0))
    page = lab.start(viewport=PHONE)
    story = re.search(r"Story \d+", text_of(page))[0]
    old_tab = page.context.new_page()
    old_tab.goto(page.url)
    lab.save(page, "2")
    page.go_back()
    assert story in text_of(page) and "already saved" in page.inner_text("#saved")
    ticked = page.locator(":checked").all()
    assert [(radio.input_value(), radio.is_disabled()) for radio in ticked] == [("2", True)] * 3
    look(page, "saved_item")
    click(page, "text=Go on")
    assert "Item 2" in text_of(page) and not page.locator(":checked").count()
    lab.save(old_tab, "5")  # As from a browser that keeps the page for Back.
    assert story in text_of(old_tab) and "cannot be changed" in old_tab.inner_text("#saved")
    assert [rating.score for rating in results.rating_set(study).ratings] == [2] * 3


def test_a_flagged_raters_id_is_only_in_the_owners_list(lab, tmp_path, capsys):
    study = lab.serve(lab.make_study(items_per_rater=1, min_seconds=0))
    lab.finish(lab.start("5f3a9careless"), "5")
    lab.finish(lab.start("5f3a9careful"))
    run = tmp_path / "out/ratings.json"
    run.parent.mkdir()
    empathy("study", "analyze", study.folder, "-rf", run)
    empathy("study", "status", study.folder)
    for name in ("report.html", "report.tex"):
        empathy("report", run, "--out", run.with_name(name))
    careless, _ = lab.table("raters", run.parent)
    assert (careless["rater"], careless["flag"]) == ("5f3a9careless", "failed an attention check")
    files = {path.name: path.read_text("utf-8") for path in run.parent.iterdir()}
    assert [name for name, text in files.items() if "5f3a9" in text] == ["raters.csv"]
    assert all(careless["pseudonym"] in files[name] for name in ("ratings.json", "report.html"))
    assert "5f3a9" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "signature",
    [{"kind": "labels"}, {"task": "empathy_situations"}, {"task": "empathy_emobench"}],
    ids=str,
)
def test_create_refuses_a_label_run(make_run, tmp_path, signature):
    from parlai_empathy.scripts.study import EmpathyStudy

    run = make_run("labels", "sad", **signature)
    with pytest.raises(EmpathyError, match="labels.json: a run of a label task"):
        EmpathyStudy.main("create", str(tmp_path / "s"), "--runs", str(run.path), "--items", "2")
    assert not (tmp_path / "s").exists()


def test_the_completion_code_is_stored_with_the_study(lab, tmp_path):
    lab.study = study = lab.make_study(**ONE_ITEM)
    serve = [Path(sys.executable).with_name("empathy"), "study", "serve", study.folder]
    command = [*serve, "--port", "0", "--completion-code", "C1X"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link, preview = server.stdout.readline(), server.stdout.readline()
            lab.put_proxy_before(int(re.search(r":(\d+)/join/", link)[1]))
            lab.finish(page := lab.start("W1"))
            assert page.inner_text("#code") == "C1X"
            page.goto(lab.proxy.address + preview[preview.index("/preview/") :].strip())
            assert page.is_visible("#preview")
        finally:
            server.send_signal(signal.SIGINT)
    [rater] = lab.table("raters", tmp_path)
    assert rater["completion_code"] == "C1X"
    lab.serve(study)
    assert lab.open(lab.proxy.address + rater["personal_link"]).inner_text("#code") == "C1X"


def test_imported_hits_count_by_time_and_a_new_rejection_is_reported(lab, tmp_path, capsys):
    study = lab.make_study(items=2, items_per_rater=2, checks=0)
    mturk_website.export_batch(study, tmp_path)
    template = (tmp_path / "template.html").read_text()
    with (tmp_path / "batch.csv").open(newline="") as stream:
        batches = list(csv.DictReader(stream))
    page = lab.open("about:blank")

    def do_hit(number, score, submitted):
        hit = re.sub(r"\$\{(\w+)\}", lambda hole: batches[number][hole[1]], template)
        page.set_content(f"<form>{hit}</form>")
        page.check("[name=consent]")
        for radio in page.locator(f"[type=radio][value='{score}']").all():
            radio.check()
        sent = page.evaluate("Object.fromEntries(new FormData(document.forms[0]))")
        return {
            "AssignmentId": f"A{number}",
            "WorkerId": "W",
            "AssignmentStatus": "Submitted",
            "SubmitTime": submitted,
            "WorkTimeInSeconds": 60,
            "Input.batch": sent["batch"],
            **{f"Answer.{name}": value for name, value in sent.items()},
        }

    def read(row):
        with (path := tmp_path / "results.csv").open("w", newline="") as stream:
            csv.writer(stream).writerows([row, row.values()])
        empathy("study", "import", study.folder, "--format", "mturk", "--input", path, "--live")
        return capsys.readouterr().out, {r.score for r in results.rating_set(study).ratings}

    # The clocks went back between the two.
    earlier = do_hit(0, 2, "Sun Nov 02 01:50:00 PDT 2025")
    later = do_hit(1, 4, "Sun Nov 02 01:10:00 PST 2025")
    assert read(later)[1] == {4}
    said, scores = read(earlier)
    assert scores == {2} and "2 earlier items are now excluded (had seen this context" in said
    said, scores = read(earlier | {"AssignmentStatus": "Rejected"})
    assert not scores and "2 earlier items are now excluded (rejected by the requester)" in said
    said, scores = read(earlier | {"AssignmentStatus": "Approved"})
    assert scores == {2} and "2 earlier items are now counted" in said


def test_identical_replies_are_ties_and_nobody_is_asked(lab, make_run, tmp_path, capsys):
    warm, other = make_run("warm", "Kindly", 3), make_run("other", "Kindly", 3)
    other.logs.write_text(other.logs.read_text().replace("Kindly answer 0", "Coldly answer 0"))
    save_run(other.path, {}, make_signature({}, {}), {}, other.logs)
    flags = ["--kind", "pairwise", "--items", 3, "--raters-per-item", 2]
    flags += ["--checks", 0, "--min-seconds", 0]
    empathy("study", "create", tmp_path / "s", "--runs", warm.path, other.path, *flags)
    assert "2 pairs of replies are identical" in capsys.readouterr().out
    study = lab.serve(lab.enter_context(Study(tmp_path / "s")))
    for raters in (1, 2):  # The shares are right in a half-done study too.
        page = lab.start()
        assert "Item 1 of 1" in text_of(page) and "Story 0" in text_of(page)
        lab.finish(page)
        assert "completion code" in text_of(page)
        csv_tables.export_tables(study, tmp_path)
        for source in (study.folder, tmp_path / "ratings.csv"):
            empathy("study", "analyze", source, "-rf", run := tmp_path / "run.json")
            report = load_run(run).report
            shares = [report[f"other v warm/empathy_{name}"] for name in ("win", "tie", "lose")]
            assert shares == pytest.approx([0, 200 / 3, 100 / 3])
        assert len(results.rating_set(study).preferences) == 9 * raters


def test_an_unreplaced_prolific_id_is_asked_for(lab):
    study = lab.serve(lab.make_study())
    page = lab.open(lab.link + "?PROLIFIC_PID={{%PROLIFIC_PID%}}")
    assert "PROLIFIC_PID" not in text_of(page) and "came without your id" in text_of(page)
    page.check("[name=consent]")
    assert not page.evaluate("document.forms[0].checkValidity()")
    page.fill("[name=rater]", "5f3a")
    click(page, "text=/^Start$/")
    assert [row[0] for row in csv_tables.raters_table(study)[1]] == ["5f3a"]


def test_consent_keeps_its_paragraphs_a_long_scale_fits_a_phone_and_the_root_is_a_page(lab):
    fields = {"consent": "Who we are.\n\nYour rights:\nyou may stop.", "scale": [0, 10]}
    lab.serve(lab.make_study(rubric=parse_rubric(fields, "", LIKERT)))
    page = lab.open(viewport={"width": 320, "height": 640})
    paragraphs = page.locator("div.notice p").all_inner_texts()
    assert paragraphs == ["Who we are.", "Your rights:\nyou may stop."]
    look(page, "consent")
    page.check("[name=consent]")
    click(page, "text=/^Start$/")
    lines_of_text = """label => {
        const range = document.createRange();
        range.selectNode(label.lastChild);
        return range.getClientRects().length;
    }"""
    assert page.locator("label:has([value='10'])").first.evaluate(lines_of_text) == 1
    look(page, "long_scale")
    for path, status in (("/", 200), ("/elsewhere", 404)):
        assert page.goto(lab.proxy.address + path).status == status
        assert "link" in text_of(page) and lab.study.link_token not in page.content()
