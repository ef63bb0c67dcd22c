"""Seeded random git work in a unit's worktree, then `unit close` on each of its terms.

Either the close is refused and nothing has changed, or all the work can be had back from what `kept`
names. The work is noted as it is done, and never by asking the code under test.
"""

import json
import os
import random
from pathlib import Path

import pytest

from tests.support.git import git, make_repo
from tests.support.scripts import LINGER, script

SEEDS = range(40 if os.environ.get("THOROUGH") else 2)
LOCAL_CLONES = ("-c", "protocol.file.allow=always")


class Worker:
    """Does what an agent might in one repository. git may refuse a step, which then did nothing."""

    def __init__(self, folder, dice):
        self.folder = Path(folder)
        self.dice = dice
        self.commits = set()

    def git(self, *args):
        return git(self.folder, *args, check=False)

    def head(self):
        return self.git("rev-parse", "--verify", "--quiet", "HEAD")

    def name(self):
        return f"n{self.dice.getrandbits(48):x}"

    def any_branch(self):
        return self.dice.choice(self.git("branch", "--format=%(refname:lstrip=2)").splitlines() or ["main"])

    def edit(self):
        name = self.dice.choice(["README.md", "one", "two"])
        (self.folder / name).write_text(self.name())
        return name

    def stage(self):
        name = self.edit()
        self.git("add", name)
        if self.dice.random() < 0.5:
            (self.folder / name).write_text(self.name())

    def hide(self):
        self.git("update-index", self.dice.choice(["--assume-unchanged", "--skip-worktree"]), self.edit())

    def commit(self, *options):
        before = self.head()
        self.edit()
        self.git("add", "--all")
        self.git("commit", "--message", self.name(), *options)
        if self.head() != before:
            self.commits.add(self.head())

    def amend(self):
        if (before := self.head()) in self.commits:
            self.commit("--amend")
            if self.head() != before:
                self.commits.remove(before)

    def reset(self):
        if (before := self.head()) in self.commits:
            self.git("reset", self.dice.choice(["--soft", "--mixed", "--hard"]), "HEAD^")
            if self.head() != before:
                self.commits.remove(before)

    def stash(self):
        self.edit()
        self.git("stash", "--include-untracked")
        self.commits.update(self.git("stash", "list", "--format=%H").split())

    def branch(self):
        self.git("checkout", "-b", self.name())

    def switch(self):
        self.git("checkout", self.any_branch())

    def detach(self):
        self.git("checkout", "--detach", self.dice.choice(["HEAD", "HEAD^", "main"]))

    def orphan(self):
        self.git("checkout", "--orphan", self.name())

    def tag(self):
        self.git("tag", "--message=Mark", self.name())

    def private_ref(self):
        if self.head():
            self.git("update-ref", f"refs/worktree/{self.name()}", "HEAD")
            self.commits.add(self.head())

    def rename(self):
        if self.git("branch", "--show-current") != "main":
            self.git("branch", "--move", self.name())

    def delete(self):
        if (branch := self.any_branch()) != "main":
            self.git("branch", "-D", branch)

    def step(self):
        often = [self.commit] * 3 + [self.switch, self.detach, self.branch, self.delete]
        seldom = [self.edit, self.stage, self.amend, self.reset, self.stash, self.tag, self.rename]
        rare = [self.hide, self.orphan, self.private_ref]
        self.dice.choice(often * 3 + seldom * 2 + rare)()

    def versions(self):
        """The ids of what each file holds, on disk and in the index."""
        files = [file for file in self.folder.iterdir() if file.is_file() and file.name != ".git"]
        staged = [row.split() for row in self.git("ls-files", "--stage").splitlines()]
        return {*self.git("hash-object", *files).split(), *(row[1] for row in staged if row[0] != "160000")}


def files_in(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}


def reachable(repo, *revisions):
    return set(git(repo, "rev-list", "--objects", "--no-object-names", *revisions, "--").split())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_close_loses_no_work_or_changes_nothing(lead, repo, tmp_path, seed):
    dice = random.Random(seed)
    has_submodule = seed % 2 == 1
    if has_submodule:
        git(repo, *LOCAL_CLONES, "submodule", "add", make_repo(tmp_path / "lib"), "lib")
        git(repo, "commit", "-m", "Add lib")
    git(repo, "checkout", "-b", "person")
    unit = lead.json(*script(LINGER, "--branch", "job"))
    outer, inner = Worker(unit["worktree"], dice), Worker(Path(unit["worktree"], "lib"), dice)
    git(outer.folder, *LOCAL_CLONES, "submodule", "update", "--init")

    for _ in range(dice.randint(4, 20)):
        outer.step()
        if has_submodule and dice.random() < 0.12:
            inner.step()
            if dice.random() < 0.5:
                outer.git("submodule", "update")
    dice.choice([outer.edit, outer.stage, outer.step])()
    work = outer.commits | outer.versions()
    inner_work = inner.commits | inner.versions() if has_submodule else set()
    if dice.random() < 0.1:
        outer.folder = outer.folder.rename(outer.folder.with_name("moved"))
        if dice.random() < 0.5:
            outer.git("worktree", "repair")

    before = files_in(repo, outer.folder)
    terms = dice.sample([[], ["--commit"], ["--force"], ["--commit", "--force"]], 4)
    for flags in [*terms, ["--keep-worktree"]]:
        done = lead.run("unit", "close", unit["id"], *flags, "--format", "json")
        if done.returncode == 0:
            break
        assert '"worktree-dirty"' in done.stdout + done.stderr
        assert files_in(repo, outer.folder) == before
        assert unit["id"] in [row["id"] for row in lead.json("who")["units"]]
    kept = json.loads(done.stdout)["closed"][0]["kept"]

    assert git(repo, "rev-parse", "person") == git(repo, "rev-parse", "HEAD")
    assert "Edits left by" not in git(repo, "log", "--format=%s", "--exclude=job", "--branches")
    if outer.folder.exists():
        assert str(outer.folder) in kept
        assert files_in(outer.folder).items() <= before.items()
        assert files_in(repo).items() >= {item for item in before.items() if "objects" in item[0].parts}
        return
    git(repo, "reflog", "expire", "--expire=now", "--all")
    git(repo, "gc", "--quiet", "--prune=now")
    assert work - reachable(repo, "person", *kept) == set()
    if has_submodule:
        assert inner_work - reachable(repo / "lib", "--all") == set()
