"""Closing units together with their descendants.

All are checked, and marked as closing, before any is ended. A marked unit can't spawn, so the tree stops
growing. Nor is its exit told, so a parent that ends because its child did is no news.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import closing, following, states
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Unit

_SPAWN_ENDS_WITHIN = 30.0


def close(
    hub: Hub,
    roots: Sequence[Unit],
    terms: closing.Terms,
    later: Callable[[Callable[[], object]], None],
    cwd: str,
) -> list[Payload]:
    """One row for each unit, deepest first. `cwd` is one place to look for a repository that has moved."""
    marked: dict[str, Unit] = {}
    try:
        while found := _unmarked(hub, roots, marked):
            if terms.needs_git:
                found = [following.follow_repository(hub, unit, cwd) for unit in found]
            closing.check(hub, found, terms, {*marked, *(unit.id for unit in found)})
            with hub.transaction():
                for unit in found:
                    states.begin(hub, unit, str(terms))
                    marked[unit.id] = unit
        # Within a generation, those that only work in another's worktree go first.
        order = sorted(
            marked.values(), key=lambda unit: (-len(queries.lineage(hub, unit.id)), unit.worktree is not None)
        )
        return closing.carry_out(hub, order, terms, later)
    except BaseException:
        for unit in marked.values():
            states.give_up(hub, unit, only=str(terms))
        raise


def _unmarked(hub: Hub, roots: Sequence[Unit], marked: dict[str, Unit]) -> list[Unit]:
    """A spawn that is under way is waited for. If it fails, its unit is no more."""
    tree = {unit.id: unit for root in roots for unit in (root, *queries.descendants(hub, root.id))}
    found = [unit for unit in tree.values() if unit.id not in marked]
    deadline = time.monotonic() + _SPAWN_ENDS_WITHIN
    while any(map(closing.is_being_started, found)) and time.monotonic() < deadline:
        time.sleep(0.05)
        found = [unit for unit in found if queries.refresh(hub, unit)]
    return found
