"""Changes to any number of messages, made in turns so that nobody else is kept waiting."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from cyberlegion.contract.times import now
from cyberlegion.legion.hub import quiet_marks, values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import CHARS_PER_ROW, Turns
from cyberlegion.legion.mail import messages, search_index

_PAGE = 200
# A setting for each unit whose mail is on its way to another, which is the value.
_HEIR_OF = "heir."
_HANDOVERS = "name > 'heir.' AND name < 'heir/'"


class UnreadIds:
    """The ids of what is unread now, oldest first, packed so that each takes only its own length."""

    def __init__(self, hub: Hub, unit_id: str) -> None:
        sql = f"""SELECT seq, id FROM messages WHERE recipient = ? AND acked_at IS NULL AND seq > ?
                  ORDER BY seq LIMIT {_PAGE}"""
        self._pages: list[str] = []
        self._count = seq = 0
        while rows := hub.rows(sql, unit_id, seq):
            self._pages.append("\0".join(row["id"] for row in rows))
            self._count += len(rows)
            seq = rows[-1]["seq"]

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        for page in self._pages:
            yield from page.split("\0")


def ack(hub: Hub, ids: Iterable[str]) -> None:
    at = now()
    Turns(hub).run(ids, lambda each: messages.ack(hub, each, at))


def delete(hub: Hub, ids: Sequence[str]) -> None:
    def step(message_id: str) -> int | None:
        seq = hub.value("SELECT seq FROM messages WHERE id = ?", message_id)
        return erase(hub, seq) if seq else None

    Turns(hub).run(ids, step)


def erase(hub: Hub, seq: int) -> int:
    """One step of a turn. Returns the rows of work that it was."""
    chars: int = hub.value("SELECT coalesce(chars, length(body)) FROM texts WHERE seq = ?", seq) or 0
    work = search_index.forget(hub, seq)
    messages.erase(hub, [seq])
    return 1 + work + chars // CHARS_PER_ROW


def hand_over(hub: Hub, old_unit: str, new_unit: str) -> None:
    """In the transaction that closes `old_unit`: its mail, sent and received, is to be `new_unit`'s.

    A little is moved at once. The caller then has `finish_handovers` move the rest.
    """
    hub.change(f"UPDATE settings SET value = ? WHERE {_HANDOVERS} AND value = ?", new_unit, old_unit)
    values.put(hub, _HEIR_OF + old_unit, new_unit)
    _move_some(hub, old_unit)


def unfinished_handovers(hub: Hub) -> list[str]:
    """The units that still have mail to hand over."""
    rows = hub.rows(f"SELECT name FROM settings WHERE {_HANDOVERS}")
    return [name.removeprefix(_HEIR_OF) for (name,) in rows]


def finish_handovers(hub: Hub) -> None:
    """Also those of a process that was killed."""
    if unfinished_handovers(hub):
        Turns(hub).run(iter(lambda: unfinished_handovers(hub), []), lambda units: _move_some(hub, units[0]))


def _move_some(hub: Hub, old_unit: str) -> int:
    heir = values.get(hub, _HEIR_OF + old_unit)
    moved = 0
    # What is unread goes first.
    for column, only in (("recipient", "AND acked_at IS NULL"), ("recipient", ""), ("sender", "")):
        some = f"SELECT seq FROM messages WHERE {column} = ? {only} ORDER BY seq LIMIT ?"
        sql = f"UPDATE messages SET {column} = ? WHERE seq IN ({some}) RETURNING seq"
        moved += len(hub.change(sql, heir, old_unit, _PAGE - moved))
    quiet_marks.lift_for(hub, heir)
    if moved < _PAGE:
        hub.change("DELETE FROM settings WHERE name = ?", _HEIR_OF + old_unit)
    return moved
