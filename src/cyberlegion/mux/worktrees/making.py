"""Planning a worktree, then making it.

`plan` changes nothing, so its result can be stored first and `remove` can clear up after a crash.
`create` undoes what it did when it fails, and never what a rival did.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.contract.spelling import real_path
from cyberlegion.mux.git import Git, failure, locked, require_writable, what_it_said
from cyberlegion.mux.readiness import no_repository
from cyberlegion.mux.repository import Checkout, checkout_at, locate
from cyberlegion.mux.worktrees import branches, includes, submodules
from cyberlegion.mux.worktrees.branches import conflict
from cyberlegion.mux.worktrees.on_disk import (
    MARK,
    PARENT_SUFFIX,
    TOKEN_FILE,
    UNFINISHED,
    OnDisk,
    file_errors,
    registration,
)
from cyberlegion.mux.worktrees.record import Worktree


def plan(
    cwd: str, name: str, *, branch: str | None = None, base: str | None = None, path: str | None = None
) -> Worktree:
    """The worktree that `create` would make. A relative `path` starts at `cwd`."""
    checkout = locate(cwd)
    if checkout is None:
        raise no_repository(cwd)
    if name in ("", ".", "..") or "/" in name or "\0" in name:
        raise conflict(f"{quoted(name)} can't be the name of a worktree")
    if path is not None and (not path or "\0" in path):
        raise conflict(f"{quoted(path)} can't be the path of a worktree")

    with file_errors("plan the worktree"), locked(checkout.common_dir, to_read=True):
        # git is left to find this repository itself, so that its `safe.*` settings have their say.
        start = branches.choose(Git(checkout.root), name if branch is None else branch, base)
        path = os.path.join(cwd, path) if path else os.path.join(home(checkout) + PARENT_SUFFIX, name)
        path = real_path(path)
        _check_path(path, checkout.common_dir)
    includes.patterns(checkout.root)
    return Worktree(
        checkout.main,
        path,
        start.branch,
        start.commit,
        start.is_new,
        name,
        checkout.root,
        start.remote,
        source_branch=checkout.branch or "",
        base_name=base or "",
        token=os.urandom(8).hex(),
    )


def create(worktree: Worktree) -> None:
    """Make the planned worktree, with its submodules and `.worktreeinclude` copies."""
    with file_errors("make the worktree"):
        on_disk = OnDisk(worktree)
        with locked(on_disk.common_dir):
            _claim(on_disk)
            try:
                _check_out(on_disk)
                on_disk = OnDisk(worktree)
                # With nothing to copy, a second turn would only mean waiting behind all who make one now.
                if not (submodules.declared(on_disk.git) or includes.patterns(worktree.source)):
                    includes.copy_into(on_disk)
                    _finish(on_disk)
                    return
            except BaseException:
                _undo(worktree)
                raise
        try:
            submodules.copy_into(on_disk.git, on_disk.private_dir, worktree.source)
            includes.copy_into(on_disk)
            with locked(on_disk.common_dir):
                _finish(on_disk)
        except BaseException:
            with locked(on_disk.common_dir):
                _undo(worktree)
            raise


def home(checkout: Checkout) -> str:
    """The path that the folder of worktrees is named after: the project as a person sees it."""
    main = checkout.main
    if main == checkout.common_dir:
        holder = checkout_at(os.path.dirname(main))
        if holder and holder.git_dir == main:
            return holder.root  # Such as `shop`, for `shop/.bare`.
        if checkout.git_dir == main:
            return checkout.root  # A repository kept apart from its checkout does not know where that is.
        parent = os.path.dirname(checkout.root)
        return parent.removesuffix(PARENT_SUFFIX) if parent.endswith(PARENT_SUFFIX) else main
    # Beside a submodule is inside its superproject, which would see the worktrees as new files.
    outer = locate(os.path.dirname(main))
    if outer and Git(main).ask("rev-parse", "--show-superproject-working-tree"):
        return f"{home(outer)}-{os.path.relpath(main, outer.root).replace(os.sep, '-')}"
    return main


def _claim(on_disk: OnDisk) -> None:
    """Check again, since the plan may be old, and make the branch."""
    worktree, git = on_disk.worktree, on_disk.repository
    existing = branches.local(git, worktree.branch)
    branches.check_free(git, worktree.branch, existing)
    _check_path(worktree.path, on_disk.common_dir)
    if worktree.new_branch == (worktree.branch in existing):
        raise conflict(f"branch {quoted(worktree.branch)} was just made or deleted by someone else")
    if worktree.new_branch:
        make = ["-c", "submodule.recurse=false", "branch", "--no-track"]
        git.run(*make, "--", worktree.branch, worktree.base, to="make the branch")


def _check_out(on_disk: OnDisk) -> None:
    worktree = on_disk.worktree
    keys = crypt_keys(on_disk)
    # Once HEAD has a log, git keeps it up whatever the setting. Removal finds abandoned commits there.
    add = ["-c", "core.logAllRefUpdates=true", "worktree", "add", "--quiet", "--lock", "--reason", UNFINISHED]
    if keys:
        add.append("--no-checkout")
    finished = on_disk.repository.attempt(*add, "--", worktree.path, worktree.branch)
    if finished.status != 0:
        if b"already checked out" in finished.stderr or b"already used by worktree" in finished.stderr:
            error = conflict(f"branch {quoted(worktree.branch)} is in use in another worktree")
            error.details = what_it_said(finished)
            raise error
        # git keeps the worktree only if the checkout was done and the hook after it failed.
        by_hook = registration(on_disk.common_dir, worktree.path)
        raise failure(
            finished, "run the repository's post-checkout hook" if by_hook else "check out the worktree"
        )
    if keys:
        shutil.copytree(keys, os.path.join(OnDisk(worktree).private_dir, "git-crypt"))
        checkout = ["checkout", "--quiet", "--force", "--no-recurse-submodules"]
        # Without GIT_DIR, which the post-checkout hook would inherit.
        Git(worktree.path, env={MARK: worktree.path}).run(*checkout, to="check out the worktree")


def crypt_keys(on_disk: OnDisk) -> str | None:
    """git-crypt's folder, if it is unlocked. It looks for keys in each worktree's private folder."""
    source = checkout_at(on_disk.worktree.source)
    for git_dir in (source.git_dir if source else on_disk.common_dir, on_disk.common_dir):
        keys = os.path.join(git_dir, "git-crypt", "keys")
        if os.path.isdir(keys) and os.listdir(keys):
            return os.path.dirname(keys)
    return None


def _finish(on_disk: OnDisk) -> None:
    _track(on_disk)
    with open(os.path.join(on_disk.private_dir, TOKEN_FILE), "w") as file:
        file.write(on_disk.worktree.token)
    os.unlink(os.path.join(on_disk.private_dir, "locked"))


def _track(on_disk: OnDisk) -> None:
    """Set by hand, since git refuses to track a branch that a single-branch clone fetched by name."""
    branch, remote = on_disk.worktree.branch, on_disk.worktree.remote
    if remote:
        for key, value in (("remote", remote), ("merge", f"refs/heads/{branch}")):
            on_disk.repository.run("config", f"branch.{branch}.{key}", value, to="track the remote's branch")


def _undo(worktree: Worktree) -> None:
    # The failure that led here is the one to report, and `remove` can finish what is left.
    with suppress(OSError, CodedError):
        on_disk = OnDisk(worktree)
        on_disk.erase()
        if worktree.new_branch:
            on_disk.repository.ask("update-ref", "-d", f"refs/heads/{worktree.branch}", worktree.base)


def _check_path(path: str, common_dir: str) -> None:
    if os.path.lexists(path) and (not os.path.isdir(path) or os.listdir(path)):
        raise conflict(f"{path} exists and is not an empty folder")
    if registration(common_dir, path):
        raise conflict(f"{path} is still registered as a worktree")
    if path.startswith(common_dir + os.sep):
        raise conflict(f"{path} is inside git's own folder")
    parent = path
    while not os.path.lexists(parent):
        parent = os.path.dirname(parent)
    if not os.path.isdir(parent):
        raise conflict(f"{path} can't be made, because {parent} is not a folder")
    require_writable(common_dir)
    require_writable(parent)
