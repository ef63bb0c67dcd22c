"""Python's values as the operations take them. It is to the API what the parser is to the command line."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping

from cyberlegion.commands.call import working_folder
from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import check_path, check_word, wrong_type
from cyberlegion.frontends.api.records import Message, Sent, Unit

_CENTURY = 100 * 365 * 86400


def several(values: object) -> list[object]:
    """One value, or any collection of them."""
    if isinstance(values, Iterable) and not isinstance(values, str | bytes):
        return list(values)
    return [values]


def id_of(value: object, name: str) -> str:
    """A record stands for its id."""
    found = getattr(value, "id", value)
    if not isinstance(found, str):
        raise wrong_type(name, "text or a record", value)
    return found


def thread_of(value: object) -> str:
    """A unit stands for the thread of its brief, and a message for the one that it is on."""
    if isinstance(value, Unit | Message | Sent):
        return value.thread or ""
    if not isinstance(value, str):
        raise wrong_type("thread", "text or a record", value)
    return value


def switch(value: object, name: str) -> bool:
    """Text is refused, since "no" and "false" would count as true."""
    if value is not None and not isinstance(value, int):
        raise wrong_type(name, "True or False", value)
    return bool(value)


def words(values: object, name: str) -> list[str]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise wrong_type(name, "a list of words", values)
    return [_word(value, f"each of {name}") for value in values]


def path(value: object, name: str) -> str:
    """With `~` expanded, as a shell would have."""
    text = _word(value, name)
    check_path(**{name: text})
    return os.path.expanduser(text)


def absolute_path(value: object, name: str) -> str:
    return os.path.normpath(os.path.join(working_folder(), path(value, name)))


def seconds(timeout: object, name: str = "timeout") -> float:
    """For the operations 0 is never; here None is, and 0 is a single look."""
    if timeout is None or timeout == math.inf:
        return 0.0
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout >= 0:
        raise CodedError("usage-error", f"{name} must be a number of seconds, or None for never")
    return min(max(timeout, 0.001), _CENTURY)


def _word(value: object, name: str) -> str:
    return check_word(os.fspath(value) if isinstance(value, os.PathLike) else value, name)
