"""Have a release write one file of each format. Only `pin_release.py` runs this."""

import gzip
import itertools
import json
import re
import shutil
from pathlib import Path

from fastapi.testclient import TestClient

from parlai_empathy.runs import LOG_FIELDS
from parlai_empathy.study.rubric import load_rubric
from parlai_empathy.study.store import Study
from parlai_empathy.study.web import make_app
from pins import llm
from pins.workspace import evaluate, parlai, write_encoder

_RECIPE = """format = 1

[defaults]
test = "-t empathy_situations -dt test --num-examples {examples}"

[budgets.smoke]
examples = 3

[budgets.cpu]
examples = 48

[[rows]]
name = "linear"
group = "Emotions"
train = "-t empathy_situations -m empathy/classifier --backend linear"
eval = "{test}"
published = { accuracy = 0.43 }

[[rows]]
name = "linear-cut"
eval = "{test} -mf {model:linear} --ed-cut true"
budgets = ["cpu"]
"""
_SMALL = "--items 2 --items-per-rater 2 --rubric stored/rubric.json"
_STUDIES = {
    "likert": f"{_SMALL} --runs stored/replies.json --raters-per-item 2",
    "pairwise": f"{_SMALL} --runs stored/replies.json stored/fixed.json --raters-per-item 2",
    "chat": f"{_SMALL} --agent 'lexical=-m empathy/lexical --pool sample' --turns 1 --checks 0",
    "collection": "--items 2",
}


def store(target):
    """Write the files into `stored`, in the workspace, and move that folder to `target`."""
    Path("stored").mkdir()
    rubric = load_rubric(Path("rubric.json")).as_json()
    Path("stored/rubric.json").write_text(json.dumps(rubric) + "\n")
    _store_runs()
    _store_studies()
    write_encoder("encoder")
    parlai("empathy_judge --fit ratings.csv --encoder encoder --rater stored/rater.json")
    with llm.stand_in() as server:
        served = f"--llm m --llm-url {server.url} -bs 1"
        parlai(f"empathy_scenarios --write stored/written --count 2 {served}")
        judged = "--runs stored/replies.json gold --items 2"
        parlai(f"empathy_judge {judged} {served} -rf stored/judged.json")
    _store_benchmark()
    for path in sorted(Path("stored").rglob("*")):
        # A trained model is large, and logs and ParlAI's metadata name the machine.
        if path.name.startswith("model") or path.suffix in (".log", ".metadata"):
            path.unlink()
        elif path.suffix == ".json":
            _without_home(path)
        elif path.suffix == ".sqlite":  # Nearly all of it is empty pages.
            Path(f"{path}.gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
            path.unlink()
    shutil.move("stored", target)


def _without_home(path):
    """The one edit made to what the release wrote: ParlAI records where it is installed."""
    path.write_text(re.sub(r'("parlai_home": )"[^"]*"', r'\1""', path.read_text()))


def _store_runs():
    few = f"--num-examples 5 --log-keep-fields {LOG_FIELDS}"
    fixed = "-m fixed_response --fixed-response"
    evaluate("stored/replies", f"-t empathy_sample -m empathy/lexical --pool sample {few}")
    evaluate("stored/fixed", f"-t empathy_sample {fixed} 'Oh, I am sorry to hear that.' {few}")
    evaluate("stored/labels", f"-t empathy_situations -mf classifier {few}")
    evaluate("stored/robot", f"""-t empathy_robot {fixed} '<sit_sofa>, <dialogue>:"Hi."'""")
    parlai("empathy_score stored/replies.json -rf stored/scored.json")
    parlai("empathy_score stored/fixed.json --protocol paper -rf stored/scored_paper.json")
    parlai(
        "empathy_score actions.txt -t empathy_robot --stage actions -rf stored/scored_robot.json"
    )


def _store_studies():
    for kind, flags in _STUDIES.items():
        parlai(f"empathy_study create stored/{kind} --kind {kind} --min-seconds 0 {flags}")
        with Study(Path("stored", kind)) as study:
            clock = itertools.count(1000)
            responders = {"lexical": lambda history: f"I hear you: {history[-1]}"}
            app = make_app(study, responders, clock=clock.__next__)
            count = 4 if kind == "likert" else 2
            raters = [_Rater(app, study, f"script-{n}") for n in range(count)]
            if kind == "collection":
                _hold_conversations(*raters)
            for number, rater in enumerate(raters):
                rater.finish(number)
    parlai("empathy_study export stored/likert --out stored/exported")
    parlai("empathy_study analyze stored/likert -rf stored/analysis.json")


class _Rater:
    """A script that takes part through the study's pages."""

    def __init__(self, app, study, name):
        self._client, self._design = TestClient(app, follow_redirects=False), study.design
        form = {"consent": "yes", "rater": name}
        joined = self._client.post(f"/join/{study.link_token}", data=form)
        self._path = joined.headers["location"].removeprefix("..")

    def find(self, pattern):
        match = re.search(pattern, self._client.get(self._path).text)
        return match and match[1]

    def item(self):
        return self.find(r'name="item" value="([^"]+)"')

    def post(self, **form):
        answered = self._client.post(self._path, data={"item": self.item(), **form})
        assert answered.status_code == 303, answered.text

    def rate(self, number):
        choices = self._design.choices
        choice = self.find(r"Choose (\d+) for every") or choices[number % len(choices)]
        if side := self.find(r"(?s)(Choose this reply.*good years|good years.*Choose this reply)"):
            choice = "a" if side.startswith("Choose") else "b"
        self.post(**{f"q_{aspect}": choice for aspect in self._design.rubric.aspects})

    def finish(self, number):
        while self.item():
            if self._design.kind == "chat":
                self.post(side=0, position=0, text="My café closed.")
            self.rate(number := number + 1)


def _hold_conversations(first, second):
    for rater, situation in ((first, "I lost my keys."), (second, "I won, at last.")):
        rater.post(emotion=rater.find(r'name="emotion" value="(\w+)"'), text=situation)
    second.item()  # Whoever next loads a page is paired, and listens first.
    for pair in ((first, second), (second, first)):
        for turn in range(5):
            ending = {"end": "yes"} if turn == 4 else {}
            pair[turn % 2].post(text=f"This is turn {turn}, you know.", **ending)
        for rater in pair:
            rater.rate(3)


def _store_benchmark():
    Path("stored/recipe.toml").write_text(_RECIPE)
    parlai("empathy_benchmark --recipe stored/recipe.toml --budget smoke --out stored/benchmark")
    for name in ("report.html", "results.md"):
        Path("stored/benchmark", name).unlink()
