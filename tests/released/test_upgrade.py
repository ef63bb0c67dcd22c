"""The package is upgraded under running processes of 0.1.0, whose later imports then get the new files."""

import asyncio
import json
import os
import subprocess

import psutil
import pytest

from tests.mcp.test_server import connect, use
from tests.support.cli import finish
from tests.support.mail import blocked, bodies, send
from tests.support.scripts import script
from tests.support.system import is_asleep
from tests.support.waiting import until
from tests.wake.stage import DOORBELL, Stage, is_running


@pytest.fixture
def stage(installation, legion, tmp_path, tmux):
    # A spawned unit's watcher has the environment of the tmux server, not of its spawner.
    tmux.run("set-environment", "-g", "CYBERLEGION_DEBUG", "1")
    stage = Stage(installation.cli(legion), tmp_path, lambda: tmux)
    hooks = stage.cli.json("init", "--harness=claude", "--no-skills")["hooks"]
    with open(hooks[0]["file"]) as settings:
        stage.hook_groups = json.load(settings)["hooks"]
    yield stage
    stage.end()
    log = stage.cli.hub / "watcher.log"
    assert not log.exists(), log.read_text()


def upgrade(installation, stage, *units):
    """Replace the package and let it upgrade the hub. Returns the units' watchers, which are 0.1.0's."""
    watchers = []
    for unit in units:
        until(lambda unit=unit: list(stage.cli.hub.glob(f"bells/{unit}/watcher-*")), "a watcher to listen")
        [watcher] = [each for each in stage.watchers() if unit in each.info["cmdline"]]
        # A Mac's Python starts itself again from its framework, and notes there what it was called.
        python = watcher.environ().get("__PYVENV_LAUNCHER__", watcher.info["cmdline"][0])
        assert python == str(installation.python)
        assert watcher.environ()["CYBERLEGION_DEBUG"]
        until(lambda each=watcher: is_asleep(each.pid), "the watcher to settle")
        watchers.append(watcher)
    installation.upgrade()
    stage.cli.registered("newcomer")
    return watchers


def subjects(stage):
    return sorted(notice["subject"] for notice in stage.notices())


def test_old_watchers_and_waiting_hooks_wake_their_agents(installation, stage):
    by_hand, spawned, typed_at = stage.by_hand(), stage.spawn(), stage.spawn("typed", rewake=False)
    waiting_hooks = []
    for agent in (by_hand, spawned):
        stage.until_listening(agent, "rewake")
        waiting_hooks += psutil.Process(agent.pid).children()
    agents = (by_hand, spawned, typed_at)
    watchers = upgrade(installation, stage, *(agent.id for agent in agents))
    assert any(map(is_running, waiting_hooks))

    # The second time, the waiting hooks are new and the watchers still old.
    for body in ("first news", "second news"):
        for agent in agents:
            assert stage.send(agent, body)["wake"] in ("rung", "queued", "deferred")
        for agent in agents:
            agent.until_heard(body)
            agent.do("set")
            assert agent.heard(body) == 1
        for agent in (by_hand, spawned):
            stage.until_listening(agent, "rewake")
    assert [agent.keys for agent in agents] == ["", "", DOORBELL * 2]
    assert all(map(is_running, watchers))

    by_hand.do("exit")
    until(lambda: not is_running(watchers[0]), "the watcher to end with its agent")
    assert stage.column(by_hand, "status") == "exited"


def test_an_old_watcher_tells_once_of_idling_a_dialog_and_an_exit(installation, stage):
    agent = stage.spawn(task="a job", hold=True, status="working")
    [watcher] = upgrade(installation, stage, agent.id)

    agent.do("stop")
    until(stage.notices, "the notice of idling")
    agent.do("ask")
    until(lambda: len(stage.notices()) > 1, "the notice of the dialog")
    agent.do("exit", 3)
    until(lambda: not is_running(watcher), "the watcher to end")

    stage.lead.json("unit", "prune")
    assert subjects(stage) == [
        f"worker {event}" for event in ("exited with status 3", "is blocked", "is idle without replying")
    ]
    [exit] = [notice for notice in stage.notices() if "exited" in notice["subject"]]
    assert (exit["thread"], "Do you want to proceed?" in exit["body"]) == (agent.unit["thread"], True)


def test_an_old_watcher_tells_a_scripts_exit_and_old_waits_end_as_they_should(installation, stage, tmp_path):
    os.mkfifo(tmp_path / "go")
    unit = stage.lead.json(*script("cat go; exit 7", "--cwd", tmp_path, "--handle", "job"))
    for_the_script = blocked(stage.lead, "await", "--thread", unit["thread"])
    for_mail = blocked(stage.lead, "await", "--thread", "other")
    [watcher] = upgrade(installation, stage, unit["id"])

    send(stage.cli, "lead", "after the upgrade", "--thread=other", "--from=a-script")
    assert bodies(finish(for_mail)) == ["after the upgrade"]

    (tmp_path / "go").write_text("its last words\n")
    assert finish(for_the_script)["error"]["code"] == "unit-gone"
    until(lambda: not is_running(watcher), "the watcher to end")
    assert stage.who()[unit["id"]] == "exited"
    stage.lead.json("unit", "close", unit["id"])
    [notice] = stage.notices()
    assert (notice["subject"], "its last words" in notice["body"]) == ("job exited with status 7", True)
    assert stage.cli.json("admin", "check")["ok"]


def test_an_old_wait_for_a_person_still_prints_its_mail(installation, legion):
    ann = installation.cli(legion).registered("ann")
    argv = ann.argv("mail", "await", "--format=text", "--timeout=30s")
    with subprocess.Popen(argv, env=ann.env, cwd=ann.cwd, stdout=subprocess.PIPE, text=True) as waiting:
        until(lambda: list(ann.hub.glob(f"bells/{ann.id}/await-*")), "the wait to listen")
        installation.upgrade()
        send(ann, "ann", "after the upgrade")
        assert "after the upgrade" in waiting.stdout.read()
    assert waiting.returncode == 0


@pytest.mark.xfail(strict=True, reason="it imports `wake.loops` at its first send, and that is gone")
def test_an_old_mcp_server_still_sends_and_reads(installation, legion):
    ann = installation.cli(legion).registered("ann")

    async def talk():
        async with connect(ann) as client:
            installation.upgrade()
            return await use(client, "mail_send", to=["ann"], body="news"), await use(client, "mail_await")

    sent, got = asyncio.run(talk())
    assert ("sent" in sent, bodies(got)) == (True, ["news"]), sent
