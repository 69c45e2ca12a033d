import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from parlai_empathy.corpora import dailydialog, newsgroups
from parlai_empathy.corpora.files import download as downloads
from parlai_empathy.corpora.files.download import Archive, download, fetch_with_retries, unpack
from parlai_empathy.corpora.files.location import DataLocation, Source, first_file
from parlai_empathy.errors import EmpathyError


def packed(name="inner/train.csv", kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, "elsewhere"
        member.size = 5 if kind == tarfile.REGTYPE else 0
        tar.addfile(member, io.BytesIO(b"hello"))
    return buffer.getvalue()


BODY = packed()
ARCHIVE = Archive(("http://127.0.0.1:9/official/corpus.tar.gz",), hashlib.sha256(BODY).hexdigest())


@pytest.fixture
def mirror(monkeypatch):
    """Answers by `mirror.plan`, one entry a request, and notes the paths in `mirror.asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            step = server.plan.pop(0)
            self.send_response(step if isinstance(step, int) else 200)
            self.send_header("Content-Length", str(len(BODY)))
            self.end_headers()
            self.wfile.write({"cut": BODY[:20], "wrong": BODY[::-1]}.get(step, BODY))

        def log_message(self, *args):
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.plan, server.asked = [], []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("EMPATHY_MIRROR", f"http://127.0.0.1:{server.server_port}/base/")
    monkeypatch.setattr(downloads, "FIRST_PAUSE_SECONDS", 0)
    yield server
    server.shutdown()
    server.server_close()


def test_a_download_is_retried_and_then_kept(mirror, tmp_path):
    mirror.plan = [503, "cut", "whole"]
    source = Source("corpus", lambda f, split: first_file(f, f"inner/{split}.csv"), "", ARCHIVE)
    for _ in range(2):
        [path] = DataLocation(None, tmp_path).files(source, "train")
        assert path.read_text() == "hello"
    assert mirror.asked == ["/base/corpus.tar.gz"] * 3
    assert [path.name for path in tmp_path.iterdir()] == ["corpus"]


@pytest.mark.parametrize(
    ("plan", "cause"), [(["wrong"] * 3, "sha256"), (["cut"] * 3, ""), ([404], "HTTP 404")]
)
def test_a_failed_download_leaves_nothing(mirror, tmp_path, plan, cause):
    mirror.plan = list(plan)
    with pytest.raises(EmpathyError, match=f"cannot download .*corpus.tar.gz .*{cause}"):
        download(ARCHIVE, tmp_path / "corpus")
    assert len(mirror.asked) == len(plan)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "kind"), [("../escaped", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)]
)
def test_an_archive_stays_in_its_folder(tmp_path, name, kind):
    (tmp_path / "a.tar.gz").write_bytes(packed(name, kind))
    with pytest.raises(EmpathyError, match="is a link or leaves the folder"):
        unpack(tmp_path / "a.tar.gz", tmp_path / "corpus")
    assert [path.name for path in tmp_path.iterdir()] == ["a.tar.gz"]


def test_an_archive_has_a_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_ARCHIVE_BYTES", 4)
    (tmp_path / "a.tar.gz").write_bytes(BODY)
    with pytest.raises(EmpathyError, match="unpacks to more"):
        unpack(tmp_path / "a.tar.gz", tmp_path / "corpus")


def test_a_download_has_a_size_limit(mirror, tmp_path, monkeypatch):
    mirror.plan = ["whole"]
    monkeypatch.setattr(downloads, "MAX_ARCHIVE_BYTES", len(BODY) - 1)
    with pytest.raises(EmpathyError, match="the file is too large"):
        download(ARCHIVE, tmp_path / "corpus")
    assert list(tmp_path.iterdir()) == []


def test_a_quick_download_is_silent_and_gives_an_ordinary_file(
    mirror, tmp_path, monkeypatch, capfd
):
    mirror.plan = ["whole"]
    monkeypatch.setattr(downloads, "MAX_ARCHIVE_BYTES", len(BODY))
    fetch_with_retries(ARCHIVE, fetched := tmp_path / "fetched")
    (ordinary := tmp_path / "ordinary").touch()
    assert (fetched.read_bytes(), fetched.stat().st_mode) == (BODY, ordinary.stat().st_mode)
    assert capfd.readouterr() == ("", "")


def on_loopback(archive, server, monkeypatch):
    """The archive with each official address made a path of the test's server."""
    monkeypatch.delenv("EMPATHY_MIRROR")
    base = f"http://127.0.0.1:{server.server_port}/"
    urls = tuple(base + url.partition("://")[2] for url in archive.urls)
    return replace(archive, urls=urls, sha256=ARCHIVE.sha256)


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        (
            dailydialog.SOURCE,
            [
                "/dl.fbaipublicfiles.com/parlai/dailydialog/dailydialog.tar.gz",
                "/parl.ai/downloads/dailydialog/dailydialog.tar.gz",
            ],
        ),
        (
            newsgroups.SOURCE,
            [
                "/ndownloader.figshare.com/files/5975967",
                "/api.figshare.com/v2/file/download/5975967",
            ],
        ),
    ],
    ids=["dailydialog", "newsgroups"],
)
def test_a_refused_address_gives_way_to_the_next(mirror, monkeypatch, tmp_path, source, paths):
    mirror.plan = [403, "whole"]
    download(on_loopback(source.archive, mirror, monkeypatch), tmp_path / "corpus")
    assert mirror.asked == paths
    assert (tmp_path / "corpus/inner/train.csv").read_text() == "hello"


def test_the_error_names_every_address(mirror, monkeypatch, tmp_path):
    mirror.plan = [403, 404]
    with pytest.raises(EmpathyError, match=r"ndownloader.*\(HTTP 403\) or .*api.*\(HTTP 404\)"):
        download(on_loopback(newsgroups.SOURCE.archive, mirror, monkeypatch), tmp_path / "corpus")


def test_a_mirror_may_use_an_archives_usual_name(mirror, tmp_path):
    mirror.plan = [404, "whole"]
    download(replace(newsgroups.SOURCE.archive, sha256=ARCHIVE.sha256), tmp_path / "corpus")
    assert mirror.asked == ["/base/5975967", "/base/20news-bydate.tar.gz"]


@pytest.mark.parametrize("name", ["20news-bydate.tar.gz", "20newsbydate.tar.gz", "5975967"])
def test_the_users_own_newsgroups_archive_is_found(tmp_path, name):
    (tmp_path / "newsgroups").mkdir()
    (tmp_path / "newsgroups" / name).write_bytes(packed("20news-bydate-test/sci.med/1"))
    location = DataLocation(tmp_path, tmp_path / "downloads", may_download=False)
    [post] = newsgroups.read(location.files(newsgroups.SOURCE, "test"), "test")
    assert post.id == "sci.med/1"
