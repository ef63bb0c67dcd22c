"""Our settings, which are git's: `git config cyberlegion.check 'pytest -q'`.

They are shared by a repository's worktrees, and never arrive with a clone. A worktree's own
configuration is not read, since an agent that may commit there can write it.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import parse_duration
from cyberlegion.mux.git import Git, failure, in_full
from cyberlegion.mux.programs import which

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    T = TypeVar("T")

FIELDS = "key value scope problem"
RETRY_AFTER = 30.0
ESCALATE_AFTER = 600.0
_SECTION = "cyberlegion."
_SCOPES = ("system", "global", "local")
_NONE_SET = 1


def _command(text: str) -> str | None:
    """An empty value turns off a wider scope's."""
    return text.strip() or None


def _prefix(text: str) -> str | None:
    from cyberlegion.legion.access.shell import prefix_words

    if text.strip() and prefix_words(text) is None:
        raise ValueError(text)
    return text.strip() or None


def _count(text: str) -> int:
    if not (text.strip().isascii() and text.strip().isdigit()):
        raise ValueError(text)
    return int(text)


# key: (how its value is read, what that must be)
_KEYS: dict[str, tuple[Callable[[str], object], str]] = {
    "setup": (_command, "a shell command"),
    "check": (_command, "a shell command"),
    "checkTimeout": (parse_duration, "0, or a number with a unit, such as 30m"),
    "allow": (_prefix, "the first words of one command, such as 'npm test'"),
    "notify": (_command, "a shell command"),
    "maxUnits": (_count, "a whole number"),
    "maxDepth": (_count, "a whole number"),
    "retryAfter": (parse_duration, "a number with a unit, such as 30s"),
    "escalateAfter": (parse_duration, "0, or a number with a unit, such as 10m"),
}
_SPELLINGS = {key.lower(): key for key in _KEYS}


class Settings:
    """Those in force in one folder. Asking for one whose value is bad raises `invalid-config`."""

    def __init__(self, folder: str, variables: Mapping[str, str | None] | None = None) -> None:
        """`variables` are those by which git is to find the global settings, if not our own."""
        self.variables = variables or {}
        self._entries = _in_force(_entries(folder, self.variables))

    @property
    def setup(self) -> str | None:
        return self._last("setup", str)

    @property
    def check(self) -> str | None:
        return self._last("check", str)

    @property
    def check_timeout(self) -> float:
        """In seconds; 0 is no limit."""
        return self._seconds("checkTimeout", 1800.0)

    @property
    def notify(self) -> str | None:
        return self._last("notify", str)

    @property
    def retry_after(self) -> float:
        return self._seconds("retryAfter", RETRY_AFTER)

    @property
    def escalate_after(self) -> float:
        return self._seconds("escalateAfter", ESCALATE_AFTER)

    @property
    def allow(self) -> list[str]:
        return [str(_read(key, text)) for key, text, _ in self._entries if key == "allow"]

    @property
    def max_units(self) -> int | None:
        return self._last("maxUnits", int)

    @property
    def max_depth(self) -> int | None:
        return self._last("maxDepth", int)

    def has(self, key: str) -> bool:
        return any(entry[0] == key for entry in self._entries)

    def describe(self) -> list[Payload]:
        """One row for each setting in force, and for each unknown key."""
        return [
            {"key": _SECTION + key, "value": text, "scope": scope, "problem": _problem(key, text)}
            for key, text, scope in self._entries
        ]

    def _seconds(self, wanted: str, default: float) -> float:
        seconds = self._last(wanted, float)
        return default if seconds is None else seconds

    def _last(self, wanted: str, kind: type[T]) -> T | None:
        texts = [text for key, text, _ in self._entries if key == wanted]
        value = _read(wanted, texts[-1]) if texts else None
        return value if isinstance(value, kind) else None


def diagnose(folder: str) -> list[Payload]:
    """As `Settings.describe`, but a file that git can't read is a finding too."""
    try:
        return Settings(folder).describe()
    except CodedError as error:
        return [dict.fromkeys(FIELDS.split()) | {"problem": in_full(error)}]


def _entries(folder: str, variables: Mapping[str, str | None]) -> list[tuple[str, str, str]]:
    """Each key, value and scope, widest first."""
    if not which("git", os.environ.get("PATH", os.defpath), folder):
        return []
    finished = Git(folder, env=variables).attempt(
        "config", "--null", "--show-scope", "--get-regexp", r"^cyberlegion\."
    )
    if finished.status not in (0, _NONE_SET):
        raise failure(finished, "read the settings")
    fields = finished.stdout.decode(errors="replace").split("\0")[:-1]
    entries = []
    for scope, entry in zip(fields[::2], fields[1::2], strict=True):
        name, _, text = entry.removeprefix(_SECTION).partition("\n")
        if scope in _SCOPES:
            entries.append((_SPELLINGS.get(name, name), text, scope))
    return entries


def _in_force(entries: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """A key's last value counts. `allow` adds up, and an empty one drops those before it."""
    found: list[tuple[str, str, str]] = []
    for key, text, scope in entries:
        if key != "allow" or not text.strip():
            found = [entry for entry in found if entry[0] != key]
        if key != "allow" or text.strip():
            found.append((key, text, scope))
    return found


def _problem(key: str, text: str) -> str | None:
    if key not in _KEYS:
        return f"there is no such setting; there are {', '.join(_KEYS)}"
    if "\N{REPLACEMENT CHARACTER}" in text:
        return "it must be UTF-8"
    reader, form = _KEYS[key]
    try:
        reader(text)
    except ValueError:
        return f"it must be {form}"
    return None


def _read(key: str, text: str) -> object:
    if problem := _problem(key, text):
        fix = f"correct it with `git config {_SECTION}{key} VALUE`"
        message = f"the setting {_SECTION}{key} is {quoted(text)}, but {problem}; {fix}"
        raise CodedError("invalid-config", message, ["cyberlegion mux doctor"])
    return _KEYS[key][0](text)
