"""Put a study's pages on a port."""

import ipaddress
import signal
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from parlai_empathy.errors import EmpathyError, import_extra
from parlai_empathy.ratings.study.chat import REPLY_TIMEOUT_SECONDS, Responder
from parlai_empathy.ratings.study.store import Study

DEFAULT_PORT = 8750
#: Every response names the study in it, so that a public address can be checked.
STUDY_HEADER = "X-Empathy-Study"
#: After Ctrl-C, the wait for replies that are on their way. An agent may hang.
_SHUTDOWN_SECONDS = 10


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def serve(
    study: Study,
    responders: Mapping[str, Responder],
    host: str = "127.0.0.1",
    port: int = DEFAULT_PORT,
    completion_code: str | None = None,
    reply_timeout: float = REPLY_TIMEOUT_SECONDS,
) -> None:
    """Print the links and run until interrupted. Port 0 takes any free one."""
    import_extra("fastapi", "study")
    uvicorn = import_extra("uvicorn", "study")
    from parlai_empathy.ratings.study.web.preview import preview_token
    from parlai_empathy.ratings.study.web.routes import make_app

    is_ipv6 = ":" in host
    try:
        family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise EmpathyError(f"--host {host} --port {port}: cannot listen there: {error}") from error
    try:
        app = make_app(study, responders, completion_code, reply_timeout=reply_timeout)
    except EmpathyError:
        listener.close()
        raise
    # Without this a page waits 40 ms behind its own headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}"
    print(f"Raters' link: {address}/join/{study.link_token}")
    print(f"Preview, whose answers do not count: {address}/preview/join/{preview_token(study)}")
    print(f"Results: {address}/results/ratings.csv")
    print(f"Owner's token: {study.owner_token}", flush=True)
    if not is_loopback(host):
        print("Other machines can reach this, over plain HTTP: put HTTPS in front.", flush=True)
    # No access log: it would keep raters' tokens and addresses.
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        lifespan="off",
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    with listener, suppress(KeyboardInterrupt), _stopping_as_on_ctrl_c():
        uvicorn.Server(config).run(sockets=[listener])


@contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """Let a service's stop close the study, which folds the latest answers into its one file."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)
