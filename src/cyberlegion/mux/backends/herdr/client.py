"""Requests to one herdr server, and what their failures mean.

A connection carries one request. herdr ignores a param that it doesn't know, and takes a missing target
for whatever the person has focused, so every request names its target. Only an error's code is read.
"""

from __future__ import annotations

# The wrapper `socket` takes longer to import than a listing takes to fetch.
import _socket
import json
import os
from collections.abc import Mapping

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.text import reason
from cyberlegion.mux.backends.base import DOCTOR

# `typing` would add over 5% to `cyber-mux list`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

Record = dict[str, "Any"]

_OLDEST_PROTOCOL, _OLDEST_VERSION = 20, "0.8.2"
# herdr hangs up on a longer line without a word.
_LONGEST_REQUEST = 1024 * 1024
_TIMEOUT_SECONDS = 20

_GONE = (
    "pane_not_found",
    "tab_not_found",
    "workspace_not_found",
    "target_pane_not_found",
    "layout_not_found",
)
_REFUSALS = {
    "server_unavailable": ("no-mux", "the herdr server is shutting down"),
    "pane_send_failed": ("mux-failed", "the pane is not reading its input, and herdr will queue no more"),
    "confirmation_required": ("mux-failed", "herdr is asking the person whether to close it"),
    "invalid_request": ("mux-failed", "this herdr does not understand the request"),
    "not_git_worktree": ("not-a-repository", "herdr finds no git repository there"),
    "linked_worktree_source": ("mux-failed", "herdr groups worktrees only under a main checkout"),
    "worktree_not_found": ("path-not-found", "herdr finds no worktree of this repository at that path"),
    "worktree_operation_in_progress": ("mux-failed", "herdr is busy with that worktree; try again"),
}


class Client:
    def __init__(self, socket: str) -> None:
        self.socket = socket
        self._version: str | None = None

    def version(self) -> str:
        """The server's version, if it is new enough."""
        pong = self._exchange("ping", {}, "")
        if pong.get("protocol", 0) < _OLDEST_PROTOCOL:
            message = f"this herdr is too old; {_OLDEST_VERSION} or later is needed"
            raise CodedError("backend-unsupported", message, DOCTOR)
        self._version = str(pong["version"])
        return self._version

    def call(self, method: str, about: str = "", /, **params: object) -> Record:
        """The result. Params that are None are left out. `about` is the pane to name in errors."""
        if self._version is None:
            self.version()
        return self._exchange(method, given(params), about or str(params.get("pane_id", "")))

    def pane(self, id: str) -> Record:
        """The record of the pane that has that id, or had it before it was moved."""
        # herdr would take `1-2` or `p_7` for an old form of some pane's id.
        if not (id.isascii() and id.startswith("w") and ":p" in id):
            raise not_found(id)
        record: Record = self.call("pane.get", pane_id=id)["pane"]
        return record

    def _exchange(self, method: str, params: Record, about: str) -> Record:
        request = encode(
            json.dumps({"id": "cyber-mux", "method": method, "params": params}, ensure_ascii=False)
        )
        if len(request) >= _LONGEST_REQUEST:
            raise CodedError("too-large", "the request is over herdr's limit of 1 MiB")
        try:
            reply = json.loads(self._send(request + b"\n"))
            if "error" not in reply:
                return dict(reply["result"])
            code = str(reply["error"]["code"])
        except (ValueError, TypeError, KeyError):
            raise CodedError(
                "mux-failed", "herdr gave no usable answer; it may have done what was asked"
            ) from None
        if code in _GONE:
            raise not_found(about)
        raise CodedError(*_REFUSALS.get(code, ("mux-failed", "herdr did not do what was asked")))

    def _send(self, line: bytes) -> bytes:
        try:
            connection = _socket.socket(_socket.AF_UNIX)
            try:
                connection.settimeout(_TIMEOUT_SECONDS)
                connection.connect(self.socket)
                connection.sendall(line)
                received = bytearray()
                while not received.endswith(b"\n") and (data := connection.recv(1 << 16)):
                    received += data
                return bytes(received)
            finally:
                connection.close()
        except PermissionError:
            message = f"the herdr socket {self.socket} is off limits; run this outside the sandbox"
            raise CodedError("sandbox-denied", message) from None
        except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
            raise CodedError("no-mux", f"no herdr server is running at {self.socket}", DOCTOR) from None
        except TimeoutError:
            message = f"herdr did not answer within {_TIMEOUT_SECONDS}s; it may yet do what was asked"
            raise CodedError("mux-failed", message) from None
        except OSError as error:
            raise CodedError("mux-failed", f"the connection to herdr failed: {reason(error)}") from None


def encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise CodedError("invalid-text", "herdr takes only text that is valid UTF-8") from None


def given(fields: Mapping[str, object]) -> Record:
    return {name: value for name, value in fields.items() if value is not None}


def default_socket(env: Mapping[str, str]) -> str:
    config = env.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    session = env.get("HERDR_SESSION") or "default"
    folders = [] if session == "default" else ["sessions", session]
    return env.get("HERDR_SOCKET_PATH") or os.path.join(config, "herdr", *folders, "herdr.sock")


def not_found(pane: str) -> CodedError:
    return CodedError("pane-not-found", f"pane {quoted(pane)} is gone, or never existed")
