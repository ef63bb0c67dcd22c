"""Git worktrees: planned, made, examined and removed without losing a commit or an edit."""

from cyberlegion.mux.worktrees.changes import check_committable, commit_edits, edits, untouched
from cyberlegion.mux.worktrees.making import create, plan
from cyberlegion.mux.worktrees.moves import follow
from cyberlegion.mux.worktrees.on_disk import is_displaced
from cyberlegion.mux.worktrees.places import if_kept
from cyberlegion.mux.worktrees.record import Worktree
from cyberlegion.mux.worktrees.recovery import recover
from cyberlegion.mux.worktrees.removal import check_removable, remove

__all__ = [
    "Worktree",
    "check_committable",
    "check_removable",
    "commit_edits",
    "create",
    "edits",
    "follow",
    "if_kept",
    "is_displaced",
    "plan",
    "recover",
    "remove",
    "untouched",
]
