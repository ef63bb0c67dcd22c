"""The caps on spawned units: how many may run in a hub, and how many generations there may be.

They are checked in the transaction that records a spawn or resume, so no race gets past them.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.units import liveness, queries

_CONFINED_UNITS, _CONFINED_DEPTH = 12, 3
_FINAL = "This is final: don't retry or work around it. Do the work yourself, or report what is left"


class Caps:
    """None is no cap."""

    def __init__(self, settings: Settings, *, confined: bool) -> None:
        self._units, self._depth = settings.max_units, settings.max_depth
        if confined and self._units is None:
            self._units = _CONFINED_UNITS
        if confined and self._depth is None:
            self._depth = _CONFINED_DEPTH

    @property
    def most_units(self) -> int | None:
        return self._units

    def has_room(self, hub: Hub, units: int) -> bool:
        """For that many more, as of now. Only `require_room` holds against a race."""
        return self._units is None or _running(hub) + units <= self._units

    def require_room(self, hub: Hub, spawner_id: str | None) -> None:
        """For one more running unit, a child of that spawner."""
        if self._depth is not None:
            depth = 1 + _generation(hub, spawner_id)
            if depth > self._depth:
                raise _reached("maxDepth", self._depth, f"the unit would be of generation {depth}")
        if self._units is not None:
            running = _running(hub)
            if running >= self._units:
                raise _reached("maxUnits", self._units, f"the hub has {running} spawned and running")


def _running(hub: Hub) -> int:
    return sum(not liveness.has_ended(unit) for unit in queries.spawned_and_running(hub))


def _generation(hub: Hub, unit_id: str | None) -> int:
    """0 for a unit that a person started."""
    line = queries.lineage(hub, unit_id)
    return next((index for index, unit in enumerate(line) if not unit.spawned), len(line))


def _reached(setting: str, cap: int, cause: str) -> CodedError:
    return CodedError(
        "limit-reached",
        f"cyberlegion.{setting} is {cap}, and {cause}. {_FINAL}",
        ["cyberlegion unit who"],
        details={"setting": setting, "limit": cap},
    )
