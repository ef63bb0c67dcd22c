"""The keys with which a definition gives or limits access. A limit that can't be read is a fault, since
passing over it would let the unit do more than its author meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from cyberlegion.contract.errors import quoted
from cyberlegion.legion.access import shell, tool_rules
from cyberlegion.legion.access.model import LEVELS
from cyberlegion.legion.agents.faults import Fault


@dataclass
class Limits:
    access: str | None = None
    allow: list[str] = field(default_factory=list)
    tools: list[str] | None = None
    denied_tools: list[str] = field(default_factory=list)
    permission_mode: str | None = None


def read(found: Mapping[str, object], lines: Mapping[str, int], faults: list[Fault]) -> Limits:
    """`found` holds the front matter's values. Keys count in any case, with or without `-` and `_`."""
    limits = Limits()
    for key, value in found.items():
        try:
            if value not in (None, ""):
                _take(limits, re.sub("[-_]", "", key.lower()), value)
        except ValueError as error:
            faults.append(Fault(lines[key], f"{key} is {quoted(str(value))}", str(error)))
    return limits


def _take(limits: Limits, key: str, value: object) -> None:
    if key == "access":
        limits.access = _keyword(value)
        if limits.access not in LEVELS:
            raise ValueError(f"write one of {', '.join(LEVELS)}")
    elif key == "permissionmode":
        limits.permission_mode = _keyword(value)
    elif key == "allow":
        prefixes = [_plain(part) for part in value.split(",")] if isinstance(value, str) else _texts(value)
        limits.allow += filter(None, prefixes)
        if not all(map(shell.prefix_words, limits.allow)):
            raise ValueError("list the first words of each command, as in 'allow: [npm test, make]'")
    elif key == "tools" and isinstance(value, dict):
        # OpenCode's form, which switches single tools off.
        limits.denied_tools += [name for name, is_on in value.items() if _keyword(is_on) != "true"]
    elif key == "tools":
        limits.tools = None if value == "inherit" else _rules(value)
    elif key == "disallowedtools":
        limits.denied_tools += _rules(value)


def _plain(text: str) -> str:
    """A pasted no-break space would keep a pattern from matching, and so lift a limit."""
    return " ".join(unicodedata.normalize("NFKC", text).split())


def _keyword(value: object) -> str:
    return _plain(str(value)).lower()


def _rules(value: object) -> list[str]:
    texts = [value] if isinstance(value, str) else _texts(value)
    return [rule for text in texts for rule in tool_rules.split(_plain(text))]


def _texts(value: object) -> list[str]:
    if not isinstance(value, list) or any(isinstance(item, list | dict) for item in value):
        raise ValueError("write a list, as in [one, two]")
    return [
        str(item).lower() if isinstance(item, bool) else _plain(str(item))
        for item in value
        if item is not None
    ]
