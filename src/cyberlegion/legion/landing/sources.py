"""What a REF offers for landing: a unit's work, or else a local branch."""

from __future__ import annotations

import json
from dataclasses import dataclass

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import closing, following
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux import worktrees
from cyberlegion.mux.git import Git, of_repository
from cyberlegion.mux.landing.target import Target
from cyberlegion.mux.repository import Checkout, locate
from cyberlegion.mux.worktrees import branches, changes, strays
from cyberlegion.mux.worktrees.history import History, current_branch
from cyberlegion.mux.worktrees.index import status
from cyberlegion.mux.worktrees.on_disk import OnDisk

_MOST_MESSAGES = 200


@dataclass
class Source:
    """`branch` is where `commit` was found, unless that was a detached HEAD.

    `checkout` is where the unit may have edits. `worktree` is the record of one that we made for it.
    """

    name: str
    repo: str
    commit: str
    branch: str | None
    unit: Unit | None = None
    checkout: Checkout | None = None
    worktree: worktrees.Worktree | None = None


def find(actor: Actor, ref: str) -> Source:
    """A closed unit that has nothing left, or is of another repository, hides no branch of its name."""
    repo = actor.repo()
    named = actor.unit(ref) if queries.by_name(actor.hub, ref) else None
    if named and (named.id == ref or not named.is_closed) and ref in (named.id, named.handle):
        return _of_unit(actor, named)
    tip = tip_of(repo, ref) if repo else None
    if not (repo and tip):
        return _of_unit(actor, named or _unit_or_fail(actor, ref))
    if named and named.handle == ref and named.repo == repo and named.branch and tip_of(repo, named.branch):
        return _of_unit(actor, named)
    for unit in queries.in_repository(actor.hub, repo):
        is_on_it = unit.worktree and unit.branch == ref and not unit.is_closed
        if is_on_it and (source := _of_unit(actor, unit)).branch == ref:
            source.name = ref
            return source
    return Source(ref, repo, tip, ref)


def tip_of(repo: str, branch: str) -> str | None:
    return branches.tip_of(_git(repo), branch)


def branch_of(checkout: Checkout) -> str | None:
    return current_branch(of_repository(checkout)) if checkout.in_reftable else checkout.branch


def check(source: Source, onto: str, *, commit: bool) -> bool:
    """Raise unless it has work, all of it committed or to be. True if it has edits to commit."""
    unit, worktree = source.unit, source.worktree
    if unit is None:
        return False
    if closing.is_being_started(unit) or (unit.awaits_setup and not liveness.has_ended(unit)):
        message = f"{quoted(source.name)} is still being started, and has done no work yet"
        raise CodedError("nothing-to-land", message, ["cyberlegion unit who"])
    if worktree and not unit.is_closed and source.name != worktree.branch:
        strays.refuse(worktree)
    paths = _edits(source)
    if paths and commit and worktree:
        changes.check_work_committable(worktree)
        return True
    if paths and source.checkout:
        count = "1 path" if len(paths) == 1 else f"{len(paths)} paths"
        fix = (
            "have it commit them, or use --commit"
            if worktree
            else "the folder is not its own, so commit them"
        )
        message = f"{quoted(source.name)} has uncommitted edits in {count}; {fix}"
        error = CodedError(
            "worktree-dirty", message, details={"worktree": source.checkout.root, "paths": paths}
        )
        error.ways_out = ["commit"] if worktree else []
        error.help = [command_line("cyberlegion unit diff", unit.id)]
        raise error
    if _has_no_commits(source, onto):
        raise _nothing(source.name, unit, "has made no commit")
    return False


def commit_edits(source: Source) -> None:
    assert source.unit and source.worktree
    source.commit = (
        worktrees.commit_edits(source.worktree, f"Edits left by {source.unit.handle}\n") or source.commit
    )


def message(source: Source, onto: str, *, squash: bool) -> str:
    """Of the commit that lands it. A squash keeps what its commits said, since their branch will go."""
    subject = f"Land {source.name} on {onto}\n"
    if not squash:
        return subject
    options = ("--reverse", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=* %B")
    commits = (f"--max-count={_MOST_MESSAGES}", f"refs/heads/{onto}..{source.commit}", "--")
    said = _git(source.repo).run("log", *options, *commits, to="read the messages of the work")
    return f"{subject}\n{said.encode(errors='replace').decode().strip()}\n"


def _git(repo: str) -> Git:
    checkout = locate(repo)
    return of_repository(checkout) if checkout else Git(repo)


def _unit_or_fail(actor: Actor, ref: str) -> Unit:
    try:
        return actor.unit(ref)
    except CodedError as error:
        if error.code != "unit-not-found":
            raise
        raise CodedError(
            error.code, f"{quoted(ref)} is neither a unit nor a local branch", error.help
        ) from None


def _of_unit(actor: Actor, unit: Unit) -> Source:
    unit = following.follow_repository(actor.hub, unit, actor.cwd)
    worktree = worktrees.Worktree.from_dict(json.loads(unit.worktree)) if unit.worktree else None
    if worktree:
        repo, branch = worktree.main, worktree.branch
        checkout = locate(worktree.path) if OnDisk(worktree).present else None
    else:
        checkout = locate(unit.cwd) if unit.cwd and not unit.is_closed else None
        repo, branch = checkout.main if checkout else unit.repo or "", unit.branch or ""
    if not repo:
        message = f"{quoted(unit.handle)} works in no git repository, so it has nothing to land"
        raise CodedError("not-a-repository", message, ["cyberlegion unit who"])
    if checkout and checkout.main == repo:
        if head := of_repository(checkout).commit_of("HEAD"):
            return Source(unit.handle, repo, head, branch_of(checkout), unit, checkout, worktree)
        raise _nothing(unit.handle, unit, "has made no commit")
    if tip := tip_of(repo, branch):
        return Source(unit.handle, repo, tip, branch, unit, None, worktree)
    raise _nothing(unit.handle, unit, "has no worktree or branch left")


def _edits(source: Source) -> list[str]:
    if source.checkout is None:
        return []
    if source.worktree:
        return changes.uncommitted_work(source.worktree)
    return [path for _, path in status(of_repository(source.checkout))]


def _has_no_commits(source: Source, onto: str) -> bool:
    """A branch that is named as one may hold commits from before its unit, and those are asked for too."""
    worktree, checkout = source.worktree, source.checkout
    if worktree is None:
        return False
    is_at_base = source.commit == worktree.base
    if is_at_base and source.name != worktree.branch:
        return True
    if not is_at_base:
        if checkout is None:
            return False
        # It may only have caught up with the target. With no log, git can't tell.
        history = History(of_repository(checkout), checkout.git_dir)
        if history.made or not history.moves:
            return False
    return Target(source.repo, onto).contains(source.commit)


def _nothing(name: str, unit: Unit, cause: str) -> CodedError:
    help = "cyberlegion land list --all" if unit.is_closed else command_line("cyberlegion unit read", unit.id)
    return CodedError("nothing-to-land", f"{quoted(name)} {cause}, so there is nothing to land", [help])
