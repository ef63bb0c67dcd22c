"""The runner's slow steps, each on a thread with its own connection to the hub."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from enum import Enum, auto

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.actor import Actor
from cyberlegion.legion.hub import bells
from cyberlegion.legion.tasks.record import Task


class Kind(Enum):
    START = auto()
    HAND_IN = auto()
    CLOSE = auto()


@dataclass
class Job:
    kind: Kind
    task: Task
    future: Future[None]


class Jobs:
    """At most one for each task. The end of one rings the runner, in that `role`."""

    def __init__(self, actor: Actor, folder: str, role: str, threads: int) -> None:
        self._actor = actor
        self._folder = folder
        self._role = role
        self._pool = ThreadPoolExecutor(threads)
        self.by_task: dict[int, Job] = {}

    def add(self, kind: Kind, task: Task, work: Callable[[Actor], None]) -> None:
        future = self._pool.submit(self._do, work)
        future.add_done_callback(lambda _: bells.ring(self._actor.hub, bells.TASKS, self._role))
        self.by_task[task.id] = Job(kind, task, future)

    def of_kind(self, kind: Kind) -> list[Job]:
        return [job for job in self.by_task.values() if job.kind is kind]

    def ended(self) -> Iterator[tuple[Job, CodedError | None]]:
        """Each that has ended, once, with its error. One that nobody foresaw must not end the other tasks."""
        for job in [job for job in self.by_task.values() if job.future.done()]:
            del self.by_task[job.task.id]
            error = job.future.exception()
            if not isinstance(error, CodedError | None):
                error = CodedError("internal-error", f"{type(error).__name__}: {error}")
            yield job, error

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _do(self, work: Callable[[Actor], None]) -> None:
        actor = Actor(self._actor.env, self._folder, space=self._actor.hub.root)
        try:
            work(actor)
        finally:
            actor.hub.close()
