"""A repository in which branches are landed while a person works, and all that must hold there.

Nothing here asks the product what is true. The check keeps its own list of the trees that it passed, and
reads them from the files that it was given.
"""

import collections
import dataclasses
import shlex

from tests.support.git import git, make_repo

# Red with a file in red/, or with both files of a pair. Its leftover would change the next run's tree.
_CHECK = """#!/bin/sh
notes={folder}
echo "check" >> "$notes/steps"
export GIT_INDEX_FILE="$notes/index.$$"
tree=$({git} read-tree HEAD && {git} add --all && {git} write-tree) || exit 2
rm "$GIT_INDEX_FILE"
touch leftover
test -d red && exit 1
for one in pairs/*.a; do test -e "$one" && test -e "${{one%a}}b" && exit 1; done
echo "$tree" >> "$notes/passed"
"""
_SHARED = [f"shared/{number}" for number in range(8)]
_MINE = ["mine/a", "mine/b", "mine/c"]


def write_check(folder, real_git):
    """The check lists the trees that it passes in `folder`/passed."""
    check = folder / "check"
    check.write_text(_CHECK.format(folder=shlex.quote(str(folder)), git=shlex.quote(real_git)))
    check.chmod(0o755)
    return check


@dataclasses.dataclass
class Work:
    """A branch that writes its name to one file."""

    branch: str
    path: str
    # The state in which it must end.
    fate: str
    overlaps: bool = False
    taken_back: bool = False


class Shop:
    def __init__(self, folder, chance, real_git):
        self.repo = make_repo(folder / "shop")
        self.works = {}
        self.counts = collections.Counter()
        self._chance = chance
        self._passed = folder / "passed"
        self._passed.touch()
        self.check = write_check(folder, real_git)
        for path in [*_SHARED, *_MINE, "diary"]:
            _write(self.repo / path, "as it began\n")
        _write(self.repo / ".gitignore", "*.env\n")
        git(self.repo, "add", ".")
        git(self.repo, "commit", "--message=Grow")
        git(self.repo, "config", "user.name", "Tester")
        git(self.repo, "config", "user.email", "tester@example.invalid")
        git(self.repo, "config", "merge.autoStash", "true")
        self._desk = folder / "authors"
        git(self.repo, "worktree", "add", "--detach", self._desk)
        self._unshared = list(_SHARED)
        self._first = self._tip = git(self.repo, "rev-parse", "main")
        self._own_commits = set(git(self.repo, "rev-list", "main").split())
        # What the person last put in each file, and in the index.
        self._files, self._staged = {}, {}

    def new_work(self):
        """One branch, or two of which only the first can land."""
        kind = self._chance.choice(["good", "good", "good", "red", "conflicting", "jointly_red", "overlap"])
        name = f"{kind}-{len(self.works)}"
        if kind == "good":
            works = [Work(name, f"good/{name}", "landed")]
        elif kind == "red":
            works = [Work(name, f"red/{name}", "failed")]
        elif kind == "conflicting":
            works = [Work(name, f"both/{name}", "landed"), Work(f"{name}b", f"both/{name}", "conflict")]
        elif kind == "jointly_red":
            works = [Work(name, f"pairs/{name}.a", "landed"), Work(f"{name}b", f"pairs/{name}.b", "failed")]
        else:
            works = [Work(name, self._stand_in_the_way(name), "landed", overlaps=True)]
        base = self._chance.choice([self._first, "main"])
        for work in works:
            git(self._desk, "checkout", "--quiet", "-b", work.branch, base)
            _write(self._desk / work.path, work.branch)
            git(self._desk, "add", "--force", work.path)
            git(self._desk, "commit", f"--message={work.branch}")
            self.works[work.branch] = work
        self.counts[kind] += 1
        return works

    def _stand_in_the_way(self, name):
        how = self._chance.choice(["staged", "unstaged", "untracked", "ignored"])
        path = {"untracked": f"new/{name}", "ignored": f"{name}.env"}.get(how) or self._unshared.pop()
        self._edit(path)
        if how == "staged":
            self._stage(path)
        return path

    def give_way(self, work):
        """The person drops the edit that held it. False if the index was locked."""
        if work.path in _SHARED:
            if not _succeeds(self.repo, "checkout", "HEAD", "--", work.path):
                return False
        else:
            (self.repo / work.path).unlink()
        del self._files[work.path]
        self._staged.pop(work.path, None)
        work.overlaps = False
        return True

    def person_acts(self):
        """Their git commands fail while the index is locked, and then they leave it at that."""
        act = self._chance.choice(["edit", "stage", "commit", "take_back"])
        if act == "commit":
            self._edit("diary")
            self._commit("diary")
        elif act == "take_back":
            self._take_back()
        else:
            path = self._chance.choice([*_MINE, "mine/new", "mine/secret.env"])
            self._edit(path)
            if act == "stage" and not path.endswith(".env"):
                self._stage(path)

    def _take_back(self):
        """Delete the newest work that landed, so that a second landing of it would show."""
        there = git(self.repo, "ls-tree", "-r", "--name-only", "main", "good/").split()
        for work in [work for work in self.works.values() if work.path in there][-1:]:
            (self.repo / work.path).unlink()
            work.taken_back = self._commit(work.path)
            if not work.taken_back:
                _write(self.repo / work.path, work.branch)

    def _edit(self, path):
        self._files[path] = f"the person's {self._chance.random()}\n"
        _write(self.repo / path, self._files[path])

    def _stage(self, path):
        if _succeeds(self.repo, "add", path):
            self._staged[path] = self._files[path]

    def _commit(self, path):
        message = f"Mine {self._chance.random()}"
        if not _succeeds(self.repo, "commit", "--only", f"--message={message}", path):
            return False
        self._own_commits.add(git(self.repo, "rev-list", f"--grep=^{message}$", "main"))
        self.counts["commits_by_the_person"] += 1
        return True

    def assert_safe(self, entries):
        """What holds at every instant. `entries` were read before this looks at git."""
        tip = git(self.repo, "rev-parse", "main")
        assert git(self.repo, "merge-base", self._tip, tip) == self._tip, "the target moved back"
        self._tip = tip
        history = git(self.repo, "rev-list", tip).split()
        assert self._own_commits <= set(history), "a commit of the person's is gone"

        moves = git(self.repo, "log", "--walk-reflogs", "--format=%H %T", "main").splitlines()
        trees = dict(line.split() for line in moves)
        passed = self._passed.read_text().split()
        assert tip in trees or git(self.repo, "rev-parse", "main") != tip, "a move is not in the reflog"
        for commit in trees.keys() - self._own_commits:
            assert trees[commit] in passed, f"the target pointed to {commit}, which never passed"

        added = self._added(tip)
        assert len({entry["source"] for entry in entries}) == len(entries)
        for entry in entries:
            work = self.works[entry["source"]]
            assert entry["state"] in ("queued", "checking", "held", work.fate), f"{work} ended as {entry}"
            if entry["state"] == "landed":
                assert added[work.branch] == 1, f"{work} is recorded as landed"
        submitted = {entry["source"] for entry in entries}
        for work in self.works.values():
            may_land = work.fate == "landed" and not work.overlaps and work.branch in submitted
            assert added[work.branch] <= may_land, f"{work} landed {added[work.branch]} times"

        assert {path: (self.repo / path).read_text() for path in self._files} == self._files
        assert {path: git(self.repo, "show", f":{path}") + "\n" for path in self._staged} == self._staged

    def _added(self, tip):
        """How often each line was added along the target's own history, where no commit may be empty."""
        log = ["log", "--first-parent", "-m", "--patch", "--format=%x00%H", f"{self._first}..{tip}"]
        commits = git(self.repo, *log).split("\0")[1:]
        assert [commit for commit in commits if "diff --git" not in commit] == [], "an empty commit"
        lines = "".join(commits).splitlines()
        return collections.Counter(line[1:] for line in lines if line.startswith("+"))

    def assert_settled(self, entries):
        """What holds once the queue is empty: the checkout differs from the target only as the person's."""
        self.assert_safe(entries)
        assert {entry["source"]: entry["state"] for entry in entries} == {
            work.branch: work.fate for work in self.works.values()
        }
        status = ["--no-optional-locks", "status", "--porcelain", "--untracked-files=all", "--ignored"]
        changed = {line[3:]: line[:2] for line in git(self.repo, *status).splitlines()}
        assert changed.keys() - {"diary"} == self._files.keys() - {"diary"}
        assert {path for path, marks in changed.items() if marks[0] in "AMD"} == self._staged.keys()
        assert git(self.repo, "stash", "list") == ""
        assert git(self.repo, "symbolic-ref", "HEAD") == "refs/heads/main"
        assert [lock.name for lock in (self.repo / ".git").glob("*.lock")] == []


def _succeeds(repo, *args):
    try:
        git(repo, *args)
    except AssertionError:
        return False
    return True


def _write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
