"""Deleting a branch that has served its purpose, so that its commits stay reachable."""

from __future__ import annotations

from cyberlegion.mux.git import Git, locked
from cyberlegion.mux.repository import checkout_at
from cyberlegion.mux.worktrees import removal


def branches_under(repo: str, prefix: str) -> dict[str, str]:
    """Each one's name and tip."""
    listing = ["for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", f"refs/heads/{prefix}"]
    return dict(row.split(" ") for row in Git(repo).lines(*listing, to="list the branches"))


def retire(repo: str, branch: str, landed: str | None = None) -> str | None:
    """Gives the ref that saves what no other branch has of it. git refuses for one that is checked out.

    `landed` is a commit whose work a branch has, if only as a squash.
    """
    git, checkout = Git(repo), checkout_at(repo)
    if not (checkout and (tip := git.commit_of(f"refs/heads/{branch}"))):
        return None
    others = [f"--exclude={branch}", "--branches", f"--glob={removal.SAVED}"]
    with locked(checkout.common_dir):
        is_spare = tip == landed or removal.is_reachable(git, tip, *others)
        saved = None if is_spare else removal.keep(git, branch, tip)
        git.ask("branch", "--delete", "--force", "--", branch)
    return saved
