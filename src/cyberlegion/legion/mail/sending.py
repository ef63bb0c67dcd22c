"""Storing mail. Every recipient is checked in the transaction that stores it: all get it, or none."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.text import MIB, too_large
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

BODY_LIMIT = 16 * MIB
SUBJECT_LIMIT = 1000
THREAD_LIMIT = 200


class Draft:
    """What to send. `label` stands in for the caller's identity. A `quiet` message wakes nobody."""

    def __init__(
        self,
        body: str,
        *,
        to: Sequence[str] = (),
        subject: str | None = None,
        thread: str | None = None,
        reply_to: str | None = None,
        label: str | None = None,
        quiet: bool = False,
    ) -> None:
        self.body = body
        self.to = to
        self.subject = subject or None
        self.thread = thread
        self.reply_to = reply_to
        self.label = label
        self.quiet = quiet


def check_size(body: str, name: str) -> None:
    if len(body) > BODY_LIMIT // 4 and len(body.encode("utf-8", "replace")) > BODY_LIMIT:
        raise too_large(name, BODY_LIMIT)


def store(actor: Actor, draft: Draft) -> list[tuple[Message, Unit]]:
    """One message for each recipient, on disk when this returns. The caller then rings."""
    hub = actor.hub
    me = _sender(actor, draft)
    if not hub.exists():
        _address(actor, draft, me)  # Nobody is registered, so this fails, and no hub is made for it.
    with hub.transaction():
        recipients, thread = _address(actor, draft, me)
        stored: list[tuple[Message, Unit]] = []
        for unit in recipients:
            message = messages.insert(
                hub,
                draft.body,
                stored[0][0] if stored else None,
                kind="mail",
                sender=me and me.id,
                sender_name=me.handle if me else draft.label,
                recipient=unit.id,
                thread=thread or mint(),
                reply_to=draft.reply_to,
                subject=draft.subject,
                quiet=draft.quiet,
            )
            stored.append((message, unit))
        if me and me.told_idle_seq and me.owed_thread and me.report_to in [unit.id for unit in recipients]:
            from cyberlegion.legion.mail import notices

            notices.withdraw(hub, me, notices.IDLE)
    return stored


def _sender(actor: Actor, draft: Draft) -> Unit | None:
    if draft.label is None:
        try:
            return actor.me()
        except CodedError as error:
            if error.code == "not-registered" and not actor.confined:
                error.message = "you are not a unit; register, or send under a label with --from LABEL"
                if actor.may_be_person and not error.ways_out:
                    error.retries = [{"from": "LABEL"}]
            raise
    if actor.confined:
        raise forbidden("send under a label; leave out --from")
    if actor.owner:
        raise CodedError("usage-error", "--from and --owner can't be used together", retries=[{"from": None}])
    holder = queries.by_name(actor.hub, draft.label)
    if holder is None or holder.is_closed:
        return None
    me = actor.find_me()
    if me and me.id == holder.id:
        return me
    fix = "use --owner" if holder.is_standing else "choose another label"
    message = f"{quoted(draft.label)} is a unit, and a label may not pass for one; {fix}"
    raise CodedError("handle-taken", message, ["cyberlegion unit who"])


def _address(actor: Actor, draft: Draft, me: Unit | None) -> tuple[list[Unit], str | None]:
    units = [unit for ref in draft.to for unit in _expand(actor, ref, me)]
    thread = draft.thread
    if draft.reply_to:
        original = _original(actor, draft.reply_to, me)
        if thread not in (None, original.thread):
            message = f"--thread differs from the thread of the message answered, {quoted(original.thread)}"
            raise CodedError("usage-error", message)
        thread = original.thread
        units = units or [queries.require_open(_return_address(actor.hub, original, me))]
    return list({unit.id: unit for unit in units}.values()), thread


def _expand(actor: Actor, ref: str, me: Unit | None) -> list[Unit]:
    if ref == "@children":
        members = queries.children(actor.hub, (me or actor.me()).id)
    elif ref == "@all":
        members = [
            unit for unit in queries.in_repository(actor.hub, actor.repo()) if not me or unit.id != me.id
        ]
    else:
        return [queries.require_open(actor.address(ref))]
    if running := [unit for unit in members if not liveness.has_ended(unit)]:
        return running
    raise CodedError("unit-not-found", f"{ref} has no running unit in it", ["cyberlegion unit who"])


def _original(actor: Actor, message_id: str, me: Unit | None) -> Message:
    message = mail_queries.header(actor.hub, message_id)
    if message and (not actor.confined or (me and me.id in (message.recipient, message.sender))):
        return message
    raise CodedError(
        "message-not-found", f"there is no message {quoted(message_id)} to answer", ["cyberlegion mail inbox"]
    )


def _return_address(hub: Hub, original: Message, me: Unit | None) -> Unit:
    """Its sender; for a brief, whomever the unit reports to; for one's own message, its recipient."""
    address = original.sender
    if me and me.id == original.sender:
        address = original.recipient
    elif original.kind == "brief" and (briefed := queries.get(hub, original.recipient)):
        address = briefed.report_to or address
    if unit := queries.get(hub, address):
        return unit
    what = (
        "a notice"
        if original.kind == "notice"
        else f"from {quoted(original.sender_name)}, who has no mailbox"
    )
    raise CodedError(
        "no-return-address",
        f"message {original.id} is {what}; name a recipient with `mail send --to`",
        ["cyberlegion unit who", command_line("cyberlegion mail thread", original.thread)],
    )
