"""Ending units, and settling what was left halfway."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import closing, confinement, following, pruning


def close(
    actor: Actor,
    refs: Sequence[str],
    later: Callable[[Callable[[], object]], None],
    *,
    commit: bool = False,
    force: bool = False,
    keep_worktree: bool = False,
) -> list[Payload]:
    """One row for each unit. Ending the caller's own process is handed to `later`.

    The `ways_out` of a `worktree-dirty` error are those of the three keywords that would get past it.
    """
    terms = closing.Terms(commit=commit, force=force, keep=keep_worktree)
    units = [confinement.require_descendant(actor, actor.unit(ref), "close") for ref in refs]
    # Keeping the worktree needs no git, so it stays the way out when git is in the way.
    if commit or not keep_worktree:
        units = [following.follow_repository(actor.hub, unit, actor.cwd) for unit in units]
    return closing.close(actor.hub, units, terms, later)


def prune(actor: Actor) -> list[Payload]:
    return pruning.prune(actor.hub)
