"""An approval's state: the one table of its moves, the one writer, and all that follows a move.

A hook asks, and waits. A person's answer is only an offer until that very hook takes it, so an answer
reaches no other request, and whoever gave it can see whether it arrived. Each event reads the record
again under the write lock, and returns False if it came too late.

With a move that ends a request, the owner's mail about it is marked as read, and the unit's counts
are brought up to date. The record is then cut short, and only a unit's latest are kept. The hook, the
person who answers and the unit's watcher are rung once the move has committed.
"""

from __future__ import annotations

from dataclasses import asdict, replace

from cyberlegion.contract.errors import command_line
from cyberlegion.contract.times import duration, now
from cyberlegion.legion.approvals import queries
from cyberlegion.legion.approvals.record import (
    ANSWERED,
    DENIALS,
    OPEN,
    Approval,
    State,
    ToolCall,
    shortened,
    visible,
)
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.hub.ids import mint
from cyberlegion.legion.mail import messages
from cyberlegion.legion.units import changes
from cyberlegion.legion.units.record import Unit

# event: {the state that it moves from: the one that it moves to}
MOVES: dict[str, dict[State, State]] = {
    "allow": {State.PENDING: State.ALLOWING},
    "deny": {State.PENDING: State.DENYING},
    "retract": dict.fromkeys(ANSWERED, State.PENDING),
    "take": {State.ALLOWING: State.ALLOWED, State.DENYING: State.DENIED},
    "expire": {State.PENDING: State.TIMED_OUT},
    "close": dict.fromkeys(OPEN, State.CLOSED),
}

HOOK_ENDED = "the unit stopped waiting"
IN_PANE = "it was answered in the unit's pane"
KEPT_PER_UNIT = 100
KEPT_CHARACTERS = 2000


def ask(
    hub: Hub, unit: Unit, call: ToolCall, owner: Unit, *, listener: str, timeout: float, in_pane: bool
) -> Approval:
    """`listener` names the bell of the hook that waits. A `timeout` of 0 is never. The caller rings."""
    approval = Approval(mint(), unit.id, call, State.PENDING, now(), listener=listener, in_pane=in_pane)
    if timeout:
        approval.expires_at = approval.asked_at + round(timeout * 1000)
    with hub.transaction():
        # A notice, since mail from the unit would pass for the reply that it owes.
        approval.message = messages.insert(
            hub,
            _letter(unit, approval, timeout),
            kind="notice",
            sender_name="cyberlegion",
            recipient=owner.id,
            thread=approval.id,
            subject=f"{unit.handle} asks to use {call.tool}",
        ).id
        _insert(hub, approval)
    return approval


def refuse(hub: Hub, unit: Unit, call: ToolCall, reason: str) -> None:
    """Record a call that the gate denied by itself."""
    at, reason = now(), shortened(visible(reason), KEPT_CHARACTERS)
    call = replace(call, input=shortened(call.input, KEPT_CHARACTERS))
    with hub.transaction(durable=False):
        _insert(hub, Approval(mint(), unit.id, call, State.REFUSED, at, reason, ended_at=at))


def allow(hub: Hub, approval: Approval) -> bool:
    return _move(hub, approval, "allow", None)


def deny(hub: Hub, approval: Approval, reason: str | None) -> bool:
    return _move(hub, approval, "deny", reason)


def retract(hub: Hub, approval: Approval) -> bool:
    """Whoever answered has stopped waiting for the hook to take it."""
    return _move(hub, approval, "retract", None)


def take(hub: Hub, approval: Approval) -> bool:
    """The hook is about to hand the answer to its harness."""
    with hub.transaction():
        return refresh(hub, approval) and _move(hub, approval, "take", approval.reason)


def expire(hub: Hub, approval: Approval) -> bool:
    return _move(hub, approval, "expire", "nobody answered in time")


def close(hub: Hub, approval: Approval, why: str) -> bool:
    return _move(hub, approval, "close", why)


def close_all(hub: Hub, unit_id: str | None, why: str) -> None:
    """Those of one unit, or of all."""
    for approval in queries.open_ones(hub, unit_id):
        close(hub, approval, why)


def close_orphans(hub: Hub, unit_id: str | None = None) -> None:
    """Those whose hook was killed outright."""
    for approval in queries.open_ones(hub, unit_id):
        if not queries.is_awaited(hub, approval):
            close(hub, approval, HOOK_ENDED)


def forget(hub: Hub, approval_id: str) -> None:
    hub.change("DELETE FROM approvals WHERE id = ? AND ended_at NOTNULL", approval_id)


def refresh(hub: Hub, approval: Approval) -> bool:
    """Bring `approval` up to date. False if its record is gone."""
    if latest := queries.get(hub, approval.id):
        vars(approval).update(vars(latest))
    return latest is not None


def _letter(unit: Unit, approval: Approval, timeout: float) -> str:
    call = approval.call
    limit = f" With no answer in {duration(timeout)}, it is denied." if timeout else ""
    show, allow, deny = (
        command_line(f"cyberlegion approval {verb}", approval.id) for verb in ("show", "allow", "deny")
    )
    answers = f"{deny} --reason TEXT" if call.kind == "question" else f"{allow}\n{deny} --reason TEXT"
    return (
        f"Unit {unit.id} asked to use {call.tool}. Only a person can answer.{limit}\n"
        f"{show}\n{answers}\nThe unit's input: {shortened(call.input, KEPT_CHARACTERS)}"
    )


def _insert(hub: Hub, approval: Approval) -> None:
    columns = asdict(approval)
    columns |= columns.pop("call")
    marks = ", ".join("?" * len(columns))
    hub.change(f"INSERT INTO approvals ({', '.join(columns)}) VALUES ({marks})", *columns.values())
    _follow(hub, approval)


def _move(hub: Hub, approval: Approval, event: str, reason: str | None) -> bool:
    with hub.transaction():
        if not refresh(hub, approval) or approval.state not in MOVES[event]:
            return False
        approval.state, approval.reason = MOVES[event][approval.state], reason
        if not approval.is_open:
            approval.ended_at = now()
            approval.call = replace(approval.call, input=shortened(approval.call.input, KEPT_CHARACTERS))
        sql = "UPDATE approvals SET state = ?, reason = ?, ended_at = ?, input = ? WHERE id = ?"
        hub.change(sql, approval.state, reason, approval.ended_at, approval.call.input, approval.id)
        _follow(hub, approval)
    return True


def _follow(hub: Hub, approval: Approval) -> None:
    asking = hub.value("SELECT count(*) FROM approvals WHERE unit = ? AND ended_at ISNULL", approval.unit)
    changes.count_requests(hub, approval.unit, asking=asking, new_denials=int(approval.state in DENIALS))
    if approval.ended_at:
        if approval.message:
            messages.ack(hub, approval.message, approval.ended_at)
        older = """SELECT rowid FROM approvals WHERE unit = ? AND ended_at NOTNULL
                   ORDER BY ended_at DESC, rowid DESC LIMIT -1 OFFSET ?"""
        hub.change(f"DELETE FROM approvals WHERE rowid IN ({older})", approval.unit, KEPT_PER_UNIT)
    if approval.listener:
        hub.after_commit(lambda: bells.ring(hub, approval.unit))
