"""The watcher's two decisions, as pure functions: what state is the agent in, and how may it be woken?"""

from __future__ import annotations

from cyberlegion.legion.harnesses.screens import Sight
from cyberlegion.legion.units.record import Status

# Seconds for which the screen must contradict a hook before the screen is believed.
SETTLE = 2.0
_STARTS_WITHIN = 20.0


def believed_status(
    status: Status, status_age: float, sight: Sight, sight_age: float, *, hooked: bool
) -> Status:
    """Hooks are prompt but miss things: nothing fires for Esc, a denial or a start-up dialog.

    `sight_age` is how long the screen has shown this state. An idle screen must also have been still.
    """
    if sight.state == "unknown" and status is Status.STARTING and status_age > _STARTS_WITHIN:
        return Status.ACTIVE
    if sight.state in ("unknown", status):
        return status
    if hooked and status_age < SETTLE and status is not Status.STARTING:
        return status
    if sight.state == "blocked" or (sight.state == "working" and (status is not Status.IDLE or not hooked)):
        return Status(sight.state)
    return Status(sight.state) if sight_age >= SETTLE else status


def way_to_wake(
    status: Status, *, hooked: bool, doubtful: bool, rewake: bool, queue: bool, keyboard: bool
) -> tuple[str, str | None]:
    """The first way that is open, or `wait` or `none` with the reason. The flags say which are left
    to try.

    A status is `doubtful` if mail has waited long and no screen bears it out. Esc or a denial may have
    ended the turn with no hook, and the waiting hook does no harm if they did not.
    """
    if doubtful and rewake and status in ("working", "blocked"):
        return "rewake", None
    if status is Status.BLOCKED:
        return "wait", "a dialog is up"
    if status is Status.STARTING:
        return "wait", "it is still starting"
    if status is Status.WORKING:
        return ("hook", None) if hooked else ("wait", "it is in the middle of a turn")
    for way, is_open in (("rewake", rewake), ("queue", queue), ("keyboard", keyboard)):
        if is_open:
            return way, None
    return "none", "it has no pane, and sees its mail at its next prompt"
