"""The FTS5 index behind `mail search`: a cache that searches bring up to date, so a send never pays for it.

Indexing takes about a second for each megabyte, under the write lock. So a long text is only marked
in the index, and a search reads it through. An entry that outlives its message does no harm, since no
`seq` is used twice.
"""

from __future__ import annotations

from collections.abc import Iterator

from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.turns import Turns

TEXT = "coalesce(subject, '') || char(10) || (SELECT body FROM bodies WHERE bodies.seq = messages.seq)"
LONGEST = 32_000
# Python splits words at these characters, so no search can ask for them.
LONG_MARK = "\x1c\x1d\x1e"

_INDEXED_UP_TO = "search.seq"
_TABLE = "CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(text, content='', tokenize='trigram')"
_SHORT_TEXT = f"""SELECT iif(coalesce(chars, length(body)) <= {LONGEST}, {TEXT}, NULL)
                  FROM messages JOIN texts USING (seq) WHERE seq = ?"""
_CHARS_PER_ROW = 64


def catch_up(hub: Hub) -> None:
    newest = hub.value("SELECT max(seq) FROM messages") or 0
    turns = Turns(hub, durable=False)
    if values.get(hub, _INDEXED_UP_TO) is None:
        with hub.transaction(durable=False):
            hub.change(_TABLE)
            values.put(hub, _INDEXED_UP_TO, values.get(hub, _INDEXED_UP_TO) or 0)

    def add(seq: int) -> int:
        text = hub.value(_SHORT_TEXT, seq) or LONG_MARK
        hub.rows("INSERT INTO search (rowid, text) VALUES (?, ?)", seq, text)
        values.put(hub, _INDEXED_UP_TO, seq)
        return 1 + len(text) // _CHARS_PER_ROW

    if next(_missing(hub, newest), None):
        turns.run(_missing(hub, newest), add)


def forget(hub: Hub, seq: int) -> int:
    """Call it before the message goes. Returns the rows of work that it was."""
    if seq > (values.get(hub, _INDEXED_UP_TO) or 0):
        return 0
    # The index must be told the very text that it was given, and 0.1.0 gave it long ones whole.
    if (text := hub.value(_SHORT_TEXT, seq)) is None:
        return 0
    hub.change("INSERT INTO search (search, rowid, text) VALUES ('delete', ?, ?)", seq, text)
    return len(text) // _CHARS_PER_ROW


def _missing(hub: Hub, newest: int) -> Iterator[int]:
    """Asks afresh for each, since another search may be at the same work."""
    sql = """SELECT seq FROM messages WHERE seq > (SELECT value FROM settings WHERE name = ?) AND seq <= ?
             ORDER BY seq LIMIT 1"""
    while seq := hub.value(sql, _INDEXED_UP_TO, newest):
        yield seq
