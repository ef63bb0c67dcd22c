"""Watchers outlive their hub's file and their own package, and go on."""

import os
import shutil
from pathlib import Path

import pytest

import cyberlegion
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from tests.support.folders import copy_live
from tests.support.mail import restore, sql
from tests.support.scripts import LINGER, script
from tests.support.waiting import until
from tests.wake.stage import is_running


def subjects(stage):
    return sorted(notice["subject"] for notice in stage.notices())


def test_after_a_restore_an_agent_is_woken_and_its_exit_is_told_once(stage, tmp_path):
    agent = stage.spawn(rewake=False)
    stage.cli.json("admin", "backup", tmp_path / "backup")
    restore(stage.cli, tmp_path / "backup")

    stage.send(agent, "after the restore")
    agent.until_heard("after the restore")
    agent.do("exit", 3)

    until(lambda: not stage.watchers(agent), "its watchers to end")
    assert subjects(stage) == ["worker exited with status 3"]


def test_a_copy_starts_no_watcher_and_types_nothing(stage, tmp_path):
    agent = stage.spawn(rewake=False)
    stage.cli.json("admin", "backup", tmp_path / "backup")
    space = ("--space", tmp_path / "backup")

    row = stage.send(agent, "to the copy", *space)
    nudged = stage.cli.json(*space, "unit", "nudge", agent.id)

    assert [(it["wake"], "is a copy" in it["why"]) for it in (row, nudged)] == [("unreachable", True)] * 2
    assert stage.cli.error(*space, "unit", "clear", agent.id)["code"] == "hub-is-copy"
    assert not list((tmp_path / "backup").glob("bells/*/*"))


@pytest.fixture
def own_package(stage, tmp_path):
    """A copy of the package from which only the watchers in panes run."""
    folder = tmp_path / "site"
    copy_live(Path(cyberlegion.__file__).parent, folder / "cyberlegion")
    stage.tmux.run("set-environment", "-g", "PYTHONPATH", str(folder))
    stage.tmux.run("set-environment", "-g", "CYBERLEGION_DEBUG", "1")
    return folder / "cyberlegion"


def test_watchers_need_nothing_more_of_their_package(stage, own_package, tmp_path):
    """With an empty package in its place, any late import would fail."""
    stage.lead.json("attach")
    stage.cli.json("unit", "register", "--standing")
    env = ("--env=PYTHONPATH=", "--cwd", tmp_path)
    os.mkfifo(tmp_path / "go")
    job = stage.lead.json(*script("read x < go; echo last words; exit 4", "--handle=job", *env))
    agent = stage.spawn(task="a job", flags=env[:1], hold=True, status="working", rewake=False)
    for unit_id in (job["id"], agent.id):
        until(lambda: list(stage.cli.hub.glob(f"bells/{unit_id}/.watcher")), "its first round")  # noqa: B023
    assert all(it.environ()["PYTHONPATH"] == str(own_package.parent) for it in stage.watchers())
    shutil.rmtree(own_package)

    agent.do("ask")
    until(lambda: subjects(stage) == ["worker is blocked"], "the notice of the dialog")
    agent.do("exit", 3)
    (tmp_path / "go").write_text("\n")

    until(lambda: not stage.watchers(), "the watchers to end")
    assert subjects(stage) == ["job exited with status 4", "worker exited with status 3"]
    assert "last words" in str(stage.notices())
    assert not (stage.cli.hub / "watcher.log").exists()


def make_breakable(package, part, folder):
    """Once the returned file exists, that part of every pane's watcher fails in each round."""
    broken = folder / "broken"
    with (package / "legion/watcher/rounds.py").open("a") as module:
        module.write(
            f"AFTER_A_FAULT = 0.05\nsound = {part}.attend\nimport sys\n"
            f"{part}.attend = lambda *given: 1 / 0 if 'run' in sys.argv and os.path.exists({str(broken)!r}) "
            "else sound(*given)\n"
        )
    return broken


def test_a_watcher_that_keeps_failing_hands_over_and_still_tells_the_exit(stage, own_package, tmp_path):
    broken = make_breakable(own_package, "Tracker", tmp_path)
    agent = stage.spawn(rewake=False)
    [first] = stage.watchers(agent)
    broken.touch()

    stage.send(agent, "despite the fault")
    agent.until_heard("despite the fault")
    assert is_running(first) and "ZeroDivisionError" in (stage.cli.hub / "watcher.log").read_text()

    agent.do("exit", 3)
    until(lambda: not stage.watchers(agent), "both watchers to end")
    assert subjects(stage) == ["worker exited with status 3"]


@pytest.mark.lengthy
def test_a_successor_keeps_the_deadline_of_a_script(stage, own_package, tmp_path):
    broken = make_breakable(own_package, "Clock", tmp_path)
    job = stage.lead.json(*script(LINGER, "--handle=job", "--cwd", tmp_path, "--deadline=1h"))
    # Only a watcher that has got through a round starts a successor. Each round mends this column.
    for _ in range(3):
        sql(stage.cli, "UPDATE units SET counted_at = NULL")
        bells.ring(Hub(str(stage.cli.hub)), job["id"])
        until(lambda: sql(stage.cli, "SELECT 1 FROM units WHERE counted_at"), "its clock to run")
    broken.touch()
    sql(stage.cli, "UPDATE units SET deadline = 100 WHERE id = ?", job["id"])
    bells.ring(Hub(str(stage.cli.hub)), job["id"])

    until(lambda: not stage.watchers(), "both watchers to end")
    assert subjects(stage) == ["job exited: it reached its deadline of 100ms"]
    assert "ZeroDivisionError" in (stage.cli.hub / "watcher.log").read_text()
