"""A study in Chromium, behind a reverse proxy that adds 100 ms each way and a path prefix."""

import csv
import http.client
import os
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from parlai_empathy.ratings.study import csv_tables
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.ratings.study.web.routes import make_app

DELAY_SECONDS = 0.1
PREFIX = "/lab/study"
PHONE = {"width": 360, "height": 740}
DESK = {"width": 1000, "height": 800}


class SlowProxy(ThreadingHTTPServer):
    """Forwards to one port of loopback. With `tls`, an SSLContext, it speaks HTTPS."""

    request_queue_size = 64

    def __init__(self, port, tls=None):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.behind, self.scheme, self.posts = port, "https" if tls else "http", 0
        if tls:
            self.socket = tls.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        self.address = f"{self.scheme}://127.0.0.1:{self.server_port}{PREFIX}"

    def handle_error(self, request, client_address):
        """A browser hangs up on the first request of a double click."""


class _Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        if not self.path.startswith(PREFIX + "/"):
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.posts += self.command == "POST"
        time.sleep(DELAY_SECONDS)
        added = {"X-Forwarded-For": "127.0.0.1", "X-Forwarded-Proto": self.server.scheme}
        behind = http.client.HTTPConnection("127.0.0.1", self.server.behind)
        behind.request(self.command, self.path[len(PREFIX) :], body, {**self.headers, **added})
        response = behind.getresponse()
        content = response.read()
        behind.close()
        time.sleep(DELAY_SECONDS)
        self.send_response_only(response.status)
        for name, value in response.getheaders():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = forward

    def log_message(self, *args):
        pass


class Lab(ExitStack):
    """Serves studies and opens browsers, and closes them all at the end."""

    def __init__(self, browser, on_loopback, make_study, responders, verdict):
        super().__init__()
        self._browser, self._on_loopback = browser, on_loopback
        self.make_study, self.responders, self.verdict = make_study, responders, verdict
        #: The server's clock stands still, but for these seconds.
        self.skipped, self._start = 0, time.time()

    def now(self):
        return self._start + self.skipped

    def serve(self, study, tls=None, **options):
        self.study = study
        served = self.enter_context(Study(study.folder))  # The server's thread needs its own.
        app = make_app(served, self.responders, clock=self.now, **options)
        return self.put_proxy_before(self._on_loopback(app), tls)

    def put_proxy_before(self, port, tls=None):
        self.proxy = self.enter_context(SlowProxy(port, tls))
        threading.Thread(target=self.proxy.serve_forever, args=(0.01,), daemon=True).start()
        self.callback(self.proxy.shutdown)
        self.link = f"{self.proxy.address}/join/{self.study.link_token}"
        return self.study

    def open(self, address=None, viewport=DESK, **options):
        """Open the link as a new person."""
        context = self._browser.new_context(viewport=viewport, ignore_https_errors=True, **options)
        page = self.enter_context(context).new_page()
        page.goto(address or self.link)
        return page

    def start(self, name="", address=None, **options):
        page = self.open((address or self.link) + (name and f"?PROLIFIC_PID={name}"), **options)
        page.check("[name=consent]")
        click(page, "text=/^Start$/")
        return page

    def tick(self, page, answer=None):
        answer = answer or self.verdict(text_of(page))
        for radio in page.locator(f"#answers [value='{answer}']").all():
            radio.check()

    def save(self, page, answer=None):
        self.tick(page, answer)
        click(page, "#answers button")

    def finish(self, page, answer=None):
        while page.locator("#answers").count():
            self.save(page, answer)

    def table(self, name, folder):
        """Export the study, and give the rows of one file."""
        csv_tables.export_tables(self.study, folder)
        with (folder / f"{name}.csv").open(encoding="utf-8-sig", newline="") as stream:
            return list(csv.DictReader(stream))


def text_of(page):
    return page.inner_text("main")


def click(page, selector):
    with page.expect_navigation():
        page.click(selector)


def double_click(page, selector):
    """The second click comes once the first has left the browser, and before its answer."""
    twice = "button => { button.click(); setTimeout(() => button.click(), 60) }"
    page.locator(selector).first.evaluate(twice)


def look(page, name):
    """Check that the page fits. EMPATHY_SCREENSHOTS names a folder in which to keep it."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    if folder := os.environ.get("EMPATHY_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
