"""`run` and `task stop`, as a person and a lead meet them. The default tmux server is a private one here."""

import json
import os
import pty
import select
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import toon_format

from cyberlegion import CodedError, Legion
from cyberlegion.legion.hub.database import FILE_NAME
from cyberlegion.legion.running.awake import kept_awake
from tests.running.plans import failing
from tests.support.cli import finish
from tests.support.git import git
from tests.support.mail import sql
from tests.support.scripts import is_running
from tests.support.waiting import until

lengthy = pytest.mark.lengthy
WRITE = 'echo "$CYBERLEGION_TASK" > "$CYBERLEGION_TASK.txt"'


@pytest.fixture
def person(legion, host, repo):
    """In a plain terminal, with nothing set up."""
    return legion.but(cwd=repo, TMUX_TMPDIR=host.env["TMUX_TMPDIR"], CYBER_MUX=None)


def plan(cli, **tasks):
    rows = [{"key": key} | ({"command": it} if isinstance(it, str) else it) for key, it in tasks.items()]
    path = cli.cwd / "night.yaml"
    path.write_text(json.dumps({"check": "true", "tasks": [{"title": row["key"]} | row for row in rows]}))
    return path


def gated(folder):
    """A command that leaves its work, and its pid in `folder`, and ends once the test makes `go` there."""
    wait = f"until [ -e {folder}/go ]; do sleep 0.05; done"
    return f"{WRITE}; echo $$ > {folder}/p; mv {folder}/p {folder}/pid; {wait}"


def pid_in(folder):
    until((folder / "pid").exists, "the task to start")
    return int((folder / "pid").read_text())


def owners_mail(cli):
    return cli.json("--owner", "owner", "inbox")["messages"]


def stand_in(folder, name, text):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(f"#!/bin/sh\n{text}\n")
    (folder / name).chmod(0o755)


def test_a_plan_runs_with_nothing_set_up_and_leaves_no_session(person, host, tmp_path):
    git(person.cwd, "config", "cyberlegion.notify", f"cat >> {tmp_path}/told")
    done = person.run("--format=json", "run", plan(person, a=WRITE))
    report = json.loads(done.stdout)
    assert (done.returncode, done.stderr, report["warnings"]) == (0, "", [])
    assert [(task["key"], task["state"]) for task in report["tasks"]] == [("a", "done")]
    assert git(person.cwd, "show", "legion/night:a.txt").strip() == "a"
    assert [each["subject"] for each in owners_mail(person)] == ["plan night: 1 of 1 done"]
    until((tmp_path / "told").exists, "notify to run")
    until(lambda: not host.run("list-sessions"), "the session to go")


@lengthy
def test_work_that_is_left_is_an_error_with_the_report_in_every_format(person):
    file = plan(person, bad={"command": "exit 3", "attempts": 1}, later={"command": WRITE, "after": ["bad"]})
    error = person.error("run", file)
    assert (error["code"], error["exit"]) == ("plan-incomplete", 1)
    assert {task["key"]: task["state"] for task in error["details"]["tasks"]} == {
        "bad": "parked",
        "later": "waiting",
    }
    assert any("no notify" in warning for warning in error["details"]["warnings"])
    short = toon_format.decode(person.run("run").stdout)["error"]["details"]
    assert short["needsYou"][0]["command"].startswith("cyberlegion task retry bad")
    assert "timeline" not in short["tasks"][0]
    assert "cyberlegion task retry bad" in person.run("run", "--format=text").stdout


@lengthy
@pytest.mark.parametrize("how", ["ctrl-c", "term", "stop"])
def test_stopping_ends_the_units_and_keeps_their_work(person, host, tmp_path, how):
    process = person.start("run", plan(person, a=gated(tmp_path)), start_new_session=True)
    pid = pid_in(tmp_path)
    if how == "stop":
        assert person.error("run")["code"] == person.error("run", "--detach")["code"] == "plan-running"
        assert [task["state"] for task in person.json("task", "stop", "--note", "mind the gap")["tasks"]] == [
            "ready"
        ]
        assert sql(person, "SELECT note FROM tasks") == [("mind the gap",)]
    else:
        os.killpg(process.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGTERM)
    [task] = finish(process)["error"]["details"]["tasks"]
    assert (task["state"], task["attempts"], is_running(pid)) == ("ready", 0, False)
    assert git(person.cwd, "show", f"{task['branch']}:a.txt").strip() == "a"
    until(lambda: not host.run("list-sessions"), "the session to go")


class Terminal:
    def __init__(self, cli, *args):
        self.end, own = pty.openpty()
        env, argv = cli.env | {"TERM": "xterm", "COLUMNS": "100"}, cli.argv(*args)
        self.process = subprocess.Popen(argv, env=env, cwd=cli.cwd, preexec_fn=lambda: os.login_tty(own))
        os.close(own)
        self.shown = b""

    def until(self, text):
        def shows():
            while text not in self.shown and select.select([self.end], [], [], 0)[0]:
                self.shown += os.read(self.end, 65536)
            return text in self.shown

        until(shows, f"{text} on the terminal")


@lengthy
def test_a_terminal_shows_progress_and_the_run_outlives_it(person, tmp_path):
    title = "[red]x[/red] \x1b]0;owned\x07:smile:"
    file = plan(person, a={"command": gated(tmp_path), "title": title}, b={"command": WRITE, "after": ["a"]})
    terminal = Terminal(person, "run", file)
    terminal.until(b"a: [red]x[/red]  ]0;owned :smile:")
    assert b"no notify command" in terminal.shown and b"\x1b]0;" not in terminal.shown
    pid_in(tmp_path)
    os.close(terminal.end)
    (tmp_path / "go").touch()
    terminal.process.wait(60)
    assert [each["subject"] for each in owners_mail(person)] == ["plan night: 2 of 2 done"]


@lengthy
def test_a_second_ctrl_c_leaves_at_once_and_stop_clears_up(person, host, tmp_path):
    terminal = Terminal(person, "run", plan(person, a=gated(tmp_path)))
    pid = pid_in(tmp_path)
    # Stopping can't get past the hub's write lock.
    with closing(sqlite3.connect(person.hub / FILE_NAME)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        os.write(terminal.end, b"\x03")
        terminal.until(b"Ctrl-C again")
        os.write(terminal.end, b"\x03")
        assert terminal.process.wait(20) == 1
    os.close(terminal.end)
    [task] = person.json("task", "stop")["tasks"]
    assert not is_running(pid)
    assert git(person.cwd, "show", f"{task['branch']}:a.txt").strip() == "a"


@lengthy
def test_a_detached_runner_outlives_its_server_and_has_its_callers_variables(person, host, tmp_path):
    subprocess.run(["tmux", "new-session", "-d", "cat"], env=host.env, check=True)
    file = plan(person, a=gated(tmp_path), b={"command": 'echo "$HTTPS_PROXY" > b.txt', "after": ["a"]})
    started = person.but(HTTPS_PROXY="http://127.0.0.1:9").json("run", file, "--detach")
    assert (started["reportsTo"], started["attach"].split()[0]) == ("owner", "tmux")
    assert person.json("task", "report")["hasRunner"]
    pid = pid_in(tmp_path)
    os.kill(int(host.run("display-message", "-p", "#{pid}")), signal.SIGKILL)
    until(lambda: not is_running(pid), "the worker to go with its server")
    (tmp_path / "go").touch()
    [told] = person.json("--owner", "owner", "mail", "await", "--thread", started["thread"])["messages"]
    assert told["subject"] == "plan night: 2 of 2 done"
    assert git(person.cwd, "show", "legion/night:b.txt").strip() == "http://127.0.0.1:9"
    until(lambda: not host.run("list-sessions"), "the session to go")


@lengthy
def test_a_lead_runs_eight_tasks_in_two_commands_and_little_reading(lead, tmux):
    tmux.run("set-option", "-g", "remain-on-exit", "on")
    started = lead.run("run", plan(lead, **{f"t{number}": WRITE for number in range(8)}), "--detach").stdout
    told = lead.run("mail", "await", "--thread", toon_format.decode(started)["thread"]).stdout
    assert "8 of 8 done" in told
    assert len((started + told).encode()) < 2048
    assert sql(lead, "SELECT count(*) FROM messages WHERE recipient = ?", lead.id) == [(1,)]
    assert len(owners_mail(lead)) == 1
    until(lambda: tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane, "every pane to go")


@lengthy
def test_the_api_runs_detaches_and_stops(person, tmp_path, monkeypatch):
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in person.env.items():
        monkeypatch.setenv(name, value)
    with Legion(cwd=person.cwd) as api:
        for wrong in ({"max_units": 0}, {"max_tokens": "9"}, {"seconds": -1}, {"file": "a", "plan": "b"}):
            with pytest.raises(CodedError) as caught:
                api.run_plan(**wrong)
            assert caught.value.code == "usage-error"
        assert api.start_plan(plan(person, a=gated(tmp_path))).reports_to == "owner"
        pid_in(tmp_path)
        assert [(task.key, task.state) for task in api.stop_plan()] == [("a", "ready")]
        with pytest.raises(CodedError, match="time limit") as caught:
            api.run_plan(seconds=0.1)
        assert (caught.value.code, caught.value.details["totals"]["ready"]) == ("plan-incomplete", 1)
        (tmp_path / "go").touch()
        assert [task.state for task in api.run_plan().tasks] == ["done"]


@lengthy
def test_a_confined_lead_detaches_and_stops_only_its_own_plans(lead, tmux, tmp_path):
    git(lead.cwd, "config", "cyberlegion.check", "true")
    lead.but(TMUX=None, TMUX_PANE=None, CYBER_MUX="none").json("task", "import", plan(lead, a=WRITE))
    for words in (["run"], ["run", "--detach"], ["task", "stop"]):
        assert lead.error("--confined", *words, "--plan", "night")["code"] == "confined"
    (lead.cwd / "script.yaml").write_text("tasks: [{key: a, command: make}]")
    assert lead.error("--confined", "run", "script.yaml", "--detach")["code"] == "confined"
    (lead.cwd / "own.yaml").write_text("tasks: [{key: a, launch: false}]")
    started = lead.json("--confined", "run", "own.yaml", "--detach")
    [told] = lead.json("--confined", "mail", "await", "--thread", started["thread"])["messages"]
    assert told["subject"] == "plan own: 0 of 1 done, 1 ready"
    assert lead.json("--confined", "task", "stop")["plan"] == "own"


@lengthy
def test_a_runner_that_fails_to_start_in_its_pane_is_its_callers_error(lead, tmux, tmp_path):
    file = plan(lead, a=WRITE)
    (tmp_path / "broken").write_text("[cyberlegion]\nmaxUnits = many\n")
    tmux.run("set-environment", "-g", "GIT_CONFIG_GLOBAL", str(tmp_path / "broken"))
    assert lead.error("run", file, "--detach")["code"] == "invalid-config"
    tmux.run("set-environment", "-g", "PYTHONHOME", str(tmp_path))
    assert lead.error("run", "--detach")["code"] == "spawn-failed"
    until(lambda: tmux.run("list-panes", "-a", "-F", "#{pane_id}") == tmux.first_pane, "every pane to go")


def test_without_tmux_nothing_starts_and_the_error_says_how_to_install_it(person, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").symlink_to(shutil.which("git"))
    error = person.but(PATH=tmp_path / "bin").error("run", plan(person, a=WRITE))
    assert (error["code"], "install tmux" in error["message"]) == ("no-mux", True)


def test_a_dry_run_names_what_would_stop_the_night(person):
    git(person.cwd, "config", "cyberlegion.maxUnits", "1")
    (person.cwd / "p.yaml").write_text(
        "tasks: [{key: a, title: a, command: x}, {key: b, title: b, command: x}]"
    )
    warnings = "\n".join(person.json("task", "import", "p.yaml", "--dry-run")["warnings"])
    assert all(words in warnings for words in ("no check", "no notify", "maxUnits is 1, so 2 tasks"))


@lengthy
@pytest.mark.parametrize("keeper", ["caffeinate", "systemd-inhibit"])
def test_the_machine_is_kept_awake_until_the_runner_dies(person, tmp_path, keeper):
    stand_in(tmp_path / "bin", keeper, f'echo $$ > {tmp_path}/awake; for last; do :; done; exec "$last"')
    if keeper != "caffeinate" and shutil.which("caffeinate", path=person.env["PATH"]):
        pytest.skip("the real caffeinate comes first")
    cli = person.but(PATH=f"{tmp_path}/bin:{person.env['PATH']}")
    with cli.start("run", plan(person, a=gated(tmp_path))) as process:
        pid_in(tmp_path)
        pid = int((tmp_path / "awake").read_text())
        assert is_running(pid)
        process.kill()
    until(lambda: not is_running(pid), "the keeper to end")


def test_a_keeper_that_fails_is_no_failure_of_the_run(tmp_path, capfd):
    stand_in(tmp_path, "caffeinate", f"echo refused >&2; : > {tmp_path}/ran; exit 1")
    with kept_awake({"PATH": str(tmp_path)}):
        until((tmp_path / "ran").exists, "the keeper to run")
    assert capfd.readouterr() == ("", "")


@lengthy
def test_the_owner_is_told_if_the_runner_itself_fails(person):
    person.json("task", "import", plan(person, a=WRITE))
    run = "from cyberlegion import Legion; Legion().run_plan()"
    code = failing("tasks.settling", "settle", "OSError(5, 'a bad disk')", 1) + run
    done = subprocess.run([sys.executable, "-c", code], cwd=person.cwd, env=person.env, capture_output=True)
    assert b"a bad disk" in done.stderr
    assert sql(person, "SELECT subject FROM messages") == [("plan night: its runner failed",)]
