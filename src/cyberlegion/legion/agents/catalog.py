"""Where definitions live, and which one a name means.

The nearest folder with a file that answers to a name decides, even if that file is broken: falling through
would start a different agent from the one that was meant. A name is only ever compared with what a folder
lists, never joined to a path. One bad file never hides the others.
"""

from __future__ import annotations

import difflib
import os
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from cyberlegion.contract import text
from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.agents import definition, front_matter, plugins
from cyberlegion.legion.agents.definition import Definition
from cyberlegion.legion.agents.faults import Fault, InvalidDefinition

Path = str | os.PathLike[str]

_SUBFOLDERS = (".agents/agents", ".claude/agents")
Env = Mapping[str, str]


@dataclass(frozen=True)
class Broken:
    """A file that gave no definition, or a folder that could not be listed."""

    name: str
    path: str
    error: CodedError


def folders(cwd: Path, home: Path, env: Env | None = None) -> list[str]:
    """The folders to search, nearest first, whether or not they exist."""
    home = os.path.abspath(home)
    projects = _up_to_repository_root(os.path.abspath(cwd))
    paths = [os.path.join(base, subfolder) for base in [*projects, home] for subfolder in _SUBFOLDERS]
    paths.insert(-1, os.path.join(plugins.claude_folder(home, env or {}), "agents"))
    unique: dict[str, str] = {}
    for path in paths:
        unique.setdefault(os.path.realpath(path), path)
    return list(unique.values())


def scan(
    cwd: Path, home: Path, folder: Path | None = None, env: Env | None = None
) -> tuple[list[Definition], list[Broken]]:
    """The definitions that nothing nearer shadows, by name, and all that is broken, nearest first."""
    good: list[Definition] = []
    broken: list[Broken] = []
    taken: set[str] = set()
    for files in _by_folder(cwd, home, folder, env or {}):
        good += [file for file in files if isinstance(file, Definition) and _names(file)[0] not in taken]
        broken += [file for file in files if isinstance(file, Broken)]
        taken.update(name for file in files for name in _names(file))
    return sorted(good, key=lambda each: (each.name.casefold(), each.path)), broken


def find(name: str, cwd: Path, home: Path, folder: Path | None = None, env: Env | None = None) -> Definition:
    """The definition with this `name` or file stem. With `folder`, only that folder is searched."""
    wanted = _comparable(name)
    known: set[str] = set()
    for files in _by_folder(cwd, home, folder, env or {}):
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


def _by_folder(cwd: Path, home: Path, only: Path | None, env: Env) -> Iterator[list[Definition | Broken]]:
    """Each folder's own files, then those of all its subfolders; and last, those of all plugins."""
    seen: set[str] = set()
    for folder in folders(cwd, home, env) if only is None else [os.path.abspath(os.path.join(cwd, only))]:
        try:
            paths, subfolders = _listed(folder, seen)
        except OSError as error:
            failure = _unlisted(folder, error)
            if only is not None:
                raise failure.error from None
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                yield [failure]
            continue
        yield [_load(path) for path in paths if _is_definition(path, needs_keys=False)]
        yield _below(subfolders, seen, needs_keys=True)
    if only is None:
        enabled = plugins.enabled(_up_to_repository_root(os.path.abspath(cwd)), os.fspath(home), env)
        yield [file for plugin in enabled for file in _of_plugin(plugin)]


def _listed(folder: str, seen: set[str]) -> tuple[list[str], list[str]]:
    """A folder's Markdown files and its subfolders; none if a link has led to it before."""
    names = sorted(os.listdir(folder))
    if (real := os.path.realpath(folder)) in seen:
        return [], []
    seen.add(real)
    files, subfolders = [], []
    for name in names:
        path = os.path.join(folder, name)
        if name.lower().endswith(".md"):
            # Hidden files are editors' locks and macOS's `._` companions.
            if not name.startswith("."):
                files.append(path)
        elif name != ".git" and os.path.isdir(path):
            subfolders.append(path)
    return files, subfolders


def _below(tops: list[str], seen: set[str], *, needs_keys: bool) -> list[Definition | Broken]:
    """What is in these folders, at any depth."""
    files: list[Definition | Broken] = []
    waiting = list(tops)
    while waiting:
        folder = waiting.pop(0)
        try:
            paths, subfolders = _listed(folder, seen)
        except OSError as error:
            files.append(_unlisted(folder, error))
            continue
        files += [_load(path) for path in paths if _is_definition(path, needs_keys=needs_keys)]
        waiting += subfolders
    return files


def _unlisted(folder: str, error: OSError) -> Broken:
    return Broken("", folder, CodedError("path-not-found", f"can't list {folder}: {text.reason(error)}"))


def _is_definition(path: str, *, needs_keys: bool) -> bool:
    """False for the notes that lie among definitions. A README is one only if it declares a name."""
    is_readme = definition.stem(path).lower().partition(".")[0] == "readme"
    if not (is_readme or needs_keys):
        return True
    try:
        entries, _, _ = front_matter.split(text.read_file(path, definition.LIMIT))
    except CodedError:
        return not is_readme
    keys = {entry.key for entry in entries}
    return "name" in keys if is_readme else bool(keys & set(front_matter.KEYS))


def _of_plugin(plugin: plugins.Plugin) -> Iterator[Definition | Broken]:
    """Each is named as Claude Code names it: PLUGIN:SUBFOLDER:NAME."""
    found: dict[str, tuple[Definition | Broken, list[str]]] = {}
    for source in plugin.sources:
        if os.path.isdir(source):
            for file in _below([source], set(), needs_keys=False):
                found.setdefault(file.path, (file, os.path.relpath(file.path, source).split(os.sep)[:-1]))
        elif source.lower().endswith(".md"):
            found.setdefault(source, (_load(source), []))
    for file, subfolders in found.values():
        name = file.name and ":".join([plugin.name, *subfolders, file.name])
        if isinstance(file, Definition):
            instructions = file.instructions.replace("${CLAUDE_PLUGIN_ROOT}", plugin.root)
            yield replace(file, name=name, instructions=instructions)
        else:
            yield replace(file, name=name)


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
        fix = "rename one, or ask for its file's stem"
        if len({file.name for file in best}) == len(best):
            fix = f"ask for {' or '.join(quoted(file.name) for file in best)}"
        raise InvalidDefinition(chosen.path, [Fault(None, problem, fix)])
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
