"""`--format text`: a payload laid out for a person, aligned and fitted to the terminal.

A value never starts a line of its own at the left margin, so it can't pass for a field.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from cyberlegion.contract.render import UNESCAPED
from cyberlegion.contract.times import ago

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.contract.shape import Payload

_CONTROL = re.compile(f"[\0-\x08\x0b-\x1f{UNESCAPED}\ud800-\udfff]")
_GAP = "  "
_NARROWEST = 12
# A row with more text than this is easier to read as a block than as a line of a table.
_LONGEST_CELL = 60


def for_people(payload: Payload, raw: str | None, *, fit: bool) -> str:
    if raw in payload:
        return inert(str(payload[raw]))
    return "\n".join(_record(payload, _terminal_width() if fit else None))


def inert(text: str) -> str:
    """`text` with every control character but newline and tab spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _record(record: Mapping[str, object], width: int | None) -> Iterator[str]:
    pad = max((len(key) for key, value in record.items() if not _is_nested(value)), default=0)
    inner = width and width - len(_GAP)
    for key, value in record.items():
        name = f"{_cell('', key)}:"
        if not _is_nested(value):
            first, *more = _value(key, value).split("\n")
            yield f"{name:<{pad + 1}} {first}".rstrip()
            yield from (f"{'':<{pad + 1}} {line}".rstrip() for line in more)
            continue
        yield name
        lines = _record(value, inner) if isinstance(value, Mapping) else _list(value, inner)
        yield from (f"{_GAP}{line}".rstrip() for line in lines)


def _is_nested(value: object) -> bool:
    return isinstance(value, Mapping | list) and bool(value)


def _list(items: object, width: int | None) -> Iterator[str]:
    assert isinstance(items, list)
    if not all(isinstance(item, Mapping) for item in items):
        yield from (_cell("", item) for item in items)
    elif any(_needs_block(key, value) for row in items for key, value in row.items()):
        for index, row in enumerate(items):
            yield from [""] * bool(index)
            yield from _record(row, width)
    else:
        yield from _table(items, width)


def _needs_block(key: str, value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, Mapping) for item in value)
    return isinstance(value, Mapping) or (key in ("body", "instructions") and len(str(value)) > _LONGEST_CELL)


def _table(rows: Sequence[Mapping[str, object]], width: int | None) -> Iterator[str]:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines = [[_heading(key) for key in keys], *([_cell(key, row.get(key)) for key in keys] for row in rows)]
    widths = [max(_columns(line[index]) for line in lines) for index in range(len(keys))]
    while width and sum(widths) + len(_GAP) * (len(keys) - 1) > width and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] -= 1
    for line in lines:
        yield _GAP.join(_fit(cell, room) for cell, room in zip(line, widths, strict=True))


def _heading(key: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", key.removesuffix("At")).upper()


def _cell(key: str, value: object) -> str:
    return _value(key, value).replace("\n", " ↵ ")


def _value(key: str, value: object) -> str:
    if value is None or value in ([], {}):
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(_value(key, item) for item in value)
    if key.endswith("At") and isinstance(value, str):
        value = ago(value)
    return inert(str(value)).expandtabs(4)


def _fit(cell: str, room: int) -> str:
    if _columns(cell) > room:
        cell = cell[:room]
        while _columns(cell) >= room:
            cell = cell[:-1]
        cell += "…"
    return cell + " " * (room - _columns(cell))


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0
        if unicodedata.category(c) in ("Mn", "Me", "Cf")
        else 2
        if unicodedata.east_asian_width(c) in "WF"
        else 1
        for c in text
    )


def _terminal_width() -> int | None:
    if os.environ.get("COLUMNS", "").isdecimal():
        return int(os.environ["COLUMNS"])
    try:
        return os.get_terminal_size(1).columns
    except OSError:
        return None
