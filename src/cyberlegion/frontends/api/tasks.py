"""The task board, from Python."""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.shape import Payload
from cyberlegion.frontends.api.arguments import several, words
from cyberlegion.frontends.api.records import Claim, Task, TaskEvent, from_payload
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.operations import tasks


class TaskMethods:
    """A part of `Legion`. A task is named by its key, or by a record, which also names its plan."""

    _actor: Actor

    def tasks(
        self, *, plan: str | None = None, state: str | Sequence[str] = (), limit: int | None = None
    ) -> list[Task]:
        """In the order in which they were added."""
        among = words(several(state), "state")
        name, rows, _ = tasks.listed(self._actor, plan=plan, state=among, limit=limit)
        return _records({"plan": name, "tasks": rows})

    def task(self, task: str | Task | Claim | None = None, *, plan: str | None = None) -> Task:
        """As it is now, with its brief and history. By default it is your own."""
        row = tasks.show(self._actor, _key(task), plan=_plan([task], plan))
        return from_payload(Task, row | {"history": [from_payload(TaskEvent, it) for it in row["history"]]})

    def claim_task(self, task: str | Task | None = None, *, plan: str | None = None) -> Claim:
        """By default the first that is ready. Raises `task-taken` or `task-not-ready`."""
        return from_payload(Claim, tasks.claim(self._actor, _key(task), plan=_plan([task], plan)))

    def task_done(
        self,
        task: str | Task | Claim | None = None,
        *,
        plan: str | None = None,
        summary: str | None = None,
        branch: str | None = None,
    ) -> Task:
        """Hand in its work. The task is `done` only once that has landed."""
        row = tasks.done(self._actor, _key(task), plan=_plan([task], plan), summary=summary, branch=branch)
        return self.task(row["key"], plan=row["plan"])

    def task_stuck(
        self, task: str | Task | Claim | None = None, *, why: str, plan: str | None = None
    ) -> Task:
        row = tasks.stuck(self._actor, _key(task), plan=_plan([task], plan), why=why)
        return self.task(row["key"], plan=row["plan"])

    def retry_tasks(self, *named: str | Task, plan: str | None = None, note: str | None = None) -> list[Task]:
        keys = [_key(each) or "" for each in named]
        return _records(tasks.retry(self._actor, keys, plan=_plan(named, plan), note=note))

    def cancel_tasks(
        self, *named: str | Task, plan: str | None = None, note: str | None = None
    ) -> list[Task]:
        keys = [_key(each) or "" for each in named]
        return _records(tasks.cancel(self._actor, keys, plan=_plan(named, plan), note=note))


def _key(task: str | Task | Claim | None) -> str | None:
    return task.key if isinstance(task, Task | Claim) else task


def _plan(named: Sequence[object], plan: str | None) -> str | None:
    names = {each.plan for each in named if isinstance(each, Task | Claim)}
    if plan is not None:
        names.add(plan)
    if len(names) > 1:
        raise CodedError("usage-error", "those tasks are not of one plan")
    return next(iter(names), None)


def _records(payload: Payload) -> list[Task]:
    return [from_payload(Task, row | {"plan": payload["plan"]}) for row in payload["tasks"]]
