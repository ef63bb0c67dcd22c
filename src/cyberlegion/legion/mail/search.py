"""Searching one's own mail, sent and received, for words anywhere in a subject or body.

The index holds trigrams, which find parts of words and need no spaces between them. No word is ever
read as query syntax.
"""

from __future__ import annotations

import unicodedata

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.mail import queries, search_index
from cyberlegion.legion.mail.messages import Message
from cyberlegion.legion.mail.search_index import LONG_MARK, TEXT
from cyberlegion.legion.units.record import Unit

_MOST_WORDS = 10_000
_MINE = "(recipient = ? OR sender = ?)"
_MATCHES = "SELECT rowid FROM search WHERE search MATCH ?"


def search(
    hub: Hub, me: Unit, text: str, limit: int | None, chars: int | None = None
) -> tuple[list[Message], int]:
    """The messages that hold every word of `text`, in any case, newest first."""
    words = list(dict.fromkeys(text.split()))
    if len(words) > _MOST_WORDS:
        raise CodedError("too-large", f"a search has at most {_MOST_WORDS} different words, not {len(words)}")
    where = _MINE
    parameters: list[object] = [me.id, me.id]
    if long := [word for word in words if len(word) >= 3]:
        search_index.catch_up(hub)
        unindexed = ", ".join(map(str, _long_matches(hub, me, long)))
        where += f" AND seq IN ({_MATCHES} UNION ALL SELECT seq FROM messages WHERE seq IN ({unindexed}))"
        parameters.append(" AND ".join(map(_phrase, long)))
    if short := [word for word in words if len(word) < 3]:
        # A chain of ANDs would be too deep for SQLite.
        patterns = ", ".join(["(?)"] * len(short))
        where += f" AND NOT EXISTS (SELECT 1 FROM (VALUES {patterns}) WHERE ({TEXT}) NOT GLOB column1)"
        parameters += ["*" + "".join(map(_either_case, word)) + "*" for word in short]
    found = queries.select(hub, f"{where} ORDER BY seq DESC LIMIT ?", *parameters, limit or -1, chars=chars)
    return found, queries.count(hub, where, *parameters)


def _long_matches(hub: Hub, me: Unit, words: list[str]) -> list[int]:
    """Of the messages that are too long for the index, those that hold every word. Reads one at a time."""
    wanted = [[form.casefold() for form in _forms(word)] for word in words]

    def matches(seq: int) -> bool:
        text = (hub.value(f"SELECT {TEXT} FROM messages WHERE seq = ?", seq) or "").casefold()
        return all(any(form in text for form in forms) for forms in wanted)

    sql = f"SELECT seq FROM messages WHERE seq IN ({_MATCHES}) AND {_MINE}"
    return [seq for (seq,) in hub.rows(sql, _phrase(LONG_MARK), me.id, me.id) if matches(seq)]


def _forms(word: str) -> list[str]:
    """With its accents composed and, as in macOS file names, apart."""
    return sorted({word, unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)})


def _phrase(word: str) -> str:
    return "(" + " OR ".join('"' + form.replace('"', '""') + '"' for form in _forms(word)) + ")"


def _either_case(character: str) -> str:
    cases = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(sorted(cases))}]" if len(cases) > 1 or character in "*?[" else character
