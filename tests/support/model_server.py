"""The scripted model's HTTP server: `python -m tests.support.model_server FOLDER`.

It prints its loopback port and serves until stdin closes. Tests sit outside its network namespace, so
they talk to it through two files in FOLDER: it reads the rules anew for each request, and logs each
request before answering it. The first segment of a request's path names the harness.
"""

import itertools
import json
import re
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.protocols import PROTOCOLS
from tests.support.protocols.errors import refusal
from tests.support.protocols.usage import USAGE, Usage
from tests.support.protocols.wire import INSTRUCTION, MODEL

RULES = "rules.json"
LOG = "requests.jsonl"
UNSCRIPTED = {"say": "Nothing more to do."}


def digest(conversation):
    """The fields of a logged request that do not depend on its protocol."""
    told, new, instructions = [conversation.system], [], [conversation.system]
    for author, text in conversation.entries:
        if author == MODEL:
            new = []
            continue
        told.append(text)
        new.append(text)
        if author == INSTRUCTION:
            instructions.append(text)
    return {
        "model": conversation.model,
        "effort": conversation.effort,
        "instructions": "\n".join(instructions),
        "told": "\n".join(told),
        "new": "\n".join(new),
        "side": not conversation.has_shell,
    }


def fill(template, match):
    r"""Substitute \1 and \g<name>. Unlike Match.expand, leave the other backslashes to the shell."""
    return re.sub(r"\\[1-9]|\\g<\w+>", lambda reference: match.expand(reference[0]), template)


class Script:
    """Chooses each answer and logs it. A `once` rule answers one request, however many race for it."""

    def __init__(self, folder):
        self._folder = folder
        self._numbers = itertools.count()
        self._spent = set()
        self._lock = threading.Lock()

    def answer(self, harness, conversation, body):
        USAGE.set(Usage.of_request(next(self._numbers)))
        request = digest(conversation) | {"usage": USAGE.get()._asdict()}
        with self._lock:
            index, reply = self._outage(harness, request["told"])
            if index is None and not request["side"]:
                index, reply = self._choose(harness, request["new"], request["told"])
            with (self._folder / LOG).open("a") as log:
                record = request | {"harness": harness, "rule": index, "reply": reply, "body": body}
                log.write(json.dumps(record) + "\n")
        while index is not None and self._rules()[index]["hold"]:
            time.sleep(0.02)
        return reply

    def _rules(self):
        return json.loads((self._folder / RULES).read_text())

    def _outage(self, harness, told):
        for index, rule in enumerate(self._rules()):
            is_failing = "fail" in rule and "recovered" not in rule
            if is_failing and rule["harness"] == harness and re.search(rule["when"], told):
                return index, {"fail": rule["fail"]}
        return None, UNSCRIPTED

    def _choose(self, harness, new, told):
        for index, rule in enumerate(self._rules()):
            if rule["harness"] != harness or index in self._spent or "fail" in rule:
                continue
            if (match := re.search(rule["when"], new)) and re.search(rule["among"], told):
                if rule["once"]:
                    self._spent.add(index)
                if rule["use"]:
                    return index, {"use": rule["use"]}
                if rule["call"]:
                    return index, {"call": rule["call"]}
                if rule["run"] is None:
                    return index, {"say": fill(rule["say"], match)}
                return index, {"run": fill(rule["run"], match), "escalate": rule["escalate"]}
        return None, UNSCRIPTED


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        raw = self.rfile.read(int(self.headers["Content-Length"]))
        path = urlsplit(self.path).path
        protocol = next((protocol for protocol in PROTOCOLS if protocol.serves(path)), None)
        if protocol is None:
            self.send_error(404)
            return
        body = json.loads(raw)
        reply = self.server.script.answer(path.split("/")[1], protocol.read(path, body), body)
        if "fail" in reply:
            self._refuse(refusal(protocol, *reply["fail"]))
            return
        if "use" in reply:
            events = protocol.use(*reply["use"])
        elif "call" in reply:
            events = protocol.call(*reply["call"])
        elif "run" in reply:
            events = protocol.run(reply["run"], reply["escalate"])
        else:
            events = protocol.say(reply["say"])
        try:
            self._stream("".join(events).encode())
        except ConnectionError:
            self.log_message("the harness left before its answer")

    def _refuse(self, refused):
        payload = json.dumps(refused.body).encode()
        headers = {"Content-Type": "application/json", "Content-Length": str(len(payload)), **refused.headers}
        with suppress(ConnectionError):
            self.send_response(refused.status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(payload)

    def _stream(self, payload):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)


def main(folder):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.script = Script(folder)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
