"""A unit's set-up and its ports, with scripts as units, on real tmux and git."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import ports, spawning, states
from cyberlegion.legion.units import queries
from tests.commands.test_spawn import traces
from tests.support.cli import finish
from tests.support.git import git
from tests.support.repositories import commit
from tests.support.scripts import LINGER, REPLY, is_running, script
from tests.support.waiting import until

GIVEN = "$CYBERLEGION_MAIN $CYBERLEGION_PORT $HTTPS_PROXY $PATH"
# A child, an orphan, and one that has left the session and ignores every signal that it can.
TREE = (
    'sleep 600 & echo $! > "$PIDS"; (sleep 600 & echo $! >> "$PIDS"); '
    "python -c 'import os, signal, time; os.setsid(); [signal.signal(n, signal.SIG_IGN) for n in (1, 15)]; "
    """print(os.getpid(), flush=True); time.sleep(600)' >> "$PIDS" & wait"""
)


def set_up_with(repo, command):
    git(repo, "config", "cyberlegion.setup", command)


def pids_in(path):
    return until(lambda: path.exists() and path.read_text().split()[2:] and path.read_text().split(), "pids")


def worker(lead):
    return next(unit for unit in lead.json("who", "--all")["units"] if unit["handle"] == "w")


@pytest.mark.parametrize("repo", ["submodules"], indirect=True)
def test_it_runs_first_with_the_programs_variables_and_what_it_wrote_is_no_work(lead, repo):
    set_up_with(repo, f'cat; ! (: < /dev/tty) && test -f lib/inner/README.md && echo "{GIVEN}" >> given')
    caller = lead.but(HTTPS_PROXY="http://127.0.0.1:9", PATH=lead.env["PATH"] + ":/extra")
    job = f'{REPLY} "$(cat given; echo "{GIVEN}")"'
    unit = caller.json(*script(job, "--wait"))

    first, second = unit["reply"]["body"].splitlines()
    main, port, proxy, path = first.split()
    assert (first, main, proxy, path) == (second, str(repo), "http://127.0.0.1:9", caller.env["PATH"])

    # Neither a unit that skips it, nor one that comes back, runs it. Each has its own ports.
    other = lead.json(*script(f'{REPLY} "$(ls given) $CYBERLEGION_PORT"; {LINGER}', "--no-setup", "--wait"))
    assert abs(int(other["reply"]["body"]) - int(port)) >= 10
    caller.json("unit", "resume", unit["id"])
    [again] = lead.json("mail", "await", "--thread", unit["thread"])["messages"]
    assert again["body"] == unit["reply"]["body"]
    assert lead.json("unit", "close", unit["id"])["closed"][0]["kept"] == []


def test_a_failure_or_the_time_limit_ends_its_whole_tree_and_leaves_nothing(lead, tmux, repo, tmp_path):
    commit(repo, {".gitignore": "deps/\n"})
    before, pids = traces(lead, tmux, repo), tmp_path / "pids"
    writes = "mkdir deps; echo 1 | tee deps/a new README.md"
    set_up_with(repo, f"{writes}; seq 100000; printf '1%%\\r\\033[31mno such package\\n' >&2; exit 3")
    error = lead.error(*script(f"touch {tmp_path}/ran"))
    assert (error["code"], error["details"]["exitStatus"]) == ("setup-failed", 3)
    assert error["details"]["lastOutput"].endswith("\n100000\nno such package")
    assert traces(lead, tmux, repo) == before

    set_up_with(repo, f"{writes}; {TREE}")
    git(repo, "config", "cyberlegion.checkTimeout", "1s")
    error = lead.error(*script(f"touch {tmp_path}/ran", "--env", f"PIDS={pids}"))
    assert (error["code"], error["details"]["exitStatus"]) == ("setup-failed", None)
    assert error["details"]["lastOutput"].endswith("ended after 1s (cyberlegion.checkTimeout)")
    assert not any(map(is_running, pids.read_text().split()))
    assert (traces(lead, tmux, repo), (tmp_path / "ran").exists()) == (before, False)

    set_up_with(repo, writes)
    assert lead.error(*script("exit 4", "--wait"))["code"] == "spawn-failed"
    assert traces(lead, tmux, repo) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_it_outlives_its_spawner_and_a_failure_is_then_a_notice(lead, tmux, repo, tmp_path, number):
    go = tmp_path / "go"
    set_up_with(repo, f"touch half; echo fetching; until [ -e {go} ]; do sleep 0.02; done; exit 5")
    spawner = lead.start(*script(f'read line; {REPLY} "$(cat whole) $line"', "--handle", "w"))
    until(lambda: "fetching" in str([tmux.run("capture-pane", "-p", "-t", "main:$")]), "the set-up's output")
    unit = until(lambda: worker(lead)["pane"] and worker(lead), "its pane")
    spawner.send_signal(number)
    assert (b'"interrupted"' in spawner.communicate()[0]) == (number == signal.SIGINT)
    assert (lead.json("unit", "prune")["count"], worker(lead)["status"]) == (0, "starting")

    go.touch()
    notice = until(lambda: lead.json("inbox")["messages"], "the notice")[0]
    assert (notice["subject"], notice["thread"]) == ("w failed in its set-up", unit["thread"])
    assert "status 5" in notice["body"]
    assert notice["body"].endswith("fetching")
    if number == signal.SIGKILL:
        assert lead.error("unit", "resume", "w")["code"] == "setup-failed"
        return

    # It runs again, as the setting now is. A person's edit stays work, and early keys reach nobody.
    lead.json("mail", "ack", notice["id"])
    go.unlink()
    Path(unit["worktree"], "mine").touch()
    set_up_with(repo, f"echo done > whole; echo again; until [ -e {go} ]; do sleep 0.02; done")
    resumer = lead.start("unit", "resume", "w")
    pane = until(lambda: (now := worker(lead))["status"] == "starting" and now["pane"], "its new pane")
    tmux.run("send-keys", "-t", pane, "early", "Enter")
    until(lambda: "early" in tmux.run("capture-pane", "-p", "-t", pane), "the echo of the keys")
    go.touch()
    assert finish(resumer)["status"] == "active"
    tmux.run("send-keys", "-t", pane, "late", "Enter")
    assert lead.json("mail", "await", "--thread", unit["thread"])["messages"][0]["body"] == "done late"
    assert lead.error("unit", "close", "w")["details"]["paths"] == ["mine"]


@pytest.mark.parametrize("how", ["close", "ctrl-c"])
def test_it_can_be_stopped_halfway(lead, tmux, repo, tmp_path, how):
    before = traces(lead, tmux, repo)
    set_up_with(repo, f"touch half; {TREE}")
    spawner = lead.start(*script(LINGER, "--handle", "w", "--env", f"PIDS={tmp_path / 'pids'}"))
    pids = pids_in(tmp_path / "pids")

    if how == "close":
        [row] = lead.json("unit", "close", "w")["closed"]
        assert (row["kept"], row["survivors"]) == ([], [])
    else:
        tmux.run("send-keys", "-t", until(lambda: worker(lead)["pane"], "its pane"), "C-c")
    assert finish(spawner)["error"]["code"] == {"close": "unit-gone", "ctrl-c": "setup-failed"}[how]
    assert not any(map(is_running, pids))
    assert traces(lead, tmux, repo) | {"mail": None} == before | {"mail": None}
    assert lead.json("inbox")["count"] == 0


def test_a_copied_environment_that_leads_back_gives_a_warning(lead, repo):
    commit(repo, {".gitignore": ".venv/\n", ".worktreeinclude": ".venv/\n", "src/shop.py": ""})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    [packages] = repo.glob(".venv/lib/*/site-packages")
    (packages / "__editable__.shop.pth").write_text(f"{repo}/src\n")
    job = f"""{REPLY} "$(.venv/bin/python -B -c 'import shop; print(shop.__file__)')" """
    unit = lead.json(*script(job, "--wait"))

    assert unit["reply"]["body"] == f"{repo}/src/shop.py"
    [warning] = unit["warnings"]
    assert "__editable__.shop.pth" in warning
    assert "cyberlegion.setup" in warning


def test_failing_at_once_counts_from_the_programs_start(tmp_path):
    hub = Hub(str(tmp_path))
    with hub.transaction():
        description = {"harness": "command", "created_at": 1, "owed_thread": "t", "setup_due": 1}
        unit = states.spawn(hub, "a", "a", description | {"status_at": 1})
    states.take_over(hub, unit)
    states.finish_setup(hub, unit)
    assert unit.status_at > 1
    states.run(hub, unit, "stamp")
    states.exit_(hub, unit, "stamp", 1)

    assert spawning.failed_to_start(hub, unit)
    hub.close()


def test_no_two_running_units_have_the_same_ports(tmp_path):
    hub = Hub(str(tmp_path))
    with hub.transaction():
        first = states.spawn(hub, "first", "first", {"port": ports.allot(hub)})
        states.exit_(hub, first, None)
        assert ports.allot(hub, first.port) == first.port
        others = [states.spawn(hub, f"u{n}", f"u{n}", {"port": ports.allot(hub)}) for n in range(1000)]
        assert sorted(unit.port for unit in others) == list(range(20000, 30000, 10))
        assert others[-1].port == first.port
        with pytest.raises(CodedError, match="all 1000 blocks"):
            ports.allot(hub, first.port)
        states.close(hub, others[0])
        assert ports.allot(hub, queries.get(hub, "first").port) == others[0].port
    hub.close()
