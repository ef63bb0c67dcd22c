"""A lander's life. A target has one while entries are queued for it.

All that it knows is in the hub and in git, so it may be killed at any instant: `wake.lander_start` starts
another. It imports nothing late, since the package may be upgraded while it runs.
"""

from __future__ import annotations

import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.landing import environment, pinning, states, succession, tending
from cyberlegion.legion.landing.batching import Batch, Cancelled, Setback
from cyberlegion.legion.landing.checking import Checker
from cyberlegion.legion.landing.record import Checks, Landing, State
from cyberlegion.legion.landing.settling import Settler, as_fault, note_landed, turn_down
from cyberlegion.legion.wake import detaching, lander_start
from cyberlegion.mux.landing.bench import Bench
from cyberlegion.mux.landing.target import Target

# So that entries which come one after another cost one process.
_LINGER = 1.0
# A plan's runner has more to come.
_LINGER_FOR_RUNNER = 10.0
# Nobody rings for a hub or a repository that was removed.
_LOOK_EVERY = 1.0
# A writer that was suspended, or a full disk.
_PASSING = ("hub-busy", "hub-unwritable")

# Given the hub, the repository and the target, soon after any of its entries has moved.
Follower = Callable[[Hub, str, str], object]


def main(root: str, repo: str, onto: str, *, follower: Follower | None = None) -> None:
    detaching.arrive()
    # A check must not inherit the deafness of a job in the background, or under nohup.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, signal.default_int_handler)
    environment.disown(os.environ)
    hub = Hub(root, creates=False)
    role = lander_start.role(repo, onto)
    while hub.exists():
        # Opening it fixes the generation that the bell and the lock go by.
        hub.rows("SELECT 1")
        with bells.Listener(hub, states.BELL, role) as bell, Lock(hub, states.BELL, role) as lock:
            detaching.drop_first_bell()
            if lock.hold():
                _serve(hub, Lander(hub, repo, onto, bell, follower), bell)
        # Whoever submitted just now may have seen our bell, and left the work to us.
        if lander_start.is_running(hub, repo, onto) or not lander_start.has_work(hub, repo, onto):
            return
        time.sleep(0.02)


def _serve(hub: Hub, lander: Lander, bell: bells.Listener) -> None:
    try:
        lander.drain()
        leave_at = time.monotonic() + _LINGER
        while (left := leave_at - time.monotonic() + _longer(hub)) > 0:
            if bell.wait(min(left, _LINGER)) and lander.drain():
                leave_at = time.monotonic() + _LINGER
    except CodedError as error:
        if error.code in _PASSING:
            time.sleep(_LOOK_EVERY)
        elif error.code != "hub-replaced":
            raise


def _longer(hub: Hub) -> float:
    return _LINGER_FOR_RUNNER if bells.listeners(hub, states.BELL, bells.RUNNER) else 0


class Lander:
    """The caller holds the target's lock in the hub."""

    def __init__(
        self, hub: Hub, repo: str, onto: str, bell: bells.Listener, follower: Follower | None = None
    ) -> None:
        self._hub = hub
        self._generation = hub.generation
        self._repo = repo
        self._onto = onto
        self._bell = bell
        self._follower = follower

    def drain(self) -> bool:
        """Give every queued entry an outcome. False if there was none."""
        if not self._due():
            return False
        try:
            with (
                Bench(self._repo, self._onto) as bench,
                succession.taking_over(self._repo, self._onto, bench.path) as note_check,
            ):
                self._work(bench, Checker(self._repo, self._onto, bench, note_check, self._look_up))
        except Exception as error:
            # Even after a fault of our own: a successor would only meet it again, and nobody be told.
            if isinstance(error, CodedError) and error.code.startswith("hub-"):
                raise
            self._hold_all(as_fault(error))
        self._follow()
        return True

    def _follow(self) -> None:
        if self._follower:
            self._follower(self._hub, self._repo, self._onto)

    def _work(self, bench: Bench, checker: Checker) -> None:
        target = Target(self._repo, self._onto)
        target.recover()
        self._settle_by_git(target)
        bare: dict[Checks, dict[str, Setback | None]] = defaultdict(dict)
        while due := self._due():
            pinning.make_sure(due)
            checks = due[0].checks
            with self._hub.transaction(durable=False):
                taken = [entry for entry in due if entry.checks == checks and states.take(self._hub, entry)]
            Batch(Settler(self._hub, target, bench, checker, taken), bare[checks]).settle()
            self._follow()
            tending.retry_if_moved(self._hub, target, self._entries(State.HELD))

    def _settle_by_git(self, target: Target) -> None:
        for entry in self._entries(State.CHECKING):
            if entry.landed_as and target.contains(entry.landed_as):
                note_landed(self._hub, [entry])
            else:
                states.requeue(self._hub, entry)

    def _hold_all(self, fault: Setback) -> None:
        tip = None
        with suppress(CodedError, OSError):
            target = Target(self._repo, self._onto)
            tip = target.tip()
            self._settle_by_git(target)
        for entry in self._due():
            with self._hub.transaction():
                states.take(self._hub, entry)
                turn_down(self._hub, entry, fault, tip)

    def _look_up(self, entries: list[Landing]) -> None:
        """While a check runs. Raises if there is no point in going on with it."""
        self._require_same_hub()
        if not os.path.isdir(self._repo):
            raise CodedError("git-failed", f"the repository at {self._repo} is gone")
        if self._bell.wait(0):
            self._follow()
            checking = {entry.id for entry in self._entries(State.CHECKING)}
            if any(entry.id not in checking for entry in entries):
                raise Cancelled

    def _require_same_hub(self) -> None:
        if self._hub.was_replaced() or self._hub.generation != self._generation:
            raise self._hub.replaced()

    def _due(self) -> list[Landing]:
        return self._entries(State.QUEUED, State.CHECKING)

    def _entries(self, *wanted: State) -> list[Landing]:
        self._require_same_hub()
        return [entry for entry in tending.ours(self._hub, self._repo, self._onto) if entry.state in wanted]
