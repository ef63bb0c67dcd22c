"""An entry has a pin until it ends. One that git fails to remove is left for `admin gc`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import queries
from cyberlegion.legion.landing.record import Landing, State
from cyberlegion.mux import git, repository
from cyberlegion.mux.landing import pins
from cyberlegion.mux.landing.plain_git import checkout_of, plain_git
from cyberlegion.mux.worktrees import removal
from cyberlegion.mux.worktrees.history import beyond


def make_sure(entries: Sequence[Landing]) -> None:
    """A submitter in a sandbox can't write refs. A commit that has gone is reported when it is merged."""
    with suppress(CodedError):
        pins.pin(entries[0].repo, {entry.pin: entry.commit for entry in entries})


def drop(entries: Sequence[Landing]) -> None:
    """Their work is held by something else. They are of one repository."""
    with suppress(CodedError):
        pins.unpin(entries[0].repo, [entry.pin for entry in entries])


def drop_unrecorded(hub: Hub, repo: str, owner: str) -> None:
    """Those of an owner that submits no more. One stays if nothing else answers for its work."""
    with suppress(CodedError):
        left = pins.listed(repo)
        recorded = {pins.PREFIX + row["id"]: row for row in queries.outlines(hub, repo)}
        ours = {ref: left[ref] for ref in left.keys() - recorded if pins.is_owned_by(repo, ref, owner)}
        plain = plain_git(checkout_of(repo))
        adrift = set(beyond(plain, ours.values(), *removal.HOLDERS))
        for ref, row in recorded.items():
            # A squash holds the work as another commit, for as long as that one is held.
            copy = row["landed_as"] if row["state"] == State.LANDED and row["commit"] in adrift else None
            if ref in left or (copy and removal.is_reachable(plain, copy, *removal.HOLDERS)):
                adrift.discard(row["commit"])
        pins.unpin(repo, [ref for ref, commit in ours.items() if commit not in adrift])
        pins.remove_stale_locks(repo)


def release(entry: Landing, why: str) -> str:
    """For work that has not landed. Gives `why`, with the pin's name if only that holds the work."""
    checkout = repository.checkout_at(entry.repo)
    if not checkout:
        return why
    lasting = ("refs/heads", "refs/tags", "refs/remotes")
    if git.of_repository(checkout).ask("for-each-ref", "--count=1", "--contains", entry.commit, *lasting):
        drop([entry])
        return why
    return f"{why}; no branch has this work, so it is kept as {entry.pin}"
