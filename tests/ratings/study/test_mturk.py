"""The real boto3 client against a mock on loopback. Amazon is never reached."""

import csv
import html
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest

from parlai_empathy.cli.program import main
from parlai_empathy.errors import EmpathyError
from parlai_empathy.ratings.study import results
from parlai_empathy.ratings.study.crowds import hits, mturk, mturk_website, task_answers
from parlai_empathy.ratings.study.crowds.imports import store_submissions
from parlai_empathy.ratings.study.standing import standings

REWARD = Decimal("1.00")
ANSWERS = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2005-10-01/"


class Fault(Exception):
    pass


class MockTurk:
    """Follows botocore's service model. It gives 2 results a page, whatever is asked."""

    def __init__(self):
        self.hits, self.assignments, self.tokens, self.calls = [], [], {}, []
        #: Called with the operation, before it is done and after.
        self.before = self.after = lambda operation: None
        self.unlisted = set()

    def handle(self, operation, request):
        self.calls.append((operation, request))
        self.before(operation)
        reply = getattr(self, operation)(request)
        self.after(operation)
        return reply

    def CreateHIT(self, request):
        question, token = request["Question"], request["UniqueRequestToken"]
        assert len(question.encode()) <= 65_535 and max(question) <= "\uffff" and len(token) <= 64
        ElementTree.fromstring(question)
        if token in self.tokens:
            message = f'The HIT with ID "{self.tokens[token]}" already exists.'
            raise Fault("RequestError", message)
        self.tokens[token] = hit_id = f"3{len(self.hits):029}"
        counts = {
            "NumberOfAssignmentsAvailable": request["MaxAssignments"],
            "NumberOfAssignmentsPending": 0,
        }
        expiration = time.time() + request["LifetimeInSeconds"]
        self.hits.append({**request, **counts, "HITId": hit_id, "Expiration": expiration})
        return {"HIT": self.hits[-1]}

    def ListHITs(self, request):
        return self._page(
            "HITs", [h for h in self.hits if h["HITId"] not in self.unlisted], request
        )

    def ListAssignmentsForHIT(self, request):
        found = [a for a in self.assignments if a["HITId"] == request["HITId"]]
        return self._page("Assignments", found, request)

    def GetAssignment(self, request):
        return {"Assignment": self.assignments[int(request["AssignmentId"])]}

    def ApproveAssignment(self, request):
        assignment = self.GetAssignment(request)["Assignment"]
        if assignment["AssignmentStatus"] != "Submitted":
            raise Fault("RequestError", "This operation can be called with a status of: Submitted")
        assignment["AssignmentStatus"] = "Approved"
        return {}

    def UpdateExpirationForHIT(self, request):
        self.hits[int(request["HITId"][1:])]["Expiration"] = request["ExpireAt"]
        return {}

    @staticmethod
    def _page(key, listed, request):
        start = int(request.get("NextToken", 0))
        page = listed[start : start + 2]
        return {key: page, **({"NextToken": str(start + 2)} if page else {})}

    def submit(self, hit, worker, fields, seconds=200):
        answers = "".join(
            f"<Answer><QuestionIdentifier>{name}</QuestionIdentifier>"
            f"<FreeText>{html.escape(text)}</FreeText></Answer>"
            for name, text in fields.items()
        )
        hit["NumberOfAssignmentsAvailable"] -= 1
        start = 1000 * len(self.assignments)
        self.assignments.append(
            {
                "AssignmentId": str(len(self.assignments)),
                "HITId": hit["HITId"],
                "WorkerId": worker,
                "AssignmentStatus": "Submitted",
                "AcceptTime": start,
                "SubmitTime": start + seconds,
                "Answer": '<?xml version="1.0" encoding="ASCII"?><QuestionFormAnswers '
                f'xmlns="{ANSWERS}QuestionFormAnswers.xsd">{answers}</QuestionFormAnswers>',
            }
        )

    def fail_once(self, moment, operation, code):
        def fail(current):
            if current == operation:
                setattr(self, moment, lambda operation: None)
                raise Fault(code, "Rate exceeded")

        setattr(self, moment, fail)


@pytest.fixture
def turk(monkeypatch, tmp_path):
    mock = MockTurk()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            try:
                status, reply = (
                    200,
                    mock.handle(self.headers["X-Amz-Target"].split(".")[1], request),
                )
            except Fault as fault:
                code, message = fault.args
                status = 500 if code == "ServiceFault" else 400
                reply = {"__type": code, "Message": message}
            except ConnectionAbortedError:
                return
            self.send_response(status)
            self.send_header("Content-Length", len(body := json.dumps(reply).encode()))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        for name, value in {
            "AWS_ENDPOINT_URL_MTURK": f"http://127.0.0.1:{server.server_port}",
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(tmp_path / "none"),
            "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(
            "botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0
        )
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        server.shutdown()


@pytest.fixture
def fill(verdict):
    """A careful script's answers to the HTML of a HIT."""

    def fields(page):
        return {
            name: verdict(html.unescape(item))
            for item in page.split("<h2>Item")[1:]
            for name in re.findall(r'name="(q\d+_\w+)"', item)
        }

    return fields


def publish_live(study):
    requester = mturk.Requester(study, live=True)
    requester.publish(REWARD, Decimal(100))
    return requester


def test_the_whole_cycle_with_a_throttle_and_paging(make_study, turk, fill):
    study = make_study("pairwise", items=9)
    turk.fail_once("before", "CreateHIT", "ThrottlingException")
    requester = publish_live(study)
    assert [op for op, _ in turk.calls].count("CreateHIT") == 4 and len(turk.hits) == 3
    assert "9 on offer, 0 in progress, 0 submitted" in requester.status()
    for hit in turk.hits:
        assert "secret" not in json.dumps(hit)
        for worker in ("W1", "W2", "W3"):
            turk.submit(hit, worker, fill(hit["Question"]))
    assert requester.collect().startswith("live: 27 new items, 0 stored before, 0 excluded")
    assert requester.collect().startswith("live: 0 new items, 27 stored before")
    paged = {op for op, request in turk.calls if "NextToken" in request}
    assert paged == {"ListHITs", "ListAssignmentsForHIT"}
    found = results.rating_set(study).preferences
    assert len(found) == 81 and {p.in_name_order().outcome for p in found} == {-1}
    turk.fail_once("after", "ApproveAssignment", "ServiceFault")
    assert requester.approve().endswith("9 assignments approved")
    assert requester.approve().endswith(" 0 assignments approved")
    assert "3 HITs expired" in requester.expire()
    assert "3 of them expired; assignments: 0 on offer" in requester.status()
    assert "0 submitted, 9 approved" in requester.status()


@pytest.mark.parametrize("meanwhile", ["the token expires", "the HIT is not listed yet"])
def test_a_killed_publish_makes_no_hit_twice(make_study, turk, meanwhile):
    study = make_study()

    def kill_before_the_third_reply(operation):
        if len(turk.hits) == 3:
            process.kill()
            process.wait()
            raise ConnectionAbortedError

    turk.after = kill_before_the_third_reply
    script = (
        "import sys, pathlib, decimal; from parlai_empathy.ratings.study import store; "
        "from parlai_empathy.ratings.study.crowds import mturk; "
        "mturk.Requester(store.Study(pathlib.Path(sys.argv[1]))).publish(decimal.Decimal(1))"
    )
    process = subprocess.Popen([sys.executable, "-c", script, study.folder])
    assert process.wait(120) == -signal.SIGKILL
    assert (len(turk.hits), len(mturk.published_hits(study, live=False))) == (3, 2)
    turk.after = lambda operation: None
    if meanwhile == "the token expires":
        turk.tokens.clear()
    else:
        turk.unlisted.add(turk.hits[2]["HITId"])
    for _ in range(2):
        mturk.Requester(study).publish(REWARD)
    assert len({hit["RequesterAnnotation"] for hit in turk.hits}) == len(turk.hits) == 6
    assert list(mturk.published_hits(study, False).values()) == [h["HITId"] for h in turk.hits]


def test_a_lost_reply_makes_no_hit_twice(make_study, turk):
    turk.fail_once("after", "CreateHIT", "ServiceFault")
    mturk.Requester(make_study()).publish(REWARD)
    assert len(turk.hits) == 6


def test_endless_throttling_ends_in_one_line(make_study, turk):
    def throttle(operation):
        raise Fault("ThrottlingException", "Rate exceeded")

    turk.before = throttle
    with pytest.raises(EmpathyError, match="Rate exceeded; it is safe to run the command again"):
        mturk.Requester(make_study()).publish(REWARD)
    assert len(turk.calls) == 8


def test_nothing_is_spent_past_a_guard(make_study, turk):
    live = mturk.Requester(make_study(), live=True)
    with pytest.raises(EmpathyError, match="real money.*--max-cost"):
        live.publish(REWARD)
    with pytest.raises(EmpathyError, match=r"--max-cost 7.19: too low.*= \$7.20"):
        live.publish(REWARD, Decimal("7.19"))
    with pytest.raises(EmpathyError, match="a HIT holds 65,535"):
        mturk.Requester(make_study(suffix="\U0001f62d" * 9000)).publish(REWARD)
    with pytest.raises(EmpathyError, match="needs our server"):
        mturk.Requester(make_study("chat"))
    assert turk.calls == []
    live.publish(REWARD, Decimal("7.20"), ["US"])
    with pytest.raises(EmpathyError, match="other HITs pay 1.00"):
        live.publish(Decimal("0.50"), Decimal(100))


def test_the_sandbox_is_the_default_and_only_a_mock_replaces_it(monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL_MTURK", raising=False)
    assert "requester-sandbox" in mturk._endpoint(mturk._site(live=False))
    monkeypatch.setenv("AWS_ENDPOINT_URL_MTURK", "https://elsewhere.invalid")
    with pytest.raises(EmpathyError, match="only a mock on loopback"):
        mturk._endpoint("sandbox")


@pytest.mark.parametrize(
    ("reward", "raters", "fee"),
    [("1.00", 9, "0.20"), ("1.00", 10, "0.40"), ("0.02", 1, "0.01"), ("0.13", 1, "0.03")],
)
def test_fees(make_study, reward, raters, fee):
    cost = mturk.estimate(make_study(raters_per_item=raters), Decimal(reward))
    assert (cost.assignments, cost.fees) == (6 * raters, 6 * raters * Decimal(fee))


@pytest.mark.parametrize("text", ["0", "1,50", "1.005", "-1", "nan", "$1", "1e3"])
def test_odd_money_is_refused(text):
    with pytest.raises(EmpathyError, match="write dollars"):
        mturk.parse_dollars(text, "--reward")


def test_every_kind_of_exclusion_is_reported(make_study, turk, fill):
    study = make_study(items=3, raters_per_item=3)
    requester = publish_live(study)
    first, second, _ = turk.hits
    careful = fill(first["Question"])
    real = next(n for n, slot in enumerate(study.design.batches[0], 1) if isinstance(slot, int))
    turk.submit(first, "twice", careful)
    turk.submit(second, "twice", fill(second["Question"]))
    turk.submit(first, "hasty", careful, seconds=4)
    turk.submit(first, "careless", dict.fromkeys(careful, "5"))
    turk.submit(first, "tampered", {**careful, f"q{real}_empathy": "9"})
    turk.submit(first, "rejected", careful)
    requester.collect()
    turk.assignments[-1]["AssignmentStatus"] = "Rejected"
    requester.collect()
    found = results.rating_set(study)
    names = {standing.pseudonym: standing.name for standing in standings(study)}
    assert [(names[e.rater], e.reason, e.answers) for e in found.exclusions] == [
        ("twice", "had seen this context before", 9),
        ("hasty", "median time under 3 s", 9),
        ("careless", "failed an attention check", 9),
        ("tampered", "an answer is missing or not on offer", 3),
        ("rejected", "rejected by the requester", 9),
    ]
    assert len(found.ratings) == 15


def test_sandbox_answers_are_not_ratings(make_study, turk, fill):
    study = make_study()
    requester = mturk.Requester(study)
    requester.publish(REWARD)
    turk.submit(turk.hits[0], "ME", fill(turk.hits[0]["Question"]))
    requester.collect()
    found = results.rating_set(study)
    assert not found.ratings and found.exclusions[0].reason == "a trial in a sandbox"


def test_markup_stays_text_in_the_xml(make_study, markup):
    design = make_study("pairwise", suffix=f" {markup}\x01\ud83d").design
    question = hits.question_xml(design, 0, "/submit")
    page = ElementTree.fromstring(question).findtext("{*}HTMLContent")
    assert question.isascii() and "<img" not in page and "${" not in page
    assert html.unescape(page).count(f"{markup}\ufffd\ufffd") == 6


@pytest.fixture
def website_results(make_study, fill, markup, tmp_path):
    """A study, and the header and rows of results for its batch file."""
    study = make_study(suffix=markup)
    mturk_website.export_batch(study, tmp_path)
    template = (tmp_path / "template.html").read_text("ascii")
    assert sorted(re.findall(r"\$\{(\w+)\}", template)) == ["batch", "contexts", "items"]
    with (tmp_path / "batch.csv").open(encoding="ascii", newline="") as stream:
        batch = list(csv.DictReader(stream))
    rows = [
        {
            "HITId": f"H{n}",
            "AssignmentId": f"A{n}",
            "WorkerId": f"W{n}",
            "AssignmentStatus": "Submitted",
            "WorkTimeInSeconds": "90",
            **{f"Input.{name}": text for name, text in row.items()},
            **{f"Answer.{name}": text for name, text in fill(row["items"]).items()},
        }
        for n, row in enumerate(batch)
    ]
    return study, [*rows[0], "Approve", "Reject"], [list(row.values()) for row in rows]


@pytest.mark.parametrize("saved_by", ["Amazon", "a spreadsheet", "a crowd-form"])
def test_the_website_results_are_read_once(website_results, tmp_path, saved_by):
    study, header, rows = website_results
    if saved_by == "a crowd-form":
        first = next(n for n, name in enumerate(header) if name.startswith("Answer."))
        for row in rows:
            form = {
                name.removeprefix("Answer."): {choice: choice == cell for choice in "12345"}
                for name, cell in zip(header[first:-2], row[first:], strict=True)
            }
            row[first:] = [json.dumps([form])]
        header[first:-2] = ["Answer.taskAnswers"]
    with (path := tmp_path / "results.csv").open("w", newline="") as stream:
        if saved_by != "a spreadsheet":
            csv.writer(stream, quoting=csv.QUOTE_ALL).writerows([header, *rows])
        else:
            csv.writer(stream, delimiter=";").writerows([header, *([*r, "x", ""] for r in rows)])
    for _ in range(2):
        store_submissions(study, mturk_website.read_results(study, path, is_sandbox=False))
    found = results.rating_set(study).ratings
    assert len(found) == 54
    assert {(r.system, r.score) for r in found} == {
        ("gold", 5),
        ("secret_warm", 4),
        ("secret_cold", 2),
    }


def test_another_studys_or_cut_results_store_nothing(website_results, make_study, tmp_path):
    study, header, rows = website_results
    with (path := tmp_path / "results.csv").open("w", newline="") as stream:
        csv.writer(stream, quoting=csv.QUOTE_ALL).writerows([header, *rows])
    other = make_study()
    with pytest.raises(EmpathyError, match="line 2: .* is not a batch of"):
        store_submissions(other, mturk_website.read_results(other, path, False))
    path.write_text(path.read_text()[:-9])
    with pytest.raises(EmpathyError, match="line 7: .*cut off"):
        store_submissions(study, mturk_website.read_results(study, path, False))
    assert study.rows("SELECT * FROM raters") == other.rows("SELECT * FROM raters") == []


def test_released_commands_keep_their_meaning_and_tell_of_the_closure(make_study, turk, capsys):
    folder = str(make_study().folder)
    for line, result in (
        ("estimate --reward 1", "= $7.20"),
        ("publish --reward 1 --live --max-cost 8", "live: 6 HITs made"),
        ("status --live", "6 on offer"),
        ("collect --live", "0 new items"),
        ("approve --live", "0 assignments approved"),
        ("expire --live", "6 HITs expired"),
    ):
        action, *flags = line.split()
        assert main(["study", action, folder, *flags]) == 0
        output, warning = capsys.readouterr()
        assert result in output and "30 September 2026" in warning and "Prolific" in warning


@pytest.mark.parametrize(
    ("cells", "chosen"),
    [
        ({"q1_a": "4"}, "4"),
        ({"taskanswers": '[{"q1_a": "4"}]'}, "4"),
        ({"taskanswers": '[{"q1_a": 4}]'}, "4"),
        ({"taskanswers": '[{"q1_a": {"3": false, "4": true}}]', "q1_a": ""}, "4"),
        ({"taskanswers": '[{"q1_a": {"3": true, "4": true}}]'}, ""),
        ({"taskanswers": '[{"q1_a": {"3": false, "4": false}}]'}, ""),
        ({"taskanswers": "", "q1_a": "4", "q1_a.4": ""}, "4"),
        ({"q1_a._1": "TRUE", "q1_a.1": "FALSE"}, "-1"),
    ],
)
def test_a_crowd_forms_answers_are_unpacked(cells, chosen):
    assert task_answers.form_fields(cells, "here") == {"q1_a": chosen}


@pytest.mark.parametrize("text", ['[{"q1_a": {"3"', "[]", "[{}, {}]", "4"])
def test_damaged_task_answers_are_refused(text):
    with pytest.raises(EmpathyError, match="line 2: Answer.taskAnswers is not"):
        task_answers.form_fields({"taskanswers": text}, "line 2")
