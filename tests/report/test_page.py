"""The page in a real browser."""

import shutil

import pytest

from parlai_empathy.report import write_report

LONG_NAME = "transformer_multitask_warmup8000_seed42_best"
#: Longer still, but not so long that a phone shows its row as a card.
NAMES = {"plain": LONG_NAME, "bare": f"{LONG_NAME}_without_logs"}


@pytest.fixture(scope="module")
def opened(runs, tmp_path_factory):
    """The page, the addresses that it asked for, and its errors."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium")
    path = tmp_path_factory.mktemp("page") / "report.html"
    write_report({NAMES.get(name, name): run for name, run in runs.items()}, path)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page, requests, errors = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        yield page, requests, errors
        browser.close()


def test_it_loads_nothing_and_raises_nothing(opened):
    page, requests, errors = opened
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert errors == []


def test_every_kind_of_plot_is_drawn(opened):
    page = opened[0]
    drawn = page.evaluate("[...document.images].filter(i => i.naturalWidth).map(i => i.alt)")
    for caption in ("by emotion", "and parameters", "and seconds", "Confusion matrix of labels"):
        assert any(caption in alt for alt in drawn), drawn


def test_search_finds_awkward_replies_as_text(opened, awkward):
    page = opened[0]
    viewer = page.locator(".viewer").first
    for text in awkward:
        viewer.locator("input").fill(text)
        assert viewer.locator(".count").inner_text() in ("1 to 10 of 22", "1 to 10 of 23")
        assert viewer.locator(".reply p").all_text_contents().count(text) == 10
    viewer.locator(".next").click()
    assert viewer.locator(".count").inner_text() == "11 to 20 of 22"
    assert set(awkward) <= set(page.locator("td").all_text_contents())
    assert page.title() == "Empathy benchmark report"
    assert page.locator("td *:not(small), article img, article script").count() == 0


def test_each_line_of_a_context_has_its_speaker(opened):
    viewer = opened[0].locator(".viewer").first
    viewer.locator("input").fill("#4")
    lines = viewer.locator(".context").first.locator("p")
    names = lines.evaluate_all("all => all.map(p => getComputedStyle(p, '::before').content)")
    assert [name.strip('": ') for name in names] == ["Speaker", "Listener", "Speaker"]


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("that's hard", "1 to 10 of 111"),
        ("THAT\u2019S  hard", "1 to 10 of 111"),
        ("that ' s", "1 to 10 of 111"),
        ("sum(a1) hard that's", "1 to 10 of 22"),
        ("\u201chard. how are\u201d sum(a1)", "1 to 10 of 22"),
        ('"hard that\'s"', "Nothing found"),
        ("hard zebra", "Nothing found"),
    ],
)
def test_search_takes_several_words_phrases_and_either_apostrophe(opened, query, count):
    viewer = opened[0].locator(".viewer").first
    viewer.locator("input").fill(query)
    assert viewer.locator(".count").inner_text() == count


def test_a_table_is_saved_under_a_telling_name(opened):
    page = opened[0]
    with page.expect_download() as download:
        page.locator("#group-1").get_by_role("link", name="CSV").first.click()
    assert "AVG BLEU low" in download.value.path().read_text()
    name = "empathy_sample-test-protocol-standard-leaderboard-sample-data.csv"
    assert download.value.suggested_filename == name
    names = page.evaluate("[...document.querySelectorAll('a[download]')].map(a => a.download)")
    assert len(set(names)) == len(names)


def test_it_opens_with_who_leads(opened):
    first = opened[0].locator("main > section").first
    assert first.locator("h2").inner_text() == "Who leads"
    assert "not benchmark figures" in first.locator("h3").first.inner_text()
    assert f"{LONG_NAME} leads on AVG BLEU" in first.locator("li").first.inner_text()


def test_a_long_name_leaves_room_for_every_figure_on_a_phone(opened):
    page = opened[0]
    page.set_viewport_size({"width": 360, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    # The first column stays put while the rest scroll under it.
    hidden = page.evaluate(
        """[...document.querySelectorAll('table:not(.stacked) td.number')].filter(cell =>
            cell.offsetWidth + cell.parentNode.cells[0].offsetWidth
            > cell.closest('.scroll').clientWidth
        ).map(cell => cell.closest('.scroll').ariaLabel)"""
    )
    assert page.locator("table:not(.stacked) td:first-child", has_text=LONG_NAME).count() > 1
    assert set(hidden) == set()


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_sticks_out_of_the_page(opened, width):
    page = opened[0]
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
