"""A unit's status: the one table of its moves, the one writer, and all that follows a move.

Many processes learn of a unit at once: its hooks, its watcher, its spawner, a sender, `prune`. Each
tells this module what it saw, through a named event. An event reads the record again under the write
lock, and does nothing if what it saw is out of date. So of all who see one exit, one records it. A
move that `MOVES` lacks raises `IllegalMove`.

With the move, in its transaction, the unit's quiet mark is lifted and any notice is stored or
withdrawn. Whoever may be waiting is rung once that has committed. An exit is told at once, if the unit
owed a reply or failed. One that a close brought about is told only if the close is then given up. A
dialog or an idle turn is told once it has `lasted`.

While a request waits for its owner the unit is `blocked`, whatever its hooks and its screen say. What
the hooks said is kept for when it may `go_on`. Its requests end with it.

Beside its status a unit may have work `pending`, which `prune` settles if whoever began it dies.

Each event also brings the `Unit` that it is given up to date. This module is on the hook's path, which
is why it imports late what only an ending needs.
"""

from __future__ import annotations

import os

from cyberlegion.contract.times import now
from cyberlegion.legion.hub import bells, quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units import changes, liveness, queries
from cyberlegion.legion.units.record import Status, Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

_NEW = {None}
_TURNS = {Status.IDLE, Status.WORKING, Status.BLOCKED}
_RUNNING = {Status.STARTING, Status.ACTIVE, *_TURNS}
_ANY = set(Status)

# event: (the statuses that it moves from, those that it moves to)
MOVES: dict[str, tuple[set[Status] | set[None] | set[Status | None], set[Status]]] = {
    "spawn": (_NEW, {Status.STARTING}),
    "register": (_NEW, {Status.ACTIVE, Status.STANDING}),
    "import": (_NEW, {Status.EXITED, Status.CLOSED, Status.STANDING}),
    "run": ({Status.STARTING}, {Status.ACTIVE}),
    "report": (_RUNNING, _TURNS),
    "observe": (_RUNNING, {Status.ACTIVE, *_TURNS}),
    "ask": (_RUNNING, {Status.BLOCKED}),
    "go_on": ({Status.BLOCKED}, {Status.IDLE, Status.WORKING}),
    "exit": (_RUNNING, {Status.EXITED}),
    "abandon": (_RUNNING, {Status.EXITED}),
    "revive": ({Status.EXITED}, {Status.ACTIVE}),
    "resume": ({Status.EXITED}, {Status.STARTING}),
    "reclaim": ({None, *_RUNNING, Status.EXITED}, _RUNNING),
    "close": (_ANY - {Status.CLOSED}, {Status.CLOSED}),
    # Another machine's unit moved by this table there, and we may have missed any number of moves.
    "mirror": ({None, *_ANY}, _ANY),
}

SPAWN, RESUME, UNDO, CLOSE = "spawn", "resume", "undo", "close"
_LAST_CHARACTERS = 2000
_NO_PENDING = {"pending": None, "pending_by": None}
_NO_EXIT = {"pruned": 0, "exit_status": None, "last_output": None, "exit_cause": None}


class IllegalMove(Exception):
    """A fault in the caller."""


# Coming into being.


def spawn(hub: Hub, unit_id: str, handle: str, description: Mapping[str, object]) -> Unit:
    """`description` gives the record's other columns: all that is about to be made."""
    columns = {**description, "home": _home(hub), "pending": SPAWN, "pending_by": liveness.own_stamp()}
    return _create(hub, "spawn", unit_id, handle, Status.STARTING, columns)


def register(hub: Hub, unit_id: str, handle: str, *, standing: bool = False) -> Unit:
    status = Status.STANDING if standing else Status.ACTIVE
    return _create(hub, "register", unit_id, handle, status, {"home": _home(hub)})


def import_(hub: Hub, unit_id: str, handle: str, status: Status, description: Mapping[str, object]) -> Unit:
    """A unit from another hub, which brings no process, pane or worktree along."""
    return _create(hub, "import", unit_id, handle, status, {**description, "home": _home(hub)})


def mirror(hub: Hub, unit_id: str, handle: str, status: Status, description: Mapping[str, object]) -> Unit:
    """What another machine says of one of its units."""
    with hub.transaction(durable=False):
        unit = queries.get(hub, unit_id)
        if not (unit.host if unit else description.get("host")):
            raise IllegalMove(f"{unit_id} is not on another machine")
        if unit is None:
            return _create(hub, "mirror", unit_id, handle, status, description)
        # In one statement, since only a unit that has ended may share a running one's handle.
        renamed = {} if handle == unit.handle else {"handle": handle, "named_at": now()}
        _move(hub, unit, "mirror", status, {**description, **renamed})
    return unit


# Running.


def take_over(hub: Hub, unit: Unit) -> bool:
    """The caller, a watcher, takes up a spawn or resume. False if that has been given up."""
    with hub.transaction(durable=False):
        if not (_is(hub, unit, {Status.STARTING}) and unit.pending in (SPAWN, RESUME)):
            return False
        stamps = {"shell": liveness.own_stamp(), "mux_process": liveness.stamp_of(os.getppid())}
        _write(hub, unit, {**_NO_PENDING, **stamps})
    return True


def finish_setup(hub: Hub, unit: Unit) -> None:
    """Its set-up has succeeded. How long it has been `starting` counts from here."""
    with hub.transaction():
        if _is(hub, unit, {Status.STARTING}):
            _write(hub, unit, {"setup_due": 0, "setup_process": None, "status_at": now()})
            hub.after_commit(lambda: bells.ring(hub, unit.id, bells.SPAWNER))


def run(hub: Hub, unit: Unit, process: str | None) -> None:
    """Its program has begun. An agent is `starting` until its hooks or its screen say more."""
    with hub.transaction(durable=False):
        if _is(hub, unit, _RUNNING):
            _write(hub, unit, {"process": process, "started_at": now()})
            if unit.deadline:
                changes.set_time_used(hub, unit, unit.time_used, unit.started_at)
            _withdraw(hub, unit, "exit")
            if unit.is_script and unit.status is Status.STARTING:
                _move(hub, unit, "run", Status.ACTIVE)
            hub.after_commit(lambda: bells.ring(hub, unit.id, bells.SPAWNER))


def report(hub: Hub, unit: Unit, status: Status) -> None:
    """A hook says what the agent is doing."""
    with hub.transaction(durable=False):
        if not _is(hub, unit, _RUNNING):
            return
        if not unit.asking:
            _move(hub, unit, "report", status)
        elif status is not Status.BLOCKED:
            _write(hub, unit, {"after_asking": status})


def ask(hub: Hub, unit: Unit) -> None:
    """A request of the unit's has begun to wait. One from a subagent may find it idle."""
    with hub.transaction():
        if _is(hub, unit, _RUNNING):
            after = Status.IDLE if unit.status is Status.IDLE else unit.after_asking or Status.WORKING
            _move(hub, unit, "ask", Status.BLOCKED, {"after_asking": after})


def go_on(hub: Hub, unit: Unit) -> None:
    """A request has ended, which may have been its last."""
    with hub.transaction(durable=False):
        if _is(hub, unit, {Status.BLOCKED}) and unit.after_asking and not unit.asking:
            _move(hub, unit, "go_on", Status(unit.after_asking))


def observe(hub: Hub, unit: Unit, status: Status) -> None:
    """The watcher saw this on the screen. A hook that has spoken since `unit` was read knows better."""
    before = unit.status, unit.status_at
    with hub.transaction(durable=False):
        if _is(hub, unit, _RUNNING) and (unit.status, unit.status_at) == before and not unit.asking:
            _move(hub, unit, "observe", status, {"conversed": unit.conversed or status is Status.WORKING})


def lasted(hub: Hub, unit: Unit, question: str | None = None) -> bool:
    """The watcher has seen `unit`'s status last. True if its spawner was told of that just now."""
    from cyberlegion.legion.mail import notices

    since = unit.status_at
    if unit.told_at == since or not notices.is_due(hub, unit):
        return False
    with hub.transaction():
        if not _is(hub, unit, _TURNS) or unit.status_at != since or unit.told_at == since:
            return False
        told: dict[str, object] = {"told_at": since}
        if unit.status is Status.IDLE:
            told["told_idle_seq"] = notices.of_idling(hub, unit)
        else:
            notices.of_dialog(hub, unit, question)
        _write(hub, unit, told)
        _ring_all(hub, unit)
    return True


# Ending.


def exit_(
    hub: Hub,
    unit: Unit,
    process: str | None,
    status: int | None = None,
    output: str = "",
    cause: str | None = None,
) -> None:
    """`process` is the stamp of what ended: the unit may have been given another since."""
    with hub.transaction():
        if not _is(hub, unit, _RUNNING) or unit.process != process:
            return
        if unit.pending in (SPAWN, RESUME):
            _move(hub, unit, "abandon", Status.EXITED)
            return
        last_output = output.strip("\n")[-_LAST_CHARACTERS:] or None
        columns = {"exit_status": status, "last_output": last_output, "untold_exit": bool(unit.pending)}
        _move(hub, unit, "exit", Status.EXITED, {**columns, "exit_cause": unit.exit_cause or cause})


def note_if_dead(hub: Hub, unit: Unit) -> None:
    """Record an exit that nobody saw."""
    if unit.status.is_running and liveness.has_ended(unit):
        from cyberlegion.legion.units import exits

        exit_(hub, unit, unit.process, cause=exits.unseen_cause(unit))


def prune(hub: Hub, unit: Unit) -> None:
    """Drop a unit that has died from `who`, until it comes back."""
    with hub.transaction():
        if queries.refresh(hub, unit) and liveness.status(unit) is Status.EXITED:
            _write(hub, unit, {"pruned": 1})


def close(hub: Hub, unit: Unit) -> None:
    with hub.transaction():
        if _is(hub, unit, _ANY - {Status.CLOSED}):
            _move(hub, unit, "close", Status.CLOSED, {**_NO_PENDING, "untold_exit": 0})


def forget(hub: Hub, unit_id: str) -> None:
    """Erase the record of a unit that never came to be, or that nothing refers to any more."""
    with hub.transaction():
        changes.drop_aliases(hub, unit_id)
        hub.change("DELETE FROM units WHERE id = ?", unit_id)


# Coming back. The caller has seen, in this transaction, that the unit has exited and its handle is free.


def revive(hub: Hub, unit: Unit, handle: str) -> None:
    """A session that someone else started is this unit now."""
    from cyberlegion.legion.units import copies

    if unit.pending and liveness.is_gone(unit.pending_by):
        give_up(hub, unit)
    changes.rename(hub, unit, handle)
    # Its worktree must not come under a copy of its hub in this way.
    home = (unit.worktree and copies.original_of(hub, unit)) or _home(hub)
    _move(hub, unit, "revive", Status.ACTIVE, {**_NO_EXIT, "recipe": None, "home": home})


def resume(hub: Hub, unit: Unit, handle: str, description: Mapping[str, object]) -> None:
    """We are about to start its program again."""
    give_up(hub, unit)
    changes.rename(hub, unit, handle)
    columns = {
        **dict.fromkeys(("pane", "pane_key", "shell", "process", "harness_process", "mux_process", "primed")),
        **dict.fromkeys(("hooked", "shared_process", "interrupted"), 0),
        **_NO_EXIT,
        **description,
        "home": _home(hub),
        "pending": RESUME,
        "pending_by": liveness.own_stamp(),
    }
    _move(hub, unit, "resume", Status.STARTING, columns)


def reclaim(hub: Hub, known: Unit, handle: str) -> None:
    """A restore lost the spawn or resume of a program that still runs. `known` is its watcher's record."""
    place = (
        *("pane", "pane_key", "shell", "process", "harness_process", "mux_process"),
        *("recipe", "session", "hooked", "port", "setup_due"),
    )
    if unit := queries.get(hub, known.id):
        give_up(hub, unit)
        changes.rename(hub, unit, handle)
        _move(hub, unit, "reclaim", known.status, {**_NO_EXIT, **{name: vars(known)[name] for name in place}})
    else:
        # The restored hub numbers its mail anew.
        description = vars(known) | {
            "rung_seq": 0,
            "told_idle_seq": 0,
            "told_unwoken_seq": 0,
            "wake_report": None,
            "asking": 0,
        }
        _create(hub, "reclaim", known.id, handle, known.status, description)


# Pending work.


def begin(hub: Hub, unit: Unit, work: str) -> bool:
    """The caller is about to undo or close the unit. False if it is closed already."""
    with hub.transaction():
        if not _is(hub, unit, _ANY - {Status.CLOSED}):
            return False
        _write(hub, unit, {"pending": work, "pending_by": liveness.own_stamp()})
    return True


def give_up(hub: Hub, unit: Unit, only: str | None = None) -> None:
    """The pending work won't be finished. With `only`, other work is left as it is."""
    with hub.transaction():
        if not queries.refresh(hub, unit) or not unit.pending or only not in (None, unit.pending):
            return
        untold = unit.untold_exit and unit.pending != UNDO
        never_ran = unit.status.is_running and unit.spawned and not unit.shell
        _write(hub, unit, {**_NO_PENDING, "untold_exit": 0})
        if never_ran:
            _move(hub, unit, "abandon", Status.EXITED)
        elif untold:
            _tell_of_exit(hub, unit)
            _ring_all(hub, unit)


def leave_to_original(copy: Hub, original: Hub) -> None:
    """In a fresh backup: its units are the original's, which also finishes what is pending."""
    from cyberlegion.legion.units import copies

    with copy.transaction():
        for unit in queries.not_closed(copy):
            _write(
                copy, unit, {"pending": None, "home": copies.original_of(original, unit) or _home(original)}
            )


# The move, and what follows it.


def _is(hub: Hub, unit: Unit, statuses: set[Status]) -> bool:
    return queries.refresh(hub, unit) and unit.status in statuses


def _check(event: str, before: Status | None, after: Status) -> None:
    sources, targets = MOVES[event]
    if before not in sources or after not in targets:
        raise IllegalMove(f"{event} can't move a unit from {before} to {after}")


def _create(
    hub: Hub, event: str, unit_id: str, handle: str, status: Status, description: Mapping[str, object]
) -> Unit:
    _check(event, None, status)
    instants = dict.fromkeys(("created_at", "named_at", "status_at"), now())
    columns = {**instants, **description, "id": unit_id, "handle": handle, "status": status}
    sql = f"INSERT INTO units ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) RETURNING *"
    return Unit(hub.change(sql, *columns.values())[0])


def _move(
    hub: Hub, unit: Unit, event: str, status: Status, columns: Mapping[str, object] | None = None
) -> None:
    _check(event, unit.status, status)
    if status is unit.status:
        if columns:
            _write(hub, unit, columns)
        return
    # No two statuses of a unit share an instant, so that the instant can stand for the status.
    at = now()
    leaves_told_dialog = unit.status is Status.BLOCKED and unit.told_at == unit.status_at
    _write(hub, unit, {"status": status, "status_at": at + (at == unit.status_at), **(columns or {})})

    quiet_marks.lift(hub, unit.hook_key)
    if leaves_told_dialog:
        _withdraw(hub, unit, "dialog")
    # If nobody saw that it idled, its next idling is news.
    if unit.told_idle_seq and status not in (Status.IDLE, Status.ACTIVE) and _withdraw(hub, unit, "idle"):
        _write(hub, unit, {"told_idle_seq": 0})
    if event in ("revive", "reclaim"):
        _withdraw(hub, unit, "exit")
    if unit.after_asking and status is not Status.BLOCKED:
        _write(hub, unit, {"after_asking": None})
    if unit.asking and status.has_ended:
        _close_requests(hub, unit)
    if unit.trouble and status.has_ended:
        changes.drop_trouble(hub, unit)
    if event == "close":
        _withdraw(hub, unit, "unwoken")
        # A runner closes its units in trouble, and leaves that notice to say why the plan stands still.
        if not unit.plan:
            _withdraw(hub, unit, "trouble")
    if event == "exit" and not unit.untold_exit:
        _tell_of_exit(hub, unit)
    if status.has_ended or event == "mirror":
        _ring_all(hub, unit)
    else:
        hub.after_commit(lambda: bells.ring(hub, unit.id, bells.WATCHER))
        hub.after_commit(lambda: bells.ring(hub, unit.id, bells.SPAWNER))
        if unit.plan:
            hub.after_commit(lambda: bells.ring(hub, bells.TASKS, bells.RUNNER))


def _tell_of_exit(hub: Hub, unit: Unit) -> None:
    from cyberlegion.legion.mail import notices

    notices.of_exit(hub, unit)


def _withdraw(hub: Hub, unit: Unit, topic: str) -> bool:
    if not hub.value("SELECT 1 FROM notices WHERE unit = ? AND topic = ?", unit.id, topic):
        return False
    from cyberlegion.legion.mail import notices

    return notices.withdraw(hub, unit, topic)


def _close_requests(hub: Hub, unit: Unit) -> None:
    from cyberlegion.legion.approvals import states as approvals

    is_closing = unit.is_closed or (unit.pending or "").startswith(CLOSE)
    approvals.close_all(hub, unit.id, "the unit was closed" if is_closing else "the unit exited")
    unit.asking = 0


def _ring_all(hub: Hub, unit: Unit) -> None:
    from cyberlegion.legion.wake import ringing

    hub.after_commit(lambda: ringing.ring_about(hub, unit))


def _write(hub: Hub, unit: Unit, columns: Mapping[str, object]) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    hub.change(f"UPDATE units SET {assignments} WHERE id = ?", *columns.values(), unit.id)
    unit.__dict__.update(columns)


def _home(hub: Hub) -> str:
    from cyberlegion.legion.units import copies

    return copies.home(hub)
