"""Pathspecs that a landing may not change. git judges them, from the top of the repository."""

from __future__ import annotations

import re
from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.git import Git, what_it_said
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git

_DIFFERENCES = ("diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
# Both would mean something else on the bench: a path from the root, and a match by attribute.
_BOUND_TO_A_CHECKOUT = re.compile(r"(:\([^)]*\)|:[!^]:?)?/|:\(([^)]*,)?attr:")


def touched(git: Git, old: str, new: str, pathspecs: Sequence[str]) -> list[str]:
    """The matching paths that differ between two commits. A rename counts under both names."""
    if not pathspecs:
        return []
    if git.ignores_case():
        # There `Tests/x` is checked out into `tests/`.
        git = git.using(GIT_ICASE_PATHSPECS="1")
    return git.paths(*_DIFFERENCES, old, new, "--", *pathspecs, to="look for changes to protected paths")


def validate(repo: str, pathspecs: Sequence[str]) -> None:
    """Raise unless `touched` can use each. One that matches nothing yet is fine."""
    if not pathspecs:
        return
    git = plain_git(checkout_of(repo))
    empty = git.run("hash-object", "-t", "tree", "--stdin", to="check the pathspecs")
    for pathspec in pathspecs:
        message = f"{quoted(pathspec)} can't be protected; give a git pathspec from the repository's top"
        if "\0" in pathspec or _BOUND_TO_A_CHECKOUT.match(pathspec):
            raise CodedError("usage-error", message)
        finished = git.attempt(*_DIFFERENCES, empty, empty, "--", pathspec)
        if finished.status != 0:
            raise CodedError("usage-error", message, details=what_it_said(finished))
