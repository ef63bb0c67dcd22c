"""Putting our entries into a settings object, and taking them out. Pure; only what is ours is touched."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from cyberlegion.legion.harnesses.wiring import SIGNATURES, Entry

ADD, REPAIR, REMOVE, KEEP, ABSENT = "add", "repair", "remove", "keep", "absent"
SHARED = "kept-shared"
_HOOK, _RULE = SIGNATURES


class Mismatch(Exception):
    """The user's settings have something other than an object or list where ours belongs."""


def merge(settings: dict[str, Any], entries: Sequence[Entry], *, remove: bool) -> str:
    """Make one list hold exactly these entries of ours, or none. Returns what had to be done."""
    *keys, last = entries[0].path
    parents = [settings]
    for key in keys:
        parents.append(_child(parents[-1], key, dict))
    before = _child(parents[-1], last, list)
    values = [entry.value for entry in entries]
    ours = [] if remove else values
    rest = [_theirs(item, values) for item in before]
    touched = [index for index, item in enumerate(before) if rest[index] != [item]]
    if [before[index] for index in touched] == ours:
        return ABSENT if remove else KEEP

    # Ours stay where they were, because Codex remembers which hooks were reviewed by position.
    place = touched[0] if touched else len(before)
    rest.insert(place, ours)
    value: Any = [item for items in rest for item in items]
    for parent, key in zip(reversed(parents), reversed(entries[0].path), strict=True):
        if value:
            parent[key] = value
        else:
            del parent[key]
        value = parent
    if not remove:
        _fill(settings, dict(entries[0].defaults))
    return REMOVE if remove else REPAIR if touched else ADD


def _fill(settings: dict[str, Any], defaults: dict[str, Any]) -> None:
    for key, value in defaults.items():
        if isinstance(settings.setdefault(key, value), dict) and isinstance(value, dict):
            _fill(settings[key], value)


def _child(parent: dict[str, Any], key: str, kind: type) -> Any:
    child = parent.get(key)
    if child is not None and not isinstance(child, kind):
        raise Mismatch(f"its `{key}` must be {'a list' if kind is list else 'an object'}")
    return child or kind()


def _theirs(item: Any, ours: Sequence[object]) -> list[Any]:
    """What is left of a list's item without our part: itself, something less, or nothing."""
    if isinstance(ours[0], str):
        # A permission rule: the same as one of ours, but for where the program is installed.
        is_for_us = isinstance(item, str) and "cyberlegion" in item and _RULE in item
        endings = [str(rule).rpartition(_RULE)[2] for rule in ours]
        return [] if is_for_us and item.rpartition(_RULE)[2] in endings else [item]
    if isinstance(item, dict) and isinstance(item.get("hooks"), list) and item["hooks"]:
        hooks = [hook for hook in item["hooks"] if _theirs(hook, ours)]
        return [{**item, "hooks": hooks}] if hooks else []
    text = json.dumps(item)
    return [] if _HOOK in text and "/bin/sh -c" in text else [item]
