"""What a task comes to, once the plan's defaults, its definition and the settings are taken in.

The nearer word wins: the task's, then that of a definition that the task names, then the defaults'.
Nothing else fills in a launch, not even the caller's own harness.
"""

from __future__ import annotations

import hashlib
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cyberlegion.contract.errors import CodedError, quoted
from cyberlegion.legion import harnesses
from cyberlegion.legion.access import shell
from cyberlegion.legion.access.model import EDIT, READ
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.agents import catalog
from cyberlegion.legion.agents.definition import Definition
from cyberlegion.legion.hub.location import home
from cyberlegion.legion.lifecycle import granting
from cyberlegion.legion.lifecycle.recipe import Recipe, left_out
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks.bounds import Bounds
from cyberlegion.legion.tasks.plan_file import Section
from cyberlegion.legion.tasks.plan_nodes import Fault
from cyberlegion.legion.tasks.record import Plan, Spec

_FOR_AGENTS = ("agent", "harness", "model", "access", "onAsk", "args")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=vars).encode()).hexdigest()[:16]


@dataclass
class Launches:
    """For one import. Definitions are looked for from `folder`. Faults and warnings add up here."""

    actor: Actor
    plan: Plan
    defaults: Section
    settings: Settings
    bounds: Bounds | None
    folder: str
    faults: list[Fault]
    warnings: list[str]
    _definitions: dict[str, Definition | CodedError] = field(default_factory=dict)
    _recipes: dict[str, dict[str, Any] | CodedError] = field(default_factory=dict)

    def check_defaults(self) -> None:
        """Their faults count even where no task takes them up."""
        self._check_one_launch(self.defaults)
        self._definition(self.defaults)

    def spec(self, task: Section) -> Spec:
        own, defaults = task.values, self.defaults.values
        self._check_one_launch(task)
        limits = {key: (defaults | own)[key] for key in ("attempts", "deadline") if key in defaults | own}
        launch, definition = self._launch(task)
        command, recipe = launch.get("command"), None
        if self.bounds:
            self.bounds.command("command", command)
            self.bounds.own_check(own.get("check"))
        if "harness" in launch:
            recipe = self._recipe(task, launch, definition)
        title = own.get("title") or own.get("key", "")
        if recipe and recipe.get("access", {}).get("level") == READ and own.get("changes", True):
            key = quoted(own.get("key", ""))
            self.warnings.append(f"{key} can only read, so it will fail for no change; add 'changes: false'")
        granted = (self.plan.written.get("allow"), self.plan.check) if recipe else None
        return Spec(
            title=title,
            brief=own.get("brief", title),
            after=list(dict.fromkeys(own.get("after", []))),
            check=own.get("check") or None,
            changes=own.get("changes", True),
            command=command,
            recipe=recipe,
            agent=definition.name if definition else None,
            written=digest(own),
            inherited=digest([limits, launch, granted, _content(definition)]),
            **limits,
        )

    def _check_one_launch(self, section: Section) -> None:
        values = section.values
        if "command" not in values:
            return
        for key in _FOR_AGENTS:
            if key in values and values[key] != harnesses.SCRIPT:
                problem = f"'{key}' is for an agent, so it can't go with 'command'"
                self.faults.append(Fault(section.line_of(key), problem, "keep one of them"))

    def _launch(self, task: Section) -> tuple[dict[str, Any], Definition | None]:
        """It has a `command`, or a `harness` and what goes with that, or is empty."""
        own, defaults = task.values, self.defaults.values
        names_one = any(key in own for key in ("agent", "harness", "command"))
        definition = self._definition(task if "agent" in own else self.defaults)
        if not own.get("launch", names_one or defaults.get("launch", True)):
            return {}, None
        if command := own.get("command") or (not names_one and defaults.get("command")):
            return {"command": command}, None
        nearer = {key: own[key] for key in _FOR_AGENTS if key in own}
        if definition and "agent" in own and definition.harness:
            nearer.setdefault("harness", definition.harness)
        launch = {key: defaults[key] for key in _FOR_AGENTS if key in defaults}
        if "harness" in launch and nearer.get("harness", launch["harness"]) != launch["harness"]:
            # These mean nothing to another harness.
            launch.pop("model", None)
            launch.pop("args", None)
        launch |= nearer
        if definition and definition.harness:
            launch.setdefault("harness", definition.harness)
        if launch.get("harness") == harnesses.SCRIPT:
            return self._script(task, launch), None
        if "harness" not in launch:
            self._check_unlaunched(task, definition)
            return {}, None
        if definition and "agent" in own:
            if "access" not in own and definition.limits.access:
                launch.pop("access", None)
            if "model" not in own and Recipe.of(definition, self.actor, harness=launch["harness"]).model:
                launch.pop("model", None)
        return launch, definition

    def _script(self, task: Section, launch: Mapping[str, Any]) -> dict[str, Any]:
        """As `unit spawn` spells a command."""
        if not launch.get("args"):
            fault = Fault(task.line_of("harness"), "a script needs its program", "give it as 'command'")
            self.faults.append(fault)
            return {}
        return {"command": shlex.join(launch["args"])}

    def _check_unlaunched(self, task: Section, definition: Definition | None) -> None:
        if "harness" in task.lines or "harness" in self.defaults.lines:
            return  # It was misspelt, which is a fault already.
        if definition:
            problem = f"the definition {quoted(definition.name)} names no harness"
            self.faults.append(Fault(task.line_of("agent"), problem, "add 'harness'"))
        elif any(key in task.values for key in _FOR_AGENTS):
            key = quoted(task.values.get("key", ""))
            self.warnings.append(f"{key} names no harness, agent or command, so it waits to be claimed")

    def _definition(self, section: Section) -> Definition | None:
        name, env = section.values.get("agent"), self.actor.env
        if name is None:
            return None
        if name not in self._definitions:
            try:
                self._definitions[name] = catalog.find(name, self.folder, home(env), env=env)
            except CodedError as error:
                self._definitions[name] = error
        found = self._definitions[name]
        if isinstance(found, Definition):
            return found
        self.faults.append(_as_fault(section.line_of("agent"), found, "see `cyberlegion agent list`"))
        return None

    def _recipe(
        self, task: Section, launch: Mapping[str, Any], definition: Definition | None
    ) -> dict[str, Any] | None:
        check = task.values.get("check")
        alike = json.dumps([launch, check])
        if alike not in self._recipes:
            try:
                self._recipes[alike] = json.loads(self._granted(launch, definition, check).as_json())
            except CodedError as error:
                if error.code != "access-unsupported":
                    raise
                self._recipes[alike] = error
        recipe = self._recipes[alike]
        if isinstance(recipe, dict):
            return recipe
        problem = recipe.message.partition("; ")[0]
        fix = "choose another harness, or 'access: ask' without 'onAsk'"
        self.faults.append(Fault(task.line_of("harness"), problem, fix))
        return None

    def _granted(self, launch: Mapping[str, Any], definition: Definition | None, check: str | None) -> Recipe:
        recipe = Recipe.of(
            definition,
            self.actor,
            harness=launch["harness"],
            model=launch.get("model"),
            args=launch.get("args", ()),
        )
        level = launch.get("access") or (definition.limits.access if definition else None) or EDIT
        allow = self.plan.written.get("allow", []) if level == EDIT else []
        self.warnings += left_out(definition, recipe)
        if self.bounds:
            if level == EDIT:
                allow = [*allow, *_prefixes(check), *_prefixes(self.plan.written.get("check"))]
            self.warnings += self.bounds.ceiling.limit(
                recipe, definition, level=level, allow=allow, on_ask=launch.get("onAsk"), ask_timeout=None
            )
        else:
            access, warnings = granting.grant(
                definition,
                level=level,
                allow=allow,
                relays=launch.get("onAsk") == "owner",
                ask_timeout=None,
                allowed_by_setting=[*self.settings.allow, check] if check else self.settings.allow,
                check=self.plan.check,
                home=home(self.actor.env),
            )
            self.warnings += warnings + recipe.limit(access)
        if recipe.access:
            self.warnings += harnesses.load(recipe.harness).untrusted(recipe.args, self.actor.env)
        return recipe


def _prefixes(check: str | None) -> list[str]:
    return [check] if check and shell.prefix_words(check) else []


def _content(definition: Definition | None) -> object:
    """Without its path, which differs from one worktree to the next."""
    if definition is None:
        return None
    return [
        definition.harness,
        definition.model,
        definition.effort,
        definition.instructions,
        definition.limits,
    ]


def _as_fault(line: int | None, error: CodedError, fix: str) -> Fault:
    problem, _, its_fix = error.message.partition("; ")
    return Fault(line, problem, its_fix or fix)
