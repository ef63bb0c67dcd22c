"""The rig itself: real harnesses obey the scripted model, and nothing gets in or out."""

import json
import shutil
import subprocess

import psutil
import pytest

from tests.support.git import make_repo
from tests.support.harnesses import HARNESSES
from tests.support.waiting import until

PATIENCE = 90


@pytest.fixture
def repo(rig):
    repo = make_repo(rig.folder / "repo")
    rig.trust(repo)
    return repo


def inside(rig, *argv):
    return subprocess.run(
        [*rig.prefix, *argv], env=rig.env, capture_output=True, text=True, check=True
    ).stdout


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_harness_runs_a_scripted_command_and_reports_its_result(rig, repo, harness):
    (repo / "riddle.txt").write_text("the answer is 42\n")
    rig.model.on(harness, r"Look into (\S+) please", run=r"cat \1")
    rig.model.on(harness, r"the answer is (?P<number>\d+)", say=r"It says \g<number>.")

    pane = rig.launch(harness, repo, "Look into riddle.txt please")

    until(lambda: "It says 42." in rig.screen(pane), "the model's last word", PATIENCE)
    assert rig.model.heard(harness, "the answer is 42")
    assert not rig.model.heard(harness, "It says 42.")
    first, second = rig.model.requests(harness)
    assert first.instructions
    assert "Look into" in second.told
    assert "Look into" not in second.new


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_a_held_command_waits_for_release_and_then_for_permission(rig, repo, harness):
    dialog = {"claude": "Do you want to proceed?", "codex": "Would you like to run"}[harness]
    rule = rig.model.on(harness, "Leave a mark", run="touch mark", hold=True, escalate=True)

    pane = rig.launch(harness, repo, "Leave a mark")
    until(lambda: rule.fired and "esc to interrupt" in rig.screen(pane), "a turn in progress", PATIENCE)
    rule.release()

    until(lambda: dialog in rig.screen(pane), "the permission dialog", PATIENCE)
    assert not (repo / "mark").exists()


def test_codex_can_write_to_its_repository_but_not_beside_it(rig, repo):
    rig.model.on("codex", "Leave marks", run="touch mark ../mark; echo touch gave $?")

    rig.launch("codex", repo, "Leave marks")

    until(lambda: rig.model.heard("codex", "touch gave"), "the command's result", PATIENCE)
    assert (repo / "mark").exists()
    assert not (rig.folder / "mark").exists()


def test_a_pane_has_only_loopback(rig):
    links = rig.folder / "links.json"
    rig.tmux.run("new-window", "-d", "-c", str(rig.folder), "ip -json link show up >up && mv up links.json")

    until(links.exists, "the pane's list of interfaces", PATIENCE)
    assert [link["ifname"] for link in json.loads(links.read_text()) if link] == ["lo"]


def test_only_the_pinned_harnesses_are_on_path(rig):
    assert inside(rig, "bash", "-lc", 'printf %s "$PATH"') == rig.env["PATH"]
    for name, harness in HARNESSES.items():
        assert (rig.bin / name).readlink() == harness.program
        (rig.bin / name).unlink()
        assert shutil.which(name, path=rig.env["PATH"]) is None


def test_close_ends_a_daemon_that_left_its_parent(rig):
    daemon = psutil.Process(
        int(inside(rig, "sh", "-c", "setsid tail -f /dev/null >/dev/null 2>&1 & echo $!"))
    )
    assert daemon in rig.namespace.processes()

    rig.close()

    until(lambda: has_ended(daemon), "the daemon to end", PATIENCE)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
