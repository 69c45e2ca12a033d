"""The check of a study's address, and the manual's HTTPS recipe, on loopback."""

import os
import re
import shutil
import socket
import sqlite3
import subprocess
import textwrap
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
import requests
from fastapi.responses import RedirectResponse

from parlai_empathy.cli.program import main
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study import results
from parlai_empathy.ratings.study.crowds import address
from parlai_empathy.ratings.study.exits import NO_CONSENT, Exit, save_exits
from parlai_empathy.ratings.study.store import FILE_NAME, Study
from parlai_empathy.ratings.study.web.routes import make_app

MANUAL = Path(__file__).parents[3] / "docs/https.md"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def closed_port():
    with socket.socket() as bound:  # Bound but not listening: connections are refused.
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def check(study, site):
    address.check_link(study, address.raters_link(study, site))


def test_an_address_as_people_write_it(make_study):
    study = make_study()
    link = f"https://example.org/join/{study.link_token}"
    for text in ("example.org", " https://example.org/ ", "HTTPS://example.org", f"{link}?a=1"):
        assert address.raters_link(study, text) == link
    assert "org/lab/join/" in address.raters_link(study, "example.org/lab/")
    for text, message in (
        ("http://example.org", "need https"),
        ("https://example.org/join/abc", "another study"),
        *((odd, "write it as") for odd in ("", "ftp://a.org", "a.org:x", "https://[", "a b.org")),
    ):
        with pytest.raises(EmpathyError, match=message):
            address.raters_link(study, text)


def test_local_names_are_told_from_public_ones():
    local = ("localhost:8750", "127.0.0.1", "[::1]", "192.168.1.4", "laptop", "laptop.local")
    assert all(address.is_local(f"https://{host}/join/a") for host in local)
    assert not address.is_local("https://study.example.org/join/a")


def test_the_check_stores_nothing_and_names_each_fault(make_site, on_loopback, closed_port, capsys):
    site = make_site()
    site.app.get("/moved/join/{link}")(lambda link: RedirectResponse("/login"))
    served, before = f"http://127.0.0.1:{on_loopback(site.app)}", site.dump()
    assert main(["study", "check", str(site.study.folder), "--address", served]) == 0
    output = capsys.readouterr().out
    assert f"{served}{site.link} reaches" in output and "a local one" in output
    assert site.dump() == before
    for study, text, message in (
        (site.study, f"http://127.0.0.1:{closed_port}", r"no answer \(.*refused"),
        (site.study, f"{served}/lab", "link gives 404"),
        (make_site().study, served, "it is another study"),
        (make_site().study, f"{served}/moved", "sends raters on to /login"),
    ):
        with pytest.raises(EmpathyError, match=message):
            check(study, text)


def test_a_served_copy_that_lacks_the_codes_is_noticed(make_study, on_loopback, tmp_path):
    study = make_study()
    (tmp_path / "copy").mkdir()
    with closing(sqlite3.connect(study.folder / FILE_NAME)) as database:
        database.execute("VACUUM INTO ?", (str(tmp_path / "copy" / FILE_NAME),))
    save_exits(study, {NO_CONSENT: Exit("CNOCONSENT")})
    with Study(tmp_path / "copy") as copy, pytest.raises(EmpathyError, match="serves a copy"):
        check(study, f"http://127.0.0.1:{on_loopback(make_app(copy))}")


@pytest.fixture
def caddy(tmp_path):
    """Run the manual's Caddyfile in front of a port, and give its address and certificate.

    It is changed only to keep it on loopback, with a certificate of the test's own. With
    `auto_https off` Caddy asks no authority for one, and installs none.
    """
    if not (shutil.which("caddy") and shutil.which("openssl")):
        pytest.skip("needs caddy and openssl on PATH")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)

    def start(upstream):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        recipe = re.search(r"```caddyfile\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
        site = f"https://127.0.0.1:{port}"
        for public, local in {
            "admin off": "admin off\nauto_https off\nocsp_stapling off",
            "study.example.org {": f"{site} {{\nbind 127.0.0.1\ntls {certificate} {key}",
            "127.0.0.1:8750": f"127.0.0.1:{upstream}",
        }.items():
            assert recipe.count(public) == 1
            recipe = recipe.replace(public, local)
        (tmp_path / "Caddyfile").write_text(textwrap.dedent(recipe))
        process = subprocess.Popen(
            ["caddy", "run", "--config", "Caddyfile"],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)},
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        for _ in range(600):
            assert process.poll() is None
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.05)
        return site, str(certificate)

    with ExitStack() as stack:
        yield start


def test_the_manuals_https_recipe(make_site, on_loopback, caddy, closed_port, monkeypatch):
    site = make_site("pairwise", items=3, raters_per_item=1, checks=0, min_seconds=0)
    study, (public, certificate) = site.study, caddy(on_loopback(site.app))
    with pytest.raises(EmpathyError, match="would refuse its HTTPS.*self.signed"):
        check(study, public)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
    check(study, public)
    with requests.Session() as browser:
        page = browser.post(public + site.link, {"consent": "yes", "rater": "ann"})
        while item := re.search(r'name="item" value="(\w+)"', page.text):
            answers = {f"q_{aspect}": "a" for aspect in study.design.rubric.aspects}
            page = browser.post(page.url, {"item": item[1], **answers})
        assert page.url.startswith(public) and {c.secure for c in browser.cookies} == {True}
    assert [done for _, done, _ in results.progress(study)] == [3]
    with pytest.raises(EmpathyError, match="the proxy answers 502"):
        check(study, caddy(closed_port)[0])
