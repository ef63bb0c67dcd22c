"""What `--format text` shows beyond the few fields that an agent gets, for any command.

A record gains its time and names units by handle. A listing loses its empty columns, and a preview
is left for the terminal's width to cut. `--fields` gets just what it asks for.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cyberlegion.commands.call import Call
from cyberlegion.contract.shape import PREVIEW, Payload
from cyberlegion.contract.tables import PREVIEWED, terminal_width

# A time goes after the field that it is the time of.
_TIMES = {"sentAt": ("sender", "toHandle"), "statusAt": ("status",)}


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
        width = terminal_width() if shape.is_preview and not self["full"] else None
        for key, table in shape.tables.items():
            value = shown.get(key)
            if isinstance(value, Mapping):
                shown[key] = _record(value, whole[key])
            elif value:
                pairs = list(zip(value, whole[key], strict=True))
                if width and table.width <= PREVIEW:
                    for row, source in pairs:
                        row.update(
                            {name: source[name][: width + 1] for name in PREVIEWED if row.get(name)},
                        )
                if not (self["fields"] and table is shape.picked_from):
                    shown[key] = _without_empty_columns([_record(row, source) for row, source in pairs])
        return shown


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
    return record


def _without_empty_columns(rows: list[Payload]) -> list[Payload]:
    used = {name for row in rows for name, value in row.items() if value not in (None, "", [])}
    return [{name: value for name, value in row.items() if name in used} for row in rows]
