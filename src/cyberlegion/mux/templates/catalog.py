"""Where templates live, and which one a name means.

A template goes by its file's stem. The nearest file decides even if it is broken, as falling through
would run other commands than were meant. A name is only compared with what a folder lists.
"""

from __future__ import annotations

import difflib
import os
import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.text import reason
from cyberlegion.mux import repository
from cyberlegion.mux.templates import reading
from cyberlegion.mux.templates.faults import TOP, Fault, invalid
from cyberlegion.mux.templates.model import Template

SOURCES = ("repo", "user")
LIST = "cyber-mux template list"
_SUFFIX = ".json"


class Entry(NamedTuple):
    """A file in a template folder. It is `shadowed` if a nearer one has its name."""

    name: str
    source: str
    path: str
    shadowed: bool

    def load(self) -> Template:
        return reading.load(self.regular_file())

    def regular_file(self) -> str:
        if not os.path.isfile(self.path):
            raise invalid(self.path, [Fault(TOP, "it is not a file, or is a broken link", "remove it")])
        return self.path


def folders(cwd: str, env: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each source and folder, nearest first. A worktree also sees the main checkout's uncommitted ones."""
    checkout = repository.locate(cwd)
    roots = dict.fromkeys([checkout.root, checkout.main] if checkout else [])
    config = env.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(config):
        config = os.path.join(env.get("HOME") or os.path.expanduser("~"), ".config")
    return [
        *(("repo", os.path.join(root, ".cyber-mux", "templates")) for root in roots),
        ("user", os.path.join(config, "cyber-mux", "templates")),
    ]


def scan(cwd: str, env: Mapping[str, str]) -> tuple[list[Entry], dict[str, CodedError]]:
    """Every file, nearest first, and the folders that could not be listed."""
    entries: list[Entry] = []
    unlisted: dict[str, CodedError] = {}
    taken: set[str] = set()
    for source, folder in folders(cwd, env):
        try:
            listed = sorted(os.listdir(folder))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            unlisted[folder] = CodedError("path-not-found", f"can't list {folder}: {reason(error)}")
            continue
        for file in listed:
            # Hidden files are editors' locks and macOS's `._` companions.
            if file.lower().endswith(_SUFFIX) and not file.startswith("."):
                name = _comparable(file[: -len(_SUFFIX)])
                entries.append(Entry(name, source, os.path.join(folder, file), name in taken))
                taken.add(name)
    return entries, unlisted


def find(name: str, cwd: str, env: Mapping[str, str]) -> Template:
    """The template of that name, or in that file if `name` ends in .json."""
    return reading.load(path_of(name, cwd, env))


def path_of(name: str, cwd: str, env: Mapping[str, str]) -> str:
    if name.lower().endswith(_SUFFIX):
        return os.path.join(cwd, name)
    wanted = _comparable(name.strip())
    entries, unlisted = scan(cwd, env)
    entry = next((each for each in entries if each.name == wanted), None)
    for _, folder in folders(cwd, env):
        if folder in unlisted:
            raise unlisted[folder]
        if entry and os.path.dirname(entry.path) == folder:
            return entry.regular_file()
    for each in entries:
        if not each.shadowed and _declared_name(each) == wanted:
            return each.path
    raise _not_found(wanted, entries)


def place_for(name: str, source: str, cwd: str, env: Mapping[str, str]) -> str:
    """The file that saving under this name writes."""
    name = _comparable(name)
    if not re.fullmatch(r"\w[\w.-]{0,59}", name) or name.lower().endswith(_SUFFIX):
        rule = "use up to 60 letters, digits, dots, dashes and underscores, without .json"
        raise CodedError("usage-error", f"{quoted(name)} can't name a template; {rule}")
    folder = next((folder for each, folder in folders(cwd, env) if each == source), None)
    if folder is None:
        raise CodedError("not-a-repository", f"{cwd} is not in a git repository; save with --to user")
    there = (each for each in scan(cwd, env)[0] if os.path.dirname(each.path) == folder)
    return next((each.path for each in there if each.name == name), os.path.join(folder, name + _SUFFIX))


def _declared_name(entry: Entry) -> str | None:
    try:
        return _comparable(entry.load().name)
    except CodedError:
        return None


def _comparable(name: str) -> str:
    # macOS may spell an accent in a file's name as two code points.
    return unicodedata.normalize("NFC", name)


def _not_found(wanted: str, entries: list[Entry]) -> CodedError:
    known = {entry.name.casefold(): entry.name for entry in entries}
    close = [known[name] for name in difflib.get_close_matches(wanted.casefold(), known)]
    hint = f"; did you mean {' or '.join(map(quoted, close))}?" if close else ""
    return CodedError(
        "template-not-found",
        f"no template is named {quoted(wanted)}{hint}",
        [LIST],
        candidates=[{"name": name} for name in close],
    )
