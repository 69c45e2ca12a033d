"""What each paid command sends to a server, and the cache that holds the answers."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import threading
from pathlib import Path

from llm_fixtures import ChatServer

from parlai_empathy.corpora.esconv import STRATEGIES
from parlai_empathy.corpora.labelled import ED_EMOTIONS
from pins.runs import numbered, saved_run
from pins.workspace import ACTIONS, evaluate, parlai

_AGENT = "eval_model -dt test -m empathy/llm --num-examples 3"
_REPLY, _LABEL = f"{_AGENT} -t empathy_sample", f"{_AGENT} -t empathy_situations"
_ESCONV, _ROBOT = f"{_AGENT} -t empathy_esconv", f"{_AGENT} -t empathy_robot --num-examples 2"
_JUDGE = "empathy_judge --items 1"
_REASONING = '{"max_completion_tokens": 500, "temperature": null, "reasoning_effort": "low"}'
#: Each command, less the flags that name the server and the run.
CASES = {
    "reply": _REPLY,
    "reply, shots": f"{_REPLY} --shots 2 --shot-seed 1 --history-size 2",
    "reply, options": f"""{_REPLY} --llm-options '{{"seed": 1, "temperature": 0.5}}'""",
    "reply, reasoning model": f"{_REPLY} --llm-options '{_REASONING}'",
    "reply, shortened": f"{_REPLY} --shots 2 --text-truncate 150 --label-truncate 40",
    "reply, cut off": f"{_REPLY} --label-truncate 3",
    "reply, refused": f"""{_REPLY} --llm-options '{{"user": "moderated"}}'""",
    "label": _LABEL,
    "label, shots and definitions": f"{_LABEL} --shots 2 --llm-definitions true --num-examples 2",
    "label, utterances": f"{_LABEL} --text-source utterances",
    "strategies": f"{_AGENT} -t empathy_strategies --llm-definitions true",
    "esconv": _ESCONV,
    "esconv, shots and definitions": f"{_ESCONV} --shots 1 --llm-definitions true",
    "robot, actions": _ROBOT,
    "robot, actions with shots": f"{_ROBOT} --shots 2 --gold-scenario true",
    "robot, planning": f"{_ROBOT} --stage planning --shots 1",
    "robot, understanding": f"{_ROBOT} --stage understanding",
    "robot, frames": f"{_ROBOT} --videos videos --frames 2",
    "judge": f"{_JUDGE} --runs kind.json gold",
    "judge, pairwise": f"{_JUDGE} --runs kind.json curt.json --pairwise",
    "judge, rubric and options": f"{_JUDGE} --runs kind.json --rubric rubric.json "
    """--llm-options '{"seed": 1}'""",
    "judge, esconv": f"{_JUDGE} --runs support.json",
    "judge, robot": f"{_JUDGE} --runs tea.json --constant false",
    "judge, robot pairwise": f"{_JUDGE} --runs tea.json gold --pairwise --constant false",
    "judge, validation": "empathy_judge --validate ratings.csv --items 3",
    "scenarios": "empathy_scenarios --write written --count 2",
}
_JUDGED_RUNS = {
    "kind": ("empathy_sample", "I am so sorry to hear that."),
    "curt": ("empathy_sample", "Okay."),
    "support": ("empathy_esconv", "That sounds hard."),
    "tea": ("empathy_robot", '<get_tea_puton_table>, <dialogue>:"Tea?"'),
}
_PROFILE = ("Personality", "Profession", "Hobbies", "Social Relationships", "Life Experiences")
_ADDRESS = "<address>"


def _answer(prompt):
    """A plain answer of the kind that the prompt asks for, which varies with its length."""
    size = len(prompt)
    if "first, second or tie" in prompt:
        return ("first", "second", "tie")[size % 3]
    if "one whole number only" in prompt:
        return str(1 + size % 5)
    if prompt.endswith(("Listener:", "Supporter:")):
        return ("Oh no, what happened?", "That sounds hard, I am sorry.")[size % 2]
    if not prompt.endswith("Answer:"):
        return _draft(prompt)
    for labels in (ED_EMOTIONS, STRATEGIES):
        if all(label in prompt for label in labels):
            return labels[size % len(labels)]
    if ACTIONS[0] in prompt:
        return f'<{ACTIONS[size % 4]}>, <dialogue>:"You seem tired."'
    return "Bring some tea, since she comes home weary."


def _draft(prompt):
    number = re.search(r"number (\d+)", prompt)[1]
    if prompt.startswith("Invent"):
        return "\n".join(f"{label}: kind {number}" for label in _PROFILE)
    if "story number" in prompt:
        return f'Scenario: She lost key number {number}.\nDialogue: "Sigh {number}."'
    if "Better:" in prompt:
        better = 1 if "Response 1: <get_tea" in prompt else 2
        return f"Explanation: Tea warms.\nBetter: Response {better}"
    return (
        'Response 1: <get_tea_puton_table>, <dialogue>:"Tea?"\nPlan 1: Bring tea.\n'
        'Response 2: <sit_sofa>, <dialogue>:"Sit."\nPlan 2: Sit down.'
    )


@contextlib.contextmanager
def stand_in():
    def script(content):
        request = server.requests[-1]  # They come one at a time.
        if request.get("user") == "moderated":
            return {"choice": {"message": {"content": None}, "finish_reason": "content_filter"}}
        if request.get("max_tokens") == 3:
            return {"choice": {"message": {"content": "Oh no, what"}, "finish_reason": "length"}}
        return _answer(content if isinstance(content, str) else content[0]["text"])

    with ChatServer() as server:
        server.script = script
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def write_judged_runs():
    for name, (task, reply) in _JUDGED_RUNS.items():
        evaluate(name, f"-t {task} -m fixed_response --fixed-response '{reply}' --num-examples 9")


def run_case(name, server):
    """The case's requests, with their fields in the order sent, and what it made of the answers."""
    server.requests.clear()
    command = f"{CASES[name]} --llm m --llm-url {server.url} -bs 1"
    if command.startswith("empathy_scenarios"):
        shutil.rmtree("written", ignore_errors=True)
        parlai(command)
        result = {"items": numbered(json.loads(Path("written/train.json").read_text()))}
    else:
        parlai(f"{command} --report-filename answered.json")
        run = saved_run("answered")
        model = run["signature"]["model"]
        model["llm_url"] = model["llm_url"].replace(server.url, _ADDRESS)
        result = {"report": run["report"], "model": model}
    return {"requests": numbered(sorted(map(json.dumps, server.requests))), **result}


def observe(server, names=CASES):
    """Each case begins with an empty cache. Gives the cases, and all the files that they cached."""
    write_judged_runs()
    cache, cases, files = _cache_folder(), {}, {}
    for name in names:
        cases[name] = run_case(name, server)
        for path in cache.rglob("*.json"):
            files[path.relative_to(cache).as_posix()] = path.read_text()
        shutil.rmtree(cache)
    return cases, files


def _cache_folder():
    return Path(os.environ["EMPATHY_CACHE"], "llm")


def _cached_name(url, body):
    """Where cache format 1 keeps an answer. Written out, so that it cannot follow the source."""
    content = json.dumps([1, url, json.loads(body)], sort_keys=True)
    key = hashlib.sha256(content.encode()).hexdigest()
    return f"{key[:2]}/{key}.json"


def restore_cache(cache, cases, url):
    """Unpack a release's cache as it would be had the server been at `url`.

    An answer's name is a hash of the address and the request. Finding every answer under its
    released name proves that `_cached_name` is the release's rule.
    """
    bodies = {
        body for case in cases.values() for n, body in case["requests"].items() if n != "count"
    }
    renamed = {_cached_name(cache["url"], body): _cached_name(url, body) for body in bodies}
    renamed["format.json"] = "format.json"
    assert renamed.keys() == cache["files"].keys()
    for name, text in cache["files"].items():
        path = _cache_folder() / renamed[name]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
