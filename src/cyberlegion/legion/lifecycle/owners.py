"""A unit's owner: the standing unit at the top of its spawn tree, else the standing unit `owner`."""

from __future__ import annotations

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import handles, registering
from cyberlegion.legion.mail import notices
from cyberlegion.legion.units import liveness, queries, terminals
from cyberlegion.legion.units.caller import Caller
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import ringing

_DEFAULT = "owner"


def owner_of(hub: Hub, unit: Unit) -> Unit:
    """Made if there is none."""
    return find(hub, unit) or default(hub, unit.repo or unit.cwd or hub.root)


def find(hub: Hub, unit: Unit | None) -> Unit | None:
    top, seen = unit, set()
    while top and top.id not in seen:
        seen.add(top.id)
        top = queries.get(hub, top.spawned_by) or top
    if top and top.is_standing and not top.host:
        return top
    holder = queries.by_name(hub, _DEFAULT)
    return holder if holder and holder.is_standing else None


def default(hub: Hub, folder: str) -> Unit:
    """The standing unit `owner`, made in `folder` if there is none."""
    handle = _DEFAULT
    holder = queries.by_name(hub, handle)
    if holder and not (holder.is_standing or liveness.has_ended(holder)):
        # A running unit has the name, and must not get a person's mail for that.
        taken = (each.handle for each in queries.standing(hub) if each.handle.startswith(f"{_DEFAULT}-"))
        handle = next(taken, None) or handles.free(hub, _DEFAULT, mint())
    return registering.register_standing(hub, handle, folder)


def for_terminal(hub: Hub, caller: Caller, folder: str) -> Unit:
    """The default owner, whose mailbox a person in the caller's terminal has from now on."""
    with hub.transaction():
        owner = default(hub, folder)
        terminals.remember(hub, caller, owner)
    return owner


def tell(
    hub: Hub,
    unit: Unit,
    event: str,
    body: str,
    *,
    topic: str | None = None,
    once: str | None = None,
    spawner_too: bool = False,
) -> None:
    """Send the owner a notice about `unit` now, and ring for it. It may be part of a transaction.

    The arguments are those of `notices.post`, and `notices.withdraw` takes it back. Units that give
    the same `once`, such as "login claude", make one message to an owner. With `spawner_too`, a
    spawner that is not the owner gets a notice for each unit, which is not escalated.
    """
    with hub.transaction():
        owner = owner_of(hub, unit)
        notices.post(hub, unit, event, body, to=owner.id, topic=topic, once=once)
        if spawner_too and unit.report_to not in (None, owner.id):
            notices.post(hub, unit, event, body, topic=topic, once=once, escalates=False)
            hub.after_commit(lambda: ringing.ring_about(hub, unit))
        hub.after_commit(lambda: ringing.ring_mailbox(hub, owner.id))


def announce(
    hub: Hub,
    owner: Unit,
    subject: str,
    body: str,
    *,
    folder: str,
    thread: str | None = None,
    topic: str | None = None,
    once: str | None = None,
    label: str | None = None,
) -> None:
    """As `tell`, for a notice about no unit. `notify` is read in `folder`, else in the owner's.

    `notices.withdraw(hub, None, topic)` takes it back, so the topic must name what it is about.
    """
    about = notices.About(None, topic, once, folder)
    with hub.transaction():
        notices.store(hub, owner, subject, body, thread or mint(), about, label=label)
        hub.after_commit(lambda: ringing.ring_mailbox(hub, owner.id))
