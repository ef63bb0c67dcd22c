"""Changing single values of a template's JSON, and nothing else in it.

Every address is resolved against the file as it was, so the order of changes does not matter. A faulty
template can be edited too: that is a way to mend it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.mux.templates.faults import TOP
from cyberlegion.mux.templates.model import Leaf
from cyberlegion.mux.templates.reading import Reader, folded

_TOP_CHANGE = r"(name|description|arrange)=(.*)"
_CHANGE = r"(.+?)\.(command|dir|label|ratio|direction|arrange|env\.[^=.]+)=(.*)"


def addresses(panes: Sequence[Leaf]) -> list[str]:
    """What to call each pane: its label where that can't be mistaken, else its number from 1."""
    return [
        pane.label if pane.label and re.fullmatch(r"[^\W\d][\w -]*", pane.label) else str(number)
        for number, pane in enumerate(panes, start=1)
    ]


def change(document: Any, changes: Sequence[str]) -> None:
    """Apply each `ADDRESS.KEY=VALUE` in place. An empty value removes the key."""
    reader = Reader(document, "")
    for text in changes if reader.objects else ():
        if found := re.fullmatch(_TOP_CHANGE, text, re.DOTALL | re.IGNORECASE):
            _put(reader.objects[TOP], found[1], found[2])
        elif found := re.fullmatch(_CHANGE, text, re.DOTALL | re.IGNORECASE):
            _put(_addressed(reader, found[1]), found[2], found[3])
        else:
            form = "PANE.command, PANE.dir, PANE.label, PANE.env.NAME, name or description, then =VALUE"
            raise CodedError("usage-error", f"--set takes {form}, not {quoted(text)}")


def _addressed(reader: Reader, address: str) -> dict[str, Any]:
    numbers = {str(number): pane.at for number, pane in enumerate(reader.panes, start=1)}
    labels = {pane.label: pane.at for pane in reversed(reader.panes)}
    at = numbers.get(address) or labels.get(address) or address
    if at not in reader.objects:
        known = ", ".join(addresses(reader.panes))
        raise CodedError("usage-error", f"the template has no pane {quoted(address)}; it has {known}")
    return reader.objects[at]


def _put(fields: dict[str, Any], path: str, text: str) -> None:
    key, _, variable = path.partition(".")
    written = next((each for each in fields if folded(each) == folded(key)), folded(key))
    value: object = text
    if variable:
        value = env = fields.get(written) or {}
        if not isinstance(env, dict):
            return
        _set_or_remove(env, variable, text)
    elif folded(key) == "ratio" and re.fullmatch(r"0?\.[0-9]+", text):
        value = float(text)
    _set_or_remove(fields, written, value)


def _set_or_remove(fields: dict[str, Any], key: str, value: object) -> None:
    if value in ("", {}):
        fields.pop(key, None)
    else:
        fields[key] = value
