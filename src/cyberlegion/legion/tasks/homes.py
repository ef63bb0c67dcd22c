"""A copy of a hub can read a plan, and do nothing to it. As for units, the original must still have it."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.tasks.record import Plan
from cyberlegion.legion.units import copies


def original_of(hub: Hub, plan: Plan) -> str | None:
    """The folder of the hub that controls the plan, if that is not this one."""
    if plan.home and copies.is_another_hub(hub, plan.home) and copies.has(plan.home, "plans", plan.id):
        return plan.home
    return None


def require_control(hub: Hub, plan: Plan) -> Plan:
    if original := original_of(hub, plan):
        raise CodedError(
            "hub-is-copy",
            f"{hub.root} is a copy, and {quoted(plan.name)} belongs to the hub at {original}; use that one",
            [command_line("cyberlegion task report --plan", plan.name, "--space", original)],
            details={"original": original},
        )
    return plan
