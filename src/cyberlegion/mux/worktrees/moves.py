"""Finding a worktree's repository again after it was moved or renamed.

A repository is taken for the moved one only if its own register names the worktree.
"""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace

from cyberlegion.mux.git import Git, locked
from cyberlegion.mux.repository import Checkout, checkout_at, locate
from cyberlegion.mux.worktrees import submodules
from cyberlegion.mux.worktrees.on_disk import OnDisk, file_errors, registration
from cyberlegion.mux.worktrees.record import Worktree


def follow(worktree: Worktree, cwd: str) -> Worktree:
    """The worktree as it is now, with git's links mended. The same one if nothing is known to have moved.

    The repository is looked for through the worktree, around `cwd`, and beside its old place.
    """
    with file_errors("look for the moved repository"):
        if not _is_lost(worktree):
            return worktree
        for candidates in ([checkout_at(worktree.path)], [locate(cwd)], _neighbours(worktree.main)):
            found = [moved for each in candidates if each and (moved := _within(each, worktree))]
            # Of two copies, neither is known to be the real one.
            if len({moved.main for moved in found}) == 1:
                _mend(found[0])
                return found[0]
    return worktree


def _is_lost(worktree: Worktree) -> bool:
    old = checkout_at(worktree.main)
    # Another repository may have taken the old place.
    return old is None or (os.path.isdir(worktree.path) and not registration(old.common_dir, worktree.path))


def _neighbours(main: str) -> list[Checkout | None]:
    parent = os.path.dirname(main)
    with suppress(OSError):
        return [checkout_at(os.path.join(parent, name)) for name in os.listdir(parent)]
    return []


def _within(checkout: Checkout, worktree: Worktree) -> Worktree | None:
    """The worktree as that repository has it: where it was, or moved along with the repository."""
    along = os.path.normpath(os.path.join(checkout.main, os.path.relpath(worktree.path, worktree.main)))
    renamed_too = os.path.join(f"{checkout.main}.worktrees", os.path.basename(worktree.path))
    places = [worktree.path] if os.path.lexists(worktree.path) else [along, renamed_too, worktree.path]
    path = next((place for place in places if os.path.isdir(place)), worktree.path)
    # A folder that git can still follow to another repository belongs to that one.
    owner = checkout_at(path)
    if owner and owner.common_dir != checkout.common_dir:
        return None
    if not (registration(checkout.common_dir, worktree.path) or registration(checkout.common_dir, path)):
        return None
    if Git(checkout.root, checkout.git_dir).commit_of(worktree.base) is None:
        return None
    source = worktree.source if checkout_at(worktree.source) else checkout.main
    return replace(worktree, main=checkout.main, path=path, source=source)


def _mend(worktree: Worktree) -> None:
    if not os.path.isdir(worktree.path):
        return
    on_disk = OnDisk(worktree)
    with locked(on_disk.common_dir):
        on_disk.repository.run("worktree", "repair", worktree.path, to="reconnect the moved worktree")
        on_disk = OnDisk(worktree)
        if on_disk.present:
            submodules.reconnect(on_disk.git, on_disk.private_dir)
