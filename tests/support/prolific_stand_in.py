"""A stand-in for Prolific on loopback, for tests and for trials: run this file to start one.

It is written from the OpenAPI description in Prolific's own client (github.com/prolific-oss/cli,
contract_test/publicapi.yaml), and refuses fields, units and changes of state that are not there.
Beside the API it has two pages for a participant: /start takes a place, and
/submissions/complete is the completion link.
"""

import argparse
import itertools
import json
import re
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "stand-in-token"
#: The most entries on a page, whatever is asked, so that small tests need several pages.
PAGE_LIMIT = 2
_REQUIRED_FIELDS = {
    "name": str,
    "description": str,
    "external_study_url": str,
    "prolific_id_option": str,
    "completion_codes": list,
    "total_available_places": int,
    "estimated_completion_time": int,
    "reward": int,
}
_FIELDS = _REQUIRED_FIELDS | {
    "internal_name": str,
    "project": str,
    "filters": list,
    "filter_set_id": str,
    "naivety_distribution_rate": int | float,
    "study_labels": list,
    "content_warnings": list,
    "content_warning_details": str,
}
_CODE_TYPES = {"COMPLETED", "FAILED_ATTENTION_CHECK", "NO_CONSENT", "OTHER"}
_ACTION_FIELDS = {
    "MANUALLY_REVIEW": {"action"},
    "AUTOMATICALLY_APPROVE": {"action"},
    "REQUEST_RETURN": {"action", "return_reason"},
}
_LABELS = {"survey", "writing_task", "annotation", "ai_annotation", "ai_evaluation", "other"}
_HTML_TAGS = {"b", "i", "em", "strong", "s", "u", "h1", "h2", "ol", "ul", "li", "p"}
_TRANSITIONS = {
    ("UNPUBLISHED", "PUBLISH"): "ACTIVE",
    ("SCHEDULED", "CANCEL_PUBLISH"): "UNPUBLISHED",
    ("ACTIVE", "PAUSE"): "PAUSED",
    ("ACTIVE", "STOP"): "COMPLETED",
    ("PAUSED", "START"): "ACTIVE",
    ("PAUSED", "STOP"): "COMPLETED",
}
#: The least and the recommended pay for an hour.
_HOURLY = {"GBP": (600, 900), "USD": (800, 1200)}
_ROUTES = {
    "GET workspaces/": "list_workspaces",
    "GET workspaces/ID/projects/": "list_projects",
    "GET workspaces/ID/balance/": "get_balance",
    "GET projects/ID/": "get_project",
    "GET projects/ID/studies/": "list_studies",
    "GET reward-recommendations/": "recommend",
    "POST study-cost-calculator/": "calculate",
    "POST studies/": "create_study",
    "GET studies/ID/": "get_study",
    "PATCH studies/ID/": "update_study",
    "GET studies/ID/cost/": "get_cost",
    "POST studies/ID/transition/": "transition",
    "GET submissions/": "list_submissions",
    "GET submissions/ID/": "get_submission",
    "POST submissions/bulk-approve/": "approve",
    "POST submissions/bonus-payments/": "set_up_bonuses",
    "POST bulk-bonus-payments/ID/pay/": "pay_bonuses",
}
_STATUSES = {"create_study": 201, "set_up_bonuses": 201, "pay_bonuses": 202}


class Fault(Exception):
    """An HTTP status, and the detail of Prolific's error."""


def _require(condition, detail, status=400):
    if not condition:
        raise Fault(status, detail)


def _find(table, key):
    _require(key in table, "Not found.", 404)
    return table[key]


class StandIn:
    """One account. An operation's arguments are its path's id, its query and its body."""

    def __init__(self, currency="GBP"):
        self.currency, self.balance = currency, 100_000
        #: Shares of the rewards: the account's fee, and the workspace's. Tax is 20% of the fee.
        self.account_fee = self.workspace_fee = 1 / 3
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self.workspace = self.new_id()
        self.projects, self.studies, self.submissions, self.bulk_bonuses = {}, {}, {}, {}
        self.add_project("Empathy")
        self.calls, self.rewards_paid, self.unsettled = [], [], []
        #: Prolific approves and pays some time after it accepts. If slow, that is at `settle`.
        self.is_slow = False
        #: Called with the operation's name, before it is done and after.
        self.before = self.after = lambda operation: None

    def new_id(self):
        return f"6a{next(self._numbers):022x}"

    def add_project(self, title):
        project = {"id": self.new_id(), "title": title, "workspace": self.workspace}
        self.projects[project["id"]] = project
        return project["id"]

    def handle(self, method, path, arguments):
        ids = re.findall("[0-9a-f]{24}", path)
        operation = _find(_ROUTES, f"{method} {re.sub('[0-9a-f]{24}', 'ID', path)}")
        self.calls.append(operation)
        self.before(operation)
        with self._lock:
            try:
                answer = getattr(self, operation)(*ids, **arguments)
            except TypeError as error:
                raise Fault(400, str(error)) from error
            if not self.is_slow:
                self.settle()
        self.after(operation)
        return _STATUSES.get(operation, 200), answer

    def settle(self):
        while self.unsettled:
            self.unsettled.pop(0)()

    def once(self, moment, operation, deed):
        """Call `deed` the next time that the operation comes, "before" or "after" it is done."""

        def hook(current):
            if current == operation:
                setattr(self, moment, lambda operation: None)
                deed()

        setattr(self, moment, hook)

    def fail_once(self, moment, operation, status):
        self.once(moment, operation, lambda: _require(False, "Try later.", status))

    def list_workspaces(self, limit=20, offset=0):
        return _page([{"id": self.workspace, "title": "Lab"}], int(offset), limit)

    def list_projects(self, workspace, limit=20, offset=0):
        return _page(list(self.projects.values()), int(offset), limit)

    def get_balance(self, workspace):
        _require(workspace == self.workspace, "Not found.", 404)
        return {"currency_code": self.currency, "available_balance": self.balance}

    def get_project(self, project):
        return _find(self.projects, project)

    def list_studies(self, project, page=1, page_size=20, ordering=None):
        short = [
            {key: study.get(key) for key in ("id", "name", "internal_name", "status")}
            for study in self.studies.values()
            if study["project"] == project
        ]
        return _numbered_page(short[:: -1 if ordering == "-date_created" else 1], page, page_size)

    def recommend(self, workspace_id, currency):
        least, good = _HOURLY[currency]
        return [{"min_reward_per_hour": least, "recommended_reward_per_hour": good}]

    def calculate(self, reward, total_available_places):
        return {"total_cost": sum(_costs(reward * total_available_places, self.account_fee))}

    def create_study(self, **fields):
        study = {"filters": [], "project": next(iter(self.projects)), **fields}
        self._check_study(study)
        study |= {"id": self.new_id(), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return study

    def get_study(self, study):
        return _find(self.studies, study)

    def update_study(self, study, **fields):
        study = self.get_study(study)
        self._check_study({key: study[key] for key in study.keys() & _FIELDS} | fields)
        if study["status"] != "UNPUBLISHED":
            _require(fields.keys() <= {"internal_name", "total_available_places"}, "Published.")
            places = study["total_available_places"]
            added = fields.get("total_available_places", places) - places
            _require(added >= 0, {"total_available_places": ["Can only be increased."]})
            self._charge(sum(_costs(added * study["reward"], self.workspace_fee)))
            if added and study["status"] != "PAUSED":
                study["status"] = "ACTIVE"
        study |= fields
        return study

    def get_cost(self, study, is_projected):
        parts = zip(("rewards", "fees", "tax"), self._study_costs(study), strict=True)
        return {"rewards": {part: {"amount": n, "currency": self.currency} for part, n in parts}}

    def transition(self, study, action):
        details = self.get_study(study)
        _require((details["status"], action) in _TRANSITIONS, f"The study cannot {action}.")
        if action == "PUBLISH":
            self._charge(sum(self._study_costs(study)))
        details["status"] = _TRANSITIONS[details["status"], action]
        return details

    def list_submissions(self, study, page=1, page_size=20, ordering=None):
        keys = ("id", "participant_id", "status", "started_at", "completed_at", "study_code")
        short = [{key: entry[key] for key in keys} for entry in self._submissions_to(study)]
        return _numbered_page(short, page, page_size)

    def get_submission(self, submission):
        entry = _find(self.submissions, submission)
        return {key: entry[key] for key in ("id", "status", "study_id", "bonus_payments")}

    def approve(self, submission_ids):
        _require(0 < len(submission_ids) <= 1000, "Give from 1 to 1000 ids.")
        entries = [_find(self.submissions, submission) for submission in submission_ids]
        _require({e["status"] for e in entries} <= {"AWAITING REVIEW", "APPROVED"}, "Not ready.")

        def pay():
            for entry in entries:
                if entry["status"] != "APPROVED":
                    entry["status"] = "APPROVED"
                    self.rewards_paid.append(entry["participant_id"])

        self.unsettled.append(pay)
        return "Bulk approve in progress"

    def set_up_bonuses(self, study_id, csv_bonuses):
        entries = self._submissions_to(study_id)
        known = {entry[key]: entry for entry in entries for key in ("id", "participant_id")}
        rows = []
        for line in csv_bonuses.splitlines():
            key, _, amount = line.partition(",")
            _require(key in known and re.fullmatch(r"\d+(\.\d\d?)?", amount), f"Bad row: {line}")
            rows.append((known[key], int(Decimal(amount) * 100)))  # "30" is thirty pounds.
        _require(0 < len(rows) <= 200, "Give from 1 to 200 rows.")
        amount, fees, vat = _costs(sum(cents for _, cents in rows), self.workspace_fee)
        total = amount + fees + vat
        number = self.new_id()
        self.bulk_bonuses[number] = rows, total
        return {"id": number, "amount": amount, "fees": fees, "vat": vat, "total_amount": total}

    def pay_bonuses(self, bulk):
        """Pays again at every call, as Prolific warns that it does."""
        rows, total = _find(self.bulk_bonuses, bulk)
        self._charge(total)
        self.unsettled.append(lambda: [entry["bonus_payments"].append(n) for entry, n in rows])
        return "The bonuses will be paid asynchronously."

    def start(self, participant):
        """Give a participant a place in the newest study that has one, and the link to follow."""
        active = [study for study in self.studies.values() if study["status"] == "ACTIVE"]
        _require(active, "No study is active.")
        with_room = list(filter(self._has_room, active))
        _require(with_room, "The study is full.")
        study = with_room[-1]
        number = self.new_id()
        self.submissions[number] = {
            "id": number,
            "study_id": study["id"],
            "participant_id": participant,
            "status": "ACTIVE",
            "started_at": _now(),
            "completed_at": None,
            "study_code": None,
            "bonus_payments": [],
        }
        return study["external_study_url"].replace("{{%PROLIFIC_PID%}}", participant)

    def _has_room(self, study):
        entries = self._submissions_to(study["id"])
        taken = sum(entry["status"] not in ("RETURNED", "TIMED-OUT") for entry in entries)
        return taken < study["total_available_places"]

    def complete(self, participant, code):
        """Take a participant back with a code, and give the actions that the code has."""
        entry = self.submission_of(participant)
        _require(entry["status"] == "ACTIVE", "The submission is not active.")
        entry |= {"status": "AWAITING REVIEW", "study_code": code, "completed_at": _now()}
        codes = self.studies[entry["study_id"]]["completion_codes"]
        return [a["action"] for known in codes if known["code"] == code for a in known["actions"]]

    def submission_of(self, participant):
        return _find({e["participant_id"]: e for e in self.submissions.values()}, participant)

    def bonuses_paid(self):
        entries = self.submissions.values()
        return {e["participant_id"]: e["bonus_payments"] for e in entries if e["bonus_payments"]}

    def _submissions_to(self, study):
        _find(self.studies, study)
        return [entry for entry in self.submissions.values() if entry["study_id"] == study]

    def _study_costs(self, study):
        study = self.get_study(study)
        return _costs(study["reward"] * study["total_available_places"], self.workspace_fee)

    def _charge(self, cents):
        _require(cents <= self.balance, "Insufficient funds.")
        self.balance -= cents

    def _check_study(self, study):
        for name in study.keys() | _REQUIRED_FIELDS:
            is_valid = name in _FIELDS and isinstance(study.get(name), _FIELDS[name])
            _require(is_valid, {name: ["Missing, unknown or of the wrong type."]})
        _find(self.projects, study["project"])
        hourly = study["reward"] * 60 / study["estimated_completion_time"]
        _require(hourly >= _HOURLY[self.currency][0], {"reward": ["Below the hourly minimum."]})
        _require(study["total_available_places"] > 0, "No places.")
        _require(study["prolific_id_option"] in ("question", "url_parameters"), "Bad id option.")
        _require(not (study["filters"] and study.get("filter_set_id")), "Filters, or a set.")
        _require(set(re.findall(r"</?(\w+)", study["description"])) <= _HTML_TAGS, "Bad HTML.")
        _require(set(study.get("study_labels", ())) <= _LABELS, "Bad label.")
        _require(
            set(study.get("content_warnings", ())) <= {"sensitive", "explicit"}, "Bad warning."
        )
        codes = study["completion_codes"]
        _require(0 < len(codes) == len({code["code"] for code in codes}), "Codes must be unique.")
        for code in codes:
            _require(code.keys() == {"code", "code_type", "actions"}, "Bad completion code.")
            _require(code["code_type"] in _CODE_TYPES, "Bad code type.")
            for action in code["actions"]:
                _require(action.keys() == _ACTION_FIELDS.get(action["action"]), "Bad action.")


def _costs(rewards, fee):
    return rewards, round(rewards * fee), round(rewards * fee / 5)


def _now():
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


def _page(entries, offset, limit):
    size = min(int(limit), PAGE_LIMIT)
    return {"results": entries[offset : offset + size], "meta": {"count": len(entries)}}


def _numbered_page(entries, page, page_size):
    offset = (int(page) - 1) * min(int(page_size), PAGE_LIMIT)
    _require(offset < max(len(entries), 1), "Invalid page.", 404)
    return _page(entries, offset, page_size)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        parts, headers = urlsplit(self.path), {}
        query = dict(parse_qsl(parts.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            if parts.path.startswith("/api/v1/"):
                given = self.headers["Authorization"]
                _require(given == f"Token {TOKEN}", f"Invalid: {given}", 401)
                _require(not body or self.headers["Content-Type"] == "application/json", "", 415)
                arguments = json.loads(body) if body else query
                path = parts.path.removeprefix("/api/v1/")
                status, answer = self.server.stand_in.handle(self.command, path, arguments)
            else:
                status, answer, headers = self._participants_page(parts.path, query)
        except Fault as fault:
            status, detail = fault.args
            error = {"status": status, "error_code": 140000, "title": "Error", "detail": detail}
            answer = {"error": error}
        except ConnectionAbortedError:
            return
        content = json.dumps(answer).encode()
        self.send_response(status)
        headers |= {"Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_GET

    def _participants_page(self, path, query):
        stand_in = self.server.stand_in
        if path == "/start":
            link = stand_in.start(participant := stand_in.new_id())
            return 302, participant, {"Location": link, "Set-Cookie": f"participant={participant}"}
        if path == "/time-out":
            under_way = [e for e in stand_in.submissions.values() if e["status"] == "ACTIVE"]
            for entry in under_way:
                entry["status"] = "TIMED-OUT"
            return 200, f"Timed out: {len(under_way)}", {}
        _require(path == "/submissions/complete", "Not found.", 404)
        participant = _find(SimpleCookie(self.headers["Cookie"] or ""), "participant").value
        actions = stand_in.complete(participant, query.get("cc"))
        if "REQUEST_RETURN" in actions:  # This participant does as asked.
            stand_in.submission_of(participant)["status"] = "RETURNED"
        return 200, stand_in.submission_of(participant)["status"], {}

    def log_message(self, *arguments):
        pass


@contextmanager
def running(port=0):
    """Serve a new stand-in from a thread. Its `address` is the value for PROLIFIC_URL."""
    with ThreadingHTTPServer(("127.0.0.1", port), _Handler) as server:
        server.stand_in = StandIn()
        server.stand_in.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.stand_in
        finally:
            server.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Run a stand-in for Prolific on loopback.")
    parser.add_argument("--port", type=int, default=8760, help="Default: 8760.")
    with running(parser.parse_args().port) as started, suppress(KeyboardInterrupt):
        print(f"export PROLIFIC_URL={started.address} PROLIFIC_TOKEN={TOKEN}")
        print(f"To take part as a new participant, open {started.address}/start", flush=True)
        threading.Event().wait()
