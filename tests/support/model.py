r"""The scripted model, as a test sees it: give it rules, then ask what it was told.

    model.on("codex", r"brief (\w+)", run=r"cyberlegion mail read \1")
    model.on("codex", r"fix the flaky test", say="Fixed.")
    until(lambda: model.heard("codex", "fix the flaky test"), "the brief to reach the model")

A rule's pattern is searched for in what is new since the model last spoke: prompts, hook context and
tool results. The oldest rule that matches answers. With no match the model ends the turn.

A request that offers no shell tool is a side request, such as for a session title. It uses up no rule
and counts as nothing heard.

To make the API fail:

    rig.give_up_quickly()   # Before Team(rig). For Claude Code's usage limit, rig.subscribe() too.
    outage = model.fail("codex", "429")
    until(lambda: outage.fired, "a request to fail")
    outage.recover()

A failed request uses up no rule either, and counts as nothing heard.
"""

import json
import re
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.model_server import LOG, RULES
from tests.support.protocols.errors import KINDS

CHECKOUT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Request:
    harness: str
    model: str
    effort: str | None
    side: bool
    rule: int | None
    reply: dict
    usage: dict  # The tokens that its answer reports.
    new: str = field(repr=False)  # What the rules were matched against.
    instructions: str = field(repr=False)  # The system prompt, and every system or developer entry.
    told: str = field(repr=False)  # All its text but the model's own.
    body: dict = field(repr=False)  # As sent.


@dataclass(frozen=True)
class Rule:
    model: "ScriptedModel"
    index: int

    @property
    def fired(self):
        """How many requests it has matched, held ones included."""
        return sum(request.rule == self.index for request in self.model.requests())

    def release(self):
        """Let a held answer go, and hold no later one."""
        self.model.release(self.index)


class Outage(Rule):
    def recover(self):
        self.model.recover(self.index)


class ScriptedModel:
    def __init__(self, folder, prefix):
        """Start the server behind the argv `prefix`, with its files in `folder`."""
        folder.mkdir()
        self._folder = folder
        self._rules = []
        self._requests = []
        self._bytes_read = 0
        self._save_rules()
        (folder / LOG).touch()
        self._stderr = folder / "stderr"
        with self._stderr.open("w") as stderr:
            self._server = subprocess.Popen(
                [*prefix, sys.executable, "-m", "tests.support.model_server", folder],
                cwd=CHECKOUT,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        port = self._server.stdout.readline()
        if not port:
            self.stop()
            raise RuntimeError(f"the scripted model did not start:\n{self._stderr.read_text()}")
        self._port = int(port)

    def url(self, harness):
        return f"http://127.0.0.1:{self._port}/{harness}"

    def on(
        self,
        harness,
        when,
        *,
        run=None,
        say=None,
        call=None,
        use=None,
        once=True,
        hold=False,
        escalate=False,
        conversation="",
    ):
        r"""Answer text matching `when` by running a shell command, saying something, or calling a tool.

        `run` and `say` may hold the pattern's groups, as \1 or \g<name>. `hold` keeps the answer back,
        and so the turn in progress, until Rule.release(). `escalate` makes Codex ask for approval.
        `call` is an MCP server's name, its tool and the arguments, for Claude Code and Codex.
        `use` is the name of any of the harness's own tools, and its arguments.
        With `conversation`, that pattern too must be found, in anything that the model has been told.
        """
        if [run, say, call, use].count(None) != 3:
            raise ValueError("a rule takes one of run, say, call and use")
        for pattern in (when, conversation):
            re.compile(pattern)  # A bad one should fail here, not in the server.
        answer = {"run": run, "say": say, "call": call, "use": use, "hold": hold, "escalate": escalate}
        self._rules.append({"harness": harness, "when": when, "among": conversation, "once": once, **answer})
        self._save_rules()
        return Rule(self, len(self._rules) - 1)

    def fail(self, harness, kind, *, conversation="", resets_at=None):
        """Refuse that harness's requests, side requests too, until Outage.recover().

        `kind` is 429, 500, usage-limit, 401, no-credit or context-full. With `conversation`, only a request
        fails in which that pattern is found, in any text but the model's own: a unit's handle, or some mail.
        `resets_at` is when a usage limit says that it lifts, in seconds since the epoch: by default in an
        hour. Over five hours off, Claude Code takes it for the weekly limit.
        """
        if kind not in KINDS:
            raise ValueError(f"a failure is one of {KINDS}")
        re.compile(conversation)
        failure = [kind, int(resets_at or time.time() + 3600)]
        self._rules.append({"harness": harness, "when": conversation, "fail": failure, "hold": False})
        self._save_rules()
        return Outage(self, len(self._rules) - 1)

    def recover(self, index):
        self._rules[index]["recovered"] = True
        self._save_rules()

    def release(self, index):
        self._rules[index]["hold"] = False
        self._save_rules()

    def requests(self, harness=None, *, side=False):
        """The requests so far, oldest first; with `side`, the side requests too."""
        self._read_log()
        return [r for r in self._requests if harness in (None, r.harness) and (side or not r.side)]

    def heard(self, harness, text):
        """Whether `text` has reached the model. Its own commands and words do not count."""
        return any(text in r.told for r in self.requests(harness) if "fail" not in r.reply)

    def report(self):
        """The last few exchanges, the rules that never matched and the server's own log."""
        lines = []
        for request in self.requests(side=True)[-8:]:
            new = "(a side request)" if request.side else request.new[-1200:]
            lines += [f"{request.harness} > {new}", f"{request.harness} < {request.reply}", ""]
        fired = {request.rule for request in self.requests()}
        lines += [f"never matched: {rule}" for index, rule in enumerate(self._rules) if index not in fired]
        return "\n".join([*lines, "", *self._stderr.read_text().splitlines()[-15:]])

    def stop(self):
        self._server.kill()
        self._server.communicate()

    def _save_rules(self):
        draft = self._folder / f"{RULES}.new"
        draft.write_text(json.dumps(self._rules))
        draft.replace(self._folder / RULES)

    def _read_log(self):
        with (self._folder / LOG).open("rb") as log:
            log.seek(self._bytes_read)
            for line in log:
                if not line.endswith(b"\n"):  # The server is still writing it.
                    break
                self._requests.append(Request(**json.loads(line)))
                self._bytes_read += len(line)
