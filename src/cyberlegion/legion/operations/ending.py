"""Ending units, and settling what was left halfway."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import closing, confinement, following, pruning, trees
from cyberlegion.legion.units import queries, roster


def close(
    actor: Actor,
    refs: Sequence[str],
    later: Callable[[Callable[[], object]], None],
    *,
    commit: bool = False,
    force: bool = False,
    keep_worktree: bool = False,
    tree: bool = False,
) -> list[Payload]:
    """One row for each unit, and with `tree` for each descendant.

    Ending the caller's own process is handed to `later`.
    The `ways_out` of a `worktree-dirty` error are those of the three keywords that would get past it.
    """
    terms = closing.Terms(commit=commit, force=force, keep=keep_worktree)
    units = [confinement.require_descendant(actor, actor.unit(ref), "close") for ref in refs]
    hub = actor.hub
    if tree:
        rows = trees.close(hub, units, terms, later, actor.cwd)
    else:
        if terms.needs_git:
            units = [following.follow_repository(hub, unit, actor.cwd) for unit in units]
        rows = closing.close(hub, units, terms, later)
    return [row | {"descendants": [unit.id for unit in queries.descendants(hub, row["id"])]} for row in rows]


def left_open(actor: Actor, rows: Sequence[Payload]) -> list[Payload]:
    """The descendants that the rows of a close name."""
    ids = dict.fromkeys(each for row in rows for each in row["descendants"])
    return [roster.describe(unit) for each in ids if (unit := queries.get(actor.hub, each))]


def prune(actor: Actor) -> list[Payload]:
    # Not at the top: a close has no use for it.
    from cyberlegion.legion.landing import tending

    rows = pruning.prune(actor.hub)
    tending.tend(actor.hub)
    return rows
