"""Which git checkout a folder is in, read from git's own files.

Every checkout of one repository gives the same `main`. Paths have their symlinks resolved.

This is on the path of every send, so it starts no program and imports nothing of weight.
"""

from __future__ import annotations

import os

# A caller that runs from a git hook or alias inherits these, which point git away from its folder.
REDIRECTING = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "PREFIX", "NAMESPACE", "IMPLICIT_WORK_TREE"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "SHALLOW_FILE", "CONFIG"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS", "GRAFT_FILE"),
    )
)


class Checkout:
    """`root` is the top of this worktree. `main` is the main checkout, or else the repository's folder.

    `git_dir` holds what is private to this worktree, and `common_dir` what all of them share. With
    `in_reftable`, `branch` is None whatever is checked out, and only git can tell it.
    """

    # Not a dataclass: that import would add over 5% to a send.
    __slots__ = ("root", "main", "branch", "git_dir", "common_dir", "in_reftable")

    def __init__(self, root: str, main: str, branch: str | None, git_dir: str, common_dir: str) -> None:
        self.root = root
        self.main = main
        # A repository that keeps its refs in a reftable has this placeholder in HEAD.
        self.in_reftable = branch == ".invalid"
        self.branch = None if self.in_reftable else branch
        self.git_dir = git_dir
        self.common_dir = common_dir


def locate(cwd: str) -> Checkout | None:
    """The innermost checkout or bare repository that holds `cwd`, if any does."""
    try:
        folder = os.path.realpath(cwd, strict=True)
    except (OSError, ValueError):
        return None
    while True:
        checkout = checkout_at(folder)
        parent = os.path.dirname(folder)
        if checkout is not None or parent == folder:
            return checkout
        folder = parent


def checkout_at(folder: str) -> Checkout | None:
    """The checkout or bare repository whose top is exactly `folder`."""
    dot_git = os.path.join(folder, ".git")
    link = read_note(dot_git)
    if link.startswith("gitdir: "):
        return _checkout(folder, os.path.join(folder, link.removeprefix("gitdir: ")))
    if os.path.isdir(dot_git):
        return _checkout(folder, dot_git)
    if os.path.basename(folder) != ".git" and os.path.isdir(os.path.join(folder, "objects")):
        return _checkout(folder, folder)
    return None


def read_note(*path: str) -> str:
    """One of git's small files, without its last line end. Empty if it can't be read."""
    try:
        with open(os.path.join(*path), "rb") as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except (OSError, ValueError):
        return ""


def _checkout(root: str, git_dir: str) -> Checkout | None:
    head = read_note(git_dir, "HEAD")
    if not head:
        return None
    git_dir = os.path.realpath(git_dir)
    common_dir = os.path.realpath(os.path.join(git_dir, read_note(git_dir, "commondir")))
    if not os.path.isdir(os.path.join(common_dir, "refs")):
        return None
    branch = head.removeprefix("ref: refs/heads/")
    return Checkout(root, _main(common_dir), None if branch == head else branch, git_dir, common_dir)


def _main(common_dir: str) -> str:
    if os.path.basename(common_dir) == ".git":
        return os.path.dirname(common_dir)
    # A submodule's repository lies inside its parent's, and names its checkout in `core.worktree`.
    # Making the checkout sparse moves that setting to a file of its own.
    section = ""
    for line in f"{read_note(common_dir, 'config.worktree')}\n{read_note(common_dir, 'config')}".split("\n"):
        name, _, value = (part.strip() for part in line.partition("="))
        if name.startswith("["):
            section = name.lower()
        elif section == "[core]" and name.lower() == "worktree":
            return os.path.realpath(os.path.join(common_dir, _unquoted(value)))
    return common_dir


def _unquoted(value: str) -> str:
    """A setting's value, which git writes with backslashes before quotes and backslashes."""
    parts = ('"'.join(piece.replace('"', "") for piece in part.split('\\"')) for part in value.split("\\\\"))
    return "\\".join(parts)
