"""Reading the `messages` table. A header is a message whose body was left empty."""

from __future__ import annotations

from cyberlegion.contract.shape import Excerpt
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail.messages import BEGINNING, HELD, NOTICES, Message

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from cyberlegion.legion.mail.filters import Filter

# The most messages that a hook shows, and that the watcher weighs, at one time.
_MOST_SHOWN, _MOST_UNRUNG = 20, 50


def get(hub: Hub, message_id: str | None, chars: int | None = None) -> Message | None:
    """With `chars`, here as below, only that much of the body, as an `Excerpt` if there is more."""
    return next(iter(select(hub, "id = ?", message_id, chars=chars)), None)


def header(hub: Hub, message_id: str | None) -> Message | None:
    return get(hub, message_id, 0)


def at(hub: Hub, seq: int, chars: int | None = None) -> Message | None:
    return next(iter(select(hub, "seq = ?", seq, chars=chars)), None)


def last_seq(hub: Hub) -> int:
    return hub.value("SELECT max(seq) FROM messages") or 0


def last_seq_to(hub: Hub, unit_id: str) -> int:
    return hub.value("SELECT max(seq) FROM messages WHERE recipient = ?", unit_id) or 0


# A mailbox.


def unread(
    hub: Hub, unit_id: str, wanted: Filter | None, limit: int | None, chars: int | None
) -> list[Message]:
    """Oldest first."""
    where, parameters = _matching(unit_id, wanted)
    where += " AND acked_at IS NULL ORDER BY seq LIMIT ?"
    return select(hub, where, *parameters, limit or -1, chars=chars)


def acked(hub: Hub, unit_id: str, wanted: Filter, limit: int | None, chars: int | None) -> list[Message]:
    """Newest first."""
    where, parameters = _matching(unit_id, wanted)
    where += " AND acked_at IS NOT NULL ORDER BY seq DESC LIMIT ?"
    return select(hub, where, *parameters, limit or -1, chars=chars)


def count_received(hub: Hub, unit_id: str, wanted: Filter, *, unread_only: bool) -> int:
    where, parameters = _matching(unit_id, wanted)
    return count(hub, f"{where} AND acked_at IS NULL" if unread_only else where, *parameters)


def unread_count(hub: Hub, unit_id: str) -> int:
    return count(hub, "recipient = ? AND acked_at IS NULL", unit_id)


def unread_by_sender(hub: Hub, unit_id: str) -> dict[str | None, int]:
    """Labels and notices count under None."""
    sql = "SELECT sender, count(*) FROM messages WHERE recipient = ? AND acked_at IS NULL GROUP BY +sender"
    return {row[0]: row[1] for row in hub.rows(sql, unit_id)}


def next_to_await(hub: Hub, unit_id: str, wanted: Filter, after: int) -> Message | None:
    """The header of the oldest unread match that is no notice."""
    where, parameters = _matching(unit_id, wanted)
    where += " AND acked_at IS NULL AND kind != 'notice' AND seq > ? ORDER BY seq LIMIT 1"
    return next(iter(select(hub, where, *parameters, after, chars=0)), None)


def next_to_stream(hub: Hub, unit_id: str, wanted: Filter, after: int, backlog: int) -> Message | None:
    """The next match that is unread, or newer than `backlog`."""
    where, parameters = _matching(unit_id, wanted)
    where += " AND seq > ? AND (acked_at IS NULL OR seq > ?) ORDER BY seq LIMIT 1"
    return next(iter(select(hub, where, *parameters, after, backlog)), None)


# A unit's dealings.


def sent(hub: Hub, unit_id: str, limit: int | None, chars: int | None = None) -> tuple[list[Message], int]:
    """Newest first, and how many there are."""
    found = select(hub, "sender = ? ORDER BY seq DESC LIMIT ?", unit_id, limit or -1, chars=chars)
    return found, count(hub, "sender = ?", unit_id)


def involving(hub: Hub, unit_id: str, limit: int, chars: int) -> list[Message]:
    """The latest that a unit sent or received, newest first."""
    latest = "SELECT seq FROM (SELECT seq FROM messages WHERE {} = ?1 ORDER BY seq DESC LIMIT ?2)"
    where = f"seq IN ({latest.format('sender')} UNION {latest.format('recipient')})"
    return select(hub, f"{where} ORDER BY seq DESC LIMIT ?2", unit_id, limit, chars=chars)


def has_sent(hub: Hub, unit_id: str) -> bool:
    return bool(hub.value("SELECT 1 FROM messages WHERE sender = ? LIMIT 1", unit_id))


def has_had_mail(hub: Hub, unit_id: str) -> bool:
    """Apart from its brief and notices."""
    return bool(hub.value("SELECT 1 FROM messages WHERE recipient = ? AND kind = 'mail' LIMIT 1", unit_id))


def correspondents(hub: Hub, unit_id: str) -> list[str]:
    """The units that wrote to this one lately, and so may be waiting for it."""
    recent = "SELECT sender FROM messages WHERE recipient = ? ORDER BY seq DESC LIMIT 200"
    rows = hub.rows(f"SELECT DISTINCT sender FROM ({recent}) WHERE sender NOTNULL", unit_id)
    return [row[0] for row in rows]


def on_thread(
    hub: Hub, thread: str, party: str | None, limit: int | None, chars: int | None = None
) -> tuple[list[Message], int]:
    """The latest, in order, and how many there are. With `party`, only what that unit sent or received."""
    where, parameters = "thread = ?", [thread]
    if party:
        where, parameters = "thread = ? AND ? IN (sender, recipient)", [thread, party]
    found = select(hub, f"{where} ORDER BY seq DESC LIMIT ?", *parameters, limit or -1, chars=chars)
    return found[::-1], count(hub, where, *parameters)


def exchange(hub: Hub, message: Message, since: int) -> list[tuple[str, int]]:
    """The sender and `quiet` of what its two parties wrote on its thread after `since`, newest first."""
    sql = """SELECT sender, quiet FROM messages WHERE thread = ?1 AND +sent_at > ?2 AND +sender IN (?3, ?4)
             AND +recipient IN (?3, ?4) ORDER BY seq DESC LIMIT 200"""
    rows = hub.rows(sql, message.thread, since, message.sender, message.recipient)
    return [(sender, quiet) for sender, quiet in rows]


def had_last_word(hub: Hub, thread: str, sender: str, recipient: str) -> bool:
    """Whether the last that those two wrote each other on a thread is the sender's, and meant to wake."""
    sql = """SELECT sender = ?2 AND NOT quiet FROM messages WHERE thread = ?1
             AND +sender IN (?2, ?3) AND +recipient IN (?2, ?3) ORDER BY seq DESC LIMIT 1"""
    return bool(hub.value(sql, thread, sender, recipient))


# Waking.


def to_show(hub: Hub, mailboxes: Sequence[str], chars: int, *, held: bool, again: bool) -> list[Message]:
    """The oldest unread messages that no hook has shown, or with `again` all. `held` adds those that a
    reply loop keeps from waking."""
    where = f"recipient IN ({_marks(mailboxes)}) AND acked_at IS NULL"
    if not again:
        where += " AND surfaced_at IS NULL"
    if not held:
        where += f" AND quiet != {HELD}"
    where += f" ORDER BY surfaced_at NOTNULL, seq LIMIT {_MOST_SHOWN}"
    return select(hub, where, *mailboxes, chars=chars)


def to_wake_for(hub: Hub, mailboxes: Sequence[str], after: int) -> list[Message]:
    """The headers of what is neither quiet, shown nor acked, newest first."""
    where = f"""recipient IN ({_marks(mailboxes)}) AND acked_at IS NULL AND surfaced_at IS NULL
                AND NOT quiet AND seq > ? ORDER BY seq DESC LIMIT {_MOST_UNRUNG}"""
    return select(hub, where, *mailboxes, after, chars=0)


def last_unread_of_standing_units(hub: Hub, after: int) -> int | None:
    sql = """SELECT max(seq) FROM messages
             WHERE recipient IN (SELECT id FROM units WHERE status = 'standing' AND host ISNULL)
             AND seq > ? AND acked_at IS NULL AND NOT quiet"""
    newest: int | None = hub.value(sql, after)
    return newest


# For the queries above, and for those that need the index of `search`.


def select(hub: Hub, where: str, *parameters: object, chars: int | None = None) -> list[Message]:
    # SQLite's text functions stop at a NUL, which mail of 0.1.0 may hold.
    part = "body" if chars is None else f"iif(instr(body, char(0)), body, substr(body, 1, {chars:d}))"
    table = "bodies" if chars is None or chars > BEGINNING else "texts"
    body = "''" if chars == 0 else f"(SELECT {part} FROM {table} WHERE seq = messages.seq)"
    sql = f"""SELECT messages.*, {body} AS body,
                     (SELECT handle FROM units WHERE units.id = recipient) AS recipient_name
              FROM messages WHERE {where}"""
    found = [Message(row) for row in hub.rows(sql, *parameters)]
    for message in found:
        if chars and len(message.body or "") >= chars:
            stored = hub.value("SELECT coalesce(chars, length(body)) FROM texts WHERE seq = ?", message.seq)
            if (length := max(stored or 0, len(message.body))) > chars:
                message.body = Excerpt(message.body[:chars], length)
    return found


def count(hub: Hub, where: str, *parameters: object) -> int:
    return hub.value(f"SELECT count(*) FROM messages WHERE {where}", *parameters) or 0


def _matching(recipient: str, wanted: Filter | None) -> tuple[str, list[object]]:
    if wanted is None:
        return "recipient = ?", [recipient]
    # A thread is short and a mailbox may be long, so `+` keeps SQLite off the mailbox's index.
    clauses = ["+recipient = ?" if wanted.threads else "recipient = ?"]
    parameters: list[object] = [recipient, *wanted.threads]
    if wanted.threads:
        clauses.append(f"thread IN ({_marks(wanted.threads)})")
    if wanted.sender:
        clauses.append("+sender = ?")
        parameters.append(wanted.sender)
    if wanted.kind:
        clauses.append("kind = ?")
        parameters.append(wanted.kind)
    if wanted.label == NOTICES:
        clauses.append("kind = 'notice'")
    elif wanted.label:
        clauses.append("sender IS NULL AND kind != 'notice' AND sender_name = ?")
        parameters.append(wanted.label)
    return " AND ".join(clauses), parameters


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
