"""What a confined caller may do with units. Nobody is asked first, so nothing here may widen anyone.

It starts only agents, each on a new branch in a new worktree of its own repository, and acts only on
its descendants. What it may grant is its *ceiling*:

    the caller                       a child's access      commands
    one that a person started        ask, read or edit     the settings `allow` and `check`
    spawned, with ask                ask or read
    spawned, with read               read
    spawned, with edit               edit or read          its own

`ask` is neither above nor below `edit`: it has the user's own settings, which may allow more, or less.
A spawned caller's child also keeps its tool limits, and asks the owner only if it does.
"""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion import harnesses
from cyberlegion.legion.access import tool_rules
from cyberlegion.legion.access.model import ASK, EDIT, LEVELS, READ, Access
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.hub.location import home
from cyberlegion.legion.lifecycle import granting, registering
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.units import liveness, queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.mux.git import Git
from cyberlegion.mux.repository import locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.agents.definition import Definition

_MAY_GRANT = {ASK: (ASK, READ), READ: (READ,), EDIT: (EDIT, READ)}


def binds(actor: Actor) -> bool:
    """Whether these rules hold for its spawns. A caller that may spawn anything is still bound if it
    has an access, which a child would otherwise get it past."""
    if not actor.confined:
        return False
    if not actor.manages_any_unit:
        return True
    return any(unit and unit.access for unit in (actor.find_me(), _unit_around(actor)))


def require_descendant(actor: Actor, unit: Unit, verb: str) -> Unit:
    if not actor.manages_any_unit:
        me = caller(actor)
        if not (me and any(me.id == each.spawned_by for each in queries.lineage(actor.hub, unit.id))):
            raise forbidden(f"{verb} {quoted(unit.handle)}, which is not among its descendants")
    return unit


def within_reach(actor: Actor) -> list[Unit]:
    """The units of this machine that are not closed, and that `require_descendant` would let pass."""
    if actor.manages_any_unit:
        return [unit for unit in queries.not_closed(actor.hub) if not unit.host]
    me = caller(actor)
    return queries.descendants(actor.hub, me.id) if me else []


def check_register(actor: Actor) -> None:
    """Where a caller registers becomes its own repository."""
    if not actor.manages_any_unit:
        me = caller(actor)
        if me is None or liveness.has_ended(me):
            _require_own_repository(actor)


def _require_own_repository(actor: Actor) -> None:
    """Another one, such as one that it has just made, would bring its own `setup` and `allow`.

    A caller's own is the one that it registered in; before that, the one that its harness runs in.
    """
    me, agent = caller(actor), actor.caller.agent
    if me and not liveness.has_ended(me):
        folder = me.repo
    elif agent:
        folder = agent.process.cwd() if agent.process else None
    else:
        return
    own, here = locate(folder) if folder else None, locate(actor.cwd)
    if (own and own.common_dir) != (here and here.common_dir):
        raise forbidden(f"work from {actor.cwd}; its own repository is {own.main if own else 'none'}")


def check_place(actor: Actor, *, cwd: str | None, worktree_path: str | None, branch: str | None) -> None:
    if cwd or worktree_path:
        raise forbidden("choose where a unit works; leave out --cwd and --worktree-path")
    _require_own_repository(actor)
    checkout = locate(actor.cwd)
    if checkout is None:
        raise forbidden("spawn outside a git repository, since each unit needs a worktree")
    if branch and _is_taken(Git(checkout.root), branch):
        raise forbidden(f"use {quoted(branch)}, which git knows; name a new branch, and start it with --base")


def _is_taken(git: Git, branch: str) -> bool:
    """By a local or remote branch, or by anything else that a new branch of that name would hide."""
    remotes = git.run("remote", to="list the remotes").splitlines()
    names = [branch, f"refs/heads/{branch}", *(f"refs/remotes/{remote}/{branch}" for remote in remotes)]
    return branch.partition("/")[0] in remotes or any(map(git.commit_of, names))


class Ceiling:
    """The most that a caller may grant. A caller that was no unit becomes one, so that it has descendants."""

    def __init__(self, actor: Actor, settings: Settings) -> None:
        self._actor = actor
        me = caller(actor) or _enrol(actor)
        self._parent = me if me.spawned else None
        if self._parent:
            self._most = Access(**(me.access or {}))
        else:
            self._most = Access(EDIT, allow=settings.allow, check=settings.check, relays=True)

    def limit(
        self,
        recipe: Recipe,
        definition: Definition | None,
        *,
        level: str | None,
        allow: Sequence[str],
        on_ask: str | None,
        ask_timeout: float | None,
    ) -> list[str]:
        """Give the recipe its access, which is a spawned caller's own where nothing says less.
        Returns the warnings."""
        most, relays = self._most, on_ask == "owner"
        _check_program(recipe)
        if self._parent:
            level = level or (definition.limits.access if definition else None) or most.level
            relays = relays or (not on_ask and most.relays and harnesses.load(recipe.harness).can_relay)
        access, warnings = granting.grant(
            definition,
            level=level,
            allow=allow,
            relays=relays,
            ask_timeout=most.ask_timeout if ask_timeout is None else ask_timeout,
            allowed_by_setting=most.allow,
            check=most.check,
            home=home(self._actor.env),
        )
        for prefix in self._beyond(access.allow):
            if prefix not in allow:
                access.allow.remove(prefix)
                warnings.append(f"the definition's allow: {quoted(prefix)} was left out: {self._commands()}")
        access.tools = tool_rules.common(most.tools, access.tools)
        access.denied_tools = list(dict.fromkeys([*most.denied_tools, *access.denied_tools]))
        self._check_access(access, recipe.harness)
        return warnings + recipe.limit(access)

    def check_resume(self, unit: Unit) -> None:
        """A person may have approved its spawn, but that was once."""
        if not (unit.recipe and unit.worktree):
            raise forbidden(f"resume {quoted(unit.handle)}, which has no worktree or was started by hand")
        recipe = Recipe.from_json(unit.recipe)
        _check_program(recipe)
        self._check_access(recipe.access or Access(), recipe.harness)

    def _check_access(self, access: Access, harness_name: str) -> None:
        most, parent = self._most, self._parent
        levels = _MAY_GRANT[most.level] if parent else LEVELS
        if access.level not in levels:
            fix = f"it has {most.level} access, so use --access {' or '.join(levels)}"
            raise forbidden(f"start a unit with {access.level} access; {fix}")
        if beyond := self._beyond(access.allow):
            raise forbidden(f"allow {quoted(beyond[0])}; {self._commands()}")
        if access.check not in (None, most.check):
            raise forbidden(f"allow the check {quoted(access.check or '')}; {self._commands()}")
        if access.relays and not most.relays:
            raise forbidden("let a unit ask the owner, when it can't do so itself; leave out --on-ask")
        keeps_tools = tool_rules.is_within(access.tools, most.tools)
        if not (keeps_tools and set(most.denied_tools) <= set(access.denied_tools)):
            raise forbidden("start a unit with tools that it lacks itself")
        if not (parent and most.needs_gate):
            return
        harness = harnesses.load(harness_name)
        if harness_name != parent.harness and (not harness.has_gate or harness.unenforced(access)):
            fix = f"use --harness {parent.harness}"
            raise forbidden(f"start a unit on {harness_name}, which can't hold all of its limits; {fix}")
        if untrusted := harness.untrusted([], self._actor.env):
            raise forbidden(f"start a unit that might run without its limits: {untrusted[0]}")

    def _beyond(self, prefixes: Sequence[str]) -> list[str]:
        granted = [*self._most.allow, self._most.check or ""]
        return [prefix for prefix in prefixes if not granting.is_covered(prefix, granted)]

    def _commands(self) -> str:
        if self._parent:
            return "a unit passes on only the commands that it may run itself"
        return "only a person can add it, to the setting cyberlegion.allow"


def _check_program(recipe: Recipe) -> None:
    if recipe.harness == harnesses.SCRIPT:
        raise forbidden("start a script; name an agent's harness with --harness")
    if recipe.args or recipe.env:
        raise forbidden("start a unit that has --env, or arguments after --")
    for value in (recipe.model, recipe.effort):
        if value and value.startswith("-"):
            raise forbidden(f"give the model or effort {quoted(value)}, which a harness may take for a flag")


def caller(actor: Actor) -> Unit | None:
    """Variables can make a caller look like another unit, or like none. Its processes can't."""
    me, around = actor.find_me(), _unit_around(actor)
    if around and not (me and me.id == around.id):
        raise forbidden(f"act as anyone but {quoted(around.handle)}, the unit that it runs in")
    # Registering would bring it back as a unit that a person started, with no limits.
    if me and me.spawned and liveness.has_ended(me):
        raise forbidden(f"act as {quoted(me.handle)}, whose program has ended")
    return me


def _unit_around(actor: Actor) -> Unit | None:
    units = queries.spawned_and_running(actor.hub)
    return next((unit for unit in units if actor.caller.descends_from(unit.shell)), None)


def _enrol(actor: Actor) -> Unit:
    if not (registering.has_pane(actor.caller) or actor.caller.agent):
        message = "a confined caller must be a unit, to be answered and to close what it spawns"
        raise CodedError("not-registered", message, ["cyberlegion unit register"])
    me = registering.register(actor.hub, actor.caller, actor.cwd)
    watcher_start.ensure(actor.hub, me)
    return me
