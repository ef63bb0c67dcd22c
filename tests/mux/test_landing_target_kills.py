"""A move of a branch that is killed is finished or taken back, and the person's edits stay."""

import itertools
import os
import signal
import subprocess
import sys
import threading

import pytest

from cyberlegion.mux.landing.target import Target
from tests.support import targets
from tests.support.git import git
from tests.support.repositories import commit, every_repository_if_thorough
from tests.support.targets import candidate, leftovers, on_disk, picture, put, status
from tests.support.waiting import until

PROGRAM = os.path.join(os.path.dirname(targets.__file__), "killed_move.py")
LONG = "0123456\n" * 1024


class Scene:
    """A checkout with edits of every sort, and a move that git writes in the order of its paths."""

    def __init__(self, repo):
        self.repo = repo
        commit(repo, dict.fromkeys(("a", "b", "c", "gone", "m", "swap", "z"), "old\n"))
        work = {"a": "new\n", "b": LONG, "c": "new\n", "gone": None, "m": "new\n", "z": "new\n"}
        self.old, self.new = candidate(repo, work | {"swap": None, "swap/n": "new\n", "fresh/n": "new\n"})
        put(repo, {"staged": "mine\n"})
        git(repo, "add", "staged")
        put(repo, {"README.md": "mine\n", "notes": "mine\n"})
        self.before, self.edits = picture(repo), status(repo)
        self.target = Target(str(repo), "main")

    def start(self, when, who):
        return subprocess.Popen([sys.executable, PROGRAM, self.repo, self.old, self.new, str(when), who])

    def kill_while_writing(self, who):
        """Stop git at `m`, until the file `go` exists, and kill the mover there."""
        folder = self.repo.parent
        put(self.repo, {".git/info/attributes": "m filter=gate\n"})
        wait = (
            f"touch {folder}/there; while [ ! -e {folder}/go ] && [ -e {folder}/there ]; do sleep 0.01; done"
        )
        git(self.repo, "config", "filter.gate.smudge", f"{wait}; cat")
        with self.start("usr1", who) as mover:
            until((folder / "there").exists, "git to reach the filter")
            mover.send_signal(signal.SIGUSR1)

    def open_gate(self):
        (self.repo.parent / "go").touch()

    def assert_whole(self):
        assert status(self.repo) == self.edits and not leftovers(self.repo)
        assert on_disk(self.repo).items() >= dict.fromkeys(("README.md", "notes", "staged"), "mine\n").items()
        assert self.target.tip() == self.new or picture(self.repo) == self.before


@pytest.fixture
def scene(repo):
    return Scene(repo)


@pytest.mark.lengthy
@every_repository_if_thorough
@pytest.mark.parametrize("who", ["alone", "all"])
def test_a_kill_at_each_step(scene, who):
    tips = set()
    for when in itertools.count(1):
        if scene.start(when, who).wait() == 0:
            break
        if who == "alone":
            until(lambda: not leftovers(scene.repo), "the move to be settled with no successor")
        scene.target.recover()
        scene.assert_whole()
        tips.add(scene.target.tip())
        if scene.target.tip() == scene.new:
            git(scene.repo, "read-tree", "-m", "-u", "--no-recurse-submodules", scene.new, scene.old)
            git(scene.repo, "update-ref", "HEAD", scene.old)
    scene.assert_whole()
    assert tips == {scene.old, scene.new}


def test_a_successor_waits_for_a_git_that_outlived_its_mover(scene):
    scene.kill_while_writing("alone")
    outcomes = []
    successor = threading.Thread(target=lambda: outcomes.append(scene.target.advance(scene.old, scene.new)))
    successor.start()
    successor.join(0.2)
    waited = successor.is_alive() and (scene.repo / "a").read_text() == "new\n"
    scene.open_gate()
    successor.join()
    assert waited and outcomes == [True]
    scene.assert_whole()


def test_half_written_files_are_taken_back_and_later_edits_stay(scene):
    scene.kill_while_writing("all")
    scene.open_gate()
    assert (scene.repo / "a").read_text() == "new\n" and (scene.repo / "z").read_text() == "old\n"
    os.truncate(scene.repo / "b", 4096)
    put(scene.repo, {"c": "new", "z": "mine\n"})
    scene.target.recover()
    head, index, files = scene.before
    assert picture(scene.repo) == (head, index, files | {"c": "new", "z": "mine\n"})
    assert not leftovers(scene.repo)


def test_a_move_that_lacks_only_its_ref_is_finished(scene):
    scene.start("commit", "all").wait()
    assert scene.target.tip() == scene.old and leftovers(scene.repo)
    scene.target.recover()
    assert scene.target.tip() == scene.new
    scene.assert_whole()


@pytest.mark.lengthy
@pytest.mark.parametrize("then", ["commit --message=Theirs README.md", "switch -c side", "add notes"])
def test_it_is_taken_back_if_the_person_cleared_the_locks_and_went_on(scene, then):
    scene.start("commit", "all").wait()
    for path in leftovers(scene.repo):
        if path.suffix == ".lock":
            path.unlink()
    git(scene.repo, *then.split())
    put(scene.repo, {"a": "mine\n", "c": None})
    theirs = scene.repo / ".git/HEAD.lock"
    theirs.touch()
    scene.target.recover()
    expected = scene.before[2] | {"a": "mine\n"}
    del expected["c"]
    assert on_disk(scene.repo) == expected and not scene.target.contains(scene.new)
    assert set(git(scene.repo, "diff", "--cached", "--name-only").split()) <= {"staged", "notes"}
    assert leftovers(scene.repo) == [theirs]
