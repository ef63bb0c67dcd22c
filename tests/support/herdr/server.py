"""The stand-in's process: herdr's socket framing, and a session that is restored at the next start.

It is stricter than herdr, which ignores unknown params. It prints only its own faults, such as a reply
that the schema does not allow, and `HerdrServer.stop` fails on any.
"""

import inspect
import json
import os
import pickle
import select
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

from tests.support.herdr import schema
from tests.support.herdr.launch import Refused
from tests.support.herdr.methods import Methods
from tests.support.herdr.session import Session
from tests.support.herdr.settings import setting

_LONGEST_LINE = 1024 * 1024
_LINE_WITHIN = 5


def main():
    saved = Path(os.environ["XDG_CONFIG_HOME"], "herdr/session")
    session = pickle.loads(saved.read_bytes()) if saved.exists() else Session()
    session.workspaces_made = max((workspace.serial for workspace in session.workspaces), default=0)
    for pane in session.panes:
        pane.command, pane.agent, pane.status = None, None, "unknown"
        session.start(pane)
        if pane.conversation and setting("session.resume_agents_on_restore", True):
            pane.agent = pane.conversation["agent"]
            pane.terminal.queue.append(f"{pane.agent} --resume {pane.conversation['value']}\r".encode())

    path = os.environ["HERDR_SOCKET_PATH"]
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        os.chmod(path, 0o600)
        listener.listen(128)
        _serve(listener, session)
    os.unlink(path)

    for pane in session.panes:
        pane.terminal.close()
        pane.terminal = None
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_bytes(pickle.dumps(session))


def _serve(listener, session):
    methods = Methods(session)
    exits, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    parent = os.getppid()
    waiting = {}
    # A test run that was killed must not leave its server behind.
    while not methods.stopping and os.getppid() == parent:
        terminals = [pane.terminal for pane in session.panes]
        typed_at = [terminal for terminal in terminals if terminal.queue]
        readable, writable, _ = select.select([listener, exits, *terminals, *waiting], typed_at, [], 1)
        for terminal in writable:
            terminal.flush()
        for terminal in set(terminals).intersection(readable):
            terminal.draw()
        if exits in readable:
            os.read(exits, 4096)
        for pane in session.panes:
            if pane.terminal.process.poll() is not None:
                session.close(pane)
        if listener in readable:
            waiting[listener.accept()[0]] = bytearray(), time.monotonic() + _LINE_WITHIN
        for connection, (received, deadline) in list(waiting.items()):
            if (
                _attend(connection, received, methods)
                if connection in readable
                else time.monotonic() > deadline
            ):
                del waiting[connection]
                connection.close()


def _attend(connection, received, methods):
    """Whether the connection is finished with. It gets one reply at most, and none for a bad line."""
    try:
        received += (data := connection.recv(_LONGEST_LINE))
        line, ended, _ = received.partition(b"\n")
        if len(line) > _LONGEST_LINE or not ended:
            return len(line) > _LONGEST_LINE or not data
        if text := line.decode().strip():
            connection.sendall(json.dumps(_answer(text, methods)).encode() + b"\n")
    except (UnicodeDecodeError, ConnectionError):
        pass
    return True


def _answer(line, methods):
    reply = {"id": ""}
    try:
        request, handler = _understand(line, methods)
        reply["id"] = request["id"]
        reply["result"] = handler(**request["params"])
    except Refused as refusal:
        reply["error"] = {"code": str(refusal), "message": f"raw herdr diagnostic for {refusal}"}
    except Exception:
        traceback.print_exc()
        reply["error"] = {"code": "internal_error", "message": "raw herdr diagnostic for a crash"}
    for fault in schema.reply_faults(reply):
        print(f"the reply to {line[:200]} breaks the schema: {fault}", file=sys.stderr)
    return reply


def _understand(line, methods):
    try:
        request = json.loads(line)
        # Rust's strings can't hold half of a surrogate pair.
        json.dumps(request, ensure_ascii=False).encode()
        handler = getattr(methods, request["method"].replace(".", "_"))
        inspect.signature(handler).bind(**request["params"])
        faults = [] if request["method"].startswith("person.") else schema.request_faults(request)
        if isinstance(request["id"], str) and len(request) == 3 and not faults:
            return request, handler
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise Refused("invalid_request")
