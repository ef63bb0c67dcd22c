"""Submitting work to the landing queue, and following it there."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_count, check_filled, check_text
from cyberlegion.contract.times import duration
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.hub.location import hub_root
from cyberlegion.legion.landing import confinement, outcomes, queries, sources, submitting, tending, waiting
from cyberlegion.legion.landing.outcomes import log_end as log_end
from cyberlegion.legion.landing.record import Checks, Landing, State
from cyberlegion.legion.landing.reporting import FIELDS as FIELDS
from cyberlegion.legion.landing.reporting import IN_FULL as IN_FULL
from cyberlegion.legion.landing.reporting import describe, out_of_reach, unlanded
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks import holding, settling
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.git import Git
from cyberlegion.mux.landing import protection
from cyberlegion.mux.repository import locate

_AT_A_GLANCE = 30


def add(
    actor: Actor,
    refs: Sequence[str],
    *,
    onto: str | None = None,
    check: str | None = None,
    no_check: bool = False,
    commit: bool = False,
    squash: bool = False,
    protect: Sequence[str] = (),
    wait: bool = False,
    timeout: float | None = None,
    progress: Callable[[Payload], object] | None = None,
) -> list[Payload]:
    """One row for each REF, in full. With `wait` all have landed, or it raises with them in `details`.

    A `timeout` of 0 or None is never. `progress` gets a row each time that a waited-for state changes.
    The `ways_out` of an error are the keywords `commit`, `check` and `no_check`, where they would help.
    """
    _check_arguments(refs, onto, check, no_check, protect)
    if timeout and not wait:
        raise CodedError("usage-error", "a timeout is only for a wait; add --wait", retries=[{"wait": True}])
    hub, me = actor.hub, actor.find_mailbox()
    holding.refuse_landing(hub, me)
    bounds = confinement.Bounds(actor) if actor.confined else None
    named = [sources.find(actor, ref) for ref in refs]
    found = list({source.unit.id if source.unit else source.name: source for source in named}.values())
    onto = onto and onto.removeprefix("refs/heads/")
    onto = bounds.target(found, onto) if bounds else onto or _callers_branch(actor, found[0])
    repo = _check_target(found, onto)
    holding.refuse_landing(hub, me, repo, onto)
    settings, own_check = Settings(repo), None
    if bounds:
        check, own_check = bounds.checks(settings, check, no_check)
    elif not no_check:
        check = check or _configured_check(settings)
    # With nothing to check, there is nothing to set up for.
    checks = Checks(check, settings.setup if check else None, settings.check_timeout)
    _check_pathspecs(repo, actor.cwd, protect)
    edited = [source for source in found if sources.check(source, onto, commit=commit)]
    hub.check_writable()
    for source in edited:
        sources.commit_edits(source)

    drafts = [
        Landing(
            mint(),
            repo,
            onto,
            source.name,
            source.commit,
            checks,
            sources.message(source, onto, squash=squash),
            own_check=own_check,
            squash=squash,
            protect=list(protect),
            author=source.unit.id if source.unit else None,
            submitter=me.id if me else None,
        )
        for source in found
    ]
    with ExitStack() as waits:
        if wait and me:
            waits.enter_context(outcomes.expect(hub, me.id, [draft.commit for draft in drafts]))
        landings = submitting.submit(hub, drafts)
        if lander_start.is_out_of_reach(hub, repo, onto):
            raise out_of_reach(landings)
        if wait:
            stop = _wait(hub, landings, timeout or 0, progress)
        else:
            tending.tend(hub, repo)
    if wait:
        _conclude(hub, me.id if me else None, landings, stop)
    return [describe(landing, in_full=True) for landing in landings]


def listed(actor: Actor, *, everything: bool = False, limit: int | None = None) -> tuple[list[Payload], int]:
    """The open ones, oldest first, and their count. With `everything`, then the rest, latest first.

    They are those of the caller's repository, or of all if it has none.
    """
    limit, repo = check_count(limit, "limit"), actor.repo()
    tending.tend(actor.hub, repo)
    found, count = queries.listed(
        actor.hub, repo, confinement.seen_units(actor), ended=everything, limit=limit
    )
    return [describe(landing) for landing in found], count


def glance(space: str | None, *, patience: float) -> list[Payload]:
    """The open and the latest, as `team.glance` gives units. Nothing is tended."""
    with closing(Hub(hub_root(space, os.environ, os.getcwd()), patience=patience)) as hub:
        return [describe(each) for each in queries.listed(hub, None, None, ended=True, limit=_AT_A_GLANCE)[0]]


def show(actor: Actor, landing_id: str) -> Payload:
    landing = _find(actor, landing_id)
    tending.tend(actor.hub, landing.repo)
    waiting.refresh(actor.hub, [landing])
    return describe(landing, in_full=True)


def everyones(actor: Actor, limit: int) -> list[Payload]:
    """As `listed` with `everything`, but of every repository. Nothing is tended."""
    found, _ = queries.listed(actor.hub, None, confinement.seen_units(actor), ended=True, limit=limit)
    return [describe(landing) for landing in found]


def as_recorded(actor: Actor, landing_id: str) -> Payload:
    """As `show`, but nothing is tended."""
    return describe(_find(actor, landing_id), in_full=True)


def terms(actor: Actor, ref: str) -> Payload:
    """Where `add` would land it by default, and what it would run. `check` is None if none is set."""
    source = sources.find(actor, ref)
    onto = _callers_branch(actor, source)
    settings = Settings(_check_target([source], onto))
    return {"repo": source.repo, "onto": onto, "check": settings.check, "setup": settings.setup}


def cancel(actor: Actor, landing_id: str) -> Payload:
    """One that has ended without landing is left as it is."""
    landing, me = _find(actor, landing_id), actor.find_mailbox()
    if actor.confined:
        confinement.Bounds(actor).require_own(landing)
    why = f"cancelled by {me.handle}" if me else "cancelled"
    submitting.cancel(actor.hub, landing, why, me.id if me else None)
    settling.settle_target(actor.hub, landing.repo, landing.onto)
    tending.tend(actor.hub, landing.repo)
    if landing.is_open or landing.state is State.LANDED:
        state = "has landed on" if landing.state is State.LANDED else "has passed, and is being put on"
        message = f"{quoted(landing.source)} {state} {quoted(landing.onto)}, so it is too late to cancel"
        help = [command_line("cyberlegion land show", landing.id)]
        raise CodedError("landing-closed", message, help, details={"landings": [describe(landing)]})
    return describe(landing, in_full=True)


def _check_arguments(
    refs: Sequence[str], onto: str | None, check: str | None, no_check: bool, protect: Sequence[str]
) -> None:
    if not refs:
        raise CodedError("missing-argument", "name a unit or a branch to land")
    check_filled(onto=onto, check=check)
    for ref in refs:
        check_filled(ref=check_text(ref, "ref"))
    for pathspec in protect:
        check_filled(protect=check_text(pathspec, "protect"))
    if check and no_check:
        raise CodedError("usage-error", "--check and --no-check can't be used together")


def _callers_branch(actor: Actor, source: sources.Source) -> str:
    checkout = locate(actor.cwd)
    if not (checkout and checkout.main == source.repo):
        cause = f"you are not in {source.repo}, the repository of {quoted(source.name)}"
    elif branch := sources.branch_of(checkout):
        return branch
    else:
        cause = "no branch is checked out here"
    message = f"{cause}, so name the branch to land on with --onto"
    raise CodedError("missing-argument", message, retries=[{"onto": "BRANCH"}])


def _check_target(found: Sequence[sources.Source], onto: str) -> str:
    """Gives the repository."""
    repo = found[0].repo
    for source in found:
        if source.repo != repo:
            message = f"{quoted(found[0].name)} and {quoted(source.name)} are in different repositories"
            raise CodedError("usage-error", f"{message}; submit them apart")
        if source.branch == onto:
            message = f"{quoted(source.name)} is on {quoted(onto)} already; name another branch with --onto"
            raise CodedError("usage-error", message, retries=[{"onto": "BRANCH"}])
    if sources.tip_of(repo, onto) is None:
        raise CodedError("usage-error", f"{repo} has no local branch {quoted(onto)} to land on")
    return repo


def _configured_check(settings: Settings) -> str:
    if check := settings.check:
        return check
    fix = "set one with `git config cyberlegion.check COMMAND`, give --check, or land with --no-check"
    error = CodedError("missing-argument", f"no check is set; {fix}")
    error.ways_out = ["check", "no_check"]
    raise error


def _check_pathspecs(repo: str, cwd: str, protect: Sequence[str]) -> None:
    """git's own commands read a pathspec from the caller's folder. One written so would protect nothing."""
    protection.validate(repo, protect)
    checkout = locate(cwd) if protect else None
    if not checkout or checkout.main != repo or os.path.samefile(cwd, checkout.root):
        return
    for pathspec in protect:
        matches = Git(cwd).ask("ls-files", "-z", "--full-name", "--", pathspec)
        if matches and not Git(checkout.root).ask("ls-files", "--", pathspec):
            example = quoted(matches.partition("\0")[0])
            cause = f"{quoted(pathspec)} matches nothing from the top of the repository"
            raise CodedError("usage-error", f"{cause}; write it from there, as in {example}")


def _find(actor: Actor, landing_id: str) -> Landing:
    check_filled(id=check_text(landing_id, "id"))
    landing = queries.get(actor.hub, landing_id)
    if landing is None:
        message = f"no landing has the id {quoted(landing_id)}"
        raise CodedError("landing-not-found", message, ["cyberlegion land list --all"])
    confinement.require_visible(actor, landing)
    return landing


def _wait(
    hub: Hub, landings: list[Landing], timeout: float, progress: Callable[[Payload], object] | None
) -> tuple[str, str] | None:
    """The code and the words for what cut it short, if anything did."""
    stop = None
    try:
        tending.tend(hub, landings[0].repo)
        if not waiting.wait(
            hub, landings, timeout, (lambda it: progress(describe(it))) if progress else None
        ):
            stop = "timed-out", f"the wait ran out after {duration(timeout)}"
    except CodedError as error:
        if error.code != "land-held":
            raise
        stop = error.code, error.message
    except KeyboardInterrupt:
        stop = "interrupted", "the wait was stopped by Ctrl-C"
    return stop


def _conclude(hub: Hub, me: str | None, landings: list[Landing], stop: tuple[str, str] | None) -> None:
    """Once the wait is over. A move that was made or begun before that woke nobody, so it is read here."""
    if stop and me:
        with hub.transaction(durable=False):
            waiting.refresh(hub, landings)
    outcomes.heard(hub, me, landings)
    if any(landing.state is not State.LANDED for landing in landings):
        raise unlanded(landings, stop)
