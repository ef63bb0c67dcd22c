"""Telling other hubs who is here, and keeping what they tell us.

A roster travels apart from mail, so it says how far its hub's outbox had got. That a unit has ended
is believed only when exactly that much has arrived: sooner, and its last reply may still be on the
way; later, and the roster may be older than the unit.
"""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant
from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states
from cyberlegion.legion.link import arrivals, outbox, wire
from cyberlegion.legion.link.wire import Document
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.addresses import as_known_here
from cyberlegion.legion.units.record import Status

_SEEN = "link.seen."
# So that a roster fits in one NATS message. Exited units are the first to be left out.
_MOST = 2500


def ours(hub: Hub, name: str, epoch: str) -> Document:
    def address(unit_id: str | None) -> str | None:
        known = queries.get(hub, unit_id)
        return unit_id if known is None or known.host else f"{unit_id}@{name}"

    units = [
        {
            "id": unit.id,
            "handle": unit.handle,
            "status": liveness.status(unit),
            "statusAt": unit.status_at,
            "pruned": bool(unit.pruned),
            "harness": unit.harness,
            "agent": unit.agent and unit.agent[:200],
            "branch": unit.branch and unit.branch[:200],
            "thread": unit.thread,
            "spawnedBy": address(unit.spawned_by),
            "reportTo": address(unit.report_to),
        }
        for unit in queries.local(hub, _MOST)
    ]
    # Read second: whatever a unit sent before it ended is counted.
    return {
        "units": units,
        "epoch": epoch,
        "sent": outbox.latest(hub),
        "handed": outbox.handed(hub),
        "taken": arrivals.positions(hub),
    }


def fitted(roster: Document, limit: int) -> bytes | None:
    """Encoded within `limit` bytes: whole, else without what only describes a unit, else without exited
    units too. None if even that is too large, since a unit that is left out counts as closed."""
    bare = [unit | dict.fromkeys(("harness", "agent", "branch")) for unit in roster["units"]]
    for units in (roster["units"], bare, [unit for unit in bare if unit["status"] != "exited"]):
        if len(data := wire.encode(roster | {"units": units})) <= limit:
            return data
    return None


def is_in_step(hub: Hub, name: str, host: str, roster: Document) -> bool:
    return bool(roster["sent"].get(name, 0) == arrivals.taken_up_to(hub, host, roster["epoch"]))


def keep(hub: Hub, name: str, host: str, roster: Document, seen_at: int) -> None:
    """Bring that host's rows up to date."""
    with hub.transaction(durable=False):
        in_step = is_in_step(hub, name, host, roster)
        values.put(hub, _SEEN + host, seen_at)
        listed = {f"{unit['id']}@{host}": unit for unit in roster["units"]}
        for unit in queries.on_host(hub, host):
            if in_step and unit.id not in listed and not unit.is_closed:
                states.mirror(hub, unit.id, unit.handle, Status.CLOSED, {})
        for unit_id, theirs in listed.items():
            old, status = queries.get(hub, unit_id), Status(theirs["status"])
            if not in_step and status is Status.EXITED:
                status = old.status if old else Status.ACTIVE
            handle, description = f"{theirs['handle']}@{host}", _description(name, host, theirs)
            wanted = {**description, "handle": handle, "status": status}
            is_news = old is None or any(getattr(old, key) != value for key, value in wanted.items())
            if is_news and (status.has_ended or _make_room(hub, unit_id, handle, replacing=in_step)):
                states.mirror(hub, unit_id, handle, status, description)


def hosts(hub: Hub) -> list[Payload]:
    """Each other machine, and when its roster last came."""
    count = "SELECT count(*) FROM units WHERE host = ? AND status != 'closed'"
    seen = values.under(hub, _SEEN)
    return [
        {"name": host, "units": hub.value(count, host), "seenAt": instant(at)} for host, at in seen.items()
    ]


def _description(name: str, host: str, theirs: Document) -> Document:
    return {
        "host": host,
        "status_at": theirs["statusAt"],
        "spawned_by": theirs["spawnedBy"] and as_known_here(theirs["spawnedBy"], name),
        "report_to": theirs["reportTo"] and as_known_here(theirs["reportTo"], name),
        **{key: theirs[key] for key in ("pruned", "harness", "agent", "branch", "thread")},
    }


def _make_room(hub: Hub, unit_id: str, handle: str, *, replacing: bool) -> bool:
    """Whether the handle is free for that unit now."""
    holder = queries.by_handle(hub, handle)
    if holder is None or holder.id == unit_id or holder.status.has_ended:
        return True
    if replacing:
        # If it is still running under another handle, its own entry or the next roster says so.
        states.mirror(hub, holder.id, handle, Status.EXITED, {})
    return replacing
