"""The backend suite on herdr, the traps that are herdr's own, and the strictness of its stand-in."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.backends import backend_here
from cyberlegion.mux.backends.herdr import connect
from cyberlegion.mux.backends.herdr.client import default_socket
from cyberlegion.mux.detect import surroundings
from cyberlegion.mux.ending import end, family
from cyberlegion.mux.panes import PLACEMENTS
from tests.mux import backend_suite as suite
from tests.mux.backend_suite import Recorder, code_of, ids, printing, report_of
from tests.support.git import make_repo
from tests.support.herdr import REAL, HerdrServer, Refused, schema
from tests.support.herdr.launch import found_by_name
from tests.support.system import terminal_of, unavailable
from tests.support.waiting import until

stand_in_only = pytest.mark.skipif(bool(REAL), reason="only the stand-in can be made to do this")

WHERE_AM_I = """
import json, os, sys
from cyberlegion.mux.detect import surroundings
here = surroundings(os.environ)
both = "TMUX" in os.environ and "HERDR_ENV" in os.environ
sandboxed = surroundings(os.environ, []).key == here.key
with open(sys.argv[1], "w") as file:
    print(json.dumps([here.mux, here.via, here.socket, here.pane, both, sandboxed]), file=file)
input()
"""


class HerdrRig(suite.Rig):
    tells_cursor = False

    def __init__(self, server):
        self.server = server
        self.first = server.first_pane
        self.backend = backend_here(surroundings(server.env_of(self.first), []))

    def focused(self):
        return self.server.call("session.snapshot")["snapshot"]["focused_pane_id"]

    def report(self, ref, state):
        self.server.call("pane.report_agent", pane_id=ref.id, source="test", agent="claude", state=state)

    def restart(self):
        self.server.restart()

    def stop(self):
        self.server.stop()


@pytest.fixture
def start_rig(tmp_path):
    servers = []

    def start(**env):
        servers.append(HerdrServer(tmp_path / f"herdr{len(servers)}", env))
        return HerdrRig(servers[-1])

    yield start
    for server in servers:
        server.stop()


@pytest.fixture
def rig(start_rig):
    return start_rig()


@pytest.fixture
def worktree(repo, tmp_path):
    subprocess.run(["git", "-C", repo, "worktree", "add", "-q", "--detach", tmp_path / "fix"], check=True)
    return str(tmp_path / "fix")


class TestHerdr(suite.BackendSuite):
    pass


def shell(folder, script):
    (folder / "shell").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "shell").chmod(0o755)
    return str(folder / "shell")


def is_up(socket_path):
    try:
        return connect(socket_path).version()
    except CodedError:
        return None


def answer_in(file):
    until(lambda: file.exists() and file.read_text().endswith("\n"), "the answer")
    return json.loads(file.read_text())


def test_a_program_starts_with_no_key_to_a_shell_that_asks_a_question(start_rig, repo, worktree, tmp_path):
    answers = tmp_path / "answers"
    asks = f"echo 'update? [Y/n]'; read line && echo \"$line\" >> {answers}; exec /bin/sh"
    rig = start_rig(SHELL=shell(tmp_path, asks))
    text = "it's !1 $(x) \\ {a,b}\n"
    for at in PLACEMENTS:
        pane, seen = report_of(rig, tmp_path, at, text, env={"V": text, "HERDR_PANE_ID": "mine"})
        assert (seen["argv"], seen["env"]["V"], seen["cwd"]) == ([text], text, str(tmp_path))
        assert surroundings(seen["env"], []).key == pane.key
    rig.backend.open_worktree(str(repo), worktree, argv=["cat"])
    rig.backend.open_worktree(str(repo), worktree, env={"V": text})
    assert not answers.exists()
    # The first pane, one for each open, and the repository's own workspace: nothing is left over.
    assert (len(ids(rig.backend)), rig.focused()) == (8, rig.first)


@pytest.mark.parametrize("at", ["workspace", "pane:down"])
def test_a_program_that_cannot_be_sent_leaves_no_pane(rig, tmp_path, at):
    for words, code in ((["\udcff"], "invalid-text"), (["x" * 100_000] * 11, "too-large")):
        argv = ["cat", *words]
        assert code_of(rig.backend.open, at, beside=rig.first, cwd=str(tmp_path), argv=argv) == code
    assert ids(rig.backend) == [rig.first]


def test_a_zoomed_tab_is_split_and_the_person_stays_where_they_were(rig, tmp_path):
    zoomed = rig.backend.open("pane:down", beside=rig.first, cwd=str(tmp_path)).ref
    rig.server.call("pane.zoom", pane_id=zoomed.id, mode="on")
    elsewhere = rig.backend.open("workspace", beside=None, cwd=str(tmp_path)).ref
    rig.backend.focus(elsewhere)
    pane = rig.backend.open("pane:right", beside=rig.first, cwd=str(tmp_path), argv=["cat"])
    layout = rig.server.call("pane.layout", pane_id=pane.ref.id)["layout"]
    assert (len(layout["panes"]), layout["focused_pane_id"], rig.focused()) == (3, zoomed.id, elsewhere.id)


@stand_in_only
def test_the_screen_is_the_live_one_while_the_person_scrolls_back(rig, tmp_path):
    ref = printing(rig, tmp_path, "\n".join([*map(str, range(100)), "\x1b[2mEND\x1b[0m"]))
    live = rig.backend.screen(ref).rows
    rig.server.call("person.scroll", pane_id=ref.id, rows=50)
    assert "END" not in rig.server.call("pane.read", pane_id=ref.id, source="visible")["read"]["text"]
    assert rig.backend.screen(ref).rows == live
    assert rig.backend.read(ref, 1)[0] == "END"


@pytest.mark.parametrize("ratio", [0.05, 0.95])
def test_a_ratio_that_would_be_clamped_is_refused(rig, tmp_path, ratio):
    assert (
        code_of(rig.backend.open, "pane:right", beside=rig.first, cwd=str(tmp_path), ratio=ratio)
        == "usage-error"
    )
    assert ids(rig.backend) == [rig.first]


def test_an_old_form_of_id_names_no_pane(rig, tmp_path):
    assert rig.server.call("pane.get", pane_id="1-1")["pane"]["pane_id"] == rig.first
    assert code_of(rig.backend.open, "pane:right", beside="1-1", cwd=str(tmp_path)) == "pane-not-found"


def test_restored_panes_and_reused_workspace_ids_are_strangers(rig, tmp_path):
    (kept,) = rig.backend.panes()
    closed = rig.backend.open("workspace", beside=None, cwd=str(tmp_path)).ref
    rig.backend.close(closed)
    rig.server.restart(restore=True)
    rig.backend.open("workspace", beside=None, cwd=str(tmp_path))
    for ref in (kept.ref, closed):
        assert {code_of(operation, ref) for operation in suite.operations(rig.backend)} == {"pane-not-found"}
    assert ids(rig.backend) == [kept.ref.id, closed.id]


def test_a_moved_pane_is_still_reached_and_still_knows_itself(rig, tmp_path, monkeypatch):
    recorder = Recorder(rig, tmp_path / "received")
    for name, value in rig.server.env_of(recorder.ref.id).items():
        monkeypatch.setenv(name, value)
    rig.server.call("pane.move", pane_id=recorder.ref.id, destination={"type": "new_workspace"})
    rig.backend.send_text(recorder.ref, "here")
    assert recorder.received() == b"here"
    (own,) = [pane for pane in rig.backend.panes() if pane.key == surroundings(os.environ, []).key]
    assert own.ref.id != recorder.ref.id
    assert rig.backend.open("tab", beside=recorder.ref.id, cwd=str(tmp_path)).workspace == own.workspace


def test_text_over_the_line_limit_arrives_and_bad_text_is_not_begun(rig, tmp_path):
    recorder = Recorder(rig, tmp_path / "received")
    text = "\x01" * 200_000 + "🙂" * 300_000
    assert code_of(rig.backend.send_text, recorder.ref, text + "\udcff") == "invalid-text"
    rig.backend.send_text(recorder.ref, text)
    assert recorder.received() == text.encode()


def test_keys_that_herdr_cannot_name_keep_their_order(rig, tmp_path):
    recorder = Recorder(rig, tmp_path / "received")
    rig.backend.send_keys(recorder.ref, ["home", "C-d", "ctrl+end", "alt++", "+", "alt+pagedown"])
    assert recorder.received() == b"\x1b[H\x04\x1b[1;5F\x1b++\x1b[6;3~"


def test_a_read_that_meets_the_cap_says_so(rig, tmp_path):
    lines = [*map(str, range(1500)), "END"]
    ref = printing(rig, tmp_path, "\n".join(lines))
    for asked in (None, 1200):
        text, more = rig.backend.read(ref, asked)
        got = text.split("\n")
        assert (more, got) == (True, lines[-len(got) :])
        assert 990 < len(got) <= 1000


def test_a_read_never_scrolls_an_idle_agent(rig, tmp_path):
    recorder = Recorder(rig, tmp_path / "received")
    terminal = terminal_of(rig.backend.pane(recorder.ref).pid)
    Path(terminal).write_text("\x1b[?1049h\x1b[?1000h\x1b[?1006h\x1b[Hfull screen")
    until(lambda: rig.backend.screen(recorder.ref).rows[0] == "full screen", "the agent to draw")
    rig.report(recorder.ref, "idle")
    assert [rig.backend.read(recorder.ref, lines) for lines in (None, 500)] == [("full screen", False)] * 2
    assert recorder.received() == b""
    rig.server.call("pane.read", pane_id=recorder.ref.id, source="recent", lines=500)
    assert b"\x1b[<64" in recorder.received()


def test_the_screen_has_herdrs_word_for_the_agent(rig, tmp_path):
    ref = rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), argv=["cat"]).ref
    for state in ("blocked", "working", "idle"):
        rig.report(ref, state)
        assert rig.backend.screen(ref).agent_status == state
    assert rig.server.call("pane.get", pane_id=ref.id)["pane"]["agent_status"] == "done"


def test_a_worktree_is_bound_and_its_open_pane_is_never_typed_into(rig, repo, worktree, tmp_path):
    file = tmp_path / "received"
    argv = [sys.executable, "-c", suite.RECORDER, str(file), ""]
    first = rig.backend.open_worktree(str(repo), worktree, label="fix", argv=argv)
    until(file.exists, "the recorder")
    second = rig.backend.open_worktree(str(repo), worktree, label="again", argv=["cat"])

    workspaces = {each["workspace_id"]: each for each in rig.server.call("workspace.list")["workspaces"]}
    assert workspaces[first.workspace]["worktree"]["checkout_path"] == worktree
    assert workspaces[first.workspace]["label"] == "fix"
    assert (second.workspace, second.tab != first.tab) == (first.workspace, True)
    assert [rig.backend.pane(pane.ref).label for pane in (first, second)] == ["fix", "again"]
    rig.backend.send_text(first.ref, "<mark>")
    assert until(file.read_bytes, "the mark") == b"<mark>"
    assert rig.focused() == rig.first


def test_a_worktrees_shell_gets_its_variables(rig, repo, worktree):
    ref = rig.backend.open_worktree(str(repo), worktree, env={"WHO": "me"}).ref
    rig.backend.send_text(ref, 'echo "<$WHO>"\n')
    assert until(lambda: "<me>" in rig.backend.read(ref, None)[0], "the variable")


def test_the_head_of_a_group_is_not_closed_and_raises_no_dialog(start_rig, repo, worktree, tmp_path):
    rig = start_rig(STAND_IN_NOTICES=str(tmp_path / "display"))
    member = rig.backend.open_worktree(str(repo), worktree)
    (head,) = [pane for pane in rig.backend.panes() if pane.cwd == str(repo)]
    with pytest.raises(CodedError, match="close those first"):
        rig.backend.close(head.ref)
    assert not (tmp_path / "display").exists()
    with pytest.raises(Refused, match="confirmation_required"):
        rig.server.call("pane.close", pane_id=head.ref.id)
    rig.backend.close(member.ref)
    rig.backend.close(head.ref)
    assert ids(rig.backend) == [rig.first]


def test_a_refusal_is_said_in_our_words(rig, repo, tmp_path):
    make_repo(tmp_path / "other")
    with pytest.raises(CodedError) as caught:
        rig.backend.open_worktree(str(repo), str(tmp_path / "other"))
    assert caught.value.code == "path-not-found"
    assert caught.value.message == "herdr finds no worktree of this repository at that path"


@stand_in_only
def test_a_notice_counts_only_if_it_was_shown(rig, start_rig, tmp_path):
    watched = start_rig(STAND_IN_NOTICES=str(tmp_path / "display"))
    ref = watched.backend.panes()[0].ref
    with pytest.raises(CodedError, match="notifications are off"):
        watched.backend.notify(ref, "news")
    for each in (rig, watched):
        each.server.configure('ui.toast.delivery = "herdr"')
    assert rig.backend.notify(rig.backend.panes()[0].ref, "news") is False
    assert watched.backend.notify(ref, "news\x1b") is True
    with pytest.raises(CodedError, match="another notification"):
        watched.backend.notify(ref, "more")
    assert (tmp_path / "display").read_text() == "cyberlegion\nnews \n"


@stand_in_only
def test_an_old_protocol_is_refused_and_a_newer_one_is_not(start_rig):
    assert code_of(start_rig(STAND_IN_PROTOCOL="19").backend.panes) == "backend-unsupported"
    assert start_rig(STAND_IN_PROTOCOL="22").backend.panes()


def test_a_socket_left_behind_is_no_mux(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as left:
        left.bind("s")
    assert code_of(connect("s").panes) == "no-mux"


def test_a_socket_that_is_off_limits_is_sandbox_denied(rig):
    script = """
import sys
from cyberlegion.mux.backends.herdr import connect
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


def test_the_default_socket_is_the_one_that_herdr_picks():
    env = {"XDG_CONFIG_HOME": "/c", "HERDR_SESSION": "default"}
    assert default_socket(env) == "/c/herdr/herdr.sock"
    assert default_socket(env | {"HERDR_SESSION": "work"}) == "/c/herdr/sessions/work/herdr.sock"
    assert default_socket(env | {"HERDR_SOCKET_PATH": "/s"}) == "/s"


def test_a_panes_key_is_what_its_processes_work_out(rig, tmp_path):
    for at in PLACEMENTS:
        pane, seen = report_of(rig, tmp_path, at)
        assert surroundings(seen["env"], []).key == pane.key


def test_tmux_inside_herdr_is_tmux(rig, tmp_path):
    inner = os.path.join(os.path.dirname(rig.server.socket), "tmux")
    (tmp_path / "tmux.conf").write_text("set -g default-terminal xterm-256color\n")
    tmux = ["tmux", "-S", inner, "-f", str(tmp_path / "tmux.conf")]
    program = [sys.executable, "-c", WHERE_AM_I, str(tmp_path / "answer")]
    rig.backend.open("tab", beside=rig.first, cwd=str(tmp_path), argv=[*tmux, "new-session", *program])
    try:
        assert answer_in(tmp_path / "answer") == ["tmux", "ancestry", inner, "%0", True, True]
    finally:
        subprocess.run([*tmux, "kill-server"])


@found_by_name
def test_herdr_inside_tmux_is_herdr(rig, start_tmux, tmp_path):
    inner = rig.server.socket + "2"
    program = shlex.join([sys.executable, "-c", WHERE_AM_I, str(tmp_path / "answer")])
    variables = [
        f"HERDR_SOCKET_PATH={inner}",
        f"XDG_CONFIG_HOME={tmp_path}",
        f"SHELL={shell(tmp_path, program)}",
    ]
    command = ["env", *variables, rig.server.binary, "server"]
    pid = start_tmux().run("new-window", "-d", "-P", "-F", "#{pane_pid}", *command)
    try:
        until(lambda: is_up(inner), "the inner server")
        connect(inner).open("workspace", beside=None, cwd=str(tmp_path))
        mux, via, socket_path, _, both, sandboxed = answer_in(tmp_path / "answer")
        assert (mux, via, socket_path, both, sandboxed) == ("herdr", "ancestry", inner, True, True)
    finally:
        end(family(int(pid)), grace=0.2)


@stand_in_only
def test_the_stand_in_is_strict_and_has_herdrs_quirks(rig, tmp_path):
    server = rig.server
    assert os.stat(server.socket).st_mode & 0o777 == 0o600
    ping = b'{"id":"1","method":"ping","params":{}}'
    assert server.exchange(ping + b"\n" + ping + b"\n").count(b"pong") == 1
    assert [server.exchange(line) for line in (b"\n", b"\xff\n", ping + b" " * 2**20 + b"\n")] == [b""] * 3
    with pytest.raises(Refused, match="invalid_request"):
        server.call("pane.split", pane_id=rig.first, direction="right")
    with pytest.raises(Refused, match="invalid_key"):
        server.call("pane.send_keys", pane_id=rig.first, keys=["PageUp"])

    pane = server.call("pane.split", direction="down", ratio=0.01, cwd="/no/such/folder")["pane"]
    root = server.call("layout.export")["layout"]["root"]
    assert (pane["cwd"], root["ratio"], root["first"]["pane_id"]) == (str(server.folder), 0.1, rig.first)
    assert [server.call("tab.create")["root_pane"]["pane_id"] for _ in range(8)][-2:] == ["w1:p9", "w1:pA"]


@stand_in_only
def test_the_stand_in_checks_both_directions_against_herdrs_schema(rig):
    if not schema.FILE.exists():
        # A plain clone has no such folder beside it, in CI or not.
        stop = unavailable if schema.SHARED.is_dir() else pytest.skip
        stop(f"herdr's schema is not at {schema.FILE}, so the stand-in's messages go unchecked")
    with pytest.raises(Refused, match="invalid_request"):
        rig.server.call("pane.split", target_pane_id=rig.first, direction="left")
    result = rig.server.call("pane.get", pane_id=rig.first)
    assert schema.reply_faults({"id": "1", "result": result}) == []
    del result["pane"]["terminal_id"]
    assert schema.reply_faults({"id": "1", "result": result})
