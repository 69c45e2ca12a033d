"""Each kind of study in Chromium, from the link to the code, then its analysis."""

import os
from pathlib import Path
from urllib.parse import parse_qsl
from xml.etree import ElementTree

import pytest

from parlai_empathy.ratings.analysis import tables as analysis
from parlai_empathy.ratings.study import csv_tables, results
from parlai_empathy.ratings.study.crowds import hits
from parlai_empathy.ratings.study.crowds.imports import store_submissions
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.ratings.study.web.routes import make_app

pytestmark = pytest.mark.slow

PHONE = {"width": 360, "height": 740}
DESK = {"width": 1000, "height": 800}


@pytest.fixture
def visit(browser, on_loopback, responders):
    """Give consent by keyboard, as a new person, and get the page."""
    contexts, ports, served = [], {}, []

    def join(study, viewport=PHONE, query=""):
        if study not in ports:
            served.append(Study(study.folder))  # The server's thread needs its own connection.
            ports[study] = on_loopback(make_app(served[-1], responders))
        contexts.append(browser.new_context(viewport=viewport))
        page = contexts[-1].new_page()
        page.goto(f"http://127.0.0.1:{ports[study]}/join/{study.link_token}{query}")
        assert "upsetting" in page.inner_text("main")
        look(page, f"{study.design.kind}_consent")
        press(page, *["Tab"] * (1 if query else 2), "Space", "Tab", "Enter")
        return page

    yield join
    for context in contexts:
        context.close()
    for study in served:
        study.__exit__()


def press(page, *keys):
    with page.expect_navigation():
        for key in keys:
            page.keyboard.press(key)


def look(page, name):
    """EMPATHY_SCREENSHOTS names a folder in which to keep the pages."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("img").count() == 0 and "secret" not in page.content() + page.url
    if folder := os.environ.get("EMPATHY_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)


def answer_by_keyboard(page, study, answer):
    steps = ["ArrowRight"] * study.design.choices.index(answer)
    press(page, *["Tab", "Space", *steps] * len(study.design.rubric.questions), "Tab", "Enter")


def answer_by_mouse(page, answer):
    for radio in page.locator(f"#answers [value='{answer}']").all():
        radio.check()
    with page.expect_navigation():
        page.click("#answers button")


def send(page, text, field):
    page.locator(field).first.fill(text)
    press(page, "Enter")


def table(study, title):
    return next(t.rows for t in analysis.analyze(results.rating_set(study)) if t.title == title)


def test_likert_by_keyboard_on_a_phone(make_study, visit, verdict, markup):
    study = make_study(suffix=f" {markup}", min_seconds=0)
    page, texts = visit(study, query="?PROLIFIC_PID=<img src=x>"), []
    for number in range(4):
        look(page, f"likert_{number}")
        texts.append(page.inner_text("main"))
        answer_by_keyboard(page, study, verdict(texts[-1]))
    look(page, "likert_done")
    assert sum(markup in text for text in texts) == 2
    assert csv_tables.raters_table(study)[1][0][:3] == ("<img src=x>", 3, page.inner_text("#code"))
    assert [row[1:4] for row in table(study, "Mean ratings")[:3]] == [
        ["gold", 1, 5],
        ["secret_cold", 1, 2],
        ["secret_warm", 1, 4],
    ]


def test_pairwise(make_study, visit, verdict):
    study = make_study("pairwise", min_seconds=0)
    page = visit(study, DESK)
    for number in range(4):
        look(page, f"pairwise_{number}")
        answer_by_keyboard(page, study, verdict(page.inner_text("main")))
    assert page.inner_text("#code")
    row = table(study, "Pairwise comparisons")[0]
    assert row[1:7] == ["secret_cold", "secret_warm", 3, 0, 0, 100]


def test_live_chat(make_study, visit, verdict, markup):
    study = make_study("chat", chats=2, items_per_rater=1, checks=0, min_seconds=0)
    page = visit(study, DESK)
    assert "research software" in page.inner_text("main")
    for turn, text in enumerate([markup, "It was awful.", "Hello again.", "Thank you."]):
        page.locator("[name=text]").nth(turn // 2).fill(text)
        page.keyboard.press("Enter")
        page.locator(".log .said").nth(2 * turn + 1).wait_for()
    look(page, "chat")
    assert page.inner_text("main").count(markup) == 2
    answer_by_mouse(page, verdict(page.inner_text("main")))
    assert page.inner_text("#code")
    assert [row[6] for row in table(study, "Pairwise comparisons")] == [100] * 5


def test_collection(make_study, visit, markup):
    study = make_study("collection", min_seconds=0)
    pages = []
    for situation in ("I lost my keys.", "I passed my exam."):
        pages.append(page := visit(study))
        page.locator("[name=emotion]").first.check()
        page.fill("textarea", situation)
        look(page, "collection_situation")
        press(page, "Tab", "Enter")
    # A waiting page reloads itself, and that would interrupt any other way of reloading it.
    for order in (pages, pages[::-1]):
        for turn, text in enumerate([markup, "Oh, what then?", "That was all.", "I see."]):
            send(order[turn % 2], text, "[name=text]")
        order[0].locator("[name=end]").wait_for()
        look(order[0], "collection_chat")
        with order[0].expect_navigation():
            order[0].click("[name=end]")
        for page in order:
            page.locator("#answers").wait_for()
            assert markup in page.inner_text("main")
            answer_by_mouse(page, "4")
    assert pages[0].inner_text("#code") != pages[1].inner_text("#code")
    assert [row[1:4] for row in table(study, "Mean ratings")[:2]] == [
        ["listener", 2, 4],
        ["speaker", 2, 4],
    ]


def test_a_hit_submits_its_answers_and_refuses_a_second_view(
    make_study, browser, on_loopback, verdict, markup
):
    from fastapi import FastAPI, Request
    from fastapi.responses import HTMLResponse

    study, app, received = make_study(items=3, suffix=f" {markup}"), FastAPI(), []

    @app.get("/hit/{batch}")
    def show(batch: int):
        question = ElementTree.fromstring(hits.question_xml(study.design, batch, "/submit"))
        return HTMLResponse(question.findtext("{*}HTMLContent"))

    @app.post("/submit")
    async def submit(request: Request):
        received.append(dict(parse_qsl((await request.body()).decode())))

    address = f"http://127.0.0.1:{on_loopback(app)}/hit"
    with browser.new_context(viewport=DESK) as context:
        page = context.new_page()
        page.goto(f"{address}/0?assignmentId=ASSIGNMENT_ID_NOT_AVAILABLE")
        assert page.is_disabled("[name=consent]") and "Story" not in page.inner_text("body")
        page.goto(f"{address}/0?assignmentId=A1&workerId=W")
        page.check("[name=consent]")
        look(page, "hit")
        items = page.inner_text("#items").split("Item ")[1:]
        assert sum(markup in item for item in items) == 2
        for number, item in enumerate(items, start=1):
            for radio in page.locator(f"[name^=q{number}_][value='{verdict(item)}']").all():
                radio.check()
        with page.expect_navigation():
            page.click("button")
        page.goto(f"{address}/1?assignmentId=A2&workerId=W")
        assert "Please return this one" in page.inner_text("#blocked")
    [fields] = received
    assert fields["assignmentId"] == "A1"
    work = hits.Work("A1", "W", 0, fields, 100, "Submitted", is_sandbox=False)
    store_submissions(study, hits.submissions(study.design, work))
    assert [row[3] for row in table(study, "Mean ratings")[:3]] == [5, 2, 4]
