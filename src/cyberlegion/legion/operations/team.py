"""Seeing who is in the team."""

from __future__ import annotations

import os

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_count
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import queries, roster
from cyberlegion.legion.units.record import Unit

ROSTER_FIELDS = roster.FIELDS
trouble_columns = roster.trouble_columns
usage = roster.usage
FIELDS = f"{ROSTER_FIELDS} unread denials tokens cost"


def whoami(actor: Actor) -> Payload:
    return describe(actor, actor.me())


def who(actor: Actor, *, everyone: bool = False, limit: int | None = None) -> tuple[list[Payload], int]:
    """The units and their count. With `everyone`, also pruned ones and other machines'."""
    units, count = roster.listed(actor.hub, pruned=everyone, limit=check_count(limit, "limit"))
    return [describe(actor, unit) for unit in units], count


def closed(actor: Actor, *, limit: int | None = None) -> tuple[list[Payload], int]:
    """This machine's closed units, the latest first, and their count."""
    units, count = queries.closed(actor.hub, check_count(limit, "limit"))
    return [describe(actor, unit) for unit in units], count


def has_requests_to_see(actor: Actor) -> bool:
    """Whether a request for approval waits, and the caller may list it."""
    return not actor.confined and any(unit.asking for unit in queries.blocked(actor.hub))


def hosts(actor: Actor) -> list[Payload]:
    """The other machines that the link has heard from."""
    from cyberlegion.legion.link import rosters  # Not loaded for a plain `who`.

    return rosters.hosts(actor.hub)


def summary(actor: Actor, limit: int) -> Payload:
    """The caller, if it is a unit, its unread count, and the first units."""
    me = actor.find_mailbox()
    units, count = who(actor, limit=limit)
    unread = mail_queries.unread_count(actor.hub, me.id) if me else 0
    return {"self": me and roster.describe(me), "unread": unread, "count": count, "units": units}


def describe(actor: Actor, unit: Unit) -> Payload:
    unread = None if unit.host else mail_queries.unread_count(actor.hub, unit.id)
    denials = None if unit.host else unit.denials
    return {**roster.describe(unit), "unread": unread, "denials": denials, **roster.usage(unit)}


def glance(space: str | None, *, patience: float) -> list[Unit]:
    """The listed units, for a caller with no identity who gives up on a busy hub after `patience` seconds."""
    hub = Hub(hub_root(space, os.environ, os.getcwd()), patience=patience)
    try:
        return roster.listed(hub, pruned=False, limit=None)[0]
    finally:
        hub.close()
