"""Small studies, scripted raters, and a server on loopback. No answer here is a person's."""

import html
import itertools
import json
import re
import shutil
import socket
import threading
from contextlib import ExitStack, closing
from dataclasses import replace

import pytest

from parlai_empathy.core.runs import load_run, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.corpora.conversation import Conversation
from parlai_empathy.ratings.items import System
from parlai_empathy.ratings.study import planning
from parlai_empathy.ratings.study.store import Study, create_study

#: Each system's name, and the word by which a script can tell its replies.
STYLES = {"secret_warm": "Kindly", "secret_cold": "Coldly"}
SCORES = {"Kindly": "4", "Coldly": "2", "Golden": "5"}


@pytest.fixture
def markup():
    return "=1+1 <img src=x onerror=\"document.title='run'\"> ]]> & ${items} \U0001f62d"


@pytest.fixture
def make_run(tmp_path):
    def make(name, word, conversations=20, suffix="", **signature):
        lines = []
        for n in range(conversations):
            dialog = [
                [
                    {
                        "text": f"Story {n}, part {turn}.",
                        "eval_labels": [f"Golden answer {n} {turn}."],
                        "conv_id": f"conv:{n}",
                        "turn": turn,
                    },
                    {"text": f"{word} answer{' so' * (n % 4)} {n}.{suffix}"},
                ]
                for turn in (2, 4)
            ]
            lines.append(json.dumps({"dialog": dialog}) + "\n")
        logs = tmp_path / f"{name}.jsonl"
        logs.write_text("".join(lines))
        save_run(logs.with_suffix(".json"), {}, make_signature(signature, {}), {}, logs)
        return load_run(logs.with_suffix(".json"))

    return make


@pytest.fixture
def make_study(tmp_path, make_run):
    numbers = itertools.count()

    def make(kind="likert", suffix="", rubric=None, **changes):
        small = {"items": 6, "items_per_rater": 3, "turns": 2}
        settings = replace(planning.DEFAULT_SETTINGS[kind], **{**small, **changes})
        rubric = rubric or planning.default_rubric(kind, settings)
        if kind == "collection":
            design = planning.plan_collection(settings, rubric)
        elif kind == "chat":
            told = [Conversation(f"c{n}", (), "sad", f"Situation {n}.") for n in range(20)]
            design = planning.plan_chat(dict.fromkeys(STYLES, System()), told, settings, rubric)
        else:
            runs = {name: make_run(name, word, suffix=suffix) for name, word in STYLES.items()}
            design = planning.plan_replies(kind, runs, kind == "likert", settings, rubric)
        folder = tmp_path / f"study{next(numbers)}"
        create_study(folder, design)
        return stack.enter_context(Study(folder))

    with ExitStack() as stack:
        yield make


@pytest.fixture
def responders():
    def responder(word):
        return lambda history: f"{word} heard {len(history)}: {history[-1]}"

    return {name: responder(word) for name, word in STYLES.items()}


@pytest.fixture
def verdict():
    """The answer that a careful script gives to a page's text."""

    def of(text):
        if asked := re.search(r"Choose (-?\d+) for every", text):
            return asked[1]
        if "Choose this reply" in text:
            return "a" if text.index("Choose this reply") < text.index("good years") else "b"
        replies = text.split("part 4.")[-1]  # A longer context has a gold reply in it.
        words = list(dict.fromkeys(re.findall("|".join(SCORES), replies)))
        if len(words) == 2:
            return "a" if SCORES[words[0]] > SCORES[words[1]] else "b"
        return SCORES[words[0]] if words else "3"

    return of


class Clock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


class ScriptedRater:
    def __init__(self, site, name):
        self._site = site
        self.client = site.client()
        joined = self.client.post(site.link, data={"consent": "yes", "rater": name})
        assert joined.status_code == 303, joined.text
        self.path = joined.headers["location"].removeprefix("..")

    def page(self):
        return self.client.get(self.path).text

    def key(self):
        found = re.search(r'name="item" value="([^"]+)"', self.page())
        return found and found[1]

    def form(self, answer=None):
        answer = answer or self._site.verdict(html.unescape(self.page()))
        aspects = self._site.study.design.rubric.aspects
        return {"item": self.key(), **{f"q_{aspect}": answer for aspect in aspects}}

    def post(self, form, seconds=20):
        self._site.clock.now += seconds
        return self.client.post(self.path, data=form)

    def finish(self, answer=None, seconds=20):
        """Gives the pages that were seen, the last one too."""
        seen = []
        while self.key():
            seen.append(self.page())
            assert self.post(self.form(answer), seconds).status_code == 303
        return [*seen, self.page()]


class Site:
    def __init__(self, study, responders, verdict, **options):
        from parlai_empathy.ratings.study.web.routes import make_app

        self.study, self.clock, self.verdict = study, Clock(), verdict
        self.app = make_app(study, responders, clock=self.clock, **options)
        self.link = f"/join/{study.link_token}"

    def client(self, host="127.0.0.1"):
        from fastapi.testclient import TestClient

        return TestClient(self.app, follow_redirects=False, client=(host, 1))

    def rater(self, name=""):
        return ScriptedRater(self, name)

    def dump(self):
        names = self.study.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        return {n: [tuple(row) for row in self.study.rows(f"SELECT * FROM {n}")] for (n,) in names}


@pytest.fixture
def make_site(make_study, responders, verdict):
    def make(kind="likert", completion_code=None, **settings):
        study = make_study(kind, **settings)
        return Site(study, responders, verdict, completion_code=completion_code)

    return make


@pytest.fixture
def on_loopback():
    """Serve an app from a thread, and give its port."""
    import uvicorn

    def start(app):
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return listener.getsockname()[1]

    with ExitStack() as stack:
        yield start


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium, args=quiet)) as launched,
    ):
        yield launched
