"""Reads the TypeScript cyberlegion's hub: `agents/ID.json`, `inbox/ID/[read/]*.json` and `data/ID/brief.md`.

A file that can't be read is reported and costs only itself. Pane files are never opened.
"""

from __future__ import annotations

import json
import os
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import IO, Any, TypeVar

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB, read_body, reason
from cyberlegion.legion import harnesses
from cyberlegion.legion.admin.migrating.records import (
    MessageRecord,
    Report,
    Source,
    UnitRecord,
    as_text,
    token,
)
from cyberlegion.legion.mail.sending import BODY_LIMIT, check_size

_Record = TypeVar("_Record")
# Escapes and UTF-16 make a file larger than the body in it.
_MESSAGE_FILE_LIMIT = 4 * BODY_LIMIT
_YEAR_10000 = 253_402_300_800_000


def is_in(folder: str) -> bool:
    return any(os.path.isdir(os.path.join(folder, name)) for name in ("agents", "inbox"))


@contextmanager
def read(folder: str, report: Report) -> Iterator[Source]:
    with tempfile.TemporaryFile() as spool:
        try:
            source = _Reader(folder, report, spool).source()
            spool.flush()
        except OSError as error:
            message = f"can't make a working copy of {folder}: {reason(error)}; free some space or set TMPDIR"
            raise CodedError("hub-unwritable", message) from None
        yield source


class _Reader:
    """Mail must all be read before it can be put in order, so bodies wait in `spool`, not in memory."""

    def __init__(self, folder: str, report: Report, spool: IO[bytes]) -> None:
        self._folder = folder
        self._report = report
        self._spool = spool
        self._mail: dict[str, tuple[MessageRecord, int, int]] = {}

    def source(self) -> Source:
        units = {unit.id: unit for unit in self._each(_unit, "agents")}
        for unit_id in self._names("inbox"):
            # Unread first: a message that is acked meanwhile is then met in `read`.
            for place in (("inbox", unit_id), ("inbox", unit_id, "read")):
                for message in self._each(partial(_message, unit_id, len(place) == 3), *place):
                    units.setdefault(unit_id, UnitRecord(unit_id, ""))
                    self._keep(message)
        for unit_id in self._names("data"):
            path = os.path.join(self._folder, "data", unit_id, "brief.md")
            if body := self._attempt(path, partial(read_body, limit=BODY_LIMIT)):
                unit = units.setdefault(unit_id, UnitRecord(unit_id, ""))
                self._keep(_brief(unit, units.get(unit.spawned_by or ""), body))
        for message, _, _ in self._mail.values():
            if (sender := units.get(message.sender or "")) and not sender.handle:
                sender.handle = message.sender_name
        claims = sorted(units.values(), key=lambda unit: (unit.status != "standing", -unit.created_at))
        return Source(self._folder, claims, self._in_order())

    def _keep(self, message: MessageRecord) -> None:
        """A file that is both unread and in `read` is one message, and the later, acked copy stands."""
        key = token(message.recipient, message.id, message.sent_at, message.subject, message.body)
        start = self._spool.tell()
        size = self._spool.write(message.body.encode())
        message.body = ""
        self._mail[key] = (message, start, size)

    def _in_order(self) -> Iterator[MessageRecord]:
        threads: dict[str | None, str] = {}
        for message, start, size in sorted(
            self._mail.values(), key=lambda kept: (kept[0].sent_at, kept[0].id)
        ):
            thread = message.thread or threads.get(message.reply_to) or token(message.id, message.sent_at)
            threads[message.id] = thread
            body = os.pread(self._spool.fileno(), size, start).decode()
            yield MessageRecord(**{**vars(message), "thread": thread, "body": body})

    def _each(self, parse: Callable[[str], _Record], *place: str) -> Iterator[_Record]:
        for name in self._names(*place):
            if name.endswith(".json") and name != ".json":
                record = self._attempt(os.path.join(self._folder, *place, name), parse)
                if record:
                    yield record

    def _names(self, *place: str) -> list[str]:
        path = os.path.join(self._folder, *place)
        try:
            return sorted(os.listdir(path))
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self._report.skip(path, "path-not-found", reason(error))
            return []

    def _attempt(self, path: str, parse: Callable[[str], _Record]) -> _Record | None:
        try:
            if not stat.S_ISREG(os.lstat(path).st_mode):
                raise _damaged("it is not a plain file")
            return parse(path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            self._report.skip(path, "path-not-found", reason(error))
        except CodedError as error:
            if os.path.lexists(path):
                self._report.skip(path, error.code, error.message.replace(path, "it"))
        return None


def _unit(path: str) -> UnitRecord:
    data = _object(path, MIB)
    worktree = {} if data.get("worktree") is None else data["worktree"]
    if not isinstance(worktree, dict):
        raise _damaged("`worktree` is not an object")
    harness = _word(data, "harness")
    return UnitRecord(
        _stem(path),
        _text(data, "handle", required=True) or "",
        created_at=_instant(data, "createdAt") or 1,
        status="standing" if _word(data, "kind") == "standing" else "exited",
        harness=harness if harness in harnesses.NAMES else None,
        spawned_by=_text(data, "spawnedBy"),
        report_to=_text(data, "spawnedBy"),
        cwd=_text(data, "cwd") or _text(worktree, "root"),
        branch=_text(worktree, "branch"),
    )


def _message(recipient: str, acked: bool, path: str) -> MessageRecord:
    data = _object(path, _MESSAGE_FILE_LIMIT)
    body = _text(data, "body", required=True) or ""
    check_size(body, "its body")
    sender = _text(data, "from")
    # A bare number does not say its unit, so the written time counts first.
    sent_at = _instant(data, "sentAt") or _instant(data, "ts")
    if not sent_at:
        raise _damaged("it has neither `ts` nor `sentAt`")
    return MessageRecord(
        _text(data, "id") or as_text(_stem(path)),
        "mail",
        sender,
        _text(data, "fromHandle") or sender or "unknown",
        recipient,
        _text(data, "thread") or "",
        body,
        sent_at,
        reply_to=_text(data, "replyTo"),
        subject=_text(data, "subject"),
        acked_at=sent_at if acked else None,
    )


def _brief(unit: UnitRecord, spawner: UnitRecord | None, body: str) -> MessageRecord:
    """It arrives read: the unit was started on it, and would otherwise be set the same task again."""
    unit.brief, unit.thread = token("brief", unit.id), token("thread", unit.id)
    name = spawner.handle if spawner else unit.spawned_by
    return MessageRecord(
        unit.brief,
        "brief",
        unit.spawned_by,
        name or "unknown",
        unit.id,
        unit.thread,
        body,
        unit.created_at,
        quiet=1,
        acked_at=unit.created_at or 1,
    )


def _stem(path: str) -> str:
    return os.path.basename(path).removesuffix(".json")


def _object(path: str, limit: int) -> dict[str, Any]:
    try:
        data = json.loads(read_body(path, limit))
    except json.JSONDecodeError as error:
        raise _damaged(f"it is not valid JSON at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise CodedError("too-large", "it is nested too deeply") from None
    except ValueError:
        raise CodedError("too-large", "a number in it is too long") from None
    if not isinstance(data, dict):
        raise _damaged("it is not a JSON object")
    return data


def _text(data: dict[str, Any], key: str, *, required: bool = False) -> str | None:
    value = data.get(key)
    if value is None and not required:
        return None
    if not isinstance(value, str):
        raise _damaged(f"`{key}` is {'missing' if value is None else 'not text'}")
    return as_text(value) or None


def _word(data: dict[str, Any], key: str) -> str:
    return (_text(data, key) or "").strip().lower()


def _instant(data: dict[str, Any], key: str) -> int | None:
    """From milliseconds or from ISO 8601."""
    value = data.get(key)
    if value is None:
        return None
    if isinstance(value, str):
        try:
            moment = datetime.fromisoformat(value.strip())
            value = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000
        except ValueError:
            pass
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < _YEAR_10000:
        raise _damaged(f"`{key}` is not a time")
    return round(value)


def _damaged(why: str) -> CodedError:
    return CodedError("hub-corrupt", why)
