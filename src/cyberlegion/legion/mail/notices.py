"""Notices: what we tell a unit's spawner when the unit won't be replying by itself.

This module words, stores and withdraws them. Whoever posts one rings for it, with
`wake.ringing.ring_about` once that has committed: for a change of status, that is `lifecycle.states`.
`lifecycle.owners.tell` tells the owner directly.

The table `notices` has a row for each message and each unit that it is about, for as long as what it
says holds. `escalates` is set while the owner may still have to get a copy.
"""

from __future__ import annotations

from cyberlegion.contract.errors import command_line
from cyberlegion.contract.times import now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import bulk, messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import exits, outstanding, queries
from cyberlegion.legion.units.record import ExitCause, Status, Unit

DIALOG, IDLE, UNWOKEN, EXIT = "dialog", "idle", "unwoken", "exit"
TROUBLE = "trouble"
# A unit that has ended withdraws nothing, and must not keep the next failure of its kind untold for ever.
_ONCE_OUTLASTS_UNIT_MS = 3_600_000


class About:
    """What a notice concerns. `folder` is where `notify` is read, if not in the unit's repository."""

    def __init__(
        self, unit: str | None, topic: str | None = None, once: str | None = None, folder: str | None = None
    ) -> None:
        self.unit = unit
        self.topic = topic
        self.once = once
        self.folder = folder


def is_due(hub: Hub, unit: Unit) -> bool:
    """Whether the spawner should hear of a status that has lasted.

    Idling is told once for each thing said to the unit, and not while the unit has reason to wait.
    """
    if unit.trouble:
        # That has notices of its own, also for the dialog of a limit.
        return False
    if unit.status is Status.BLOCKED:
        # A request that waits for the owner has told the owner itself.
        return unit.spawned and not unit.after_asking
    if not (unit.owed_thread and outstanding.is_at_rest(hub, unit)):
        return False
    return not unit.told_idle_seq or mail_queries.last_seq_to(hub, unit.id) > unit.told_idle_seq


def of_exit(hub: Hub, unit: Unit) -> None:
    """A unit that did its job and ended well is no news. Nor is an exit that a plan's runner sees to."""
    if unit.plan and not unit.owed_thread:
        return
    if not (unit.owed_thread or unit.exit_status or unit.exit_cause not in (None, ExitCause.PANE_CLOSED)):
        return
    event = exits.plainly(unit)
    owing = " without replying" if unit.owed_thread else ""
    body = f"Unit {unit.id} {event}{owing}."
    if why := exits.in_words(unit):
        event = f"exited: {why}"
        resume = command_line("cyberlegion unit resume", unit.id)
        body = f"Unit {unit.id} exited{owing}, because {why}. Its work is kept, and `{resume}` continues it."
    if unit.awaits_setup:
        event = "failed in its set-up"
        how = "did not finish" if unit.exit_status is None else f"failed with status {unit.exit_status}"
        resume = command_line("cyberlegion unit resume", unit.id)
        body = f"The set-up of unit {unit.id} {how}, so its program never started. `{resume}` runs it again."
    if unit.last_output:
        body += f" Its last output:\n{unit.last_output}"
    post(hub, unit, event, body, topic=EXIT)


def of_dialog(hub: Hub, unit: Unit, question: str | None) -> None:
    focus = command_line("cyberlegion unit focus", unit.id)
    asks = f"\nIt asks:\n{question}" if question else ""
    body, once = f"A person must answer its dialog: {focus}{asks}", None
    if unit.plan and not unit.conversed:
        body += f"\nUntil then, the plan starts no more {unit.harness} units."
        once = f"{DIALOG} {unit.plan} {unit.harness}"
    post(hub, unit, "is blocked", body, topic=DIALOG, once=once)


def of_idling(hub: Hub, unit: Unit) -> int:
    """Returns how far the hub's mail had got."""
    read = command_line("cyberlegion unit read", unit.id)
    how = f"in an API failure, {unit.odd_failure!r}, and " if unit.odd_failure else ""
    post(hub, unit, "is idle without replying", f"Its turn ended {how}with no reply: {read}", topic=IDLE)
    return mail_queries.last_seq(hub)


def of_unwoken(hub: Hub, unit: Unit, why: str, recipient: str, thread: str) -> None:
    focus = command_line("cyberlegion unit focus", unit.id)
    body = f"Mail waits for unit {unit.id}, but {why}. A person can look, and prompt it: {focus}"
    post(hub, unit, "can't be woken", body, thread, to=recipient, topic=UNWOKEN, once=f"{UNWOKEN} {unit.id}")


def post(
    hub: Hub,
    unit: Unit,
    event: str,
    body: str,
    thread: str | None = None,
    *,
    to: str | None = None,
    topic: str | None = None,
    once: str | None = None,
    escalates: bool = True,
) -> None:
    """Store a notice about `unit`: by default for its spawner, on the thread where it owes a reply.

    Its subject is the unit's handle and `event`. `topic` is what `withdraw` takes it back by. `once`
    names a cause that units share, as for `store`. Unless `escalates` is off, the owner gets a copy if
    the notice stays unread or the spawner can't act, as a closed one can't.
    """
    recipient = queries.get(hub, to or unit.report_to)
    if recipient and (escalates or not recipient.is_closed):
        about = About(unit.id, topic, once)
        store(hub, recipient, f"{unit.handle} {event}", body, thread or thread_of(unit), about, escalates)


def thread_of(unit: Unit) -> str:
    return unit.owed_thread or unit.thread or mint()


def store(
    hub: Hub,
    recipient: Unit,
    subject: str,
    body: str,
    thread: str,
    about: About,
    escalates: bool = False,
    *,
    quiet: bool = False,
    label: str | None = None,
) -> None:
    """A standing unit gets one message for each `about.once`. Later units join that one, read or not,
    until it has been withdrawn for all of them. A `quiet` one wakes nobody. With a `label` it is
    ordinary mail from that label, which a wait can take."""
    if recipient.is_standing or recipient.host:
        escalates = False
    with hub.transaction():
        message_id = _told_already(hub, recipient, about.once)
        if message_id is None:
            columns = {"recipient": recipient.id, "thread": thread, "subject": subject, "quiet": quiet}
            origin = {"kind": "mail" if label else "notice", "sender_name": label or "cyberlegion"}
            message_id = messages.insert(hub, body, **origin, **columns).id
        # What has left for another machine can't be taken back.
        if not recipient.host:
            once = f"{recipient.id} {about.once}" if about.once else None
            row = about.unit, about.topic, message_id, once, about.folder, escalates
            hub.change("INSERT INTO notices VALUES (?, ?, ?, ?, ?, ?)", *row)


def _told_already(hub: Hub, recipient: Unit, once: str | None) -> str | None:
    if not (once and recipient.is_standing):
        return None
    sql = """SELECT message FROM notices LEFT JOIN units ON units.id = unit WHERE once = ?
             AND (unit ISNULL OR status NOT IN ('exited', 'closed') OR status_at > ?) LIMIT 1"""
    message_id: str | None = hub.value(sql, f"{recipient.id} {once}", now() - _ONCE_OUTLASTS_UNIT_MS)
    return message_id


def withdraw(hub: Hub, unit: Unit | None, *topics: str) -> bool:
    """What was told under these topics has passed for `unit`, or with None for no unit in particular.

    An unread notice is erased, and so is the owner's copy. One that a hook has shown is marked read
    instead, since its reader may yet name it. One that other units share stays until it has passed
    for them too. This takes no write lock if there is nothing to withdraw, and needs no ring.
    True if a notice was erased.
    """
    where = f"unit IS ? AND topic IN ({', '.join('?' * len(topics))})"
    parameters = unit.id if unit else None, *topics
    if not hub.value(f"SELECT 1 FROM notices WHERE {where}", *parameters):
        return False
    erased = False
    # A closed unit's trouble lasts while its task is parked.
    others = f"""SELECT 1 FROM notices LEFT JOIN units ON units.id = unit
        WHERE message = ? AND (unit ISNULL OR status != 'closed' OR topic = '{TROUBLE}'
        AND EXISTS (SELECT 1 FROM tasks WHERE tasks.unit = units.id AND state = 'parked'))"""
    with hub.transaction(durable=False):
        for (message_id,) in hub.change(f"DELETE FROM notices WHERE {where} RETURNING message", *parameters):
            if hub.value(others, message_id):
                continue
            hub.change("DELETE FROM notices WHERE message = ?", message_id)
            erased |= _take_back(hub, message_id)
    return erased


def unsend(hub: Hub, unit_id: str, topic: str) -> None:
    """As `withdraw`, for what still holds but has been learnt in another way. It stays told."""
    for (message_id,) in hub.rows("SELECT message FROM notices WHERE unit = ? AND topic = ?", unit_id, topic):
        with hub.transaction(durable=False):
            _take_back(hub, message_id)


def is_told(hub: Hub, unit_id: str, once: str) -> bool:
    """Whether a notice to that unit, about itself, has this `once` and has not been withdrawn."""
    return bool(hub.value("SELECT 1 FROM notices WHERE unit = ? AND once = ?", unit_id, f"{unit_id} {once}"))


def _take_back(hub: Hub, message_id: str) -> bool:
    """True if it was erased."""
    message = mail_queries.header(hub, message_id)
    if message and message.surfaced_at:
        messages.mark_acked(hub, [message])
    elif message and not message.acked_at:
        bulk.erase(hub, message.seq)
        return True
    return False


def escalating(hub: Hub) -> dict[str, About]:
    """The notices that the owner may yet have to get, by their ids."""
    rows = hub.rows("SELECT message, unit, topic, once FROM notices WHERE escalates")
    return {row[0]: About(row[1], row[2], row[3] and row[3].partition(" ")[2]) for row in rows}


def end_escalation(hub: Hub, message_id: str) -> bool:
    """False if that has ended already."""
    sql = "UPDATE notices SET escalates = 0 WHERE message = ? AND escalates RETURNING 1"
    with hub.transaction(durable=False):
        return bool(hub.change(sql, message_id))


def tidy(hub: Hub) -> None:
    """Drop the rows of units and messages that were deleted. A cause that still holds stays told."""
    hub.change(
        """DELETE FROM notices WHERE unit NOT IN (SELECT id FROM units)
           OR once ISNULL AND NOT EXISTS (SELECT 1 FROM messages WHERE id = message)"""
    )
