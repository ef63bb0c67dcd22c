"""Looking at a running task's worker, and making the move that `rules` asks for."""

from __future__ import annotations

from dataclasses import replace

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.times import now
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import states as unit_states
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.running import room, rules, starting
from cyberlegion.legion.running.queries import has_suspect
from cyberlegion.legion.tasks import queries, states, submitting, wording
from cyberlegion.legion.tasks.record import Outcome, Plan, Task
from cyberlegion.legion.units import liveness, outstanding
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.wake import ringing
from cyberlegion.mux.git import in_full

# Nobody rings if the watcher that was about to record an exit is killed.
_RECORDED_WITHIN = 1.0


def next_step(hub: Hub, task: Task) -> rules.Step:
    attempt = queries.attempt_of(hub, task)
    unit = unit_queries.get(hub, attempt.unit)
    if unit is None or attempt.claimant:
        return rules.next_step(task.spec, attempt, None, now())
    if unit.status.is_running and liveness.has_ended(unit):
        # Only its watcher knows the exit status.
        if unit.spawned and bells.listeners(hub, unit.id, bells.WATCHER):
            return rules.Wait(_RECORDED_WITHIN)
        unit_states.note_if_dead(hub, unit)
    if not outstanding.is_at_rest(hub, unit):
        is_suspect = unit.exit_cause in rules.LOSSES and has_suspect(hub, [task.id])
        return rules.next_step(task.spec, attempt, rules.Worker(unit, is_suspect=is_suspect), now())
    unseen = mail_queries.to_wake_for(hub, [unit.id], 0)
    worker = rules.Worker(unit, True, unseen[0].sent_at if unseen else None)
    return rules.next_step(task.spec, attempt, worker, now())


def move(hub: Hub, task: Task, step: rules.Step) -> None:
    match step:
        case rules.Release(why):
            states.release(hub, task, why)
        case rules.Fail(outcome, why, detail):
            states.fail(hub, task, outcome, why, detail)
        case rules.Park(why):
            states.park_for_trouble(hub, task, why, is_told=True)
        case rules.Remind():
            _remind(hub, task)


def hand_in(hub: Hub, plan: Plan, task: Task) -> None:
    """A command has exited 0. Work that can't be handed in, such as a merge left halfway, is its failure."""
    try:
        # A copy, so that an error after the work was queued comes too late to fail the attempt.
        submitting.hand_in(hub, plan, replace(task))
    except CodedError as error:
        if error.code.startswith("hub-") or room.shortage(hub, plan):
            raise
        states.fail(hub, task, Outcome.EXITED, f"its work could not be handed in: {in_full(error)}")


def _remind(hub: Hub, task: Task) -> None:
    ours = f"{wording.program_for(starting.harness_of(task))} task"
    body = (
        f"Your turn ended, but the task {task.key} is still yours, and nobody reads this conversation. "
        f"Finish it and run `{ours} done --summary 'WHAT YOU DID'`. "
        f"If you can't, run `{ours} stuck --why 'WHAT STOPS YOU'`. This is the only reminder."
    )
    with hub.transaction():
        unit = unit_queries.get(hub, task.unit)
        if unit and states.remind(hub, task):
            columns = {"recipient": unit.id, "thread": unit.thread, "subject": "Your task is not finished"}
            messages.insert(hub, body, kind="notice", sender_name="cyberlegion", **columns)
            hub.after_commit(lambda: ringing.ring_mailbox(hub, unit.id))
