"""Sending and answering mail. A body is given as text, or as a file (`-` for stdin) to read it from."""

from __future__ import annotations

from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_filled, check_text, read_body
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.mail.sending import BODY_LIMIT, Draft
from cyberlegion.legion.wake import delivery

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence


def send(
    actor: Actor,
    to: Sequence[str],
    body: str | None,
    *,
    body_file: str | None = None,
    subject: str | None = None,
    thread: str | None = None,
    reply_to: str | None = None,
    label: str | None = None,
    nudge: bool = True,
) -> list[Payload]:
    """One row for each recipient: its message, and what came of waking it."""
    for ref in to:
        check_filled(to=ref)
    check_filled(thread=thread, reply_to=reply_to, label=label)
    draft = Draft(
        given_text(actor, "the body", body, body_file),
        to=to,
        subject=None if subject is None else check_text(subject, "the subject"),
        thread=thread,
        reply_to=reply_to,
        label=label,
        quiet=not nudge,
    )
    return delivery.send(actor, draft)


def reply(
    actor: Actor,
    message_id: str,
    body: str | None,
    *,
    body_file: str | None = None,
    subject: str | None = None,
    nudge: bool = True,
) -> Payload:
    return send(actor, [], body, body_file=body_file, subject=subject, reply_to=message_id, nudge=nudge)[0]


def given_text(actor: Actor, name: str, text: str | None, file: str | None) -> str:
    if file is None:
        return check_text(text, name)
    return read_body(actor.readable(file), BODY_LIMIT)
