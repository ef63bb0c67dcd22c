"""Writing a move's files in a checkout, and taking them back. `git` is on a draft of its index."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from contextlib import suppress

from cyberlegion.mux.git import failure, records
from cyberlegion.mux.landing import overlap
from cyberlegion.mux.landing.overlap import Change, Entry
from cyberlegion.mux.landing.plumbing import Plumbing
from cyberlegion.mux.programs import Finished

# git says these before it has written anything.
_REFUSALS = (
    b"not uptodate. Cannot merge",
    b"would be overwritten",
    b"would be removed",
    b"would lose untracked",
)
_EMPTY_BLOBS = ("e69de29bb2d1d6434b8b", "473a0f4c3be8a93681a2")
_PAGE = 4096


def write(git: Plumbing, old: str, new: str, clean: Mapping[str, Entry], keep: Mapping[str, Entry]) -> bool:
    """False if git refused, with nothing written.

    `clean` are the files of the move that were found unedited. `keep` are staged files that a sparse
    checkout's patterns might remove.
    """
    # git leaves in place a file that it can't tell is unedited. It never can of one that is yet to be added.
    keep = {path: entry for path, entry in keep.items() if not entry.id.startswith(_EMPTY_BLOBS)}

    def attempt() -> Finished:
        overlap.set_entries(git, keep)
        return git.attempt("read-tree", "-m", "-u", "--no-recurse-submodules", old, new)

    finished = attempt()
    if _refused(finished):
        # A file that was only touched counts as edited, until git has read it again.
        overlap.set_entries(git, clean)
        git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        finished = attempt()
    if _refused(finished):
        return False
    # It only warns of a file that it could not delete.
    if finished.status != 0 or b"unable to unlink" in finished.stderr:
        raise failure(finished, f"update the files in {git.folder}")
    return True


def _refused(finished: Finished) -> bool:
    return finished.status > 0 and any(sign in finished.stderr for sign in _REFUSALS)


def take_back(git: Plumbing, changes: Mapping[str, Change], present: Collection[str], cut: bool) -> None:
    """Put back each entry and file that is as the move left it. What the person has changed since stays.

    `present` were on disk before the move. With `cut`, git may have been stopped in the middle of a file.
    """
    root = git.folder
    in_index = overlap.staged(git, "HEAD")
    changes = {path: change for path, change in changes.items() if in_index.get(path, change) == change}
    overlap.set_entries(git, {path: change.old for path, change in changes.items() if path in in_index})
    left_out = [path for path, change in changes.items() if change.old and path not in present]
    if left_out:
        git.run("update-index", "--skip-worktree", "-z", "--stdin", stdin=records(left_out), to="undo a move")

    on_disk = {path: change for path, change in changes.items() if overlap.exists(root, path)}
    written = {path: change.new for path, change in on_disk.items() if change.new}
    ours = written.keys() - overlap.differing(git, written)
    if cut:
        short = {path for path in written.keys() - ours if _is_cut_short(git, path, written[path])}
        before = {path: changes[path].old for path in short if changes[path].old}
        ours |= (short - before.keys()) | overlap.differing(git, before)
    for path in ours:
        _remove(root, path, written[path])
    for path in changes.keys() - set(present):
        for folder in reversed(list(overlap.parents(path))):
            with suppress(OSError):
                os.rmdir(os.path.join(root, folder))

    gone = [
        path
        for path in present
        if path in changes and not overlap.file_above(root, path) and not overlap.exists(root, path)
    ]
    if gone:
        git.run("checkout-index", "-u", "-z", "--stdin", stdin=records(gone), to=f"restore files in {root}")


def _is_cut_short(git: Plumbing, path: str, entry: Entry) -> bool:
    """Whether it is whole pages from the start of that entry, which is what an interrupted write leaves."""
    full = os.path.join(git.folder, path)
    if os.path.islink(full) or not os.path.isfile(full) or os.path.getsize(full) % _PAGE:
        return False
    if os.path.getsize(full) == 0:
        return True
    with open(full, "rb") as file:
        return git.attempt("cat-file", "--filters", f"--path={path}", entry.id).stdout.startswith(file.read())


def _remove(root: str, path: str, entry: Entry) -> None:
    if entry.is_submodule:
        with suppress(OSError):
            os.rmdir(os.path.join(root, path))
    else:
        os.unlink(os.path.join(root, path))
