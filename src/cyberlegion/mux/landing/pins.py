"""Private refs that keep submitted commits alive, whatever becomes of their branches."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git

PREFIX = "refs/cyberlegion/landings/"


def pin(repo: str, commits: Mapping[str, str]) -> None:
    """Point each ref at its commit: all of them, or none."""
    _update(repo, [f"update {_pin(ref)}\0{commit}\0\0" for ref, commit in commits.items()], "pin the work")


def unpin(repo: str, refs: Iterable[str]) -> None:
    """A ref that is gone already is no failure."""
    _update(repo, [f"delete {_pin(ref)}\0\0" for ref in set(refs)], "let go of the pinned work")


def listed(repo: str) -> dict[str, str]:
    """Each pin's ref and commit."""
    listing = ["for-each-ref", "--format=%(refname) %(objectname)", PREFIX]
    rows = plain_git(checkout_of(repo)).run(*listing, to="list the pinned work").splitlines()
    return dict(row.split(" ") for row in rows)


def _pin(ref: str) -> str:
    if not ref.startswith(PREFIX):
        raise CodedError("git-failed", f"{quoted(ref)} is no pin, since it is not under {PREFIX}")
    return ref


def _update(repo: str, commands: list[str], to: str) -> None:
    if commands:
        stdin = os.fsencode("".join(commands))
        plain_git(checkout_of(repo)).run("update-ref", "--no-deref", "-z", "--stdin", stdin=stdin, to=to)
