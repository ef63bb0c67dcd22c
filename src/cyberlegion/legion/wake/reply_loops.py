"""The cap on reply loops. Two agents that answer every message would otherwise run all night.

Past the cap, mail is still stored, and a blocked `await` still takes it, but it wakes nobody and
prolongs no turn. A new prompt, a new session or a nudge shows it.
"""

from __future__ import annotations

from itertools import pairwise

from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import registry

CAP = 20
# The value of a message's `quiet` column. Plain 1 is `--no-nudge`.
HELD = 2
WHY = f"over {CAP} replies back and forth on this thread within an hour; use a new thread or `unit nudge`"
_WINDOW_MS = 3_600_000


def hold_if_looping(hub: Hub, message: Message) -> list[str] | None:
    """None if it may wake. Otherwise the spawners that were just told, for the caller to ring."""
    if not message.sender or message.sender == message.recipient:
        return None
    recent = hub.rows(
        """SELECT sender, quiet FROM messages WHERE thread = ?1 AND +sent_at > ?2 AND +sender IN (?3, ?4)
           AND +recipient IN (?3, ?4) ORDER BY seq DESC LIMIT 200""",
        *(message.thread, message.sent_at - _WINDOW_MS, message.sender, message.recipient),
    )
    if sum(later[0] != earlier[0] for later, earlier in pairwise(recent)) <= CAP:
        return None
    from cyberlegion.legion.mail import notices

    with hub.transaction():
        messages.mark(hub, [message], "quiet = ?", HELD)
        if any(quiet == HELD for _, quiet in recent):
            return []
        pair = registry.select(hub, "id IN (?, ?)", message.sender, message.recipient)
        spawned = {unit.report_to: unit for unit in pair if unit.report_to}
        body = f"Units {message.sender} and {message.recipient} are no longer woken by this thread: {WHY}."
        for unit in spawned.values():
            notices.post(hub, unit, "is in a reply loop", body, thread=message.thread)
    return list(spawned)
