"""The backend suite on real tmux, and the traps that are tmux's own."""

import os
import shutil
import subprocess
import sys
import tempfile
from types import SimpleNamespace

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.backends import backend_here, default_backend
from cyberlegion.mux.detect import surroundings
from cyberlegion.mux.ending import end, family
from tests.mux import backend_suite as suite
from tests.mux.backend_suite import Recorder, code_of, report_of
from tests.support.waiting import until


class TmuxRig(suite.Rig):
    """The person is a real client, which runs in a pane of a second server."""

    def __init__(self, server):
        self.server = server
        self.first = self.server.first_pane
        self.backend = backend_here(surroundings(self.server.env_of(self.first), []))

    def focused(self):
        if self.server.terminal is None:
            self.server.attach()
        return self.server.run("list-clients", "-F", "#{pane_id}")

    def show(self, pane, name):
        return self.server.run("display-message", "-p", "-t", pane, f"#{{{name}}}")

    def restart(self):
        self.server.restart()

    def stop(self):
        self.server.stop()


@pytest.fixture
def start_rig(start_tmux):
    return lambda: TmuxRig(start_tmux())


@pytest.fixture
def rig(start_rig):
    return start_rig()


class TestTmux(suite.BackendSuite):
    pass


def typing_codes(backend, ref):
    attempts = [
        (backend.send_text, "x"),
        (backend.send_text, ""),
        (backend.paste, "x"),
        (backend.send_keys, "x"),
    ]
    return {code_of(action, ref, what) for action, what in attempts}


def test_a_dead_pane_refuses_input_and_the_server_survives(rig, tmp_path):
    rig.server.run("set-option", "-g", "remain-on-exit", "on")
    argv = ["sh", "-c", "echo last words; read line"]
    ref = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), argv=argv).ref
    until(lambda: rig.backend.read(ref, 1)[0], "the output")
    rig.backend.send_keys(ref, ["enter"])
    until(lambda: rig.backend.pane(ref).dead, "the pane to die")
    assert typing_codes(rig.backend, ref) == {"pane-dead"}
    assert rig.backend.pane(ref).pid is None
    assert "last words" in rig.backend.read(ref, None)[0]
    assert rig.server.run("list-buffers") == ""


def test_a_pane_with_input_off_refuses_input(rig):
    rig.server.run("select-pane", "-d", "-t", rig.first)
    assert typing_codes(rig.backend, rig.backend.panes()[0].ref) == {"pane-dead"}


def test_the_persons_buffers_are_left_alone(rig, tmp_path):
    rig.server.run("set-buffer", "theirs")
    recorder = Recorder(rig, tmp_path / "received")
    rig.backend.paste(recorder.ref, "ours")
    rig.backend.close(recorder.ref)
    assert code_of(rig.backend.paste, recorder.ref, "ours") == "pane-not-found"
    assert rig.server.run("list-buffers", "-F", "#{buffer_sample}") == "theirs"


@pytest.mark.parametrize("mode", ["copy-mode", "clock-mode", "choose-tree"])
def test_a_mode_swallows_nothing(rig, tmp_path, mode):
    recorder = Recorder(rig, tmp_path / "received", bracketed=True)
    for action, what in [
        (rig.backend.send_keys, ["q"]),
        (rig.backend.paste, "p"),
        (rig.backend.send_text, "t"),
    ]:
        rig.server.run(mode, "-t", recorder.ref.id)
        action(recorder.ref, what)
    assert recorder.received() == b"q\x1b[200~p\x1b[201~t"


@pytest.mark.parametrize("level", ["-w", "-p"])
def test_synchronised_panes_get_nothing_and_stay_synchronised(rig, tmp_path, level):
    meant = Recorder(rig, tmp_path / "meant")
    sibling = Recorder(rig, tmp_path / "sibling", at="pane:right", beside=meant.ref.id)
    for recorder in (meant, sibling):
        rig.server.run("set-option", level, "-t", recorder.ref.id, "synchronize-panes", "on")
    before = rig.server.run("show-options", "-p", "-t", meant.ref.id)
    rig.backend.send_text(meant.ref, "t")
    rig.backend.send_keys(meant.ref, ["k", "enter"])
    assert (meant.received(), sibling.received()) == (b"tk\r", b"")
    assert rig.server.run("show-options", "-p", "-t", meant.ref.id) == before


def test_a_label_names_the_tab_or_workspace(rig, tmp_path):
    tab = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), label="#S #(x);")
    workspace = rig.backend.open("workspace", beside=None, cwd=str(tmp_path), label="v1.2")
    rig.backend.open("pane:down", beside=tab.ref.id, cwd=str(tmp_path), label="split")
    assert rig.show(tab.ref.id, "window_name") == "#S #(x);"
    assert rig.show(workspace.ref.id, "session_name") == "v1_2"


def test_splits_go_the_named_way_and_keep_the_zoom(rig, tmp_path):
    right = rig.backend.open("pane:right", beside=rig.first, cwd=str(tmp_path)).ref.id
    assert rig.show(rig.first, "window_zoomed_flag") == "0"
    rig.server.run("resize-pane", "-Z", "-t", rig.first)
    down = rig.backend.open("pane:down", beside=rig.first, cwd=str(tmp_path)).ref.id
    assert rig.show(rig.first, "window_zoomed_flag") == "1"
    rig.server.run("resize-pane", "-Z", "-t", rig.first)
    assert (rig.show(right, "pane_at_left"), rig.show(right, "pane_at_top")) == ("0", "1")
    assert (rig.show(down, "pane_at_left"), rig.show(down, "pane_at_top")) == ("1", "0")


def test_no_room_to_split_is_said_in_our_words(rig, tmp_path):
    rig.server.run("resize-window", "-t", rig.first, "-y", "2")
    with pytest.raises(CodedError, match="too small to split"):
        rig.backend.open("pane:down", beside=rig.first, cwd=str(tmp_path))


def test_a_listing_is_exact_without_a_locale_and_has_no_doubles(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C")
    rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), label="日本\t")
    rig.server.run("new-session", "-d", "-t", "main")
    assert [pane.label for pane in rig.backend.panes()] == [None, "日本\t"]


def test_a_users_failing_hook_does_not_hide_a_success(rig, tmp_path):
    rig.server.run("set-hook", "-g", "after-new-window", "select-pane -t %999")
    pane = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), label="hooked")
    assert rig.backend.pane(pane.ref).label == "hooked"


def test_a_panes_key_is_what_its_processes_work_out(rig, tmp_path):
    pane, seen = report_of(rig, tmp_path, "workspace")
    assert surroundings(seen["env"], []).key == pane.key


def test_focus_with_nobody_attached_selects_the_pane(rig, tmp_path):
    pane = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path))
    rig.backend.focus(pane.ref)
    assert rig.focused() == pane.ref.id


def test_the_attach_command_shows_the_pane(rig, tmp_path):
    pane = rig.backend.open("workspace", beside=None, cwd=str(tmp_path))
    rig.backend.open("workspace", beside=None, cwd=str(tmp_path))
    rig.server.attach(rig.backend.attach_command(pane))
    assert rig.focused() == pane.ref.id


def test_a_notice_is_shown_literally_to_whoever_is_attached(rig, tmp_path):
    ref = rig.backend.open("workspace", beside=None, cwd=str(tmp_path)).ref
    text = "-100%d #{pane_id} #(echo x);"
    rig.server.attach()
    assert rig.backend.notify(ref, text) is True
    terminal = rig.server.terminal
    until(lambda: text in terminal.run("capture-pane", "-p", "-t", terminal.first_pane), "the notice")


def test_a_notice_that_nobody_can_see_is_not_called_shown(start_tmux):
    backend = TmuxRig(start_tmux(demanding=False)).backend
    assert backend.notify(backend.panes()[0].ref, "text") is False


def test_each_operation_is_one_call_and_open_is_two(start_tmux, tmp_path, monkeypatch):
    rig = TmuxRig(start_tmux(demanding=False))
    calls = tmp_path / "calls"
    (tmp_path / "tmux").write_text(f'#!/bin/sh\necho >> "{calls}"\nexec "{rig.server.binary}" "$@"\n')
    (tmp_path / "tmux").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    backend = backend_here(surroundings(rig.server.env_of(rig.first), []))
    operations = suite.operations(backend)
    for operation in operations:
        operation(backend.open("tab", beside=rig.first, cwd=str(tmp_path), label="counted").ref)
    assert len(calls.read_text()) == 3 * len(operations)


def test_a_server_named_by_stale_variables_is_not_started_again(rig, tmp_path):
    rig.server.run("kill-server")
    until(lambda: all(process.zombie for process in family(rig.server.pid)), "the server to end")
    assert code_of(rig.backend.open, "workspace", beside=None, cwd=str(tmp_path)) == "no-mux"


def test_a_socket_that_is_off_limits_is_sandbox_denied(rig):
    script = """
import os, sys
from cyberlegion.mux.backends.tmux import connect
try:
    connect(sys.argv[1]).panes()
except Exception as error:
    print(error.code)
"""
    # Root ignores permissions until it gives up that power.
    humble = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    if humble and (not shutil.which("setpriv") or subprocess.run([*humble, "true"]).returncode):
        pytest.skip("root can't give up its power over permissions here")
    os.chmod(rig.server.socket, 0)
    try:
        done = subprocess.run([*humble, sys.executable, "-c", script, rig.server.socket], capture_output=True)
    finally:
        os.chmod(rig.server.socket, 0o600)
    assert done.stdout == b"sandbox-denied\n"


def test_the_default_server_starts_without_the_callers_identity(rig, tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        for name, value in {"TMUX_TMPDIR": sockets, "CYBERLEGION_AGENT_ID": "caller", "KEPT": "yes"}.items():
            monkeypatch.setenv(name, value)
        for name, value in rig.server.env_of(rig.first).items():
            monkeypatch.setenv(name, value)
        backend = default_backend()
        assert code_of(backend.panes) == "no-mux"
        pane, seen = report_of(SimpleNamespace(backend=backend, first=None), tmp_path, "workspace")
        try:
            assert pane.ref.socket == f"{os.path.realpath(sockets)}/tmux-{os.getuid()}/default"
            assert (seen["env"].get("CYBERLEGION_AGENT_ID"), seen["env"]["KEPT"]) == (None, "yes")
            assert surroundings(seen["env"], []).key == pane.key
            assert len(rig.backend.panes()) == 1
        finally:
            end(family(int(pane.ref.instance.split("-")[0])), grace=0.2)


def test_a_missing_tmux_names_the_install_command(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(CodedError, match="install tmux") as caught:
        default_backend()
    assert caught.value.code == "no-mux"
