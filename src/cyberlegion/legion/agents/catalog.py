"""Where definitions live, and which one a name means.

The nearest folder with a file that answers to a name decides, even if that file is broken: falling through
would start a different agent from the one that was meant. A name is only ever compared with what a folder
lists, never joined to a path. One bad file never hides the others.
"""

from __future__ import annotations

import difflib
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from cyberlegion.contract import text
from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.agents import definition
from cyberlegion.legion.agents.definition import Definition
from cyberlegion.legion.agents.faults import Fault, InvalidDefinition

Path = str | os.PathLike[str]

_SUBFOLDERS = (".agents/agents", ".claude/agents")


@dataclass(frozen=True)
class Broken:
    """A file that gave no definition, or a folder that could not be listed."""

    name: str
    path: str
    error: CodedError


def folders(cwd: Path, home: Path) -> list[str]:
    """The folders to search, nearest first, whether or not they exist."""
    unique: dict[str, str] = {}
    for base in [*_up_to_repository_root(os.path.abspath(cwd)), os.path.abspath(home)]:
        for subfolder in _SUBFOLDERS:
            path = os.path.join(base, subfolder)
            unique.setdefault(os.path.realpath(path), path)
    return list(unique.values())


def scan(cwd: Path, home: Path, folder: Path | None = None) -> tuple[list[Definition], list[Broken]]:
    """The definitions that nothing nearer shadows, by name, and all that is broken, nearest first."""
    good: list[Definition] = []
    broken: list[Broken] = []
    taken: set[str] = set()
    for files in _by_folder(cwd, home, folder):
        good += [file for file in files if isinstance(file, Definition) and _names(file)[0] not in taken]
        broken += [file for file in files if isinstance(file, Broken)]
        taken.update(name for file in files for name in _names(file))
    return sorted(good, key=lambda each: (each.name.casefold(), each.path)), broken


def find(name: str, cwd: Path, home: Path, folder: Path | None = None) -> Definition:
    """The definition with this `name` or file stem. With `folder`, only that folder is searched."""
    wanted = _comparable(name)
    known: set[str] = set()
    for files in _by_folder(cwd, home, folder):
        if matches := [file for file in files if wanted and wanted in _names(file)]:
            return _best(wanted, matches)
        known.update(name for file in files if isinstance(file, Definition) for name in _names(file))
    raise _not_found(wanted, known, folder)


def _up_to_repository_root(cwd: str) -> list[str]:
    chain = [cwd]
    # `.git` is a file in a linked worktree or a submodule.
    while not os.path.exists(os.path.join(chain[-1], ".git")):
        parent = os.path.dirname(chain[-1])
        if parent == chain[-1]:
            return [cwd]
        chain.append(parent)
    return chain


def _by_folder(cwd: Path, home: Path, only: Path | None) -> Iterator[list[Definition | Broken]]:
    for folder in folders(cwd, home) if only is None else [os.path.abspath(os.path.join(cwd, only))]:
        try:
            names = sorted(os.listdir(folder))
        except OSError as error:
            failure = CodedError("path-not-found", f"can't list {folder}: {text.reason(error)}")
            if only is not None:
                raise failure from None
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                yield [Broken("", folder, failure)]
            continue
        # Hidden files are editors' locks and macOS's `._` companions.
        visible = (name for name in names if name.lower().endswith(".md") and not name.startswith("."))
        yield [_load(os.path.join(folder, name)) for name in visible]


def _load(path: str) -> Definition | Broken:
    try:
        return definition.load(path)
    except InvalidDefinition as error:
        return Broken(error.name or definition.stem(path), path, error)
    except CodedError as error:
        if error.code != "path-not-found":
            return Broken(definition.stem(path), path, error)
    if os.path.exists(path):
        fault = Fault(None, "it can't be opened", "make it readable")
    else:
        fault = Fault(None, "it is a link that leads nowhere", "repair or remove the link")
    return Broken(definition.stem(path), path, InvalidDefinition(path, [fault]))


def _names(file: Definition | Broken) -> tuple[str, str]:
    """A file's declared name and its stem. A folder that could not be listed answers to neither."""
    return _comparable(file.name), _comparable(definition.stem(file.path)) if file.name else ""


def _comparable(name: str) -> str:
    # macOS may spell an accent in a file's name as two code points.
    return unicodedata.normalize("NFC", name)


def _best(wanted: str, matches: list[Definition | Broken]) -> Definition:
    """Among one folder's matches: by both name and stem, else by name, else by stem."""
    ranks = [[name == wanted for name in _names(file)] for file in matches]
    top = max(ranks)
    best = [file for file, rank in zip(matches, ranks, strict=True) if rank == top]
    chosen = best[0]
    if isinstance(chosen, Broken):
        raise chosen.error
    rivals = [file.path for file in best if os.path.realpath(file.path) != os.path.realpath(chosen.path)]
    if rivals:
        problem = f"it shares the name {quoted(wanted)} with {', '.join(rivals)}"
        raise InvalidDefinition(chosen.path, [Fault(None, problem, "rename one, or ask for its file's stem")])
    return chosen


def _not_found(wanted: str, known: set[str], folder: Path | None) -> CodedError:
    folded = {name.casefold(): name for name in sorted(known)}
    close = [folded[name] for name in difflib.get_close_matches(wanted.casefold(), folded)]
    hint = f"; did you mean {' or '.join(map(quoted, close))}?" if close else ""
    listing = "cyberlegion agent list"
    return CodedError(
        "agent-not-found",
        f"no definition is named {quoted(wanted)}{hint}",
        [listing if folder is None else command_line(f"{listing} --dir", os.fspath(folder))],
        candidates=[{"name": name} for name in close],
    )
