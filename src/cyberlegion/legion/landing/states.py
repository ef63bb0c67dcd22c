"""A landing's state: the one table of its moves, the one writer, and all that follows a move.

Each event reads the record again under the write lock, and returns False if it came too late, as a
lander's does for an entry that was cancelled meanwhile. Before the target moves, the lander records its
`intend`. From then on the entry can't be cancelled, and after a crash git says whether it landed.

Whoever listens at `BELL` is rung once a move has committed.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from itertools import zip_longest

from cyberlegion.contract.times import now
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.landing import outcomes, queries
from cyberlegion.legion.landing.record import OPEN, Cause, Landing, State
from cyberlegion.legion.units import copies
from cyberlegion.legion.wake import lander_start

# event: (the states that it moves from, the one that it moves to)
MOVES: dict[str, tuple[frozenset[State] | set[State], State]] = {
    "take": ({State.QUEUED}, State.CHECKING),
    "intend": ({State.CHECKING}, State.CHECKING),
    "retract": ({State.CHECKING}, State.CHECKING),
    "requeue": ({State.CHECKING, State.HELD}, State.QUEUED),
    "retry": ({State.HELD}, State.QUEUED),
    "land": ({State.CHECKING}, State.LANDED),
    "conflict": ({State.CHECKING}, State.CONFLICT),
    "fail": ({State.CHECKING}, State.FAILED),
    "hold": ({State.CHECKING}, State.HELD),
    "cancel": (OPEN, State.CANCELLED),
}

BELL = lander_start.BELL

_AFRESH: dict[str, object] = {
    **dict.fromkeys(("cause", "why", "log", "held_at", "held_as", "landed_as", "landed_on")),
    "paths": [],
    "flaky": False,
}


def submit(hub: Hub, landings: Sequence[Landing]) -> None:
    """All at once, so that they are checked together. The caller has pinned their commits."""
    with hub.transaction():
        for landing in landings:
            landing.submitted_at = landing.state_at = now()
            landing.home = copies.home(hub)
            _insert(hub, landing)
        hub.after_commit(lambda: _ring(hub, landings))


def take(hub: Hub, landing: Landing) -> bool:
    return _move(hub, landing, "take")


def intend(
    hub: Hub,
    landings: Sequence[Landing],
    commit: str,
    logs: Sequence[str | None] = (),
    *,
    tip: str | None = None,
    flaky: bool = False,
) -> bool:
    """The target is about to move from `tip` to `commit`. False, with no record, if one was cancelled."""
    with hub.transaction():
        if not all(_may(hub, landing, "intend") for landing in landings):
            return False
        for landing, log in zip_longest(landings, logs):
            _move(hub, landing, "intend", landed_as=commit, landed_on=tip, log=log, flaky=flaky)
    return True


def retract(hub: Hub, landings: Sequence[Landing]) -> None:
    """The target did not move after all."""
    with hub.transaction():
        for landing in landings:
            _move(hub, landing, "retract", landed_as=None, landed_on=None, log=None, flaky=False)


def requeue(hub: Hub, landing: Landing) -> bool:
    return _move(hub, landing, "requeue", **_AFRESH)


def retry(hub: Hub, landing: Landing) -> bool:
    """Only if it is still held: a lander may have taken it since it was read."""
    # Every look at the queue retries a fault, so a reader would otherwise never see it.
    why = f"being tried again after this: {landing.why}" if landing.cause is Cause.FAULT else None
    return _move(hub, landing, "retry", **_AFRESH | {"why": why})


def land(hub: Hub, landing: Landing, log: str | None = None, why: str | None = None) -> bool:
    """git has shown that the target holds `landed_as`."""
    return _move(hub, landing, "land", log=log or landing.log, why=why)


def send_back(hub: Hub, landing: Landing, cause: Cause, why: str, paths: Sequence[str]) -> bool:
    return _move(hub, landing, "conflict", cause=cause, why=why, paths=list(paths))


def fail(hub: Hub, landing: Landing, why: str, log: str, paths: Sequence[str] = ()) -> bool:
    return _move(hub, landing, "fail", cause=Cause.RED, why=why, log=log, paths=list(paths))


def hold(
    hub: Hub,
    landing: Landing,
    cause: Cause,
    why: str,
    tip: str | None,
    *,
    paths: Sequence[str] = (),
    log: str | None = None,
    held_as: str | None = None,
) -> bool:
    columns = {"cause": cause, "why": why, "paths": list(paths), "log": log, "held_as": held_as}
    return _move(hub, landing, "hold", held_at=tip, landed_as=None, landed_on=None, **columns)


def cancel(hub: Hub, landing: Landing, why: str) -> bool:
    with hub.transaction():
        if not _may(hub, landing, "cancel") or landing.landed_as:
            return False
        return _move(hub, landing, "cancel", cause=None, why=why)


def import_(hub: Hub, landing: Landing) -> bool:
    """The record of one that ended in another hub. False if it is here already."""
    assert not landing.is_open
    with hub.transaction():
        if queries.get(hub, landing.id):
            return False
        _insert(hub, landing)
    return True


def forget(hub: Hub, landing_id: str) -> None:
    """It has ended, and its pin has been dealt with."""
    hub.change("DELETE FROM landings WHERE id = ?", landing_id)


def _insert(hub: Hub, landing: Landing) -> None:
    columns = {name: _stored(value) for name, value in asdict(landing).items()}
    names = ", ".join(f'"{name}"' for name in columns)
    hub.change(f"INSERT INTO landings ({names}) VALUES ({', '.join('?' * len(columns))})", *columns.values())


def _may(hub: Hub, landing: Landing, event: str) -> bool:
    latest = queries.get(hub, landing.id)
    if latest is None:
        return False
    vars(landing).update(vars(latest))
    return landing.state in MOVES[event][0]


def _move(hub: Hub, landing: Landing, event: str, **columns: object) -> bool:
    with hub.transaction():
        if not _may(hub, landing, event):
            return False
        columns |= {"state": MOVES[event][1], "state_at": now()}
        assignments = ", ".join(f"{name} = ?" for name in columns)
        hub.change(
            f"UPDATE landings SET {assignments} WHERE id = ?", *map(_stored, columns.values()), landing.id
        )
        vars(landing).update(columns)
        outcomes.tell(hub, landing)
        hub.after_commit(lambda: _ring(hub, [landing]))
    return True


def _ring(hub: Hub, landings: Sequence[Landing]) -> None:
    bells.ring(hub, BELL)
    for landing in landings:
        if landing.author:
            # Its deadline's clock stands still while its work is queued or being checked.
            bells.ring(hub, landing.author, bells.WATCHER)


def _stored(value: object) -> object:
    return json.dumps(value) if isinstance(value, list | dict) else value
