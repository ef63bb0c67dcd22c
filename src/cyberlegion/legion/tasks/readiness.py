"""What would stop a plan that runs with nobody there, or let it fail unseen. Nothing is started."""

from __future__ import annotations

import os
from collections.abc import Iterable

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.lifecycle import placing
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks.record import Plan, Spec
from cyberlegion.mux.programs import which

MAX_UNITS = 4


def warnings(actor: Actor, plan: Plan, specs: Iterable[Spec], max_units: int = MAX_UNITS) -> list[str]:
    """One sentence for each, with its fix. `specs` are the unfinished tasks. The plan need not be stored."""
    specs = list(specs)
    launched = [spec for spec in specs if spec.has_launch]
    settings = Settings(plan.repo)
    found = _missing_harnesses(actor, plan, launched)
    if launched:
        found += _no_panes(actor)
        found += _low_caps(settings, min(max_units, len(launched)))
    found += unchecked(plan, specs)
    if not settings.notify:
        fix = "set it with `git config cyberlegion.notify COMMAND`"
        found.append(f"no notify command is set, so a parked task reaches nobody who is away; {fix}")
    return found


def unchecked(plan: Plan, specs: Iterable[Spec], fix: str = "add `check:` to the plan") -> list[str]:
    if not plan.check and any(spec.changes and not spec.check for spec in specs):
        return [f"no check is set, so work lands untested; {fix}"]
    return []


def _missing_harnesses(actor: Actor, plan: Plan, specs: list[Spec]) -> list[str]:
    found = []
    for name in sorted({spec.recipe["harness"] for spec in specs if spec.recipe} - {harnesses.SCRIPT}):
        harness = harnesses.load(name)
        if not which(harness.program, actor.env.get("PATH", os.defpath), plan.repo):
            found.append(
                f"{name} is not on PATH, so its tasks can't start; install it with `{harness.install}`"
            )
    return found


def _no_panes(actor: Actor) -> list[str]:
    try:
        placing.Place(actor)
    except CodedError as error:
        return [f"no unit can start: {error.message}"]
    return []


def _low_caps(settings: Settings, wanted: int) -> list[str]:
    found = []
    most = Caps(settings, confined=True).most_units
    if most is not None and most < wanted:
        found.append(
            f"cyberlegion.maxUnits is {most}, so {wanted} tasks can't run at once; raise it with git config"
        )
    if settings.max_depth == 0:
        found.append("cyberlegion.maxDepth is 0, so no unit can start; raise it with git config")
    return found
