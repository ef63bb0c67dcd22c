"""Which branch a new worktree gets, and the commit that it starts at.

A remote's branches are those last fetched: nothing here uses the network.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.spelling import folded
from cyberlegion.mux.git import Git, is_bare
from cyberlegion.mux.readiness import no_commit
from cyberlegion.mux.repository import checkout_at


@dataclass(frozen=True)
class Start:
    """`remote` has a branch of the same name, which a new one is to track."""

    branch: str
    commit: str
    is_new: bool
    remote: str = ""


def local(git: Git, *wanted: str) -> dict[str, str]:
    """Each branch, and for those `wanted` the path at which it is checked out, if any."""
    listing = ["for-each-ref", "--format=%(refname:lstrip=2) %(worktreepath)%00", "refs/heads"]
    rows = (row.removeprefix("\n").partition(" ") for row in git.paths(*listing, to="list the branches"))
    # A bare repository's HEAD names a branch without having it checked out.
    return {name: path if name in wanted and path and not _is_bare(path) else "" for name, _, path in rows}


def check(git: Git, branch: str, branches: dict[str, str]) -> None:
    """Raise unless a new worktree can be on that branch."""
    reserved = branch.startswith("-") or branch in ("HEAD", "@") or "\0" in branch
    if reserved or git.ask("check-ref-format", f"refs/heads/{branch}") is None:
        raise conflict(f"{quoted(branch)} is not a valid branch name")
    check_free(git, branch, branches)


def check_free(git: Git, branch: str, branches: dict[str, str]) -> None:
    if branches.get(branch):
        raise conflict(f"branch {quoted(branch)} is already checked out at {branches[branch]}")
    for other in branches:
        if other.startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise conflict(f"branch {quoted(branch)} can't exist beside branch {quoted(other)}")
    if twin := look_alike(git, branch, branches):
        raise conflict(
            f"branch {quoted(branch)} can't exist beside branch {quoted(twin)} on a disk that ignores case; "
            "spell it the same way, or choose another name"
        )


def look_alike(git: Git, branch: str, branches: Collection[str]) -> str | None:
    """A branch whose file or folder this one would share, on a disk that ignores case."""
    if branch in branches:
        return None
    for other in branches:
        pairs = zip(branch.split("/"), other.split("/"), strict=False)
        ours, theirs = next(((one, two) for one, two in pairs if one != two), ("", ""))
        if ours and folded(ours) == folded(theirs):
            return other if git.ignores_case() else None
    return None


def tip_of(git: Git, branch: str) -> str | None:
    """Of exactly that local branch. `main~1` names none, and nor does `Main`, which git may find on disk."""
    return _exactly(git, f"refs/heads/{branch}")


def _exactly(git: Git, ref: str) -> str | None:
    if "\0" in ref:
        return None
    rows = (git.ask("for-each-ref", "--format=%(refname) %(objectname)", ref) or "").split("\n")
    return next((row.removeprefix(f"{ref} ") for row in rows if row.startswith(f"{ref} ")), None)


def choose(git: Git, branch: str, base: str | None) -> Start:
    """A local branch, else a remote's, else a new one. With a `base` it is always a new one."""
    branches = local(git, branch)
    remotes = [] if branch in branches else git.lines("remote", to="list the remotes")
    if spelled_out := _spelled_out(git, branch, base, remotes, branches):
        return spelled_out
    tips = {remote: tip for remote in remotes if (tip := _exactly(git, f"refs/remotes/{remote}/{branch}"))}
    if not (base or tips or branch in branches or git.commit_of("HEAD")):
        raise no_commit(git.folder)
    check(git, branch, branches)

    if branch in branches:
        if base is not None:
            raise _exists(branch)
        return Start(branch, _commit(git, f"refs/heads/{branch}"), is_new=False)
    if base is not None:
        return Start(branch, _commit(git, base), True, next((r for r in tips if base == f"{r}/{branch}"), ""))
    if tips:
        remote = _preferred(git, branch, tips)
        return Start(branch, tips[remote], True, remote)
    return Start(branch, _commit(git, "HEAD"), is_new=True)


def conflict(message: str) -> CodedError:
    return CodedError("worktree-conflict", message)


def _spelled_out(
    git: Git, given: str, base: str | None, remotes: list[str], branches: dict[str, str]
) -> Start | None:
    """The start for `origin/x`. A local branch of that very name would hide the remote's from git."""
    name = given.removeprefix("refs/").removeprefix("remotes/")
    remote = max((each for each in remotes if name.startswith(f"{each}/")), key=len, default=None)
    if remote is None:
        return None
    branch = name.removeprefix(f"{remote}/")
    tip = _exactly(git, f"refs/remotes/{name}")
    if tip is None:
        if base is not None:
            return None
        error = conflict(
            f"no branch {quoted(branch)} has been fetched from {quoted(remote)}; "
            f"fetch it, or give a base to make a new branch named {quoted(given)}"
        )
        refspec = f"refs/heads/{branch}:refs/remotes/{name}"
        error.help = [command_line("git -C", git.folder, "fetch", remote, refspec)]
        raise error
    if base is not None:
        raise _exists(given)
    if branch in branches and git.commit_of(f"refs/heads/{branch}") != tip:
        raise conflict(
            f"your branch {quoted(branch)} differs from {quoted(name)}; "
            f"name yours, or give {quoted(name)} as the base of a new branch"
        )
    check(git, branch, local(git, branch))
    return Start(branch, tip, is_new=False) if branch in branches else Start(branch, tip, True, remote)


def _preferred(git: Git, branch: str, tips: dict[str, str]) -> str:
    default = git.ask("config", "--get", "checkout.defaultRemote")
    if default and default in tips:
        return default
    if len(set(tips.values())) > 1:
        names = ", ".join(f"{remote}/{branch}" for remote in tips)
        raise conflict(f"branch {quoted(branch)} differs between remotes; name one of {names}")
    return "origin" if "origin" in tips else next(iter(tips))


def _commit(git: Git, revision: str) -> str:
    commit = git.commit_of(revision)
    if commit is None:
        raise conflict(f"{quoted(revision)} names no commit")
    return commit


def _exists(branch: str) -> CodedError:
    return conflict(f"branch {quoted(branch)} exists, so it can't start at a base; drop one of the two")


def _is_bare(path: str) -> bool:
    checkout = checkout_at(path)
    return checkout is not None and is_bare(checkout)
