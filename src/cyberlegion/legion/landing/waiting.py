"""Waiting for landings. Each move rings; the clock is only for a lander that was killed outright."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import queries, states, tending
from cyberlegion.legion.landing.record import Landing, State
from cyberlegion.legion.wake import lander_start
from cyberlegion.mux.landing.target import Target

Progress = Callable[[Landing], object]

_LOOK_AT_LANDERS_EVERY = 1.0
# Looks in a row that find no lander, and no move by the one that was started last.
_FRUITLESS_STARTS = 10


def is_under_way(landing: Landing) -> bool:
    return landing.state in (State.QUEUED, State.CHECKING)


def wait(hub: Hub, landings: Sequence[Landing], timeout: float, progress: Progress | None = None) -> bool:
    """Keeps `landings` up to date until none is under way. False if `timeout` ran out; 0 is never.

    Raises `land-held` if no lander stays up.
    """
    started = looked = time.monotonic()
    shown: dict[str, State] = {}
    fruitless, last_move = 0, 0
    with bells.Listener(hub, states.BELL, bells.WAITER) as bell:
        while True:
            refresh(hub, landings)
            if not any(map(is_under_way, landings)) and any(map(_is_held_by_the_past, landings)):
                tending.tend(hub, landings[0].repo)
                refresh(hub, landings)
            for landing in landings:
                if progress and shown.get(landing.id) is not landing.state:
                    shown[landing.id] = landing.state
                    progress(landing)
            targets = {(each.repo, each.onto) for each in landings if is_under_way(each)}
            if not targets:
                return True
            now = time.monotonic()
            if timeout and now - started >= timeout:
                return False
            if now - looked >= _LOOK_AT_LANDERS_EVERY:
                looked = now
                missing = [target for target in targets if not lander_start.is_running(hub, *target)]
                latest = max(landing.state_at for landing in landings)
                fruitless, last_move = (fruitless + 1 if missing and latest == last_move else 0), latest
                if fruitless == _FRUITLESS_STARTS:
                    raise CodedError("land-held", "no lander could be kept running")
                for target in missing:
                    lander_start.ensure(hub, *target)
            bell.wait(min(_LOOK_AT_LANDERS_EVERY, started + timeout - now if timeout else float("inf")))


def refresh(hub: Hub, landings: Sequence[Landing]) -> None:
    for landing in landings:
        if latest := queries.get(hub, landing.id):
            vars(landing).update(vars(latest))
        elif landing.is_open:
            landing.state, landing.why = State.CANCELLED, "the hub no longer has it"


def _is_held_by_the_past(landing: Landing) -> bool:
    """Its target has moved since, perhaps by another of the same wait, so it is due another try."""
    return landing.state is State.HELD and Target(landing.repo, landing.onto).tip() != landing.held_at
