"""Reads the value of one front-matter entry.

Scalars stay as written: YAML's guesses (`no` is false, `4.10` is 4.1) are never applied. Values are built
from the parser's events, so no tag constructs anything, and the limits on depth and on what aliases expand
to hold before the work is done. PyYAML is loaded only for a value that needs it: importing it takes as long
as starting Python, and `spawn --agent` would pay for that.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cyberlegion.contract.errors import quoted
from cyberlegion.contract.text import MIB
from cyberlegion.legion.agents.faults import Fault
from cyberlegion.legion.agents.front_matter import Entry

if TYPE_CHECKING:
    from yaml import Event

MAX_DEPTH = 32
MAX_VALUES = 20_000
MAX_CHARACTERS = 2 * MIB

_COMMENT = re.compile(r"\s#")
_BLOCK_MARKER = re.compile(r"[|>][-+\d]{0,2}(?:\s+#.*)?")
# At most 15 digits, which every JSON reader holds exactly.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_DECIMAL = re.compile(r"-?[0-9]{1,15}\.[0-9]{1,15}")
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Bare(str):
    """A scalar written without quotes, which may therefore stand for a null, a boolean or a number."""

    __slots__ = ()


class NotYaml(Exception):
    """The entry's value is not valid YAML."""


def is_null(value: object) -> bool:
    return isinstance(value, Bare) and value.lower() in ("", "~", "null")


def json_safe(value: object) -> object:
    """A value in JSON's types. A bare scalar becomes a number only if it would print the same."""
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, list):
        return [json_safe(item) for item in value]
    if not isinstance(value, Bare):
        return value
    if is_null(value):
        return None
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if _INTEGER.fullmatch(value):
        return int(value)
    if _DECIMAL.fullmatch(value) and repr(float(value)) == value:
        return float(value)
    return str(value)


def as_written(entry: Entry) -> str:
    """An entry's value as text, without a block marker or the indentation that its lines share."""
    first, *rest = entry.lines
    margin = min((len(line) - len(line.lstrip()) for line in rest if line), default=0)
    head = "" if _BLOCK_MARKER.fullmatch(first) else first
    return "\n".join([head, *(line[margin:] for line in rest)]).strip()


class Reader:
    """Reads the entries of one file, which share their anchors and their limits."""

    def __init__(self) -> None:
        # anchor: (value, its values, its characters, its depth), as they count once expanded
        self._anchors: dict[str, tuple[object, int, int, int]] = {}
        self._values = 0
        self._characters = 0
        self._deepest = 0
        self._line = 0

    @property
    def exhausted(self) -> bool:
        return self._values > MAX_VALUES or self._characters > MAX_CHARACTERS

    def description(self, entry: Entry) -> str:
        """YAML's reading of a quoted or block description; of any other, all the text, `#` included."""
        text = as_written(entry)
        if text.startswith(("'", '"', "*")) or _BLOCK_MARKER.fullmatch(entry.lines[0]):
            try:
                value = self.value(entry)
            except NotYaml:
                return text
            return str(value).strip() if isinstance(value, str) else text
        if any(line[:1].strip() for line in entry.lines[1:]) or text.startswith("- "):
            return text
        if is_null(Bare(text)):
            return ""
        # Indented lines fold as YAML folds them: a line break is a space, a blank line is a break.
        folded = "\n".join(line.strip() for line in text.split("\n"))
        return re.sub(r"\n(\n*)", lambda breaks: breaks[1] or " ", folded)

    def value(self, entry: Entry) -> object:
        """A string, or lists and dicts of strings. Raises NotYaml, or Fault."""
        first = entry.lines[0]
        if len(entry.lines) == 1 and (not first or first[0].isalnum()):
            return Bare(_COMMENT.split(first, maxsplit=1)[0].rstrip())

        import yaml

        self._line = entry.line
        # YAML forbids tabs as indentation, but editors insert them.
        source = "\n".join(entry.lines)
        if not _BLOCK_MARKER.fullmatch(first):
            source = re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), source)
        events = yaml.parse(f"key: {source}\n", getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        try:
            for _ in ("stream", "document", "mapping", "key"):
                next(events)
            value = self._build(next(events), events, 1)
            if not isinstance(next(events), yaml.MappingEndEvent):
                raise NotYaml
        except (yaml.YAMLError, ValueError) as error:
            # libyaml scans ahead, so it can meet its own limit before its events meet ours.
            if "nesting depth" in (getattr(error, "problem", None) or ""):
                raise self._too_deep() from None
            raise NotYaml from None
        return value

    def _build(self, event: Event, events: Iterator[Event], depth: int) -> object:
        import yaml

        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise NotYaml
            value, values, characters, height = self._anchors[event.anchor]
            self._spend(values, characters, depth + height)
            return value

        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._spend(1, 0, depth)
        if isinstance(event, yaml.ScalarEvent):
            if _SURROGATE.search(event.value):
                raise NotYaml
            self._spend(0, len(event.value), depth)
            value = event.value if event.style or event.tag else Bare(event.value)
        else:
            items = []
            while not isinstance(inner := next(events), yaml.CollectionEndEvent):
                items.append(self._build(inner, events, depth + 1))
            value = self._mapping(items) if isinstance(event, yaml.MappingStartEvent) else items
        if anchor := getattr(event, "anchor", None):
            spent = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[anchor] = (value, *spent)
        self._deepest = max(self._deepest, deepest)
        return value

    def _mapping(self, items: list[object]) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for key, value in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key, str):
                raise NotYaml
            if mapping.setdefault(str(key), value) != value:
                raise Fault(self._line, f"{quoted(key)} is given twice under this key", "keep one of them")
        return mapping

    def _spend(self, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._too_deep()
        if self.exhausted:
            raise Fault(
                self._line,
                f"the front matter expands to over {MAX_VALUES:,} values or {MAX_CHARACTERS // MIB} MiB",
                "use fewer values and aliases",
            )

    def _too_deep(self) -> Fault:
        return Fault(self._line, f"the value nests over {MAX_DEPTH} levels deep", "flatten it")
