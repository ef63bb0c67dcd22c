"""What the command line's parser would refuse, refused for Python callers too."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol

from cyberlegion.contract.errors import CodedError


class Identified(Protocol):
    @property
    def id(self) -> str: ...


def ids(what: str, values: str | Identified | Iterable[str | Identified]) -> list[str]:
    """One or several names or records, as names."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    names = [value if isinstance(value, str) else value.id for value in several]
    filled(**{what: min(names, key=lambda name: len(name.strip()), default=None)})
    return names


def filled(**values: str | None) -> None:
    for name, value in values.items():
        if value is not None and (not value.strip() or "\0" in value):
            raise CodedError("usage-error", f"{name} can't be empty or hold NUL")


def seconds(timeout: float | None) -> float:
    """As the layers below take it, for which 0 is never."""
    if timeout is not None and not timeout >= 0:
        raise CodedError("usage-error", "timeout must be a number of seconds, or None for never")
    return 0.0 if timeout is None or timeout == float("inf") else max(timeout, 0.001)
