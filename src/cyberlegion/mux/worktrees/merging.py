"""Whether a branch's changes have reached another as new commits: by a squash, or one by one.

Patches must be the same in every byte but their line numbers, and be made at the same place.
`git patch-id` would overlook white space, which can be the whole of a change.
Nothing is written, and a doubt means no.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from cyberlegion.contract.errors import CodedError
from cyberlegion.mux.git import Git
from cyberlegion.mux.worktrees.history import lines

_PATCH = ("diff-tree", "-r", "-p", "--binary", "--no-renames", "--ignore-submodules=none")
_POSITION = re.compile(r"^(@@ |index ).*\n", re.MULTILINE)
_COMMIT_LINE = re.compile(r"^[0-9a-f]{40,64}$\n?", re.MULTILINE)
# These bound the search in a long history.
_MOST_PATHS = 100
_MOST_COMMITS = 500


def is_merged(git: Git, tip: str, target: str) -> bool:
    return git.ask("merge-base", "--is-ancestor", tip, target) is not None or was_copied(git, tip, target)


def was_copied(git: Git, tip: str, target: str) -> bool:
    """Whether `target` has the changes of `tip` without its commits. False if those change nothing."""
    try:
        return _was_copied(git.using(GIT_NO_LAZY_FETCH="1"), tip, target)
    except CodedError:
        # A partial clone may lack the files to compare.
        return False


def _was_copied(git: Git, tip: str, target: str) -> bool:
    fork = git.ask("merge-base", tip, target)
    paths = _changed(git, fork, tip) if fork else []
    if not fork or not paths:
        return False
    if set(paths).isdisjoint(_changed(git, tip, target)):
        return True
    literal = git.using(GIT_LITERAL_PATHSPECS="1")
    since = ["rev-list", "--reverse", "--no-merges", "--full-history", f"{fork}..{target}", "--"]
    candidates = literal.run(*since, *paths[:_MOST_PATHS], to="compare branches").split()[:_MOST_COMMITS]
    if not candidates:
        return False
    theirs = list(zip(candidates, _patches(git, candidates), strict=True))
    if _has_copy(literal, (fork, tip), _patches(git, [f"{tip} {fork}"])[0], theirs):
        return True
    ours = git.run("rev-list", "--reverse", f"{fork}..{tip}", to="compare branches").split()
    # In order, so that a change which was undone and made again is not taken for its first copy.
    remaining = iter(theirs)
    return all(
        patch and _has_copy(literal, (f"{commit}^", commit), patch, remaining)
        for commit, patch in zip(ours, _patches(git, ours), strict=True)
    )


def _has_copy(git: Git, ours: tuple[str, str], patch: str, theirs: Iterable[tuple[str, str]]) -> bool:
    return any(text == patch and is_same_place(git, *ours, commit) for commit, text in theirs)


def is_same_place(git: Git, before: str, after: str, copy: str) -> bool:
    """Like lines elsewhere in a file give the same patch. A true copy leaves the two sides as far apart
    as they were."""
    paths = _changed(git, before, after)
    limit = paths if len(paths) <= _MOST_PATHS else []
    apart = [
        _POSITION.sub("", git.run(*_PATCH, "-U0", *pair, "--", *limit, to="compare branches") + "\n")
        for pair in ((before, f"{copy}^"), (after, copy))
    ]
    return apart[0] == apart[1]


def _changed(git: Git, old: str, new: str) -> list[str]:
    options = ["-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none"]
    return git.paths("diff-tree", *options, old, new, "--", to="compare branches")


def _patches(git: Git, commits: list[str]) -> list[str]:
    """One for each commit, empty for a merge. A second id after a commit's stands in for its parent."""
    text = git.run(*_PATCH, "--always", "--stdin", stdin=lines(commits), to="compare branches") + "\n"
    return [_POSITION.sub("", patch) for patch in _COMMIT_LINE.split(text)[1:]]
