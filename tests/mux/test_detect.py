"""Working out which multiplexer the caller is in."""

import json
import sys

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.backends import backend_here, supported
from cyberlegion.mux.detect import surroundings
from cyberlegion.mux.processes import Process
from tests.support.waiting import until

TMUX = {"TMUX": "/tmp/a,b/s,70,0", "TMUX_PANE": "%3"}
HERDR = {"HERDR_ENV": "1", "HERDR_SOCKET_PATH": "/tmp/h.sock", "HERDR_PANE_ID": "w1:p2"}


def named(*names):
    """Ancestors, with pids that no process can have unless a name is given as (name, pid)."""
    pairs = [name if isinstance(name, tuple) else (name, 2**30) for name in names]
    return [Process(pid, 1, 1, name, "0") for name, pid in pairs]


def facts(here):
    return here.mux, here.via, here.pane


def test_tmux_from_its_variables():
    here = surroundings(TMUX, [])
    assert facts(here) == ("tmux", "environment", "%3")
    assert (here.socket, here.key, here.server) == ("/tmp/a,b/s", "tmux:/tmp/a,b/s:70:%3", None)


def test_the_innermost_ancestor_wins_over_variables():
    server = ("tmux: server", 70)
    assert facts(surroundings(TMUX | HERDR, named("sh", server, "herdr"))) == ("tmux", "ancestry", "%3")
    assert facts(surroundings(TMUX | HERDR, named("sh", "herdr", server))) == ("herdr", "ancestry", "w1:p2")
    assert surroundings(TMUX, named("sh", server)).server.pid == 70


def test_screen_is_known_under_the_name_of_its_file_as_macos_gives_it():
    here = surroundings(TMUX | {"STY": "9.ttys001", "WINDOW": "0"}, named("sh", "screen-5.0.1", ("tmux", 70)))
    assert facts(here) == ("screen", "ancestry", "0")


def test_with_no_ancestors_in_sight_the_terminal_type_tells_the_innermost():
    assert surroundings(TMUX | HERDR | {"TERM": "xterm-256color"}, []).mux == "herdr"
    assert surroundings(TMUX | HERDR | {"TERM": "tmux-256color"}, []).mux == "tmux"


@pytest.mark.parametrize(
    ("inner", "mux"),
    [
        (TMUX | {"TERM": "xterm-256color", "TERM_PROGRAM": "tmux"}, "tmux"),
        ({"ZELLIJ": "0", "TERM": "xterm-256color"}, "zellij"),
        ({"STY": "1.pts-0", "TERM": "screen"}, "screen"),
        ({"WEZTERM_PANE": "0", "TERM": "dumb"}, "herdr"),
    ],
)
def test_herdrs_pane_is_not_taken_where_another_multiplexer_may_be_inside_it(inner, mux):
    assert surroundings(HERDR | inner, []).mux == mux


def test_variables_pointed_at_another_server_are_obeyed_but_not_vouched_for():
    here = surroundings(TMUX, named(("tmux: server", 71)))
    assert (here.via, here.socket, here.server) == ("environment", "/tmp/a,b/s", None)


def test_overrides_come_first():
    inside = named("zellij")
    assert facts(surroundings(TMUX | {"CYBER_MUX": "none"}, inside)) == ("none", "override", None)
    assert facts(surroundings(TMUX | {"CYBER_MUX": "tmux"}, inside)) == ("tmux", "override", "%3")
    assert facts(surroundings(TMUX | {"CYBER_MUX": ""}, [])) == ("tmux", "environment", "%3")
    here = surroundings(TMUX | {"CYBER_MUX_PANE": "%9"}, [])
    assert (here.via, here.key) == ("override", "tmux:/tmp/a,b/s:70:%9")


def test_an_unknown_override_is_named():
    with pytest.raises(CodedError, match="'tmuxx'") as caught:
        surroundings({"CYBER_MUX": "tmuxx"}, [])
    assert caught.value.code == "invalid-config"


@pytest.mark.parametrize("value", ["junk", ",,", ","])
def test_a_garbled_variable_gives_no_key(value):
    assert surroundings({"TMUX": value, "TMUX_PANE": "%1"}, []).key is None


@pytest.mark.parametrize(
    ("mux", "variable", "process"),
    [
        ("screen", "STY", "SCREEN"),
        ("zellij", "ZELLIJ", "zellij"),
        ("wezterm", "WEZTERM_PANE", "wezterm-gui"),
        ("cmux", "CMUX_SURFACE_ID", "cmux"),
        ("orca", "ORCA_TERMINAL_HANDLE", "orca-ide"),
    ],
)
def test_others_are_recognised_and_refused_by_name(mux, variable, process):
    assert not supported(mux)
    for here in (surroundings({variable: "0"}, []), surroundings({}, named(process))):
        with pytest.raises(CodedError, match=mux) as caught:
            backend_here(here)
        assert (caught.value.code, caught.value.help) == ("backend-unsupported", ["cyber-mux doctor"])


@pytest.mark.parametrize("ancestors", [named("sh", "tmux: client", "sshd"), named("tmux: server")])
def test_without_a_known_server_there_is_no_backend(ancestors):
    with pytest.raises(CodedError) as caught:
        backend_here(surroundings({"TMUX_PANE": "%1", "WINDOW": "1"}, ancestors))
    assert caught.value.code == "no-mux"


def test_a_real_pane_is_found_through_a_scrubbed_environment(start_tmux, tmp_path):
    server = start_tmux()
    script = """
import json, os
from cyberlegion.mux.detect import surroundings
here = surroundings(os.environ)
print(json.dumps([here.via, here.socket, here.pane, here.server.pid]))
"""
    report = tmp_path / "report"
    # Not a shell, whose environment macOS would hide. The programs that scrub one are harnesses.
    scrubbing = (
        "import subprocess as s, sys; s.run(sys.argv[2:], env={}, stdout=open(sys.argv[1], 'w')); input()"
    )
    command = [sys.executable, "-c", scrubbing, str(report), sys.executable, "-c", script]
    pane = server.run("new-window", "-d", "-P", "-F", "#{pane_id}", *command)
    until(lambda: report.exists() and report.read_text().endswith("\n"), "the report")
    assert json.loads(report.read_text()) == ["ancestry", server.socket, pane, server.pid]
