"""OpenCode's usage. It keeps all its sessions in one SQLite database, so a transcript's path is
`DATABASE#SESSION`."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress

from cyberlegion.contract.times import instant, now
from cyberlegion.legion.harnesses.usage.reading import Reader, Use, dollars, number, part, total

_CHANGED = """WITH RECURSIVE family (id) AS (
        SELECT ? UNION SELECT session.id FROM session JOIN family ON parent_id = family.id
    )
    SELECT time_updated, data FROM message
    WHERE session_id IN family AND time_updated > ? AND typeof(time_updated) = 'integer'
    AND instr(data, '"tokens"')"""
# A row may be committed a little after the time that it bears.
_SLACK_MS = 5000
_PATIENCE = 0.5
_IN_A_URI = {ord(character): f"%{ord(character):02x}" for character in "%?#"}


class OpenCodeReader(Reader):
    def new_uses(self) -> Iterator[Use]:
        settled = now() - _SLACK_MS
        for updated, data in self._changed_messages():
            self.place["updated"] = max(self.place.get("updated", 0), min(updated, settled))
            with suppress(ValueError, TypeError, OverflowError, OSError, RecursionError):
                if use := _use(json.loads(data)):
                    yield use

    def _changed_messages(self) -> list[tuple[int, str]]:
        database, _, session = self.path.rpartition("#")
        if not os.path.isfile(database):
            return []
        uri = f"file:{database.translate(_IN_A_URI)}?mode=ro"
        try:
            with closing(sqlite3.connect(uri, uri=True, timeout=_PATIENCE)) as connection:
                return connection.execute(_CHANGED, (session, self.place.get("updated", 0))).fetchall()
        except sqlite3.Error:
            return []


def _use(message: object) -> Use | None:
    tokens = part(message, "tokens")
    began, ended = part(message, "time", "created"), part(message, "time", "completed")
    cached = number(tokens, "cache", "read")
    read = total(number(tokens, "input"), cached, number(tokens, "cache", "write"))
    written = total(number(tokens, "output"), number(tokens, "reasoning"))
    if not isinstance(ended, int) or not (read or written):
        return None
    # A fork's copy of a message has a new id, and the same times.
    key = f"{began!a} {ended} {read} {written}"
    return Use(key, instant(ended), input=read, cached=cached, output=written, cost=dollars(message, "cost"))
