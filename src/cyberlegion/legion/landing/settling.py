"""Carrying out what `batching` decides, in git and in the hub."""

from __future__ import annotations

from collections.abc import Sequence

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import pinning, queries, states
from cyberlegion.legion.landing.batching import Setback
from cyberlegion.legion.landing.checking import Checker
from cyberlegion.legion.landing.record import Cause, Landing, State
from cyberlegion.mux.git import in_full
from cyberlegion.mux.landing.bench import Bench, Merged
from cyberlegion.mux.landing.target import Obstacle, Target

_MOST_PATHS = 1000


class Settler:
    """The `batching.World` of one batch."""

    def __init__(
        self, hub: Hub, target: Target, bench: Bench, checker: Checker, entries: Sequence[Landing]
    ) -> None:
        self._hub = hub
        self._target = target
        self._bench = bench
        self._checker = checker
        self._entries = entries

    def waiting(self) -> list[Landing]:
        ids = queries.being_checked(self._hub)
        return [entry for entry in self._entries if entry.id in ids and entry.state is State.CHECKING]

    def tip(self) -> str:
        if tip := self._target.tip():
            return tip
        onto = self._entries[0].onto
        raise CodedError("git-failed", f"the branch {onto} is gone")

    def merge(self, base: str, entry: Landing) -> str | Setback:
        try:
            result = self._bench.merge(
                base, entry.commit, entry.message, squash=entry.squash, protect=entry.protect
            )
        except CodedError as error:
            return as_fault(error)
        if isinstance(result, Merged):
            return result.commit
        return Setback(Cause.PROTECTED if result.protected else Cause.CONFLICT, result.why, result.paths)

    def obstacle(self, tip: str, commit: str) -> Setback | None:
        try:
            obstacle = self._target.obstacle(tip, commit) if commit != tip else None
        except CodedError as error:
            # It may come of one entry's paths, and must then hold no other.
            return as_fault(error)
        return _as_overlap(obstacle) if obstacle else None

    def check(self, commit: str, entries: Sequence[Landing]) -> Setback | None:
        try:
            # The bare target is checked for the sake of the oldest.
            watched = list(entries) or self.waiting()[:1]
            return self._checker.run(commit, self._entries[0].checks, entries, watched)
        except (CodedError, OSError, ValueError) as error:
            if isinstance(error, CodedError) and error.code.startswith("hub-"):
                raise
            return as_fault(error)

    def land(self, entries: Sequence[Landing], tip: str, commit: str, *, flaky: bool) -> Setback | None:
        logs = [self._checker.log_of(entry) for entry in entries]
        if not states.intend(self._hub, entries, commit, logs, tip=tip, flaky=flaky):
            return None
        setback = None
        try:
            moved = self._target.advance(tip, commit) if commit != tip else self._target.contains(tip)
        except CodedError as error:
            self._target.recover()
            moved, setback = self._target.contains(commit), as_fault(error)
        if moved is True:
            note_landed(self._hub, entries, f"{entries[0].onto} had it already" if commit == tip else None)
            return None
        states.retract(self._hub, entries)
        return _as_overlap(moved) if isinstance(moved, Obstacle) else setback

    def turn_down(self, entry: Landing, setback: Setback, tip: str, commit: str | None = None) -> None:
        turn_down(self._hub, entry, setback, tip, commit)


def note_landed(hub: Hub, entries: Sequence[Landing], why: str | None = None) -> None:
    pinning.drop(entries)
    with hub.transaction():
        for entry in entries:
            states.land(hub, entry, why=why)


def turn_down(hub: Hub, entry: Landing, setback: Setback, tip: str | None, commit: str | None = None) -> None:
    cause, why, paths = setback.cause, setback.why, setback.paths[:_MOST_PATHS]
    if cause in (Cause.CONFLICT, Cause.PROTECTED):
        states.send_back(hub, entry, cause, pinning.release(entry, why), paths)
    elif cause is Cause.RED:
        states.fail(hub, entry, pinning.release(entry, why), setback.log or "", paths)
    else:
        if cause is Cause.TARGET_RED:
            why = f"{entry.onto} fails without it too: {why}"
        states.hold(hub, entry, cause, why, tip, paths=paths, log=setback.log, held_as=commit)


def _as_overlap(obstacle: Obstacle) -> Setback:
    return Setback(Cause.OVERLAP, obstacle.why, [obstacle.lock] if obstacle.lock else obstacle.paths)


def as_fault(error: Exception) -> Setback:
    why = in_full(error) if isinstance(error, CodedError) else f"the lander failed: {error!r}"
    return Setback(Cause.FAULT, why)
