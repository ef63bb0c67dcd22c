"""A plan's report: what needs a person, what became of each task, and how to review and take the result.

It is put together from the hub and from git each time, and holds nothing that was not observed.
`report_forms` has its shorter forms.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field

from cyberlegion.contract.errors import CodedError, command_line
from cyberlegion.contract.shape import Payload
from cyberlegion.contract.times import instant
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import queries as landings
from cyberlegion.legion.tasks import landed, needs, presence, queries, spending, work
from cyberlegion.legion.tasks.record import URGENCY, Attempt, Plan, State, Task
from cyberlegion.legion.units.record import Unit

TASK_FIELDS = "key title state attempts commit lost branch why summary denials seconds tokens cost timeline"
NEED_FIELDS = "kind task what command"


@dataclass(frozen=True)
class _InGit:
    missing: set[str] = field(default_factory=set)
    direct: list[Payload] = field(default_factory=list)
    saved: list[str] = field(default_factory=list)
    review: dict[str, str] = field(default_factory=dict)
    unread: list[needs.Need] = field(default_factory=list)


def report(hub: Hub, plan: Plan, limit: int | None = 50) -> Payload:
    """With at most `limit` in each list. The totals are of the whole plan."""
    tasks = queries.of_plan(hub, plan.id)
    attempts = queries.attempts_of_plan(hub, plan.id)
    units = spending.workers(hub, attempts)
    git = _from_git(hub, plan, tasks, units.values())
    lost = [task for task in tasks if task.state is State.DONE and task.commit in git.missing]
    needed = git.unread + needs.of_plan(hub, plan, tasks, lost)

    shown = tasks
    if limit is not None and len(tasks) > limit:
        first = {need.task for need in needed[:limit]} | {task.key for task in lost}
        shown = sorted(tasks, key=lambda task: (task.key not in first, URGENCY.index(task.state)))[:limit]
    own = defaultdict(list)
    for attempt in attempts:
        own[attempt.task].append(attempt)
    counts = Counter(task.state for task in tasks)
    totals: Payload = {state.value: counts[state] for state in State}
    totals |= {"attempts": sum(task.attempts for task in tasks), **spending.spent(attempts, units)}
    return {
        "plan": plan.name,
        "onto": plan.onto,
        "base": plan.base,
        "hasRunner": presence.has_runner(hub, plan.id),
        "needsYouCount": len(needed),
        "needsYou": [asdict(need) for need in needed[:limit]],
        "directCount": len(git.direct),
        "directCommits": git.direct[:limit],
        "count": len(tasks),
        "tasks": [
            _row(task, own[task.id], task.commit in git.missing, spending.spent(own[task.id], units))
            for task in shown
        ],
        "totals": totals,
        "savedCount": len(git.saved),
        "saved": git.saved[:limit],
        "review": git.review,
    }


def _from_git(hub: Hub, plan: Plan, tasks: list[Task], units: Iterable[Unit]) -> _InGit:
    try:
        found = landed.Work(plan)
        return _InGit(
            missing=found.missing([task.commit for task in tasks if task.commit]),
            # The moves are read after the tip, since each is recorded before it is made.
            direct=found.direct(landings.moves(hub, plan.repo, plan.onto)),
            saved=found.saved(filter(None, map(work.worktree_of, units))),
            review=found.commands(),
        )
    except CodedError as error:
        what = f"the done tasks can't be compared with git: {error.message}"
        return _InGit(
            unread=[needs.Need("unverified", None, what, command_line("git -C", plan.repo, "fsck"))]
        )


def _row(task: Task, attempts: list[Attempt], is_lost: bool, spent: Payload) -> Payload:
    return {
        "key": task.key,
        "title": task.spec.title,
        "state": task.state.value,
        "attempts": task.attempts,
        "commit": task.commit,
        "lost": is_lost,
        "branch": task.branch,
        "why": task.why,
        "summary": task.summary,
        **spent,
        "timeline": [
            {
                "startedAt": instant(attempt.started_at),
                "endedAt": None if attempt.ended_at is None else instant(attempt.ended_at),
                "outcome": attempt.outcome and attempt.outcome.value,
            }
            for attempt in attempts
        ],
    }
