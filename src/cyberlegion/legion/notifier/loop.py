"""The notifier's life. A hub has one while a notice may need escalating or `notify` has to run.

All that it knows is in the hub, so it may be killed at any instant: `wake.notifier_start` starts another.
"""

from __future__ import annotations

import time
from collections.abc import Callable

from cyberlegion.contract.errors import CodedError
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.locks import Lock
from cyberlegion.legion.notifier.escalation import Escalator
from cyberlegion.legion.notifier.running import Runner
from cyberlegion.legion.wake import detaching, notifier_start
from cyberlegion.legion.wake.notifier_start import NOTIFIER

# Nobody rings for an ack, for a spawner that was killed, or for a hub that was removed.
_LOOK_EVERY = 1.0
# So that a burst of mail costs one process, and one reading of the settings for each round.
_LINGER = 2.0
_BETWEEN_ROUNDS = 0.02
# A writer that was suspended, or a full disk. With every unit gone, nobody would start a successor.
_PASSING = ("hub-busy", "hub-unwritable")


def main(root: str) -> None:
    detaching.arrive()
    hub = Hub(root, creates=False)
    while hub.exists():
        # Opening it fixes the generation that the bell and the lock go by.
        hub.rows("SELECT 1")
        with bells.Listener(hub, NOTIFIER, NOTIFIER) as bell, Lock(hub, NOTIFIER, NOTIFIER) as lock:
            detaching.drop_first_bell()
            if lock.hold():
                _serve(hub, bell)
        # Whoever stored work just now may have seen our bell, and left it to us.
        if bell.dismissed or notifier_start.is_running(hub) or not notifier_start.has_work(hub):
            return
        time.sleep(_BETWEEN_ROUNDS)


def _serve(hub: Hub, bell: bells.Listener) -> None:
    generation = hub.generation
    escalator = Escalator(hub)
    last_work = time.monotonic()
    with Runner(hub, on_end=lambda: bells.ring(hub, NOTIFIER)) as runner:
        while hub.exists() and not (hub.was_replaced() or hub.generation != generation or bell.dismissed):
            if notifier_start.has_work(hub) or runner.is_busy:
                for step in (escalator.attend, runner.attend):
                    _bearing_faults(step)
                last_work = time.monotonic()
            elif time.monotonic() > last_work + _LINGER:
                return
            time.sleep(_BETWEEN_ROUNDS)
            bell.wait(_LOOK_EVERY)


def _bearing_faults(step: Callable[[], None]) -> None:
    """What a passing fault cuts short is done in a later round."""
    try:
        step()
    except CodedError as error:
        if error.code not in _PASSING:
            raise
        time.sleep(_LOOK_EVERY)
