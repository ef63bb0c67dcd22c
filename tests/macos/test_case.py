"""A disk that ignores case, as a Mac's does. On Linux it is a real NTFS volume, mounted through FUSE."""

import os
import shutil
import subprocess
import unicodedata

import pytest

from cyberlegion.contract import spelling
from cyberlegion.legion.access.judging import Judge
from cyberlegion.legion.access.model import Access, Request
from cyberlegion.mux.git import Git
from cyberlegion.mux.landing import protection
from cyberlegion.mux.worktrees import branches
from tests.support.git import git


@pytest.fixture
def disk(tmp_path):
    """What is made there has names in lower case, since that is how this driver lists all."""
    folder, image = tmp_path / "disk", tmp_path / "image"
    folder.mkdir()
    if (tmp_path / "DISK").exists():
        yield folder
        return
    if os.geteuid() or not (all(map(shutil.which, ("lowntfs-3g", "mkntfs"))) and os.path.exists("/dev/fuse")):
        pytest.skip("a disk that ignores case needs root, FUSE and ntfs-3g")
    image.touch()
    os.truncate(image, 32 << 20)
    subprocess.run(["mkntfs", "-FQq", image], check=True, capture_output=True)
    if subprocess.run(["lowntfs-3g", "-o", "ignore_case,permissions", image, folder]).returncode:
        pytest.skip("FUSE can't mount here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.lengthy
def test_another_case_is_no_other_branch_or_worktree(legion, disk):
    repo = disk / "shop"
    git(disk, "init", "--quiet", "--initial-branch=main", repo)
    git(repo, "commit", "--allow-empty", "-qm", "Begin")
    legion = legion.but(cwd=repo)
    mux = legion.but(program="cyber-mux")
    tree = disk / "shop.worktrees/feat"
    mux.json("worktree", "add", "--branch", "feat")
    git(tree, "commit", "--allow-empty", "-qm", "Work")
    git(repo, "branch", "team/a")
    git(repo, "pack-refs", "--all")
    git(repo, "commit", "--allow-empty", "-qm", "More")
    before = git(repo, "for-each-ref")

    for branch in ("Feat", "Team/b", "FEAT/x"):
        error = mux.error("worktree", "add", "--branch", branch, "--path", disk / "elsewhere")
        assert (error["code"], "ignores case" in error["message"]) == ("worktree-conflict", True)
    error = legion.error("land", "add", "feat", "--onto", "Main", "--no-check")
    assert "no local branch" in error["message"]
    assert git(repo, "for-each-ref") == before

    with subprocess.Popen(["cat"], cwd=tree, stdin=subprocess.PIPE):
        assert mux.error("worktree", "remove", disk / "SHOP.worktrees/Feat")["code"] == "worktree-in-use"
    mux.json("worktree", "remove", disk / "SHOP.worktrees/Feat")
    assert not tree.exists()


def test_access_follows_the_file_and_not_its_spelling(disk):
    folder = disk / "shop"
    (folder / "secrets").mkdir(parents=True)
    access = Access("edit", denied_tools=["Edit(secrets/**)", "Edit(.env)"])
    judge = Judge(access, str(folder), may_commit=True, ours=[])

    def editing(path):
        return judge.verdict(Request("edit", "Edit", {}, paths=[str(path)])).outcome

    assert editing(disk / "SHOP/a.py") == "allow"
    for path in ("Secrets/key", ".ENV", ".GIT/config", ".curſor/hooks.json", "../other"):
        assert editing(path) == "deny", path
    removal = Request("shell", "Bash", {}, command="rm -rf ../SHOP")
    assert "your own folder" in judge.verdict(removal).reason


@pytest.mark.parametrize("ignores", [True, False])
def test_protected_paths_and_look_alikes_follow_gits_setting(repo, ignores):
    (repo / "Tests").mkdir()
    (repo / "Tests/conftest.py").touch()
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Add")
    git(repo, "config", "core.ignoreCase", str(ignores))
    ours = Git(str(repo))

    assert bool(protection.touched(ours, "HEAD~", "HEAD", ["tests/"])) == ignores
    assert bool(branches.look_alike(ours, unicodedata.normalize("NFD", "CAFÉ"), ["café"])) == ignores
    assert branches.look_alike(ours, "team/b", ["team/a", "teams"]) is None


def test_a_path_through_a_link_keeps_the_names_that_are_not_there_yet(tmp_path):
    (tmp_path / "private").mkdir()
    (tmp_path / "tmp").symlink_to("private")
    assert spelling.real_path(f"{tmp_path}/tmp/New/x") == f"{tmp_path.resolve()}/private/New/x"
