import csv
import io
import re
import runpy
import sys
from collections import Counter
from pathlib import Path

import pytest

from parlai_empathy.ratings.files.outside_ratings import read_ratings
from parlai_empathy.ratings.study import csv_tables, results
from parlai_empathy.ratings.study.web.routes import MAX_BODY_BYTES


def means(study, **options):
    found = results.rating_set(study, **options)
    return {(r.system, r.score) for r in found.ratings}


def test_a_study_fills_evenly_blind_and_without_repeats(make_site):
    site = make_site(items=8, items_per_rater=4)
    for _ in range(6):
        pages = site.rater().finish()
        assert not any("secret" in page or "conv:" in page for page in pages)
        stories = [found[1] for page in pages if (found := re.search(r"Story (\d+)", page))]
        assert len(stories) == len(set(stories)) == 4
        assert sum("This is a check" in page for page in pages) == 1
        assert 'id="code"' in pages[-1]
    assert [done for _, done, _ in results.progress(site.study)] == [8, 8, 8]
    assert means(site.study) == {("gold", 5), ("secret_warm", 4), ("secret_cold", 2)}
    assert site.client().post(site.link, data={"consent": "yes"}).status_code == 410


def test_a_verdict_follows_its_system_to_either_side(make_site):
    site = make_site("pairwise")
    for _ in range(6):
        site.rater().finish()
    found = results.rating_set(site.study).preferences
    assert Counter(p.system_a for p in found) == {"secret_warm": 27, "secret_cold": 27}
    assert {p.in_name_order().outcome for p in found} == {-1}
    assert set(Counter((p.item, p.aspect) for p in found).values()) == {3}


@pytest.mark.parametrize("score", ["0", "6", "-1", "3.5", "3.0", "", "three", "\u0663", "1e0"])
def test_a_score_off_the_scale_changes_nothing(make_site, score):
    site = make_site()
    rater = site.rater()
    form = {**rater.form(), "q_fluency": score}
    before = site.dump()
    assert rater.post(form).status_code == 422
    assert site.dump() == before


def test_other_bad_requests_change_nothing(make_site):
    site = make_site()
    rater, other, client = site.rater("one"), site.rater("two"), site.client()
    answered = rater.form()
    assert rater.post(answered).status_code == 303
    form, theirs, before = rater.form(), other.form(), site.dump()
    padded = {**form, "padding": "x" * MAX_BODY_BYTES}
    chunks = iter([b"padding=", *[b"x" * 1024] * 65])
    wrong = {"Authorization": f"Bearer {site.study.link_token}"}
    statuses = {
        "another's item": rater.post(theirs),
        "repeated": rater.post({**answered, "q_empathy": "1"}),
        "oversized": rater.post(padded),
        "oversized in chunks": client.post(rater.path, content=chunks),
        "two answers": rater.post({**form, "q_empathy": ["1", "2"]}),
        "not UTF-8": client.post(rater.path, content=b"\xff"),
        "no rater's token": client.post("/rate/guess", data=form),
        "no link": client.post("/join/gu\u00e9ss", data={"consent": "yes"}),
        "no consent": client.post(site.link, data={"rater": "three"}),
        "another's id": client.post(site.link, data={"consent": "yes", "rater": "one"}),
        "no owner's token": client.get("/results/ratings.csv"),
        "wrong owner's token": client.get("/results/raters.csv", headers=wrong),
        "no proxy's token": client.post("/reply", json={"agent": 0, "history": ["Hi"]}),
    }
    assert {name: response.status_code for name, response in statuses.items()} == {
        "another's item": 403,
        "repeated": 409,
        "oversized": 413,
        "oversized in chunks": 413,
        "two answers": 422,
        "not UTF-8": 400,
        "no rater's token": 404,
        "no link": 404,
        "no consent": 422,
        "another's id": 409,
        "no owner's token": 401,
        "wrong owner's token": 401,
        "no proxy's token": 401,
    }
    assert site.dump() == before


def test_a_rater_comes_back_to_the_same_item_and_code(make_site):
    site = make_site()
    rater = site.rater("W1")
    key = rater.key()
    again = rater.client.post(site.link, data={"consent": "yes", "rater": "W1"})
    assert (again.headers["location"], rater.key()) == (f"..{rater.path}", key)
    last = rater.finish()[-1]
    [(name, items, code, flag, link, *_)] = csv_tables.raters_table(site.study)[1]
    assert (name, items, flag, link) == ("W1", 3, "", rater.path)
    assert code and code in last and last == rater.page()


def test_prolific_gets_its_id_and_its_code(make_site):
    site = make_site(completion_code="C1ABC")
    consent = site.client().get(site.link, params={"PROLIFIC_PID": "5f3a"}).text
    assert 'name="rater" value="5f3a"' in consent and "upsetting" in consent
    assert "C1ABC" not in consent and "C1ABC" in site.rater("5f3a").finish()[-1]


def test_an_abandoned_item_goes_to_someone_else(make_site):
    site = make_site("pairwise", items=1, raters_per_item=1, checks=0)
    absent, waiting = site.rater(), site.rater()
    form = absent.form()
    assert "Nothing to rate" in waiting.page()
    site.clock.now += 16 * 60
    assert "Story" in waiting.page()
    assert absent.post(form).status_code == 410
    waiting.finish()
    assert [done for _, done, _ in results.progress(site.study)] == [1]
    assert 'id="code"' not in absent.page()


def test_a_late_answer_counts_if_nobody_took_the_item(make_site):
    rater = make_site(checks=0).rater()
    assert rater.post(rater.form(), seconds=3600).status_code == 303


def test_flagged_raters_are_reported_and_their_items_rated_again(make_site):
    site = make_site(items=3)
    site.rater("careless").finish("5")
    site.rater("hasty").finish(seconds=1)
    for _ in range(3):
        site.rater().finish()
    found = results.rating_set(site.study)
    assert [(e.rater, e.reason, e.answers) for e in found.exclusions] == [
        (f"rater-{site.study.design.id[:6]}-1", "failed an attention check", 9),
        (f"rater-{site.study.design.id[:6]}-2", "median time under 3 s", 9),
    ]
    assert Counter(r.system for r in found.ratings) == dict.fromkeys(site.study.design.systems, 9)
    kept = results.rating_set(site.study, keep_flagged=True)
    assert (len(kept.ratings), kept.exclusions) == (45, [])
    assert "Flagged raters were kept in" in kept.notes[0]


@pytest.mark.parametrize("kind", ["likert", "pairwise"])
def test_markup_stays_text_and_the_csv_reads_back(make_site, markup, tmp_path, kind):
    site = make_site(kind, suffix=markup)
    pages = [site.client().get(site.link, params={"workerId": markup}).text]
    pages += site.rater(markup).finish()
    site.rater("hasty").finish(seconds=1)
    assert sum("&lt;img" in page for page in pages) >= 3
    assert not any("<img" in page for page in pages)
    owner = {"Authorization": f"Bearer {site.study.owner_token}"}
    for name in ("raters", "ratings"):
        served = site.client().get(f"/results/{name}.csv", headers=owner)
        cells = [cell for row in csv.reader(io.StringIO(served.text)) for cell in row]
        assert (f"'{markup}" in cells) == (name == "raters")
        assert not any(cell.startswith("=") for cell in cells)
    (tmp_path / "ratings.csv").write_bytes(served.content)
    read, direct = read_ratings(tmp_path / "ratings.csv"), results.rating_set(site.study)
    assert (read.ratings, read.preferences) == (direct.ratings, direct.preferences)
    assert (read.exclusions, read.texts) == (direct.exclusions, direct.texts)


def test_an_answer_is_acknowledged_only_once_it_is_flushed(make_site, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    rater = make_site().rater()
    monkeypatch.setattr("os.fsync", fail)
    assert rater.post(rater.form()).status_code == 503


def test_answers_outlive_a_killed_server(tmp_path):
    script = Path(__file__).parents[3] / "projects/human_ratings/load.py"
    serve = (
        "import sys, pathlib; from parlai_empathy.ratings.study import store; "
        "from parlai_empathy.ratings.study.web import serving; "
        "serving.serve(store.Study(pathlib.Path(sys.argv[1])), {}, port=int(sys.argv[3]))"
    )
    measure = runpy.run_path(str(script))["measure"]
    result = measure(tmp_path, raters=10, each=20, kills=1, serve=(sys.executable, "-c", serve))
    assert (result["kills"], result["stored"], result["integrity_check"]) == (1, 200, "ok")
    faults = ("lost", "acknowledged_twice", "stored_twice", "stored_but_not_as_sent")
    assert [result[fault] for fault in faults] == [0, 0, 0, 0]
