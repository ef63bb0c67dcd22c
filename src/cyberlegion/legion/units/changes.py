"""The writes to a unit's record that leave its status alone. Each also changes the `Unit` given."""

from __future__ import annotations

import json

from cyberlegion.contract.times import now
from cyberlegion.legion.hub import quiet_marks
from cyberlegion.legion.hub.database import Hub
from cyberlegion.legion.units.record import ExitCause, Unit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from cyberlegion.mux.panes import Pane

# Who it is.


def rename(hub: Hub, unit: Unit, handle: str) -> None:
    if handle != unit.handle:
        _set(hub, unit, handle=handle, named_at=now())


def add_alias(hub: Hub, name: str, unit_id: str) -> None:
    hub.change("INSERT OR REPLACE INTO aliases VALUES (?, ?)", name, unit_id)


def drop_aliases(hub: Hub, unit_id: str) -> None:
    hub.change("DELETE FROM aliases WHERE unit = ?", unit_id)


def reassign_children(hub: Hub, old_parent: str, new_parent: str) -> None:
    for column in ("spawned_by", "report_to"):
        hub.change(f"UPDATE units SET {column} = ? WHERE {column} = ?", new_parent, old_parent)


def fill_in_parents(hub: Hub, unit_id: str, spawned_by: str | None, report_to: str | None) -> None:
    sql = """UPDATE units SET spawned_by = coalesce(spawned_by, ?), report_to = coalesce(report_to, ?)
             WHERE id = ?"""
    hub.change(sql, spawned_by, report_to, unit_id)


def set_brief(hub: Hub, unit: Unit, message_id: str) -> None:
    _set(hub, unit, brief=message_id)


# Where it runs, and what.


def set_folder(hub: Hub, unit: Unit, cwd: str, repo: str | None, branch: str | None) -> None:
    _set(hub, unit, cwd=cwd, repo=repo, branch=branch)


def set_worktree(hub: Hub, unit: Unit, worktree: str) -> None:
    _set(hub, unit, worktree=worktree)


def forget_worktree(hub: Hub, unit: Unit) -> None:
    _set(hub, unit, worktree=None)


def set_pane(hub: Hub, unit: Unit, pane: Pane | None) -> None:
    if pane:
        _set(hub, unit, pane=json.dumps(pane.ref.as_list()), pane_key=pane.key)
    else:
        _set(hub, unit, pane=None, pane_key=None)


def set_shell(hub: Hub, unit: Unit, shell: str | None, process: str) -> None:
    """For a unit that we did not start. Which harness runs there is not known yet."""
    _set(hub, unit, shell=shell, process=process, harness_process=None, shared_process=0)


def set_setup_process(hub: Hub, unit: Unit, stamp: str | None) -> None:
    _set(hub, unit, setup_process=stamp)


def set_harness(hub: Hub, unit: Unit, harness: str) -> None:
    _set(hub, unit, harness=harness)


def set_harness_process(hub: Hub, unit: Unit, stamp: str, *, shared: bool) -> None:
    """Unless we started a program for it, the unit ends when this process does."""
    process = unit.process if unit.spawned else stamp
    _set(hub, unit, harness_process=stamp, shared_process=shared, process=process)


def set_session(hub: Hub, unit: Unit, session: str | None) -> None:
    _set(hub, unit, session=session)


def forget_program(hub: Hub, unit: Unit) -> None:
    drop_aliases(hub, unit.id)
    _set(hub, unit, session=None, harness=None, hooked=0, recipe=None, conversed=0)


# What its hooks and its watcher have learnt.


def set_hook_key(hub: Hub, unit: Unit, key: int) -> None:
    """A hook has been heard from, under the harness process with this pid."""
    quiet_marks.lift(hub, unit.hook_key)
    _set(hub, unit, hooked=1, hook_key=key)


def set_conversed(hub: Hub, unit: Unit, conversed: bool) -> None:
    _set(hub, unit, conversed=conversed)


def set_interrupted(hub: Hub, unit: Unit, interrupted: bool) -> None:
    _set(hub, unit, interrupted=interrupted)


def set_transcript(hub: Hub, unit: Unit, path: str) -> None:
    _set(hub, unit, transcript=path)


def set_trouble(hub: Hub, unit: Unit, facts: str) -> None:
    _set(hub, unit, trouble=facts, odd_failure=None)


def end_trouble(hub: Hub, unit: Unit) -> None:
    _set(hub, unit, trouble=None, recovered_at=now())


def drop_trouble(hub: Hub, unit: Unit) -> None:
    """The unit has ended, which is no recovery."""
    _set(hub, unit, trouble=None)


def set_odd_failure(hub: Hub, unit: Unit, message: str) -> None:
    _set(hub, unit, odd_failure=message)


def forget_failure(hub: Hub, unit: Unit) -> None:
    _set(hub, unit, odd_failure=None, recovered_at=now())


def set_background(hub: Hub, unit: Unit, work: str | None) -> None:
    _set(hub, unit, background=work)


def set_continued(hub: Hub, unit: Unit, times: int) -> None:
    _set(hub, unit, continued=times)


def set_time_used(hub: Hub, unit: Unit, used: int, counted_at: int | None) -> None:
    _set(hub, unit, time_used=used, counted_at=counted_at)


def set_out_of_time(hub: Hub, unit: Unit) -> None:
    _set(hub, unit, time_used=unit.deadline, counted_at=None, exit_cause=ExitCause.DEADLINE)


def set_told_unwoken(hub: Hub, unit: Unit, seq: int) -> None:
    _set(hub, unit, told_unwoken_seq=seq)


def set_primed(hub: Hub, unit: Unit, start: str, at: int) -> None:
    _set(hub, unit, primed=start, primed_at=at)


def owe_no_reply(hub: Hub, unit: Unit) -> None:
    _set(hub, unit, owed_thread=None)


def renew_deadline(hub: Hub, unit: Unit, seconds: float) -> None:
    """Its program may run for that long from now."""
    used = unit.time_used + (now() - unit.counted_at if unit.counted_at else 0)
    _set(hub, unit, deadline=used + round(seconds * 1000) if seconds else None)


def set_nudge(hub: Hub, unit: Unit, at: int | None) -> None:
    with hub.transaction():
        _set(hub, unit, nudged_at=at)
        if at:
            quiet_marks.lift_for(hub, unit.id)


def set_rung_seq(hub: Hub, unit: Unit, seq: int) -> None:
    _set(hub, unit, rung_seq=seq)


def set_wake_report(hub: Hub, unit: Unit, report: str) -> None:
    _set(hub, unit, wake_report=report)


def set_usage(hub: Hub, unit: Unit, usage: str) -> None:
    _set(hub, unit, usage=usage)


def count_requests(hub: Hub, unit_id: str, *, asking: int, new_denials: int) -> None:
    sql = "UPDATE units SET asking = ?, denials = denials + ? WHERE id = ?"
    hub.change(sql, asking, new_denials, unit_id)


def _set(hub: Hub, unit: Unit, **columns: object) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    hub.change(f"UPDATE units SET {assignments} WHERE id = ?", *columns.values(), unit.id)
    unit.__dict__.update(columns)
