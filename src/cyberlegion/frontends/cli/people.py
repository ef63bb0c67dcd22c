"""What `--format text` shows beyond the few fields that an agent gets, for any command.

A record gains its time and names units by handle. A listing loses its empty columns, and a preview
is left for the terminal's width to cut. `--fields` gets just what it asks for.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cyberlegion.commands.call import Call
from cyberlegion.contract.shape import PREVIEW, Payload, Table
from cyberlegion.frontends.text_layout import terminal_width

# A time goes after the field that it is the time of.
_TIMES = {"sentAt": ("sender", "toHandle"), "statusAt": ("status",)}
_LAST = {"body": 1, "instructions": 1, "help": 2}


class PersonsCall(Call):
    def emit(self, payload: Payload) -> None:
        write = self._write
        self._write = lambda shown: write(self._enriched(shown, payload))
        try:
            super().emit(payload)
        finally:
            self._write = write

    def _enriched(self, shown: Payload, whole: Payload) -> Payload:
        shape = self.command.shape
        if shape.record and not self["fields"]:
            shown = _record(shown, whole)
        for key, table in shape.tables.items():
            value = shown.get(key)
            if isinstance(value, Mapping):
                shown[key] = _record(value, whole[key])
            elif value:
                shown[key] = self._rows(table, value, whole[key])
        return shown

    def _rows(self, table: Table, rows: list[Payload], sources: list[Payload]) -> list[Payload]:
        picked = self["fields"] and table is self.command.shape.picked_from
        pairs = list(zip(rows, sources, strict=True))
        if not picked and table.width <= PREVIEW and not self["full"] and (width := terminal_width()):
            pairs = [(_previewed(row, source, width), source) for row, source in pairs]
        return rows if picked else _without_empty_columns([_record(row, source) for row, source in pairs])


def _previewed(row: Payload, whole: Payload, width: int) -> Payload:
    """With as much prose as a line could hold. A subject and a body share one column."""
    prose = [name for name in ("description", "subject", "body") if name in row]
    if not prose:
        return row
    text = " · ".join(whole[name][: width + 1] for name in prose if whole[name])
    rest = {name: value for name, value in row.items() if name not in prose}
    name = "preview" if "body" in prose else prose[0]
    return {**rest, name: f"{text[:width]}…" if len(text) > width else text}


def _record(shown: Mapping[str, Any], whole: Mapping[str, Any]) -> Payload:
    times = {
        [name for name in shown if name in after][-1]: time
        for time, after in _TIMES.items()
        if time in whole and any(name in shown for name in after)
    }
    record = {}
    for name, value in shown.items():
        record[name] = whole.get(f"{name}Handle") or value
        if name in times:
            record[times[name]] = whole[times[name]]
    return dict(sorted(record.items(), key=lambda item: _LAST.get(item[0], 0)))


def _without_empty_columns(rows: list[Payload]) -> list[Payload]:
    used = {name for row in rows for name, value in row.items() if value not in (None, "", [])}
    return [{name: value for name, value in row.items() if name in used} for row in rows]
