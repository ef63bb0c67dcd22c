"""The order of the units: by who spawned whom, with the branches that hold a blocked or stalled unit first.

Every unit is listed once, whatever its parentage. One whose spawner is not listed is a root.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from cyberlegion.legion.operations.supervising import Member


@dataclass(frozen=True)
class Node:
    """`guides` are the lines drawn before its handle."""

    member: Member
    guides: str
    blocked_below: int


def arrange(members: Sequence[Member]) -> list[Node]:
    parents = _parents(members)
    below: Counter[str] = Counter()
    children: dict[str | None, list[Member]] = defaultdict(list)
    for member in members:
        children[parent := parents[member.unit.id]].append(member)
        while parent and member.needs_help:
            below[parent] += 1
            parent = parents[parent]

    def urgency(member: Member) -> tuple[bool, ...]:
        return not member.needs_help, not below[member.unit.id], member.status == "exited"

    nodes: list[Node] = []
    stack = [(root, "", "") for root in sorted(children[None], key=urgency)][::-1]
    while stack:
        member, guides, indent = stack.pop()
        nodes.append(Node(member, guides, below[member.unit.id]))
        for index, child in enumerate(sorted(children[member.unit.id], key=urgency)[::-1]):
            stack.append((child, indent + ("├ " if index else "└ "), indent + ("│ " if index else "  ")))
    return nodes


def _parents(members: Sequence[Member]) -> dict[str, str | None]:
    """Adoption can make a unit its own ancestor, so the link that would close a ring is left out."""
    parents: dict[str, str | None] = {member.unit.id: None for member in members}
    for member in members:
        unit = member.unit
        ancestor = parent = unit.spawned_by if unit.spawned_by in parents else None
        while ancestor and ancestor != unit.id:
            ancestor = parents[ancestor]
        parents[unit.id] = None if ancestor else parent
    return parents
