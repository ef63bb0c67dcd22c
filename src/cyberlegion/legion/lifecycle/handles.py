"""Who may have a handle. A unit holds its own while it runs; once it has died, another may take it."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit


def check_free(hub: Hub, handle: str) -> None:
    holder = queries.by_name(hub, handle)
    if holder and (holder.id == handle or not liveness.has_ended(holder)):
        raise CodedError(
            "handle-taken",
            f"the handle {quoted(holder.handle)} belongs to unit {holder.id}; "
            "choose another, or close that one",
            ["cyberlegion unit who", command_line("cyberlegion unit close", holder.id)],
            retries=[{"handle": "NAME"}],
        )


def release(hub: Hub, handle: str) -> None:
    """Make sure that `handle` is free, taking it from a holder that turns out to be dead."""
    check_free(hub, handle)
    if holder := queries.by_handle(hub, handle):
        states.note_if_dead(hub, holder)


def on_return(hub: Hub, unit: Unit) -> str:
    """An exited unit's own handle, or another if that has been taken since."""
    holder = queries.by_handle(hub, unit.handle)
    taken = holder and holder.id != unit.id and not liveness.has_ended(holder)
    return free(hub, unit.handle, unit.id) if taken else unit.handle


def free(hub: Hub, stem: str, unit_id: str) -> str:
    """A handle that nobody has had, made from any text."""
    stem = "".join(c for c in stem if c.isprintable() and c != "@").lstrip("- ")[:48] or "unit"
    short = f"{stem}-{unit_id[:4]}"
    return f"{stem}-{unit_id}" if queries.by_handle(hub, short) else short
