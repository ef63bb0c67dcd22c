"""Which of a person's files a move from one commit to another would touch.

It only reads. What it does itself grows with the move and with what is staged, not with the checkout.
"""

from __future__ import annotations

import errno
import os
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from cyberlegion.contract.spelling import folded
from cyberlegion.mux.git import records
from cyberlegion.mux.landing.plumbing import Plumbing

_RAW = ("-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none")


@dataclass(frozen=True)
class Entry:
    """What a tree or an index has at a path. It is false where that is nothing."""

    mode: str
    id: str

    def __bool__(self) -> bool:
        return self.mode != "000000"

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True)
class Change:
    old: Entry
    new: Entry
    unmerged: bool


def between(git: Plumbing, old: str, new: str) -> dict[str, Change]:
    return _changes(git.paths("diff-tree", *_RAW, old, new, "--", to="compare two commits"))


def staged(git: Plumbing, commit: str) -> dict[str, Change]:
    return _changes(git.paths("diff-index", "--cached", *_RAW, commit, "--", to="look for edits"))


def _changes(fields: list[str]) -> dict[str, Change]:
    changes = {}
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, letter = header[1:].split()
        changes[path] = Change(Entry(old_mode, old_id), Entry(new_mode, new_id), letter == "U")
    return changes


def overlap(git: Plumbing, changes: Mapping[str, Change], in_index: Mapping[str, Change]) -> list[str]:
    """The paths in the way of `changes`, given what is staged."""
    folders = {folder for path in changes for folder in parents(path)}
    found = {
        path
        for path, change in in_index.items()
        if change.unmerged
        or path in changes
        or path in folders
        or not changes.keys().isdisjoint(parents(path))
    }
    present, missing = {}, set()
    leaving = _Leaving(
        git.folder, [path for path, change in changes.items() if change.old and not change.new]
    )
    for path, change in changes.items():
        if blocker := file_above(git.folder, path):
            if blocker not in leaving:
                found.add(blocker)
        elif not os.path.lexists(os.path.join(git.folder, path)):
            if change.old:
                missing.add(path)
        elif not change.old:
            found.update(_occupants(git.folder, path, change.new, leaving))
        elif change.old.is_submodule and not change.new.is_submodule:
            # Its folder may hold anything, down to commits that exist nowhere else.
            if not _is_empty_folder(os.path.join(git.folder, path)):
                found.add(path)
        else:
            present[path] = change.old
    found.update(differing(git, present))
    if missing:
        # Those that a sparse checkout leaves out are not listed.
        found.update(missing.intersection(git.paths("ls-files", "-z", "--deleted", to="look for edits")))
    return sorted(found)


def differing(git: Plumbing, entries: Mapping[str, Entry]) -> set[str]:
    """The paths whose files are not those entries.

    It uses an index of these alone, so contents are compared, and no mark in the real one hides an edit.
    """
    if not entries:
        return set()
    with tempfile.TemporaryDirectory(prefix="cyber-mux-") as folder:
        git = git.on_index(os.path.join(folder, "index"), "core.splitIndex", "core.sparseCheckout")
        set_entries(git, entries)
        return set(git.paths("ls-files", "-z", "--modified", to="look for edits"))


def set_entries(git: Plumbing, entries: Mapping[str, Entry]) -> None:
    """Put them in git's index, with no marks and no record of a file's size or time."""
    if entries:
        rows = (f"{entry.mode} {entry.id}\t{path}" for path, entry in entries.items())
        git.run("update-index", "-z", "--index-info", stdin=records(rows), to="write an index")


def parents(path: str) -> Iterator[str]:
    """The folders above it, outermost first."""
    parts = path.split("/")
    return ("/".join(parts[:depth]) for depth in range(1, len(parts)))


def file_above(root: str, path: str) -> str | None:
    """The file or symlink that stands where `path` needs a folder."""
    for parent in parents(path):
        try:
            if not stat.S_ISDIR(os.lstat(os.path.join(root, parent)).st_mode):
                return parent
        except OSError as error:
            # A commit may have a name that is too long for this file system.
            if error.errno not in (errno.ENOENT, errno.ENAMETOOLONG):
                raise
            break
    return None


def exists(root: str, path: str) -> bool:
    """Whether something is at that path, reached through no symlink."""
    return not file_above(root, path) and os.path.lexists(os.path.join(root, path))


class _Leaving:
    """The tracked files that the move deletes, under any spelling that the file system takes for theirs."""

    def __init__(self, root: str, paths: Iterable[str]) -> None:
        self._root = root
        self._paths = set(paths)
        self._spellings = {folded(path): path for path in self._paths}
        self.folders = {folded(folder) for path in self._paths for folder in parents(path)}

    def __contains__(self, path: str) -> bool:
        if path in self._paths:
            return True
        other = self._spellings.get(folded(path))
        if other is None or not exists(self._root, other):
            return False
        return os.path.samestat(*(os.lstat(os.path.join(self._root, each)) for each in (path, other)))


def _occupants(root: str, path: str, new: Entry, leaving: _Leaving) -> Iterator[str]:
    """What would still be at `path`, or below it, once the move's deletions are made."""
    full = os.path.join(root, path)
    if path in leaving or (new.is_submodule and _is_empty_folder(full)):
        return
    if os.path.islink(full) or not os.path.isdir(full) or folded(path) not in leaving.folders:
        yield path
        return
    for name in os.listdir(full):
        yield from _occupants(root, f"{path}/{name}", new, leaving)


def _is_empty_folder(path: str) -> bool:
    return not os.path.islink(path) and os.path.isdir(path) and not os.listdir(path)
