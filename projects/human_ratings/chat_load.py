"""Scripted raters chat at once with `empathy/llm`, whose server is a slow stand-in on loopback.

    python projects/human_ratings/chat_load.py [--merge-into projects/human_ratings]

The stand-in never answers the first rater, and gives the second HTTP 500 at every attempt.
"""

import argparse
import html
import json
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

from parlai_empathy.benchmark.archive import replace_section
from parlai_empathy.ratings.study.store import Study

EMPATHY_STUDY = (str(Path(sys.executable).with_name("empathy")), "study")
HANGS, FAILS = "This one hangs.", "This one fails."
#: How much longer than the agent a reply may take.
SPARE_SECONDS = 2


class StandIn(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Completions)
        self.seconds = 0.0
        self.stopped = threading.Event()


class _Completions(BaseHTTPRequestHandler):
    server: StandIn

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        if self.server.stopped.wait(None if HANGS in request else 0):
            return
        if FAILS not in request:
            time.sleep(self.server.seconds)
        choice = {"message": {"content": "I hear you."}, "finish_reason": "stop"}
        body = json.dumps({"model": "stand-in", "choices": [choice]}).encode()
        self.send_response(500 if FAILS in request else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: Any) -> None:
        pass


@dataclass(frozen=True)
class Sent:
    text: str
    status: int
    #: From sending the message to having the page with its reply, or its error.
    seconds: float
    is_in_box: bool


def chat(link: str, texts: list[str], together: threading.Barrier) -> list[Sent]:
    sent = []
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=300) as client:
        page = client.post(link, data={"consent": "yes"})
        form = {"item": re.findall(r'name="item" value="(\w+)"', page.text)[0], "side": "0"}
        together.wait()
        for position, text in enumerate(texts):
            start = time.perf_counter()
            page = client.post(page.url, data=form | {"position": str(position), "text": text})
            is_in_box = f'name="text" value="{text}"' in html.unescape(page.text)
            sent.append(Sent(text, page.status_code, time.perf_counter() - start, is_in_box))
    return sent


def measure(folder: Path, raters: int, turns: int, seconds: float) -> dict[str, Any]:
    scripts = [[HANGS], [FAILS]]
    scripts += [[f"Story {n}, part {turn}." for turn in range(turns)] for n in range(2, raters)]
    environment = os.environ | {"EMPATHY_CACHE": str(folder / "cache"), "OPENAI_API_KEY": ""}
    with StandIn() as stand_in:
        threading.Thread(target=stand_in.serve_forever, daemon=True).start()
        agent = f"llm=-m empathy/llm --llm m --llm-url http://127.0.0.1:{stand_in.server_port}/v1"
        create = [*EMPATHY_STUDY, "create", str(folder), "--kind", "chat", "--agent", agent]
        create += ["--situations", "sample", "--items", str(raters), "--checks", "0"]
        subprocess.run(create, check=True, env=environment, stdout=subprocess.DEVNULL)
        stand_in.seconds = seconds
        serve = [*EMPATHY_STUDY, "serve", str(folder), "--port", "0"]
        with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
            try:
                link = next(line for line in server.stdout or () if "/join/" in line).split()[-1]
                together, load = threading.Barrier(raters), os.getloadavg()[0]
                with ThreadPoolExecutor(raters) as pool:
                    chats = list(pool.map(lambda texts: chat(link, texts, together), scripts))
            finally:
                server.kill()
                stand_in.stopped.set()
                stand_in.shutdown()
    with Study(folder) as study:
        stored = {row["message"] for row in study.rows("SELECT message FROM exchanges")}
    [hung], [failed], *others = chats
    replies = [sent for of_rater in others for sent in of_rater]
    times = [sent.seconds for sent in replies]
    machine = f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    return {
        "raters": raters,
        "agent_seconds": seconds,
        "messages_of_the_others": len(replies),
        "answered": sum(sent.status == 200 and sent.text in stored for sent in replies),
        "reply_seconds": {
            "median": round(statistics.median(times), 2),
            "slowest": round(max(times), 2),
        },
        "seconds_until_told": {"hung": round(hung.seconds, 1), "failed": round(failed.seconds, 1)},
        "texts_lost": sum(
            sent.text not in stored and not sent.is_in_box for sent in (hung, failed, *replies)
        ),
        "machine": machine,
        "load_average_before": round(load, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--raters", type=int, default=20)
    parser.add_argument("--turns", type=int, default=3, help="Messages a rater.")
    parser.add_argument("--seconds", type=float, default=5, help="The agent's time for a reply.")
    parser.add_argument("--merge-into", type=Path, help="Keep the result in this study's folder.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        result = measure(Path(folder), args.raters, args.turns, args.seconds)
    text = json.dumps(result, indent=2)
    print(text)
    if args.merge_into:
        replace_section(args.merge_into, "Live chat (chat_load.py)", f"```json\n{text}\n```")
    is_slow = result["reply_seconds"]["slowest"] > args.seconds + SPARE_SECONDS
    is_short = result["answered"] < result["messages_of_the_others"]
    sys.exit(bool(is_slow or is_short or result["texts_lost"]))


if __name__ == "__main__":
    main()
