"""Time simulated conversations against a loopback server that takes 200 ms: 1 and 16 at once."""

import json
import os
import tempfile
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from parlai_empathy import evaluate

LATENCY_SECONDS = 0.2
CARDS, TURNS = 16, 6


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 64


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(LATENCY_SECONDS)
        # No two answers are alike, so that the cache spares no request.
        text = "+1" if b"whole number" in request else f"It is about item {zlib.crc32(request)}."
        body = json.dumps({"choices": [{"message": {"content": text}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object) -> None:
        pass


def timed(url: str, batchsize: int, cards: int) -> tuple[float, float]:
    """The seconds and the requests of a whole evaluation, with an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["EMPATHY_CACHE"] = folder
        file = Path(folder, "cards.txt")
        file.write_text("".join(f"You have trouble number {n}.\n" for n in range(cards)))
        models = {"llm": "bot", "llm_url": url, "seeker": "seeker", "seeker_url": url}
        models["profile_encoder"] = "none"  # The profile goes by words, and needs no download.
        start = time.perf_counter()
        report = evaluate(
            "empathy_seeker", "empathy/llm", cards=file, turns=TURNS, batchsize=batchsize, **models
        ).report
        return time.perf_counter() - start, report["llm_requests"] + report["llm_seeker_requests"]


def main() -> None:
    os.environ.pop("OPENAI_API_KEY", None)
    with SlowServer(("127.0.0.1", 0), Handler) as server, tempfile.TemporaryDirectory() as data:
        os.environ["PARLAI_DATAPATH"] = data  # With one such folder, the profile is fitted once.
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        timed(url, 1, 1)  # Imports and the profile's fitting are paid for here.
        results = {size: timed(url, size, CARDS) for size in (1, 16)}
        server.shutdown()
    for size, (seconds, requests) in results.items():
        print(f"{size:2} at once: {requests:.0f} requests in {seconds:.1f} s")
    print(f"{results[1][0] / results[16][0]:.1f} times as fast")


if __name__ == "__main__":
    main()
