"""Stand-in agents on a scratch hub: spawned, started by a person in a pane, or with no terminal."""

import functools
import json
import os
import shlex
import subprocess

import psutil

from cyberlegion.legion import harnesses
from cyberlegion.legion.harnesses.wiring import hook_command
from cyberlegion.legion.wake.ringing import SENTENCE
from tests.support import recordings
from tests.support.mail import send, sql
from tests.support.stand_in_agent import PASTE_END, PASTE_START, StandIn, install
from tests.support.system import processes_with
from tests.support.waiting import until

PASTE = PASTE_START + SENTENCE + PASTE_END
# The terminal turns Enter into a line feed.
DOORBELL = PASTE + "\n"


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Stage:
    def __init__(self, legion, folder, tmux):
        self.folder = folder
        self.bin = folder / "bin"
        install(self.bin)
        self.cli = legion.but(PATH=f"{self.bin}{os.pathsep}{legion.env['PATH']}")
        self.hook_groups = harnesses.load("claude").hook_groups()
        self._tmux = tmux
        self._loose = []

    @functools.cached_property
    def tmux(self):
        return self._tmux()

    @functools.cached_property
    def lead(self):
        """A unit in a plain shell's pane."""
        cli = self.cli.but(**self.tmux.env_of(self.tmux.first_pane))
        cli.id = cli.json("unit", "register", "--handle", "lead")["id"]
        return cli

    def spawn(self, name="worker", *, task=None, status="idle", by=None, flags=(), **settings):
        """Without a task it owes no reply, so no notices come of it."""
        agent = StandIn(self.bin, name, **settings)
        flags = ["--harness", "claude", "--handle", name, "--cwd", self.folder, "--at", "tab", *flags]
        agent.unit = (by or self.lead).json("spawn", *flags, "--task", task or "nothing")
        agent.id, agent.pane = agent.unit["id"], agent.unit["pane"]
        agent.cli = self.cli.but(CYBERLEGION_AGENT_ID=agent.id)
        agent.cli.id = agent.id
        if not task:
            agent.cli.json("mail", "ack", agent.unit["brief"])
            agent.cli.json("mail", "reply", agent.unit["brief"], "--body=done", "--no-nudge")
        until(lambda: agent.log("prompt"), "the first prompt")
        agent.do("set")
        self.until_status(agent, status)
        return agent

    def by_hand(self, name="mine", *, pane=True, **settings):
        """As a person starts one after `init`: from a pane's shell, or outside any multiplexer."""
        agent = StandIn(self.bin, name, **settings)
        hooks = json.dumps({"hooks": self.hook_groups})
        argv = [str(self.bin / "claude"), f"--name={name}", "--settings", hooks]
        if pane:
            agent.pane = self.tmux.run("new-window", "-d", "-P", "-F", "#{pane_id}")
            env = [f"{key}={value}" for key, value in self.cli.env.items() if key != "CYBER_MUX"]
            (agent.folder / "start").write_text(shlex.join(["exec", "env", *env, *argv]))
            self.tmux.run("send-keys", "-t", agent.pane, f"sh {agent.folder / 'start'}", "Enter")
        else:
            self._detach(agent, argv)
        if settings.get("hooks", True):
            agent.do("set")
        else:
            assert agent.do("shell", "cyberlegion unit register")[0] == 0
        agent.id = self.id_of(agent.log("started")[0]["session"])
        return agent

    def harness(self, program="claude", *args, name="bare"):
        """A harness's process that runs only the hooks that the test gives it."""
        agent = StandIn(self.bin, name)
        self._detach(agent, [self.bin / program, *args, f"--name={name}"])
        return Hooks(self, agent, program)

    def id_of(self, session):
        [(unit,)] = sql(self.cli, "SELECT id FROM units WHERE session = ?", session)
        return unit

    def send(self, agent, body="news", *flags):
        return send(self.cli, agent.id, body, "--from=a-script", *flags)

    def column(self, agent, name):
        return sql(self.cli, f"SELECT {name} FROM units WHERE id = ?", agent.id)[0][0]

    def who(self):
        return {row["id"]: row["status"] for row in self.cli.json("who", "--all")["units"]}

    def until_status(self, agent, status):
        until(lambda: self.column(agent, "status") == status, f"the unit to be {status}")

    def until_listening(self, agent, role):
        def bells():
            return [it for it in self.cli.hub.glob(f"bells/{agent.id}/{role}-*") if it.is_fifo()]

        return until(bells, f"the {role} to listen")

    def notices(self):
        return [row for row in self.lead.json("inbox")["messages"] if row["kind"] == "notice"]

    def watchers(self, agent=None):
        """The processes that name this test's hub as watchers do."""
        return processes_with("cyberlegion.frontends.watcher", self.cli.hub, *([agent.id] if agent else []))

    def end(self):
        for process in filter(is_running, self._loose):
            for member in [*process.children(recursive=True), process]:
                if is_running(member):
                    member.kill()
        if "tmux" in vars(self):
            self.tmux.stop()
        until(lambda: not self.watchers(), "every watcher to end with its unit")

    def _detach(self, agent, argv):
        # As an orphan, since the tests may themselves be running under a harness.
        script = '"$@" </dev/null >/dev/null 2>&1 &'
        subprocess.run(["sh", "-c", script, "sh", *argv], env=self.cli.env, cwd=self.cli.cwd, check=True)
        self._loose.append(psutil.Process(agent.pid))


class Hooks:
    """Runs the installed hook command from a harness's process, with recorded payloads."""

    def __init__(self, stage, agent, harness):
        self.agent = agent
        self.session = "first-session"
        self._stage = stage
        self._harness = harness

    @property
    def id(self):
        return self._stage.id_of(self.session)

    def command(self, event):
        return hook_command(self._harness, event, after_tool=event.startswith("PostToolUse"))

    def payload(self, recording, **changes):
        changes = {"session_id": self.session, "cwd": str(self._stage.folder), **changes}
        return json.dumps(recordings.payload(f"{self._harness}-{recording}", **changes)).encode()

    def run(self, command, data, env=None):
        """Its stdout. Whatever happens, it must succeed."""
        (self.agent.folder / "payload").write_bytes(data)
        status, output, self.errors = self.agent.do("run", command, str(self.agent.folder / "payload"), env)
        assert status == 0, output + self.errors
        return output

    def fire(self, recording, **changes):
        """What the model is told."""
        output = self.run(self.command(recording.split("-")[0]), self.payload(recording, **changes))
        assert self.errors == ""
        assert len(output) <= 8000
        told = json.loads(output or "{}")
        return told.get("reason") or told.get("hookSpecificOutput", {}).get("additionalContext", "")

    def begin_turn(self):
        self.fire("SessionStart")
        self.fire("UserPromptSubmit")
        return self
