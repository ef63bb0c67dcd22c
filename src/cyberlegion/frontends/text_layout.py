"""`--format text`: a payload laid out for a person, aligned and fitted to the terminal.

A value never starts a line of its own at the left margin, so it can't pass for a field. Only
previews and paths in a table are ever cut. A table that still doesn't fit becomes a block for each row.
"""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cyberlegion.contract.render import UNESCAPED
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import ago

_CONTROL = re.compile(f"[\0-\x08\x0b-\x1f{UNESCAPED}\ud800-\udfff]")
_GAP = "  "

# Fields go by name, wherever they occur: an error's details and candidates have no declaration to ask.
_PREVIEWS = ("preview", "description")
_PATHS = ("cwd", "dir", "file", "path", "repo", "root", "worktree")
# How narrow a column may be made.
_NARROWEST = dict.fromkeys(_PREVIEWS, 10) | dict.fromkeys(_PATHS, 20)
_DOCUMENTS = ("body", "instructions")
_SENTENCES = (*_DOCUMENTS, *_PREVIEWS, "subject", "message", "why", "what", "problem", "hubProblem")
_LABELS = {"statusAt": "since", "sentAt": "sent", "retryAt": "retry", "toHandle": "to"}
# A longer document is easier to read as a block than as a cell.
_LONGEST_CELL = 60


def for_people(payload: Payload, raw: str | None, *, fit: bool) -> str:
    if raw in payload:
        return inert(str(payload[raw]))
    return "\n".join(_record(payload, terminal_width(), fit))


def inert(text: str) -> str:
    """`text` with every control character but newline and tab spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _record(record: Mapping[str, object], width: int | None, fit: bool) -> Iterator[str]:
    names = {key: f"{_cell('', name)}:" for key, name in _labels(list(record)).items()}
    pad = max((len(names[key]) for key, value in record.items() if not _is_nested(value)), default=0)
    inner = max(width - len(_GAP), 1) if width else None
    for key, value in record.items():
        if isinstance(value, Mapping) and value:
            lines = list(_record(value, inner, fit))
        elif isinstance(value, list) and value:
            lines = list(_list(value, inner, fit))
        else:
            lines = _lines(key, value, width - pad - 1 if width else None)
            if len(lines) == 1 or key not in _DOCUMENTS:
                for index, line in enumerate(lines):
                    yield f"{'' if index else names[key]:<{pad}} {line}".rstrip()
                continue
            lines = _lines(key, value, inner)
        yield names[key]
        yield from (f"{_GAP}{line}".rstrip() for line in lines)


def _labels(keys: Sequence[str]) -> dict[str, str]:
    return {key: key if _LABELS.get(key) in keys else _LABELS.get(key, key) for key in keys}


def _is_nested(value: object) -> bool:
    return isinstance(value, Mapping | list) and bool(value)


def _lines(key: str, value: object, room: int | None) -> list[str]:
    lines = _value(key, value).rstrip("\n").split("\n")
    # A pipe gets the lines as they were written.
    if room and room > 1 and key in _SENTENCES and os.isatty(1):
        return [part for line in lines for part in _wrapped(line, room)]
    return lines


def _wrapped(line: str, room: int) -> Iterator[str]:
    """Broken at spaces, or between wide characters, so that a path or an id stays whole."""
    indent = " " * min(len(line) - len(line.lstrip(" ")), room // 2)
    part, used = "", 0
    for word in re.findall(" *(?:[\u2e80-\ud7a3]|[^ \u2e80-\ud7a3]+)", line.rstrip(" ")):
        if part and used + _columns(word) > room:
            yield part
            part, used, word = "", 0, indent + word.lstrip(" ")
        part, used = part + word, used + _columns(word)
    yield part


def _list(items: Sequence[Any], width: int | None, fit: bool) -> Iterator[str]:
    if not all(isinstance(item, Mapping) for item in items):
        yield from (_cell("", item) for item in items)
    elif table := _table(items, width, fit):
        yield from table
    else:
        for index, row in enumerate(items):
            if index:
                yield ""
            yield from _record({key: value for key, value in row.items() if value is not None}, width, fit)


def _needs_block(key: str, value: object) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, Mapping) for item in value)
    if key in _DOCUMENTS and isinstance(value, str):
        return "\n" in value.rstrip("\n") or len(value) > _LONGEST_CELL
    # A few numbers fit in a cell.
    return isinstance(value, Mapping) and not all(isinstance(item, int | None) for item in value.values())


def _table(rows: Sequence[Mapping[str, object]], width: int | None, fit: bool) -> list[str]:
    """No lines if these rows don't make a table that fits."""
    if any(_needs_block(key, value) for row in rows for key, value in row.items()):
        return []
    labels = _labels(list(dict.fromkeys(key for row in rows for key in row)))
    lines = [{key: _heading(label) for key, label in labels.items()}]
    lines += [{key: _cell(key, row.get(key)) for key in labels} for row in rows]
    widths = {key: max(_columns(line[key]) for line in lines) for key in labels}
    for _ in range(sum(widths.values()) + len(_GAP) * (len(labels) - 1) - width if width else 0):
        spare = [key for key in labels if fit and widths[key] > _NARROWEST.get(key, widths[key])]
        if not spare:
            return []
        widths[max(spare, key=widths.__getitem__)] -= 1
    return [_GAP.join(_fit(key, line[key], room) for key, room in widths.items()) for line in lines]


def _heading(label: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", _cell("", label)).upper()


def _cell(key: str, value: object) -> str:
    return re.sub("\n+", " ↵ ", _value(key, value).rstrip("\n"))


def _value(key: str, value: object) -> str:
    if value is None:
        return "-"
    if value in ([], {}):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(_value(key, item) for item in value)
    if isinstance(value, Mapping):
        return ", ".join(f"{inert(name)} {_value(name, item)}" for name, item in value.items())
    if key.endswith("At") and isinstance(value, str):
        value = ago(value)
    return inert(str(value).replace("\r\n", "\n")).expandtabs(4)


def _fit(key: str, cell: str, room: int) -> str:
    if _columns(cell) > room:
        # Paths differ at their ends.
        step = -1 if key in _PATHS else 1
        cell = cell[::step][:room]
        while _columns(cell) >= room:
            cell = cell[:-1]
        cell = f"{cell}…"[::step]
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


def terminal_width() -> int | None:
    if os.environ.get("COLUMNS", "").isdecimal():
        return int(os.environ["COLUMNS"])
    try:
        return os.get_terminal_size(1).columns
    except OSError:
        return None
