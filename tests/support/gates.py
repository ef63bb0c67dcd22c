"""The real gate, run as Claude Code runs it, on recorded payloads."""

import contextlib
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil

from cyberlegion.legion.access.model import Access
from cyberlegion.legion.harnesses.wiring import gate_command
from tests.support import recordings
from tests.support.mail import sql
from tests.support.waiting import until


def payload(command, recording="PreToolUse", **changes):
    """With no `command`, the recorded call."""
    call = {} if command is None else {"tool_name": "Bash", "tool_input": {"command": command}}
    return recordings.payload(f"claude-{recording}", **{"session_id": "s1", **call, **changes})


class Gate:
    """One run of the hook, as the unit that `cli` acts as. `process` is the shell around it."""

    def __init__(self, cli, sent):
        self._cli = cli
        self._before = self._ids()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = gate_command("claude", sent["hook_event_name"])
        self.process = subprocess.Popen(command, shell=True, env=cli.env, cwd=cli.cwd, **pipes)
        pool = ThreadPoolExecutor(1)
        self._output = pool.submit(self.process.communicate, json.dumps(sent).encode())
        pool.shutdown(wait=False)

    def recorded(self):
        [self.id] = until(lambda: self._ids() - self._before, "the request to be recorded")
        return self

    @property
    def hook(self):
        return psutil.Process(self.process.pid).children()[0]

    @property
    def is_waiting(self):
        return not self._output.done()

    def has_hub_open(self):
        for process in psutil.Process(self.process.pid).children(recursive=True):
            # One may be a passing call of tmux.
            with contextlib.suppress(psutil.NoSuchProcess):
                if any("hub.db" in file.path for file in process.open_files()):
                    return True
        return False

    def verdict(self):
        """`allow`, or the reason for a denial."""
        said = json.loads(self._output.result(60)[0])["hookSpecificOutput"]
        if decision := said.get("decision"):
            return decision.get("message", decision["behavior"])
        return said.get("permissionDecisionReason", said["permissionDecision"])

    def end(self):
        with contextlib.suppress(psutil.NoSuchProcess, IndexError):
            if self.is_waiting:
                self.hook.kill()
        self._output.result(60)

    def _ids(self):
        return {each for (each,) in sql(self._cli, "SELECT id FROM approvals WHERE unit = ?", self._cli.id)}


class Asker:
    """A unit with an access, but with no program and no watcher."""

    def __init__(self, cli, level="read", *, handle=None, spawned_by=None, relays=True, ask_timeout=60):
        outside = cli.but(CYBERLEGION_AGENT_ID=None, TMUX=None, TMUX_PANE=None, CYBER_MUX="none")
        self.cli = outside.registered(handle or f"asker-{os.urandom(3).hex()}")
        self.id = self.cli.id
        self.gates = []
        recipe = json.dumps({"access": vars(Access(level, relays=relays, ask_timeout=ask_timeout))})
        change = "UPDATE units SET recipe = ?, spawned_by = ?, status = 'working' WHERE id = ?"
        sql(cli, change, recipe, spawned_by, self.id)

    def start(self, command, recording="PreToolUse", **changes):
        self.gates.append(Gate(self.cli, payload(command, recording, **changes)))
        return self.gates[-1]

    def ask(self, command, recording="PreToolUse", **changes):
        return self.start(command, recording, **changes).recorded()

    def denied(self, command):
        """The id under which the denial is recorded."""
        gate = self.ask(command)
        assert gate.verdict().startswith("Denied")
        return gate.id
