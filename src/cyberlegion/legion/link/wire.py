"""What travels between hubs, and the checks on all that arrives. Pure.

Who sent something is never read from it: that comes from the subject, which NATS's permissions
can enforce. Unknown keys are ignored, so that later versions can add some.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from cyberlegion.legion.mail.sending import BODY_LIMIT, SUBJECT_LIMIT, THREAD_LIMIT
from cyberlegion.legion.units.record import HANDLE_LIMIT, Status

ROSTERS = "legion.*.roster"
ROSTER_STREAM = "LEGION-ROSTERS"
# Well under NATS's default limit of 1 MiB.
PART_SIZE = 256 * 1024
# JSON can take six bytes for one of a body's.
LARGEST = 6 * BODY_LIMIT + 64 * 1024

Document = dict[str, Any]
Check = Callable[[Any], object]


class Malformed(Exception):
    """Says which part is wrong, and holds nothing of the input."""


def is_host(name: str) -> bool:
    # `NAME@label` and `@notice` already mean something.
    return bool(re.fullmatch("[a-z0-9][a-z0-9_-]{0,31}", name)) and name not in ("label", "notice")


def mail_subject(source: str, destination: str) -> str:
    return f"legion.{source}.mail.{destination}"


def roster_subject(source: str) -> str:
    return f"legion.{source}.roster"


def source_of(subject: str) -> str:
    host = subject.split(".")[1]
    if not is_host(host):
        raise Malformed("its subject names no host")
    return host


def inbox_stream(host: str) -> str:
    return f"LEGION_{host}"


class Part:
    """One NATS message: piece `index` of `count` of the item that is `number` in the outbox of hub
    `epoch`."""

    def __init__(self, data: bytes) -> None:
        found = re.match(rb"legion1 ([\w-]{1,64}) (\d{1,18}) (\d{1,6}) (\d{1,6})\n", data)
        if not found or not int(found[3]) < int(found[4]):
            raise Malformed("it does not start as our messages do")
        self.epoch = found[1].decode()
        self.number, self.index, self.count = map(int, found.groups()[1:])
        self.data = data[found.end() :]


def split(epoch: str, number: int, item: Document, max_payload: int) -> list[bytes]:
    """The same item always gives the same parts, so one that is sent again completes those before it."""
    data, size = encode(item), min(PART_SIZE, max_payload // 2)
    starts = range(0, len(data), size)
    return [
        f"legion1 {epoch} {number} {index} {len(starts)}\n".encode() + data[start : start + size]
        for index, start in enumerate(starts)
    ]


def encode(document: Document) -> bytes:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":")).encode()


def item(data: bytes) -> Document:
    """A message, or a receipt for one."""
    document = _decode(data)
    return _checked(document, _RECEIPT if document.get("kind") == "receipt" else _MESSAGE)


def roster(data: bytes) -> Document:
    document = _checked(_decode(data), _ROSTER)
    document["units"] = [_checked(unit, _UNIT) for unit in document["units"]]
    for unit in document["units"]:
        # A later version may know more states of being alive.
        unit["status"] = unit["status"] if unit["status"] in _STATUSES else "active"
    return document


def _decode(data: bytes) -> Document:
    try:
        document = json.loads(data.decode())
    except (ValueError, RecursionError):
        raise Malformed("it is not JSON") from None
    if not isinstance(document, dict):
        raise Malformed("it is not an object")
    return document


def _checked(document: object, checks: Mapping[str, Check]) -> Document:
    if not isinstance(document, dict):
        raise Malformed("it holds something that is not an object")
    for key, check in checks.items():
        try:
            is_sound = check(document.get(key))
        except (UnicodeEncodeError, TypeError):
            is_sound = False
        if not is_sound:
            raise Malformed(f"its `{key}` is missing or wrong")
    return {key: document.get(key) for key in checks}


def _text(characters: int) -> Check:
    return lambda it: isinstance(it, str) and len(it) <= characters and len(it.encode()) <= BODY_LIMIT


def _name(characters: int) -> Check:
    return lambda it: _text(characters)(it) and it.strip() and it.isprintable()


def _optional(check: Check) -> Check:
    return lambda it: it is None or check(it)


def _one_of(*values: object) -> Check:
    return lambda it: it in values


def _handle(it: Any) -> object:
    return _name(HANDLE_LIMIT)(it) and "@" not in it and not it.startswith("-")


def _token(it: Any) -> object:
    """A hook prints a message's id unquoted."""
    return re.fullmatch(r"\w[\w.-]{0,63}", it, re.ASCII)


def _number(it: Any) -> bool:
    return type(it) is int and 0 <= it < 2**47


def _position(it: Any) -> object:
    """An epoch and a number."""
    return isinstance(it, list) and len(it) == 2 and _token(it[0]) and _number(it[1])


def _by_host(check: Check) -> Check:
    return lambda it: isinstance(it, dict) and all(map(check, it.values()))


_STATUSES = set(Status) - {Status.CLOSED}
_ID = _name(255)
_MESSAGE: dict[str, Check] = {
    "kind": _one_of("mail", "notice"),
    "id": _token,
    "from": _optional(_ID),
    "fromHandle": _handle,
    "to": _ID,
    "thread": lambda it: _text(THREAD_LIMIT)(it) and it,
    "replyTo": _optional(_text(255)),
    "subject": _optional(_text(SUBJECT_LIMIT)),
    "body": _text(BODY_LIMIT),
    "sentAt": _number,
    "quiet": _one_of(True, False),
    "after": _optional(_number),
}
_RECEIPT: dict[str, Check] = {
    "kind": _one_of("receipt"),
    "id": _token,
    "state": _one_of("surfaced", "acked"),
    "after": _optional(_number),
}
_UNIT: dict[str, Check] = {
    "id": _ID,
    "handle": _handle,
    "status": _text(300),
    "statusAt": _number,
    "pruned": _one_of(True, False),
    **dict.fromkeys(("harness", "agent", "branch", "thread", "spawnedBy", "reportTo"), _optional(_text(300))),
}
_ROSTER: dict[str, Check] = {
    "epoch": _token,
    "sent": _by_host(_number),
    # 0.1.0 has none of these three.
    "handed": _optional(_by_host(_number)),
    "taken": _optional(_by_host(_position)),
    "again": _optional(_by_host(_token)),
    "units": lambda it: isinstance(it, list),
}
