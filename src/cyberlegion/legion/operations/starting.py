"""Spawning units. A spawn's time counts, so definitions load only when one is named."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_choice, check_filled, check_path, check_text, check_word
from cyberlegion.legion import harnesses
from cyberlegion.legion.access import model as access_model
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.location import home
from cyberlegion.legion.lifecycle import placing, spawning
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.lifecycle.recipe import OUR_VARIABLES, Recipe, left_out
from cyberlegion.legion.mail import waiting
from cyberlegion.legion.operations.sending import given_text
from cyberlegion.legion.operations.waiting import Claim
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.units import roster
from cyberlegion.legion.units.record import check_name
from cyberlegion.mux.opening import check_variables
from cyberlegion.mux.panes import PLACEMENTS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.agents.definition import Definition
    from cyberlegion.legion.lifecycle.confinement import Ceiling
    from cyberlegion.legion.units.record import Unit

HARNESSES = harnesses.NAMES
LEVELS, ON_ASK = access_model.LEVELS, access_model.ON_ASK


class Spawned:
    """`attach` is the command that shows the unit to a caller outside any multiplexer.

    `warnings` say what was asked for and left out.
    """

    def __init__(
        self, unit: Payload, attach: str | None, reply: Claim | None = None, warnings: Sequence[str] = ()
    ) -> None:
        self.warnings = list(warnings)
        self.unit = unit
        self.attach = attach
        self.reply = reply


def spawn(
    actor: Actor,
    task: str | None,
    *,
    brief_file: str | None = None,
    harness: str | None = None,
    agent: str | None = None,
    agent_file: str | None = None,
    model: str | None = None,
    args: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
    handle: str | None = None,
    at: str | None = None,
    cwd: str | None = None,
    branch: str | None = None,
    base: str | None = None,
    worktree_path: str | None = None,
    report_to: str | None = None,
    access: str | None = None,
    allow: Sequence[str] = (),
    on_ask: str | None = None,
    ask_timeout: float | None = None,
    deadline: float | None = None,
    setup: bool = True,
    wake: bool = True,
    wait: bool = False,
    timeout: float | None = None,
    at_dialog: Callable[[Payload], object] | None = None,
) -> Spawned:
    """Start a unit and brief it. With `wait`, also claim its reply, and tell `at_dialog` of each dialog.

    A confined caller is held to `confinement`. One that is not bound by that, an MCP client, still names
    files and the worktree's place only inside its own folder.
    """
    if timeout is not None and not wait:
        raise CodedError("usage-error", "--timeout goes with --wait", retries=[{"wait": True}])
    check_filled(agent=agent, model=model, handle=handle, branch=branch, base=base, report_to=report_to)
    check_path(cwd=cwd, agent_file=agent_file, worktree_path=worktree_path)
    harness = check_choice(harness, "harness", HARNESSES)
    at = check_choice(at, "at", PLACEMENTS)
    access = check_choice(access, "access", LEVELS)
    relays = check_choice(on_ask, "on_ask", ON_ASK) == "owner"
    if ask_timeout is not None and not relays:
        raise CodedError(
            "usage-error", "--ask-timeout goes with --on-ask owner", retries=[{"on_ask": "owner"}]
        )
    allow = [check_text(prefix, "each of allow") for prefix in allow]
    args = [check_word(word, "each of args") for word in args]
    env = check_variables(env)
    if reserved := [name for name in OUR_VARIABLES if name in (env or {})]:
        raise CodedError("usage-error", f"--env can't set {reserved[0]}; spawn sets it for the unit")
    if handle is not None:
        check_name(handle, "handle")
    if cwd and (branch or base or worktree_path):
        message = "--cwd makes no worktree, so it can't go with --branch, --base or --worktree-path"
        raise CodedError("usage-error", message, retries=[{"cwd": None}])
    settings = Settings(settings_folder(actor, cwd))
    ceiling = _ceiling(actor, settings, cwd=cwd, worktree_path=worktree_path, branch=branch)
    if worktree_path:
        actor.require_inside(actor.path(worktree_path), "make a worktree", "leave out its path")
    definition = _definition(actor, agent, agent_file)
    recipe = Recipe.of(definition, actor, harness=harness, model=model, args=args, env=env)
    warnings = left_out(definition, recipe)
    if ceiling:
        warnings += ceiling.limit(
            recipe, definition, level=access, allow=allow, on_ask=on_ask, ask_timeout=ask_timeout
        )
    elif definition or access or allow or relays:
        from cyberlegion.legion.lifecycle import granting

        granted, left = granting.grant(
            definition,
            level=access,
            allow=allow,
            relays=relays,
            ask_timeout=ask_timeout,
            allowed_by_setting=settings.allow,
            check=settings.check,
            home=home(actor.env),
        )
        warnings += left + recipe.limit(granted)
    if recipe.access:
        warnings += harnesses.load(recipe.harness).untrusted(recipe.args, {**actor.env, **recipe.env})
    request = spawning.Request(
        recipe,
        given_text(actor, "the brief", task, brief_file),
        agent=definition.name if definition else None,
        handle=handle,
        at=at or "tab",
        cwd=cwd,
        branch=branch,
        base=base,
        worktree_path=worktree_path,
        report_to=report_to,
        wake=wake,
        wait=wait,
        deadline=deadline,
        setup=spawning.setup_in(settings) if setup and not cwd else None,
    )
    with ExitStack() as held:

        def reserve_reply(unit: Unit) -> None:
            if wait and unit.report_to and unit.thread:
                held.enter_context(waiting.reserve(actor.hub, unit.report_to, unit.thread))

        unit, attach = spawning.spawn(actor, request, caps(actor, settings), reserve_reply)
        warnings += placing.warnings(at, attach)
        if relays:
            warnings += _unnotified(actor, settings)
        if unit.worktree:
            from cyberlegion.legion.lifecycle import setup_reports

            warnings += setup_reports.warnings(unit)
        if wait:
            return _with_reply(actor, unit, attach, warnings, timeout, at_dialog)
    if attach and not report_to:
        warnings += _unwoken(actor)
    return Spawned(roster.describe(unit), attach, warnings=warnings)


def _with_reply(
    actor: Actor,
    unit: Unit,
    attach: str | None,
    warnings: list[str],
    timeout: float | None,
    at_dialog: Callable[[Payload], object] | None,
) -> Spawned:
    try:
        reply, waiter = spawning.await_reply(actor.hub, unit, timeout, at_dialog)
    except CodedError as error:
        if warnings:
            error.details["warnings"] = warnings
        raise
    try:
        return Spawned(roster.describe(actor.unit(unit.id)), attach, Claim(waiter, [reply]), warnings)
    except BaseException:
        waiter.close()
        raise


def _ceiling(
    actor: Actor, settings: Settings, *, cwd: str | None, worktree_path: str | None, branch: str | None
) -> Ceiling | None:
    """For a caller that is bound by `confinement`, and may have a unit work there."""
    if not actor.confined:
        return None
    from cyberlegion.legion.lifecycle import confinement

    if not confinement.binds(actor):
        return None
    confinement.check_place(actor, cwd=cwd, worktree_path=worktree_path, branch=branch)
    return confinement.Ceiling(actor, settings)


def _unnotified(actor: Actor, settings: Settings) -> list[str]:
    """A warning, if a request for approval would wait unseen."""
    from cyberlegion.legion.wake import attachment

    pane = attachment.attached(actor.hub)
    if settings.has("notify") or (pane and not pane.is_gone):
        return []
    return [
        "nobody is notified when it asks; a person can set `git config cyberlegion.notify COMMAND`, "
        "run `cyberlegion attach` in tmux or herdr, or watch `cyberlegion approval list`"
    ]


def _unwoken(actor: Actor) -> list[str]:
    """A warning, for an agent outside any pane that would end its turn and never hear of the reply."""
    from cyberlegion.legion.wake import prospects

    me = actor.find_me()
    if me is None or not me.is_agent or prospects.is_wakeable(me):
        return []
    return ["the reply can't wake you here, so don't end your turn; wait for it with `mail await`"]


def caps(actor: Actor, settings: Settings) -> Caps:
    return Caps(settings, confined=not actor.manages_any_unit)


def settings_folder(actor: Actor, cwd: str | None) -> str:
    """A unit has the settings of the repository that it works in."""
    return next(filter(os.path.isdir, (actor.path(cwd or "."), os.sep)))


def _definition(actor: Actor, name: str | None, file: str | None) -> Definition | None:
    if file:
        actor.require_inside(actor.path(file), "read a definition", "name it with --agent")
    if not (name or file):
        return None
    from cyberlegion.legion.operations import definitions

    return definitions.find(actor.cwd, actor.env, name=name, file=file)
