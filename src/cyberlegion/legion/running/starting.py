"""Starting a task's unit: exactly the launch that the plan names, from the target's tip.

The claim comes first and names the unit, so a runner that is killed at any point leaves a task whose
unit is either there to be adopted or known never to have started.
"""

from __future__ import annotations

import json
import re

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import handles, launch_files, spawning
from cyberlegion.legion.lifecycle import states as unit_states
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.legion.tasks import briefs, notices, states
from cyberlegion.legion.tasks.record import Plan, Task
from cyberlegion.legion.units import queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux.landing.target import Target


def harness_of(task: Task) -> str:
    return task.spec.recipe["harness"] if task.spec.recipe else harnesses.SCRIPT


def spawner_of(hub: Hub, plan: Plan) -> Unit:
    """Whoever made the plan, who may therefore act on its units. Failing that, its owner."""
    maker = queries.get(hub, plan.made_by)
    is_staying = maker and not maker.is_closed and not (maker.pending or "").startswith(unit_states.CLOSE)
    return maker if maker and is_staying else notices.owner_of(hub, plan)


def start(actor: Actor, plan: Plan, task: Task, caps: Caps) -> None:
    """It raises a coded error only if no pane was opened, and leaves the claim to the caller then.

    How a unit with a pane ended is for `rules` to judge, however soon that was.
    """
    hub, unit_id = actor.hub, mint()
    base = Target(plan.repo, plan.onto).tip()
    if base is None:
        raise CodedError("git-failed", f"the plan's target, the branch {quoted(plan.onto)}, is gone")
    if not states.claim(hub, task, unit_id, base):
        return
    request = spawning.Request(
        recipe_of(task),
        briefs.brief(hub, plan, task),
        agent=task.spec.agent,
        handle=handles.free(hub, _slug(task.key), unit_id),
        branch=f"legion/{_slug(plan.name)}-{_slug(task.key)}-{unit_id[:6]}",
        base=base,
        setup=launch_files.Setup(plan.setup, plan.timeout) if plan.setup else None,
        deadline=task.spec.deadline,
        # There is no need to linger for an early exit.
        wait=True,
        assignment=spawning.Assignment(plan.id, unit_id, spawner_of(hub, plan), notices.owner_of(hub, plan)),
    )
    try:
        spawning.spawn(actor, request, caps)
    except Exception as error:
        unit = queries.get(hub, unit_id)
        if unit and unit.shell and isinstance(error, CodedError):
            return
        if unit:
            unit_states.give_up(hub, unit, only=unit_states.SPAWN)
        raise


def recipe_of(task: Task) -> Recipe:
    if task.spec.command:
        recipe = Recipe(harnesses.SCRIPT, args=["/bin/sh", "-c", task.spec.command])
    else:
        fields = {name: value for name, value in (task.spec.recipe or {}).items() if value is not None}
        recipe = Recipe.from_json(json.dumps(fields))
    recipe.env |= {"CYBERLEGION_TASK": task.key, "CYBERLEGION_ATTEMPT": str(task.attempts)}
    return recipe


def _slug(text: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:32].strip("-") or "task"
