"""Views on a real tmux server, each with a real client on a pty."""

import os
import signal
from contextlib import nullcontext

import psutil
import pytest

from cyberlegion.mux.backends import backend_here
from cyberlegion.mux.backends.tmux.views import View
from cyberlegion.mux.detect import Surroundings, surroundings
from cyberlegion.mux.views import showing, viewer
from tests.support.terminals import Terminal
from tests.support.waiting import until

lengthy = pytest.mark.lengthy
ENDED = "What you type now goes nowhere"


class Stage:
    """Two windows that run `cat`, in the session `hosted`."""

    def __init__(self, server):
        self.server = server
        self.backend = backend_here(surroundings(server.env_of(server.first_pane), []))
        self.terminals = []
        self.one, self.two = self.host("one"), self.host("two")

    def host(self, label):
        return self.backend.open_hosted("hosted", cwd="/", label=label, argv=["cat"])

    def view(self, pane, size=(100, 30), typed_ahead=""):
        view = View(pane.ref, pane.label, os.urandom(4).hex())
        # As from another multiplexer: with no tmux on PATH, and the variables of some other server.
        env = {"PATH": "/nowhere", "TMUX": "/nowhere,1,0", "TMUX_PANE": "%0"}
        self.terminals.append(Terminal(viewer.command(view), env, "/", size))
        self.terminals[-1].type(typed_ahead)
        until(view.is_attached, "the view's client")
        return self.terminals[-1]

    def show(self, pane, text):
        return self.server.run("display-message", "-p", "-t", pane.ref.id, text)

    def size(self, pane):
        return self.show(pane, "#{window_width}x#{window_height}")

    def sessions(self):
        return sorted(self.server.run("list-sessions", "-F", "#S").split())

    def text(self, pane):
        return self.backend.read(pane.ref, None)[0]

    def until_as_before(self, pane):
        until(lambda: self.sessions() == ["hosted", "main"], "the view's session to go")
        until(lambda: self.size(pane) == "200x50", "the window's size to be back")
        options = self.server.run("show-options", "-wH", "-t", pane.ref.id)
        assert not any(word in options for word in ("window-size", "cyber_mux", "pane-changed")), options
        assert not self.backend.pane(pane.ref).dead


@pytest.fixture
def stage(start_tmux):
    stage = Stage(start_tmux())
    yield stage
    for terminal in stage.terminals:
        terminal.close()


def test_a_view_takes_keys_and_follows_its_terminal_down_to_a_readable_size(stage):
    terminal = stage.view(stage.two, (250, 70), typed_ahead="early\rhalf")
    assert (stage.size(stage.two), stage.size(stage.one)) == ("250x69", "200x50")
    terminal.see("two: C-b d closes this view only")
    terminal.resize(30, 8)
    until(lambda: stage.size(stage.two) == "80x23", "the window to follow")
    terminal.type("hello\r")
    until(lambda: "hello" in stage.text(stage.two), "the keys")
    assert set(stage.text(stage.two).split()) == {"hello"}

    terminal.type("\x02d")
    assert terminal.process.wait(20) == 0
    assert ENDED not in terminal.shown
    stage.until_as_before(stage.two)


def test_a_view_changes_nothing_of_where_panes_are_and_open(stage):
    before = [(pane.ref, pane.workspace, pane.tab) for pane in stage.backend.panes()]
    terminal = stage.view(stage.two, (30, 8))
    assert sorted((p.ref.id, p.workspace, p.tab) for p in stage.backend.panes()) == sorted(
        (ref.id, workspace, tab) for ref, workspace, tab in before
    )
    tab = stage.backend.open("tab", beside=stage.two.ref.id, cwd="/", label="tab", argv=["cat"])
    hosted = stage.host("three")
    assert {stage.backend.pane(it.ref).workspace for it in (stage.two, tab, hosted)} == {stage.one.workspace}
    assert (stage.size(tab), stage.size(hosted)) == ("200x50", "200x50")
    assert not stage.backend.bring(stage.one.ref, stage.two.ref.id)

    terminal.hang_up()
    stage.until_as_before(stage.two)
    assert len(stage.backend.panes()) == 5


@lengthy
@pytest.mark.parametrize("victims", ["client", "viewer", "both"])
def test_a_killed_view_leaves_a_readable_window_and_the_next_clears_up(stage, victims):
    stage.backend.close(stage.one.ref)
    terminal = stage.view(stage.two, (30, 8))
    process = psutil.Process(terminal.process.pid)
    client = next(child for child in process.children() if "attach-session" in child.cmdline())
    for victim in {"client": [client], "viewer": [process], "both": [process, client]}[victims]:
        os.kill(victim.pid, signal.SIGKILL)
    terminal.process.wait(20)
    if victims == "client":
        terminal.see(ENDED)
    assert stage.size(stage.two) in ("80x23", "200x50")

    stage.view(stage.two).type("\x02d")
    stage.until_as_before(stage.two)


@lengthy
def test_a_view_whose_session_is_killed_puts_the_window_back(stage):
    terminal = stage.view(stage.two)
    [view] = set(stage.sessions()) - {"hosted", "main"}
    stage.server.run("kill-session", "-t", view)
    terminal.see(ENDED)
    stage.until_as_before(stage.two)


@lengthy
def test_a_view_names_the_key_that_detaches_for_this_person(stage):
    stage.server.run("set-option", "-g", "prefix", "C-a", ";", "bind-key", "d", "kill-pane")
    stage.view(stage.one).see("one: closing this terminal ends the view only")
    stage.server.run("bind-key", "#", "detach-client")
    stage.view(stage.two).see("two: C-a # closes this view only")


@lengthy
@pytest.mark.parametrize(("other_stays", "after"), [(True, "on"), (False, "off")])
def test_exit_unattached_comes_back_after_the_last_view_unless_it_would_end_the_panes(
    start_tmux, other_stays, after
):
    stage = Stage(start_tmux(demanding=False))
    stage.server.attach()
    stage.server.run("set-option", "-s", "exit-unattached", "on")
    views = [stage.view(stage.one), stage.view(stage.two)]
    if not other_stays:
        stage.server.terminal.stop()
        until(lambda: stage.server.run("list-clients").count("\n") == 1, "only the views to be left")
    for view, expected in zip(views, ["off", after], strict=True):
        view.hang_up()
        view.process.wait(20)
        assert stage.server.run("show-options", "-sv", "exit-unattached") == expected
    assert "cyber_mux" not in stage.server.run("show-options", "-s")
    stage.until_as_before(stage.two)


def test_a_second_view_replaces_the_first(stage):
    first, second = stage.view(stage.two), stage.view(stage.two, (120, 40))
    first.see(ENDED)
    assert (len(stage.sessions()), stage.size(stage.two)) == (3, "120x39")
    second.hang_up()
    stage.until_as_before(stage.two)


@pytest.mark.parametrize("at", ["tab", pytest.param("pane:right", marks=lengthy)])
def test_keys_reach_no_other_pane_once_the_one_on_view_has_closed(stage, at):
    pane = stage.backend.open(at, beside=stage.one.ref.id, cwd="/", label="brief", argv=["cat"])
    terminal = stage.view(pane, (30, 8))
    assert stage.size(pane) == ("80x23" if at == "tab" else "200x50")
    terminal.see("closes this view")
    stage.backend.close(pane.ref)
    terminal.type("stray\r")
    terminal.see(ENDED)
    stage.until_as_before(stage.one)
    assert stage.text(stage.one) == stage.text(stage.two) == ""


@lengthy
def test_the_session_goes_with_its_last_pane_though_that_is_on_view(stage):
    terminal = stage.view(stage.two)
    stage.backend.close(stage.one.ref)
    stage.backend.close(stage.two.ref)
    assert stage.sessions() == ["main"]
    assert terminal.process.wait(20) == 0


@lengthy
def test_what_only_the_view_holds_outlives_it(stage):
    terminal = stage.view(stage.two)
    [view] = set(stage.sessions()) - {"hosted", "main"}
    stage.server.run("set-option", "-g", "destroy-unattached", "on", ";", "kill-session", "-t", "hosted")
    own = stage.server.run("new-window", "-d", "-t", f"{view}:", "-P", "-F", "#{pane_id}")
    terminal.type("\x02d")
    assert terminal.process.wait(20) == 0
    assert {own, stage.two.ref.id} <= {pane.ref.id for pane in stage.backend.panes()}


@lengthy
def test_the_key_that_suspends_a_client_does_not_hang_the_view(stage):
    terminal = stage.view(stage.two)
    terminal.see("closes this view")
    terminal.type("\x02\x1a")
    terminal.see("\x1b[?1049l")
    terminal.see("closes this view")


def test_focus_moves_the_callers_person_or_else_whoever_is_attached(start_tmux):
    stage = Stage(start_tmux(demanding=False))
    elsewhere = stage.backend.open("workspace", beside=None, cwd="/", label="elsewhere")
    attach = ["tmux", "-S", stage.server.socket, "attach", "-t"]

    def people():
        return sorted(stage.server.run("list-clients", "-F", "#{session_name}").split())

    other = Terminal([*attach, "elsewhere"], stage.server.env, "/")
    own = None
    try:
        until(lambda: people() == ["elsewhere"], "a client")
        # As for a lead in a session of its own, which nobody is attached to.
        assert stage.backend.bring(stage.two.ref, stage.server.first_pane)
        assert people() == ["hosted"]
        assert stage.backend.bring(elsewhere.ref, None)
        own = Terminal([*attach, "main"], stage.server.env, "/")
        until(lambda: people() == ["elsewhere", "main"], "a second client")
        other.type("echo busy\r")
        until(lambda: "busy" in stage.text(elsewhere), "the other person's keys")
        assert stage.backend.bring(stage.two.ref, stage.server.first_pane)
        assert people() == ["elsewhere", "hosted"]
    finally:
        for terminal in filter(None, (other, own)):
            terminal.close()


def test_a_host_that_says_yes_and_does_nothing_is_not_believed(stage, monkeypatch):
    monkeypatch.setitem(showing.HOSTS, "zellij", lambda title, argv: ["true"])
    monkeypatch.setattr(showing, "_PATIENCE_SECONDS", 0.3)
    with pytest.raises(showing.NotShown, match="zellij"):
        showing.show(stage.two.ref, "two", Surroundings("zellij", "ancestry"), nullcontext)
