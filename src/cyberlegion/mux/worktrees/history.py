"""Where one checkout's HEAD has been, and the commits that only its own files remember.

The log of HEAD is read with a bias: a commit counts as left behind unless the entry after it says
that it was built on, amended or reset away.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import read_note

_SWITCH = re.compile(r"checkout: moving from (\S+) to (\S+)")
_RENAME = re.compile(r"Branch: renamed refs/heads/(\S+) to refs/heads/(\S+)")
_REBASED = re.compile(r"[^:]*\(finish\): returning to refs/heads/(\S+)")
_STASH = re.compile(r"(?:WIP on|On) ([^:]+):")
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# A rebase may start by leaving for another branch.
_FOLLOWS_ON = re.compile(
    r"(?![^:]*\(start\)|rebase: checkout )(commit|reset|merge|pull|rebase|cherry-pick|revert|am)\b"
)
_MAKES_NOTHING = re.compile(
    r"$|(checkout|reset|clone|Branch):|[^:]*\((start|finish|abort)\)|[^:]*: [Ff]ast-forward$|initial pull"
    r"|rebase: checkout "
)
_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
_PRIVATE_REFS = ("refs/worktree", "refs/bisect", "refs/rewritten")


@dataclass(frozen=True)
class Move:
    """An entry in the log of HEAD: the commit it arrived at, when, and git's words for how."""

    commit: str
    time: int
    how: str
    is_root: bool = False

    @property
    def makes_commit(self) -> bool:
        return not _MAKES_NOTHING.match(self.how)

    @property
    def follows_on(self) -> bool:
        """Whether it built on the commit before, or gave that up. `checkout --orphan` is not logged."""
        return bool(_FOLLOWS_ON.match(self.how)) and not (self.is_root and self.makes_commit)


class History:
    def __init__(self, git: Git, git_dir: str) -> None:
        self.git = git
        self.git_dir = git_dir
        self.head = git.commit_of("HEAD")

    @cached_property
    def branch(self) -> str | None:
        return current_branch(self.git)

    @cached_property
    def moves(self) -> list[Move]:
        """Oldest first."""
        if self.head is None:
            # git won't walk the log of a HEAD that has no commit, but lists it among all the logs.
            logged = self.git.run("rev-list", "--single-worktree", "--no-walk", "--reflog", to="read the log")
            shared = logged_commits(self.git, "--glob=refs/*")
            return [Move(commit, 0, "unknown") for commit in logged.split()[::-1] if commit not in shared]
        rows = (row.split("\0", 3) for row in reversed(_log(self.git, "%H%x00%P%x00%gd%x00%gs", "HEAD")))
        return [
            Move(commit, int(when.partition("{")[2][:-1]), how, is_root=not parents)
            for commit, parents, when, how in rows
        ]

    @property
    def made(self) -> list[str]:
        """The commits that were made here, whatever became of them."""
        return [move.commit for move in self.moves if move.makes_commit]

    def made_by_branch(self) -> dict[str, list[str]]:
        """Those commits, by the present name of what was checked out at the time."""
        found: dict[str, list[str]] = {}
        name, renamed = self.branch or "", dict[str, str]()
        for move in reversed(self.moves):
            if switch := _SWITCH.match(move.how):
                name = renamed.get(switch[1], switch[1])
            elif rename := _RENAME.match(move.how):
                renamed[rename[1]] = renamed.get(rename[2], rename[2])
            elif move.makes_commit:
                found.setdefault(name, []).append(move.commit)
        return found

    def private_commits(self) -> list[str]:
        """HEAD, the checkout's own refs and the commits that it left behind. They may be on no branch."""
        refs = self.git.run("for-each-ref", "--format=%(objectname)", *_PRIVATE_REFS, to="list refs").split()
        names = [*(read_note(self.git_dir, name) for name in _AUTOSTASHES), *refs]
        return list(dict.fromkeys(filter(None, [self.head, *map(self.git.commit_of, names), *self._left()])))

    def stashes(self, own_branch: str) -> list[str]:
        """The entries of the shared stash list that were made here, as far as their origin tells."""
        rows = _log(self.git, "%H%x00%P%x00%ct%x00%s", "--ignore-missing", "refs/stash")
        visited = {move.commit for move in self.moves}
        names = {self.branch, "(no branch)"}
        for move in self.moves:
            if change := _SWITCH.match(move.how) or _RENAME.match(move.how):
                names.update(change.groups())
        since = self.moves[0].time if self.moves else 0
        found = []
        for commit, parents, time, subject in (row.split("\0", 3) for row in rows):
            origin = _STASH.match(subject)
            if origin is None or int(time) < since:
                continue
            # Without a HEAD the log has no words, so it names no branch.
            was_on_it = origin[1] in names or self.head is None
            if origin[1] == own_branch or (was_on_it and (parents.split()[0] in visited or not self.head)):
                found.append(commit)
        return found

    def _left(self) -> list[str]:
        """Newest first. What a branch has moved on from is in that branch's log, and was not left."""
        left = [before.commit for before, move in pairwise(self.moves) if not move.follows_on]
        left += [move.commit for move in self.moves[-1:]]
        switches = filter(None, (_SWITCH.match(move.how) for move in self.moves))
        detached = [switch[1] for switch in switches if _OBJECT_ID.fullmatch(switch[1])]
        left = [commit for commit in dict.fromkeys(left + detached) if commit != self.head]
        adrift = beyond(self.git, left, "--branches")
        if not adrift:
            return []
        rewritten = (logged_commits(self.git, "--branches") | self._rebased_away()).difference(detached)
        return [commit for commit in adrift if commit in left and commit not in rewritten]

    def _rebased_away(self) -> set[str]:
        """The old tips of branches that were rebased while checked out. Their own logs may have gone."""
        found, branch, old_tip = set(), None, None
        for before, move in pairwise(self.moves):
            if switch := _SWITCH.match(move.how):
                branch, old_tip = switch[2], None
            elif "(start)" in move.how.partition(":")[0]:
                old_tip = before.commit
            elif rebased := _REBASED.match(move.how):
                if old_tip and rebased[1] == branch:
                    found.add(old_tip)
                branch, old_tip = rebased[1], None
        return found


def current_branch(git: Git) -> str | None:
    ref = git.ask("symbolic-ref", "--quiet", "HEAD")
    return ref.removeprefix("refs/heads/") if ref else None


def beyond(git: Git, commits: Iterable[str], *holders: str) -> list[str]:
    """Those commits and their ancestors, children first, that the revisions `holders` don't reach.

    A commit that the repository doesn't have is passed over. One after `^` is a holder too.
    """
    listed = lines(commits)
    if not listed:
        return []
    # With `--missing`, a partial clone doesn't try to fetch what it lacks.
    options = ["--topo-order", "--ignore-missing", "--missing=allow-any", "--stdin"]
    return git.run("rev-list", *options, "--not", *holders, "--", stdin=listed, to="compare commits").split()


def lines(commits: Iterable[str]) -> bytes:
    """Commits as the input of a command run with `--stdin`."""
    return "".join(f"{commit}\n" for commit in commits).encode()


def logged_commits(git: Git, refs: str) -> set[str]:
    """Every commit that the refs chosen by an option such as `--branches` are known to have been at."""
    return set(git.run("rev-list", "--walk-reflogs", refs, "--", to="read the log").split())


def _log(git: Git, fields: str, *refs: str) -> list[str]:
    words = ["log", "--walk-reflogs", "--no-show-signature", "--date=unix", f"--format={fields}", *refs, "--"]
    return [row for row in git.run(*words, to="read the log").split("\n") if row]
