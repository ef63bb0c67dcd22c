"""Why a unit's program ended, where that was not its own doing."""

from __future__ import annotations

from cyberlegion.contract.times import duration
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units.record import ExitCause, Unit

_WORDS: dict[str | None, str] = {
    ExitCause.MUX_GONE: "its multiplexer went away",
    ExitCause.PANE_CLOSED: "its pane was closed",
    ExitCause.REBOOT: "the machine restarted",
}


def unseen_cause(unit: Unit) -> ExitCause | None:
    """What can still be told of an exit that nobody saw."""
    if not unit.spawned:
        return None
    if liveness.is_of_earlier_boot(unit.shell):
        return ExitCause.REBOOT
    return ExitCause.MUX_GONE if liveness.is_gone(unit.mux_process) else None


def cause(unit: Unit) -> str | None:
    """Also for an exit that is not recorded yet. None while it runs."""
    if not liveness.has_ended(unit):
        return None
    return unit.exit_cause or (unseen_cause(unit) if unit.status.is_running else None)


def in_words(unit: Unit) -> str | None:
    found = cause(unit)
    if found == ExitCause.DEADLINE:
        return f"it reached its deadline of {duration((unit.deadline or 0) / 1000)}"
    return _WORDS.get(found)


def plainly(unit: Unit) -> str:
    return "exited" if unit.exit_status is None else f"exited with status {unit.exit_status}"
