"""Spawning a unit: check everything, record the intent, then make the worktree and the pane.

The record comes first and names all that is about to be made, so `prune` can undo a spawn that was
killed at any point. A spawn that fails to start undoes itself, unless the program wrote something.
"""

from __future__ import annotations

import json
import os
import re

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.spelling import real_path
from cyberlegion.legion import harnesses
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.harnesses.launching import Launch
from cyberlegion.legion.hub import person
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.lifecycle import handles, launch_files, owners, ports, registering, states
from cyberlegion.legion.lifecycle import recipe as recipes
from cyberlegion.legion.lifecycle.caps import Caps
from cyberlegion.legion.lifecycle.placing import Place
from cyberlegion.legion.lifecycle.recipe import Recipe
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.mail.filters import Filter
from cyberlegion.legion.mail.waiting import Waiter
from cyberlegion.legion.units import changes, liveness, queries, roster
from cyberlegion.legion.units.caller import session_alias
from cyberlegion.legion.units.record import ExitCause, Status, Unit
from cyberlegion.legion.wake import watcher_start
from cyberlegion.mux import repository

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from cyberlegion.contract.shape import Payload
    from cyberlegion.legion.mail.messages import Message
    from cyberlegion.legion.settings import Settings
    from cyberlegion.mux.worktrees import Worktree

# A caller that waits is still there to clear up after a program that fails this soon.
_EARLY_MS = 5000


class Assignment:
    """What a plan's runner has settled for a task's unit. Such a unit owes no reply."""

    def __init__(self, plan: str, unit_id: str, spawner: Unit, owner: Unit) -> None:
        self.plan = plan
        self.unit_id = unit_id
        self.spawner = spawner
        self.owner = owner


class Request:
    """What to spawn, and where. `cwd` is a folder to use in place of a new worktree."""

    def __init__(
        self,
        recipe: Recipe,
        brief: str,
        *,
        agent: str | None = None,
        handle: str | None = None,
        at: str = "tab",
        cwd: str | None = None,
        branch: str | None = None,
        base: str | None = None,
        worktree_path: str | None = None,
        report_to: str | None = None,
        wake: bool = True,
        wait: bool = False,
        setup: launch_files.Setup | None = None,
        deadline: float | None = None,
        assignment: Assignment | None = None,
    ) -> None:
        self.assignment = assignment
        self.recipe = recipe
        self.brief = brief
        self.agent = agent
        self.handle = handle
        self.at = at
        self.cwd = cwd
        self.branch = branch
        self.base = base
        self.worktree_path = worktree_path
        self.report_to = report_to
        self.wake = wake
        self.wait = wait
        self.setup = setup
        self.deadline = deadline


def spawn(
    actor: Actor, request: Request, caps: Caps, before_start: Callable[[Unit], object] = lambda unit: None
) -> tuple[Unit, str | None]:
    """The started unit, and the command that shows it to a caller outside any multiplexer."""
    hub, recipe = actor.hub, request.recipe
    harness = harnesses.load(recipe.harness)
    assignment = request.assignment
    unit_id, brief_id = assignment.unit_id if assignment else mint(), mint()
    handle = request.handle or handles.free(hub, request.agent or harness.name, unit_id)
    handles.check_free(hub, handle)
    has_task = queries.has_task(hub, unit_id)
    prompt = recipes.first_prompt(handle, brief_id, has_task=has_task) if request.wake else None
    worktree = _plan_worktree(actor, request, unit_id)
    cwd = worktree.path if worktree else _existing_folder(actor.path(request.cwd or "."))
    launch = recipe.launch(
        hub, actor.env, unit_id, worktree.main if worktree else cwd, handle, brief_id, prompt, workplace=cwd
    )
    recipes.find_program(launch, harness.name, [actor.cwd, cwd])
    if harness.name == harnesses.SCRIPT and "/" in recipe.args[0]:
        # `resume` has no spawner's folder to start a relative path from.
        recipe.args[0] = launch.argv[0]
    place = Place(actor, request.at)
    me, report_to = (assignment.spawner, assignment.owner) if assignment else _parties(actor, request)

    with hub.transaction():
        _require_staying(hub, me or report_to)
        caps.require_room(hub, (me or report_to).id)
        handles.release(hub, handle)
        description = {
            "harness": harness.name,
            "session": launch.session,
            "agent": request.agent,
            "spawned_by": (me or report_to).id,
            "report_to": report_to.id,
            "brief": brief_id,
            "first_prompt": brief_id if prompt else None,
            "thread": mint(),
            "recipe": recipe.as_json(),
            "port": ports.allot(hub),
            "setup_due": request.setup is not None,
            "deadline": max(round(request.deadline * 1000), 1) if request.deadline else None,
            "plan": assignment.plan if assignment else None,
            **_whereabouts(cwd, worktree),
        }
        unit = states.spawn(hub, unit_id, handle, description)
        person.note_if_first(hub)
        if launch.session:
            changes.add_alias(hub, session_alias(harness.name, launch.session), unit_id)
        _store_brief(hub, unit, me or report_to, request)
        if assignment:
            changes.owe_no_reply(hub, unit)
    grace = 0 if request.wait else harness.grace
    return _start(hub, unit, launch, request.setup, worktree, place, grace, before_start)


def setup_in(settings: Settings) -> launch_files.Setup | None:
    return launch_files.Setup(settings.setup, settings.check_timeout) if settings.setup else None


def await_reply(
    hub: Hub, unit: Unit, timeout: float | None, at_dialog: Callable[[Payload], object] | None = None
) -> tuple[Message, Waiter]:
    """The reply of a unit that was just spawned, and the waiter that holds it until it is consumed."""
    assert unit.report_to and unit.thread
    told: set[int] = set()

    def tell_of_dialog() -> None:
        now = queries.get(hub, unit.id) if at_dialog else None
        # A request that is put to the owner is answered with `approval`, and has a notice of its own.
        if (
            at_dialog
            and now
            and now.status is Status.BLOCKED
            and not now.asking
            and now.status_at not in told
        ):
            told.add(now.status_at)
            at_dialog(roster.describe(now))

    waiter = Waiter(hub, unit.report_to, Filter([unit.thread]))
    try:
        return waiter.wait(timeout, meanwhile=tell_of_dialog)[0], waiter
    except (CodedError, KeyboardInterrupt) as cause:
        waiter.close()
        unit = queries.get(hub, unit.id) or unit
        raise (start_failure(hub, unit) if failed_to_start(hub, unit) else with_unit(cause, unit)) from None


def _require_staying(hub: Hub, spawner: Unit) -> None:
    """A child that came now would be missed by the close."""
    queries.refresh(hub, spawner)
    is_closing = (spawner.pending or "").startswith(states.CLOSE) and not liveness.is_gone(spawner.pending_by)
    if is_closing or spawner.is_closed:
        message = f"{quoted(spawner.handle)} is being closed, so it can have no new unit"
        raise CodedError("unit-gone", message, ["cyberlegion unit who"])


def _whereabouts(cwd: str, worktree: Worktree | None) -> dict[str, object]:
    if worktree is None:
        checkout = repository.locate(cwd)
        return {"cwd": cwd, "repo": checkout.main if checkout else None}
    return {
        "cwd": cwd,
        "repo": worktree.main,
        "branch": worktree.branch,
        "worktree": json.dumps(worktree.to_dict()),
    }


def _start(
    hub: Hub,
    unit: Unit,
    launch: Launch,
    setup: launch_files.Setup | None,
    worktree: Worktree | None,
    place: Place,
    grace: float,
    before_start: Callable[[Unit], object],
) -> tuple[Unit, str | None]:
    try:
        before_start(unit)
        if worktree:
            _make_worktree(hub, unit, worktree)
            if launch.with_own_worktree:
                launch.with_own_worktree()
        launch_files.add_variables(launch, unit, place.variables())
        launch_files.write(hub, unit.id, launch, setup)
        unit, pane = place.start(hub, unit, grace)
    except (CodedError, KeyboardInterrupt) as cause:
        if _undo(hub, unit):
            raise
        raise with_unit(cause, queries.get(hub, unit.id) or unit) from None
    check_not_closed(unit)
    if not unit.process or failed_to_start(hub, unit):
        raise start_failure(hub, unit)
    return unit, place.attach_command(pane)


def _make_worktree(hub: Hub, unit: Unit, worktree: Worktree) -> None:
    from cyberlegion.mux import worktrees

    try:
        worktrees.create(worktree)
    except CodedError:
        # It has cleared up after itself, and what is at that path now may be someone else's.
        changes.forget_worktree(hub, unit)
        raise


def check_not_closed(unit: Unit) -> None:
    """A close that came before the program began clears up by itself."""
    if not unit.process and (unit.is_closed or (unit.pending or "").startswith(states.CLOSE)):
        message = f"{quoted(unit.handle)} was closed before its program started"
        raise CodedError("unit-gone", message, ["cyberlegion unit who"], details={"id": unit.id})


def failed_to_start(hub: Hub, unit: Unit) -> bool:
    """An agent that ends at once has failed; a script only if it says so."""
    lasted = unit.status_at - (unit.started_at or unit.created_at)
    return (
        unit.status is Status.EXITED
        and unit.exit_cause != ExitCause.DEADLINE
        and (unit.exit_status != 0 or unit.is_agent)
        and lasted < _EARLY_MS + 1000 * harnesses.load(unit.harness or "").grace
        and unit.owed_thread is not None
        and not mail_queries.has_sent(hub, unit.id)
    )


def start_failure(hub: Hub, unit: Unit) -> CodedError:
    """Clears up, and gives the error to raise."""
    how = "did not start" if unit.exit_status is None else f"ended at once with status {unit.exit_status}"
    error = CodedError(
        "spawn-failed",
        f"the program of {quoted(unit.handle)} {how}; correct what its last output shows, and try again",
        ["cyberlegion mux doctor"],
        details={"exitStatus": unit.exit_status, "lastOutput": unit.last_output},
        retries=[{}],
    )
    if unit.awaits_setup:
        from cyberlegion.legion.lifecycle import setup_reports

        error = setup_reports.failure(unit)
    if _undo(hub, unit):
        return error
    error.help = [command_line("cyberlegion unit close", unit.id, "--commit")]
    error.retries = []
    return with_unit(error, unit)


def with_unit(cause: CodedError | KeyboardInterrupt, unit: Unit) -> CodedError:
    """A failure that leaves the unit in being says so."""
    stopped = CodedError("interrupted", "stopped by Ctrl-C; the unit was left running")
    error = cause if isinstance(cause, CodedError) else stopped
    error.help = error.help or [command_line("cyberlegion mail await --thread", unit.thread)]
    shown = roster.describe(unit)
    error.details |= {key: shown[key] for key in ("id", "handle", "status", "pane", "worktree", "thread")}
    return error


def _undo(hub: Hub, unit: Unit) -> bool:
    from cyberlegion.legion.lifecycle.closing import undo_spawn

    return undo_spawn(hub, unit.id)


def _parties(actor: Actor, request: Request) -> tuple[Unit | None, Unit]:
    """The caller, registered on the spot if it can be, and the return address.

    A person who can't be a unit is answered as the owner.
    """
    me, caller = actor.find_me(), actor.caller
    report_to = queries.require_open(actor.address(request.report_to)) if request.report_to else None
    if request.wait and report_to and (me is None or me.id != report_to.id):
        raise CodedError(
            "usage-error", "--wait reads your own mailbox, so it can't go with --report-to another"
        )
    if not actor.owner and (me or (caller.agent and not report_to) or registering.has_pane(caller)):
        me = registering.register(actor.hub, caller, actor.cwd)
        watcher_start.ensure(actor.hub, me)
    if address := report_to or me:
        return me, address
    if actor.may_be_person:
        return None, owners.for_terminal(actor.hub, caller, actor.cwd)
    raise CodedError(
        "not-registered",
        "a unit needs someone to reply to; register, or spawn with --owner or --report-to",
        ["cyberlegion unit register", "cyberlegion unit register --standing --handle owner"],
    )


def _plan_worktree(actor: Actor, request: Request, unit_id: str) -> Worktree | None:
    if request.cwd:
        return None
    from cyberlegion.mux import worktrees

    source = request.handle or request.agent or request.brief[:200]
    slug = "-".join(re.findall("[a-z0-9]+", source.lower())[:4])[:20].strip("-") or "unit"
    path = request.worktree_path and actor.path(request.worktree_path)
    try:
        return worktrees.plan(
            actor.cwd, f"{slug}-{unit_id}", branch=request.branch, base=request.base, path=path
        )
    except CodedError as error:
        if error.code == "not-a-repository":
            error.message += "; or add --cwd . to work without a worktree"
            error.retries = [{"cwd": ".", "branch": None, "base": None, "worktree_path": None}]
        raise


def _existing_folder(path: str) -> str:
    if not os.path.isdir(path):
        raise CodedError("path-not-found", f"--cwd: there is no folder {path}")
    return real_path(path)


def _store_brief(hub: Hub, unit: Unit, sender: Unit, request: Request) -> None:
    # Quiet, because the first prompt names it, or else the spawner asked for no wake.
    messages.insert(
        hub,
        request.brief,
        id=unit.brief,
        kind="brief",
        sender=sender.id,
        sender_name=sender.handle,
        recipient=unit.id,
        thread=unit.thread,
        quiet=True,
    )
