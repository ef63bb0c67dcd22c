"""Writing a TOML value, which the standard library only reads."""

from __future__ import annotations

import json
import re


def inline(value: object) -> str:
    """A string, number, boolean, list or table, on one line."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key(name)}={inline(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(inline, value)) + "]"
    # JSON's escapes are TOML's too, but JSON leaves DEL bare, and its ASCII form would use surrogates.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def key(name: str) -> str:
    return name if re.fullmatch("[A-Za-z0-9_-]+", name) else inline(name)
