"""Searching one's own mail, sent and received, for words anywhere in a subject or body.

The FTS5 index is a cache that searches bring up to date, so a send never pays for it. Trigrams
find parts of words and need no spaces between them. No word is ever read as query syntax.
"""

from __future__ import annotations

import unicodedata

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import values
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.units.record import Unit

_INDEXED_UP_TO = "search.seq"
_BATCH = 200
_MOST_WORDS = 10_000
_TEXT = "coalesce(subject, '') || char(10) || (SELECT body FROM bodies WHERE bodies.seq = messages.seq)"

_CACHE = (
    "CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(text, content='', tokenize='trigram')",
    f"""CREATE TRIGGER IF NOT EXISTS search_forgets BEFORE DELETE ON bodies
        WHEN old.seq <= (SELECT value FROM settings WHERE name = '{_INDEXED_UP_TO}') BEGIN
            INSERT INTO search (search, rowid, text)
            SELECT 'delete', seq, {_TEXT} FROM messages WHERE seq = old.seq;
        END""",
)


def search(hub: Hub, me: Unit, text: str, limit: int | None) -> tuple[list[Message], int]:
    """The messages that hold every word of `text`, in any case, newest first."""
    words = list(dict.fromkeys(text.split()))
    if len(words) > _MOST_WORDS:
        raise CodedError("too-large", f"a search has at most {_MOST_WORDS} different words, not {len(words)}")
    where = "(recipient = ? OR sender = ?)"
    parameters: list[object] = [me.id, me.id]
    if long := [word for word in words if len(word) >= 3]:
        _catch_up(hub)
        where += " AND seq IN (SELECT rowid FROM search WHERE search MATCH ?)"
        parameters.append(" AND ".join(map(_phrase, long)))
    if short := [word for word in words if len(word) < 3]:
        # A chain of ANDs would be too deep for SQLite.
        patterns = ", ".join(["(?)"] * len(short))
        where += f" AND NOT EXISTS (SELECT 1 FROM (VALUES {patterns}) WHERE ({_TEXT}) NOT GLOB column1)"
        parameters += ["*" + "".join(map(_either_case, word)) + "*" for word in short]
    found = queries.select(hub, f"{where} ORDER BY seq DESC LIMIT ?", *parameters, limit or -1)
    return found, queries.count(hub, where, *parameters)


def _phrase(word: str) -> str:
    """Matches the word whether its accents are stored composed or, as in macOS file names, apart."""
    forms = {word, unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)}
    return "(" + " OR ".join('"' + form.replace('"', '""') + '"' for form in sorted(forms)) + ")"


def _either_case(character: str) -> str:
    cases = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(sorted(cases))}]" if len(cases) > 1 or character in "*?[" else character


def _catch_up(hub: Hub) -> None:
    """In short transactions, so that senders are never kept waiting for long."""
    newest = queries.last_seq(hub)
    while values.get(hub, _INDEXED_UP_TO) is None or values.get(hub, _INDEXED_UP_TO) < newest:
        with hub.transaction(durable=False):
            for statement in _CACHE:
                hub.change(statement)
            start = values.get(hub, _INDEXED_UP_TO) or 0
            end = max(start, min(start + _BATCH, newest))
            batch = f"SELECT seq, {_TEXT} FROM messages WHERE seq > ? AND seq <= ?"
            hub.change(f"INSERT INTO search (rowid, text) {batch}", start, end)
            values.put(hub, _INDEXED_UP_TO, end)
