"""Scripted raters against `parlai empathy_study serve`, which is killed while they work.

    python projects/human_ratings/load.py [--merge-into projects/human_ratings]

Each rater sends its next request as soon as the last is answered. The scores are random
numbers: they are checked against the store and thrown away with it.
"""

import argparse
import asyncio
import json
import os
import platform
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import numpy as np

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.core.runs import load_run, save_run
from parlai_empathy.core.signature import make_signature
from parlai_empathy.files import write_text
from parlai_empathy.ratings import rubric
from parlai_empathy.ratings.study import planning
from parlai_empathy.ratings.study.design import Settings
from parlai_empathy.ratings.study.store import Study, create_study

PARLAI_SERVE = (str(Path(sys.executable).with_name("parlai")), "empathy_study", "serve")
SYSTEMS = 4  # And the gold reply.


def make_study(folder: Path, raters: int, each: int) -> None:
    count, runs = max(2 * each, raters * each // SYSTEMS), {}
    for name in (f"system{n}" for n in range(SYSTEMS)):
        asked = (
            {"text": f"Story {n}.", "eval_labels": ["Gold."], "conv_id": f"c{n}", "turn": 2}
            for n in range(count)
        )
        logs = folder / f"{name}.jsonl"
        write_text(
            logs, "".join(json.dumps({"dialog": [[a, {"text": "Oh."}]]}) + "\n" for a in asked)
        )
        save_run(logs.with_suffix(".json"), {}, make_signature({}, {}), {}, logs)
        runs[name] = load_run(logs.with_suffix(".json"))
    settings = Settings(items=count, items_per_rater=each, checks=0, min_seconds=0)
    create_study(folder, planning.plan_replies("likert", runs, True, settings, rubric.LIKERT))


class Crowd:
    def __init__(self, port: int, link: str) -> None:
        self._port, self._link = port, link
        #: The answers that were sent for each item, and those that the server acknowledged.
        self.sent: dict[str, dict[str, str]] = {}
        self.acknowledged: list[str] = []
        #: Sent again after a kill, and found to be stored already.
        self.repeats_refused = 0
        self.milliseconds: dict[str, list[float]] = {"GET": [], "POST": []}

    async def request(self, path: str, form: dict[str, str] | None = None) -> tuple[int, str]:
        """Try until the server is back. The time of the try that was answered is kept."""
        method, body = ("GET", "") if form is None else ("POST", urlencode(form))
        head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
        for _ in range(1200):
            start = time.perf_counter()
            try:
                reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
                try:
                    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
                    reply = (await reader.read()).decode()
                finally:
                    writer.close()
            except OSError:
                reply = ""
            if reply.startswith("HTTP/1.1 303") or reply.rstrip().endswith("</html>"):
                self.milliseconds[method].append(1000 * (time.perf_counter() - start))
                return int(reply.split()[1]), reply
            await asyncio.sleep(0.1)
        raise TimeoutError("the server did not come back")

    async def join(self, number: int) -> str:
        form = {"consent": "yes", "rater": f"script{number}"}
        _, reply = await self.request(f"/join/{self._link}", form)
        return re.findall(r"/rate/\w+", reply)[0]

    async def rate(self, path: str, number: int) -> None:
        draw = random.Random(number)
        while items := re.findall(r'name="item" value="(\w+)"', (await self.request(path))[1]):
            answers = {aspect: str(draw.randint(1, 5)) for aspect in rubric.LIKERT.aspects}
            self.sent[items[0]] = answers
            form = {"item": items[0], **{f"q_{key}": score for key, score in answers.items()}}
            status, _ = await self.request(path, form)
            if status == 303:
                self.acknowledged.append(items[0])
            elif status == 409:
                self.repeats_refused += 1
            else:
                raise RuntimeError(f"an answer got status {status}")


async def drive(command: Sequence[str], crowd: Crowd, raters: int, kill_at: list[int]) -> int:
    """Gives the number of kills. Each comes once so many answers have been acknowledged."""
    server, kills = subprocess.Popen(command, stdout=subprocess.DEVNULL), 0
    try:
        paths = [await crowd.join(number) for number in range(raters)]
        work = asyncio.gather(*(crowd.rate(path, n) for n, path in enumerate(paths)))
        while not work.done():
            if kills < len(kill_at) and len(crowd.acknowledged) >= kill_at[kills]:
                server.kill()
                server.wait()
                server, kills = subprocess.Popen(command, stdout=subprocess.DEVNULL), kills + 1
            await asyncio.sleep(0.01)
        await work
    finally:
        server.kill()
        server.wait()
    return kills


def measure(
    folder: Path, raters: int, each: int, kills: int, serve: Sequence[str] = PARLAI_SERVE
) -> dict[str, Any]:
    make_study(folder, raters, each)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with Study(folder) as study:
        crowd = Crowd(port, study.link_token)
    kill_at = [raters * each * n // (kills + 1) for n in range(1, kills + 1)]
    command = [*serve, str(folder), "--port", str(port)]
    killed = asyncio.run(drive(command, crowd, raters, kill_at))
    with Study(folder) as study:
        rows = study.rows("SELECT * FROM assignments WHERE state = 'done'")
        integrity = study.row("PRAGMA integrity_check")[0]
    stored = {row["token"]: json.loads(row["answers"]) for row in rows}
    views = Counter((row["rater"], row["item"]) for row in rows)
    return {
        "raters": raters,
        "kills": killed,
        "acknowledged": len(crowd.acknowledged),
        "stored_but_reply_lost_and_repeat_refused": crowd.repeats_refused,
        "stored": len(rows),
        "lost": sum(item not in stored for item in crowd.acknowledged),
        "acknowledged_twice": len(crowd.acknowledged) - len(set(crowd.acknowledged)),
        "stored_twice": sum(count - 1 for count in views.values()),
        "stored_but_not_as_sent": sum(crowd.sent.get(k) != got for k, got in stored.items()),
        "integrity_check": integrity,
        "milliseconds": {
            name: {f"p{p}": round(float(np.percentile(times, p)), 1) for p in (50, 95, 99)}
            for name, times in zip(("page", "submit"), crowd.milliseconds.values(), strict=True)
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raters", type=int, default=50)
    parser.add_argument("--each", type=int, default=100, help="Items a rater.")
    parser.add_argument("--kills", type=int, default=3)
    parser.add_argument("--merge-into", type=Path, help="Keep the result in this study's folder.")
    args = parser.parse_args()
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    before = round(os.getloadavg()[0], 1)
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder), args.raters, args.each, args.kills)
    result |= {"machine": machine, "load_average_before": before}
    text = json.dumps(result, indent=2)
    print(text)
    if args.merge_into:
        replace_section(args.merge_into, "The server under load (load.py)", f"```json\n{text}\n```")
    faults = ("lost", "acknowledged_twice", "stored_twice", "stored_but_not_as_sent")
    sys.exit(any(result[fault] for fault in faults))


if __name__ == "__main__":
    main()
