"""What a confined caller may put in a plan. Nobody is asked first, so no key may widen anyone.

Its agents are held to its `Ceiling`. A `command`, `check` or `setup` is one that it could allow a unit, and
its check never replaces the configured one. Work lands on a branch made for the plan, or on its own.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cyberlegion.contract.errors import quoted
from cyberlegion.legion.access.model import EDIT, READ, Access
from cyberlegion.legion.actor import Actor, forbidden
from cyberlegion.legion.landing import confinement as landing
from cyberlegion.legion.lifecycle import confinement, granting
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks.record import Plan


def is_own(actor: Actor, plan: Plan) -> bool:
    """Made by the caller, or by a descendant."""
    return landing.is_within(actor, plan.made_by)


def require_own(actor: Actor, plan: Plan) -> None:
    if not is_own(actor, plan):
        raise forbidden(f"act on the plan {quoted(plan.name)}, which neither it nor a descendant made")


class Bounds:
    """A caller that was no unit becomes one, so that it has a folder, and plans of its own."""

    def __init__(self, actor: Actor) -> None:
        settings = Settings(actor.cwd)
        confinement.check_place(actor, cwd=None, worktree_path=None, branch=None)
        self.ceiling = confinement.Ceiling(actor, settings)
        self._actor, self._settings = actor, settings
        me = confinement.caller(actor)
        access = Access(**(me.access or {})) if me and me.spawned else None
        if access is None:
            self._commands = [*settings.allow, settings.check or ""]
        elif access.level == READ:
            raise forbidden("make a plan with read access; say in your reply what should be done")
        else:
            self._commands = [*access.allow, access.check or ""] if access.level == EDIT else []

    def command(self, key: str, command: str | None) -> None:
        if command and not granting.is_covered(command, self._commands):
            fix = "only a person can add it, to the setting cyberlegion.allow"
            raise forbidden(f"give the {key} {quoted(command)}, which it was not allowed; {fix}")

    def setup(self, command: str | None) -> None:
        if command != self._settings.setup:
            self.command("setup", command)

    def check(self, command: str | None) -> str | None:
        """The plan's check, given what the plan says."""
        configured = self._settings.check
        if command in (None, configured):
            return configured
        if not command:
            raise forbidden("turn off the check; leave out 'check'")
        self.command("check", command)
        return f"({configured}\n) && {command}" if configured else command

    def own_check(self, command: str | None) -> None:
        if command != self._settings.check:
            self.command("check", command)

    def defaults(self, values: Mapping[str, Any]) -> None:
        """Even those that no task takes up now: one that a person adds later would."""
        self.command("command", values.get("command"))
        if values.get("args") or values.get("model", "").startswith("-"):
            raise forbidden("give a harness arguments; leave out 'args'")

    def target(self, plan: Plan) -> None:
        """For a branch that was not made for this plan."""
        landing.Bounds(self._actor).target([], plan.onto)
        self.require_check(plan)

    def require_check(self, plan: Plan) -> None:
        if not plan.check:
            raise forbidden(f"land on {quoted(plan.onto)} without a check; leave out 'onto'")
