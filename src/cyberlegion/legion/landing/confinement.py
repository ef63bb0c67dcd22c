"""What a confined caller may do with landings. Nobody is asked first, so no branch moves but its own.

It submits and cancels only its own work and its descendants', and always with the configured check. A
worker's own branch is where its work is already, so it can't land itself: it replies, and whoever spawned
it lands it. A `read` unit only looks.
"""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion.access.model import EDIT, READ, Access
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.landing import sources
from cyberlegion.legion.landing.record import Landing
from cyberlegion.legion.lifecycle import confinement, granting
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.units import queries
from cyberlegion.mux.repository import locate


class Bounds:
    def __init__(self, actor: Actor) -> None:
        self._actor = actor
        me = confinement.caller(actor)
        if me is None:
            raise forbidden("land work, since it is no unit and so has none, nor any descendants")
        self._me = me
        self._access = Access(**(me.access or {}))
        if self._access.level == READ:
            raise forbidden("submit or cancel a landing with read access; say in your reply what should land")

    def target(self, found: list[sources.Source], onto: str | None) -> str:
        """The caller's own branch, if all of that may land there."""
        repo, branch = self._own_branch()
        for source in found:
            if not (source.unit and is_within(self._actor, source.unit.id)):
                raise forbidden(f"land {quoted(source.name)}, which is not its work or a descendant's")
            if source.repo != repo:
                raise forbidden(f"land {quoted(source.name)}, which is outside its own repository")
            if source.unit.id == self._me.id and source.branch == branch:
                raise forbidden(
                    "land its own branch; commit and reply, and whoever gave it the task lands it"
                )
        if onto not in (None, branch):
            raise forbidden(f"land on {quoted(onto or '')}; its own branch is {quoted(branch)}")
        return branch

    def checks(self, settings: Settings, check: str | None, no_check: bool) -> tuple[str, str | None]:
        """The shared check, and the entry's own. One that it gives never replaces the configured one."""
        if no_check or not (shared := settings.check or check):
            raise forbidden(
                "land without a check; only a person can set one, as the setting cyberlegion.check"
            )
        if check in (None, settings.check):
            return shared, None
        if not granting.is_covered(check or "", self._commands(settings)):
            raise forbidden(
                f"run the check {quoted(check or '')}, which it was not allowed; leave out --check"
            )
        return shared, check if settings.check else None

    def require_own(self, landing: Landing) -> None:
        if not is_within(self._actor, landing.author):
            raise forbidden(f"cancel {landing.id}, which is not its work or a descendant's")

    def _commands(self, settings: Settings) -> list[str]:
        if not self._me.spawned:
            return [*settings.allow, settings.check or ""]
        return [*self._access.allow, self._access.check or ""] if self._access.level == EDIT else []

    def _own_branch(self) -> tuple[str, str]:
        """A spawned unit's is the one that we made for it; another's, the one checked out in its folder."""
        me = self._me
        if me.worktree and me.repo and me.branch:
            return me.repo, me.branch
        checkout = locate(me.cwd) if me.cwd and not me.spawned else None
        if checkout and (branch := sources.branch_of(checkout)):
            return checkout.main, branch
        raise forbidden("land work, since it has no branch of its own")


def is_within(actor: Actor, unit_id: str | None) -> bool:
    """Whether that unit is the caller, or descends from it."""
    me = confinement.caller(actor)
    return me is not None and any(
        me.id in (it.id, it.spawned_by) for it in queries.lineage(actor.hub, unit_id)
    )


def seen_units(actor: Actor) -> list[str] | None:
    """Those whose landings, as author or submitter, the caller may see; None for anyone's."""
    if not actor.confined:
        return None
    me = confinement.caller(actor)
    return [me.id, *(unit.id for unit in queries.descendants(actor.hub, me.id))] if me else []


def require_visible(actor: Actor, landing: Landing) -> None:
    if actor.confined and not (is_within(actor, landing.author) or is_within(actor, landing.submitter)):
        message = f"a confined caller can't see {landing.id}, which is not its work or a descendant's"
        raise CodedError("confined", message, ["cyberlegion land list --all"])
