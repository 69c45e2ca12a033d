"""The address at which raters reach a served study, and the check that they can."""

import ipaddress
from urllib.parse import urlsplit

import requests

from parlai_empathy.errors import EmpathyError, first_line
from parlai_empathy.ratings.study.exits import NO_CONSENT, load_exits
from parlai_empathy.ratings.study.store import Study
from parlai_empathy.ratings.study.web.serving import STUDY_HEADER, is_loopback

_TIMEOUT_SECONDS = 20
_LOCAL_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def raters_link(study: Study, address: str) -> str:
    """Give the study's link under `address`: a host, a site's address, or the link itself."""
    text = address.strip()
    try:
        parts = urlsplit(text if "://" in text else f"https://{text}")
        is_valid = bool(parts.hostname) and parts.port != 0 and not parts.username
    except ValueError:
        is_valid = False
    if not is_valid or parts.scheme not in ("http", "https") or len(text.split()) > 1:
        raise EmpathyError(f"--address {address}: write it as https://study.example.org")
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise EmpathyError(f"--address {address}: raters' ids and answers need https://")
    folder, _, token = parts.path.rstrip("/").partition("/join/")
    if token not in ("", study.link_token):
        raise EmpathyError(f"--address {address}: is the link of another study than {study.folder}")
    return f"{parts.scheme}://{parts.netloc}{folder}/join/{study.link_token}"


def is_local(link: str) -> bool:
    """Whether the link's host is one that means nothing outside this machine or its network."""
    host = urlsplit(link).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_ENDINGS)


def check_link(study: Study, link: str) -> None:
    """Open the link as a rater's browser would, and refuse unless this study answers.

    It then declines to take part, which sends a form and stores nothing.
    """
    _fetch(study, link)
    last_page = _fetch(study, link, form={"decline": "yes"})
    way_out = load_exits(study).get(NO_CONSENT)
    if way_out and way_out.code not in last_page:
        raise EmpathyError(
            f"{site_of(link)}: serves a copy of {study.folder} that lacks its completion codes; "
            "run the commands on the folder that is served"
        )


def site_of(link: str) -> str:
    return link.partition("/join/")[0]


def _fetch(study: Study, link: str, form: dict[str, str] | None = None) -> str:
    site, method = site_of(link), "POST" if form else "GET"
    try:
        answer = requests.request(
            method, link, data=form, timeout=_TIMEOUT_SECONDS, allow_redirects=False
        )
    except requests.exceptions.SSLError as error:
        raise EmpathyError(f"{site}: browsers would refuse its HTTPS: {_cause(error)}") from error
    except requests.RequestException as error:
        raise EmpathyError(
            f"{site}: no answer ({_cause(error)}); are serve and the HTTPS proxy running?"
        ) from error
    if answer.headers.get(STUDY_HEADER) != study.design.id:
        raise EmpathyError(f"{site}: {_what_answered(answer, study)}")
    # Every page has the header, the one for an unknown address too.
    if answer.status_code != 200:
        raise EmpathyError(
            f"{site}: reaches {study.folder}, but the raters' link gives {answer.status_code}; "
            "does the proxy change the path?"
        )
    return answer.text


def _what_answered(answer: requests.Response, study: Study) -> str:
    status = answer.status_code
    if answer.is_redirect:
        return f"sends raters on to {answer.headers['Location']}; give the address of serve itself"
    if status in (502, 503, 504):
        return f"the proxy answers {status}; is empathy study serve running on the proxy's port?"
    return f"answers {status}, but not as {study.folder}; it is another study, or another site"


def _cause(error: BaseException) -> str:
    """Give the system's own words for a failure, which requests wraps three times."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return first_line(error)
