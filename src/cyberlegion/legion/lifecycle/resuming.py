"""`unit resume`: an exited unit comes back in a new pane, with its conversation, folder and inbox."""

from __future__ import annotations

import json
import os

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.times import now
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import recipe as recipes
from cyberlegion.legion.lifecycle import registering, stopping
from cyberlegion.legion.lifecycle.placing import Place
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.legion.mail import mailbox, messages
from cyberlegion.legion.units import liveness, registry
from cyberlegion.legion.units.caller import session_alias
from cyberlegion.legion.units.record import Unit

_FORGOTTEN = (
    "pane",
    "pane_key",
    "shell",
    "process",
    "harness_process",
    "exit_status",
    "last_output",
    "primed",
)


def resume(actor: Actor, unit: Unit, at: str | None) -> tuple[Unit, str | None]:
    """The running unit, and the command that shows it to a caller outside any multiplexer."""
    hub = actor.hub
    recipe = _recipe(_require_exited(unit))
    if not unit.cwd or not os.path.isdir(unit.cwd):
        message = f"the folder of {quoted(unit.handle)} is gone: {unit.cwd}"
        raise CodedError("path-not-found", message, [command_line("cyberlegion unit close", unit.id)])
    handle = registering.handle_on_return(hub, unit)
    conversation = unit.session if unit.conversed else None
    unread_brief = messages.count(hub, "id = ? AND acked_at IS NULL", unit.brief)
    prompt = (
        recipes.first_prompt(handle, unit.brief) if unit.brief and unread_brief and not conversation else None
    )
    launch = recipe.launch(hub, actor.env, unit.id, unit.cwd, handle, unit.brief, prompt, conversation)
    recipes.find_program(launch, recipe.harness, [unit.cwd])
    place = Place(actor, at or ("workspace" if actor.caller.here.mux == "none" else "tab"))
    stopping.stop(unit)

    with hub.transaction():
        _require_exited(registry.get(hub, unit.id) or unit)
        registry.update(hub, unit, status="exited")
        registering.release(hub, handle)
        registry.update(
            hub,
            unit,
            **dict.fromkeys(_FORGOTTEN),
            **dict.fromkeys(("pruned", "hooked", "shared_process", "interrupted"), 0),
            handle=handle,
            status="starting",
            recipe=recipe.as_json(),
            session=launch.session,
            conversed=bool(conversation),
            first_prompt=prompt and unit.brief,
            nudged_at=now() if mailbox.unread_count(hub, unit.id) and not prompt else None,
            pending="resume",
            pending_by=liveness.own_stamp(),
        )
        if launch.session:
            registry.add_alias(hub, session_alias(recipe.harness, launch.session), unit.id)
    try:
        recipes.write_launch(hub, unit.id, launch)
        unit, pane = place.start(hub, unit, harnesses.load(recipe.harness).grace)
    finally:
        give_up(hub, unit.id)
    if not unit.process or (unit.status == "exited" and (unit.exit_status or recipe.harness != "command")):
        details = {"exitStatus": unit.exit_status, "lastOutput": unit.last_output}
        message = (
            f"the program of {quoted(unit.handle)} did not stay up; its worktree and mail are as they were"
        )
        raise CodedError("spawn-failed", message, ["cyberlegion mux doctor"], details=details)
    return unit, place.backend.attach_command(pane) if place.detached else None


def give_up(hub: Hub, unit_id: str) -> None:
    """Put back to `exited` a unit whose resume no watcher has taken up."""
    with hub.transaction():
        unit = registry.get(hub, unit_id)
        if unit and unit.pending == "resume":
            registry.update(hub, unit, status="exited", pending=None, pending_by=None)


def _require_exited(unit: Unit) -> Unit:
    status = liveness.status(registry.require_open(unit))
    if status != "exited" or (unit.pending and not liveness.is_gone(unit.pending_by)):
        message = f"{quoted(unit.handle)} is {status}; only an exited unit can be resumed"
        raise CodedError("unit-running", message, ["cyberlegion unit who"])
    return unit


def _recipe(unit: Unit) -> Recipe:
    if unit.recipe:
        return Recipe(**json.loads(unit.recipe))
    if unit.harness and unit.harness != "command":
        return Recipe(unit.harness)
    message = f"{quoted(unit.handle)} was not an agent, so there is no program to start; adopt it instead"
    raise CodedError("not-an-agent", message, [command_line("cyberlegion unit register --adopt", unit.id)])
