"""Bringing a plan into the hub: all of it or nothing, and as often as one likes.

An import is worked out with no lock held, and again under the lock only if the plan moved meanwhile.
Whether a task has changed is judged by what was written, never by what the settings made of it.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from cyberlegion.contract.errors import quoted
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.landing.sources import tip_of
from cyberlegion.legion.lifecycle import owners
from cyberlegion.legion.settings import Settings
from cyberlegion.legion.tasks import homes, queries, states, terms
from cyberlegion.legion.tasks.bounds import Bounds, require_own
from cyberlegion.legion.tasks.launches import Launches, digest
from cyberlegion.legion.tasks.plan_file import MAX_TASKS, PlanFile, Section, near
from cyberlegion.legion.tasks.plan_nodes import Fault, invalid
from cyberlegion.legion.tasks.record import FINISHED, Plan, Spec, State, Task, default_target
from cyberlegion.mux.git import Git
from cyberlegion.mux.readiness import no_commit
from cyberlegion.mux.repository import Checkout

_CHANGEABLE = states.MOVES["change"][0]
_TERMS = ("onto", "check", "setup", "protect", "squash")
_NAMED = 10


@dataclass
class Imported:
    """What an import did, or would do. `specs` has every task of the plan, each after those that it needs."""

    plan: Plan
    old: Plan | None
    specs: dict[str, Spec] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    # By task id, those written another way to the same effect. Only their digests are new.
    reworded: dict[int, Spec] = field(default_factory=dict)
    # The tasks that were there before.
    found: dict[str, Task] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    makes_target: bool = False

    @property
    def unfinished(self) -> dict[str, Spec]:
        done = {key for key, task in self.found.items() if task.state in FINISHED}
        return {key: spec for key, spec in self.specs.items() if key not in done}


class Import:
    """Without a `path`, the tasks of `file` are added on the terms that the plan has."""

    def __init__(
        self,
        actor: Actor,
        bounds: Bounds | None,
        checkout: Checkout,
        name: str,
        file: PlanFile,
        path: str | None,
        folder: str,
    ) -> None:
        self._actor, self._hub, self._repo = actor, actor.hub, checkout.main
        self._name, self._file, self._path, self._folder = name, file, path, folder
        self._settings = Settings(checkout.root)
        self._bounds = bounds
        head = Git(checkout.root).commit_of("HEAD")
        if head is None:
            raise no_commit(checkout.root)
        self._head = head

    def run(self) -> Imported:
        stamp, result = self._stamp(), self.work_out()
        has_news = result.added or result.changed or result.reworded or result.makes_target
        if not has_news and result.plan == result.old:
            return result
        homes.require_control(self._hub, result.old or result.plan)
        self._hub.check_writable()
        me = self._actor.find_me()
        with self._hub.transaction():
            if self._stamp() != stamp:
                result = self.work_out()
            plan = result.plan
            if result.old:
                states.change_plan(self._hub, plan)
            else:
                owner = owners.find(self._hub, me) or owners.default(self._hub, self._repo)
                plan.made_by, plan.owner = me.id if me else None, owner.id
                states.add_plan(self._hub, plan)
            states.put(self._hub, plan, {key: result.specs[key] for key in result.added + result.changed})
            states.reword(self._hub, result.reworded)
            if result.makes_target:
                terms.make_target(plan, self._head)
        return result

    def work_out(self) -> Imported:
        """Raises `invalid-plan` with every fault. It writes nothing."""
        file, faults = self._file, list(self._file.faults)
        old = queries.plan_named(self._hub, self._repo, self._name)
        if old and self._bounds:
            require_own(self._actor, old)
        if old and not self._path:
            plan, defaults = old, Section(old.written.get("defaults", {}))
        else:
            plan = terms.drawn_up(file, self._repo, self._name, old, self._settings, self._bounds)
            defaults = file.defaults
            faults += terms.protect_faults(file, self._repo)
        result = Imported(plan, old)
        result.found = {task.key: task for task in queries.of_plan(self._hub, plan.id)}
        launches = Launches(
            self._actor, plan, defaults, self._settings, self._bounds, self._folder, faults, result.warnings
        )
        launches.check_defaults()
        result.specs = {key: task.spec for key, task in result.found.items()}
        for key, section in file.tasks.items():
            self._take(result, launches, key, section)
        for section in file.keyless:
            launches.spec(section)
        if len(result.specs) > MAX_TASKS:
            faults.append(Fault(None, f"the plan would have over {MAX_TASKS:,} tasks", "start another"))
        self._check_needs(result.specs, faults)
        order = self._order(result.specs, faults)
        self._settle_target(result, faults)
        if faults:
            raise invalid(self._path, faults)
        result.specs = {key: result.specs[key] for key in order}
        result.warnings += self._left_as_they_are(result) + _new_terms(result) + _never_ready(result)
        result.warnings = list(dict.fromkeys(result.warnings))
        return result

    def _stamp(self) -> object:
        plan = queries.plan_named(self._hub, self._repo, self._name)
        return plan and (plan, queries.last_event(self._hub, plan.id))

    def _take(self, result: Imported, launches: Launches, key: str, section: Section) -> None:
        task = result.found.get(key)
        if task is None:
            result.specs[key] = launches.spec(section)
            result.added.append(key)
            return
        if not self._path:
            launches.faults.append(Fault(None, f"the plan has a task {quoted(key)}", "give another --key"))
            return
        old, may_change = task.spec, task.state in _CHANGEABLE
        if not may_change and digest(section.values) == old.written:
            return
        spec = launches.spec(section)
        if (spec.written, spec.inherited) == (old.written, old.inherited):
            return
        if replace(spec, written=old.written, inherited=old.inherited) == old:
            result.reworded[task.id] = spec
        elif may_change:
            result.specs[key] = spec
            result.changed.append(key)
        else:
            fix = "undo the change, or give the plan a new 'name' to run it afresh"
            if task.state is State.CANCELLED:
                fix = "take it up again with `cyberlegion task retry` first, or give the plan a new 'name'"
            problem = f"{quoted(key)} is {task.state}, so it can't change"
            launches.faults.append(Fault(section.line, problem, fix))

    def _check_needs(self, specs: dict[str, Spec], faults: list[Fault]) -> None:
        for section in [*self._file.tasks.values(), *self._file.keyless]:
            for key in section.values.get("after", []):
                if key in specs:
                    continue
                if "," in key or " " in key:
                    fix = "write several as a list: [a, b]" if self._path else "give --after once for each"
                elif meant := near(key, specs, faults):
                    fix = f"did you mean {quoted(meant)}?"
                else:
                    fix = "name the key of a task of this plan"
                faults.append(
                    Fault(section.line_of("after"), f"there is no task {quoted(key)} to come after", fix)
                )

    def _order(self, specs: dict[str, Spec], faults: list[Fault]) -> list[str]:
        """Wave by wave, each in the plan's own order. A cycle is a fault, and is cut to find the next."""
        graph = {key: [each for each in spec.after if each in specs] for key, spec in specs.items()}
        place = {key: at for at, key in enumerate(specs)}
        for _ in range(100):
            sorter = TopologicalSorter(graph)
            try:
                sorter.prepare()
            except CycleError as error:
                cycle = error.args[1][::-1]
                faults.append(self._cycle_fault(cycle))
                graph[cycle[0]].remove(cycle[1])
                continue
            order: list[str] = []
            while wave := sorter.get_ready():
                order += sorted(wave, key=place.__getitem__)
                sorter.done(*wave)
            return order
        return []

    def _cycle_fault(self, cycle: list[str]) -> Fault:
        line = next(
            (self._file.tasks[key].line_of("after") for key in cycle if key in self._file.tasks), None
        )
        shown = cycle if len(cycle) <= _NAMED else [*cycle[:_NAMED], "...", cycle[-1]]
        return Fault(line, f"there is a cycle: {' after '.join(shown)}", "take out one 'after'")

    def _settle_target(self, result: Imported, faults: list[Fault]) -> None:
        plan, old = result.plan, result.old
        is_new = not old or old.onto != plan.onto
        if is_new and old and any(task.attempts for task in result.found.values()):
            problem = f"work has begun for {quoted(old.onto)}, so the target can't change"
            faults.append(Fault(self._file.top.line_of("onto"), problem, "give the plan a new 'name'"))
        elif is_new:
            plan.base = terms.find_base(plan, self._file, self._head, self._bounds, faults)
        elif self._bounds and old and old.check and plan.onto != default_target(plan.name):
            self._bounds.require_check(plan)
        if result.unfinished and plan.onto == default_target(plan.name):
            result.makes_target = tip_of(plan.repo, plan.onto) is None
        if result.makes_target and not is_new:
            result.warnings.append(f"the branch {quoted(plan.onto)} had gone, and starts again from HEAD")

    def _left_as_they_are(self, result: Imported) -> list[str]:
        dropped = [key for key in result.unfinished if key not in self._file.tasks]
        if not (self._path and dropped):
            return []
        keys = ", ".join(dropped[:_NAMED]) + (
            f" and {len(dropped) - _NAMED} more" if dropped[_NAMED:] else ""
        )
        return [f"not in the file, but still in the plan: {keys}; `cyberlegion task cancel` drops a task"]


def _new_terms(result: Imported) -> list[str]:
    plan, old = result.plan, result.old
    keys = [key for key in _TERMS if old and getattr(old, key) != getattr(plan, key)]
    if not keys:
        return []
    held = ", and for work that is held" if {"check", "setup"} & set(keys) else ""
    return [f"the plan has another {', '.join(keys)} for work that is submitted from now on{held}"]


def _never_ready(result: Imported) -> list[str]:
    cancelled = {key for key, task in result.found.items() if task.state is State.CANCELLED}
    return [
        f"{quoted(key)} comes after {quoted(need)}, which is cancelled, so it waits until that is retried"
        for key in result.added + result.changed
        for need in result.specs[key].after
        if need in cancelled
    ]
