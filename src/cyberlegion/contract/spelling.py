"""One file under several spellings. A Mac's disk ignores case, and how an accent is encoded."""

from __future__ import annotations

import os
import unicodedata
from contextlib import suppress


def folded(name: str) -> str:
    """The same for all names that such a disk takes for one."""
    return unicodedata.normalize("NFC", name).casefold()


def real_path(path: str) -> str:
    """As `os.path.realpath`, and spelled as the disk has it, so that it compares with what git reports."""
    return respelled(os.path.realpath(path))


def respelled(absolute: str) -> str:
    """With each name that exists as its folder lists it."""
    path = os.sep
    for name in filter(None, absolute.split(os.sep)):
        path = os.path.join(path, _as_listed(path, name))
    return path


def ignores_case(folder: str) -> bool:
    """Told by the nearest name on the way to it that has a letter."""
    while (parent := os.path.dirname(folder)) != folder:
        name = os.path.basename(folder)
        if name != name.swapcase():
            return _are_one(parent, name, name.swapcase())
        folder = parent
    return False


def _as_listed(folder: str, name: str) -> str:
    others = {name.swapcase(), unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name)}
    if any(_are_one(folder, name, other) for other in others - {name}):
        with suppress(OSError):
            listed = os.listdir(folder)
            if name not in listed:
                return next((each for each in listed if folded(each) == folded(name)), name)
    return name


def _are_one(folder: str, name: str, other: str) -> bool:
    try:
        return os.path.samestat(os.lstat(os.path.join(folder, name)), os.lstat(os.path.join(folder, other)))
    except OSError:
        return False
