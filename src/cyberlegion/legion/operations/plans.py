"""Making plans and finding them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import count

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_filled, check_path, check_text, read_file
from cyberlegion.contract.times import duration
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations.sending import given_text
from cyberlegion.legion.tasks import bounds, queries
from cyberlegion.legion.tasks.record import Plan, Spec
from cyberlegion.mux.readiness import no_repository
from cyberlegion.mux.repository import Checkout, locate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.legion.tasks.importing import Imported

TASK_FIELDS = "key after launch title"
# The plan that `task add` starts in a repository that has none.
_FIRST_PLAN = "tasks"
_START_ONE = ["cyberlegion task import FILE", "cyberlegion task add TITLE"]


def find_plan(actor: Actor, name: str | None = None) -> Plan:
    """By default the only unfinished plan, else its latest. A confined caller sees its own."""
    if plan := _find(actor, name):
        return plan
    if not name:
        message = "you have no plan in this repository; import one, or add a first task"
        raise CodedError("plan-not-found", message, _START_ONE)
    names = [plan.name for plan in _visible(actor)][-10:]
    there = f"there is {', '.join(names)}" if names else "import it first"
    help = [command_line("cyberlegion task list", f"--plan={each}") for each in names[-3:]]
    message = f"this repository has no plan {quoted(name)}; {there}"
    raise CodedError("plan-not-found", message, help or _START_ONE)


def import_plan(actor: Actor, path: str, *, dry_run: bool = False) -> Payload:
    """`tasks` has all of the plan's, each after those that it needs. `plan` is its name."""
    from cyberlegion.legion.tasks import readiness

    result = imported(actor, path, dry_run=dry_run)
    payload: Payload = {
        "plan": result.plan.name,
        "onto": result.plan.onto,
        "added": len(result.added),
        "changed": len(result.changed),
        "tasks": [_row(key, spec) for key, spec in result.specs.items()],
    }
    if dry_run:
        payload["dryRun"] = True
        result.warnings += readiness.warnings(actor, result.plan, result.unfinished.values())
    else:
        result.warnings += readiness.unchecked(result.plan, result.unfinished.values())
    return payload | _warnings(result)


def imported(actor: Actor, path: str, *, dry_run: bool = False) -> Imported:
    # PyYAML loads only here: every other task command comes through this module too.
    from cyberlegion.legion.tasks import importing, plan_file, plan_nodes

    check_path(file=path)
    given, limits = actor.path(path), bounds.Bounds(actor) if actor.confined else None
    path = actor.require_inside(given, "read a plan", "save it there")
    file = plan_file.read(read_file(path, plan_file.MAX_BYTES))
    if not (file.tasks or file.keyless):
        raise plan_nodes.invalid(path, file.faults)
    name = file.top.values.get("name") or plan_file.name_from(os.path.splitext(os.path.basename(given))[0])
    if not name:
        file.faults.append(plan_nodes.Fault(None, "the file's name can't be the plan's", "add 'name:'"))
    beside = locate(os.path.dirname(path))
    checkout = _checkout(actor, beside)
    # So that definitions are the same from any folder.
    folder = os.path.dirname(path) if beside and beside.main == checkout.main else checkout.root
    work = importing.Import(actor, limits, checkout, name or "plan", file, path, folder)
    return work.work_out() if dry_run else work.run()


def add_task(
    actor: Actor,
    title: str,
    *,
    plan: str | None = None,
    key: str | None = None,
    after: Sequence[str] = (),
    brief: str | None = None,
    brief_file: str | None = None,
    check: str | None = None,
    changes: bool = True,
    agent: str | None = None,
    harness: str | None = None,
    command: str | None = None,
    model: str | None = None,
    access: str | None = None,
    on_ask: str | None = None,
    args: Sequence[str] = (),
    launch: bool = True,
    attempts: int | None = None,
    deadline: float | None = None,
) -> Payload:
    """The plan's defaults fill what is left out. A plan that is not there is started."""
    from cyberlegion.legion.tasks import importing, plan_file, readiness

    limits = bounds.Bounds(actor) if actor.confined else None
    if brief is not None or brief_file is not None:
        brief = given_text(actor, "the brief", brief, brief_file)
    texts = {
        "title": check_text(title, "title"),
        "key": key,
        "brief": brief,
        "check": check,
        "agent": agent,
        "harness": harness,
        "command": command,
        "model": model,
        "access": access,
        "onAsk": on_ask,
        "attempts": None if attempts is None else str(attempts),
        "deadline": None if deadline is None else duration(deadline),
        "changes": None if changes else "false",
        "launch": None if launch else "false",
    }
    values = {name: _read(name, text) for name, text in texts.items() if text is not None}
    for name, items in (("after", after), ("args", args)):
        if items:
            values[name] = [_read(name, item) for item in items]
    checkout, found = _checkout(actor), _find(actor, plan)
    name = found.name if found else str(_read("key", plan or _FIRST_PLAN, "plan"))
    key = key or _free_key(actor, found, plan_file.name_from(title.lower()[:32]) or "task")
    file = plan_file.PlanFile(tasks={key: plan_file.Section(values | {"key": key})})
    result = importing.Import(actor, limits, checkout, name, file, None, actor.cwd).run()
    if not result.old:
        result.warnings.append(f"the plan {quoted(name)} is new, and lands on {quoted(result.plan.onto)}")
    task = queries.by_key(actor.hub, result.plan.id, key)
    assert task
    result.warnings += readiness.unchecked(
        result.plan, [task.spec], "give the task a --check, or the plan a `check:`"
    )
    return {"plan": name, "key": key, "state": task.state.value} | _warnings(result)


def _read(key: str, text: str, name: str | None = None) -> object:
    """An argument, as the same key is read in a file."""
    from cyberlegion.legion.tasks.plan_file import TASK

    try:
        return TASK[key](check_text(text, name or key))
    except ValueError as error:
        raise CodedError("usage-error", f"{name or key} must be {error}, not {quoted(text)}") from None


def _free_key(actor: Actor, plan: Plan | None, stem: str) -> str:
    keys = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(key for key in keys if not (plan and queries.by_key(actor.hub, plan.id, key)))


def _find(actor: Actor, name: str | None) -> Plan | None:
    check_filled(plan=name)
    if name:
        plan = queries.plan_named(actor.hub, _repo(actor), name)
        if plan and not actor.manages_any_unit:
            bounds.require_own(actor, plan)
        return plan
    plans = _visible(actor)
    if len(plans) > 1:
        unfinished = [plan for plan in plans if not queries.is_finished(actor.hub, plan.id)]
        plans = unfinished if len(unfinished) == 1 else plans
    return plans[-1] if plans else None


def _visible(actor: Actor) -> list[Plan]:
    plans = queries.plans_of(actor.hub, _repo(actor))
    return [plan for plan in plans if actor.manages_any_unit or bounds.is_own(actor, plan)]


def _repo(actor: Actor) -> str:
    return actor.repo() or _checkout(actor).main


def _checkout(actor: Actor, fallback: Checkout | None = None) -> Checkout:
    checkout = locate(actor.cwd) or fallback
    if checkout is None:
        raise no_repository(actor.cwd)
    return checkout


def _row(key: str, spec: Spec) -> Payload:
    launch = spec.recipe["harness"] if spec.recipe else "command" if spec.command else None
    return {"key": key, "after": spec.after, "launch": launch, "title": spec.title}


def _warnings(result: Imported) -> Payload:
    return {"warnings": result.warnings} if result.warnings else {}
