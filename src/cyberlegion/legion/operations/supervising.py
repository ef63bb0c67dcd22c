"""The whole team and one inbox at a glance, for the person who supervises. Nothing is changed."""

from __future__ import annotations

from dataclasses import dataclass, field

from cyberlegion.contract.shape import Payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.mail import mailbox
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.operations import approving
from cyberlegion.legion.units import liveness, outstanding, roster
from cyberlegion.legion.units.record import Unit


@dataclass(frozen=True)
class Member:
    """`status` is the live one. `for_you` counts what it wrote that the person has not acked."""

    unit: Unit
    status: str
    unread: int
    for_you: int

    @property
    def trouble(self) -> Payload | None:
        """As `Unit.trouble_facts`, while the unit lives."""
        return None if self.status == "exited" else self.unit.trouble_facts

    @property
    def is_stalled(self) -> bool:
        return self.trouble is not None and outstanding.is_stuck(self.unit)

    @property
    def needs_help(self) -> bool:
        return self.status == "blocked" or self.is_stalled


@dataclass(frozen=True)
class Overview:
    """`me` is whose inbox it is. `unread` counts all of theirs, of which `inbox` may hold only part."""

    members: list[Member] = field(default_factory=list)
    me: Unit | None = None
    inbox: list[Message] = field(default_factory=list)
    unread: int = 0
    standing: int = 0
    requests: list[Payload] = field(default_factory=list)


def overview(actor: Actor, owner: str | None, *, limit: int, chars: int) -> Overview:
    """With the first `chars` of up to `limit` messages. An `owner` who is gone leaves just the units."""
    hub = actor.hub
    units, _ = roster.listed(hub, pruned=False, limit=None)
    standing = [unit for unit in units if unit.is_standing]
    me = _person(actor, owner, standing)
    waiting = mail_queries.unread_by_sender(hub, me.id) if me else {}
    members = [
        Member(unit, liveness.status(unit), mail_queries.unread_count(hub, unit.id), waiting.get(unit.id, 0))
        for unit in units
    ]
    requests = approving.listed(actor)[0]
    if me is None:
        return Overview(members, standing=len(standing), requests=requests)
    inbox, _ = mailbox.inbox(hub, me, Filter(), unread_only=False, limit=limit, chars=chars)
    return Overview(members, me, inbox, sum(waiting.values()), len(standing), requests)


def correspondence(actor: Actor, unit_id: str, *, limit: int, chars: int) -> list[Message]:
    """The latest that a unit sent or received, newest first."""
    return mail_queries.involving(actor.hub, unit_id, limit, chars)


def _person(actor: Actor, owner: str | None, standing: list[Unit]) -> Unit | None:
    if owner:
        return next((unit for unit in standing if owner in (unit.id, unit.handle)), None)
    if len(standing) == 1:
        return standing[0]
    return next((unit for unit in standing if unit.handle == "owner"), None) or actor.find_me()
