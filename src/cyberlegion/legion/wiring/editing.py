"""Changing the text of a JSON file in place: all that stays, comments included, keeps its bytes.

Taking out what was put in gives the old text back. For that we must tell a list or object that we made
from one that the user had left empty. Ours start a new line after their opening bracket; in the user's, our
first item comes directly after the bracket. So only the first kind goes when it is emptied.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from cyberlegion.contract import jsonc

_SPACE = re.compile(r"\s*")
_PUNCTUATION = re.compile(r"[\s,:]*")
_INDENT = re.compile(r"[ \t]*")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Item:
    """An item of a list, or a member of an object. `start` is at its key, if it has one."""

    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


class Editor:
    """`text` must hold one valid object. A container is named by the position of its opening bracket."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._plain = jsonc.without_comments(text)
        indent = re.search(r'\n([ \t]+)"', self._plain)
        self._step = indent[1] if indent else "  "
        self._root = self._plain.index("{")
        # Whether the layout that it came in tells that we did not make this file.
        self.is_users = text != self._plain or not self._starts_new_line(self._root)

    def change_to(self, settings: dict[str, Any]) -> None:
        self._change_object(self._root, settings)

    def _change(self, item: _Item, new: Any) -> None:
        if item.value == new:
            return
        if isinstance(item.value, dict) and isinstance(new, dict):
            self._change_object(item.value_start, new)
        elif isinstance(item.value, list) and isinstance(new, list):
            self._change_list(item.value_start, new)
        else:
            written = self._written(None, new, self._indent_at(item.start))
            self._replace(item.value_start, item.end, written)

    def _change_object(self, opening: int, new: dict[str, Any]) -> None:
        # From the end, so that the positions of those still to come hold.
        items = self._items(opening)
        for index, item in reversed(list(enumerate(items))):
            if item.key in new:
                self._change(item, new[item.key])
            elif self._empty_out(item):
                self._remove(opening, index)
        present = {item.key for item in items}
        for key, value in new.items():
            if key not in present:
                self._append(opening, key, value)

    def _change_list(self, opening: int, new: list[Any]) -> None:
        items = self._items(opening)
        matcher = SequenceMatcher(None, [repr(item.value) for item in items], list(map(repr, new)))
        for _, start, stop, new_start, new_stop in reversed(matcher.get_opcodes()):
            paired = min(stop - start, new_stop - new_start)
            for index in reversed(range(start + paired, stop)):
                self._remove(opening, index)
            for index, value in enumerate(new[new_start + paired : new_stop], stop):
                self._insert(opening, index, value)
            for offset in reversed(range(paired)):
                self._change(items[start + offset], new[new_start + offset])

    def _empty_out(self, item: _Item) -> bool:
        """Take all that is ours out of a member. True if nothing of the user's is left of it."""
        if not isinstance(item.value, dict | list):
            return True
        is_ours = self._starts_new_line(item.value_start)
        self._change(item, type(item.value)())
        return is_ours and self.text[_after(_SPACE, self.text, item.value_start + 1)] in "]}"

    def _insert(self, opening: int, index: int, value: Any) -> None:
        items = self._items(opening)
        if index == len(items):
            self._append(opening, None, value)
            return
        start = items[index].start
        written = self._written(None, value, self._indent_at(start))
        self._replace(start, start, f"{written},{self._gap_like(start)}")

    def _append(self, opening: int, key: str | None, value: Any) -> None:
        items = self._items(opening)
        if not items:
            self._replace(opening + 1, opening + 1, self._written(key, value, self._indent_at(opening)))
            return
        last = items[-1]
        indent, gap, place = self._indent_at(last.start), self._gap_like(last.start), last.end
        # A comment stays beside the item that it was written for.
        if comments := jsonc.comments(self.text[last.end : _after(_SPACE, self._plain, last.end)]):
            place += comments[-1].end()
            if comments[-1][0].startswith("//"):
                gap = f"\n{indent}"
        self._replace(place, place, gap + self._written(key, value, indent))
        self._replace(last.end, last.end, ",")

    def _remove(self, opening: int, index: int) -> None:
        items = self._items(opening)
        item = items[index]
        if item is not items[-1]:
            comma = self._plain.index(",", item.end)
            self._replace(item.start, _after(_SPACE, self.text, comma + 1), "")
            return
        gap_start = items[index - 1].end if index else opening + 1
        before = self.text[gap_start : item.start]
        start = gap_start + len(before.rstrip())
        if (comments := jsonc.comments(before)) and comments[-1][0].startswith("//"):
            start = max(start, gap_start + comments[-1].end())
            # The comment must not swallow what follows the item.
            if not self.text.startswith(("\n", "\r\n"), item.end) or jsonc.comments(self._text_of(item)):
                start = item.start
        self._replace(start, item.end, "")
        if index:
            comma = self._plain.index(",", gap_start)
            self._replace(comma, comma + 1, "")

    def _replace(self, start: int, end: int, new: str) -> None:
        """Comments in what is replaced are the user's, and stay."""
        indent = self._indent_at(start)
        kept = "".join(f"{comment[0]}\n{indent}" for comment in jsonc.comments(self.text[start:end]))
        self.text = self.text[:start] + kept + new + self.text[end:]
        self._plain = self._plain[:start] + jsonc.without_comments(kept) + new + self._plain[end:]

    def _items(self, opening: int) -> list[_Item]:
        plain, items = self._plain, []
        start = _after(_SPACE, plain, opening + 1)
        while plain[start] not in "]}":
            key, value_start = None, start
            if plain[opening] == "{":
                key, key_end = _DECODER.raw_decode(plain, start)
                value_start = _after(_PUNCTUATION, plain, key_end)
            value, end = _DECODER.raw_decode(plain, value_start)
            items.append(_Item(key, value, start, value_start, end))
            start = _after(_PUNCTUATION, plain, end)
        return items

    def _text_of(self, item: _Item) -> str:
        return self.text[item.start : item.end]

    def _written(self, key: str | None, value: Any, indent: str) -> str:
        text = json.dumps(value, indent=self._step, ensure_ascii=False).replace("\n", f"\n{indent}")
        return text if key is None else f"{json.dumps(key, ensure_ascii=False)}: {text}"

    def _starts_new_line(self, opening: int) -> bool:
        return self.text[opening + 1] in "\r\n"

    def _line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def _indent_at(self, position: int) -> str:
        start = self._line_start(position)
        return self.text[start : _after(_INDENT, self.text, start)]

    def _gap_like(self, start: int) -> str:
        """What sets a new item apart, in the manner of the one at `start`."""
        before = self.text[self._line_start(start) : start]
        return " " if before.strip() else f"\n{before}"


def _after(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
