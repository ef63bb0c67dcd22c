"""`unit clear`: give an idle agent a fresh context, by typing under the doorbell's guards."""

from __future__ import annotations

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.legion import harnesses
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import changes, copies, liveness, queries
from cyberlegion.legion.units.record import Status, Unit
from cyberlegion.legion.wake.keyboard import Keyboard


def clear(hub: Hub, unit: Unit) -> None:
    name, status = quoted(unit.handle), liveness.status(queries.require_open(unit))
    if status is Status.EXITED:
        raise CodedError(
            "unit-gone", f"{name} has exited", [command_line("cyberlegion unit resume", unit.id)]
        )
    if not (unit.harness and unit.is_agent):
        raise CodedError(
            "not-an-agent", f"{name} is not an agent, and is never typed into", ["cyberlegion unit who"]
        )
    keyboard = Keyboard(hub, copies.require_control(hub, unit))
    if status is Status.IDLE:
        keyboard.await_rest()
    if why := keyboard.submit(harnesses.load(unit.harness).clear_command):
        sight = keyboard.look()
        raise CodedError(
            "unit-blocked" if "blocked" in (sight.state, sight.veto) else "unit-busy",
            f"{name} was not cleared: {why}",
            [command_line("cyberlegion unit read", unit.id), command_line("cyberlegion unit clear", unit.id)],
            details={"leftInComposer": True} if keyboard.left_text else None,
        )
    with hub.transaction():
        # Some harnesses name the new session only at its first prompt. Until then the old one must
        # not be rung.
        latest = queries.get(hub, unit.id)
        if latest and latest.session == unit.session:
            changes.set_conversed(hub, latest, False)
