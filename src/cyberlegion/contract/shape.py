"""Which parts of a payload are shown: default fields, `--fields`, and long values cut short.

JSON gets every field uncut. The other formats get a few fields per row, and a cut value always
says how long it really is.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from typing import Any

Payload = dict[str, "Any"]

PREVIEW = 40
PAGE = 4000

_SHORTEST = 8


class Excerpt(str):
    """The beginning of a text whose rest was not read, since it would be cut anyway."""

    length: int

    def __new__(cls, beginning: str, length: int = 0) -> Excerpt:
        excerpt = super().__new__(cls, beginning)
        excerpt.length = length
        return excerpt


class Table:
    """The records under one key of a payload: all their fields, and those shown by default.

    Only the fields in `prose` are cut, to `width`: half an id or half a path is of no use to anyone.
    `notable` gives what is unusual in a row. A list has those columns by default, if any row does.
    """

    def __init__(
        self,
        fields: str,
        shown: str | None = None,
        *,
        prose: str = "",
        width: int = PREVIEW,
        notable: Callable[[Payload], Payload] | None = None,
    ) -> None:
        # Not a dataclass: that import would add over 5% to a send.
        self.fields = fields.split()
        self.shown = shown.split() if shown else self.fields
        self.prose = prose.split()
        self.width = width
        self.notable = notable


class Shape:
    """The form of a command's payload.

    `record` describes the payload's own keys. Without one the payload is a listing, and `--fields`
    picks from the rows of the first table. `raw` is the key that `--format text` prints alone.
    `several` is the table that takes the record's place when the command acts on more than one.
    """

    # Set for a predicate, whose one word is all that any format but JSON prints.
    bare = False

    def __init__(
        self,
        record: Table | None = None,
        /,
        *,
        raw: str | None = None,
        several: str | None = None,
        **tables: Table,
    ) -> None:
        self.record = record
        self.raw = raw
        self.several = several
        self.tables = tables
        self.picked_from = record or next(iter(tables.values()))

    def to_pick(self, fields: Sequence[str], payload: Payload) -> Shape:
        """A listing, if `payload` has several records and `fields` are theirs. Else this shape."""
        key = self.several
        if key and key in payload and fields and set(fields) <= set(self.tables[key].fields):
            return Shape(raw=None, several=None, **{key: self.tables[key]})
        return self

    @property
    def is_preview(self) -> bool:
        """Whether rows only point to their text. If they deliver it, a narrow terminal may not cut it."""
        return all(table.width < PAGE for table in self.tables.values())


def record(
    fields: str, shown: str | None = None, *, prose: str = "", raw: str | None = None, **tables: Table
) -> Shape:
    """The shape of a payload that is one record, perhaps with others inside it."""
    return Shape(Table(fields, shown, prose=prose, width=PAGE), raw=raw, several=None, **tables)


class View:
    """One caller's way of looking at payloads. `saved` is the number of characters that `of` has cut, and
    `had_excerpt` says that some of them are not in the payload."""

    def __init__(
        self, shape: Shape, *, complete: bool, fields: Sequence[str] = (), full: bool = False
    ) -> None:
        self._shape = shape
        self._complete = complete
        self._fields = fields
        self._full = full or complete
        self.saved = 0
        self.had_excerpt = False

    def of(self, payload: Payload) -> Payload:
        shape = self._shape
        shown = self._row(payload, shape.record, keep_null=False) if shape.record else dict(payload)
        for key, table in shape.tables.items():
            value = shown.get(key)
            if isinstance(value, list):
                shown[key] = self._rows(value, table)
            elif value is not None:
                shown[key] = self._row(value, table, keep_null=False)
        return shown

    def _rows(self, rows: list[Payload], table: Table) -> list[Payload]:
        shown = [self._row(row, table, keep_null=True) for row in rows]
        is_picked = self._fields and table is self._shape.picked_from
        if table.notable is None or self._complete or is_picked:
            return shown
        notes = [table.notable(row) for row in rows]
        blank = dict.fromkeys(name for note in notes for name in note)
        return [row | blank | note for row, note in zip(shown, notes, strict=True)]

    def _row(self, row: Mapping[str, Any], table: Table, *, keep_null: bool) -> Payload:
        if self._fields and table is self._shape.picked_from:
            shown = {name: row.get(name) for name in self._fields}
        elif self._complete:
            return dict(row)
        else:
            shown = {name: row.get(name) for name in table.shown if keep_null or row.get(name) is not None}
        if not self._full:
            width = table.width
            for name in (name for name in table.prose if name in shown):
                shown[name] = self._shorten(shown[name], width)
                # A preview's width is for all the prose of its row.
                if table.width <= PREVIEW:
                    width = max(width - len(shown[name] or ""), _SHORTEST)
        return shown

    def _shorten(self, value: object, width: int) -> object:
        if not isinstance(value, str):
            return value
        length = len(value)
        if isinstance(value, Excerpt):
            length, self.had_excerpt = value.length, True
        note = f"… ({length} chars)"
        saving = length - width - len(note)
        # A short text often ends in its verdict, which is worth more than a few characters.
        if saving <= len(note):
            return value
        self.saved += saving
        return value[:width] + note
