"""`unit resume`: an exited unit comes back in a new pane, with its conversation, folder and inbox."""

from __future__ import annotations

import os

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.times import now
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import (
    closing,
    deadlines,
    handles,
    launch_files,
    ports,
    spawning,
    states,
    stopping,
)
from cyberlegion.legion.lifecycle import recipe as recipes
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.lifecycle.placing import Place
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail import reminders
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.units import changes, copies, liveness, queries
from cyberlegion.legion.units.caller import session_alias
from cyberlegion.legion.units.record import ExitCause, Status, Unit


def check(hub: Hub, unit: Unit) -> Recipe:
    """Raise what can be known beforehand."""
    recipe = recipe_of(_require_exited(copies.require_control(hub, unit)))
    if not unit.cwd or not os.path.isdir(unit.cwd) or closing.is_displaced(unit):
        message = f"the folder of {quoted(unit.handle)} is gone, or is another worktree now: {unit.cwd}"
        raise CodedError("path-not-found", message, [command_line("cyberlegion unit close", unit.id)])
    return recipe


def resume(actor: Actor, unit: Unit, at: str | None, caps: Caps) -> tuple[Unit, str | None]:
    """The running unit, and the command that shows it to a caller outside any multiplexer."""
    hub = actor.hub
    recipe = check(hub, unit)
    assert unit.cwd
    handle = handles.on_return(hub, unit)
    conversation = unit.session if unit.conversed else None
    brief = mail_queries.header(hub, unit.brief)
    prompt = None
    if brief and brief.acked_at is None and not conversation:
        prompt = recipes.first_prompt(handle, brief.id, has_task=queries.has_task(hub, unit.id))
    launch = recipe.launch(hub, actor.env, unit.id, unit.cwd, handle, unit.brief, prompt, conversation)
    if unit.worktree and launch.with_own_worktree:
        launch.with_own_worktree()
    recipes.find_program(launch, recipe.harness, [unit.cwd])
    setup = spawning.setup_in(Settings(unit.cwd)) if unit.setup_due and unit.worktree else None
    place = Place(actor, at)
    stopping.check_known(unit)
    stopping.check_not_resumed(unit)
    stopping.stop(unit)

    with hub.transaction():
        queries.refresh(hub, unit)
        states.note_if_dead(hub, _require_exited(unit))
        caps.require_room(hub, unit.spawned_by)
        handles.release(hub, handle)
        if unit.is_agent and not prompt:
            reminders.remind(hub, unit)
        description = {
            **deadlines.on_resume(unit),
            "recipe": recipe.as_json(),
            "session": launch.session,
            "port": ports.allot(hub, unit.port),
            "setup_due": setup is not None,
            "conversed": bool(conversation),
            "first_prompt": unit.brief if prompt else None,
            "nudged_at": now() if mail_queries.unread_count(hub, unit.id) and not prompt else None,
        }
        states.resume(hub, unit, handle, description)
        if launch.session:
            changes.add_alias(hub, session_alias(recipe.harness, launch.session), unit.id)
    try:
        launch_files.add_variables(launch, unit, place.variables())
        launch_files.write(hub, unit.id, launch, setup)
        unit, pane = place.start(hub, unit, harnesses.load(recipe.harness).grace)
    finally:
        states.give_up(hub, unit, only=states.RESUME)
    spawning.check_not_closed(unit)
    if unit.awaits_setup:
        from cyberlegion.legion.lifecycle import setup_reports

        raise setup_reports.failure(unit)
    fell = unit.status is Status.EXITED and unit.exit_cause != ExitCause.DEADLINE
    if not unit.process or (fell and (unit.exit_status or unit.is_agent)):
        details = {"exitStatus": unit.exit_status, "lastOutput": unit.last_output}
        message = (
            f"the program of {quoted(unit.handle)} did not stay up; its worktree and mail are as they were"
        )
        raise CodedError("spawn-failed", message, ["cyberlegion mux doctor"], details=details)
    return unit, place.attach_command(pane)


def _require_exited(unit: Unit) -> Unit:
    status = liveness.status(queries.require_open(unit))
    if status is not Status.EXITED or (unit.pending and not liveness.is_gone(unit.pending_by)):
        message = f"{quoted(unit.handle)} is {status}; only an exited unit can be resumed"
        raise CodedError("unit-running", message, ["cyberlegion unit who"])
    return unit


def recipe_of(unit: Unit) -> Recipe:
    if unit.recipe:
        return Recipe.from_json(unit.recipe)
    if unit.harness and unit.is_agent:
        recipe = Recipe(unit.harness)
        if unit.former_recipe and (access := Recipe.from_json(unit.former_recipe).access):
            recipe.limit(access)
        return recipe
    message = f"{quoted(unit.handle)} was not an agent, so there is no program to start; adopt it instead"
    raise CodedError("not-an-agent", message, [command_line("cyberlegion unit register --adopt", unit.id)])
