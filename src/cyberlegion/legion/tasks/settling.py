"""Moving tasks on by what has happened elsewhere: their landings' outcomes, and claims that have run out.

The lander, a runner and every `task` command all do this, at any time and at once. With nothing to move
it takes no write lock and runs no git. It imports nothing late, as a lander must not.
"""

from __future__ import annotations

from cyberlegion.contract.errors import command_line
from cyberlegion.contract.times import duration, now
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import outcomes, tending
from cyberlegion.legion.landing import queries as landings
from cyberlegion.legion.landing.record import Cause, Landing
from cyberlegion.legion.landing.record import State as Entry
from cyberlegion.legion.tasks import homes, queries, states, submitting, work
from cyberlegion.legion.tasks.record import Outcome, Plan, State, Task
from cyberlegion.legion.units import exits, liveness
from cyberlegion.legion.units import queries as units

LONGEST_HOLD_MS = 30 * 60_000
_PATHS, _LOG_LINES, _LOG_CHARS = 10, 20, 1500


def settle(hub: Hub, plan: Plan) -> int | None:
    """Gives the next instant at which a hold or a claim runs out, for which no bell rings."""
    if homes.original_of(hub, plan):
        return None
    due = [_follow_landing(hub, plan, task) for task in queries.of_plan(hub, plan.id, [State.LANDING])]
    due += [_follow_claim(hub, task) for task in queries.claimed(hub, plan.id)]
    return min(filter(None, due), default=None)


def settle_target(hub: Hub, repo: str, onto: str) -> None:
    for plan in queries.plans_of(hub, repo):
        if plan.onto == onto:
            settle(hub, plan)


def _follow_landing(hub: Hub, plan: Plan, task: Task) -> int | None:
    attempt = queries.attempt_of(hub, task)
    if attempt.landing is None:
        submitting.finish_hand_in(hub, plan, task)
        return None
    landing = landings.get(hub, attempt.landing)
    if landing is None:
        states.park(hub, task, Outcome.CANCELLED, f"its landing {attempt.landing} is no longer on record")
    elif landing.state is Entry.LANDED:
        states.finish(hub, task, landing.landed_as if task.spec.changes else None)
    elif landing.state is Entry.HELD:
        if not submitting.renew(hub, plan, task, landing):
            return _follow_hold(hub, task, landing, attempt.held_at or landing.state_at)
    elif not landing.is_open:
        with hub.transaction():
            # A retry after a hold gives the same attempt another landing.
            if queries.attempt_of(hub, task).landing == landing.id:
                _turn_down(hub, plan, task, landing)
    return None


def _turn_down(hub: Hub, plan: Plan, task: Task, landing: Landing) -> None:
    if landing.state is Entry.CANCELLED:
        states.park(hub, task, Outcome.CANCELLED, f"its landing was {landing.why}")
        return
    outcome = Outcome.CHECK_FAILED if landing.state is Entry.FAILED else Outcome.CONFLICT
    submitting.send_back(
        hub, plan, task, outcome, landing.why or outcome, _todo(task, landing), _found(landing)
    )


def _follow_hold(hub: Hub, task: Task, landing: Landing, since: int) -> int | None:
    if now() < since + LONGEST_HOLD_MS:
        if task.why != (why := f"held: {landing.why}"):
            states.note_hold(hub, task, why, since)
        return since + LONGEST_HOLD_MS
    if landing.state_at < since + LONGEST_HOLD_MS:
        # Its cause may have passed while nobody looked.
        tending.tend(hub, landing.repo)
    why = f"held for {duration(LONGEST_HOLD_MS / 1000)}: {landing.why}"
    with hub.transaction():
        latest = landings.get(hub, landing.id)
        if latest and latest.state is Entry.HELD and submitting.withdraw(hub, task, why):
            states.park(hub, task, Outcome.HELD, why, _found(landing))
    return None


def _follow_claim(hub: Hub, task: Task) -> int | None:
    """Silence is no evidence, so only an exit or the deadline ends it."""
    attempt = queries.attempt_of(hub, task)
    unit = units.get(hub, attempt.unit)
    ends_at = attempt.started_at + round(task.spec.deadline * 1000) if task.spec.deadline else None
    if attempt.unit and (unit is None or liveness.has_ended(unit)):
        how = exits.plainly(unit) if unit and unit.exit_status is not None else "has gone"
        outcome, why = Outcome.EXITED, f"{attempt.claimant}, who claimed it, {how}"
    elif ends_at and now() >= ends_at:
        outcome, why = (
            Outcome.DEADLINE,
            f"{attempt.claimant} had it for all of its {duration(task.spec.deadline)}",
        )
    else:
        return ends_at
    with hub.transaction():
        if states.fail(hub, task, outcome, why) and (worktree := work.worktree_of(unit)):
            states.keep_work(hub, task, worktree.branch)
    return None


def _todo(task: Task, landing: Landing) -> str:
    merge = f"run `{command_line('git merge', landing.onto)}`"
    if not task.spec.changes:
        return f"see why the check fails on {landing.onto}, where none of your edits are"
    if landing.state is Entry.FAILED:
        return f"{merge}, and make the check pass"
    if landing.cause is Cause.CONFLICT and landing.paths:
        return f"{merge}, resolve the conflicts, and commit the merge"
    return outcomes.advice(landing) or merge


def _found(landing: Landing) -> str | None:
    """The paths, and the end of the log."""
    lines = landing.paths[:_PATHS]
    if len(landing.paths) > _PATHS:
        lines.append(f"and {len(landing.paths) - _PATHS} more paths")
    if landing.log:
        lines.append(outcomes.log_end(landing.log, _LOG_CHARS, _LOG_LINES))
    return "\n".join(lines) or None
