"""Sending and answering mail. A body is given as text, or as a file (`-` for stdin) to read it from."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_filled, check_text, read_body
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.mail.sending import BODY_LIMIT, SUBJECT_LIMIT, THREAD_LIMIT, Draft, check_size
from cyberlegion.legion.units.record import check_name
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
    subject = None if subject is None else check_text(subject, "the subject")
    text = given_text(actor, "the body", body, body_file, may_be_blank=bool(subject and subject.strip()))
    for name, value, limit in (("subject", subject, SUBJECT_LIMIT), ("thread", thread, THREAD_LIMIT)):
        if value and len(value) > limit:
            raise CodedError("too-large", f"a {name} has at most {limit} characters, not {len(value)}")
    if label is not None:
        check_name(label, "label")
    if not to and not reply_to:
        raise CodedError("missing-argument", "a message needs --to or --reply-to", retries=[{"to": ["REF"]}])
    draft = Draft(
        text, to=to, subject=subject, thread=thread, reply_to=reply_to, label=label, quiet=not nudge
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


def given_text(
    actor: Actor, name: str, text: str | None, file: str | None, *, may_be_blank: bool = False
) -> str:
    text = check_text(text, name) if file is None else read_body(actor.readable(file), BODY_LIMIT)
    check_size(text, name)
    if not may_be_blank and (not text or text.isspace()):
        raise CodedError("usage-error", f"{name} is empty")
    return text
