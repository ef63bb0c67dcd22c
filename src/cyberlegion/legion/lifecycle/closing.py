"""Closing units, and undoing spawns. No commit or edit is lost by either.

Every unit is checked before any is touched. The intent is recorded first, and each step can be
repeated, so `prune` can finish a close that was killed.
"""

from __future__ import annotations

import json
import os
import shutil
import signal

from cyberlegion.contract.errors import CodedError, command_line, quoted
from cyberlegion.contract.shape import Payload
from cyberlegion.legion.hub import bells
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.lifecycle import launch_files, states, stopping
from cyberlegion.legion.mail import messages
from cyberlegion.legion.mail import queries as mail_queries
from cyberlegion.legion.units import changes, copies, liveness, queries, roster, usage
from cyberlegion.legion.units.record import Unit
from cyberlegion.mux import worktrees
from cyberlegion.mux.worktrees import Worktree, preparing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence


class Terms:
    """What is to become of the worktree. As text, it is the unit's `pending` mark."""

    def __init__(
        self, *, commit: bool = False, force: bool = False, keep: bool = False, abandon: bool = False
    ) -> None:
        self.commit = commit
        self.force = force
        self.keep = keep
        # Whether to give up a merge or rebase that is under way.
        self.abandon = abandon

    @property
    def needs_git(self) -> bool:
        """Keeping the worktree needs none, so it is the way out when git is in the way."""
        return self.commit or not self.keep

    def __str__(self) -> str:
        return " ".join([states.CLOSE, *(name for name, chosen in vars(self).items() if chosen)])


def close(
    hub: Hub, units: Sequence[Unit], terms: Terms, later: Callable[[Callable[[], object]], None]
) -> list[Payload]:
    """One row for each unit. Ending the caller's own process is handed to `later`."""
    units = list({unit.id: unit for unit in units}.values())
    check(hub, units, terms, {unit.id for unit in units})
    # Those that only work in another's worktree go first, so that it is free when its turn comes.
    rows = carry_out(hub, sorted(units, key=lambda unit: unit.worktree is not None), terms, later)
    return sorted(rows, key=lambda row: [unit.id for unit in units].index(row["id"]))


def check(hub: Hub, units: Sequence[Unit], terms: Terms, closing: set[str]) -> None:
    """Raise what closing them would. `closing` has the id of every unit that is to go."""
    for unit in units:
        if not unit.is_closed:
            copies.require_control(hub, unit)
            if terms.needs_git:
                recover(unit)
            _check(hub, unit, terms, closing)


def carry_out(
    hub: Hub, units: Sequence[Unit], terms: Terms, later: Callable[[Callable[[], object]], None]
) -> list[Payload]:
    """Close units that have been checked, in this order."""
    rows: list[Payload] = []
    for unit in units:
        try:
            rows.append(_row(unit) if unit.is_closed else _close(hub, unit, terms, later))
        except CodedError as error:
            error.details |= {"closed": [row["id"] for row in rows]} if rows else {}
            raise
    return rows


def is_being_started(unit: Unit) -> bool:
    return unit.pending in (states.SPAWN, states.RESUME) and not liveness.is_gone(unit.pending_by)


def finish(hub: Hub, unit: Unit) -> Payload:
    """Carry out the close that the unit's `pending` mark describes."""
    chosen = (unit.pending or "").split()
    terms = Terms(**{name: name in chosen for name in vars(Terms())})
    return _close(hub, unit, terms, lambda action: None)


def recover(unit: Unit) -> None:
    """If a spawn or close of the unit was killed, deal first with what its git left."""
    if unit.pending and liveness.is_gone(unit.pending_by) and (worktree := _worktree(unit)):
        worktrees.recover(worktree)


def undo_spawn(hub: Hub, unit_id: str) -> bool:
    """Remove every trace of a unit that isn't running and wrote nothing. False if it has to stay."""
    with hub.transaction():
        unit = queries.get(hub, unit_id)
        if unit is None:
            return True
        if (unit.shell and not liveness.has_ended(unit)) or _has_mail(hub, unit):
            return False
        states.begin(hub, unit, states.UNDO)
    stopping.stop(unit)
    if not _undo_worktree(hub, unit):
        states.note_if_dead(hub, unit)
        states.give_up(hub, unit)
        return False
    _remove_files(hub, unit)
    with hub.transaction():
        thread, _ = mail_queries.on_thread(hub, unit.thread or "", None, None, chars=0)
        messages.erase(hub, [message.seq for message in thread])
        states.forget(hub, unit.id)
    return True


def is_displaced(unit: Unit) -> bool:
    """Whether another worktree has taken the place of its own."""
    worktree = _worktree(unit)
    return worktree is not None and worktrees.is_displaced(worktree)


def _undo_worktree(hub: Hub, unit: Unit) -> bool:
    """False if the unit's record is still needed."""
    worktree = _worktree(unit)
    if worktree is None:
        return True
    if not worktrees.untouched(worktree):
        return False
    kept = worktrees.remove(worktree, force=False)
    if worktree.path in kept:
        return False
    if worktree.branch in kept and unit.plan:
        # git refused to delete the branch. The runner will try again, and finds it through this record.
        changes.forget_worktree(hub, unit)
        return False
    return True


def _has_mail(hub: Hub, unit: Unit) -> bool:
    return (
        # A plan's unit never owes a reply. Once it has had a pane, its runner wants to know how it ended.
        (unit.owed_thread is None and (unit.shell is not None or not unit.plan))
        or mail_queries.has_sent(hub, unit.id)
        or mail_queries.has_had_mail(hub, unit.id)
    )


def _check(hub: Hub, unit: Unit, terms: Terms, closing: set[str]) -> None:
    if is_being_started(unit):
        message = f"{quoted(unit.handle)} is still being spawned; try again"
        raise CodedError("unit-running", message, [command_line("cyberlegion unit close", unit.id)])
    stopping.check_reachable(unit)
    stopping.check_known(unit)
    stopping.check_not_resumed(unit)
    worktree = _worktree(unit)
    # What a set-up is still writing can be told from work only once it has stopped.
    if worktree and not _is_setting_up(unit):
        try:
            _check_worktree(worktree, terms, stays=terms.keep or _is_used(hub, worktree, closing))
        except CodedError as error:
            raise _with_ways_out(error, unit, terms) from None


def _is_setting_up(unit: Unit) -> bool:
    return unit.awaits_setup and not liveness.has_ended(unit)


def _check_worktree(worktree: Worktree, terms: Terms, *, stays: bool = False) -> None:
    """Raise what settling it would, while the unit still runs."""
    if not stays:
        worktrees.check_removable(worktree, force=terms.force or terms.commit, abandon=terms.abandon)
    if not terms.commit or not os.path.lexists(worktree.path):
        return
    worktrees.check_committable(worktree, wholly=not (stays or terms.force), stays=stays)


def _would_allow(worktree: Worktree, terms: Terms) -> bool:
    try:
        _check_worktree(worktree, terms)
    except CodedError:
        return False
    return True


def _close(hub: Hub, unit: Unit, terms: Terms, later: Callable[[Callable[[], object]], None]) -> Payload:
    if not states.begin(hub, unit, str(terms)):
        return _row(unit)
    row = _row(unit)
    members = stopping.members(unit)
    is_caller, was_setting_up = stopping.includes_caller(members), _is_setting_up(unit)
    try:
        if not is_caller:
            row["survivors"] = stopping.stop(unit, members)
            states.exit_(hub, unit, unit.process)
        row |= usage.count(hub, unit.id)
        if was_setting_up and (worktree := _worktree(unit)):
            preparing.finish(worktree)
        row |= _settle_worktree(hub, unit, terms)
    except CodedError as error:
        states.give_up(hub, unit)
        error.details |= {"id": unit.id, "status": liveness.status(unit).value}
        raise _with_ways_out(error, unit, terms) from None
    states.close(hub, unit)
    _remove_files(hub, unit)
    if is_caller:
        later(lambda: _stop_caller(unit))
    return row


def _settle_worktree(hub: Hub, unit: Unit, terms: Terms) -> Payload:
    worktree = _worktree(unit)
    if worktree is None:
        return {}
    commit = worktrees.commit_edits(worktree, f"Edits left by {unit.handle}\n") if terms.commit else None
    if terms.keep or _is_used(hub, worktree, {unit.id}):
        return {"kept": worktrees.if_kept(worktree), "commit": commit}
    return {"kept": worktrees.remove(worktree, force=terms.force, abandon=terms.abandon), "commit": commit}


def _is_used(hub: Hub, worktree: Worktree, apart_from: set[str]) -> bool:
    """Whether another running unit works inside it."""
    inside = queries.in_folder(hub, worktree.path)
    is_occupied = any(unit.id not in apart_from and not liveness.has_ended(unit) for unit in inside)
    return is_occupied and not worktrees.is_displaced(worktree)


def _with_ways_out(error: CodedError, unit: Unit, terms: Terms) -> CodedError:
    if error.code == "worktree-dirty" and (worktree := _worktree(unit)):
        works = {
            "commit": not (terms.commit or terms.force) and _would_allow(worktree, Terms(commit=True)),
            "force": (terms.commit or not terms.force) and _would_allow(worktree, Terms(force=True)),
            "keep_worktree": True,
        }
        error.ways_out = [way for way in works if works[way]]
        # `--force` comes last, since an agent may run the first line without a thought.
        error.help = [
            command_line("cyberlegion unit close", unit.id, f"--{way.replace('_', '-')}")
            for way in sorted(error.ways_out, key=lambda way: way == "force")
        ]
    return error


def _stop_caller(unit: Unit) -> None:
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    stopping.stop(unit)


def _worktree(unit: Unit) -> Worktree | None:
    return Worktree.from_dict(json.loads(unit.worktree)) if unit.worktree else None


def _row(unit: Unit) -> Payload:
    path = unit.worktree_path
    kept = [path] if path and unit.is_closed and os.path.isdir(path) and not is_displaced(unit) else []
    row: Payload = {"id": unit.id, "handle": unit.handle, "kept": kept, "commit": None, "survivors": []}
    return row | roster.usage(unit)


def _remove_files(hub: Hub, unit: Unit) -> None:
    for folder in (
        launch_files.folder(hub, unit.id),
        os.path.join(hub.root, "bells", bells.file_name(unit.id)),
    ):
        shutil.rmtree(folder, ignore_errors=True)
