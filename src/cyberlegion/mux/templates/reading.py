"""From JSON to a template, with every fault found in one pass.

Keys and enumerated values ignore letter case and surrounding spaces, and null means absent. The format
only grows: a key that is accepted here stays accepted, with the same meaning.
"""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Sequence
from typing import Any

from cyberlegion.contract.errors import quoted
from cyberlegion.mux.templates import files
from cyberlegion.mux.templates.faults import TOP, Fault, inside, invalid
from cyberlegion.mux.templates.model import (
    ARRANGEMENTS,
    DIRECTIONS,
    Fork,
    Leaf,
    Node,
    Tab,
    Template,
    arranged,
)

MAX_PANES = 64
MAX_DEPTH = 64
MAX_FAULTS = 200
# A program can't be started with an argument or variable much longer than this.
_MAX_TEXT_BYTES = 100_000

_TOP_KEYS = ("name", "description", "root", "panes", "arrange", "tabs", "$schema")
_TAB_KEYS = ("label", "root", "panes", "arrange")
_SPLIT_KEYS = ("type", "direction", "ratio", "first", "second")
_PANE_KEYS = ("type", "label", "command", "dir", "env")

Fields = dict[str, Any]


def load(path: str) -> Template:
    return understand(files.read(path), path)


def understand(document: object, path: str) -> Template:
    reader = Reader(document, path)
    if reader.faults or reader.template is None:
        raise invalid(path, reader.faults)
    return reader.template


def folded(word: str) -> str:
    return word.strip().lower()


class _Enough(Exception):
    """The file is past a limit, so the rest of it is not worth the time."""


class Reader:
    """Even with faults, `panes` holds those that were found, and `objects` the JSON at each path."""

    def __init__(self, document: object, path: str) -> None:
        self.faults: list[Fault] = []
        self.panes: list[Leaf] = []
        self.objects: dict[str, Fields] = {}
        self.template: Template | None = None
        try:
            self._template(document, path)
        except _Enough:
            pass

    def _template(self, document: object, path: str) -> None:
        fields = self._fields(document, TOP, _TOP_KEYS)
        if fields is None:
            return
        if not _is_given(fields.get("name")):
            self._fault("name", "the template has no name", "add one")
        name, description = self._line(fields, TOP, "name"), self._text(fields, TOP, "description")
        self._text(fields, TOP, "$schema")
        root = self._content(fields, TOP, ("root", "panes", "tabs"))
        tabs = self._list(fields, TOP, "tabs", self._tab) if "tabs" in fields else [Tab(None, root)]
        self.template = Template(name or "", description, tabs, path)

    def _tab(self, value: object, at: str) -> Tab:
        fields = self._fields(value, at, _TAB_KEYS)
        if fields is None:
            return Tab(None, Leaf())
        return Tab(self._line(fields, at, "label"), self._content(fields, at, ("root", "panes")))

    def _content(self, fields: Fields, at: str, forms: Sequence[str]) -> Node:
        given = [form for form in forms if form in fields]
        if len(given) != 1:
            problem = f"it has {' and '.join(given)}" if given else "it has no panes"
            self._fault(at, problem, f"give exactly one of {', '.join(forms)}")
        if "arrange" in fields and "panes" not in fields:
            self._fault(inside(at, "arrange"), "there is no list of `panes` here to arrange", "remove it")
        arrangement = self._choice(fields, at, "arrange", ARRANGEMENTS) or "tiled"
        root = self._node(fields["root"], inside(at, "root"), 1) if "root" in fields else Leaf()
        panes = self._list(fields, at, "panes", self._pane) if "panes" in fields else []
        return arranged(panes, arrangement) if panes else root

    def _node(self, value: object, at: str, depth: int) -> Node:
        if depth > MAX_DEPTH:
            self._stop(at, f"splits are nested more than {MAX_DEPTH} deep", "spread them over tabs")
        if not _is_split(value):
            return self._pane(value, at, ("pane", "split"))
        fields = self._fields(value, at, _SPLIT_KEYS) or {}
        self._choice(fields, at, "type", ("pane", "split"))
        for key in ("direction", "first", "second"):
            if key not in fields:
                self._fault(inside(at, key), f"a split needs `{key}`", "add it")
        direction = self._choice(fields, at, "direction", DIRECTIONS)
        ratio = fields.get("ratio", 0.5)
        if not (isinstance(ratio, float) and 0 < ratio < 1):
            problem = f"it must be a number above 0 and below 1, not {_described(ratio)}"
            self._fault(inside(at, "ratio"), problem, "write the share of `first`, such as 0.7")
        first, second = (
            self._node(fields[key], inside(at, key), depth + 1) if key in fields else Leaf()
            for key in ("first", "second")
        )
        return Fork(direction or "", ratio, first, second)

    def _pane(self, value: object, at: str, types: Sequence[str] = ("pane",)) -> Leaf:
        if len(self.panes) == MAX_PANES:
            self._stop(at, f"there are more than {MAX_PANES} panes", "make several templates of it")
        fields = self._fields(value, at, _PANE_KEYS)
        if fields is None:
            return Leaf()
        self._choice(fields, at, "type", types)
        label = self._line(fields, at, "label")
        if rival := next((pane for pane in self.panes if label and pane.label == label), None):
            self._fault(inside(at, "label"), f"{rival.at} has the same label", "rename one")
        pane = Leaf(
            label, self._text(fields, at, "command"), self._dir(fields, at), self._env(fields, at), at
        )
        self.panes.append(pane)
        return pane

    def _dir(self, fields: Fields, at: str) -> str | None:
        folder = self._text(fields, at, "dir")
        if folder is None:
            return None
        fix = "give a folder inside the one that the template opens in"
        if folder.startswith(("/", "~/")) or folder == "~" or folder[1:3] in (":\\", ":/"):
            self._fault(inside(at, "dir"), f"{quoted(folder)} is not relative", fix)
        elif os.path.normpath(folder).split("/")[0] == "..":
            self._fault(inside(at, "dir"), f"{quoted(folder)} leads outside", fix)
        return folder

    def _env(self, fields: Fields, at: str) -> dict[str, str]:
        at, given, env = inside(at, "env"), fields.get("env", {}), {}
        for name, value in given.items() if self._is_object(given, at) else ():
            if not (name.isascii() and name.isidentifier() and len(name) <= 1000):
                self._fault(inside(at, name), "this can't name a variable", "use letters, digits and _")
            if type(value) is int:
                env[name] = str(value)
            elif value is not None and self._is_text(value, inside(at, name)):
                env[name] = value
        return env

    def _list(self, fields: Fields, at: str, key: str, read: Callable[[object, str], Any]) -> list[Any]:
        at, items = inside(at, key), fields[key]
        if not isinstance(items, list):
            self._fault(at, f"it must be a list, not {_described(items)}", "put it in [ ]")
            return []
        if not items:
            self._fault(at, "the list is empty", "add at least one")
        return [read(item, f"{at}[{index}]") for index, item in enumerate(items)]

    def _fields(self, value: Any, at: str, known: Sequence[str]) -> Fields | None:
        if not self._is_object(value, at):
            return None
        self.objects[at] = value
        fields: Fields = {}
        for written, item in value.items():
            key = folded(written)
            if key not in known:
                self._fault(inside(at, written), "there is no such key", _nearest(key, known))
            elif key in fields:
                self._fault(inside(at, key), "the key is given twice", "keep one")
            else:
                fields[key] = item
        return {key: item for key, item in fields.items() if item is not None}

    def _choice(self, fields: Fields, at: str, key: str, choices: Sequence[str]) -> str | None:
        value = fields.get(key)
        word = folded(value) if isinstance(value, str) else ""
        if value is not None and word not in choices:
            self._fault(inside(at, key), f"it can't be {_described(value)}", _nearest(word, choices))
        return word if word in choices else None

    def _line(self, fields: Fields, at: str, key: str) -> str | None:
        text = self._text(fields, at, key)
        return None if text is None else text.strip()

    def _text(self, fields: Fields, at: str, key: str) -> str | None:
        value = fields.get(key)
        return value if _is_given(value) and self._is_text(value, inside(at, key)) else None

    def _is_text(self, value: object, at: str) -> bool:
        if not isinstance(value, str):
            self._fault(at, f"it must be text, not {_described(value)}", 'write one string, in "quotes"')
        elif len(data := value.encode(errors="ignore")) > _MAX_TEXT_BYTES:
            self._fault(at, f"it is over {_MAX_TEXT_BYTES:,} bytes", "shorten it")
        elif "\0" in value or data.decode() != value:
            self._fault(at, "it holds NUL, or half of a character", r"remove that \u escape")
        else:
            return True
        return False

    def _is_object(self, value: object, at: str) -> bool:
        if not isinstance(value, dict):
            self._fault(at, f"it must be an object, not {_described(value)}", 'write {"key": value, ...}')
        for key in getattr(value, "repeated", ()):
            self._fault(inside(at, key), "the key is given twice", "keep one")
        return isinstance(value, dict)

    def _fault(self, at: str, problem: str, fix: str) -> None:
        if len(self.faults) == MAX_FAULTS:
            self._stop(TOP, f"there are more than {MAX_FAULTS} faults", "correct these first")
        self.faults.append(Fault(at, problem, fix))

    def _stop(self, at: str, problem: str, fix: str) -> None:
        self.faults.append(Fault(at, problem, fix))
        raise _Enough


def _is_given(value: object) -> bool:
    return value is not None and not (isinstance(value, str) and not value.strip())


def _is_split(value: object) -> bool:
    """By its `type`, or where that is missing or misspelt, by its keys."""
    fields = {folded(key): item for key, item in value.items()} if isinstance(value, dict) else {}
    kind = folded(fields["type"]) if isinstance(fields.get("type"), str) else None
    return kind == "split" or (kind != "pane" and any(key in fields for key in _SPLIT_KEYS[1:]))


def _described(value: object) -> str:
    if isinstance(value, str):
        return f"the text {quoted(value)}"
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    return "null" if value is None else str(value).lower()[:40]


def _nearest(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word[:80], known, n=1)
    return f"did you mean {quoted(close[0])}?" if close else f"use one of {', '.join(known)}"
