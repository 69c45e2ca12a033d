"""Time `eval_model` against a loopback server that takes 200 ms: 1 and 16 requests at a time."""

import contextlib
import io
import json
import os
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from parlai.scripts.eval_model import EvalModel

LATENCY_SECONDS = 0.2
EXAMPLES = 320


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 64


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        time.sleep(LATENCY_SECONDS)
        body = json.dumps({"choices": [{"message": {"content": "proud"}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args: object) -> None:
        pass


def seconds(url: str, batchsize: int, examples: int) -> float:
    """The whole evaluation, loading the corpus included, with an empty cache."""
    with tempfile.TemporaryDirectory() as cache, contextlib.redirect_stdout(io.StringIO()):
        os.environ["EMPATHY_CACHE"] = cache
        start = time.perf_counter()
        EvalModel.main(
            task="empathy_situations",
            model="empathy/llm",
            llm="slow",
            llm_url=url,
            batchsize=batchsize,
            subset=examples,
            loglevel="error",
        )
        return time.perf_counter() - start


def main() -> None:
    os.environ.pop("OPENAI_API_KEY", None)
    with SlowServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        seconds(url, 1, 1)  # Imports are paid for once, here.
        alone, together = (seconds(url, size, EXAMPLES) for size in (1, 16))
        server.shutdown()
    print(f"{EXAMPLES} examples: {alone:.1f} s one at a time, {together:.1f} s with 16")
    print(f"{alone / together:.1f} times as fast")


if __name__ == "__main__":
    main()
