"""The whole job from a plain terminal, screen and zellij, with a person attached through a pty."""

import json
import os
import shlex
import sys

import psutil
import pytest

from cyberlegion.mux.views import hosts
from tests.support.git import git
from tests.support.herdr import HerdrServer
from tests.support.herdr.launch import found_by_name
from tests.support.scripts import LINGER, REPLY, script
from tests.support.terminals import Seat, Terminal
from tests.support.tmux import DefaultServer
from tests.support.waiting import until

lengthy = pytest.mark.lengthy
PLACES = ["terminal", pytest.param("screen", marks=lengthy), pytest.param("zellij", marks=lengthy)]
AWKWARD = "a b'\"$HOME^M#{pid};\\x"
ECHO = f'{REPLY} ready; echo on-show; while read -r line; do echo "got:$line"; done'
# Each as it is out of the box. zellij takes tmux's prefix for itself.
CLOSING_KEYS = {"terminal": ["\x02d"], "screen": ["\x01ky"], "zellij": ["\x10", "x"]}
# Stands in for WezTerm, cmux and Orca: notes its arguments, and runs the view on a pty of its own.
HOST = """
import json, os, pty, sys
args = sys.argv[1:]
json.dump(args, open(os.environ["ASKED"], "w"))
argv = args[args.index("--") + 1 :] if "--" in args else ["/bin/sh", "-c", args[args.index("--command") + 1]]
if os.fork() == 0:
    os.setsid()
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(argv[0], argv, {"TERM": "xterm"})
    try:
        while os.read(terminal, 4096):
            pass
    except OSError:
        pass
"""


@pytest.fixture
def host(legion):
    with DefaultServer(legion.env, AWKWARD) as server:
        yield server


@pytest.fixture
def person(legion, host, repo):
    return legion.but(cwd=repo, **host.env)


@pytest.fixture
def sit(person):
    seats = []

    def sit(where):
        seats.append(Seat(where, person))
        return seats[-1]

    yield sit
    for seat in seats:
        seat.close()


def clients(host):
    return host.run("list-clients", "-F", "#{pane_id}").split()


def on_a_terminal(cli, *args):
    """The payload of a command whose input and output are a terminal."""
    terminal = Terminal(cli.argv("--format=json", *args), cli.env, cli.cwd)
    try:
        assert terminal.process.wait(40) == 0, terminal.shown
        until(lambda: terminal.shown.rstrip().endswith("}"), "the payload")
        return json.loads(terminal.shown)
    finally:
        terminal.close()


@pytest.mark.parametrize("where", PLACES)
def test_spawn_reply_focus_and_close(sit, person, host, where):
    seat = sit(where)
    unit = seat.json(*script(ECHO, "--wait", "--handle", "worker"))
    assert unit["reply"]["body"] == "ready"
    assert set(seat.json("unit", "focus", "worker")) == {"pane", "attach"}
    assert clients(host) == []

    job = seat.start("unit", "focus", "worker")
    seat.terminal.see("on-show")
    assert clients(host) == [unit["pane"]]
    width = int(host.run("display-message", "-p", "-t", unit["pane"], "#{window_width}"))
    assert 110 < width <= 120
    if where != "terminal":
        assert seat.finish(job) == "0\n"
    seat.terminal.type("hello\r")
    until(lambda: "got:hello" in person.json("unit", "read", "worker")["text"], "the person's keys")

    for key in CLOSING_KEYS[where]:
        seat.terminal.type(key)
        if key == "\x10":
            seat.terminal.see("Close")
    seat.terminal.see(f"view: {where}")
    until(lambda: host.run("list-sessions", "-F", "#{session_windows}") == "1", "the view to go")
    assert seat.finish(job) == "0\n"
    assert host.run("list-panes", "-a", "-F", "#{pane_id} #{window_width}") == f"{unit['pane']} 200"
    seat.json("unit", "close", "worker")
    assert host.run("list-sessions") == ""


@lengthy
@pytest.mark.parametrize("where", ["terminal", "screen", "zellij"])
def test_a_plan_runs_and_tops_jump_opens_a_view_which_may_be_killed(sit, person, host, repo, tmp_path, where):
    seat = sit(where)
    write = {"title": "Write", "command": 'echo done > "$CYBERLEGION_TASK.txt"'}
    tasks = [{"key": "a", **write}, {"key": "b", **write}]
    (tmp_path / "p.json").write_text(json.dumps({"name": "p", "check": "true", "tasks": tasks}))
    assert seat.finish(seat.start("run", tmp_path / "p.json")) == "0\n", seat.terminal.shown
    assert git(repo, "show", "legion/p:a.txt") == git(repo, "show", "legion/p:b.txt") == "done"

    unit = seat.json(*script(ECHO, "--wait", "--handle", "worker"))
    seat.start("top")
    seat.terminal.see("worker")
    seat.terminal.type("jjj")
    seat.terminal.see("on-show")
    seat.terminal.type("\r")
    seat.terminal.see("only")
    if where == "terminal":
        seat.terminal.type("\x02d")
        seat.terminal.see("Back from worker")
        seat.terminal.type("\r")
    if where == "screen":
        seat.terminal.type("\x01\x01")
        seat.terminal.see("Opened")
    until(lambda: clients(host) == [unit["pane"]], "the view")

    if seat.server:
        os.kill(seat.server, 9)
    seat.terminal.hang_up()
    panes = ("list-panes", "-a", "-F", "#{pane_id} #{window_width}")
    until(lambda: host.run(*panes) == f"{unit['pane']} 200", "the window to be as it was")


@pytest.mark.parametrize(
    ("mux", "asked"),
    [
        ("wezterm", "cli spawn --"),
        pytest.param("cmux", "new-surface --type terminal --focus true --command", marks=lengthy),
        pytest.param("orca", "terminal create --worktree active --title w --focus --command", marks=lengthy),
    ],
)
def test_a_host_that_cannot_run_here_is_asked_as_its_documentation_says(person, host, tmp_path, mux, asked):
    program = tmp_path / "bin" / hosts.HOSTS[mux]("", [])[0]
    program.parent.mkdir()
    inside = person.but(
        CYBER_MUX=mux, PATH=f"{program.parent}:{person.env['PATH']}", ASKED=tmp_path / "asked"
    )
    unit = person.json(*script(LINGER, "--handle", "w"))

    program.write_text("#!/bin/sh\nexit 1\n")
    program.chmod(0o755)
    refused = Terminal(inside.argv("unit", "focus", "w"), inside.env, inside.cwd)
    try:
        refused.see("closes this view")
        refused.type("\x02d")
        refused.see("view: terminal")
    finally:
        refused.close()

    program.write_text(f"#!{sys.executable} -IS\n{HOST}")
    assert on_a_terminal(inside, "unit", "focus", "w") == {"pane": unit["pane"], "view": mux}
    assert clients(host) == [unit["pane"]]
    assert json.loads((tmp_path / "asked").read_text())[: len(asked.split())] == asked.split()


@lengthy
def test_screen_passes_each_word_of_a_command_on_as_it_is(sit, tmp_path):
    seat, told = sit("screen"), tmp_path / "told"
    argv = hosts.HOSTS["screen"]("w", ["sh", "-c", 'printf %s "$0" >"$1"', AWKWARD, str(told)])
    seat.finish(seat.enter(shlex.join(argv)))
    assert until(lambda: told.exists() and told.read_text(), "the command") == AWKWARD


@lengthy
def test_from_another_tmux_server_a_view_opens_as_a_tab(person, host, tmux):
    unit = person.json(*script(ECHO, "--wait", "--handle", "w"))
    inside = person.but(**tmux.env_of(tmux.first_pane))
    assert set(inside.json("unit", "focus", "w")) == {"pane", "attach"}

    line = f"{inside.argv()[0]} --space {person.hub} unit focus {unit['id']}"
    tmux.run("send-keys", "-t", tmux.first_pane, line, "Enter")
    until(lambda: "view: tmux" in tmux.run("capture-pane", "-p", "-t", tmux.first_pane), "the payload")
    until(lambda: "on-show" in tmux.run("capture-pane", "-p", "-t", "main:"), "the view, in front")
    assert clients(host) == [unit["pane"]]


@lengthy
@found_by_name
def test_from_herdr_a_view_opens_as_a_tab(person, host, tmp_path):
    unit = person.json(*script(ECHO, "--wait", "--handle", "w"))
    herdr = HerdrServer(tmp_path / "herdr")

    def in_front():
        return herdr.call("session.snapshot")["snapshot"]["focused_pane_id"]

    def shown(pane):
        return herdr.call("pane.read", pane_id=pane, source="recent")["read"]["text"]

    try:
        line = shlex.join(person.argv("--space", person.hub, "unit", "focus", unit["id"]))
        herdr.call("pane.send_text", pane_id=herdr.first_pane, text=f"{line}\r")
        until(lambda: "view: herdr" in shown(herdr.first_pane), "the payload")
        view = in_front()
        until(lambda: "herdr's own keys" in shown(view), "the view, in front")
        herdr.call("pane.send_text", pane_id=view, text="hello\r")
        until(lambda: "got:hello" in person.json("unit", "read", "w")["text"], "the person's keys")
        herdr.call("pane.close", pane_id=view)
        panes = ("list-panes", "-a", "-F", "#{pane_id} #{window_width}")
        until(lambda: host.run(*panes) == f"{unit['pane']} 200", "the window to be as it was")
    finally:
        herdr.stop()


@lengthy
@pytest.mark.parametrize("victim", ["focus", "viewer"])
def test_no_view_stays_on_a_terminal_that_the_shell_has_back(sit, person, host, victim):
    seat = sit("terminal")
    person.json(*script(LINGER, "--handle", "w"))
    seat.start("unit", "focus", "w")
    seat.terminal.see("closes this view")
    [focus] = psutil.Process(seat.terminal.process.pid).children()
    (focus if victim == "focus" else focus.children()[0]).kill()
    seat.terminal.see("at-the-prompt")
    widths = ("list-panes", "-a", "-F", "#{window_width} #{session_attached}")
    until(lambda: host.run(*widths) == "200 0", "the view to go")


@pytest.mark.parametrize(
    "asker",
    ["a pipe", pytest.param("run-shell", marks=lengthy), pytest.param("display-popup", marks=lengthy)],
)
def test_whoever_is_attached_is_moved_for_a_caller_with_no_pane(person, host, tmp_path, asker):
    unit = person.json(*script(LINGER))
    mux = person.but(program="cyber-mux", TMUX=host.run("display-message", "-p", "#{socket_path},#{pid},0"))
    assert "attach" in mux.json("focus", unit["pane"])
    attached = Terminal(["tmux", "-S", host.socket, "new-session", "cat"], host.env, "/")
    try:
        until(lambda: clients(host), "a client")
        if asker == "a pipe":
            assert set(person.json("unit", "focus", unit["id"])) == {"pane", "attach"}
        else:
            line = shlex.join(person.argv("--space", person.hub, "unit", "focus", unit["id"]))
            host.run("bind-key", "-n", "g", asker, line)
            attached.type("g")
        until(lambda: clients(host) == [unit["pane"]], "the client to move")
    finally:
        attached.close()


@lengthy
def test_a_terminal_with_the_variables_of_a_pane_that_nobody_sees_gets_a_view(person, host):
    unit = person.json(*script(ECHO, "--wait"))
    tmux = host.run("display-message", "-p", "#{socket_path},#{pid},0")
    editor = person.but(TMUX=tmux, TMUX_PANE="%99", CYBER_MUX=None)
    # As an orphan, since the tests may themselves be running in a multiplexer or under a harness.
    orphaned = ["sh", "-c", 'exec 3<&0; ("$@" <&3 &); exec sleep 60', "sh"]
    terminal = Terminal([*orphaned, *editor.argv("unit", "focus", unit["id"])], editor.env, editor.cwd)
    try:
        terminal.see("on-show")
        terminal.type("\x02d")
        terminal.see("view: terminal")
    finally:
        terminal.close()


@lengthy
def test_a_terminal_that_tmux_cannot_use_gets_the_attach_command(person, host):
    unit = person.json(*script(LINGER))
    focused = on_a_terminal(person.but(TERM="dumb"), "unit", "focus", unit["id"])
    assert set(focused) == {"pane", "attach", "why"}
    assert host.run("list-panes", "-a", "-F", "#{pane_id} #{window_width}") == f"{unit['pane']} 200"
