"""Ways into a study and out of it, in Chromium. Raters are scripts."""

import shutil
import ssl
import subprocess

import pytest
from study_lab import PHONE, click, double_click, look, text_of

from parlai_empathy.ratings.study import exits, results, standing
from parlai_empathy.ratings.study.web.preview import preview_token

pytestmark = pytest.mark.slow

QUICK = {"checks": 0, "min_seconds": 0}


def with_exits(study):
    """The links are shown, and never followed."""
    ways = {
        name: exits.Exit(name.upper(), f"https://site.invalid/{name}") for name in exits.OUTCOMES
    }
    with study.transaction():
        exits.save_exits(study, ways)


def way_out(page):
    return page.inner_text("#code"), page.get_attribute("#exit", "href").rpartition("/")[2]


@pytest.mark.parametrize("query", ["?PROLIFIC_PID=5f3a", ""], ids=["with_an_id", "without"])
def test_a_double_click_on_start_gives_item_1(lab, query):
    study = lab.serve(lab.make_study())
    page = lab.open(lab.link + query)
    page.check("[name=consent]")
    double_click(page, "text=/^Start$/")
    page.locator("h1", has_text="Item 1").wait_for()
    assert lab.proxy.posts == 2 and len(standing.standings(study)) == 1


def test_a_double_click_on_save_gives_the_next_page(lab):
    study = lab.serve(lab.make_study(**QUICK))
    lab.tick(page := lab.start())
    double_click(page, "#answers button")
    page.locator("h1", has_text="Item 2").wait_for()
    assert lab.proxy.posts == 3 and len(results.rating_set(study).ratings) == 3


def test_coming_back_by_the_plain_link_gives_the_next_item(lab):
    study = lab.serve(lab.make_study(items_per_rater=2, **QUICK))
    lab.save(page := lab.start("W1"))
    page.goto(lab.link)
    assert "Item 2" in text_of(page)
    lab.save(page)
    page.goto(lab.link)  # Now the next person at this computer may start.
    assert "taken part already" in text_of(page)
    page.check("[name=consent]")
    click(page, "text=/^Start$/")
    assert page.is_visible("#code") and [rater.name for rater in standing.standings(study)] == [
        "W1"
    ]


def test_a_full_study_says_so_first_and_a_lost_item_has_a_way_out(lab):
    study = lab.serve(lab.make_study("pairwise", items=1, raters_per_item=1, **QUICK))
    slow = lab.start("slow")
    visitor = lab.open(viewport=PHONE)
    assert "is full" in text_of(visitor) and not visitor.locator("[name=consent]").count()
    assert "return your submission" in text_of(visitor)
    with_exits(study)
    visitor.reload()
    assert way_out(visitor) == ("FULL", "full")
    look(visitor, "full")
    lab.skipped = 16 * 60
    lab.save(quick := lab.start("quick"))
    assert way_out(quick) == ("COMPLETED", "completed")
    lab.save(slow)
    assert "went to someone else" in text_of(slow)
    click(slow, "text=Go on")
    assert "went to someone else" in text_of(slow) and way_out(slow) == ("FULL", "full")
    assert [rater.outcome for rater in standing.standings(study)] == ["full", "completed"]


def test_a_late_rater_does_not_get_the_completion_code(lab, tmp_path):
    made = lab.make_study("pairwise", items=3, items_per_rater=2, raters_per_item=1, **QUICK)
    lab.serve(made, completion_code="C1WHOLE")
    lab.finish(lab.start("early"))
    page = lab.open(lab.link + "?rater=late", viewport=PHONE)
    assert "At most 1 of the usual 2" in text_of(page)
    page.check("[name=consent]")
    click(page, "text=/^Start$/")
    lab.finish(page)
    assert "1 of 2" in text_of(page) and "C1WHOLE" not in page.content()
    look(page, "late_rater")
    keys = ("outcome", "items", "items_due", "completion_code")
    assert [[row[key] for key in keys] for row in lab.table("raters", tmp_path)] == [
        ["completed", "2", "2", "C1WHOLE"],
        ["full", "1", "2", page.inner_text("#code")],
    ]


def test_not_agreeing_leads_out_and_stores_nothing(lab):
    with_exits(study := lab.serve(lab.make_study()))
    click(page := lab.open(lab.link + "?PROLIFIC_PID=5f3a"), "text=I do not agree")
    assert way_out(page) == ("NO_CONSENT", "no_consent") and not standing.standings(study)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl on PATH")
def test_the_pages_work_behind_https_and_the_agents_stay_local(lab, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    )
    command = [*make.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    study = lab.serve(lab.make_study("chat", checks=0), tls)
    page = lab.start("W1")
    page.fill("[name=text]", "Hello")
    page.keyboard.press("Enter")
    page.locator(".log", has_text="heard 1: Hello").wait_for()
    assert all(cookie["secure"] for cookie in page.context.cookies())
    asked = page.request.post(
        f"{lab.proxy.address}/reply",
        data={"agent": 0, "history": ["Hi"]},
        headers={"Authorization": f"Bearer {study.proxy_token}"},
    )
    assert asked.status == 403


def test_a_preview_is_marked_and_gives_no_code(lab):
    with_exits(study := lab.serve(lab.make_study(items_per_rater=1, **QUICK)))
    address = f"{lab.proxy.address}/preview/join/{preview_token(study)}"
    page = lab.start(address=address, viewport=PHONE)
    assert page.is_visible("#preview")
    look(page, "preview")
    lab.finish(page)
    assert "end of the preview" in text_of(page) and "COMPLETED" not in page.content()
    page.goto(lab.link)  # The researcher is no rater by it.
    assert "Before you start" in text_of(page) and not standing.standings(study)
