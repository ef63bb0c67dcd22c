"""Which entries to check together, and whom to blame. It knows neither git nor the hub.

The entries are merged onto the target one after another, which gives a stack of commits. The whole stack is
checked first. If it is red, its lower half is, and so on; a part that passes lands at once, and what is
known of the commits above it stays true. So the outcome is that of landing them one by one, oldest first.

An entry is blamed only for what happened directly on the target's tip, never on top of another entry.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from cyberlegion.legion.landing.record import Cause, Landing


@dataclass(frozen=True)
class Setback:
    """Why an entry can't land as things are. `own_check` is set if that is what was red."""

    cause: Cause
    why: str
    paths: Sequence[str] = ()
    log: str | None = None
    own_check: str | None = None


class Cancelled(Exception):
    """An entry was cancelled while it was being checked."""


class World(Protocol):
    def waiting(self) -> list[Landing]:
        """The entries of the batch that have no outcome yet, oldest first."""

    def tip(self) -> str: ...

    def merge(self, base: str, entry: Landing) -> str | Setback: ...

    def obstacle(self, tip: str, commit: str) -> Setback | None: ...

    def check(self, commit: str, entries: Sequence[Landing]) -> Setback | None:
        """The shared check, and then the entries' own. May raise `Cancelled`."""

    def land(self, entries: Sequence[Landing], tip: str, commit: str, *, flaky: bool) -> Setback | None:
        """They are still waiting afterwards if the target has moved, or one of them was cancelled."""

    def turn_down(self, entry: Landing, setback: Setback, tip: str, commit: str | None = None) -> None: ...


@dataclass(frozen=True)
class _Layer:
    entry: Landing
    commit: str


class Batch:
    """`bare` holds what the shared check said of the target's own commits, and may outlive the batch."""

    def __init__(self, world: World, bare: dict[str, Setback | None]) -> None:
        self._world = world
        self._bare = bare
        self._merges: dict[tuple[str, str], str | Setback] = {}
        self._red: dict[str, Setback] = {}
        self._passed: str | None = None
        # Halving is dear where most entries are red. Then they go singly, and in larger parts as they pass.
        self._most: int | None = None
        self._reds_in_a_row = 0

    def settle(self) -> None:
        while waiting := self._world.waiting():
            try:
                self._step(self._world.tip(), waiting[: self._most])
            except Cancelled:
                continue

    def _step(self, tip: str, entries: Sequence[Landing]) -> None:
        stack = self._stack(tip, entries)
        if stack and self._world.obstacle(tip, stack[-1].commit):
            stack = self._stack(tip, entries, looking=True)
        if not stack:
            return
        height, red = self._lowest_red(stack)
        if red and height == 1:
            self._judge(tip, stack[0], red)
            return
        if red and red.own_check:
            # Its owner is the likely culprit, so try all that are below it.
            owners = [layer.entry.own_check for layer in stack]
            height = max(owners.index(red.own_check), 1)
        elif red:
            height //= 2
        part = stack[:height]
        if red := self._world.check(part[-1].commit, [layer.entry for layer in part]):
            self._red[part[-1].commit] = red
        else:
            self._land(tip, part)

    def _stack(self, tip: str, entries: Sequence[Landing], *, looking: bool = False) -> list[_Layer]:
        """One that can't be merged onto the others is left out, until it is known whether those land."""
        stack: list[_Layer] = []
        for entry in entries:
            base = stack[-1].commit if stack else tip
            if (base, entry.id) not in self._merges:
                self._merges[base, entry.id] = self._world.merge(base, entry)
            merged = self._merges[base, entry.id]
            if isinstance(merged, Setback):
                if base == tip:
                    self._world.turn_down(entry, merged, tip)
            elif looking and (obstacle := self._world.obstacle(tip, merged)):
                self._world.turn_down(entry, obstacle, tip, merged)
            else:
                stack.append(_Layer(entry, merged))
        return stack

    def _lowest_red(self, stack: Sequence[_Layer]) -> tuple[int, Setback | None]:
        """The height of the lowest part that is known to be red, or else of the whole stack."""
        checks: set[str | None] = {None}
        for height, layer in enumerate(stack, 1):
            checks.add(layer.entry.own_check)
            red = self._red.get(layer.commit)
            if red and red.own_check in checks:
                return height, red
        return len(stack), None

    def _judge(self, tip: str, lone: _Layer, first: Setback) -> None:
        """It is red with nothing but the target below it."""
        is_bare = lone.commit == tip
        red = (is_bare and self._bare.get(tip)) or self._world.check(lone.commit, [lone.entry])
        if not red:
            del self._red[lone.commit]
            self._land(tip, [lone], flaky=first.cause is Cause.RED)
            return
        if red.cause is Cause.RED and not red.own_check:
            if is_bare:
                self._bare[tip] = red
            red = self._fault_of_target(tip) or red
        if self._world.tip() == tip:
            self._world.turn_down(lone.entry, red, tip)
            self._reds_in_a_row += 1
            if self._reds_in_a_row > 1 or red.cause is Cause.TARGET_RED:
                self._most = 1

    def _fault_of_target(self, tip: str) -> Setback | None:
        if tip not in self._bare and tip != self._passed:
            verdict = self._world.check(tip, [])
            if verdict and verdict.cause is Cause.FAULT:
                return verdict
            self._bare[tip] = verdict
        red = self._bare.get(tip)
        return red and Setback(Cause.TARGET_RED, red.why, red.paths, red.log)

    def _land(self, tip: str, part: Sequence[_Layer], *, flaky: bool = False) -> None:
        commit = part[-1].commit
        # With no check to run, the set-up was not tried either.
        if any(layer.entry.checks.check or layer.entry.own_check for layer in part):
            self._passed = commit
        self._bare.pop(commit, None)
        self._reds_in_a_row = 0
        if self._most:
            self._most *= 2
        obstacle = self._world.land([layer.entry for layer in part], tip, commit, flaky=flaky)
        if not obstacle:
            return
        if len(part) > 1 and obstacle.cause is Cause.FAULT:
            # It shows only on trying, so smaller parts must tell whose it is.
            self._most = len(part) // 2
        elif len(part) == 1 or not self._world.obstacle(tip, commit):
            # A lock is in everyone's way. The next step finds whose an overlap is.
            for layer in part:
                self._world.turn_down(layer.entry, obstacle, tip, layer.commit)
