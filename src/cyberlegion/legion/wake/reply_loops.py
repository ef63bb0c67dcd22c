"""The cap on reply loops. Two agents that answer every message would otherwise run all night.

Past the cap, mail is still stored, and a blocked `await` still takes it, but it wakes nobody and
prolongs no turn. A new prompt, a new session or a nudge shows it.
"""

from __future__ import annotations

from itertools import pairwise

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import queries

CAP = 20
WHY = f"over {CAP} replies back and forth on this thread within an hour; use a new thread or `unit nudge`"
_WINDOW_MS = 3_600_000


def hold_if_looping(hub: Hub, message: Message) -> bool:
    """False if it may wake. The first time that a thread is held, the spawners are told."""
    if not message.sender or message.sender == message.recipient:
        return False
    recent = mail_queries.exchange(hub, message, message.sent_at - _WINDOW_MS)
    if sum(later[0] != earlier[0] for later, earlier in pairwise(recent)) <= CAP:
        return False
    from cyberlegion.legion.mail import notices
    from cyberlegion.legion.wake import ringing

    with hub.transaction():
        messages.hold(hub, message)
        if any(quiet == messages.HELD for _, quiet in recent):
            return True
        pair = [queries.get(hub, message.sender), queries.get(hub, message.recipient)]
        spawned = {unit.report_to: unit for unit in pair if unit and unit.report_to}
        body = f"Units {message.sender} and {message.recipient} are no longer woken by this thread: {WHY}."
        for unit in spawned.values():
            notices.post(hub, unit, "is in a reply loop", body, message.thread, once=f"loop {message.id}")
    for spawner in spawned:
        ringing.ring_mailbox(hub, spawner)
    return True
