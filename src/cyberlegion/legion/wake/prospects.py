"""Whether an agent that ends its turn can count on mail to start the next."""

from __future__ import annotations

from cyberlegion.legion import harnesses
from cyberlegion.legion.units.record import Unit


def has_way(unit: Unit) -> bool:
    """Given that its hooks are heard. We type only into a pane of tmux or herdr."""
    harness = harnesses.load(unit.harness or harnesses.SCRIPT)
    return harness.wakes_itself or (harness.takes_doorbell and bool(unit.pane or unit.spawned))


def is_wakeable(unit: Unit) -> bool:
    return bool(unit.hooked) and has_way(unit)
