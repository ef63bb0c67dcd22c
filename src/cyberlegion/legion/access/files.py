"""Which files a redirection, or a program that makes, moves or removes files, would change.

Patterns and links are resolved as the disk is now. Every result is a real path.
"""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from cyberlegion.contract.errors import quoted
from cyberlegion.contract.spelling import real_path
from cyberlegion.legion.access.programs import has_option, operands
from cyberlegion.legion.access.shell import Unreadable

# program: the options that name a file in another way than as an operand, or follow links further
_PROGRAMS = {
    **dict.fromkeys(("mkdir", "rm", "tee", "touch"), ""),
    **dict.fromkeys(
        ("cp", "mv"),
        "-t -T -s -l -S --target-directory --no-target-directory --symbolic-link --link --parents --suffix",
    ),
    "chmod": "-H -L",
    "rmdir": "-p --parents",
}
_MOST_COPIED = 10_000


def is_known(words: Sequence[str]) -> bool:
    return bool(words) and words[0] in _PROGRAMS and not has_option(words[1:], _PROGRAMS[words[0]])


def written(words: Sequence[str], folder: str) -> list[str]:
    return [real_path(path) for word in words for path in _matches(word, folder)]


def changed(words: Sequence[str], folder: str) -> tuple[list[str], list[str]]:
    """What a program that `is_known` would write, and what it would remove. Raises `Unreadable`."""
    program, names = words[0], operands(words[1:])
    if program in ("rm", "rmdir"):
        return [], [_itself(path) for name in names for path in _matches(name, folder)]
    if program not in ("cp", "mv") or not names:
        return written(names, folder), []
    *sources, target = (path for name in names for path in _matches(name, folder))
    places = [real_path(target)]
    for source in sources:
        place = (
            os.path.join(target, os.path.basename(source.rstrip("/"))) if os.path.isdir(target) else target
        )
        inside = _inside(source) if program == "cp" else []
        places += [real_path(os.path.join(place, name)) for name in ("", *inside)]
    return places, [_itself(source) for source in sources] if program == "mv" else []


def _matches(word: str, folder: str) -> list[str]:
    path = os.path.join(folder, word)
    if word.startswith("~"):
        raise Unreadable(quoted(word))
    if not getattr(word, "expands", False):
        return [path]
    # Some shells let `.*` match `..`, and zsh puts a program's path in place of `=name`.
    may_leave = any(part[:1] == "." and part != ".." and fnmatchcase("..", part) for part in word.split("/"))
    if may_leave or word.startswith("="):
        raise Unreadable(quoted(word))
    return sorted(glob.glob(os.path.join(glob.escape(folder), word))) or [path]


def _itself(path: str) -> str:
    """Removing a link leaves what it leads to, unless the path goes on through it."""
    folder, name = os.path.split(path)
    return os.path.join(real_path(folder), name) if os.path.islink(path) and name else real_path(path)


def _inside(source: str) -> Iterator[str]:
    count = 0
    for folder, folders, names in os.walk(source):
        count += len(folders) + len(names)
        if count > _MOST_COPIED:
            raise Unreadable(f"copying over {_MOST_COPIED} files")
        yield from (os.path.relpath(os.path.join(folder, name), source) for name in (*folders, *names))
