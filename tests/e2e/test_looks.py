"""A person's colours, status line, editing mode, pane size and focus must not matter to a real agent.

One launch for each harness and look, so it runs only with THOROUGH=1. With RECORD_SCREENS=1 as well, each
launch saves its screens in tests/data/screens/looks, where the quick suite reads them.
"""

import contextlib
import os
import shlex
import time

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.mux.panes import Screen
from tests.e2e.team import PATIENCE, REAL, Team
from tests.support import recordings
from tests.support.harnesses import HARNESSES
from tests.support.harnesses.base import CHECKOUT
from tests.support.tmux import TmuxServer

pytestmark = pytest.mark.thorough

COLUMNS = {"40-columns": 40, "24-columns": 24, "long-handle": 34}
# Every harness has these. Those that need a setting of its own are in its `looks`.
TERMINAL_LOOKS = ("no-colour", "focus-events", *COLUMNS)
TOGETHER = ("no-colour", "focus-events", "40-columns", "no-status-line", "vim")
TOO_NARROW = (("opencode", "24-columns"), ("opencode", "long-handle"))  # It crashes at its start.
LONG_HANDLE = "reviewer-of-the-payments-service"
DRAFT = "half a thought"


def looks_of(harness):
    looks = [*TERMINAL_LOOKS, *HARNESSES[harness].looks]
    return [look for look in looks if (harness, look) not in TOO_NARROW]


class Agent:
    """One spawned agent with the given looks, and the person at its terminal."""

    def __init__(self, rig, harness, looks):
        self.rig, self.harness, self.looks = rig, harness, looks
        self.team = Team(rig)
        self.support = rig.harnesses[harness]
        self.columns = next((COLUMNS[look] for look in looks if look in COLUMNS), 100)
        self.screens = {}
        self.unit = self.pane = None

    def attach(self, terminal):
        """A real client, in a pane of a second server."""
        tmux = self.rig.tmux
        tmux.run("set-option", "-s", "focus-events", "on")
        terminal.run("resize-window", "-x", str(self.columns), "-y", "31")
        client = shlex.join([tmux.binary, "-S", tmux.socket, "attach"])
        terminal.run("respawn-pane", "-k", "-t", terminal.first_pane, f"unset TMUX TMUX_PANE; exec {client}")
        self.team.until(lambda: tmux.run("list-clients"), "the client to attach")

    def start(self):
        self.rig.tmux.run("set-option", "-t", "main", "default-size", f"{self.columns}x30")
        if "theme" in self.looks:
            # With this, tmux tells a program that asks what the terminal's colours are.
            self.rig.tmux.run("set-option", "-gw", "window-style", "fg=#202020,bg=#fafafa")
        for look in self.looks:
            if look in self.support.looks:
                self.support.configure(self.support.looks[look])
        flags = ["--wait", "--timeout", f"{PATIENCE}s"]
        if "no-colour" in self.looks:
            flags += ["--env", "NO_COLOR=1"]
        if "long-handle" in self.looks:
            flags += ["--handle", LONG_HANDLE]
        self.team.will_answer(self.harness, "fix the flaky test", "Done")
        self.unit = self.team.spawn(self.harness, *flags)
        self.pane = self.unit["pane"]
        assert self.show("#{pane_width}") == str(self.columns)

    def show(self, facts):
        return self.rig.tmux.run("display-message", "-p", "-t", self.pane, facts)

    def screen(self):
        facts = "#{cursor_x} #{cursor_y} #{cursor_flag} #{pane_title}"
        capture = ("capture-pane", "-p", "-e", "-t", self.pane)
        first, *rows = self.rig.tmux.run(
            "display-message", "-p", "-t", self.pane, facts, ";", *capture
        ).split("\n")
        x, y, visible, title = first.split(" ", 3)
        return Screen(rows, (int(x), int(y)), visible == "1", title)

    def sight(self):
        return harnesses.load(self.harness).look(self.screen())

    def until_seen(self, name, state, composer=""):
        """Wait until the product reads the screen so, and keep that screen as `name`."""

        def is_seen():
            self.screens[name] = self.screen()
            sight = harnesses.load(self.harness).look(self.screens[name])
            return (sight.state, sight.composer) == (state, composer)

        self.team.until(is_seen, f"the {name} screen to be read as {state}, with {composer!r} typed")

    @contextlib.contextmanager
    def visited(self):
        """The person comes to its tab for a moment, and leaves."""
        self.rig.tmux.run("select-window", "-t", self.pane)
        yield
        self.rig.tmux.run("select-window", "-t", self.rig.tmux.first_pane)

    def wake(self, body):
        self.team.send(self.unit, body)
        self.team.until_heard(self.harness, body)

    def rest(self, name):
        self.team.until_status(self.unit, "idle")
        self.until_seen(name, "idle")

    def in_normal_mode(self):
        if "vim" in self.looks and self.support.insert_mark:
            return self.support.insert_mark not in self.rig.screen(self.pane)
        return self.sight().vim_normal

    def interrupt(self):
        if "vim" in self.looks and self.support.interrupts_twice_in_vim:
            self.rig.tmux.run("send-keys", "-t", self.pane, *self.support.interrupt)
            # Sooner, the two would be taken for a double press. A narrow pane shows nothing to wait for.
            time.sleep(2)
            self.rig.tmux.run("send-keys", "-t", self.pane, *self.support.interrupt)
            return
        if "vim" in self.looks and not self.in_normal_mode():
            self.rig.tmux.run("send-keys", "-t", self.pane, "Escape")
            self.team.until(lambda: self.in_normal_mode() or self.sight().state == "idle", "Esc to act")
        if self.sight().state == "working":
            self.rig.tmux.run("send-keys", "-t", self.pane, *self.support.interrupt)

    def type(self, text):
        if self.in_normal_mode():
            self.rig.tmux.run("send-keys", "-t", self.pane, "i")
            self.team.until(lambda: not self.in_normal_mode(), "insert mode")
        self.rig.tmux.run("send-keys", "-t", self.pane, "-l", text)


@pytest.fixture
def agent(rig, harness, look):
    looks = [each for each in TOGETHER if each in looks_of(harness)] if look == "together" else [look]
    agent = Agent(rig, harness, looks)
    with contextlib.ExitStack() as stack:
        if "focus-events" in looks:
            terminal = TmuxServer(rig.folder / "terminal")
            stack.callback(terminal.stop)
            agent.attach(terminal)
        yield agent
    if os.environ.get("RECORD_SCREENS"):
        recordings.save_looks(f"{harness}-{look}", agent.screens, [CHECKOUT, rig.folder.parent])


@pytest.mark.parametrize(
    ("harness", "look"), [(harness, look) for harness in REAL for look in (*looks_of(harness), "together")]
)
def test_an_agent_is_woken_and_cleared_however_it_looks(rig, agent, harness, look):
    team, model = agent.team, rig.model
    agent.start()
    unit = agent.unit

    agent.rest("idle")
    with agent.visited():
        agent.rest("idle")
    agent.wake("news when idle")
    agent.rest("idle")

    model.on(harness, "a long job", run=f"{team.lead.argv()[-1]} --confined mail mint")
    held = model.on(harness, r"thread: \w{12}\b", say="Never.", hold=True)
    agent.wake("a long job")
    team.until(lambda: held.fired, "the turn to be under way")
    agent.until_seen("busy", "working")
    with agent.visited():
        agent.interrupt()
    agent.rest("interrupted")
    agent.wake("news after Esc")
    agent.rest("idle-after-turn")
    # Codex goes to insert mode by itself after each prompt.
    if "vim" in agent.looks and harnesses.load(harness).vim_drops_paste and harness != "codex":
        assert agent.sight().vim_normal, "the person's mode was not put back"

    assert team.lead.json("unit", "clear", unit["id"]) == {"id": unit["id"], "pane": agent.pane}
    agent.rest("cleared")
    agent.wake("news after the clear")
    assert "fix the flaky test" not in model.requests(harness)[-1].told
    agent.rest("idle-after-turn")

    with agent.visited():
        agent.type(DRAFT)
        agent.until_seen("draft", "idle", DRAFT)
    assert team.lead.error("unit", "clear", unit["id"])["code"] == "unit-busy"
    agent.until_seen("draft", "idle", DRAFT)
    with agent.visited():
        rig.tmux.run("send-keys", "-t", agent.pane, "C-u")
        agent.until_seen("idle-after-turn", "idle")

    mark = rig.folder / "mark"
    model.on(harness, "a risky job", run=f"touch {mark}", escalate=True)
    agent.wake("a risky job")
    agent.until_seen("permission", "blocked", None)
    assert team.lead.error("unit", "clear", unit["id"])["code"] == "unit-blocked"
    assert not mark.exists()
    if agent.support.composer_under_dialog:
        rig.tmux.run("set-buffer", DRAFT, ";", "paste-buffer", "-p", "-t", agent.pane)
        team.until_shown(agent.pane, DRAFT)
        agent.until_seen("permission-with-draft", "blocked", None)
    assert not model.heard(harness, DRAFT)


@pytest.mark.parametrize("harness", ["opencode"])
def test_in_a_pane_too_narrow_for_its_home_screen_it_is_woken_but_not_cleared(rig, harness):
    agent = Agent(rig, harness, [])
    agent.start()
    rig.tmux.run("resize-window", "-t", agent.pane, "-x", "24")
    agent.until_seen("idle", "idle", None)

    assert agent.team.lead.error("unit", "clear", agent.unit["id"])["code"] == "unit-busy"
    agent.wake("news in a narrow pane")
