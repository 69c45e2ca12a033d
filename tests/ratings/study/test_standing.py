"""Who has done what, the places that are left, and the preview, which changes neither."""

import html
import re

import pytest

from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study import exits, raters, results, standing
from parlai_empathy.ratings.study.web.preview import preview_token
from parlai_empathy.ratings.study.web.routes import make_app


def test_places_follow_those_who_work_walk_away_and_are_flagged(make_site):
    site = make_site(items=3)

    def state():
        outcomes = [rater.outcome for rater in standing.standings(site.study, site.clock.now)]
        return standing.places_needed(site.study, site.clock.now), outcomes

    assert state() == (3, [])
    absent = site.rater()
    assert state() == (2, ["working"])
    absent.page()
    site.rater().finish("5")
    assert state() == (2, ["working", "completed"])
    site.clock.now += 16 * 60
    assert state() == (3, ["walked_away", "completed"])
    for needed in (2, 1, 0):
        site.rater().finish()
        assert state()[0] == needed
    assert all(done == wanted for _, done, wanted in results.progress(site.study))


def test_an_item_needs_as_many_people_as_verdicts(make_study):
    study = make_study("pairwise", items=2, items_per_rater=10, raters_per_item=3)
    assert (study.design.share, standing.places_needed(study)) == (2, 3)


def test_the_link_names_its_study_and_looking_stores_nothing(make_site):
    site = make_site("pairwise", items=1, raters_per_item=1, checks=0)
    rater = site.rater()
    rater.page()
    site.clock.now += 16 * 60  # The item is overdue, and a look must not release it.
    before, client = site.dump(), site.client()
    responses = [
        client.get(site.link),
        client.get(site.link, params={"rater": "x" * 101}),
        client.get("/join/wrong"),
        rater.client.get(site.link),
    ]
    assert [response.status_code for response in responses] == [200, 422, 404, 303]
    assert {response.headers["X-Empathy-Study"] for response in responses} == {site.study.design.id}
    assert "Before you start" in responses[0].text and site.dump() == before


def test_a_completion_code_does_not_replace_a_crowd_sites(make_study):
    study, theirs = make_study(), {exits.COMPLETED: exits.Exit("C1", "https://site.invalid/C1")}
    exits.save_exits(study, theirs)
    make_app(study, completion_code="C1")
    with pytest.raises(EmpathyError, match="the crowd site expects C1"):
        make_app(study, completion_code="C2")
    assert exits.load_exits(study) == theirs


def test_pseudonyms_keep_a_models_mark_and_hide_ids_that_are_nearly_alike(make_site):
    site = make_site()
    for name in ("Ann Lee", "ann lee", "tiny (model)"):
        site.rater(name).finish()
    ratings = results.rating_set(site.study)
    first, second, model = (rater.pseudonym for rater in standing.standings(site.study))
    assert ratings.model_raters == [model] and "lee" not in repr(ratings).lower()
    assert ratings.notes[0].startswith(f"Warning: {first} and {second} are counted as different")
    other = make_site().study
    assert raters.pseudonym(other, raters.add_rater(other, "Ann Lee")) != first


@pytest.mark.parametrize("kind", ["likert", "pairwise", "chat", "collection"])
def test_a_preview_can_be_finished_alone_and_leaves_the_study_as_it_was(make_site, kind):
    site = make_site(kind, turns=1, items=2, items_per_rater=2, raters_per_item=1)
    before, client = site.dump(), site.client()
    link = f"/preview/join/{preview_token(site.study)}"
    assert 'id="preview"' in client.get(link).text
    assert client.get(f"/preview{site.link}").status_code == 404
    joined = client.post(link, data={"consent": "yes", "rater": "me"})
    path = "/preview" + joined.headers["location"].removeprefix("..")
    for _ in range(30):
        page = client.get(path).text
        assert 'id="preview"' in page and "secret" not in page
        if "end of the preview" in page:
            break
        form = dict(re.findall(r'name="(item|position|emotion)" value="([^"]+)"', page))
        if 'id="answers"' in page:
            answer = site.verdict(html.unescape(page))
            form |= {f"q_{aspect}": answer for aspect in site.study.design.rubric.aspects}
        elif kind == "chat" or form:
            form |= {"side": 0, "text": "Hello"}
        if form:
            assert client.post(path, data=form).status_code == 303
    assert "end of the preview" in page and 'id="code"' not in page
    assert site.dump() == before and not client.cookies
