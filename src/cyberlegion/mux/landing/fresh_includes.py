"""Keeping a bench's `.worktreeinclude` copies equal to their originals. Only what changed is copied."""

from __future__ import annotations

import json
import os
import shutil

from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import read_note
from cyberlegion.mux.worktrees import includes
from cyberlegion.mux.worktrees.on_disk import delete

_RECORD = "cyber-mux-copies.json"


def refresh(git: Git, git_dir: str, source: str) -> None:
    """A path that the bench tracks, or would not ignore, gets no copy."""
    before = json.loads(read_note(git_dir, _RECORD) or "{}")
    wanted = set(includes.named(source)) if source else set()
    if not wanted and not before:
        return
    blockers = {path: _blocker(git.folder, path) for path in wanted.union(before)}
    removed = includes.among_ignored(git, sorted(set(filter(None, blockers.values()))))
    for path in removed:
        delete(os.path.join(git.folder, path))
    reachable = [path for path, blocker in blockers.items() if not blocker or blocker in removed]

    now = {}
    for path in includes.among_ignored(git, reachable):
        original, copy = os.path.join(source, path), os.path.join(git.folder, path)
        if path not in wanted:
            delete(copy)
            continue
        stamp = _stamp(original)
        if before.get(path) != stamp + _stamp(copy):
            delete(copy)
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            shutil.copy2(original, copy, follow_symlinks=False)
        now[path] = stamp + _stamp(copy)
    record = os.path.join(git_dir, _RECORD)
    with open(f"{record}.new", "w") as file:
        json.dump(now, file)
    os.replace(file.name, record)


def _blocker(root: str, path: str) -> str | None:
    """The link, file or submodule that stands where `path` needs a plain folder."""
    parts = path.split("/")
    for depth in range(1, len(parts)):
        parent = os.path.join(root, *parts[:depth])
        if os.path.islink(parent) or os.path.isfile(parent) or os.path.isfile(f"{parent}/.git"):
            return "/".join(parts[:depth])
    return None


def _stamp(path: str) -> list[int]:
    if not os.path.lexists(path):
        return []
    facts = os.lstat(path)
    return [facts.st_ino, facts.st_mode, facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns]
