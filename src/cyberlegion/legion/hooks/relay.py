"""The gate's part in an approval: it puts a call to the unit's owner, and waits for the answer.

The hook is what makes a request real. It takes an answer only while its harness is still there to
hear it, and closes the request whichever way it leaves.
"""

from __future__ import annotations

import os
import select
import signal
import sys
from collections.abc import Mapping
from typing import Any

from cyberlegion.contract.errors import CodedError
from cyberlegion.contract.text import MIB
from cyberlegion.contract.times import duration, now
from cyberlegion.legion.access.model import Request, Verdict
from cyberlegion.legion.approvals import queries, states
from cyberlegion.legion.approvals.record import (
    ANSWERED,
    Approval,
    State,
    ToolCall,
    as_text,
    shortened,
    visible,
)
from cyberlegion.legion.harnesses.base import text_at
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import owners
from cyberlegion.legion.lifecycle import states as unit_states
from cyberlegion.legion.units import liveness
from cyberlegion.legion.units import queries as unit_queries
from cyberlegion.legion.units.record import Unit
from cyberlegion.legion.wake import ringing
from cyberlegion.legion.wake.keyboard import Keyboard

# Nobody rings to say that the shell between us and the harness was killed.
_BACKSTOP = 2.0
_LOOK_EVERY = 0.25
_SHOWN_WITHIN_MS = 10_000
_INSTEAD = "Go on without it, or say in your reply what you need."


def tool_call(request: Request | None, payload: Mapping[str, Any]) -> ToolCall:
    if request is None:
        return ToolCall("other", "unknown", "null")
    tool = shortened(visible(request.tool), 200)
    cwd = shortened(visible(request.cwd), 4096) if request.cwd else None
    who = text_at(payload, "session_id"), text_at(payload, "agent_id")
    return ToolCall(request.kind, tool, as_text(request.input), cwd, *who)


def ask(hub: Hub, unit: Unit, call: ToolCall, timeout: float, *, in_pane: bool) -> Verdict:
    """`allow` or `deny`, which is on record when this returns."""
    if len(call.input) > MIB:
        reason = f"Denied, since this call is too long to be shown to your owner. {_INSTEAD}"
        states.refuse(hub, unit, call, reason)
        return Verdict("deny", reason)
    with bells.Listener(hub, unit.id, bells.GATE) as bell:
        harness = _Harness(hub, unit)
        with hub.transaction():
            owner = owners.owner_of(hub, unit)
            approval = states.ask(
                hub, unit, call, owner, listener=bell.name, timeout=timeout, in_pane=in_pane
            )
            unit_states.ask(hub, unit)
        ringing.ring_mailbox(hub, owner.id)
        dialog = _Dialog(hub, unit, is_shown=in_pane and not call.subagent)
        while _goes_on(hub, unit, approval, harness, dialog):
            hub.close()
            left = (approval.expires_at - now()) / 1000 if approval.expires_at else _BACKSTOP
            bell.wait(min(left, _LOOK_EVERY if dialog.is_awaited else _BACKSTOP))
    return _verdict(approval, timeout)


def close_answered_in_pane(hub: Hub, unit_id: str, moment: str, payload: Mapping[str, Any]) -> None:
    """A harness does not tell a waiting hook that a person has answered its own dialog. What follows
    shows it: the call has run, or the turn is over. A subagent's request outlasts its parent's turn."""
    who = text_at(payload, "session_id"), text_at(payload, "agent_id")
    found = [
        each
        for each in queries.open_ones(hub, unit_id)
        if each.in_pane and (each.call.session, each.call.subagent) == who
    ]
    if moment == "tool":
        found = [each for each in found if _has_run(hub, each, payload)][:1]
    elif moment not in ("prompt", "stop", "interrupt"):
        return
    for approval in found:
        states.close(hub, approval, states.IN_PANE)


def _has_run(hub: Hub, approval: Approval, payload: Mapping[str, Any]) -> bool:
    call = approval.call
    # The answer to a question or a plan becomes part of its input.
    if call.kind in ("question", "plan"):
        return call.tool == payload.get("tool_name")
    if call.input != as_text(payload.get("tool_input")):
        return False
    # What ran may be the same call made twice, of which the owner allowed the other.
    return not any(each.call == call for each in queries.allowed_since(hub, approval.unit, approval.asked_at))


class _Harness:
    """Whether the harness still waits for us. It may signal us, or only the shell that runs us."""

    def __init__(self, hub: Hub, unit: Unit) -> None:
        self._hub = hub
        self._unit = unit
        self._parent = os.getppid()
        self._is_signalled = False
        self._output = select.poll()
        # Asked for POLLHUP, macOS would look at the side for reading, which a harness may have shut.
        self._output.register(sys.stdout.fileno(), select.POLLOUT)
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(number, self._note_signal)

    def _note_signal(self, *_: object) -> None:
        self._is_signalled = True
        bells.ring(self._hub, self._unit.id, bells.GATE)

    def has_left(self) -> bool:
        has_hung_up = any(events & (select.POLLHUP | select.POLLERR) for _, events in self._output.poll(0))
        return self._is_signalled or os.getppid() != self._parent or has_hung_up


class _Dialog:
    """The harness's own dialog for the request. Once a person has answered that, ours is ignored."""

    def __init__(self, hub: Hub, unit: Unit, *, is_shown: bool) -> None:
        self._hub = hub
        self._unit = unit
        self._is_shown = is_shown and unit.pane is not None
        self._was_seen = False
        self._asked_at = now()

    @property
    def is_awaited(self) -> bool:
        return self._is_shown and not self._was_seen and now() - self._asked_at < _SHOWN_WITHIN_MS

    def has_gone(self) -> bool:
        try:
            state = Keyboard(self._hub, self._unit).look().state if self._is_shown else "unknown"
        except CodedError:
            return False
        self._was_seen |= state == "blocked"
        return self._was_seen and state in ("idle", "working")


def _goes_on(hub: Hub, unit: Unit, approval: Approval, harness: _Harness, dialog: _Dialog) -> bool:
    def is_over() -> bool:
        return harness.has_left() or liveness.has_ended(unit)

    if not (states.refresh(hub, approval) and unit_queries.refresh(hub, unit)):
        approval.state, approval.reason = State.CLOSED, "the hub was moved or replaced"
        return False
    is_late = approval.expires_at is not None and now() >= approval.expires_at
    was_answered_there = (approval.state in ANSWERED or dialog.is_awaited) and dialog.has_gone()
    if approval.state is State.PENDING and not (is_late or is_over()):
        return True
    with hub.transaction():
        if is_over():
            states.close(hub, approval, states.HOOK_ENDED)
        elif was_answered_there:
            states.close(hub, approval, states.IN_PANE)
        elif not states.take(hub, approval) and is_late:
            states.expire(hub, approval)
        unit_states.go_on(hub, unit)
    return approval.state is State.PENDING or approval.state in ANSWERED


def _verdict(approval: Approval, timeout: float) -> Verdict:
    if approval.state is State.ALLOWED:
        return Verdict("allow", by_owner=True)
    if approval.state is State.TIMED_OUT:
        return Verdict("deny", f"Denied, since your owner did not answer in {duration(timeout)}. {_INSTEAD}")
    if approval.state is not State.DENIED:
        return Verdict("deny", f"Denied: the request was closed, since {approval.reason}. {_INSTEAD}")
    if approval.reason is None:
        return Verdict("deny", f"Denied by your owner. {_INSTEAD}")
    lead_in = "Your owner answers" if approval.call.kind == "question" else "Denied by your owner"
    return Verdict("deny", f"{lead_in}: {approval.reason}")
