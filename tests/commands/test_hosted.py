"""The main job from a terminal that is no pane of tmux or herdr. The default tmux server is private here."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from cyberlegion.legion import harnesses
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle.launch_files import identity_variables
from cyberlegion.legion.lifecycle.placing import host_session
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.waiting import Waiter
from cyberlegion.legion.wake import prospects
from cyberlegion.mux import hosting, processes
from tests.support.cli import finish
from tests.support.confinement import without_processes
from tests.support.git import git
from tests.support.waiting import until

REPLY = 'cyberlegion mail reply "$CYBERLEGION_BRIEF" --body'


def script(job, *flags):
    return ["spawn", "--harness", "command", "--task", "work", *flags, "--", "sh", "-c", f"{job}; exec cat"]


@pytest.fixture
def person(legion, host, repo):
    return legion.but(cwd=repo, **host.env)


def elsewhere(cli):
    """The same person in another terminal."""
    other = cli.but()
    other.prefix = [sys.executable, "-c", "import os, sys; os.setsid(); os.execv(sys.argv[1], sys.argv[1:])"]
    return other


def follow(cli, line):
    return cli.json(*shlex.split(line)[1:])


def test_a_person_gets_the_reply_with_nothing_registered(person, host, repo):
    zellij = person.but(CYBER_MUX="zellij", ZELLIJ_SESSION_NAME="s", ZELLIJ_PANE_ID=0, OPENAI_API_KEY="dummy")
    unit = zellij.json(*script(f"{REPLY} one", "--wait", "--at", "pane:right"))

    assert unit["reply"]["body"] == "one"
    assert "has a window of its own" in unit["warnings"][0]
    assert unit["attach"].startswith("tmux ")
    shown = host.run("display-message", "-p", "-t", unit["pane"], "#S #{pane_width}x#{pane_height} #{pid}")
    session, size, pid = shown.split()
    assert (session, size) == (host_session(str(repo)), "200x50")
    assert processes.inspect(int(pid)).cwd() == os.path.realpath(person.env["HOME"])
    inherited = host.run("show-environment", "-g")
    assert not [word for word in ("ZELLIJ", "CYBER_MUX=", "dummy", "_ROOT", str(repo)) if word in inherited]
    assert {row["handle"] for row in person.json("who")["units"]} == {"owner", unit["handle"]}
    assert person.json("inbox")["count"] == 1
    assert elsewhere(person).error("inbox")["code"] == "not-registered"


def test_without_wait_the_help_leads_to_the_reply_from_any_terminal(person):
    unit = person.json(*script(f"{REPLY} later"))
    waiting, watching = unit["help"]

    assert watching == f"cyberlegion unit focus {unit['id']}"
    other = elsewhere(person)
    assert "later" in str(follow(other, waiting))
    assert follow(other, other.error("inbox")["help"][0])["count"] == 1
    # Neither an agent nor a confined caller in that terminal is the person.
    assert person.but(CODEX_THREAD_ID="t").error("inbox")["code"] == "not-registered"
    assert person.error("--confined", "inbox")["code"] == "not-registered"


SPAWN = shlex.join(["cyberlegion", *script(f"{REPLY} one", "--wait", "--cwd", ".")]) + " >&2"
INBOX = "cyberlegion --format=json inbox"


@pytest.mark.parametrize(("before", "after"), [(SPAWN, ":"), (":", SPAWN)], ids=["before", "after"])
def test_a_script_that_outlives_its_terminal_keeps_the_mailbox(person, before, after):
    """As under nohup. It spawns before the session's leader ends, or after."""
    leave_running = 'exec 3<&0; sh -c "$0" <&3 & exec sleep 600'
    job = f"({before}; :); echo; read line; ({after}; :); ({INBOX}; :); :"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    argv = ["sh", "-c", leave_running, job]
    with subprocess.Popen(argv, env=person.env, cwd=person.cwd, start_new_session=True, **pipes) as leader:
        leader.stdout.readline()
        leader.kill()
        leader.wait()
        inbox = json.loads(leader.communicate(b"\n")[0])

    assert inbox.get("count") == 1, inbox
    assert person.error("inbox")["code"] == "not-registered"


def test_a_shell_in_a_container_whose_terminal_is_outside_has_the_mailbox(person):
    stranger = f"setsid --wait {INBOX}"
    argv = [*without_processes(person).prefix, "sh", "-c", f"{SPAWN}; {INBOX}; {stranger}; :"]
    printed = subprocess.check_output(argv, env=person.env, cwd=person.cwd)
    inbox, refusal = map(json.loads, printed.splitlines())

    assert inbox.get("count") == 1, inbox
    assert refusal["error"]["code"] == "not-registered"


def test_terminals_that_have_ended_are_forgotten(person):
    for _ in range(3):
        elsewhere(person).json(*script("true", "--cwd", "."))
    with closing(Hub(str(person.hub))) as hub:
        assert hub.value("SELECT count(*) FROM aliases WHERE name LIKE 'terminal:%'") == 1


def test_a_wait_for_any_mail_leaves_a_reply_to_the_wait_on_its_thread(legion):
    owner = legion.json("unit", "register", "--standing")["id"]
    with closing(Hub(str(legion.hub))) as hub, closing(Waiter(hub, owner, Filter([]))) as general:
        with closing(Waiter(hub, owner, Filter(["mine"]))):
            legion.json("send", "--to", "owner", "--from", "worker", "--thread", "mine", "--body", "done")
            assert general.wait(0, max_wait=0) == []
        assert [message.thread for message in general.wait(0, max_wait=0)] == ["mine"]


def test_a_reply_that_comes_while_the_unit_starts_is_kept_for_its_spawner(person, repo):
    other = "cyberlegion --owner owner mail await --max-wait 1ms"
    git(repo, "config", "cyberlegion.setup", f"{REPLY} early && {other}")
    assert person.json(*script("true", "--wait", "--timeout", "10s"))["reply"]["body"] == "early"


@pytest.mark.lengthy
def test_after_a_run_the_terminal_reads_its_report_and_lands_as_the_owner(person, repo, tmp_path):
    task = {"key": "a", "title": "Write", "command": "touch a"}
    (tmp_path / "p.json").write_text(json.dumps({"check": "true", "tasks": [task]}))
    person.json("run", tmp_path / "p.json")
    assert person.json("inbox", "--unread")["count"] == 1
    assert elsewhere(person).error("inbox")["code"] == "not-registered"
    person.json("mail", "ack", "--all")

    [stopped] = person.json("land", "add", "legion/p", "--check", "sleep 600")["landings"]
    assert "cancelled by owner" in str(person.json("land", "cancel", stopped["id"]))
    assert person.json("inbox", "--unread")["count"] == 0
    person.json("land", "add", "legion/p", "--check", "true")
    [told] = until(lambda: person.json("inbox", "--unread")["messages"], "the landing's outcome")
    assert "landed" in told["subject"].lower()


@pytest.mark.lengthy
def test_a_unit_that_hides_its_id_is_not_taken_for_the_person(person):
    hidden = "env -u CYBERLEGION_AGENT_ID CYBER_MUX=none cyberlegion inbox"
    unit = person.json(*script(f'{REPLY} "$({hidden})"', "--wait"))
    assert "not-registered" in unit["reply"]["body"]


def test_a_server_gets_nothing_of_any_harness_or_of_its_callers_identity():
    names = [*identity_variables(), "STY", "WINDOW", "ZELLIJ", "WEZTERM_PANE", "CMUX_SURFACE_ID"]
    names += ["GIT_DIR", "GIT_OBJECT_DIRECTORY", "CYBERLEGION_TASK"]
    names += [name for each in harnesses.NAMES for name in harnesses.load(each).settings_variables]
    kept = {"PATH": "/bin", "PAGER": "less", "DATABASE_URL": "x"}
    env = {name: "1" for name in names if not name.startswith("XDG_")}

    given = {hosting.GIVEN_VARIABLE: " ".join(kept)}
    assert hosting.server_environment(env | kept | {"GIT_EDITOR": "true"}) == kept | given


SHOW = 'echo "$DATABASE_URL|$ONLY_FIRST|$GH_TOKEN|$CODEX_HOME|$CLAUDE_PROJECT_DIR|$STY"'
SECOND = {
    "DATABASE_URL": "second",
    "GH_TOKEN": "dummy",
    "CODEX_HOME": "/c",
    "CLAUDE_PROJECT_DIR": "/",
    "STY": 1,
}


def test_a_unit_and_its_child_have_their_spawners_variables_whoever_started_the_server(person):
    person.but(DATABASE_URL="first", ONLY_FIRST=1).json(*script("true", "--cwd", "."))
    child = shlex.join(script(f'{REPLY} "$({SHOW})"', "--wait", "--cwd", "."))
    parent = script(f'{REPLY} "$({SHOW}; cyberlegion --format=json {child})"', "--wait", "--cwd", ".")
    own, spawned = person.but(**SECOND).json(*parent)["reply"]["body"].split("\n", 1)

    assert own == json.loads(spawned)["reply"]["body"] == "second||dummy|/c||"


@pytest.mark.lengthy
def test_so_do_a_resumed_unit_and_a_detached_plans_task_and_check(person, tmp_path):
    person.but(DATABASE_URL="first", ONLY_FIRST=1).json(*script("true"))
    seen, second = tmp_path / "seen", person.but(**SECOND)
    unit = person.json(*script(f"{SHOW} >> {seen}; {REPLY} done; exit", "--wait"))
    until(lambda: person.json("unit", "who")["units"][-1]["status"] == "exited", "the unit to end")
    second.json("unit", "resume", unit["id"])
    task = {"key": "a", "title": "Show", "command": f"{SHOW} >> {seen}; touch a"}
    (tmp_path / "p.json").write_text(json.dumps({"check": f"{SHOW} >> {seen}", "tasks": [task]}))
    started = second.json("run", tmp_path / "p.json", "--detach")
    second.json("mail", "await", "--thread", started["thread"])

    assert seen.read_text().split() == ["|||||", *["second||dummy|/c||"] * 3]


@pytest.mark.lengthy
def test_waits_in_parallel_get_their_own_replies_and_one_that_is_cut_short_loses_nothing(person, tmp_path):
    gate = tmp_path / "gate"
    held = f"until [ -e {gate} ]; do sleep 0.1; done; {REPLY}"
    callers = {"one": person, "two": elsewhere(person), "cut": person}
    waits = {
        name: cli.start(*script(f"{held} {name}", "--wait", "--handle", name))
        for name, cli in callers.items()
    }
    late = person.error(*script(f"{held} late", "--wait", "--timeout", "100ms"))
    owner, hub = person.json("unit", "whoami")["id"], Hub(str(person.hub))
    until(lambda: len(bells.listeners(hub, owner, bells.WAITER)) == 3, "all three to wait")
    waits["cut"].send_signal(signal.SIGINT)
    cut = finish(waits.pop("cut"))["error"]
    gate.touch()

    assert {name: finish(wait)["reply"]["body"] for name, wait in waits.items()} == {
        "one": "one",
        "two": "two",
    }
    for error, code, body in ((late, "timed-out", "late"), (cut, "interrupted", "cut")):
        assert error["code"] == code
        assert f"'body': '{body}'" in str(
            follow(person, next(line for line in error["help"] if "await" in line))
        )


@pytest.mark.lengthy
def test_from_cron_with_stale_variables_and_a_demanding_configuration(person, host, repo, tmp_path):
    settings = ["destroy-unattached on", "exit-unattached on", "base-index 5", "remain-on-exit on"]
    lines = ["new-session -d", *(f"set -g {each}" for each in settings), "set -g default-command false"]
    Path(person.env["HOME"], ".tmux.conf").write_text("\n".join(lines) + "\n")
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("tmux", "git", "sh", "cat"):
        (tools / name).symlink_to(shutil.which(name))
    stale = {"TMUX": f"{tmp_path}/gone,1,0", "TMUX_PANE": "%0", "CYBER_MUX": None}
    cron = elsewhere(person.but(LANG=None, PATH=tools, **stale))
    unit = cron.json(*script(f"{REPLY} né", "--wait"))
    assert unit["reply"]["body"] == "né"

    host.run("kill-server")
    until(lambda: person.json("unit", "who")["units"][-1]["status"] == "exited", "the unit to end")
    resumed = cron.json("unit", "resume", unit["id"], "--at", "pane:down")
    assert "has a window of its own" in resumed["warnings"][0]
    assert host.run("display-message", "-p", "-t", resumed["pane"], "#S") == host_session(str(repo))
    cron.json("unit", "close", unit["id"])
    assert host_session(str(repo)) not in host.run("list-sessions")


@pytest.mark.parametrize("code", ["no-mux", "sandbox-denied"])
def test_where_no_server_can_start_the_error_says_why_and_nothing_is_left(person, host, repo, tmp_path, code):
    (tmp_path / "tools").mkdir()
    for name in ("git", "sh"):
        (tmp_path / "tools" / name).symlink_to(shutil.which(name))
    caller = person.but(PATH=tmp_path / "tools") if code == "no-mux" else person.but(SANDBOX_RUNTIME=1)
    error = caller.error(*script("true"))

    assert (error["code"], "tmux`" in error["message"]) == (code, code == "no-mux")
    assert caller.json("mux", "mode") == {"mode": "none", "canSpawn": code != "no-mux"}
    assert not (person.hub.exists() or Path(f"{repo}.worktrees").exists() or os.path.exists(host.socket))


@pytest.mark.lengthy
def test_a_lead_that_nothing_can_wake_is_told_to_wait(person):
    lead = person.but(COPILOT_AGENT_SESSION_ID="session")
    unit = lead.json(*script("true"))

    assert "don't end your turn" in unit["warnings"][0]
    assert lead.json("mux", "doctor")["wakeable"] is False


@pytest.mark.parametrize(
    ("name", "outside", "inside"),
    [(name, name in ("claude", "codex", "opencode"), name != "cursor") for name in harnesses.AGENTS],
)
def test_which_harnesses_can_be_woken_with_no_pane(name, outside, inside):
    ways = [
        prospects.has_way(SimpleNamespace(harness=name, pane=pane, spawned=False)) for pane in (None, "%1")
    ]
    assert ways == [outside, inside]


@pytest.mark.parametrize(
    ("variables", "code"),
    [
        ({"CYBER_MUX": "screen", "STY": "1.a", "WINDOW": 0}, "backend-unsupported"),
        pytest.param(
            {"CYBER_MUX": None, "TMUX": "/gone,1,0", "TMUX_PANE": "%0"}, "no-mux", marks=pytest.mark.lengthy
        ),
    ],
)
def test_cyber_mux_opens_a_workspace_and_then_reaches_it(person, host, variables, code):
    mux = person.but(program="cyber-mux", **variables)
    empty = mux.error("list")
    assert empty["help"] == ["cyber-mux open --at workspace"]
    assert ("the default tmux server is not running" in empty["message"]) == ("TMUX" not in variables)
    if "TMUX" in variables:
        person.json(*script("true"))
        # The id that it holds is a stranger's here.
        assert mux.error("close", "%0")["code"] == "no-mux"
    refusal = mux.error("open", "--label", "work", "--launch", "cat")
    assert refusal["code"] == code
    pane = follow(mux, refusal["help"][0])["pane"]

    mux.json("submit", "work", "hello")
    assert mux.json("wait", pane, "--match", "hello")["pane"] == pane
    mux.json("close", "work")
    assert pane not in host.run("list-panes", "-a", "-F", "#{pane_id}").split()
