"""Lets ParlAI's `model_chat` talk to agents that `parlai empathy_study serve` has loaded.

`export --format model_chat` copies this file for Mephisto's environment, which cannot hold our
dependencies. So it imports only the standard library, and stays within Python 3.8.
"""

from __future__ import annotations

import html
import http.client
import json
from typing import Any


class ProxyAgent:
    """Has the methods that ParlAI calls on an agent. It holds one conversation."""

    @classmethod
    def add_cmdline_args(cls, parser: Any, partial_opt: Any = None) -> Any:
        group = parser.add_argument_group("Proxy arguments")
        group.add_argument("--proxy-file", help="The proxy.json that the export wrote.")
        group.add_argument("--proxy-agent", type=int, default=0, help="Which agent, from 0.")
        return parser

    def __init__(self, opt: Any, shared: dict[str, Any] | None = None) -> None:
        self.opt, self.id = opt, "Chatbot"
        with open(opt["proxy_file"], encoding="utf-8") as stream:
            self._access = json.load(stream)
        self._history: list[str] = []

    def getID(self) -> str:
        return self.id

    def share(self) -> dict[str, Any]:
        return {"class": type(self), "opt": self.opt}

    def reset(self) -> None:
        self._history = []

    def shutdown(self) -> None:
        self.reset()

    def observe(self, observation: Any) -> Any:
        if text := observation.get("text"):
            # The server takes the two sides in turn, so messages in a row are joined.
            unanswered = [self._history.pop()] if len(self._history) % 2 else []
            self._history.append(" ".join([*unanswered, text]))
        return observation

    def act(self) -> dict[str, Any]:
        reply = self._ask({"agent": self.opt["proxy_agent"], "history": self._history})
        if reply["is_crisis"]:
            self._history.pop()  # The agent did not hear this message.
        else:
            self._history.append(reply["text"])
        # model_chat shows a reply as HTML.
        text = html.escape(reply["text"], quote=False)
        return {"id": self.id, "text": text, "episode_done": False}

    def _ask(self, request: dict[str, Any]) -> Any:
        # Not urllib, which would send the token to whatever HTTP_PROXY names.
        port = self._access["port"]
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)
        try:
            headers = {"Authorization": f"Bearer {self._access['token']}"}
            connection.request("POST", "/reply", json.dumps(request), headers)
            response = connection.getresponse()
            if response.status != 200:
                raise OSError(f"status {response.status}")
            return json.load(response)
        except (OSError, http.client.HTTPException) as error:
            raise RuntimeError(
                f"no reply from port {port} ({error}): is parlai empathy_study serve running, "
                "on the study that was exported?"
            ) from error
        finally:
            connection.close()
