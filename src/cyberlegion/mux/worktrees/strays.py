"""Work that may have gone on outside a worktree, after that was moved or made again.

With the worktree gone, its branch is taken for all of its work. That must not leave anything out unsaid.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.mux.git import of_repository
from cyberlegion.mux.repository import checkout_at, read_note
from cyberlegion.mux.worktrees import places
from cyberlegion.mux.worktrees.index import status
from cyberlegion.mux.worktrees.on_disk import TOKEN_FILE, OnDisk, file_errors, folder_of, private_dirs
from cyberlegion.mux.worktrees.record import Worktree


def find(on_disk: OnDisk) -> list[str]:
    """The folders that may be its successors, and have edits or commits that its branch lacks."""
    if on_disk.present:
        return []
    folders = places.moved_by_hand(on_disk)
    for private_dir in private_dirs(on_disk.common_dir):
        folder, token = folder_of(private_dir), read_note(private_dir, TOKEN_FILE)
        was_moved = token and token == on_disk.worktree.token
        was_remade = not token and on_disk.is_replaced and folder == on_disk.path
        if was_moved or was_remade:
            folders.append(folder)
    return sorted(folder for folder in folders if _has_more(folder, on_disk.worktree.branch))


def refuse(worktree: Worktree) -> None:
    with file_errors("look for edits"):
        folders = find(OnDisk(worktree))
    if folders:
        message = (
            f"the worktree was moved or made again, and {folders[0]} has work that its branch "
            f"{quoted(worktree.branch)} lacks; commit that there, then use the branch you mean by its name"
        )
        look = [command_line("git -C", folders[0], "status")]
        raise CodedError("worktree-dirty", message, look, details={"worktree": folders[0], "paths": []})


def _has_more(folder: str, branch: str) -> bool:
    checkout = checkout_at(folder)
    if checkout is None:
        return False
    git = of_repository(checkout)
    return git.ask("merge-base", "--is-ancestor", "HEAD", f"refs/heads/{branch}") is None or bool(status(git))
