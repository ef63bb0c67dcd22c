"""What would make deleting a worktree fail halfway, or destroy something that git never looked at."""

from __future__ import annotations

import glob
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from cyberlegion.mux.worktrees.on_disk import OnDisk


def closed_folders(on_disk: OnDisk) -> list[str]:
    """Folders that we can't read or can't empty, and mounts. git passes over the first with a warning."""
    found = [os.path.relpath(path, on_disk.path) for path in _closed(on_disk.path)] if on_disk.present else []
    return sorted(found) + sorted(_closed(on_disk.private_dir))


def unreadable_files(on_disk: OnDisk, paths: list[str]) -> list[str]:
    files = {path: os.path.join(on_disk.path, path) for path in paths}
    return [
        path
        for path, file in files.items()
        if os.path.isfile(file) and not os.path.islink(file) and not os.access(file, os.R_OK)
    ]


def only_keys(on_disk: OnDisk) -> list[str]:
    """git-crypt keys that no other checkout has. Without them, what was committed can't be read."""
    ours = _keys(glob.escape(on_disk.private_dir))
    if not ours:
        return []
    common = glob.escape(on_disk.common_dir)
    everyones = _keys(common) + _keys(os.path.join(common, "worktrees", "*"))
    # A link to one of ours is no copy.
    others = [key for key in everyones if not os.path.realpath(key).startswith(on_disk.private_dir + os.sep)]
    held = {Path(key).read_bytes() for key in others}
    return [key for key in ours if Path(key).read_bytes() not in held]


def _keys(git_dirs: str) -> list[str]:
    return sorted(filter(os.path.isfile, glob.glob(os.path.join(git_dirs, "git-crypt", "keys", "*"))))


def _closed(root: str) -> Iterator[str]:
    pending = [root]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = list(listing)
            if (
                os.access(folder, os.X_OK)
                and not os.path.ismount(folder)
                and _can_be_emptied(folder, entries)
            ):
                pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
            else:
                yield folder
        except PermissionError:
            yield folder
        except FileNotFoundError:
            # A build that still runs there has deleted it.
            continue


def _can_be_emptied(folder: str, entries: list[os.DirEntry[str]]) -> bool:
    """One of our own can, since we may change its mode."""
    facts, user = os.stat(folder), os.geteuid()
    if not entries or facts.st_uid == user:
        return True
    if not os.access(folder, os.W_OK):
        return False
    if facts.st_mode & stat.S_ISVTX and user != 0:
        return all(entry.stat(follow_symlinks=False).st_uid == user for entry in entries)
    return True
