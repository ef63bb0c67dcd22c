"""Running a plan, here or in a pane of its own, and stopping it."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.render import failure
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.text import check_filled, check_path, check_text
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import owners, registering
from cyberlegion.legion.lifecycle.placing import Place
from cyberlegion.legion.operations import plans
from cyberlegion.legion.running import (
    awake,
    detaching,
    runner,
    signals,
    stopping,
)
from cyberlegion.legion.running.progress import Progress
from cyberlegion.legion.running.runner import Limits
from cyberlegion.legion.running.trial import Trial
from cyberlegion.legion.tasks import homes, notices, presence, queries, readiness, report_forms, states
from cyberlegion.legion.tasks.record import FINISHED, Plan, State
from cyberlegion.legion.tasks.report import report
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import watcher_start

MAX_UNITS = readiness.MAX_UNITS
# A detached run reports by mail from this label, since `mail await` takes no notice.
_LABEL = "runner"
_ROWS = 50


@dataclass(frozen=True)
class Audience:
    """Who follows a run. `progress` gets what `running.progress` describes, at each change."""

    warn: Callable[[str], object] = lambda warning: None
    progress: Callable[[Payload], object] | None = None
    # The process is the run's own, so `running.signals` holds.
    takes_signals: bool = False


def run(
    actor: Actor,
    file: str | None = None,
    *,
    plan: str | None = None,
    max_units: int | None = None,
    seconds: float | None = None,
    max_tokens: int | None = None,
    audience: Audience | None = None,
    limit: int | None = _ROWS,
) -> Payload:
    """The report, with `ended` and `warnings`. It is in the details of `plan-incomplete` if work is left."""
    limits = _limits(max_units, seconds, max_tokens)
    found, warnings = _prepare(actor, file, plan, limits)
    try:
        outcome = _conduct(actor, found, limits, warnings, audience or Audience(), limit=limit)
    except Exception as cause:
        # Whoever started it may be asleep.
        error = _coded(cause, "run it again, and report it")
        if error.code != "plan-running":
            _tell_of_failure(actor.hub, found, error)
        raise
    _tell(actor.hub, found, *_as_mail(outcome))
    if queries.is_finished(actor.hub, found.id) and not any(task["lost"] for task in outcome["tasks"]):
        return outcome
    message = f"the plan {quoted(found.name)} has {report_forms.headline(outcome)}: {outcome['ended']}"
    steps = [
        need["command"] for need in outcome["needsYou"][:1] if need["command"].startswith("cyberlegion ")
    ]
    again = command_line("cyberlegion run --plan", found.name)
    raise CodedError("plan-incomplete", message, list(dict.fromkeys([*steps, again])), details=outcome)


def detach(
    actor: Actor,
    file: str | None = None,
    *,
    plan: str | None = None,
    max_units: int | None = None,
    seconds: float | None = None,
    max_tokens: int | None = None,
) -> Payload:
    """Returns once the runner is running, and has tried the harnesses. Its report comes on `thread`."""
    limits = _limits(max_units, seconds, max_tokens)
    found, warnings = _prepare(actor, file, plan, limits)
    caller = _caller(actor, found)
    started = detaching.start(actor, found, caller, asdict(limits))
    count = sum(queries.counts(actor.hub, found.id).values())
    about = {"plan": found.name, "onto": found.onto, "count": count, "reportsTo": caller.handle}
    return about | started | {"warnings": warnings + started["warnings"]}


def serve(folder: str) -> None:
    """The runner that `detach` started."""
    actor, errand = detaching.take(folder)
    hub, plan, warnings = actor.hub, None, list[str]()

    def started() -> None:
        detaching.answer(actor, folder, {"warnings": warnings})

    try:
        plan = queries.plan(hub, errand.plan)
        if plan is None:
            raise CodedError("plan-not-found", "the plan was deleted as its runner started")
        print(f"This runs the plan {plan.name!a}. Ctrl-C stops it, and keeps the work.", flush=True)
        outcome = _conduct(
            actor, plan, Limits(**errand.limits), warnings, Audience(takes_signals=True), started
        )
        _tell(hub, plan, *_as_mail(outcome), errand)
    except Exception as cause:
        error = _coded(cause, "run it without --detach, and report it")
        if not detaching.answer(actor, folder, failure(error)) and plan:
            _tell_of_failure(hub, plan, error, errand)
    finally:
        detaching.leave(actor)


def stop(actor: Actor, *, plan: str | None = None, note: str | None = None) -> Payload:
    """Gives the tasks that were running. `note` goes into their next briefs."""
    check_filled(plan=plan)
    note = None if note is None else check_text(note, "note")
    found = plans.find_plan(actor, plan)
    tasks = stopping.stop(actor.hub, found)
    if note:
        states.leave_note(actor.hub, tasks, note)
    rows = [{"key": task.key, "state": task.state.value, "branch": task.branch} for task in tasks]
    return {"plan": found.name, "count": len(rows), "tasks": rows}


def _limits(max_units: int | None, seconds: float | None, max_tokens: int | None) -> Limits:
    for flag, count in (("--max-units", max_units), ("--max-tokens", max_tokens)):
        if count is not None and (type(count) is not int or count < 1):
            raise CodedError("usage-error", f"{flag} must be a whole number, 1 or more")
    return Limits(max_units or MAX_UNITS, seconds or None, max_tokens)


def _prepare(actor: Actor, file: str | None, name: str | None, limits: Limits) -> tuple[Plan, list[str]]:
    check_filled(plan=name)
    check_path(file=file)
    if file and name:
        raise CodedError("usage-error", "a file names its own plan, so it can't go with --plan")
    if file:
        imported = plans.imported(actor, file)
        plan, warnings = imported.plan, imported.warnings
    else:
        plan, warnings = plans.find_plan(actor, name), []
    homes.require_control(actor.hub, plan)
    if presence.has_runner(actor.hub, plan.id):
        error = runner.already_running(plan)
        if file and presence.has_open_run(actor.hub, plan.id):
            error.message += (
                ", which takes up what was just imported unless it is stopped or reaches a limit first"
            )
        raise error
    specs = [task.spec for task in queries.of_plan(actor.hub, plan.id, set(State) - FINISHED)]
    if any(spec.has_launch for spec in specs):
        Place(actor)  # Raises if no unit could open.
    if actor.may_be_person and not actor.find_me():
        _seat_as_owner(actor, plan)
    warnings += readiness.warnings(actor, plan, specs, limits.max_units)
    return plan, list(dict.fromkeys(warnings))


def _seat_as_owner(actor: Actor, plan: Plan) -> None:
    """As a spawn does, unless the report goes to another standing unit."""
    if notices.owner_of(actor.hub, plan).handle == "owner":
        owners.for_terminal(actor.hub, actor.caller, plan.repo)


def _caller(actor: Actor, plan: Plan) -> Unit:
    """An agent becomes a unit, so that the report can wake it. A person who is none is the owner."""
    me = actor.find_me()
    if actor.caller.agent and not (me and me.is_standing):
        me = registering.register(actor.hub, actor.caller, actor.cwd)
        watcher_start.ensure(actor.hub, me)
    return me or notices.owner_of(actor.hub, plan)


def _conduct(
    actor: Actor,
    plan: Plan,
    limits: Limits,
    warnings: list[str],
    audience: Audience,
    started: Callable[[], object] = lambda: None,
    limit: int | None = _ROWS,
) -> Payload:
    """The trial adds to `warnings`."""
    hub, signalled = actor.hub, threading.Event()
    progress = Progress(hub, plan, audience.progress) if audience.progress else None

    def on_signal() -> None:
        signalled.set()
        presence.ask_to_stop(hub, plan.id)

    def on_start(is_stopped: Callable[[], bool]) -> None:
        if signalled.is_set():
            presence.ask_to_stop(hub, plan.id)
        for warning in trial.hold(is_stopped):
            warnings.append(warning)
            audience.warn(warning)
        started()

    def on_change() -> None:
        trial.tend()
        if progress:
            progress.look()

    for warning in warnings:
        audience.warn(warning)
    with ExitStack() as stack:
        if audience.takes_signals:
            stack.enter_context(signals.taken(on_signal))
        stack.enter_context(awake.kept_awake(actor.env))
        trial = stack.enter_context(closing(Trial(actor, plan)))
        ending = runner.run(actor, plan, limits, on_change, on_start)
    return report(hub, plan, limit) | {"ended": ending.in_words, "warnings": warnings}


def _as_mail(outcome: Payload) -> tuple[str, str]:
    subject, body = report_forms.as_mail(outcome)
    return subject, f"The run ended: {outcome['ended']}.\n{body}"


def _coded(cause: Exception, advice: str) -> CodedError:
    if isinstance(cause, CodedError):
        return cause
    return CodedError("internal-error", f"a fault in cyberlegion ({type(cause).__name__}); {advice}")


def _tell_of_failure(hub: Hub, plan: Plan, error: CodedError, errand: detaching.Errand | None = None) -> None:
    again = command_line("cyberlegion run --plan", plan.name)
    body = f"{error.code}: {error.message}\nNothing is lost, and this goes on from there: {again}"
    _tell(hub, plan, f"plan {plan.name}: its runner failed", body, errand)


def _tell(hub: Hub, plan: Plan, subject: str, body: str, errand: detaching.Errand | None = None) -> None:
    """One message to the owner, and one to a caller that detached the run and is someone else."""
    thread, label = (errand.thread, _LABEL) if errand else (None, None)
    # On a full disk the report must still reach whoever is there.
    with suppress(CodedError), hub.transaction():
        owner = notices.owner_of(hub, plan)
        caller = unit_queries.get(hub, errand.caller) if errand else None
        owners.announce(hub, owner, subject, body, folder=plan.repo, thread=thread, label=label)
        if caller and caller.id != owner.id and not caller.is_closed:
            owners.announce(hub, caller, subject, body, folder=plan.repo, thread=thread, label=label)
