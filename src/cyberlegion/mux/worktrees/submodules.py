"""Giving a new worktree the submodules that its source has checked out, with no network.

Each gets a repository of its own, where git would put it, copied from the source's. A clone would
lose the remotes, filters and keys, and a shallow or partial repository can't be cloned whole. Objects
are hard links where the file system allows, so the copy is cheap and outlives the source.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import Checkout, checkout_at

DRAFT = ".cyber-mux-draft"
_IMMUTABLE = ("objects", "lfs/objects")
_COPIED = ("HEAD", "config", "refs", "packed-refs", "reftable", "shallow", "info", "hooks", "git-crypt")


def copy_into(git: Git, git_dir: str, source: str) -> None:
    """Fill the submodules of the checkout that `git` runs in, and theirs, from the checkout `source`."""
    paths = declared(git)
    if not paths:
        return
    rows = git.paths("ls-files", "-z", "--stage", to="list the submodules")
    recorded = {row.partition("\t")[2]: row.split()[1] for row in rows if row.startswith("160000 ")}
    for name, path in paths.items():
        folder = os.path.join(git.folder, path)
        original = in_source(git, source, name, path)
        # A sparse checkout may leave the folder out, and a checkout hook may have filled it.
        if original and path in recorded and os.path.isdir(folder) and not os.listdir(folder):
            own_dir = os.path.join(git_dir, "modules", name)
            fill(git.at(folder, own_dir), own_dir, original, recorded[path])
            copy_into(git.at(folder, own_dir), own_dir, original.root)


def in_source(git: Git, source: str, name: str, path: str) -> Checkout | None:
    """That submodule in the checkout `source`, where it may have another path."""
    # The source's file may be in the middle of a merge.
    with suppress(CodedError):
        path = declared(git.at(source)).get(name, path)
    return checkout_at(os.path.join(source, path))


def reconnect(git: Git, git_dir: str) -> None:
    """Mend the links between each submodule's folder and its repository, after either has moved."""
    for name, path in declared(git).items():
        folder, own_dir = os.path.join(git.folder, path), os.path.join(git_dir, "modules", name)
        is_inside = os.path.realpath(folder).startswith(git.folder + os.sep)
        if is_inside and os.path.isfile(os.path.join(folder, ".git")) and os.path.isdir(own_dir):
            _name_folder(git, own_dir, folder)
            name_repository(folder, own_dir)
            reconnect(git.at(folder, own_dir), own_dir)


def declared(git: Git) -> dict[str, str]:
    """Each submodule's name and path. As in git, a name that leads out of `modules` counts for nothing."""
    file = os.path.join(git.folder, ".gitmodules")
    if not os.path.isfile(file):
        return {}
    settings = git.at("/").paths("config", "-z", "--file", file, "--list", to="read .gitmodules")
    found = {}
    for key, _, path in (setting.partition("\n") for setting in settings):
        name = key.removeprefix("submodule.").removesuffix(".path")
        if key == f"submodule.{name}.path" and not {"", ".", ".."} & set(name.split("/")):
            found[name] = path
    return found


def fill(git: Git, own_dir: str, original: Checkout, commit: str) -> None:
    if git.at(original.root, original.git_dir).commit_of(commit) is None:
        raise CodedError(
            "git-failed",
            f"the submodule {original.root} lacks commit {commit}, which the worktree needs; fetch it there",
            [command_line("git -C", original.root, "fetch")],
        )
    # Until it is renamed, a crash leaves nothing that looks like a repository with work in it.
    draft = os.path.join(os.path.dirname(own_dir), DRAFT)
    _copy_repository(original.common_dir, draft)
    _name_folder(git, draft, git.folder)
    _start_afresh(git.at(git.folder, draft), commit, original.root)
    os.rename(draft, own_dir)
    name_repository(git.folder, own_dir)
    path = os.path.basename(git.folder)
    git.run("read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD", to=f"check out submodule {path}")


def _copy_repository(original: str, copy: str) -> None:
    os.makedirs(copy)
    unfinished = shutil.ignore_patterns("*.lock", "tmp_*")
    # Refs go first, so that a commit made meanwhile can't leave one without its objects.
    for name in (*_COPIED, *_IMMUTABLE):
        source, target = os.path.join(original, name), os.path.join(copy, name)
        if os.path.isdir(source):
            how = link_or_copy if name in _IMMUTABLE else shutil.copy2
            shutil.copytree(source, target, symlinks=True, ignore=unfinished, copy_function=how)
        elif os.path.exists(source):
            shutil.copy2(source, target)


def link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _start_afresh(git: Git, commit: str, origin: str) -> None:
    """Leave it as a clone would be: detached at `commit`, without the source's branches, stash and logs."""
    to = "set up a submodule"
    no_hooks = ["-c", f"core.hooksPath={os.devnull}"]
    refs = git.lines("for-each-ref", "--format=%(refname)", to=to)
    deletions = "".join(
        f"delete {ref}\n" for ref in refs if not ref.startswith(("refs/remotes/", "refs/tags/"))
    )
    git.run(*no_hooks, "symbolic-ref", "HEAD", "refs/heads/cyber-mux-unborn", to=to)
    git.run(*no_hooks, "update-ref", "--no-deref", "--stdin", stdin=os.fsencode(deletions), to=to)
    git.run("reflog", "expire", "--expire=all", "--all", to=to)
    # The entry tells whoever removes the worktree that this commit came from elsewhere.
    logged = ["--create-reflog", "-m", f"clone: from {origin}"]
    git.run(*no_hooks, "update-ref", "--no-deref", *logged, "HEAD", commit, to=to)


def _name_folder(git: Git, own_dir: str, folder: str) -> None:
    setting = ["--file", os.path.join(own_dir, "config"), "core.worktree", os.path.relpath(folder, own_dir)]
    git.at("/").run("config", *setting, to="link a submodule to its folder")


def name_repository(folder: str, own_dir: str) -> None:
    with open(os.path.join(folder, ".git"), "wb") as file:
        file.write(os.fsencode(f"gitdir: {os.path.relpath(own_dir, folder)}\n"))
